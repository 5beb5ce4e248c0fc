"""Reads and writes the terminal. Results go to stdout, and other people's text stays text."""

import io
import os
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from tipoff.text import CONTROLS


def plain(text: object) -> str:
    """One line with no control characters, so that a title cannot drive the terminal."""
    return CONTROLS.sub(" ", str(text))


def say(text: str) -> None:
    print(plain(text), flush=True)


def note(text: str) -> None:
    print(plain(text), file=sys.stderr, flush=True)


def say_json(value: object) -> None:
    import msgspec

    sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")
    sys.stdout.flush()


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns that are never wrapped or cut, so that they can be piped and searched."""
    from rich.cells import cell_len

    lines = [[plain(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = zip(line, widths, strict=True)
        print("  ".join(cell + " " * (width - cell_len(cell)) for cell, width in cells).rstrip())
    sys.stdout.flush()


LINE_BYTES = 4096


async def ask(question: str) -> str | None:
    """The line typed, trimmed, or None at the end of input."""
    from peer.tasks import in_thread

    print(question, end="", file=sys.stderr, flush=True)
    line = b""
    try:
        line = await in_thread(_read_line)
    finally:  # After Ctrl-C too, or the shell's prompt would follow the question.
        if not (line and os.isatty(0)):
            print(file=sys.stderr)
    return line.decode(errors="replace").strip() if line else None


def _read_line() -> bytes:
    # Unbuffered, because a thread left waiting in `sys.stdin` would abort Python's exit.
    with suppress(OSError), open(0, "rb", buffering=0, closefd=False) as stdin:
        line = rest = stdin.readline(LINE_BYTES)
        while len(rest) == LINE_BYTES and not rest.endswith(b"\n"):
            rest = stdin.readline(LINE_BYTES)  # Or it would answer the next question.
        return line
    return b""


def prepare_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        stream = getattr(sys, name)
        if stream is None:
            # It was closed. The event loop would be given its number, and abort on closing that.
            setattr(sys, name, Path(os.devnull).open(mode, encoding="utf-8"))  # noqa: SIM115
        elif mode == "w" and isinstance(stream, io.TextIOWrapper):
            # Titles come in any script, and a pipe on Windows or in an old locale does not.
            stream.reconfigure(errors="backslashreplace")
