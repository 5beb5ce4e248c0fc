import asyncio
import time

from bootstrap.reachability import ExpiryQueue
from peer.protocol.messages import Goodbye
from tests.support.waiting import eventually


async def test_members_that_stop_announcing_are_dropped(swarm, guests):
    steady, silent, silent_relayed = [
        await make() for make in (guests.direct, guests.direct, guests.relayed)
    ]
    tracker, asker, start = swarm.tracker, await guests.member(), time.time()
    for share in (0.6, 1.2):
        tracker.clock = lambda share=share: start + share * tracker.session_ttl
        await steady.announce()
        await tracker.clean_up()
    assert await asker.sample() == [steady.key]
    assert set(await asker.sample(offline_too=True)) == {steady.key, silent.key, silent_relayed.key}
    states = [it.state for it in await swarm.admin.list_members(tracker.clock())]
    assert states == ["online", "offline", "offline", "offline"]
    await silent.announce()
    assert set(await asker.sample()) == {steady.key, silent.key}


async def test_a_goodbye_or_a_closed_relay_socket_drops_a_member_at_once(swarm, guests):
    polite, asker = await guests.direct(), await guests.member()
    relayed = await guests.relayed()
    await polite.ask(Goodbye())
    assert await asker.sample() == [relayed.key]
    await guests.tasks.close()
    await eventually(lambda: not swarm.tracker.members.live)


def test_keys_expire_by_time_and_not_by_order_of_arrival():
    queue = ExpiryQueue()
    for key, due in [(b"late", 9), (b"put off", 1), (b"soon", 2), (b"put off", 5), (b"gone", 1)]:
        queue.set(key, due)
    queue.set(b"late", 4)
    queue.discard(b"gone")
    expired = [queue.pop_expired(now) for now in (3, 4, 5, 10)]
    assert expired == [[b"soon"], [b"late"], [b"put off"], []]


async def test_an_address_where_another_key_answers_is_not_handed_out(guests):
    other, member = await guests.direct(), await guests.member()
    assert (await member.announce(other.port)).route == "relay"
    assert await other.address_of(member) is None


async def test_a_late_answer_at_one_address_does_not_vouch_for_the_next(guests):
    member, asker = await guests.member(), await guests.member()
    dialled, go_on = asyncio.Event(), asyncio.Event()

    async def answer_late(envelope, origin):
        dialled.set()
        await go_on.wait()
        return member.gate.receive(envelope, origin)

    member.handler = answer_late
    first = asyncio.create_task(member.announce(await member.listen()))
    await dialled.wait()
    unproven = guests.bind().getsockname()[1]
    second = asyncio.create_task(member.announce(unproven))
    visit = guests.swarm.tracker.reachability.sessions[member.key]
    await eventually(lambda: visit.tried.port == unproven)
    go_on.set()
    await asyncio.gather(first, second)
    assert await asker.address_of(member) is None


async def test_a_member_at_a_new_address_is_the_same_member(guests):
    member, asker = await guests.direct(), await guests.member()
    await member.announce(port := await member.listen())
    assert await asker.address_of(member) == f"http://127.0.0.1:{port}"
    assert await asker.sample() == [member.key]


async def test_a_member_that_only_asks_has_been_seen(admin, guests):
    await (await guests.member(ephemeral=True)).announce()
    await eventually(admin.store.last_seen)
    (listed,) = await admin.list_members(guests.swarm.tracker.clock())
    assert listed.seen
    assert listed.state == "offline"


async def test_asking_from_a_second_process_does_not_show_a_member_as_offline(swarm, guests):
    member = await guests.direct()
    member.port = None
    await member.announce()
    await swarm.tracker.clean_up()
    await eventually(swarm.admin.store.last_seen)
    assert [it.state for it in await swarm.admin.list_members(swarm.tracker.clock())] == ["online"]
