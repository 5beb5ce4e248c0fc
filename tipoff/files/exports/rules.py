"""Which products a row could be: by id, then by title with year or author."""

from enum import IntEnum

from peer.catalogue import Catalogue
from tipoff.files.exports.facts import Facts, Work, work_of
from tipoff.files.exports.rows import Row
from tipoff.files.exports.titles import share_a_person
from tipoff.files.tables import limits

# Unrelated films a year apart often share a short title, such as "Home" or "Hunger".
_DISTINCTIVE_LETTERS = 15


class Fit(IntEnum):
    NONE = 0
    TITLE_ALONE = 1  # One side has no year and no author, as in a bare list.
    YEAR_APART = 2  # Services date a film by its festival or by its release.
    ALIAS = 3
    TITLE = 4
    ID = 5


class Rules:
    def __init__(self, catalogue: Catalogue, facts: Facts) -> None:
        self._catalogue = catalogue
        self._facts = facts

    def candidates(self, row: Row) -> tuple[Fit, list[int]]:
        """The products that fit best. A retired one counts only where no other fits as well."""
        work = work_of(row.title, row.original_title, row.year, row.author)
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
        return fit, sorted(products - self._catalogue.retired or products)

    def _by_id(self, row: Row, work: Work) -> set[int]:
        product = self._catalogue.index.get(row.id) if row.id else None
        if product is None:
            return set()
        title = self._catalogue.titles[product]
        if row.title in ("", row.id) or title == row.id:
            return {product}
        # The id may come from another swarm's catalogue, so the rest of the row must agree.
        theirs = self._facts.work(product)
        agrees = _share_a_title(work, theirs) and _years_apart(work, theirs) in (None, 0, 1)
        return {product} if agrees else set()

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
        agrees = _share_a_title(work, theirs) or _years_apart(work, theirs) in (0, 1)
        return {product} if agrees or work.is_bare else set()

    def _by_title(self, row: Row, work: Work) -> tuple[Fit, set[int]]:
        # An episode often bears the name of a film.
        if not row.title or row.kind == "episode":
            return Fit.NONE, set()
        namesakes = [self._facts.by_title[key] for key in work.names + work.aliases]
        if any(len(each) > limits.NAMESAKES for each in namesakes):
            return Fit.NONE, set()
        fits = {each: self._fit(row, work, each) for each in set().union(*namesakes)}
        best = max(fits.values(), default=Fit.NONE)
        return best, {product for product, fit in fits.items() if fit and fit == best}

    def _fit(self, row: Row, ours: Work, product: int) -> Fit:
        theirs, imdb = self._facts.work(product), self._facts.imdb(product)
        if imdb and (row.imdb or row.kind == "book"):
            return Fit.NONE
        if row.kind in ("film", "series") and self._facts.is_book(product):
            return Fit.NONE
        if ours.volume and theirs.volume and ours.volume != theirs.volume:
            return Fit.NONE
        if not _share_a_title(ours, theirs):
            return Fit.NONE
        same_title = not set(ours.names).isdisjoint(theirs.names)
        confirmed = Fit.TITLE if same_title else Fit.ALIAS
        if ours.people and theirs.people:  # A book's year is often that of an edition.
            return confirmed if share_a_person(ours.people, theirs.people) else Fit.NONE
        if (apart := _years_apart(ours, theirs)) == 0:
            return confirmed
        distinctive = same_title and len(ours.names[0]) >= _DISTINCTIVE_LETTERS
        if apart == 1 and distinctive and row.kind in ("", "film"):
            return Fit.YEAR_APART
        # A service leaves out the year of a film that is not yet released: a remake, perhaps.
        bare = theirs.is_bare or (ours.is_bare and not row.kind)
        return Fit.TITLE_ALONE if same_title and bare else Fit.NONE


def _share_a_title(ours: Work, theirs: Work) -> bool:
    """Two aliases are not enough: "Saga: A Start" and "Saga: An End" share one."""
    return any(name in theirs.names or name in theirs.aliases for name in ours.names) or any(
        alias in theirs.names for alias in ours.aliases
    )


def _years_apart(ours: Work, theirs: Work) -> int | None:
    return abs(ours.year - theirs.year) if ours.year and theirs.year else None
