"""Carries out a strategy's asks. Whatever goes wrong, the strategy just sees an empty answer.

A tip comes from the member itself. For a shelf, the tracker says which version is the latest, and
it comes from the first that has it: this peer's memory, a carrier, or its author.
"""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from peer import limits
from peer.errors import Cause, ProtocolError, Unreachable
from peer.events import Observer, ProtocolErrorEvent, Received
from peer.node.carriers import Asked, CarrierClient
from peer.node.directory import Directory
from peer.node.shelf_store import ShelfStore
from peer.node.tracker_sync import TrackerSync
from peer.protocol.identity import Verifier
from peer.protocol.link import data_of
from peer.protocol.messages import AskShelf, AskTip, Done
from peer.protocol.statements import UNKNOWN_VERSION, Contact, Tip
from peer.ratings import RatingLog
from peer.shelf import Member, Shelf
from peer.strategies import Answer, Ask
from peer.tasks import Tasks, gather
from peer.transport.client import Request

ASK_TIP = AskTip()
EMPTY = Shelf.of()


@dataclass(slots=True)
class AskState:
    """How far one ask has got."""

    what: str
    answers: dict[Member, Answer] = field(default_factory=dict)
    # For each member that is away, the oldest version of its shelf that can answer for it.
    oldest: dict[Member, int] = field(default_factory=dict)
    asked: Asked = field(default_factory=dict)


class PeerClient:
    def __init__(
        self,
        request: Request,
        directory: Directory,
        sync: TrackerSync,
        shelves: ShelfStore,
        carriers: CarrierClient,
        log: RatingLog,
        verifier: Verifier,
        observe: Observer,
    ) -> None:
        self.recalled = 0  # Answers that came from memory, because nobody could be asked.
        self._request = request
        self._directory = directory
        self._sync = sync
        self._shelves = shelves
        self._carriers = carriers
        self._log = log
        self._verifier = verifier
        self._observe = observe
        self._tasks = Tasks()

    async def close(self) -> None:
        await self._tasks.close()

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
            if ((it := self._shelves.held.get(member)) and it.cut_short not in (None, size))
            or (merged and not merged.isdisjoint(shelf.products))
        ]

    def held(self) -> list[Shelf]:
        """The shelves deposited or asked for last. Reading all of a keeper's would stall it."""
        revoked = self._sync.revoked
        members = [
            key for key, it in self._shelves.held.items() if it.signed and key not in revoked
        ]
        return [shelf for shelf in map(self._held, members[-limits.SHELVES_CACHED :]) if shelf]

    async def ask(self, ask: Ask, deadline: float | None = None) -> list[Answer]:
        """At the `deadline`, by `time.monotonic`, it makes do with the answers that have come."""
        contacts, state = await self._choose(ask), AskState(ask.what)
        asking = self._ask_all(contacts, state, use_carriers=ask.what == "shelf")
        if deadline is None:
            await asking
        else:  # It is not cancelled, so that those who are silent are passed over next time.
            await asyncio.wait([self._tasks.start(asking)], timeout=deadline - time.monotonic())
        # The news of a revocation may have come while its member was answering.
        members = [it.key for it in contacts if it.key not in self._sync.revoked]
        return [state.answers.get(it) or self._answer_for_absent(it, state) for it in members]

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
            reply = await self._request(contact, AskShelf(self._shelves.usable_version(member)))
            if isinstance(reply, Done):
                shelf = self._held(member)
            else:
                self._observe(Received(member, signed := data_of(reply)))
                shelf = self._shelves.read(self._shelves.put(member, signed), self._log.catalogue)
            return None if shelf and shelf.version < least else Answer(member, shelf=shelf)
        except ProtocolError as rejected:
            self._observe(ProtocolErrorEvent(rejected.cause, member))
            return None if rejected.cause is Cause.TIMEOUT else Answer(member)
        except Unreachable:
            return None

    async def _choose(self, ask: Ask) -> list[Contact]:
        directory, for_shelves = self._directory, ask.what == "shelf"
        contacts = await directory.locate(ask.members[: limits.ASKS_PER_STEP], for_shelves)
        if ask.strangers:
            drawn = await directory.strangers(min(ask.strangers, limits.ASKS_PER_STEP), for_shelves)
            named = set(ask.members)
            contacts += [contact for contact in drawn if contact.key not in named]
        if ask.latest:
            latest = await directory.latest(min(ask.latest, limits.ASKS_PER_STEP))
            contacts = list({contact.key: contact for contact in contacts + latest}.values())
        revoked = self._sync.revoked
        return [contact for contact in contacts if contact.key not in revoked]

    async def _ask_all(self, contacts: list[Contact], state: AskState, use_carriers: bool) -> None:
        """Those who announce no version are asked while the carriers are."""
        others = [it for it in contacts if not (it.latest and use_carriers)]
        groups = (
            (self._ask_swarm, [it for it in contacts if it.latest and use_carriers]),
            (self._ask_each, [it for it in others if it.certificate]),
            (self._ask_for_absent, [it for it in others if not it.certificate]),
        )
        await gather([how(group, state) for how, group in groups if group])

    async def _ask_swarm(self, contacts: list[Contact], state: AskState) -> None:
        """For members whose latest versions the tracker has just named."""
        answers = state.answers

        def lacking(wanted: list[Contact]) -> list[Contact]:
            for contact in wanted:
                member = contact.key
                if self._shelves.usable_version(member) >= contact.latest:
                    answers[member] = Answer(member, shelf=self._held(member))
                elif contact.empty and self._shelves.version(member) <= contact.latest:
                    self._shelves.drop_before(member, contact.latest)
                    answers[member] = Answer(member, shelf=replace(EMPTY, version=contact.latest))
            return [it for it in wanted if it.key not in answers]

        if wanted := lacking(contacts):
            await self._carriers.fetch(wanted, state.asked)
            if wanted := lacking(wanted):
                await self._ask_all(wanted, state, use_carriers=False)

    async def _ask_each(self, contacts: list[Contact], state: AskState) -> None:
        async def ask(contact: Contact) -> None:
            if answer := await self.ask_one(contact, state.what):
                state.answers[contact.key] = answer

        await gather([ask(contact) for contact in contacts])
        if silent := [it for it in contacts if it.key not in state.answers]:
            await self._ask_for_absent(silent, state)

    async def _ask_for_absent(self, away: list[Contact], state: AskState) -> None:
        """A keeper gives a shelf in place of a tip, and any carrier gives a shelf."""
        oldest, for_tips = {it.key: it.version for it in away}, state.what == "tip"
        for member in oldest:
            self._directory.mark_stale(member)
        if for_tips and not self._sync.keepers:
            return
        if for_tips:  # Their contacts may be older than a withdrawal.
            oldest = await self._directory.versions(list(oldest))
        state.oldest |= oldest
        known = {member: version for member, version in oldest.items() if version < UNKNOWN_VERSION}
        # One who is offline and has never claimed a version has left nothing with a carrier.
        carried = {it.key for it in away if (it.version or it.certificate) and not for_tips}
        await self._carriers.fetch_everywhere(known, state.asked, carried)

    def _answer_for_absent(self, member: Member, state: AskState) -> Answer:
        if member not in state.oldest:
            return Answer(member)
        self._shelves.drop_before(member, state.oldest[member])
        answer = Answer(member, shelf=(shelf := self._held(member)))
        if shelf and state.what == "tip":
            answer = Answer(member, tip=self._tip_from(shelf))
        self.recalled += not (answer.is_empty or any(member in it for it in state.asked.values()))
        return answer

    def _tip_from(self, shelf: Shelf) -> int | None:
        """An author who was here would vary its tip, so do not give the same one for ever."""
        return next(filter(self._log.is_open, shelf.likes.tolist()), shelf.tip)

    def _held(self, member: Member) -> Shelf | None:
        held = self._shelves.held.use(member)
        if held is None or held.shelf or not held.signed:
            return held.shelf if held else None
        self._observe(Received(member, held.signed))
        try:
            return self._shelves.read(held, self._log.catalogue)
        except ProtocolError as rejected:  # Its author signed it, so it is no carrier's fault.
            self._observe(ProtocolErrorEvent(rejected.cause, member))
            return None
