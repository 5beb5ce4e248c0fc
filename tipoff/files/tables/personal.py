"""Tells the columns that describe a product from those that describe the file's owner.

Every member can read the whole catalogue, and the list that an owner has to hand is often a
record of what they have read or watched.
"""

import logging
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from peer.catalogue import Catalogue
from tipoff.files.tables import names
from tipoff.files.tables.text import column_name, squeezed

logger = logging.getLogger(__name__)


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# These are looked for among the words of a column's name.
_OWNER = _words("my your our mine personal private meine mein")
_GRADES = _words("rating rated stars grade verdict bewertung")
_REVIEWS = _words("review reviews opinion thoughts rezension critique reseña")
_NOTES = _words("note notes comment comments remark remarks memo notiz notizen kommentar notas")
# A list of servers may mean something else by these, as in `read_timeout`.
_HISTORY = _words(
    "score good liked favourite favorite shelf shelves bookshelves status read reread watched "
    "rewatch seen played started finished added owned bought purchased lent borrowed recommended"
)
_CROWD = _words("average avg mean count imdb age mpaa")
_ADDRESSES = _words("ip port server mirror").union(names.ADDRESS)
# "MyRating" and "DateRead" have lost their capitals, and have no underscore to split at.
_JOINED = re.compile(
    f"(date|star|user|{'|'.join(_OWNER)})({'|'.join(_GRADES | _REVIEWS | _NOTES | _HISTORY)})"
)

# These are whole names, squeezed.
_WORKS = frozenset(names.YEAR + names.AUTHOR + names.ISBN + names.IMDB)
_DESCRIBING = frozenset(names.OF_PRODUCTS + names.ORIGINAL_TITLE + names.GOODREADS).union(
    _words(
        "additionalauthors authorlf contributors translator publisher binding format series volume "
        "pages numberofpages language genre genres category kind titletype director directors cast "
        "runtime runtimemins released releasedate country region port platform developer "
        "averagerating imdbrating contentrating numvotes"
    ),
)
# A Letterboxd list has no ratings to import, but its Description is the owner's notes.
_EXPORTS = (*(mark for each in names.EXPORTS.values() for mark in each), "position name year url")
_NOT_PRIVATE = _words("no n false 0") | {""}


def personal_columns(header: Collection[str]) -> list[str]:
    """Those whose name says that they hold the owner's grades, notes or history."""
    sought = _OWNER | _GRADES | _REVIEWS | _NOTES
    if not _lists_servers(header):
        sought |= _HISTORY
    return [name for name in header if _has(name, sought)]


def withheld_columns(header: Collection[str]) -> list[str]:
    """Beside a person's grades, a column of unknown meaning is taken to be personal too."""
    graded = any(_has(name, _GRADES | _REVIEWS) for name in header)
    if _is_export(header) or (graded and not _lists_servers(header)):
        return [name for name in header if squeezed(name) not in _DESCRIBING]
    return personal_columns(header)


def headed_as_personal(first_cell: str) -> bool:
    """For a table whose header was in unknown words, and so was read as its first row."""
    words = set(column_name(first_cell).split("_")) - _OWNER
    return bool(words) and words <= _GRADES | _REVIEWS | _NOTES


def private_rows(columns: Mapping[str, Sequence[str]]) -> set[int]:
    """Anything but a plain no counts, so that a spoiled cell publishes nothing."""
    if "private" not in columns or _lists_servers(columns):
        return set()
    return {at for at, cell in enumerate(columns["private"]) if cell.lower() not in _NOT_PRIVATE}


def _lists_servers(header: Collection[str]) -> bool:
    """It has addresses, and no sign of being someone's books or films with a link to each."""
    return (
        any(_ADDRESSES.intersection(name.split("_")) for name in header)
        and not any(squeezed(name) in _WORKS or _has(name, _REVIEWS) for name in header)
        and not any(_has(name, _OWNER) and _has(name, _GRADES) for name in header)
        and not _is_export(header)
    )


def without_personal_columns(catalogue: Catalogue) -> Catalogue:
    """For a catalogue that version 0.1.0 published, which kept every column."""
    withheld = withheld_columns(catalogue.columns)
    if not withheld:
        return catalogue
    logger.warning(
        "Removed columns that may be personal from the catalogue: %s.", ", ".join(withheld)
    )
    kept = {name: cells for name, cells in catalogue.columns.items() if name not in withheld}
    return replace(catalogue, columns=kept)


def _is_export(header: Collection[str]) -> bool:
    return names.has_any(header, _EXPORTS)


def _has(name: str, sought: frozenset[str]) -> bool:
    """`average_rating` is the crowd's, and `private_ip` is an address."""
    joined = _JOINED.fullmatch(name)
    words = set(joined.groups() if joined else name.split("_"))
    if squeezed(name) in _DESCRIBING or name.rpartition("_")[2] in _ADDRESSES:
        return False
    return bool(words & sought) and (not words & _CROWD or bool(words & _OWNER))
