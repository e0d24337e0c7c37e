// What the host's processors, disks and page cache are doing, whichever process asked.
import { execFileSync } from 'node:child_process';
import { closeSync, openSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { cpus } from 'node:os';
import { setTimeout as pause } from 'node:timers/promises';
import koffi from 'koffi';
import { timeScale } from '../../src/config/time-scale.ts';

const libc = koffi.load(null);
const advise = libc.func('int posix_fadvise(int fd, int64_t offset, int64_t length, int advice)');
const map = libc.func('void *mmap(void *, size_t length, int protection, int flags, int fd, int64_t offset)');
const unmap = libc.func('int munmap(void *, size_t length)');
const residentPages = libc.func('int mincore(void *, size_t length, uint8_t *pages)');
const [DONT_NEED, READ, SHARED] = [4, 1, 1];
const LOOK_MS = 200;

/** Lets what the last step left running end, if it soon does, so that it is not timed with the next. */
export async function untilQuiet() {
  const idleMs = () => cpus().reduce((sum, { times }) => sum + times.idle, 0) / cpus().length;
  for (let looks = 10 * Math.min(timeScale, 2); looks > 0; looks--) {
    const before = idleMs();
    await pause(LOOK_MS);
    if (idleMs() - before > 0.7 * LOOK_MS) return;
  }
}

/** All that the disks have read and written. */
export function diskBytes() {
  execFileSync('sync');
  const disks = readdirSync('/sys/block').filter((name) => !name.startsWith('loop'));
  const counts = disks.map((name) => readFileSync(`/sys/block/${name}/stat`, 'utf8').trim().split(/\s+/));
  return counts.reduce((sum, fields) => sum + (Number(fields[2]) + Number(fields[6])) * 512, 0);
}

export function forgetCached(path) {
  const fd = openSync(path, 'r');
  advise(fd, 0, 0, DONT_NEED);
  closeSync(fd);
}

/** Whether a file's start is in memory. Access times would say less, since many hosts keep none. */
export function isCached(path) {
  if (statSync(path).size === 0) return false;
  const [fd, pages] = [openSync(path, 'r'), Buffer.alloc(1)];
  const address = map(null, 1, READ, SHARED, fd, 0);
  residentPages(address, 1, pages);
  unmap(address, 1);
  closeSync(fd);
  return (pages[0] & 1) === 1;
}
