"""Every address that the tracker could dial here is a loopback port that the test holds."""

import pytest

from bootstrap.addresses import AddressPolicy, parse_networks, private_network
from peer.bounded import RateLimiter
from tests.bootstrap.checks import get

PROXIED = AddressPolicy(proxies=parse_networks(["127.0.0.1"]))


def was_dialled(decoy):
    decoy.setblocking(False)
    try:
        decoy.accept()[0].close()
    except BlockingIOError:
        return False
    return True


async def test_a_member_chooses_its_port_but_not_its_host(guests):
    member, asker = await guests.member(), await guests.member()
    port = await member.listen()
    decoy = guests.bind("127.0.0.2", port)
    decoy.listen()
    await member.announce(guests.bind().getsockname()[1], advertise=f"http://127.0.0.2:{port}")
    assert await asker.address_of(member) == f"http://127.0.0.1:{port}"
    assert not was_dialled(decoy)


async def test_the_operator_can_consent_to_other_hosts(swarm, guests):
    await swarm.start_tracker(policy=AddressPolicy(advertisable=parse_networks(["127.0.0.2"])))
    member, asker = await guests.member(), await guests.member()
    port = await member.listen("127.0.0.2")
    await member.announce(port, advertise=f"http://127.0.0.2:{port}")
    assert await asker.address_of(member) == f"http://127.0.0.2:{port}"


async def test_a_member_cannot_have_port_after_port_dialled(swarm, guests):
    member = await guests.member()
    swarm.tracker.reachability.dials = RateLimiter((0, 2))
    for _ in range(2):
        await member.announce(guests.bind().getsockname()[1])
    decoy = guests.bind()
    decoy.listen()
    assert "too often" in (await member.announce(decoy.getsockname()[1])).detail
    assert not was_dialled(decoy)


async def test_a_private_address_is_given_only_to_its_network(swarm, guests):
    await swarm.start_tracker(policy=PROXIED)
    member, asker = await guests.member(), await guests.member()
    member.headers = {"X-Forwarded-For": "127.0.0.2"}
    await member.announce(port := await member.listen("127.0.0.2"))
    told = {}
    for source in ("127.0.0.3", "10.1.2.3", "198.51.100.7"):  # It only asks, so is never dialled.
        asker.headers = {"X-Forwarded-For": source}
        told[source] = await asker.address_of(member)
        assert await asker.tip_by_relay(member) == member.says
    assert list(told.values()) == [f"http://127.0.0.2:{port}", None, None]


def test_private_networks_are_told_apart():
    assert private_network("192.168.1.2") == private_network("192.168.7.9") == "192.168.0.0/16"
    assert private_network("10.1.0.1") != private_network("10.2.0.1")
    assert private_network("fd00:1:2:3::1") == "fd00:1:2::/48"
    assert private_network("11.0.0.1") is None


async def test_behind_a_named_proxy_only_the_hop_that_it_added_is_believed(swarm, guests):
    await swarm.start_tracker(policy=PROXIED)
    member = await guests.member()
    port = await member.listen("127.0.0.2")
    decoy = guests.bind("127.0.0.3", port)
    decoy.listen()
    member.headers = {"X-Forwarded-For": "127.0.0.3, 127.0.0.2"}
    assert (await member.announce(port)).detail == f"http://127.0.0.2:{port}"
    assert not was_dialled(decoy)


@pytest.mark.parametrize(
    ("policy", "headers"),
    [
        (None, {"X-Forwarded-For": "127.0.0.1"}),
        (None, {"Forwarded": "for=127.0.0.1"}),
        (PROXIED, {}),
        (PROXIED, {"X-Forwarded-For": "not an address"}),
    ],
)
async def test_a_proxys_own_address_is_never_taken_for_a_members(swarm, guests, policy, headers):
    await swarm.start_tracker(policy=policy)
    member, decoy = await guests.member(), guests.bind()
    decoy.listen()
    member.headers = headers
    reply = await member.announce(decoy.getsockname()[1])
    assert (reply.route, "proxy" in reply.detail) == ("relay", True)
    assert not was_dialled(decoy)
    assert (await get(swarm.endpoint, "/metrics", headers))[0] == 403


async def test_a_restart_without_a_public_url_keeps_the_last_one(swarm, caplog):
    async def urls_after_restart(**options):
        await swarm.stop_tracker()
        await swarm.start_tracker(**options)
        return (await swarm.admin.invite()).urls

    public = ["https://tracker.example"]
    assert await urls_after_restart(public_urls=public) == public
    assert await urls_after_restart() == public
    await swarm.admin.forget_public_urls()
    assert await urls_after_restart() == [swarm.endpoint.url]
    assert "no longer to https://tracker.example" in caplog.text
