"""Keeps the roster's members, the revocations and the catalogue in step with the store."""

import asyncio
import logging
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from bootstrap.admin import Admin
from bootstrap.roster import Roster
from bootstrap.store import Enrolment, Revoked, Versions
from peer.protocol.identity import fingerprint
from peer.protocol.messages import Data
from peer.protocol.statements import content_digest

logger = logging.getLogger(__name__)

UNREAD = Versions(-1, -1)


class Published(Struct, frozen=True):
    """A signed statement that is ready to serve, and how a standing names it."""

    number: int = -1
    reply: Data = Data(b"")
    digest: bytes = b""

    @classmethod
    def of(cls, number: int, signed: bytes) -> "Published":
        return cls(number, Data(signed), content_digest(signed))


class Register:
    def __init__(self, admin: Admin, roster: Roster, dismiss: Callable[[bytes], None]) -> None:
        self.versions = UNREAD
        self.revoked: frozenset[bytes] = frozenset()
        self.revocations = self.contents = Published()
        self._listed = Revoked(-1, set(), set(), set())
        self._reload_due = False
        self._admin = admin
        self._store = admin.store
        self._roster = roster
        self._dismiss = dismiss
        self._turn = asyncio.Lock()

    async def load(self) -> None:
        """Read every member afresh. Those who join meanwhile are kept."""
        before = dict(self._roster.members)
        for enrolment in await self._store.members():
            if self.enrol(enrolment, before.get(enrolment.key)):
                before.pop(enrolment.key, None)
        for key in before:
            self.remove(key, "is no longer a member")

    async def catch_up(self) -> None:
        """Notice what the owner's commands, another replica or a restore did to the store."""
        async with self._turn:
            versions = await self._store.versions()
            if versions != self.versions:
                await self._follow_revocations()
                await self._follow_catalogue()
            restored = self.versions is not UNREAD and self.versions.epoch != versions.epoch
            if restored or self._reload_due:
                await self.load()
            self.versions, self._reload_due = versions, False

    def enrol(self, enrolment: Enrolment, supersedes: Enrolment | None = None) -> bool:
        """A shelf record goes back only if the store says so after `supersedes` was in memory."""
        if enrolment.revoked or enrolment.key in self.revoked:
            return False
        held = self._roster.members.get(enrolment.key)
        if (
            held
            and held.joined == enrolment.joined
            and held.revision >= enrolment.revision
            and not (supersedes and supersedes.revision == held.revision)
        ):
            enrolment = replace(enrolment, shelf=held.shelf, revision=held.revision)
        self._roster.enrol(enrolment)
        return True

    def remove(self, key: bytes, why: str) -> None:
        if key in self._roster.members:
            logger.info("%s %s", fingerprint(key), why)
            self._dismiss(key)
            self._roster.remove(key)

    async def _follow_revocations(self) -> None:
        earlier, listed = self._listed, await self._store.revocations()
        if listed == earlier:
            return
        self._reload_due |= listed.number < earlier.number or not listed.lasting >= earlier.lasting
        signed = self._admin.identity.sign(self._admin.evidence.revocations(listed))
        self._listed, self.revocations = listed, Published.of(listed.number, signed)
        keys = frozenset(listed.lasting | listed.ephemeral)
        newly, self.revoked = keys - self.revoked, keys
        for key in newly:
            self.remove(key, "left or was revoked")

    async def _follow_catalogue(self) -> None:
        contents = Published.of(*await self._admin.signed_contents())
        if contents != self.contents:
            self._reload_due |= contents.number <= self.contents.number
            self.contents = contents
            logger.info("Serving version %d of the catalogue", contents.number)
