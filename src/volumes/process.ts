import { type ChildProcessByStdio, spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import { timeScale } from '../config/time-scale.ts';
import { CodedError } from '../contract/errors.ts';
import { entryOf } from '../lib/entry.ts';
import { PID_FILE } from './paths.ts';

/** Long enough for the start that took the last spare to be over. */
const SPARE_DELAY_MS = 3000 * timeScale;
/** The rest of the worker's environment holds secrets. */
const INHERITED =
  /^(PATH|TMPDIR|NODE_COMPILE_CACHE|NODE_EXTRA_CA_CERTS|SSL_CERT_(FILE|DIR)|SANDBOX_TIME_SCALE)$/;

type Child = ChildProcessByStdio<Socket, Socket, null>;

let spare: Child | undefined;
let replacing: NodeJS.Timeout | undefined;

function spawnIdle(): Child {
  const { path, script } = entryOf('main', import.meta.url);
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => INHERITED.test(name)));
  const child = spawn(
    process.execPath,
    ['--max-semi-space-size=2', ...(script ? ['--eval', script] : [path])],
    {
      // Each mounted volume keeps one thread waiting on FUSE.
      env: { ...env, UV_THREADPOOL_SIZE: '8' },
      stdio: ['pipe', 'pipe', 'ignore'],
      detached: true,
    },
  ) as Child;
  for (const part of [child, child.stdin, child.stdout]) part.on('error', () => {}).unref();
  return child;
}

const isAlive = (child?: Child) =>
  child?.pid !== undefined && child.exitCode === null && child.signalCode === null;

/** Keeps one process loaded, so that a wake does not wait for that. It ends with the worker unless it is used. */
function keepSpare(): void {
  clearTimeout(replacing);
  replacing = undefined;
  if (!isAlive(spare)) spare = spawnIdle();
}

/** For when a guest has ended, which is often to make room for another. */
export function replaceSpareNow(): void {
  if (replacing) keepSpare();
}

/** Resolves once a process takes calls in `dir`. */
export async function startProcess(dir: string): Promise<void> {
  keepSpare();
  const child = spare as Child;
  spare = undefined;
  replacing = setTimeout(keepSpare, SPARE_DELAY_MS).unref();
  try {
    await writeFile(join(dir, PID_FILE), String(child.pid));
    child.stdin.end(dir);
    child.stdout.ref();
    const [greeting] = child.stdout.closed
      ? []
      : await Promise.race([once(child.stdout, 'data'), once(child.stdout, 'end')]);
    if (!greeting) throw new CodedError('start_failed', "The process for the guest's volumes ended at once");
  } catch (error) {
    child.kill('SIGKILL');
    throw error;
  } finally {
    child.stdout.destroy();
  }
}
