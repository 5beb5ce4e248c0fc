"""Turns the store's records into what the script takes, and what the server holds into records."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgpack
from msgspec.msgpack import Decoder, encode
from msgspec.structs import astuple, replace

from bootstrap.store import Backing, Dump, Enrolment, Sighting, Ticket, Versions
from peer.protocol.statements import ShelfRecord

SERIAL_BYTES = 16  # The digits that lead a value whose order of arrival matters.
KEY_BYTES = 32
SETS = ("void", "closed", "revoked", "recovered")

_TICKETS, _ENROLMENTS, _SIGHTINGS = Decoder(Ticket), Decoder(Enrolment), Decoder(Sighting)
_ROWS = Decoder(dict[str, str])


def number(value: float | None) -> str | bool:
    """Lua would round a long number, and would end a list at nil."""
    return False if value is None else str(value)


def digits(version: int) -> str:
    """Of one length, so that Lua can compare versions as text."""
    return f"{version:019d}"


def member_row(it: Enrolment) -> tuple[Any, ...]:
    constant = encode((it.key, it.name, it.ticket, it.joined, it.until))
    version, token, confirmed = astuple(it.shelf)
    shelf = it.shelf != ShelfRecord() and (digits(version), token, confirmed, it.revision)
    return it.key, constant, it.ticket, number(it.until), it.recovered, shelf


def to_merge(dump: Dump) -> dict[str, Any]:
    return {
        "catalogue": dump.versions.catalogue,
        "revocations": dump.versions.revocations,
        "epochs": dump.versions.epochs,
        "epoch_start": number(dump.versions.epoch_start),
        "settings": dump.settings,
        "pages": dump.pages,
        "tickets": [
            (it.digest, encode(it), number(it.uses_left), it.revoked, it.closed)
            for it in dump.tickets
        ],
        "members": list(map(member_row, dump.members)),
        "revoked": [it.key for it in dump.members if it.revoked],
        "sightings": {key: encode(it) for key, it in dump.sightings.items()},
        "proposals": [(it.backer, it.id, encode(it.row)) for it in dump.proposals],
    }


def versions(row: Sequence[Any]) -> Versions:
    catalogue, revocations, epochs, start, stamp = row
    return Versions(int(catalogue), int(revocations), epochs or b"", int(start or 0), stamp or b"")


def ticket(row: Any) -> Ticket:
    packed, uses_left, revoked, closed = row
    return replace(
        _TICKETS.decode(packed[SERIAL_BYTES:]),
        uses_left=int(uses_left) if uses_left else None,
        revoked=bool(revoked),
        closed=bool(closed),
    )


def enrolment(row: Any) -> Enrolment:
    packed, until, revoked, recovered, shelf = row
    version, token, confirmed, revision = (
        msgpack.unpackb(shelf, raw=True) if shelf else (0, b"", True, 0)
    )
    return replace(
        _ENROLMENTS.decode(packed[SERIAL_BYTES:]),
        until=int(float(until)) if until else None,
        revoked=bool(revoked),
        recovered=bool(recovered),
        shelf=ShelfRecord(int(version), token, confirmed),
        revision=revision,
    )


def sightings(held: Mapping[bytes, bytes]) -> dict[bytes, Sighting]:
    return {key: _SIGHTINGS.decode(it) for key, it in held.items()}


def backings(held: Mapping[bytes, bytes]) -> list[Backing]:
    return [
        Backing(field[KEY_BYTES:].decode(), field[:KEY_BYTES], _ROWS.decode(row[SERIAL_BYTES:]))
        for field, row in _by_arrival(held)
    ]


def dump(held: Mapping[str, Any]) -> Dump:
    """From the whole of each key, by its name."""
    void, closed, revoked, recovered = (set(held[name]) for name in SETS)
    uses, ends, shelves = held["uses"], dict(held["ends"]), held["shelves"]
    return Dump(
        versions([held["meta"].get(name.encode()) for name in Versions.__struct_fields__]),
        {name.decode(): value for name, value in held["settings"].items()},
        [
            ticket((packed, uses.get(digest), digest in void, digest in closed))
            for digest, packed in _by_arrival(held["tickets"])
        ],
        [
            enrolment((packed, ends.get(key), key in revoked, key in recovered, shelves.get(key)))
            for key, packed in _by_arrival(held["members"])
        ],
        sightings(held["sightings"]),
        held["pages"],
        backings(held["proposals"]),
    )


def _by_arrival(held: Mapping[bytes, bytes]) -> list[tuple[bytes, bytes]]:
    return sorted(held.items(), key=lambda item: item[1])
