import type { Framebuffer } from '../../desktop/rfb/framebuffer.ts';
import { Encoder } from './encoder.ts';
import { Picture } from './picture.ts';
import type { Frame } from './webm.ts';

const NICEST = 19;

/** The stages of a recording's end, in the order in which they come. */
export interface Cues {
  /** Asks for one last picture. */
  stopping: AbortSignal;
  /** Ends the wait for an encoder that gives way to other work. */
  overdue: AbortSignal;
  /** Ends the wait for the display. */
  cut: AbortSignal;
  /** Ends every wait. */
  givenUp: AbortSignal;
}

/**
 * Makes the frames of one screen. Its encoder gives way to the guests, and so may get no time at all on a busy
 * host. The task's end waits for the last frames, so those are made at the worker's own priority if need be.
 */
export class Shot {
  readonly picture: Picture;
  readonly #cues: Cues;
  #encoder: Encoder;
  #givesWay: boolean;

  constructor(screen: Framebuffer, cues: Cues) {
    this.picture = new Picture(screen);
    this.#cues = cues;
    this.#givesWay = !cues.stopping.aborted;
    this.#encoder = new Encoder(this.picture, this.#givesWay ? NICEST : 0);
  }

  async encode(): Promise<Omit<Frame, 'at'>> {
    const { overdue, givenUp } = this.#cues;
    if (this.#givesWay) {
      try {
        return await this.#encoder.encode(this.picture.planes, overdue);
      } catch (error) {
        if (!overdue.aborted) throw error;
      }
      // Raising the priority of a process takes a privilege, and starting another does not.
      this.#encoder.close();
      this.#encoder = new Encoder(this.picture, 0);
      this.#givesWay = false;
    }
    return this.#encoder.encode(this.picture.planes, givenUp);
  }

  close(): void {
    this.#encoder.close();
  }
}
