"""Joining a swarm, checking on the peer, and stopping or leaving."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from peer.errors import TipoffError
from peer.storage.home import Home
from tipoff.cli.common import (
    HomeOption,
    JsonOption,
    StrategyOption,
    YesOption,
    blocking,
    service_at,
)
from tipoff.cli.output import note, say, say_json
from tipoff.cli.share import note_unshared, offer_to_share
from tipoff.text import counted

if TYPE_CHECKING:
    from tipoff.app import Service
    from tipoff.app.swarm import Status

commands = typer.Typer()


@commands.command()
@blocking
async def join(
    invite: Annotated[
        list[str] | None,  # So that a whole `tipoff join` line can be pasted after the command.
        typer.Argument(
            metavar="[INVITE]",
            envvar="TIPOFF_INVITE",
            help="With none, the peer resumes as before.",
        ),
    ] = None,
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="By default, a free port.")
    ] = None,
    advertise: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Where others dial it, if a port is forwarded."),
    ] = None,
    background: Annotated[
        bool, typer.Option("--background", help="Keep running after this command returns.")
    ] = False,
    keeper: Annotated[
        bool, typer.Option("--keeper", help="Pass on the shelves of members who are offline.")
    ] = False,
    switch: Annotated[
        bool, typer.Option("--switch", help="Set this home's present swarm aside, with its log.")
    ] = False,
    strategy: StrategyOption = "",
    yes: Annotated[
        bool, typer.Option("--yes", "-y", help="On joining again, share your log without asking.")
    ] = False,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Join a swarm, and run a peer until it is stopped."""
    from peer.node import Settings
    from peer.process import log_to_stderr, until_stopped
    from peer.protocol.invite import Invite
    from peer.transport.addresses import Endpoint, web_url
    from tipoff.app import hosting
    from tipoff.app.switching import switch as switch_home
    from tipoff.cli.background import start_in_background

    folder = Home.at(home)
    decoded = Invite.decode(" ".join(invite)) if invite else None
    settings = Settings(
        listen=Endpoint.parse(listen) if listen else None,
        advertise=web_url(advertise) if advertise else None,
        keeper=keeper,
        strategy=strategy,
    )

    async def welcome(service: "Service") -> None:
        _welcome(now := await service.swarm.status(), as_json)
        if decoded or yes:
            await offer_to_share(service, now, yes)
        else:
            note_unshared(now)

    if switch and decoded and (aside := await switch_home(folder, settings, decoded)):
        note(f"Your log of the last swarm is safe, and `--home {aside.root}` opens it.")
    if background:
        await start_in_background(folder, settings, decoded)
        async with service_at(home) as service:
            await welcome(service)
        note("The peer is running in the background. Try `tipoff search`; `tipoff stop` ends it.")
        return
    log_to_stderr()
    async with hosting(folder, settings, decoded) as service:
        await welcome(service)
        note("Try `tipoff search` in another terminal. Ctrl-C stops the peer.")
        await until_stopped(service.swarm.stopping)


@commands.command()
@blocking
async def status(home: HomeOption = None, as_json: JsonOption = False) -> None:
    """Say whether the tracker and this peer can be reached and, if not, why."""
    async with service_at(home) as service:
        now = await service.swarm.status(refresh=True)
    if as_json:
        say_json(now)
    else:
        rejected = ", ".join(f"{count} {cause}" for cause, count in sorted(now.rejected.items()))
        keepers = f", {counted(now.keepers, 'keeper')}"
        say(f"Member     {now.member}{' (keeper)' * now.keeper} of swarm {now.swarm}")
        say(f"Tracker    {now.tracker_problem or f'reachable at {now.tracker}'}")
        say(f"This peer  {_reach(now)}")
        say(f"Swarm      {_size(now)}{keepers * (not now.tracker_problem)}")
        say(f"Log        {counted(now.ratings, 'rating')}")
        if now.running:
            say(f"Traffic    {now.answered:,} questions answered; rejected: {rejected or 'none'}")
    note_unshared(now)
    if now.tracker_problem:
        raise typer.Exit(1)


@commands.command()
@blocking
async def stop(home: HomeOption = None, as_json: JsonOption = False) -> None:
    """Stop the running peer. It stays a member."""
    from tipoff.cli.background import stop_peer

    stopped = await stop_peer(Home.at(home))
    if as_json:
        return say_json({"stopped": stopped})
    return say("Stopped." if stopped else "No peer was running.")


@commands.command()
@blocking
async def leave(
    yes: YesOption = False, home: HomeOption = None, as_json: JsonOption = False
) -> None:
    """Leave the swarm for good, and withdraw your shelf. Your log stays on this machine."""
    from tipoff.app.opening import require_member
    from tipoff.cli.background import stop_peer
    from tipoff.cli.prompt import ask

    require_member(Home.at(home), None)
    if not (yes or sys.stdin.isatty()):
        raise TipoffError("You have not left, because there is no terminal to ask on. Add --yes.")
    question = "Leave this swarm for good? Coming back takes a new invite. [y/N] "
    if not yes and (await ask(question) or "").lower() not in ("y", "yes"):
        raise TipoffError("You have not left.")
    async with service_at(home, online=False) as service:
        await service.swarm.leave()
    await stop_peer(Home.at(home))
    if as_json:
        return say_json({"left": True})
    return say("You have left, and your shelf is withdrawn. `tipoff export` still has your log.")


def _welcome(now: "Status", as_json: bool) -> None:
    if now.tracker_problem:
        note(f"{now.tracker_problem} Carrying on with the members it remembers.")
    if as_json:
        say_json(now)
    else:
        say(f"Joined swarm {now.swarm} as {now.member}: {_size(now)}. This peer is {_reach(now)}.")


def _size(now: "Status") -> str:
    products = counted(now.products, "product")
    if now.tracker_problem:  # The counts that were saved may be months old.
        return f"{products}; only the tracker knows who is online"
    return f"{now.online:,} of {counted(now.members, 'member')} online, {products}"


def _reach(now: "Status") -> str:
    return {
        "direct": f"reachable at {now.route_detail}",
        "relay": f"reachable through the tracker's relay, because {now.route_detail}",
        "none": f"not reachable: {now.route_detail}",
    }[now.route]
