"""What people call their columns, squeezed, with the most telling name first."""

from collections.abc import Iterable, Sequence
from itertools import chain

from tipoff.files.tables.text import squeezed

_THINGS = ("product", "item", "movie", "film", "book", "game", "album", "mirror", "server")

ID = ("id", *(f"{thing}id" for thing in _THINGS), "sku", "asin")
TITLE = (
    *("title", "name"),
    *(thing + suffix for thing in _THINGS for suffix in ("title", "name")),
    *("primarytitle", "titel", "titre", "titulo", "título", "titolo", "nom", "nombre"),
)
# In a table of grades, these may hold an id or a title.
PRODUCT = _THINGS
ADDRESS = ("url", "uri", "link", "address", "endpoint", "host", "hostname", "proxy", "relay")
ORIGINAL_TITLE = ("originaltitle",)
YEAR = (
    *("year", "originalpublicationyear", "releaseyear", "publicationyear", "yearpublished"),
    *("startyear", "jahr", "année", "año"),
)
AUTHOR = (
    *("author", "authors", "authortext", "writer", "artist", "autor", "auteur", "authorname"),
    *("authornames", "primaryauthor", "bookauthor", "writers", "writtenby", "by", "creator"),
    *("creators", "authorlf", "autoren", "autorin", "verfasser", "auteurs", "autore", "autores"),
)
KIND = ("kind", "titletype")
GENRES = ("genres", "genre", "category")
ISBN = ("isbn13", "isbn", "isbn10", "isbnuid")
IMDB = ("imdb", "imdbid", "const", "tconst")
GOODREADS = ("goodreads", "goodreadsid", "goodreadsbookid", "goodreadskey", "bestbookid")
# What names or identifies a product. Any of these marks a header.
OF_PRODUCTS = ID + TITLE + PRODUCT + ADDRESS + YEAR + AUTHOR + ISBN + IMDB
USER = ("user", "userid", "uid", "username", "member", "memberid", "person", "reader", "customerid")
GRADE = (
    *("myrating", "yourrating", "yourated", "starrating", "grade", "rating", "stars", "score"),
    *("rating10", "verdict", "good", "liked", "bewertung"),
)
# Each service's export has at least one of its sets of columns.
EXPORTS = {
    "Tipoff": ("grade scale good",),
    "Goodreads": ("myrating exclusiveshelf", "myrating bookid title"),
    "StoryGraph": ("starrating readstatus", "starrating isbnuid"),
    "BookWyrm": ("authortext",),
    "IMDb": ("const",),
    "Letterboxd": ("letterboxduri",),
}


def has_any(header: Iterable[str], sets: Iterable[str]) -> bool:
    have = {squeezed(name) for name in header}
    return any(have.issuperset(each.split()) for each in sets)


def places(header: Sequence[str], names: Iterable[str]) -> list[int]:
    """Where the header has these names, in the order of the names."""
    have = [squeezed(name) for name in header]
    return [have.index(name) for name in names if name in have]


def place(header: Sequence[str], names: Iterable[str]) -> int | None:
    return next(iter(places(header, names)), None)


def author_place(header: Sequence[str]) -> int | None:
    """Without its author a row could be a namesake, so any column that says "author" will do."""
    saying = (at for at, name in enumerate(header) if "author" in name.split("_"))
    return next(chain(places(header, AUTHOR), saying), None)
