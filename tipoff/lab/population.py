"""The members of one simulated run: their logs, and who answers for each of them."""

from collections.abc import Container, Sequence
from random import Random

from peer import limits
from peer.ratings import Honest, Responder
from peer.shelf import Member, Shelf
from peer.strategies import Answer, Ask
from tipoff.lab.attacks import ABUSES, ATTACKS, FLEET_ATTACKS, Oracle, load_attack
from tipoff.lab.liars import Dormant, attack_of, parts_of
from tipoff.lab.network import liar_place
from tipoff.lab.parameters import split_settings
from tipoff.lab.trace.lines import Who
from tipoff.lab.worlds import Scenario, Start, World


class Population:
    """Members are numbered: the world's users first, then the liars."""

    def __init__(
        self, scenario: Scenario, world: World, start: Start, run: int, rng: Random
    ) -> None:
        self.scenario = scenario
        self.world = world
        self.rng = rng
        honest = len(world.likes)
        self.members = [number.to_bytes(4) for number in range(honest + scenario.liars(honest))]
        self.logs = [start.history(user, world.catalogue) for user in range(honest)]
        users = dict(zip(self.members, range(honest), strict=False))
        self.oracle = Oracle(world, users, self.logs, scenario.rng("oracle", run))
        # A live peer rejects whatever abuses the protocol, which leaves it with no answer.
        self._attacks = {
            name: load_attack("silent" if name in ABUSES else name)
            for name in parts_of(scenario.attack)
        }
        self.now = 0.0  # Simulated seconds since the search began.
        self.unanswered = 0  # Questions that the network has lost, or whose member was away.
        self._dormant = scenario.turn > 0
        self._timeline = scenario.timeline(run)
        self._losses = scenario.rng("network", run) if scenario.network.in_force else None
        self.responders: list[Responder] = [Honest(log, rng) for log in self.logs]
        self.renew_liars()
        self.bribed: set[int] = set()
        self.finds = 0  # Good verdicts so far, by anyone.

    def renew_liars(self) -> None:
        """Put in liars that have seen no shelf and met nobody."""
        honest = len(self.logs)
        self.oracle.forget_shelves()
        self.responders[honest:] = map(self._liar, range(len(self.members) - honest))

    def wait(self, seconds: float) -> None:
        self.now += seconds
        if self._dormant and self.now >= self.scenario.turn:
            self._dormant = False
            self.renew_liars()
            for user in self.bribed:
                self.responders[user] = self._liar(len(self.members) + user)

    def is_away(self, member: int) -> bool:
        honest = len(self.logs)
        place = member if member < honest else liar_place(member - honest)
        return self._timeline.is_away(place, self.now)

    def identify(self, member: Member) -> Who:
        index = int.from_bytes(member)
        if self.is_honest(index):
            return Who("honest", index)
        liar = len(self.members) + index if index in self.bribed else index - len(self.logs)
        return Who("liar", liar, attack_of(self.scenario.attack, liar))

    def is_honest(self, member: int) -> bool:
        return member < len(self.logs) and member not in self.bribed

    def offer_bribe(self, user: int) -> None:
        """While the adversary has bribes left, this user starts to answer as a liar."""
        if len(self.bribed) < self.scenario.bribe and self.is_honest(user):
            self.bribed.add(user)
            self.responders[user] = self._liar(len(self.members) + user)

    def draw(self, user: int, ask: Ask) -> list[int]:
        """The members that the tracker would name."""
        others = len(self.members) - 1
        if ask.strangers == 1 and others:
            drawn = [int(self.rng.random() * others)]  # Ten times as quick as `sample`.
        else:
            drawn = self.rng.sample(range(others), min(ask.strangers, others))
        return [number + (number >= user) for number in drawn]

    def ask(self, user: int, ask: Ask) -> list[Answer]:
        members, asker, responders = self.members, self.members[user], self.responders
        asked = self.draw(user, ask)
        if ask.members:
            asked = list(dict.fromkeys([*map(int.from_bytes, ask.members), *asked]))
        del asked[limits.ASKS_PER_STEP :]
        lost: Container[int] = ()
        if losses := self._losses:
            loss = self.scenario.network.loss
            lost = {each for each in asked if losses.random() < loss or self.is_away(each)}
            self.unanswered += len(lost)
        tip, shelf = ask.what == "tip", ask.what != "tip"
        return [
            Answer(
                members[each],
                responders[each].tip(asker) if tip and each not in lost else None,
                responders[each].shelf(asker) if shelf and each not in lost else None,
            )
            for each in asked
        ]

    def claimed_likes(self, member: int) -> Sequence[int]:
        """What a member tells a central service: all its likes, or one shelf of lies."""
        if self.is_honest(member):
            return [product for product, rating in self.logs[member].ratings.items() if rating.good]
        shelf = self.responders[member].shelf(self.random_user())
        return [] if shelf is None else shelf.likes.tolist()

    def random_user(self) -> Member:
        """A liar who must tell everyone the same thing aims it at one random user."""
        return self.members[self.rng.randrange(len(self.logs))]

    def _liar(self, number: int) -> Responder:
        if self._dormant:
            return Dormant(self.oracle, number, self.rng)
        name = attack_of(self.scenario.attack, number)
        liar = self._attacks[name](self.oracle, number, self.rng, self.scenario.padded)
        built_in = split_settings(name)[0] in ATTACKS | FLEET_ATTACKS
        return liar if built_in else _CheckedResponder(liar, self.world.catalogue.size)


class _CheckedResponder:
    """A user's own attack may name anything, and a live peer drops what is not in the catalogue."""

    def __init__(self, liar: Responder, products: int) -> None:
        self._liar = liar
        self._products = products

    def tip(self, asker: Member) -> int | None:
        tip = self._liar.tip(asker)
        return tip if tip is not None and 0 <= tip < self._products else None

    def shelf(self, asker: Member) -> Shelf | None:
        shelf = self._liar.shelf(asker)
        if shelf is None:
            return None
        for named, limit in (shelf.likes, limits.SHELF_LIKES), (shelf.misses, limits.SHELF_MISSES):
            if len(named) > limit or ((named < 0) | (named >= self._products)).any():
                return None
        return shelf
