"""`tipoff tracker`."""

import sys
import time
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Annotated

import typer

from peer.errors import UsageError
from peer.storage.home import Home
from tipoff.cli.catalog import with_file
from tipoff.cli.common import HomeOption, JsonOption, StoreOption, admin_at, blocking
from tipoff.cli.terminal import note, say, say_json
from tipoff.text import counted

commands = typer.Typer()

PORT = 7465
AUTO = "auto"


@commands.command()
@blocking
async def tracker(
    catalog: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The products. With none, the swarm starts empty."),
    ] = None,
    listen: Annotated[
        str | None,
        typer.Option(
            metavar="HOST:PORT", help=f"By default as last time, or every interface, {PORT}."
        ),
    ] = None,
    public_url: Annotated[
        list[str] | None,
        typer.Option(
            envvar="TIPOFF_PUBLIC_URL",
            metavar="URL",
            help="Where members find it. Repeatable, and remembered; 'auto' forgets it.",
        ),
    ] = None,
    trusted_proxy: Annotated[
        list[str] | None,
        typer.Option(
            envvar="TIPOFF_TRUSTED_PROXY",
            metavar="CIDR",
            help="Believe X-Forwarded-For from these addresses.",
        ),
    ] = None,
    allow_advertise: Annotated[
        list[str] | None,
        typer.Option(metavar="CIDR", help="Let members advertise addresses in this network."),
    ] = None,
    keeper: Annotated[
        bool,
        typer.Option("--keeper", help="Also run a keeper, which holds every member's shelf."),
    ] = False,
    club: Annotated[
        bool,
        typer.Option("--club", help="Let members add products with no approval, and run a keeper."),
    ] = False,
    web: Annotated[
        str | None,
        typer.Option(
            envvar="TIPOFF_WEB",
            metavar="URL",
            help="Host members who have only a browser, at this https:// or loopback address.",
        ),
    ] = None,
    web_listen: Annotated[
        str | None,
        typer.Option(
            metavar="HOST:PORT",
            help="Where the HTTPS proxy finds the pages. Default 127.0.0.1:7468.",
        ),
    ] = None,
    store: StoreOption = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a swarm's tracker, and at a terminal print the line that a friend pastes to join."""
    from bootstrap.addresses import AddressPolicy, parse_networks
    from bootstrap.server import serving
    from bootstrap.store import lock_store
    from peer.process import log_to_stderr, until_stopped
    from peer.protocol.identity import fingerprint
    from peer.transport.addresses import Endpoint, web_url
    from tipoff.files.tables import catalogue_of, read_catalogue

    policy = AddressPolicy(
        parse_networks(trusted_proxy or ()), parse_networks(allow_advertise or ())
    )
    urls = [web_url(url) for url in public_url or () if url != AUTO]
    asked = Endpoint.parse(listen) if listen else None
    if web:
        from tipoff.hosted.links import site_url
        from tipoff.hosted.server import listening_at, run_host

        web = site_url(web)
        pages = listening_at(web, Endpoint.parse(web_listen) if web_listen else None)
    elif web_listen:
        raise UsageError("--web-listen needs --web URL, the address that members will open.")
    products = read_catalogue(catalog) if catalog else None
    log_to_stderr()
    folder = Home.at(home).tracker
    async with AsyncExitStack() as stack:
        admin = await stack.enter_async_context(admin_at(home, store, create=True))
        new = not await admin.urls()  # It has never been served.
        remembered = None
        if not store:
            stack.enter_context(lock_store(folder))
            # Members hold the old address, so a restart keeps its port unless told otherwise.
            remembered = await admin.store.setting("listen")
        asked = asked or Endpoint.parse(remembered.decode() if remembered else f":{PORT}")
        if products:
            await admin.load(products, with_file)
        if AUTO in (public_url or ()):
            await admin.forget_public_urls()
        editor = None
        if club:
            from tipoff.files.exports import CatalogueEditor

            editor = CatalogueEditor
        running = serving(admin, asked, catalogue_of, urls, policy, editor)
        served, endpoint = await stack.enter_async_context(running)
        if not store:
            listening = asked._replace(port=endpoint.port)
            await admin.store.set_setting("listen", str(listening).encode())
        if keeper or club or web:
            from tipoff.keeper import run_keeper  # A tracker alone has no use for a peer's code.

            keeping = await stack.enter_async_context(run_keeper(admin, folder, endpoint))
            served.other_metrics = keeping.node.server_metrics
        if web:
            hosting = run_host(Home.at(home), store, served, endpoint, web, pages, policy)
            _, pages = await stack.enter_async_context(hosting)
        else:
            await _stop_hosting(folder)
        if new:
            where = "the store" if store else folder
            note(f"Founded a new swarm, {fingerprint(admin.identity.swarm)}, in {where}.")
        note(f"Listening on {endpoint}. Members will dial {', '.join(await admin.urls())}.")
        if club:
            note("Members add to the catalogue. `tipoff catalog added` shows who added what.")
        if web:
            note(f"Hosting the pages of {web} on {pages}.")
            note("`tipoff invite --web` makes a friend's link, and `--organiser` makes your own.")
        if as_json or sys.stdout.isatty():
            invite = await admin.printed_invite(time.time())
            note("This line admits one friend. `tipoff invite` makes more.")
            if as_json:
                say_json({"invite": invite.encode(), "urls": invite.urls, "port": endpoint.port})
            else:
                say(f"tipoff join {invite.encode()}")
        else:  # The output is a log, which others may read.
            say("Ready. To admit a friend, run `tipoff invite`.")
        await until_stopped()


async def _stop_hosting(folder: Path) -> None:
    """So that no link is made to pages that are not there."""
    from bootstrap.accounts import has_accounts, open_accounts

    if has_accounts(folder):
        async with open_accounts(folder) as accounts:
            await accounts.set_url(None)
            if hosted := len(await accounts.all()):
                note(f"{counted(hosted, 'hosted member')} cannot sign in without --web URL.")
