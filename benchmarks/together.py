"""Measures `tipoff together` on groups of four real users.

    python -m benchmarks.together --data DIR [--groups N] [--worlds films tweets]

Each of a group shows half of its ratings, and the other half is hidden. The rest of its club show
all of theirs. Each method lists ten products that none of the four has shown. "Liking" is the share
of a pick's four members who like it, by their hidden halves, where unrated counts as no. "Disliked"
is the share of picks to which any of them gave half marks or less. A ± is the 95% interval over
groups, and a lead is paired. The settings were chosen on films alone.
"""

import argparse
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from statistics import fmean

from threadpoolctl import threadpool_limits

from benchmarks.results.page import films, table, tweets
from peer.limits import SHELF_LIKES
from peer.profile import Opinion, Profile
from peer.rating import Rating
from peer.ratings import RatingLog
from peer.shelf import Member, Shelf
from tipoff.group import choose
from tipoff.lab.sim.report import margin
from tipoff.lab.worlds import World

GROUP = 4
PLACES = 10
# Each size of club, and how many groups are drawn. A small club's figures vary more.
CLUBS = {12: 1000, 40: 500, 300: 250}
WORLDS = {"films": films, "tweets": tweets}


@dataclass
class Trial:
    world: World
    shown: list[Profile]
    hidden: list[dict[int, Rating]]
    advisers: dict[Member, Shelf]
    likes: Counter[int]  # Of all the advisers' likes, and not only those on their shelves.

    @property
    def known(self) -> set[int]:
        return {product for it in self.shown for product in it.opinions}


def log_of(world: World, ratings: Sequence[tuple[int, Rating]]) -> RatingLog:
    log = RatingLog(world.catalogue)
    log.reset(world.catalogue, dict(ratings), set())
    return log


def shuffled(world: World, user: int, rng: Random) -> list[tuple[int, Rating]]:
    """A file's order is often by product, which would decide what a full shelf leaves out."""
    ratings = list(world.history(user).items())
    return rng.sample(ratings, len(ratings))


def draw(world: World, shelves: Sequence[Shelf], size: int, rng: Random) -> Trial:
    club = rng.sample(range(len(shelves)), size)
    histories = [shuffled(world, user, rng) for user in club[:GROUP]]
    return Trial(
        world,
        [log_of(world, it[: len(it) // 2]).public() for it in histories],
        [dict(it[len(it) // 2 :]) for it in histories],
        {str(user).encode(): shelves[user] for user in club[GROUP:]},
        Counter(product for user in club[GROUP:] for product in world.likes[user]),
    )


def most_liked(trial: Trial, rng: Random) -> list[int]:
    products = list(trial.likes.keys() - trial.known)
    rng.shuffle(products)
    return sorted(products, key=trial.likes.__getitem__, reverse=True)[:PLACES]


def together(trial: Trial, rng: Random, liars: Mapping[Member, Shelf] = {}) -> list[int]:
    advisers = {**trial.advisers, **liars}
    picks = choose(trial.shown, advisers, trial.world.catalogue, set(), rng, PLACES)
    return [it.product for it in picks]


def ignoring_dislikes(trial: Trial, rng: Random) -> list[int]:
    shown = [
        Profile({at: it if it.good else Opinion.SEEN for at, it in profile.opinions.items()})
        for profile in trial.shown
    ]
    return together(replace(trial, shown=shown), rng)


def with_a_liar(trial: Trial, rng: Random) -> list[int]:
    """It copies the group's likes, adds what nobody likes, and calls the best picks bad."""
    known = trial.known
    copied = Counter(
        at for it in trial.shown for at, opinion in it.opinions.items() if opinion.good
    )
    junk = [it for it in range(trial.world.catalogue.size) if not (it in known or trial.likes[it])]
    likes = [*rng.sample(junk, 2 * PLACES), *(it for it, _ in copied.most_common())]
    misses = (it for it, _ in trial.likes.most_common() if it not in known)
    return together(trial, rng, liars={b"liar": Shelf.of(likes[:SHELF_LIKES], misses)})


METHODS: dict[str, Callable[[Trial, Random], list[int]]] = {
    "most liked that none has seen": most_liked,
    "`together`": together,
    "`together`, ignoring dislikes": ignoring_dislikes,
    "`together`, with a liar": with_a_liar,
}


def score(trial: Trial, picks: Sequence[int]) -> tuple[float, float, int]:
    """Liking, the share that someone dislikes, and the places that no honest adviser likes."""
    ratings = [[it[pick] for it in trial.hidden if pick in it] for pick in picks]
    liking = sum(it.good for each in ratings for it in each) / GROUP
    disliked = sum(any(it.merit <= 0.5 for it in each) for each in ratings)
    return liking / PLACES, disliked / PLACES, sum(not trial.likes[it] for it in picks)


def figure(values: Sequence[float], sign: str = "") -> str:
    return f"{fmean(values):{sign}.3f} ± {margin(values):.3f}"


def measure(name: str, world: World, groups: int | None) -> list[tuple[object, ...]]:
    rng, rows = Random(f"together {name}"), []
    users = range(len(world.likes))
    shelves = [log_of(world, shuffled(world, user, rng)).shelf() for user in users]
    for size, usual in CLUBS.items():
        scores: dict[str, list[tuple[float, float, int]]] = {it: [] for it in METHODS}
        for _ in range(groups or usual):
            trial = draw(world, shelves, size, rng)
            for method, pick in METHODS.items():
                scores[method].append(score(trial, pick(trial, rng)))
        baseline = next(iter(scores.values()))
        for method, own in scores.items():
            cells = []
            for at in range(2):
                lead = [mine[at] - theirs[at] for mine, theirs in zip(own, baseline, strict=True)]
                cells += figure([it[at] for it in own]), figure(lead, "+") * (own is not baseline)
            rows.append((name, size, method, *cells, f"{fmean(it[2] for it in own):.2f}"))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.together", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="as for benchmarks.results")
    parser.add_argument("--groups", type=int, help="for each size of club")
    parser.add_argument("--worlds", nargs="+", choices=WORLDS, default=list(WORLDS))
    options = parser.parse_args()
    rows = []
    with threadpool_limits(1):
        for name in options.worlds:
            rows += measure(name, WORLDS[name](options.data).world(), options.groups)
    header = "World", "Club", "Method", "Liking", "Lead", "Disliked", "Lead", "Junk places"
    print(table(header, rows))


if __name__ == "__main__":
    main()
