"""Finds the product that a row or a person means, and never guesses between two."""

import re
import time
from collections.abc import Iterable
from functools import cached_property

from peer.catalogue import Catalogue, rows_with
from peer.errors import TipoffError
from peer.rating import GOOD, Rating
from tipoff.files.exports.candidates import Fit, MatchRules
from tipoff.files.exports.facts import Facts
from tipoff.files.exports.rows import Row
from tipoff.files.exports.search import TitleSearch
from tipoff.files.exports.spelling import parse_title
from tipoff.files.tables import quoted

_LISTED = 5
_TRAILING_YEAR = re.compile(r"(.+?),? (?:\((\d{4})\)|((?:18|19|20)\d\d))")


class Unclear(TipoffError):
    """What a person typed is no one product's id or title."""

    def __init__(self, message: str, candidates: list[int], is_known: bool) -> None:
        super().__init__(message)
        self.candidates = candidates
        self.is_known = is_known  # It is the name of each candidate, and not just like it.


def title_and_year(text: str) -> tuple[str, int | None]:
    """Of "Dune 2021" or "Dune (2021)". The number in "Blade Runner 2049" is no year yet."""
    found = _TRAILING_YEAR.fullmatch(text := text.strip())
    if found and (year := int(found[2] or found[3])) <= time.gmtime().tm_year + 2:
        return found[1], year
    return text, None


class Matcher:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self.facts = Facts(catalogue)
        self.rules = MatchRules(self.facts)
        self._typed = MatchRules(self.facts, few_rows=True)

    def match(self, row: Row) -> int | None:
        _, products = self.rules.candidates(row)
        return products[0] if len(products) == 1 else None

    def near(self, row: Row) -> list[int]:
        """The products on offer among which a person might find the one that a row means."""
        catalogue = self._catalogue
        found = map(
            catalogue.canonical, [*self.rules.candidates(row)[1], *self.rules.resembling(row)]
        )
        return [at for at in dict.fromkeys(found) if at not in catalogue.retired][:_LISTED]

    def match_all(self, rows: Iterable[Row]) -> tuple[dict[int, Rating], list[Row]]:
        """The rating of each matched product, and the rows left over.

        Unlike `match`, this sees when two works claim one product, as both films called Dune
        would in a bare list. The better fit wins, and equally loose fits all stay unmatched.
        """
        claims: dict[int, list[tuple[Fit, Row]]] = {}
        unmatched = []
        for row in rows:
            fit, products = self.rules.candidates(row)
            if len(products) == 1:
                claims.setdefault(products[0], []).append((fit, row))
            else:
                unmatched.append(row)
        ratings = {}
        for product, rivals in claims.items():
            sure = [claim for claim in rivals if claim[0] >= Fit.ALIAS]
            if not sure and len({_edition(row) for _, row in rivals}) == 1:
                sure = rivals
            if sure:
                # Of a book's editions the latest counts, whichever of them the catalogue has.
                best = max(reversed(sure), key=lambda it: Fit.ID if it[1].author else it[0])
                ratings[product] = best[1].rating
            if sure is not rivals:
                unmatched += (row for fit, row in rivals if fit < Fit.ALIAS)
        return ratings, unmatched

    def resolve(self, text: str) -> int:
        """An id or a title. "id:" in front says which, for a 1984 that is both."""
        return self._catalogue.canonical(self._resolve(text.strip()))

    def _resolve(self, text: str) -> int:
        with_id = self._catalogue.with_id
        if text.startswith("id:") and (product := with_id(text[3:])) is not None:
            return product
        if (product := with_id(text)) is not None:
            return self._unless_a_title(text, product)
        products = self._titled_exactly(text) or self._typed.candidates(Row(GOOD, text))[1]
        title, year = title_and_year(text)
        if not products and year:
            products = self._typed.candidates(Row(GOOD, title, year))[1]
        if not products and text and not parse_title(text).year:
            products = self._also_called(text)
        if (product := self._the_one(text, products)) is not None:
            return product
        found = self.find(text, _LISTED) if not year or "(" not in text else []
        near = self.near(Row(GOOD, title, year)) if len(found) < _LISTED else []
        raise self._unknown(text, found + near)

    def identify(self, row: Row) -> int:
        """Raises `Unclear` if the row is no one product."""
        if (product := self.existing(row)) is None:
            raise self._unknown(row.title, self.near(row))
        return product

    def existing(self, row: Row) -> int | None:
        """None if the catalogue lacks it. Raises `Unclear` if it could be several."""
        return self._the_one(row.title, self._typed.candidates(row)[1])

    def _the_one(self, text: str, products: list[int]) -> int | None:
        if len(products) > 1:
            raise self._ambiguous(text, products)
        return products[0] if products else None

    def _unknown(self, text: str, near: list[int]) -> Unclear:
        near = list(dict.fromkeys(near))[:_LISTED]
        advice = f"Did you mean {self._listed(near)}?" if near else "Check the spelling."
        return Unclear(f"No product has the id or title {quoted(text)}. {advice}", near, False)

    def _also_called(self, text: str) -> list[int]:
        """A title typed without "The", or in another language."""
        key = parse_title(text).names[0]
        named = self.facts.titles_with([key]).by_key[key] - self._catalogue.retired
        titles = ((at, self.facts.work(at).title) for at in sorted(named))
        return [at for at, it in titles if key in it.aliases or f"the{key}" in it.names]

    def find(self, query: str, limit: int) -> list[int]:
        """By words of the title, author and year, after a product with that id. None is retired."""
        exact = self._catalogue.with_id(query.strip())
        first = [] if exact is None or exact in self._catalogue.retired else [exact]
        return list(dict.fromkeys(first + self._title_search.find(query, limit)))[: max(limit, 0)]

    @cached_property
    def _title_search(self) -> TitleSearch:
        return TitleSearch(self.facts)

    def _titled_exactly(self, text: str) -> list[int]:
        titles, retired = self._catalogue.titles, self._catalogue.retired
        if not text.endswith(")"):  # A bare "Dune" may mean "Dune (1984)".
            return []
        return [at for at in rows_with(titles, text) if at not in retired]

    def _unless_a_title(self, text: str, product: int) -> int:
        titles, dated = self._catalogue.titles, f"{text} ("
        if not text.isdecimal() or titles[product] == text:
            return product
        starting = (at for at, title in enumerate(titles) if title.startswith(text))
        titled = {at for at in starting if titles[at] == text or titles[at].startswith(dated)}
        if others := titled - {product} - self._catalogue.retired:
            raise self._ambiguous(text, [*sorted(others), product])
        return product

    def _ambiguous(self, text: str, products: list[int]) -> Unclear:
        more = f" or {len(products) - _LISTED:,} more" if len(products) > _LISTED else ""
        example = quoted(f"id:{self._catalogue.ids[products[0]]}")
        could_be = f"{quoted(text)} could be {self._listed(products)}{more}."
        return Unclear(f"{could_be} Give an id, as in {example}.", products[:_LISTED], True)

    def _listed(self, products: list[int]) -> str:
        def described(product: int) -> str:
            title, product_id = self._catalogue.titles[product], self._catalogue.ids[product]
            about = (self.facts.author(product), str(self.facts.year(product) or ""))
            label = quoted(", ".join((title, *(each for each in about if each not in title))))
            return label if product_id == title else f"{label} (id {quoted(product_id)})"

        return " or ".join(map(described, products[:_LISTED]))


def _edition(row: Row) -> tuple[int | None, str, str]:
    """Loose fits that agree in this are one work twice. Others may be namesakes."""
    return row.year, row.author, parse_title(row.title).names[0]
