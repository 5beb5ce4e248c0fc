"""Ratings, and the history that says which of them members can see."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

from peer import limits
from peer.catalogue import Catalogue
from peer.errors import TipoffError, UsageError
from peer.node import MembershipState
from peer.profile import one_line
from peer.rating import GOOD, Rating, Scale
from tipoff.app.lookup import ProductGone, ProductInfo, ProductOrName, ProductRef, title_filter
from tipoff.app.service import SUPERSEDED, Call, Count, Delivery, Service
from tipoff.files.exports import Facts, parse_grade, readable

# "Not now" is not "never".
SKIP_SECONDS = 30 * 24 * 3600

# Only "private" is private. "overflow" has no room on the shelf, "waiting" has a product that the
# catalogue lacks, "withdrawn" is a former member's, and "unshared" is in a superseded copy.
Visibility = Literal["shelf", "overflow", "retired", "private", "waiting", "withdrawn", "unshared"]


class RatingChange(Struct, frozen=True):
    product: ProductInfo  # With its rating as it now stands.
    before: Rating | None
    skipped: bool  # Before the change.
    delivery: Delivery | None = None  # None if nothing that members may see was involved.

    @property
    def withdraws(self) -> bool:
        return _is_public(self.before) and not _is_public(self.product.rating)


class LogEntry(Struct, frozen=True, gc=False):
    id: str
    title: str
    grade: float
    scale: Scale
    good: bool
    visibility: Visibility
    label: str = ""  # The title as people say it.
    details: str = ""
    note: str = ""


class LogListing(Struct, frozen=True):
    entries: list[LogEntry]  # Latest first.
    matching: int  # Before `start` and `count` were applied.
    start: int
    counts: dict[Visibility, int]  # Of the whole log.
    notice: str | None  # Why members are not shown this shelf, if they are not.
    name: str = ""  # If the member shows one, the overflow is seen under it too.


class Rate(Call[RatingChange], frozen=True):
    """Unless `private` says otherwise, a new grade is as private as the one it replaces."""

    path = "ratings.rate"
    product: ProductOrName
    grade: str
    private: bool | None = None
    note: str | None = None  # By default, any earlier one stays.

    async def run(self, service: Service) -> RatingChange:
        given = parse_grade(self.grade)

        def rated(before: Rating | None) -> Rating:
            private = bool(before and before.private) if self.private is None else self.private
            return replace(given, private=private)

        change = await _change(service, self.product, rated, note=checked_note(self.note))
        await _reinstate(service, change)
        return await _delivered(service, change)


class RestoreRating(Call[RatingChange], frozen=True):
    """Undo a change, given the rating from before it."""

    path = "ratings.restore"
    product: ProductRef
    rating: Rating | None
    note: str | None = None

    async def run(self, service: Service) -> RatingChange:
        if self.rating and not self.rating.is_valid:
            raise UsageError("That is not a rating that a log can hold.")
        note = checked_note(self.note)
        change = await _change(service, self.product, lambda _: self.rating, False, note)
        return await _delivered(service, change)


class RecordVerdict(Call[None], frozen=True):
    """A judge's rating of this row of the catalogue. One that expires replaces no lasting one."""

    path = "ratings.record"
    row: dict[str, str]
    rating: Rating

    async def run(self, service: Service) -> None:
        node, rating = service.node, self.rating
        shown = ProductRef(self.row["id"], self.row["title"])

        def rated(before: Rating | None) -> Rating:
            new = replace(rating, private=True) if before and before.private else rating
            if new.expires is None:
                return new
            if before and before.expires is None:
                return before
            return new.as_measurement(node.clock(), before)

        if node.store.read_only:  # It is not kept or shared, but it guides the rest of this search.
            product = node.log.catalogue.index.get(shown.id)
            if product is not None and product not in node.log.ratings:
                node.log.record(product, replace(rated(None), private=True))
                node.strategies.probed(product, rating.good)
            return
        try:
            await _change(service, shown, rated)
        except ProductGone:  # It went while it was being tried, so its rating waits.
            await node.rate(0, rating, Catalogue.of_rows([self.row]))


class SetPrivate(Call[RatingChange], frozen=True):
    path = "ratings.set_private"
    product: ProductOrName
    private: bool

    async def run(self, service: Service) -> RatingChange:
        def changed(before: Rating | None) -> Rating:
            return replace(_rated(before), private=self.private)

        return await _delivered(service, await _change(service, self.product, changed))


class SetNote(Call[RatingChange], frozen=True):
    """Members read it if the rating is public and its author shows a name. Empty removes it."""

    path = "ratings.note"
    product: ProductOrName
    note: str

    async def run(self, service: Service) -> RatingChange:
        change = await _change(service, self.product, _rated, note=checked_note(self.note))
        return await _delivered(service, change)


class Forget(Call[RatingChange], frozen=True):
    """Remove a rating, a skip or a mark. A later import does not bring the rating back unasked."""

    path = "ratings.forget"
    product: ProductOrName

    async def run(self, service: Service) -> RatingChange:
        return await _delivered(service, await _change(service, self.product, lambda before: None))


class Skip(Call[ProductInfo], frozen=True):
    """Set a product aside for a while. It gets no grade, and no member learns of it."""

    path = "ratings.skip"
    product: ProductOrName
    seconds: float = SKIP_SECONDS

    async def run(self, service: Service) -> ProductInfo:
        store = service.node.store
        async with store.write_lock:
            log, index = await service.lookup.resolve(self.product)
            if log is store.log:
                await store.skip(index, time.time() + self.seconds)
            return service.lookup.describe(index, log)


class History(Call[LogListing], frozen=True):
    path = "ratings.history"
    private: bool = False  # List private ratings too.
    words: str = ""  # Each must be in the title.
    visibility: Visibility | None = None
    start: Count = 0
    # The id of the entry to start with. Entries move as they are changed, which `start` misses.
    first: str | None = None
    count: Count | None = None

    async def run(self, service: Service) -> LogListing:
        await service.unmatched.rematch()
        node, logs = service.node, service.lookup.snapshot()
        instead: Visibility | None = None
        notice = None
        if node.status().membership is not MembershipState.ACTIVE:
            instead, notice = "withdrawn", "You are no longer a member, so your shelf is withdrawn."
        elif node.publisher.superseded:
            instead, notice = "unshared", SUPERSEDED
        shelved = set(node.log.shelf().products)
        return await asyncio.to_thread(
            self._listing, logs, node.log.notes, shelved, instead, notice, node.log.name
        )

    def _listing(
        self,
        logs: Sequence[tuple[Catalogue, Mapping[int, Rating]]],
        notes: Mapping[int, str],
        shelved: set[int],
        instead: Visibility | None,
        notice: str | None,
        name: str,
    ) -> LogListing:
        present = logs[0][0]
        counts: dict[Visibility, int] = dict.fromkeys(get_args(Visibility), 0)
        listed, wanted = [], {self.visibility} if self.visibility else set(counts)
        if name and self.visibility == "shelf":  # Which stands for all that members can see.
            wanted.add("overflow")
        for catalogue, ratings in reversed(logs):
            for index, rating in reversed(list(ratings.items())):
                visibility: Visibility
                if rating.private:
                    visibility = "private"
                elif catalogue is not present:
                    visibility = "waiting"
                elif index in catalogue.retired:
                    visibility = "retired"
                else:
                    visibility = instead or ("shelf" if index in shelved else "overflow")
                counts[visibility] += 1
                if (self.private or not rating.private) and visibility in wanted:
                    listed.append((catalogue, index, rating, visibility))
        if self.words:
            passes = title_filter(self.words)
            listed = [it for it in listed if passes(it[0].titles[it[1]])]
        places = (at for at, it in enumerate(listed) if it[0].ids[it[1]] == self.first)
        start = next(places, self.start) if self.first else self.start
        facts = {catalogue: Facts(catalogue) for catalogue, _ in logs}
        entries = [
            replace(
                entry_of(*it),
                details=facts[it[0]].details(it[1]),
                note=notes.get(it[1], "") * (it[0] is present),
            )
            for it in listed[start:][: self.count]
        ]
        return LogListing(entries, len(listed), start, counts, notice, name)


def entry_of(catalogue: Catalogue, index: int, rating: Rating, visibility: Visibility) -> LogEntry:
    product_id, title = catalogue.ids[index], catalogue.titles[index]
    grade = rating.grade, rating.scale, rating.good
    return LogEntry(product_id, title, *grade, visibility, readable(title))


def checked_note(typed: str | None) -> str | None:
    if (note := typed and one_line(typed)) and len(note) > limits.NOTE_CHARS:
        raise UsageError(f"A note has at most {limits.NOTE_CHARS} characters. Shorten it.")
    return note


def _rated(rating: Rating | None) -> Rating:
    if rating is None:
        raise TipoffError("You have not rated that product. Give it a grade first.")
    return rating


async def _change(
    service: Service,
    product: ProductOrName,
    edit: Callable[[Rating | None], Rating | None],
    forgets: bool = True,
    note: str | None = None,
) -> RatingChange:
    """Every first-hand rating is written here, whether a person or a judge gave it."""
    node = service.node
    await service.unmatched.rematch()
    async with node.store.write_lock:
        log, index = await service.lookup.resolve(product)
        described, skipped = service.lookup.describe(index, log), index in log.skipped
        before = described.rating
        after = edit(before)
        if after is None:
            await node.store.set_notes({index: (note := "")}, log.catalogue)
            if described.mark and forgets and not (before or skipped):
                await node.store.mark({index: None})
            if before and forgets:
                forgotten = node.store.state.get("forgotten", set())
                await node.store.save(forgotten=forgotten | {described.id})
            await node.store.forget([index], log.catalogue)
        # Making a rating private again ends its wait for approval, if it has one.
        elif after != before or (after.private and after is not before):
            await node.rate(index, after, log.catalogue)
        # After the rating, which may have become private with it.
        if note is not None:
            await node.store.set_notes({index: note}, log.catalogue)
            described = replace(described, note=note)
    return RatingChange(replace(described, rating=after), before, skipped)


async def _reinstate(service: Service, change: RatingChange) -> None:
    """A product that went with one member's additions returns when another rates it in public."""
    facts, rating = service.lookup.matcher.facts, change.product.rating
    product = facts.catalogue.with_id(change.product.id)
    if product in facts.catalogue.retired and service.contributor.may_add and _is_public(rating):
        await service.contributor.add([facts.row(product, GOOD)])


async def _delivered(service: Service, change: RatingChange) -> RatingChange:
    public = _is_public(change.before) or _is_public(change.product.rating)
    # An earlier withdrawal may have failed, and this may be the member's second try.
    if public or service.node.publisher.changed:
        return replace(change, delivery=await service.deliver())
    return change


def _is_public(rating: Rating | None) -> bool:
    return rating is not None and not rating.private
