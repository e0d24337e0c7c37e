import { closeSync, readlinkSync } from 'node:fs';
import { expect, test } from 'vitest';
import { bindIn } from '../../src/network/sockets.ts';
import { ADDRESSES, enterIsland } from './island.ts';

const namespace = () => readlinkSync('/proc/thread-self/ns/net');

test('binding in another namespace leaves the thread in the one where it was', async () => {
  for (const _ of ['first', 'second']) {
    const island = await enterIsland();
    try {
      const before = namespace();
      closeSync(bindIn(island.outside, 'udp', { address: ADDRESSES.dns, port: 53 }));
      expect(namespace()).toBe(before);
    } finally {
      island.leave();
    }
  }
});
