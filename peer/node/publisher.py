"""Publishes this member's shelf: its version to the tracker, and its contents to its carriers.

A version is a generation, which only the tracker grants, and then a count of the changes since.
The tracker grants the next generation only to the copy of the home that holds the last. So nothing
that an outdated copy signs can pass for the current shelf, and that copy finds out. A claim to a
generation is written to disk, so it is made seldom. Each change between claims is only reported.
"""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from peer.errors import Cause, ProtocolError, RemoteRefusal, Unreachable
from peer.node.answer import Signer
from peer.node.carriers import CarrierDeposits
from peer.node.tracker_client import TrackerClient
from peer.node.tracker_sync import TrackerSync
from peer.protocol.identity import Verifier
from peer.protocol.link import kept_of
from peer.protocol.messages import AskKeptShelves, Deposit, Have, ShelfClaim
from peer.protocol.statements import Contact, ShelfRecord, SignedShelf
from peer.shelf import Member
from peer.storage.database import StorageError
from peer.storage.rating_store import RatingStore
from peer.storage.state import Publication
from peer.transport.client import Request

GENERATION = 2**31
# Versions set aside at each start, so that signing one needs no write.
RESERVED_VERSIONS = 2**16
UNANSWERED_CLAIMS = 16


class PublishResult(Struct, frozen=True):
    recorded: bool  # The tracker has the version, so members use no earlier shelf.
    keepers: int  # Those online, and those away that may hold an earlier shelf.
    reached: int  # Of those, the ones that have the shelf as it now stands.
    refusal: str | None = None  # Why a keeper that answered has not stored it.
    carriers: int = 0  # Other members that have the shelf as it now stands, to pass on.


class ShelfPublisher:
    def __init__(
        self,
        me: Member,
        store: RatingStore,
        signer: Signer,
        sync: TrackerSync,
        tracker: TrackerClient,
        request: Request,
        verifier: Verifier,
        clock: Callable[[], float],
    ) -> None:
        # Given a keeper and whether this member is leaving, it answers as `_deposit` does.
        self.deposit_profile: Callable[[Contact, bool], Awaitable[str | None]]
        self._signer = signer
        self._me = me
        self._store = store
        self._sync = sync
        self._tracker = tracker
        self._request = request
        self._carriers = CarrierDeposits(me, request, sync)
        self._reporting = asyncio.Lock()
        self._verifier = verifier
        self._clock = clock
        self._state = state = store.state.get("publication", Publication())
        self._deposited: dict[Member, tuple[int, bytes]] = {}
        self._latest_kept = 0  # The highest version of another copy's that a keeper has shown.
        self._claiming: Publication | None = None  # The state, should the tracker grant the claim.
        self._next_claim = 0.0
        self._lock = asyncio.Lock()
        sync.superseded = self.superseded
        unchanged = state.shelf if state.shelf.version and state.changes == self._changes else None
        signer.restart(state.record.version, unchanged, state.reserved)

    @property
    def superseded(self) -> bool:
        return self._state.superseded

    @property
    def withheld(self) -> bool:
        """Without its catalogue, a log would show an empty shelf."""
        return not self._sync.is_member or self.superseded or not self._sync.has_catalogue

    @property
    def last_published(self) -> SignedShelf:
        return self._state.shelf

    @property
    def version(self) -> int:
        """The last that the tracker granted to this copy."""
        return self._state.record.version

    @property
    def record(self) -> ShelfRecord | None:
        """The tracker's, if it has been heard during this run."""
        return self._sync.shelf_record

    @property
    def changed(self) -> bool:
        state = self._state
        return state.changes != self._changes or state.shelf != self._signed_shelf(
            state.shelf.version
        )

    async def close(self) -> None:
        await self._carriers.close()

    async def report(self) -> None:
        """Send the shelf to its carriers, and tell the tracker that it is the latest."""
        sync = self._sync
        if not (sync.online and sync.last_reply and sync.last_reply.slices):
            return
        async with self._reporting:
            have = Have(0)
            if self._signer.same_for_all and not self.withheld:
                version, signed = self._signer.shelf(self._me)
                saved = self._store.state.get("publication", Publication())
                # A version that could not be reserved may be signed again, for other contents.
                if version <= max(saved.reserved, self._state.record.version):
                    have = Have(version, self._signer.is_empty)
                    # Carriers drop a shelf for which a restored tracker cannot yet vouch.
                    if sync.is_listening and not sync.latest:
                        self._carriers.forget_deposits()
                    if not have.empty or self._state.record.version or self._carriers.started:
                        self._carriers.send(signed)
            if have.version != sync.latest and sync.is_listening:
                await self._carriers.head_start()
                with suppress(Unreachable):  # The next announcement shows that it is missing.
                    await self._tracker.ask(have)
                    sync.latest = have.version

    async def reserve_versions(self) -> None:
        self._state = replace(self._state, reserved=self._state.reserved + RESERVED_VERSIONS)
        await self._save()

    def review(self) -> None:
        """Compare the tracker's record of this member's shelf with this copy's own."""
        state, record = self._state, self._sync.shelf_record
        if record is None or (record.version, record.token) == _claimed(state.record):
            return
        if self._claiming and self._claiming.record == record:
            self._state = self._claiming
            self._signer.restart(record.version, self._state.shelf, record.version)
        elif record.token in state.unanswered:  # The answer was lost. What it stood for is unknown.
            reserved = max(state.reserved, record.version + RESERVED_VERSIONS)
            self._state = replace(state, record=record, changes=-1, reserved=reserved)
        elif record.version >= state.record.version:
            self._supersede()

    async def publish(self, redial: bool) -> PublishResult:
        """Now, for a command that will say how far it got. The tracker may be back by now."""
        async with self._lock:
            if redial and self._sync.problem and self._sync.is_member:
                await self._sync.announce()
            result = await self._publish(claim=True)
        return replace(result, carriers=await self._carriers.reached())

    async def publish_if_due(self) -> None:
        """A search changes the shelf at every probe, and each claim costs the tracker a write."""
        async with self._lock:
            await self._publish(claim=self._clock() >= self._next_claim)

    async def withdraw(self) -> None:
        """Have the shelf overwritten now, rather than when its holders hear of a revocation."""
        async with self._lock:
            deposit = Deposit(self._signer.empty_shelf())
            self._carriers.send(deposit.shelf)
            keepers = self._sync.keepers
            await asyncio.gather(*(self._send(keeper, deposit) for keeper in keepers))
            await asyncio.gather(*(self.deposit_profile(keeper, True) for keeper in keepers))
            await self._carriers.reached()

    async def current_shelf(self) -> SignedShelf | None:
        """The shelf that another copy has published, if a keeper has it."""
        record = self._sync.shelf_record or ShelfRecord()
        kept = await asyncio.gather(*map(self._kept_by, self._sync.keepers))
        current = [it for it in kept if it and it.version >= record.version]
        return max(current, key=lambda it: it.version, default=None)

    async def take_over(self, replacing: ShelfRecord | None) -> None:
        """Make this the copy that publishes, unless the record is no longer `replacing`."""
        async with self._lock:
            state, record = self._state, replacing or self._state.record
            reserved = max(state.reserved, record.version, self._latest_kept) + RESERVED_VERSIONS
            state = replace(state, record=record, changes=-1, reserved=reserved, superseded=False)
            await self._store.save(publication=state)
            self._state, self._sync.superseded = state, False
            self._signer.restart(record.version, None, reserved - RESERVED_VERSIONS)
            self.review()

    @property
    def _changes(self) -> int:
        return self._store.state.get("changes", 0)

    @property
    def _recorded(self) -> bool:
        """A tracker that has been restored has an earlier record, or doubts the one it has."""
        record = self._sync.shelf_record
        return record == self._state.record and not (self.changed or self.withheld)

    def _signed_shelf(self, version: int) -> SignedShelf:
        log = self._store.log
        return SignedShelf.of(version, log.shelf(), log.catalogue)

    async def _publish(self, claim: bool) -> PublishResult:
        sync, refusals = self._sync, []
        if sync.online:
            if claim and not (self._recorded or self.withheld or sync.problem):
                await self._claim()
            # A version that could not be reserved may be signed again, for other contents.
            reserved = await self._save() or not self.changed
            await self.report()
            if reserved and not self.withheld:
                refusals = await asyncio.gather(*map(self._deposit_both, sync.keepers))
                await self._save()
        online = {keeper.key for keeper in sync.keepers}
        if not online <= (known := self._store.state.get("keepers", set())):
            with suppress(StorageError):  # The tracker lists only those online.
                await self._store.save(keepers=known | online)
        return PublishResult(
            recorded=self._recorded,
            keepers=len((known | online) - sync.revoked),
            reached=refusals.count(None),
            refusal=next((it for it in refusals if it not in (None, "away")), None),
        )

    async def _claim(self) -> None:
        state, theirs = self._state, self._sync.shelf_record
        if theirs is None or self._sync.last_reply is None:
            return
        self._next_claim = self._clock() + self._sync.last_reply.interval
        if not self.changed:
            await self._sync.announce(ShelfClaim(*_claimed(state.record), theirs.token))
            return
        version = (max(state.reserved, self._signer.last_version) // GENERATION + 1) * GENERATION
        record = ShelfRecord(version, secrets.token_bytes(16))
        self._claiming = Publication(
            record, self._signed_shelf(version), self._changes, reserved=version + RESERVED_VERSIONS
        )
        # Saved first, or a kill would leave this copy taking its own claim for another's.
        unanswered = (*state.unanswered, record.token)[-UNANSWERED_CLAIMS:]
        self._state = replace(state, unanswered=unanswered)
        if await self._save():
            await self._sync.announce(ShelfClaim(version, record.token, theirs.token))

    async def _deposit_both(self, keeper: Contact) -> str | None:
        return await self._deposit(keeper) or await self.deposit_profile(keeper, False)

    async def _deposit(self, keeper: Contact) -> str | None:
        """None if the keeper has the shelf, and otherwise why not."""
        version, signed = self._signer.shelf(keeper.key)
        # A keeper holds a shelf as long as the membership that came with it, so renew both.
        deposit = version, self._sync.last_reply.membership if self._sync.last_reply else b""
        if self._deposited.get(keeper.key) == deposit:
            return None
        refusal = await self._send(keeper, Deposit(signed))
        if refusal is None:
            self._deposited[keeper.key] = deposit
        elif refusal == Cause.STALE and (kept := await self._kept_by(keeper)):
            ours = self._signed_shelf(kept.version)
            # Only this member's own signature is believed, or a keeper could silence anyone.
            if kept == ours:
                self._deposited[keeper.key], refusal = deposit, None
            elif kept.version // GENERATION == self._state.record.version // GENERATION:
                # This copy may have signed it before a kill. A new claim settles whose it was.
                self._state, self._next_claim = replace(self._state, changes=-1), 0
            elif kept.version >= version:
                self._supersede()
        return refusal

    async def _send(self, keeper: Contact, deposit: Deposit) -> str | None:
        try:
            await self._request(keeper, deposit)
        except RemoteRefusal as refused:
            return refused.reason
        except (ProtocolError, Unreachable):
            return "away"
        return None

    async def _kept_by(self, keeper: Contact) -> SignedShelf | None:
        with suppress(ProtocolError, Unreachable):
            [signed] = kept_of(await self._request(keeper, AskKeptShelves([(self._me, 0)])), 1)
            if signed:
                kept = self._verifier.open(signed, self._me, SignedShelf)
                self._latest_kept = max(self._latest_kept, kept.version)
                return kept
        return None

    def _supersede(self) -> None:
        self._state, self._sync.superseded = replace(self._state, superseded=True), True

    async def _save(self) -> bool:
        if self._state != self._store.state.get("publication"):
            try:
                await self._store.save(publication=self._state)
            except StorageError:
                return False
        return True


def _claimed(record: ShelfRecord) -> tuple[int, bytes]:
    return record.version, record.token
