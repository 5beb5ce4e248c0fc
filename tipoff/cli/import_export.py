"""Importing, exporting and sharing a log, and proposing what the catalogue lacks."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from peer.errors import TipoffError, UsageError
from tipoff.cli.choosing import choose, label
from tipoff.cli.common import HomeOption, JsonOption, YesOption, blocking, service_at
from tipoff.cli.ratings import AuthorOption, YearOption, as_text, graded, row_name, warn
from tipoff.cli.terminal import ask, note, say, say_json, say_table
from tipoff.text import counted

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tipoff.app import Service, ServiceClient
    from tipoff.app.import_export import ImportPreview, ImportSummary
    from tipoff.app.ratings import LogEntry
    from tipoff.app.sharing import SharePreview
    from tipoff.app.swarm import Status

commands = typer.Typer()


# Lines of a list before "and 200 more", so that the question stays on the screen with them.
SHOWN = 10
# Why rows were not proposed, by the field of `Proposed` that counts them.
LEFT_OUT = {
    "withheld": "private. --include-private shows the owner their titles",
    "ambiguous": "the catalogue has more than one candidate, or a namesake. See `tipoff settle`",
    "episodes": "episodes stay out of the catalogue",
    "untitled": "no usable title",
    "deferred": "too many proposals are waiting. Try again once the owner has been through",
}


class ScaleOption(StrEnum):
    STARS = "stars"
    TEN = "ten"
    VERDICT = "verdict"


@commands.command("import")
@blocking
async def import_(
    file: Annotated[
        Path, typer.Argument(help="An export or its folder, or a table of product and grade.")
    ],
    yes: YesOption = False,
    private: Annotated[
        bool, typer.Option("--private", help="Guide your suggestions, and share nothing.")
    ] = False,
    scale: Annotated[
        ScaleOption | None,
        typer.Option(help="What a plain table's bare numbers are, if that is not evident."),
    ] = None,
    good_from: Annotated[
        float | None,
        typer.Option(metavar="G", help="The least good grade. By default 4 of 5, or 8 of 10."),
    ] = None,
    restore_forgotten: Annotated[
        bool, typer.Option("--restore-forgotten", help="Bring back ratings that you had forgotten.")
    ] = False,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Import ratings from Goodreads, StoryGraph, BookWyrm, IMDb, Letterboxd or a table."""
    import math

    from tipoff.app.import_export import ApplyImport, PreviewImport
    from tipoff.files.exports import read_history

    if good_from is not None and not math.isfinite(good_from):
        raise UsageError(f"--good-from is {good_from}. Give a grade, such as 3.5.")
    data = read_history(file)
    name = typer.format_filename(file)
    async with service_at(home, control=not yes) as service:
        preview = await service.call(
            PreviewImport(
                data, name, private, scale.value if scale else None, good_from, restore_forgotten
            )
        )
        if shares := _shares(preview.summary) or preview.under_name:
            _show(preview)
        _note_left_out(preview.summary)
        if shares and not yes:
            await _confirm(preview)
        done = await service.call(ApplyImport(preview.id))
        if not as_json:
            _report(done.summary)
            if done.summary.unmatched and not yes and sys.stdin.isatty():
                await _settle_by_asking(service)
    if as_json:
        from msgspec.structs import asdict

        say_json(asdict(done.summary) | {"delivery": done.delivery})
    if done.problem:
        note(f"Not all were added to the catalogue, so their ratings wait. {done.problem}")
    warn(done.delivery)
    if _is_empty(done.summary):
        raise TipoffError(f"{name} has no row with a product and a grade. Check the file.")


@commands.command()
@blocking
async def export(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="By default, stdout.")
    ] = None,
    home: HomeOption = None,
) -> None:
    """Write your whole log, private ratings included, as a CSV that `import` reads back."""
    from tipoff.app.import_export import ExportLog

    async with service_at(home, online=False) as service:
        data = await service.call(ExportLog())
    if output is None:
        sys.stdout.buffer.write(data)
        sys.stdout.flush()
    else:
        from peer.storage.files import write_atomically

        try:
            write_atomically(output, data)
        except OSError as error:
            raise TipoffError(
                f"Cannot write {output}: {error.strerror}. It is unchanged."
            ) from None
        note(f"Wrote {output}. It includes any private ratings.")


@commands.command()
@blocking
async def propose(
    title: Annotated[
        str | None, typer.Argument(help="A title, in quotes.", callback=as_text)
    ] = None,
    year: YearOption = None,
    author: AuthorOption = "",
    unmatched: Annotated[
        bool, typer.Option("--unmatched", help="Propose the titles that imports left unmatched.")
    ] = False,
    private: Annotated[
        bool, typer.Option("--include-private", help="With --unmatched: private rows' titles too.")
    ] = False,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Ask the swarm's owner to add products. The owner gets titles, and no grades."""
    from tipoff.app.products import AddProduct
    from tipoff.app.unmatched import Proposed, ProposeUnmatched

    if unmatched == (title is not None) or ((year or author) if unmatched else private):
        raise UsageError("Give either a title, perhaps with --year and --author, or --unmatched.")
    async with service_at(home) as service:
        if title is None:
            sent = await service.call(ProposeUnmatched(private))
        else:
            added = await service.call(AddProduct(title, year, author))
            if added.product and added.outcome == "known":
                raise TipoffError(
                    f"The catalogue already has, or has retired, {label(added.product)}. "
                    "If you mean another, give its year or author."
                )
            sent = Proposed(1, added=added.outcome == "added")
    if as_json:
        say_json(sent)
    elif sent.added:
        say(f"Added {counted(sent.proposed, 'title')} to the catalogue.")
    else:
        say(f"Proposed {counted(sent.proposed, 'title')} to the swarm's owner.")
    for field, reason in LEFT_OUT.items():
        if count := getattr(sent, field):
            note(f"Left out {counted(count, 'row')}: {reason}.")
    if not sent.proposed:
        raise typer.Exit(1)


@commands.command()
@blocking
async def settle(home: HomeOption = None, as_json: JsonOption = False) -> None:
    """Say which product each doubtful imported row is. With no terminal, list them."""
    from tipoff.app.unmatched import LOOKED_AT, ListUnmatched

    asking = sys.stdin.isatty() and not as_json
    async with service_at(home, control=asking) as service:
        if asking and await _settle_by_asking(service):
            return None
        doubts = (await service.call(ListUnmatched(0, LOOKED_AT))).doubts
    if as_json:
        return say_json(doubts)
    if not doubts:
        return note("No waiting row is like any product.")
    rows = ((row_name(doubt.row), it.id, label(it)) for doubt in doubts for it in doubt.candidates)
    return say_table(("ROW", "ID", "CANDIDATE"), rows)


async def _settle_by_asking(service: "ServiceClient") -> bool:
    """Says whether there was anything to ask."""
    from tipoff.app.unmatched import LOOKED_AT, ListUnmatched, SettleRow

    listing = await service.call(ListUnmatched(0, LOOKED_AT))
    if_public = "Add it" if listing.may_add else "Propose it"
    for number, doubt in enumerate(listing.doubts, 1):
        row = doubt.row
        note(f"{number} of {len(listing.doubts):,}. {row_name(row)}: {graded(row.rating)}")
        then = "Keep it waiting" if row.rating.private else if_public
        chosen = await choose(doubt.candidates, f"None of these. {then}", "Enter skips, q quits")
        if chosen == "quit":
            break
        try:
            if chosen:
                warn(await service.call(SettleRow(doubt.key, None if chosen == "add" else chosen)))
        except TipoffError as error:
            note(str(error))
    return bool(listing.doubts)


def _shares(summary: "ImportSummary") -> bool:
    return summary.changed > summary.private or summary.unmatched > summary.unmatched_private


def _is_empty(summary: "ImportSummary") -> bool:
    left_out = summary.overruled + summary.forgotten + summary.episodes + summary.wanted
    return not (summary.imported or summary.unmatched or summary.unrated or left_out)


def _show_shelf(shown: "Sequence[LogEntry]") -> None:
    likes = sum(it.good for it in shown)
    note(f"Every member will see that you liked {likes:,} and did not like {len(shown) - likes:,}:")
    _list_some(shown)


def _list_some(entries: "Sequence[LogEntry]") -> None:
    _list(entries[:SHOWN])
    if len(entries) > SHOWN:
        note(f"  and {len(entries) - SHOWN:,} more")


async def _agrees_to_share(shown: "Sequence[LogEntry]") -> bool:
    choices = "[y/N, or l to list all]" if len(shown) > SHOWN else "[y/N]"
    while (typed := (await ask(f"Share them? {choices} ") or "").lower()) in ("l", "list"):
        _list(shown)
    return typed in ("y", "yes")


def _show(preview: "ImportPreview") -> None:
    summary, shown = preview.summary, preview.shown
    if shown:
        _show_shelf(shown)
    if preview.under_name:
        note(preview.under_name)
    elif spare := summary.changed - summary.private - len(shown):
        note(f"Not on your shelf for now, but not private: {counted(spare, 'rating')}.")
    if summary.added:
        note(f"New in the catalogue, which every member reads: {counted(summary.added, 'title')}.")
    if waiting := summary.unmatched - summary.unmatched_private:
        note(f"Shared later, if the catalogue gains them: {counted(waiting, 'unmatched rating')}.")
    note("Members get no exact grades or dates. Other services' reviews are never stored.")


def _list(entries: "Sequence[LogEntry]") -> None:
    for entry in entries:
        note(f"  {entry.title}: {graded(entry)}")


async def _confirm(preview: "ImportPreview") -> None:
    if not sys.stdin.isatty():
        raise TipoffError(
            "Nothing was imported or shared, because there is no terminal to ask on. "
            "Add --yes to share these ratings, or --private to keep them to yourself."
        )
    if not await _agrees_to_share(preview.shown):
        raise TipoffError("Nothing was imported or shared. With --private they only guide you.")


def _report(summary: "ImportSummary") -> None:
    same = summary.imported - summary.changed
    details = [f"{summary.private:,} private"] * bool(summary.private)
    details += [f"{same:,} already in your log"] * bool(same)
    imported = f"{summary.imported:,}" + (f" ({', '.join(details)})" if details else "")
    say(f"Imported {imported}, unrated {summary.unrated:,}, unmatched {summary.unmatched:,}.")
    if summary.added:
        note(f"Added {counted(summary.added, 'product')} to the catalogue.")
    if summary.seen:
        note(f"Seen without a grade, so never suggested: {summary.seen:,}. See `tipoff seen`.")
    if summary.wanted:
        note(f"On your want-to-try list: {summary.wanted:,}. See `tipoff want`.")
    if summary.unmatched:
        some = "; ".join(map(row_name, summary.unmatched_rows[:3]))
        note(f"Unmatched rows, such as {some}, wait until the catalogue has them.")
        note("`tipoff settle` shows their candidates, and `tipoff propose --unmatched` asks.")


def _note_left_out(summary: "ImportSummary") -> None:
    if summary.overruled:
        note(f"Kept your own grade for {counted(summary.overruled, 'product')} rated in Tipoff.")
    if summary.episodes:
        note(f"Left out {counted(summary.episodes, 'episode')}, since the catalogue takes none.")
    if summary.forgotten:
        forgotten = counted(summary.forgotten, "rating")
        note(f"Left out {forgotten} that you had forgotten. --restore-forgotten imports them.")
    for row in summary.odd[:SHOWN]:
        note(f"Skipped line {row.line}: {row.reason}.")
    if summary.unreadable > SHOWN:
        note(f"Skipped {counted(summary.unreadable - SHOWN, 'more line')}.")


@commands.command()
@blocking
async def share(
    yes: YesOption = False, home: HomeOption = None, as_json: JsonOption = False
) -> None:
    """Show members your shelf again, after joining anew or restoring or copying a home."""
    from tipoff.app.sharing import ApplyShare, PreviewShare

    async with service_at(home, control=not yes) as service:
        preview = await service.call(PreviewShare())
        if needed := bool(preview.superseded or preview.unapproved):
            _show_share(preview)
            if not (yes or sys.stdin.isatty()):
                raise TipoffError("Nothing was shared: there is no terminal to ask on. Add --yes.")
            if not (yes or await _agrees_to_share(preview.shown)):
                raise TipoffError("Nothing was shared.")
        delivery = await service.call(ApplyShare())
    if as_json:
        counts = {name: len(getattr(preview, name)) for name in ("shown", "added", "hidden")}
        say_json(counts | {"delivery": delivery})
    elif delivery.delivered:
        shelf = f"your shelf of {len(preview.shown):,}"
        say(f"Members now see {shelf}." if needed else f"Members already see {shelf}.")
    warn(delivery)
    if not delivery.delivered:
        raise typer.Exit(1)


async def offer_to_share(service: "Service | ServiceClient", status: "Status", yes: bool) -> None:
    """For `join`, which has succeeded whatever the answer."""
    from tipoff.app.sharing import ApplyShare, PreviewShare

    possible = status.unapproved and not (status.superseded or status.tracker_problem)
    if possible and (yes or sys.stdin.isatty()):
        _show_share(preview := await service.call(PreviewShare()))
        if yes or await _agrees_to_share(preview.shown):
            return warn(await service.call(ApplyShare()))
    return note_unshared(status)


def note_unshared(status: "Status") -> None:
    from tipoff.app.service import SUPERSEDED

    if status.superseded:
        note(SUPERSEDED)
    elif status.unapproved:
        earlier = counted(status.unapproved, "rating")
        note(f"Private until you approve them with `tipoff share`: {earlier}.")


def _show_share(preview: "SharePreview") -> None:
    if preview.superseded:
        note("This copy of your home will take the other's place. Neither loses a rating.")
        if preview.named:
            note("Your name comes off, as notes here may be old. `tipoff name` can show it again.")
        if not preview.compared:
            note("No keeper has the other's shelf, so check for ratings that you withdrew there.")
    if preview.added:
        note(f"Taken from the other copy's shelf, with no grades: {len(preview.added):,}.")
        _list_some(preview.added)
    if preview.hidden:
        note(f"No longer on the other copy's shelf, so made private: {len(preview.hidden):,}.")
        _list_some(preview.hidden)
    _show_shelf(preview.shown)
    if preview.under_name:
        note(preview.under_name)
