from collections import Counter
from random import Random

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from peer import limits
from peer.catalogue import Catalogue
from peer.rating import BAD, GOOD, Rating
from peer.ratings import RatingLog

SIZE = 8
products = st.integers(0, SIZE - 1)
ratings = st.builds(
    lambda grade, private: Rating(grade >= 4, grade, "stars", private=private),
    st.integers(1, 5),
    st.booleans(),
)


def history_of(size):
    return RatingLog(Catalogue.of([str(product) for product in range(size)]))


class AnyEdits(RuleBasedStateMachine):
    """The cached tip and shelf always equal those worked out afresh from a plain model."""

    def __init__(self):
        super().__init__()
        self.log = history_of(SIZE)
        self.rated, self.skipped, self.retired = {}, set(), set()

    @rule(product=products, rating=ratings)
    def record(self, product, rating):
        self.changes(self.log.record, product, rating)
        self.rated.pop(product, None)
        self.rated[product] = rating

    @rule(product=products)
    def forget(self, product):
        self.changes(self.log.forget, product)
        self.rated.pop(product, None)

    @rule(product=products)
    def skip_or_unskip(self, product):
        self.changes(self.log.unskip if product in self.skipped else self.log.skip, product)
        self.skipped ^= {product}

    @rule(product=products)
    def retire(self, product):
        catalogue = self.log.catalogue.retiring([str(product)])
        self.changes(self.log.reset, catalogue, self.log.ratings, self.log.skipped)
        self.retired.add(product)

    def changes(self, edit, *arguments):
        before = self.log.revision
        edit(*arguments)
        assert self.log.revision > before

    def shown(self, good):
        """Latest first."""
        return [
            product
            for product, rating in reversed(self.rated.items())
            if rating.good == good and not rating.private and product not in self.retired
        ]

    def grade(self, product):
        return self.rated[product].grade

    @invariant()
    def the_shelf_has_likes_best_first_and_misses_latest_first_and_nothing_private(self):
        shelf = self.log.shelf()
        assert shelf.likes.tolist() == sorted(self.shown(True), key=self.grade, reverse=True)
        assert shelf.misses.tolist() == self.shown(False)

    @invariant()
    def the_best_are_the_top_likes_or_else_the_best_latest_miss(self):
        candidates = self.shown(True) or self.shown(False)
        top = max(map(self.grade, candidates), default=None)
        tied = [product for product in candidates if self.grade(product) == top]
        assert sorted(self.log.best()) == sorted(tied if self.shown(True) else tied[:1])

    @invariant()
    def only_untried_products_on_offer_are_open(self):
        expected = set(range(SIZE)) - set(self.rated) - self.skipped - self.retired
        assert set(filter(self.log.is_open, range(-1, SIZE + 1))) == expected
        assert self.log.random_open(Random(0)) in (expected or {None})


TestAnyEdits = AnyEdits.TestCase
TestAnyEdits.settings = settings(
    derandomize=True, deadline=None, database=None, max_examples=40, stateful_step_count=25
)


def test_a_shelf_stays_the_same_object_until_something_visible_changes():
    history = history_of(5)
    history.record(0, GOOD)
    shelf = history.shelf()
    history.record(1, Rating(True, 1, private=True))
    history.skip(2)
    history.forget(1)
    assert history.shelf() is shelf
    history.record(3, BAD)
    assert history.shelf() is not shelf


def test_a_long_log_shows_its_best_likes_and_its_latest_misses():
    history = history_of(2000)
    history.record(0, Rating(True, 5, "stars"))
    for product in range(1, 2000):
        history.record(product, GOOD if product < 1000 else BAD)
    shelf = history.shelf()
    assert shelf.likes.tolist() == [0, *range(999, 1000 - limits.SHELF_LIKES, -1)]
    assert shelf.misses.tolist() == list(range(1999, 1999 - limits.SHELF_MISSES, -1))


def test_the_last_open_products_are_drawn_uniformly():
    history, rng = history_of(100), Random(0)
    for product in set(range(100)) - {0, 50, 99}:
        history.record(product, BAD)
    drawn = Counter(history.random_open(rng) for _ in range(1500))
    assert set(drawn) == {0, 50, 99}
    assert all(430 < count < 570 for count in drawn.values())
