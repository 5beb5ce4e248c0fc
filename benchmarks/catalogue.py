"""A club builds its catalogue from real histories, through the real commands.

    python -m benchmarks.catalogue DATA [--seed N] [--original-only]
    python -m benchmarks.catalogue DATA --growth [PRODUCTS ...]

DATA has movielens-small, movietweetings and goodbooks. Twelve members import into an empty club,
four at a time. Letterboxd exports have MovieLens's titles and years. IMDb exports have
MovieTweetings' year and original title, which are IMDb's own, and MovieLens's as the English title.
With --original-only they have no English title, so a translation cannot be recognised.
Each book is in one of four forms, with or without its series and subtitle.

--growth instead shows how CPU time grows with the catalogue. Each of its titles is a real one whose
longer words have been replaced by those of others, so it keeps its articles, subtitle and series.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from random import Random
from statistics import median
from typing import Any

from threadpoolctl import threadpool_limits

from benchmarks.club import run, running
from benchmarks.cpu import children_cpu
from benchmarks.files import LETTERBOXD, as_csv, spoken
from benchmarks.narrow import full_shelves
from benchmarks.results.page import table
from peer.catalogue import Catalogue
from tipoff.files.exports import Matcher, read_export
from tipoff.files.tables import read_catalogue
from tipoff.lab.worlds import read_ratings
from tipoff.narrow import build_map

MEMBERS, AT_ONCE = 12, 4
IMDB = ("Const", "Title", "Original Title", "Year", "Title Type", "Your Rating")
GOODREADS = ("Book Id", "Title", "Author", "ISBN", "Original Publication Year", "My Rating")
TIPOFF = (sys.executable, "-m", "tipoff")
SIZES = (10_000, 100_000, 1_000_000)
ROUNDS, RATED, TYPED = 3, 1000, 5
LONG_WORD = re.compile(r"[^\W\d_]{4,}")

# An export's header, and each of its rows with the work that it truly names.
History = tuple[Sequence[str], list[tuple[str, Sequence[object]]]]


def tipoff(home: Path, *arguments: object) -> Any:
    command = [*TIPOFF, "--home", str(home), *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


@contextmanager
def club(folder: Path) -> Iterator[Path]:
    owner = folder / "owner"
    command = [*TIPOFF, "--home", str(owner), "tracker", "--club", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as tracker:
        try:
            assert tracker.stdout
            tracker.stdout.readline()
            yield owner
        finally:
            tracker.terminate()


def imported(home: Path, invite: str, history: History) -> tuple[Any, float]:
    """What `import` reports, and how long the command takes."""
    (file := home.with_suffix(".csv")).write_bytes(as_csv(history[0], (it for _, it in history[1])))
    try:
        tipoff(home, "join", invite, "--background")
        began = time.monotonic()
        return tipoff(home, "import", file, "--yes"), time.monotonic() - began
    finally:
        tipoff(home, "stop")


def grow(label: str, histories: Sequence[History]) -> None:
    with tempfile.TemporaryDirectory() as folder, club(Path(folder)) as owner:
        invite = tipoff(owner, "invite", "--uses", len(histories))["invite"]
        homes = [Path(folder, f"member{number}") for number in range(len(histories))]
        with ThreadPoolExecutor(AT_ONCE) as pool:
            done = list(pool.map(imported, homes, [invite] * len(homes), histories))
        matcher = Matcher(Catalogue.of_rows(tipoff(owner, "catalog", "list")))
        listed = len(tipoff(owner, "catalog", "duplicates"))
    products_of, works_of = defaultdict(set), defaultdict(set)
    for header, rows in histories:
        for work, cells in rows:
            product = matcher.match(read_export(as_csv(header, [cells]), label).rows[0])
            products_of[work].add(product)
            works_of[product].add(work)
    twice = sum(len(products) > 1 for products in products_of.values())
    print(
        f"{label}: {sum(len(rows) for _, rows in histories):,} rows, "
        f"{sum(summary['unmatched'] for summary, _ in done)} stranded; {len(products_of):,} works, "
        f"{twice} twice ({twice / len(products_of):.2%}), {listed} pairs listed as alike, "
        f"{sum(len(works) > 1 for works in works_of.values())} products with two works; "
        f"slowest import {max(seconds for _, seconds in done):.1f} s"
    )


def film_histories(
    data: Path, rng: Random, original_only: bool = False
) -> tuple[list[History], History]:
    """Twelve users' ratings, and one history of 3,000 films."""
    films = read_catalogue(data / "movielens-small/movies.csv")
    links = read_catalogue(data / "movielens-small/links.csv")
    tweets = read_catalogue(data / "movietweetings/movies.dat")
    imdb_of = dict(zip(links.ids, links.columns["imdbid"], strict=True))
    rated = defaultdict(list)
    for user, film, stars in read_ratings(data / "movielens-small/ratings.csv"):
        rated[user].append((film, stars))

    def letterboxd(ratings: Sequence[tuple[str, float]]) -> History:
        rows = ((it, (*spoken(films.titles[films.index[it]]), "", stars)) for it, stars in ratings)
        return LETTERBOXD, list(rows)

    def imdb(ratings: Sequence[tuple[str, float]]) -> History:
        rows = []
        for film, stars in ratings:
            code, title = imdb_of[film], films.titles[films.index[film]]
            original = tweets.titles[tweets.index[code]] if code in tweets.index else title
            english = spoken(original if original_only else title)[0]
            rows.append((film, (f"tt{code}", english, *spoken(original), "Movie", int(2 * stars))))
        return IMDB, list(rows)

    users = rng.sample(sorted(rated), MEMBERS)
    histories = [(letterboxd, imdb)[at % 2](rated[user]) for at, user in enumerate(users)]
    return histories, letterboxd([(film, 4) for film in rng.sample(films.ids, 3000)])


def book_histories(data: Path, rng: Random) -> list[History]:
    books = read_catalogue(data / "goodbooks/books.csv")
    popularity = list(map(float, books.columns["ratings_count"]))

    def edition(book: dict[str, str]) -> Sequence[object]:
        title, author, year = book["title"], book["authors"], book["original_publication_year"]
        if not (form := rng.randrange(4)):
            return book["goodreads_book_id"], title, author, book["isbn"], year, 4
        if form > 1:
            title = re.sub(r" \([^()]*#.*\)$", "", title)
        if form > 2 and "#" not in book["title"]:
            title = title.partition(": ")[0]
        return 10**9 + rng.randrange(10**9), title, author.split(",")[0], "", year, 4

    shelves = (Counter(rng.choices(range(books.size), popularity, k=300)) for _ in range(MEMBERS))
    return [(GOODREADS, [(books.ids[at], edition(books.row(at))) for at in it]) for it in shelves]


def write_large_catalogue(path: Path, data: Path, size: int, rng: Random) -> None:
    films = read_catalogue(data / "movielens-small/movies.csv")
    others = ("movietweetings/movies.dat", "goodbooks/books.csv")
    real = [*films.titles, *(it for file in others for it in read_catalogue(data / file).titles)]
    real = [re.sub(r" \(\d{4}\)$", "", title) for title in real if LONG_WORD.search(title)]
    words = [word for title in real for word in LONG_WORD.findall(title)]
    titles = (LONG_WORD.sub(lambda _: rng.choice(words), it) for it in rng.choices(real, k=size))
    rows = (
        (f"m{at}", f"{title} ({rng.randint(1920, 2025)})", rng.choice(films.columns["genres"]))
        for at, title in enumerate(titles)
    )
    path.write_bytes(as_csv(("movieId", "title", "genres"), rows))


def cpu_seconds(work: Callable[[], object]) -> float:
    """Of this process and of the commands that it runs."""
    began = time.process_time() + children_cpu()
    work()
    return time.process_time() + children_cpu() - began


def growth(folder: Path, data: Path, size: int, rng: Random) -> dict[str, float]:
    write_large_catalogue(file := folder / "films.csv", data, size, rng)
    catalogue, shelves = read_catalogue(file), full_shelves(size, rng)

    def least(work: Callable[[], object]) -> float:
        return min(cpu_seconds(work) for _ in range(ROUNDS))

    with threadpool_limits(1):
        seconds = {
            "Read the catalogue": least(lambda: read_catalogue(file)),
            "First search as you type": least(lambda: Matcher(catalogue).find("love", 20)),
            "This-or-that map": least(lambda: build_map(catalogue, shelves)),
        }
    # As a person types them: with no year. Those of a few words are nearly always unique.
    titles = [spoken(title)[0] for title in rng.sample(catalogue.titles, 20 * TYPED)]
    titles = [title for title in titles if len(LONG_WORD.findall(title)) > 2][:TYPED]
    history = ((product, rng.randint(1, 5)) for product in rng.sample(catalogue.ids, RATED))
    (folder / "mine.csv").write_bytes(as_csv(("id", "stars"), history))

    def rate(title: str) -> tuple[float, float]:
        began = time.monotonic()
        return cpu_seconds(lambda: run(folder, "me", "rate", title, "4")), time.monotonic() - began

    def rate_all(label: str) -> None:
        cpu, wall = zip(*map(rate, titles), strict=True)
        seconds[f"`rate` by title, {label}"] = median(cpu)
        seconds[f"The slowest by the clock, {label}"] = max(wall)

    tracker = ("tracker", "--catalog", file.name, "--listen", "127.0.0.1:0")
    with running(folder, "owner", *tracker, until="Ready"):
        with running(folder, "me", "join", run(folder, "owner", "invite").strip(), until="Joined"):
            run(folder, "me", "import", "mine.csv", "--yes")
        rate_all("no peer running")
        with running(folder, "me", "join", until="Joined"):
            rate_all("peer running")
    return seconds


def show_growth(data: Path, sizes: Sequence[int], rng: Random) -> None:
    columns = []
    for size in sizes:
        with tempfile.TemporaryDirectory() as folder:
            columns.append(growth(Path(folder), data, size, rng))
    rows = ((label, *(f"{it[label]:.3f}" for it in columns)) for label in columns[0])
    print(table(("CPU seconds", *(f"{size:,} products" for size in sizes)), rows))


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.catalogue", description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--original-only", action="store_true")
    parser.add_argument("--growth", type=int, nargs="*", metavar="PRODUCTS")
    options = parser.parse_args()
    if options.growth is not None:
        show_growth(options.data, options.growth or SIZES, Random(options.seed))
        return
    histories, long = film_histories(
        options.data, rng := Random(options.seed), options.original_only
    )
    grow("Films", histories)
    grow("Books", book_histories(options.data, rng))
    grow("One long history", [long])


if __name__ == "__main__":
    main()
