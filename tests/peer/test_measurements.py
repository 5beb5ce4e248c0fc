"""Costs and times, from a log to a reader's copy of the shelf."""

import math

import numpy as np
import pytest
from msgspec.structs import replace

from peer import limits
from peer.errors import ProtocolError
from peer.protocol.codec import pack, unpack
from peer.protocol.statements import SignedShelf
from peer.rating import BAD, GOOD, Rating
from peer.ratings import RatingLog
from peer.shelf import MEASUREMENT
from tests.support.swarm import products
from tests.support.wire import ALICE

CATALOGUE = products(1000)


def statement_of(ratings):
    log = RatingLog(CATALOGUE)
    for product, rating in ratings.items():
        log.record(product, rating)
    return SignedShelf.of(2**63 - 2, log.shelf(), CATALOGUE)


def test_a_reader_gets_the_cost_and_time_of_each_public_measurement():
    ratings = {
        1: Rating(True, 0.25, "cost").as_measurement(100.5),
        2: BAD.as_measurement(101),
        3: Rating(True, 5, "stars"),
        4: replace(GOOD, private=True).as_measurement(102),
        999: Rating(True, 1e300, "cost").as_measurement(103),
    }
    statement = unpack(pack(statement_of(ratings)), SignedShelf)
    quick, dear, failed = statement.shelf(CATALOGUE).measurements.tolist()
    assert quick == (1, 100.5, 0.25, 0b11)
    assert 1e38 < dear[2] < math.inf
    assert (failed[:2], math.isnan(failed[2]), failed[3]) == ((2, 101), True, 0b10)
    assert statement.shelf(products(900)).measurements["product"].tolist() == [1, 2]


def test_a_shelf_of_tastes_has_no_field_for_them():
    statement = statement_of({1: Rating(True, 4.5, "stars"), 2: Rating(True, 3, "cost"), 3: BAD})
    assert len(unpack(pack(statement), list)) == 5


def test_a_measurement_remembers_the_last_seven_verdicts():
    rating = None
    for good in (1, 1, 1, 0, 1, 0, 0, 1, 1):
        rating = Rating(bool(good), good).as_measurement(0, rating)
    assert rating.verdicts == 0b1_1010011


@pytest.mark.parametrize("tastes", [0, 100, 383, 384])
def test_measurements_fit_a_keeper_and_push_out_no_taste(tastes):
    ratings = {500 + it: (BAD if it % 3 else GOOD).as_measurement(it) for it in range(384 - tastes)}
    ratings |= {it: GOOD if it % 3 else BAD for it in range(tastes)}
    statement = statement_of(ratings)
    assert len(ALICE.sign(statement)) <= limits.SHELF_BYTES
    shelf = statement.shelf(CATALOGUE)
    assert set(shelf.products) == {*range(tastes), *shelf.measurements["product"].tolist()}
    if not tastes:
        assert (len(shelf.likes), len(shelf.misses)) == (40, 40)


@pytest.mark.parametrize(
    ("measured", "cut"), [([1], 1), ([1, 1], 0), ([500], 0), ([-1], 0), (range(81), 0)]
)
def test_measurements_are_whole_few_and_of_distinct_listed_products(measured, cut):
    records = np.array([(it, 0, 0, 3) for it in measured], MEASUREMENT).tobytes()
    statement = replace(statement_of(dict.fromkeys(range(81), GOOD)), measurements=records[cut:])
    with pytest.raises(ProtocolError, match="measurement"):
        statement.shelf(CATALOGUE)
