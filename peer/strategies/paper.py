"""A_dist: Figure 2 of Awerbuch, Patt-Shamir, Peleg and Tuttle, Improved Recommendation Systems."""

from collections import Counter
from collections.abc import Sequence

from peer.strategies.base import Answer, Ask, Probe, Strategy

ONE_TIP = Ask("tip", strangers=1)
SURVEY = Ask("tip", strangers=64)


class Paper(Strategy):
    _tips: Sequence[Answer] = ()

    def next(self) -> Ask | Probe | None:
        tips, self._tips = self._tips, ()
        for answer in tips:
            if answer.tip is not None and self.log.is_open(answer.tip):
                return Probe(answer.tip, "a random member's best product so far", answer.member)
        # Silence, or a tip already tried, costs no probe: the coin is flipped again.
        heads = self.rng.random() < 0.5
        return self.explore() if heads else ONE_TIP

    def answered(self, answers: Sequence[Answer]) -> None:
        self._tips = answers

    def survey(self) -> list[Ask]:
        return [SURVEY]

    def rank(self, count: int) -> list[Probe]:
        """The best-seller list that the paper sees in its steady state."""
        tips = (answer.tip for answer in self._tips if answer.tip is not None)
        return [
            Probe(product, f"the best product so far of {votes} of {len(self._tips)} members asked")
            for product, votes in Counter(filter(self.log.is_open, tips)).most_common(count)
        ]
