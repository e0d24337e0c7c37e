import { statfs } from 'node:fs/promises';
import { setImmediate as yieldToGuest } from 'node:timers/promises';
import { timeScale } from '../config/time-scale.ts';
import { pause } from '../lib/abort.ts';
import { isDamage } from '../store/errors.ts';
import type { ChunkAt } from '../store/volumes/block-map.ts';
import { batchesOf } from './block-files.ts';
import type { Volume } from './volume.ts';

/** The guest's own reads come first, and many machines sleep again before this is over. */
const FILL_DELAY_MS = 10_000 * timeScale;
/** Between two chunks, which comes to about 16 MiB a second. */
const FILL_PAUSE_MS = 125;
const FILL_SPAN_BLOCKS = 4096;
const RETRY_MS = 10_000;
const MIN_FREE_BYTES = 4 * 2 ** 30;
/** Between two objects, which comes to about 6 GiB a day. */
const SCRUB_PAUSE_MS = 30_000;

async function hasRoom(): Promise<boolean> {
  const { bavail, bsize } = await statfs('.');
  return bavail * bsize > MIN_FREE_BYTES;
}

/** Fetches all that a guest has not asked for, so that it can outlast an outage of the store. */
export class Filler {
  #notBefore = 0;

  /** Leaves the host's time and disk to a wake or a capture that has just begun. */
  postpone(): void {
    this.#notBefore = performance.now() + FILL_DELAY_MS;
  }

  async fill(volume: Volume, onError: (error: unknown) => void): Promise<void> {
    this.postpone();
    await this.#turn();
    const { map } = volume.stored;
    const hopeless = new Set<ChunkAt | undefined>();
    for (const blocks of batchesOf(map.storedBlocks(), FILL_SPAN_BLOCKS)) {
      for (const block of blocks) {
        while (volume.sourceOf(block) === undefined && !hopeless.has(map.chunkOf(block))) {
          await this.#fetch(volume, block).catch((error) => {
            if (!isDamage(error)) return;
            onError(error);
            hopeless.add(map.chunkOf(block));
          });
          await pause(volume.sourceOf(block) === undefined ? RETRY_MS : FILL_PAUSE_MS);
        }
      }
      await yieldToGuest();
    }
  }

  async #fetch(volume: Volume, block: number): Promise<void> {
    await this.#turn();
    if (await hasRoom()) await volume.fetch([block]);
  }

  async #turn(): Promise<void> {
    while (performance.now() < this.#notBefore) await pause(this.#notBefore - performance.now());
  }
}

/** Checks what saves inherit without reading it. It starts anywhere, so that short stays add up to the whole. */
export async function scrub(volume: Volume): Promise<never> {
  for (let turn = Math.floor(Math.random() * 2 ** 32); ; turn++) {
    await pause(SCRUB_PAUSE_MS);
    // An outage says nothing of the data, and saves report it.
    await volume.stored.scrub(turn).catch(() => {});
  }
}
