"""Times this or that: building the map, and the wait from an answer to the next pair.

    python -m benchmarks.narrow [--products N ...] [--json]

Each catalogue has titles with years, genres and authors, and the peer holds 400 full shelves.
Times are CPU time on one thread.
"""

import argparse
import json
import time
from collections.abc import Callable
from random import Random
from statistics import median

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.results.page import table
from peer import limits
from peer.catalogue import Catalogue
from peer.shelf import Shelf
from tipoff.narrow import Narrowing, Reply, build_map

SHELVES = 400
QUESTIONS = 30


def catalogue_of(size: int, rng: Random) -> Catalogue:
    words = ["".join(rng.choices("aeioubdfgklmnprst", k=6)) for _ in range(20_000)]
    products = range(size)
    return Catalogue(
        {
            "id": [str(product) for product in products],
            "title": [
                f"{' '.join(rng.choices(words, k=3))} ({rng.randint(1920, 2025)})" for _ in products
            ],
            "genres": ["|".join(rng.sample(words[:20], 2)) for _ in products],
            "author": [f"Author {rng.randrange(size // 5 + 1)}" for _ in products],
        }
    )


def full_shelves(size: int, rng: Random) -> list[tuple[Shelf, float]]:
    """Popularity falls as one over rank."""
    likes = size ** np.random.default_rng(0).random((SHELVES, 2 * limits.SHELF_LIKES)) - 1
    return [(Shelf.of(row), rng.random()) for row in likes.astype(int).tolist()]


def milliseconds(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return 1000 * (time.process_time() - began)


def measure(size: int) -> dict[str, float]:
    rng = Random(0)
    catalogue = catalogue_of(size, rng)
    shelves = full_shelves(size, rng)
    began = time.process_time()
    search = Narrowing(build_map(catalogue, shelves), rng)
    search.pair()
    first = 1000 * (time.process_time() - began)

    def next_pair() -> None:
        search.answer(rng.choice(list(Reply)))
        search.pair()

    waits = [milliseconds(next_pair) for _ in range(QUESTIONS)]
    return {
        "products": size,
        "map_and_first_pair_ms": first,
        "next_pair_median_ms": median(waits),
        "next_pair_worst_ms": max(waits),
        "undo_ms": milliseconds(lambda: (search.undo(), search.pair())),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.narrow", description="Time this or that."
    )
    parser.add_argument("--products", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if not all(2 * QUESTIONS < size <= limits.PRODUCTS for size in options.products):
        parser.error(f"--products must be from {2 * QUESTIONS + 1} to {limits.PRODUCTS:,}")
    with threadpool_limits(1):
        rows = [measure(size) for size in options.products]
    cells = [[f"{value:,.0f}" for value in row.values()] for row in rows]
    print(json.dumps(rows) if options.json else table(list(rows[0]), cells))


if __name__ == "__main__":
    main()
