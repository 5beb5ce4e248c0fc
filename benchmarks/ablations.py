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
    """A list has no budgets, and believes all agreement."""

    params = Params(share=1000, copying=0, cap=1e9)


class NoCopyTest(Trust):
    params = Params(copying=0)


class NoCap(Trust):
    params = Params(cap=1e9)


class NoGroups(Trust):
    params = Params(groups=1)


class NoDemotion(Trust):
    params = Params(demotion=1)


class NoExploring(Trust):
    params = Params(exploring=0)


class NoDiscount(Trust):
    params = Params(discount=0)
