import { pause } from '../../lib/abort.ts';
import { MAX_PIECES, RecordingFull } from './limits.ts';
import { nameOf, type Piece, type Pieces } from './pieces.ts';
import { cluster, type Frame, MAX_CLUSTER_MS } from './webm.ts';

/** How long a frame waits for company, and so how much a worker that is killed loses. */
const STORE_AFTER_MS = 5000;
const PIECE_BYTES = 2 * 2 ** 20;
const MAX_WAITING_BYTES = 8 * 2 ** 20;
const RETRY_MS = 1000;
/** More than the container adds to a frame, even one that is alone in its piece. */
const FRAME_OVERHEAD_BYTES = 32;

export interface TakeOptions {
  pieces: Pieces;
  /** What the takes before this one have stored. */
  earlier: Piece[];
  startedAt: number;
  maxBytes: number;
  /** Gives up what has not been stored. */
  signal: AbortSignal;
  onError(error: unknown): void;
}

/** One recorder's part of a video. It stores frames in order and skips none, since each builds on the last. */
export class Take {
  readonly #options: TakeOptions;
  readonly #id: number;
  readonly #waiting: Frame[] = [];
  #bytes: number;
  #count: number;
  /** The time of the video's last frame, or its end. Missing while it is empty. */
  #last?: number;
  #isFull = false;
  #timer?: NodeJS.Timeout | undefined;
  #storing = Promise.resolve();

  constructor(options: TakeOptions) {
    const { earlier } = options;
    this.#options = options;
    this.#bytes = earlier.reduce((sum, { bytes }) => sum + bytes, 0);
    this.#count = earlier.length;
    if (earlier.length > 0) this.#last = earlier.reduce((last, { end }) => Math.max(last, end), 0);
    this.#id = this.#timeOf(Date.now());
  }

  /** The store is not keeping up, and no more frames should be made for now. */
  get isBehind(): boolean {
    return this.#waitingBytes > MAX_WAITING_BYTES;
  }

  /** Counts those of earlier takes too. */
  get hasPicture(): boolean {
    return this.#last !== undefined;
  }

  /** Throws `RecordingFull` instead of passing a limit. `seenAt` is by `Date.now()`. */
  add(frame: Omit<Frame, 'at'>, seenAt: number): void {
    this.#bytes += frame.data.length + FRAME_OVERHEAD_BYTES;
    this.#isFull ||= this.#bytes > this.#options.maxBytes || this.#count >= MAX_PIECES;
    if (this.#isFull) throw new RecordingFull();
    const isFirst = !this.hasPicture;
    // The first picture stands for the moment before it too, or players would shift every time by that.
    this.#last = isFirst ? 0 : this.#timeOf(seenAt);
    this.#waiting.push({ ...frame, at: this.#last });
    if (isFirst || this.#waitingBytes >= PIECE_BYTES) this.#flush();
    else this.#timer ??= setTimeout(() => this.#flush(), STORE_AFTER_MS);
  }

  /** Stores what is waiting, and makes the video last until `endedAt` unless it is full. */
  async finish(endedAt: number): Promise<void> {
    const isOpen = this.hasPicture && !this.#isFull;
    this.#flush(isOpen ? this.#timeOf(endedAt) + 1 : undefined);
    await this.#storing;
  }

  get #waitingBytes(): number {
    return this.#waiting.reduce((sum, { data }) => sum + data.length, 0);
  }

  /** Never goes back, although clocks do, and differ between hosts. */
  #timeOf(moment: number): number {
    return Math.max(Math.round(moment - this.#options.startedAt), (this.#last ?? -1) + 1);
  }

  #flush(end?: number): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#storing = this.#storing
      .then(async () => {
        if (end !== undefined && this.#waiting.length === 0) return this.#store([], end - 1, end);
        // Frames that come meanwhile wait for their own flush, or a slow store would get one piece for each.
        for (let left = this.#waiting.length; left > 0; ) {
          const frames = this.#cut();
          left -= frames.length;
          const last = (frames.at(-1)?.at ?? 0) + 1;
          await this.#store(frames, frames[0]?.at ?? 0, left > 0 ? last : (end ?? last));
        }
      })
      .catch(this.#options.onError);
  }

  /** A key frame always begins a piece, because the index can point only at those. */
  #cut(): Frame[] {
    const start = this.#waiting[0]?.at ?? 0;
    let bytes = 0;
    const next = this.#waiting.findIndex(({ at, data, key }, index) => {
      bytes += data.length;
      return index > 0 && (key || bytes > PIECE_BYTES || at - start > MAX_CLUSTER_MS);
    });
    return this.#waiting.splice(0, next < 0 ? this.#waiting.length : next);
  }

  async #store(frames: Frame[], start: number, end: number): Promise<void> {
    const { pieces, signal, onError } = this.#options;
    const bytes = cluster(frames);
    const name = nameOf({ take: this.#id, start, end, bytes: bytes.length, key: frames[0]?.key });
    this.#count++;
    for (;;) {
      signal.throwIfAborted();
      try {
        return await pieces.put(name, bytes);
      } catch (error) {
        onError(error);
        await pause(RETRY_MS, signal);
      }
    }
  }
}
