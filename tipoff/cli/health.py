"""`tipoff health`."""

import os
from typing import TYPE_CHECKING, Annotated

import typer

from peer.storage.home import Home
from tipoff.cli.common import HomeOption, JsonOption, blocking, seconds
from tipoff.cli.terminal import note, say_json, say_table
from tipoff.text import counted

if TYPE_CHECKING:
    from peer.health import ServerHealth

commands = typer.Typer()

HEADER = ("Server", "State", "Success", "Median cost", "Reports", "Latest")


@commands.command()
@blocking
async def health(
    since: Annotated[
        str, typer.Option(metavar="TIME", help="Leave out reports that are older than this.")
    ] = "1h",
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show each server's recent success rate and cost, as members report them.

    Run it beside `tipoff tracker --keeper`, in a member's home, or with TIPOFF_INVITE set.
    """
    from bootstrap.admin import OWN_KEEPER
    from peer.node import Settings
    from peer.protocol.invite import Invite
    from tipoff.app import open_service
    from tipoff.app.health import GetHealth
    from tipoff.app.hosting import has_peer

    call, chosen = GetHealth(seconds(since, "--since")), Home.at(home)
    invite = Invite.decode(text) if (text := os.environ.get("TIPOFF_INVITE")) else None
    if not has_peer(chosen) and has_peer(keeper := Home(chosen.tracker / OWN_KEEPER)):
        chosen, invite = keeper, None
    async with open_service(chosen, Settings(serve=False), invite) as service:
        found = await service.call(call)
    if found.problem:
        note(f"tipoff: {found.problem} These reports may be out of date.")
    elif not found.keepers:
        note(
            "tipoff: No keeper is online, so the reports of runners that have exited are missing. "
            "The swarm's owner should run `tipoff tracker --keeper`."
        )
    if as_json:
        say_json(found)
    elif found.servers:
        say_table(HEADER, map(_row, found.servers))
        if found.unreported:
            note(f"{counted(found.unreported, 'other server')} had no report in the last {since}.")
    else:
        note(f"No runner has reported in the last {since}. Reports come from `search --probe-cmd`.")


def _row(server: "ServerHealth") -> tuple[str, ...]:
    cost = "-" if server.cost is None else f"{server.cost:g}"
    age = f"{server.age:.0f} s" if server.age < 120 else f"{server.age / 60:,.0f} min"
    rate = f"{server.success_rate:.0%}"
    return server.id, server.state, rate, cost, f"{server.reports:,}", f"{age} ago"
