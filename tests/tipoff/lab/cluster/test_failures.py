"""A run that fails or is cut short says so, once, and the cluster carries on."""

import asyncio
import os
import signal
import subprocess
from functools import partial

import pytest
from msgspec.structs import replace

from peer.errors import TipoffError
from tests.support.waiting import eventually
from tests.tipoff.lab.command import run
from tipoff.lab.cluster.report import finished_run
from tipoff.lab.cluster.server import local_cluster
from tipoff.lab.worlds import Scenario

BROKEN = """
import numpy
from tipoff import Attack, Probe, Strategy

class WithNumPy(Strategy):
    def next(self):
        return Probe(numpy.int32(self.explore().product), "as from a shelf")

class NoReason(Strategy):
    def next(self):
        return Probe(self.explore().product, None)

class InLie(Attack):
    def lie(self, asker):
        return 1 / 0

class Exits(Attack):
    def lie(self, asker):
        raise SystemExit(0)

    tip = lie

class NumPyTip(Attack):
    def tip(self, asker):
        return numpy.int32(self.oracle.unliked[0])

class WrongKind(Attack):
    def lie(self, asker):
        return [1, 2]

class InInit(Attack):
    def __init__(self, *arguments):
        raise KeyError("oops")

class InNext(Strategy):
    def next(self):
        return 1 / 0
"""
WORLD = "--products 2000 --types 1 --good 2 --peers 4 --malicious 0.5"
SMALL = Scenario(products=2000, types=1, good=2, peers=4, budget=8, want=2)


@pytest.fixture(autouse=True)
def plug_ins(tmp_path, monkeypatch):
    (tmp_path / "broken.py").write_text(BROKEN)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)


def assert_one_traceback(text):
    assert text.count("Traceback") == 1
    assert len(text.splitlines()) < 60


@pytest.mark.slow
@pytest.mark.parametrize("options", ["--attack broken:WrongKind", "--strategy broken:InNext"])
def test_a_plug_in_that_raises_fails_the_cluster_with_one_traceback(processes, options):
    running = processes.start("cluster", *f"{WORLD} {options} --json".split())
    assert (running.process.wait(), running.stdout) == (1, "")
    assert_one_traceback(running.stderr)


@pytest.mark.parametrize("attack", ["InLie", "WrongKind", "InInit", "Exits"])
def test_and_the_simulator_likewise(attack):
    status, out, error = run(f"{WORLD} --jobs 1 --attack broken:{attack}")
    assert (status, out) == (1, "")
    assert_one_traceback(error)


async def test_broken_liars_spoil_one_run_at_most():
    told = []
    async with local_cluster(SMALL, SMALL.world()) as controller:
        controller.on_failure = told.append
        await controller.populate()
        with pytest.raises(TipoffError, match="KeyError"):
            await controller.inject("mimic+broken:InInit", 2)
        assert not controller.state.liars
        await controller.inject("broken:InLie", 3)
        await controller.search()
        with pytest.raises(TipoffError, match="ZeroDivisionError"):
            await finished_run(controller)
        await controller.run_again()
        result = await controller.finished()
    assert (result.status, result.probes, result.faced) == ("budget", 32, {})
    assert [it.status for it in controller.earlier] == ["failed"]
    assert len(told) == 1


@pytest.mark.slow
async def test_a_live_attack_may_tip_as_numpy_does_and_may_not_exit():
    scenario = replace(SMALL, strategy="paper", budget=20)
    async with local_cluster(scenario, scenario.world()) as controller:
        await controller.populate()
        await controller.inject("broken:NumPyTip", 4)
        await controller.search()
        assert (await controller.finished()).failure is None
        assert controller.state.run.tried["liar"]
        await controller.inject("broken:Exits", 8)
        await controller.run_again()
        assert "sys.exit" in (await controller.finished()).failure


@pytest.mark.slow
async def test_inject_says_what_it_changed_before_it_failed_and_ignores_no_option(processes):
    async with local_cluster(SMALL, SMALL.world()) as controller:
        inject = partial(asyncio.to_thread, processes.run, "inject", "--cluster")
        done = await inject(controller.url, "--loss", 0.2, "--attack", "mimik", status=2)
        assert "is now: loss 0.2" in done.stdout
        done = await inject(controller.url, "--clear", "--attack", "mimic", status=2)
        assert "--attack adds liars" in done.stderr


async def test_a_probe_that_cannot_be_reported_does_not_hang_the_run():
    async with local_cluster(SMALL, SMALL.world(), traced=True) as controller:
        await controller.populate()
        await controller.run_again("broken:NoReason")
        assert "needs text as its why" in (await controller.finished()).failure
        await controller.run_again("broken:WithNumPy")
        assert (await controller.finished()).probes == 32


@pytest.mark.slow
async def test_a_dead_worker_fails_its_run_and_is_replaced_for_the_next():
    async with local_cluster(SMALL, SMALL.world(), pace=0.2) as controller:
        controller.on_failure = lambda failure: None
        await controller.populate()
        await controller.search()
        os.kill(await asyncio.to_thread(worker_of, controller), signal.SIGKILL)
        result = await controller.finished()
        assert (result.status, "killed by signal 9" in result.failure) == ("failed", True)
        await controller.inject("mimic", 1)
        await controller.run_again()
        result = await controller.finished()
    assert (result.status, result.searchers, result.absent) == ("budget", 4, 0)


def worker_of(controller):
    listed = subprocess.run(
        ["ps", "-axww", "-o", "pid=,ppid=,args="], capture_output=True, text=True
    )
    rows = [line.split(maxsplit=2) for line in listed.stdout.splitlines()]
    (pid,) = (it[0] for it in rows if int(it[1]) == os.getpid() and f'{controller.url}"' in it[2])
    return int(pid)


async def test_a_run_may_be_replaced_at_any_stage_and_is_then_marked():
    async with local_cluster(SMALL, SMALL.world(), pace=0.1) as controller:
        waiting = asyncio.create_task(finished_run(controller))
        await asyncio.gather(controller.populate(), controller.run_again(), controller.search())
        await eventually(lambda: controller.state.run.probes)
        await controller.run_again()
        result = (await waiting).result
    assert (result.run, result.searchers, result.probes) == (2, 4, 32)
    assert [it.status for it in controller.earlier] == ["cut short"]


@pytest.mark.slow
async def test_a_seed_fixes_what_peers_draw_and_the_network_changes_between_runs():
    scenario = Scenario(products=300, types=1, good=9, peers=4, strategy="solo")
    async with local_cluster(scenario, scenario.world()) as controller:
        await controller.populate()
        spent = []
        for number in (1, 2, 1):
            await controller.run_again(run=number)
            await controller.finished()
            spent.append({user: it.probes for user, it in controller.state.run.searchers.items()})
        assert spent[0] == spent[2] != spent[1]

        await controller.set_network({"outage": "1h", "nat": "1"})
        await controller.run_again("trust")
        result = await controller.finished()
    assert (result.answers, result.networks) == (0, ["nat 1, outage 0-3600s"])
