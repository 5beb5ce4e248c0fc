"""The store's operations on a Valkey or Redis server."""

import secrets
from collections.abc import Mapping, Sequence
from hashlib import sha1
from typing import Any, Self

import msgpack
from msgspec.msgpack import encode

from bootstrap import limits
from bootstrap.store import (
    Bus,
    Dump,
    Enrolment,
    NoSwarm,
    Proposal,
    Revoked,
    Sighting,
    SwarmLost,
    Ticket,
    TooManyRevocations,
    Versions,
    enrol,
)
from bootstrap.valkey import layout
from bootstrap.valkey.connection import Channels, Connection
from bootstrap.valkey.script import FORMAT, KEYS, SCRIPT
from peer.errors import Cause, RemoteRefusal, TipoffError
from peer.protocol.messages import ShelfClaim


class ValkeyStore:
    def __init__(self, connection: Connection) -> None:
        # Replicas of different formats could not read each other's messages.
        self.bus: Bus | None = Channels(connection, b"tipoff:%d:%d:" % (FORMAT, connection.db))
        self._connection = connection
        self._script = connection.client.register_script(SCRIPT)
        self._swarm = b""

    @classmethod
    async def open(cls, url: str, *, create: bool, seconds: float | None = None) -> Self:
        store = cls(Connection(url, seconds))
        try:
            await store._open(create)
        except BaseException:
            await store.close()
            raise
        return store

    async def close(self) -> None:
        await self._connection.client.aclose()

    async def setting(self, name: str) -> bytes | None:
        value = await self._run("setting", name)
        return None if value is False else value

    async def set_setting(self, name: str, value: bytes, *, replace: bool = True) -> None:
        await self._run("set_setting", name, value, replace)

    async def versions(self) -> Versions:
        return layout.versions(await self._run("versions"))

    async def add_ticket(self, ticket: Ticket) -> None:
        await self._run(
            "add_ticket", ticket.digest, encode(ticket), layout.number(ticket.uses_left)
        )

    async def tickets(self) -> list[Ticket]:
        return list(map(layout.ticket, sorted((await self._scan("ticket")).values())))

    async def admit(self, digest: bytes, key: bytes, now: float, lifetime: int) -> Enrolment:
        while True:  # If the ticket is spent or revoked meanwhile, the next turn says which.
            ticket = await self._run("ticket", digest)
            if enrolled := await self.member(key):
                return enrolled
            new = enrol(layout.ticket(ticket) if ticket else None, key, now, lifetime)
            if row := await self._run("admit", layout.member_row(new), False):
                return layout.enrolment(row)

    async def readmit(self, enrolment: Enrolment) -> Enrolment:
        if row := await self._run("admit", layout.member_row(enrolment), True):
            return layout.enrolment(row)
        raise RemoteRefusal(Cause.REVOKED)

    async def claim(self, key: bytes, claim: ShelfClaim) -> Enrolment | None:
        version = layout.digits(claim.version)
        row = await self._run("claim", key, version, claim.token, claim.replaces)
        return layout.enrolment(row) if row else None

    async def member(self, key: bytes) -> Enrolment | None:
        row = await self._run("member", key)
        return layout.enrolment(row) if row else None

    async def members(self) -> list[Enrolment]:
        return list(map(layout.enrolment, sorted((await self._scan("member")).values())))

    async def renew(self, key: bytes, until: int) -> None:
        await self._run("renew", key, layout.number(until))

    async def expire(self, now: float) -> list[bytes]:
        return list(await self._run("expire", layout.number(now)))

    async def revoke(self, keys: Sequence[bytes], ticket: bytes | None = None) -> int:
        count = await self._run("revoke", limits.REVOCATIONS, list(keys), ticket or False)
        if count is False:
            raise TooManyRevocations
        return int(count)

    async def revocations(self) -> Revoked:
        number, *lists = await self._run("revocations")
        return Revoked(int(number), *map(set, lists))

    async def record_sightings(self, sightings: Mapping[bytes, Sighting]) -> None:
        await self._run("record_sightings", {key: encode(it) for key, it in sightings.items()})

    async def sightings(self) -> dict[bytes, Sighting]:
        return layout.sightings(await self._scan("sighting"))

    async def publish(self, version: int, contents: bytes, pages: Mapping[bytes, bytes]) -> bool:
        return bool(await self._run("publish", version, contents, dict(pages)))

    async def page(self, digest: bytes) -> bytes | None:
        return await self._run("page", digest) or None

    async def propose(self, key: bytes, rows: Mapping[str, Mapping[str, str]]) -> bool:
        packed = [(id, encode(dict(row))) for id, row in rows.items()]
        most = limits.PROPOSALS_PER_MEMBER, limits.PROPOSALS
        return bool(await self._run("propose", key, packed, *most))

    async def proposals(self) -> list[Proposal]:
        rows: dict[str, list[dict[str, str]]] = {}
        for backing in layout.backings(await self._scan("proposal")):
            rows.setdefault(backing.id, []).append(backing.row)
        found = [Proposal(id, its[0], len(its)) for id, its in rows.items()]
        return sorted(found, key=lambda proposal: -proposal.backers)

    async def settle(self, ids: Sequence[str]) -> None:
        await self._run("settle", dict.fromkeys(ids, True))

    async def dump(self) -> Dump:
        # A script would hold the server up for far longer than its own commands do.
        with self._connection.explained():
            async with self._connection.client.pipeline(transaction=True) as reading:
                for name, key in KEYS.items():
                    if name == "ends":
                        reading.zrange(key, 0, -1, withscores=True)
                    elif name in layout.SETS:
                        reading.smembers(key)
                    else:
                        reading.hgetall(key)
                held = dict(zip(KEYS, await reading.execute(), strict=True))
        swarm = sha1(held["settings"].get(b"seed", b"")).hexdigest().encode()
        if not held["meta"] or self._swarm not in (b"", swarm):
            raise SwarmLost(self._connection.name)
        return layout.dump(held)

    async def merge(self, dump: Dump, epochs: bytes) -> bool:
        return bool(await self._run("merge", epochs, layout.to_merge(dump)))

    async def _open(self, create: bool) -> None:
        name = self._connection.name
        await self._connection.check_version()
        found = await self._run("open", create, FORMAT)
        if not found:
            raise NoSwarm(f"No swarm is stored at {name}. Start `tipoff tracker` on it first.")
        if int(found) > FORMAT:
            raise TipoffError(
                f"The store at {name} has format {int(found)}, and this Tipoff reads up to "
                f"{FORMAT}. Upgrade Tipoff."
            )
        if create:
            await self._connection.warn_unless_durable()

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
        with self._connection.explained():
            reply = await self._script(list(KEYS.values()), argv)
        if reply is None:
            raise SwarmLost(self._connection.name)
        result, swarm = msgpack.unpackb(reply, raw=True)
        self._swarm = self._swarm or swarm
        return result
