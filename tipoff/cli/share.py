"""`tipoff share`: putting a shelf back on show."""

import sys
from typing import TYPE_CHECKING

import typer

from peer.errors import TipoffError
from peer.storage.home import Home
from tipoff.cli.common import HomeOption, JsonOption, YesOption, blocking
from tipoff.cli.output import note, say, say_json
from tipoff.cli.ratings import warn
from tipoff.cli.transfer import agrees_to_share, list_some, show_shelf
from tipoff.text import counted

if TYPE_CHECKING:
    from tipoff.app import Service
    from tipoff.app.sharing import SharePreview
    from tipoff.app.swarm import Status

commands = typer.Typer()


@commands.command()
@blocking
async def share(
    yes: YesOption = False, home: HomeOption = None, as_json: JsonOption = False
) -> None:
    """Show members your shelf again, after joining anew or restoring or copying a home."""
    from peer.node import Settings
    from tipoff.app import open_service

    async with open_service(Home.at(home), Settings(serve=False), share=not yes) as service:
        preview = await service.sharing.preview()
        if needed := bool(preview.superseded or preview.unapproved):
            _show(preview)
            if not (yes or sys.stdin.isatty()):
                raise TipoffError("Nothing was shared: there is no terminal to ask on. Add --yes.")
            if not (yes or await agrees_to_share(preview.shown)):
                raise TipoffError("Nothing was shared.")
        delivery = await service.sharing.apply()
    if as_json:
        counts = {name: len(getattr(preview, name)) for name in ("shown", "added", "hidden")}
        say_json(counts | {"delivery": delivery})
    elif delivery.delivered:
        shelf = f"your shelf of {len(preview.shown):,}"
        say(f"Members now see {shelf}." if needed else f"Members already see {shelf}.")
    warn(delivery)
    if not delivery.delivered:
        raise typer.Exit(1)


async def offer_to_share(service: "Service", status: "Status", yes: bool) -> None:
    """For `join`, which has succeeded whatever the answer."""
    possible = status.unapproved and not (status.superseded or status.tracker_problem)
    if possible and (yes or sys.stdin.isatty()):
        _show(preview := await service.sharing.preview())
        if yes or await agrees_to_share(preview.shown):
            return warn(await service.sharing.apply())
    return note_unshared(status)


def note_unshared(status: "Status") -> None:
    from tipoff.app.delivery import SUPERSEDED

    if status.superseded:
        note(SUPERSEDED)
    elif status.unapproved:
        earlier = counted(status.unapproved, "rating")
        note(f"Private until you run `tipoff share`: {earlier} from before you joined again.")


def _show(preview: "SharePreview") -> None:
    if preview.superseded:
        note("This copy of your home will take the other's place. Neither loses a rating.")
        if not preview.compared:
            note("No keeper has the other's shelf, so check for ratings that you withdrew there.")
    if preview.added:
        note(f"Taken from the other copy's shelf, with no grades: {len(preview.added):,}.")
        list_some(preview.added)
    if preview.hidden:
        note(f"No longer on the other copy's shelf, so made private: {len(preview.hidden):,}.")
        list_some(preview.hidden)
    show_shelf(preview.shown)
