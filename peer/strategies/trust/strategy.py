"""Whom to ask, and whose turn it is to name the next probe."""

from collections.abc import Container, Iterable, Iterator, Sequence
from itertools import islice
from random import Random

import numpy as np
from msgspec.structs import replace

from peer import limits
from peer.ratings import RatingLogView
from peer.shelf import Member, Shelf
from peer.strategies.base import Answer, Ask, Probe, Strategy
from peer.strategies.fleet import FleetSearch
from peer.strategies.paper import Paper
from peer.strategies.trust import state
from peer.strategies.trust.advisers import Advisers
from peer.strategies.trust.lists import make_list
from peer.strategies.trust.matrix import Floats
from peer.strategies.trust.model import FittedModel, Model
from peer.strategies.trust.params import Params

# A failed suggestion is priced as one place in a list of this many.
PLACES = 10
# The latest first-hand ratings are each fitted as a verdict. Earlier likes are part of the history.
VERDICTS = 256
# The latest shelves, by which the swarm is judged to be cold or not.
RECENT_SHELVES = 96
# The most rounds that are asked before a list is made. They overlap, so three reach about 500.
SURVEY_ROUNDS = 3
# However many members call a product bad, a random probe that lands on it stays one time in four.
MOST_AVOIDANCE = 0.75


class Trust(Strategy):
    params = Params()

    def __init__(self, log: RatingLogView, rng: Random) -> None:
        super().__init__(log, rng)
        self._advisers = Advisers()
        self._progress = state.Progress(salt=rng.randbytes(16))
        self._paper = Paper(log, rng)
        self._fleet: FleetSearch | None = None  # The latest search for measurements.
        self._model: Model | None = None
        self._inputs: tuple[object, ...] = (None,)  # What that was made from.
        self._step: Iterator[Ask | Probe | None] = iter(())
        self._sampling = 0  # How many strangers are being asked.
        self._only_new = False  # Those whose shelves are held are not to replace them.
        self._small_swarm = False  # The last round found fewer members than it asked for.
        self._rounds = 0  # Asked so far: a small one to begin, and then up to two full ones.

    def next(self) -> Ask | Probe | None:
        if self._progress.misses + 1 >= self.params.paper_every:
            if isinstance(step := self._paper.next(), Probe):
                self._progress.by_paper = step.product
            return step
        if goal := self.goal:
            # Searches that overlap share the later one's news. The clock may also have gone back.
            if self._fleet is None or not goal.began <= self._fleet.began <= goal.now:
                self._fleet = FleetSearch(self.log, self.rng, goal)
            return self._fleet.next(goal)
        for action in self._step:
            return action
        self._step = self._plan_step()
        return next(self._step)

    def answered(self, answers: Sequence[Answer]) -> None:
        if self._fleet and self._fleet.asking:
            self._fleet.answered(answers)
            return
        self._paper.answered([answer for answer in answers if answer.tip is not None])
        for answer in answers:
            known = answer.member in self._advisers.shelves
            if answer.shelf is not None and not (known and self._only_new):
                self._advisers.put(answer.member, answer.shelf, drawn=bool(self._sampling))
        if self._sampling:
            self._small_swarm = len(answers) < self._sampling
        self._sampling, self._only_new = 0, False

    def probed(self, product: int, good: bool) -> None:
        if self._fleet:
            self._fleet.probed(product, good)
        progress = self._progress
        progress.misses = 0 if good or product == progress.by_paper else progress.misses + 1
        progress.failures = 0 if good else progress.failures + (product == progress.advised)
        self._step = iter(())
        if good and self._small_swarm:  # The next search may be days away, with new members.
            self._rounds, self._small_swarm = 1, False
        if product in self._advisers.suggested:
            model = self._model if self._inputs[0] == self._advisers.revision else None
            matrix = (model or self._search_model({}, cold=True)).matrix
            rows = [row for it in matrix.columns_of([product])[0] for row in matrix.backers(it)]
            price = len(matrix.members) / (PLACES * self.params.share)  # Of a place, in budgets.
            self._advisers.settle(product, good, [matrix.members[row] for row in rows], price)

    def survey(self) -> Iterator[Ask]:
        for _ in range(SURVEY_ROUNDS):
            yield self._sample(limits.ASKS_PER_STEP)
            if self._small_swarm or self._advisers.is_full:
                break

    def rank(self, count: int) -> list[Probe]:
        model = Model(self._advisers.shelves, self.log.catalogue, self._history(()), self.params)
        members = model.matrix.members
        if not len(model.matrix.products):
            return []
        credit = self._advisers.credit(members)
        credit = (credit / np.median(credit)).clip(max=1)
        listed = make_list(
            model, self._verdicts(), self.log.is_open, credit, self._progress.salt, count
        )
        self._advisers.note_suggested(probe.product for probe in reversed(listed))
        return listed

    def shelves(self) -> Iterable[tuple[Member, Shelf, float]]:
        shelves = self._advisers.shelves
        credit = self._advisers.credit(shelves).tolist()
        return list(zip(shelves, shelves.values(), credit, strict=True))

    def drop(self, member: Member) -> None:
        self._advisers.drop(member)
        if self._fleet:
            self._fleet.drop(member)

    def save(self) -> bytes:
        return state.encode(self._advisers, self._progress)

    def restore(self, saved: bytes) -> None:
        self._progress = state.decode(saved, self._advisers) or self._progress

    def _plan_step(self) -> Iterator[Ask | Probe | None]:
        """The asks before one probe, and then that probe."""
        params, rng = self.params, self.rng
        failures = self._progress.failures
        failing = failures > params.grace
        if first := not self._rounds:
            self._rounds = 1
            yield self._sample(params.round // 4)
        recent = self._advisers.latest(RECENT_SHELVES)
        # By the time that advice is failing here, a member with no miss either is not searching.
        active = (it for it in recent if len(it.likes) or len(it.misses) or not failing)
        lengths = [len(it.likes) for it in active] or [0]
        seeking = lengths.count(0) / len(lengths)
        # It is wholly cold if half of the members have no history, since the rest may be lying.
        without_history = sum(it < params.history for it in lengths) / len(lengths)
        cold = rng.random() < (2 * without_history) ** 2
        need = max(seeking, failures / (failures + params.exploring_after))
        if failing and cold and rng.random() < params.exploring * need:
            yield self._explore()
        if cold and (seeking == 1 or not first):
            yield self._sample(params.round - first * params.round // 4)
        elif without_history < 1 / 4 and not self._small_swarm and self._rounds <= 1 + failing:
            # A shelf that was read before this search found anything cannot have copied its finds.
            self._rounds += 1
            yield self._sample(limits.ASKS_PER_STEP, only_new=True)
        if probe := self._advice(cold):
            self._progress.advised = probe.product
            self._advisers.note_suggested([probe.product])
        elif not (cold or first):
            yield self._sample(params.round // 4)  # For the next probe.
        yield probe or self._explore()

    def _sample(self, count: int, only_new: bool = False) -> Ask:
        self._sampling, self._only_new = count, only_new
        return Ask("shelf", strangers=count)

    def _advice(self, cold: bool) -> Probe | None:
        """The best product by the advisers whose turn it is."""
        model = self._search_model(verdicts := self._verdicts(), cold)
        matrix = model.matrix
        untried = np.ones(len(matrix.products), bool)
        untried[matrix.columns_of(self.log.ratings)[0]] = False
        if not untried.any():
            return None
        voices = (
            self._advisers.credit(matrix.members) if cold else self._group_turn(model, verdicts)
        )
        fit = FittedModel(model, voices, verdicts, cold)
        scores = fit.scores * untried
        if cold:
            misses = self._advisers.misses(self.log.catalogue.size, of_seekers=True)
            scores /= 1 + self.params.discount * misses[matrix.products]
        while scores[column := int(scores.argmax())] > 0:
            if self.log.is_open(product := int(matrix.products[column])):
                # Long shelves could fill a cold search. So once advice has failed for long, a
                # product with less than one whole vote mostly gives way to a random one.
                backers = matrix.backers(column)
                thin = cold and self.rng.random() > (voices / matrix.lengths)[backers].sum() ** 2
                if thin and self._turns_away():
                    return None
                return Probe(product, fit.reason(column), fit.adviser(column))
            scores[column] = 0
        return None

    def _group_turn(self, model: Model, verdicts: dict[int, bool]) -> Floats:
        """How far each adviser is heard for one probe: at first all alike, and then by groups.

        Averaging would let liars steer every probe. Drawing one group lets them waste only theirs.
        """
        params, matrix = self.params, model.matrix
        if len(verdicts) - sum(verdicts.values()) <= params.grace:
            return np.ones(len(matrix.members))
        groups, sizes = matrix.groups, np.bincount(matrix.groups)
        columns, places = matrix.columns_of(verdicts)
        membership = (groups == np.arange(len(sizes))[:, None]).astype(np.float32)
        backing = membership @ matrix.dense(columns)[: len(groups)] / sizes[:, None]
        # A group loses turns if it lacked a find, or if nearly all of it backed a miss. Backing a
        # find gains it none, or liars could buy turns with the products that everyone knows.
        good = np.fromiter(verdicts.values(), bool)[places]
        kept = np.where(good, backing / params.rare, 1 - backing**4).clip(params.demotion, 1)
        evidence = np.log(kept).sum(axis=1)
        weights: Floats = np.exp(evidence - evidence.max()).clip(params.demotion**3)
        if self._turns_away():
            [drawn] = self.rng.choices(range(len(sizes)), (sizes * weights).tolist())
            weights = (np.arange(len(sizes)) == drawn).astype(float)
        return weights[groups]

    def _turns_away(self) -> bool:
        """From the consensus, for one probe. That grows likelier the longer it fails."""
        late = max(0, self._progress.failures - self.params.grace)
        return self.rng.random() < late / (late + self.params.half_life)

    def _explore(self) -> Probe | None:
        """A random probe that leans away from what others found bad.

        It leans only as far as their misses cover the catalogue. A short list would save nothing
        if true, and if false could name every good product.
        """
        probe, misses = self.explore(), self._advisers.misses(self.log.catalogue.size)
        avoidance = min(np.count_nonzero(misses) / max(1, len(misses)), MOST_AVOIDANCE)
        while probe and misses[probe.product] and self.rng.random() < avoidance:
            probe = self.explore()
        return probe

    def _verdicts(self) -> dict[int, bool]:
        ratings = self.log.ratings
        first_hand = (
            product for product in reversed(list(ratings)) if not ratings[product].imported
        )
        return {product: ratings[product].good for product in islice(first_hand, VERDICTS)}

    def _history(self, apart_from: Container[int]) -> dict[int, float]:
        """Likes, of which the best counts 1, and below 0 the imports that got under half marks."""
        ratings = [it for it in self.log.ratings.items() if it[0] not in apart_from]
        best = max((it.merit for _, it in ratings if it.good), default=0) or 1
        likes = {product: it.merit / best for product, it in ratings if it.good}
        bad = (each for each in ratings if each[1].imported and not each[1].good)
        return likes | {product: it.merit - 0.5 for product, it in bad if it.merit < 0.5}

    def _search_model(self, verdicts: dict[int, bool], cold: bool) -> Model:
        # A search never favours what others found bad. A cold one has too few likes for content.
        params = replace(
            self.params, seen=0, popularity=0, content=0 if cold else self.params.content
        )
        inputs = self._advisers.revision, self.log.catalogue, self._history(verdicts), params
        if self._model is None or self._inputs != inputs:
            self._model, self._inputs = Model(self._advisers.shelves, *inputs[1:]), inputs
        return self._model
