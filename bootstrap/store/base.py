"""What the tracker keeps, as a few atomic operations that any store can offer."""

import secrets
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from msgspec import Struct

from bootstrap import limits
from peer.errors import RemoteRefusal, TipoffError
from peer.protocol.identity import fingerprint
from peer.protocol.messages import ShelfClaim
from peer.protocol.statements import ShelfRecord
from peer.storage.database import StorageError

EPOCH_BYTES = 8
FIRST_EPOCH = bytes(EPOCH_BYTES)

Subscriptions = Mapping[bytes, Callable[[bytes], None]]  # What to call, for each channel.


class NoSwarm(TipoffError):
    """The store can be reached, and holds no swarm."""


class SwarmLost(StorageError):
    def __init__(self, store: object) -> None:
        super().__init__(
            f"The store at {store} has lost this swarm. Put it back with `tipoff restore FILE`."
        )


class TooManyRevocations(TipoffError):
    def __init__(self) -> None:
        super().__init__(
            f"A swarm can have {limits.REVOCATIONS:,} revoked members, and this would pass that. "
            "Nothing was revoked. Start a new swarm, and give machines --ephemeral invites."
        )


class InviteRecord(Struct, array_like=True, frozen=True):
    """The tracker's half of an invite. It has only a hash of the secret."""

    digest: bytes
    name: str
    uses_left: int | None
    expires: float | None
    ephemeral: bool
    revoked: bool = False
    closed: bool = False  # It admits nobody more, and those whom it admitted are not affected.

    @property
    def id(self) -> str:
        return fingerprint(self.digest)

    @property
    def label(self) -> str:
        return f"{self.id} ({self.name})" if self.name else self.id

    def refusal_reason(self, now: float) -> str | None:
        if self.revoked or self.closed:
            return "invite_revoked"
        if self.expires is not None and self.expires <= now:
            return "invite_expired"
        return "invite_used" if self.uses_left == 0 else None


class MemberRecord(Struct, array_like=True, frozen=True, gc=False):
    key: bytes
    name: str
    invite: bytes  # The digest of the one that admitted it.
    joined: float
    until: int | None  # Only ephemeral members have an end.
    revoked: bool = False
    recovered: bool = False  # It, or its revocation, was lost in a restore and came from a peer.
    shelf: ShelfRecord = ShelfRecord()
    revision: int = 0  # Counts the changes to `shelf`, so that two copies can be put in order.


class LastSeen(Struct, array_like=True, frozen=True, gc=False):
    """When and how a member was last online, for the owner to look at."""

    seen: float
    online_until: float
    route: str
    keeper: bool


class Proposal(Struct, frozen=True):
    id: str
    row: dict[str, str]
    backers: int


class ProposalRecord(Struct, array_like=True, frozen=True):
    """One member's proposal of one product."""

    id: str
    backer: bytes
    row: dict[str, str]


class Versions(Struct, array_like=True, frozen=True):
    """An epoch is the time from one known restore to the next, and has a random name."""

    catalogue: int = 0
    revocations: int = 0
    epochs: bytes = b""  # The names of all but the first, end to end. The current one is last.
    epoch_start: int = 0  # The revocation number with which the current epoch began.
    stamp: bytes = b""  # Drawn anew at each change, since a restore can make the counters repeat.

    @property
    def epoch(self) -> bytes:
        return self.epochs[-EPOCH_BYTES:] or FIRST_EPOCH

    def has_ended(self, epoch: bytes) -> bool:
        return epoch != self.epoch and (epoch == FIRST_EPOCH or epoch in self.epochs)

    def next_epoch(self, number: int = 0, lost: bytes = b"") -> "Versions":
        """`number` and `lost` are a revocation number and an epoch from before the restore."""
        epochs = self.epochs + lost * (lost != self.epoch) + secrets.token_bytes(EPOCH_BYTES)
        start = max(self.revocations, number) + limits.REVOCATION_NUMBER_JUMP
        return Versions(self.catalogue, start, epochs, start)


class Revoked(Struct, frozen=True):
    number: int
    lasting: set[bytes]
    ephemeral: set[bytes]
    invites: set[bytes]  # Revoked, closed, or used up and with a revoked member.


class Dump(Struct, array_like=True, frozen=True):
    """All that a store holds, or a part to merge into one. Lists are in order of arrival."""

    versions: Versions
    settings: dict[str, bytes] = {}
    invites: list[InviteRecord] = []
    members: list[MemberRecord] = []
    last_seen: dict[bytes, LastSeen] = {}
    pages: dict[bytes, bytes] = {}
    proposals: list[ProposalRecord] = []


def new_member(invite: InviteRecord | None, key: bytes, now: float, lifetime: int) -> MemberRecord:
    """The rule of admission, for a store to apply inside its transaction."""
    if invite is None:
        raise RemoteRefusal("invite_unknown")
    if reason := invite.refusal_reason(now):
        raise RemoteRefusal(reason)
    until = int(now) + lifetime if invite.ephemeral else None
    return MemberRecord(key, invite.name, invite.digest, now, until)


class Bus(Protocol):
    """Messages among the trackers that share a store. They keep their order, but may be lost."""

    async def publish(self, channel: bytes, message: bytes) -> int:
        """Returns how many were subscribed."""

    def subscribed(self, handlers: Subscriptions) -> AbstractAsyncContextManager[None]: ...


class Store(Protocol):
    """Each operation is durable when it returns, or raises `StorageError`.

    Once it has held a swarm, every operation raises `SwarmLost` while it holds none or another.
    """

    bus: Bus | None = None  # Only a store that trackers can share has one.

    async def close(self) -> None: ...

    async def setting(self, name: str) -> bytes | None: ...

    async def set_setting(self, name: str, value: bytes, *, replace: bool = True) -> None: ...

    async def swap_setting(self, name: str, old: bytes, new: bytes) -> bool:
        """False, and no change, unless it is still `old`. One that is missing counts as empty."""

    async def versions(self) -> Versions: ...

    async def add_invite(self, invite: InviteRecord) -> None:
        """An invite that is already there stays as it is."""

    async def invites(self) -> list[InviteRecord]: ...

    async def admit(self, digest: bytes, key: bytes, now: float, lifetime: int) -> MemberRecord:
        """Spend one use of the invite, unless `key` is a member already. See `new_member`."""

    async def readmit(self, member: MemberRecord) -> MemberRecord:
        """Put back a member that is missing, and spend a use of its invite if there is one.

        Raises `RemoteRefusal` if the invite is revoked.
        """

    async def claim(self, key: bytes, claim: ShelfClaim) -> MemberRecord | None:
        """Returns the member as it then is, whether or not the claim was accepted.

        It is accepted if the record has either of its tokens, and no higher version.
        """

    async def member(self, key: bytes) -> MemberRecord | None: ...

    async def members(self) -> list[MemberRecord]: ...

    async def renew(self, key: bytes, until: int) -> None:
        """Put off the end of an ephemeral member. It is never brought forward."""

    async def expire(self, now: float) -> list[bytes]:
        """Delete the ephemeral members whose time is up, and return their keys."""

    async def revoke(self, keys: Sequence[bytes], invite: bytes | None = None) -> int:
        """Revoke these members, and the invite with all whom it admitted. Returns how many.

        Raises `TooManyRevocations`, and changes nothing, if the list would be too long to serve.
        """

    async def revocations(self) -> Revoked: ...

    async def record_last_seen(self, seen: Mapping[bytes, LastSeen]) -> None: ...

    async def last_seen(self) -> dict[bytes, LastSeen]: ...

    async def publish(
        self,
        version: int,
        manifest: bytes,
        pages: Mapping[bytes, bytes],
        settings: Mapping[str, bytes] = {},
    ) -> bool:
        """Replace the catalogue, unless someone else has published this version or a later one.

        The signed manifest becomes the setting "contents", and `settings` are set with it.
        """

    async def page(self, digest: bytes) -> bytes | None: ...

    async def propose(self, key: bytes, rows: Mapping[str, Mapping[str, str]]) -> bool:
        """Back these products, by id. False, and no change, if that would pass the limits."""

    async def proposal_records(self) -> list[ProposalRecord]:
        """In order of arrival."""

    async def proposals(self) -> list[Proposal]:
        """The most backed first. Each has its first backer's row, so a later one cannot edit it."""
        records = await self.proposal_records()
        rows = {it.id: it.row for it in reversed(records)}
        backers = Counter(it.id for it in records)
        return [Proposal(id, rows[id], count) for id, count in backers.most_common()]

    async def remove_proposals(self, ids: Sequence[str]) -> None:
        """Remove proposals that have been approved or rejected."""

    async def dump(self) -> Dump:
        """Everything, as it was at one moment."""

    async def merge(self, dump: Dump, epochs: bytes) -> bool:
        """Add what the store lacks, all at once. False, and no change, unless it has `epochs`.

        Nothing goes back: counters, revocations and shelf versions only rise, uses only fall,
        and settings stay. If the dump begins an epoch, every shelf record becomes unconfirmed.
        It is also false if the dump is of another swarm.
        """
