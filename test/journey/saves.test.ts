// What saving the home alone promises, on whichever driver runs. Each test builds on the one before.
import { readdirSync, readFileSync, renameSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { timeScale } from '../../src/config/time-scale.ts';
import { WAIT } from '../rig/api-client.ts';
import { startStack } from '../rig/stack.ts';
import { filesBelow } from '../rig/store.ts';

const MIB = 2 ** 20;
let stack;
let id;
beforeAll(async () => {
  stack = await startStack({ SANDBOX_SAVE_SECONDS: String(timeScale), SANDBOX_KEEP_GENERATIONS: '2' });
  await stack.create('ada', { profile: 'shell' });
  ({ id } = await stack.machine('ada'));
}, 240_000 * timeScale);
afterAll(() => stack?.stop());

const exec = (command) => ({ type: 'exec', command, timeoutSeconds: 60 * timeScale });
const task = (command, more) => stack.job('POST', 'ada', '/tasks', { actions: [exec(command)], ...more });
const printed = (job) => job.result.outputs[0].stdout.trim();
const savedAt = async () => Date.parse((await stack.machine('ada')).savedAt);
const store = () => join(stack.dataDir, 'store');
function storedBytes() {
  const paths = filesBelow(join(store(), 'machines', id));
  const sizeOf = (some) => some.reduce((sum, path) => sum + statSync(path).size, 0);
  return { all: sizeOf(paths), home: sizeOf(paths.filter((path) => basename(path).includes('-home'))) };
}

/** As when the host goes with its disk: nothing of the guest is left. */
async function loseGuest() {
  await stack.worker.stop('SIGKILL');
  await stack.driver.remove(id);
  await stack.startWorker();
}

describe('saves', { timeout: 120_000 * timeScale }, () => {
  test('a new machine is in the store before its first sleep', async () => {
    const before = await stack.machine('ada');
    expect(before.snapshot).toBeUndefined();
    await loseGuest();
    const job = await task('id -un');
    expect(printed(job)).toBe('user');
    expect(job.restored).toMatchObject({ kind: 'generation', at: before.savedAt, memory: false });
  });

  test('writes are saved in the middle of a command, whose connection stays', async () => {
    const held = await stack.submit('ada', { hold: { idleSeconds: 3600 } });
    await stack.step(held.id, exec('echo unsynced >~/note'));
    const writtenAt = Date.now();
    const command = stack.step(held.id, exec('while echo x >>~/busy; do sleep 0.1; done & sleep 99999'));
    await expect.poll(savedAt).toBeGreaterThan(writtenAt + 500 * timeScale);
    expect((await stack.call('GET', `/jobs/${held.id}/steps`)).items.at(-1).status).toBe('running');
    await stack.call('DELETE', `/jobs/${held.id}?${WAIT}`);
    await command.catch(() => {});
  });

  test('a lost guest returns to its newer home, and never to the memory of its last sleep', async () => {
    await stack.sh('ada', 'setsid sleep 9999 >/dev/null 2>&1 &');
    await stack.sleep('ada');
    const job = await task('echo durable >>~/note', { durable: true });
    expect(job).toMatchObject({ status: 'succeeded', durable: true });
    expect(await savedAt()).toBeGreaterThanOrEqual(Date.parse(job.startedAt));
    await loseGuest();
    const next = await task('cat ~/note; pgrep -cx sleep -u user');
    expect(printed(next)).toBe('unsynced\ndurable\n0');
    expect(next.restored).toMatchObject({ kind: 'generation', memory: false });
  });

  test('a machine that only wakes and reads writes nothing', async () => {
    await stack.sh('ada', 'head -c 24M /dev/urandom >~/data; cksum ~/data >~/sum');
    await stack.sleep('ada');
    const before = readdirSync(join(store(), 'machines', id, 'chunks'));
    expect(printed(await task('cksum ~/data | cmp - ~/sum && echo same', { durable: true }))).toBe('same');
    expect(readdirSync(join(store(), 'machines', id, 'chunks'))).toEqual(before);
    expect(readdirSync(join(store(), 'machines', id, 'saves'))).toEqual([]);
  });

  test('while the store is away, a read waits and the machine says why, also across a new worker', async () => {
    // No wake prefetches a file that none has read.
    await stack.sh(
      'ada',
      `head -c 20M /dev/urandom | tee ~/unread | cksum >/tmp/sum; mkfifo /tmp/go
      setsid sh -c 'read _ </tmp/go; cksum <~/unread >/tmp/found' >/dev/null 2>&1 &`,
    );
    await stack.sleep('ada');
    await stack.wake('ada');
    renameSync(store(), `${store()}.away`);
    try {
      await stack.sh('ada', 'echo >/tmp/go');
      await expect.poll(async () => (await stack.machine('ada')).error?.code).toBe('store_unavailable');
      await stack.worker.stop('SIGKILL');
    } finally {
      renameSync(`${store()}.away`, store());
    }
    await stack.startWorker();
    const job = await task(
      'until [ -s /tmp/found ]; do sleep 0.1; done; cmp /tmp/found /tmp/sum && echo same',
    );
    expect([printed(job), job.restored]).toEqual(['same', undefined]);
    await expect.poll(async () => (await stack.machine('ada')).error).toBeUndefined();
  });

  test('a guest whose volumes have ended boots cold with what it had synced', async () => {
    await stack.sh('ada', 'echo synced >~/note; sync ~/note');
    process.kill(
      Number(readFileSync(join(stack.dataDir, stack.driver.name, id, 'volumes/pid'), 'utf8')),
      'SIGKILL',
    );
    await expect.poll(async () => (await stack.machine('ada')).restored?.kind).toBe('cold_boot');
    expect(printed(await task('cksum ~/data | cmp - ~/sum && cat ~/note'))).toBe('synced');
  });

  test('a fork keeps reading what its machine has deleted, and deleted files stop costing', async () => {
    await stack.sleep('ada');
    const fork = await stack.submit('ada', { hold: { idleSeconds: 3600 }, isolation: 'fork' });
    await stack.step(fork.id, exec('true'));
    async function deleteAndSleepTwice() {
      for (const _ of [1, 2]) await stack.sh('ada', 'rm -f ~/data').then(() => stack.sleep('ada'));
    }
    await deleteAndSleepTwice();
    const { outputs } = await stack.step(fork.id, exec('cksum ~/data | cmp - ~/sum && echo same'));
    expect(outputs[0].stdout).toBe('same\n');
    const full = storedBytes();
    await stack.call('POST', `/jobs/${fork.id}/finish?${WAIT}`);
    await deleteAndSleepTwice();
    const left = storedBytes();
    expect(full.home - left.home).toBeGreaterThan(24 * MIB);
    // What memory takes moves by a few MiB from one sleep to the next.
    expect(full.all - left.all).toBeGreaterThan(20 * MIB);
    expect((await stack.command(['verify'])).output).toContain('0 problems');
  });
});
