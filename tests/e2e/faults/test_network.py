"""Firewalls, partitions, loss and renumbering, between real hosts."""

import pytest

from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


def test_two_peers_that_cannot_dial_each_other_exchange_tips(hosts, network):
    tracker = network.address("tracker")
    network.rules("ct state established accept", f"ip daddr {tracker} accept", "drop")
    hosts.start_tracker()
    hosts.join("ann", "ben")
    status = hosts.status("ann")
    assert (status["route"], status["reachable"], status["online"]) == ("relay", True, 2)
    hosts.like("ann", product="p1")
    hosts.like("ben", product="p2")
    hosts.assert_finds("ben", "p1")
    hosts.assert_finds("ann", "p2")


def test_peers_that_only_the_tracker_can_dial_fall_back_to_the_relay(hosts, network):
    tracker = network.address("tracker")
    network.rules(f"ip saddr != {tracker} ip daddr != {tracker} drop")
    hosts.start_tracker()
    hosts.join("ann", "ben")
    assert hosts.status("ann")["route"] == "direct"
    hosts.like("ann")
    hosts.assert_finds("ben")


def test_a_swarm_works_over_ipv6_alone(hosts, network):
    network.rules("meta nfproto ipv4 drop")
    hosts.start_tracker(f"[{network.address6('tracker')}]:7465")
    hosts.join("ann", "ben")
    assert network.address6("ann") in hosts.status("ann")["route_detail"]
    hosts.like("ann")
    hosts.assert_finds("ben")


def test_a_tracker_with_no_options_can_be_joined_from_another_machine(hosts):
    tracker = hosts.processes.start(
        "tracker", "--catalog", "products.csv", "--home", "tracker", prefix=hosts.on("tracker")
    )
    tracker.line("Ready")
    hosts.invite = hosts.processes.invite("--uses", "2")
    hosts.join("ann", "ben")
    hosts.like("ann")
    hosts.assert_finds("ben")


def test_members_dial_the_published_port_not_the_bound_one(hosts, network):
    network.shell(
        "ann",
        """nft -f - <<END
        table ip published {
            chain arriving {
                type nat hook prerouting priority -100
                tcp dport 8000 redirect to 9000
            }
        }\nEND""",
    )
    network.rules("tcp dport 9000 drop")
    published = f"http://{network.address('ann')}:8000"
    hosts.start_tracker()
    hosts.join("ann", options=("--listen", ":9000", "--advertise", published))
    hosts.join("ben")
    assert hosts.status("ann")["route_detail"] == published
    hosts.like("ann")
    hosts.assert_finds("ben")


def test_each_side_of_a_partition_searches_and_tips_cross_when_it_heals(hosts, network):
    hosts.start_tracker()
    hosts.join("ann", "ben", "cat")
    hosts.like("ben", product="p2")
    near = f"{{ {network.address('tracker')}, {network.address('ann')} }}"
    network.rules(
        f"ip saddr {near} ip daddr != {near} drop", f"ip saddr != {near} ip daddr {near} drop"
    )
    hosts.like("ann", product="p1")  # Any sooner, and cat would be carrying it.
    hosts.assert_finds("cat", "p2")
    wait_until(lambda: hosts.status("ann")["online"] == 1)
    network.rules()
    wait_until(lambda: hosts.status("ann")["online"] == 3)
    hosts.assert_finds("cat", "p1")
    hosts.assert_finds("ann", "p2")


def test_searches_finish_when_a_fifth_of_all_packets_are_lost(hosts, network):
    network.add("dan", "eve", "fay")
    hosts.start_tracker()
    hosts.join("ann", "ben", "cat", "dan", "eve", "fay")
    hosts.like("ann", "ben", "cat")
    network.rules("numgen random mod 100 < 20 drop")
    for searcher in ("dan", "eve", "fay"):
        hosts.assert_finds(searcher)


def test_a_running_peer_that_changes_address_is_found_again(hosts, network):
    hosts.start_tracker()
    hosts.join("ann", "ben")
    hosts.like("ann")
    before = hosts.status("ann")["member"]
    network.renumber("ann", 77)
    wait_until(lambda: network.address("ann", 77) in hosts.status("ann")["route_detail"])
    assert hosts.status("ann")["member"] == before
    hosts.assert_finds("ben")
