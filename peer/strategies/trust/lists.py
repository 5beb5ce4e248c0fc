"""Makes a list on which no set of advisers has more than its share. docs/trust.md has the proof."""

from collections.abc import Callable, Iterator, Mapping
from hashlib import blake2b
from itertools import islice

import numpy as np

from peer.shelf import Member
from peer.strategies.base import Probe
from peer.strategies.trust.agreement import capped, honesty
from peer.strategies.trust.matrix import Floats, Indices, LikeMatrix
from peer.strategies.trust.model import FittedModel, Model

# An adviser is suspected of copying if its chance of being honest is under this.
SUSPECT = 0.01


def make_list(
    model: Model,
    verdicts: Mapping[int, bool],
    is_open: Callable[[int], bool],
    credit: Floats,
    salt: bytes,
    count: int,
) -> list[Probe]:
    """Each adviser has a `credit` from 0 to 1.

    Where one adviser cannot pay for a place and too few agree, the last places are drawn by lot.
    The same `salt` draws the same lots.
    """
    matrix = model.matrix
    columns = np.flatnonzero(list(map(is_open, matrix.products.tolist())))
    candidates = _candidates(model, verdicts, columns, count)
    budget = model.params.share * count / len(credit)
    budgets, ranking = budget * credit, list(candidates)
    listed = _paid_for(matrix, ranking, budgets, count)
    if (paid := len(listed)) < count and budget < 1:
        winners = _draw_lots(matrix.members, budgets, salt)
        listed += islice(_best_likes(matrix, winners, ranking, listed), count - paid)
    probes = []
    for place, column in enumerate(listed):
        fit, note = candidates[column], "" if place < paid else ", drawn by lot"
        why = fit.reason(column) + note
        probes.append(Probe(int(matrix.products[column]), why, fit.adviser(column)))
    return probes


def _candidates(
    model: Model, verdicts: Mapping[int, bool], columns: Indices, count: int
) -> dict[int, FittedModel]:
    """The open columns, best first, each with the fit that ranked it.

    Liars need not pay for products that honest members back too, so they could still choose which
    of those lead. So agreement counts only as far as it is believed. Advisers who are suspected
    of copying, or whose weight the cap has halved, may just have this member's taste. So they
    choose their share of the places.
    """

    def ranked(model: Model, belief: Floats) -> dict[int, FittedModel]:
        fit = FittedModel(model, np.ones(len(belief)), verdicts, belief=belief)
        return dict.fromkeys(columns[np.argsort(-fit.scores[columns], kind="stable")].tolist(), fit)

    sceptical = model.known_to(honest := honesty(model))
    belief = capped(sceptical, honest)
    places = int(count * np.mean((honest < SUSPECT) | (belief < honest / 2)))
    own = dict(islice(ranked(model, np.ones(len(belief))).items(), places)) if places else {}
    return own | ranked(sceptical, belief) | own


def _paid_for(matrix: LikeMatrix, ranking: list[int], budgets: Floats, count: int) -> list[int]:
    """Going down the ranking, a product is listed if its backers can pay 1 between them.

    Those who back least of the ranking's top pay first, which saves the budgets that it needs.
    """
    top = matrix.dense(np.array(ranking[: 2 * count], np.intp))[: len(budgets)]
    needed = top @ (1 / top.sum(axis=0))
    affordable = matrix.totals(budgets) > 0.999
    listed = []
    for column in filter(affordable.__getitem__, ranking):
        backers = matrix.backers(column)
        if budgets[backers].sum() >= 1:
            backers = backers[needed[backers].argsort(kind="stable")]
            held = budgets[backers]
            budgets[backers] -= (1 - held.cumsum() + held).clip(0, held)
            listed.append(column)
            if len(listed) == count:
                break
    return listed


def _draw_lots(members: list[Member], chances: Floats, salt: bytes) -> Indices:
    """Systematic sampling: each row wins with its chance, and as many win as those add up to."""
    order = np.array(sorted(range(len(members)), key=lambda row: _lot(members[row], salt)))
    passed = np.floor(_lot(b"", salt) + chances[order].cumsum())
    winners: Indices = order[np.diff(passed, prepend=0) > 0]
    return winners


def _lot(member: Member, salt: bytes) -> float:
    return int.from_bytes(blake2b(member, key=salt, digest_size=4).digest()) / 2**32


def _best_likes(
    matrix: LikeMatrix, rows: Indices, ranking: list[int], listed: list[int]
) -> Iterator[int]:
    """Of each of these advisers in turn, the best that is not yet listed."""
    places = np.full(len(matrix.products), len(ranking))
    places[ranking] = range(len(ranking))
    places[listed] = len(ranking)
    for row in rows:
        liked = matrix.likes(row)
        if (place := places[liked].min(initial=len(ranking))) < len(ranking):
            places[ranking[place]] = len(ranking)
            yield ranking[place]
