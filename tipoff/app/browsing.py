"""The history a screenful at a time, so that the page never fetches the whole of a long one."""

import asyncio

from msgspec import Struct

from tipoff.app.ratings import Count, LogEntry, Ratings, Visibility

SCREENFUL = 30


class Browse(Struct, forbid_unknown_fields=True):
    start: Count = 0
    words: str = ""
    visibility: Visibility | None = None


class Screenful(Struct, frozen=True):
    entries: list[LogEntry]
    size: int
    matching: int
    counts: dict[Visibility, int]  # Of the whole log.


async def browse(ratings: Ratings, asked: Browse) -> Screenful:
    words = asked.words.casefold().split()
    if not words and not asked.visibility:
        listing = await ratings.history(private=True, start=asked.start, count=SCREENFUL)
        return Screenful(listing.entries, SCREENFUL, sum(listing.counts.values()), listing.counts)
    listing = await ratings.history(private=True)
    found = await asyncio.to_thread(_matching, listing.entries, words, asked.visibility)
    shown = found[asked.start : asked.start + SCREENFUL]
    return Screenful(shown, SCREENFUL, len(found), listing.counts)


def _matching(
    entries: list[LogEntry], words: list[str], visibility: Visibility | None
) -> list[LogEntry]:
    if visibility:
        entries = [it for it in entries if it.visibility == visibility]
    for word in words:
        entries = [it for it in entries if word in it.title.casefold()]
    return entries
