import { randomBytes } from 'node:crypto';
import { readdirSync, readlinkSync } from 'node:fs';
import { execa } from 'execa';
import { Redis } from 'ioredis';
import { TOTP } from 'otpauth';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { ADDRESSES, enterIsland } from '../network/island.ts';
import { dumpRedis } from '../rig/redis.ts';
import { startStack } from '../rig/stack.ts';
import { LOGIN, PROXY_PORTS, startApis, startProxies } from './servers.ts';

const newKey = () => `sk-${randomBytes(20).toString('hex')}`;
const [KEY, PASSWORD, SEED] = [newKey(), 'cörrect horse & "staple"', 'JBSWY3DPEHPK3PXPJBSWY3DPEHPK3PXP'];
const STARS = '*'.repeat(KEY.length);
const CURL = 'curl -sS -m 60 -H "Authorization: Bearer $API_KEY"';

let island, apis, proxies, stack, placeholder;
const put = (name, body) => stack.call('PUT', `/machines/ada/secrets/${name}`, body);
const setKey = (value = KEY) => put('API_KEY', { value, hosts: ['https://Site.test/'] });
const exec = (command) => ({ type: 'exec', command });
const attempt = async (command, more) =>
  (await stack.succeed('POST', 'ada', '/tasks', { actions: [exec(`${command} 2>&1`)], ...more })).result
    .outputs[0].stdout;
const refusals = async () => (await stack.call('GET', '/machines/ada/egress')).refusals;
const page = (host, html) => `https://${host}/page/${encodeURIComponent(`<meta charset="utf-8">${html}`)}`;

beforeAll(async () => {
  island = await enterIsland();
  apis = await startApis(island);
  proxies = startProxies(apis);
  apis.records['login.test'] = ADDRESSES.site;
  stack = await startStack({
    SANDBOX_EGRESS: 'public',
    SANDBOX_EGRESS_DNS: ADDRESSES.dns,
    NODE_EXTRA_CA_CERTS: apis.trusted,
  });
  await stack.create('ada');
  ({ placeholder } = await setKey(`${KEY}\n`));
});
afterAll(async () => {
  await stack?.stop();
  await apis?.stop();
  island?.leave();
});
beforeEach(() => void apis.heard.splice(0));

describe('a secret at egress', () => {
  test('arrives from Chromium, also on a WebSocket, and comes back masked', async () => {
    const script = `const reply = await fetch('/', { headers: { authorization: 'Bearer ${placeholder}' } });
      const socket = new WebSocket('wss://site.test/', ['chat', '${placeholder}']), said = [];
      await new Promise((done) => (socket.onmessage = ({ data }) => (said.push(data) === 1 ? socket.send('s') : done())));
      [await reply.text(), reply.headers.get('x-heard'), ...said]`;
    const [, { value }] = await stack.run(
      'ada',
      { type: 'open', url: 'https://site.test/' },
      { type: 'evaluate', expression: script },
    );
    expect(value).toEqual([`you sent Bearer ${STARS}`, `Bearer ${STARS}`, `hello chat, ${STARS}`, 's']);
    expect(apis.heard.filter(({ key }) => key)).toMatchObject([
      { httpVersion: '2.0', key: `Bearer ${KEY}` },
      { httpVersion: '1.1', key: `chat, ${KEY}` },
    ]);
  });

  test.each([
    ['curl over HTTP/2', `${CURL} https://site.test/`, '2.0'],
    ['curl over HTTP/1', `${CURL} --http1.1 https://site.test/`, '1.1'],
    ['a reply that is compressed unasked', `${CURL} https://site.test/gzip`, '2.0'],
    ['the same over HTTP/1', `${CURL} --http1.1 https://site.test/gzip`, '1.1'],
    [
      'Python',
      `python3 -c 'import os, urllib.request as u; print(u.urlopen(u.Request("https://site.test/", headers={"Authorization": "Bearer " + os.environ["API_KEY"]})).read().decode(), end="")'`,
      '1.1',
    ],
    [
      'Node',
      `node -e 'fetch("https://site.test/", { headers: { authorization: "Bearer " + process.env.API_KEY } }).then((r) => r.text()).then((t) => process.stdout.write(t))'`,
      '1.1',
    ],
  ])('arrives from %s', async (_, command, httpVersion) => {
    expect(await attempt(command)).toBe(`you sent Bearer ${STARS}`);
    expect(apis.heard).toMatchObject([{ httpVersion, key: `Bearer ${KEY}` }]);
  });

  test('arrives as the password of git and of curl, whose echo in base64 is masked', async () => {
    const said = await attempt(
      'git -c http.proactiveAuth=basic ls-remote "https://x:$API_KEY@site.test/r" >/dev/null 2>&1; curl -sS -u "x:$API_KEY" https://site.test/',
    );
    expect(new Set(apis.heard.map(({ key }) => key))).toEqual(new Set([`Basic ${btoa(`x:${KEY}`)}`]));
    expect(apis.heard[0].url).toMatch(/^\/r\/info\/refs/);
    expect(said).toMatch(/^you sent Basic .{4}\*{50,}.{0,4}$/);
  });

  test.each(['--http2', '--http1.1'])(
    'large bodies pass whole both ways, and a reply streams (%s)',
    async (version) => {
      const large = `head -c 5000000 /dev/zero | ${CURL} ${version} --data-binary @- https://site.test/count; echo; ${CURL} ${version} https://site.test/bytes/8 | wc -c`;
      expect(await attempt(large)).toBe(`5000000\n${8 * 2 ** 20}\n`);
      const { id } = await stack.submit('ada', {
        actions: [exec(`${CURL} ${version} -N https://site.test/stream`)],
      });
      for await (const { data } of stack.events(id))
        if (data.text?.includes('first')) for (const stream of apis.streams) stream.finish();
      expect((await stack.read(id)).result.outputs[0].stdout).toBe(`first\nBearer ${STARS}\nlast\n`);
    },
  );

  test('only its hosts are decrypted, and no misdirection carries it elsewhere', async () => {
    const issuer = (host) => attempt(`curl -skv https://${host}/ 2>&1 | grep -o 'issuer: CN=[A-Za-z]*'`);
    expect([await issuer('site.test'), await issuer('neighbour.test')]).toEqual([
      'issuer: CN=homemachine\n',
      'issuer: CN=The\n',
    ]);

    await attempt(`${CURL} -k --location-trusted https://site.test/redirect/neighbour.test`);
    await attempt(`${CURL} -k -H 'Host: site.test' https://neighbour.test/`);
    await attempt(`${CURL} "https://site.test/?$API_KEY" -H 'Authorization:' -o /dev/null`);
    for (const version of ['--http2', '--http1.1'])
      expect(
        await attempt(`${CURL} ${version} -H 'Host: neighbour.test' -w '%{http_code}' https://site.test/`),
      ).toMatch(/421$/);
    expect(
      await attempt(
        `${CURL} --http1.1 --request-target https://neighbour.test/ -w '%{http_code}' https://site.test/`,
      ),
    ).toMatch(/400$/);
    expect(apis.heard.filter(({ url }) => url.startsWith('/?key='))).toMatchObject([
      { host: 'neighbour.test', url: `/?key=${STARS}`, key: `Bearer ${placeholder}` },
    ]);
    const carried = apis.heard.filter((request) => JSON.stringify(request).includes(KEY));
    expect(carried.every(({ host, url }) => host === 'site.test' && !url.includes(KEY))).toBe(true);

    // The guest's own idea of the address counts for nothing.
    expect(await attempt(`${CURL} --resolve site.test:443:${ADDRESSES.other} https://site.test/`)).toBe(
      `you sent Bearer ${STARS}`,
    );
    const before = apis.seen.requests.length;
    for (const address of [ADDRESSES.other, ADDRESSES.unlisted]) {
      apis.records['site.test'] = address;
      expect(
        await attempt(`${CURL} -k --resolve site.test:443:${ADDRESSES.site} https://site.test/`),
      ).toMatch(/^curl: /);
    }
    apis.records['site.test'] = ADDRESSES.site;
    expect(apis.seen.requests.length).toBe(before);
    expect((await refusals()).map(({ reason }) => reason)).toEqual(
      expect.arrayContaining(['bad_certificate', 'private_address', 'wrong_address']),
    );
  });

  test('a fork has it for the same hosts alone, and a fresh task not at all', { tags: 'long' }, async () => {
    const both = `${CURL} -k https://site.test/; ${CURL} -k https://neighbour.test/`;
    await attempt(both, { isolation: 'fork' });
    await attempt(both, { isolation: 'fresh' });
    expect(apis.heard.map(({ key }) => key.slice(7))).toEqual([KEY, placeholder, placeholder, placeholder]);
  });

  test('a rotation and a deletion hold on a connection that is open, and cut a reply that is under way', async () => {
    const next = newKey();
    const program = `import http.client as h, os, time
c = h.HTTPSConnection("site.test")
for turn in range(3):
    while not os.path.exists(f"/tmp/go{turn}"): time.sleep(0.05)
    c.request("GET", "/stream" if turn == 2 else "/", headers={"x-key": os.environ["API_KEY"]})
    try: c.getresponse().read()
    except Exception as error: print(type(error).__name__)`;
    const job = await stack.submit('ada', { actions: [exec(`python3 -c '${program}'`)] });
    for (const [turn, change] of [
      () => setKey(next),
      () => {},
      () => stack.call('DELETE', '/machines/ada/secrets/API_KEY'),
    ].entries()) {
      await stack.call('PUT', `/machines/ada/files?path=/tmp/go${turn}`, '');
      await expect.poll(() => apis.heard.length).toBe(turn + 1);
      await change();
    }
    expect(apis.heard.map(({ key }) => key)).toEqual([KEY, next, next]);
    expect((await stack.ended(job)).result.outputs[0].stdout).toMatch(/^(IncompleteRead|\w+Error)\n$/);
    expect(await attempt(`echo "[$API_KEY]"; curl -sk -H 'x-key: ${placeholder}' https://site.test/`)).toBe(
      `[]\nyou sent ${placeholder}`,
    );
    await setKey();
  });

  test('it holds under an allowlist too, and opens nothing that the allowlist lacks', async () => {
    await stack.call('PUT', '/machines/ada/egress', { egress: { allow: ['site.test'] } });
    expect(await attempt(`${CURL} https://site.test/`)).toBe(`you sent Bearer ${STARS}`);
    await stack.call('PUT', '/machines/ada/egress', { egress: { allow: ['neighbour.test'] } });
    expect(await attempt(`${CURL} --resolve site.test:443:${ADDRESSES.site} https://site.test/`)).toMatch(
      /^curl: /,
    );
    await stack.call('PUT', '/machines/ada/egress', { egress: 'public' });
    expect(apis.heard.length).toBe(1);
  });
});

describe('a typed secret', () => {
  const FIELD = '<input autofocus style="position: fixed; inset: 0; width: 100%">';
  const click = { type: 'click', x: 400, y: 400 };
  const type = (secret) => ({ type: 'type', secret });
  const tried = async (url, ...actions) =>
    stack.job('POST', 'ada', '/tasks', { actions: [{ type: 'open', url }, click, ...actions] });

  beforeAll(async () => {
    // Any `header` secret makes the guest's browser accept a host's certificate here.
    await put('TRUSTED', { value: newKey(), hosts: ['login.test', 'neighbour.test'] });
    await put('PASSWORD', { kind: 'typed', value: PASSWORD, hosts: ['login.test'] });
    await put('CODE', {
      kind: 'totp',
      value: SEED.toLowerCase().replace(/.{4}/g, '$& '),
      hosts: ['login.test'],
    });
  });

  test('reaches the server, shows as dots, and is masked in what the task gives out', async () => {
    const read =
      "const field = document.querySelector('input'); await fetch('/?' + encodeURIComponent(field.value)); [field.value, getComputedStyle(field).webkitTextSecurity, document.title = field.value]";
    const job = await tried(
      page('login.test', FIELD),
      type('PASSWORD'),
      { type: 'evaluate', expression: read },
      { type: 'tabs' },
    );
    expect(job.result.outputs[3].value).toEqual([
      '*'.repeat(PASSWORD.length),
      'disc',
      '*'.repeat(PASSWORD.length),
    ]);
    expect(apis.heard.map(({ url }) => decodeURIComponent(url))).toContain(`/?${PASSWORD}`);
    const told = [
      job,
      await stack.call('GET', '/machines/ada/context'),
      await stack.call('GET', `/jobs/${job.id}/actions`),
    ];
    expect(JSON.stringify(told)).not.toContain('horse');
  });

  test('a one-time code is the current one, and fills a field for each digit', async () => {
    const boxes = '<input maxlength=1 oninput="this.nextElementSibling?.focus()">'.repeat(5);
    const send =
      "await fetch('/?code=' + [...document.querySelectorAll('input')].map((box) => box.value).join('')).then(() => {})";
    const first = FIELD.replace('>', ' maxlength=1 oninput="this.nextElementSibling.focus()">');
    await tried(page('login.test', first + boxes), type('CODE'), { type: 'evaluate', expression: send });
    const token = apis.heard.find(({ url }) => url.startsWith('/?code=')).url.slice(7);
    expect(new TOTP({ secret: SEED }).validate({ token })).not.toBeNull();
  });

  test("it goes by the field's own frame, and into no other origin", async () => {
    const framed = (outer, inner) =>
      page(
        outer,
        `<iframe style="position: fixed; inset: 0; width: 100%; height: 100%" src="${page(inner, FIELD)}"></iframe>`,
      );
    const fake = `<script>Object.defineProperty(window, 'origin', { value: 'https://login.test' })</script>${FIELD}`;
    const codeOf = async (url, name = 'PASSWORD') =>
      (await tried(url, { type: 'settle' }, click, type(name))).error?.code;
    expect(await codeOf(page('neighbour.test', fake))).toBe('wrong_origin');
    expect(await codeOf(framed('login.test', 'neighbour.test'))).toBe('wrong_origin');
    expect(await codeOf(framed('neighbour.test', 'login.test'))).toBe(undefined);
    expect(await codeOf(page('login.test', 'No field'))).toBe('no_field');
    expect(await codeOf(page('site.test', FIELD), 'API_KEY')).toBe('no_such_secret');
  });
});

test('an upstream proxy carries everything, under the same rules, and nothing goes round it', async () => {
  const use = (kind, login = LOGIN) =>
    stack.succeed('PATCH', 'ada', '', { proxy: `${kind}://${login}@other.test:${PROXY_PORTS[kind]}` });
  for (const kind of ['http', 'socks5']) {
    await use(kind);
    proxies.asked.length = 0;
    expect(
      await attempt(
        `curl -sS http://site.test/; echo; ${CURL} https://site.test/; curl -s http://${ADDRESSES.unlisted}/ || true`,
      ),
    ).toBe(`site.test at ${ADDRESSES.site}\nyou sent Bearer ${STARS}`);
    expect(new Set(proxies.asked)).toEqual(
      new Set([80, 443].map((port) => `${kind} ${ADDRESSES.site}:${port}`)),
    );
  }
  expect((await stack.machine('ada')).proxy).toBe('socks5://other.test:1080');

  const before = [apis.seen.requests.length, apis.seen.datagrams.length];
  const everyWay = `echo hi >/dev/udp/${ADDRESSES.site}/7777; curl -sS http://site.test/`;
  proxies.isDown = true;
  expect(await attempt(everyWay)).toMatch(/curl: /);
  proxies.isDown = false;
  await use('http', 'ada:wrong');
  expect(await attempt(everyWay)).toMatch(/curl: /);
  expect([apis.seen.requests.length, apis.seen.datagrams.length]).toEqual(before);
  expect(await refusals()).toContainEqual(expect.objectContaining({ reason: 'proxy_failed' }));

  await stack.succeed('PATCH', 'ada', '', { proxy: 'none' });
  expect(await attempt('curl -sS http://site.test/')).toBe(`site.test at ${ADDRESSES.site}`);
});

test("no value is in the guest's memory or home, the data folder, Redis or the logs", async () => {
  const { id } = await stack.machine('ada');
  const { stdout: pids } = await execa('pgrep', ['-f', `^runsc-sandbox .*${id}`]);
  const descriptors = pids
    .split('\n')
    .flatMap((pid) => readdirSync(`/proc/${pid}/fd`).map((fd) => `/proc/${pid}/fd/${fd}`));
  const memory = descriptors.filter((path) => /memfd:runsc-memory\b/.test(readlinkSync(path)));
  const { stdout: files } = await execa('find', [stack.dataDir, '-type', 'f', '-size', '-300M'], {
    reject: false,
  });
  const wanted = [KEY, placeholder, 'pass/word', SEED].flatMap((text) => ['-e', text]);
  // Without -z, grep would hold each run of zeros in memory as one line.
  const { stdout } = await execa('grep', ['-zahoF', ...wanted, ...memory, ...files.split('\n')], {
    reject: false,
    env: { LC_ALL: 'C' },
  });
  expect(new Set(stdout.match(/[^\0]+/g))).toEqual(new Set([placeholder]));

  const redis = new Redis(stack.redis.url);
  const elsewhere = [
    await dumpRedis(redis),
    stack.logs(),
    JSON.stringify(await stack.call('GET', '/machines/ada/secrets')),
  ].join();
  redis.disconnect();
  expect(elsewhere).toContain('login.test');
  for (const value of [KEY, 'horse', 'pass%2Fword', 'jbsw']) expect(elsewhere).not.toContain(value);
});
