"""What the catalogue says of a product: who made it, its genres, and when it was made."""

import re
from weakref import WeakKeyDictionary

from peer.catalogue import Catalogue

# A name from a column, or the number of a span of years.
Feature = str | int

_PEOPLE = re.compile("author|writer|artist|director")
_GENRES = re.compile("genre|categor")
_UNKNOWN = re.compile(r"\(.*\)|unknown|various|anonymous|none|n/?a|\W*", re.IGNORECASE)
_YEAR = re.compile(r"^[12]\d{3}\b|(?<=\()\d{4}(?=\)\s*$)")
# Spans overlap: a new one begins every three years, and lasts six.
_YEARS_APART = 3


class Features(dict[int, tuple[Feature, ...]]):
    """By product. Each is read when it is first needed, since a catalogue may have a million."""

    def __init__(self, catalogue: Catalogue) -> None:
        columns = catalogue.columns
        self._people = [cells for name, cells in columns.items() if _PEOPLE.search(name)]
        self._genres = [cells for name, cells in columns.items() if _GENRES.search(name)]
        self._years = next((cells for name, cells in columns.items() if "year" in name), None)
        self._titles = catalogue.titles

    def __missing__(self, product: int) -> tuple[Feature, ...]:
        names = [name for cells in self._people for name in _people_in(cells[product])]
        genres = [it for cells in self._genres for it in re.split("[|;,]", cells[product])]
        found: list[Feature] = [*_known(names), *(f"the genre {it}" for it in _known(genres))]
        dated = self._years[product] if self._years else ""
        if year := _YEAR.search(dated or f" {self._titles[product]}"):
            span = int(year[0]) // _YEARS_APART
            found += span, span + 1
        self[product] = features = tuple(dict.fromkeys(found))
        return features


def _known(names: list[str]) -> list[str]:
    return [name for name in map(str.strip, names) if not _UNKNOWN.fullmatch(name)]


def _people_in(cell: str) -> list[str]:
    """A comma separates whole names, but not the parts of "Austen, Jane" or "Bob King, Jr."."""
    whole_names = all(" " in part.strip() for part in cell.split(","))
    return re.split("[|;,]" if whole_names else "[|;]", cell)


_by_catalogue: WeakKeyDictionary[Catalogue, Features] = WeakKeyDictionary()


def features_of(catalogue: Catalogue) -> Features:
    """The peers of one process share a catalogue, and so share this."""
    if catalogue not in _by_catalogue:
        _by_catalogue[catalogue] = Features(catalogue)
    return _by_catalogue[catalogue]
