"""`tipoff cluster` and `tipoff inject`, in processes of their own."""

import json
import signal
import subprocess

import pytest

from tests.support.waiting import wait_until
from tipoff.lab.cluster.client import NoCluster, command

# One good product in 500, so that searching alone takes about 480 probes.
WORLD = ("--products", 10000, "--types", 1, "--good", 20)

OWN_ATTACK = """
from tipoff.lab.attacks import Attack

class Zero(Attack):
    def tip(self, asker):
        return 10**6
"""


def children(running):
    listed = subprocess.run(["ps", "-axo", "pid=,ppid="], capture_output=True, text=True).stdout
    rows = [tuple(map(int, line.split())) for line in listed.splitlines()]
    return {pid for pid, parent in rows if parent == running.process.pid}, {pid for pid, _ in rows}


@pytest.mark.slow
def test_a_cluster_fits_in_few_open_files_and_beats_searching_alone(processes):
    report = processes.json(
        *("cluster", "--products", 2000, "--types", 1, "--good", 4, "--peers", 50),
        *("--malicious", 0.5, "--strategy", "paper"),
        prefix=("sh", "-c", 'ulimit -n 256 && exec "$@"', "sh"),
    )
    assert (report["honest"], report["malicious"], report["products"]) == (50, 50, 2000)
    assert (report["searchers"], report["satisfied"]) == (50, 1)
    assert report["answers"] > 50
    assert report["mean_probes"] < report["solo"] * 0.75  # Expect 0.1; the first find is luck.
    assert report["bound"] == pytest.approx(37.9, abs=0.1)


@pytest.mark.slow
def test_a_kept_cluster_is_joined_attacked_cleared_and_leaves_nothing_behind(processes, tmp_path):
    (tmp_path / "mine.py").write_text(OWN_ATTACK)
    kept = processes.start(
        *("cluster", *WORLD, "--peers", 10, "--workload", "newcomer", "--want", 1),
        *("--keep", "--pace", 0, "--json"),
        env={"TMPDIR": str(tmp_path)},
    )
    report = json.loads(kept.line("invite"))
    assert report["satisfied"] == 1
    assert processes.json("inject", "--attack", "tailor:g=1,d=40", "--count", 8)["malicious"] == 8
    assert processes.json("inject", "--attack", "mine:Zero", "--count", 2)["malicious"] == 10
    refused = processes.run("inject", "--attack", "antigravity:Fly", status=2)
    assert "antigravity.py in its working folder" in refused.stderr

    processes.join("guest", report["invite"])
    assert processes.json("status", "--home", "guest")["online"] == 21
    suggested = processes.json("suggest", "--home", "guest")
    assert suggested
    assert processes.json("status", "--home", "guest")["answers"] >= 10

    assert processes.json("inject", "--clear") == {"removed": 10, "malicious": 0}
    assert processes.json("status", "--home", "guest")["online"] == 11

    workers, _ = children(kept)
    assert workers
    assert kept.stop(signal.SIGINT) == 0
    assert not workers & children(kept)[1]
    assert not list(tmp_path.glob("tipoff-cluster-*"))
    assert (
        "No test cluster"
        in processes.run("inject", "--cluster", report["dashboard"], status=1).stderr
    )


def test_workers_end_even_if_the_controller_is_killed(processes, tmp_path):
    kept = processes.start("cluster", "--peers", 4, "--keep", env={"TMPDIR": str(tmp_path)})
    kept.line("tipoff join")
    workers, _ = children(kept)
    assert workers
    kept.stop(signal.SIGKILL)

    def running():
        listed = subprocess.run(
            ["ps", "-o", "stat=", "-p", ",".join(map(str, workers))], capture_output=True, text=True
        )
        return [state for state in listed.stdout.split() if not state.startswith("Z")]

    assert wait_until(lambda: not running())


async def test_an_ordinary_swarm_has_no_api_for_injecting_liars(swarm):
    peer = await swarm.join()
    for url in (swarm.endpoint.url, peer.status().last_reply.detail):
        with pytest.raises(NoCluster):
            await command(url, "inject", attack="scatter", count=1)
