"""The names that members show, and the lost keys that are being replaced.

Both are one setting, which is only ever swapped for the value that was read. So two replicas
cannot give out one name, and a backup has them all.
"""

from collections.abc import Callable, Container
from typing import Self

from msgspec import Struct, msgpack
from msgspec.structs import replace

from bootstrap.store.base import MemberRecord, Store
from peer import limits
from peer.errors import RemoteRefusal, TipoffError, UsageError
from peer.names import checked_name, look_alike

NAMES = "names"


class Replacement(Struct, array_like=True, frozen=True):
    """Until it ends, keepers hold the former key's shelf, and its name stays taken."""

    former: bytes
    version: int  # Of its last recorded shelf.
    name: str  # Empty once the successor has it.
    invite: bytes  # The digest of the one that admits the successor.
    until: float


class NameTable(Struct, array_like=True):
    names: dict[bytes, str] = {}
    replacements: list[Replacement] = []

    @classmethod
    def decode(cls, packed: bytes | None) -> Self:
        return msgpack.decode(packed, type=cls) if packed else cls()

    @classmethod
    async def read(cls, store: Store) -> Self:
        return cls.decode(await store.setting(NAMES))

    @classmethod
    async def update(cls, store: Store, change: Callable[[Self], None]) -> None:
        """On top of any change that is made meanwhile."""
        while True:
            packed = await store.setting(NAMES) or b""
            change(table := cls.decode(packed))
            if table == cls.decode(packed):
                return
            if await store.swap_setting(NAMES, packed, msgpack.encode(table)):
                return

    def is_taken(self, name: str) -> bool:
        held = (*self.names.values(), *(it.name for it in self.replacements if it.name))
        return any(look_alike(name, other) for other in held)

    def set_name(self, member: MemberRecord, name: str, revoked: Container[bytes]) -> None:
        """An empty name takes the member's off. Those who have gone give theirs up."""
        self.take_over(member)
        self.names = {key: it for key, it in self.names.items() if key not in revoked}
        if self.names.pop(member.key, "") != name != "":
            if member.until is not None:
                raise RemoteRefusal("ephemeral")
            if not _is_name(name):
                raise RemoteRefusal("not_a_name")
            if self.is_taken(name):
                raise RemoteRefusal("name_taken")
            if len(self.names) + len(self.replacements) >= limits.NAMES:
                raise RemoteRefusal("too_many_names")
        if name:
            self.names[member.key] = name

    def awaiting(self, member: MemberRecord) -> list[Replacement]:
        """Those of which this member is the successor."""
        return [it for it in self.replacements if it.invite == member.invite]

    def begin_replacing(self, member: MemberRecord, invite: bytes, until: float) -> None:
        """What an earlier invite for this member, or the one that admitted it, stood for moves."""
        earlier = [it for it in self.replacements if it.former == member.key]
        invites = {member.invite, *(it.invite for it in earlier)}
        if not earlier:
            if len(self.replacements) >= limits.REPLACEMENTS:
                raise TipoffError(
                    f"{limits.REPLACEMENTS} members are being replaced already. Wait until one "
                    "has joined, or use `tipoff revoke` and a plain invite."
                )
            name = self.names.pop(member.key, "")
            self.replacements.append(
                Replacement(member.key, member.shelf.version, name, invite, until)
            )
        self.replacements = [
            replace(it, invite=invite, until=until) if it.invite in invites else it
            for it in self.replacements
        ]

    def take_over(self, successor: MemberRecord) -> None:
        for at, replacement in enumerate(self.replacements):
            if replacement.invite == successor.invite and replacement.name:
                self.names[successor.key] = replacement.name
                self.replacements[at] = replace(replacement, name="")

    def end_replacing(self, successor: MemberRecord, former: bytes) -> None:
        self.take_over(successor)
        ended = [it for it in self.awaiting(successor) if it.former == former]
        self.replacements = [it for it in self.replacements if it not in ended]

    def expire(self, now: float) -> None:
        self.replacements = [it for it in self.replacements if it.until > now]

    def merge(self, backup: Self, members: Container[bytes], invites: Container[bytes]) -> None:
        """Take from a backup what goes with these members and invites, which a store had lost."""
        known = {it.former for it in self.replacements}
        for lost in backup.replacements:
            if lost.invite in invites and lost.former not in known:
                self.names.pop(lost.former, None)
                name = "" if self.is_taken(lost.name) else lost.name
                self.replacements.append(replace(lost, name=name))
        del self.replacements[limits.REPLACEMENTS :]
        for key in [key for key in self.names if key in members]:
            del self.names[key]
        for key, name in backup.names.items():
            room = len(self.names) + len(self.replacements) < limits.NAMES
            if key in members and room and not self.is_taken(name):
                self.names[key] = name


def _is_name(text: str) -> bool:
    try:
        return checked_name(text) == text
    except UsageError:
        return False
