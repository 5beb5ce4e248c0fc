"""Writes a file whole or not at all."""

import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields an empty file that only its owner can read. On success it takes `path`'s place."""
    if path.exists() and not path.is_file():  # A pipe or a device, such as /dev/stdout.
        yield path
        return
    path = path.resolve()  # A symbolic link stays one.
    partial = path.with_name(f".{path.name[:64]}.{secrets.token_hex(4)}.partial")
    try:
        partial.touch(mode=0o600, exist_ok=False)
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
        sync_folder(path.parent)
    finally:
        with suppress(OSError):
            partial.unlink()


def write_atomically(path: Path, data: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(data)


def sync_folder(folder: Path) -> None:
    """Make a rename last through a power cut, where the file system offers that."""
    if sys.platform != "win32":
        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
