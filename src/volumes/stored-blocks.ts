import { closeSync, openSync } from 'node:fs';
import { SnapshotDamaged, unlessDamaged } from '../store/errors.ts';
import type { StoredVolume } from '../store/format.ts';
import type { ChunkStore } from '../store/pack/chunk-store.ts';
import { inParallel } from '../store/parallel.ts';
import { openSealed } from '../store/unseal.ts';
import { BlockMap, type ChunkAt, UNMAPPED, ZEROED } from '../store/volumes/block-map.ts';
import { BLOCK_BYTES, blocksOf, stretchesOf } from '../store/volumes/blocks.ts';
import { liveSegments, objectsOfVolume, readLayers, runsOf } from '../store/volumes/layers.ts';
import type { Packed } from '../store/volumes/pack-volume.ts';
import { objectsOfSegment, readChunk, type Segment } from '../store/volumes/segments.ts';
import { openScratch, type Source, writeBlocks, ZEROS } from './block-files.ts';
import { dataBlocks } from './system.ts';

const FETCHES_AT_ONCE = 8;

/** The version of a volume that the store has. Blocks are fetched when asked for, and then kept in a scratch file. */
export class StoredBlocks {
  /** What was found damaged in the store, and is to be stored anew by the next save. */
  readonly damage = { segments: new Set<Segment>(), map: false };
  readonly #cache: number;
  readonly #template?: number;
  readonly #isCached: Uint8Array;
  readonly #fetching = new Map<ChunkAt, Promise<void>>();

  private constructor(
    public record: StoredVolume,
    readonly map: BlockMap,
    public chunkStore: ChunkStore | undefined,
    paths: { cache: string; template?: string },
  ) {
    this.#template = record.template ? openSync(paths.template ?? '', 'r') : undefined;
    this.#cache = openScratch(paths.cache, record.size);
    this.#isCached = new Uint8Array(record.size / BLOCK_BYTES);
  }

  static async open(
    record: StoredVolume,
    chunkStore: ChunkStore | undefined,
    paths: { cache: string; template?: string },
  ) {
    if (record.id && !chunkStore) throw new Error(`Volume ${record.name} needs the store`);
    const layers = chunkStore ? await readLayers(chunkStore, record) : [];
    return new StoredBlocks(record, new BlockMap(record.size / BLOCK_BYTES, layers), chunkStore, paths);
  }

  /** Nothing if the block has yet to be fetched. */
  sourceOf(block: number): Source | undefined {
    const place = this.map.places[block];
    if (place === UNMAPPED) return this.#template ?? ZEROS;
    if (place === ZEROED) return ZEROS;
    return this.#isCached[block] ? this.#cache : undefined;
  }

  /** The blocks that still are the template's, but for its holes. */
  *templateBlocks(): Generator<number> {
    if (this.#template === undefined) return;
    for (const block of dataBlocks(this.#template)) if (this.map.places[block] === UNMAPPED) yield block;
  }

  /** Fetches the chunks that these blocks are in, or only the first `most` of them. */
  async fetch(blocks: number[], most?: number): Promise<void> {
    const missing = blocks.filter((block) => this.sourceOf(block) === undefined);
    const chunks = [...new Set(missing.map((block) => this.map.chunkOf(block) as ChunkAt))].slice(0, most);
    await inParallel(chunks, (chunk) => this.#fetchOnce(chunk), FETCHES_AT_ONCE);
  }

  /** Moves on to a version that has been committed. `isLocal` tells the blocks whose cached data is older. */
  advance({ record, changes, layers }: Packed, isLocal: (block: number) => boolean): void {
    this.record = record;
    this.map.apply(changes, layers);
    for (const { first, count } of runsOf(changes)) {
      for (let block = first; block < first + count; block++) if (isLocal(block)) this.#isCached[block] = 0;
    }
    if (layers.length === 1) this.damage.map = false;
    const live = new Set(liveSegments(layers));
    for (const segment of this.damage.segments) if (!live.has(segment)) this.damage.segments.delete(segment);
  }

  /** Reads one of the volume's objects from the store itself, going round them all as `turn` grows. */
  async scrub(turn: number): Promise<void> {
    const { chunkStore, record } = this;
    const objects = objectsOfVolume(record, this.map.layers);
    const name = objects[turn % objects.length]?.name;
    if (!name || !chunkStore) return;
    const sound = await chunkStore
      .readStored(name, async (...sealed) => openSealed(...sealed))
      .catch(unlessDamaged);
    // After a save, the object may just have been collected.
    if (sound || record !== this.record) return;
    const owner = liveSegments(this.map.layers).find((segment) =>
      objectsOfSegment(segment).some((object) => object.name === name),
    );
    if (owner) this.damage.segments.add(owner);
    else this.damage.map = true;
  }

  close(): void {
    closeSync(this.#cache);
    if (this.#template !== undefined) closeSync(this.#template);
  }

  #fetchOnce(chunk: ChunkAt): Promise<void> {
    const fetching =
      this.#fetching.get(chunk) ?? this.#download(chunk).finally(() => this.#fetching.delete(chunk));
    this.#fetching.set(chunk, fetching);
    return fetching;
  }

  async #download(chunk: ChunkAt): Promise<void> {
    const { segment, index } = chunk;
    const isNeeded = () => this.map.chunks().includes(chunk);
    const onDamage = () => isNeeded() && this.damage.segments.add(segment);
    const found = await readChunk(this.chunkStore as ChunkStore, segment, index, onDamage).catch((error) => {
      unlessDamaged(error);
      // Otherwise a save has moved its blocks meanwhile, and the reader looks again.
      if (isNeeded()) throw new SnapshotDamaged(error.message, this.record.name);
    });
    if (!found) return;
    for (const { first, count, at, kind } of stretchesOf(found.blocks, (block) => this.map.chunkOf(block))) {
      if (kind !== chunk) continue;
      writeBlocks(this.#cache, first, blocksOf(found.data, at, count));
      this.#isCached.fill(1, first, first + count);
    }
  }
}
