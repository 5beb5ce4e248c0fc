"""What outlives an import: rows that wait for their product, and products not to bring back."""

import sqlite3
import time
from collections.abc import Iterable, Sequence

import msgspec
from msgspec.structs import replace

from peer.errors import TipoffError
from peer.node import Node
from peer.protocol.statements import content_digest
from peer.rating import Rating
from tipoff.app.lookup import Lookup
from tipoff.app.merge import as_private_as, match
from tipoff.files.exports import Matcher, Row
from tipoff.files.tables.limits import EXPORT_ROWS

# All are matched again whenever the catalogue changes, and an export must be able to hold them.
WAITING_ROWS = EXPORT_ROWS

_ROW = msgspec.msgpack.Decoder(Row)


class Backlog:
    def __init__(self, node: Node, lookup: Lookup) -> None:
        self._node = node
        self._lookup = lookup
        self._empty = False  # Known to be, which spares most peers a query at every change.

    async def rows(self) -> list[Row]:
        query = "SELECT row FROM unmatched ORDER BY rowid"
        return await self._node.log.database.read(
            lambda db: [_ROW.decode(row) for (row,) in db.execute(query)]
        )

    async def keep(self, rows: Sequence[Row]) -> None:
        """Each replaces an earlier row for the same work, but stays private if that was."""

        def store(db: sqlite3.Connection) -> None:
            for row in rows:
                key, kept = row.key, row
                if old := db.execute("SELECT row FROM unmatched WHERE key = ?", (key,)).fetchone():
                    earlier = _ROW.decode(old[0])
                    kept = replace(row, rating=as_private_as(earlier.rating, row.rating))
                    if kept == earlier:
                        continue
                encoded = msgspec.msgpack.encode(kept)
                db.execute("REPLACE INTO unmatched VALUES (?, ?)", (key, encoded))
            if db.execute("SELECT count(*) FROM unmatched").fetchone()[0] > WAITING_ROWS:
                raise TipoffError(
                    f"More than {WAITING_ROWS:,} unmatched rows would be waiting. "
                    "Drop the earlier ones with `tipoff forget --unmatched`."
                )

        if rows:
            self._empty = False
            await self._node.log.database.write(store)

    async def drop(self, rows: Iterable[Row]) -> None:
        keys = ((row.key,) for row in rows)
        await self._node.log.database.write(
            lambda db: db.executemany("DELETE FROM unmatched WHERE key = ?", keys)
        )

    def forgotten(self) -> set[int]:
        catalogue, ids = self._node.history.catalogue, self._node.log.state.get("forgotten", ())
        return {catalogue.index[it] for it in ids if it in catalogue.index}

    async def note_forgotten(self, product_id: str) -> None:
        log = self._node.log
        await log.save(forgotten=log.state.get("forgotten", set()) | {product_id})

    def mark(self) -> bytes:
        """Names the catalogue. Its prefix is there because it is adopted before it is saved."""
        prefix = self._node.history.catalogue.prefix()
        return prefix.digest + content_digest(self._node.log.state.get("contents", b""))

    async def settle(self) -> None:
        """Rate the waiting rows' products that the catalogue has gained since the last try."""
        if self._empty or self._node.log.database.read_only:
            return
        log = self._node.log
        async with log.editing:
            query = "SELECT 1 FROM unmatched LIMIT 1"
            self._empty = not await log.database.read(lambda db: db.execute(query).fetchone())
            if self._empty or (mark := self.mark()) == log.state.get("matched"):
                return
            rows, forgotten = await self.rows(), self.forgotten()
            held = dict(log.history.ratings)
            ratings, done = await self._lookup.run(
                lambda matcher: _arrivals(matcher, rows, held, forgotten)
            )
            if ratings:
                unapproved = log.state.get("unmatched_unapproved", False)
                await log.record(ratings, time.time(), unapproved=unapproved)
            await self.drop(done)
            await log.save(matched=mark)


def _arrivals(
    matcher: Matcher, rows: Sequence[Row], held: dict[int, Rating], forgotten: set[int]
) -> tuple[dict[int, Rating], list[Row]]:
    """The new ratings, and the rows that need wait no longer.

    A row that disagrees with its product's rating goes on waiting: it may be a namesake that
    lost the product to a better fit when it was imported.
    """
    ratings, unmatched = match(matcher, rows)
    new = {at: it for at, it in ratings.items() if at not in held and at not in forgotten}
    left = set(unmatched)
    placed = ((row, matcher.match(row)) for row in rows if row not in left)
    return new, [
        row for row, at in placed if at is not None and (at in new or held.get(at) == row.rating)
    ]
