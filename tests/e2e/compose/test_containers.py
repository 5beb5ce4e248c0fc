"""The containers' parts, in this process and on real sockets."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager

import pytest
from msgspec.structs import replace

from peer.tasks import Tasks
from peer.transport.addresses import Endpoint
from tests.e2e.compose.page import Page, assert_tips_paid, fixed_ports, online
from tests.support.waiting import eventually
from tipoff.lab.cluster import persistence, replica
from tipoff.lab.cluster.containers import Urls, compose_world, running_dashboard, running_tracker
from tipoff.lab.cluster.replica import Volume
from tipoff.lab.worlds import Scenario

# One user searches, and the others already hold all that it would like.
NEWCOMER = Scenario(products=2000, types=1, good=20, peers=3, workload="newcomer", want=3)
NEVER = 3600


class Containers:
    def __init__(self, folder):
        self.volume = Volume(folder)
        self.replicas = Tasks()
        self._tracker, self._dashboard = (Endpoint("127.0.0.1", it) for it in fixed_ports(2))
        self.page = Page(self._dashboard.port)

    @asynccontextmanager
    async def servers(self, scenario, pace=0):
        scenario, world = compose_world(scenario)
        urls = [Urls(it.url, it.url) for it in (self._tracker, self._dashboard)]
        async with AsyncExitStack() as stack:
            for server in (
                running_tracker(self.volume, world, self._tracker, self._tracker.url),
                running_dashboard(self.volume, scenario, world, pace, self._dashboard, *urls),
            ):
                await stack.enter_async_context(server)
            yield

    def start(self, names, attack=None):
        return [
            self.replicas.start(replica.serve_as_replica(self.volume, name, self.page.url, attack))
            for name in names
        ]


@pytest.fixture
async def containers(tmp_path, monkeypatch):
    monkeypatch.setattr(persistence, "QUIET_SECONDS", 0.1)
    monkeypatch.setattr(replica, "LONGEST_RETRY_SECONDS", 0.5)
    containers = Containers(tmp_path)
    yield containers
    await containers.replicas.close()


def test_replicas_claim_different_slots_and_get_their_own_back(tmp_path):
    volume = Volume(tmp_path)
    with volume.claim("peer", "a") as first, volume.claim("peer", "b") as second:
        assert (first.number, second.number) == (0, 1)
    with volume.claim("peer", "b") as again, volume.claim("peer", "b") as namesake:
        assert (again, namesake) == (second, first)
    with volume.claim("peer", "new") as heir, volume.claim("liar", "b") as liar:
        assert heir == first
        assert liar.folder not in (first.folder, second.folder)


def test_any_dozen_replicas_of_the_default_world_have_others_to_learn_from():
    _, world = compose_world(Scenario(books=True))
    dozen = world.likes[:12]
    assert min(map(dozen.count, dozen)) >= 6
    assert len(world.likes) >= 50


async def test_a_late_replica_joins_the_run_and_one_too_many_idles(containers, caplog):
    async with containers.servers(replace(NEWCOMER, workload="warm")):
        containers.start("ab")
        before = await containers.page.settled(2)
        *_, spare = containers.start("cd")
        after = await containers.page.settled(3)
        await eventually(lambda: "only 3 users" in caplog.text)
    assert (after["result"]["run"], after["result"]["searchers"]) == (before["result"]["run"], 3)
    assert after["honest"][2]["found"] == 3
    assert not spare.done()


async def test_a_run_does_not_wait_for_an_offline_searcher_or_call_it_satisfied(containers):
    async with containers.servers(NEWCOMER, pace=NEVER):
        (searcher,) = containers.start("a")
        before = await containers.page.with_online(1)
        searcher.cancel()
        await asyncio.wait([searcher])
        gone = (await containers.page.with_online(0))["result"]
        containers.start("a")
        back = await containers.page.with_online(1)
    assert (gone["searchers"], gone["finished"], gone["satisfied"]) == (1, 1, 0)
    assert online(back) == online(before)
    assert back["result"]["finished"] == 0


async def test_a_search_stopped_halfway_resumes_with_its_log(containers):
    hopeless = Scenario(products=2000, types=1, good=9, want=9, budget=60, strategy="solo", peers=1)
    async with containers.servers(hopeless, pace=0.1):
        containers.start("a")
        early = await containers.page.when(lambda view: view["result"]["probes"] >= 3)
        await containers.replicas.close()
    async with containers.servers(hopeless):
        containers.start("z")
        final = await containers.page.settled(1)
    titles = [trial["title"] for trial in final["recent"]]
    assert final["result"]["probes"] == 60
    assert len(titles) == len(set(titles)) <= 60
    assert final["recent"][:3] == early["recent"][:3]


async def test_other_options_start_a_run_and_another_world_leaves_the_swarm_intact(containers):
    page, paper = containers.page, replace(NEWCOMER, strategy="paper")
    containers.start("abc")
    async with containers.servers(NEWCOMER):
        first = await page.search_again(3)
    assert_tips_paid(first["result"])

    async with containers.servers(paper):
        second = await page.settled(3)
    assert second["result"]["strategy"] == "paper"
    assert second["earlier"][-1] == first["result"]
    assert online(second) == online(first)

    async with containers.servers(replace(NEWCOMER, products=1500)):
        other = await page.search_again(3)
    assert_tips_paid(other["result"])
    assert set(online(other).values()).isdisjoint(online(first).values())

    async with containers.servers(paper):
        back = await page.settled(3)
    assert (online(back), back["result"]) == (online(first), second["result"])


async def test_the_first_viewer_to_come_too_late_is_shown_the_search_again(containers):
    async with containers.servers(NEWCOMER):
        containers.start("abc")
        missed = await containers.page.settled(3)
        await containers.page.call("setup")
        shown = await containers.page.when(lambda view: view["result"]["run"] == 1)
    assert shown["earlier"] == [missed["result"]]


async def test_clearing_dismisses_liars_in_containers_and_they_return_as_strangers(containers):
    page = containers.page
    async with containers.servers(NEWCOMER):
        containers.start("abc")
        (liar,) = containers.start("x", "mimic")
        before = await page.when(lambda view: view["liars"])
        assert_tips_paid((await page.search_again(3))["result"])
        assert await page.call("clear") == {"removed": 1, "malicious": 0}
        await liar
        containers.start("x", "mimic")
        after = await page.when(lambda view: view["liars"])
    assert after["liars"][0]["id"] != before["liars"][0]["id"]
