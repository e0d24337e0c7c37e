import { timeScale } from '../../config/time-scale.ts';
import { CodedError, hasCode, messageOf } from '../../contract/errors.ts';
import { orAbort, pause } from '../../lib/abort.ts';
import { type Filmed, film } from './film.ts';
import { MAX_VIDEO_BYTES, RecordingFull } from './limits.ts';
import { listPieces, type Pieces } from './pieces.ts';
import { Take } from './take.ts';

const LAST_NICE_FRAME_MS = 400 * timeScale;
const LAST_PICTURE_MS = 1500 * timeScale;
const LAST_PIECE_MS = 15_000 * timeScale;
const MIN_RETRY_MS = 250;
const MAX_RETRY_MS = 8000;
/** A hostile guest can fail in ever new words. */
const MAX_REPORTS = 10;

export interface RecordingOptions {
  guest: Filmed;
  pieces: Pieces;
  /** Time zero of the video, by `Date.now()`. The same for every worker that records into these pieces. */
  startedAt: number;
  /** Told of each different failure once. Recording tries again after all but `RecordingFull`. */
  onError?(error: unknown): void;
  maxBytes?: number;
}

export interface Recording {
  /** Takes a last picture and stores all that is left. It never fails, and may be called again. */
  stop(): Promise<void>;
}

class Recorder {
  readonly #options: RecordingOptions;
  readonly #stopping = new AbortController();
  readonly #overdue = new AbortController();
  readonly #cut = new AbortController();
  readonly #givenUp = new AbortController();
  readonly #reported = new Set<string>();
  readonly #filming: Promise<void>;
  #take?: Take;
  #hasLastPicture = false;
  #stopped?: Promise<void>;

  constructor(options: RecordingOptions) {
    this.#options = options;
    this.#filming = this.#keepFilming();
  }

  stop(): Promise<void> {
    this.#stopped ??= this.#stop();
    return this.#stopped;
  }

  async #keepFilming(): Promise<void> {
    const { guest } = this.#options;
    const cues = {
      stopping: this.#stopping.signal,
      overdue: this.#overdue.signal,
      cut: this.#cut.signal,
      givenUp: this.#givenUp.signal,
    };
    for (let retryMs = MIN_RETRY_MS; !guest.closed.aborted; retryMs = Math.min(retryMs * 2, MAX_RETRY_MS)) {
      const [began, isLastTry] = [performance.now(), cues.stopping.aborted];
      try {
        this.#take ??= await orAbort(this.#beginTake(), cues.cut);
        await film(guest, this.#take, cues);
        this.#hasLastPicture = true;
        return;
      } catch (error) {
        if (cues.cut.aborted || guest.closed.aborted) return;
        // Every capture cuts the connection.
        if (!hasCode(error, 'desktop_lost')) this.#report(error);
        if (isLastTry || error instanceof RecordingFull) return;
      }
      if (performance.now() - began > MAX_RETRY_MS) retryMs = MIN_RETRY_MS;
      await pause(retryMs, cues.stopping).catch(() => {});
    }
  }

  async #beginTake(): Promise<Take> {
    const { pieces, startedAt, maxBytes = MAX_VIDEO_BYTES } = this.#options;
    const earlier = await listPieces(pieces);
    const onError = (error: unknown) => this.#report(error);
    return new Take({ pieces, earlier, startedAt, maxBytes, signal: this.#givenUp.signal, onError });
  }

  async #stop(): Promise<void> {
    const endedAt = Date.now();
    const late = new CodedError('timeout', 'The end of the recording could not be stored in time');
    const timers = [
      setTimeout(() => this.#overdue.abort(), LAST_NICE_FRAME_MS),
      setTimeout(() => this.#cut.abort(), LAST_PICTURE_MS),
      setTimeout(() => this.#givenUp.abort(late), LAST_PIECE_MS),
    ];
    this.#stopping.abort();
    try {
      await orAbort(this.#filming, this.#givenUp.signal);
      if (this.#take) await orAbort(this.#take.finish(endedAt), this.#givenUp.signal);
      if (this.#reported.size === 0) this.#checkWhole();
    } catch (error) {
      this.#report(error);
    } finally {
      for (const timer of timers) clearTimeout(timer);
    }
  }

  /** A video that is empty or short never goes without a reason. A machine that stopped had no more to show. */
  #checkWhole(): void {
    if (!this.#take?.hasPicture)
      throw new CodedError('timeout', 'The screen gave no picture before the task ended');
    if (!this.#hasLastPicture && !this.#options.guest.closed.aborted)
      throw new CodedError('timeout', 'The screen gave no last picture, so the video may end early');
  }

  #report(error: unknown): void {
    const message = messageOf(error);
    if (this.#reported.has(message)) return;
    if (this.#reported.size >= MAX_REPORTS && !(error instanceof RecordingFull)) return;
    this.#reported.add(message);
    this.#options.onError?.(error);
  }
}

/** Records a guest's screen, after whatever `pieces` already holds. It waits for nothing, and never fails. */
export async function startRecording(options: RecordingOptions): Promise<Recording> {
  const recorder = new Recorder(options);
  return { stop: () => recorder.stop() };
}
