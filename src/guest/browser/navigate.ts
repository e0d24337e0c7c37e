import { z } from 'zod';
import { timeScale } from '../../config/time-scale.ts';
import { CodedError, hasCode } from '../../contract/errors.ts';
import { orAbort, retry } from '../../lib/abort.ts';
import { Exchange } from './exchange.ts';
import { endsWithin } from './frame.ts';
import { type Page, PROBE_MS } from './page.ts';
import { clipped } from './strings.ts';

/** How long a page may take to let go of its tab. */
const LEAVE_MS = 5000 * timeScale;
/** An empty page of no site, which therefore gets a process of its own. */
const DETOUR = 'data:,';

const inFrame = z.object({ frameId: z.string() });
const started = z.object({
  errorText: clipped(200).optional(),
  loaderId: z.string().optional(),
  isDownload: z.boolean().optional(),
});
const historySchema = z.object({
  currentIndex: z.int(),
  entries: z.array(z.object({ id: z.int(), url: z.string() })),
});
const processesSchema = z.object({ processInfo: z.array(z.object({ type: z.string(), id: z.int() })) });

/**
 * Resolves once the main frame has begun to move and then stopped loading, through any redirects.
 * These events come from the browser. The page's own load event is lost if it was too busy to attach.
 */
function nextLoad({ session, id }: Page): Promise<void> {
  return new Promise((resolve) => {
    let begun = false;
    session.on('Page.frameStartedNavigating', inFrame, ({ frameId }) => {
      begun ||= frameId === id;
    });
    session.on('Page.frameStoppedLoading', inFrame, ({ frameId }) => begun && frameId === id && resolve());
  });
}

/**
 * A script that never ends would also hold up the next page of its site, which shares its process.
 * So a page that does not answer is left first. False if even that fails, as when it also asks to stay.
 */
export async function unstick(page: Page): Promise<boolean> {
  return (await isResponsive(page)) || leave(page);
}

const isResponsive = (page: Page) => page.answers(PROBE_MS).catch(() => true);

async function leave(page: Page): Promise<boolean> {
  const loaded = nextLoad(page);
  if (!(await endsWithin(LEAVE_MS, page.session.send('Page.navigate', { url: DETOUR })))) return false;
  return endsWithin(4 * LEAVE_MS, page.cdp.unlessLost(loaded));
}

async function renderersOf({ cdp }: Page): Promise<number[]> {
  const { processInfo } = await cdp.session().ask('SystemInfo.getProcessInfo', {}, processesSchema);
  return processInfo.flatMap(({ type, id }) => (type === 'renderer' ? id : []));
}

/** An entry of the history returns to its old process if that still exists, so a stuck one has to end first. */
async function unstickForHistory(page: Page, signal: AbortSignal): Promise<void> {
  if (await isResponsive(page)) return;
  const before = await renderersOf(page);
  if (!(await leave(page))) throw page.unresponsive();
  await retry({ ms: 2 * LEAVE_MS, signal }, async () => {
    const now = await renderersOf(page);
    if (before.every((id) => now.includes(id))) throw page.unresponsive();
  });
}

async function navigate(page: Page, signal: AbortSignal, begin: () => Promise<z.output<typeof started>>) {
  const loaded = nextLoad(page);
  const exchange = new Exchange(page);
  const endBeforeUnload = () => exchange.hasBegun || page.interrupt(['Runtime.terminateExecution']);
  const watchdog = setTimeout(endBeforeUnload, LEAVE_MS);
  const finish = async () => {
    const { errorText, loaderId, isDownload } = await begin();
    if (isDownload && errorText?.endsWith('ERR_ABORTED')) return { download: true };
    // An error page is worth a short wait, so that the next action finds it.
    if (errorText) return endsWithin(LEAVE_MS, loaded).then(() => exchange.outcome(errorText, loaderId));
    await loaded;
    // A page that redirects as soon as it has loaded takes our script's context with it.
    const passing = (error: unknown) => hasCode(error, 'browser_error');
    const { isError, ...about } = await retry({ ms: LEAVE_MS, signal, passing }, () => page.about());
    return isError ? exchange.outcome() : about;
  };
  try {
    return await orAbort(page.unlessBlocked(finish()), signal);
  } catch (error) {
    if (signal.aborted) await page.interrupt(['Page.stopLoading']);
    throw error;
  } finally {
    clearTimeout(watchdog);
  }
}

export function open(page: Page, url: string, signal: AbortSignal) {
  return navigate(page, signal, async () => {
    // Or else the address bar keeps the keyboard, as it does in a new browser.
    await page.session.send('Page.bringToFront');
    return page.session.ask('Page.navigate', { url: new URL(url).href }, started);
  });
}

export async function travel(page: Page, direction: 'back' | 'forward', signal: AbortSignal) {
  const history = page.session.ask('Page.getNavigationHistory', {}, historySchema);
  const { currentIndex, entries } = await orAbort(history, signal);
  const ahead =
    direction === 'back' ? entries.slice(0, currentIndex).reverse() : entries.slice(currentIndex + 1);
  const entry = ahead.find(({ url }) => url !== DETOUR);
  if (!entry) throw new CodedError('no_history', `There is no page to go ${direction} to`);
  // A detour would drop the pages that lie forward.
  if (direction === 'back') await orAbort(unstickForHistory(page, signal), signal);
  return navigate(page, signal, () =>
    page.session.ask('Page.navigateToHistoryEntry', { entryId: entry.id }, started),
  );
}
