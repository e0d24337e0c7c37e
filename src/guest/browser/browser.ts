import { z } from 'zod';
import { timeScale } from '../../config/time-scale.ts';
import type { BrowserAction } from '../../contract/actions/browser.ts';
import { CodedError, hasCode } from '../../contract/errors.ts';
import { orAbort, pause, retry, within } from '../../lib/abort.ts';
import { run } from '../command.ts';
import type { Connection } from '../connection.ts';
import { KIB } from '../limits.ts';
import { Cdp } from './cdp.ts';
import { type BrowserVersion, browserLost, readVersion } from './devtools-http.ts';
import { evaluate } from './evaluate.ts';
import { SIGN_IN_BOX } from './exchange.ts';
import { open, travel, unstick } from './navigate.ts';
import { Page, PROBE_MS } from './page.ts';
import { reloadPolicies } from './policies.ts';
import { readText } from './read-text.ts';
import { readTree } from './read-tree.ts';
import { Reading } from './reading.ts';
import { createTab, listTabs, pickTab, type Tab } from './tabs.ts';
import { type TypedSecret, typeSecret } from './type-secret.ts';

const ACTION_MS = 60_000 * timeScale;
const STUCK_MS = 5000 * timeScale;
const FLUSH_MS = 10_000 * timeScale;
/** Chromium writes localStorage a second after a change, and has no command to do it sooner. */
const STORAGE_DELAY_MS = 1300 * timeScale;

const FIELD_HAS_FOCUS = `(() => {
  let element = document.activeElement;
  for (let inner; (inner = (element?.shadowRoot ?? element?.contentDocument)?.activeElement); ) element = inner;
  const isField = /^(textarea|text|search|url|tel|email|password)$/.test(element?.type) && element.readOnly === false;
  return document.hasFocus() && (isField || element?.isContentEditable === true);
})()`;

const FOCUSED_CLASS = 'exec xprop -id "$(xdotool getwindowfocus)" WM_CLASS';

const FIRST_MISSING = `n=0; while IFS= read -rd '' path; do [[ -r $path ]] || { echo $n; break; }; ((++n)); done`;

const USES_STORAGE = '(() => { try { return localStorage.length > 0 } catch { return false } })()';

interface SurveyedTab {
  ids: [tab: string, page: string];
  front: boolean;
  /** Only a stuck tab has this. */
  freed?: Promise<void>;
}

interface Visit {
  cdp: Cdp;
  tabs: Tab[];
  signal: AbortSignal;
}

/** The machine's Chromium. Every call has a CDP connection of its own, so none inherits a fault. */
export class Browser {
  readonly #connection: Connection;
  readonly #present: boolean;

  constructor(connection: Connection, present: boolean) {
    this.#connection = connection;
    this.#present = present;
  }

  /** What a relay needs: `openPort(CDP_PORT)` then takes a WebSocket to `webSocketPath`. */
  version(signal?: AbortSignal): Promise<BrowserVersion> {
    return within({ ms: ACTION_MS, what: 'Reaching the browser', signal }, (limit) =>
      this.#whenUp(ACTION_MS / 2, limit, () => readVersion(this.#connection, limit)),
    );
  }

  /** Waits, for as long as `signal` allows, until a window shows a tab. */
  ready(signal: AbortSignal): Promise<void> {
    return this.#visit(Number.POSITIVE_INFINITY, signal, async () => {});
  }

  perform(action: BrowserAction, { signal }: { signal: AbortSignal }): Promise<Record<string, unknown>> {
    const ms = 'timeoutSeconds' in action && action.timeoutSeconds ? action.timeoutSeconds * 1000 : ACTION_MS;
    return within({ ms, what: `The browser's ${action.type}`, signal }, (limit) =>
      this.#visit(ACTION_MS / 2, limit, (visit) => this.#act(action, visit)),
    );
  }

  /** What a CDP client will find. A stuck tab is watched until it answers, or is gone, or `signal` aborts. */
  surveyTabs(signal: AbortSignal): Promise<SurveyedTab[]> {
    const look = async (cdp: Cdp, { id, front }: Tab): Promise<SurveyedTab> => {
      const page = await Page.of(cdp, id);
      const isStuck = !(await page.answers(STUCK_MS));
      return { ids: [id, page.id], front, freed: isStuck ? page.answered().catch(() => {}) : undefined };
    };
    return new Promise((resolve, reject) => {
      const watch = async ({ cdp, tabs }: Visit) => {
        const found = (await Promise.all(tabs.map((tab) => look(cdp, tab).catch(() => [])))).flat();
        resolve(found);
        await Promise.all(found.map(({ freed }) => freed));
      };
      this.#visit(0, signal, (visit) => orAbort(watch(visit), signal)).catch(reject);
    });
  }

  /** The first of these paths that the browser could not read. */
  async firstMissing(paths: string[], signal: AbortSignal): Promise<string | undefined> {
    const input = paths.map((path) => `${path}\0`).join('');
    const { stdout } = await run(this.#connection, FIRST_MISSING, { input, maxBytes: 64 * KIB, signal });
    return stdout.length > 0 ? paths[Number(stdout)] : undefined;
  }

  async insertText(text: string, signal: AbortSignal): Promise<boolean> {
    if (!this.#present) return false;
    let begun = false;
    const insert = async ({ cdp, tabs, signal: limit }: Visit) => {
      const page = await Page.of(cdp, pickTab(tabs).id);
      await page.responsive(PROBE_MS);
      // X is asked too, because a CDP client can make a page believe that it has the focus.
      const [hasField, { stdout }] = await Promise.all([
        page.inspect(FIELD_HAS_FOCUS, z.boolean()),
        run(this.#connection, FOCUSED_CLASS, {
          maxBytes: KIB,
          signal: limit,
        }),
      ]);
      if (!hasField || !/"chromium/i.test(stdout.toString())) return false;
      begun = true;
      await page.unlessBlocked(page.session.send('Input.insertText', { text }));
      return true;
    };
    return within({ ms: 5 * ACTION_MS, what: 'Inserting text', signal }, (limit) =>
      this.#visit(0, limit, (visit) => orAbort(insert(visit), limit)),
    ).catch((error) => {
      // False tells the caller to type the text, which is right only if none of it can have arrived.
      if (begun || signal.aborted) throw error;
      return false;
    });
  }

  /** Types a secret into the focused field, if that is on one of its hosts. */
  typeSecret(secret: TypedSecret, signal: AbortSignal): Promise<void> {
    const type = async ({ cdp, tabs }: Visit) => {
      const page = await Page.of(cdp, pickTab(tabs).id);
      await page.responsive();
      await page.unlessBlocked(typeSecret(page, secret));
    };
    return within({ ms: ACTION_MS, what: 'Typing a secret', signal }, (limit) =>
      this.#visit(ACTION_MS / 2, limit, (visit) => orAbort(type(visit), limit)),
    );
  }

  /** Chromium notices a changed policy by itself too, but only after five seconds. One that is not up reads it as it starts. */
  async reloadPolicies(signal?: AbortSignal): Promise<void> {
    await within({ ms: FLUSH_MS, what: "Reloading the browser's policies", signal }, (limit) =>
      this.#visit(0, limit, ({ cdp }) => orAbort(reloadPolicies(cdp, limit), limit)),
    ).catch(() => signal?.throwIfAborted());
  }

  /** Has cookies and localStorage written to the profile. A browser that cannot is left as it is. */
  async flush(signal?: AbortSignal): Promise<void> {
    if (!this.#present) return;
    const began = performance.now();
    const save = async ({ cdp, tabs, signal: limit }: Visit) => {
      const pages = await Promise.all(tabs.map(({ id }) => Page.of(cdp, id).catch(() => undefined)));
      // Deleting cookies, even none, is answered only after the whole cookie store has been committed.
      const nothing = { origin: 'https://flush.invalid', storageTypes: 'cookies' };
      const cookies = pages.find(Boolean)?.session.send('Storage.clearDataForOrigin', nothing);
      const usesStorage = async (page?: Page) => {
        await page?.responsive(STORAGE_DELAY_MS);
        return page?.inspect(USES_STORAGE, z.boolean());
      };
      const [, ...uses] = await Promise.all([
        cookies,
        ...pages.map((page) => usesStorage(page).catch(() => true)),
      ]);
      if (uses.includes(true)) await pause(began + STORAGE_DELAY_MS - performance.now(), limit);
    };
    await within({ ms: FLUSH_MS, what: 'Flushing the browser', signal }, (limit) =>
      this.#visit(0, limit, (visit) => orAbort(save(visit), limit)),
    ).catch(() => signal?.throwIfAborted());
  }

  async #act(action: BrowserAction, { cdp, tabs, signal }: Visit): Promise<Record<string, unknown>> {
    const ask = <T>(work: Promise<T>) => orAbort(work, signal);
    const pageOf = (id = pickTab(tabs).id) => ask(Page.of(cdp, id));
    const command = (method: string, targetId: string) => ask(cdp.session().send(method, { targetId }));
    const close = async (id: string) => {
      await command('Target.closeTarget', id);
      await this.#until(cdp, signal, (now) => now.every((tab) => tab.id !== id));
    };
    switch (action.type) {
      case 'tabs':
        return { tabs };
      case 'tab_focus':
        await command('Target.activateTarget', pickTab(tabs, action.id).id);
        await this.#until(cdp, signal, (now) => pickTab(now).id === action.id);
        return {};
      case 'tab_close': {
        const { id } = pickTab(tabs, action.id);
        // The browser would quit with its last tab.
        if (tabs.length === 1) await ask(createTab(cdp));
        await close(id);
        return {};
      }
      case 'open': {
        let id = action.newTab ? await ask(createTab(cdp)) : pickTab(tabs).id;
        await command('Target.activateTarget', id);
        let page = await pageOf(id);
        if (!action.newTab && !(await ask(unstick(page)))) {
          const stuck = id;
          id = await ask(createTab(cdp));
          await close(stuck);
          page = await pageOf(id);
        }
        return { id, ...(await open(page, action.url, signal)) };
      }
      case 'history':
        return travel(await pageOf(), action.direction, signal);
      case 'evaluate':
        return evaluate(await pageOf(), action.expression, signal);
      case 'read_page': {
        const page = await pageOf();
        await ask(page.responsive());
        const { url, title, status, isError } = await ask(page.about());
        // Chromium keeps the page blank behind its sign-in box.
        if (isError && status === 401 && !title) throw new CodedError('dialog_open', SIGN_IN_BOX);
        const reading = new Reading(this.#connection, signal);
        const read = action.format === 'tree' ? readTree : readText;
        const content = await ask(page.unlessBlocked<object>(read(page, reading)));
        return { url, title, ...content, truncated: reading.truncated };
      }
    }
  }

  async #until(cdp: Cdp, signal: AbortSignal, holds: (tabs: Tab[]) => boolean): Promise<void> {
    await retry({ ms: 5 * PROBE_MS, signal }, async () => {
      const tabs = await orAbort(listTabs(cdp, this.#connection, signal), signal);
      if (!holds(tabs)) throw new CodedError('browser_error', 'The browser did not change its tabs');
    });
  }

  /** Init restarts a browser that has ended, so its absence is worth waiting out. */
  async #whenUp<T>(ms: number, signal: AbortSignal, attempt: () => Promise<T>): Promise<T> {
    if (!this.#present) throw new CodedError('no_browser', 'This machine has no browser');
    const passing = (error: unknown) => hasCode(error, 'port_closed', 'browser_unavailable');
    return retry({ ms, signal, passing }, attempt).catch((error) => {
      throw passing(error) ? browserLost() : error;
    });
  }

  async #visit<T>(patienceMs: number, signal: AbortSignal, work: (visit: Visit) => Promise<T>): Promise<T> {
    const visit = await this.#whenUp(patienceMs, signal, async () => {
      const cdp = await Cdp.open(this.#connection, signal);
      try {
        return { cdp, signal, tabs: await orAbort(listTabs(cdp, this.#connection, signal), signal) };
      } catch (error) {
        cdp.close();
        throw error;
      }
    });
    return work(visit).finally(() => visit.cdp.close());
  }
}
