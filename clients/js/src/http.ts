import { failedWith, HomeMachineError } from './errors.ts';
import { randomKey, sendable, variable, WITHOUT_TIME_LIMIT } from './runtime.ts';
import type { Abortable, CallOptions, Page } from './types.ts';
import { pause } from './waiting.ts';

export interface ClientOptions {
  /** `SANDBOX_SERVER_URL`, or else `http://127.0.0.1:7700`. */
  serverUrl?: string;
  /** `SANDBOX_API_KEY`. A user's token works too. */
  apiKey?: string;
  /** For one try of a request, beyond any time that it asks the server to take. 30 s. */
  timeoutMs?: number;
  /** The same for a screenshot. 45 s. */
  screenshotTimeoutMs?: number;
  /** The pause before each retry. 1 s and 3 s. */
  retryDelaysMs?: readonly number[];
  fetch?: typeof fetch;
}

export type Method = 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';

export interface RequestOptions extends CallOptions {
  query?: Record<string, string | number | boolean | undefined>;
  json?: unknown;
  body?: RequestInit['body'];
  headers?: Record<string, string>;
  timeoutMs?: number;
  /** False where a second try could do something else than the first. */
  retry?: boolean;
}

/** Short enough for a proxy's usual limit of a minute. */
export const POLL_SECONDS = 25;
const LONGEST_TIMER_MS = 2 ** 31 - 1;
/** "Not implemented" and "disk full" will be as true in a few seconds. */
const LASTING = [501, 507];

/** A URL would read `.` and `..` as steps, and `undefined` would be everyone's user id. */
export function segment(name: string | number): string {
  const text = Number.isFinite(name) ? String(name) : name;
  if (typeof text === 'string' && !/^\.{0,2}$|\p{Cs}/u.test(text)) return encodeURIComponent(text);
  throw new HomeMachineError('bad_request', `${JSON.stringify(name)} cannot be an id or a name`);
}

export function queryOf(query: RequestOptions['query'] = {}): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  const pairs = given.map(([name, value]) => `${name}=${encodeURIComponent(String(value))}`);
  return pairs.length > 0 ? `?${pairs.join('&')}` : '';
}

async function refusalOf(response: Response, idempotencyKey?: string): Promise<HomeMachineError> {
  const { status } = response;
  const { error } = Object(await response.json().catch(() => ({})));
  return typeof error?.code === 'string'
    ? new HomeMachineError(error.code, error.message, { status, idempotencyKey })
    : new HomeMachineError('bad_answer', `The server answered ${status}`, { status, idempotencyKey });
}

export function isPassing(error: unknown): boolean {
  if (failedWith(error, 'unreachable', 'request_timeout')) return true;
  const status = (error instanceof HomeMachineError && error.status) || 0;
  return status >= 500 && !LASTING.includes(status);
}

/** Node's fetch stops waiting after five minutes, whatever time the request was given. */
const fetchGaveUp = (error: unknown) =>
  failedWith(error, 'unreachable') && Object(error.cause).code === 'UND_ERR_HEADERS_TIMEOUT';

/** Requests to the API, with its key, time limits and retries. */
export class Http {
  readonly url: string;
  readonly timeoutMs: number;
  readonly screenshotTimeoutMs: number;
  readonly retryDelaysMs: readonly number[];
  readonly #apiKey: string;
  readonly #fetch?: typeof fetch;

  constructor(options: ClientOptions) {
    const url = options.serverUrl ?? variable('SANDBOX_SERVER_URL') ?? 'http://127.0.0.1:7700';
    const apiKey = options.apiKey ?? variable('SANDBOX_API_KEY') ?? '';
    if (!/^https?:\/\/[^@?#]+$/i.test(url) || !URL.canParse(url)) {
      throw new HomeMachineError(
        'bad_setting',
        'SANDBOX_SERVER_URL must be a URL such as https://example.com',
      );
    }
    if (!/^[!-~]+$/.test(apiKey)) {
      const problem = apiKey ? 'be printable ASCII without spaces' : 'be set';
      throw new HomeMachineError('bad_setting', `SANDBOX_API_KEY must ${problem}`);
    }
    this.url = url.replace(/\/+$/, '');
    this.#apiKey = apiKey;
    this.#fetch = options.fetch;
    this.timeoutMs = options.timeoutMs ?? 30_000;
    this.screenshotTimeoutMs = options.screenshotTimeoutMs ?? 45_000;
    this.retryDelaysMs = options.retryDelaysMs ?? [1000, 3000];
  }

  get credentials(): Record<string, string> {
    return { 'x-api-key': this.#apiKey };
  }

  json<Answer>(method: Method, path: string, options: RequestOptions = {}): Promise<Answer> {
    return this.send(
      method,
      path,
      options,
      async (response) => (response.status === 204 ? undefined : await response.json()) as Answer,
    );
  }

  async *list<Item>(path: string, { query, signal }: Abortable & Pick<RequestOptions, 'query'> = {}) {
    let cursor: string | undefined;
    do {
      const page: Page<Item> = await this.json('GET', path, { signal, query: { ...query, cursor } });
      yield* page.items;
      cursor = page.nextCursor ?? undefined;
    } while (cursor !== undefined);
  }

  /** The time limit and the retries cover `read` too, so that an answer which is cut counts as none. */
  async send<T>(
    method: Method,
    path: string,
    options: RequestOptions,
    read: (response: Response) => Promise<T>,
  ): Promise<T> {
    const { signal, retry = true, json } = options;
    const idempotencyKey = options.idempotencyKey ?? (method === 'GET' ? undefined : randomKey());
    const headers = { ...this.credentials, ...options.headers };
    if (json !== undefined) headers['content-type'] = 'application/json';
    if (idempotencyKey !== undefined) {
      headers['idempotency-key'] = idempotencyKey.replace(/[^ -~]+/gu, encodeURIComponent);
    }
    const body = json === undefined ? await sendable(options.body, signal) : JSON.stringify(json);
    // A redirect would take the key elsewhere, and to allow for one fetch would keep a whole upload.
    const init = { method, headers, body, redirect: 'error', duplex: 'half', ...WITHOUT_TIME_LIMIT } as const;
    const url = this.url + path + queryOf(options.query);
    const delays = retry ? [...this.retryDelaysMs] : [];
    for (;;) {
      try {
        return await this.#try(url, init, { ...options, idempotencyKey }, read);
      } catch (error) {
        if (retry && fetchGaveUp(error)) continue;
        const delay = isPassing(error) ? delays.shift() : undefined;
        if (delay === undefined) throw error;
        await pause(delay, signal);
      }
    }
  }

  async #try<T>(
    url: string,
    init: RequestInit,
    { signal, idempotencyKey, query, timeoutMs }: RequestOptions,
    read: (response: Response) => Promise<T>,
  ): Promise<T> {
    signal?.throwIfAborted();
    const ms = timeoutMs ?? this.timeoutMs + Number(query?.wait ?? 0) * 1000;
    const limit = new AbortController();
    const stop = () => limit.abort();
    const timer = setTimeout(stop, Math.min(ms, LONGEST_TIMER_MS));
    signal?.addEventListener('abort', stop);
    try {
      const response = await (this.#fetch ?? fetch)(url, { ...init, signal: limit.signal });
      if (!response.ok) throw await refusalOf(response, idempotencyKey);
      return await read(response);
    } catch (error) {
      signal?.throwIfAborted();
      if (error instanceof HomeMachineError) throw error;
      const cause = Object(error).cause ?? error;
      const fail = (code: string, message: string) =>
        new HomeMachineError(code, message, { cause, idempotencyKey });
      if (limit.signal.aborted) throw fail('request_timeout', `${this.url} gave no answer in ${ms / 1000} s`);
      if (error instanceof SyntaxError) throw fail('bad_answer', `${this.url} did not answer with JSON`);
      throw fail('unreachable', `Cannot reach ${this.url}: ${cause.message || cause.code}`);
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener('abort', stop);
    }
  }
}

/** `not_started` promises that nothing was done, so the request can wait its turn for as long as that takes. */
export async function whenStarted<T>(request: () => Promise<T>): Promise<T> {
  for (;;) {
    try {
      return await request();
    } catch (error) {
      if (!failedWith(error, 'not_started')) throw error;
    }
  }
}

/** Node ends an unread body, with no error, once its response is garbage. So each body keeps its response. */
const responses = new WeakMap<ReadableStream, Response>();

/** A response's body as a stream that the signal still ends. */
export async function bodyOf(response: Response, signal?: AbortSignal): Promise<ReadableStream<Uint8Array>> {
  const body = response.body ?? new Blob([]).stream();
  responses.set(body, response);
  return signal ? body.pipeThrough(new TransformStream(), { signal }) : body;
}
