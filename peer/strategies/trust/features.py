"""What the catalogue says of a product: who made it, its genres, and when it was made."""

import re
from weakref import WeakKeyDictionary

from peer.catalogue import Catalogue

# A name from a column, or the number of a span of years.
Feature = str | int

_NAMED = re.compile("author|writer|artist|director|genre|categor")
_SEPARATOR = re.compile(r"\s*[|,;]\s*")
_YEAR = re.compile(r"^\d{4}\b|(?<=\()\d{4}(?=\)\s*$)")
# Spans overlap: a new one begins every three years, and lasts six.
_YEARS_APART = 3


class Features(dict[int, tuple[Feature, ...]]):
    """By product. Each is read when it is first needed, since a catalogue may have a million."""

    def __init__(self, catalogue: Catalogue) -> None:
        columns = catalogue.columns
        self._named = [cells for name, cells in columns.items() if _NAMED.search(name)]
        self._years = next((cells for name, cells in columns.items() if "year" in name), None)
        self._titles = catalogue.titles

    def __missing__(self, product: int) -> tuple[Feature, ...]:
        found: list[Feature] = [
            it for cells in self._named for it in _SEPARATOR.split(cells[product])
        ]
        dated = self._years[product] if self._years else ""
        if year := _YEAR.search(dated or f" {self._titles[product]}"):
            span = int(year[0]) // _YEARS_APART
            found += span, span + 1
        self[product] = features = tuple(filter(None, dict.fromkeys(found)))
        return features


_by_catalogue: WeakKeyDictionary[Catalogue, Features] = WeakKeyDictionary()


def features_of(catalogue: Catalogue) -> Features:
    """The peers of one process share a catalogue, and so share this."""
    if catalogue not in _by_catalogue:
        _by_catalogue[catalogue] = Features(catalogue)
    return _by_catalogue[catalogue]
