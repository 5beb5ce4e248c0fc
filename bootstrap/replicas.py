"""Keeps one roster across the trackers that share a store.

Each replica tells the others of the members who announce to it, in numbered bulletins. Nothing
of this is stored: after a gap in the numbers, the two sides tell each other everything again.
"""

import asyncio
import logging
import secrets
import time
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec import Struct, msgpack
from msgspec.structs import replace

from bootstrap import limits
from bootstrap.deadlines import Deadlines
from bootstrap.roster import HERE, Seat
from bootstrap.store import Bus, Enrolment
from bootstrap.tracker import Tracker
from peer.storage.database import StorageError
from peer.tasks import wait_for_event

logger = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 0.5
# Together, 20,000 members a second at most: the server drops a subscriber that falls behind.
ENTRIES_PER_BULLETIN = 1000
PAUSE_SECONDS = 0.05


class Bulletin(Struct, array_like=True):
    sender: bytes
    number: int
    epoch: bytes
    # Without an enrolment the member has expired, and without a seat it is not online here.
    entries: list[tuple[bytes, Enrolment | None, Seat | None]]
    wanted: set[bytes]  # These replicas are to tell everything again.
    retold: set[bytes]  # These have now been told everything again.
    last: bool = False


@dataclass
class Sibling:
    number: int
    silence: float = 0
    in_step: bool = False
    unconfirmed: set[bytes] = field(default_factory=set)  # Its seats from before a gap.


class Replicas:
    def __init__(self, tracker: Tracker, bus: Bus) -> None:
        self.id = secrets.token_bytes(8)
        self.channel = b"roster:" + tracker.admin.identity.swarm.hex().encode()
        self.siblings: dict[bytes, Sibling] = {}
        self._tracker = tracker
        self._roster = tracker.roster
        self._bus = bus
        self._number = 0
        self._listeners = 0  # How many received the last bulletin, this replica among them.
        self._echoed_at = 0.0
        self._last_excused = time.monotonic()  # When it started, or the store was last down.
        self._changed: set[bytes] = set()
        self._wanted: set[bytes] = set()
        self._retelling: set[bytes] = set()
        self._orphans = Deadlines()
        self._members_in_doubt = asyncio.Event()
        self._news = asyncio.Event()

    def note_change(self, key: bytes) -> None:
        self._changed.add(key)
        self._news.set()

    async def until_in_step(self) -> None:
        """So that the first sample is already from the whole swarm."""
        # A listener that never speaks is a dead replica whose socket the server still holds.
        given_up = time.monotonic() + limits.REPLICA_SILENCE_SECONDS
        while True:
            all_heard = len(self.siblings) + 1 >= self._listeners > 0 or time.monotonic() > given_up
            if all_heard and all(sibling.in_step for sibling in self.siblings.values()):
                return
            await asyncio.sleep(PAUSE_SECONDS / 5)

    async def tell(self) -> None:
        while True:
            self._news.clear()
            with self._tracker.health.attempt("telling other replicas"):
                await self._send()
            self._check_hearing()
            await asyncio.sleep(PAUSE_SECONDS)
            if not self._changed:
                await wait_for_event(self._news, HEARTBEAT_SECONDS)

    async def say_goodbye(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(HEARTBEAT_SECONDS):
                await self._send(last=True)

    async def reload_members(self) -> None:
        """A bulletin that never came may have told of a join or an expiry."""
        while await self._members_in_doubt.wait():
            self._members_in_doubt.clear()
            loaded = False
            with self._tracker.health.attempt("reloading members"), suppress(StorageError):
                await self._tracker.register.load()
                loaded = True
            if not loaded:
                self._members_in_doubt.set()
            await asyncio.sleep(HEARTBEAT_SECONDS)

    def hear(self, message: bytes) -> None:
        bulletin = msgpack.decode(message, type=Bulletin)
        sender = bulletin.sender
        if sender == self.id:
            self._count_silence()
            return
        sibling = self.siblings.get(sender)
        if sibling is None or bulletin.number != sibling.number + 1:
            sibling = self._start_over(sender, missed=sibling is not None)
        sibling.silence = 0
        # Across a restore, only the store can say whose record is right.
        trusted = bulletin.epoch == self._tracker.register.versions.epoch
        if bulletin.entries and not trusted:
            self._members_in_doubt.set()
        for key, enrolment, seat in bulletin.entries:
            sibling.unconfirmed.discard(key)
            self._apply(sender, key, enrolment if trusted else self._roster.members.get(key), seat)
        sibling.number = bulletin.number  # Last, so that a failure above counts as a gap.
        if self.id in bulletin.wanted:
            self._retell(sender)
        if self.id in bulletin.retold:
            for key in sibling.unconfirmed:
                self._unseat(key, sender)
            sibling.in_step, sibling.unconfirmed = True, set()
        if bulletin.last:
            self._lose(sender, "has stopped")

    async def _send(self, last: bool = False) -> None:
        self._number += 1
        keys = [self._changed.pop() for _ in range(min(len(self._changed), ENTRIES_PER_BULLETIN))]
        members, seats = self._roster.members, self._roster.seats
        entries = [
            (key, members.get(key), it if (it := seats.get(key)) and it.replica == HERE else None)
            for key in keys
        ]
        epoch = self._tracker.register.versions.epoch
        bulletin = Bulletin(self.id, self._number, epoch, entries, self._wanted, set(), last)
        self._wanted = set()
        if not self._changed:
            bulletin.retold, self._retelling = self._retelling, set()
        with suppress(StorageError):  # The others will see the gap.
            self._listeners = await self._bus.publish(self.channel, msgpack.encode(bulletin))

    def _start_over(self, sender: bytes, missed: bool) -> Sibling:
        unconfirmed = self._roster.seated_at(sender)
        sibling = self.siblings[sender] = Sibling(0, unconfirmed=unconfirmed)
        if missed:
            self._members_in_doubt.set()
        else:
            logger.info("Sharing the swarm with replica %s", sender.hex())
        self._wanted.add(sender)
        self._retell(sender)
        return sibling

    def _retell(self, asker: bytes) -> None:
        self._retelling.add(asker)
        self._changed |= self._roster.seated_at(HERE)
        self._news.set()

    def _apply(
        self, sender: bytes, key: bytes, enrolment: Enrolment | None, seat: Seat | None
    ) -> None:
        register, held = self._tracker.register, self._roster.seats.get(key)
        if enrolment is None:
            register.remove(key, "is no longer a member")
        elif not register.enrol(enrolment) or seat is None:
            self._unseat(key, sender)
        elif (
            held is None
            or held.replica == sender
            or (seat.turn, sender) > (held.turn, held.replica or self.id)
        ):
            self._roster.arrive(replace(seat, replica=sender))

    def _unseat(self, key: bytes, replica: bytes) -> None:
        if (seat := self._roster.seats.get(key)) and seat.replica == replica:
            self._roster.depart(key)

    def _check_hearing(self) -> None:
        """While the store works, a replica that does not hear itself is cut off from the rest."""
        now = time.monotonic()
        if self._tracker.store_trouble:
            self._last_excused = now
        heard = now - max(self._echoed_at, self._last_excused) < limits.REPLICA_SILENCE_SECONDS
        self._tracker.health.report("the store's channels", working=heard)

    def _count_silence(self) -> None:
        """Time passes only while this replica hears itself, so an outage evicts nobody."""
        now = time.monotonic()
        passed, self._echoed_at = min(now - self._echoed_at, 2 * HEARTBEAT_SECONDS), now
        for replica, sibling in list(self.siblings.items()):
            sibling.silence += passed
            if sibling.silence > limits.REPLICA_SILENCE_SECONDS:
                self._members_in_doubt.set()
                self._lose(replica, "has gone silent")
        for key in self._orphans.take_overdue(self._tracker.clock()):
            seat = self._roster.seats.get(key)
            if seat and seat.replica != HERE and seat.replica not in self.siblings:
                self._roster.depart(key)

    def _lose(self, replica: bytes, how: str) -> None:
        """Its members who can be dialled are still there, and get time to announce elsewhere."""
        logger.info("Replica %s %s", replica.hex(), how)
        del self.siblings[replica]
        due = self._tracker.clock() + self._tracker.patience
        for key in self._roster.seated_at(replica):
            if self._roster.seats[key].contact.address:
                self._orphans.set(key, due)
            else:
                self._roster.depart(key)
