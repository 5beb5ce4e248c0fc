"""A judge that runs a program."""

import asyncio
import math
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import IO

from peer.errors import UsageError
from tipoff.template import Template
from tipoff.threads import in_thread
from tipoff.verdicts import Product, Verdict

# Only the last line of output is of use, and a probe may download a whole file.
TAIL_BYTES = 4096
READ_BYTES = 64 * 1024
DETAIL_CHARS = 200
# A child that left the process group can hold the pipes open for ever.
DRAIN_SECONDS = 1.0


class Command:
    """Runs `command` with no shell, and with `{column}` replaced. Exit status 0 is good.

    With `measures`, the last line that it prints is the product's cost.
    """

    def __init__(self, command: str | Sequence[str], *, measures: bool = False) -> None:
        self.template = Template(command)
        self._measures = measures
        program = self.template.words[0]
        found = shutil.which(program)
        if found is None:
            raise _cannot_start(program, "it is not there, or not executable")
        if sys.platform == "win32" and found.lower().endswith((".bat", ".cmd")):
            raise UsageError(f"Windows would run {program} in a shell. Use a program instead.")

    async def __call__(self, product: Product) -> Verdict:
        """When it is cancelled, the program and its children end with it."""
        if objection := self.template.objection(product.columns):
            raise UsageError(f"Cannot probe {product.id!r}: {objection}.")
        process = self._start(self.template.fill(product.columns))
        output, errors = bytearray(), bytearray()
        try:
            reading = [
                in_thread(partial(_keep_tail, pipe, tail))
                for pipe, tail in ((process.stdout, output), (process.stderr, errors))
                if pipe
            ]
            status = await in_thread(process.wait)
        finally:
            _end_group(process)
        await asyncio.wait(reading, timeout=DRAIN_SECONDS)
        if status == 0:
            return Verdict(True, cost=_number(_last_line(output)))
        return Verdict(False, detail=_last_line(errors)[:DETAIL_CHARS] or f"exit status {status}")

    def _start(self, arguments: list[str]) -> subprocess.Popen[bytes]:
        try:
            return subprocess.Popen(
                arguments,
                bufsize=0,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE if self._measures else subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                env=_environment(),
                start_new_session=True,
            )
        except OSError as error:
            raise _cannot_start(arguments[0], (error.strerror or str(error)).lower()) from None


def _environment() -> dict[str, str]:
    """Tipoff's variables hold the invite and the store's password."""
    return {
        name: value
        for name, value in os.environ.items()
        if name == "TIPOFF_HOME" or not name.startswith("TIPOFF_")
    }


def _cannot_start(program: str, why: str) -> UsageError:
    return UsageError(f"Cannot start the probe {program!r}: {why}. Check the probe command.")


def _end_group(process: subprocess.Popen[bytes]) -> None:
    if sys.platform != "win32":
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    elif process.poll() is None:
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
    with suppress(subprocess.TimeoutExpired):
        process.wait(DRAIN_SECONDS)


def _keep_tail(pipe: IO[bytes], tail: bytearray) -> None:
    with pipe:
        while chunk := pipe.read(READ_BYTES):
            tail[:] = (tail + chunk)[-TAIL_BYTES:]


def _last_line(tail: bytearray) -> str:
    return bytes(tail).decode(errors="replace").strip().rpartition("\n")[2].strip()


def _number(text: str) -> float | None:
    with suppress(ValueError):
        if 0 <= (number := float(text)) < math.inf:
            return number
    return None
