import { Sandbox } from '@e2b/desktop';
import sharp from 'sharp';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { saveScreenshot, startBrowser } from '../rig/browser.ts';
import { startTlsProxy } from '../rig/tls-proxy.ts';
import { startForSdks } from './rig.ts';
import { DESKTOP_TOUR, PINNED, pythonWith, takeTour } from './tours.ts';

const PAGE = `<meta charset="utf-8"><title>ready</title>
<textarea style="position: fixed; inset: 0; background: #00f" oninput="document.title = localStorage.typed = value"></textarea>`;
const TYPED = `it's $(typed) "here"`;

let stack, desktop;
beforeAll(async () => {
  stack = await startForSdks({ SANDBOX_PORTS_DOMAIN: 'ports.test' });
  await stack.run('ada', { type: 'file_write', path: 'page.html', text: PAGE });
  desktop = await Sandbox.create({
    resolution: [1100, 700],
    metadata: { userId: 'ada' },
    network: { allowPublicTraffic: true },
    timeoutMs: 3_600_000,
  });
});
afterAll(() => stack?.stop());

const title = async () => desktop.getWindowTitle(await desktop.getCurrentWindowId());

test('the screen has the size that was asked for, and the pointer goes where it is sent', async () => {
  expect(await desktop.getScreenSize()).toEqual({ width: 1100, height: 700 });
  expect(await sharp(await desktop.screenshot()).metadata()).toMatchObject({ width: 1100, height: 700 });
  await desktop.moveMouse(1099, 345);
  expect(await desktop.getCursorPosition()).toEqual({ x: 1099, y: 345 });
});

test("clicks and keys reach a page in the user's own browser", async () => {
  await desktop.launch('google-chrome', 'file:///home/user/page.html');
  await expect.poll(title).toMatch(/^ready/);
  expect(await desktop.getApplicationWindows('chromium')).toContain(await desktop.getCurrentWindowId());
  await desktop.leftClick(550, 400);
  await desktop.write('wrong');
  await desktop.press(['ctrl', 'a']);
  await desktop.write(TYPED);
  await expect.poll(title).toBe(`${TYPED} - Chromium`);
});

test('the stream shows the screen in a real browser, and takes its pointer', async () => {
  const proxy = await startTlsProxy(stack.url, ['*.ports.test']);
  const rules = `--host-resolver-rules=MAP *.ports.test 127.0.0.1:${proxy.port}, MAP * ~NOTFOUND`;
  const browser = await startBrowser([rules, '--ignore-certificate-errors']);
  onTestFinished(() => Promise.all([browser.stop(), proxy.stop()]));
  await desktop.stream.start({ requireAuth: true });
  const page = await browser.open(desktop.stream.getUrl({ authKey: 'wrong' }), {
    viewport: { width: 1100, height: 700 },
  });
  await page.getByText('The password is wrong.').waitFor();
  await page.goto(desktop.stream.getUrl({ authKey: desktop.stream.getAuthKey() }));
  const middle = () =>
    page
      .locator('main canvas')
      .evaluate((canvas) => [...canvas.getContext('2d').getImageData(550, 400, 1, 1).data]);
  await expect
    .poll(async () => (await middle()).map((part) => part > 200))
    .toEqual([false, false, true, true]);
  await saveScreenshot(page, 'e2b-stream');
  await page.mouse.move(321, 432);
  await expect.poll(() => desktop.getCursorPosition()).toEqual({ x: 321, y: 432 });
  // As when it hangs on the SDK's SIGTERM, which it does on a busy host.
  await desktop.commands.run('pkill -STOP x11vnc');
  await desktop.stream.stop();
  await page.getByText('The stream has ended.').waitFor();
  await desktop.commands.run('pkill -KILL x11vnc; true');
});

test('once it is killed the machine has its own size again, and its browser what the page stored', async () => {
  await desktop.kill();
  const [shot, , { value }] = await stack.run(
    'ada',
    { type: 'screenshot' },
    { type: 'open', url: 'file:///home/user/page.html' },
    { type: 'evaluate', expression: 'localStorage.typed' },
  );
  expect([shot.width, shot.height, value]).toEqual([1280, 800, TYPED]);
});

test("Python's desktop SDK works too", { tags: 'long' }, async () => {
  expect(await takeTour(await pythonWith(PINNED), 'desktop')).toEqual(DESKTOP_TOUR);
});
