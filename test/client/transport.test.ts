import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { setImmediate } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { execa } from 'execa';
import { Webhook } from 'standardwebhooks';
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { HomeMachine, verifyWebhook } from '../../clients/js/src/index.ts';

const done = {
  id: 'j',
  kind: 'task',
  userId: 'ada',
  status: 'succeeded',
  result: { outputs: [{ ok: true }] },
};
const held = { id: 'j', kind: 'task', userId: 'ada', status: 'queued', hold: { idleSeconds: 3000 } };
const click = [{ type: 'click' }] as const;

const answer =
  (body, status = 200) =>
  () =>
    Response.json(body, { status });
const refusal = (status, code) => answer({ error: { code, message: code } }, status);
const silence = ({ signal }) => once(signal, 'abort').then(() => Promise.reject(signal.reason));
const reset = () => Promise.reject(new TypeError('fetch failed', { cause: new Error('ECONNRESET') }));

/** A client with its own defaults, on a clock that only the test moves. */
function scripted(...replies) {
  vi.useFakeTimers({ now: 0, toFake: ['setTimeout', 'clearTimeout', 'Date'] });
  const sent = [];
  const fetch = async (url, init) => {
    sent.push({ url, ...init, at: Date.now(), key: init.headers['idempotency-key'] });
    return replies.shift()(init);
  };
  return { client: new HomeMachine({ serverUrl: 'http://127.0.0.1:1', apiKey: 'key', fetch }), sent };
}

/** What the call comes to, or fails with, once this much time has passed. */
async function advanced(ms, call) {
  const settled = call.catch((error) => error);
  await vi.advanceTimersByTimeAsync(ms);
  return settled;
}

async function serve(handle) {
  const server = createServer(handle).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return new HomeMachine({
    serverUrl: `http://127.0.0.1:${server.address().port}/`,
    apiKey: 'key',
    retryDelaysMs: [0, 0],
  });
}

/** Ends once the finalizers of all that is garbage now have had their turn. */
async function collectGarbage() {
  setFlagsFromString('--expose-gc');
  let finalized = 0;
  const registry = new FinalizationRegistry(() => finalized++);
  while (finalized < 3) {
    registry.register({}, null);
    await setImmediate();
    runInNewContext('gc')();
  }
}

afterEach(() => {
  vi.useRealTimers();
  vi.unstubAllEnvs();
});

test('importing the client loads nothing but its own files and the parser of events', async () => {
  const hooks = `import { writeSync } from 'node:fs';
    export const load = (url, context, next) => (writeSync(1, url + '\\n'), next(url, context));`;
  const program = `import { register } from 'node:module';
    register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(hooks)}`)});
    await import(process.argv[1]);`;
  const [flags, entry] = process.env.HOMEMACHINE_MAIN
    ? [[], 'homemachine/client']
    : [['--import', 'tsx'], './clients/js/src/index.ts'];
  const { stdout } = await execa(process.execPath, [...flags, '--input-type=module', '-e', program, entry]);
  const loaded = stdout.split('\n');
  expect(loaded.length).toBeGreaterThan(10);
  expect(
    loaded.filter((url) => !/\/clients\/js\/src\/[\w/-]+\.[jt]s$|\/eventsource-parser\//.test(url)),
  ).toEqual([]);
});

describe('settings', () => {
  test('come from the environment', () => {
    vi.stubEnv('SANDBOX_SERVER_URL', 'https://example.com/machines/ ');
    vi.stubEnv('SANDBOX_API_KEY', 'secret\r');
    expect(new HomeMachine().machine('auth0|a/b').cdp()).toEqual([
      'https://example.com/machines/machines/auth0%7Ca%2Fb/cdp',
      { headers: { 'x-api-key': 'secret' } },
    ]);
  });

  test('that are missing or wrong are named', () => {
    vi.stubEnv('SANDBOX_API_KEY', '');
    expect(() => new HomeMachine()).toThrow('SANDBOX_API_KEY must be set');
    expect(() => new HomeMachine({ apiKey: 'k', serverUrl: 'localhost:7700' })).toThrow('SANDBOX_SERVER_URL');
  });

  test.each([undefined, null, '', '.', '..', Number.NaN, '\ud800'])('%j names no user', (id) => {
    expect(() => new HomeMachine({ apiKey: 'k' }).machine(id)).toThrow('cannot be an id');
  });
});

describe('retries', () => {
  test('come after 1 s and 3 s, under one key', async () => {
    const { client, sent } = scripted(refusal(503, 'redis_unavailable'), reset, answer(done), answer(done));
    expect(await advanced(4000, client.machine('ada').run(click))).toEqual([{ ok: true }]);
    await advanced(0, client.machine('ada').run(click));
    expect(sent.map(({ at }) => at)).toEqual([0, 1000, 4000, 4000]);
    expect(sent.map(({ key }) => key === sent[0].key)).toEqual([true, true, true, false]);
  });

  test("end after two, with the caller's key on the error", async () => {
    const gateway = () => new Response('<h1>Bad Gateway</h1>', { status: 502 });
    const { client, sent } = scripted(gateway, gateway, gateway);
    const error = await advanced(60_000, client.machine('ada').run(click, { idempotencyKey: 'order 7 ü' }));
    expect([error.code, error.status, error.idempotencyKey]).toEqual(['bad_answer', 502, 'order 7 ü']);
    expect(sent.map(({ key }) => key)).toEqual(Array(3).fill('order 7 %C3%BC'));
  });

  test.each([400, 409, 429, 501])('do not follow a %i', async (status) => {
    const { client, sent } = scripted(refusal(status, 'no'));
    expect((await advanced(60_000, client.machine('ada').run(click))).code).toBe('no');
    expect(sent).toHaveLength(1);
  });

  test('do not send a stream, a move or a delete twice', async () => {
    const { client, sent } = scripted(reset, reset, reset);
    const { files } = client.machine('ada');
    for (const call of [
      () => files.write('a', new Blob(['a']).stream()),
      () => files.move('a', 'b'),
      () => files.remove('a'),
    ]) {
      expect((await advanced(60_000, call())).code).toBe('unreachable');
    }
    expect(sent).toHaveLength(3);
  });

  test.each([
    [{ type: 'screenshot' }, 45_000],
    [{ type: 'click' }, 30_000],
    [{ type: 'exec', command: 'make', timeoutSeconds: 600 }, 630_000],
  ])('follow when %j has had no answer for %i ms', async (action, ms) => {
    const { client, sent } = scripted(answer(held), silence, silence, silence);
    const task = await advanced(0, client.machine('ada').hold());
    task.detach();
    expect((await advanced(3 * ms + 4000, task.act(action))).code).toBe('request_timeout');
    expect(sent.slice(1).map(({ at, key }) => [at, key])).toEqual(
      [0, ms + 1000, 2 * ms + 4000].map((at) => [at, sent[1].key]),
    );
  });

  test('are not used up by a step that waits for its turn, or that outlasts fetch', async () => {
    const gaveUp = () =>
      Promise.reject(new TypeError('fetch failed', { cause: { code: 'UND_ERR_HEADERS_TIMEOUT' } }));
    const waits = [...Array(4).fill(refusal(409, 'not_started')), ...Array(4).fill(gaveUp)];
    const step = { number: 1, status: 'succeeded', outputs: [{ ok: true, exitCode: 0 }] };
    const { client, sent } = scripted(answer(held), ...waits, answer(step));
    const task = await advanced(0, client.machine('ada').hold());
    expect(await advanced(0, task.exec('make'))).toEqual(step.outputs[0]);
    expect(new Set(sent.slice(1).map(({ key }) => key)).size).toBe(1);
  });

  test('stop at an abort', async () => {
    const { client, sent } = scripted(reset);
    const controller = new AbortController();
    setTimeout(() => controller.abort('enough'), 500);
    expect(await advanced(60_000, client.machine('ada').info({ signal: controller.signal }))).toBe('enough');
    expect(sent).toHaveLength(1);
  });

  test('follow an answer that is cut', async () => {
    let tries = 0;
    const client = await serve((_, response) => {
      if (++tries > 1) return response.end(JSON.stringify(done));
      response.writeHead(200, { 'content-length': 100 }).write('{"id":', () => response.destroy());
    });
    expect(await client.job('j').info()).toEqual(done);
  });
});

test('a hold is renewed thrice in its time, through failures, until its task has ended', async () => {
  const short = { ...held, hold: { idleSeconds: 30 } };
  const { client, sent } = scripted(
    answer(short),
    answer(short),
    reset,
    answer(short),
    refusal(409, 'job_ended'),
  );
  await advanced(600_000, client.machine('ada').hold({ idleSeconds: 30 }));
  const beats = sent.filter(({ url }) => url.endsWith('/jobs/j/heartbeat'));
  expect(beats.map(({ at }) => at / 1000)).toEqual([10, 20, 21, 30]);
});

test('the key follows no redirect', async () => {
  const paths = new Set();
  const client = await serve((request, response) => {
    paths.add(request.url);
    response.writeHead(307, { location: '/elsewhere' }).end();
  });
  await expect(client.health()).rejects.toThrow('redirect');
  expect([...paths]).toEqual(['/health']);
});

test('a stream that is first read after a garbage collection is whole', async () => {
  const sent = 'event: change\ndata: {"name":"a"}\n\n';
  const client = await serve((_, response) => response.end(sent));
  const machine = client.machine('ada');
  const streams = [
    (await machine.files.download('a')).stream,
    await machine.export(),
    await client.job('j').recording(),
  ];
  const changes = await machine.files.watch();
  await collectGarbage();
  expect(await Promise.all(streams.map(text))).toEqual([sent, sent, sent]);
  expect((await changes.next()).value).toEqual({ name: 'a' });
});

test('events go on after the last whole one when their stream breaks', async () => {
  const event = (id, status) => `event: status\ndata: {"status":"${status}"}\nid: ${id}\n\n`;
  const client = await serve((request, response) => {
    if (request.headers['last-event-id'] === '1-0') response.end(`:\n\n${event('2-0', 'succeeded')}`);
    else response.end(`${event('1-0', 'running')}event: status\ndata: {"sta`);
  });
  const seen = [];
  for await (const { data } of client.job('j').events()) seen.push(data.status);
  expect(seen).toEqual(['running', 'succeeded']);
});

test('the monitor checks each minute, alerts once after three failures in a row, and tells of recovery', async () => {
  const [up, empty] = [answer({ status: 'ok', hosts: 1 }), answer({ status: 'ok', hosts: 0 })];
  const { client, sent } = scripted(reset, reset, up, silence, refusal(503, 'away'), empty, reset, up);
  const told = [];
  const monitor = client.monitor({
    onAlert: ({ code }) => told.push([Date.now() / 60_000, code, monitor.healthy]),
    onRecover: () => told.push([Date.now() / 60_000, 'recovered', monitor.healthy]),
  });
  await vi.advanceTimersByTimeAsync(7.5 * 60_000);
  monitor.stop();
  await vi.advanceTimersByTimeAsync(5 * 60_000);
  expect(told).toEqual([
    [5, 'no_hosts', false],
    [7, 'recovered', true],
  ]);
  expect(sent).toHaveLength(8);
});

describe('a webhook', () => {
  const [secret, other] = ['a', 'b'].map((fill) => `whsec_${Buffer.alloc(32, fill).toString('base64')}`);
  const body = JSON.stringify({ type: 'job.ended', data: { job: { title: 'Grüße' } } });
  const signed = (at = new Date()) => ({
    'Webhook-Id': 'm1',
    'webhook-timestamp': String(Math.floor(at.getTime() / 1000)),
    'webhook-signature': `v2,x ${new Webhook(secret).sign('m1', at, body)}`,
  });

  test('is read when one secret signed it', async () => {
    const message = { ...JSON.parse(body), id: 'm1' };
    expect(await verifyWebhook(body, signed(), secret)).toEqual(message);
    expect(await verifyWebhook(Buffer.from(body), new Headers(signed()), `${other},${secret}`)).toEqual(
      message,
    );
  });

  test('is refused when it is changed, old, unsigned or signed by another', async () => {
    for (const given of [
      [`${body} `, signed(), secret],
      [body, { ...signed(), 'Webhook-Id': 'm2' }, secret],
      [body, signed(new Date(Date.now() - 310_000)), secret],
      [body, {}, secret],
      [body, signed(), other],
    ]) {
      await expect(verifyWebhook(...given)).rejects.toMatchObject({ code: 'bad_signature' });
    }
    await expect(verifyWebhook(body, signed(), '')).rejects.toMatchObject({ code: 'bad_setting' });
  });
});

describe('a list of files', () => {
  const pages = () => [
    answer({ items: [{ name: 'a' }], nextCursor: 'b' }),
    answer({ items: [], nextCursor: 'c' }),
    answer({ items: [{ name: 'c' }], nextCursor: null }),
  ];
  const whole = [{ name: 'a' }, { name: 'c' }];

  test('is fetched page by page as it is iterated', async () => {
    const { client, sent } = scripted(...pages());
    const seen = [];
    for await (const { name } of client.machine('ada').files.list()) seen.push([name, sent.length]);
    expect(seen).toEqual([
      ['a', 1],
      ['c', 3],
    ]);
    expect(sent.map(({ url }) => new URL(url).searchParams.get('cursor'))).toEqual([null, 'b', 'c']);
  });

  test('is still a promise of the whole, which starts at once and is fetched once', async () => {
    const { client, sent } = scripted(...pages());
    const list = client.machine('ada').files.list();
    expect(list).toBeInstanceOf(Promise);
    await vi.advanceTimersByTimeAsync(0);
    expect(sent).toHaveLength(1);
    expect(await Promise.all([list, list.finally(() => {})])).toEqual([whole, whole]);
    expect([await list, sent.length]).toEqual([whole, 3]);
  });

  test('fails for whoever reads it, in either way and however late', async () => {
    const list = scripted(refusal(404, 'not_found')).client.machine('ada').files.list('nowhere');
    await vi.advanceTimersByTimeAsync(1000);
    expect(await list.catch(({ code }) => code)).toBe('not_found');
    await expect(list[Symbol.asyncIterator]().next()).rejects.toMatchObject({ code: 'not_found' });
  });
});
