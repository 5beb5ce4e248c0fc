"""The containers' commands as plain processes, so that they are tested with no Docker engine."""

import json
import signal

import pytest

from tests.e2e.compose import mounted
from tests.e2e.compose.page import Page, assert_tips_paid, fixed_ports, online
from tests.support.waiting import wait_until

WORLD = "--products 2000 --types 1 --good 20 --peers 2 --workload newcomer --want 3"


def bring_up(processes, tracker_port, dashboard_port, names, network=""):
    def start(role, options):
        return processes.start("compose", role, "--volume", processes.folder, *options.split())

    tracker_url, page_url = (f"http://127.0.0.1:{it}" for it in (tracker_port, dashboard_port))
    shared = f"{WORLD} --tracker-outside {tracker_url}"
    tracker = start("tracker", f"{shared} --listen 127.0.0.1:{tracker_port}")
    wait_until(lambda: "Serving" in tracker.stderr or tracker.process.poll())
    dashboard = start(
        "dashboard",
        f"{shared} --listen 127.0.0.1:{dashboard_port} --pace 0 --tracker-inside {tracker_url} "
        f"--dashboard-inside {page_url} --dashboard-outside {page_url} {network}",
    )
    join_line = dashboard.line("tipoff join")
    replicas = {}
    for name in names:
        replica = replicas[name] = start("replica", f"--name {name} --dashboard-inside {page_url}")
        wait_until(lambda replica=replica: "This replica is" in replica.stderr)
    return tracker, dashboard, replicas, join_line


@pytest.mark.slow
async def test_a_restart_keeps_slots_identities_logs_and_the_run(processes):
    ports = fixed_ports(2)
    page = Page(ports[1])
    tracker, dashboard, replicas, join_line = bring_up(processes, *ports, "ab")
    before = await page.search_again(2, strategy="paper")
    assert_tips_paid(before["result"])

    assert dashboard.stop() == tracker.stop() == replicas["a"].stop() == 0
    replicas["b"].stop(signal.SIGKILL)
    *_, replicas, same_join_line = bring_up(processes, *ports, "ba")
    after = await page.settled(2)
    assert "peer-1" in replicas["b"].stderr
    assert same_join_line == join_line
    assert online(after) == online(before)
    assert (after["result"], after["earlier"]) == (before["result"], before["earlier"])
    assert after["result"]["strategy"] == "paper"

    guest = processes.run("compose", "guest", "--volume", processes.folder, "suggest", "--json")
    assert json.loads(guest.stdout)


@pytest.mark.slow
async def test_an_attack_in_the_working_folder_is_injected_under_latency(processes):
    ports = fixed_ports(2)
    page = Page(ports[1])
    _, dashboard, *_ = bring_up(processes, *ports, "ab", mounted.NETWORK)
    await page.with_online(2)
    mounted.write_attack(processes.folder)
    guest = ("compose", "guest", "--volume", processes.folder)
    processes.run(*guest, *mounted.INJECT, "--cluster", page.url)
    await mounted.assert_attacked_under_latency(page, 2, processes.folder)

    (processes.folder / "mounted.py").write_text(mounted.ATTACK.replace("return", "1 / 0 #"))
    options = ("--volume", processes.folder, "--name", "x", "--dashboard-inside", page.url)
    liar = processes.start("compose", "replica", *options, "--attack", "mounted:First")
    await page.when(lambda view: len(view["liars"]) == 3)
    await page.call("again")
    await page.when(lambda view: view["result"]["status"] == "failed" and not view["liars"])
    assert liar.process.wait() == 0
    assert (dashboard.stderr + liar.stderr).count("Traceback") == 1


def test_liars_asked_for_by_share_are_refused_with_the_way_to_get_them(processes):
    options = ("--tracker-outside", "http://127.0.0.1:1", "--volume", processes.folder)
    refused = processes.run("compose", "tracker", *options, "--malicious", "0.5", status=2)
    assert "TIPOFF_LIARS" in refused.stderr
