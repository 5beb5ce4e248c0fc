"""What the peers of one process share. An ordinary peer has it to itself."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary

from peer.catalogue import Catalogue
from peer.protocol.catalogue import assemble, digest_of
from peer.protocol.codec import pack
from peer.protocol.identity import Verifier
from peer.protocol.statements import CatalogueManifest
from peer.storage.files import write_atomically
from peer.transport.client import Dialer

PAGES_AT_ONCE = 8


class SharedResources:
    def __init__(self, pages_folder: Path, dialer: Dialer | None = None) -> None:
        self.dialer = dialer or Dialer()
        self._folder = pages_folder
        self._verifiers: dict[bytes, Verifier] = {}
        # By manifest. A peer that starts from an older one must not cost the rest their copy.
        self._in_use: WeakValueDictionary[bytes, Catalogue] = WeakValueDictionary()
        self._loading = asyncio.Lock()

    async def close(self) -> None:
        await self.dialer.close()

    def verifier(self, swarm: bytes) -> Verifier:
        return self._verifiers.setdefault(swarm, Verifier(swarm))

    async def catalogue(
        self, contents: CatalogueManifest, fetch: Callable[[bytes], Awaitable[bytes]]
    ) -> Catalogue:
        """Pages come from disk where they can, and are checked against their names either way."""
        async with self._loading:
            if (catalogue := self._in_use.get(key := pack(contents))) is None:
                pages = await asyncio.to_thread(self._read, contents.pages)
                missing = [digest for digest in contents.pages if digest not in pages]
                for start in range(0, len(missing), PAGES_AT_ONCE):
                    digests = missing[start : start + PAGES_AT_ONCE]
                    fetched = await asyncio.gather(*map(fetch, digests))
                    pages.update(zip(digests, fetched, strict=True))
                    await asyncio.to_thread(self._write, fetched)
                ordered = [pages[digest] for digest in contents.pages]
                catalogue = self._in_use[key] = await asyncio.to_thread(assemble, contents, ordered)
            return catalogue

    def prune(self, contents: CatalogueManifest) -> None:
        """Delete the pages of older versions."""
        current = {digest.hex() for digest in contents.pages}
        for path in self._folder.glob("*.page"):
            if path.stem not in current:
                with suppress(OSError):  # Windows cannot delete a file that a scanner has open.
                    path.unlink()

    def _read(self, digests: list[bytes]) -> dict[bytes, bytes]:
        pages = {}
        for digest in digests:
            with suppress(OSError):
                page = (self._folder / f"{digest.hex()}.page").read_bytes()
                pages[digest_of(page)] = page
        return pages

    def _write(self, pages: list[bytes]) -> None:
        with suppress(OSError):  # On a full disk the catalogue is simply fetched again next time.
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            for page in pages:
                write_atomically(self._folder / f"{digest_of(page).hex()}.page", page)
