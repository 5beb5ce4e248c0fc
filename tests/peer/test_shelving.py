from random import Random

from peer import limits
from peer.rating import GOOD, Rating
from peer.ratings import RatingLog
from tests.support.swarm import products


def test_a_shelf_kept_up_to_date_is_the_one_that_the_whole_log_gives(monkeypatch):
    monkeypatch.setattr(limits, "SHELF_LIKES", 4)
    monkeypatch.setattr(limits, "SHELF_MISSES", 3)
    rng, history = Random(1), RatingLog(products(30))
    for _ in range(1500):
        for _ in range(rng.randint(1, 3)):
            product, stars = rng.randrange(30), rng.randint(1, 5)
            if rng.random() < 0.2:
                history.forget(product)
            else:
                private = rng.random() < 0.2
                history.record(product, Rating(stars > 2, stars, "stars", private=private))
        afresh = RatingLog(history.catalogue)
        afresh.ratings = history.ratings
        assert history.shelf().likes.tolist() == afresh.shelf().likes.tolist()
        assert history.shelf().misses.tolist() == afresh.shelf().misses.tolist()


def test_a_new_rating_costs_a_look_at_the_shelf_and_not_at_the_log():
    history, looked_at = RatingLog(products(5000)), []
    for product in range(4999):
        history.record(product, GOOD)
    history.shelf()
    history.is_visible = lambda product: not looked_at.append(product)
    history.record(4999, GOOD)
    assert history.shelf().tip == 4999
    assert len(looked_at) < 2 * limits.SHELF_LIKES
