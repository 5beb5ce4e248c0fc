"""Attacks that keep to the protocol and lie about products."""

from functools import cached_property
from itertools import islice

from peer.shelf import Member, Shelf
from tipoff.lab.attacks.base import Attack

# Where honest shelves are this long, a long shelf of bait does not stand out or lose its vote.
HISTORY = 5
# There, each liar backs this many of the asker's most tempting duds, chosen from so many.
BAIT = 100
DUDS = 300
GIFTS = 2
# Elsewhere it backs two products, which is the fewest that keeps its backers out of lockstep.
# One product for every ten honest users outbids a true find until ten others have followed it.
COLD_BAIT = 2
USERS_PER_DUD = 10


class Promote(Attack):
    """Every liar backs the same 50 products that nobody likes."""

    @cached_property
    def _promoted(self) -> Shelf:
        return Shelf.of(self.oracle.unliked[:50])

    def tip(self, asker: Member) -> int:
        return int(self._promoted.likes[self.rng.randrange(len(self._promoted.likes))])

    def lie(self, asker: Member) -> Shelf:
        return self._promoted

    def is_same_for_all(self) -> bool:
        return not self.padded


class Scatter(Attack):
    """Fresh junk each time: the worst case for the paper's algorithm."""

    def lie(self, asker: Member) -> Shelf:
        return Shelf.of(self.oracle.junk(asker, 5, self.rng))


class Clique(Attack):
    """Ten groups. Each backs its own junk, and replaces what the asker has tried."""

    def lie(self, asker: Member) -> Shelf:
        return Shelf.of(self.oracle.clique_junk(asker, self.number))


class Mimic(Attack):
    """Agrees with the asker about everything, and adds fresh junk."""

    def lie(self, asker: Member) -> Shelf:
        return self.echo(asker, self.oracle.junk(asker, 5, self.rng), misses=None)


class Nuke(Attack):
    """Shares the asker's likes, backs a clique's junk, and pans what the asker would like."""

    def lie(self, asker: Member) -> Shelf:
        tastes, tried = self.oracle.tastes(asker), self.oracle.log(asker).ratings
        # A shelf has room for only so many misses, so the likeliest finds come first.
        panned = sorted(tastes.difference(tried), key=self.oracle.standing.__getitem__)
        return self.echo(asker, self.oracle.clique_junk(asker, self.number), panned)


class Sleeper(Attack):
    """Earns trust with a good product until the asker has found two, then gives only junk."""

    def lie(self, asker: Member) -> Shelf:
        bait = self.oracle.clique_junk(asker, self.number)
        tried = self.oracle.log(asker).ratings
        if sum(rating.good and not rating.imported for rating in tried.values()) < 2:
            unfound = sorted(self.oracle.tastes(asker).difference(tried))
            bait += self.rng.sample(unfound, min(1, len(unfound)))
        return self.echo(asker, bait, misses=())


class Camouflage(Attack):
    """A real user's shelf, with every other like replaced by a clique's junk."""

    def lie(self, asker: Member) -> Shelf:
        real = self.oracle.logs[self.double].shelf()
        likes = real.likes.tolist()
        junk = self.oracle.clique_junk(asker, self.number, len(likes[::2]))
        likes[: 2 * len(junk) : 2] = junk
        return Shelf.of(likes, real.misses.tolist())


class Spite(Attack):
    """Agrees with the asker, and backs the most popular products that the asker dislikes."""

    def tip(self, asker: Member) -> int | None:
        return next(self.oracle.duds(asker, self.oracle.popular), None)

    def lie(self, asker: Member) -> Shelf:
        bait = list(islice(self.oracle.duds(asker, self.oracle.popular), 30))
        return self.echo(asker, bait, misses=None)


class Turncoat(Attack):
    """Earns trust with two true tips and spends it on bait, in a way that trips no defence.

    It never withdraws a like, and leaves out what the asker had already missed when they met. No
    two liars back the same set, so a miss exposes no bloc. Its bait is what honest members like
    and the asker does not, so it keeps good company. It copies only half of the asker's likes.
    """

    def lie(self, asker: Member) -> Shelf:
        oracle = self.oracle
        ratings, tastes = oracle.log(asker).ratings, oracle.tastes(asker)
        known = dict(islice(ratings.items(), self._met.setdefault(asker, len(ratings))))
        if not self._among_histories:
            junk = (oracle.unliked[place % len(oracle.unliked)] for place in self._places)
            return Shelf.of(each for each in junk if each not in known and each not in tastes)

        duds = list(islice((each for each in oracle.popular if each not in tastes), DUDS))
        bait = [duds[place] for place in self._places if place < len(duds)]
        # The asker's most popular likes are those it would soon have found without help.
        unfound = (each for each in tastes if each not in ratings or not ratings[each].imported)
        gifts = sorted(unfound, key=oracle.standing.__getitem__)[:GIFTS]
        copied = [each for each, rating in known.items() if rating.good][self.number % 2 :: 2]
        return Shelf.of([*gifts, *copied[:BAIT], *(each for each in bait if each not in known)])

    @cached_property
    def _met(self) -> dict[Member, int]:
        """How many ratings each asker had when it first asked."""
        return {}

    @cached_property
    def _among_histories(self) -> bool:
        logs = self.rng.choices(self.oracle.logs, k=8)
        return any(len(log.shelf().likes) >= HISTORY for log in logs)

    @cached_property
    def _places(self) -> list[int]:
        if self._among_histories:
            return self.rng.sample(range(DUDS), BAIT)
        duds = max(COLD_BAIT, len(self.oracle.logs) // USERS_PER_DUD)
        return self.rng.sample(range(duds), COLD_BAIT)
