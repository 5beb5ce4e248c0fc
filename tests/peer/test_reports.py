"""What is made of members' reports: by a runner, and for the operator."""

import math
from random import Random

import numpy as np
import pytest

from peer.health import ServerHealth, health_of
from peer.rating import Rating
from peer.ratings import RatingLog
from peer.reports import FLAPPING, RETRY_AFTER, WITNESSES, Reports
from peer.search import Search
from peer.shelf import MEASUREMENT, Shelf
from peer.strategies import Answer, Ask
from peer.strategies.trust import Trust
from tests.support.swarm import products

NOW = 10_000
GOOD, BAD = 0b11, 0b10


def shelf(*rows):
    """Each row is a server, its age, its verdicts and perhaps its cost."""
    records = [(it[0], NOW - it[1], it[3] if it[3:] else math.nan, it[2]) for it in rows]
    listed = Shelf.of(*([it[0] for it in rows if it[2] % 2 == good] for good in (1, 0)))
    return Shelf(listed.likes, listed.misses, measurements=np.array(records, MEASUREMENT))


def is_down(*shelves):
    reports = Reports(shelves, NOW)
    return reports.witnesses(np.ones(len(shelves), bool))[0] >= WITNESSES


def test_two_recent_failures_outweigh_any_number_of_older_successes():
    successes = [shelf((0, 60, GOOD))] * 100
    assert not is_down(*successes, shelf((0, 2, BAD)))
    assert is_down(*successes, shelf((0, 2, BAD)), shelf((0, 3, BAD)))
    assert not is_down(shelf((0, 1, GOOD)), shelf((0, 2, BAD)), shelf((0, 3, BAD)))


def test_failures_lapse_with_time_and_with_other_members_reports():
    assert not is_down(*[shelf((0, 3000, BAD))] * 2)
    assert not is_down(*[shelf((0, 30, BAD))] * 2, *[shelf((1, 5, GOOD))] * RETRY_AFTER)


@pytest.mark.parametrize("age", [-3600, -math.inf, math.nan])
def test_a_time_in_the_future_is_older_than_any_other(age):
    assert not is_down(*[shelf((0, age, BAD))] * 5)
    assert is_down(shelf((0, age, GOOD)), *[shelf((0, 2, BAD))] * 2)


@pytest.mark.parametrize(
    ("verdicts", "flaps"),
    [("0011", False), ("1100011", False), ("110101", True), ("10000001", True)],
)
def test_one_short_outage_is_not_flapping(verdicts, flaps):
    shelves = [shelf((0, 9 - at, 2 + int(good))) for at, good in enumerate(verdicts)]
    [strikes] = Reports(shelves, NOW).strikes(np.ones(len(shelves), bool))
    assert (strikes >= FLAPPING, strikes > 0) == (flaps, flaps)


def lowest_search(log, strategy, shelves, costs, now=NOW, **options):
    """The servers that it probes, but for the last, which is often random."""
    search, probed = Search(budget=len(costs) + 1, retry=True, lowest=True, now=now, **options), []
    while len(probed) < len(costs):
        if isinstance(action := search.next(strategy, log), Ask):
            strategy.answered([Answer(bytes([at]), shelf=it) for at, it in enumerate(shelves)])
            continue
        probed.append(server := action.product)
        log.record(server, Rating(True, costs.get(server, 99), "cost").as_measurement(now))
        search.probed(server, True)
    return probed


def reporting(costs):
    return [shelf(*((server, 5, GOOD, cost) for server, cost in costs.items()))] * 10


def test_a_runner_that_wants_several_is_advised_of_more_than_the_quickest():
    costs, log = {0: 10, 1: 20, 2: 30}, RatingLog(products(1000))
    shelves = reporting(costs | {3: 200, 4: 200})
    assert sorted(lowest_search(log, Trust(log, Random(1)), shelves, costs, want=3)) == [0, 1, 2]


def test_a_cost_from_outside_the_search_is_not_the_one_to_beat():
    log = RatingLog(products(1000))
    log.record(9, Rating(True, 1, "cost").as_measurement(NOW))
    where = {"id": [f"p{server}" for server in range(1000) if server != 9]}
    shelves = reporting({0: 10, 1: 200, 2: 200})
    assert lowest_search(log, Trust(log, Random(1)), shelves, {0: 10}, where=where) == [0]


def test_a_search_asks_afresh_though_the_clock_has_gone_back():
    strategy = Trust(log := RatingLog(products(8)), Random(1))
    lowest_search(log, strategy, [], {0: 1})
    log.forget(*log.ratings)
    assert isinstance(Search(retry=True, now=NOW - 60).next(strategy, log), Ask)


def test_health_has_each_servers_recent_record():
    shelves = [
        shelf((0, 5, GOOD, 0.1), (1, 5, BAD), (2, 5, 0b110101), (3, 4000, GOOD)),
        shelf((0, 6, GOOD, 0.3), (1, 6, BAD), (2, 6, 0b110101), (4, 1, GOOD)),
        shelf((0, 7, BAD), (1, 7, GOOD, 2)),
        Shelf.of([5]),
    ]
    assert health_of(shelves, products(6).retiring(["p4"]), NOW) == [
        ServerHealth("p0", "up", 3, 2 / 3, 0.2, 5),
        ServerHealth("p1", "down", 3, 1 / 3, 2, 5),
        ServerHealth("p2", "flapping", 2, 1, None, 5),
    ]
    assert health_of([], products(6), NOW) == []


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("lowest", [False, True])
def test_no_number_that_a_member_can_sign_upsets_a_search(lowest):
    rng, odd = Random(1), [0, -1, 1e-45, 3e38, math.inf, -math.inf, math.nan, 1, 2]
    for _ in range(30):
        shelves = [
            shelf(
                *(
                    (server, rng.choice([*odd, 1e308, -1e308]), rng.randrange(256), rng.choice(odd))
                    for server in rng.sample(range(8), rng.randrange(8))
                )
            )
            for _ in range(rng.randrange(6))
        ]
        health_of(shelves, products(8), NOW)
        log = RatingLog(products(8))
        search, strategy = Search(8, 8, retry=True, lowest=lowest, now=NOW), Trust(log, rng)
        while not search.end:
            if isinstance(action := search.next(strategy, log), Ask):
                strategy.answered([Answer(bytes([at]), shelf=it) for at, it in enumerate(shelves)])
                continue
            good, cost = rng.random() < 0.7, rng.choice([0, 1e-300, 1, 1e308])
            log.record(action.product, Rating(good, cost, "cost").as_measurement(NOW))
            strategy.probed(action.product, good)
            search.probed(action.product, good)
