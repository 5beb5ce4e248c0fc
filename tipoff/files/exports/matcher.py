"""Finds the product that a row or a person means, and never guesses between two."""

import re
from collections.abc import Iterable
from functools import cached_property

from peer.catalogue import Catalogue
from peer.errors import TipoffError
from peer.rating import GOOD, Rating
from tipoff.files.exports.facts import Facts, work_of
from tipoff.files.exports.finder import Finder
from tipoff.files.exports.rows import Row
from tipoff.files.exports.rules import Fit, Rules
from tipoff.files.tables.cells import quoted

_LISTED = 5
_TRAILING_YEAR = re.compile(r"(.+) (\d{4})")


class Matcher:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._facts = Facts(catalogue)
        self._rules = Rules(catalogue, self._facts)

    def match(self, row: Row) -> int | None:
        _, products = self._rules.candidates(row)
        return products[0] if len(products) == 1 else None

    def match_all(self, rows: Iterable[Row]) -> tuple[dict[int, Rating], list[Row]]:
        """The rating of each matched product, and the rows left over.

        Unlike `match`, this sees when two works claim one product, as both films called Dune
        would in a bare list. The better fit wins, and equally loose fits all stay unmatched.
        """
        claims: dict[int, list[tuple[Fit, Row]]] = {}
        unmatched = []
        for row in rows:
            fit, products = self._rules.candidates(row)
            if len(products) == 1:
                claims.setdefault(products[0], []).append((fit, row))
            else:
                unmatched.append(row)
        ratings = {}
        for product, rivals in claims.items():
            sure = [claim for claim in rivals if claim[0] >= Fit.ALIAS]
            if not sure and len({(row.year, row.author) for _, row in rivals}) == 1:
                sure = rivals
            if sure:
                ratings[product] = max(reversed(sure), key=lambda claim: claim[0])[1].rating
            if sure is not rivals:
                unmatched += (row for fit, row in rivals if fit < Fit.ALIAS)
        return ratings, unmatched

    def resolve(self, text: str) -> int:
        """An id or a title. "id:" in front says which, for a 1984 that is both."""
        text = text.strip()
        if text.startswith("id:") and (product := self._with_id(text[3:])) is not None:
            return product
        if (product := self._with_id(text)) is not None:
            return self._unless_a_title(text, product)
        products = self._titled_exactly(text) or self._rules.candidates(Row(GOOD, text))[1]
        if not products and text:  # A title typed without "The", or in another language.
            keys = work_of(text, "", None, "")
            named = set() if keys.year else self._facts.by_title[keys.names[0]]
            products = sorted(named - self._catalogue.retired)
        if not products and (dated := _TRAILING_YEAR.fullmatch(text)):
            products = self._rules.candidates(Row(GOOD, dated[1], int(dated[2])))[1]
        if len(products) == 1:
            return products[0]
        if products:
            raise self._ambiguous(text, products)
        near = self.find(text, _LISTED) or self._finder.near(text, _LISTED)
        advice = f"Did you mean {self._listed(near)}?" if near else "Check the spelling."
        raise TipoffError(f"No product has the id or title {quoted(text)}. {advice}")

    def find(self, query: str, limit: int) -> list[int]:
        """By words of the title and author, after the product with that id. None is retired."""
        exact = self._catalogue.index.get(query.strip())
        first = [] if exact is None or exact in self._catalogue.retired else [exact]
        return list(dict.fromkeys(first + self._finder.find(query, limit)))[: max(limit, 0)]

    @cached_property
    def _finder(self) -> Finder:
        authors = list(map(self._facts.author, range(self._catalogue.size)))
        return Finder(self._catalogue.titles, authors, self._catalogue.retired)

    def _with_id(self, text: str) -> int | None:
        # One scan is far quicker than building the catalogue's index for one command.
        try:
            return self._catalogue.ids.index(text)
        except ValueError:
            return None

    def _titled_exactly(self, text: str) -> list[int]:
        titles, retired = self._catalogue.titles, self._catalogue.retired
        if not text.endswith(")") or text not in titles:  # A bare "Dune" may mean "Dune (1984)".
            return []
        return [at for at, title in enumerate(titles) if title == text and at not in retired]

    def _unless_a_title(self, text: str, product: int) -> int:
        titles, dated = self._catalogue.titles, f"{text} ("
        if not text.isdecimal() or titles[product] == text:
            return product
        starting = (at for at, title in enumerate(titles) if title.startswith(text))
        titled = {at for at in starting if titles[at] == text or titles[at].startswith(dated)}
        if others := titled - {product} - self._catalogue.retired:
            raise self._ambiguous(text, [*sorted(others), product])
        return product

    def _ambiguous(self, text: str, products: list[int]) -> TipoffError:
        more = f" or {len(products) - _LISTED:,} more" if len(products) > _LISTED else ""
        example = quoted(f"id:{self._catalogue.ids[products[0]]}")
        return TipoffError(
            f"{quoted(text)} could be {self._listed(products)}{more}. Give an id, as in {example}."
        )

    def _listed(self, products: list[int]) -> str:
        def described(product: int) -> str:
            title, product_id = self._catalogue.titles[product], self._catalogue.ids[product]
            about = (self._facts.author(product), str(self._facts.year(product) or ""))
            label = quoted(", ".join((title, *(each for each in about if each not in title))))
            return label if product_id == title else f"{label} (id {quoted(product_id)})"

        return " or ".join(map(described, products[:_LISTED]))


def namesakes(catalogue: Catalogue, rows: Iterable[Row]) -> list[list[int]]:
    """For each row, the products that it could be, retired ones included."""
    rules = Rules(catalogue, Facts(catalogue))
    return [rules.candidates(row)[1] for row in rows]
