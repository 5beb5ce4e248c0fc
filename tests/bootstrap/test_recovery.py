"""A tracker whose files were put back by hand learns of it from its members."""

import time

from msgspec.structs import astuple, replace

from bootstrap import limits
from bootstrap.admin import digest_of
from bootstrap.recovery import RESTORED
from peer.bounded import RateLimiter
from peer.errors import Cause
from peer.protocol.messages import Goodbye, Recover, RecoverRevocations
from peer.protocol.statements import UNKNOWN_VERSION, ShelfRecord
from tests.bootstrap.checks import refused
from tests.support.waiting import eventually


def warnings(caplog):
    return caplog.messages.count(RESTORED)


async def recovery_of(guest):
    await guest.announce()
    return Recover(guest.signed_reply)


async def test_a_later_member_comes_back_whole_and_spends_its_invite(admin, files, guests, caplog):
    invite, late = await admin.invite("Zoë"), await guests.stranger()
    copy = files.copy()
    await late.join(invite)
    await late.claim(4)
    before, recover = await admin.store.member(late.key), await recovery_of(late)
    admin = await files.restart(guests, copy)
    with refused(Cause.NOT_A_MEMBER):
        await late.announce()
    for _ in range(2):
        await late.ask(recover)
    assert (await late.announce()).shelf == ShelfRecord(4, b"token", confirmed=False)
    assert astuple(await admin.store.member(late.key))[:6] == astuple(before)[:6]
    assert [it.recovered for it in await admin.list_members(0)] == [True]
    assert [it.uses_left for it in await admin.store.invites()] == [0]
    assert (warnings(caplog), caplog.text.count("(Zoë)")) == (1, 1)


async def test_an_announce_reply_from_the_first_release_recovers_its_member(admin, files, guests):
    copy, late = files.copy(), await guests.member()
    fields = {"catalogue_digest": b"", "revocations_digest": b"", "shelf": None, "record": b""}
    signed = admin.identity.sign(replace(await late.announce(), **fields))
    await files.restart(guests, copy)
    await late.ask(Recover(signed))
    assert (await late.announce()).members == 1


async def test_who_is_not_recovered(admin, files, guests):
    invite, unwanted = await admin.invite(), await guests.stranger()
    copy = files.copy()
    await unwanted.join(invite)
    fleeting, late = await guests.member(ephemeral=True), await guests.member()
    forged = Recover(late.identity.sign(await late.announce()))
    questions = {it: await recovery_of(it) for it in (unwanted, fleeting, late)}
    admin = await files.restart(guests, copy)
    await admin.store.revoke([], digest_of(invite.secret))
    for guest, question, reason in (
        (unwanted, questions[unwanted], Cause.REVOKED),
        (fleeting, questions[fleeting], Cause.NOT_A_MEMBER),
        (unwanted, questions[late], Cause.WRONG_IDENTITY),
        (late, forged, Cause.BAD_SIGNATURE),
        (late, Recover(admin.identity.certificate), Cause.MALFORMED),
    ):
        with refused(reason):
            await guest.ask(question)
    assert await admin.store.members() == []


async def test_shelves_are_unconfirmed_once_for_each_restore_whatever_the_clock(
    files, swarm, guests, caplog
):
    witness, author = await guests.member(), await guests.member()
    await author.claim(1)
    for restores in (1, 2):
        copy = files.copy()
        swarm.tracker.clock = lambda ahead=86400 / restores: time.time() + ahead
        await witness.claim(10 * restores)
        recover = await recovery_of(witness)
        await files.restart(guests, copy)
        assert await witness.version_of(author) == 1
        await witness.ask(recover)
        assert await witness.version_of(author) == UNKNOWN_VERSION
        await author.announce(await author.listen())
        assert await witness.version_of(author) == 1
        await author.ask(Goodbye())
        author.port = None
        assert await author.claim(1) == ShelfRecord(1, b"token")
        await witness.ask(recover)
        assert (await witness.version_of(author), warnings(caplog)) == (1, restores)
    assert await witness.version_of(await guests.member()) == 0


async def test_a_lost_catalogue_proves_a_restore_even_under_its_own_number(
    admin, files, guests, caplog
):
    member, copy = await guests.member(), files.copy()
    for restores, redone in enumerate(([], ["p2"]), 1):
        await admin.retire(["p1"])
        await guests.swarm.tracker.catch_up()
        recover = await recovery_of(member)
        admin = await files.restart(guests, copy)
        await admin.retire(redone)
        await member.ask(recover)
        assert warnings(caplog) == restores
        copy = files.copy()


async def test_the_revocation_number_passes_what_peers_hold(admin, files, swarm, guests):
    member, outcast = await guests.member(), await guests.member()
    copy = files.copy()
    await admin.store.revoke([outcast.key])
    await swarm.tracker.catch_up()
    held = (await member.announce()).revocations
    await files.restart(guests, copy)
    await member.ask(Recover(member.signed_reply))
    assert (await member.announce()).revocations > held


async def test_with_no_restore_an_old_reply_changes_nothing(admin, swarm, guests, caplog):
    member, outcast = await guests.member(), await guests.member()
    invite = await admin.invite(uses=None, ephemeral=True)
    runner, banned = await guests.stranger(), await guests.stranger()
    for guest in (runner, banned):
        await guest.join(invite)
    await admin.store.revoke([outcast.key, banned.key])
    await swarm.tracker.catch_up()
    await runner.claim(7)
    old, questions = await member.revocations(), [await recovery_of(it) for it in (member, runner)]
    await member.claim(3)
    await admin.retire(["p1"])
    swarm.tracker.clock = lambda: time.time() + 2 * limits.EPHEMERAL_SECONDS
    await swarm.tracker.clean_up()
    await runner.join(invite)
    before = await admin.store.versions()
    await member.hand_back(old)
    await member.ask(questions[0])
    await runner.ask(questions[1])
    assert (await admin.store.versions(), warnings(caplog)) == (before, 0)
    await banned.join(invite)
    await member.hand_back(old)
    assert (await admin.store.member(banned.key)).revoked
    assert warnings(caplog) == 0


async def test_lost_revocations_come_back_and_spare_the_innocent(
    admin, files, swarm, guests, caplog
):
    witness, early = await guests.member(), await guests.member(name="Early")
    fleeting = await guests.member(ephemeral=True, uses=None)
    shared, unused = await admin.invite(uses=3), await admin.invite()
    copy = files.copy()
    quick, slow, innocent = late = [await guests.stranger() for _ in range(3)]
    for guest in late:
        await guest.join(shared)
    passing = await guests.member(ephemeral=True, uses=None)
    questions = {it: await recovery_of(it) for it in late}
    outcasts = {it.key for it in (early, fleeting, quick, slow)}
    await admin.store.revoke([*outcasts, passing.key], digest_of(unused.secret))
    await swarm.tracker.catch_up()
    held = await witness.revocations()
    admin = await files.restart(guests, copy)
    await quick.ask(questions[quick])
    await witness.hand_back(held)
    after = await witness.revocations()
    assert (after.members, after.invites) == (outcasts, held.invites)
    assert after.number > held.number
    for guest in (quick, slow):
        with refused(Cause.REVOKED):
            await guest.ask(questions[guest])
    for invite in (shared, unused):
        with refused("invite_revoked"):
            await (await guests.stranger()).join(invite)
    await innocent.ask(questions[innocent])
    assert await witness.sample(offline_too=True) == [innocent.key]
    await witness.hand_back(held)
    assert await witness.revocations() == after
    assert (warnings(caplog), caplog.text.count("(Early)")) == (1, 1)


async def test_a_revocation_alone_proves_a_restore_and_only_with_its_tag(
    admin, files, swarm, guests, caplog
):
    witness, outcast, other = [await guests.member() for _ in range(3)]
    copy = files.copy()
    await admin.store.revoke([outcast.key])
    await swarm.tracker.catch_up()
    part = next((await witness.revocations()).parts())
    await files.restart(guests, copy)
    with refused(Cause.BAD_SIGNATURE):
        await witness.ask(RecoverRevocations(replace(part, items=other.key)))
    assert await witness.version_of(other) == 0
    await witness.ask(RecoverRevocations(part))
    assert (await witness.version_of(other), warnings(caplog)) == (UNKNOWN_VERSION, 1)


async def test_recovery_is_rate_limited(swarm, guests):
    member, stranger = await guests.member(), await guests.stranger()
    recover, swarm.tracker.costly = await recovery_of(member), RateLimiter((0, 1))
    await member.ask(recover)
    with refused(Cause.WRONG_IDENTITY):
        await stranger.ask(recover)
    for guest in (member, stranger):
        with refused(Cause.FLOOD):
            await guest.ask(recover)


async def test_every_replica_follows_what_one_has_learnt(replica, valkey, swarm, guests):
    other, author = await replica(), await guests.member()
    copy, late = valkey.contents(), await guests.member()
    await author.claim(1)
    recover, members = await recovery_of(late), other.tracker.members.records
    await eventually(lambda: late.key in members and members[author.key].shelf.version)
    valkey.replace_contents(copy)
    await late.ask(recover)
    lost = ShelfRecord(confirmed=False)
    await eventually(lambda: members[author.key].shelf == lost)
    await eventually(lambda: late.key in members and members[late.key].recovered)
    await author.claim(2, b"new")
    await eventually(lambda: members[author.key].shelf == ShelfRecord(2, b"new"))


async def test_a_printed_invite_that_was_used_after_the_backup_stays_used(admin, files, guests):
    copy, printed = files.copy(), await admin.printed_invite(time.time())
    await (await guests.stranger()).join(printed)
    admin = await files.restart(guests, copy)
    assert await admin.printed_invite(time.time()) != printed
    with refused("invite_unknown"):
        await (await guests.stranger()).join(printed)
