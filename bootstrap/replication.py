"""Keeps one member table across the trackers that share a store.

Each replica publishes numbered updates about the members who announce to it. These are not
stored: after a gap in the numbers, the two sides resync by sending all their members again.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Self

from msgspec import Struct, msgpack
from msgspec.structs import replace

from bootstrap import limits
from bootstrap.members import THIS_REPLICA, LiveEntry
from bootstrap.reachability import ExpiryQueue
from bootstrap.store.base import Bus, MemberRecord, Subscriptions
from bootstrap.tracker import Tracker
from peer.storage.database import StorageError
from peer.tasks import Tasks, wait_for_event

logger = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 0.5
# Together, 20,000 members a second at most: the server drops a subscriber that falls behind.
ENTRIES_PER_UPDATE = 1000
PAUSE_SECONDS = 0.05


class MemberUpdate(Struct, array_like=True):
    sender: bytes
    number: int
    epoch: bytes
    # Without a record the member has expired, and without an entry it is not online here.
    entries: list[tuple[bytes, MemberRecord | None, LiveEntry | None]]
    resync_wanted: set[bytes]  # These replicas are to send all their members again.
    resync_done: set[bytes]  # These have now been sent all of the sender's.
    last: bool = False


@dataclass
class ReplicaState:
    """What is known of another replica."""

    unconfirmed: set[bytes]  # Those who were online there before a gap.
    number: int = 0
    silence: float = 0
    synced: bool = False


class Replicator:
    def __init__(self, tracker: Tracker, bus: Bus) -> None:
        self.others: dict[bytes, ReplicaState] = {}
        self._id = tracker.relay.replica_id
        # Replicas of other releases use this name too.
        self._channel = b"roster:" + tracker.admin.identity.swarm.hex().encode()
        self._tracker = tracker
        self._members = tracker.members
        self._bus = bus
        self._number = 0
        self._subscribers = 0  # How many received the last update, this replica among them.
        self._echoed_at = 0.0  # When it last received an update of its own.
        self._store_down_at = time.monotonic()  # Or when it started.
        self._changed: set[bytes] = set()
        self._resync_wanted: set[bytes] = set()
        self._resyncing: set[bytes] = set()
        self._orphans = ExpiryQueue()  # Members of replicas that were lost.
        self._reload_due = asyncio.Event()
        self._publish_due = asyncio.Event()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[Self]:
        """Loads the members, and waits so that the first sample is already from the whole swarm."""
        async with AsyncExitStack() as stack:
            tasks = Tasks()
            stack.push_async_callback(self._publish_last)
            stack.push_async_callback(tasks.close)
            self._members.watchers.append(self._on_change)
            # Subscribing comes before loading, so that no join falls between the two.
            guarded = self._tracker.health.attempt("receiving from other replicas")
            forwarded = partial(self._tracker.relay.on_message, tasks)
            handlers: Subscriptions = {self._channel: self._on_message, self._id: forwarded}
            handlers = {channel: guarded(handle) for channel, handle in handlers.items()}
            await stack.enter_async_context(self._bus.subscribed(handlers))
            tasks.start(self._keep_publishing())
            await self._members.load()
            tasks.start(self._keep_reloading())
            await self._until_synced()
            yield self

    def _on_change(self, key: bytes) -> None:
        self._changed.add(key)
        self._publish_due.set()

    async def _until_synced(self) -> None:
        # A subscriber that never publishes is a dead replica whose socket the server still holds.
        give_up = time.monotonic() + limits.REPLICA_SILENCE_SECONDS
        while True:
            all_known = len(self.others) + 1 >= self._subscribers > 0 or time.monotonic() > give_up
            if all_known and all(other.synced for other in self.others.values()):
                return
            await asyncio.sleep(PAUSE_SECONDS / 5)

    async def _keep_publishing(self) -> None:
        while True:
            self._publish_due.clear()
            with self._tracker.health.attempt("publishing to other replicas"):
                await self._publish()
            self._check_echo()
            await asyncio.sleep(PAUSE_SECONDS)
            if not self._changed:
                await wait_for_event(self._publish_due, HEARTBEAT_SECONDS)

    async def _keep_reloading(self) -> None:
        """An update that never came may have told of a join or an expiry."""
        while await self._reload_due.wait():
            self._reload_due.clear()
            loaded = False
            with self._tracker.health.attempt("reloading members"), suppress(StorageError):
                await self._members.load()
                loaded = True
            if not loaded:
                self._reload_due.set()
            await asyncio.sleep(HEARTBEAT_SECONDS)

    async def _publish(self, last: bool = False) -> None:
        self._number += 1
        members, epoch = self._members, self._members.versions.epoch
        keys = [self._changed.pop() for _ in range(min(len(self._changed), ENTRIES_PER_UPDATE))]
        entries = [(it, members.records.get(it), members.entry_at(it, THIS_REPLICA)) for it in keys]
        wanted, self._resync_wanted = self._resync_wanted, set()
        update = MemberUpdate(self._id, self._number, epoch, entries, wanted, set(), last)
        if not self._changed:
            update.resync_done, self._resyncing = self._resyncing, set()
        with suppress(StorageError):  # The others will see the gap.
            self._subscribers = await self._bus.publish(self._channel, msgpack.encode(update))

    async def _publish_last(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(HEARTBEAT_SECONDS):
                await self._publish(last=True)

    def _on_message(self, message: bytes) -> None:
        update = msgpack.decode(message, type=MemberUpdate)
        if (sender := update.sender) == self._id:
            self._count_silence()
            return
        other = self.others.get(sender)
        if other is None or update.number != other.number + 1:
            other = self._start_over(sender)
        other.silence = 0
        # Across a restore, only the store can say whose record is right.
        trusted = update.epoch == self._members.versions.epoch
        if update.entries and not trusted:
            self._reload_due.set()
        for key, member, entry in update.entries:
            other.unconfirmed.discard(key)
            self._apply(sender, key, member if trusted else self._members.records.get(key), entry)
        other.number = update.number  # Last, so that a failure above counts as a gap.
        if self._id in update.resync_wanted:
            self._resync(sender)
        if self._id in update.resync_done:
            for key in other.unconfirmed:
                self._members.set_offline(key, sender)
            other.synced, other.unconfirmed = True, set()
        if update.last:
            self._drop(sender, "has stopped")

    def _start_over(self, sender: bytes) -> ReplicaState:
        if sender in self.others:
            self._reload_due.set()
        else:
            logger.info("Sharing the swarm with replica %s", sender.hex())
        other = self.others[sender] = ReplicaState(self._members.online_at(sender))
        self._resync_wanted.add(sender)
        self._resync(sender)
        return other

    def _resync(self, replica: bytes) -> None:
        self._resyncing.add(replica)
        self._changed |= self._members.online_at(THIS_REPLICA)
        self._publish_due.set()

    def _apply(
        self, sender: bytes, key: bytes, member: MemberRecord | None, entry: LiveEntry | None
    ) -> None:
        held = self._members.live.get(key)
        if member is None:
            self._members.remove(key)
        elif not self._members.put(member) or entry is None:
            self._members.set_offline(key, sender)
        elif (
            held is None
            or held.replica == sender
            or (entry.timestamp, sender) > (held.timestamp, held.replica or self._id)
        ):
            self._members.set_online(replace(entry, replica=sender))

    def _check_echo(self) -> None:
        """While the store works, a replica that does not get its own updates is cut off."""
        now, health = time.monotonic(), self._tracker.health
        if health.store_down:
            self._store_down_at = now
        silence = now - max(self._echoed_at, self._store_down_at)
        health.report("the store's channels", working=silence < limits.REPLICA_SILENCE_SECONDS)

    def _count_silence(self) -> None:
        """Time passes only while this replica gets its own updates, so an outage evicts nobody."""
        now = time.monotonic()
        passed, self._echoed_at = min(now - self._echoed_at, 2 * HEARTBEAT_SECONDS), now
        for replica, other in list(self.others.items()):
            other.silence += passed
            if other.silence > limits.REPLICA_SILENCE_SECONDS:
                self._reload_due.set()
                self._drop(replica, "has gone silent")
        for key in self._orphans.pop_expired(self._tracker.clock()):
            entry = self._members.live.get(key)
            if entry and entry.replica != THIS_REPLICA and entry.replica not in self.others:
                self._members.set_offline(key, entry.replica)

    def _drop(self, replica: bytes, why: str) -> None:
        """Its members who can be dialled are still there, and get time to announce elsewhere."""
        logger.info("Replica %s %s", replica.hex(), why)
        del self.others[replica]
        due = self._tracker.clock() + self._tracker.session_ttl
        for key in self._members.online_at(replica):
            if self._members.live[key].contact.address:
                self._orphans.set(key, due)
            else:
                self._members.set_offline(key, replica)
