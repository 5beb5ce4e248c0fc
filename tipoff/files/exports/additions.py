"""Grows a catalogue from members' rows, with one product for each work."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from msgspec import structs

from peer import limits
from peer.catalogue import Catalogue
from peer.errors import TipoffError
from peer.rating import GOOD
from tipoff.files.exports.candidates import Fit, MatchRules
from tipoff.files.exports.facts import COLUMNS, UNKNOWN_YEAR, Facts
from tipoff.files.exports.rows import Row


class CatalogueEditor:
    """It keeps its indexes as it goes, so adding costs the same whatever the catalogue's size."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._original = catalogue
        self._ids = set(catalogue.ids)
        self._retired = set(catalogue.retired)
        self._columns = columns = {name: list(it) for name, it in catalogue.columns.items()}
        for fact, has in Facts(catalogue).names.items():
            if not has:
                columns[fact] = [""] * catalogue.size
        self._facts = Facts(replace(catalogue, columns=columns))
        self._rules = MatchRules(self._facts)

    def add(
        self, cells: Mapping[str, str], reinstatable: Container[str] = ()
    ) -> tuple[int, dict[str, str]] | None:
        """Append a work, or fill in what its product lacks. Nothing is ever overwritten.

        Returns the product and the cells written, which have "id" if it is newly on offer.
        """
        row = Row.of_proposal(cells)
        if not row.title or row.kind == "episode":
            return None
        _, products = self._rules.candidates(row)
        if not products:
            return self._append(row, cells.get("id", ""))
        product, written = products[0], {}
        if product in self._retired and self._columns["id"][product] in reinstatable:
            self._retired.remove(product)
            written["id"] = self._columns["id"][product]
        elif len(products) > 1 or product in self._retired:
            return None
        written |= self._write(product, self._facts.lacking(product, row))
        return (product, written) if written else None

    def catalogue(self) -> Catalogue:
        had = self._original.columns
        columns = {name: it[:] for name, it in self._columns.items() if name in had or any(it)}
        if len(columns["id"]) > limits.PRODUCTS or len(columns) > limits.COLUMNS:
            raise TipoffError("The catalogue has as many products or columns as it can hold.")
        return replace(self._original, columns=columns, retired=frozenset(self._retired))

    def _append(self, row: Row, earlier_id: str) -> tuple[int, dict[str, str]]:
        """A product that a restore took away gets its id back, so that its ratings find it."""
        ids = row.derived_ids()
        product_id = earlier_id if earlier_id in ids else ids[0]
        while product_id in self._ids:
            product_id += f" [{row.kind or len(self._ids)}]"
        product = len(self._ids)
        self._ids.add(product_id)
        for cells in self._columns.values():
            cells.append("")
        named = {"id": product_id, "title": row.title}
        self._columns["id"][product], self._columns["title"][product] = named.values()
        described = self._facts.lacking(product, row)
        if not (row.year or row.author) and self._facts.work(product).is_bare:
            described["year"] = UNKNOWN_YEAR
        return product, named | self._write(product, described, new=True)

    def _write(self, product: int, facts: Mapping[str, str], new: bool = False) -> dict[str, str]:
        written = {self._facts.names[fact][0]: cell for fact, cell in facts.items()}
        for name, cell in written.items():
            self._columns[name][product] = cell
        if written or new:
            self._facts.index(product)
        return written


def with_proposals(catalogue: Catalogue, rows: Iterable[Mapping[str, str]]) -> Catalogue:
    editor = CatalogueEditor(catalogue)
    for cells in rows:
        editor.add(cells)
    return editor.catalogue()


def told_apart(rows: Sequence[Row]) -> list[Row]:
    """One person's history names a film once, so two rows that resemble each other are two."""
    rules = _rules_over(rows)

    def has_a_twin(row: Row) -> bool:
        return not row.author and Fit.CLOSE in rules.resembling(row, widely=False).values()

    return [structs.replace(row, distinct=True) if has_a_twin(row) else row for row in rows]


def unlike(rows: Sequence[Row], others: Sequence[Row]) -> list[Row]:
    """The rows that name none of the others' works, under whichever title or code."""
    if not (rows and others):
        return list(rows)
    rules, keys = _rules_over(others), {it.key for it in others}
    return [row for row in rows if row.key not in keys and not rules.candidates(row)[1]]


def _rules_over(rows: Sequence[Row]) -> MatchRules:
    described = (row.proposal() for row in rows)
    products = [{name: it.get(name, "") for name in ("title", *COLUMNS)} for it in described]
    return MatchRules(Facts(Catalogue.of_rows(products)))


def likely_duplicates(catalogue: Catalogue) -> Iterator[tuple[int, int]]:
    """Pairs of products on offer that may be one work, the older first."""
    facts = Facts(catalogue)
    rules, listed = MatchRules(facts), set()
    for product in range(catalogue.size):
        if product not in catalogue.retired:
            row = facts.row(product, GOOD)
            row = structs.replace(row, id="", original_title=facts.cell("original_title", product))
            for other in (*rules.candidates(row)[1], *rules.resembling(row)):
                pair = min(product, other), max(product, other)
                if other != product and other not in catalogue.retired and pair not in listed:
                    listed.add(pair)
                    yield pair
