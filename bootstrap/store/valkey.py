"""The store that replicas share, on a Valkey or Redis server. ops.lua has its layout and logic."""

import secrets
from collections.abc import Mapping, Sequence
from hashlib import sha1
from importlib.resources import files
from typing import Any, Self

import msgpack
from msgspec.msgpack import decode, encode
from msgspec.structs import astuple, replace

from bootstrap import limits
from bootstrap.store.base import (
    Dump,
    InviteRecord,
    LastSeen,
    MemberRecord,
    NoSwarm,
    ProposalRecord,
    Revoked,
    Store,
    SwarmLost,
    TooManyRevocations,
    Versions,
    new_member,
)
from bootstrap.store.valkey_client import ValkeyClient
from peer.errors import Cause, RemoteRefusal, TipoffError
from peer.protocol.messages import ShelfClaim
from peer.protocol.statements import ShelfRecord

FORMAT = 2
SCRIPT = files(__package__).joinpath("ops.lua").read_text()
# As they are stored, in the order in which the script takes them.
NAMES = (
    *("meta", "settings", "tickets", "uses", "void", "members", "ticket_of", "ends"),
    *("revoked", "sightings", "pages", "proposals", "backed", "closed", "recovered", "shelves"),
)
KEYS = [f"{{tipoff}}:{name}" for name in NAMES]  # The braces keep them in one hash slot.
SETS = ("void", "closed", "revoked", "recovered")
SERIAL_BYTES = 16  # The digits that lead a value whose order of arrival matters.
KEY_BYTES = 32
NO_SHELF = 0, b"", True, 0


class ValkeyStore(Store):
    def __init__(self, client: ValkeyClient) -> None:
        self.bus = self._client = client
        self._script = client.redis.register_script(SCRIPT)
        self._swarm = b""

    @classmethod
    async def open(cls, url: str, *, create: bool, seconds: float | None = None) -> Self:
        store = cls(ValkeyClient(url, FORMAT, seconds))
        try:
            await store._open(create)
        except BaseException:
            await store.close()
            raise
        return store

    async def close(self) -> None:
        await self._client.redis.aclose()

    async def setting(self, name: str) -> bytes | None:
        value = await self._run("setting", name)
        return None if value is False else value

    async def set_setting(self, name: str, value: bytes, *, replace: bool = True) -> None:
        await self._run("set_setting", name, value, replace)

    async def swap_setting(self, name: str, old: bytes, new: bytes) -> bool:
        return bool(await self._run("swap_setting", name, old, new))

    async def versions(self) -> Versions:
        return _versions(await self._run("versions"))

    async def add_invite(self, invite: InviteRecord) -> None:
        await self._run("add_invite", invite.digest, encode(invite), _number(invite.uses_left))

    async def invites(self) -> list[InviteRecord]:
        return list(map(_invite, sorted((await self._scan("invite")).values())))

    async def admit(self, digest: bytes, key: bytes, now: float, lifetime: int) -> MemberRecord:
        while True:  # If the invite is spent or revoked meanwhile, the next round says which.
            invite = await self._run("invite", digest)
            if stored := await self.member(key):
                return stored
            new = new_member(_invite(invite) if invite else None, key, now, lifetime)
            if row := await self._run("admit", _member_row(new), False):
                return _member(row)

    async def readmit(self, member: MemberRecord) -> MemberRecord:
        if row := await self._run("admit", _member_row(member), True):
            return _member(row)
        raise RemoteRefusal(Cause.REVOKED)

    async def claim(self, key: bytes, claim: ShelfClaim) -> MemberRecord | None:
        version = _digits(claim.version)
        row = await self._run("claim", key, version, claim.token, claim.replaces)
        return _member(row) if row else None

    async def member(self, key: bytes) -> MemberRecord | None:
        row = await self._run("member", key)
        return _member(row) if row else None

    async def members(self) -> list[MemberRecord]:
        return list(map(_member, sorted((await self._scan("member")).values())))

    async def renew(self, key: bytes, until: int) -> None:
        await self._run("renew", key, _number(until))

    async def expire(self, now: float) -> list[bytes]:
        return list(await self._run("expire", _number(now)))

    async def revoke(self, keys: Sequence[bytes], invite: bytes | None = None) -> int:
        count = await self._run("revoke", limits.REVOCATIONS, list(keys), invite or False)
        if count is False:
            raise TooManyRevocations
        return int(count)

    async def revocations(self) -> Revoked:
        number, *lists = await self._run("revocations")
        return Revoked(int(number), *map(set, lists))

    async def record_last_seen(self, seen: Mapping[bytes, LastSeen]) -> None:
        await self._run("record_last_seen", {key: encode(it) for key, it in seen.items()})

    async def last_seen(self) -> dict[bytes, LastSeen]:
        return _last_seen(await self._scan("last_seen"))

    async def publish(
        self,
        version: int,
        manifest: bytes,
        pages: Mapping[bytes, bytes],
        settings: Mapping[str, bytes] = {},
    ) -> bool:
        return bool(await self._run("publish", version, manifest, dict(pages), dict(settings)))

    async def page(self, digest: bytes) -> bytes | None:
        return await self._run("page", digest) or None

    async def propose(self, key: bytes, rows: Mapping[str, Mapping[str, str]]) -> bool:
        packed = [(id, encode(dict(row))) for id, row in rows.items()]
        most = limits.PROPOSALS_PER_MEMBER, limits.PROPOSALS
        return bool(await self._run("propose", key, packed, *most))

    async def proposal_records(self) -> list[ProposalRecord]:
        return _proposals(await self._scan("proposal"))

    async def remove_proposals(self, ids: Sequence[str]) -> None:
        await self._run("remove_proposals", dict.fromkeys(ids, True))

    async def dump(self) -> Dump:
        # A script would hold the server up for far longer than its own commands do.
        with self._client.plain_errors():
            async with self._client.redis.pipeline(transaction=True) as reading:
                for name, key in zip(NAMES, KEYS, strict=True):
                    if name == "ends":
                        reading.zrange(key, 0, -1, withscores=True)
                    elif name in SETS:
                        reading.smembers(key)
                    else:
                        reading.hgetall(key)
                held = dict(zip(NAMES, await reading.execute(), strict=True))
        swarm = sha1(held["settings"].get(b"seed", b"")).hexdigest().encode()
        if not held["meta"] or self._swarm not in (b"", swarm):
            raise SwarmLost(self._client.name)
        return _dump(held)

    async def merge(self, dump: Dump, epochs: bytes) -> bool:
        return bool(await self._run("merge", epochs, _merge_argument(dump)))

    async def _open(self, create: bool) -> None:
        name = self._client.name
        await self._client.check_version()
        found = await self._run("open", create, FORMAT)
        if not found:
            raise NoSwarm(f"No swarm is stored at {name}. Start `tipoff tracker` on it first.")
        if int(found) > FORMAT:
            raise TipoffError(
                f"The store at {name} has format {int(found)}, and this Tipoff reads up to "
                f"{FORMAT}. Upgrade Tipoff."
            )
        if create:
            await self._client.warn_unless_durable()

    async def _scan(self, kind: str) -> dict[bytes, Any]:
        rows: dict[bytes, Any] = {}
        cursor = b"0"
        while True:
            cursor, found = await self._run("scan", kind, cursor)
            rows.update(found)
            if cursor == b"0":
                return rows

    async def _run(self, operation: str, *arguments: object) -> Any:
        # The server's msgpack has one type for text and bytes.
        packed = msgpack.packb(arguments, use_bin_type=False)
        argv: list[bytes | str] = [self._swarm, operation, packed, secrets.token_bytes(8)]
        with self._client.plain_errors():
            reply = await self._script(KEYS, argv)
        if reply is None:
            raise SwarmLost(self._client.name)
        result, swarm = msgpack.unpackb(reply, raw=True)
        self._swarm = self._swarm or swarm
        return result


# Records, as the script takes them.


def _number(value: float | None) -> str | bool:
    """Lua would round a long number, and would end a list at nil."""
    return False if value is None else str(value)


def _digits(version: int) -> str:
    """Of one length, so that Lua can compare versions as text."""
    return f"{version:019d}"


def _member_row(it: MemberRecord) -> tuple[Any, ...]:
    constant = encode((it.key, it.name, it.invite, it.joined, it.until))
    version, token, confirmed = astuple(it.shelf)
    shelf = it.shelf != ShelfRecord() and (_digits(version), token, confirmed, it.revision)
    return it.key, constant, it.invite, _number(it.until), it.recovered, shelf


def _merge_argument(dump: Dump) -> dict[str, Any]:
    return {
        "catalogue": dump.versions.catalogue,
        "revocations": dump.versions.revocations,
        "epochs": dump.versions.epochs,
        "epoch_start": _number(dump.versions.epoch_start),
        "settings": dump.settings,
        "pages": dump.pages,
        "invites": [
            (it.digest, encode(it), _number(it.uses_left), it.revoked, it.closed)
            for it in dump.invites
        ],
        "members": list(map(_member_row, dump.members)),
        "revoked": [it.key for it in dump.members if it.revoked],
        "last_seen": {key: encode(it) for key, it in dump.last_seen.items()},
        "proposals": [(it.backer, it.id, encode(it.row)) for it in dump.proposals],
    }


# Records, from what the server holds.


def _versions(row: Sequence[Any]) -> Versions:
    catalogue, revocations, epochs, start, stamp = row
    return Versions(int(catalogue), int(revocations), epochs or b"", int(start or 0), stamp or b"")


def _invite(row: Any) -> InviteRecord:
    packed, uses_left, revoked, closed = row
    return replace(
        decode(packed[SERIAL_BYTES:], type=InviteRecord),
        uses_left=int(uses_left) if uses_left else None,
        revoked=bool(revoked),
        closed=bool(closed),
    )


def _member(row: Any) -> MemberRecord:
    packed, until, revoked, recovered, shelf = row
    version, token, confirmed, revision = msgpack.unpackb(shelf, raw=True) if shelf else NO_SHELF
    return replace(
        decode(packed[SERIAL_BYTES:], type=MemberRecord),
        until=int(float(until)) if until else None,
        revoked=bool(revoked),
        recovered=bool(recovered),
        shelf=ShelfRecord(int(version), token, confirmed),
        revision=revision,
    )


def _last_seen(held: Mapping[bytes, bytes]) -> dict[bytes, LastSeen]:
    return {key: decode(it, type=LastSeen) for key, it in held.items()}


def _proposals(held: Mapping[bytes, bytes]) -> list[ProposalRecord]:
    return [
        ProposalRecord(field[KEY_BYTES:].decode(), field[:KEY_BYTES], decode(row[SERIAL_BYTES:]))
        for field, row in _by_arrival(held)
    ]


def _dump(held: Mapping[str, Any]) -> Dump:
    """From the whole of each key, by its name."""
    revoked_invites, closed, revoked, recovered = (set(held[name]) for name in SETS)
    uses, ends, shelves = held["uses"], dict(held["ends"]), held["shelves"]
    invites = [
        _invite((packed, uses.get(digest), digest in revoked_invites, digest in closed))
        for digest, packed in _by_arrival(held["tickets"])
    ]
    members = [
        _member((packed, ends.get(key), key in revoked, key in recovered, shelves.get(key)))
        for key, packed in _by_arrival(held["members"])
    ]
    versions = _versions([held["meta"].get(name.encode()) for name in Versions.__struct_fields__])
    settings = {name.decode(): value for name, value in held["settings"].items()}
    last_seen, proposals = _last_seen(held["sightings"]), _proposals(held["proposals"])
    return Dump(versions, settings, invites, members, last_seen, held["pages"], proposals)


def _by_arrival(held: Mapping[bytes, bytes]) -> list[tuple[bytes, bytes]]:
    return sorted(held.items(), key=lambda item: item[1])
