import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, request as httpRequest } from 'node:http';
import { pipeline } from 'node:stream';
import { execa } from 'execa';
import sharp from 'sharp';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { clickOn, serveSite } from '../../src/cli/demo/site.ts';
import { packageRoot } from '../../src/lib/package-root.ts';
import { calls, computer, imagesIn, news, says, startModel } from '../agents/model.ts';
import { startReceiver } from '../agents/receiver.ts';
import { clearLane, openViewer, tokenOf } from '../relay/rig.ts';
import { captureWhole } from '../rig/guest.ts';
import { startStack } from '../rig/stack.ts';

let stack;
let model;
let receiver;
beforeAll(async () => {
  [model, receiver] = await Promise.all([startModel(), startReceiver()]);
  stack = await startStack({ ...model.settings, ...receiver.settings });
});
afterAll(() => Promise.all([stack?.stop(), model?.stop(), receiver?.stop()]));

const run = (...actions) => stack.run('ada', ...actions);

/** Types through a takeover's link as a person would, and hands back. */
async function typeAsPerson(link, text, untilShown = async () => {}) {
  const viewer = await openViewer(link);
  for (const letter of text) viewer.tap(letter);
  await viewer.sync();
  await untilShown();
  await stack.call('POST', '/view/hand-back', undefined, { 'x-api-key': tokenOf(link) });
}

/** Unless the package has been built, its name has to lead to the source. */
const source = new URL('../../clients/js/src/index.ts', import.meta.url);
const asModule = (code) => `data:text/javascript,${encodeURIComponent(code)}`;
const hook = `export const resolve = (name, context, next) => next(name === 'homemachine/client' ? '${source}' : name, context)`;
const register = `import { register } from 'node:module'; register(${JSON.stringify(asModule(hook))})`;
const loaders = process.env.HOMEMACHINE_MAIN ? [] : ['--import', 'tsx', '--import', asModule(register)];

/** Runs the example. It is killed at the first request that `isFatal` picks, which is served but never answered. */
async function runBackend({ isFatal = (_request) => false, onLine = (_line) => {} } = {}) {
  const proxy = createServer((request, response) => {
    const { method, url } = request;
    // Links are made from this, and must lead past the proxy.
    const headers = { ...request.headers, host: new URL(stack.url).host };
    const onward = httpRequest(stack.url + url, { method, headers }, (answer) => {
      if (isFatal(request)) backend.kill('SIGKILL');
      else pipeline(answer, response.writeHead(answer.statusCode, answer.headers), () => {});
    });
    request.pipe(onward.on('error', () => response.destroy()));
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  const backend = execa('node', [...loaders, 'docs/examples/backend.js', 'ada', 'claim-17'], {
    cwd: packageRoot,
    env: { SANDBOX_SERVER_URL: `http://127.0.0.1:${proxy.address().port}`, SANDBOX_API_KEY: stack.apiKey },
    reject: false,
  });
  for await (const line of backend) {
    await Promise.resolve(onLine(line)).catch((error) => {
      backend.kill('SIGKILL');
      throw error;
    });
  }
  return backend.finally(() => proxy.close().closeAllConnections());
}

test('the example backend survives 40 steps, a takeover, a second task and SIGKILL, and sends its form once', async ({
  onTestFinished,
}) => {
  onTestFinished(() => clearLane(stack, 'ada'));
  const step = (name) => (request) => request.headers['idempotency-key'] === name;
  const killed = { signal: 'SIGKILL', stderr: '' };

  expect(await runBackend({ isFatal: step('line17') })).toMatchObject(killed);
  expect(await runBackend({ isFatal: ({ url }) => url.includes('/takeover') })).toMatchObject(killed);
  const [second, first] = (await stack.call('GET', '/machines/ada/tasks')).items.filter(({ title }) =>
    /claim|receipt/.test(title),
  );
  expect([first, second]).toMatchObject([{ control: 'person' }, { status: 'queued', position: 1 }]);

  const page = async () => JSON.stringify(await stack.step(first.id, { type: 'read_page', format: 'tree' }));
  const untilShown = () => expect.poll(page).toContain('granted');
  const approve = (line) =>
    line.includes('#') && typeAsPerson({ url: line.split(' ').at(-1) }, 'granted', untilShown);
  expect(await runBackend({ isFatal: step('send'), onLine: approve })).toMatchObject(killed);
  for (const _ of ['finishes', 'finds it finished']) {
    const stdout = expect.stringMatching(/Claim 1 was received$/);
    expect(await runBackend()).toMatchObject({ exitCode: 0, stderr: '', stdout });
  }

  const claims = (await stack.sh('ada', 'cat claims')).split('\n');
  const lines = Array.from({ length: 40 }, (_, at) => [`line${at + 1}`, `Taxi ${at + 1}, €${10 + at}`]);
  expect(claims.map((claim) => [...new URLSearchParams(claim)])).toEqual([[...lines, ['code', 'granted']]]);
  expect(await stack.read(first.id)).toMatchObject({ status: 'succeeded', outcome: 'Sent claim claim-17' });
});

test('an agent signs in with the help of a person, and its key is nowhere in the guest', async ({
  onTestFinished,
}) => {
  onTestFinished(() => clearLane(stack, 'ada'));
  await run(...serveSite());
  const click = async (id) => {
    const { x, y } = await clickOn(run, id);
    return computer('left_click', { coordinate: [x, y] });
  };
  const name = `ada${randomBytes(8).toString('hex')}`;
  const script = model.script(
    [computer('screenshot')],
    [
      await click('name'),
      computer('type', { text: name }),
      await click('password'),
      computer('screenshot'),
      calls('ask_person', { request: 'Type your password' }),
    ],
    [await click('submit'), computer('screenshot')],
    [
      calls('str_replace_based_edit_tool', { command: 'create', path: '/tmp/done', file_text: 'signed in' }),
      calls('bash', { command: 'cat /tmp/done' }),
    ],
    [says('You are signed in.')],
  );
  const hook = receiver.hook();
  const job = await stack.submit('ada', { prompt: script.prompt, webhook: hook.url });
  await typeAsPerson((await hook.got(1))[0].data.takeover, 'correct horse');

  expect(await stack.ended(job)).toMatchObject({ status: 'succeeded', outcome: 'You are signed in.' });
  const heading = { type: 'evaluate', expression: "document.querySelector('h1')?.textContent" };
  await expect.poll(async () => (await run(heading))[0].value).toBe(`Signed in as ${name}`);
  const last = script.requests.at(-1);
  const pictures = imagesIn(last).map(({ source }) => source.data);
  expect(pictures[1]).not.toBe(pictures[0]);
  expect(await sharp(Buffer.from(pictures[2], 'base64')).metadata()).toMatchObject({
    width: 1280,
    height: 800,
  });
  expect(news(last).at(-1).content).toEqual([says('signed in')]);
  expect(JSON.stringify(script.requests)).not.toContain('correct horse');

  // A capture holds all of the guest's memory and files. Finding the typed name shows that the search works.
  const { dir, discard } = await captureWhole(stack.driver, (await stack.machine('ada')).id, {
    keepRunning: true,
  });
  // Without -z, a sparse home is one line of many gigabytes, which grep would hold in memory.
  const holds = async (text) =>
    (await execa('grep', ['-rqazF', text, dir], { reject: false, env: { LC_ALL: 'C' } })).exitCode;
  expect(await Promise.all([name, model.key].map(holds))).toEqual([0, 1]);
  await discard();
});
