"""A club's members add to its catalogue, and the owner can see and undo what each has added.

The record of who added what is stored with each version of the catalogue, and no member gets it.
"""

import asyncio
import time
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import replace
from typing import Protocol

from msgspec import Struct, msgpack

from bootstrap import limits
from bootstrap.admin import Admin
from bootstrap.catalogue import ADDED, UNDONE, read_undone
from bootstrap.store.base import Store
from peer.catalogue import Catalogue, ProductName
from peer.errors import RemoteRefusal, TipoffError
from peer.storage.database import StorageError


class Editor(Protocol):
    """Knows whether two rows are one work, and which cells a member may write."""

    def add(
        self, cells: Mapping[str, str], reinstatable: Container[str]
    ) -> tuple[int, dict[str, str]] | None: ...

    def catalogue(self) -> Catalogue: ...


EditorFactory = Callable[[Catalogue], Editor]


class Addition(Struct, array_like=True, frozen=True):
    product: ProductName
    cells: dict[str, str]  # Those that the member wrote.
    at: int

    @property
    def is_new(self) -> bool:
        """If not, the member only filled in a product that was there."""
        return "id" in self.cells


class Club:
    def __init__(self, admin: Admin, editor: EditorFactory) -> None:
        self._admin = admin
        self._new_editor = editor
        # Its indexes are slow to build, so it is kept while nobody else changes the catalogue.
        self._held: tuple[bytes, int, Editor] | None = None
        self._lock = asyncio.Lock()

    async def add(self, member: bytes, rows: Sequence[Mapping[str, str]]) -> None:
        """Up to the quota. Another replica may get in first, and then it is done over."""
        async with self._lock:
            while not await self._try_to_add(member, rows):
                pass

    async def _try_to_add(self, member: bytes, rows: Sequence[Mapping[str, str]]) -> bool:
        admin, held, self._held = self._admin, self._held, None
        _, signed = await admin.manifest()
        if held is None or held[0] != signed:
            version, catalogue = await admin.catalogue()
            held = signed, version, await asyncio.to_thread(self._new_editor, catalogue)
        _, version, editor = held
        own, undone = await additions_of(admin.store, member), await read_undone(admin.store)
        if len(own) >= limits.ADDITIONS_PER_MEMBER:
            self._held = held
            raise RemoteRefusal("quota_reached")
        others = {product_id for product_id, whose in undone.items() if whose != member}

        def edit() -> tuple[Catalogue, bool] | None:
            made, room = [], limits.ADDITIONS_PER_MEMBER - len(own)
            for row in rows:
                if change := editor.add(row, others):
                    made.append(change)
                if full := len(made) == room and row is not rows[-1]:
                    break
            if not made:
                return None
            after, now = editor.catalogue(), int(time.time())
            own.extend(Addition(after.name(product), cells, now) for product, cells in made)
            return after, full

        try:
            if (edited := await asyncio.to_thread(edit)) is None:
                self._held = held
                return True
            returned = {it.product.id for it in own if it.is_new}
            still = {each: whose for each, whose in undone.items() if each not in returned}
            settings = {_setting(member): msgpack.encode(own), UNDONE: msgpack.encode(still)}
            if not await admin.publish(version, edited[0], settings):
                return False
        except StorageError:
            raise
        except TipoffError:
            raise RemoteRefusal("catalogue_full") from None
        manifest, signed = await admin.manifest()
        if manifest.version == version + 1:
            self._held = signed, manifest.version, editor
        if edited[1]:
            raise RemoteRefusal("quota_reached")
        return True


async def additions_of(store: Store, member: bytes) -> list[Addition]:
    """Oldest first."""
    packed = await store.setting(_setting(member))
    return msgpack.decode(packed, type=list[Addition]) if packed else []


async def undo_additions(admin: Admin, member: bytes) -> list[Addition]:
    """Retire what the member added, and clear what it filled in. Returns what was undone.

    The product comes back if another member adds it, so it loses the cells that may be false.
    """
    while True:
        version, before = await admin.catalogue()
        additions, undone = await additions_of(admin.store, member), await read_undone(admin.store)
        if not additions:
            return []
        columns = {name: list(cells) for name, cells in before.columns.items()}
        retired, merged_into = set(before.retired), set(before.duplicates.values())
        done = []
        for addition in additions:
            product = before.find(addition.product)
            if product is None or (addition.is_new and product in merged_into):
                continue  # The owner has chosen to keep it.
            done.append(addition)
            naming = ("id", "title", "year", "author") if addition.is_new else ()
            for name, cell in addition.cells.items():
                if name not in naming and name in columns and columns[name][product] == cell:
                    columns[name][product] = ""
            if addition.is_new and product not in retired:
                retired.add(product)
                undone[addition.product.id] = member
        after = replace(before, columns=columns, retired=frozenset(retired))
        settings = {_setting(member): b"", UNDONE: msgpack.encode(undone)}
        if await admin.publish(version, after, settings):
            return done


def _setting(member: bytes) -> str:
    return ADDED + member.hex()
