import asyncio
import shutil
import time

import pytest

import tipoff
from peer.node import Settings
from peer.rating import GOOD, Rating
from peer.search import Search
from peer.strategies import Probe, Strategy
from tests.support.waiting import eventually
from tipoff import SKIP, NothingFound, UsageError, Verdict
from tipoff.app import open_service
from tipoff.app.searching import NextProbe


class InOrder(Strategy):
    def next(self):
        products = filter(self.log.is_open, range(self.log.catalogue.size))
        return next((Probe(product, "next in order") for product in products), None)


IN_ORDER = f"{__name__}:InOrder"


async def ratings_of(swarm, name="runner"):
    node = await swarm.join(name, online=False, serve=False)
    await swarm.stop(node)
    return node.log.ratings


async def test_runners_learn_from_those_that_have_exited(fleet):
    await fleet.start()
    fleet.working = {"m3"}
    await fleet.run("first", strategy=IN_ORDER)
    results = [await fleet.run(f"next{number}") for number in range(5)]
    assert all(result.best.id == "m3" and result.answers for result in results)
    assert not any(result.problems for result in results)
    assert sum(result.probes for result in results) < 100  # Alone, they would take 500.


async def test_the_shelf_reaches_the_keeper_while_the_runner_is_still_probing(fleet):
    await fleet.start()
    fleet.working = {"m0"}
    second_probe, finish = asyncio.Event(), asyncio.Event()

    async def judge(mirror):
        if mirror.id != "m0":
            second_probe.set()
            await finish.wait()
        return True

    slow = asyncio.create_task(fleet.run("slow", judge, want=2, strategy=IN_ORDER))
    await second_probe.wait()
    reader = await fleet.swarm.join()

    async def heard():
        await reader.survey()
        return [probe.product for probe in reader.strategies.get().rank(1)] == [0]

    await eventually(heard)
    finish.set()
    assert (await slow).satisfied


async def test_with_no_keeper_it_says_what_the_owner_must_run(fleet):
    await fleet.start(3, keeper=False)
    fleet.working = {"m1"}
    result = await fleet.run()
    assert result.best.id == "m1"
    assert "tipoff tracker --keeper" in result.problems[0]


async def test_with_no_keeper_runners_learn_through_any_member_that_stays(fleet):
    await fleet.start(keeper=False)
    await fleet.swarm.join("carrier")
    fleet.working = {"m1"}
    assert (await fleet.run("first")).problems == ()
    assert (await fleet.run("second")).answers


async def test_an_earlier_like_is_probed_again_first_and_dropped_if_it_has_died(fleet):
    await fleet.start(20)
    fleet.working = {"m5"}
    await fleet.run(strategy=IN_ORDER)
    assert (await fleet.run()).best.id == "m5"
    assert fleet.probed == ["m5"]
    fleet.working = {"m7"}
    assert (await fleet.run(strategy=IN_ORDER)).best.id == "m7"
    assert fleet.probed == ["m5", "m6", "m7"]


async def test_earlier_misses_are_tried_again_before_giving_up(fleet):
    await fleet.start(6)
    failed = await fleet.run(strategy=IN_ORDER)
    assert (failed.end, failed.probes) == ("exhausted", 6)
    with pytest.raises(NothingFound, match="catalogue ran out"):
        _ = failed.best
    fleet.working = {"m2"}
    assert (await fleet.run()).best.id == "m2"
    assert fleet.probed == ["m0", "m1", "m2"]


async def test_false_bad_news_does_not_hide_a_server(fleet):
    await fleet.start(8)
    for number in range(3):
        await fleet.run(f"liar{number}", lambda mirror: mirror.id != "m4", want=8)
    fleet.working = {"m4"}
    assert (await fleet.run()).best.id == "m4"


async def test_verdicts_expire_after_an_hour_by_default(fleet):
    await fleet.start(3)
    before = time.time()
    await fleet.run()
    expiries = [rating.expires for rating in (await ratings_of(fleet.swarm)).values()]
    assert len(expiries) == 3
    assert all(before <= expires - 3600 <= time.time() for expires in expiries)


async def test_verdicts_that_expire_at_once_cause_no_repeats(fleet):
    await fleet.start(5)
    fleet.working = {"m0"}
    result = await fleet.run(ttl=1e-6, want=2, strategy=IN_ORDER)
    assert (result.end, len(result.found)) == ("exhausted", 1)
    assert sorted(fleet.probed) == ["m0", "m1", "m2", "m3", "m4"]
    assert not await ratings_of(fleet.swarm)


async def test_with_no_ttl_a_search_finds_something_new(fleet):
    await fleet.start(2)
    fleet.working = {"m0", "m1"}
    results = [await fleet.run(ttl=None) for _ in range(3)]
    assert {results[0].best.id, results[1].best.id} == fleet.working
    assert (results[2].end, results[2].probes) == ("exhausted", 0)


async def test_a_probe_never_overwrites_a_lasting_rating(fleet):
    await fleet.start(2)
    node = await fleet.swarm.join("runner")
    await node.record({0: Rating(True, 5, "stars")})
    await fleet.swarm.stop(node)
    assert not (await fleet.run()).found
    assert (await ratings_of(fleet.swarm))[0] == Rating(True, 5, "stars")


async def test_lowest_spends_the_budget_and_keeps_the_cheapest(fleet):
    await fleet.start(10)
    costs = {"m0": 9, "m1": None, "m2": 0, "m3": 4, "m5": 0}

    def judge(mirror):
        return mirror.id in costs and Verdict(True, cost=costs[mirror.id])

    result = await fleet.run(judge=judge, lowest=True, budget=5, want=2, strategy=IN_ORDER)
    assert [(it.id, it.cost) for it in result.found] == [("m2", 0), ("m3", 4)]
    assert (result.end, result.probes) == ("satisfied", 5)
    assert (await fleet.run(judge=judge, lowest=True, budget=1)).best.id == "m2"


async def test_the_budget_counts_probes_and_not_skips(fleet):
    await fleet.start(10)
    result = await fleet.run(
        judge=lambda mirror: SKIP if mirror.id < "m3" else False, budget=2, strategy=IN_ORDER
    )
    assert (result.end, result.probes) == ("budget", 2)
    assert list(await ratings_of(fleet.swarm)) == [3, 4]


async def hang(mirror):
    await asyncio.Event().wait()


async def test_a_probe_that_times_out_is_bad(fleet):
    await fleet.start(2)
    result = await fleet.run(judge=hang, probe_timeout=0.01)
    assert result.probes == 2
    assert "timed out" in result.summary


async def test_a_probe_cut_off_by_the_deadline_is_not_recorded(fleet):
    await fleet.start(2)
    await fleet.run(judge=lambda mirror: tipoff.QUIT)
    result = await fleet.run(judge=hang, deadline=0.5)
    assert (result.end, result.probes) == ("deadline", 0)
    assert not await ratings_of(fleet.swarm)


@pytest.mark.parametrize(
    ("judge", "error"),
    [
        (lambda mirror: 1 / 0, ZeroDivisionError),
        (lambda mirror: 0.25, UsageError),
        (lambda mirror: Verdict(True, cost=float("nan")), UsageError),
    ],
)
async def test_a_faulty_judge_records_nothing(fleet, judge, error):
    await fleet.start(2, keeper=False)
    with pytest.raises(error):
        await fleet.run(judge=judge)
    assert not await ratings_of(fleet.swarm)


async def test_an_unknown_column_is_refused_before_any_probe(fleet):
    await fleet.start(2, keeper=False)
    with pytest.raises(UsageError, match=r"no column 'uri'\. Use id, title, url"):
        await fleet.run(columns=["uri"])
    assert not fleet.probed


async def test_runners_can_share_one_home_at_once(fleet):
    await fleet.start(10)
    everyone = asyncio.Barrier(4)

    async def runner():
        met = False

        async def judge(mirror):
            nonlocal met
            if not met:
                met = True
                await everyone.wait()
            return mirror.id == "m4"

        return await fleet.run("shared", judge)

    results = await asyncio.gather(*(runner() for _ in range(4)))
    assert [(result.best.id, result.problems) for result in results] == [("m4", ())] * 4
    assert (
        len(await fleet.swarm.admin.list_members(0)) == 2
    )  # The keeper, and one member for all four.


async def test_a_strategy_takes_effect_on_a_peer_that_is_already_running(fleet):
    await fleet.start()
    await fleet.keeper.record({7: GOOD})
    await fleet.swarm.join("runner", control=True)
    assert (await fleet.run(strategy="solo", budget=3)).asks == 0
    assert (await fleet.run(budget=3)).answers > 0


async def test_the_loopback_api_imports_no_module_that_a_caller_names(fleet, tmp_path, monkeypatch):
    await fleet.start(2, keeper=False)
    await fleet.swarm.join("runner", control=True)
    (tmp_path / "planted.py").write_text("open(__file__ + '.ran', 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    async with open_service(fleet.swarm.home("runner"), Settings()) as service:
        with pytest.raises(UsageError, match="tipoff stop"):
            await service.call(NextProbe(Search(), strategy="planted:Mine"))
    assert not (tmp_path / "planted.py.ran").exists()
    with pytest.raises(UsageError, match="tipoff stop"):
        await fleet.run(strategy=IN_ORDER)


async def test_a_grade_in_stars_outlasts_the_ttl_and_a_measurement_does_not(fleet):
    await fleet.start()
    verdicts = iter([Verdict(False, cost=2), Verdict(True, stars=4.5)])
    await fleet.run(judge=lambda mirror: next(verdicts), strategy=IN_ORDER)
    measured, graded = (await ratings_of(fleet.swarm)).values()
    assert (measured.expires is None, graded) == (False, Rating(True, 4.5, "stars"))


@pytest.mark.parametrize("earlier", [None, True, False])
async def test_a_skipped_product_stays_set_aside_when_the_others_run_out(fleet, earlier):
    await fleet.start(3)
    if earlier is not None:
        await fleet.run(judge=lambda mirror: earlier, want=3)
    await fleet.run(judge=lambda mirror: SKIP if mirror.id == "m1" else False)
    assert (await fleet.run()).end == "exhausted"
    assert sorted(fleet.probed) == ["m0", "m2"]


async def test_a_row_that_one_search_cannot_use_is_there_for_the_next(fleet):
    await fleet.start(urls=["", "http://m1.invalid/"])
    await fleet.run(columns=["url"])
    await fleet.run()
    assert "m0" in fleet.probed


async def test_a_runner_in_an_outdated_copy_of_a_home_says_so(fleet):
    await fleet.start(3)
    await fleet.run("original")
    shutil.copytree(fleet.swarm.home("original").root, fleet.swarm.home("copy").root)
    fleet.working = {"m1"}
    await fleet.run("original")
    result = await fleet.run("copy")
    assert result.best.id == "m1"
    assert ["Another copy" in problem for problem in result.problems] == [True]
