import { expect, onTestFinished, test, vi } from 'vitest';
import { Filler } from '../../src/volumes/background.ts';
import { MIB, noise, PAGE } from '../store/contents.ts';
import { registeredHost } from '../store/rig.ts';
import { openStored, openVolume } from './rig.ts';

const CHUNK_BLOCKS = (2 * MIB) / PAGE;
const pauses = vi.hoisted(() => ({ take: async (_ms) => {} }));
vi.mock('../../src/lib/abort.ts', async (original) => ({
  ...(await original()),
  pause: (ms) => pauses.take(ms),
}));

test('a volume is filled in ten seconds after its wake, and never in the ten after a capture begins', async () => {
  const host = await registeredHost();
  const first = await openVolume(host, { blocks: 4 * CHUNK_BLOCKS });
  first.write(0, noise('data', 8 * MIB));
  const { volume } = await openStored(host, await first.commit());
  vi.useFakeTimers({ toFake: ['performance'] });
  onTestFinished(() => vi.useRealTimers());
  pauses.take = async (ms) => vi.advanceTimersByTime(ms);

  const [filler, fetchedAt, fetch] = [new Filler(), [], volume.fetch.bind(volume)];
  volume.fetch = (blocks) => {
    if (fetchedAt.push(performance.now()) === 2) filler.postpone();
    return fetch(blocks);
  };
  await filler.fill(volume, expect.unreachable);
  expect(fetchedAt).toEqual([10_000, 10_125, 20_125, 20_250]);
  expect(volume.read(0, 4 * CHUNK_BLOCKS, Buffer.alloc(8 * MIB)).equals(noise('data', 8 * MIB))).toBe(true);
});
