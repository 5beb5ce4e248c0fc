"""valkey/ has a server's keys, and backup/ a snapshot, as each format wrote them.

Never regenerate one. Keys and digests are no secret: they are 32 ones, 32 twos and so on.
"""

from pathlib import Path

import msgpack
import pytest
from msgspec.msgpack import encode

from bootstrap import backup
from bootstrap.admin import open_admin
from bootstrap.members import LiveEntry
from bootstrap.relay import ForwardReply, ForwardRequest
from bootstrap.replication import MemberUpdate
from bootstrap.store.base import InviteRecord, LastSeen, MemberRecord, Proposal
from peer.protocol.identity import fingerprint
from peer.protocol.messages import ShelfClaim
from peer.protocol.statements import Contact, ShelfRecord
from tests.bootstrap.valkey_server import ValkeyServer
from tests.support.swarm import products

SERVERS, BACKUPS = (
    sorted(Path(__file__).with_name(name).iterdir(), key=lambda path: int(path.stem))
    for name in ("valkey", "backup")
)
JOINED = 1_800_000_000.5
SHELF = ShelfRecord(2**62 + 1, b"token")


def key(number):
    return bytes([number]) * 32


@pytest.fixture
def valkey(tmp_path):
    with ValkeyServer(tmp_path) as server:
        yield server


def test_the_current_formats_have_a_fixture():
    script = pytest.importorskip("bootstrap.store.valkey")
    assert (int(SERVERS[-1].stem), int(BACKUPS[-1].stem)) == (script.FORMAT, backup.FORMAT)


def test_messages_between_replicas_keep_their_shape():
    """Replicas are upgraded one at a time, so those of one format must read each other."""
    member = MemberRecord(b"k", "ann", b"i", 1.5, None)
    entry = LiveEntry(Contact(b"k", b"certificate", "url"), "net", True, 2.5)
    update = MemberUpdate(b"a", 2, b"epoch", [(b"k", member, entry)], {b"b"}, {b"c"}, True)
    member_fields = [b"k", "ann", b"i", 1.5, None, False, False, [0, b"", True], 0]
    entry_fields = [[b"k", b"certificate", "url", 0, 0, False], "net", True, 2.5, b"", b""]
    messages = ForwardRequest(b"a", 1, b"k", b"e"), ForwardReply(1, b"", "away"), update
    assert msgpack.unpackb(encode(messages)) == [
        ["Parcel", b"a", 1, b"k", b"e"],
        ["Receipt", 1, b"", "away"],
        [b"a", 2, b"epoch", [[b"k", member_fields, entry_fields]], [b"b"], [b"c"], True],
    ]


async def assert_whole(admin, first_format):
    store = admin.store
    assert fingerprint(admin.identity.swarm) == "8a88e3dd7409"
    assert [(it.key, it.name, it.joined, it.until, it.revoked) for it in await store.members()] == [
        (key(2), "reader", JOINED, None, False),
        (key(3), "gone", JOINED, None, True),
        (key(4), "runner", JOINED, int(JOINED) + 2**40, False),
    ]
    assert (await store.member(key(3))).recovered != first_format
    assert await store.invites() == [
        InviteRecord(key(11), "reader", 0, 2.0**40, False),
        InviteRecord(key(12), "gone", 0, None, False),
        InviteRecord(key(13), "runner", None, None, True),
        InviteRecord(key(14), "Zoë", 3, None, False),
        InviteRecord(key(15), "void", 1, None, False, revoked=True, closed=not first_format),
    ]
    revoked = await store.revocations()
    assert (revoked.lasting, revoked.invites) == ({key(3)}, {key(12), key(15)})
    assert await store.last_seen() == {key(2): LastSeen(JOINED + 1, JOINED + 16, "relay", True)}
    title = "An Unlisted Book"
    assert await store.proposals() == [Proposal(title, {"id": title, "title": title}, 2)]
    version, catalogue = await admin.catalogue()
    assert (version, catalogue.columns, catalogue.retired) == (2, products(12).columns, {11})


@pytest.mark.parametrize("path", SERVERS, ids=lambda path: path.stem)
async def test_a_stored_server_opens_whole_and_serves(path, valkey, swarm):
    valkey.replace_contents(msgpack.unpackb(path.read_bytes()))
    await swarm.start_tracker(products(12), store_url=valkey.url)
    admin, first_format = swarm.admin, path.stem == "1"
    await assert_whole(admin, first_format)
    with valkey.client() as client:
        assert client.hget("{tipoff}:meta", "format").decode() == SERVERS[-1].stem
    held = (await admin.store.member(key(2))).shelf
    assert held == (ShelfRecord() if first_format else SHELF)
    claimed = await admin.store.claim(key(2), ShelfClaim(2**62 + 2, b"next", held.token))
    assert claimed.shelf == ShelfRecord(2**62 + 2, b"next")
    await admin.load(products(10))
    assert (await admin.catalogue())[1].retired == {10, 11}
    assert (await backup.restore(swarm.folder, None, await backup.snapshot(admin))).members == 2
    await swarm.stop_tracker()


@pytest.mark.parametrize("path", BACKUPS, ids=lambda path: path.stem)
async def test_a_stored_backup_restores_whole(path, tmp_path):
    await backup.restore(tmp_path, None, path.read_bytes())
    async with open_admin(tmp_path) as admin:
        await assert_whole(admin, first_format=False)
        assert (await admin.store.member(key(2))).shelf.version == SHELF.version
