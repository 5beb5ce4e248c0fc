"""Chooses for a group, from what each of its members shows. It has no I/O.

The group's opinions are pooled into one history, for which `trust`'s model makes a list. So its
limits on liars hold here too.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from collections.abc import Set as AbstractSet
from heapq import nlargest
from random import Random

import numpy as np

from peer.catalogue import Catalogue
from peer.profile import Opinion, Profile
from peer.shelf import Member, Shelf
from peer.strategies import Probe
from peer.strategies.trust.features import Feature, features_of
from peer.strategies.trust.lists import make_list
from peer.strategies.trust.model import Model
from peer.strategies.trust.params import Params

# One member's dislike outweighs another's like, which favours the choice that nobody would hate.
GRADES = {Opinion.LOVED: 1.0, Opinion.LIKED: 0.8, Opinion.DISLIKED: -1.0}
# The likes of several members overlap more shelves, so copying is less readily assumed.
PARAMS = Params(copying=0.02)
# Products that no adviser has rated are compared with the group's tastes, up to this many.
COMPARED = 20_000


def choose(
    group: Sequence[Profile],
    advisers: Mapping[Member, Shelf],
    catalogue: Catalogue,
    excluded: AbstractSet[int],
    rng: Random,
    count: int,
) -> list[Probe]:
    """The best products that none of the group has rated or seen. The group are no `advisers`."""
    closed = set(excluded).union(catalogue.retired, *(it.opinions for it in group))
    histories = list(filter(None, map(_history, group)))
    pooled: dict[int, float] = defaultdict(float)
    for history in histories:
        for product, grade in history.items():
            pooled[product] += grade
    best = max(map(abs, pooled.values()), default=0) or 1
    model = Model(advisers, catalogue, {at: it / best for at, it in pooled.items()}, PARAMS)
    listed, salt = [], rng.randbytes(16)
    if len(model.matrix.products):
        credit = np.ones(len(model.matrix.members))
        listed = make_list(model, {}, lambda it: it not in closed, credit, salt, count)
    if len(listed) < count:
        closed.update(*(shelf.products for shelf in advisers.values()))
        drawn = rng.sample(range(catalogue.size), min(catalogue.size, COMPARED))
        guesses = _guesses(histories, catalogue, [it for it in drawn if it not in closed])
        listed += (it for _, it in nlargest(count - len(listed), guesses, lambda it: it[0]))
    return listed


def _history(profile: Profile) -> dict[int, float]:
    """A long one is scaled down, or its member would decide for all."""
    graded = {at: GRADES[it] for at, it in profile.opinions.items() if it in GRADES}
    return {product: grade / len(graded) ** 0.5 for product, grade in graded.items()}


def _guesses(
    histories: Sequence[Mapping[int, float]], catalogue: Catalogue, products: Sequence[int]
) -> Iterator[tuple[float, Probe]]:
    """Those with an author or a genre that all like, scored by the member who likes them least.

    When the group is the whole club, there is nothing else to go on.
    """
    features, tastes = features_of(catalogue), []
    for history in histories:
        taste: dict[Feature, float] = defaultdict(float)
        for product, grade in history.items():
            for feature in features[product]:
                taste[feature] += grade / len(history) ** 0.5
        tastes.append(taste)
    for product in products if tastes else ():
        own = features[product]
        named = [(min(it[each] for it in tastes), each) for each in own if isinstance(each, str)]
        if named and max(named)[0] > 0:
            least = min(sum(it[each] for each in own) for it in tastes) / len(own) ** 0.5
            if least > 0:
                yield least, Probe(product, f"a guess, since your group likes {max(named)[1]}")
