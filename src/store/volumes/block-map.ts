import { BlockSet, CHUNK_BLOCKS } from './blocks.ts';
import { type Layer, NO_CHUNK, runsOf } from './layers.ts';
import type { Segment } from './segments.ts';

/** The place of a block that no layer names. It is the template's, or zeros if the volume has none. */
export const UNMAPPED = 0;
export const ZEROED = 1;

/** A layer up to this weight travels in the manifest, and is rewritten with each. */
const RECENT_WEIGHT = 256;
const SEGMENT_WEIGHT = 8;
const SMALL_SEGMENT_BLOCKS = CHUNK_BLOCKS;
const MAX_SMALL_SEGMENTS = 16;
/** However little has changed, a save may move this much to free space: 16 MiB. */
const MIN_COMPACTION_BLOCKS = 4096;

const weightOf = ({ runs, segments, dropped }: Layer) =>
  runs.length / 4 + segments.length * SEGMENT_WEIGHT + dropped.length;

export const isRecent = (layer: Layer) => weightOf(layer) <= RECENT_WEIGHT;

export interface ChunkAt {
  segment: Segment;
  index: number;
}

/** Collects a layer's runs, block by block. */
export class RunList {
  readonly numbers: number[] = [];

  add(block: number, chunk: number, slot: number): void {
    const { numbers } = this;
    const at = numbers.length - 4;
    const count = numbers[at + 1] as number;
    const follows = at >= 0 && block === (numbers[at] as number) + count && chunk === numbers[at + 2];
    if (follows && (chunk === NO_CHUNK || slot === (numbers[at + 3] as number) + count))
      numbers[at + 1] = count + 1;
    else numbers.push(block, 1, chunk, slot);
  }
}

function eachBlock(layer: Layer, visit: (block: number, chunk: number, slot: number) => void): void {
  for (const { first, count, chunk, slot } of runsOf(layer)) {
    for (let step = 0; step < count; step++) visit(first + step, chunk, slot + step);
  }
}

const chunksOf = ({ segments }: Layer) =>
  segments.flatMap((segment) => segment.chunks.map((_, index) => ({ segment, index })));

/** Where in the store each block of a volume is. */
export class BlockMap {
  /** For each block: `UNMAPPED`, `ZEROED`, or its chunk's id times `CHUNK_BLOCKS` plus its slot. */
  readonly places: Uint32Array;
  layers: Layer[] = [];
  /** By id, from 1. */
  readonly #chunks: (ChunkAt | undefined)[] = [undefined];
  /** The segments that are needed, and how many blocks of each. */
  readonly #live = new Map<Segment, number>();

  constructor(blocks: number, layers: Layer[]) {
    this.places = new Uint32Array(blocks);
    for (const layer of layers) this.apply(layer, [...this.layers, layer]);
  }

  chunkOf(block: number): ChunkAt | undefined {
    return this.#chunks[Math.floor((this.places[block] as number) / CHUNK_BLOCKS)];
  }

  /** The chunks of every segment that is needed. */
  chunks(): ChunkAt[] {
    return this.#chunks.filter((chunk) => chunk !== undefined);
  }

  /** Every block that is in a chunk, and some that once were. It takes time by the data, not by the volume's size. */
  *storedBlocks(): Generator<number> {
    for (const layer of this.layers) {
      for (const { first, count, chunk } of runsOf(layer)) {
        for (let block = first; chunk !== NO_CHUNK && block < first + count; block++) yield block;
      }
    }
  }

  /** Takes in what a save has changed. `layers` is what `after` gave for it. */
  apply(changes: Layer, layers: Layer[]): void {
    const firstId = this.#chunks.length;
    for (const chunk of chunksOf(changes)) this.#chunks.push(chunk);
    for (const segment of changes.segments) this.#live.set(segment, 0);
    for (const { first, count, chunk, slot } of runsOf(changes)) {
      const place = chunk === NO_CHUNK ? ZEROED : (firstId + chunk) * CHUNK_BLOCKS + slot;
      for (let step = 0; step < count; step++) {
        if (this.places[first + step] !== UNMAPPED) this.#count(this.#live, first + step, -1);
        this.places[first + step] = place === ZEROED ? ZEROED : place + step;
      }
      this.#count(this.#live, first, count);
    }
    for (const [segment, blocks] of this.#live) if (blocks === 0) this.#live.delete(segment);
    for (const [id, chunk] of this.#chunks.entries()) {
      if (chunk && !this.#live.has(chunk.segment)) this.#chunks[id] = undefined;
    }
    this.layers = layers;
  }

  /**
   * The layers that the map has once `changes` is in, of which only the last is new. Each layer is kept over
   * twice as heavy as the next, so there are few, and a save rarely rewrites more than a light one.
   */
  after(changes: Layer, { keepZeros, mergeAll }: { keepZeros: boolean; mergeAll: boolean }): Layer[] {
    const kept = [...this.layers];
    const merged = [changes];
    let weight = weightOf(changes);
    for (let last = kept.at(-1); last; last = kept.at(-1)) {
      if (!mergeAll && !isRecent(last) && weightOf(last) > 2 * weight) break;
      weight += weightOf(last);
      merged.push(last);
      kept.pop();
    }

    const live = new Map(this.#live);
    eachBlock(changes, (block) => this.#count(live, block, -1));
    const isLive = (segment: Segment) => live.get(segment) || changes.segments.includes(segment);
    const segments = merged.flatMap((layer) => layer.segments).filter(isLive);
    const firstChunks = new Map<Segment, number>();
    let chunkCount = 0;
    for (const segment of segments) {
      firstChunks.set(segment, chunkCount);
      chunkCount += segment.chunks.length;
    }

    const [runs, seen] = [new RunList(), new BlockSet()];
    for (const layer of merged) {
      const renumbered = chunksOf(layer).map(({ segment, index }) => (firstChunks.get(segment) ?? 0) + index);
      eachBlock(layer, (block, chunk, slot) => {
        if (!seen.add(block)) return;
        if (chunk !== NO_CHUNK) runs.add(block, renumbered[chunk] as number, slot);
        else if (keepZeros || kept.length > 0) runs.add(block, NO_CHUNK, 0);
      });
    }
    const known = new Set(kept.flatMap((layer) => layer.dropped));
    const dead = kept.flatMap((layer) => layer.segments).filter((segment) => !isLive(segment));
    const dropped = dead.map(({ name }) => name).filter((name) => !known.has(name));
    return [...kept, { segments, dropped, runs: Uint32Array.from(runs.numbers) }];
  }

  /**
   * The segments whose remaining blocks are worth storing anew beside `changed`: those that are under half
   * full, and the small ones once there are many. It moves about as much as has changed, at most.
   */
  worthCompacting(changed: BlockSet): Segment[] {
    const live = new Map(this.#live);
    for (const block of changed) this.#count(live, block, -1);
    const left = [...live].filter(([, blocks]) => blocks > 0);
    const tooManySmall =
      left.filter(([, blocks]) => blocks < SMALL_SEGMENT_BLOCKS).length > MAX_SMALL_SEGMENTS;
    let budget = Math.max(changed.size, MIN_COMPACTION_BLOCKS);
    return left
      .filter(
        ([segment, blocks]) => blocks * 2 < segment.blocks || (tooManySmall && blocks < SMALL_SEGMENT_BLOCKS),
      )
      .sort(([, a], [, b]) => a - b)
      .filter(([, blocks]) => {
        budget -= blocks;
        return budget >= 0;
      })
      .map(([segment]) => segment);
  }

  /** The blocks that lie in these segments. */
  blocksIn(segments: Set<Segment>): BlockSet {
    const found = new BlockSet();
    for (const layer of this.layers) {
      const wanted = chunksOf(layer).map(({ segment }) => segments.has(segment));
      if (!wanted.includes(true)) continue;
      for (const { first, count, chunk } of runsOf(layer)) {
        for (let block = first; wanted[chunk] && block < first + count; block++) {
          if (segments.has(this.chunkOf(block)?.segment as Segment)) found.add(block);
        }
      }
    }
    return found;
  }

  #count(live: Map<Segment, number>, block: number, by: number): void {
    const segment = this.chunkOf(block)?.segment;
    if (segment) live.set(segment, (live.get(segment) ?? 0) + by);
  }
}
