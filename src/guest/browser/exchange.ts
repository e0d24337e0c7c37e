import { z } from 'zod';
import { timeScale } from '../../config/time-scale.ts';
import { CodedError } from '../../contract/errors.ts';
import { endsWithin } from './frame.ts';
import type { Page } from './page.ts';
import { clipped } from './strings.ts';
import { pageFields } from './tabs.ts';

/** An answer from the cache has no raw status, so the wait for one must end. */
const RAW_STATUS_MS = 1000 * timeScale;
const MAX_KEPT = 500;
/** With these, the request that a redirect asked for was never made, and the redirect is the last answer. */
const UNFOLLOWED = /TOO_MANY_REDIRECTS|ERR_ABORTED|URL_SCHEME/;
/** With these, the browser threw an answer away before it told of it. */
const REFUSED = /REDIRECT|RESPONSE_HEADERS|INVALID_RESPONSE|BLOCKED_BY_RESPONSE|AUTH_SCHEME|CONTENT_DECODING/;
export const SIGN_IN_BOX = 'The site asks for a user name and a password in a box on the screen';

const response = z.object({ url: pageFields.url, status: z.int() });
const ofRequest = z.object({ requestId: z.string() });
const requested = ofRequest.extend({
  type: z.string().optional(),
  frameId: z.string().optional(),
  request: z.object({ url: pageFields.url }),
  redirectHasExtraInfo: z.boolean().optional(),
  redirectResponse: response.optional(),
});
const rawAnswer = ofRequest.extend({ statusCode: z.int() });

/** One request, or one step of its redirects. */
type Hop = z.output<typeof requested> & { status?: number; error?: string };

function keep<T>(list: T[], item: T): void {
  if (list.push(item) > MAX_KEPT) list.shift();
}

/** What became of the main frame's requests. An error page keeps too little of that, and soon reloads itself. */
export class Exchange {
  readonly #hops: Hop[] = [];
  /** They come from another process than the rest, and so may come before their request or after its failure. */
  readonly #rawAnswers: z.output<typeof rawAnswer>[] = [];
  #onRawAnswer?: () => void;

  constructor({ session, id }: Page) {
    session.on('Network.requestWillBeSent', requested, (event) => {
      if (event.type === 'Document' && event.frameId === id) keep(this.#hops, event);
    });
    session.on('Network.responseReceived', ofRequest.extend({ response }), (event) => {
      const hop = this.#lastOf(event.requestId);
      if (hop) hop.status = event.response.status;
    });
    session.on('Network.responseReceivedExtraInfo', rawAnswer, (event) => {
      keep(this.#rawAnswers, event);
      this.#onRawAnswer?.();
    });
    session.on('Network.loadingFailed', ofRequest.extend({ errorText: clipped(200) }), (event) => {
      const hop = this.#lastOf(event.requestId);
      if (hop) hop.error = event.errorText;
    });
    const keepNothing = { maxTotalBufferSize: 1, maxResourceBufferSize: 1, maxPostDataSize: 1 };
    session.send('Network.enable', keepNothing).catch(() => {});
  }

  get hasBegun(): boolean {
    return this.#hops.length > 0;
  }

  /**
   * For a request that left no page of the site's: its server's answer, or else the failure.
   * A navigation's `loaderId` is the id of its request. Without one, this tells of the last request that failed.
   */
  async outcome(errorText?: string, loaderId?: string) {
    const hop = this.#lastOf(loaderId) ?? this.#hops.findLast(({ error }) => error) ?? this.#hops.at(-1);
    const error = errorText ?? hop?.error ?? 'no reason given';
    const answer = (url: string, status: number | null) => ({
      url,
      title: '',
      status,
      notice: noticeOf(error),
    });
    if (hop) {
      const { request, redirectResponse, status } = hop;
      if (status) return answer(request.url, status);
      if (error.endsWith('ERR_UNEXPECTED_PROXY_AUTH')) return answer(request.url, 407);
      if (redirectResponse && UNFOLLOWED.test(error))
        return answer(redirectResponse.url, redirectResponse.status);
      if (REFUSED.test(error)) return answer(request.url, await this.#rawStatusOf(hop));
    }
    throw new CodedError('navigation_failed', `The page did not load: ${error}`);
  }

  #lastOf(id: string | undefined): Hop | undefined {
    return this.#hops.findLast(({ requestId }) => requestId === id);
  }

  /** The steps of a redirect share an id, so only its place among their raw answers tells which is the last's. */
  async #rawStatusOf({ requestId }: Hop): Promise<number | null> {
    const isOurs = (event: { requestId: string }) => event.requestId === requestId;
    const place = this.#hops.filter((hop) => isOurs(hop) && hop.redirectHasExtraInfo).length;
    const find = () => this.#rawAnswers.filter(isOurs)[place];
    const arrived = new Promise<void>((resolve) => {
      this.#onRawAnswer = () => find() && resolve();
    });
    if (!find()) await endsWithin(RAW_STATUS_MS, arrived);
    return find()?.statusCode ?? null;
  }
}

function noticeOf(error: string): string {
  if (error.endsWith('ERR_INVALID_AUTH_CREDENTIALS')) return SIGN_IN_BOX;
  if (error.endsWith('ERR_ABORTED')) return 'The answer holds no page, so the tab shows what it did before';
  if (error.endsWith('ERR_HTTP_RESPONSE_CODE_FAILURE'))
    return 'The server answered with an error and no content';
  return `The browser cannot show the server's answer: ${error}`;
}
