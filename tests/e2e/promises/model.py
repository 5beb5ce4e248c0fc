"""What has been promised to whom. It knows what people did and were told, and not how Tipoff works.

Peers also announce by themselves, so what it says has been heard is only the least that has.
"""

from copy import deepcopy
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

AUTHORS = ("ann", "ben")


class Product(NamedTuple):
    id: str
    name: str  # The first word of its title, which a rename leaves alone.

    @classmethod
    def titled(cls, product_id, title):
        return cls(product_id, title.split()[0])


FIRST_PRODUCTS = [Product(f"p{n}", it) for n, it in enumerate(("Emma", "Heat", "Alien", "Fargo"))]


class Grade(NamedTuple):
    stars: float
    good: bool
    private: bool


@dataclass
class Log:
    """One copy of a member's log. It is copied with a home, and goes into its backups."""

    member: str
    ratings: dict = field(default_factory=dict)
    unapproved: set = field(default_factory=set)  # Private only because it has joined again.
    abroad: dict = field(default_factory=dict)  # Its ratings in the other swarm.
    withdrawing: set = field(default_factory=set)  # Not yet reported delivered.
    withdrawals: set = field(default_factory=set)  # When it delivered each.
    revoked: set = field(default_factory=set)
    evidence: int = 0  # When the latest news was made that it holds signed by the tracker.
    catalogue: int = 0  # When its catalogue was made.
    superseded: bool = False

    @property
    def public(self):
        return {product for product, grade in self.ratings.items() if not grade.private}


@dataclass
class Store:
    """The tracker's, which also goes into its backups."""

    products: list = field(default_factory=lambda: list(FIRST_PRODUCTS))
    retired: set = field(default_factory=set)
    revoked: set = field(default_factory=set)
    withdrawals: set = field(default_factory=set)
    news: int = 0
    catalogue: int = 0
    unaware_since: int | None = None  # It has been set back to this time, and cannot know.


@dataclass
class Promise:
    home: str
    likes: set
    kept: bool


class Model:
    def __init__(self, members):
        self.logs = {home: Log(member) for home, member in members.items()}
        self.store = Store()
        self.shared = set()  # (member, product), knowingly and at any time.
        self.withdrawn = {}  # When each of those was reported withdrawn, unless shared again.
        self.out = set()  # Members that have ever left or been revoked.
        self.promises = {}  # By member: what readers must be able to see.
        self.announced_at = {}
        self._time = count(1)

    def now(self):
        return next(self._time)

    def announced(self, home):
        log, store = self.logs[home], self.store
        if store.unaware_since is not None and log.evidence > store.unaware_since:
            store.unaware_since = None
        store.revoked = log.revoked = store.revoked | log.revoked
        log.revoked = set(log.revoked)
        log.evidence, log.catalogue = max(log.evidence, store.news), store.catalogue
        self.announced_at[home] = self.now()

    def catalogue_changed(self):
        self.store.news = self.store.catalogue = self.now()
        self.promises.clear()

    def revoked(self, member):
        self.store.revoked.add(member)
        self.store.news = self.now()
        self.out.add(member)
        self.promises.pop(member, None)

    def offered(self, home, products):
        """The member knowingly shares these."""
        member = self.logs[home].member
        for product in products:
            self.shared.add((member, product))
            self.withdrawn.pop((member, product), None)
            for log in self.logs.values():
                if log.member == member:
                    log.withdrawing.discard(product)

    def changed(self, home, product, grade):
        log = self.logs[home]
        if grade and not grade.private:
            self.offered(home, [product])
        elif product in log.public:
            log.withdrawing.add(product)
        log.unapproved.discard(product)
        log.ratings.pop(product, None)
        if grade:
            log.ratings[product] = grade

    def delivered(self, home, tracker_up, kept):
        log, now = self.logs[home], self.now()
        self.withdraw(log, log.withdrawing - log.public, now)
        log.withdrawing = set()
        if tracker_up and log.member not in self.out:
            self.published(home)
            likes = {it for it in log.public if log.ratings[it].good}
            likes &= set(self.store.products) - self.store.retired
            self.promises[log.member] = Promise(home, likes & self._offerable(log), kept)

    def withdraw(self, log, products, now):
        if products:
            self.withdrawn |= {(log.member, product): now for product in products}
            log.withdrawals.add(now)
            self.store.withdrawals.add(now)
            log.evidence = now if log.member not in self.out else log.evidence

    def published(self, home):
        self.store.withdrawals |= self.logs[home].withdrawals

    def left(self, home):
        log = self.logs[home]
        self.revoked(log.member)
        mine = {product for member, product in self.shared if member == log.member}
        self.withdraw(log, mine, self.now())

    def joined_again(self, home, member):
        log = self.logs[home]
        if member != log.member:
            ratings = {it: grade._replace(private=True) for it, grade in log.ratings.items()}
            unapproved = log.unapproved | log.public
            self.logs[home] = Log(member, ratings, unapproved, log.abroad)

    def tracker_backup(self):
        return self.now(), deepcopy(self.store)

    def tracker_restored(self, backup, how):
        when, saved = deepcopy(backup)
        if how == "merged":
            self.store.products, self.store.retired = saved.products, saved.retired
            self.catalogue_changed()
            return
        self.store = saved
        if how == "files":
            saved.unaware_since = when
        self.promises.clear()

    def lost(self, member):
        """The withdrawals that the tracker has had to forget, and has not been told again."""
        return [
            product
            for (owner, product), when in self.withdrawn.items()
            if owner == member and when not in self.store.withdrawals
        ]

    def going_online(self, home):
        log = self.logs[home]
        if (promise := self.promises.get(log.member)) and promise.home != home:
            del self.promises[log.member]  # This copy may have changes, and so take the shelf.
        # Excuse 1, for one member: the tracker and this copy have both been set back, and the
        # copy that holds the later evidence has not announced. Neither can know of a withdrawal.
        for product in self.lost(log.member):
            if product in log.public and not log.superseded:
                del self.withdrawn[log.member, product]

    def objection(self, member, product, stale_copies=()):
        """Why a reader should not have been offered this, if it should not."""
        if member is None:
            members = {it for it, _ in self.shared}
            objections = [self.objection(it, product) for it in members]
            return "nobody shares it" if all(objections) else None
        if (member, product) not in self.shared:
            return "it has never been shared"
        if (when := self.withdrawn.get((member, product))) is None:
            return None
        # Excuse 1: a tracker put back from a file copy, before any member with later signed
        # evidence has announced.
        if self.store.unaware_since is not None and product in self.lost(member):
            return None
        # Excuse 2: a second copy of the home that is already running, until its own or the
        # reader's next announcement.
        for home in stale_copies:
            log = self.logs[home]
            latest = max(self.announced_at.get(it, 0) for it in (home, "reader"))
            if log.member == member and product in log.public and latest < when:
                return None
        return "its withdrawal was reported delivered"

    def _offerable(self, log):
        return {it for it in log.public if (log.member, it) not in self.withdrawn}
