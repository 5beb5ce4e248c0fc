"""Carries out a strategy's asks. Whatever goes wrong, the strategy just sees an empty answer."""

import asyncio
from collections.abc import Mapping

import msgspec

from peer import limits
from peer.bounded import LRU
from peer.errors import Cause, ProtocolError, Unreachable
from peer.events import Observer, ProtocolErrorEvent, Received
from peer.node.directory import Directory
from peer.node.tracker_sync import TrackerSync
from peer.protocol.identity import Verifier
from peer.protocol.link import data_of
from peer.protocol.messages import AskKeptShelves, AskShelf, AskTip, Done, KeptShelves
from peer.protocol.statements import UNKNOWN_VERSION, Contact, SignedShelf, Tip
from peer.ratings import RatingLog
from peer.shelf import Member, Shelf
from peer.strategies import Answer, Ask
from peer.transport.client import Request

ASK_TIP = AskTip()


class PeerClient:
    def __init__(
        self,
        request: Request,
        directory: Directory,
        sync: TrackerSync,
        log: RatingLog,
        verifier: Verifier,
        observe: Observer,
    ) -> None:
        self.recalled = 0  # Answers that came from memory, because no keeper could be asked.
        self._request = request
        self._directory = directory
        self._sync = sync
        self._log = log
        self._verifier = verifier
        self._observe = observe
        # The newest version seen. Only the number outlives a restart, to keep older ones out.
        self._shelves: LRU[Member, tuple[int, Shelf | None]] = LRU(limits.SHELVES_CACHED)
        # For a shelf that named products which the catalogue lacked, the catalogue's size then.
        self._cut_short: LRU[Member, int] = LRU(limits.SHELVES_CACHED)

    def save(self) -> bytes:
        return msgspec.msgpack.encode({key: held[0] for key, held in self._shelves.items()})

    def restore(self, saved: bytes) -> None:
        for member, version in msgspec.msgpack.decode(saved, type=dict[bytes, int]).items():
            self._shelves.put(member, (version, None))

    def forget_shelves(self) -> None:
        """They were read against another catalogue."""
        for member, (version, _) in self._shelves.items():
            self._shelves[member] = version, None

    async def outdated(self, held: Mapping[Member, Shelf]) -> list[Member]:
        """Those of these members who have replaced this shelf since, by the tracker's word."""
        current = await self._directory.versions(list(held))
        return [member for member, shelf in held.items() if shelf.version < current[member]]

    def misread(self, held: Mapping[Member, Shelf]) -> list[Member]:
        """Those whose shelves would read differently now that the catalogue has changed."""
        size, merged = self._log.catalogue.size, self._log.catalogue.duplicates.keys()
        return [
            member
            for member, shelf in held.items()
            if self._cut_short.get(member, size) < size
            or (merged and not merged.isdisjoint(shelf.products))
        ]

    async def ask(self, ask: Ask) -> list[Answer]:
        contacts = await self._directory.locate(ask.members[: limits.ASKS_PER_STEP])
        if ask.strangers:
            drawn = await self._directory.strangers(min(ask.strangers, limits.ASKS_PER_STEP))
            contacts += [contact for contact in drawn if contact.key not in ask.members]
        contacts = [contact for contact in contacts if contact.key not in self._sync.revoked]
        asking = [self.ask_one(contact, ask.what) for contact in contacts]
        heard = [await asking[0]] if len(asking) == 1 else await asyncio.gather(*asking)
        answers = [answer for answer in heard if answer is not None]
        if away := [it.key for it, answer in zip(contacts, heard, strict=True) if answer is None]:
            kept, heard_from = await self._ask_keepers(away)
            for member in away:
                self._directory.mark_stale(member)
                shelf = kept.get(member)
                self.recalled += shelf is not None and not heard_from
                tip = self._tip_from(shelf) if shelf and ask.what == "tip" else None
                answers.append(Answer(member, tip, shelf if ask.what == "shelf" else None))
        # The news of a revocation may have come while its member was answering.
        return [answer for answer in answers if answer.member not in self._sync.revoked]

    async def ask_one(self, contact: Contact, what: str) -> Answer | None:
        """None if the member is away, or if an outdated copy of its home answers for it."""
        member = contact.key
        least = 0 if contact.version == UNKNOWN_VERSION else contact.version
        try:
            if what == "tip":
                signed = data_of(await self._request(contact, ASK_TIP))
                self._observe(Received(member, signed))
                tip = self._verifier.open(signed, member, Tip)
                if tip.version < least:
                    return None
                return Answer(member, tip=tip.read(self._log.catalogue))
            version, held = self._held(member)
            reply = await self._request(contact, AskShelf(version))
            if not isinstance(reply, Done):
                held = self._accept(member, data_of(reply))
            return None if held and held.version < least else Answer(member, shelf=held)
        except ProtocolError as rejected:
            self._observe(ProtocolErrorEvent(rejected.cause, member))
            return None if rejected.cause is Cause.TIMEOUT else Answer(member)
        except Unreachable:
            return None

    def _tip_from(self, shelf: Shelf) -> int | None:
        """An author who was here would vary its tip, so do not give the same one for ever."""
        return next(filter(self._log.is_open, shelf.likes.tolist()), shelf.tip)

    def _held(self, member: Member) -> tuple[int, Shelf | None]:
        version, shelf = self._shelves.use(member) or (0, None)
        return (version, shelf) if shelf else (0, None)

    def _accept(self, member: Member, signed: bytes) -> Shelf:
        self._observe(Received(member, signed))
        statement = self._verifier.open(signed, member, SignedShelf)
        if statement.version < self._shelves.get(member, (0, None))[0]:
            raise ProtocolError(Cause.STALE)
        shelf = statement.shelf(self._log.catalogue)
        self._shelves.put(member, (statement.version, shelf))
        self._cut_short.pop(member, None)
        if shelf.likes.nbytes + shelf.misses.nbytes < len(statement.likes + statement.misses):
            self._cut_short.put(member, self._log.catalogue.size)
        return shelf

    async def _ask_keepers(self, members: list[Member]) -> tuple[dict[Member, Shelf | None], bool]:
        """Their shelves, and whether any keeper replied.

        This peer names the members, so a keeper can withhold a voice but never add one.
        """
        if not self._sync.keepers:
            return {}, False
        asking = asyncio.gather(
            *(
                self._ask_keeper(keeper, members[start : start + limits.SHELVES_PER_BATCH])
                for keeper in self._sync.keepers
                for start in range(0, len(members), limits.SHELVES_PER_BATCH)
            )
        )
        # Asked afresh, because a keeper that has been away serves shelves that were withdrawn.
        current, replied = await asyncio.gather(self._directory.versions(members), asking)
        held = {member: self._held(member) for member in members}
        kept = {key: shelf for key, (version, shelf) in held.items() if version >= current[key]}
        return kept, any(replied)

    async def _ask_keeper(self, keeper: Contact, members: list[Member]) -> bool:
        try:
            wanted = [(member, self._held(member)[0]) for member in members]
            reply = await self._request(keeper, AskKeptShelves(wanted))
            if not isinstance(reply, KeptShelves) or len(reply.shelves) != len(members):
                raise ProtocolError(Cause.MALFORMED, "not the reply expected")
        except ProtocolError as rejected:
            self._observe(ProtocolErrorEvent(rejected.cause, keeper.key))
            return False
        except Unreachable:
            return False
        for member, signed in zip(members, reply.shelves, strict=True):
            try:
                if signed is not None:
                    self._accept(member, signed)
            except ProtocolError as rejected:
                if rejected.cause is not Cause.STALE:  # An honest keeper can be behind.
                    self._observe(ProtocolErrorEvent(rejected.cause, keeper.key))
        return True
