"""Search as you type, by the first letters of words, and through typing mistakes."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, islice

from rapidfuzz import process
from rapidfuzz.distance import OSA

from tipoff.files.exports.facts import Facts
from tipoff.files.exports.spelling import SHORT_FORMS, readable, spaced
from tipoff.files.tables import limits

# Each way of searching ranks this many hits, so that one letter costs no more than a word.
_HITS = 500
_WORDS = 12
# Of the catalogue's words, a mistyped one is taken for at most this many, the commonest first.
_CORRECTIONS = 6
_ARTICLES = ("the", "a", "an")
# Lines that are taken in together. All their words at once would take ten times the memory.
_BATCH = 1024

# The texts, any of which may stand for one word of a query.
Needles = Sequence[str]


class TitleSearch:
    """Titles are folded into one string, which `str.find` scans quickly."""

    def __init__(self, facts: Facts) -> None:
        self._hidden = facts.catalogue.retired
        self._known: Counter[str] = Counter()
        self._starts, parts = [0], [""]
        lines = _lines(facts)
        while batch := list(islice(lines, _BATCH)):
            self._starts += accumulate((len(it) + 1 for it in batch), initial=self._starts.pop())
            parts.append("\n".join(batch))
            self._known.update(parts[-1].split())
        self._text = "\n".join([*parts, ""])
        self._by_length: dict[int, list[str]] = {}
        for word in filter(str.isalpha, self._known):
            self._by_length.setdefault(len(word), []).append(word)

    def find(self, query: str, limit: int) -> list[int]:
        """Products in which every word of the query starts a word, the closest first.

        If there are none, those that it may be a misspelling of.
        """
        words = spaced(query[: limits.TITLE_CHARS]).split()[:_WORDS]
        # Catalogues move a leading article to the end, or drop it.
        words = words[1:] if len(words) > 1 and words[0] in _ARTICLES else words
        if not words or limit <= 0:
            return []
        most, phrase = max(_HITS, limit), " ".join(words)
        needles = [[f" {word}", *self._other_forms(word)] for word in words]
        hits = self._hits(needles, most)
        if len(hits) == most:
            for start in (f"\n {phrase} |", f"\n {phrase} ", f"\n the {phrase} ", f"\n {phrase}"):
                hits.update(islice(self._having(start), most))
        if len(words) > 1 and (joined := "".join(words)) in self._known:
            hits |= self._hits([[f" {joined} "]], most)
        if not hits:
            for word, forms in zip(words, needles, strict=True):
                forms += self._corrections(word)
            hits = self._hits(needles, most)

        def rank(product: int) -> tuple[bool, bool, bool, int, int]:
            title = self._line(product).partition("|")[0]
            starts = tuple(needles[0])
            leads = title.startswith(starts) or title.removeprefix(" the").startswith(starts)
            inside = all(any(needle in title for needle in forms) for forms in needles)
            return f" {phrase} " not in title, not leads, not inside, len(title), product

        return sorted(hits, key=rank)[:limit]

    def _other_forms(self, word: str) -> list[str]:
        """ "2" finds "II", and "spiderman" finds "Spider-Man"."""
        short = SHORT_FORMS.get(word, word)
        forms = [short, *(long for long, its in SHORT_FORMS.items() if its == short)]
        halves = ((word[:at], word[at:]) for at in range(1, len(word) - 1))
        splits = [pair for pair in halves if all(half in self._known for half in pair)]
        whole = [form for form in forms if form != word and form in self._known]
        return [f" {form} " for form in (*whole, *map(" ".join, splits[:_CORRECTIONS]))]

    def _corrections(self, word: str) -> list[str]:
        if len(word) < 4 or not word.isalpha():
            return []
        slips = 1 + (len(word) > 6)
        lengths = range(len(word) - slips, len(word) + slips + 1)
        words = list(chain.from_iterable(self._by_length.get(each, ()) for each in lengths))
        found = process.extract(word, words, scorer=OSA.distance, score_cutoff=slips, limit=None)
        found.sort(key=lambda each: (each[1], -self._known[each[0]]))
        return [f" {known} " for known, _, _ in found if known != word][:_CORRECTIONS]

    def _hits(self, needles: Sequence[Needles], most: int) -> set[int]:
        # A scan reads the whole text, so only the longest words are compared for rarity.
        longest = sorted(needles, key=lambda forms: -len(forms[0]))[:2]
        rarest = longest[0]
        if len(longest) > 1:
            rarest = min(longest, key=lambda forms: sum(map(self._text.count, forms)))
        found = chain.from_iterable(self._having(needle, needles) for needle in rarest)
        return set(islice(found, most))

    def _having(self, needle: str, others: Sequence[Needles] = ()) -> Iterator[int]:
        at = self._text.find(needle)
        while at >= 0:
            product = bisect_right(self._starts, at) - 1
            has = self._line(product).__contains__
            if product not in self._hidden and all(any(map(has, forms)) for forms in others):
                yield product
            at = self._text.find(needle, self._starts[product + 1])

    def _line(self, product: int) -> str:
        return self._text[self._starts[product] + 1 : self._starts[product + 1]]


def _lines(facts: Facts) -> Iterator[str]:
    """Each product's title, a bar, and what else it is found by, with a space around each word."""
    described = any(facts.names[fact] for fact in ("author", "original_title", "year"))
    for product, title in enumerate(facts.catalogue.titles):
        line = f"{spaced(readable(title))} |"
        if described:
            original, year = facts.cell("original_title", product), facts.year(product)
            line += spaced(f" {facts.author(product)} {original} {year or ''}")
        yield f" {' '.join(line.split())} "
