"""`tipoff search` in real processes, against a swarm in this one."""

import asyncio
import json
import os
import signal
import subprocess

import pytest

from peer.rating import GOOD
from tests.e2e.fleet.held import Held
from tests.support.swarm import run_search
from tests.support.waiting import eventually


@pytest.fixture
def search(fleet, processes):
    async def run(*options, **how):
        how = {"env": {"TIPOFF_INVITE": fleet.invite}} | how
        return await asyncio.to_thread(processes.run, "search", "--home", "runner", *options, **how)

    return run


async def log_of(fleet):
    node = await fleet.swarm.join("runner", online=False, serve=False)
    await fleet.swarm.stop(node)
    return node.log


async def test_one_command_joins_follows_a_tip_and_prints_only_the_answer(fleet, search):
    await fleet.start(2000)
    await fleet.keeper.record({77: GOOD})
    # It would be bad if it could read stdin or the invite.
    script = 'echo noise; ! read line && test -z "$TIPOFF_INVITE" -a $0 = m77'
    done = await search("--probe-cmd", f"sh -c '{script}' {{id}}", "--print", "url", input="x\n")
    assert done.stdout == "http://m77.invalid/\n"
    assert done.stderr.count("bad ") < 100  # Alone, it would take 1,000.

    await fleet.keeper.store.forget([77])
    fleet.working = {"m77"}
    following = await fleet.run("next")
    assert following.answers
    assert following.probes < 100


async def test_it_exits_1_saying_why_when_the_budget_runs_out(fleet, search):
    await fleet.start(5, keeper=False)
    done = await search("--probe-cmd", "false {id}", "--budget", 2, status=1)
    assert not done.stdout
    assert "--keeper" in done.stderr
    assert "in 2 probes: the budget ran out" in done.stderr.splitlines()[-1]


async def test_with_the_tracker_down_it_probes_the_fallback_and_says_so(fleet, search, fallback):
    await fleet.start(1, keeper=False)
    await fleet.swarm.stop_tracker()
    measure = "sh -c 'test $0 = f1 && echo 30 || echo 20' {id}"
    options = ("--lowest", "--budget", 9, "--fallback-catalog", fallback, "--json")
    done = await search("--probe-cmd", measure, *options)
    result = json.loads(done.stdout)
    assert [(it["id"], it["cost"]) for it in result["found"]] == [("f2", 20)]
    assert (result["satisfied"], result["probes"]) == (True, 2)
    assert "Probing alone" in done.stderr


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (("--probe-cmd", "no-such-program {id}"), "Cannot start"),
        (("--probe-cmd", "true {uri}"), "no column 'uri'"),
        (("--probe-cmd", "true", "--lowest"), "budget or deadline"),
        (("--lowest",), "Add --probe-cmd"),
    ],
)
async def test_a_mistake_gets_one_line_and_no_probe(fleet, search, options, complaint):
    await fleet.start(2, keeper=False)
    [line] = (await search(*options, status=2)).stderr.splitlines()
    assert complaint in line


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
async def test_a_signal_ends_the_probes_children_and_records_nothing(fleet, processes, number):
    await fleet.start(2, keeper=False)
    with Held(processes.folder) as held:
        running = processes.start(
            *("search", "--home", "runner", "--probe-timeout", "1h"),
            *("--probe-cmd", f'sh -c "{held.script}"'),
            env={"TIPOFF_INVITE": fleet.invite},
        )
        await eventually(held.started)
        assert await asyncio.to_thread(running.stop, number) == 128 + number
        await eventually(held.released)
    assert not (await log_of(fleet)).ratings


async def test_a_person_gives_verdicts_and_loses_none_at_the_end_of_input(fleet, search):
    await fleet.start(50, keeper=False)
    first = await search("--want", 5, input="n\nmaybe\n\n2\nskip\n4.5\n")
    offered = [line.split()[1] for line in first.stderr.splitlines() if line.startswith("Try ")]
    assert len(set(offered)) == 5
    assert first.stdout.split() == [offered[3]]
    assert "'maybe' is not a grade" in first.stderr
    log = await log_of(fleet)
    grades = [(it.good, it.grade, it.expires) for it in log.ratings.values()]
    assert grades == [(False, 0, None), (False, 2, None), (True, 4.5, None)]
    assert len(log.skipped) == 1

    second = await search("--json", input="Y\n", env={})
    assert json.loads(second.stdout)["found"][0]["id"] == offered[4]


async def test_the_peer_answers_while_a_person_thinks_and_stop_ends_the_search(fleet, processes):
    await fleet.start(2000, keeper=False)
    person = processes.start(
        *("search", "--home", "runner", "--want", 2),
        env={"TIPOFF_INVITE": fleet.invite},
        stdin=subprocess.PIPE,
    )
    os.write(person.process.stdin.fileno(), b"good\n")
    await eventually(lambda: person.stderr.count("Good or bad?") == 2)
    liked = int(person.stderr.partition("Try m")[2].split()[0])
    found = await run_search(await fleet.swarm.join(), {liked})
    assert found.answers
    assert found.probes < 100

    await asyncio.to_thread(processes.run, "stop", "--home", "runner")
    assert await asyncio.to_thread(person.process.wait) == 0
    assert person.stdout == f"m{liked}\n"


async def test_health_shows_what_a_runner_found_in_the_rows_that_it_kept_to(
    fleet, search, processes
):
    await fleet.start(5)
    where = ("--where", "id=m1", "--where", "ID=m2")
    await search("--probe-cmd", "test {id} = m2", "--parallel", 2, "--want", 2, *where, status=1)
    done = await asyncio.to_thread(processes.run, "health", "--home", "runner")
    rows = sorted(line.split()[:3] for line in done.stdout.splitlines()[1:])
    assert rows == [["m1", "down", "0%"], ["m2", "up", "100%"]]
    assert "3 other servers had no report" in done.stderr
