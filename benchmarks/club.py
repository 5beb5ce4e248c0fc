"""Times a club's commands as a user runs them, on small, large and very large swarms.

    python -m benchmarks.club [--products N ...]

A log has one rating for every ten products. No peer runs in the background, so each command
loads the catalogue and the log and does all its own work. CPU times need Linux or macOS.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random

from benchmarks.cpu import children_cpu
from benchmarks.files import LETTERBOXD, as_csv, random_films
from benchmarks.results.page import table

TIPOFF = (sys.executable, "-m", "tipoff")
ANSWERS = 20


def run(folder: Path, home: str, *arguments: str, typed: str = "") -> str:
    done = subprocess.run(
        (*TIPOFF, "--home", home, *arguments),
        cwd=folder,
        input=typed,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(f"tipoff {' '.join(arguments)} failed: {done.stderr}")
    return done.stdout


@contextmanager
def running(folder: Path, home: str, *arguments: str, until: str) -> Iterator[None]:
    command = (*TIPOFF, "--home", home, *arguments)
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as process:
        try:
            if not any(until in line for line in process.stdout or ()):
                sys.exit(f"tipoff {arguments[0]} did not start")
            yield
        finally:
            process.terminate()


def write_files(folder: Path, products: int) -> str:
    """Returns the title of a product that the member has not rated."""
    rng = Random(1)
    films = random_films(products, rng)
    genres = ("Drama", "Comedy", "Action|Sci-Fi", "Horror", "Drama|Romance")
    rows = ((f"m{at}", f"{it[0]} ({it[1]})", rng.choice(genres)) for at, it in enumerate(films))
    (folder / "films.csv").write_bytes(as_csv(("movieId", "title", "genres"), rows))
    for name, seen in (("mine", films[: products // 10]), ("theirs", films[-300:])):
        history = [(*film, "", rng.randint(1, 5)) for film in seen]
        history += [(f"Unknown Film {number}", 2001, "", 4) for number in range(100)]
        (folder / f"{name}.csv").write_bytes(as_csv(LETTERBOXD, history))
    (folder / "more.csv").write_text("id,title\nnew,A New Film (2026)\n")
    return films[-1][0]


def measure(folder: Path, products: int) -> dict[str, str]:
    title = write_files(folder, products)
    times = {}

    @contextmanager
    def timing(label: str) -> Iterator[None]:
        before, began = children_cpu(), time.monotonic()
        yield
        cpu = children_cpu() - before
        times[label] = f"{cpu:.2f} ({time.monotonic() - began:.2f})"
        print(f"{products:,} products, {label}: {times[label]}", file=sys.stderr)

    def timed(label: str, home: str, *arguments: str, typed: str = "") -> None:
        with timing(label):
            run(folder, home, *arguments, typed=typed)

    timed("`--help`", "me", "--help")
    tracker = ("tracker", "--catalog", "films.csv", "--listen", "127.0.0.1:0")
    with timing("`tracker`, first start"), running(folder, "owner", *tracker, until="Ready"):
        pass
    with running(folder, "owner", "tracker", until="Ready"):
        invite = run(folder, "owner", "invite", "--uses", "2").strip()
        with running(folder, "friend", "join", invite, "--keeper", until="Joined"):
            run(folder, "friend", "import", "theirs.csv", "--yes")
            with (
                timing("`join`, and stopping"),
                running(folder, "me", "join", invite, until="Joined"),
            ):
                pass
            timed("`import`", "me", "import", "mine.csv", "--yes")
            timed("`import` again", "me", "import", "mine.csv", "--yes")
            timed("`suggest`", "me", "suggest")
            timed("`rate` by id", "me", "rate", f"m{products - 2}", "5")
            timed("`rate` by title", "me", "rate", title, "5")
            timed("`skip`", "me", "skip", f"m{products - 3}")
            timed("`forget`", "me", "forget", "m1")
            timed("`history`", "me", "history")
            timed("`history --json`", "me", "history", "--json")
            timed("`export`", "me", "export")
            timed("`propose --unmatched`", "me", "propose", "--unmatched")
            timed("`narrow`, one question", "me", "narrow", typed="1!\n")
            timed(f"`narrow`, {ANSWERS} more", "me", "narrow", typed="1\n" * ANSWERS + "1!\n")
            timed("`status`", "me", "status")
            timed("`search`, one verdict", "me", "search", typed="good\n")
            timed("`search --probe-cmd`, one probe", "me", "search", "--probe-cmd", "true {id}")
            timed("`history --unmatched`", "me", "history", "--unmatched")
            timed("`propose`", "me", "propose", "A Film That Nobody Has")
        timed("`catalog proposals`", "owner", "catalog", "proposals")
        timed("`catalog list`", "owner", "catalog", "list")
        timed("`catalog add`, one", "owner", "catalog", "add", "more.csv")
        timed("`catalog retire`", "owner", "catalog", "retire", "new")
        timed("`catalog approve`, 100", "owner", "catalog", "approve", "--all")
        timed("`leave`", "me", "leave", "--yes")
    return times


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.club", description=__doc__)
    parser.add_argument("--products", type=int, nargs="+", default=(1000, 100_000, 1_000_000))
    sizes = parser.parse_args().products
    columns = []
    for products in sizes:
        with tempfile.TemporaryDirectory() as folder:
            columns.append(measure(Path(folder), products))
    header = (f"{size:,} products, {size // 10:,} ratings" for size in sizes)
    rows = ((label, *(column[label] for column in columns)) for label in columns[0])
    print(table(("CPU (and wall) seconds", *header), rows))


if __name__ == "__main__":
    main()
