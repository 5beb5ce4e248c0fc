"""Reconciles imported rows with a log, now or when the catalogue gains their products.

An import never undoes a choice that the member has made.
"""

import asyncio
import time
from collections.abc import Container, Iterable, Mapping, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from peer.catalogue import Catalogue
from peer.errors import TipoffError
from peer.protocol.statements import content_digest
from peer.rating import Rating
from peer.ratings import RatingLog
from peer.shelf import Shelf
from peer.storage.rating_store import RatingStore
from tipoff.app.lookup import Lookup
from tipoff.files.exports import Facts, Matcher, Row, unlike
from tipoff.files.tables import limits

# All are matched again whenever the catalogue changes, and an export must be able to hold them.
UNMATCHED_ROWS = limits.EXPORT_ROWS

_ROW = msgspec.msgpack.Decoder(Row)


@dataclass
class Reconciliation:
    changes: dict[int, Rating] = field(default_factory=dict)
    unchanged: int = 0
    overruled: int = 0  # By a first-hand verdict.
    forgotten: int = 0


def match(matcher: Matcher, rows: Sequence[Row]) -> tuple[dict[int, Rating], list[Row]]:
    """Where several rows name one product, it is private if any of them is."""
    ratings, unmatched = matcher.match_all(rows)
    secret = [row for row in rows if row.rating.private]
    if len(secret) < len(rows):
        for product in map(matcher.match, secret):
            if product is not None and product in ratings:
                ratings[product] = replace(ratings[product], private=True)
    return ratings, unmatched


def reconcile(
    held: Mapping[int, Rating], brought: Mapping[int, Rating], forgotten: AbstractSet[int]
) -> Reconciliation:
    result = Reconciliation()
    for product, new in brought.items():
        old = held.get(product)
        if old is None:
            if product in forgotten:
                result.forgotten += 1
            else:
                result.changes[product] = new
        elif not old.imported:
            # Exports' dates are of reading or of logging, so they cannot prove a row the newer.
            agrees = (old.good, old.grade, old.scale) == (new.good, new.grade, new.scale)
            result.unchanged += agrees
            result.overruled += not agrees
        elif (new := as_private_as(old, new)) == old:
            result.unchanged += 1
        else:
            result.changes[product] = new
    return result


def as_private_as(old: Rating, new: Rating) -> Rating:
    return replace(new, private=True) if old.private else new


def shelf_after(
    catalogue: Catalogue, held: Mapping[int, Rating], changes: Mapping[int, Rating]
) -> Shelf:
    trial = RatingLog(catalogue)
    trial.ratings = {product: it for product, it in held.items() if product not in changes}
    trial.ratings.update(changes)
    return trial.shelf()


def forgotten_products(store: RatingStore) -> set[int]:
    catalogue, forgotten = store.log.catalogue, store.state.get("forgotten", ())
    return {catalogue.canonical(catalogue.index[it]) for it in forgotten if it in catalogue.index}


def match_marks(matcher: Matcher, rows: Sequence[Row]) -> tuple[dict[int, Row], list[Row]]:
    """The row that marks each matched product, and those left over. Seen outranks wanted."""
    marks: dict[int, Row] = {}
    unmatched = []
    for row in rows:
        if (product := matcher.match(row)) is None:
            unmatched.append(row)
        elif row.mark and (product not in marks or marks[product].mark != "seen"):
            marks[product] = row
    return marks, unmatched


async def add_marks(store: RatingStore, rows: Mapping[int, Row]) -> None:
    """A mark says less than a rating, and wanting a product does not make it unseen."""
    held, rated = store.marks, store.log.ratings
    new = {at: it.mark for at, it in rows.items() if held.get(at) not in (it.mark, "seen")}
    if new := {at: it for at, it in new.items() if at not in rated}:
        await store.mark(new, private={at for at in new if rows[at].rating.private})


async def add_notes(
    store: RatingStore, lookup: Lookup, rows: Sequence[Row], rated: Container[int]
) -> None:
    """To the products that these rows have just `rated`. A note that is there stays."""
    if noted := [row for row in rows if row.note]:
        notes = await lookup.run(lambda it: {it.match(row): row.note for row in noted})
        new = (at for at in notes if at is not None and at in rated and at not in store.log.notes)
        await store.set_notes({at: notes[at] for at in new})


def as_settled(rows: Sequence[Row], store: RatingStore) -> list[Row]:
    """A row that the member has once placed by hand names that product from then on."""
    settled, catalogue = store.state.get("settled", {}), store.log.catalogue

    def named(row: Row) -> Row:
        if row.key not in settled or (product := catalogue.find(settled[row.key])) is None:
            return row
        return Row(row.rating, catalogue.titles[product], id=catalogue.ids[product], note=row.note)

    return list(map(named, rows) if settled else rows)


class UnmatchedRows:
    """Hold the store's `write_lock` to change them."""

    def __init__(self, store: RatingStore, lookup: Lookup) -> None:
        self._store = store
        self._lookup = lookup
        self._empty = False  # Known to be, which spares most peers a query at every change.

    async def rows(self, marked: bool = False) -> list[Row]:
        """Those with a grade, or else those with a mark."""
        rows = map(_ROW.decode, (await self._store.unmatched.items()).values())
        return [row for row in rows if bool(row.mark) == marked]

    def lost(self) -> dict[int, Row]:
        """The ratings whose products the catalogue once had, by their place among the waiting."""
        facts, ratings = Facts(self._store.waiting.catalogue), self._store.waiting.ratings
        return {
            at: replace(facts.row(at, rating), genres=facts.cell("genres", at), distinct=True)
            for at, rating in ratings.items()
        }

    async def shareable(self, rows: Sequence[Row]) -> list[Row]:
        """Those whose works have no private rating, among them or waiting."""
        known = (*rows, *await self.rows(), *self.lost().values())
        secret = [row for row in known if row.rating.private]
        return await asyncio.to_thread(unlike, [it for it in rows if not it.rating.private], secret)

    async def add(self, rows: Sequence[Row]) -> None:
        """Each replaces an earlier row for the same work, but stays private if that was."""
        if not rows:
            return
        held, changed = await self._store.unmatched.items(), {}
        for row in rows:
            key = row.key
            if key in held:
                row = replace(row, rating=as_private_as(_ROW.decode(held[key]).rating, row.rating))
            if (encoded := msgspec.msgpack.encode(row)) != held.get(key):
                held[key] = changed[key] = encoded
        if len(held) > UNMATCHED_ROWS:
            raise TipoffError(
                f"More than {UNMATCHED_ROWS:,} unmatched rows would be waiting. Drop the earlier "
                "ones under Import on your page, or with `tipoff forget --unmatched`."
            )
        self._empty = False
        await self._store.unmatched.put(changed)

    async def drop(self, rows: Iterable[Row]) -> None:
        await self._store.unmatched.delete(row.key for row in rows)

    def catalogue_digest(self) -> bytes:
        """The prefix is part of it because a catalogue is adopted before its manifest is saved."""
        prefix = self._store.log.catalogue.prefix()
        return prefix.digest + content_digest(self._store.state.get("contents", b""))

    async def rematch(self) -> None:
        """Rate the rows' products that the catalogue has gained since the last try."""
        store = self._store
        if self._empty or store.read_only:
            return
        async with store.write_lock:
            self._empty = await store.unmatched.is_empty()
            if self._empty or (digest := self.catalogue_digest()) == store.state.get("matched"):
                return
            rows, held = await self.rows(), dict(store.log.ratings)
            forgotten = forgotten_products(store)
            ratings, done = await self._lookup.run(lambda it: _rematch(it, rows, held, forgotten))
            if ratings:
                unapproved = store.state.get("unmatched_unapproved", False)
                await store.record(ratings, time.time(), unapproved=unapproved)
                await add_notes(store, self._lookup, rows, ratings)
            marked = await self.rows(marked=True)
            marks, left = await self._lookup.run(lambda it: match_marks(it, marked))
            await add_marks(store, marks)
            await self.drop({*done, *marked}.difference(left))
            await store.save(matched=digest)


def _rematch(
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
