import { once } from 'node:events';
import { createServer } from 'node:net';
import { chromium } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { Desktop } from '../../src/desktop/desktop.ts';
import { run } from '../../src/guest/command.ts';
import { Connection } from '../../src/guest/connection.ts';
import { CDP_PORT } from '../../src/guest/index.ts';
import { startGuest } from '../rig/guest.ts';
import { act, codeOf, failure, sh } from './actions.ts';
import { answer, html, pdf, SITE, serveSite } from './site.ts';

let rig;
let guest;
beforeAll(async () => {
  rig = await startGuest();
  guest = rig.guest;
  await serveSite(guest);
});
afterAll(() => rig?.stop());

const open = (url, fields = {}) => act(guest, { type: 'open', url, ...fields });
const evaluate = async (expression, fields = {}) =>
  (await act(guest, { type: 'evaluate', expression, ...fields })).value;
const tabs = async () => (await act(guest, { type: 'tabs' })).tabs;
const frontTitle = async () => (await tabs()).find((tab) => tab.front).title;
const read = (format = 'text') => act(guest, { type: 'read_page', format, timeoutSeconds: 180 });
const OTHER_SITE = 'http://localhost:8000';
const insert = (text) => guest.insertText(text, new AbortController().signal);
const windowTitles = () => sh(guest, "wmctrl -lx | awk '/[Cc]hromium/ { print $(NF - 2) }'");

describe('open', () => {
  test('returns once the page has loaded', async () => {
    const url = html('<title>Slow</title><img src="/slow?1">');
    expect(await open(url)).toMatchObject({ url, title: 'Slow', status: 200 });
    expect(await evaluate('document.readyState')).toBe('complete');
    expect(await open(`${url}#part`)).toMatchObject({ url: `${url}#part` });
    expect(await open(`${url}#part`)).toMatchObject({ url: `${url}#part` });
    expect(await open(html('<script>location = "/missing"</script>'))).toMatchObject({ status: 404 });
    expect(await open('file:///etc/hostname')).toMatchObject({ status: null });
  });

  test('says why a page did not load', async () => {
    expect(await failure(open('http://127.0.0.1:8001'))).toMatchObject({
      code: 'navigation_failed',
      message: expect.stringContaining('ERR_CONNECTION_REFUSED'),
    });
    expect(await codeOf(open(`${SITE}/slow?60`, { timeoutSeconds: 1 }))).toBe('timeout');
  });

  test.each([
    ['an empty error', answer({ status: 500 }), 500],
    ['no content', answer({ status: 204 }), 204],
    ['an error that is no page', answer({ status: 404, body: 'x', 'Content-Type': 'application/zip' }), 404],
    ['a call for a proxy password', answer({ status: 407 }), 407],
    ['a redirect loop', `${SITE}/loop`, 302],
    ['a redirect to a file', answer({ status: 301, Location: 'file:///etc/hostname' }), 301],
    [
      'a second redirect to a file',
      answer({ status: 302, Location: answer({ status: 301, Location: 'file:///etc/hostname' }) }),
      301,
    ],
    ['a script that goes to an empty error', html('<script>location = "/answer?status=503"</script>'), 503],
  ])("gives the server's status for %s", async (_, url, status) => {
    expect(await open(url)).toMatchObject({ status, url: expect.stringContaining(SITE) });
  });

  test('tells of a sign-in box and of a download, and of a redirect that leads nowhere', async () => {
    const url = answer({ status: 401, 'WWW-Authenticate': 'Basic realm="Staff"' });
    expect(await open(url)).toMatchObject({ url, status: 401, notice: expect.stringContaining('password') });
    expect(await codeOf(read())).toBe('dialog_open');
    expect(await open(`${SITE}/download`)).toMatchObject({ download: true });
    const nowhere = answer({ status: 302, Location: 'http://127.0.0.1:8001' });
    expect(await codeOf(open(nowhere))).toBe('navigation_failed');
  });

  test.each([
    ['runs for ever', 'setTimeout(() => { for (;;); })'],
    ['runs for ever and asks to stay', 'onbeforeunload = () => true; setTimeout(() => { for (;;); })'],
    ['runs for ever once it is left', 'onbeforeunload = () => { for (;;); }'],
  ])('gets past a page of the same site that %s', async (_, script) => {
    await open(html('<title>Stuck</title>'));
    await evaluate(`${script}; 0`);
    expect(await open(html('<title>Next</title>'))).toMatchObject({ title: 'Next', status: 200 });
    expect(await tabs()).toMatchObject([{ title: 'Next' }]);
  });

  test('goes back from a stuck page, and a stuck tab holds up no other', { tags: 'long' }, async () => {
    await open(html('<title>Before</title>'));
    await open(html('<title>Stuck</title>'));
    await evaluate('setTimeout(() => { for (;;); })');
    expect(await act(guest, { type: 'history', direction: 'back' })).toMatchObject({ title: 'Before' });
    const [{ id }] = await tabs();
    await evaluate('onbeforeunload = () => true; setTimeout(() => { for (;;); })');
    await open(html('Beside'), { newTab: true });
    expect((await read()).text).toBe('Beside');
    await act(guest, { type: 'tab_close', id });
  });

  test('leaves a page that asks to stay, and goes back and forward', { tags: 'long' }, async () => {
    await open(html('<title>One</title>'));
    await evaluate('onbeforeunload = (event) => event.preventDefault(); history.pushState(0, "", "#more")');
    expect((await act(guest, { type: 'history', direction: 'back' })).url).not.toContain('#');
    await open(html('<title>Two</title>'));
    expect(await act(guest, { type: 'history', direction: 'back' })).toMatchObject({ title: 'One' });
    expect(await act(guest, { type: 'history', direction: 'forward' })).toMatchObject({ title: 'Two' });
    expect(await codeOf(act(guest, { type: 'history', direction: 'forward' }))).toBe('no_history');
  });
});

describe('evaluate', () => {
  test.each([
    ['const a = 1; a + 1', 2],
    [
      'const a = await Promise.resolve("é"); ({ a, at: new Date(0) })',
      { a: 'é', at: '1970-01-01T00:00:00.000Z' },
    ],
    ['new Promise((resolve) => setTimeout(resolve, 50, [1]))', [1]],
    ['undefined', null],
    ['2n ** 64n', '18446744073709551616n'],
  ])('gives the value of %s', async (expression, value) => {
    expect(await evaluate(expression)).toEqual(value);
  });

  test.each([
    ['nothing.here', 'script_error'],
    ['Promise.reject("no")', 'script_error'],
    ['window', 'script_error'],
    ['"x".repeat(5e6)', 'output_too_large'],
    ['JSON.parse("[".repeat(500) + "]".repeat(500))', 'output_too_large'],
  ])('%s fails as %s', async (expression, code) => {
    expect(await codeOf(evaluate(expression))).toBe(code);
  });

  test('a timeout stops the script and spares the next one', async () => {
    expect(await codeOf(evaluate('for (;;);', { timeoutSeconds: 2 }))).toBe('timeout');
    expect(await codeOf(evaluate('new Promise(() => {})', { timeoutSeconds: 1 }))).toBe('timeout');
    expect(await evaluate('1')).toBe(1);
  });

  test('a dialog hangs nothing, and open gets past it', { tags: 'long' }, async () => {
    expect(await failure(evaluate('confirm("Sure?")'))).toMatchObject({
      code: 'dialog_open',
      message: /Sure/,
    });
    expect(await codeOf(evaluate('1'))).toBe('page_unresponsive');
    expect(await insert('x')).toBe(false);
    await guest.flush();
    expect(await open(html('<title>Free</title>'))).toMatchObject({ title: 'Free' });
  });
});

test('the front tab is the one on the screen', { tags: 'long' }, async () => {
  const first = await open(html('<title>First</title>'));
  const second = await open(html('<title>Second</title>'), { newTab: true });
  expect(await tabs()).toMatchObject([
    { id: first.id, front: false },
    { id: second.id, front: true },
  ]);
  await sh(guest, 'xdotool key ctrl+1');
  await expect.poll(() => evaluate('document.title')).toBe('First');
  await sh(guest, `chromium --new-window '${html('<title>Window</title>')}'`);
  await expect.poll(frontTitle).toBe('Window');
  await sh(guest, 'wmctrl -a First');
  await expect.poll(frontTitle).toBe('First');
  await act(guest, { type: 'tab_focus', id: (await tabs()).find((tab) => tab.title === 'Window').id });
  expect(await evaluate('document.title')).toBe('Window');
  for (let left = 3; left > 0; left--) await act(guest, { type: 'tab_close' });
  expect(await tabs()).toMatchObject([{ url: 'about:blank', front: true }]);
  expect(await codeOf(act(guest, { type: 'tab_focus', id: first.id }))).toBe('not_found');
});

test('read_page gives text, and coordinates that hit, in frames and zoomed too', {
  tags: 'long',
}, async () => {
  const button = (name) =>
    `<button style="font-size:6px;padding:0" onclick="top.postMessage('${name}','*')">${name}</button>`;
  const frame = (name, site) =>
    `<iframe height=60 src="${html(button(name), site).replaceAll("'", '%27')}"></iframe>`;
  await open(
    html(`<script>onmessage = (event) => document.title = event.data</script><p>Hello</p>${button('Top')}
      <label><input type=checkbox checked>Agree</label><input aria-label=Name value=Ada>
      ${frame('Near', SITE)}${frame('Far', 'http://localhost:8000')}<p style="margin-top:3000px">Below</p>`),
  );
  expect((await act(guest, { type: 'read_page' })).text).toMatch(/^Hello\n.*Below$/s);
  const readTree = async () => (await act(guest, { type: 'read_page', format: 'tree' })).nodes;
  const nodes = await readTree();
  expect(nodes.find((node) => node.role === 'checkbox')).toMatchObject({
    name: 'Agree',
    states: ['checked'],
  });
  expect(nodes.find((node) => node.name === 'Name')).toMatchObject({ role: 'textbox', value: 'Ada' });
  expect(nodes.find((node) => node.name === 'Below')).not.toHaveProperty('x');
  for (const zoom of [1, 1.1]) {
    await expect.poll(() => evaluate('devicePixelRatio')).toBeCloseTo(zoom);
    const buttons = (await readTree()).filter((node) => node.role === 'button');
    expect(buttons.map((node) => node.name)).toEqual(['Top', 'Near', 'Far']);
    for (const { name, x, y } of buttons) {
      await sh(guest, `xdotool mousemove ${x} ${y} click 1`);
      await expect.poll(() => evaluate('document.title'), { timeout: 15_000 }).toBe(name);
    }
    await sh(guest, `xdotool key ${zoom === 1 ? 'ctrl+equal' : 'ctrl+0'}`);
  }
});

describe('read_page', () => {
  /** What each format says, as one string. */
  async function bothFormats() {
    const [{ text }, { nodes }] = [await read(), await read('tree')];
    return [text, nodes.map(({ name, value = '' }) => `${name} ${value}`).join('\n')];
  }

  test('covers frames, shadow roots and fields, and nothing that is hidden', async () => {
    await open(
      html(`<h1>Top</h1><p hidden>secret</p><details><summary>More</summary>secret</details>
        <table><tr><td>a<td><div>b</div><td><tr><td><td>c</table>
        <input id=city><input type=password value=secret><select><option>Tea<option selected>Milk</select>
        <div id=shut>slotted</div><div id=ajar>secret</div>
        <iframe srcdoc=Near></iframe><iframe src="${html('Far', OTHER_SITE)}"></iframe><b aria-hidden=true>End</b>
        <script>
          city.value = 'Oslo';
          ajar.attachShadow({ mode: 'open' }).innerHTML = 'Open';
          const root = shut.attachShadow({ mode: 'closed' });
          root.innerHTML = 'Closed <slot></slot> <span></span>';
          root.lastChild.attachShadow({ mode: 'closed' }).innerHTML = 'deep';
        </script>`),
    );
    const [text, tree] = await bothFormats();
    expect(text).toBe(
      'Top\nMore\na\tb\t\n\tc\n[Oslo] [••••] [Milk]\nClosed slotted deep\nOpen\nNear\nFar\nEnd',
    );
    expect(tree).toMatch(/Top.*Oslo.*Milk.*Closed.*slotted.*deep.*Open.*Near.*Far.*End/s);
    expect(tree).not.toContain('secret');
  });

  test('reads a PDF that its server sends once, to someone who is signed in', async () => {
    await open(`${SITE}/sign-in`);
    await open(`${SITE}/once.pdf`);
    const [text, tree] = await bothFormats();
    expect([text, tree]).toEqual(['Your statement', expect.stringContaining('Your statement')]);
  });

  test('reads embedded PDFs, from another site, a POST and a blob', { tags: 'long' }, async () => {
    await open(
      html(`Before<embed src="${pdf('Café #', 2, OTHER_SITE)}"><iframe name=posted></iframe><object id=o></object>
        <form method=post target=posted><input type=hidden name=text value=Posted></form>`),
    );
    await evaluate(`const loaded = (element) => new Promise((resolve) => element.onload = resolve);
      const both = [loaded(o), loaded(document.querySelector('iframe'))];
      document.forms[0].submit();
      o.data = URL.createObjectURL(await (await fetch('${pdf('Blob')}')).blob());
      await Promise.all(both)`);
    for (const said of await bothFormats()) expect(said).toMatch(/Before.*Café 1.*Café 2.*Posted.*Blob/s);
  });

  test('reads a PDF in a file, cuts a long one, and says when one has no text', {
    tags: 'long',
  }, async () => {
    await sh(guest, `curl -so /tmp/long.pdf '${pdf(`#${' word'.repeat(40)}`, 30)}&lines=100'`);
    await open('file:///tmp/long.pdf');
    expect(await read()).toMatchObject({ text: expect.stringMatching(/^1 word/), truncated: true });
    await open(pdf(''));
    expect((await read()).text).toContain('no text');
  });

  test('gives the first part of a table of 20,000 rows', { tags: 'long' }, async () => {
    const rows = `Array.from({ length: 20000 }, (_, n) => '<tr><td>Row ' + n + '<td><a href=/>Open the record ' + n + '</a>')`;
    await open(html(`<table id=t></table><script>t.innerHTML = ${rows}.join('')</script>`), {
      timeoutSeconds: 180,
    });
    const { nodes, truncated } = await read('tree');
    const links = nodes.filter(({ role }) => role === 'link');
    expect([nodes.length, truncated, links.length > 700]).toEqual([3000, true, true]);
    expect(links.map(({ name }) => name)).toEqual(links.map((_, n) => `Open the record ${n}`));
    expect(links[0]).toHaveProperty('x');
    expect(await read()).toMatchObject({ text: expect.stringMatching(/^Row 0\tOpen/), truncated: true });
  });
});

test('every string is well formed, and no cut splits a character', async () => {
  const half = '"Hi 😀".slice(0, 4)';
  const page = `<button id=b></button><p id=p></p><p id=long></p><script>
    document.title = b.textContent = 'a' + '😀'.repeat(600);
    p.textContent = ${half};
    long.textContent = 'a' + '👩‍🚀 '.repeat(300)</script>`;
  const fitting = `a${'😀'.repeat(499)}`;
  expect((await open(html(page))).title).toBe(fitting);
  expect(await frontTitle()).toBe(fitting);
  expect((await read()).text).toContain('Hi \ufffd');
  const names = (await read('tree')).nodes.map(({ name }) => name);
  expect(names).toEqual(expect.arrayContaining([fitting, 'Hi \ufffd', `a${'👩‍🚀 '.repeat(166)}`]));
  expect(names.filter((name) => !name.isWellFormed())).toEqual([]);
  expect(await evaluate(`({ [${half}]: [${half}] })`)).toEqual({ 'Hi \ufffd': ['Hi \ufffd'] });
  for (const script of [`throw ${half}`, `throw 'a' + '😀'.repeat(2000)`, `alert('a' + '😀'.repeat(600))`])
    expect((await failure(evaluate(script))).message.isWellFormed()).toBe(true);
});

test('insertText fills only a focused field', { tags: 'long' }, async () => {
  await open(html('<textarea style="width:100%;height:100%"></textarea>'));
  expect(await insert('no')).toBe(false);
  await sh(guest, 'xdotool mousemove 400 400 click 1');
  await expect.poll(() => insert('明天\n🚲')).toBe(true);
  await sh(guest, 'xdotool key ctrl+l');
  await expect.poll(() => evaluate('document.hasFocus()')).toBe(false);
  expect(await insert('no')).toBe(false);
  expect(await evaluate('document.querySelector("textarea").value')).toBe('明天\n🚲');
});

test('stock Playwright connects through version and openPort, to the browser on the screen', {
  tags: 'long',
}, async () => {
  await open(html('<title>Shared</title>'));
  const relay = createServer(async (socket) => socket.pipe(await guest.openPort(CDP_PORT)).pipe(socket));
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void relay.close());
  const { webSocketPath } = await guest.browser.version();
  const browser = await chromium.connectOverCDP(`ws://127.0.0.1:${relay.address().port}${webSocketPath}`);
  expect(await browser.contexts()[0].pages()[0].title()).toBe('Shared');
  await browser.close();
});

test('renderers are sandboxed, and five large canvases crash none with 64 MB of /dev/shm', {
  tags: 'long',
}, async () => {
  const root = new Connection(rig.endpoint, {
    username: 'root',
    keys: [rig.keys.control],
    hostKeys: [rig.keys.host],
    patienceMs: 30_000,
  });
  const desktop = new Desktop(guest);
  onTestFinished(async () => {
    await desktop.resize({ width: 1280, height: 800 });
    desktop.close();
    root.close();
  });
  await run(root, 'mount -t tmpfs -o size=64m,mode=1777 small /dev/shm');
  expect(await sh(guest, 'df --output=size -m /dev/shm')).toMatch(/\b64$/);
  await desktop.resize({ width: 1920, height: 1080 });
  await expect.poll(() => evaluate('innerWidth')).toBe(1920);
  const canvas = `<canvas id=c width=1920 height=1080></canvas><script>c.getContext('2d').fillRect(0,0,1920,1080)</script>`;
  for (let count = 0; count < 5; count++) await open(html(canvas), { newTab: true });
  const namespaces = await sh(guest, "ps -o pidns= -p $$,$(pgrep -nf 'type=[r]enderer') | sort -u | wc -l");
  expect(namespaces).toBe('2');
  for (let count = 0; count < 5; count++) {
    expect(await evaluate('c.getContext("2d").getImageData(1919, 1079, 1, 1).data[3]')).toBe(255);
    await act(guest, { type: 'tab_close' });
  }
});

test('a killed browser comes back alone and unprompted, under a new host name and with rivals', {
  tags: 'long',
}, async () => {
  const browserPids = () => sh(guest, "pgrep -f '^/usr/lib/chromium/chromium --user-data-dir'");
  const before = await browserPids();
  await sh(
    guest,
    `ln -sf elsewhere-1 .config/homemachine/browser/SingletonLock; kill -KILL ${before}
     for rival in 1 2; do chromium about:blank >/dev/null 2>&1 & done`,
  );
  await expect.poll(async () => (await tabs()).length).toBeGreaterThan(1);
  await expect.poll(browserPids).toMatch(/^\d+$/);
  expect(await browserPids()).not.toBe(before);
  // A bubble or a dialog would be a window of its own, and an infobar would shorten the page.
  expect(await windowTitles()).toBe('about:blank');
  expect(await sh(guest, 'xdotool search --onlyvisible --class chromium | wc -l')).toBe('1');
  expect(await evaluate('[outerWidth - screen.width, outerHeight - innerHeight < 100]')).toEqual([0, true]);
});
