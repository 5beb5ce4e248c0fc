"""Runners that share costs and failures, probe side by side and keep to some rows."""

import asyncio
import time

import aiohttp
import pytest

from peer.catalogue import Catalogue
from peer.strategies import Ask
from tipoff import UsageError, Verdict
from tipoff.app.health import GetHealth


def by_number(fleet):
    async def judge(mirror):
        fleet.probed.append(mirror.id)
        return Verdict(mirror.id in fleet.working, cost=1 + int(mirror.id[1:]))

    return judge


async def test_runners_take_the_quickest_until_two_have_found_it_dead(fleet):
    await fleet.start(8)
    fleet.working = {f"m{number}" for number in range(8)}
    judge = by_number(fleet)
    await fleet.run("first", judge, lowest=True, budget=8)
    assert (await fleet.run("second", judge, lowest=True, budget=1)).best.id == "m0"
    fleet.working.remove("m0")
    probed = []
    for number in range(5):
        result = await fleet.run(f"next{number}", judge, lowest=True, budget=3)
        probed += fleet.probed
    assert (result.best.id, 1 <= probed.count("m0") <= 2) == ("m1", True)


async def test_a_runner_that_keeps_its_home_goes_on_to_find_a_quicker_server(fleet):
    await fleet.start(8, keeper=False)
    fleet.working = {f"m{number}" for number in range(8)}
    probed = set()
    for _ in range(3):
        await fleet.run(judge=by_number(fleet), lowest=True, budget=4)
        probed.update(fleet.probed)
    assert probed == fleet.working


async def test_measurements_are_dated_by_the_trackers_clock(fleet):
    await fleet.start(1)
    fleet.swarm.tracker.clock = lambda: time.time() - 1000
    began = time.time()
    await fleet.run()
    [answer] = await (await fleet.swarm.join()).ask(Ask("shelf", latest=1))
    assert 900 < began - answer.shelf.measurements["time"][0] <= 1100


async def test_the_tracker_names_those_who_reported_last(fleet):
    await fleet.start(4)
    for number in range(4):
        await fleet.run(f"runner{number}", where={"id": f"m{number}"})
    answers = await (await fleet.swarm.join()).ask(Ask("shelf", latest=2))
    assert [answer.shelf.products for answer in answers] == [[3], [2]]


async def test_probes_run_side_by_side_within_the_budget(fleet):
    await fleet.start(20)
    together = asyncio.Barrier(3)

    async def judge(mirror):
        fleet.probed.append(mirror.id)
        await together.wait()
        return False

    result = await fleet.run(judge=judge, parallel=3, budget=6)
    assert (result.end, result.probes, len(set(fleet.probed))) == ("budget", 6, 6)
    await fleet.run(parallel=8, budget=3)
    assert len(fleet.probed) == 3


async def test_probes_that_are_no_longer_needed_are_cancelled_and_not_recorded(fleet):
    await fleet.start(3)
    together, cancelled = asyncio.Barrier(3), []

    async def judge(mirror):
        await together.wait()
        try:
            return mirror.id == "m1" or await asyncio.Event().wait()
        except asyncio.CancelledError:
            cancelled.append(mirror.id)
            raise

    result = await fleet.run(judge=judge, parallel=5)
    assert (result.best.id, result.probes, sorted(cancelled)) == ("m1", 1, ["m0", "m2"])


async def test_where_keeps_advice_earlier_likes_and_retries_to_some_rows(fleet):
    await fleet.start(0)
    ids = ["m0", "m1", "m2", "m3"]
    rows = Catalogue({"id": ids, "title": ids, "region": ["us", "EU", "eu", "asia"]})
    await fleet.swarm.admin.load(rows)
    await fleet.swarm.catch_up()
    fleet.working = {"m0"}
    await fleet.run(want=4)
    for home in ("runner", "fresh"):
        assert (await fleet.run(home, where={"Region": "eu"})).end == "exhausted"
        assert sorted(fleet.probed) == ["m1", "m2"]
    await fleet.run(where={"region": ["eu", "asia"], "id": ["m0", "m3"]})
    assert fleet.probed == ["m3"]
    for where, message in [
        ({"zone": "eu"}, "no column 'zone'"),
        ({"region": "ue"}, "No row's region is 'ue'. Some are 'us', 'EU'"),
        ({"region": "us", "id": "m1"}, "wanted region and id"),
    ]:
        with pytest.raises(UsageError, match=message):
            await fleet.run(where=where)


async def test_where_holds_in_a_fallback_catalogue(fleet, fallback):
    await fleet.run(fallback_catalog=fallback, where={"id": "f2"})
    assert fleet.probed == ["f2"]


async def test_the_keeper_reports_each_servers_health_and_gauges(fleet):
    await fleet.start(3)
    fleet.working = {"m1"}
    for number in range(2):
        where = {"id": ["m0", "m1"]}
        await fleet.run(f"runner{number}", by_number(fleet), want=2, where=where)
    health = await fleet.swarm.services[fleet.keeper].call(GetHealth())
    listed = {it.id: (it.state, it.reports, it.success_rate, it.cost) for it in health.servers}
    assert (listed, health.unreported) == ({"m0": ("down", 2, 0, None), "m1": ("up", 2, 1, 2)}, 1)
    url = f"http://127.0.0.1:{fleet.keeper.store.state['account'].port}/metrics"
    async with aiohttp.ClientSession() as session, session.get(url) as response:
        lines = (await response.text()).splitlines()
    assert 'tipoff_server_success_ratio{server="m0"} 0.0' in lines
    assert 'tipoff_server_cost{server="m1"} 2.0' in lines


async def test_a_keepers_gauges_outlast_a_restart(fleet):
    await fleet.start(1)
    await fleet.run()
    await fleet.swarm.stop(fleet.keeper)
    keeper = await fleet.swarm.join("keeper", keeper=True)
    assert {it.name: it.value for it in keeper.server_metrics()}["server_reports"] == {"m0": 1}


async def test_a_server_that_hangs_until_the_deadline_is_reported(fleet, monkeypatch):
    monkeypatch.setattr("tipoff.runner.GRACE_SECONDS", 120)
    monkeypatch.setattr("tipoff.runner.SearchOptions.timeout", lambda _, seconds: seconds)
    await fleet.start(1)
    fleet.working = {"m0"}
    await fleet.run()

    async def hang(mirror):
        await asyncio.Event().wait()

    result = await fleet.run(judge=hang, deadline=4, probe_timeout=60)
    assert (result.end, result.probes) == ("deadline", 1)
    [server] = (await fleet.swarm.services[fleet.keeper].call(GetHealth())).servers
    assert server.state == "down"


async def test_a_runner_says_so_when_a_server_that_was_called_down_works(fleet):
    await fleet.start(1)
    for name in ("first", "second"):
        await fleet.run(name)
    fleet.working = {"m0"}
    for name in ("third", "fourth"):
        await fleet.run(name)
    answers = await (await fleet.swarm.join()).ask(Ask("shelf", latest=2))
    assert [it.shelf.measurements["verdicts"].tolist() for it in answers] == [[0b11], [0b101]]
