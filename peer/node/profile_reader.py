"""Reads members' names from the tracker, and their profiles from keepers or from themselves."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from peer import limits
from peer.bounded import LRU
from peer.errors import Cause, ProtocolError, Unreachable
from peer.events import Observer, ProtocolErrorEvent
from peer.node.directory import Directory
from peer.node.tracker_client import TrackerClient
from peer.node.tracker_sync import TrackerSync
from peer.profile import Profile, one_line
from peer.protocol.identity import Verifier
from peer.protocol.link import kept_of
from peer.protocol.messages import AskNames, AskProfiles, Data
from peer.protocol.profile import SignedProfile
from peer.protocol.statements import Contact, Names, content_digest
from peer.shelf import Member
from peer.storage.database import StorageError
from peer.storage.rating_store import RatingStore
from peer.transport.client import Request

# Each member's latest profile, and the digest of its signed bytes.
Held = dict[Member, tuple[SignedProfile, bytes]]


class ProfileReader:
    def __init__(
        self,
        store: RatingStore,
        sync: TrackerSync,
        tracker: TrackerClient,
        directory: Directory,
        request: Request,
        verifier: Verifier,
        observe: Observer,
    ) -> None:
        self._store = store
        self._sync = sync
        self._tracker = tracker
        self._directory = directory
        self._request = request
        self._verifier = verifier
        self._observe = observe
        self._names = store.state.get("names", b"")
        self._cache: LRU[Member, tuple[SignedProfile, bytes]] = LRU(limits.PROFILES_CACHED)

    async def names(self) -> dict[Member, str]:
        """Of those who show one. With the tracker away, as they were when last heard."""
        reply = self._sync.last_reply
        if reply and reply.name is not None:  # An earlier release would count it as malformed.
            with suppress(Unreachable, StorageError):
                answer = await self._tracker.ask(AskNames(content_digest(self._names)))
                if isinstance(answer, Data) and self._tracker.open(answer.data, Names):
                    self._names = answer.data
                    await self._store.save(names=answer.data)
        listed = self._tracker.open(self._names, Names).names if self._names else []
        return {key: one_line(name) for key, name in listed if key not in self._sync.revoked}

    async def read(self, members: Sequence[Member]) -> dict[Member, Profile]:
        """Those that can be had. None is used that is older than the tracker's record."""
        held = {key: it for key in members if (it := self._cache.use(key))}
        size = limits.PROFILES_PER_BATCH
        batches = [members[start : start + size] for start in range(0, len(members), size)]
        asking = (self._ask(it, batch, held) for it in self._sync.keepers for batch in batches)
        current, _ = await asyncio.gather(
            self._directory.versions(members), asyncio.gather(*asking)
        )

        def is_current(member: Member) -> bool:
            return member in held and held[member][0].version >= current[member]

        # With the tracker away, only its author can tell that a profile has been replaced.
        if unsure := [it for it in members if self._sync.problem or not is_current(it)]:
            authors = await self._directory.locate(unsure)
            await asyncio.gather(*(self._ask(it, [it.key], held) for it in authors))
            current |= await self._directory.versions(unsure)
        profiles = {}
        for member in filter(is_current, members):
            self._cache.put(member, held[member])
            try:
                profiles[member] = held[member][0].profile(self._store.log.catalogue)
            except ProtocolError as rejected:
                self._observe(ProtocolErrorEvent(rejected.cause, member))
        return {key: it for key, it in profiles.items() if key not in self._sync.revoked}

    async def _ask(self, holder: Contact, members: Sequence[Member], held: Held) -> None:
        wanted = [(it, held[it][1] if it in held else b"") for it in members]
        try:
            profiles = kept_of(await self._request(holder, AskProfiles(wanted)), len(wanted))
            for member, signed in zip(members, profiles, strict=True):
                if signed is not None:
                    if len(signed) > limits.PROFILE_BYTES:
                        raise ProtocolError(Cause.OVERSIZED)
                    statement = self._verifier.open(signed, member, SignedProfile)
                    if member not in held or statement.age >= held[member][0].age:
                        held[member] = statement, content_digest(signed)
        except ProtocolError as rejected:
            self._observe(ProtocolErrorEvent(rejected.cause, holder.key))
        except Unreachable:
            pass
