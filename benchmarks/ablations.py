"""`trust` with one mechanism turned off, for the table in docs/trust.md.

tipoff simulate --strategy trust,benchmarks.ablations:NoGroups ...
"""

from peer.strategies.trust import Trust
from peer.strategies.trust.params import Params


class NoContent(Trust):
    params = Params(content=0)


class NoMisses(Trust):
    params = Params(seen=0)


class NoLimits(Trust):
    """Neither budgets nor groups."""

    params = Params(share=1000, groups=1)


class NoGroups(Trust):
    """A list still has two, which is too few to be tested."""

    params = Params(groups=1)


class NoDemotion(Trust):
    params = Params(demotion=1)


class NoExploring(Trust):
    params = Params(exploring=0)


class NoSingleAdviser(Trust):
    params = Params(single=0)


class NoDiscount(Trust):
    params = Params(discount=0)
