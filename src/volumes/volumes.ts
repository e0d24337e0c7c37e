import { once } from 'node:events';
import { existsSync } from 'node:fs';
import {
  link,
  mkdir,
  open,
  readdir,
  readFile,
  readlink,
  realpath,
  rm,
  stat,
  truncate,
  writeFile,
} from 'node:fs/promises';
import { request } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { timeScale } from '../config/time-scale.ts';
import { CodedError, hasCode } from '../contract/errors.ts';
import { until } from '../lib/abort.ts';
import { HeldVolumes } from './held-volumes.ts';
import { bitmapPath } from './local-blocks.ts';
import { mountPath, PID_FILE, PROCESS_TITLE, SOCKET } from './paths.ts';
import { replaceSpareNow, startProcess } from './process.ts';
import type { Attachment, VolumeService } from './service.ts';
import { detachMount } from './system.ts';
import { versionsPath } from './versions.ts';

const O_PATH = 0o10000000;
const STOP_MS = 10_000 * timeScale;

type Calls = VolumeService;
type Fault = { code?: string; message: string };
type Reply = { result: never; error?: Fault };

const toError = ({ code, message }: Fault) =>
  code ? CodedError.from({ code, message }) : new Error(message);

/**
 * Unmounts `path` if it is mounted. Freeing a large page cache takes a while, and falls to whoever lets go of
 * the mount last, so that is left to a thread that nobody waits for.
 */
export async function unmount(path: string): Promise<void> {
  const last = await open(path, O_PATH).catch(() => undefined);
  try {
    detachMount(path);
  } catch (error) {
    if (!hasCode(error, 'EINVAL', 'ENOENT')) throw error;
  } finally {
    last?.close().catch(() => {});
  }
}

/** One guest's volumes, as the worker sees them: a folder, and the process that serves it. It keeps no state. */
export class Volumes {
  constructor(readonly dir: string) {}

  /** A guest that was started with snapshot format 1 has none. */
  get exist(): boolean {
    return existsSync(this.dir);
  }

  /** Where a mounted volume appears as an ordinary file. */
  pathOf(name: string): string {
    return mountPath(join(this.dir, name));
  }

  /** Whether a disk is on this host in a state that can be opened again. */
  survives(name: string): boolean {
    return existsSync(versionsPath(join(this.dir, name)));
  }

  get pidFile(): string {
    return join(this.dir, PID_FILE);
  }

  async isRunning(): Promise<boolean> {
    return (await this.#pid()) !== undefined;
  }

  async start(): Promise<void> {
    await mkdir(this.dir, { recursive: true, mode: 0o700 });
    await rm(join(this.dir, SOCKET), { force: true });
    await startProcess(this.dir);
  }

  /** Opens a volume. It takes over the files of that name in the folder `from`, if there are any. */
  async attach({ from, ...attachment }: Attachment & { from?: string }): Promise<{ hasGrown: boolean }> {
    for (const name of from ? [attachment.name, bitmapPath(attachment.name)] : []) {
      await link(join(from as string, name), join(this.dir, name)).catch((error) => {
        if (!hasCode(error, 'ENOENT', 'EEXIST')) throw error;
      });
    }
    const { size, hasGrown } = await this.#call('attach', [attachment]);
    // A kernel that caches writes takes a file's size from no answer but that to a truncate.
    if (attachment.mount) await truncate(this.pathOf(attachment.name), size);
    return { hasGrown };
  }

  /** Sets how far the kernel reads ahead for whoever opens the volume next. A host may refuse, which only costs speed. */
  async setReadahead(name: string, kibibytes: number): Promise<void> {
    const { dev } = await stat(this.pathOf(name));
    const minor = (dev & 0xff) | ((dev >>> 12) & 0xfff00);
    await writeFile(`/sys/class/bdi/0:${minor}/read_ahead_kb`, String(kibibytes)).catch(() => {});
  }

  /** `fault` says why a read has failed, or is waiting. */
  async status(name: string): Promise<{ needsSaving: boolean; fault?: Error }> {
    const { needsSaving, fault } = await this.#call('status', [name]);
    return { needsSaving, fault: fault && toError(fault) };
  }

  /** What mounting a disk has written to it is no reason to save it. */
  markMounted(name: string): Promise<void> {
    return this.#call('markMounted', [name]);
  }

  /** Forgets the blocks of deleted files. `freeze` must freeze the volume's filesystem and thaw it again. */
  async trim(name: string, freeze: () => Promise<unknown>): Promise<void> {
    await this.#call('trimAtFreeze', [name, true]);
    await freeze().finally(() => this.#call('trimAtFreeze', [name, false]));
  }

  /** Writes what a sparse file holds into a volume. */
  absorb(name: string, path: string): Promise<void> {
    return this.#call('absorb', [name, path]);
  }

  /** Makes stretches of a volume's blocks zeros. */
  discard(name: string, stretches: [first: number, count: number][]): Promise<void> {
    return this.#call('discard', [name, stretches]);
  }

  /** Cuts a disk down to a filesystem that has been shrunk. It answers false if that is still larger. */
  shrink(name: string, mebibytes: number): Promise<boolean> {
    return this.#call('shrink', [name, mebibytes * 2 ** 20]);
  }

  /** Fixes a volume as it is now, which copies nothing. Any earlier snapshot of the guest's is given up. */
  async snapshot(name: string): Promise<HeldVolumes> {
    return new HeldVolumes(this.#call.bind(this)).add(name);
  }

  /** Gives up whichever snapshot is open. */
  release(): Promise<void> {
    return this.#call('release', []);
  }

  /** Makes reads that wait for the store fail, so that a guest which is stuck in one can be killed. */
  async abandon(): Promise<void> {
    await this.#call('stop', [], AbortSignal.timeout(STOP_MS)).catch(() => this.#kill());
  }

  /** Ends the process, and deletes all but the volume named `keep`. Nothing may still be using the mounts. */
  async remove(keep?: string): Promise<void> {
    if (!this.exist) return;
    const pid = await this.#pid();
    await this.abandon();
    const kept = keep ? [keep, bitmapPath(keep), versionsPath(keep)] : [];
    const names = (await readdir(this.dir)).filter((name) => !kept.includes(name));
    // First, so that half a disk is never taken for one that survives.
    for (const name of names.filter((name) => name.endsWith(versionsPath(''))))
      await rm(join(this.dir, name));
    for (const name of names.filter((name) => name.endsWith(mountPath(''))))
      await unmount(join(this.dir, name));
    for (const name of names.filter((name) => name !== PID_FILE))
      await rm(join(this.dir, name), { force: true });
    replaceSpareNow();
    if (!keep) return rm(this.dir, { recursive: true, force: true });
    const hasEnded = async () => !(await this.#pid());
    if (pid && !(await until(hasEnded, { ms: STOP_MS }))) await this.#kill();
  }

  async #kill(): Promise<void> {
    const pid = await this.#pid();
    if (!pid) return;
    process.kill(Number(pid), 'SIGKILL');
    await until(async () => !(await this.#pid()), { ms: STOP_MS });
  }

  /** The title and the folder tell our process from a later owner of its id. */
  async #pid(): Promise<string | undefined> {
    try {
      const pid = await readFile(this.pidFile, 'utf8');
      const [title, folder, ours] = await Promise.all([
        readFile(`/proc/${pid}/cmdline`, 'latin1'),
        readlink(`/proc/${pid}/cwd`),
        realpath(this.dir),
      ]);
      return title.startsWith(PROCESS_TITLE) && folder === ours ? pid : undefined;
    } catch (error) {
      if (!hasCode(error, 'ENOENT', 'ESRCH', 'EACCES')) throw error;
    }
  }

  async #call<Name extends keyof Calls>(
    name: Name,
    args: Parameters<Calls[Name]>,
    signal?: AbortSignal,
  ): Promise<Awaited<ReturnType<Calls[Name]>>> {
    const pid = await this.#pid();
    const gone = (cause?: unknown) =>
      new CodedError('machine_stopped', "The process for the guest's volumes has ended", { cause });
    if (!pid) throw gone();
    // A socket's path must be short, and the folder's may not be.
    const call = request({ socketPath: `/proc/${pid}/cwd/${SOCKET}`, method: 'POST', agent: false, signal });
    const { result, error } = await once(call.end(JSON.stringify([name, ...args])), 'response')
      .then(([response]) => json(response) as Promise<Reply>)
      .catch((cause) => Promise.reject(signal?.aborted ? signal.reason : gone(cause)));
    if (error) throw toError(error);
    return result;
  }
}
