"""Chooses for a group, from what each of its members shows. It has no I/O."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from peer.catalogue import Catalogue
from peer.profile import Opinion, Profile
from peer.shelf import Member, Shelf
from peer.strategies import Probe
from peer.strategies.trust.lists import make_list
from peer.strategies.trust.model import Model
from peer.strategies.trust.params import Params

GRADES = {Opinion.LOVED: 1.0, Opinion.LIKED: 0.8}


def choose(
    group: Sequence[Profile],
    advisers: Mapping[Member, Shelf],
    catalogue: Catalogue,
    allowed: Callable[[int], bool],
    salt: bytes,
    count: int,
) -> list[Probe]:
    known = set(catalogue.retired).union(*(it.opinions for it in group))
    history: dict[int, float] = Counter()
    for profile in group:
        for product, opinion in profile.opinions.items():
            if opinion.good:
                history[product] += GRADES[opinion] / len(group)
    model = Model(advisers, catalogue, history, Params())
    if not len(model.matrix.products):
        return []
    credit = np.ones(len(model.matrix.members))
    return make_list(model, {}, lambda it: it not in known and allowed(it), credit, salt, count)
