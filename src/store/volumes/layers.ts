import { unlessDamaged } from '../errors.ts';
import type { StoredVolume } from '../format.ts';
import type { ChunkStore } from '../pack/chunk-store.ts';
import { unsealBytes } from '../pack/objects.ts';
import { decompress } from '../pack/zstd.ts';
import { objectsOfSegment, type Segment } from './segments.ts';

/** What a run has as its chunk if its blocks are zeros. */
export const NO_CHUNK = 0xffff_ffff;

/** Part of a volume's map. A later layer overrides the earlier ones. */
export interface Layer {
  /** Those that its runs lie in. No other layer names them. */
  segments: Segment[];
  /** The names of earlier layers' segments that nothing needs any more. */
  dropped: string[];
  /** Four numbers each: the first block, the count, the chunk among those of `segments`, and the slot in it. */
  runs: Uint32Array;
}

export function* runsOf({ runs }: Layer) {
  for (let at = 0; at < runs.length; at += 4) {
    const [first = 0, count = 0, chunk = 0, slot = 0] = runs.subarray(at, at + 4);
    yield { first, count, chunk, slot };
  }
}

export function encodeLayer({ segments, dropped, runs }: Layer): Buffer {
  const header = Buffer.from(JSON.stringify({ segments, dropped }));
  return Buffer.concat([
    Buffer.from(Uint32Array.of(header.length).buffer),
    header,
    new Uint8Array(runs.buffer),
  ]);
}

function decodeLayer(bytes: Buffer): Layer {
  const end = 4 + bytes.readUInt32LE(0);
  return {
    ...JSON.parse(bytes.toString('utf8', 4, end)),
    runs: new Uint32Array(new Uint8Array(bytes.subarray(end)).buffer),
  };
}

/** Many generations share a layer, so it is stored twice. */
export const copiesOf = (layer: string) => [`${layer}-a`, `${layer}-b`] as const;

async function readLayer(chunkStore: ChunkStore, name: string): Promise<Layer> {
  const [first, second] = copiesOf(name);
  const read = (copy: string) => chunkStore.read(copy, async (...sealed) => unsealBytes(...sealed));
  return decodeLayer((await read(first).catch(unlessDamaged)) ?? (await read(second)));
}

/** Oldest first. `known` spares a caller that reads several records the layers that they share. */
export async function readLayers(
  chunkStore: ChunkStore,
  { layers, recent }: StoredVolume,
  known = new Map<string, Promise<Layer>>(),
): Promise<Layer[]> {
  for (const { name } of layers) if (!known.has(name)) known.set(name, readLayer(chunkStore, name));
  const stored = await Promise.all(layers.map(({ name }) => known.get(name) as Promise<Layer>));
  return recent ? [...stored, decodeLayer(decompress(Buffer.from(recent, 'base64')))] : stored;
}

export function liveSegments(layers: Layer[]): Segment[] {
  const dropped = new Set(layers.flatMap((layer) => layer.dropped));
  return layers.flatMap((layer) => layer.segments).filter(({ name }) => !dropped.has(name));
}

/** Every stored object that a volume needs. */
export function objectsOfVolume(record: Pick<StoredVolume, 'layers'>, layers: Layer[]) {
  return [
    ...record.layers.flatMap(({ name, storedBytes }) =>
      copiesOf(name).map((copy) => ({ name: copy, storedBytes })),
    ),
    ...liveSegments(layers).flatMap(objectsOfSegment),
  ];
}
