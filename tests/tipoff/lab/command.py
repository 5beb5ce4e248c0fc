"""Runs `tipoff simulate` in this process, through the same entry point as a shell."""

import io
import json
import shlex
from contextlib import redirect_stderr, redirect_stdout
from unittest.mock import patch

from tipoff.cli import main


def run(options, *more, command="simulate"):
    """The exit status, stdout and stderr. Paths go in `more`, since they may hold spaces."""
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    arguments = ["tipoff", command, *shlex.split(options), *map(str, more)]
    status = 0
    with patch("sys.argv", arguments), redirect_stdout(out), redirect_stderr(err):
        try:
            main()
        except SystemExit as stop:
            status = stop.code
    return status, out.buffer.getvalue().decode(), err.getvalue()


def simulate(options, *more):
    status, out, err = run(f"--jobs 1 --json {options}", *more)
    assert status == 0, err
    return json.loads(out)
