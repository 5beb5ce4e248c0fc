"""Each format that log.db has had, and the way from it to the next."""

from sqlite3 import Connection

from msgspec import msgpack

from peer.catalogue import Catalogue, ProductName
from peer.storage.database import Migration, execute_all

FORMAT_1 = """
    CREATE TABLE ratings (
        turn INTEGER PRIMARY KEY, product INTEGER NOT NULL UNIQUE,
        good INTEGER NOT NULL, grade REAL NOT NULL, scale TEXT NOT NULL,
        imported INTEGER NOT NULL, private INTEGER NOT NULL, expires REAL, at REAL NOT NULL
    );
    CREATE TABLE skips (product INTEGER PRIMARY KEY, expires REAL NOT NULL);
    CREATE TABLE unmatched (key TEXT PRIMARY KEY, row BLOB NOT NULL);
    CREATE TABLE kept (
        member BLOB PRIMARY KEY, version INTEGER NOT NULL, until INTEGER, display BLOB NOT NULL
    );
    CREATE TABLE state (name TEXT PRIMARY KEY, value BLOB NOT NULL)
"""

# `cells` is the rest of the product's row. `unapproved` marks a rating that is private only until
# the member agrees to share it again. A checkpoint holds indices, so it names their catalogue.
FORMAT_2 = """
    ALTER TABLE ratings RENAME TO indexed_ratings;
    ALTER TABLE indexed_ratings ADD COLUMN unapproved INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE skips RENAME TO indexed_skips;
    ALTER TABLE state RENAME TO indexed_state;
    CREATE TABLE ratings (
        turn INTEGER PRIMARY KEY,
        id TEXT NOT NULL, title TEXT NOT NULL, first_title TEXT NOT NULL, cells BLOB NOT NULL,
        good INTEGER NOT NULL, grade REAL NOT NULL, scale TEXT NOT NULL,
        imported INTEGER NOT NULL, private INTEGER NOT NULL, expires REAL, at REAL NOT NULL,
        unapproved INTEGER NOT NULL DEFAULT 0, measured REAL, earlier INTEGER NOT NULL DEFAULT 1
    );
    CREATE INDEX ratings_by_id ON ratings (id);
    CREATE TABLE skips (id TEXT PRIMARY KEY, expires REAL NOT NULL);
    CREATE TABLE state (name TEXT PRIMARY KEY, value BLOB NOT NULL);
    CREATE TABLE checkpoints (name TEXT PRIMARY KEY, catalogue BLOB NOT NULL, value BLOB NOT NULL);
    CREATE TABLE kept_profiles (
        member BLOB PRIMARY KEY, version INTEGER NOT NULL, profile BLOB NOT NULL
    )
"""

_YEAR_2072 = 2**31 + 2**30  # In Unix time. It leaves a quarter of all versions unused.


def _to_format_2(db: Connection) -> None:
    """All that needs no catalogue. `name_products` does the rest as soon as there is one."""
    execute_all(db, FORMAT_2)
    old = dict(db.execute("SELECT name, value FROM indexed_state"))
    signed = ("standing", "contents", "revocations", "matched")
    new = {name: old.pop(name) for name in signed if name in old}
    new |= {name: msgpack.decode(old.pop(name)) for name in ("account", "keepers") if name in old}
    if "account" in new:
        # Shelf versions counted up from the time of the last start, shifted by 31 bits. Another
        # copy of this home may have been started later, or by a clock that was years ahead.
        epoch = max(new["account"].pop("epoch", 0), _YEAR_2072)
        new["publication"] = {"reserved": (epoch << 31) + 2**30}
        new["changes"] = 1
    db.executemany("DELETE FROM indexed_state WHERE name = ?", zip(new))
    _save(db, new)
    if not old and not _has_indexed_rows(db):
        _drop_indexed(db)


MIGRATIONS: list[Migration] = [FORMAT_1, _to_format_2]


def needs_catalogue(db: Connection) -> bool:
    """Whether the log still has format 1's rows, which name a product only by its index."""
    return bool(db.execute("SELECT 1 FROM sqlite_master WHERE name = 'indexed_state'").fetchone())


def name_products(db: Connection, catalogue: Catalogue, certain: bool) -> None:
    """Unless it is `certain` to be the catalogue that they were made in, ratings await approval."""
    if not certain:
        db.execute("UPDATE indexed_ratings SET private = 1, unapproved = 1 WHERE NOT private")

    def name(product: int) -> ProductName:
        if product < catalogue.size:
            return catalogue.name(product)
        # Its tracker was restored. The next product to get this index will be another.
        return ProductName(f"unknown-{product}", f"Unknown product number {product}")

    for turn, product, *rating in db.execute("SELECT * FROM indexed_ratings").fetchall():
        cells = packed_cells(catalogue, product) if product < catalogue.size else b"\x80"
        row = (turn, *name(product), cells, *rating)
        db.execute(f"INSERT INTO ratings VALUES ({'?, ' * len(row)}NULL, 1)", row)
    for product, expires in db.execute("SELECT * FROM indexed_skips").fetchall():
        db.execute("REPLACE INTO skips VALUES (?, ?)", (name(product).id, expires))
    old = dict(db.execute("SELECT name, value FROM indexed_state"))
    if "forgotten" in old:
        _save(db, {"forgotten": [name(it).id for it in msgpack.decode(old.pop("forgotten"))]})
    if "pending" in old:
        probe = msgpack.decode(old.pop("pending"))
        _save(db, {"pending": probe | {"product": name(probe["product"])}})
    prefix = msgpack.encode(catalogue.prefix())
    checkpoints = ((key, prefix, value) for key, value in old.items())
    db.executemany("REPLACE INTO checkpoints VALUES (?, ?, ?)", checkpoints)
    _drop_indexed(db)


def packed_cells(catalogue: Catalogue, product: int) -> bytes:
    row = catalogue.row(product)
    del row["id"], row["title"]
    return msgpack.encode({name: cell for name, cell in row.items() if cell})


def _has_indexed_rows(db: Connection) -> bool:
    query = "SELECT 1 FROM indexed_ratings UNION ALL SELECT 1 FROM indexed_skips"
    return bool(db.execute(f"{query} LIMIT 1").fetchall())


def _drop_indexed(db: Connection) -> None:
    for table in ("ratings", "skips", "state"):
        db.execute(f"DROP TABLE indexed_{table}")


def _save(db: Connection, state: dict[str, object]) -> None:
    rows = ((name, msgpack.encode(value)) for name, value in state.items())
    db.executemany("REPLACE INTO state VALUES (?, ?)", rows)
