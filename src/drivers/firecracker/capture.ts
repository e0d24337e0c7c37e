import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { copyFile, link, mkdir, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import type { VolumeOrigin } from '../../store/volumes/access.ts';
import { captureOf, freezeAndThaw, salvageVolume } from '../captures.ts';
import { type Capture, HOME_FILE, type RunInGuest } from '../driver.ts';
import { Api, snapshotTimeoutMs } from './api.ts';
import { deflate, PRINT_FREE, squeeze } from './balloon.ts';
import { discardedPages } from './discarded.ts';
import { cloneFile, syncPath } from './files.ts';
import type { Jail } from './jail.ts';
import { BASE_ID_FILE, MEMORY_FILE, STATE_FILE } from './paths.ts';

const machineConfig = z.object({ mem_size_mib: z.int().max(2 ** 20) });

/** What Firecracker calls the files that it is writing. */
const outgoing = (name: string): string => `outgoing-${name}`;

/**
 * Cached files and their inodes would be stored a second time, as memory. Linux can only drop its whole
 * cache, so that is done once 16 MiB, in sectors, have passed to or from the home.
 */
const DROP_CACHE = `read -r _ _ read _ _ _ written _ </sys/block/vdb/stat; mark=/run/homemachine/cache-dropped
  last=0; [ ! -s $mark ] || read -r last <$mark
  [ $((read + written - last)) -lt 32768 ] || { dropped=1; echo 3 >/proc/sys/vm/drop_caches; echo $((read + written)) >$mark; }`;

/**
 * Freed pages keep what they held, and would be stored. They are given back once 64 MiB have been freed.
 * The balloon frees its own pages too, so the mark counts those in advance.
 */
const PRINT_FREE_IF_DUE = `mark=/run/homemachine/squeezed; freed=$(awk '$1 == "pgfree" { print $2 }' /proc/vmstat)
  last=0; [ ! -s $mark ] || read -r last <$mark
  [ -z "$dropped" ] && [ $((freed - last)) -lt 16384 ] || {
    free=$(${PRINT_FREE}); echo $((freed + free * 256)) >$mark; echo $free; }`;

export async function trimHome({ paths, volumes }: Jail, run: RunInGuest): Promise<void> {
  if (!volumes.exist) return;
  let free = '';
  await volumes.trim(HOME_FILE, async () => {
    free = await run(`${freezeAndThaw('/home')} || exit\n${DROP_CACHE}\n${PRINT_FREE_IF_DUE}`, 'root');
  });
  if (free) await squeeze(new Api(paths.socket), free);
}

export async function reclaim({ paths }: Jail, run: RunInGuest): Promise<void> {
  await squeeze(new Api(paths.socket), await run(`echo 3 >/proc/sys/vm/drop_caches; ${PRINT_FREE}`, 'root'));
}

async function withdraw(jail: Jail): Promise<void> {
  for (const name of [MEMORY_FILE, STATE_FILE])
    await rm(join(jail.paths.jail, outgoing(name)), { force: true });
}

/** Pauses the guest, and has Firecracker write its state into `dir` and its changed pages into `paths.diff`. Answers with the pages that are zeros besides. */
async function pauseAndDump(jail: Jail, dir: string) {
  const { paths, volumes } = jail;
  const api = new Api(paths.socket);
  const type = volumes.exist && !existsSync(paths.diffInDoubt) ? 'Diff' : 'Full';
  await copyFile(paths.started, join(dir, BASE_ID_FILE));
  await writeFile(join(dir, STATE_FILE), '');
  // Firecracker adds to what a capture that was cut off has left.
  await writeFile(paths.diff, '', { flag: 'a' });
  await withdraw(jail);
  await jail.lend(paths.diff, outgoing(MEMORY_FILE));
  await jail.lend(join(dir, STATE_FILE), outgoing(STATE_FILE));
  await writeFile(paths.diffInDoubt, '');

  const { mem_size_mib: memoryMiB } = machineConfig.parse(await api.get('/machine-config'));
  await api.setState('Paused');
  const request = {
    snapshot_type: type,
    snapshot_path: `/${outgoing(STATE_FILE)}`,
    mem_file_path: `/${outgoing(MEMORY_FILE)}`,
  };
  await api.put('/snapshot/create', request, snapshotTimeoutMs(memoryMiB));
  await rm(paths.diffInDoubt);
  const pid = await jail.pid();
  return pid ? discardedPages(pid, memoryMiB) : [];
}

async function captureInto(jail: Jail, dir: string, keepRunning: boolean) {
  const { paths, volumes } = jail;
  const discarded = await pauseAndDump(jail, dir);
  // Firecracker syncs its drives too, but only logs a failure.
  await syncPath(volumes.exist ? volumes.pathOf(HOME_FILE) : paths.plainHome);
  const held = volumes.exist ? await volumes.snapshot(HOME_FILE) : undefined;
  if (!held) await (keepRunning ? cloneFile : link)(paths.plainHome, join(dir, HOME_FILE));
  if (keepRunning) await new Api(paths.socket).setState('Resumed');

  await withdraw(jail);
  if (!held) return void (await rename(paths.diff, join(dir, MEMORY_FILE)));
  // The guest maps this volume, but has its own copy of every page that it has changed.
  await volumes.absorb(MEMORY_FILE, paths.diff);
  await volumes.discard(MEMORY_FILE, discarded);
  await rm(paths.diff);
  return held.add(MEMORY_FILE);
}

async function emptyCapture(jail: Jail) {
  const dir = join(jail.paths.captures, randomBytes(8).toString('hex'));
  await mkdir(dir, { recursive: true, mode: 0o700 });
  return { dir, discard: () => rm(dir, { recursive: true, force: true }) };
}

export async function capture(jail: Jail, keepRunning: boolean): Promise<Capture> {
  const files = await emptyCapture(jail);
  try {
    return captureOf(await captureInto(jail, files.dir, keepRunning), files);
  } catch (error) {
    // The first error names the cause. A guest that cannot be resumed shows at the caller's `resume`.
    await Promise.allSettled([
      new Api(jail.paths.socket).setState('Resumed'),
      withdraw(jail),
      files.discard(),
    ]);
    throw error;
  }
}

/** The guest never runs again, so its drive is as a power cut would leave it. */
export async function salvage(jail: Jail, origin?: VolumeOrigin): Promise<Capture | undefined> {
  await jail.cgroup.remove();
  if (jail.volumes.survives(HOME_FILE)) return salvageVolume(jail.volumes, origin);
  if (!existsSync(jail.paths.plainHome)) return undefined;
  const files = await emptyCapture(jail);
  await link(jail.paths.plainHome, join(files.dir, HOME_FILE));
  return files;
}

export async function resume(jail: Jail): Promise<void> {
  // The files go first: one of them may be a link to the home drive, which is about to change.
  await rm(jail.paths.captures, { recursive: true, force: true });
  const api = new Api(jail.paths.socket);
  await api.setState('Resumed');
  await deflate(api);
  await withdraw(jail);
  if (jail.volumes.exist) await jail.volumes.release();
}
