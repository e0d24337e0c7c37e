import { seal } from '../../lib/seal.ts';
import { unlessDamaged } from '../errors.ts';
import type { ChunkStore } from '../pack/chunk-store.ts';
import { sealBytes, unsealBytes } from '../pack/objects.ts';
import { xorInto } from '../pack/xor.ts';
import { compress } from '../pack/zstd.ts';
import { openSealed } from '../unseal.ts';
import { BLOCK_BYTES, blocksOf, CHUNK_BLOCKS, range } from './blocks.ts';

const SEGMENT_CHUNKS = 16;
/** Above what a chunk can come to, listing and seal included, even if it does not compress. */
const MAX_SEALED_BYTES = CHUNK_BLOCKS * (BLOCK_BYTES + 64);

/** Up to 16 chunks that were written together, and are kept or dropped together. */
export interface Segment {
  name: string;
  /** How many blocks it was written with. */
  blocks: number;
  /** Each chunk's stored bytes. */
  chunks: number[];
  /** The stored bytes of the XOR of its sealed chunks, if it has that. */
  parity?: number;
}

export interface Upload {
  name: string;
  sealed: Uint8Array;
}

const chunkName = (segment: Segment, index: number | 'p') => `${segment.name}-${index}`;

export function objectsOfSegment(segment: Segment): { name: string; storedBytes: number }[] {
  const chunks = segment.chunks.map((storedBytes, index) => ({
    name: chunkName(segment, index),
    storedBytes,
  }));
  return segment.parity
    ? [...chunks, { name: chunkName(segment, 'p'), storedBytes: segment.parity }]
    : chunks;
}

/** Turns blocks into sealed chunks and their parity, for the caller to upload. */
export class SegmentWriter {
  readonly segments: Segment[] = [];
  readonly #data = Buffer.allocUnsafeSlow(CHUNK_BLOCKS * BLOCK_BYTES);
  #blocks: number[] = [];
  #open?: { segment: Segment; sum: Int32Array };
  #chunkCount = 0;
  readonly #ready: Upload[] = [];

  constructor(
    private readonly chunkStore: ChunkStore,
    private readonly name: string,
    private readonly withParity: boolean,
  ) {}

  /** Answers with the block's chunk, counted over all of `segments`, and its slot there. */
  add(block: number, data: Buffer): [chunk: number, slot: number] {
    if (this.#blocks.length === CHUNK_BLOCKS) this.#finishChunk();
    const slot = this.#blocks.push(block) - 1;
    data.copy(this.#data, slot * BLOCK_BYTES);
    return [this.#chunkCount, slot];
  }

  take(): Upload[] {
    return this.#ready.splice(0);
  }

  finish(): Upload[] {
    if (this.#blocks.length > 0) this.#finishChunk();
    this.#finishSegment();
    return this.take();
  }

  #finishChunk(): void {
    const { key, prefix } = this.chunkStore;
    if (!this.#open) {
      const segment = { name: `${this.name}${this.segments.length}`, blocks: 0, chunks: [] };
      this.segments.push(segment);
      this.#open = { segment, sum: new Int32Array(MAX_SEALED_BYTES / 4) };
    }
    const { segment, sum } = this.#open;
    const count = this.#blocks.length;
    const name = chunkName(segment, segment.chunks.length);
    const listing = Buffer.from(Uint32Array.from(this.#blocks).buffer);
    const sealed = seal(
      key,
      prefix + name,
      compress(Buffer.concat([blocksOf(this.#data, 0, count), listing])),
    );
    this.#ready.push({ name, sealed });
    if (this.withParity) xorInto(sum, sealed);
    segment.blocks += count;
    segment.chunks.push(sealed.length);
    this.#blocks = [];
    this.#chunkCount++;
    if (segment.chunks.length === SEGMENT_CHUNKS) this.#finishSegment();
  }

  #finishSegment(): void {
    const open = this.#open;
    this.#open = undefined;
    if (!open || !this.withParity) return;
    const { segment, sum } = open;
    const name = chunkName(segment, 'p');
    const bytes = new Uint8Array(sum.buffer, 0, Math.max(...segment.chunks));
    const sealed = sealBytes(this.chunkStore.key, this.chunkStore.prefix + name, bytes);
    segment.parity = sealed.length;
    this.#ready.push({ name, sealed });
  }
}

async function rebuild(chunkStore: ChunkStore, segment: Segment, index: number): Promise<Buffer> {
  const sum = new Int32Array(MAX_SEALED_BYTES / 4);
  await chunkStore.read(chunkName(segment, 'p'), async (...sealed) => xorInto(sum, unsealBytes(...sealed)));
  for (const other of segment.chunks.keys()) {
    if (other === index) continue;
    await chunkStore.read(chunkName(segment, other), async (key, place, sealed) => {
      openSealed(key, place, sealed);
      xorInto(sum, sealed);
    });
  }
  const sealed = new Uint8Array(sum.buffer, 0, segment.chunks[index]);
  return unsealBytes(chunkStore.key, chunkStore.prefix + chunkName(segment, index), sealed);
}

/** A chunk's blocks, and the number of each. One that is damaged is rebuilt, after `onDamage` has heard of it. */
export async function readChunk(
  chunkStore: ChunkStore,
  segment: Segment,
  index: number,
  onDamage = () => {},
) {
  const plain = await chunkStore
    .read(chunkName(segment, index), async (...sealed) => unsealBytes(...sealed))
    .catch(async (damage: unknown) => {
      unlessDamaged(damage);
      onDamage();
      const rebuilt = segment.parity && (await rebuild(chunkStore, segment, index).catch(unlessDamaged));
      if (!rebuilt) throw damage;
      return rebuilt;
    });
  const count = plain.length / (BLOCK_BYTES + 4);
  const blocks = range(0, count).map((slot) => plain.readUInt32LE(count * BLOCK_BYTES + slot * 4));
  return { blocks, data: plain };
}
