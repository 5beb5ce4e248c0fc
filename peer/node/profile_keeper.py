"""A keeper's part in profiles, and in handing a lost key's shelf to the key that replaces it."""

from collections.abc import Sequence

from peer import limits
from peer.bounded import ConcurrencyLimit
from peer.errors import Cause, ProtocolError, RemoteRefusal
from peer.node.directory import Directory
from peer.node.shelf_store import SWEEP_SECONDS, using_disk
from peer.node.tracker_sync import TrackerSync
from peer.protocol.identity import Verifier
from peer.protocol.messages import DepositProfile, Done, KeptShelves
from peer.protocol.profile import SignedProfile
from peer.protocol.statements import UNKNOWN_VERSION, Membership, Succession
from peer.shelf import Member
from peer.storage.kept_profiles import KeptProfileTable
from peer.storage.rating_store import RatingStore


class ProfileKeeper:
    def __init__(
        self, store: RatingStore, verifier: Verifier, sync: TrackerSync, directory: Directory
    ) -> None:
        self._store = store
        self._table = KeptProfileTable(store.database)
        self._verifier = verifier
        self._sync = sync
        self._directory = directory
        self._purged: frozenset[Member] = frozenset()
        self._next_sweep = 0
        self._depositing = ConcurrencyLimit(limits.DEPOSITS_AT_ONCE)

    async def deposit(self, membership: Membership, deposit: DepositProfile) -> Done:
        member, signed = membership.member, deposit.profile
        if membership.until is not None:
            raise RemoteRefusal("ephemeral")
        if signed and len(signed) > limits.PROFILE_BYTES:
            raise ProtocolError(Cause.OVERSIZED)
        with using_disk(), self._depositing.slot(member):
            if signed is None:
                await self._table.delete([(member, deposit.version)])
            elif self._verifier.open(signed, member, SignedProfile).version == deposit.version:
                await self._table.put(member, deposit.version, signed)
            else:
                raise ProtocolError(Cause.MALFORMED, "not the profile's version")
        return Done()

    async def fetch(self, members: Sequence[Member]) -> list[bytes | None]:
        with using_disk():
            held = zip(members, await self._table.get(members), strict=True)
        return [None if member in self._sync.revoked else signed for member, signed in held]

    async def hand_over(self, caller: Member, signed: bytes) -> KeptShelves:
        """Only to the key that the tracker has named as the successor."""
        succession = self._verifier.open(signed, self._verifier.swarm, Succession)
        if succession.member != caller:
            raise ProtocolError(Cause.WRONG_IDENTITY, "the succession is another member's")
        with using_disk():
            shelves = await self._store.kept.get([(succession.former, 0)], self._sync.now)
            return KeptShelves([*shelves, *await self._table.get([succession.former])])

    async def purge(self) -> None:
        """Delete the profiles of members who have left, been revoked or replaced them."""
        sync, gone = self._sync, self._sync.gone
        if sync.problem:  # It may be missing deposits, so it sweeps as soon as it is back.
            self._next_sweep = 0
        sweep = sync.now >= self._next_sweep and not sync.problem
        if gone is self._purged and not sweep:
            return
        held = await self._table.versions()
        current = await self._directory.versions(list(held)) if sweep else held
        await self._table.delete(
            (member, version)
            for member, version in held.items()
            if member in gone or version < current[member] < UNKNOWN_VERSION
        )
        self._purged = gone
        if sweep:
            self._next_sweep = sync.now + SWEEP_SECONDS
