"""Both stores keep the same promises."""

import asyncio
import sqlite3
import sys
from contextlib import AsyncExitStack, closing

import pytest

from bootstrap import limits
from bootstrap.admin import open_admin
from bootstrap.store import open_store
from bootstrap.store.base import (
    InviteRecord,
    LastSeen,
    MemberRecord,
    Proposal,
    Revoked,
    TooManyRevocations,
)
from peer.errors import RemoteRefusal, TipoffError, UsageError
from peer.storage.database import StorageError
from tests.bootstrap.valkey_server import PASSWORD

NOW = 1_800_000_000.25
PLAIN = InviteRecord(b"\xff" * 32, "Zoë", None, None, False)
EPHEMERAL = InviteRecord(b"\x00" * 32, "", None, None, True)


def key(number):
    return number.to_bytes(32)


@pytest.fixture
async def connect(tmp_path, store_url):
    async with AsyncExitStack() as stack:

        async def connect():
            store = await open_store(tmp_path / "tracker", store_url, create=True)
            stack.push_async_callback(store.close)
            return store

        yield connect


@pytest.fixture
async def store(connect):
    store = await connect()
    await store.add_invite(PLAIN)
    await store.add_invite(EPHEMERAL)
    return store


async def test_what_is_stored_comes_back_unchanged_and_in_order(store, connect):
    await store.set_setting("seed", b"\x00\xff")
    await store.set_setting("seed", b"other", replace=False)
    await store.add_invite(InviteRecord(PLAIN.digest, "not this", 1, NOW, True))
    joined = [await store.admit(PLAIN.digest, key(number), NOW, 60) for number in (3, 1, 2)]
    seen = LastSeen(NOW, NOW + 1, "relay", True)
    await store.record_last_seen({key(1): seen, key(99): seen})
    again = await connect()
    assert (await again.setting("seed"), await again.setting("other")) == (b"\x00\xff", None)
    assert await again.invites() == [PLAIN, EPHEMERAL]
    assert await again.members() == joined
    assert await again.member(key(3)) == MemberRecord(key(3), "Zoë", PLAIN.digest, NOW, None)
    assert await again.member(key(99)) is None
    assert await again.last_seen() == {key(1): seen}


async def test_many_connections_cannot_overspend_an_invite(store, connect):
    await store.add_invite(InviteRecord(key(7), "", 3, None, False))
    stores = [store, await connect(), await connect()]
    admitting = (stores[number % 3].admit(key(7), key(number), NOW, 60) for number in range(30))
    results = await asyncio.gather(*admitting, return_exceptions=True)
    assert [it.reason for it in results if isinstance(it, RemoteRefusal)] == ["invite_used"] * 27
    assert len(await store.members()) == 3
    assert (await store.invites())[-1].uses_left == 0


async def test_one_key_that_joins_many_times_at_once_spends_one_use(store):
    await store.add_invite(InviteRecord(key(7), "", 1, None, False))
    results = await asyncio.gather(*(store.admit(key(7), key(1), NOW, 60) for _ in range(8)))
    assert set(results) == set(await store.members())
    assert (await store.invites())[-1].uses_left == 0


async def test_only_ephemeral_members_expire_and_renewal_puts_it_off(store):
    for number, invite in enumerate((PLAIN, EPHEMERAL, EPHEMERAL)):
        await store.admit(invite.digest, key(number), NOW, 60)
        await store.renew(key(number), 5)
    await store.propose(key(1), {"a": {"id": "a"}})
    await store.renew(key(2), int(NOW) + 600)
    assert await store.expire(int(NOW) + 60) == []
    assert await store.expire(NOW + 61) == [key(1)]
    await store.renew(key(1), int(NOW) + 600)
    ends = {it.key: it.until for it in await store.members()}
    assert ends == {key(0): None, key(2): int(NOW) + 600}
    assert await store.proposals() == []


async def test_the_revocation_number_rises_only_with_news(store):
    for number, invite in enumerate((PLAIN, PLAIN, EPHEMERAL)):
        await store.admit(invite.digest, key(number), NOW, 60)
    assert await store.revoke([key(0), key(0), key(99)]) == 1
    assert await store.revoke([key(0)]) == 0
    assert await store.revoke([], PLAIN.digest) == 1
    assert await store.revoke([], PLAIN.digest) == 0
    assert await store.revocations() == Revoked(2, {key(0), key(1)}, set(), {PLAIN.digest})
    assert [it.revoked for it in await store.members()] == [True, True, False]
    assert [it.revoked for it in await store.invites()] == [True, False]


async def test_a_revocation_list_too_long_to_serve_is_refused_whole(store, monkeypatch):
    monkeypatch.setattr(limits, "REVOCATIONS", 1)
    for number in range(2):
        await store.admit(PLAIN.digest, key(number), NOW, 60)
    with pytest.raises(TooManyRevocations):
        await store.revoke([], PLAIN.digest)
    assert await store.revocations() == Revoked(0, set(), set(), set())
    assert await store.invites() == [PLAIN, EPHEMERAL]


async def test_of_two_who_publish_one_version_only_the_first_succeeds(store):
    assert await store.publish(1, b"one", {key(1): b"kept", key(2): b"dropped"})
    assert not await store.publish(1, b"rival", {key(3): b"never"})
    assert await store.publish(2, b"two", {key(1): b"kept", key(4): b"\x00new"})
    assert [await store.page(key(it)) for it in (1, 2, 3, 4)] == [b"kept", None, None, b"\x00new"]
    assert ((await store.versions()).catalogue, await store.setting("contents")) == (2, b"two")


async def test_proposals_keep_their_first_row_and_their_limits(store, monkeypatch):
    monkeypatch.setattr(limits, "PROPOSALS_PER_MEMBER", 2)
    monkeypatch.setattr(limits, "PROPOSALS", 4)
    await store.admit(PLAIN.digest, key(1), NOW, 60)
    first, edited = {"title": "Émile"}, {"title": "edited"}
    assert await store.propose(key(1), {"a": first, "é": first})
    assert await store.propose(key(1), {"a": edited})
    assert not await store.propose(key(1), {"c": first})
    assert await store.propose(key(2), {"é": edited})
    assert not await store.propose(key(3), {"c": first, "d": first})
    assert await store.proposals() == [Proposal("é", first, 2), Proposal("a", first, 1)]
    await store.revoke([key(1)])
    assert await store.proposals() == [Proposal("é", edited, 1)]
    await store.remove_proposals(["é"])
    assert await store.proposals() == []
    assert await store.propose(key(2), {"c": first, "d": first})


async def test_a_cancellation_is_never_lost_whenever_it_comes(store):
    """Or a tracker would now and then ignore SIGTERM."""

    async def keep_asking():
        for _ in range(50):
            await store.versions()

    for turns in range(1, 25):
        asking = asyncio.create_task(keep_asking())
        for _ in range(turns):
            await asyncio.sleep(0)
        asking.cancel()
        with pytest.raises(asyncio.CancelledError):
            await asking


async def test_a_newer_format_is_refused(store, connect, store_url, tmp_path, request):
    if store_url:
        with request.getfixturevalue("valkey").client() as client:
            client.hset("{tipoff}:meta", "format", 99)
    else:
        with closing(sqlite3.connect(tmp_path / "tracker" / "tracker.db")) as database:
            database.execute("PRAGMA user_version = 99")
    with pytest.raises(TipoffError, match=r"format 99.*Upgrade Tipoff"):
        await connect()


async def test_an_owners_command_does_not_found_a_swarm(tmp_path, store_url):
    with pytest.raises(TipoffError, match=r"^No (swarm|tracker)"):
        await open_store(tmp_path / "tracker", store_url)


async def test_a_server_that_comes_back_empty_is_not_taken_for_an_empty_swarm(
    tmp_path, valkey, caplog
):
    valkey.kill()
    valkey.start(durable=False)
    store = await open_store(tmp_path, valkey.url, create=True)
    assert "appendonly yes" in caplog.text
    valkey.kill()
    valkey.start(durable=False)
    with pytest.raises(StorageError, match="has lost this swarm"):
        await store.member(key(1))
    await store.close()


async def test_no_complaint_shows_the_password(tmp_path, valkey):
    async def complaint(url, kind=TipoffError):
        with pytest.raises(kind) as caught:
            await open_store(tmp_path, url)
        assert "horse" not in str(caught.value)
        assert "\n" not in str(caught.value)
        return str(caught.value)

    assert "another password" in await complaint(valkey.url.replace(PASSWORD, "wrong-horse"))
    assert "refused" in await complaint(valkey.url + "/9999")
    for password in ("a/horse", "1/horse", "1#horse", "1?horse"):
        await complaint(valkey.url.replace(PASSWORD, password), UsageError)
    await complaint(valkey.url.replace("redis:", "http:"), UsageError)
    await complaint(valkey.url + "?horse=1", UsageError)
    valkey.kill()
    assert f"reach the store at redis://127.0.0.1:{valkey.port} " in await complaint(valkey.url)


async def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "redis", None)
    with pytest.raises(TipoffError, match=r"\[valkey\]"):
        await open_store(tmp_path, "unix:///" + str(tmp_path / "nothing"))


async def test_a_server_that_is_too_old_is_named(tmp_path, valkey, monkeypatch):
    monkeypatch.setattr("bootstrap.store.valkey_client.OLDEST_REDIS", 999)
    with pytest.raises(TipoffError, match=r"is Redis \d.*Upgrade it to Redis 999"):
        async with open_admin(tmp_path, valkey.url, create=True):
            pass


async def test_the_stores_use_nothing_that_debian_11_lacks(admin, files, guests, request):
    """Its SQLite has no RETURNING, and its Redis no ZADD GT."""
    member = await guests.member(ephemeral=True)

    async def work():
        await admin.store.renew(member.key, 2**40)
        assert await admin.store.expire(2**41) == [member.key]

    words = []
    if files.url:
        with request.getfixturevalue("valkey").client() as client, client.monitor() as monitor:
            await work()
            while "ZREM" not in words:
                words += monitor.next_command()["command"].split()
    else:
        database = admin.store._database
        await database.read(lambda db: db.set_trace_callback(lambda it: words.extend(it.split())))
        await work()
    assert {"ZADD", "DELETE"}.intersection(words)
    assert not {"GT", "RETURNING"}.intersection(words)
