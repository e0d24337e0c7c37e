import type { Duplex } from 'node:stream';
import { timeScale } from '../../config/time-scale.ts';
import { RFB_SOCKET } from '../../desktop/link.ts';
import { RfbWatcher } from '../../desktop/rfb/watcher.ts';
import { Wire } from '../../desktop/wire.ts';
import { onAbort, pause, within } from '../../lib/abort.ts';
import type { Gate } from '../../lib/gate.ts';
import { type Cues, Shot } from './shot.ts';
import type { Take } from './take.ts';

const OPEN_MS = 5000 * timeScale;
const MIN_REST_MS = 125;
const MAX_REST_MS = 4000;
/** A frame takes time from the task's steps, so the recorder rests this many times as long as it worked. */
const REST_PER_WORK = 12;
const BYTES_PER_MS = 256;

/** What recording uses of a guest. */
export interface Filmed {
  readonly gate: Gate;
  readonly closed: AbortSignal;
  readonly client: { openPort(port: string, signal: AbortSignal): Promise<Duplex> };
  unpaused(signal: AbortSignal): Promise<void>;
}

/** Is in the gate only to wait out a capture: a recording must not hold one up. */
async function openDisplay(guest: Filmed, signal: AbortSignal): Promise<Duplex> {
  await guest.unpaused(signal);
  return guest.gate.run('shared', signal, () =>
    within({ ms: OPEN_MS, what: 'Reaching the display', signal }, (late) =>
      guest.client.openPort(RFB_SOCKET, late),
    ),
  );
}

function restAfter(workMs: number, bytes: number): number {
  return Math.max(MIN_REST_MS, Math.min(workMs * REST_PER_WORK, MAX_REST_MS), bytes / BYTES_PER_MS);
}

/**
 * Films over one connection, until the last picture or a failure. It asks for a frame only when it has
 * dealt with the one before, so whatever is slow costs frames and nothing piles up.
 */
export async function film(guest: Filmed, take: Take, cues: Cues): Promise<void> {
  const { stopping, cut } = cues;
  const life = new AbortController();
  const rest = (ms: number) => pause(ms, stopping).catch(() => {});
  let shot: Shot | undefined;
  try {
    onAbort(cut, () => life.abort(cut.reason), life.signal);
    const watcher = await RfbWatcher.connect(new Wire(await openDisplay(guest, cut), life));
    for (;;) {
      while (take.isBehind && !stopping.aborted) await rest(MIN_REST_MS);
      const coming = watcher.next();
      const hurry = () => watcher.hurry();
      if (stopping.aborted) hurry();
      stopping.addEventListener('abort', hurry);
      const { screen, arrivedAt } = await coming.finally(() => stopping.removeEventListener('abort', hurry));
      const [seenAt, isLast] = [Date.now() - (performance.now() - arrivedAt), stopping.aborted];
      let bytes = 0;
      if (screen) {
        if (shot?.picture.screen !== screen) {
          shot?.close();
          shot = new Shot(screen, cues);
        }
        const hasChanged = await shot.picture.update();
        // Players stop at the last frame, and Firefox takes that to last as long as the one before it.
        for (let frames = isLast ? 2 : Number(hasChanged); frames > 0; frames--) {
          const frame = await shot.encode();
          take.add(frame, seenAt);
          bytes = frame.data.length;
        }
        if (isLast) return;
      }
      await rest(restAfter(performance.now() - arrivedAt, bytes));
    }
  } finally {
    shot?.close();
    life.abort();
  }
}
