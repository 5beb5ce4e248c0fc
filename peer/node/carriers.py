"""Gets shelves in batches from the members that carry them, and leaves this member's with them.

The tracker names a few carriers for each slice of the swarm's keys, so that authors and readers
meet at the same peers. This peer names the members that it wants, and checks each signature and
version. So a carrier can waste a wait, or withhold the shelf of a member who is away, and no more.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from random import Random

from peer import limits
from peer.errors import Cause, ProtocolError, RemoteRefusal, Unreachable
from peer.events import Observer, ProtocolErrorEvent
from peer.node.directory import Directory
from peer.node.shelf_store import ShelfStore
from peer.node.tracker_sync import TrackerSync
from peer.protocol.link import kept_of
from peer.protocol.messages import AskKeptShelves, Deposit
from peer.protocol.statements import UNKNOWN_VERSION, Carrier, Contact, slice_of
from peer.shelf import Member
from peer.tasks import StallTolerantTimeout, Tasks, gather
from peer.transport.client import Backoff, Request

# A carrier that has been of no use is passed over for this long, and longer each time.
REST_SECONDS = (30, 120, 600)
# While this many that the tracker did not name are resting, authors are asked instead.
SUBSTITUTES = 3
# For fewer shelves than this, another batch would save too little to be worth its round trip.
WORTH_A_BATCH = 8
# A carrier that takes longer is the last one asked, and another is asked first next time.
SLOW_SECONDS = 1.0
# An author waits this long for its carriers before it tells the tracker of a new version.
HEAD_START_SECONDS = 0.5

Asked = dict[Member, set[Member]]  # For each carrier that has replied, whom it was asked about.


class CarrierClient:
    def __init__(
        self,
        me: Member,
        request: Request,
        sync: TrackerSync,
        directory: Directory,
        shelves: ShelfStore,
        observe: Observer,
        clock: Callable[[], float],
    ) -> None:
        self._me = me
        self._request = request
        self._sync = sync
        self._directory = directory
        self._shelves = shelves
        self._observe = observe
        self._clock = clock
        self._resting = Backoff(clock, REST_SECONDS)
        self._substitutes: dict[Member, Contact] = {}
        self._turn = Random().getrandbits(16)  # Spreads readers over the carriers of a slice.
        self._caught_up_with: list[Carrier] = []

    def reset_backoff(self) -> None:
        self._resting.failures.clear()

    async def fetch(self, wanted: Sequence[Contact], asked: Asked) -> None:
        """Try for the latest shelves of these members: from one carrier, and perhaps a second."""
        by_slice: defaultdict[int, list[Contact]] = defaultdict(list)
        for contact in wanted:
            by_slice[slice_of(contact.key, self._sync.slices)].append(contact)
        await gather([self._fetch_slice(it, wanted, asked) for it in by_slice.values()])

    async def fetch_everywhere(
        self,
        oldest: Mapping[Member, int],
        asked: Asked,
        carried: Container[Member],
    ) -> None:
        """For authors who are away: ask the keepers and, for those `carried`, their carriers."""
        holders: dict[Member, tuple[Contact, dict[Member, int]]] = {}
        for member, version in oldest.items():
            named = self._others(member) if member in carried else []
            carriers = [it for it in named if it.key not in oldest]  # Or they are away too.
            for holder in (*self._sync.keepers, *carriers):
                if member not in asked.get(holder.key, ()):
                    holders.setdefault(holder.key, (holder, {}))[1][member] = version
        await gather([self._ask(*each, asked) for each in holders.values()])

    async def catch_up(self) -> None:
        """As a carrier, get from the others the shelves of members who are not here to deposit.

        With no keeper, those would be lost as carriers come and go.
        """
        sync, reply = self._sync, self._sync.last_reply
        named = sync.carriers_of(self._me)
        if not reply or sync.problem or sync.keepers or named == self._caught_up_with:
            return
        self._caught_up_with = named
        if sync.is_carrier and reply.members > reply.live:
            own, held = slice_of(self._me, sync.slices), self._shelves.usable_version
            lacking = {
                it.key: it.version
                for it in await self._directory.strangers(limits.ASKS_PER_STEP, for_shelves=True)
                if not it.certificate
                and slice_of(it.key, sync.slices) == own
                and held(it.key) < it.version < UNKNOWN_VERSION
            }
            await self.fetch_everywhere(lacking, {}, carried=lacking)

    def _others(self, author: Member) -> list[Contact]:
        named = self._sync.carriers_of(author)
        return [it.contact for it in named if it.contact.key != self._me]

    async def _fetch_slice(
        self, wanted: list[Contact], sampled: Sequence[Contact], asked: Asked
    ) -> None:
        held = self._shelves.usable_version
        for carrier in islice(self._candidates(wanted, sampled), 2):
            began = self._clock()
            honest = await self._ask(carrier, {it.key: it.version for it in wanted}, asked)
            lacking = [it for it in wanted if held(it.key) < it.latest]
            # An author who is online would have deposited, and one who is not may never have.
            due, missing = (sum(bool(it.certificate) for it in each) for each in (wanted, lacking))
            if not honest or missing >= max(WORTH_A_BATCH / 2, 0.75 * due):
                self._resting.add(carrier.key)
            elif not missing:
                self._resting.discard(carrier.key)
            if slow := self._clock() > began + SLOW_SECONDS:
                self._turn += 1
            if slow or carrier.key not in asked or missing < WORTH_A_BATCH:
                return
            wanted = lacking

    def _candidates(self, wanted: list[Contact], sampled: Sequence[Contact]) -> Iterator[Contact]:
        """Those named for this slice, then keepers, then any members, for what they have read."""
        named = self._others(wanted[0].key)
        turn = self._turn % len(named) if named else 0
        usual = {it.key: it for it in (*named[turn:], *named[:turn], *self._sync.keepers)}
        yield from (it for it in usual.values() if it.key not in self._resting)
        if len(wanted) < WORTH_A_BATCH:
            return
        substitutes = self._substitutes
        for key in [key for key in substitutes if self._resting.is_over(key)]:
            del substitutes[key]
        yield from [it for it in substitutes.values() if it.key not in self._resting]
        for contact in sampled:
            if len(substitutes) >= SUBSTITUTES:
                return
            if contact.address and contact.key not in usual and contact.key not in substitutes:
                self._resting.discard(contact.key)
                substitutes[contact.key] = contact
                yield contact

    async def _ask(self, carrier: Contact, oldest: Mapping[Member, int], asked: Asked) -> bool:
        """Says whether the carrier answered, and kept to the protocol."""
        held, size = self._shelves.usable_version, limits.SHELVES_PER_BATCH
        wanted = [(member, max(held(member), version - 1)) for member, version in oldest.items()]
        batches = [wanted[start : start + size] for start in range(0, len(wanted), size)]
        return all(await gather([self._ask_batch(carrier, batch, asked) for batch in batches]))

    async def _ask_batch(
        self, carrier: Contact, wanted: list[tuple[Member, int]], asked: Asked
    ) -> bool:
        try:
            shelves = kept_of(await self._request(carrier, AskKeptShelves(wanted)), len(wanted))
        except ProtocolError as rejected:
            self._observe(ProtocolErrorEvent(rejected.cause, carrier.key))
            return False
        except Unreachable:
            return False
        asked.setdefault(carrier.key, set()).update(member for member, _ in wanted)
        honest = True
        for (member, _), signed in zip(wanted, shelves, strict=True):
            try:
                if signed is None:
                    continue
                if len(signed) > limits.SHELF_BYTES:  # No honest peer passes one on.
                    raise ProtocolError(Cause.OVERSIZED)
                self._shelves.put(member, signed)
            except ProtocolError as rejected:
                if rejected.cause is not Cause.STALE:  # A newer one may have come meanwhile.
                    self._observe(ProtocolErrorEvent(rejected.cause, carrier.key))
                    honest = False
        return honest


class CarrierDeposits:
    """Keeps this member's carriers up to date. A slow one holds up no other."""

    def __init__(self, me: Member, request: Request, sync: TrackerSync) -> None:
        self._me = me
        self._request = request
        self._sync = sync
        self._signed = b""
        # By carrier: which run of its peer was given what, and with which membership.
        self._given: dict[Member, tuple[bytes, bytes, bytes]] = {}
        self._sending: dict[Member, asyncio.Task[None]] = {}
        self._slow: set[Member] = set()
        self._tasks = Tasks()

    @property
    def started(self) -> bool:
        return bool(self._signed)

    async def close(self) -> None:
        await self._tasks.close()

    def forget_deposits(self) -> None:
        self._given.clear()

    def send(self, signed: bytes) -> None:
        self._signed = signed
        due = self._due()
        self._given = {key: given for key, given in self._given.items() if key in due}
        for key, (_, deposit) in due.items():
            if self._given.get(key) != deposit and key not in self._sending:
                self._sending[key] = self._tasks.start(self._send(key))

    async def head_start(self) -> None:
        """Readers who heard of the version first would each dial the author for it."""
        if prompt := [task for key, task in self._sending.items() if key not in self._slow]:
            with suppress(TimeoutError), StallTolerantTimeout(HEAD_START_SECONDS):
                await asyncio.wait(prompt)
        self._slow = (self._slow | self._sending.keys()) & self._due().keys()

    async def reached(self) -> int:
        """How many other members carry the shelf, after a short wait for those being sent it."""
        if self._sending:
            await asyncio.wait(self._sending.values(), timeout=limits.DIAL_SECONDS)
        due = self._due().items()
        return sum(self._given.get(key) == it[1] for key, it in due if key != self._me)

    def _due(self) -> dict[Member, tuple[Contact, tuple[bytes, bytes, bytes]]]:
        sync = self._sync
        membership = sync.last_reply.membership if sync.last_reply else b""
        return {
            it.contact.key: (it.contact, (it.run, self._signed, membership))
            for it in sync.carriers_of(self._me)
        }

    async def _send(self, key: Member) -> None:
        began = time.monotonic()
        try:
            while (due := self._due().get(key)) and self._given.get(key) != due[1]:
                try:
                    await self._request(due[0], Deposit(self._signed))
                except RemoteRefusal as refused:
                    if refused.reason != Cause.STALE:  # It has a newer one, from another copy.
                        raise
                self._given[key] = due[1]
            if time.monotonic() < began + HEAD_START_SECONDS:
                self._slow.discard(key)
        except (ProtocolError, Unreachable):
            pass  # It is tried again after the next change or announcement.
        finally:
            del self._sending[key]
