"""A judge that runs a program, with each cell of the catalogue kept inside one argument."""

import asyncio
import math
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import PurePath
from typing import IO

from peer.errors import UsageError
from peer.tasks import in_thread
from tipoff.text import CONTROLS
from tipoff.types import Product, Verdict

# `{{name}}` is a literal `{name}`. curl's `%{name}`, a shell's `${name}` and a pattern's `{3}`
# are left alone, as are braces around anything but one word.
_PLACEHOLDER = re.compile(r"\{(\{\w+\})\}|(?<![%$])\{(?!\d+\})(\w+)\}")
# Any program may hand an argument to a shell, so one that reads like code is taken to be code.
_SYNTAX = re.compile(r"""[\s"'`();|<>]""")
# A script may also be a single word. Whatever the program, it then follows an option such as -c.
_COMMAND_OPTION = re.compile(r"(?=.{2,7}$)-[a-zA-Z]*c[a-zA-Z]*|--command")
_CMD_OPTION = re.compile(r"(/\w)*/[ckr]", re.IGNORECASE)
_INTERPRETER = re.compile(r"\w*sh|python[\d.]*")
_PLAIN = re.compile(r"[\w@%+=:,./-]+", re.ASCII)
_PLAIN_ON_WINDOWS = re.compile(r"[\w@+=:./-]+", re.ASCII)  # cmd expands %NAME%.
# `wget -c {url}` is no script. If it were, `&name=value` would still run nothing.
_PLAIN_OR_URL = re.compile(
    r"WORD(\?WORD(&\w+=(WORD)?)*)?".replace("WORD", _PLAIN.pattern), re.ASCII
)
# Many programs read further arguments from `@file`.
_OPTION_MARKS = ("-", "@", "/") if sys.platform == "win32" else ("-", "@")


def flaw_in(cell: str) -> str | None:
    """Why a cell can be neither an argument nor a line of output."""
    if not cell.strip():
        return "is empty"
    return "has a control character" if CONTROLS.search(cell) else None


class Template:
    def __init__(self, command: str | Sequence[str]) -> None:
        self.words = _split(command) if isinstance(command, str) else list(command)
        if not self.words:
            raise UsageError("The probe command is empty. Give one, such as 'curl -fsS {url}'.")
        if _names(self.words[0]):
            raise UsageError("The catalogue may not choose the program. Name the program first.")
        for word in self.words:
            if word.startswith("-") and _names(word.partition("=")[0]):
                raise UsageError(
                    f"In {word!r} the catalogue could choose an option. "
                    "Put a space or = between the option and its placeholder."
                )
        self.columns = tuple(dict.fromkeys(name for word in self.words for name in _names(word)))
        self._permitted = _permitted(self.words)

    def objection(self, row: Mapping[str, str]) -> str | None:
        """Why this row cannot be filled in safely, if it cannot."""
        for place, word in enumerate(self.words):
            permitted = self._permitted.get(place)
            for name in _names(word):
                cell = row[name]
                if flaw := flaw_in(cell):
                    return f"its {name} {flaw}"
                leads = word.lower().startswith(f"{{{name}}}") or permitted
                if leads and cell.lstrip().startswith(_OPTION_MARKS):
                    return f"its {name} would be read as an option"
                if permitted and not permitted.fullmatch(cell):
                    return f"its {name} could be read as code; make it an argument of its own"
        return None

    def fill(self, row: Mapping[str, str]) -> list[str]:
        """In one pass, so that braces in a cell stay as they are."""
        return [
            _PLACEHOLDER.sub(lambda found: found[1] or row[found[2].lower()], word)
            for word in self.words
        ]


def _names(word: str) -> list[str]:
    return [name.lower() for _, name in _PLACEHOLDER.findall(word) if name]


def _split(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if sys.platform == "win32":
        lexer.escape = ""  # A backslash is part of a path there.
    try:
        return list(lexer)
    except ValueError as error:
        raise UsageError(f"Cannot read the probe command: {error}. Check its quotes.") from None


def _permitted(words: Sequence[str]) -> dict[int, re.Pattern[str]]:
    """The places of words that may be source code, and the cells that each can safely take."""
    permitted = {at: _PLAIN for at, word in enumerate(words) if _SYNTAX.search(word)}
    programs = [PurePath(word).name.lower().removesuffix(".exe") for word in words]
    for place, word in enumerate(words):
        rest = range(place + 1, len(words))
        if _COMMAND_OPTION.fullmatch(word):
            operands = (at for at in rest if not _is_option(words[at], words[at - 1]))
            if (script := next(operands, None)) is not None:
                interpreted = any(map(_INTERPRETER.fullmatch, programs[:place]))
                whole = not interpreted and _PLACEHOLDER.fullmatch(words[script])
                permitted.setdefault(script, _PLAIN_OR_URL if whole else _PLAIN)
        powershell = programs[place] in ("powershell", "pwsh")
        if _CMD_OPTION.fullmatch(word) or (powershell and not _runs_file(words[place:])):
            # Windows's shells join all the remaining arguments into one script.
            permitted |= dict.fromkeys(rest, _PLAIN_ON_WINDOWS)
    return permitted


def _is_option(word: str, previous: str) -> bool:
    """Or the value of one, as in `-o pipefail`."""
    return word.startswith(("-", "+")) or bool(re.fullmatch(r"[-+][a-zA-Z]*[oO]", previous))


def _runs_file(words: Sequence[str]) -> bool:
    modes = (word.lower() for word in words if word.lower() in ("-c", "-command", "-f", "-file"))
    return next(modes, "") in ("-f", "-file")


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
