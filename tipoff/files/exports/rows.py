"""What is kept of an export. There is no field that could hold a review or a note."""

from typing import Literal

from msgspec import Struct

from peer.rating import Rating
from tipoff.files.exports.titles import folded

Kind = Literal["", "book", "film", "series", "episode"]


class Row(Struct, frozen=True, omit_defaults=True):
    rating: Rating
    title: str = ""
    year: int | None = None
    author: str = ""
    original_title: str = ""
    id: str = ""  # In the catalogue. It equals the title where a cell could be either.
    imdb: str = ""  # As tt0114709.
    isbn: str = ""  # Thirteen digits.
    goodreads: str = ""
    kind: Kind = ""

    @property
    def key(self) -> str:
        """Names the product and not the grade, so a later import replaces an earlier one."""
        work = f"{' '.join(self.title.casefold().split())}|{self.year or ''}|{folded(self.author)}"
        if self.id:  # Another swarm may use the same id for another work.
            return f"id:{self.id}|{work}"
        for service in ("imdb", "goodreads", "isbn"):
            if code := getattr(self, service):
                return f"{service}:{code}"
        return f"title:{work}"

    def proposal(self) -> dict[str, str]:
        """What `catalogue_of` needs to add this product, if it has a title. It omits the grade."""
        cells = {"title": self.title, "year": str(self.year or "")}
        cells |= {"author": self.author, "isbn": self.isbn, "imdb": self.imdb}
        return {name: cell for name, cell in cells.items() if cell}


class OddRow(Struct, frozen=True):
    line: int
    reason: str


class Export(Struct, frozen=True):
    source: str
    rows: list[Row]  # One for each key.
    unrated: int
    odd: list[OddRow]
