"""Who likes what: the ground truth that judges and liars know, and strategies do not.

The worlds here are generated: the paper's types, special interest groups and noisy grades.
"""

import csv
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.resources import files
from itertools import chain
from random import Random

import numpy as np
from numpy.typing import NDArray

from peer.catalogue import Catalogue
from peer.errors import UsageError
from peer.rating import BAD, GOOD, Rating

# Grades and noise take a number for every user and product: this many fill 400 MB.
GRADED_CELLS = 100_000_000
# Every like may be in a log at the start of a run, at about 100 bytes each.
LIKES = 20_000_000
# A type grades its good products this far above the threshold at least, and the rest as far below.
THRESHOLD, MARGIN = 0.5, 0.25
BOOKS = files("tipoff.lab") / "books.csv"
READERS = 60
FAVOURITES = 10  # Enough for a reader who holds half of them to want five more.
KNOWN_LIKE = Rating(good=True, grade=1, imported=True)


@dataclass(frozen=True)
class Group:
    """A special interest group: every one of `users` likes every one of `products`."""

    users: Sequence[int]
    products: frozenset[int]


@dataclass(frozen=True)
class World:
    catalogue: Catalogue
    likes: Sequence[frozenset[int]]  # For each honest user.
    groups: Sequence[Group] = ()  # Known only where tastes are generated.
    about: str = ""  # One line that says where the tastes come from.
    grade: Callable[[int, int], float] | None = None  # From 0 to 1, by user and product.
    rated: Sequence[Mapping[int, Rating]] | None = None  # Real ratings, as an import gives them.
    costs: Sequence[NDArray[np.float64]] = ()  # In a fleet, by user and server. A failure's is inf.

    @cached_property
    def fans(self) -> Counter[int]:
        """How many users like each product."""
        return Counter(chain.from_iterable(self.likes))

    def club(self, users: Sequence[int]) -> "World":
        """Only these users, each with its whole history."""
        likes = [self.likes[user] for user in users]
        return World(self.catalogue, likes, rated=[self.history(user) for user in users])

    def history(self, user: int) -> Mapping[int, Rating]:
        """All that the user could import. A generated user has rated only what it likes."""
        if self.rated is not None:
            return self.rated[user]
        return {product: self.known_like(user, product) for product in sorted(self.likes[user])}

    def known_like(self, user: int, product: int) -> Rating:
        if self.grade is None:
            return KNOWN_LIKE
        return Rating(True, self.grade(user, product), "score", imported=True)

    def judge(self, user: int, product: int) -> Rating:
        good = product in self.likes[user]
        if self.grade is None:
            return GOOD if good else BAD
        return Rating(good, self.grade(user, product), "score")


def typed_world(
    catalogue: Catalogue,
    users: int,
    types: int,
    good: int,
    rng: Random,
    *,
    shared: int = 0,
    interests: int = 1,
    skew: float = 0,
) -> World:
    """Types with `good` products each, of which `shared` are good for the next type too."""
    own = good - shared
    needed = types * own + shared
    if needed > catalogue.size:
        raise UsageError(
            f"{types} types with {good} good products each need {needed} products, "
            f"and there are {catalogue.size}. Use more products, or lower --types or --good."
        )
    if max(users * interests, types) * good > LIKES:
        raise UsageError(f"A world holds at most {LIKES:,} likes. Lower --good or --peers.")
    chosen = rng.sample(range(catalogue.size), needed)
    tastes = [frozenset(chosen[kind * own : kind * own + good]) for kind in range(types)]
    if skew:
        weights = [rank**-skew for rank in range(1, types + 1)]
        kinds = rng.choices(range(types), weights, k=users)
    else:
        kinds = [user % types for user in range(users)]
    memberships = [
        [kind, *((kind + step) % types for step in rng.sample(range(1, types), interests - 1))]
        for kind in kinds
    ]
    kind_of_group = ("type" if interests == 1 else "interest group") + "s" * (types > 1)
    about = (
        f"{users:,} generated users in {types:,} {kind_of_group}, "
        f"each with {good:,} good products among {catalogue.size:,}."
    )
    return _grouped(catalogue, tastes, memberships, about)


def books_world(readers: int, rng: Random) -> World:
    """Real public-domain books. The readers of each genre share a few favourites in it."""
    text = BOOKS.read_text(encoding="utf-8")
    columns = zip(*csv.reader(text.splitlines()), strict=True)
    catalogue = Catalogue({name: cells for name, *cells in columns})
    genres: dict[str, list[int]] = {}
    for book, genre in enumerate(catalogue.columns["genre"]):
        genres.setdefault(genre, []).append(book)
    tastes = [frozenset(rng.sample(books, FAVOURITES)) for books in genres.values()]
    about = (
        f"{catalogue.size} real public-domain books and {readers:,} generated readers, "
        f"who each like {FAVOURITES} books of one genre."
    )
    memberships = [[reader % len(tastes)] for reader in range(readers)]
    return _grouped(catalogue, tastes, memberships, about)


def with_grades(world: World, noise: float, rng: Random) -> World:
    """Section 5.3: a user's grades are its type's, plus independent errors of deviation `noise`."""
    users, products = len(world.likes), world.catalogue.size
    if users * products > GRADED_CELLS:
        raise UsageError(
            f"--grades and --noise allow {GRADED_CELLS:,} users times products, and this world has "
            f"{users * products:,}. Lower --peers or --products."
        )
    draw = np.random.default_rng(rng.getrandbits(64))
    grades = np.empty((users, products), np.float32)
    canonical: dict[frozenset[int], int] = {}
    for user, liked in enumerate(world.likes):
        if (first := canonical.setdefault(liked, user)) == user:
            grades[user] = draw.uniform(0, THRESHOLD - MARGIN, products)
            grades[user, sorted(liked)] += THRESHOLD + MARGIN
        else:
            grades[user] = grades[first]
    if noise:
        for row in grades:
            np.clip(row + draw.normal(0, noise, products), 0, 1, out=row)
    likes = [frozenset(np.flatnonzero(row > THRESHOLD).tolist()) for row in grades]
    groups = (
        Group(group.users, group.products.intersection(*(likes[user] for user in group.users)))
        for group in world.groups
    )
    return replace(
        world,
        likes=likes,
        groups=[group for group in groups if group.products],
        about=world.about + (f" Grades have noise of deviation {noise:g}." if noise else ""),
        grade=grades.item,
    )


def _grouped(
    catalogue: Catalogue,
    tastes: Sequence[frozenset[int]],
    memberships: Sequence[Sequence[int]],
    about: str,
) -> World:
    """Each user likes the products of every group that it belongs to."""
    users: list[list[int]] = [[] for _ in tastes]
    likes = []
    for user, (first, *others) in enumerate(memberships):
        for kind in (first, *others):
            users[kind].append(user)
        # Users of one type share one set, so that a hundred thousand of them fit.
        liked = tastes[first]
        likes.append(liked.union(*(tastes[kind] for kind in others)) if others else liked)
    groups = [Group(*group) for group in zip(users, tastes, strict=True) if group[0]]
    return World(catalogue, likes, groups, about)
