"""What the mathematics predicts, to set beside what a run measured.

Theorems are numbered as in Awerbuch, Patt-Shamir, Peleg and Tuttle, Improved Recommendation
Systems. There `m` counts all members, liars too, and `n` counts products.
"""

from collections import Counter
from collections.abc import Iterable, Sequence, Set
from math import ceil, exp, lgamma, log, log2

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from tipoff.lab.worlds import Group, Scenario, Start, World

SOLO_POINTS = 80  # On the curve of searching alone.
UNKNOWN_TYPES = 10  # Real tastes come with no count of types, and a committee needs one.

# The least that the proof of Theorem 4.2 allows: it then fails with probability 1/m at most.
CONFIDENCE = 2
# Lemma 4.2 fails with probability m^(1 - c/4), which is 1/m too.
TAIL_CONFIDENCE = 8


def solo_probes(world: World, start: Start, want: int, budget: int | None = None) -> float:
    """The exact expected probes per searcher who probes at random, in every workload.

    A searcher with fewer than `want` good products left to find tries the whole catalogue.
    """
    tasks = _tasks(world, start)
    total = sum(count * _solo_mean(*task, want, budget) for task, count in tasks.items())
    return total / len(start.searchers)


def _tasks(world: World, start: Start) -> Counter[tuple[int, int]]:
    """How many searchers begin with each number of untried products, and of good ones in those."""
    known = {user: len(start.known[user]) for user in start.searchers}
    return Counter(
        (world.catalogue.size - count, len(world.likes[user]) - count)
        for user, count in known.items()
    )


def _solo_mean(untried: int, good: int, want: int, budget: int | None) -> float:
    """The mean of a negative hypergeometric variable, cut off at the budget."""
    if want > good:
        return min(untried, budget or untried)
    longest = untried - good + want
    if budget is None or budget >= longest:
        return want * (untried + 1) / (good + 1)
    orders = _log_choose(untried, good)
    return budget - sum(
        (budget - last)
        * exp(_log_choose(last - 1, want - 1) + _log_choose(untried - last, good - want) - orders)
        for last in range(want, budget)
    )


def _log_choose(among: int, chosen: int) -> float:
    return lgamma(among + 1) - lgamma(chosen + 1) - lgamma(among - chosen + 1)


def solo_curve(
    world: World, start: Start, want: int, budget: int | None
) -> list[tuple[float, float]]:
    """Expected mean probes spent and share satisfied, as the searchers probe at random in step."""
    if not start.searchers:
        return []
    size, tasks = world.catalogue.size, _tasks(world, start)
    log_factorial = np.concatenate(([0], np.cumsum(np.log(np.arange(1, size + 2)))))

    def log_choose(among: NDArray[np.int64], chosen: NDArray[np.int64]) -> NDArray[np.float64]:
        ways = log_factorial[among] - log_factorial[chosen] - log_factorial[abs(among - chosen)]
        return np.where(chosen <= among, ways, -np.inf)

    def reached(
        untried: int, good: int, finds: int, draws: NDArray[np.int64]
    ) -> NDArray[np.float64]:
        """The hypergeometric chance of at least `finds` good products in so many draws."""
        fewer = np.arange(finds)[:, None]
        ways = log_choose(draws, fewer) + log_choose(untried - draws, good - fewer)
        orders = log_choose(np.array(untried), np.array(good))
        short: NDArray[np.float64] = np.exp(ways - orders).sum(axis=0)
        return np.maximum(1 - short, 0)

    steps = np.unique(np.geomspace(1, min(size, budget or size), SOLO_POINTS).round().astype(int))
    spent, satisfied = np.zeros(len(steps)), np.zeros(len(steps))
    for (untried, good), searchers in tasks.items():
        draws = np.minimum(steps, untried)
        if want > good:
            spent += searchers * draws
            continue
        done = reached(untried, good, want, draws)
        # Weighting a search's length by itself gives that of one with one more of everything.
        mean = want * (untried + 1) / (good + 1)
        by_those_done = mean * reached(untried + 1, good + 1, want + 1, draws + 1)
        spent += searchers * (by_those_done + draws * (1 - done))
        satisfied += searchers * done
    everyone = tasks.total()
    return list(zip((spent / everyone).tolist(), (satisfied / everyone).tolist(), strict=True))


def theorem_bound(world: World, members: int, users: Set[int] | None = None) -> float | None:
    """Theorem 4.1, summed over the groups: most expected probes per honest user of `paper`.

    It holds for the cold workload with one product wanted, under any attack and any schedule in
    which steps are atomic. It says nothing of further finds, so do not show it for warm or
    newcomer. It is None unless every user is in a known group. With `users`, it is about them
    alone.
    """
    users = set(range(len(world.likes))) if users is None else users
    groups = [Group([*filter(users.__contains__, it.users)], it.products) for it in world.groups]
    if not users or len({user for group in groups for user in group.users}) < len(users):
        return None
    total = sum(group_bound(it, world.catalogue.size, members) for it in groups if it.users)
    return total / len(users)


def group_bound(group: Group, products: int, members: int) -> float:
    """Theorem 4.1 as it is proved. The paper prints ln |U|, which is a little smaller."""
    harmonic = sum(1 / found for found in range(1, len(group.users)))
    return 2 * (products / len(group.products) + members * harmonic)


class TypeCover(Struct, frozen=True):
    """The (share, k)-type-cover of a world, and how a committee served it over all runs."""

    k: int
    committee: int
    share: float  # Definition 3.2: members in a type that holds 1/k of all members or more.
    effective: float  # Section 5.2: members in the k largest types.
    served: float  # The share of runs that satisfied every user of the cover.
    served_bound: float  # Theorem 3.1.
    mean_probes: float | None  # Per user of the cover, if it has any.
    interval: tuple[float, float] | None
    probes_bound: float  # Theorem 3.2, on the expectation: a few runs may well exceed it.


def cover_of(scenario: Scenario, world: World) -> int:
    """The k of A_cntr, which is also the rank of the SVD methods."""
    return scenario.cover or len(world.groups) or UNKNOWN_TYPES


def committee_size(k: int, gamma: float, members: int) -> int:
    return max(1, min(members, ceil(k * log(k / gamma))))


def types_of(world: World) -> list[list[int]]:
    """Definition 3.1: users with exactly the same good products, the largest type first."""
    types: dict[frozenset[int], list[int]] = {}
    for user, likes in enumerate(world.likes):
        if likes:
            types.setdefault(likes, []).append(user)
    return sorted(types.values(), key=len, reverse=True)


def covered(world: World, k: float, members: int) -> list[int]:
    """The users of the largest type cover for this k."""
    return [user for users in types_of(world) if len(users) * k >= members for user in users]


def effective(world: World, k: int, members: int) -> float:
    """The largest share for which the members are (share, k)-effective."""
    return sum(map(len, types_of(world)[:k])) / members


def committee_bound(k: int, gamma: float, members: int, products: int) -> float:
    """Theorem 3.2 with the constants of its proof: expected probes per user of the cover."""
    size = committee_size(k, gamma, members)
    return size / members * products + k + size * (1 - 1 / k) ** size


class Span(Struct, frozen=True):
    rounds: int | None  # None if the moment never came.
    bound: int | None  # None where the paper proves nothing.


class Rounds(Struct, frozen=True):
    """One group's progress. Over several runs, each span is the longest."""

    users: int
    half: Span  # Theorem 4.2: until half of the group is satisfied.
    phases: list[Span]  # Lemma 4.1: the parts of `half`.
    tail: Span  # Lemma 4.2: from when half of it recommends its own products, to the end.
    everyone: Span  # Corollary 4.2.


def count_rounds(
    group: Group,
    satisfied: Sequence[int],
    recommending: Sequence[int],
    *,
    members: int,
    products: int,
    is_type: bool,
) -> Rounds:
    """From the rounds in which users were satisfied, and in which they found a group's product."""
    users = len(group.users)
    half, everyone = _nth(satisfied, users / 2), _nth(satisfied, users)
    spread = _nth(recommending, users / 2)
    limits = phase_bounds(group, members, products)
    phases, began = [], 0
    for phase, limit in enumerate(limits if half is not None else (), 1):
        enough = 1 if phase == 1 else 2**phase * CONFIDENCE * log(members)
        reached = _nth(recommending, enough) if phase < len(limits) else None
        ended = min(moment for moment in (half, reached) if moment is not None)
        phases.append(Span(ended - began, limit))
        began = ended
    half_bound = sum(limits) or None
    tail_bound = ceil(TAIL_CONFIDENCE * log(members) * members / users)
    return Rounds(
        users,
        Span(half, half_bound),
        phases,
        Span(None if everyone is None or spread is None else everyone - spread, tail_bound),
        Span(everyone, half_bound + tail_bound if half_bound and is_type else None),
    )


def phase_bounds(group: Group, members: int, products: int) -> list[int]:
    """The r_k of Lemma 4.1. There are none for a group below 32c ln m users."""
    users, scale = len(group.users), CONFIDENCE * log(members)
    if not 0 < 32 * scale < users:
        return []
    alpha, beta = users / members, len(group.products) / products
    phases = ceil(log2(users / (4 * scale)))
    return [
        ceil(4 * scale / (users * beta)),
        ceil(64 * scale / alpha),
        *[ceil(16 / alpha)] * (phases - 3),
        ceil(16 * (CONFIDENCE + 1) * log(members) / alpha),
    ]


def slowest(runs: Sequence[Rounds]) -> Rounds:
    return Rounds(
        runs[0].users,
        _longest(run.half for run in runs),
        [_longest(spans) for spans in zip(*(run.phases for run in runs), strict=False)],
        _longest(run.tail for run in runs),
        _longest(run.everyone for run in runs),
    )


def _nth(moments: Sequence[int], count: float) -> int | None:
    return sorted(moments)[ceil(count) - 1] if count <= len(moments) else None


def _longest(spans: Iterable[Span]) -> Span:
    return max(spans, key=lambda span: (span.rounds is None, span.rounds))
