"""`tipoff open`: the peer's page."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from peer.errors import TipoffError
from peer.storage.files import write_atomically
from peer.storage.home import Home
from tipoff.cli.common import HomeOption, JsonOption, blocking
from tipoff.cli.output import note, say, say_json

if TYPE_CHECKING:
    from tipoff.app.calls import ControlEndpoint

commands = typer.Typer()

ANSWER_SECONDS = 60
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
    from tipoff.app.opening import require_member, running_door
    from tipoff.cli.background import start_in_background
    from tipoff.web.codes import CODE_SECONDS

    folder = Home.at(home)
    require_member(folder, None)
    if (door := await running_door(folder)) is None:
        await start_in_background(folder, Settings(), None)
        note("Started the peer in the background. `tipoff stop` ends it.")
        door = await running_door(folder)
    if door is None:
        raise TipoffError("The peer stopped as soon as it began. `tipoff join` shows why.")
    link = await _link(door)
    say_json({"url": link}) if as_json else say(link)
    lifetime = f"This link works once, within {CODE_SECONDS // 60} minutes."
    if no_browser:
        return note(lifetime)
    redirect = _redirect_file(folder, await _link(door))
    note(f"Opening a browser. If no page appears, paste the link into one. {lifetime}")
    webbrowser.open(redirect.as_uri())
    return None


async def _link(door: "ControlEndpoint") -> str:
    """The code is in the fragment, which a browser sends to no server and in no referrer."""
    import aiohttp

    from tipoff.app.api import CODE_PATH

    try:
        async with aiohttp.request(
            "POST",
            door.url + CODE_PATH,
            headers={"Authorization": f"Bearer {door.token}"},
            allow_redirects=False,
            raise_for_status=True,
            timeout=aiohttp.ClientTimeout(ANSWER_SECONDS),
        ) as response:
            return f"{door.url}/#code={await response.json()}"
    except (aiohttp.ClientError, TimeoutError):
        raise TipoffError("The peer does not answer. Run `tipoff stop`, and try again.") from None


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
