import { expect, test } from 'vitest';
import { Exchange } from '../../src/guest/browser/exchange.ts';

const URL = 'http://127.0.0.1/moved';
const ERROR = 'net::ERR_UNSAFE_REDIRECT';
const sent = (requestId, more) => [
  'requestWillBeSent',
  { requestId, type: 'Document', frameId: 'main', request: { url: URL }, ...more },
];
const raw = (statusCode) => ['responseReceivedExtraInfo', { requestId: 'ours', statusCode }];
const redirected = (redirectHasExtraInfo) =>
  sent('ours', { redirectHasExtraInfo, redirectResponse: { url: URL, status: 302 } });
const failed = ['loadingFailed', { requestId: 'ours', errorText: ERROR }];

// A real browser gives these orders only now and then, on a busy host.
test.each([
  ['comes before its request', [raw(301), sent('ours'), failed], []],
  ['comes after the failure', [sent('ours'), failed], [raw(301)]],
  ['is followed by a reload of the error page', [sent('ours'), raw(301), failed, sent('reload')], []],
  ['follows the late one of a redirect', [sent('ours'), redirected(true), raw(302), failed], [raw(301)]],
  ['follows a redirect from the cache', [sent('ours'), redirected(false), raw(301), failed], []],
])('a refused answer keeps a status that %s', async (_, before, after) => {
  for (const known of [[ERROR, 'ours'], []]) {
    const listeners = {};
    const session = {
      on(name, schema, listener) {
        listeners[name] = (event) => listener(schema.parse(event));
      },
      async send() {},
    };
    const exchange = new Exchange({ session, id: 'main' });
    for (const [name, event] of before) listeners[`Network.${name}`](event);
    const outcome = exchange.outcome(...known);
    for (const [name, event] of after) listeners[`Network.${name}`](event);
    expect(await outcome).toMatchObject({ url: URL, status: 301 });
  }
});
