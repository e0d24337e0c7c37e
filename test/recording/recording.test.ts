import { randomBytes } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { Duplex } from 'node:stream';
import { afterAll, afterEach, beforeEach, expect, test, vi } from 'vitest';
import { profiles } from '../../src/config/profiles.ts';
import { CodedError, describeError } from '../../src/contract/errors.ts';
import { RfbWatcher } from '../../src/desktop/rfb/watcher.ts';
import { pack } from '../../src/desktop/wire.ts';
import { Encoder } from '../../src/view/recording/encoder.ts';
import { openRecording, RecordingFull, startRecording } from '../../src/view/recording/index.ts';
import { listPieces } from '../../src/view/recording/pieces.ts';
import { Take } from '../../src/view/recording/take.ts';
import { startBrowser } from '../rig/browser.ts';
import { bootKeys, startMockDriver } from '../rig/guest.ts';
import { bytesOf, encoders, holdGuest, mapPieces, playerIn, serve } from './rig.ts';

const { signal } = new AbortController();
const spec = { id: 'one', profile: profiles.desktop, imageId: 'mock' };
const SMALL = { width: 400, height: 300 };
const DARK = [0x22, 0x30, 0x3f, 255];
const WHITE = [255, 255, 255, 255];
const near = (colour) => colour.map((value) => expect.toSatisfy((seen) => Math.abs(seen - value) < 12));

let host;
let guest;
let pieces;
let errors;
let browser;
let started;
let added;

beforeEach(async () => {
  host = await startMockDriver();
  const endpoint = await host.driver.boot(spec, { env: {}, home: 'empty' });
  guest = holdGuest({ driver: host.driver, spec, endpoint, keys: bootKeys });
  await guest.resize(SMALL, signal);
  [pieces, errors, started] = [mapPieces(), [], []];
  added = vi.spyOn(Take.prototype, 'add');
});
afterEach(async () => {
  guest.close();
  await Promise.all(started.map((thing) => thing.stop()));
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
  await host.stop();
});
afterAll(() => browser?.stop());

const framesMade = () => added.mock.calls.length;

/** Does `work`, and waits for the frame that follows. */
async function filmed(work) {
  const before = framesMade();
  const result = await work();
  await expect.poll(framesMade).toBeGreaterThan(before);
  return result;
}

async function record(options = {}) {
  const onError = (error) => errors.push(error);
  const recording = await startRecording({ guest, pieces, startedAt: Date.now(), onError, ...options });
  started.push(recording);
  return recording;
}

function takeOf(options = {}) {
  const onError = (error) => errors.push(error);
  return new Take({
    pieces,
    earlier: [],
    startedAt: Date.now(),
    maxBytes: 2 ** 30,
    signal,
    onError,
    ...options,
  });
}

const keyFrames = async () => (await listPieces(pieces)).flatMap(({ key }) => key ?? []);

test('one video spans a capture, a new size and a new worker, and a browser plays and seeks it', async () => {
  const startedAt = Date.now();
  const first = await filmed(() => record({ startedAt }));
  await filmed(() =>
    guest.gate.run('alone', signal, async () => {
      guest.disconnect();
      await host.driver.capture(spec.id, { keepRunning: true });
    }),
  );
  await first.stop();

  // As if an hour had passed, and then another.
  await guest.act({ type: 'open', url: 'https://example.test/' });
  await (await filmed(() => record({ startedAt: startedAt - 3_600_000 }))).stop();
  const last = await filmed(() => record({ startedAt: startedAt - 7_200_000 }));
  await filmed(() => guest.resize({ width: 641, height: 481 }, signal));
  const stoppedAfter = (Date.now() - startedAt) / 1000;
  await last.stop();
  expect(errors).toEqual([]);
  await expect.poll(encoders).toEqual([]);

  const video = await openRecording(pieces);
  expect(video.seconds).toBeGreaterThanOrEqual(7200 + stoppedAfter);
  const server = await serve(video);
  started.push(server);
  browser = await startBrowser();
  const player = await playerIn(await browser.open(server.url));
  const seconds = expect.closeTo(video.seconds, 2);
  expect(await player.facts()).toEqual({ seconds, seekable: [0, seconds] });
  const spot = { x: 10, y: 100 };
  expect(await player.look(5000, spot)).toEqual({ ...SMALL, pixels: near(WHITE) });
  expect(await player.look(3000, spot)).toEqual({ ...SMALL, pixels: near(DARK) });
  expect(await player.look(video.seconds, spot)).toEqual({ width: 640, height: 480, pixels: near(WHITE) });
  expect(await player.look(0, spot)).toEqual({ ...SMALL, pixels: near(DARK) });
  expect(await player.playFrom(7200)).toEqual(seconds);
});

test('an encoder that hangs holds up neither the task nor the end, and a dead one is replaced', async () => {
  const recording = await filmed(record);
  process.kill(encoders()[0], 'SIGKILL');
  await filmed(() => guest.act({ type: 'type', text: 'a' }));
  expect(errors).toMatchObject([{ message: 'The video encoder ended: SIGKILL' }]);

  process.kill(encoders()[0], 'SIGSTOP');
  await guest.act({ type: 'type', text: 'b' });
  await recording.stop();
  // The third is the last picture, from the encoder that took the place of the hung one.
  expect(await keyFrames()).toEqual([SMALL, SMALL, SMALL]);
  await expect.poll(encoders).toEqual([]);
});

test('a short task has its video on a host that leaves no time for work of low priority', async () => {
  const { dataDir } = host.options;
  const starving = '#!/bin/sh\n[ "$2" = 0 ] || kill -STOP $$\nshift 2\nexec "$@"\n';
  await writeFile(`${dataDir}/nice`, starving, { mode: 0o755 });
  vi.stubEnv('PATH', `${dataDir}:${process.env.PATH}`);
  const encode = vi.spyOn(Encoder.prototype, 'encode');
  const recording = await record();
  await expect.poll(() => encode).toHaveBeenCalled();
  await recording.stop();
  expect(errors).toEqual([]);
  expect(await keyFrames()).toEqual([SMALL]);
});

test('a video that never got a picture says so', async () => {
  const silent = new Duplex({ read() {}, write: (_chunk, _encoding, done) => done() });
  vi.spyOn(guest.client, 'openPort').mockResolvedValue(silent);
  await (await record()).stop();
  expect(errors.map(describeError)).toEqual([
    { code: 'timeout', message: 'The screen gave no picture before the task ended' },
  ]);
  expect(await openRecording(pieces)).toBeUndefined();
});

const ENDS_EARLY = {
  code: 'timeout',
  message: 'The screen gave no last picture, so the video may end early',
};

test('a video whose display does not answer at the end says so, and keeps its pictures', async () => {
  const recording = await filmed(record);
  vi.spyOn(RfbWatcher.prototype, 'hurry').mockReturnValue();
  await recording.stop();
  expect(errors.map(describeError)).toEqual([ENDS_EARLY]);
  expect(await keyFrames()).toEqual([SMALL]);
});

test('a video whose display is lost for good says so, and keeps its pictures', async () => {
  const openPort = vi.spyOn(guest.client, 'openPort');
  const recording = await filmed(record);
  openPort.mockRejectedValue(new CodedError('desktop_lost', 'A fault of the test'));
  openPort.mock.settledResults[0].value.destroy();
  await expect.poll(() => openPort).toHaveBeenCalledTimes(2);
  await recording.stop();
  expect(errors.map(describeError)).toEqual([ENDS_EARLY]);
  expect(await keyFrames()).toEqual([SMALL]);
});

test('a video that ends with its machine has no error of its own', async () => {
  const recording = await filmed(record);
  guest.close();
  await recording.stop();
  expect(errors).toEqual([]);
  expect(await keyFrames()).toEqual([SMALL]);
});

test('a host without the encoder reports that once, and has no video', async () => {
  vi.stubEnv('PATH', host.options.dataDir);
  const recording = await record();
  await expect.poll(() => errors).not.toEqual([]);
  await recording.stop();
  expect(errors).toMatchObject([{ message: expect.stringContaining('The video encoder ended') }]);
  expect(await openRecording(pieces)).toBeUndefined();
});

test('a video ends at its limit, which counts what earlier workers stored', async () => {
  await (await filmed(record)).stop();
  const before = await bytesOf(await openRecording(pieces));
  const recording = await filmed(() => record({ maxBytes: before.length }));
  await recording.stop();
  expect(errors).toEqual([expect.any(RecordingFull)]);
  expect(await bytesOf(await openRecording(pieces))).toEqual(before);
});

test('a display that sends nonsense is reported, and one that falls silent does not hold up the end', {
  tags: 'long',
}, async () => {
  const greeting = (side) => [Buffer.from('RFB 003.008\n'), pack('BE', 'bbihhiiiii', 1, 1, 0, side, side)];
  const scripts = [greeting(60_000), [...greeting(100), Buffer.alloc(5 << 20, 2)]];
  const streams = [];
  vi.spyOn(guest.client, 'openPort').mockImplementation(async () => {
    const stream = new Duplex({ read() {}, write: (_chunk, _encoding, done) => done() });
    const [version, ...rest] = scripts.shift() ?? greeting(100);
    for (const part of [version, ...rest]) setImmediate(() => stream.push(part));
    streams.push(stream);
    return stream;
  });
  const recording = await record();
  await expect.poll(() => streams).toHaveLength(3);
  await recording.stop();
  expect(errors).toMatchObject([{ code: 'desktop_protocol' }, { code: 'desktop_protocol' }]);
  expect(streams.filter((stream) => !stream.destroyed)).toEqual([]);
  expect(pieces.stored.size).toBe(0);
});

test('frames are stored within seconds without a stop, and a replaced worker cannot disturb the video', async () => {
  vi.useFakeTimers({ now: 0 });
  try {
    const frame = (mark, key) => ({ data: Buffer.from(`<${mark}>`), key });
    const old = takeOf();
    old.add(frame('first', SMALL), 100);
    old.add(frame('second'), 200);
    await vi.advanceTimersByTimeAsync(10_000);
    const next = takeOf({ earlier: await listPieces(pieces), startedAt: 0 });
    next.add(frame('third', SMALL), 10_100);
    await next.finish(20_000);
    old.add(frame('stale'), 15_000);
    await old.finish(30_000);
  } finally {
    vi.useRealTimers();
  }
  const video = await openRecording(pieces);
  expect((await bytesOf(video)).toString('latin1').match(/<[a-z]+>/g)).toEqual([
    '<first>',
    '<second>',
    '<third>',
  ]);
  expect(video.seconds).toBeCloseTo(20);
});

test('a store that fails loses no frame, and a range fetches only its own pieces', async () => {
  vi.spyOn(pieces, 'put').mockRejectedValueOnce(new Error('The store is away'));
  const take = takeOf();
  const frames = Array.from({ length: 20 }, () => randomBytes(2 ** 19));
  for (const [index, data] of frames.entries())
    take.add({ data, key: index ? undefined : SMALL }, Date.now());
  expect(take.isBehind).toBe(true);
  await take.finish(Date.now());
  expect(errors).toMatchObject([{ message: 'The store is away' }]);
  expect([...pieces.stored.values()].filter(({ length }) => length > 2.1 * 2 ** 20)).toEqual([]);

  const video = await openRecording(pieces);
  const middle = await bytesOf(video, 5_000_000, 5_000_100);
  expect(pieces.fetched).toHaveLength(1);
  const all = await bytesOf(video);
  expect(all.length).toBe(video.size);
  const places = frames.map((data) => all.indexOf(data));
  expect(places.every((place, index) => place > (places[index - 1] ?? 0))).toBe(true);
  expect(middle).toEqual(all.subarray(5_000_000, 5_000_100));
  for (const [start, end] of [
    [0, 1],
    [10, 3_000_000],
    [7, 7],
    [video.size - 1, video.size + 9],
  ])
    expect((await bytesOf(video, start, end)).equals(all.subarray(start, end))).toBe(true);
});
