"""Registers cases, runs them as TAP, and starts the programs under test."""

import itertools
import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path
from typing import Any

SOURCE_ROOT = Path(__file__).resolve().parents[2]
BUILD_ROOT = Path(os.environ["TEST_BUILD_ROOT"])
TESTPMD = BUILD_ROOT / "apps/testpmd/weft-testpmd"
INFO = BUILD_ROOT / "apps/info/weft-info"
DRIVERS = ("shm", "tcp")
ONE_SIDED_MODES = ("write", "read")
MODES = ("pingpong", "txonly", *ONE_SIDED_MODES)
POLL_MODES = ("adaptive", "busy", "manual")
# Variables of the user's, and of any launcher that has started the tests themselves.
FOREIGN = (
    "WEFT_",
    "XDG_",
    "RANK",
    "TORCHELASTIC_",
    "PMI",
    "OMPI_",
    "SLURM_",
    "JOB_",
    "KUBERNETES_",
)
# Only a hang takes this long.
PATIENCE_SECONDS = 60

cases: list[Any] = []
processes: list["Process"] = []
scratch_space = tempfile.TemporaryDirectory(prefix="weft-test-")
SCRATCH = Path(scratch_space.name)
RUNTIME = SCRATCH


def case(*axes):
    """Register a function as one case for each combination of one value from each axis."""

    def register(function):
        cases.extend((function, values) for values in itertools.product(*axes))
        return function

    return register


def eventually(condition, what):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result


class Process:
    """A program in its own process group. Keyword arguments join a clean environment."""

    stdin = subprocess.DEVNULL

    def __init__(self, *command, **settings):
        self.command = [str(word) for word in command]
        self.settings = {name: str(value) for name, value in settings.items()}
        self.logs = Path(tempfile.mkdtemp(dir=SCRATCH))
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(FOREIGN)}
        isolated = {
            "HOME": str(SCRATCH),
            "RUNTIME_DIRECTORY": str(RUNTIME),
            "WEFT_TCP_INTERFACES": "lo",
        }
        with (self.logs / "out").open("w") as out, (self.logs / "err").open("w") as err:
            self.popen = subprocess.Popen(
                self.command,
                env=inherited | isolated | self.settings,
                stdin=self.stdin,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        self.pid = self.popen.pid
        processes.append(self)

    @property
    def stdout(self):
        return (self.logs / "out").read_text(errors="replace")

    @property
    def stderr(self):
        return (self.logs / "err").read_text(errors="replace")

    def is_running(self):
        return self.popen.poll() is None

    def await_stderr(self, pattern):
        def found():
            running = self.is_running()
            match = re.search(pattern, self.stderr)
            assert match or running, f"ended without printing {pattern!r}"
            return match

        return eventually(found, repr(pattern))

    def finish(self, status=0):
        actual = self.popen.wait(PATIENCE_SECONDS)
        assert actual == status, f"exit status {actual}, not {status}"
        return self

    def report(self, status=0):
        """The one JSON object that must make up all of standard output."""
        return json.loads(self.finish(status).stdout)

    def kill(self):
        if self.is_running():
            os.killpg(self.pid, signal.SIGKILL)
            self.popen.wait()

    def describe(self):
        settings = [f"{name}={value}" for name, value in self.settings.items()]
        command = " ".join(settings + self.command)
        return f"$ {command}\n{self.stdout[-2000:]}{self.stderr[-4000:]}"


class Piped(Process):
    """weft-testpmd with -i, which takes its commands from a pipe."""

    stdin = subprocess.PIPE

    def say(self, line):
        assert self.popen.stdin
        self.popen.stdin.write(f"{line}\n".encode())
        self.popen.stdin.flush()

    def ask(self, line):
        """Return a command's output, whose end another command's marks."""
        start = len(self.stdout)
        self.say(f"{line}\nshow fwd stats all")
        return eventually(
            lambda: self.stdout[start:].rpartition("All runs so far")[1] and self.stdout[start:],
            f"the end of {line!r}",
        )


def testpmd(arguments, **settings):
    return Process(TESTPMD, *arguments.split(), **settings)


def listen(arguments="", **settings):
    """Start a listener on a free port, and return it with its address."""
    listener = testpmd(f"--listen 127.0.0.1:0 --json {arguments}", **settings)
    return listener, listener.await_stderr(r"listening on (\S+)\n")[1]


def await_traffic(process):
    """Wait until a run with --json and --stats-period has moved a message."""
    process.await_stderr(r" [1-9]\d* messages")


def reserve_port():
    """Return a socket that keeps a port from others until one listens there, and its address."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder, f"127.0.0.1:{holder.getsockname()[1]}"


def shell(script):
    subprocess.run(["sh", "-ec", script], check=True)


def enter_own_network():
    """Start again in new namespaces, which leaves the host's interfaces and /run/netns alone."""
    if os.environ.get("TEST_HAS_OWN_NETWORK"):
        return
    unshare = ["unshare", "--net", "--mount", *([] if os.geteuid() == 0 else ["--map-root-user"])]
    if subprocess.run([*unshare, "true"], check=False).returncode:
        print("1..0 # SKIP the kernel refuses a network namespace")
        sys.exit()
    os.environ["TEST_HAS_OWN_NETWORK"] = "1"
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    start = 'mount -t tmpfs run /run && exec "$@"'
    os.execvp("unshare", [*unshare, "sh", "-c", start, "sh", sys.executable, *sys.argv])


def run_case(function, values):
    """Return what went wrong, or an empty text."""
    try:
        function(*values)
        return ""
    except Exception:
        return traceback.format_exc() + "\n".join(process.describe() for process in processes)
    finally:
        while processes:
            processes.pop().kill()


def name_case(function, values):
    """TAP takes one line, in which # begins a directive."""
    return re.sub(r"[^ -~]|#", "?", " ".join([function.__name__, *map(str, values)]))[:200]


def main():
    """Run every case, or those whose names contain the first argument."""
    assert __debug__, "the cases need assert statements"
    # Unwinding ends the processes of the current case when meson's timeout strikes.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    named = [(name_case(f, values), f, values) for f, values in cases]
    chosen = [entry for entry in named if "".join(sys.argv[1:2]) in entry[0]]
    print(f"1..{len(chosen)}")
    for number, (name, function, values) in enumerate(chosen, 1):
        problem = run_case(function, values)
        print(f"{'not ok' if problem else 'ok'} {number} - {name}", flush=True)
        if problem:
            print(f"--- {name}\n{problem}", file=sys.stderr)
    scratch_space.cleanup()
