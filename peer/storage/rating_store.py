"""All that a peer stores. Nothing reaches the copy in memory until it is safely on disk.

On disk a rating names its product by id and title, so the file stands alone. In memory it is filed
under the product's index in the present catalogue, or waits for a catalogue that has the product.
"""

import asyncio
import math
from collections.abc import Callable, Container, Coroutine, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from sqlite3 import Connection
from typing import Any, NamedTuple, Self, Unpack, cast, get_type_hints

from msgspec import msgpack
from msgspec.structs import replace

from peer.catalogue import Catalogue, Prefix, ProductName
from peer.rating import Rating
from peer.ratings import RatingLog
from peer.shelf import Member
from peer.storage.database import Database, StorageError
from peer.storage.formats import MIGRATIONS, name_products, needs_catalogue, packed_cells
from peer.storage.state import Account, Mark, PeerState, Publication

FILE = "log.db"

_STATE_TYPES = get_type_hints(PeerState)
# The rule of `Catalogue.find`, given an id, a title and a first title.
_SAME_PRODUCT = "id = ?1 AND (title IN (?2, ?3) OR first_title IN (?2, nullif(?3, '')))"


class _Loaded(NamedTuple):
    ratings: dict[int, Rating]
    skipped: set[int]
    waiting: RatingLog
    renamed: list[tuple[int, int]]  # Rows whose product now has another title, and its index.
    origins: dict[int, int]


class RatingStore:
    def __init__(self, database: Database, state: PeerState) -> None:
        self.database = database
        self.kept = KeptShelfTable(database)
        self.unmatched = UnmatchedTable(database)
        self.state = state
        self.log = RatingLog(Catalogue.of([]))
        # The ratings whose products the catalogue lacks, with a catalogue of just those.
        self.waiting = RatingLog(Catalogue.of([]))
        self.marks: dict[int, Mark] = {}  # Oldest first.
        self.incomplete = False  # Its ratings are of format 1, and cannot be read without one.
        self.on_change: Callable[[], None] = lambda: None
        # Held from reading a rating to writing what follows from it. No catalogue comes between.
        self.write_lock = asyncio.Lock()
        # For a rating that came by a merge, the duplicate that it goes back to if that is undone.
        self._origins: dict[int, int] = {}
        self._expired_at = -math.inf
        self._next_expiry = math.inf
        self._writing = asyncio.Lock()  # Memory must change in the order that the disk did.

    @classmethod
    async def open(cls, folder: Path, *, in_memory: bool = False) -> Self:
        """Its ratings are read by `adopt`."""
        if in_memory:
            database = await Database.open_in_memory(folder / FILE, MIGRATIONS)
        else:
            database = await Database.open(folder / FILE, MIGRATIONS, shared=False)
        try:
            return cls(database, await database.read(_read_state))
        except BaseException:
            await database.close()
            raise

    @property
    def read_only(self) -> bool:
        return self.database.read_only

    async def is_intact(self) -> bool:
        found = await self.database.read(lambda db: db.execute("PRAGMA quick_check").fetchall())
        return found == [("ok",)]

    async def adopt(self, catalogue: Catalogue | None, unchanged: bool = True) -> None:
        """Find each rating's product in this catalogue. With none, they all wait.

        Ratings of format 1 have only an index, so for them it matters whether it is `unchanged`.
        """

        async def change() -> None:
            self.incomplete = await self.database.read(needs_catalogue)
            if self.incomplete and catalogue:
                await self.database.write(lambda db: name_products(db, catalogue, unchanged))
                self.state = await self.database.read(_read_state) | self.state
                self.incomplete = False
            await self._reload(catalogue or Catalogue.of([]))

        async with self.write_lock:
            await self._notifying(change)

    async def record(
        self,
        ratings: Mapping[int, Rating],
        now: float,
        catalogue: Catalogue | None = None,
        unapproved: bool = False,
    ) -> None:
        """All or none. A rating replaces any earlier one, and any skip, of its product.

        The indices are those of `catalogue`, which by default is the present one.
        """
        catalogue = catalogue or self.log.catalogue
        held = {at: replace(it, private=True) for at, it in ratings.items() if unapproved}
        held = {at: it for at, it in held.items() if it != ratings[at]}
        ratings = {**ratings, **held}
        origins = self._origins if catalogue is self.log.catalogue else {}
        hides_mark = self._shows_mark(ratings)

        def store(db: Connection) -> bool:
            public = _delete(db, catalogue, ratings)
            db.executemany(
                f"INSERT INTO ratings VALUES (NULL{', ?' * 14})",
                (
                    (
                        *catalogue.name(origin := origins.get(product, product)),
                        packed_cells(catalogue, origin),
                        *(it.good, it.grade, it.scale, it.imported, it.private, it.expires, now),
                        *(product in held, it.measured, it.earlier),
                    )
                    for product, it in ratings.items()
                ),
            )
            return public or hides_mark or not all(it.private for it in ratings.values())

        def remember() -> None:
            for product, rating in ratings.items():
                self.log.unskip(product)
                self.log.record(product, rating)
                self._expect(rating.expires)

        await self._edit(catalogue, store, remember)

    async def forget(self, products: Iterable[int], catalogue: Catalogue | None = None) -> None:
        """Remove ratings and skips alike."""
        catalogue, products = catalogue or self.log.catalogue, list(products)

        def remember() -> None:
            for product in products:
                self.log.forget(product)
                self.log.unskip(product)
                self._origins.pop(product, None)

        await self._edit(catalogue, lambda db: _delete(db, catalogue, products), remember)

    async def skip(self, product: int, expires: float) -> None:
        catalogue = self.log.catalogue

        def store(db: Connection) -> bool:
            db.execute("REPLACE INTO skips VALUES (?, ?)", (catalogue.ids[product], expires))
            return False

        def remember() -> None:
            self.log.skip(product)
            self._expect(expires)

        await self._edit(catalogue, store, remember)

    async def mark(self, marks: Mapping[int, Mark | None], private: Container[int] = ()) -> None:
        """None takes a mark away. Those of products that the catalogue lacks for now are kept."""
        catalogue = self.log.catalogue
        kept = [it for it in self.state.get("marks", []) if _place(catalogue, it[0]) not in marks]
        added = [(catalogue.name(product), mark) for product, mark in marks.items() if mark]
        hidden = self.state.get("private_marks", [])
        hidden = [it for it in hidden if _place(catalogue, it) not in marks]
        hidden += (catalogue.name(product) for product in marks if product in private)
        seen = any(mark == "seen" and at not in private for at, mark in marks.items())
        shown = bool(self.log.name and seen) or self._shows_mark(marks)
        await self._save_profile(shown, PeerState(marks=kept + added, private_marks=hidden))

    async def set_notes(self, notes: Mapping[int, str], catalogue: Catalogue | None = None) -> None:
        """An empty note takes one away."""
        catalogue, held = catalogue or self.log.catalogue, self.state.get("notes", [])
        kept = [it for it in held if _place(catalogue, it[0]) not in notes]
        kept += ((catalogue.name(product), note) for product, note in notes.items() if note)
        if kept != held:
            shown = catalogue is self.log.catalogue and any(map(self.log.is_visible, notes))
            await self._save_profile(bool(self.log.name and shown), PeerState(notes=kept))

    async def set_name(self, name: str) -> None:
        if name != self.state.get("name"):
            await self._save_profile(True, PeerState(name=name))

    async def expire(self, now: float) -> bool:
        """Forget what has run out, and say whether anything had."""
        if now < self._next_expiry:
            return False
        log, revision = self.log, self.log.revision

        def due(db: Connection) -> list[Any]:
            return db.execute("SELECT id FROM skips WHERE expires <= ?", (now,)).fetchall()

        def delete(db: Connection) -> bool:
            db.execute("DELETE FROM skips WHERE expires <= ?", (now,))
            return db.execute("DELETE FROM ratings WHERE expires <= ?", (now,)).rowcount > 0

        async def change() -> None:
            for (product_id,) in await self.database.read(due):
                if (product := log.catalogue.with_id(product_id)) is not None:
                    log.unskip(log.catalogue.canonical(product))
            with suppress(StorageError):  # A row that stays on a full disk has run out even so.
                await self._write_counted(delete)
            for each in (log, self.waiting):
                ratings = each.ratings.items()
                for product in [at for at, it in ratings if (it.expires or math.inf) <= now]:
                    each.forget(product)
            self._expired_at = now
            self._next_expiry = await self.database.read(lambda db: _earliest_expiry(db, now))

        await self._notifying(change)
        return log.revision != revision

    async def begin_again(self, account: Account) -> None:
        """Take a new key. What the old one withdrew is private until the member approves it."""
        state = PeerState(
            account=account, publication=Publication(), keepers=set(), name=None, brought_back={}
        )

        def store(db: Connection) -> None:
            lasting = "NOT private AND expires IS NULL"
            for table in ("ratings", "indexed_ratings")[: 1 + needs_catalogue(db)]:
                db.execute(f"UPDATE {table} SET private = 1, unapproved = 1 WHERE {lasting}")
            state["unmatched_unapproved"] = bool(db.execute("SELECT 1 FROM unmatched").fetchall())
            _write_state(db, state)

        await self.database.write(store)
        self.state |= state

    async def unapproved(self) -> list[ProductName]:
        query = "SELECT id, title, first_title FROM ratings WHERE unapproved ORDER BY turn"
        names = await self.database.read(lambda db: list(map(ProductName._make, db.execute(query))))
        return [name for name in names if not self._is_outranked(name)]

    async def save(self, **state: Unpack[PeerState]) -> None:
        async def change() -> None:
            await self.database.write(lambda db: _write_state(db, state))
            self.state |= state

        await self._uninterrupted(change)

    async def checkpoints(self) -> dict[str, bytes]:
        """Those whose indices mean in the present catalogue what they meant when saved."""
        rows = await self.database.read(lambda db: list(db.execute("SELECT * FROM checkpoints")))
        return {
            name: value
            for name, prefix, value in rows
            if self.log.catalogue.begins_with(msgpack.decode(prefix, type=Prefix))
        }

    async def save_checkpoints(self, values: Mapping[str, bytes]) -> None:
        prefix = msgpack.encode(self.log.catalogue.prefix())
        rows = [(name, prefix, value) for name, value in values.items()]
        query = "REPLACE INTO checkpoints VALUES (?, ?, ?)"
        await self.database.write(lambda db: db.executemany(query, rows))

    async def _edit(
        self,
        catalogue: Catalogue,
        store: Callable[[Connection], bool],
        remember: Callable[[], None],
    ) -> None:
        async def change() -> None:
            await self._write_counted(store)
            if catalogue is self.log.catalogue:
                remember()
            else:
                await self._reload(self.log.catalogue)

        await self._notifying(change)

    async def _save_profile(self, shown: bool, state: PeerState) -> None:
        """A change that members are `shown` counts as one to the shelf."""

        def store(db: Connection) -> bool:
            _write_state(db, state)
            return shown

        async def change() -> None:
            await self._write_counted(store)
            self.state |= state
            self._load_marks()

        await self._notifying(change)

    def _shows_mark(self, products: Container[int]) -> bool:
        log = self.log
        return bool(log.name) and any(at in products and at not in log.ratings for at in log.seen)

    async def _write_counted(self, store: Callable[[Connection], bool]) -> None:
        """`store` says whether it touched a rating that is not private."""
        counted = PeerState(changes=self.state.get("changes", 0) + 1)

        def write(db: Connection) -> bool:
            if public := store(db):
                _write_state(db, counted)
            return public

        if await self.database.write(write):
            self.state |= counted

    async def _reload(self, catalogue: Catalogue) -> None:
        after = self._expired_at
        loaded, self._next_expiry = await self.database.read(
            lambda db: (_load(db, catalogue, after), _earliest_expiry(db, after))
        )
        if loaded.renamed:
            query = "UPDATE ratings SET id = ?, title = ?, first_title = ? WHERE turn = ?"
            rows = [(*catalogue.name(product), turn) for turn, product in loaded.renamed]
            with suppress(StorageError):  # The old title still finds the product.
                await self.database.write(lambda db: db.executemany(query, rows))
        self.log.reset(catalogue, loaded.ratings, loaded.skipped)
        self.waiting, self._origins = loaded.waiting, loaded.origins
        self._load_marks()

    def _load_marks(self) -> None:
        catalogue, marks = self.log.catalogue, self.state.get("marks", [])
        catalogue.prefetch(name.id for name, _ in marks)
        placed = ((_place(catalogue, name), mark) for name, mark in marks)
        self.marks = {product: mark for product, mark in placed if product is not None}
        log, place = self.log, partial(_place, self.log.catalogue)
        seen = [product for product, mark in self.marks.items() if mark == "seen"]
        hidden = set(map(place, self.state.get("private_marks", [])))
        notes = ((place(name), note) for name, note in self.state.get("notes", []))
        log.notes = {product: note for product, note in notes if product is not None}
        log.name, log.seen = self.state.get("name") or "", [at for at in seen if at not in hidden]
        log.close(set(seen))

    def _is_outranked(self, name: ProductName) -> bool:
        """By a later rating of a product that has been merged with this one."""
        if (own := self.log.catalogue.find(name)) is None:
            return False
        product = self.log.catalogue.canonical(own)
        return own != self._origins.get(product, product)

    async def _notifying(self, change: Callable[[], Coroutine[Any, Any, None]]) -> None:
        async def notified() -> None:
            try:
                await change()
            finally:
                self.on_change()

        await self._uninterrupted(notified)

    async def _uninterrupted(self, change: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """A write cannot be called back, so a cancellation waits until memory has it too."""
        async with self._writing:
            task = asyncio.create_task(change())
            try:
                await asyncio.shield(task)
            finally:
                while not task.done():
                    with suppress(asyncio.CancelledError, StorageError):
                        await asyncio.shield(task)

    def _expect(self, expires: float | None) -> None:
        if expires is not None:
            self._next_expiry = min(self._next_expiry, expires)


class KeptShelfTable:
    """A keeper's copies of members' signed shelves. Each lasts as long as its membership."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def get(self, wanted: Sequence[tuple[Member, int]], now: int) -> list[bytes | None]:
        """Each member's shelf, if it is newer than the version given."""
        query = """
            SELECT display FROM kept
            WHERE member = ? AND version > ? AND (until IS NULL OR until >= ?)
        """
        rows = await self._database.read(
            lambda db: [db.execute(query, (*each, now)).fetchone() for each in wanted]
        )
        return [row and row[0] for row in rows]

    async def put(
        self,
        member: Member,
        version: int,
        until: int | None,
        signed: bytes,
        check: Callable[[int, bytes | None], None],
    ) -> bytes | None:
        """Returns the shelf replaced. `check` first gets its version and it, and may raise."""

        def store(db: Connection) -> bytes | None:
            query = "SELECT version, display FROM kept WHERE member = ?"
            held_version, held = db.execute(query, (member,)).fetchone() or (-1, None)
            check(held_version, held)
            db.execute("REPLACE INTO kept VALUES (?, ?, ?, ?)", (member, version, until, signed))
            return cast("bytes | None", held)

        return await self._database.write(store)

    async def latest(self, count: int) -> list[tuple[Member, int, bytes, int | None]]:
        """Those deposited last, the latest first, each with its version and membership's end."""
        query = "SELECT member, version, display, until FROM kept ORDER BY rowid DESC LIMIT ?"
        return await self._database.read(lambda db: db.execute(query, (count,)).fetchall())

    async def versions(self) -> dict[Member, int]:
        query = "SELECT member, version FROM kept"
        return await self._database.read(lambda db: dict(db.execute(query)))

    async def delete(
        self, members: Iterable[Member], versions: Iterable[tuple[Member, int]], now: int
    ) -> int:
        """Those that have expired go too. Returns how many are left."""

        def delete(db: Connection) -> int:
            db.executemany("DELETE FROM kept WHERE member = ?", zip(members))
            db.executemany("DELETE FROM kept WHERE member = ? AND version = ?", versions)
            db.execute("DELETE FROM kept WHERE until < ?", (now,))
            return int(db.execute("SELECT count(*) FROM kept").fetchone()[0])

        return await self._database.write(delete)


class UnmatchedTable:
    """Imported rows whose products the catalogue lacks, oldest first. The importer encodes them."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def items(self) -> dict[str, bytes]:
        query = "SELECT key, row FROM unmatched ORDER BY rowid"
        return await self._database.read(lambda db: dict(db.execute(query)))

    async def is_empty(self) -> bool:
        query = "SELECT 1 FROM unmatched LIMIT 1"
        return not await self._database.read(lambda db: db.execute(query).fetchall())

    async def put(self, rows: Mapping[str, bytes]) -> None:
        query = "REPLACE INTO unmatched VALUES (?, ?)"
        await self._database.write(lambda db: db.executemany(query, rows.items()))

    async def delete(self, keys: Iterable[str]) -> None:
        query = "DELETE FROM unmatched WHERE key = ?"
        await self._database.write(lambda db: db.executemany(query, zip(keys)))


def _place(catalogue: Catalogue, name: ProductName) -> int | None:
    return None if (product := catalogue.find(name)) is None else catalogue.canonical(product)


def _load(db: Connection, catalogue: Catalogue, after: float) -> _Loaded:
    ratings: dict[int, Rating] = {}
    renamed, gone, origins = [], [], {}
    columns = "turn, id, title, first_title, good, grade, scale, imported, private, expires"
    current = "FROM ratings WHERE coalesce(expires > ?, 1) ORDER BY turn"
    ids = db.execute("SELECT id FROM ratings UNION ALL SELECT id FROM skips")
    catalogue.prefetch(it for (it,) in ids)
    for row in db.execute(f"SELECT {columns}, measured, earlier {current}", (after,)):
        turn, product_id, title, first_title, good, grade, scale, imported, private, *times = row
        name = ProductName(product_id, title, first_title)
        rating = Rating(bool(good), grade, scale, bool(imported), bool(private), *times)
        if (own := catalogue.find(name)) is None:
            gone.append((turn, name, rating))
            continue
        ratings.pop(product := catalogue.canonical(own), None)
        ratings[product] = rating
        if own != product or product in origins:
            origins[product] = own
        if title != catalogue.titles[own]:
            renamed.append((turn, own))
    skips = db.execute("SELECT id FROM skips WHERE expires > ?", (after,))
    places = (catalogue.with_id(it) for (it,) in skips)
    skipped = {catalogue.canonical(product) for product in places if product is not None}
    return _Loaded(ratings, skipped, _waiting(db, gone), renamed, origins)


def _waiting(db: Connection, gone: list[tuple[int, ProductName, Rating]]) -> RatingLog:
    rows, query = [], "SELECT cells FROM ratings WHERE turn = ?"
    for turn, name, _ in gone:
        cells = msgpack.decode(db.execute(query, (turn,)).fetchone()[0])
        rows.append({"id": name.id, "title": name.title, **cells})
    first_titles = {at: it.first_title for at, (_, it, _) in enumerate(gone) if it.first_title}
    waiting = RatingLog(Catalogue.of_rows(rows, first_titles))
    waiting.reset(waiting.catalogue, {at: rating for at, (*_, rating) in enumerate(gone)}, set())
    return waiting


def _delete(db: Connection, catalogue: Catalogue, products: Iterable[int]) -> bool:
    """Says whether a rating that was not private has gone."""
    names = [catalogue.name(it) for each in products for it in catalogue.with_its_duplicates(each)]
    db.executemany("DELETE FROM skips WHERE id = ?", (name[:1] for name in names))
    delete = f"DELETE FROM ratings WHERE {_SAME_PRODUCT}"
    public = db.executemany(f"{delete} AND NOT private", names).rowcount > 0
    db.executemany(delete, names)
    return public


def _earliest_expiry(db: Connection, after: float) -> float:
    timed = "SELECT expires FROM ratings UNION ALL SELECT expires FROM skips"
    query = f"SELECT min(expires) FROM ({timed}) WHERE expires > ?"
    earliest: float | None = db.execute(query, (after,)).fetchone()[0]
    return math.inf if earliest is None else earliest


def _read_state(db: Connection) -> PeerState:
    rows = db.execute("SELECT name, value FROM state")
    state = {name: msgpack.decode(value, type=_STATE_TYPES[name]) for name, value in rows}
    return cast("PeerState", state)


def _write_state(db: Connection, state: PeerState) -> None:
    rows = ((name, msgpack.encode(value)) for name, value in state.items())
    db.executemany("REPLACE INTO state VALUES (?, ?)", rows)
