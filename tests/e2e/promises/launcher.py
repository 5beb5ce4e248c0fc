"""Runs `tipoff` in processes forked from one that has imported it, since imports take 0.5 s.

Each has a clock that can be set, and a fuse: SIGKILL just before one of its coming writes.
"""

import gc
import json
import os
import pkgutil
import signal
import sqlite3
import subprocess
import sys
import time
import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from tests.support.waiting import DEADLINE

WRITES = ("INSERT", "REPLACE", "UPDATE", "DELETE", "COMMIT")


class Launcher:
    """The test's end. Processes are children of the other end, and end with it."""

    def __init__(self):
        self._server = subprocess.Popen(
            [sys.executable, "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=Path(__file__).parents[3],
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        )

    def call(self, *request):
        print(json.dumps(request, default=str), file=self._server.stdin, flush=True)
        return json.loads(self._server.stdout.readline())

    def close(self):
        self._server.communicate(timeout=DEADLINE)


class Process:
    def __init__(self, launcher, arguments, stem, clock, fuse=None):
        self._launcher = launcher
        self._out, self._err, self._fuse = (Path(f"{stem}.{it}") for it in ("out", "err", "fuse"))
        self._out.touch()
        self._err.touch()
        self.light_fuse(fuse)
        self._pid = launcher.call("start", arguments, self._out, self._err, clock, self._fuse)

    @property
    def stdout(self):
        return self._out.read_text(encoding="utf-8-sig")

    @property
    def stderr(self):
        return self._err.read_text()

    @property
    def status(self):
        return self._launcher.call("poll", self._pid)

    def light_fuse(self, writes):
        if writes is not None:
            write_whole(self._fuse, writes)

    def send(self, number):
        self._launcher.call("signal", self._pid, number)

    def wait(self, *, or_a_line=False):
        deadline = time.monotonic() + DEADLINE
        while self.status is None and not (or_a_line and "\n" in self.stdout):
            assert time.monotonic() < deadline, self.stderr
            time.sleep(0.005)
        assert "Traceback" not in self.stderr, self.stderr
        return self


def write_whole(path, value):
    path.with_suffix(".new").write_text(str(value))
    path.with_suffix(".new").replace(path)


def _set_clock(offset):
    true_ns = time.time_ns
    time.time_ns = lambda: true_ns() + int(offset.read_text()) * 10**9
    time.time = lambda: time.time_ns() / 10**9


def _fit_fuse(fuse):
    writes, connect = 0, sqlite3.connect

    def count():
        nonlocal writes
        if fuse.exists():
            if writes >= int(fuse.read_text()):
                os.kill(os.getpid(), signal.SIGKILL)
            writes += 1

    def traced(*arguments, **options):
        connection, writing = connect(*arguments, **options), False

        def trace(statement):
            nonlocal writing
            if statement.startswith("BEGIN"):
                writing = "IMMEDIATE" in statement
            elif writing and statement.lstrip().startswith(WRITES):
                count()

        connection.set_trace_callback(trace)
        return connection

    sqlite3.connect = traced
    sys.addaudithook(lambda event, _: event == "os.rename" and count())


def _become(arguments, out, err, clock, fuse):
    status = 1
    try:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(os.open(out, os.O_WRONLY), 1)
        os.dup2(os.open(err, os.O_WRONLY), 2)
        _set_clock(Path(clock))
        _fit_fuse(Path(fuse))
        sys.argv = ["tipoff", *map(str, arguments)]
        import_module("tipoff.cli").main()
    except SystemExit as stop:
        status = stop.code or 0
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status if isinstance(status, int) else 1)


def _warm_up():
    """Do once what every command would."""
    for package in ("peer", "bootstrap", "tipoff.app", "tipoff.cli", "tipoff.files"):
        for module in pkgutil.walk_packages(import_module(package).__path__, f"{package}."):
            with suppress(ImportError):  # An extra that is not installed.
                import_module(module.name)
    for library in ("uvloop", "encodings.idna", "cryptography.hazmat.backends.openssl"):
        import_module(library)
    cli = import_module("tipoff.cli")
    command = import_module("typer.main").get_command(cli.build())
    command.commands["status"].make_context("status", [])
    cli.build = lambda: command
    gc.freeze()


def _serve():
    _warm_up()
    statuses = {}

    def poll(pid):
        if statuses[pid] is None and (ended := os.waitpid(pid, os.WNOHANG))[0]:
            statuses[pid] = os.waitstatus_to_exitcode(ended[1])
        return statuses[pid]

    def send(pid, number):
        if poll(pid) is None:
            os.kill(pid, number)
            if number == signal.SIGSTOP:
                _, status = os.waitpid(pid, os.WUNTRACED)
                if not os.WIFSTOPPED(status):
                    statuses[pid] = os.waitstatus_to_exitcode(status)

    def start(*details):
        pid = os.fork() or _become(*details)
        statuses[pid] = None
        return pid

    try:
        for line in sys.stdin:
            name, *details = json.loads(line)
            reply = {"start": start, "poll": poll, "signal": send}[name](*details)
            print(json.dumps(reply), flush=True)
    finally:
        for pid in statuses:
            send(pid, signal.SIGKILL)


if __name__ == "__main__":
    _serve()
