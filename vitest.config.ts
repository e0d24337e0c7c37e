import { defineConfig } from 'vitest/config';

const fileOf = (name: string) => `test/${name}.test.ts`;

/** These need no guest, no browser and no process but Redis. They share their loaded modules, so none may mock one. */
const FAST = [
  'access/openapi-document',
  'chaos/checker',
  'cli/files',
  'context/{answers,document,privacy}',
  'control/*',
  'desktop/{actions,pictures}',
  'docs/references',
  'fleet/{gate,plan}',
  'formats/{results,translation}',
  'guest/{exchange,hostile-cdp,keys,units}',
  'history/{history,usage}',
  'layout/*',
  'lifecycle/{change,faults,memory,room,saves,steps}',
  'mock/{driver,record,throttle}',
  'network/policy',
  'queues/*',
  'secrets/parts',
  'store/{fixtures,parallel}',
].map(fileOf);

/** Slow journeys on real guests or servers. Other tests cover their parts on the mock or by another way in. */
const LONG = [
  'long/*',
  'chaos/reports',
  'cli/commands',
  'client/guest',
  'console/desktop',
  'context/guest',
  'desktop/typing',
  'drivers/init',
  'e2b/network',
  'formats/steps',
  'guest/identity',
  'image/sharing',
  'journey/{oci,saves,sizes,sudo,work}',
  'relay/view',
  'service/{archives,store}',
  'store/stores',
].map(fileOf);

export const shared = {
  // A guest with a browser keeps about one core busy.
  maxWorkers: 2,
  // These only end a hang. The first test to need a template builds it, perhaps beside another.
  testTimeout: 300_000,
  hookTimeout: 400_000,
  expect: { poll: { timeout: 60_000 } },
  env: { SANDBOX_EGRESS: 'none' },
  tags: [
    {
      name: 'long',
      description: 'A slow variation on a case that `npm test` covers. It runs in `test:long`',
    },
  ],
};

export default defineConfig({
  test: {
    projects: [
      { test: { ...shared, name: 'fast', include: FAST, isolate: false } },
      {
        test: { ...shared, name: 'full', include: ['test/**/*.test.ts'], exclude: [...FAST, ...LONG] },
      },
      { test: { ...shared, name: 'long', include: LONG } },
    ],
  },
});
