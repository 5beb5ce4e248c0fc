"""What the tracker remembers of its `--catalog` file from one start to the next."""

from typing import Self

from msgspec import Struct, msgpack

from bootstrap.store import Store

CHECKSUM, ROWS = SETTINGS = "loaded", "loaded rows"


class Rows(Struct, array_like=True):
    ids: set[str] = set()
    removed: set[str] = set()  # Retired only because their rows went, so they return with them.

    @classmethod
    async def read(cls, store: Store) -> Self | None:
        packed = await store.setting(ROWS)
        return msgpack.decode(packed, type=cls) if packed else None

    async def write(self, store: Store) -> None:
        await store.set_setting(ROWS, msgpack.encode(self))
