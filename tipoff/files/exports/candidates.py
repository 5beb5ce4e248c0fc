"""Which products a row could be: by id, then by title with year or author.

Importing, adding to a catalogue and listing duplicates all ask here whether two things are one
work. A wrong yes moves a rating and a wrong no only leaves a question, so the rules lean to no.
"""

from collections.abc import Sequence
from enum import IntEnum
from itertools import product as pairs

from rapidfuzz import fuzz, process
from rapidfuzz.distance import OSA

from tipoff.files.exports.facts import UNKNOWN_YEAR, Facts, Group, TitleIndex, Work
from tipoff.files.exports.rows import Row
from tipoff.files.exports.spelling import (
    LONG_TITLE,
    ParsedTitle,
    Shortening,
    is_abridged,
    is_respelling,
    major_words,
    numbers_in,
    share_a_person,
    shortenings,
    subtitle_words,
)
from tipoff.files.tables import limits

# Unrelated films a year apart often share a short title, such as "Hunger" or "Bad Karma".
_DISTINCTIVE_LETTERS = 9
# A book's subtitle of this many words describes it. A shorter one may name a sequel.
_BLURB_WORDS = 5
# RapidFuzz's scores, of 100, from which a title is looked at as a respelling, and is offered.
_RESPELLED, _ALIKE = 80, 85
# A film can be released this many years after its festival.
_NEAR_YEARS = 3
_MOST_ALIKE = 8


class Fit(IntEnum):
    NONE = 0
    NEAR = 1  # Only a person can tell.
    TITLE_ALONE = 2  # One side has no year and no author, as in a bare list.
    CLOSE = 3  # A year apart, shortened or respelled.
    ALIAS = 4
    TITLE = 5
    ID = 6


class MatchRules:
    """With `few_rows`, each row searches the titles, which spares indexing them all."""

    def __init__(self, facts: Facts, few_rows: bool = False) -> None:
        self._catalogue = facts.catalogue
        self._facts = facts
        self._few_rows = few_rows

    def candidates(self, row: Row) -> tuple[Fit, list[int]]:
        """The products that fit best. A retired one counts only where no other fits as well."""
        work = Work.of(row.title, row.original_title, row.year, row.author)
        fit, products = Fit.ID, self._by_id(row, work) or self._by_code(row, work)
        # In a column of ids and titles, "1984" may be one product's id and another's title.
        either = row.id == row.title and row.id.isdecimal()
        if not products or (
            either and all(self._catalogue.titles[at] != row.id for at in products)
        ):
            fit, titled = self._by_title(row, work)
            fit, products = Fit.ID if products else fit, products | titled
        elif len(products) > 1:
            products = products & self._by_title(row, work)[1] or products
        products = set(map(self._catalogue.canonical, products))
        return fit, sorted(products - self._catalogue.retired or products)

    def resembling(self, row: Row, *, widely: bool = True) -> dict[int, Fit]:
        """Every product that the row's title could name, the likeliest first."""
        work = Work.of(row.title, row.original_title, row.year, row.author)
        products = self._sharing_a_key(row, work) | self._spelled_alike(row, work, widely)
        fits = {each: self._fit(row, work, each) for each in sorted(products)}
        return {at: fit for at, fit in sorted(fits.items(), key=lambda it: -it[1]) if fit}

    def _by_id(self, row: Row, work: Work) -> set[int]:
        product = self._catalogue.index.get(row.id) if row.id else None
        if product is None:
            return set()
        title = self._catalogue.titles[product]
        if row.title in ("", row.id) or title == row.id:
            return {product}
        # The id may come from another swarm's catalogue, so the rest of the row must agree.
        theirs = self._facts.work(product)
        agrees = _shared_title(work.title, theirs.title)
        return {product} if agrees and _years_apart(work, theirs) in (None, 0, 1) else set()

    def _by_code(self, row: Row, work: Work) -> set[int]:
        products: set[int] = set()
        if row.goodreads:
            products |= self._facts.by_goodreads[row.goodreads]
        if row.isbn and not products:
            products |= self._facts.by_isbn[row.isbn]
        if row.imdb:
            products |= self._facts.by_imdb[row.imdb] or self._by_bare_imdb(row.imdb, work)
        return products

    def _by_bare_imdb(self, imdb: str, work: Work) -> set[int]:
        """MovieTweetings' ids are IMDb's without "tt". A number alone proves nothing, though."""
        product = self._catalogue.index.get(imdb.removeprefix("tt"))
        if product is None or self._facts.imdb(product) or not self._facts.ids_look_like_imdb:
            return set()
        theirs = self._facts.work(product)
        agrees = _shared_title(work.title, theirs.title) or _years_apart(work, theirs) in (0, 1)
        return {product} if agrees or work.is_bare else set()

    def _by_title(self, row: Row, work: Work) -> tuple[Fit, set[int]]:
        fits = {each: self._fit(row, work, each) for each in self._sharing_a_key(row, work)}
        if max(fits.values(), default=Fit.NONE) <= Fit.CLOSE and not work.is_bare:
            fits |= {at: self._fit(row, work, at) for at in self._spelled_alike(row, work, False)}
        best = max(fits.values(), default=Fit.NONE)
        if best < (Fit.ALIAS if row.distinct else Fit.TITLE_ALONE):
            return Fit.NONE, set()
        return best, {product for product, fit in fits.items() if fit == best}

    def _sharing_a_key(self, row: Row, work: Work) -> set[int]:
        if not row.title or row.kind == "episode":  # An episode often bears the name of a film.
            return set()
        keys = work.keys
        by_key = self._titles(keys=keys).by_key
        namesakes = [by_key[key] for key in keys]
        if len(namesakes[0]) > limits.NAMESAKES:
            return set()
        return set().union(*(each for each in namesakes if len(each) <= limits.NAMESAKES))

    def _spelled_alike(self, row: Row, work: Work, widely: bool) -> set[int]:
        if not row.title or row.kind == "episode":
            return set()
        wanted = work.groups
        if widely and work.is_bare:
            wanted = [group for group in self._facts.titles.groups if not isinstance(group, str)]
        elif widely and work.year:
            wanted += [work.year - 1, work.year + 1, None]
        groups = self._titles(groups=wanted).groups
        # A title within a longer one is looked for only where the year or author narrows it down.
        scorer = fuzz.ratio if work.is_bare else fuzz.token_set_ratio
        return {
            products[at]
            for spellings, products in filter(None, map(groups.get, wanted))
            for own in work.title.spellings
            for _, _, at in process.extract(
                own, spellings, scorer=scorer, score_cutoff=_RESPELLED, limit=_MOST_ALIKE
            )
        }

    def _titles(self, keys: Sequence[str] = (), groups: Sequence[Group] = ()) -> TitleIndex:
        return self._facts.titles_with(keys, groups) if self._few_rows else self._facts.titles

    def _fit(self, row: Row, ours: Work, product: int) -> Fit:
        facts = self._facts
        theirs, imdb, kind = facts.work(product), facts.imdb(product), facts.kind(product)
        if imdb and row.imdb not in ("", imdb):
            return Fit.NONE
        if row.kind == "book" or (not row.kind and (row.isbn or row.goodreads)):
            if imdb or kind in ("film", "series"):
                return Fit.NONE
        elif (row.kind or row.imdb) and facts.is_book(product):
            return Fit.NONE
        if ours.people and theirs.people:
            fit = _fit_of_books(ours, theirs)
        elif ours.year and theirs.year:
            fit = _fit_of_films(ours, theirs)
        else:
            # A service leaves out the year of a film that is not yet released: a remake, perhaps.
            listed = theirs.is_bare and facts.cell("year", product) != UNKNOWN_YEAR
            bare = listed or (ours.is_bare and (theirs.is_bare or not row.kind))
            same = not set(ours.title.names).isdisjoint(theirs.title.names)
            fit = Fit.TITLE_ALONE if same and bare else _nearness(ours.title, theirs.title)
            if same and row.distinct and ours.is_bare and theirs.is_bare:
                fit = Fit.TITLE  # It is the product that was added for this row.
        if _are_volumes_of_one_series(ours.title, theirs.title):
            return Fit.NONE
        # Letterboxd calls a short series a film, so only an exact match joins those two kinds.
        other_kind = "series" in (row.kind, kind) and "film" in (row.kind, kind)
        return Fit.NEAR if fit == Fit.CLOSE and other_kind else fit


def _fit_of_books(ours: Work, theirs: Work) -> Fit:
    """A book's year is often that of an edition, so it can confirm and never rule out."""
    if not share_a_person(ours.people, theirs.people):
        return Fit.NONE
    mine, other, same_year = ours.title, theirs.title, _years_apart(ours, theirs) == 0
    if not set(mine.names).isdisjoint(other.names):
        in_two_series = mine.series not in other.series and other.series not in mine.series
        return Fit.NEAR if in_two_series and _years_apart(ours, theirs) else Fit.TITLE
    if mine.volume and other.volume and mine.volume != other.volume:
        return Fit.NONE
    if _shared_title(mine, other):
        return Fit.ALIAS
    shortening = _shortening(mine, other)
    if shortening is not None:
        words = max(subtitle_words(mine.stem), subtitle_words(other.stem), key=len)
        shorter, longer = sorted((mine.names[0], other.names[0]), key=len)
        if longer == f"the{shorter}" or shortening is Shortening.SAFE:
            return Fit.ALIAS
        # "Mistborn: The Final Empire" is "Mistborn", and "Magician: Master" is half of "Magician".
        describes = len(words) >= _BLURB_WORDS - same_year or (same_year and words[:1] == ["the"])
        if describes or (same_year and not words and shortening is Shortening.LIKELY):
            return Fit.CLOSE
    return Fit.CLOSE if _is_respelled(mine, other) else _nearness(mine, other)


def _fit_of_films(ours: Work, theirs: Work) -> Fit:
    mine, other, apart = ours.title, theirs.title, _years_apart(ours, theirs) or 0
    if shared := _shared_title(mine, other):
        if not apart:
            return Fit.ALIAS if set(mine.names).isdisjoint(other.names) else Fit.TITLE
        # Services date a film by its festival or by its release.
        if apart == 1 and _is_distinctive(shared, mine, other):
            return Fit.CLOSE
        return Fit.NEAR if apart <= _NEAR_YEARS else Fit.NONE
    abridged = any(is_abridged(*pair) for pair in pairs(mine.spellings, other.spellings))
    if not apart and (abridged or _shortening(mine, other) or _is_respelled(mine, other)):
        return Fit.CLOSE
    return _nearness(mine, other) if apart <= 1 else Fit.NONE


def _is_distinctive(key: str, *titles: ParsedTitle) -> bool:
    if any(key in title.aliases for title in titles):  # It is in the film's own language.
        return len(key) >= _DISTINCTIVE_LETTERS - 2
    # A translated title is often a plain one.
    if any(key not in alias for title in titles for alias in title.aliases):
        return len(key) >= LONG_TITLE
    words = next((it for it in titles[0].spellings if it.replace(" ", "") == key), key).split()
    return len(key) >= _DISTINCTIVE_LETTERS + (len(major_words(words)) == 1)


def _nearness(ours: ParsedTitle, theirs: ParsedTitle) -> Fit:
    if _shared_title(ours, theirs) or _shortening(ours, theirs) is not None:
        return Fit.NEAR
    for mine, other in pairs(ours.spellings, theirs.spellings):
        shorter, longer = sorted((major_words(mine.split()), major_words(other.split())), key=len)
        within = len("".join(shorter)) >= _DISTINCTIVE_LETTERS and set(shorter) <= set(longer)
        keys = "".join(shorter), "".join(longer)
        alike = fuzz.ratio(*keys) >= _ALIKE or (len(keys[0]) > 4 and OSA.distance(*keys) == 1)
        if (within or alike) and numbers_in(mine) == numbers_in(other):
            return Fit.NEAR
    return Fit.NONE


def _shared_title(ours: ParsedTitle, theirs: ParsedTitle) -> str:
    """Two aliases are not enough: the volumes of a series often share an original title."""
    shared = [name for name in ours.names if name in theirs.names or name in theirs.aliases]
    return next(iter(shared or [alias for alias in ours.aliases if alias in theirs.names]), "")


def _shortening(ours: ParsedTitle, theirs: ParsedTitle) -> Shortening | None:
    """Two shortenings are not enough: "Saga: A Start" and "Saga: An End" share one."""
    found = [
        sure
        for whole, longer in ((ours, theirs), (theirs, ours))
        for key, sure in shortenings(longer.stem).items()
        if key in whole.names or key in whole.aliases
    ]
    return max(found, default=None)


def _is_respelled(ours: ParsedTitle, theirs: ParsedTitle) -> bool:
    return any(is_respelling(*pair) for pair in pairs(ours.spellings, theirs.spellings))


def _are_volumes_of_one_series(ours: ParsedTitle, theirs: ParsedTitle) -> bool:
    """A series can be renumbered, so the number decides only where the title is the series'."""
    differ = ours.volume and theirs.volume and ours.volume != theirs.volume
    named = ours.series != theirs.series or any(
        it.series in ("", *it.names) for it in (ours, theirs)
    )
    return bool(differ) and named


def _years_apart(ours: Work, theirs: Work) -> int | None:
    return abs(ours.year - theirs.year) if ours.year and theirs.year else None
