"""What the peers of one process share. An ordinary peer has it to itself."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from weakref import WeakValueDictionary

from peer.catalogue import Catalogue
from peer.protocol.catalogue import assemble
from peer.protocol.codec import pack
from peer.protocol.identity import Verifier
from peer.protocol.statements import CatalogueManifest
from peer.storage.catalogue_cache import CatalogueCache
from peer.transport.client import Dialer

PAGES_AT_ONCE = 8

Fetch = Callable[[bytes], Awaitable[bytes]]


class SharedResources:
    def __init__(self, pages_folder: Path, dialer: Dialer | None = None) -> None:
        self.dialer = dialer or Dialer()
        self.cache = CatalogueCache(pages_folder)
        self._verifiers: dict[bytes, Verifier] = {}
        # By manifest. A peer that starts from an older one must not cost the rest their copy.
        self._in_use: WeakValueDictionary[bytes, Catalogue] = WeakValueDictionary()
        # One for each, or while members add products the latest would wait until it was outdated.
        self._loading: WeakValueDictionary[bytes, asyncio.Lock] = WeakValueDictionary()

    async def close(self) -> None:
        await self.dialer.close()

    def verifier(self, swarm: bytes) -> Verifier:
        return self._verifiers.setdefault(swarm, Verifier(swarm))

    async def catalogue(self, manifest: CatalogueManifest, fetch: Fetch) -> Catalogue:
        loading = self._loading.setdefault(key := pack(manifest), asyncio.Lock())
        async with loading:
            if (catalogue := self._in_use.get(key)) is None:
                whole = await asyncio.to_thread(self.cache.read_whole, manifest)
                catalogue = self._in_use[key] = whole or await self._assemble(manifest, fetch)
            return catalogue

    async def _assemble(self, manifest: CatalogueManifest, fetch: Fetch) -> Catalogue:
        """Pages come from disk where they can, and are checked against their names either way."""
        pages = await asyncio.to_thread(self.cache.read_pages, manifest.pages)
        missing = [digest for digest in manifest.pages if digest not in pages]
        for start in range(0, len(missing), PAGES_AT_ONCE):
            digests = missing[start : start + PAGES_AT_ONCE]
            fetched = await asyncio.gather(*map(fetch, digests))
            pages.update(zip(digests, fetched, strict=True))
            await asyncio.to_thread(self.cache.write_pages, fetched)
        catalogue = await asyncio.to_thread(
            assemble, manifest, [pages[it] for it in manifest.pages]
        )
        await asyncio.to_thread(self.cache.write_whole, manifest, catalogue)
        return catalogue
