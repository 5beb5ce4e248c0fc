"""The tracker knows each member's current shelf, and names what it serves by content."""

import asyncio
import time

from bootstrap import limits
from bootstrap.admin import digest_of
from peer.errors import Cause
from peer.protocol.messages import AskManifest, AskRevocations, Goodbye, Locate
from peer.protocol.statements import (
    INVITE_BYTES,
    UNKNOWN_VERSION,
    Sample,
    ShelfRecord,
    content_digest,
)
from tests.bootstrap.checks import refused
from tests.support.waiting import eventually


def listed(invite):
    return digest_of(invite.secret)[:INVITE_BYTES]


async def test_a_claim_needs_the_token_and_a_version_that_is_no_lower(files, guests):
    member, large = await guests.member(), UNKNOWN_VERSION - 2  # Past what a double holds.
    assert (await member.announce()).shelf == ShelfRecord(0, b"", True)
    assert await member.claim(9, b"a") == ShelfRecord(9, b"a")
    assert await member.claim(10, b"a") == ShelfRecord(10, b"a")
    assert await member.claim(11, b"copy") == ShelfRecord(10, b"a")
    assert await member.claim(9, b"b", replaces=b"a") == ShelfRecord(10, b"a")
    assert await member.claim(10, b"\0b", replaces=b"a") == ShelfRecord(10, b"\0b")
    assert await member.claim(UNKNOWN_VERSION, b"\0b") == ShelfRecord(10, b"\0b")
    assert await member.claim(large, b"\0b") == ShelfRecord(large, b"\0b")
    assert await member.claim(large - 1, b"\0b") == ShelfRecord(large, b"\0b")
    await files.restart(guests)
    assert (await member.announce()).shelf == ShelfRecord(large, b"\0b")


async def test_of_copies_that_claim_at_once_one_wins_and_all_are_told_which(admin, guests):
    member = await guests.member()
    tokens = [b"%d" % number for number in range(limits.CLAIMS_AT_ONCE)]
    (told,) = set(await asyncio.gather(*(member.claim(1, token) for token in tokens)))
    assert told.token in tokens
    assert (await member.announce()).shelf == told


async def test_a_members_claims_in_flight_are_bounded(swarm, guests, monkeypatch):
    member, waiting, go = await guests.member(), [], asyncio.Event()
    claim = swarm.admin.store.claim

    async def slow_claim(*arguments):
        waiting.append(arguments)
        await go.wait()
        return await claim(*arguments)

    monkeypatch.setattr(swarm.admin.store, "claim", slow_claim)
    claims = asyncio.gather(*(member.claim(1) for _ in range(limits.CLAIMS_AT_ONCE)))
    await eventually(lambda: len(waiting) == limits.CLAIMS_AT_ONCE)
    with refused(Cause.FLOOD):
        await member.claim(1)
    go.set()
    await claims


async def test_a_claim_while_the_store_is_down_gets_the_record_unchanged(files, guests):
    member = await guests.member()
    await member.claim(1)
    files.lose()
    assert await member.claim(2) == ShelfRecord(1, b"token")


async def test_every_contact_carries_the_version(admin, guests):
    keeper, asker = await guests.direct(), await guests.member()
    await keeper.claim(5)
    assert await asker.version_of(keeper) == 5
    assert [it.version for it in (await keeper.announce(keeper=True)).keepers] == [5]
    await keeper.ask(Goodbye())
    assert await asker.version_of(keeper) == 5
    keeper.port = None
    await keeper.claim(6)
    assert await asker.version_of(keeper) == 6
    (stranger,) = (await asker.statement(Locate([bytes(32)]), Sample)).contacts
    assert stranger.version == UNKNOWN_VERSION


async def test_replicas_learn_of_a_claim_and_no_old_update_undoes_it(replica, swarm, guests):
    other = await replica()
    author, reader = await guests.member(), await guests.member(other.endpoint)
    await author.claim(1, b"a")
    stale = swarm.tracker.members.records[author.key]
    await eventually(lambda: other.tracker.members.records.get(author.key) == stale)
    await author.claim(2, b"b", replaces=b"a")
    await eventually(lambda: other.tracker.members.records[author.key].shelf.version == 2)
    # As at a replica that has yet to learn of the claim.
    swarm.tracker.members.records[author.key] = stale
    await author.announce(await author.listen())
    await eventually(lambda: author.key in other.tracker.members.live)
    assert await reader.version_of(author) == 2
    assert await author.claim(3, b"c", replaces=b"a") == ShelfRecord(2, b"b")
    assert (await author.announce()).shelf == ShelfRecord(2, b"b")


async def test_digests_are_of_what_is_served_and_outlast_a_restart(admin, files, swarm, guests):
    member = await guests.member()
    for ephemeral in (True, False) * 3:
        await admin.store.revoke([(await guests.member(ephemeral=ephemeral)).key])
    await swarm.tracker.catch_up()
    served = [(await member.ask(it)).data for it in (AskManifest(), AskRevocations())]
    await files.restart(guests)
    reply = await member.announce()
    digests = [reply.catalogue_digest, reply.revocations_digest]
    assert digests == list(map(content_digest, served))


async def test_other_content_under_the_same_numbers_is_noticed(admin, files, swarm, guests):
    member, first, second = [await guests.member() for _ in range(3)]
    start, copies, standings = files.copy(), [], []
    for outcast, product in ((first, "p1"), (second, "p2")):
        files.put_back(start)
        await admin.store.revoke([outcast.key])
        await admin.retire([product])
        copies.append(files.copy())
    for copy, outcast, spared in zip(copies, (first, second), (second, first), strict=True):
        files.put_back(copy)
        await swarm.tracker.catch_up()
        assert (await member.revocations()).members == {outcast.key}
        assert await member.sample(offline_too=True) == [spared.key]
        standings.append(await member.announce())
    one, two = standings
    assert (one.catalogue, one.revocations) == (two.catalogue, two.revocations)
    assert one.catalogue_digest != two.catalogue_digest
    assert one.revocations_digest != two.revocations_digest


async def test_the_list_has_lasting_members_first_and_invites_that_must_stay_shut(
    admin, swarm, guests
):
    async def current():
        await swarm.tracker.catch_up()
        return await reader.revocations()

    reader, unused, shared = (
        await guests.member(),
        await admin.invite(),
        await admin.invite(uses=2),
    )
    await admin.store.revoke([], digest_of(unused.secret))
    assert ((await current()).number, (await current()).invites) == (1, listed(unused))
    lasting, fleeting = await guests.stranger(), await guests.member(ephemeral=True, uses=None)
    await lasting.join(shared)
    await admin.store.revoke([fleeting.key, lasting.key])
    before = await current()
    assert (before.keys, before.lasting) == (lasting.key + fleeting.key, 1)
    assert before.invites == listed(unused)
    await (await guests.stranger()).join(shared)
    assert (await current()).invites == b"".join(sorted(map(listed, (unused, shared))))
    await admin.store.expire(time.time() + 2 * limits.EPHEMERAL_SECONDS)
    assert (await current()).keys == lasting.key
