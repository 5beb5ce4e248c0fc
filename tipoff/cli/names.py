"""Showing a name, looking at the others who do, and choosing with them."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from peer.errors import TipoffError, UsageError
from tipoff.cli.common import HomeOption, JsonOption, YesOption, blocking, service_at
from tipoff.cli.ratings import (
    CountOption,
    DecadeOption,
    GenreOption,
    KindOption,
    as_text,
    decade_of,
    say_suggestions,
    warn,
)
from tipoff.cli.terminal import ask, note, say, say_json, say_table
from tipoff.text import counted, joined

if TYPE_CHECKING:
    from tipoff.app import ServiceClient
    from tipoff.app.members import NamedMember

commands = typer.Typer()


def _as_texts(typed: list[str] | None) -> list[str]:
    return [as_text(it) or "" for it in typed or ()]


@commands.command()
@blocking
async def name(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]", help="With none, shows yours.", callback=_as_texts),
    ] = None,
    off: Annotated[bool, typer.Option("--off", help="Stop showing a name.")] = False,
    yes: YesOption = False,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show members a name, and with it all your public ratings, notes and what you have seen."""
    from peer.names import checked_name
    from tipoff.app.members import ChooseName, GetName

    if words and off:
        raise UsageError("Give a name or --off, and not both.")
    chosen = checked_name(" ".join(words)) if words else ""
    asking = bool(chosen) and not yes and sys.stdin.isatty()
    async with service_at(home, control=asking) as service:
        own = await service.call(GetName())
        if chosen and not own.name:
            note(own.shares)
            question = f"Show the name {chosen}? [y/N] "
            if asking and (await ask(question) or "").lower() not in ("y", "yes"):
                raise TipoffError("Nothing has changed.")
        if chosen or off:
            own = await service.call(ChooseName(chosen))
    if as_json:
        say_json({"name": own.name or None, "delivery": own.delivery})
    elif own.name:
        say(f"Members see you as {own.name}. `tipoff name --off` takes that back.")
    else:
        say("You show no name. `tipoff name NAME` chooses one.")
    if own.warning:
        note(own.warning)
    warn(own.delivery)


@commands.command()
@blocking
async def names(home: HomeOption = None, as_json: JsonOption = False) -> None:
    """List the members who show a name, and how far their tastes agree with yours."""
    from tipoff.app.members import ListNames

    async with service_at(home) as service:
        listing = await service.call(ListNames())
        members = list(listing.members)
        while listing.members and len(members) < listing.matching:
            listing = await service.call(ListNames(start=len(members)))
            members += listing.members
        await _note_tracker(service)
    if as_json:
        return say_json(members)
    if not members:
        return note("No other member shows a name yet. Each chooses one with `tipoff name`.")
    rows = ((it.name, "?" if it.ratings is None else it.ratings, _agreement(it)) for it in members)
    say_table(("NAME", "RATINGS", "YOU AGREE ON"), rows)
    return note("`tipoff shelf NAME` lists one's ratings. `tipoff together NAME...` picks for all.")


@commands.command()
@blocking
async def shelf(
    words: Annotated[list[str], typer.Argument(metavar="NAME", callback=_as_texts)],
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """List a named member's public ratings, best first, with their notes."""
    from tipoff.app.members import BrowseShelf

    async with service_at(home) as service:
        found = await service.call(BrowseShelf(" ".join(words)))
        await _note_tracker(service)
    rows = [(it.product.id, it.product.title, it.opinion, it.note) for it in found.entries]
    if as_json:
        fields = "id", "title", "opinion", "note"
        return say_json([dict(zip(fields, row, strict=True)) for row in rows])
    if not rows:
        return note(f"{found.member.name} has no public rating yet.")
    say_table(("ID", "TITLE", "OPINION", "NOTE"), rows)
    rated = f"{found.member.name} shows {counted(len(rows), 'rating')}"
    return note(f"{rated}. You agree on {_agreement(found.member)}.")


@commands.command()
@blocking
async def together(
    others: Annotated[
        list[str],
        typer.Argument(metavar="NAME...", help="The others, besides you.", callback=_as_texts),
    ],
    count: CountOption = 10,
    kind: KindOption = "",
    genre: GenreOption = "",
    decade: DecadeOption = "",
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """List what you and these members would all enjoy, and none of you has rated or seen."""
    from tipoff.app.together import Together

    listed = [it for each in others for it in each.split(",") if it.strip() not in ("", "and")]
    asked = Together(listed, count, kind, genre, decade_of(decade))
    async with service_at(home) as service:
        found = await service.call(asked)
        await _note_tracker(service)
    group = joined(["you", *found.names])
    say_suggestions(found.picks, as_json)
    if not found.picks:
        fitting = " that fits the filter" * bool(kind or genre or decade)
        raise TipoffError(
            f"Nothing{fitting} could be found that is new to {group}. Picks come from members "
            "outside the group, so leave someone out or invite more friends."
        )
    if not as_json:
        note(f"For {group}. Private ratings play no part, not even yours.")


def _agreement(member: "NamedMember") -> str:
    if member.agreed is None or member.in_common is None:
        return "unknown until they are online"
    if not member.in_common:
        return "nothing in common yet"
    return f"{member.agreed:,} of {member.in_common:,} ({member.agreed / member.in_common:.0%})"


async def _note_tracker(service: "ServiceClient") -> None:
    from tipoff.app.swarm import GetStatus

    if problem := (await service.call(GetStatus())).tracker_problem:
        note(f"{problem} This is from what your peer remembers.")
