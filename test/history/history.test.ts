import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { keys } from '../../queues/keys.ts';
import { StoredJobs } from '../../src/store/history/jobs.ts';
import { startInProcess } from '../lifecycle/rig.ts';
import { filesBelow } from '../rig/store.ts';
import { eventsOf, exec, finish, leftRedis, recall, remember, replayOf, script } from './rig.ts';

const [MIB, DAY_MS] = [2 ** 20, 86_400_000];

let stack, redis;
beforeAll(async () => {
  stack = await startInProcess({ SANDBOX_MAX_USER_MIB: '8' });
  ({ redis } = stack.services);
});
afterAll(() => stack?.stop());

const stored = (folder = '') => filesBelow(join(stack.dataDir, 'store', folder));
const bytesOf = async (user) => Number(await redis.hget(keys.user(user), 'bytes'));
const task = async (user, body) => stack.ended(await stack.submit(user, body));

describe.concurrent('history', () => {
  test('a task reads the same from the store as from Redis, and is sealed there', async ({ expect }) => {
    const job = await stack.submit('ada', { hold: true, title: 'Quince', actions: [remember('marmalade')] });
    const step = [`/jobs/${job.id}/steps?wait=120`, { actions: [recall] }, { 'idempotency-key': 'k' }];
    const first = await stack.call('POST', ...step);
    await stack.step(job.id, { type: 'screenshot' });
    await finish(stack, job);
    const live = await replayOf(stack, job);
    expect(live.steps.map(({ outputs }) => outputs[0].text ?? outputs[0].width)).toEqual(['marmalade', 1280]);

    await leftRedis(redis, job);
    expect(await replayOf(stack, job)).toEqual(live);
    expect(await stack.call('POST', ...step)).toEqual(first);
    expect(await eventsOf(stack, job.id, { 'last-event-id': live.events[3].id })).toEqual(
      live.events.slice(4),
    );
    expect(await stack.call('DELETE', `/jobs/${job.id}`)).toEqual(live.job);
    const files = stored('jobs').map((file) => readFileSync(file, 'latin1'));
    expect(files.filter((text) => /marmalade|Quince|"ada"/.test(text))).toEqual([]);
  });

  test('tasks are found by time, status and title, in pages that span Redis and the store', async ({
    expect,
  }) => {
    const past = [
      await task('bob', { title: 'Pay the RENT', actions: [recall] }),
      await task('bob', { title: 'Read a receipt', actions: [{ type: 'file_read', path: 'none' }] }),
      await task('bob', { title: 'Rent for März', actions: [recall] }),
    ];
    await leftRedis(redis, ...past);
    const open = await stack.submit('bob', { title: 'Rent, later', hold: true });
    const all = [...past, open].map(({ id }) => id);
    async function found(query) {
      const places = [];
      for (let cursor = ''; cursor !== null; ) {
        const page = await stack.call('GET', `/machines/bob/tasks?${query}${cursor && `&cursor=${cursor}`}`);
        places.push(...page.items.map(({ id }) => all.indexOf(id)));
        cursor = page.nextCursor;
      }
      return places;
    }
    for (const [query, places] of [
      ['limit=1', [3, 2, 1, 0]],
      ['limit=3', [3, 2, 1, 0]],
      ['status=failed', [1]],
      ['title=rent&limit=2', [3, 2, 0]],
      [`title=${encodeURIComponent('MÄRZ'.normalize('NFD'))}`, [2]],
      ['title=rent&status=succeeded&limit=1', [2, 0]],
      [`from=${past[1].createdAt}&to=${open.createdAt}`, [2, 1]],
      [`from=${past[2].createdAt.replace('Z', '+00:00').toLowerCase()}`, [3, 2]],
      ['to=2020-01-01', []],
    ])
      expect(await found(query), query).toEqual(places);
    for (const query of ['from=yesterday', 'from=2030-01-01T09:00', 'from=2030-01-02&to=2030-01-01'])
      expect((await stack.send('GET', `/machines/bob/tasks?${query}`)).body.error.message).toMatch(
        /^query.from/,
      );
  });

  test('a long task holds little of Redis, its readers all get all of it, and a destroy frees it', async ({
    expect,
  }) => {
    const stdout = 'x'.repeat(MIB / 2);
    const scripted = await stack.succeed('POST', 'cy', '/tasks', {
      actions: [script({ print: { stdout } })],
    });
    const job = await stack.submit('cy', { hold: true });
    const printedIn = async () =>
      (await eventsOf(stack, job.id)).reduce((sum, { data }) => sum + (data.text?.length ?? 0), 0);
    const readers = [printedIn()];
    const held = [];
    for (let step = 1; step <= 12; step++) {
      await stack.step(job.id, exec('print'));
      held.push(await bytesOf('cy'));
    }
    expect(Math.max(...held)).toBeLessThan(8 * MIB);
    await expect.poll(() => redis.memory('USAGE', keys.log(job.id), 'SAMPLES', 0)).toBeLessThan(1.5 * MIB);
    const { items } = await stack.call('GET', `/jobs/${job.id}/steps?limit=2`);
    expect(items.map(({ outputs }) => outputs[0].stdout === stdout)).toEqual([true, true]);

    readers.push(...Array.from({ length: 9 }, printedIn));
    await stack.run('another', recall);
    await finish(stack, job);
    expect(await Promise.all(readers)).toEqual(Array(10).fill(12 * stdout.length));

    const { id } = await stack.machine('cy');
    await stack.destroy('cy');
    await leftRedis(redis, scripted, job);
    expect([await bytesOf('cy'), stored('machines').filter((file) => file.includes(id))]).toEqual([0, []]);
    expect(await stack.read(job.id)).toMatchObject({ status: 'succeeded', outputsExpired: true });
  });

  test('a user past the budget is refused by name, and has room again once the store has the tasks', async ({
    expect,
  }) => {
    const large = { actions: Array(16).fill(remember('x'.repeat(MIB / 16 - 100))) };
    const blocker = await stack.submit('dee', { hold: true });
    const send = (user) => stack.send('POST', `/machines/${user}/tasks`, large);
    const answers = [];
    while (answers.length < 9) answers.push(await send('dee'));
    expect(answers.map(({ status }) => status)).toEqual([...Array(8).fill(202), 429]);
    expect(answers[8].body.error).toEqual({
      code: 'over_budget',
      message: expect.stringContaining('SANDBOX_MAX_USER_MIB'),
    });
    expect((await send('eve')).status).toBe(202);

    await finish(stack, blocker);
    await expect.poll(() => bytesOf('dee')).toBe(0);
    expect((await send('dee')).status).toBe(202);
  });
});

test('what is past its retention is deleted from the store, and nothing sooner', async () => {
  const job = await task('fay', { actions: [remember('x'.repeat(100_000))] });
  await leftRedis(redis, job);
  const its = () => stored().filter((file) => file.includes(job.id));
  const expireAfter = (days) => stack.storage.jobs.expire((30 * DAY_MS) / 1000, Date.now() + days * DAY_MS);
  await expireAfter(29.9);
  expect(its(), 'its record, its place in the index and its log').toHaveLength(3);
  await expireAfter(31.1);
  expect([its(), (await stack.send('GET', `/jobs/${job.id}`)).status]).toEqual([[], 404]);
});

test('a task that outruns a slow store stays within its budget', async () => {
  const { putSegment } = StoredJobs.prototype;
  const slow = vi.spyOn(StoredJobs.prototype, 'putSegment').mockImplementation(async function (...given) {
    await delay(500);
    return putSegment.apply(this, given);
  });
  onTestFinished(() => slow.mockRestore());
  await stack.run('fay', script({ print: { stdout: 'x'.repeat(MIB / 2) } }));
  const job = await stack.submit('fay', { hold: true });
  for (let step = 1; step <= 10; step++) {
    await stack.step(job.id, exec('print'));
    expect(await bytesOf('fay')).toBeLessThan(6 * MIB);
  }
  await finish(stack, job);
});
