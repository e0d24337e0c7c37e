import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { fillFromCapture } from '../../src/drivers/captures.ts';
import { GuestClient, personalise } from '../../src/guest/index.ts';
import { startGuest } from '../rig/guest.ts';
import { act, codeOf, failure, isRunning, sh } from './actions.ts';

let rig;
let guest;
beforeAll(async () => {
  rig = await startGuest({ profile: 'shell' });
  guest = rig.guest;
});
afterAll(() => rig?.stop());

const exec = (command, fields = {}, options = {}) =>
  act(guest, { type: 'exec', command, ...fields }, options);
const shell = (command, fields = {}) => act(guest, { type: 'shell', command, ...fields });
const connect = () => new GuestClient(rig.endpoint, rig.keys, { desktop: false, browser: false });

describe('exec', () => {
  test('gives both outputs and the exit code', async () => {
    expect(await exec('echo hi; printf oops >&2; cat; exit 3')).toEqual({
      stdout: 'hi\n',
      stderr: 'oops',
      exitCode: 3,
      truncated: false,
    });
    expect(await exec('kill -KILL $$')).toMatchObject({ stderr: '', exitCode: 137 });
    expect(await exec('echo last words; kill 0')).toMatchObject({ stdout: 'last words\n', exitCode: 143 });
    expect(await exec('kill -KILL 0')).toMatchObject({ exitCode: 137 });
    expect(await exec('')).toMatchObject({ stdout: '', exitCode: 0 });
  });

  test('takes a folder and variables as plain text', async () => {
    const odd = `it's "$(id)" \\ é\n*`;
    await exec('mkdir -- "$NAME"', { env: { NAME: odd } });
    expect((await exec('printf %s "$PWD"', { cwd: `~/${odd}` })).stdout).toBe(`/home/user/${odd}`);
    expect(await codeOf(exec('true', { cwd: 'missing' }))).toBe('not_found');
    expect(await codeOf(exec('true', { cwd: '/root' }))).toBe('permission_denied');
  });

  test('runs a command of the largest size', async () => {
    const text = '語'.repeat(999_980);
    expect((await exec(`wc -c <<'E'\n${text}\nE`)).stdout).toBe(`${3 * text.length + 1}\n`);
  });

  test('streams whole characters while it runs, and an abort kills all of it', async () => {
    const controller = new AbortController();
    const seen = [];
    const onOutput = (stream, text) => {
      seen.push([stream, text]);
      controller.abort(new Error('enough'));
    };
    const command = String.raw`sleep 901 & timeout 999 sleep 901 & printf '\xc3'; sleep 0.2; printf '\xa9'; wait`;
    const error = await failure(exec(command, {}, { signal: controller.signal, onOutput }));
    expect([error.cause.message, seen]).toEqual(['enough', [['stdout', 'é']]]);
    await expect.poll(() => isRunning(guest, 'sleep 901')).toBe(false);
  });

  test('a timeout kills the group and keeps the output so far', async () => {
    const error = await failure(
      exec('trap "" TERM; echo begun; sleep 902 & sleep 902', { timeoutSeconds: 2 }),
    );
    expect(error).toMatchObject({ code: 'timeout', output: { stdout: 'begun\n' } });
    await expect.poll(() => isRunning(guest, 'sleep 902')).toBe(false);
  });

  test('a stopped command gives the end of a long output, also from Python', async () => {
    const controller = new AbortController();
    const command = `python3 -c 'import sys, time
print("first", "x" * 2**21, "last")
time.sleep(1)
print("waiting", file=sys.stderr)
time.sleep(99)'`;
    const onOutput = (stream) => stream === 'stderr' && controller.abort(new Error('enough'));
    const { output } = await failure(exec(command, {}, { signal: controller.signal, onOutput }));
    expect(output.stdout.replaceAll(/x+/g, 'x')).toBe('first x\n[truncated]\nx last\n');
  });

  test('returns although a daemon lives on, which may go on writing', async () => {
    const daemon = '(until [ -e go ]; do sleep 0.1; done; seq 99999 && seq 99999 >&2 && touch survived) &';
    expect((await exec(`${daemon} echo started`)).stdout).toBe('started\n');
    await sh(guest, 'touch go');
    await expect.poll(() => sh(guest, 'ls')).toContain('survived');
  });

  test('long output is cut, and endless output fails alone', { tags: 'long' }, async () => {
    const long = await exec('head -c 3000000 /dev/zero | tr "\\0" x; echo end >&2');
    expect([long.stdout.length, long.stderr, long.truncated]).toEqual([2 ** 20, 'end\n', true]);
    for (const { stdout } of [await exec('seq 500000'), await shell('seq 500000')])
      expect(stdout).toMatch(/^1\n2\n[\d\n]+\[truncated\][\d\n]+\n500000\n$/);
    const [endless, beside] = await Promise.all([failure(exec('yes')), sh(guest, 'sleep 1; echo fine')]);
    expect([endless.code, endless.output.truncated, beside]).toEqual(['output_too_large', true, 'fine']);
    expect(await codeOf(guest.run('yes', { maxBytes: 1000 }))).toBe('output_too_large');
    await expect.poll(() => isRunning(guest, 'yes')).toBe(false);
  });

  test('finds programs in the home, and has what the profile sets', async () => {
    await sh(guest, `mkdir bin; echo 'echo $WORD' >bin/mine; chmod +x bin/mine`);
    await sh(guest, 'echo "export WORD=found; echo noise; exit" >>.profile');
    expect((await exec('mine; rm -r bin; cp /etc/skel/.profile .')).stdout).toBe('found\n');
  });

  test('a talkative .bashrc spoils no output', async () => {
    await sh(guest, 'cp .bashrc saved; sed -i "1i echo welcome; echo again >\\&2" .bashrc');
    expect(await exec('mv saved .bashrc; echo hi')).toMatchObject({ stdout: 'hi\n' });
  });
});

describe('shell', () => {
  test('keeps its folder, variables, functions and jobs', async () => {
    await shell('cd /tmp; word=kept; greet() { echo "$word in $PWD"; }; sleep 903 &');
    expect(await shell('greet; kill %1; false')).toMatchObject({ stdout: 'kept in /tmp\n', exitCode: 1 });
    await expect.poll(() => isRunning(guest, 'sleep 903')).toBe(false);
  });

  test.each([
    ['echo a # comment', 'a\n', 0],
    ['cat <<E\n$((1 + 1))\nE', '2\n', 0],
    ['cat <<E\nunfinished', 'unfinished\n', 0],
    ['echo "half', '', 2],
    ['if true; then', '', 2],
    ['echo $((1 / 0))', '', 1],
    ['cat; read x', '', 1],
    ['exec >/dev/null; echo lost', '', 0],
    ['true &', '', 0],
  ])('goes on after %j', async (command, stdout, exitCode) => {
    expect(await shell(command)).toMatchObject({ stdout, exitCode });
    expect(await shell('echo $word')).toEqual({
      stdout: 'kept\n',
      stderr: '',
      exitCode: 0,
      truncated: false,
    });
  });

  test('exit and restart start a new shell', async () => {
    expect(await shell('echo bye; exit 4')).toMatchObject({ stdout: 'bye\n', exitCode: 4, exited: true });
    expect((await shell('echo "[$word]" $PWD; export word=again; sleep 904 &')).stdout).toBe(
      '[] /home/user\n',
    );
    await act(guest, { type: 'shell', restart: true });
    expect((await shell('echo "[$word]"')).stdout).toBe('[]\n');
    expect(await isRunning(guest, 'sleep 904')).toBe(false);
  });

  test('a shell that is killed says so, and the next command gets a new one', async () => {
    expect(await shell('echo bye; kill -KILL 0')).toMatchObject({
      stdout: 'bye\n',
      exitCode: 137,
      exited: true,
    });
    expect(await shell('echo again')).toMatchObject({ stdout: 'again\n', exitCode: 0 });
  });

  test('a command that ends while the guest is stalled still gets its answer', async () => {
    const stall = `reader=$(pgrep -of 'foreground shel[l]'); sleep 0.2; kill -STOP $reader
      (sleep 1.5; kill -CONT $reader) & disown; (exit 3)`;
    expect(await shell(stall, { timeoutSeconds: 30 })).toMatchObject({ stderr: '', exitCode: 3 });
  });

  test('a timeout ends the command, and the folder and exports carry over', async () => {
    await shell('cd /usr; export word=exported');
    expect(await codeOf(shell('sleep 905; touch ~/late', { timeoutSeconds: 1 }))).toBe('timeout');
    expect((await shell('echo $word $PWD; ls ~/late')).stdout).toBe('exported /usr\n');
    expect(await isRunning(guest, 'sleep 905')).toBe(false);
  });
});

describe('background processes', () => {
  const start = (command, fields = {}) => act(guest, { type: 'process_start', command, ...fields });
  const read = (id, offset = 0) => act(guest, { type: 'process_read', id, offset });

  test('are read piece by piece, listed and stopped', async () => {
    const command = 'trap "echo bye; exit 5" TERM; echo $WORD $PWD >&2; sleep 906 & wait';
    const { id } = await start(command, { cwd: '/usr', env: { WORD: 'é' } });
    await expect.poll(() => read(id)).toMatchObject({ output: 'é /usr\n', running: true, nextOffset: 8 });
    expect((await act(guest, { type: 'process_list' })).processes).toMatchObject([{ id, command }]);
    expect(await act(guest, { type: 'process_stop', id })).toMatchObject({ running: false, exitCode: 5 });
    expect((await read(id, 8)).output).toMatch(/bye\n$/);
    expect(await isRunning(guest, 'sleep 906')).toBe(false);
    expect(await codeOf(read('00000000'))).toBe('not_found');
    expect(await codeOf(start('true', { cwd: 'missing' }))).toBe('not_found');
  });

  test('keep both ends of a long log', async () => {
    const { id } = await start('seq 500000');
    await expect.poll(async () => (await read(id)).exitCode).toBe(0);
    const { output, truncated, nextOffset } = await read(id);
    expect([output.length <= 2 ** 19, truncated]).toEqual([true, true]);
    expect(output).toMatch(/^1\n2\n[\d\n]+\[truncated\][\d\n]+\n500000\n$/);
    expect(await read(id, nextOffset - 7)).toMatchObject({
      output: '500000\n',
      truncated: false,
      nextOffset,
    });
    const wide = await start(`perl -e 'print "a", "🚲" x 200000, "z"'`);
    await expect.poll(async () => (await read(wide.id)).exitCode).toBe(0);
    expect((await read(wide.id)).output.replaceAll(/(🚲)+/gu, '*')).toBe('a*\n[truncated]\n*z');
  });
});

test('killStrays ends the commands of a lost connection and nothing else', async () => {
  const { id } = await act(guest, { type: 'process_start', command: 'sleep 907' });
  await shell('idle=shell');
  await exec('sleep 908 &');
  const old = connect();
  const stray = failure(act(old, { type: 'exec', command: 'sleep 909' }));
  await expect.poll(() => isRunning(guest, 'sleep 909')).toBe(true);
  old.close();
  expect((await stray).code).toBe('guest_unreachable');
  await guest.shell.killStrays();
  await expect.poll(() => isRunning(guest, 'sleep 909')).toBe(false);
  expect(await isRunning(guest, 'sleep 908')).toBe(true);
  expect((await shell('echo $idle')).stdout).toBe('shell\n');
  expect(await act(guest, { type: 'process_read', id })).toMatchObject({ running: true });
});

test('a lost connection fails its command, and the next one connects again', async () => {
  expect(await codeOf(exec('pkill -KILL -U user sshd-session; sleep 910'))).toBe('guest_unreachable');
  expect(await isRunning(guest, 'sleep 910')).toBe(false);
  expect(await codeOf(guest.openPort(9))).toBe('port_closed');
});

test('the shell, background processes and the clock are right after a sleep', async () => {
  const { driver, spec, keys } = rig;
  await shell('plain=awake');
  const { id } = await act(guest, { type: 'process_start', command: 'echo before; sleep 911' });
  await guest.flush();
  guest.close();
  const capture = await driver.capture(spec.id, { keepRunning: false });
  const endpoint = await driver.restore({ ...spec, id: `${spec.id}-woken` }, fillFromCapture(capture));
  guest = new GuestClient(endpoint, keys, { desktop: false, browser: false });
  onTestFinished(() => guest.close());
  await Promise.all([personalise(endpoint, { from: keys, to: keys, hostname: spec.id }), guest.ready()]);
  expect((await shell('echo $plain')).stdout).toBe('awake\n');
  expect(await act(guest, { type: 'process_read', id })).toMatchObject({ output: 'before\n', running: true });
  expect(Math.abs(Number(await sh(guest, 'date +%s')) - Date.now() / 1000)).toBeLessThan(5);
});
