"""The swarm's products. On the wire and in memory, a product is its index here."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from typing import NamedTuple, Self

from peer import limits
from peer.errors import TipoffError

DIGEST_BYTES = 8
# Products hashed together. The digest of any prefix then costs at most one such block.
BLOCK = 64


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

    def row(self, product: int) -> dict[str, str]:
        return {name: cells[product] for name, cells in self.columns.items()}

    def name(self, product: int) -> ProductName:
        first = self.first_titles.get(product, "")
        return ProductName(self.ids[product], self.titles[product], first)

    def find(self, name: ProductName) -> int | None:
        product = self.index.get(name.id)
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
        blocks, chain = size // BLOCK, self._chain
        while (done := len(chain) - 1) < blocks:
            chain[done + 1] = self._hash(chain[done], done * BLOCK, (done + 1) * BLOCK)
        return Prefix(size, self._hash(chain[blocks], blocks * BLOCK, size)[:DIGEST_BYTES])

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
    def _chain(self) -> dict[int, bytes]:
        """The hash of the first so many blocks, as far as it has been needed."""
        return {0: b""}

    def _hash(self, earlier: bytes, start: int, stop: int) -> bytes:
        titles = self.titles[start:stop]
        if self.first_titles:
            titles = list(map(self.first_titles.get, range(start, stop), titles))
        return sha256(earlier + "\0".join((*self.ids[start:stop], *titles)).encode()).digest()
