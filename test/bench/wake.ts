import { mkdtemp, readdir, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { clickOn, serveSite, signIn } from '../../src/cli/demo/site.ts';
import { timeScale } from '../../src/config/time-scale.ts';
import { HOME_FILE } from '../../src/drivers/driver.ts';
import { Launcher } from '../../src/lifecycle/launcher.ts';
import { startDriver } from '../rig/guest.ts';
import { startStack } from '../rig/stack.ts';
import { untilQuiet } from './host-load.ts';
import { inside } from './inside.ts';
import { interleave, MiB, median, ratioOf, spread, time } from './measure.ts';

const ROUNDS = timeScale > 1 ? 3 : 5;
const screenshot = { type: 'screenshot', format: 'png', pointer: true };
const { signal } = new AbortController();

async function reportSizes(stack, report) {
  const run = (...actions) => stack.run('ada', ...actions);
  await run(...serveSite());
  await signIn(run, 'ada');
  const sleepMs = await time(() => stack.sleep('ada'));
  await run(await clickOn(run, 'note'), { type: 'type', text: 'A little more work' }, screenshot);
  await stack.sleep('ada');

  const { id, snapshots } = await inside(stack, 'ada');
  const [second, first] = await snapshots.generations(id);
  const bounds = stack.driver.name === 'gvisor' ? [{ atMost: 20 }, { atMost: 10 }] : [];
  const detail = `state and home counted; the sleep took ${sleepMs.toFixed(0)} ms`;
  report({
    name: 'a sleeping machine with one tab',
    value: first.storedBytes / MiB,
    unit: 'MiB',
    target: bounds[0],
    detail,
  });
  report({
    name: 'added by a second sleep after little work',
    value: second.addedBytes / MiB,
    unit: 'MiB',
    target: bounds[1],
  });
}

/** Ways to start the machine's generation with the worker's own code, but on a driver of their own and with no queue. */
async function directWays(stack, { driver, options }) {
  const { id, spec, identity, snapshots } = await inside(stack, 'ada');
  const launcher = new Launcher(driver, true);
  const launch = { spec, identity, signal };
  const unseal = (only) => async (dir, onVolumes) =>
    snapshots.restore(id, (await snapshots.generations(id))[0], dir, { only, onVolumes });
  async function toFirstScreenshot(start) {
    let guest;
    await untilQuiet();
    const ms = await time(async () => {
      guest = await start();
      await guest.desktop.perform(screenshot);
    });
    guest.close();
    await launcher.remove(id);
    return ms;
  }
  const wake = (fill) => toFirstScreenshot(() => launcher.restore(launch, { fill, from: identity.keys }));
  return {
    cold: () => toFirstScreenshot(() => launcher.boot(launch, unseal([HOME_FILE]))),
    sealed: () => wake(unseal()),
    // The files are made beforehand and only renamed, which is the least that plain files can cost. Volumes stay sealed.
    async plain() {
      const ready = await mkdtemp(join(options.dataDir, 'plain-'));
      const origin = {};
      await unseal()(ready, (found) => Object.assign(origin, found));
      const fill = async (dir, onVolumes) => {
        onVolumes(origin);
        await Promise.all((await readdir(ready)).map((name) => rename(join(ready, name), join(dir, name))));
      };
      return wake(fill).finally(() => rm(ready, { recursive: true }));
    },
  };
}

export default async function (report) {
  const [stack, host] = await Promise.all([startStack(), startDriver()]);
  async function fork() {
    let id;
    await untilQuiet();
    const ms = await time(async () => {
      ({ id } = await stack.submit('ada', { isolation: 'fork', hold: true }));
      await stack.step(id, screenshot);
    });
    await stack.ended(await stack.call('POST', `/jobs/${id}/finish`));
    return ms;
  }
  try {
    await reportSizes(stack, report);
    const times = await interleave(ROUNDS, {
      ...(await directWays(stack, host)),
      fork,
      wake: () => untilQuiet().then(() => time(() => stack.run('ada', screenshot))),
      liveFork: fork,
      sleep: () => time(() => stack.sleep('ada')),
    });
    const cold = ['cold boot', times.cold];
    report({
      name: 'a cold boot with the browser up against a wake through the API, each to a first screenshot',
      ...ratioOf(cold, ['wake', times.wake]),
      target: { atLeast: 5 },
    });
    report({
      name: 'a sealed wake against a wake from plain files',
      ...ratioOf(['sealed', times.sealed], ['plain', times.plain]),
      target: { atMost: 1.3 },
    });
    report({
      name: 'a cold boot against a fork of a generation',
      ...ratioOf(cold, ['fork', times.fork]),
      target: { atLeast: 5 },
    });
    report({
      name: 'a cold boot against a fork of a live machine',
      ...ratioOf(cold, ['fork', times.liveFork]),
    });
    report({
      name: 'a sleep through the API',
      value: median(times.sleep) / 1000,
      unit: 's',
      detail: spread(times.sleep),
    });
  } finally {
    await Promise.all([stack.stop(), host.stop()]);
  }
}
