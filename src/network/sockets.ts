// Node can neither open a socket in another network namespace, nor tell where a diverted one was going.
import { closeSync, openSync } from 'node:fs';
import type { Socket } from 'node:net';
import { getSystemErrorName } from 'node:util';
import koffi from 'koffi';
import { CodedError } from '../contract/errors.ts';

const CLONE_NEWNET = 0x4000_0000;
const AF_INET = 2;
const SOCKET_TYPES = { tcp: 1, udp: 2 };
const SOCK_CLOEXEC = 0x8_0000;
const [SOL_IP, SO_ORIGINAL_DST] = [0, 80];
const [SOL_SOCKET, SO_REUSEADDR] = [1, 2];
const SOCKADDR_BYTES = 16;

export interface Destination {
  address: string;
  port: number;
}

function bindCalls() {
  const libc = koffi.load(null);
  const checked = (name: string, parameters: string) => {
    const call = libc.func(`int ${name}(${parameters})`);
    return (...args: (number | Buffer | Int32Array)[]): number => {
      const result = call(...args);
      if (result >= 0) return result;
      throw new CodedError('network_failed', `${name} failed with ${getSystemErrorName(-koffi.errno())}`);
    };
  };
  return {
    setns: checked('setns', 'int, int'),
    socket: checked('socket', 'int, int, int'),
    bind: checked('bind', 'int, void *, int'),
    setsockopt: checked('setsockopt', 'int, int, int, void *, int'),
    getsockopt: checked('getsockopt', 'int, int, int, void *, void *'),
  };
}

let calls: ReturnType<typeof bindCalls> | undefined;

/** Bound at first use, since only Linux has these. */
function linux() {
  calls ??= bindCalls();
  return calls;
}

/** A socket stays in the namespace where it was made, so this thread is there for one call alone. */
function socketIn(namespace: number, type: number): number {
  const { setns, socket } = linux();
  const home = openSync('/proc/thread-self/ns/net', 'r');
  try {
    setns(namespace, CLONE_NEWNET);
    return socket(AF_INET, type | SOCK_CLOEXEC, 0);
  } finally {
    setns(home, CLONE_NEWNET);
    closeSync(home);
  }
}

/** Takes the descriptor of a namespace, and answers with that of a socket bound in it. */
export function bindIn(namespace: number, protocol: 'tcp' | 'udp', { address, port }: Destination): number {
  const fd = socketIn(namespace, SOCKET_TYPES[protocol]);
  const sockaddr = Buffer.alloc(SOCKADDR_BYTES);
  sockaddr.writeUInt16LE(AF_INET);
  sockaddr.writeUInt16BE(port, 2);
  sockaddr.set(address.split('.').map(Number), 4);
  try {
    linux().setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, Int32Array.of(1), 4);
    linux().bind(fd, sockaddr, SOCKADDR_BYTES);
    return fd;
  } catch (error) {
    closeSync(fd);
    throw error;
  }
}

/** What the guest dialled, before the firewall diverted it. */
export function originalDestination(socket: Socket): Destination {
  const { fd } = (socket as Socket & { _handle: { fd: number } })._handle;
  const sockaddr = Buffer.alloc(SOCKADDR_BYTES);
  linux().getsockopt(fd, SOL_IP, SO_ORIGINAL_DST, sockaddr, Int32Array.of(SOCKADDR_BYTES));
  return { address: sockaddr.subarray(4, 8).join('.'), port: sockaddr.readUInt16BE(2) };
}
