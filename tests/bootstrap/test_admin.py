import asyncio
import time

import pytest
from msgspec.structs import replace

from bootstrap import limits
from bootstrap.admin import invite_id
from peer.bounded import RateLimiter
from peer.errors import Cause, TipoffError
from peer.protocol.messages import AskRevocations, AskTip, Data, Leave
from peer.protocol.statements import Revocations
from tests.bootstrap.checks import refused


async def test_an_invite_is_used_up_and_a_repeated_join_spends_nothing(admin, guests):
    invite = await admin.invite("Reader", uses=2)
    first, second, third = [await guests.stranger() for _ in range(3)]
    with refused(Cause.NOT_A_MEMBER):
        await first.sample()
    await asyncio.gather(first.join(invite), first.join(invite))
    await first.join(invite)
    await second.join(invite)
    await second.join(invite)
    with refused("invite_used"):
        await third.join(invite)
    assert await first.sample(offline_too=True) == [second.key]
    assert [it.name for it in await admin.list_members(time.time())] == ["Reader", "Reader"]


async def test_of_many_who_race_for_the_last_use_one_gets_in(admin, guests):
    invite = await admin.invite()
    racers = [await guests.stranger() for _ in range(10)]
    results = await asyncio.gather(*(it.join(invite) for it in racers), return_exceptions=True)
    assert [error.reason for error in results if error] == ["invite_used"] * 9
    assert len(await admin.store.members()) == 1


async def test_each_bad_invite_is_refused_by_name(admin, guests):
    revoked = await admin.invite()
    await admin.store.revoke([], (await admin.find_invite(invite_id(revoked))).digest)
    stranger = await guests.stranger()
    for reason, invite in {
        "invite_revoked": revoked,
        "invite_expired": await admin.invite(expires=time.time() - 1),
        "invite_unknown": replace(revoked, secret=bytes(16)),
    }.items():
        with refused(reason):
            await stranger.join(invite)
    assert await admin.store.members() == []


async def test_an_ephemeral_member_expires_unless_it_keeps_announcing(admin, swarm, guests):
    tracker, start = swarm.tracker, time.time()
    lasting = await guests.member()
    silent, busy = await guests.member(ephemeral=True), await guests.member(ephemeral=True)
    for share in (0.6, 1.2):
        tracker.clock = lambda share=share: start + share * limits.EPHEMERAL_SECONDS
        await busy.announce()
        await tracker.clean_up()
    with refused(Cause.NOT_A_MEMBER):
        await silent.announce()
    assert await lasting.sample(offline_too=True) == [busy.key]
    assert await lasting.statement(AskRevocations(), Revocations) == Revocations(0, b"")


async def test_a_member_that_leaves_is_listed_as_revoked_and_cannot_return(admin, guests):
    leaver, other = await guests.direct(), await guests.member()
    await leaver.ask(Leave())
    assert (await other.statement(AskRevocations(), Revocations)).members == {leaver.key}
    assert await other.sample(offline_too=True) == []
    with refused(Cause.REVOKED):
        await leaver.join(await admin.invite())


async def test_the_printed_invite_is_the_same_until_it_is_spent(admin, guests):
    invite = await admin.printed_invite(time.time())
    assert await admin.printed_invite(time.time()) == invite
    await (await guests.stranger()).join(invite)
    assert await admin.printed_invite(time.time()) != invite


async def test_a_revoked_member_stops_getting_answers_from_peers(swarm):
    honest, outcast = await swarm.join(), await swarm.join("outcast")
    (contact,) = await outcast._directory.locate([honest.identity.key])
    assert isinstance(await outcast._router.request(contact, AskTip()), Data)
    await swarm.admin.store.revoke([(await swarm.admin.find_member("outcast")).key])
    await swarm.catch_up()
    with refused(Cause.REVOKED):
        await outcast._router.request(contact, AskTip())


async def test_an_ambiguous_name_revokes_nobody(swarm, guests):
    twins = [await guests.member(name="twin") for _ in range(2)]
    with pytest.raises(TipoffError, match="2 members match"):
        await swarm.admin.find_member("twin")
    assert (await swarm.admin.find_member(twins[1].key.hex()[:12])).key == twins[1].key


async def test_a_flood_of_joins_is_turned_away_while_members_are_served(swarm, guests):
    member, stranger = await guests.member(), await guests.stranger()
    swarm.tracker.strangers = RateLimiter((0, 2))
    guess = replace(await swarm.admin.invite(), secret=bytes(16))
    for reason in ("invite_unknown", "invite_unknown", Cause.FLOOD):
        with refused(reason):
            await stranger.join(guess)
    assert (await member.announce()).members == 1
