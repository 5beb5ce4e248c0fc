"""A catalogue as pages named by their hash, so that a change moves only the pages it touches."""

from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from hashlib import sha256

import numpy as np
from msgspec import Struct

from peer import limits
from peer.catalogue import Catalogue
from peer.errors import Cause, ProtocolError
from peer.protocol.codec import Array, pack, unpack
from peer.protocol.statements import CatalogueManifest


class Page(Struct, array_like=True):
    columns: Array[Array[str]]
    retired: Array[int]
    first_titles: Array[tuple[int, str]] = []
    duplicates: Array[tuple[int, int]] = []


def digest_of(page: bytes) -> bytes:
    return sha256(page).digest()


def paginate(catalogue: Catalogue, version: int) -> tuple[CatalogueManifest, dict[bytes, bytes]]:
    retired, firsts = np.array(sorted(catalogue.retired), np.int64), catalogue.first_titles

    def pages(start: int, stop: int) -> Iterator[bytes]:
        cells = [list(column[start:stop]) for column in catalogue.columns.values()]
        first, last = np.searchsorted(retired, (start, stop))
        renamed = [(at, firsts[at]) for at in range(start, stop) if at in firsts] if firsts else []
        gone = retired[first:last].tolist()
        joined = [(at, catalogue.duplicates[at]) for at in gone if at in catalogue.duplicates]
        page = pack(Page(cells, gone, renamed, joined))
        if len(page) <= limits.PAGE_BYTES or stop - start == 1:
            yield page
        else:
            yield from pages(start, (start + stop) // 2)
            yield from pages((start + stop) // 2, stop)

    by_digest = {
        digest_of(page): page
        for start in range(0, catalogue.size, limits.ARRAY_ITEMS)
        for page in pages(start, min(start + limits.ARRAY_ITEMS, catalogue.size))
    }
    return CatalogueManifest(version, list(catalogue.columns), list(by_digest)), by_digest


def assemble(manifest: CatalogueManifest, pages: Iterable[bytes]) -> Catalogue:
    columns: dict[str, list[str]] = {name: [] for name in manifest.columns}
    retired: set[int] = set()
    first_titles: dict[int, str] = {}
    duplicates: dict[int, int] = {}
    if not {"id", "title"} <= columns.keys():
        raise ProtocolError(Cause.MALFORMED, "a catalogue has ids and titles")
    for digest, data in zip(manifest.pages, pages, strict=True):
        if digest_of(data) != digest:
            raise ProtocolError(Cause.BAD_SIGNATURE, "not the page that was signed")
        page = unpack(data, Page)
        if len(page.columns) != len(columns) or len(set(map(len, page.columns))) != 1:
            raise ProtocolError(Cause.MALFORMED, "a ragged page")
        for column, cells in zip(columns.values(), page.columns, strict=True):
            column += cells
        retired.update(page.retired)
        first_titles.update(page.first_titles)
        duplicates.update(page.duplicates)
        if len(columns["id"]) > limits.PRODUCTS:
            raise ProtocolError(Cause.OVERSIZED, "too many products")
    if not all(0 <= product < len(columns["id"]) for product in (*retired, *duplicates.values())):
        raise ProtocolError(Cause.OUTSIDE_CATALOGUE, "it retires a product that it does not have")
    try:
        TopologicalSorter({each: (kept,) for each, kept in duplicates.items()}).prepare()
    except CycleError:
        raise ProtocolError(Cause.MALFORMED, "a product is merged into itself") from None
    return Catalogue(columns, frozenset(retired.union(duplicates)), first_titles, duplicates)
