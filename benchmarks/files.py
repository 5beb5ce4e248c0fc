"""Times the readers of users' files, and measures how well histories match real catalogues.

    python -m benchmarks.files [--data DIR]

DIR holds movielens-small/, movietweetings/ and goodbooks/. Times are CPU seconds.
"""

import argparse
import csv
import io
import re
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import TypeVar

from peer.catalogue import Catalogue
from tipoff.files.exports import Matcher, read_export, write_export
from tipoff.files.tables import read_catalogue
from tipoff.lab.worlds import read_ratings

Result = TypeVar("Result")

LETTERBOXD = ("Name", "Year", "Letterboxd URI", "Rating")
IMDB = ("Const", "Title", "Year", "Your Rating")
GOODREADS = ("Book Id", "Title", "Author", "ISBN", "My Rating", "Exclusive Shelf")
STORYGRAPH = ("Title", "Authors", "Read Status", "Star Rating")


def timed(label: str, work: Callable[[], Result]) -> Result:
    start = time.process_time()
    result = work()
    print(f"{time.process_time() - start:7.3f} s  {label}")
    return result


def as_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([header, *rows])
    return text.getvalue().encode()


def random_films(count: int, rng: Random) -> list[tuple[str, int]]:
    words = ["".join(rng.choices("aeioubdfgklmnprsté", k=rng.randint(3, 8))) for _ in range(20_000)]
    return [
        (" ".join(rng.choices(words, k=rng.randint(2, 4))).title(), rng.randint(1920, 2025))
        for _ in range(count)
    ]


def speed(folder: Path, products: int) -> None:
    rng = Random(1)
    films = random_films(products, rng)
    path = folder / "table.csv"
    rows = ((at, f"{title} ({year})", "Drama") for at, (title, year) in enumerate(films))
    path.write_bytes(as_csv(("movieId", "title", "genres"), rows))
    history = as_csv(LETTERBOXD, ((*film, "", 4) for film in rng.sample(films, 10_000)))

    print(f"\n{products:,} products")
    catalogue = read_catalogue(path)
    ratings, unmatched = timed(
        "read and match 10,000 rows by title",
        lambda: Matcher(catalogue).match_all(read_export(history, "ratings.csv").rows),
    )
    timed(f"export {len(ratings):,}", lambda: write_export(catalogue, ratings, unmatched))
    grades = ((at // 100, at % 9973, 4.5) for at in range(products))
    path.write_bytes(as_csv(("user", "product", "rating"), grades))
    timed(f"read {products:,} ratings", lambda: sum(1 for _ in read_ratings(path)))


def score(
    label: str,
    catalogue: Catalogue,
    header: Sequence[str],
    cases: list[tuple[Sequence[str], int | None]],
) -> None:
    """Each case is a row and its true product, or None where the catalogue lacks it."""
    matcher = Matcher(catalogue)
    present = right = wrong = false = 0
    for cells, truth in cases:
        found = matcher.match(read_export(as_csv(header, [cells]), label).rows[0])
        present += truth is not None
        right += truth is not None and found == truth
        wrong += truth is not None and found not in (None, truth)
        false += truth is None and found is not None
    print(
        f"{label}: of {present:,} present, {right / present:.1%} right and {wrong} wrong; "
        f"of {len(cases) - present:,} absent, {false} matched"
    )


def spoken(title: str) -> tuple[str, str]:
    """ "Matrix, The (a.k.a. X) (1999)" as a service spells it: "The Matrix" and "1999"."""
    year = re.search(r"\((\d{4})\)$", title)
    name = re.sub(r"^(.*), (The|A|An|Les?|La)$", r"\2 \1", re.sub(r" \(.*\)$", "", title))
    return name, year[1] if year else ""


def accuracy(data: Path) -> None:
    """The two film sets spell titles independently, and IMDb ids say which are the same film."""
    films = read_catalogue(data / "movielens-small/movies.csv")
    links = read_catalogue(data / "movielens-small/links.csv")
    tweets = read_catalogue(data / "movietweetings/movies.dat")
    imdb_of = dict(zip(links.ids, links.columns["imdbid"], strict=True))
    imdb = [imdb_of[film] for film in films.ids]
    film_with = {code: at for at, code in enumerate(imdb)}
    print()
    score(
        "Letterboxd, MovieLens titles respelled, against movies.csv",
        films,
        LETTERBOXD,
        [((*spoken(title), "", "4"), at) for at, title in enumerate(films.titles)],
    )
    score(
        "Letterboxd, MovieTweetings titles, against movies.csv",
        films,
        LETTERBOXD,
        [
            ((*spoken(title), "", "4"), film_with.get(code))
            for code, title in zip(tweets.ids, tweets.titles, strict=True)
        ],
    )
    score(
        "IMDb, MovieLens films, against movies.dat",
        tweets,
        IMDB,
        [
            ((f"tt{code}", *spoken(title), "8"), tweets.index.get(code))
            for code, title in zip(imdb, films.titles, strict=True)
        ],
    )
    books = read_catalogue(data / "goodbooks/books.csv")
    half = books.size // 2
    popular = replace(books, columns={name: cells[:half] for name, cells in books.columns.items()})
    goodreads: list[tuple[Sequence[str], int | None]] = []
    storygraph: list[tuple[Sequence[str], int | None]] = []
    for at, book in enumerate(map(books.row, range(books.size))):
        author, isbn = book["authors"].split(",")[0], f'="{book["isbn"]:0>10}"'
        truth = at if at < half else None
        goodreads.append(((book["goodreads_book_id"], book["title"], author, isbn, "4", ""), truth))
        storygraph.append(((re.sub(r" \(.*#.*\)$", "", book["title"]), author, "", "4"), truth))
    score("Goodreads against half of books.csv", popular, GOODREADS, goodreads)
    score("StoryGraph, no ISBN or series, against the same", popular, STORYGRAPH, storygraph)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as folder:
        for products in (100_000, 1_000_000):
            speed(Path(folder), products)
    if data:
        accuracy(data)


if __name__ == "__main__":
    main()
