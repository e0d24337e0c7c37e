import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execa } from 'execa';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { Api } from '../../src/drivers/firecracker/api.ts';
import { Volumes } from '../../src/volumes/volumes.ts';
import { captureWhole } from '../rig/guest.ts';
import { startMachines } from './machines.ts';

const MIB = 2 ** 20;
let rig;
let machine;

beforeAll(async () => {
  rig = await startMachines();
  machine = await rig.boot('cold');
});
afterAll(() => rig?.stop());

/** Has memory written by the CPU, by the network device and by the block device. */
async function work(unreadFile) {
  await machine.sh(
    `set -e; cat >>/tmp/received; head -c 2M /dev/urandom >>/home/written; sync; md5sum ${unreadFile}`,
    randomBytes(MIB / 2),
  );
}

const reclaim = () => rig.driver.reclaim(machine.id, (command) => machine.sh(command));

/** Captures the machine, and compares that memory with a Full snapshot of the same paused instant. */
async function expectExactCapture() {
  const { dir } = await captureWhole(rig.driver, machine.id, { keepRunning: false });
  const request = { snapshot_type: 'Full', snapshot_path: '/full-state', mem_file_path: '/full' };
  await new Api(machine.paths.socket).put('/snapshot/create', request);
  const [memory, full] = [join(dir, 'memory'), join(machine.paths.jail, 'full')];
  const { exitCode, all } = await execa('cmp', [memory, full], { all: true, reject: false });
  expect({ exitCode, all }).toEqual({ exitCode: 0, all: '' });
  await rm(full);
  const { size, blocks } = await stat(memory);
  expect(blocks * 512).toBeLessThan(size / 2);
  return dir;
}

test('the Diffs of a cold boot are the whole memory, without what the guest has freed', async () => {
  await machine.sh('yes "$(echo freed | md5sum)" | head -c 16M >/tmp/freed; rm /tmp/freed');
  await work('/usr/bin/perl');
  const marker = (await execa('md5sum', { input: 'freed\n' })).stdout;
  let dir;
  async function linesLeft() {
    await rig.driver.resume(machine.id);
    await reclaim();
    dir = await expectExactCapture();
    // Without -z, grep would hold each run of zeros in memory as one line.
    const { stdout, exitCode } = await execa('grep', ['-zaoF', marker, join(dir, 'memory')], {
      reject: false,
      env: { LC_ALL: 'C' },
    });
    // A grep that failed has found nothing too.
    expect(exitCode).toBeOneOf([0, 1]);
    return stdout.split(marker).length - 1;
  }
  // The file had over 400,000 such lines. A few may linger in pipes and on stacks.
  // The guest reports the last few MiB a moment after the balloon has taken the rest.
  for (let tries = 1; (await linesLeft()) >= 4000; tries++) expect(tries).toBeLessThan(5);
  machine = await rig.restore('restored', dir);
  await rig.driver.remove('cold');
});

test('after a restore, a Diff on top of the restored memory equals a Full', async () => {
  await work('/usr/bin/python3');
  await expectExactCapture();
});

test('memory that a restored guest gives back leaves the host, and the next capture', async () => {
  await rig.driver.resume(machine.id);
  await machine.sh('head -c 32M /dev/urandom >/tmp/held');
  const { blocks: before } = await stat(join(await expectExactCapture(), 'memory'));
  await rig.driver.resume(machine.id);
  const held = rig.driver.memoryOf(machine.id);
  await machine.sh('rm /tmp/held');
  await reclaim();
  expect(held - rig.driver.memoryOf(machine.id)).toBeGreaterThan(24);
  const { blocks: after } = await stat(join(await expectExactCapture(), 'memory'));
  expect((before - after) * 512).toBeGreaterThan(24 * MIB);
});

test('a Diff is exact, although a capture in between was thrown away', async () => {
  await rig.driver.resume(machine.id);
  await work('/usr/bin/curl');
  await (await rig.driver.capture(machine.id, { keepRunning: true })).discard();
  await work('/usr/bin/Xtigervnc');
  await expectExactCapture();
});

test('a capture that fails after its Diff leaves the guest running, and the next has those pages too', async () => {
  await rig.driver.resume(machine.id);
  await work('/usr/bin/xterm');
  const snapshot = vi
    .spyOn(Volumes.prototype, 'snapshot')
    .mockRejectedValueOnce(new Error('A fault of the test'));
  await expect(rig.driver.capture(machine.id, { keepRunning: false })).rejects.toThrow('A fault of the test');
  snapshot.mockRestore();
  expect(existsSync(machine.paths.diff)).toBe(true);
  await work('/usr/bin/thunar');
  await expectExactCapture();
  expect(existsSync(machine.paths.diff)).toBe(false);
});

test('after a Diff that may have been lost, the next capture is whole', async () => {
  await rig.driver.resume(machine.id);
  await work('/usr/bin/git');
  const api = new Api(machine.paths.socket);
  await writeFile(machine.paths.diffInDoubt, '');
  await api.setState('Paused');
  await api.put('/snapshot/create', {
    snapshot_type: 'Diff',
    snapshot_path: '/lost-state',
    mem_file_path: '/lost',
  });
  await expectExactCapture();
});
