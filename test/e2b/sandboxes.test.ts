import { randomBytes } from 'node:crypto';
import { CommandExitError, NotFoundError, Sandbox, TimeoutError } from 'e2b';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { traces } from '../drivers/footprint.ts';
import { create, killedAfterwards, said, startForSdks, stateOf, visit } from './rig.ts';

let stack, shared;
beforeAll(async () => {
  stack = await startForSdks({ SANDBOX_PROFILES: JSON.stringify({ rooted: { base: 'shell', sudo: true } }) });
  shared = await Sandbox.create({ envs: { SHARED: "it's $(shared)" }, timeoutMs: 3_600_000 });
});
afterAll(() => stack?.stop());

const background = { background: true, stdin: true, timeoutMs: 0 };

describe('commands', () => {
  test('give both streams, the exit code, the folder and the variables as text', async () => {
    const options = { cwd: '/tmp', envs: { OWN: 'a\n"b" `c` é' } };
    expect(await said(shared, 'echo "$PWD $USER $SHARED $OWN"', options)).toBe(
      '/tmp user it\'s $(shared) a\n"b" `c` é',
    );
    const failure = await shared.commands.run('echo out; echo err >&2; exit 3').catch((error) => error);
    expect(failure).toBeInstanceOf(CommandExitError);
    expect([failure.exitCode, failure.stdout, failure.stderr]).toEqual([3, 'out\n', 'err\n']);
    expect(await said(shared, 'yes 東京 | head -n 500000')).toBe(Array(500_000).fill('東京').join('\n'));
  });

  test('run side by side', async () => {
    await shared.commands.run('mkfifo meeting');
    const [heard] = await Promise.all([said(shared, 'cat meeting'), said(shared, 'echo hello >meeting')]);
    expect(heard).toBe('hello');
  });

  test('take input, outlive their stream, and can be listed, joined and killed', async () => {
    const first = await shared.commands.run('exec cat', background);
    await first.disconnect();
    expect(await shared.commands.list()).toMatchObject([{ pid: first.pid }]);
    const second = await shared.commands.connect(first.pid);
    await shared.commands.sendStdin(first.pid, 'typed');
    await shared.commands.closeStdin(first.pid);
    expect(await second.wait()).toMatchObject({ exitCode: 0, stdout: 'typed' });

    const endless = await shared.commands.run('sleep 1000', background);
    expect([await endless.kill(), await shared.commands.kill(endless.pid)]).toEqual([true, false]);
  });

  test('are gone once they are killed, even while a child holds their output open', async () => {
    await shared.commands.run('mkfifo forked');
    const parent = await shared.commands.run('sleep 1000 & echo $! >forked; wait', background);
    const child = await said(shared, 'cat forked');
    expect([await parent.kill(), await parent.kill()]).toEqual([true, false]);
    expect(await shared.commands.list()).toEqual([]);
    await shared.commands.run(`kill ${child}`);
    await expect(parent.wait()).rejects.toThrow(CommandExitError);
  });

  test('are ended when their time is up', async () => {
    await expect(shared.commands.run('sleep 1000', { timeoutMs: 1500 })).rejects.toThrow(TimeoutError);
    await expect.poll(() => shared.commands.list()).toEqual([]);
  });

  test('are root only where the profile allows it', { tags: 'long' }, async () => {
    await expect(shared.commands.run('id', { user: 'root' })).rejects.toThrow(/sudo/);
    const rooted = await create({}, 'rooted');
    await rooted.files.write('/etc/mine', 'x', { user: 'root' });
    await rooted.files.write('deep/theirs', 'x');
    expect(
      await said(rooted, 'whoami; cd /; stat -c %U etc/mine ~user/deep{,/theirs}', { user: 'root' }),
    ).toBe('root\nroot\nuser\nuser');
  });
});

test('a terminal has a size, and Ctrl-C reaches its job', async () => {
  let shown = '';
  const onData = (bytes) => {
    shown += Buffer.from(bytes);
  };
  const terminal = await shared.pty.create({ cols: 80, rows: 24, onData });
  const type = (keys) => shared.pty.sendInput(terminal.pid, Buffer.from(keys));
  await shared.pty.resize(terminal.pid, { cols: 100, rows: 30 });
  await type('sh -c "stty size; exec sleep 1000"\n');
  await expect.poll(() => shown).toContain('30 100');
  await type('\x03');
  await expect.poll(() => shown).toMatch(/30 100.*\$ /s);
  await type('exit\n');
  await expect(terminal.wait()).rejects.toMatchObject({ exitCode: 130 });
});

describe('files', () => {
  test('are written, read, listed, moved and removed, whatever their names', async () => {
    const { files } = shared;
    const [odd, bytes] = ['work/-a b;$(c)&é%20.bin', randomBytes(3 * 2 ** 20)];
    expect(await files.write(odd, new Blob([bytes]))).toMatchObject({ path: `/home/user/${odd}` });
    expect(bytes.equals(await files.read(odd, { format: 'bytes' }))).toBe(true);
    await files.write([
      { path: 'work/in/one', data: '1' },
      { path: 'work/empty', data: '' },
    ]);
    await files.rename('work/in/one', 'work/in/two');
    await files.remove(odd);
    expect(await files.list('work', { depth: 2 })).toMatchObject([
      { name: 'empty', type: 'file', size: 0, owner: 'user' },
      { name: 'in', type: 'dir' },
      { path: '/home/user/work/in/two', size: 1 },
    ]);
    expect([await files.makeDir('work/in'), await files.exists(odd)]).toEqual([false, false]);
    await expect(files.read(odd)).rejects.toThrow(NotFoundError);
  });

  test('are watched, also in folders that are made later', async () => {
    const seen = [];
    await shared.files.makeDir('watched');
    const note = ({ type, name }) => seen.push(`${type} ${name}`);
    const watch = await shared.files.watchDir('watched', note, { recursive: true });
    await shared.commands.run('mkdir watched/new');
    await expect.poll(() => seen).toContain('create new');
    await shared.commands.run('cd watched/new; echo 1 >a; rm a');
    await expect.poll(() => seen).toEqual(['create new', 'create new/a', 'write new/a', 'remove new/a']);
    await watch.stop();
  });

  test('have signed URLs, each good for one path, one direction and its time', async () => {
    const body = new FormData();
    body.append('file', new Blob(['signed']), '../elsewhere');
    expect((await fetch(await shared.uploadUrl('signed.txt'), { method: 'POST', body })).status).toBe(200);
    const url = await shared.downloadUrl('signed.txt');
    expect(await (await fetch(url)).text()).toBe('signed');
    const refused = await Promise.all([
      fetch(url.replace('signed.txt', '.bashrc')),
      fetch(url, { method: 'POST', body }),
      fetch(await shared.downloadUrl('signed.txt', { useSignatureExpiration: -10 })),
    ]);
    expect(refused.map(({ status }) => status)).toEqual([401, 401, 401]);
  });
});

test('git commits and clones', async () => {
  const { git, files } = shared;
  await git.init('/home/user/origin', { initialBranch: 'main' });
  await files.write('origin/notes', 'first');
  await git.add('/home/user/origin');
  await git.commit('/home/user/origin', 'Begin', { authorName: 'ada', authorEmail: 'ada@example.com' });
  await git.clone('/home/user/origin', { path: '/home/user/copy' });
  expect(await git.status('/home/user/copy')).toMatchObject({ currentBranch: 'main', isClean: true });
  expect(await files.read('copy/notes')).toBe('first');
});

test('getHost reaches a port, and metrics follow the profile', async () => {
  await shared.files.write('site/index.html', 'served');
  const server = await shared.commands.run('exec python3 -m http.server -d site 8000', background);
  await expect.poll(() => visit(stack, shared.getHost(8000))).toEqual({ status: 200, body: 'served' });
  await server.kill();
  expect((await visit(stack, shared.getHost(8000))).status).toBe(502);
  const [sample] = await shared.getMetrics();
  expect(sample).toMatchObject({ cpuCount: 1, memTotal: 512 * 2 ** 20, diskTotal: 2048 * 2 ** 20 });
  expect(sample.memUsed).toBeGreaterThan(0);
});

test('a process outlives a pause and a killed API, and its stream outlives a killed worker', async () => {
  const sandbox = await create();
  const { pid } = await sandbox.commands.run('n=0; while read; do echo $((++n)); done', background);
  await sandbox.commands.sendStdin(pid, '\n');
  expect([await sandbox.pause(), await sandbox.pause()]).toEqual([true, false]);
  expect([await stateOf(sandbox), await sandbox.isRunning()]).toEqual(['paused', false]);
  expect((await stack.machine(`sandbox:${sandbox.sandboxId}`)).state).toBe('sleeping');
  await stack.api.stop('SIGKILL');
  await stack.startApi();

  const again = await Sandbox.connect(sandbox.sandboxId);
  const counter = await again.commands.connect(pid, { timeoutMs: 0 });
  await again.commands.sendStdin(pid, '\n');
  await expect.poll(() => counter.stdout).toBe('2\n');
  await stack.restartWorker('SIGKILL');
  await again.commands.sendStdin(pid, '\n');
  await again.commands.closeStdin(pid);
  expect((await counter.wait()).stdout).toBe('2\n3\n');
});

test('forks and snapshots have the files and processes, and outlast their source', async () => {
  const source = await create();
  const { pid } = await source.commands.run('read word; echo $word >>state', background);
  await source.files.write('state', 'before\n');
  const { snapshotId } = await source.createSnapshot();
  const forks = (await source.fork({ count: 2 })).map(killedAfterwards);
  await source.kill();

  const copies = [...forks, await create({}, snapshotId)];
  expect(await Sandbox.deleteSnapshot(snapshotId)).toBe(true);
  for (const [index, copy] of copies.entries()) {
    const reader = await copy.commands.connect(pid);
    await copy.commands.sendStdin(pid, `${index}\n`);
    await reader.wait();
    expect(await copy.files.read('state')).toBe(`before\n${index}\n`);
  }
});

test('when its time is up, one that asked for it pauses, and resumes at its next call', async () => {
  const sandbox = await create({ lifecycle: { onTimeout: 'pause', autoResume: true } });
  await sandbox.files.write('/tmp/kept', 'yes');
  await sandbox.setTimeout(1000);
  await expect.poll(() => stateOf(sandbox)).toBe('paused');
  expect(await sandbox.files.read('/tmp/kept')).toBe('yes');
});

test('when its time is up, any other is killed and leaves nothing', async () => {
  const sandbox = await create();
  const { id } = await stack.machine(`sandbox:${sandbox.sandboxId}`);
  await sandbox.pause();
  await sandbox.connect();
  const running = await sandbox.commands.run('sleep 1000', background);
  await sandbox.setTimeout(1000);
  await expect(running.wait()).rejects.toThrow(TimeoutError);
  await expect(sandbox.getInfo()).rejects.toThrow(NotFoundError);
  const { dataDir } = stack;
  const redis = stack.redis.connect();
  await expect.poll(() => traces({ dataDir }, id)).toEqual([`${dataDir}/store/tombstones/${id}`]);
  const isIts = (key) => key.includes(id) || key.includes(sandbox.sandboxId);
  await expect.poll(async () => (await redis.keys('*')).filter(isIts)).toEqual([]);
});
