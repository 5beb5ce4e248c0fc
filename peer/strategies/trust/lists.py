"""Makes a list on which no set of advisers has more than its share. docs/trust.md has the proof."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, islice

import numpy as np

from peer.strategies.base import Probe
from peer.strategies.trust.matrix import Floats, Indices, LikeMatrix
from peer.strategies.trust.model import Fit, Model

# A group's influence is measured on this many places, however long the list.
TOP = 10


def make_list(
    model: Model,
    verdicts: Mapping[int, bool],
    is_open: Callable[[int], bool],
    credit: Floats,
    lots: Sequence[int],
    count: int,
) -> list[Probe]:
    """`credit` is from 0 to 1 for each adviser, and `lots` has their rows in a fixed random order.

    Where one adviser cannot pay for a place and too few agree, the last places are drawn by lot.
    """
    matrix = model.matrix
    columns = np.flatnonzero(list(map(is_open, matrix.products.tolist())))
    candidates = _candidates(model, verdicts, columns, count)
    budget = model.params.share * count / len(credit)
    listed = _paid_for(matrix, list(candidates), budget * credit, count)
    if (paid := len(listed)) < count and budget < 1:
        drawn = _drawn_by_lot(
            matrix, list(candidates), listed, [row for row in lots if credit[row] == 1]
        )
        listed += islice(drawn, count - len(listed))
    probes = []
    for place, column in enumerate(listed):
        fit, note = candidates[column], "" if place < paid else ", drawn by lot"
        why = fit.reason(column) + note
        probes.append(Probe(int(matrix.products[column]), why, fit.adviser(column)))
    return probes


def _candidates(
    model: Model, verdicts: Mapping[int, bool], columns: Indices, count: int
) -> dict[int, Fit]:
    """The open columns, best first, each with the fit that ranked it.

    Liars need not pay for products that honest members back too, so they could still choose which
    of those lead. So a group that changes the top by more than its share is given only its share,
    and the rest is ranked without it.
    """

    def ranked(heard: Indices) -> tuple[Fit, list[int]]:
        fit = Fit(model, np.isin(groups, heard).astype(float), verdicts)
        return fit, columns[np.argsort(-fit.scores[columns], kind="stable")].tolist()

    groups = model.matrix.groups
    shares = np.bincount(groups) / len(groups)
    heard = np.arange(len(shares))
    fit, order = ranked(heard)
    candidates: dict[int, Fit] = {}
    while len(heard) > 2:
        without = [ranked(heard[heard != group]) for group in heard]
        changed = np.array([len({*order[:TOP]}.difference(it[:TOP])) for _, it in without])
        excess = changed - model.params.share * TOP * shares[heard] / shares[heard].sum()
        if excess[worst := excess.argmax()] < model.params.tolerance:
            break
        others = set(without[worst][1][:count])
        own = (column for column in order if column not in others)
        candidates = dict.fromkeys(islice(own, int(shares[heard[worst]] * count)), fit) | candidates
        (fit, order), heard = without[worst], np.delete(heard, worst)
    return {column: candidates.get(column, fit) for column in chain(candidates, order)}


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


def _drawn_by_lot(
    matrix: LikeMatrix, ranking: list[int], listed: list[int], lots: list[int]
) -> Iterator[int]:
    """The best like of each adviser in turn, unless it already backs a product on the list."""
    best: dict[int, int] = {}
    for column in reversed(ranking):
        best.update(dict.fromkeys(matrix.backers(column).tolist(), column))
    placed = {row for column in listed for row in matrix.backers(column).tolist()}
    for row in lots:
        if row in best and row not in placed:
            placed.update(matrix.backers(best[row]).tolist())
            yield best[row]
