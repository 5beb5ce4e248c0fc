"""Runs `tipoff` as a user would."""

import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

from tests.support.waiting import DEADLINE, wait_until

TIPOFF = [sys.executable, "-m", "tipoff"]


class Running:
    """A command that keeps running. Its output goes to files, so that it never blocks."""

    def __init__(self, command, stem, **options):
        self._out, self._err = Path(f"{stem}.out"), Path(f"{stem}.err")
        with self._out.open("wb") as out, self._err.open("wb") as err:
            options.setdefault("stdin", subprocess.DEVNULL)
            self.process = subprocess.Popen(
                command, stdout=out, stderr=err, start_new_session=True, **options
            )

    @property
    def stdout(self):
        return self._out.read_text()

    @property
    def stderr(self):
        return self._err.read_text()

    def line(self, containing=""):
        """Wait for a whole line of stdout with this in it."""

        def printed():
            alive = self.process.poll() is None
            lines = [line for line in self.stdout.split("\n")[:-1] if containing in line]
            assert lines or alive, self.stderr
            return lines

        return wait_until(printed)[0]

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(DEADLINE)

    def close(self):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        if self.process.stdin:
            self.process.stdin.close()


class Processes(ExitStack):
    """Homes are named by folders under the test's own, which is also the working folder."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self._started = 0
        self.callback(self._kill_background_peers)

    def run(self, *arguments, status=0, input="", env=None, prefix=()):
        done = subprocess.run(
            [*prefix, *TIPOFF, *map(str, arguments)],
            input=input,
            capture_output=True,
            text=True,
            timeout=DEADLINE * 2,
            cwd=self.folder,
            env=os.environ | (env or {}),
        )
        assert status in (None, done.returncode), done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)

    def start(self, *arguments, env=None, prefix=(), **options):
        self._started += 1
        running = Running(
            [*prefix, *TIPOFF, *map(str, arguments)],
            self.folder / f"{arguments[0]}-{self._started}",
            cwd=self.folder,
            env=os.environ | (env or {}),
            **options,
        )
        self.callback(running.close)
        return running

    def tracker(self, *arguments, listen="127.0.0.1:0", home="tracker", **options):
        arguments = ("--listen", listen, "--home", home, "--json", *arguments)
        tracker = self.start("tracker", *arguments, **options)
        tracker.invite = json.loads(tracker.line())["invite"]
        return tracker

    def invite(self, *arguments, home="tracker"):
        return self.run("invite", "--home", home, *arguments).stdout.strip()

    def join(self, home, *arguments, **options):
        peer = self.start("join", "--home", home, *arguments, **options)
        peer.line("Joined")
        return peer

    def _kill_background_peers(self):
        for log in self.folder.rglob("peer.log"):
            with suppress(OSError):
                os.kill(
                    json.loads(log.with_name("control.json").read_text())["pid"], signal.SIGKILL
                )
