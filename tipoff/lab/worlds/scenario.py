"""An experiment as plain data, from which any process can rebuild the same world and members."""

from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import Literal

from msgspec import Struct

from peer.catalogue import Catalogue
from peer.errors import UsageError
from peer.rating import Rating
from peer.ratings import RatingLog
from peer.strategies import DEFAULT
from tipoff.files.tables import read_catalogue
from tipoff.lab.network import Conditions, Timeline
from tipoff.lab.worlds.fleet import FleetOptions, fleet_world
from tipoff.lab.worlds.rated import catalogue_beside, rated_world
from tipoff.lab.worlds.world import (
    KNOWN_LIKE,
    READERS,
    World,
    books_world,
    typed_world,
    with_grades,
)

Workload = Literal["cold", "warm", "newcomer", "list", "narrow", "fleet"]

COHORTS = 10  # A newcomer run takes one user in this many.
USERS = 600  # In a generated world, unless `peers` says otherwise.
MEMBERS = 2_000_000  # A simulated member takes about 2 kB.


@dataclass(frozen=True)
class Start:
    """How a run begins: the likes already in each user's log, and who searches."""

    known: list[list[int]]
    searchers: list[int]
    graded: World | None = None  # The source of those likes' grades, if they have any.

    def history(self, user: int, catalogue: Catalogue) -> RatingLog:
        history = RatingLog(catalogue)
        for product in self.known[user]:
            history.record(product, self.rating(user, product))
        return history

    def rating(self, user: int, product: int) -> Rating:
        """What the log holds for one of the user's `known` likes."""
        return KNOWN_LIKE if self.graded is None else self.graded.known_like(user, product)


class Scenario(Struct, frozen=True, kw_only=True):
    """Each field is the option of the same name. With none given, the world has four types."""

    books: bool = False
    ratings: str | None = None
    good_from: float = 4
    min_likes: int = 20
    catalog: str | None = None
    products: int = 5000
    types: int = 4
    good: int = 20
    shared: int = 0
    interests: int = 1
    skew: float = 0
    noise: float = 0
    grades: bool = False
    peers: int | None = None
    malicious: float = 0
    attack: str = "scatter"
    padded: bool = False
    strategy: str = DEFAULT
    workload: Workload = "cold"
    want: int | None = None
    budget: int | None = None
    seed: int = 0
    turn: float = 0
    network: Conditions = Conditions()
    # Only the simulator reads the rest.
    schedule: str = "random"
    blind: bool = False
    cover: int | None = None
    gamma: float = 0.05
    bribe: int = 0
    fleet: FleetOptions = FleetOptions()

    @property
    def wanted(self) -> int:
        return self.want or (1 if self.workload in ("cold", "fleet") else 5)

    @property
    def is_papers_task(self) -> bool:
        """Section 4: one find, from empty logs, by users who stay honest and recognise a find.

        Every question reaches its member there, so the network must be perfect.
        """
        unusual = self.blind or self.bribe or self.network.in_force
        return self.workload == "cold" and self.wanted == 1 and not unusual

    def honest(self, world: World) -> int:
        """The honest members of one run. For lists, they are a club drawn from the world."""
        return (self.workload == "list" and self.peers) or len(world.likes)

    def liars(self, honest: int) -> int:
        """Liars are added on top of the honest users, to make up their share of all members."""
        liars = round(honest * self.malicious / (1 - self.malicious))
        if honest + liars > MEMBERS:
            raise UsageError(
                f"That makes {honest + liars:,} members, and the limit is {MEMBERS:,}. "
                "Lower --peers or --malicious."
            )
        return liars

    def members(self, world: World) -> int:
        return self.honest(world) + self.liars(self.honest(world))

    def timeline(self, run: int) -> Timeline:
        return Timeline(self.network, (self.seed, run))

    def rng(self, *purpose: object) -> Random:
        """An independent stream for each purpose, the same in every process."""
        return Random(repr((self.seed, *purpose)))

    def world(self) -> World:
        rng = self.rng("world")
        if self.workload == "fleet":
            return fleet_world(self.fleet, self.peers, rng)
        graded = self.grades or self.blind
        catalogue = read_catalogue(Path(self.catalog)) if self.catalog else None
        clubs = self.workload == "list"
        if self.ratings:
            path = Path(self.ratings)
            world = rated_world(
                path,
                self.good_from,
                self.min_likes,
                self.peers,
                None if clubs else rng,
                graded=graded,
                described=catalogue,
            )
            # This or that is measured both with columns and without, so it takes only --catalog.
            if catalogue or self.workload == "narrow":
                return world
            return replace(world, catalogue=catalogue_beside(path, world.catalogue))
        usual = READERS if self.books else USERS
        users = max(usual, self.peers or 0) if clubs else self.peers or usual
        if self.books:
            world = books_world(users, rng)
        else:
            world = typed_world(
                catalogue or Catalogue.of([f"p{product}" for product in range(self.products)]),
                users,
                self.types,
                self.good,
                rng,
                shared=self.shared,
                interests=self.interests,
                skew=self.skew,
            )
        return with_grades(world, self.noise, rng) if graded or self.noise else world

    def start(self, world: World, run: int) -> Start:
        rng = self.rng("start", run)
        users = range(len(world.likes))
        if self.workload == "cold":
            return Start([[] for _ in users], list(users))
        graded = world if world.grade else None
        known = [rng.sample(sorted(likes), len(likes)) for likes in world.likes]
        if self.workload == "warm":
            return Start([likes[: len(likes) // 2] for likes in known], list(users), graded)
        searchers = list(users[run % min(COHORTS, len(users)) :: COHORTS])
        for user in searchers:
            known[user] = []
        return Start(known, searchers, graded)
