// One operator's story, in order. Guests run on gVisor, because the systems have no KVM.
import { once } from 'node:events';
import { appendFile, readFile, writeFile } from 'node:fs/promises';
import { get } from 'node:https';
import { join } from 'node:path';
import { connect } from 'node:tls';
import { afterAll, beforeAll, expect, test } from 'vitest';
import WebSocket from 'ws';
import { apiClient } from '../rig/api-client.ts';
import { DOMAIN, FIRST, PORTS_DOMAIN, SECOND, startSite } from './site.ts';

const PROVISION = '/root/homemachine/deploy/provision.sh';
const SETTINGS = 'SANDBOX_EGRESS=none\nSANDBOX_GUEST_BROWSER=off\nSANDBOX_TIME_SCALE=3\n';
/** Every file, but for what a running system changes by itself. */
const FILES = `find / -xdev \\( -path /var/log -o -path /tmp -o -path /var/tmp -o -path /var/lib/systemd \\
  -o -path /var/lib/private -o -path /srv/homemachine/work -o -path /var/cache/homemachine \\) -prune \\
  -o -printf '%p %s %m %T@\\n' | sort`;
const ARCHIVED_JOBS = "find /srv/homemachine/store -regex '.*/jobs/../[0-9a-f]+' | wc -l";
const PROCESSES = "systemctl show -p MainPID 'homemachine-*' nginx";

let site, server, api, common, options, sleeper;

beforeAll(async () => {
  site = await startSite();
  server = await site.startServer('trixie', FIRST, ['bin', 'images', 'layers']);
  await server.write('/root/settings.env', SETTINGS);
  const node = `--node-url ${site.node.url} --node-sha256 ${site.node.sha256}`;
  common = `--driver gvisor --encryption none ${node}`;
  options = `${common} --domain ${DOMAIN} --ports-domain ${PORTS_DOMAIN} --email ops@example.test \\
    --acme-server ${site.acmeUrl} --settings /root/settings.env`;
});
afterAll(() => site?.stop());

const release = (system = server) => system.sh('cat /opt/homemachine/current/RELEASE');
const succeeded = (text) => ({ code: 0, output: expect.stringContaining(text) });
const failed = (text) => ({ code: 1, output: expect.stringContaining(text) });

/** The same process in the same boot, which neither a cold boot nor a wake would leave as it is. */
async function expectSameGuest() {
  expect(await api.sh('ada', `cat /proc/${sleeper}/comm`)).toBe('sleep');
  const machine = await api.machine('ada');
  expect([machine.restored ?? null, machine.snapshot ?? null]).toEqual([null, null]);
}

async function withBroken(path, breakIt, use) {
  const file = join(site.checkout, path);
  const sound = await readFile(file, 'utf8');
  await writeFile(file, breakIt(sound));
  return use().finally(() => writeFile(file, sound));
}

test('a server without KVM is refused, and a dry run changes nothing', async () => {
  const before = await server.sh(FILES);
  const refusal = await server.run(`${PROVISION} --domain ${DOMAIN} --email ops@example.test`);
  expect(refusal).toEqual(failed('There is no /dev/kvm'));
  const plan = await server.sh(`${PROVISION} ${options} --dry-run`);
  expect(plan).toMatch(
    /Would install .*nginx.*Would start Redis.*Would get a certificate.*Would install homem/s,
  );
  expect(await server.sh(FILES)).toBe(before);
});

test('a Node archive with another checksum is not installed', async () => {
  expect(await server.run(`${PROVISION} ${options} --node-sha256 ${'0'.repeat(64)}`)).toEqual(
    failed(`has the SHA-256 ${site.node.sha256} instead`),
  );
  expect(await server.sh('ls /opt/homemachine')).toBe('');
});

test('one command in a checkout takes it to production, and a second run changes nothing', async () => {
  expect(await server.run(`${PROVISION} ${options}`)).toEqual(succeeded(`The API is at https://${DOMAIN}`));
  api = apiClient(
    `https://${DOMAIN}`,
    await server.sh("sed -n 's/^SANDBOX_API_KEY=//p' /etc/homemachine/host.env"),
  );
  // The worker writes the trial task and its machine's destroy to the store some time after they end.
  await expect.poll(() => server.sh(ARCHIVED_JOBS)).toBe('2');
  const before = await server.sh(`${FILES}; ${PROCESSES}`);
  expect(await server.sh(`${PROVISION} ${options}`)).toBe('Nothing to change.');
  expect(await server.sh('homemachine provision')).toBe('Nothing to change.');
  expect(await server.sh(`${FILES}; ${PROCESSES}`)).toBe(before);
});

test('the units and the site are sound, secrets are private, and the doctor is content', async () => {
  expect(await server.sh('systemd-analyze verify --man=no /etc/systemd/system/homemachine-*')).toBe('');
  await server.sh('nginx -t');
  expect(await server.sh('redis-cli -p 7702 ping')).toContain('NOAUTH');
  expect(await server.sh('cd /etc/homemachine; stat -c %a *.env redis.conf')).toBe('600\n600\n600');
  expect(await server.sh('stat -c %u /proc/$(systemctl show -P MainPID homemachine-api)')).not.toBe('0');
  expect(await server.run('homemachine doctor')).toEqual(succeeded("The store is the fleet's"));
});

test('a task, a file, an event stream and a WebSocket pass through nginx over TLS', async () => {
  sleeper = await api.sh('ada', 'setsid sleep 1d >/dev/null 2>&1 & echo $!');
  await api.call('PUT', '/machines/ada/files?path=large', 'x'.repeat(8 * 2 ** 20));
  expect(await api.sh('ada', 'wc -c <large')).toBe(String(8 * 2 ** 20));

  // The task ends only once its output has been seen, which a buffering proxy would never let happen.
  const { id } = await api.submit('ada', { actions: [{ type: 'exec', command: 'echo early; sleep 1d' }] });
  for await (const { event, data } of api.events(id)) {
    if (event === 'output' && JSON.stringify(data).includes('early')) await api.call('DELETE', `/jobs/${id}`);
  }
  expect((await api.read(id)).status).toBe('cancelled');

  const token = new URL((await api.call('POST', '/machines/ada/view', {})).url).hash.slice(1);
  const socket = new WebSocket(`wss://${DOMAIN}/view/socket`, ['binary', `link.${token}`], { ca: site.ca });
  expect(String((await once(socket, 'message'))[0])).toBe('RFB 003.008\n');
  socket.terminate();
  const plain = await fetch(`http://${DOMAIN}/health`, { redirect: 'manual' });
  expect(plain.headers.get('location')).toBe(`https://${DOMAIN}/health`);
});

test("a machine's port answers on its own name, and no log has a link or a key", async () => {
  await api.sh(
    'ada',
    'setsid python3 -m http.server 8000 >/dev/null 2>&1 & until curl -s localhost:8000; do :; done',
  );
  const link = new URL((await api.call('POST', '/machines/ada/ports/8000', {})).url);
  async function visit(path, cookie = '') {
    const headers = { host: link.host, cookie, 'sec-fetch-mode': 'navigate', 'sec-fetch-site': 'none' };
    const request = { host: FIRST, servername: link.host, ca: site.ca, headers };
    return (await once(get({ ...request, path }), 'response'))[0].resume();
  }
  const cookie = (await visit(link.pathname + link.search)).headers['set-cookie'][0].split(';')[0];
  expect((await visit('/large', cookie)).headers['content-length']).toBe(String(8 * 2 ** 20));

  const logs = await server.sh('cat /var/log/nginx/*.log');
  expect(logs).toContain('POST "/machines/ada/tasks" 200');
  for (const secret of [...link.searchParams.values(), api.apiKey, 'link.', 'path=']) {
    expect(logs).not.toContain(secret);
  }
});

test('nginx serves a renewed certificate', async () => {
  async function serial() {
    const socket = connect({ host: DOMAIN, servername: DOMAIN, port: 443, ca: site.ca });
    await once(socket, 'secureConnect');
    const { serialNumber } = socket.getPeerCertificate();
    socket.destroy();
    return serialNumber;
  }
  const before = await serial();
  expect(await server.sh('systemctl is-active certbot.timer')).toBe('active');
  await server.sh('certbot renew --force-renewal --no-random-sleep-on-renew');
  await expect.poll(serial).not.toBe(before);
});

test('a machine outlives a restart of the worker', async () => {
  await server.sh('systemctl restart homemachine-worker');
  await expectSameGuest();
});

test('a deploy over SSH goes live, once, and can be taken back', async () => {
  const first = await release();
  await appendFile(join(site.checkout, 'src/cli/commands/api.ts'), "console.log('The second release');\n");
  expect(await site.operator('deploy', '--host', server.host)).toEqual(succeeded('is live'));
  expect(await server.sh('journalctl -u homemachine-api')).toContain('The second release');
  expect(await site.operator('deploy', '--host', server.host)).toEqual(succeeded('already in place'));
  expect(await server.run('homemachine deploy --rollback')).toEqual(succeeded(`${first} is live`));
  await expectSameGuest();
});

test.each([
  [
    'whose worker dies',
    'src/cli/commands/worker.ts',
    (code) => `${code}throw new Error('A slip in the code');\n`,
    'Error: A slip in the code',
  ],
  [
    'whose guests do not start',
    'rootfs/files/usr/local/lib/homemachine/personalise',
    () => '#!/bin/sh\nexit 1\n',
    'trial task',
  ],
])('a release %s is rolled back', async (_, path, breakIt, cause) => {
  const before = await release();
  const result = await withBroken(path, breakIt, () => site.operator('deploy', '--host', server.host));
  expect(result).toEqual(failed(`Rolled back: ${before} is live`));
  expect(result.output).toContain(cause);
  expect(await release()).toBe(before);
  await expectSameGuest();
  expect((await api.call('GET', '/machines')).items.map(({ userId }) => userId)).toEqual(['ada']);
});

test('a slip in the settings restarts nothing', async () => {
  const before = await server.sh(PROCESSES);
  await server.sh('echo SANDBOX_MAX_WAKES=many >>/etc/homemachine/host.env');
  expect(await server.run(PROVISION)).toEqual(failed('SANDBOX_MAX_WAKES must be'));
  await server.sh("sed -i '/MAX_WAKES/d' /etc/homemachine/host.env");
  expect(await server.sh(PROCESSES)).toBe(before);
});

test('a Debian 12 worker joins with one command, builds no image, and takes over a machine', async () => {
  const store = '/srv/homemachine/store';
  const second = await site.startServer(
    'bookworm',
    SECOND,
    ['bin'],
    [[join(server.root, store), store, 'rw']],
  );
  const joining = [
    '--host',
    second.host,
    '--join',
    server.host,
    '--private-address',
    SECOND,
    ...common.split(' '),
  ];
  expect(await site.operator('provision', ...joining)).toEqual(failed('again, with --private-address'));

  await server.sh(`homemachine provision --private-address ${FIRST}`);
  expect(await site.operator('provision', ...joining)).toEqual(succeeded('is live'));
  expect(await site.operator('provision', ...joining)).toEqual(succeeded('Nothing to change.'));
  await second.sh(
    '! ls /var/cache/homemachine/layers /usr/sbin/nginx /opt/homemachine/current/fleet.env 2>/dev/null | grep .',
  );

  for (const address of [`${FIRST}:7701`, `${FIRST}:7702`, `${SECOND}:7701`])
    await second.sh(
      `openssl s_client -connect ${address} -CAfile /etc/homemachine/tls/authority.pem -verify_return_error </dev/null`,
    );
  expect((await server.run('timeout 5 redis-cli -p 7702 ping')).output).not.toContain('NOAUTH');

  const { host } = await api.machine('ada');
  await api.call('POST', `/hosts/${host}/drain`);
  await expect
    .poll(() => api.machine('ada'))
    .toMatchObject({ state: 'active', host: expect.stringMatching(/^server-3/) });
  expect(await api.sh('ada', `cat /proc/${sleeper}/comm`)).toBe('sleep');
});

test('all comes back by itself after a power cut', async () => {
  await api.sleep('ada');
  await server.halt();
  await server.boot();
  await expect.poll(() => api.call('GET', '/health')).toMatchObject({ hosts: 2 });
  expect(await api.sh('ada', `cat /proc/${sleeper}/comm`)).toBe('sleep');
});
