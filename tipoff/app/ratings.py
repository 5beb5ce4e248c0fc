"""A member's daily round: suggestions, verdicts, and what the others can see of them."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Annotated, Literal, get_args

from msgspec import Meta, Struct
from msgspec.structs import replace

from peer.catalogue import Catalogue
from peer.errors import TipoffError, UsageError
from peer.node import Node
from peer.rating import Rating, Scale
from tipoff.app.backlog import Backlog
from tipoff.app.delivery import SUPERSEDED, Delivery, deliver
from tipoff.app.lookup import Lookup, Naming, ProductInfo
from tipoff.files.exports import parse_grade

# More than anyone reads, and few enough to rank without holding up the peer's answers.
SUGGESTIONS = 1000
# "Not now" is not "never".
SKIP_SECONDS = 30 * 24 * 3600

Count = Annotated[int, Meta(ge=0)]
# Only "private" is private. "overflow" has no room on the shelf, "waiting" has a product that the
# catalogue lacks, "withdrawn" is a former member's, and "unshared" is in a superseded copy.
Visibility = Literal["shelf", "overflow", "retired", "private", "waiting", "withdrawn", "unshared"]


class Suggestion(Struct, frozen=True):
    product: ProductInfo
    why: str


class RatingChange(Struct, frozen=True):
    product: ProductInfo  # With its rating as it now stands.
    before: Rating | None
    delivery: Delivery | None  # None if nothing that members may see was involved.
    skipped: bool  # Before the change.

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


class LogListing(Struct, frozen=True):
    entries: list[LogEntry]  # Latest first.
    counts: dict[Visibility, int]  # Of the whole log, whichever entries were asked for.
    notice: str | None = None  # Why members are not shown this shelf, if they are not.


class Ratings:
    def __init__(self, node: Node, lookup: Lookup, backlog: Backlog) -> None:
        self._node = node
        self._lookup = lookup
        self._backlog = backlog

    async def suggest(self, count: int = 10, ask: bool = True) -> list[Suggestion]:
        """Without `ask`, rank again from the shelves already gathered."""
        if not 1 <= count <= SUGGESTIONS:
            raise UsageError(f"Cannot list {count} suggestions. Ask for 1 to {SUGGESTIONS:,}.")
        node = self._node
        await self._backlog.settle()
        if ask and node.settings.online:
            await node.survey()
        ranked = node.strategy.rank(count)
        return [Suggestion(self._lookup.describe(it.product), it.why) for it in ranked]

    async def rate(self, product: Naming, grade: str, private: bool | None = None) -> RatingChange:
        """Unless `private` says otherwise, a new grade is as private as the one it replaces."""
        given = parse_grade(grade)

        def rated(before: Rating | None) -> Rating:
            hidden = bool(before and before.private) if private is None else private
            return replace(given, private=hidden)

        return await self._change(product, rated)

    async def set_private(self, product: Naming, private: bool) -> RatingChange:
        def changed(before: Rating | None) -> Rating:
            if before is None:
                raise TipoffError("You have not rated that product. Give it a grade first.")
            return replace(before, private=private)

        return await self._change(product, changed)

    async def forget(self, product: Naming) -> RatingChange:
        """Remove a rating or a skip. A later import does not bring the rating back unasked."""
        return await self._change(product, lambda before: None)

    async def skip(self, product: Naming, seconds: float = SKIP_SECONDS) -> ProductInfo:
        """Set a product aside for a while. It gets no grade, and no member learns of it."""
        node = self._node
        async with node.log.editing:
            log, index = await self._lookup.resolve(product)
            if log is node.history:
                await node.log.skip(index, time.time() + seconds)
            return self._lookup.describe(index, log)

    async def history(
        self, private: bool = False, start: Count = 0, count: Count | None = None
    ) -> LogListing:
        await self._backlog.settle()
        node, logs = self._node, self._lookup.snapshot()
        instead: Visibility | None = None
        notice = None
        if node.presence.outside:
            instead, notice = "withdrawn", "You are no longer a member, so your shelf is withdrawn."
        elif node.publisher.superseded:
            instead, notice = "unshared", SUPERSEDED
        shelved = set(node.history.shelf().products)
        span = slice(start, None if count is None else start + count)
        listing = await asyncio.to_thread(_listing, logs, shelved, instead, private, span)
        return replace(listing, notice=notice)

    async def _change(
        self, product: Naming, edit: Callable[[Rating | None], Rating | None]
    ) -> RatingChange:
        node = self._node
        await self._backlog.settle()
        async with node.log.editing:
            log, index = await self._lookup.resolve(product)
            described, skipped = self._lookup.describe(index, log), index in log.skipped
            before = described.rating
            after = edit(before)
            if after is None:
                if before:
                    await self._backlog.note_forgotten(described.id)
                await node.forget([index], log.catalogue)
            # Writing a private rating again ends its wait for approval, if it has one.
            elif after != before or after.private:
                await node.record({index: after}, log.catalogue)
            if after and log is node.history and (before is None or before.good != after.good):
                with suppress(UsageError):  # The rating stands even if a plug-in cannot be loaded.
                    node.strategy.probed(index, after.good)
        # An earlier withdrawal may have failed, and this may be the member's second try.
        due = _is_public(before) or _is_public(after) or node.publisher.changed
        delivery = await deliver(node) if due else None
        return RatingChange(replace(described, rating=after), before, delivery, skipped)


def entry_of(catalogue: Catalogue, index: int, rating: Rating, visibility: Visibility) -> LogEntry:
    product_id, title = catalogue.ids[index], catalogue.titles[index]
    return LogEntry(product_id, title, rating.grade, rating.scale, rating.good, visibility)


def _is_public(rating: Rating | None) -> bool:
    return rating is not None and not rating.private


def _listing(
    logs: Sequence[tuple[Catalogue, Mapping[int, Rating]]],
    shelved: set[int],
    instead: Visibility | None,
    private: bool,
    span: slice,
) -> LogListing:
    present = logs[0][0]
    counts: dict[Visibility, int] = dict.fromkeys(get_args(Visibility), 0)
    listed = []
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
            if private or not rating.private:
                listed.append((catalogue, index, rating, visibility))
    return LogListing([entry_of(*it) for it in listed[span]], counts)
