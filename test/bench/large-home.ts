// A full home against an empty one. BENCH_HOME_MIB makes it smaller, for an emulated host.
import { mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { timeScale } from '../../src/config/time-scale.ts';
import { startStack } from '../rig/stack.ts';
import { filesBelow } from '../rig/store.ts';
import { diskBytes, forgetCached, isCached, untilQuiet } from './host-load.ts';
import { interleave, MiB, median, percentile, ratioOf, time } from './measure.ts';
import { usePlainDrive } from './plain-drive.ts';

const HOME_MIB = Number(process.env.BENCH_HOME_MIB ?? 5120);
const FILES = Math.round((HOME_MIB / 5120) * 500) * 100;
const FILE_BYTES = Math.floor((HOME_MIB * MiB) / FILES);
const [ROUNDS, READS] = timeScale > 1 ? [3, 1] : [5, 3];

/** Random bytes, which nothing can shrink, a hundred files to a folder. */
const fill = (
  dir,
  files,
) => `mkdir ${dir} && cd ${dir} && for folder in $(seq ${files / 100}); do mkdir $folder
  head -c ${100 * FILE_BYTES} /dev/urandom | split --bytes=${FILE_BYTES} - $folder/; done`;
const CHANGE = 'head -c 1M /dev/urandom >~/changed';
const READ_ALL = 'find data -type f -exec cat {} + >/dev/null';
/** Compiles and links some small C files. */
const BUILD = `rm -rf build && mkdir build && cd build && for unit in $(seq ${timeScale > 1 ? 2 : 30}); do
  printf '#include <stdio.h>\\nint f%s(void) { return puts(""); }\\n' $unit >$unit.c; done
  echo 'int main(void) {}' >main.c && gcc -O2 -c *.c && gcc *.o`;
/** Prints the longest that one write took, in microseconds, of a hundred a second. */
const longestWrite = (seconds) => `python3 -c 'import os, time
file, longest, end = os.open("steady", os.O_WRONLY | os.O_CREAT), 0, time.time() + ${seconds}
while time.time() < end:
    start = time.time(); os.write(file, os.urandom(4096)); longest = max(longest, time.time() - start); time.sleep(0.01)
print(round(longest * 1e6))'`;

/** A format 1 home on gVisor was what /tmp is. That is memory, so it gets a few folders, which are read over and over. */
async function homeInMemory(sh) {
  await sh('full', 'mkdir /tmp/data && cp -r data/{1..5} /tmp/data');
  return {
    name: '/tmp',
    run: (command) => sh('full', `cd /tmp; ${command}`),
    read: `for _ in {1..10}; do ${READ_ALL}; done`,
    files: 5000,
    remove: () => sh('full', 'rm -r /tmp/data /tmp/build'),
  };
}

async function plainHome(stack, sh) {
  await stack.create('plain', { profile: 'shell', idleSeconds: 86_400 });
  await usePlainDrive(stack, 'plain');
  const run = (command) => sh('plain', command);
  await run(`${fill('data', FILES)}; sync`);
  return { name: 'a plain file', run, read: READ_ALL, files: FILES, remove: () => stack.destroy('plain') };
}

/** `baseline` stands for a home of snapshot format 1. */
async function compareSpeeds(report, sh, baseline) {
  const home = { run: (command) => sh('full', command), read: READ_ALL, files: FILES };
  const readRate = async ({ run, read, files }) =>
    (((files * FILE_BYTES) / MiB) * 1000) / (await time(() => run(read)));
  const fetching = await readRate(home);
  await readRate(baseline);
  const reads = await interleave(READS, { home: () => readRate(home), plain: () => readRate(baseline) });
  const [warm, plain] = [median(reads.home), median(reads.plain)];
  report({
    name: `the speed of reading the whole home, once warm, against ${baseline.name}`,
    value: warm / plain,
    unit: '×',
    target: { atLeast: 0.8 },
    detail: `${warm.toFixed(0)} MiB/s against ${plain.toFixed(0)} MiB/s, and ${fetching.toFixed(0)} MiB/s from the store`,
  });
  const builds = await interleave(ROUNDS, {
    home: () => time(() => home.run(BUILD)),
    plain: () => time(() => baseline.run(BUILD)),
  });
  report({
    name: `the speed of a build in the home, against ${baseline.name}`,
    ...ratioOf([baseline.name, builds.plain], ['home', builds.home]),
    target: { atLeast: 0.8 },
  });
  await baseline.remove();
}

export default async function (report) {
  const store = mkdtempSync(join(tmpdir(), 'hm-store-'));
  const shell = { ...JSON.parse(process.env.SANDBOX_PROFILES ?? '{}').shell, homeMiB: 2 * HOME_MIB };
  const settings = { SANDBOX_STORE: store, SANDBOX_SAVE_SECONDS: '10', SANDBOX_KEEP_GENERATIONS: '2' };
  const stack = await startStack({ ...settings, SANDBOX_PROFILES: JSON.stringify({ shell }) });
  const onFirecracker = stack.driver.name === 'firecracker';
  async function sh(user, command) {
    const task = { actions: [{ type: 'exec', command, timeoutSeconds: 3600 }], timeoutSeconds: 7200 };
    const [{ stdout, stderr, exitCode }] = (await stack.succeed('POST', user, '/tasks', task)).result.outputs;
    if (exitCode !== 0) throw new Error(`${command} failed: ${stderr}`);
    return stdout;
  }
  const objectsOf = async (user) => filesBelow(join(store, 'machines', (await stack.machine(user)).id));
  const sizeOf = (paths) => paths.reduce((sum, path) => sum + statSync(path).size, 0) / MiB;

  /** One sleep after a small change, and the wake after it. A cold host has none of the store in memory. */
  async function cycle(user, isCold) {
    await sh(user, CHANGE);
    await untilQuiet();
    const before = diskBytes();
    const sleep = await time(() => stack.sleep(user));
    const moved = (diskBytes() - before) / MiB;
    const objects = await objectsOf(user);
    await untilQuiet();
    if (isCold) for (const path of objects) forgetCached(path);
    const wake = await time(() => sh(user, 'true'));
    return { sleep, moved, wake, fetched: sizeOf(objects.filter(isCached)) };
  }
  const compare = (name, { full, empty }, figure) =>
    report({
      name: `${name}, full against empty`,
      ...ratioOf(['full', full.map((each) => each[figure])], ['empty', empty.map((each) => each[figure])]),
      target: { atMost: 1.5 },
    });
  function surplus(name, { full, empty }, figure) {
    const [more, less] = [full, empty].map((cycles) =>
      percentile(
        cycles.map((each) => each[figure]),
        1,
      ),
    );
    const detail = `the most of any round: ${more.toFixed(1)} MiB against ${less.toFixed(1)} MiB`;
    report({
      name: `${name}, full less empty`,
      value: more - less,
      unit: 'MiB',
      target: { atMost: 64 },
      detail,
    });
  }

  try {
    for (const user of ['full', 'empty']) await stack.create(user, { profile: 'shell' });
    const sum = await sh('full', `${fill('data', FILES)}; cat 1/* ${FILES / 100}/* | cksum`);
    for (const user of ['full', 'empty', 'full', 'empty'])
      await stack.sleep(user).then(() => stack.wake(user));
    const cycles = (isCold) =>
      interleave(ROUNDS, { full: () => cycle('full', isCold), empty: () => cycle('empty', isCold) });
    const [warm, cold] = [await cycles(false), await cycles(true)];
    console.log(`${' '.repeat(17)}The full home has ${HOME_MIB} MiB in ${FILES} files`);
    compare('a sleep after 1 MiB of change', warm, 'sleep');
    compare('a wake to the first command', warm, 'wake');
    compare('the same with a cold cache', cold, 'wake');
    surplus('read and written by the host in that sleep', cold, 'moved');
    if (cold.empty.some(({ fetched }) => fetched === 0)) throw new Error('What was fetched cannot be seen');
    surplus('fetched before that command', cold, 'fetched');
    const stored = sizeOf(await objectsOf('full'));
    const detail = `${stored.toFixed(0)} MiB in ${(await objectsOf('full')).length} objects`;
    report({
      name: 'stored against the data',
      value: stored / HOME_MIB,
      unit: '×',
      target: { atMost: 1.1 },
      detail,
    });

    const longest = Number(await sh('full', longestWrite(25))) / 1000;
    report({
      name: 'the longest wait of a steady writer, over two saves',
      value: longest,
      unit: 'ms',
      target: onFirecracker ? undefined : { atMost: 100 },
    });

    if ((await sh('full', `cd data; cat 1/* ${FILES / 100}/* | cksum`)) !== sum)
      throw new Error('The home changed');
    await compareSpeeds(report, sh, onFirecracker ? await plainHome(stack, sh) : await homeInMemory(sh));

    await sh('full', 'rm -rf data build steady');
    for (const _ of [1, 2]) await stack.sleep('full').then(() => stack.wake('full'));
    const [left, empty] = [sizeOf(await objectsOf('full')), sizeOf(await objectsOf('empty'))];
    report({
      name: 'stored after deleting it and two sleeps, less empty',
      value: left - empty,
      unit: 'MiB',
      target: { atMost: 50 },
    });
  } finally {
    await stack.stop();
    rmSync(store, { recursive: true });
  }
}
