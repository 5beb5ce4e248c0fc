import pytest
from msgspec import Raw
from msgspec.structs import replace

from bootstrap import limits
from bootstrap.identity import TrackerIdentity
from bootstrap.store.base import Revoked
from peer import limits as wire
from peer.protocol.codec import pack
from peer.protocol.identity import Identity
from peer.protocol.statements import (
    Contact,
    Sample,
)


@pytest.mark.parametrize("count", [0, 1, 15, 16, 256])
def test_a_sample_of_encoded_contacts_is_the_same_statement(count):
    tracker = TrackerIdentity(bytes(32))
    contacts = [Contact(number.to_bytes(32), b"certificate", "address") for number in range(count)]
    signed = tracker.sign_sample(70_000, [Raw(pack(it)) for it in contacts])
    assert signed == tracker.sign(Sample(70_000, contacts))


async def test_the_record_gives_away_neither_the_name_nor_its_length(swarm, guests):
    short, long = await guests.member(name="Al"), await guests.member(name="owes me money" * 3)
    records = [(await it.announce()).record for it in (short, long)]
    assert len(records[0]) == len(records[1])
    assert b"money" not in long.signed_reply


def test_the_longest_list_fits_a_reply_and_each_part_has_its_own_tag():
    many = {number.to_bytes(32, "little") for number in range(limits.REVOCATIONS)}
    evidence = TrackerIdentity(bytes(32))
    revocations = evidence.revocations(Revoked(2**40, many, set(), many))
    assert revocations.members == many
    assert revocations.invites
    assert len(Identity(bytes(32)).sign(revocations)) < wire.TRACKER_REPLY_BYTES - 1024
    first, *others = revocations.parts()
    assert all(map(evidence.is_genuine, (first, *others)))
    for change in ({"number": 1}, {"kind": "ephemeral"}, {"items": others[0].items}):
        assert not evidence.is_genuine(replace(first, **change))
    assert not TrackerIdentity(b"\1" * 32).is_genuine(first)
