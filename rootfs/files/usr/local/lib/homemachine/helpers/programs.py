"""The daemon's programs, on pipes or on a terminal."""

import base64
import collections
import contextlib
import fcntl
import os
import re
import select
import shlex
import signal
import struct
import subprocess
import termios
import threading
import time

import feeds
from accounts import find_account, resolve
from protocol import Refusal

MAX_RUNNING = 100
MAX_ENDED = 20
CHUNK = 64 << 10
INPUT_SECONDS = 30
# What was written to a terminal takes a moment to reach its other end.
DRAIN_SECONDS = 0.05
# Inherited by all that a program starts, which is how `descendants` finds those that have left it.
MARK = "HOMEMACHINE_SCOPE"

scope = ""
running = {}
# The newest terminals that have ended, since a quick one is gone before its reader comes.
ended = collections.deque(maxlen=MAX_ENDED)


def environment_of(account, given):
    with open("/etc/environment") as file:
        usual = dict(re.findall(r"^(\w+)=(.*)$", file.read(), re.MULTILINE))
    own = {"HOME": account.pw_dir, "USER": account.pw_name, "LOGNAME": account.pw_name, "SHELL": "/bin/bash"}
    # A login's profile sets variables of its own, and then these again.
    exports = [f"export {name}={shlex.quote(value)}" for name, value in given.items() if name.isidentifier()]
    return {**usual, **own, **given, "HOMEMACHINE_EXPORTS": "\n".join(exports), MARK: scope}


def credentials_of(account):
    if account.pw_uid == os.geteuid():
        return {}
    groups = os.getgrouplist(account.pw_name, account.pw_gid)
    return {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": groups}


def set_size(terminal, size):
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HHHH", size["rows"], size["columns"], 0, 0))


class Program:
    def __init__(self, command, size, has_input, **options):
        self.feed = feeds.Feed()
        self.writing = threading.Lock()
        self.terminal = self.input = None
        self.is_killed = False
        self.files = contextlib.ExitStack()
        self.command, self.size, self.has_input, self.options = command, size, has_input, options

    def own(self, fd, mode):
        return self.files.enter_context(open(fd, mode, buffering=0))

    def spawn(self, account):
        if self.size:
            master, slave = (self.own(fd, "r+b") for fd in os.openpty())
            os.fchown(slave.fileno(), account.pw_uid, -1)
            set_size(master, self.size)
            command = ["/usr/bin/setsid", "--ctty", *self.command]
            self.process = subprocess.Popen(command, stdin=slave, stdout=slave, stderr=slave, **self.options)
            self.terminal = self.input = master
            self.outputs = {master: "terminal"}
        else:
            streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            streams["stdin"] = subprocess.PIPE if self.has_input else subprocess.DEVNULL
            self.process = subprocess.Popen(self.command, bufsize=0, start_new_session=True, **streams, **self.options)
            self.files.enter_context(self.process)
            self.input = self.process.stdin
            self.outputs = {self.process.stdout: "stdout", self.process.stderr: "stderr"}
        if self.input:
            os.set_blocking(self.input.fileno(), False)

    def pump(self, exited, deadline):
        """Until the program has exited and its pipes are closed. Says whether it ran out of time."""
        timed_out = False
        poll = select.poll()
        files = {file.fileno(): file for file in [exited, *self.outputs]}
        for fd in files:
            poll.register(fd, select.POLLIN)
        while files:
            is_draining = self.terminal and exited.fileno() not in files
            seconds = DRAIN_SECONDS if is_draining else deadline and max(deadline - time.monotonic(), 0)
            ready = poll.poll(None if seconds is None else seconds * 1000)
            if is_draining and not ready:
                break
            if deadline and time.monotonic() >= deadline:
                deadline, timed_out = None, self.process.returncode is None
                self.process.kill()
            for fd, _ in ready:
                chunk = files[fd].read(CHUNK)
                if chunk:
                    data = base64.b64encode(chunk).decode()
                    self.feed.push({"type": "output", "stream": self.outputs[files[fd]], "data": data}, len(data))
                elif chunk is not None:
                    poll.unregister(fd)
                    del files[fd]
        return timed_out

    def watch(self, seconds):
        exited, told = os.pipe()
        threading.Thread(target=lambda: (self.process.wait(), os.close(told)), daemon=True).start()
        with self.files:
            timed_out = self.pump(self.own(exited, "rb"), time.monotonic() + seconds if seconds else None)
        code = self.process.returncode
        if self.terminal:
            ended.append(self)
        del running[self.process.pid]
        end = {"exitCode": code} if code >= 0 else {"signal": -code}
        self.feed.push({"type": "exit", **end, "timedOut": timed_out}, is_last=True)


def start(command, env=None, sharedEnv=None, cwd=None, user=None, size=None, stdin=False, tag=None, timeoutSeconds=0):
    if len(running) >= MAX_RUNNING:
        raise Refusal("too_many_processes", f"{MAX_RUNNING} programs are running already")
    account = find_account(user)
    folder = resolve(cwd or ".", account)
    if not os.path.isdir(folder):
        raise Refusal("invalid_path", f"There is no folder {folder}")
    environment = environment_of(account, {**(sharedEnv or {}), **(env or {})})
    program = Program(command, size, stdin, cwd=folder, env=environment, **credentials_of(account))
    program.facts = {"command": command, "env": env or {}, "cwd": cwd, "tag": tag, "isTerminal": bool(size)}
    following = program.feed.follow()
    try:
        program.spawn(account)
    except OSError as error:
        feeds.leave(following["reader"])
        program.files.close()
        raise Refusal("start_failed", f"{command[0]} could not be started: {error.strerror}") from None
    running[program.process.pid] = program
    threading.Thread(target=program.watch, args=(timeoutSeconds,), daemon=True).start()
    return {"pid": program.process.pid, **following}


def living():
    """A killed program stays in `running` until its pipes close, and its children may hold them open."""
    return [(pid, program) for pid, program in list(running.items()) if not program.is_killed]


def find(pid=None, tag=None):
    for found, program in living():
        if found == pid or (tag and program.facts["tag"] == tag):
            return program
    raise Refusal("not_found", f"There is no program {pid or tag}")


def listing():
    return {"programs": [{"pid": pid, **program.facts} for pid, program in living()]}


def attach(offset=None, **which):
    """Without an offset it follows what is yet to come, so the program must be running."""
    readable = [] if offset is None else [*running.values(), *reversed(ended)]
    program = next((one for one in readable if one.process.pid == which.get("pid")), None) or find(**which)
    return {"pid": program.process.pid, **program.feed.follow(offset)}


def write(data, **which):
    program, left = find(**which), memoryview(base64.b64decode(data))
    deadline = time.monotonic() + INPUT_SECONDS
    with program.writing:
        if not program.input or program.input.closed:
            raise Refusal("bad_request", "The program's input is closed, or it was started without one")
        poll = select.poll()
        poll.register(program.input, select.POLLOUT)
        while left := left[program.input.write(left) or 0 :]:
            if not poll.poll(max(deadline - time.monotonic(), 0) * 1000):
                raise Refusal("io_error", f"The program did not read {len(left)} bytes within {INPUT_SECONDS} s")
    return {}


def close_input(**which):
    program = find(**which)
    if program.terminal:
        raise Refusal("bad_request", "A terminal's input cannot be closed. Send it Ctrl-D")
    with program.writing:
        if program.input:
            program.input.close()
    return {}


def resize(size, **which):
    program = find(**which)
    if not program.terminal:
        raise Refusal("bad_request", "The program has no terminal")
    set_size(program.terminal, size)
    return {}


def send_signal(name, **which):
    program = find(**which)
    program.process.send_signal(signal.Signals[name])
    if name == "SIGKILL":
        program.is_killed = True
        with contextlib.suppress(subprocess.TimeoutExpired):
            program.process.wait(1)
    return {}


def descendants():
    """The ids of this scope's living processes, oldest first."""
    mark, found = f"{MARK}={scope}".encode(), []
    for pid in sorted(int(name) for name in os.listdir("/proc") if name.isdigit()):
        with contextlib.suppress(OSError), open(f"/proc/{pid}/stat", "rb") as file:
            state, _, _, session = file.read().rpartition(b") ")[2].split()[:4]
            if state == b"Z":
                continue
            if int(session) not in running:
                with open(f"/proc/{pid}/environ", "rb") as variables:
                    if mark not in variables.read().split(b"\0"):
                        continue
            found.append(pid)
    return found
