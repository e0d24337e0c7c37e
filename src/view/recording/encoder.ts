import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { timeScale } from '../../config/time-scale.ts';
import type { Size } from '../../contract/size.ts';
import { orAbort, within } from '../../lib/abort.ts';
import type { Frame } from './webm.ts';

const ANSWER_MS = 30_000 * timeScale;
const FILE_HEADER_BYTES = 32;
const FRAME_HEADER_BYTES = 12;
const MAX_COMPLAINT_LENGTH = 500;

const COMMAND = [
  'vpxenc --quiet --disable-warning-prompt --codec=vp8 --ivf --threads=1',
  // One frame out for each frame in, at once.
  '--rt --passes=1 --lag-in-frames=0 --drop-frame=0 --auto-alt-ref=0',
  // A narrow range of quality, at which small text can be read. The encoder knows nothing of the frames' times.
  '--cpu-used=-12 --min-q=16 --max-q=24 --static-thresh=1 --screen-content-mode=1',
  // Counted in frames, so that a still screen needs none and a seek decodes at most this many.
  '--kf-min-dist=150 --kf-max-dist=150',
  '--output=- -',
].flatMap((part) => part.split(' '));

/** A process of libvpx that turns pictures of one size into VP8. It has only pipes, and ends with its worker. */
export class Encoder {
  readonly #size: Size;
  readonly #process: ChildProcessWithoutNullStreams;
  readonly #ended = new AbortController();
  #output = Buffer.alloc(0);
  #headerBytes = FILE_HEADER_BYTES + FRAME_HEADER_BYTES;
  #onFrame?: (data: Buffer) => void;

  /** `niceness` is how far it gives way to other processes, from 0 to 19. */
  constructor({ width, height }: Size, niceness: number) {
    this.#size = { width, height };
    const child = spawn('nice', ['-n', `${niceness}`, ...COMMAND], { env: { PATH: process.env.PATH } });
    this.#process = child;
    let complaint = '';
    const end = (why: unknown) => this.#ended.abort(new Error(`The video encoder ended: ${why}`));
    child.on('error', ({ message }) => end(message));
    child.on('close', (code, signal) => end(complaint.trim() || signal || `exit code ${code}`));
    child.stderr.on('data', (chunk) => {
      complaint = `${complaint}${chunk}`.slice(-MAX_COMPLAINT_LENGTH);
    });
    child.stdout.on('data', (chunk) => this.#receive(chunk));
    // The close that follows says more than a broken pipe does.
    child.stdin.on('error', () => {});
    // With bare pixels it would guess the format from the first few, which the guest chooses.
    child.stdin.write(`YUV4MPEG2 W${width} H${height} F5:1 Ip A1:1 C420jpeg\n`);
  }

  /** One call at a time, during which `planes` must not change. After a failure, only `close` is left. */
  async encode(planes: Buffer, signal: AbortSignal): Promise<Omit<Frame, 'at'>> {
    const answer = new Promise<Buffer>((resolve) => {
      this.#onFrame = resolve;
    });
    this.#process.stdin.write('FRAME\n');
    this.#process.stdin.write(planes);
    const data = await within({ ms: ANSWER_MS, what: 'Encoding a frame', signal }, (late) =>
      orAbort(orAbort(answer, late), this.#ended.signal),
    );
    const isKey = (data.readUInt8() & 1) === 0;
    return { data, key: isKey ? this.#size : undefined };
  }

  close(): void {
    this.#process.kill('SIGKILL');
    this.#process.stdin.destroy();
  }

  /** The output is IVF: a header, and then each frame behind its length and a time. */
  #receive(chunk: Buffer): void {
    this.#output = Buffer.concat([this.#output, chunk]);
    const start = this.#headerBytes;
    if (this.#output.length < start) return;
    const end = start + this.#output.readUInt32LE(start - FRAME_HEADER_BYTES);
    if (this.#output.length < end) return;
    this.#onFrame?.(this.#output.subarray(start, end));
    this.#output = this.#output.subarray(end);
    this.#headerBytes = FRAME_HEADER_BYTES;
  }
}
