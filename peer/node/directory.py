"""Whom this peer can ask: uniform samples from the tracker, remembered for when it is away."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from random import Random

import msgspec
from msgspec.structs import replace

from peer import limits
from peer.bounded import LRU
from peer.errors import Unreachable
from peer.node.tracker_client import TrackerClient
from peer.node.tracker_sync import TrackerSync
from peer.protocol.messages import AskSample, Locate
from peer.protocol.statements import Contact, Sample

BATCH = 64
# A member who joins can be drawn this soon.
BATCH_SECONDS = 5


class LazySample:
    """Independent uniform draws from a whole swarm, of which only a sample has been fetched.

    Picture the swarm in a random order. Draw places in it, and look up who stands at a place
    only when it first comes up, by taking the sample's next unused member.
    """

    def __init__(self, sample: Sample, expires: float) -> None:
        self.expires = expires
        self._population = sample.population
        self._unused = list(sample.contacts)
        self._places: dict[int, Contact] = {}

    def draw(self, count: int, rng: Random) -> list[Contact] | None:
        """None when the sample has run out."""
        places = rng.sample(range(self._population), min(count, self._population))
        new = [place for place in places if place not in self._places]
        if len(new) > len(self._unused):
            return None
        self._places.update((place, self._unused.pop()) for place in new)
        return [self._places[place] for place in places]


class Directory:
    def __init__(
        self, tracker: TrackerClient, sync: TrackerSync, rng: Random, clock: Callable[[], float]
    ) -> None:
        self._tracker = tracker
        self._sync = sync
        self._rng = rng
        self._clock = clock
        self._known: LRU[bytes, Contact] = LRU(limits.CONTACTS)
        self._fresh: set[bytes] = set()  # Found online since the last `refresh`.
        self._sample: LazySample | None = None

    def __len__(self) -> int:
        return len(self._known)

    def save(self) -> bytes:
        return msgspec.msgpack.encode(list(self._known.values()))

    def restore(self, saved: bytes) -> None:
        for contact in msgspec.msgpack.decode(saved, type=list[Contact]):
            self._known.put(contact.key, contact)

    def refresh(self) -> None:
        """Members may have come, moved or changed their shelves, so look each up again."""
        self._sample = None
        self._fresh.clear()

    def mark_stale(self, member: bytes) -> None:
        """It may have moved or gone, so look it up before asking it again."""
        self._fresh.discard(member)

    async def strangers(self, count: int, for_shelves: bool = False) -> list[Contact]:
        """Offline members are drawn too, if there is anyone to speak for them.

        A sample that is `for_shelves` is always new, so that it has their latest versions.
        """
        sync, drawn = self._sync, None
        if self._sample and self._clock() < self._sample.expires and not for_shelves:
            drawn = self._sample.draw(count, self._rng)
        if drawn is None and not sync.tracker_recovering:
            with suppress(Unreachable):
                if for_shelves:
                    carried = bool(sync.keepers or (sync.last_reply and sync.last_reply.carriers))
                    return (await self._learn(AskSample(count, carried))).contacts
                sample = await self._learn(AskSample(max(count, BATCH), bool(sync.keepers)))
                self._sample = LazySample(sample, self._clock() + BATCH_SECONDS)
                drawn = self._sample.draw(count, self._rng)
        if drawn is None:
            remembered = self._rng.sample(list(self._known), min(count, len(self._known)))
            if sync.tracker_recovering:
                return await self.locate(remembered, for_shelves)
            return list(map(self._recall, remembered))
        return drawn

    async def latest(self, count: int) -> list[Contact]:
        """Those whose shelves changed last. Only the tracker knows."""
        with suppress(Unreachable):
            return (await self._learn(AskSample(count, offline_too=True, latest=True))).contacts
        return []

    async def locate(self, members: Sequence[bytes], for_shelves: bool = False) -> list[Contact]:
        unsure = [
            key for key in members if for_shelves or not (key in self._known and key in self._fresh)
        ]
        located = {}
        if self._sync.tracker_recovering:  # It lacks most addresses, but has the versions.
            versions = await self.versions(unsure)
            located = {key: replace(self._recall(key), version=versions[key]) for key in unsure}
        elif unsure:
            with suppress(Unreachable):
                located = {it.key: it for it in (await self._learn(Locate(unsure))).contacts}
        return [located.get(key) or self._recall(key) for key in members]

    async def versions(self, members: Sequence[bytes]) -> dict[bytes, int]:
        """Each one's current shelf version or, with the tracker away, the last that was heard."""
        versions = {key: self._known[key].version if key in self._known else 0 for key in members}
        with suppress(Unreachable):
            for start in range(0, len(members), limits.ASKS_PER_STEP):
                locate = Locate(list(members[start : start + limits.ASKS_PER_STEP]), brief=True)
                for contact in (await self._tracker.statement(locate, Sample)).contacts:
                    versions[contact.key] = contact.version
                    if known := self._known.get(contact.key):
                        self._known[contact.key] = replace(known, version=contact.version)
        return versions

    def _recall(self, member: bytes) -> Contact:
        """Its shelf may have changed since, so what was the latest version no longer counts."""
        return replace(self._known.use(member) or Contact(member), latest=0, empty=False)

    async def _learn(self, question: AskSample | Locate) -> Sample:
        sample = await self._tracker.statement(question, Sample)
        for contact in sample.contacts:
            if contact.certificate:
                self._fresh.add(contact.key)
            else:
                self.mark_stale(contact.key)
            # An offline member's last address is worth more than none, should the tracker go away.
            known = contact if contact.certificate else self._known.get(contact.key, contact)
            if known.version != contact.version:
                known = replace(known, version=contact.version)
            self._known.put(contact.key, known)
        return sample
