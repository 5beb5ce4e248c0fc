"""The catalogue on a member's disk. Any of it may be deleted, and is then fetched or made again.

Pages are kept so that a change fetches only those that it touches. A large catalogue is also kept
whole, in a form that a command can use without decoding and hashing every product.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from zipfile import ZipFile

import numpy as np
from msgspec import Struct, msgpack

from peer.catalogue import LARGE, Catalogue, PackedColumn
from peer.protocol.catalogue import digest_of
from peer.protocol.statements import CatalogueManifest
from peer.storage.files import replacing, write_atomically

# A zip, for the checksums of its members.
WHOLE = "whole.zip"


class _Header(Struct, forbid_unknown_fields=True):
    manifest: CatalogueManifest
    retired: frozenset[int]
    first_titles: dict[int, str]
    duplicates: dict[int, int]
    block_hashes: dict[int, bytes]


class CatalogueCache:
    """A write that fails, as on a full disk, is ignored."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def read_pages(self, digests: Iterable[bytes]) -> dict[bytes, bytes]:
        """By the digest of what was read, so a damaged page counts as missing."""
        pages = {}
        for digest in digests:
            with suppress(OSError):
                page = (self._folder / f"{digest.hex()}.page").read_bytes()
                pages[digest_of(page)] = page
        return pages

    def write_pages(self, pages: Iterable[bytes]) -> None:
        with suppress(OSError):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            for page in pages:
                write_atomically(self._folder / f"{digest_of(page).hex()}.page", page)

    def prune(self, manifest: CatalogueManifest) -> None:
        """Delete the pages of older versions."""
        current = {digest.hex() for digest in manifest.pages}
        for path in self._folder.glob("*.page"):
            if path.stem not in current:
                with suppress(OSError):  # Windows cannot delete a file that a scanner has open.
                    path.unlink()

    def read_whole(self, manifest: CatalogueManifest) -> Catalogue | None:
        """None unless the copy is intact, and of this very manifest."""
        # One wrong bit can name a decompressor, and each of those has exceptions of its own.
        with suppress(Exception), ZipFile(self._folder / WHOLE) as archive:
            header = msgpack.decode(archive.read("header"), type=_Header)
            if header.manifest == manifest:
                columns = {it: _read_column(archive, at) for at, it in enumerate(manifest.columns)}
                whole = Catalogue(columns, header.retired, header.first_titles, header.duplicates)
                whole.block_hashes.update(header.block_hashes)
                return whole
        return None

    def write_whole(self, manifest: CatalogueManifest, catalogue: Catalogue) -> None:
        if catalogue.size < LARGE:
            return
        catalogue.prefix()
        changes = catalogue.retired, dict(catalogue.first_titles), dict(catalogue.duplicates)
        header = _Header(manifest, *changes, catalogue.block_hashes)
        with suppress(OSError, ValueError):  # The second is for a cell that cannot be packed.
            for abandoned in self._folder.glob(f".{WHOLE}.*"):  # By a process that was killed.
                abandoned.unlink()
            with replacing(self._folder / WHOLE) as partial, ZipFile(partial, "w") as archive:
                archive.writestr("header", msgpack.encode(header))
                for number, name in enumerate(manifest.columns):
                    _write_column(archive, number, catalogue.columns[name])


def _read_column(archive: ZipFile, number: int) -> PackedColumn:
    nuls = np.frombuffer(archive.read(f"{number}.nuls"), np.int64)
    return PackedColumn(archive.read(f"{number}.cells"), nuls.data)


def _write_column(archive: ZipFile, number: int, cells: Sequence[str]) -> None:
    data = "\0".join(("", *cells, "")).encode()
    nuls = np.flatnonzero(np.frombuffer(data, np.uint8) == 0)
    if len(nuls) != len(cells) + 1:
        raise ValueError("a cell has a NUL in it")
    archive.writestr(f"{number}.cells", data)
    archive.writestr(f"{number}.nuls", nuls.astype(np.int64).tobytes())
