"""Finds the product that a row or a person means, and never guesses between two."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import cached_property
from itertools import accumulate, islice

from peer.catalogue import Catalogue
from peer.errors import TipoffError
from peer.rating import GOOD, Rating
from tipoff.files.exports.candidates import Facts, Fit, MatchRules, work_of
from tipoff.files.exports.rows import Row
from tipoff.files.exports.spelling import spaced
from tipoff.files.tables import limits, quoted

_LISTED = 5
_TRAILING_YEAR = re.compile(r"(.+) (\d{4})")

# Each way of searching ranks this many hits, so that one letter costs no more than a word.
_HITS = 500
_WORDS = 12
_ALIKE = 0.6
_RUNS_OF_SPACES = re.compile("  +")
_ARTICLES = ("the", "a", "an")


class _TitleSearch:
    """Search as you type. Titles are folded into one string, which `str.find` scans quickly."""

    def __init__(self, titles: Sequence[str], authors: Sequence[str], hidden: frozenset[int]):
        self._hidden = hidden
        lines = (
            f" {spaced(title)} | {author and spaced(author)} ".replace("\n", " ")
            for title, author in zip(titles, authors, strict=True)
        )
        self._text = _RUNS_OF_SPACES.sub(" ", "\n".join(("", *lines, "")))
        sizes = (len(line) + 1 for line in self._text[1:-1].split("\n"))
        self._starts = list(accumulate(sizes, initial=0))

    def find(self, query: str, limit: int) -> list[int]:
        """Products in which every word of the query starts a word, the closest first."""
        words = _words(query)
        if not words:
            return []
        phrase = " ".join(words)
        needles = [f" {word}" for word in words]
        rarest = min(needles, key=self._text.count) if len(needles) > 1 else needles[0]
        most = max(_HITS, limit)
        hits = set(islice(self._having(rarest, needles), most))
        if len(hits) == most:
            for start in (f"\n {phrase} |", f"\n {phrase} ", f"\n the {phrase} ", f"\n {phrase}"):
                hits.update(islice(self._having(start), most))

        def rank(product: int) -> tuple[bool, bool, bool, int, int]:
            title = self._title(product)
            bare = title.removeprefix(" the")
            starts = title.startswith(f" {phrase}") or bare.startswith(f" {phrase}")
            inside = all(needle in title for needle in needles)
            return f" {phrase} " not in title, not starts, not inside, len(title), product

        return sorted(hits, key=rank)[: max(limit, 0)]

    def near(self, query: str, limit: int) -> list[int]:
        """Products that the query may be a misspelling of."""
        words = _words(query)
        pieces = {piece for word in words for piece in (f" {word} ", f" {word[:3]}", word[-4:])}
        hits = {hit for piece in pieces for hit in islice(self._having(piece), _HITS)}
        phrase = " ".join(words)
        comparer = SequenceMatcher(b=phrase, autojunk=False)
        scored = []
        for product in hits:
            comparer.set_seq1(" ".join(_words(self._title(product)))[: len(phrase) + 2])
            if comparer.quick_ratio() >= _ALIKE and (ratio := comparer.ratio()) >= _ALIKE:
                scored.append((-ratio, len(self._title(product)), product))
        return [product for *_, product in sorted(scored)[:limit]]

    def _having(self, needle: str, others: Sequence[str] = ()) -> Iterator[int]:
        at = self._text.find(needle)
        while at >= 0:
            product = bisect_right(self._starts, at) - 1
            line = self._line(product)
            if product not in self._hidden and all(other in line for other in others):
                yield product
            at = self._text.find(needle, self._starts[product + 1])

    def _line(self, product: int) -> str:
        return self._text[self._starts[product] + 1 : self._starts[product + 1]]

    def _title(self, product: int) -> str:
        return self._line(product).partition("|")[0]


class Matcher:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._facts = Facts(catalogue)
        self._rules = MatchRules(self._facts)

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
        near = self.find(text, _LISTED) or self._title_search.near(text, _LISTED)
        advice = f"Did you mean {self._listed(near)}?" if near else "Check the spelling."
        raise TipoffError(f"No product has the id or title {quoted(text)}. {advice}")

    def find(self, query: str, limit: int) -> list[int]:
        """By words of the title and author, after the product with that id. None is retired."""
        exact = self._catalogue.index.get(query.strip())
        first = [] if exact is None or exact in self._catalogue.retired else [exact]
        return list(dict.fromkeys(first + self._title_search.find(query, limit)))[: max(limit, 0)]

    @cached_property
    def _title_search(self) -> _TitleSearch:
        authors = list(map(self._facts.author, range(self._catalogue.size)))
        return _TitleSearch(self._catalogue.titles, authors, self._catalogue.retired)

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
    rules = MatchRules(Facts(catalogue))
    return [rules.candidates(row)[1] for row in rows]


def _words(query: str) -> list[str]:
    """Without a leading article, which catalogues move to the end or drop."""
    words = spaced(query[: limits.TITLE_CHARS]).split()[:_WORDS]
    return words[1:] if len(words) > 1 and words[0] in _ARTICLES else words
