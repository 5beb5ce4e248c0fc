"""The strategy and the attack that docs/tutorial.md builds."""

from collections import Counter

from tipoff import Ask, Attack, Probe, Shelf, Strategy


class Vote(Strategy):
    """Asks ten members, and tries what most of them like. One bad tip loses a member its vote."""

    def __init__(self, log, rng):
        super().__init__(log, rng)
        self.likes = {}  # By member.
        self.ignored = set()
        self.asked = False

    def next(self):
        if not self.asked:
            self.asked = True
            return Ask("shelf", strangers=10)
        self.asked = False
        voters = {who: likes for who, likes in self.likes.items() if who not in self.ignored}
        votes = Counter(it for likes in voters.values() for it in likes if self.log.is_open(it))
        if not votes:
            return self.explore()
        product, count = votes.most_common(1)[0]
        adviser = next(who for who, likes in voters.items() if product in likes)
        return Probe(product, f"it has {count} of {len(voters)} votes", adviser)

    def answered(self, answers):
        for answer in answers:
            if answer.shelf is not None:
                self.likes[answer.member] = answer.shelf.likes.tolist()

    def probed(self, product, good):
        if not good:
            self.ignored.update(who for who, likes in self.likes.items() if product in likes)


class OneEach(Attack):
    """Each liar backs a bad product of its own, so that a miss exposes only one of them."""

    def lie(self, asker):
        duds = list(self.oracle.duds(asker, self.oracle.unliked))
        return Shelf.of(likes=[duds[self.number % len(duds)]] if duds else [])
