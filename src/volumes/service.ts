import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CodedError, hasCode, withCauses } from '../contract/errors.ts';
import { pause } from '../lib/abort.ts';
import { ChunkStore } from '../store/pack/chunk-store.ts';
import { openStore } from '../store/stores/open-store.ts';
import type { ChunkAccess, PackRequest, VolumeOrigin } from '../store/volumes/access.ts';
import { Filler, scrub } from './background.ts';
import { serveFile } from './fuse.ts';
import { mountPath } from './paths.ts';
import type { Snapshot } from './snapshot.ts';
import { Volume } from './volume.ts';

/** Of a working set: 32 MiB at most. */
const PREFETCHED_CHUNKS = 16;
const STALL_PAUSE_MS = 1000;

export interface Attachment {
  name: string;
  isDisk: boolean;
  /** For a volume that starts as zeros. */
  size?: number;
  /** A smaller volume grows to this size. */
  leastSize?: number;
  /** Without this, it can only be saved. */
  mount: boolean;
  origin?: VolumeOrigin;
}

/** An error without a code is not for callers' eyes, so it can say all. */
export function describeFault(error: unknown): { code?: string; message: string } {
  if (error instanceof CodedError) return { code: error.code, message: error.message };
  return hasCode(error, 'ENOSPC')
    ? { code: 'disk_full', message: "The host's disk is full" }
    : { message: withCauses(error) };
}

/** All that a guest's volume process can be asked. Its working folder is that of the volumes. */
export class VolumeService {
  readonly #volumes = new Map<string, Volume>();
  readonly #snapshots = new Map<string, Snapshot>();
  readonly #mounts: Promise<void>[] = [];
  readonly #filler = new Filler();
  #origin: VolumeOrigin = {};
  #chunkStore?: ChunkStore;
  #snapshotId = '';
  /** Why the last read or write that failed did so. */
  #damage?: unknown;
  /** Why each waiting read is waiting. */
  readonly #stalls = new Map<number[], unknown>();
  #isStopping = false;

  constructor(private readonly exit: () => void) {}

  async attach({ name, mount, origin = {}, ...sizes }: Attachment) {
    const { isDisk } = sizes;
    this.#origin = { ...this.#origin, ...origin };
    const chunkStore = origin.chunks && this.#open(origin.chunks);
    const volume = await Volume.open({ ...sizes, path: name, origin, chunkStore });
    this.#volumes.set(name, volume);
    const opened = { size: volume.size, hasGrown: volume.hasGrown };
    if (!mount) return opened;
    const { workingSet } = volume.stored.record;
    // A guest cannot start without its memory's working set or its disk's superblock. It asks again for the rest.
    volume.fetch(workingSet, isDisk ? PREFETCHED_CHUNKS : undefined).catch(() => {});
    await volume.fetch(isDisk ? [0] : workingSet, PREFETCHED_CHUNKS);

    const onError = (error: unknown) => {
      this.#damage = error;
    };
    const file = {
      size: volume.size,
      read: volume.read.bind(volume),
      write: volume.write.bind(volume),
      flush: volume.flush.bind(volume),
      fetch: (blocks: number[]) => this.#fetchOrStall(volume, blocks),
    };
    writeFileSync(mountPath(name), '');
    this.#mounts.push(serveFile(mountPath(name), file, onError));
    void this.#filler.fill(volume, onError);
    void scrub(volume);
    return opened;
  }

  status(name: string) {
    const [fault = this.#damage] = this.#stalls.values();
    return {
      needsSaving: this.#volume(name).needsSaving,
      fault: fault === undefined ? undefined : describeFault(fault),
    };
  }

  markMounted(name: string): void {
    this.#volume(name).markMounted();
  }

  trimAtFreeze(name: string, isOn: boolean): void {
    // Every capture starts with this.
    this.#filler.postpone();
    this.#volume(name).trimsAtFreeze = isOn;
  }

  absorb(name: string, path: string): Promise<void> {
    return this.#volume(name).absorb(path);
  }

  discard(name: string, stretches: [first: number, count: number][]): void {
    this.#volume(name).discard(stretches);
  }

  shrink(name: string, size: number): Promise<boolean> {
    return this.#volume(name).shrink(size);
  }

  /** Adds a volume to the snapshot `id`. There is only ever one, so a new id releases the old. */
  snapshot(id: string, name: string) {
    if (id !== this.#snapshotId) this.release(this.#snapshotId);
    this.#snapshotId = id;
    const volume = this.#volume(name);
    this.#snapshots.set(name, volume.snapshot());
    return { builtOn: volume.builtOn, template: volume.stored.record.template };
  }

  async pack(id: string, { chunks, writer, withParity, ...rest }: PackRequest, signal?: AbortSignal) {
    const chunkStore = this.#open(chunks);
    const packed = [];
    for (const [name] of this.#snapshotsOf(id)) {
      const request = {
        ...rest,
        chunkStore,
        name: `${writer}-${name}`,
        withParity: withParity.includes(name),
      };
      packed.push(await this.#volume(name).pack(request, signal));
    }
    return {
      volumes: packed.map(({ record }) => record),
      addedBytes: packed.reduce((sum, each) => sum + each.addedBytes, 0),
    };
  }

  async export(id: string, dir: string): Promise<VolumeOrigin> {
    const snapshots = this.#snapshotsOf(id);
    for (const [name, snapshot] of snapshots) await snapshot.export(join(dir, name));
    const { chunks, templateFile } = this.#origin;
    return { chunks, templateFile, volumes: snapshots.map(([name]) => this.#volume(name).stored.record) };
  }

  confirm(id: string): void {
    for (const [name] of this.#snapshotsOf(id)) this.#volume(name).confirm();
    this.#snapshots.clear();
  }

  /** Without an id, whichever snapshot is open. */
  release(id?: string): void {
    if ((id ?? this.#snapshotId) !== this.#snapshotId) return;
    for (const name of this.#snapshots.keys()) this.#volume(name).release();
    this.#snapshots.clear();
  }

  /** From now on a read fails rather than waits, and the process ends with its last mount. */
  stop(): void {
    this.#isStopping = true;
    void Promise.allSettled(this.#mounts).then(this.exit);
  }

  async #fetchOrStall(volume: Volume, blocks: number[]): Promise<void> {
    try {
      for (;;) {
        const error = await volume.fetch(blocks).catch((error: unknown) => error);
        if (!error) return;
        if (this.#isStopping || !hasCode(error, 'store_unavailable', 'ENOSPC')) throw error;
        this.#stalls.set(blocks, error);
        await pause(STALL_PAUSE_MS);
      }
    } finally {
      this.#stalls.delete(blocks);
    }
  }

  #open(chunks: ChunkAccess): ChunkStore {
    if (!this.#chunkStore || JSON.stringify(chunks) !== JSON.stringify(this.#origin.chunks))
      this.#chunkStore = new ChunkStore(
        openStore(chunks.options),
        chunks.prefix,
        Buffer.from(chunks.key, 'base64'),
      );
    this.#origin.chunks = chunks;
    return this.#chunkStore;
  }

  #volume(name: string): Volume {
    const volume = this.#volumes.get(name);
    if (!volume) throw new CodedError('not_running', `The guest's ${name} is not open`);
    return volume;
  }

  #snapshotsOf(id: string): [string, Snapshot][] {
    if (id === this.#snapshotId && this.#snapshots.size > 0) return [...this.#snapshots];
    throw new CodedError('capture_failed', 'The snapshot of the volumes was given up');
  }
}
