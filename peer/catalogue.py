"""The swarm's products. On the wire and in memory, a product is its index here."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from itertools import chain, compress, count
from typing import NamedTuple, Self, overload

from peer import limits
from peer.errors import TipoffError

DIGEST_BYTES = 8
# Products hashed together. The digest of any prefix then costs at most one such block.
BLOCK = 64
# With this many products, to index or even decode them all is a noticeable part of a command.
LARGE = 20_000
# Searching a large catalogue's ids this many times costs about as much as indexing them.
SEARCHES = 64


class Prefix(NamedTuple):
    """Names a catalogue's first `size` products. Two that share it agree on those indices."""

    size: int
    digest: bytes


class ProductName(NamedTuple):
    """Names a product in any catalogue.

    The id alone would not do: a tracker restored from a backup may give it to another product.
    """

    id: str
    title: str
    first_title: str = ""  # If it has been renamed.


class PackedColumn(Sequence[str]):
    """Cells in UTF-8, with a NUL before and after each. Only those that are read are decoded."""

    def __init__(self, data: bytes, nuls: Sequence[int]) -> None:
        self._data = data
        self._nuls = nuls  # Where they are in `data`.
        self._rows = range(len(nuls) - 1)

    def __len__(self) -> int:
        return len(self._rows)

    @overload
    def __getitem__(self, at: int) -> str: ...
    @overload
    def __getitem__(self, at: slice) -> list[str]: ...
    def __getitem__(self, at: int | slice) -> str | list[str]:
        rows = self._rows[at]
        if isinstance(rows, int):
            return self._data[self._nuls[rows] + 1 : self._nuls[rows + 1]].decode()
        if rows and rows.step == 1:
            return self.joined(rows.start, rows.stop).split("\0")
        return [self[row] for row in rows]

    def __iter__(self) -> Iterator[str]:
        step = limits.ARRAY_ITEMS
        return chain.from_iterable(self[start : start + step] for start in self._rows[::step])

    def index(self, value: str, start: int = 0, stop: int | None = None) -> int:
        first, last, _ = slice(start, stop).indices(len(self))
        if "\0" in value:
            raise ValueError("no cell has a NUL in it")
        at = self._data.index(f"\0{value}\0".encode(), self._nuls[first], self._nuls[last] + 1)
        return bisect_left(self._nuls, at)

    def joined(self, start: int, stop: int) -> str:
        return self._data[self._nuls[start] + 1 : self._nuls[min(stop, len(self))]].decode()


def joined_cells(cells: Sequence[str], start: int, stop: int) -> str:
    """With a NUL between each two, and a space for any within one."""
    if isinstance(cells, PackedColumn):
        return cells.joined(start, stop)
    return "\0".join([cell.replace("\0", " ") for cell in cells[start:stop]])


def rows_with(cells: Sequence[str], value: str) -> Iterator[int]:
    row = -1
    with suppress(ValueError):
        while True:
            yield (row := cells.index(value, row + 1))


@dataclass(frozen=True, eq=False)
class Catalogue:
    """Immutable, so that the peers of one process can share it.

    A change only appends, and a retired product leaves a tombstone. Indices mean something else
    only after a restore, which `prefix` detects. `columns` always has "id" and "title".
    """

    columns: Mapping[str, Sequence[str]]
    retired: frozenset[int] = frozenset()
    first_titles: Mapping[int, str] = field(default_factory=dict)  # Of those renamed.
    # Each is retired, and ratings of it count for the product that the owner merged it into.
    duplicates: Mapping[int, int] = field(default_factory=dict)

    @classmethod
    def of(cls, ids: Sequence[str], titles: Sequence[str] | None = None) -> Self:
        return cls({"id": ids, "title": ids if titles is None else titles})

    @classmethod
    def of_rows(
        cls, rows: Sequence[Mapping[str, str]], first_titles: Mapping[int, str] | None = None
    ) -> Self:
        names = dict.fromkeys(("id", "title", *(name for row in rows for name in row)))
        columns = {name: [row.get(name, "") for row in rows] for name in names}
        return cls(columns, first_titles=first_titles or {})

    @property
    def ids(self) -> Sequence[str]:
        return self.columns["id"]

    @property
    def titles(self) -> Sequence[str]:
        return self.columns["title"]

    @cached_property
    def size(self) -> int:
        """One more than the highest index. Tombstones count."""
        return len(self.ids)

    @cached_property
    def index(self) -> Mapping[str, int]:
        return dict(zip(self.ids, range(self.size), strict=True))

    def with_id(self, product_id: str) -> int | None:
        """As `index.get`, which a command that wants only a few products need not wait for."""
        if product_id not in self._found:
            if self._is_worth_indexing():
                return self.index.get(product_id)
            self._found[product_id] = next(rows_with(self.ids, product_id), None)
        return self._found[product_id]

    def prefetch(self, ids: Iterable[str]) -> None:
        """Find in one pass the ids that `with_id` or `find` is about to be given."""
        if (wanted := set(ids).difference(self._found)) and not self._is_worth_indexing():
            products = compress(count(), map(wanted.__contains__, self.ids))
            self._found.update(dict.fromkeys(wanted) | {self.ids[at]: at for at in products})

    def row(self, product: int) -> dict[str, str]:
        return {name: cells[product] for name, cells in self.columns.items()}

    def name(self, product: int) -> ProductName:
        first = self.first_titles.get(product, "")
        return ProductName(self.ids[product], self.titles[product], first)

    def find(self, name: ProductName) -> int | None:
        product = self.with_id(name.id)
        return product if product is not None and self.is_named(product, name) else None

    def is_named(self, product: int, name: ProductName) -> bool:
        known = self.titles[product], self.first_titles.get(product)
        return self.ids[product] == name.id and (name.title in known or name.first_title in known)

    def canonical(self, product: int) -> int:
        """The product itself, unless it has been merged into another."""
        while product in self.duplicates:
            product = self.duplicates[product]
        return product

    def with_its_duplicates(self, product: int) -> list[int]:
        return [product, *self._duplicates_of.get(product, ())]

    def prefix(self, size: int | None = None) -> Prefix:
        """By default, of all the products. Retiring or editing a product does not change it."""
        size = self.size if size is None else size
        blocks, hashes = size // BLOCK, self.block_hashes
        while (done := len(hashes) - 1) < blocks:
            hashes[done + 1] = self._hash(hashes[done], done * BLOCK, (done + 1) * BLOCK)
        return Prefix(size, self._hash(hashes[blocks], blocks * BLOCK, size)[:DIGEST_BYTES])

    def begins_with(self, prefix: Prefix) -> bool:
        return 0 <= prefix.size <= self.size and self.prefix(prefix.size) == prefix

    def merged(self, other: "Catalogue") -> Self:
        """Append the products of `other`. One whose id is known is updated and reinstated."""
        places = dict(self.index)
        rows = [places.setdefault(product_id, len(places)) for product_id in other.ids]
        for row, product_id, title in zip(rows, other.ids, other.titles, strict=True):
            # With no ids of its own, the film "300" would take over product number 300's ratings.
            if row < self.size and product_id == title != self.titles[row]:
                raise TipoffError(
                    f"{title!r} is already the id of {self.titles[row]!r}. "
                    "Give the new product an id of its own, in a column called id."
                )
        names = list({**self.columns, **other.columns})
        if len(places) > limits.PRODUCTS or len(names) > limits.COLUMNS:
            raise TipoffError(
                f"A catalogue holds at most {limits.PRODUCTS:,} products and {limits.COLUMNS} "
                f"columns, and this one would have {len(places):,} and {len(names)}. Remove some."
            )
        columns = {}
        for name in names:
            cells = list(self.columns.get(name, ()))
            cells += [""] * (len(places) - len(cells))
            for row, cell in zip(rows, other.columns.get(name, ()), strict=False):
                cells[row] = cell
            columns[name] = cells
        renamed = {
            row: self.titles[row]
            for row, title in zip(rows, other.titles, strict=True)
            if row < self.size and title != self.titles[row]
        }
        return replace(
            self,
            columns=columns,
            retired=self.retired.difference(rows).union(self.duplicates),
            first_titles={**renamed, **self.first_titles},
        )

    def retiring(self, ids: Iterable[str]) -> Self:
        try:
            return replace(self, retired=self.retired.union(self.index[each] for each in ids))
        except KeyError as missing:
            raise TipoffError(f"No product has the id {missing}. Check the catalogue.") from None

    def joining(self, kept: int, duplicate: int) -> Self:
        """Both must be on offer, so that no cycle can form and `separating` undoes it exactly."""
        if kept == duplicate:
            raise TipoffError(f"Both are {self.ids[kept]!r}. Name two products.")
        if gone := self.retired.intersection((kept, duplicate)):
            raise TipoffError(f"{self.ids[min(gone)]!r} is retired, or has already been merged.")
        duplicates = {**self.duplicates, duplicate: kept}
        return replace(self, retired=self.retired | {duplicate}, duplicates=duplicates)

    def separating(self, duplicate: int) -> Self:
        duplicates = {each: kept for each, kept in self.duplicates.items() if each != duplicate}
        return replace(self, retired=self.retired - {duplicate}, duplicates=duplicates)

    @cached_property
    def _duplicates_of(self) -> dict[int, list[int]]:
        found: dict[int, list[int]] = {}
        for duplicate in self.duplicates:
            found.setdefault(self.canonical(duplicate), []).append(duplicate)
        return found

    @cached_property
    def _found(self) -> dict[str, int | None]:
        return {}

    @cached_property
    def _searches(self) -> Iterator[int]:
        return count()

    def _is_worth_indexing(self) -> bool:
        return "index" in vars(self) or self.size < LARGE or next(self._searches) >= SEARCHES

    @cached_property
    def block_hashes(self) -> dict[int, bytes]:
        """The hash of the first so many blocks, as far as it has been needed."""
        return {0: b""}

    def _hash(self, earlier: bytes, start: int, stop: int) -> bytes:
        titles = self.titles[start:stop]
        if self.first_titles:
            titles = list(map(self.first_titles.get, range(start, stop), titles))
        return sha256(earlier + "\0".join((*self.ids[start:stop], *titles)).encode()).digest()
