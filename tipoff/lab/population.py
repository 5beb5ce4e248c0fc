"""The members of one simulated run: their logs, and who answers for each of them."""

from collections.abc import Sequence
from random import Random

from peer import limits
from peer.ratings import Honest, Responder
from peer.shelf import Member, Shelf
from peer.strategies import Answer, Ask
from tipoff.lab.attacks import ABUSES, ATTACKS, Oracle, load_attack
from tipoff.lab.parameters import split_settings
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
        self._oracle = Oracle(world, users, self.logs, scenario.rng("oracle", run))
        # A live peer rejects whatever abuses the protocol, which leaves it with no answer.
        self._attack = load_attack("silent" if scenario.attack in ABUSES else scenario.attack)
        self._built_in = split_settings(scenario.attack)[0] in ATTACKS
        self.responders: list[Responder] = [Honest(log, rng) for log in self.logs]
        self.renew_liars()
        self.bribed: set[int] = set()
        self.finds = 0  # Good verdicts so far, by anyone.

    def renew_liars(self) -> None:
        """Put in liars that have seen no shelf and met nobody."""
        honest = len(self.logs)
        self._oracle.forget_shelves()
        self.responders[honest:] = map(self._liar, range(len(self.members) - honest))

    def is_honest(self, member: int) -> bool:
        return member < len(self.logs) and member not in self.bribed

    def offer_bribe(self, user: int) -> None:
        """While the adversary has bribes left, this user starts to answer as a liar."""
        if len(self.bribed) < self.scenario.bribe and self.is_honest(user):
            self.bribed.add(user)
            self.responders[user] = self._liar(len(self.members) + user)

    def ask(self, user: int, ask: Ask) -> list[Answer]:
        members, responders, asker = self.members, self.responders, self.members[user]
        others = len(members) - 1
        if ask.strangers == 1 and others:
            drawn = [int(self.rng.random() * others)]  # Ten times as quick as `sample`.
        else:
            drawn = self.rng.sample(range(others), min(ask.strangers, others))
        asked = [number + (number >= user) for number in drawn]
        if ask.members:
            asked = list(dict.fromkeys([*map(int.from_bytes, ask.members), *asked]))
        del asked[limits.ASKS_PER_STEP :]
        if ask.what == "tip":
            return [Answer(members[each], responders[each].tip(asker)) for each in asked]
        return [Answer(members[each], None, responders[each].shelf(asker)) for each in asked]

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
        liar = self._attack(self._oracle, number, self.rng, self.scenario.padded)
        return liar if self._built_in else _CheckedResponder(liar, self.world.catalogue.size)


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
