"""The strategy itself: it takes the step that the record calls for, and settles each verdict."""

import math
from collections.abc import Iterable, Iterator, Sequence
from random import Random

import numpy as np

from peer import limits
from peer.ratings import RatingLogView
from peer.shelf import Member, Shelf
from peer.strategies.base import Answer, Ask, Probe, Strategy
from peer.strategies.paper import Paper
from peer.strategies.trust import saved as codec
from peer.strategies.trust.advice import Advice
from peer.strategies.trust.belief import bloc_blame
from peer.strategies.trust.canvass import Canvass
from peer.strategies.trust.pool import Pool
from peer.strategies.trust.record import Record
from peer.strategies.trust.table import Table

# However many members call a product bad, a random probe that lands on it stays one time in four.
MOST_AVOIDANCE = 0.75


class Trust(Strategy):
    def __init__(self, log: RatingLogView, rng: Random) -> None:
        super().__init__(log, rng)
        self._pool = Pool(log)
        self._canvass = Canvass(self._pool)
        self._paper = Paper(log, rng)
        self._record = Record()

    def next(self) -> Ask | Probe | None:
        action = self._paper.next() if self._record.hedge_due else self._step()
        if isinstance(action, Probe):
            self._record.propose(action)
        return action

    def answered(self, answers: Sequence[Answer]) -> None:
        if self._record.hedge_due and all(answer.shelf is None for answer in answers):
            self._paper.answered(answers)
            return
        self._canvass.answered(answers)
        self._record.hunger = max(self._record.hunger, self._canvass.seeking.value)

    def probed(self, product: int, good: bool) -> None:
        at_random = self._record.probed(product, good)
        # A random miss is almost never one that a bloc backs, and is not worth a table.
        backers = [] if at_random and not good else self._settle(product, good)
        self._canvass.probed(good, backers)

    def survey(self) -> Ask:
        return Ask("shelf", strangers=limits.ASKS_PER_STEP)

    def rank(self, count: int) -> list[Probe]:
        """Both readings share the list by their records, so mimics can never fill all of it."""
        if not self._pool.advisers:
            return []
        credulous = self._advice(hindsight=True)
        credulous.appraise()
        rankings: dict[bool, Iterator[Probe]] = {True: credulous.ranking()}
        if credulous.contested:
            rankings[False] = self._advice(hindsight=False).ranking()
        readings, seats = self._record.readings, [0, 0]
        ranked: dict[int, Probe] = {}
        while len(ranked) < count:
            turn = max(rankings, key=lambda each: readings[each].rate ** 2 / (seats[each] + 1))
            probe = next((each for each in rankings[turn] if each.product not in ranked), None)
            if probe is None:
                break
            seats[turn] += 1
            ranked[probe.product] = probe
            if credulous.contested:
                self._record.suggested(probe.product, turn)
        return list(ranked.values())

    def shelves(self) -> Iterable[tuple[Member, Shelf, float]]:
        advisers, seekers = self._pool.advisers, self._pool.seekers
        beliefs = self._advice(hindsight=False).belief.tolist() if advisers else []
        beliefs += [math.exp(-dossier.doubt) for dossier in seekers.values()]
        held = zip((advisers | seekers).items(), beliefs, strict=True)
        return [(member, dossier.shelf, belief) for (member, dossier), belief in held]

    def drop(self, member: Member) -> None:
        self._pool.let_go(member)

    def save(self) -> bytes:
        return codec.encode(self._pool, self._record)

    def restore(self, saved: bytes) -> None:
        """State that cannot be read is left out. The ratings are in the log, and are not lost."""
        self._record = codec.decode(saved, self._pool) or self._record

    def _step(self) -> Ask | Probe | None:
        record, canvass = self._record, self._canvass
        # The coin comes before the asks, which a random probe can do without.
        if canvass.due and self.rng.random() < record.exploring(canvass.seeking.value):
            return self._venture()
        return canvass.next(record) or self._advised() or canvass.further(record) or self._venture()

    def _advised(self) -> Probe | None:
        if not self._pool.advisers:
            return None
        record = self._record
        advice = self._advice(record.hindsight)
        advice.appraise()
        probe = None
        if self.rng.random() < record.drawing():
            probe = advice.canvassed(self._canvass.strangers, self.rng)
        probe = probe or advice.best(self.rng)
        if probe and advice.contested:
            record.suggested(probe.product, record.hindsight)
        return probe

    def _advice(self, hindsight: bool) -> Advice:
        return Advice(self._pool, self.log, hindsight, self._record.coldness)

    def _venture(self) -> Probe | None:
        """A random probe that leans away from what others found bad.

        It leans only as far as their misses cover the catalogue. A short list would save nothing
        if true, and if false could name every good product.
        """
        probe, misses = self.explore(), self._pool.misses()
        if probe is None or probe.product not in misses:
            return probe
        avoidance = min(len(np.unique(misses)) / self.log.catalogue.size, MOST_AVOIDANCE)
        while probe and probe.product in misses and self.rng.random() < avoidance:
            probe = self.explore()
        return probe

    def _settle(self, product: int, good: bool) -> list[Member]:
        """Credit or blame the product's backers, and return them, those who counted most first."""
        if not self._pool.advisers:
            return []
        table = Table(self._pool.advisers, self.log.catalogue.size)
        columns = table.columns_of(np.array([product]))
        if not len(columns):
            return []
        backers = table.backers(columns[0])
        dossiers = [table.dossiers[row] for row in backers.tolist()]
        if good:
            for dossier in dossiers:
                dossier.credit(product)
        elif (blames := bloc_blame(table, columns[0], backers)).any():
            for dossier, blame in zip(dossiers, blames.tolist(), strict=True):
                dossier.blame(blame)
        order = np.argsort([-dossier.worth for dossier in dossiers], kind="stable")
        return [table.members[row] for row in backers[order].tolist()]
