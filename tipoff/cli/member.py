"""Joining a swarm, checking on the peer, opening its page, and stopping or leaving."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from peer.errors import TipoffError
from peer.storage.files import write_atomically
from peer.storage.home import Home
from tipoff.cli.common import (
    HomeOption,
    JsonOption,
    StrategyOption,
    YesOption,
    blocking,
    service_at,
)
from tipoff.cli.import_export import note_unshared, offer_to_share
from tipoff.cli.terminal import ask, note, say, say_json
from tipoff.text import counted

if TYPE_CHECKING:
    from tipoff.app import Service, ServiceClient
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
        bool, typer.Option("--keeper", help="Hold every member's shelf, to pass it on.")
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
    from tipoff.app import run_peer
    from tipoff.app.background import start_in_background
    from tipoff.app.hosting import switch as switch_home
    from tipoff.app.members import DescribeSuccession
    from tipoff.app.swarm import GetStatus

    folder = Home.at(home)
    decoded = Invite.decode(" ".join(invite)) if invite else None
    settings = Settings(
        listen=Endpoint.parse(listen) if listen else None,
        advertise=web_url(advertise) if advertise else None,
        keeper=keeper,
        strategy=strategy,
    )

    async def welcome(service: "Service | ServiceClient") -> None:
        _welcome(now := await service.call(GetStatus()), as_json)
        if decoded and (succession := await service.call(DescribeSuccession())):
            note(succession)
        if decoded or yes:
            await offer_to_share(service, now, yes)
        else:
            note_unshared(now)

    if switch and decoded and (aside := await switch_home(folder, settings, decoded)):
        note(f"Your log of the last swarm is safe, and `--home {aside.root}` opens it.")
    if background:
        await start_in_background(folder, settings, decoded)
        async with service_at(home) as client:
            await welcome(client)
        note("The peer is running in the background. Try `tipoff search`; `tipoff stop` ends it.")
        return
    log_to_stderr()
    async with run_peer(folder, settings, decoded) as service:
        await welcome(service)
        note("Try `tipoff search` in another terminal. Ctrl-C stops the peer.")
        await until_stopped(service.stopping)


@commands.command()
@blocking
async def status(home: HomeOption = None, as_json: JsonOption = False) -> None:
    """Say whether the tracker and this peer can be reached and, if not, why."""
    from tipoff.app.swarm import GetStatus

    async with service_at(home) as service:
        now = await service.call(GetStatus(refresh=True))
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
    from tipoff.app.background import stop_peer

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
    from tipoff.app.background import stop_peer
    from tipoff.app.hosting import require_member
    from tipoff.app.swarm import LeaveSwarm

    require_member(Home.at(home), None)
    if not (yes or sys.stdin.isatty()):
        raise TipoffError("You have not left, because there is no terminal to ask on. Add --yes.")
    question = "Leave this swarm for good? Coming back takes a new invite. [y/N] "
    if not yes and (await ask(question) or "").lower() not in ("y", "yes"):
        raise TipoffError("You have not left.")
    async with service_at(home, online=False) as service:
        await service.call(LeaveSwarm())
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


REDIRECT = """<!doctype html>
<meta charset="utf-8">
<meta http-equiv="refresh" content="0; url={link}">
<title>Opening Tipoff</title>
<a href="{link}">Open Tipoff</a>
"""


@commands.command("open")
@blocking
async def open_page(
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the link.")] = False,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Open your peer's page in a browser, starting the peer if need be."""
    import webbrowser

    from peer.node import Settings
    from tipoff.app.background import start_in_background
    from tipoff.app.control import CODE_SECONDS, IssuePageCode
    from tipoff.app.hosting import require_member, running_peer

    folder = Home.at(home)
    require_member(folder, None)
    if await running_peer(folder) is None:
        await start_in_background(folder, Settings(), None)
        note("Started the peer in the background. `tipoff stop` ends it.")
    if (peer := await running_peer(folder)) is None:
        raise TipoffError("The peer stopped as soon as it began. `tipoff join` shows why.")
    async with service_at(home, online=False) as service:
        # The code is in the fragment, which a browser sends to no server and in no referrer.
        link, other = [f"{peer.url}/#code={await service.call(IssuePageCode())}" for _ in range(2)]
    say_json({"url": link}) if as_json else say(link)
    lifetime = f"This link works once, within {CODE_SECONDS // 60} minutes."
    if no_browser:
        return note(lifetime)
    redirect = _redirect_file(folder, other)
    note(f"Opening a browser. If no page appears, paste the link into one. {lifetime}")
    webbrowser.open(redirect.as_uri())
    return None


def _redirect_file(home: Home, link: str) -> Path:
    """Other users can read a browser's command line, and could spend a code before it does."""
    path = home.peer / "open.html"
    # A snap, as Ubuntu's browsers are, can read neither /tmp nor the user's hidden folders.
    if sys.platform == "linux" and (Path.home() / "snap").is_dir():
        path = Path.home() / "tipoff-open.html"
    try:
        write_atomically(path, REDIRECT.format(link=link).encode())
    except OSError as error:
        raise TipoffError(f"Cannot write {path}: {error.strerror}. Use the link above.") from None
    return path
