"""Search as you type. Titles are folded into one string, which is scanned at the speed of C."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, islice

from tipoff.files.exports.titles import spaced
from tipoff.files.tables import limits

# Each way of searching ranks this many hits, so that one letter costs no more than a word.
_HITS = 500
_WORDS = 12
_ALIKE = 0.6
_RUNS_OF_SPACES = re.compile("  +")
_ARTICLES = ("the", "a", "an")


class Finder:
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


def _words(query: str) -> list[str]:
    """Without a leading article, which catalogues move to the end or drop."""
    words = spaced(query[: limits.TITLE_CHARS]).split()[:_WORDS]
    return words[1:] if len(words) > 1 and words[0] in _ARTICLES else words
