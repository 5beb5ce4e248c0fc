"""`tipoff backup` and `tipoff restore`."""

import shutil
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from peer.errors import TipoffError, UsageError
from peer.storage.home import Home
from tipoff.cli.common import HomeOption, JsonOption, StoreOption, blocking, service_at
from tipoff.cli.terminal import note, say, say_json
from tipoff.text import counted

commands = typer.Typer()

STREAM = Path("-")


@commands.command()
@blocking
async def backup(
    file: Annotated[Path, typer.Argument(help="The file to write, or - for stdout.")],
    store: StoreOption = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Save this home's log and its tracker's swarm in one file. They can be running."""
    from peer.storage.files import replacing
    from tipoff.app.backup import back_up

    folder = Home.at(home)
    if file == STREAM and (as_json or sys.stdout.isatty()):
        raise UsageError("A backup is no text. Name a file, or redirect stdout and drop --json.")
    try:
        with ExitStack() as stack:
            if file == STREAM:
                target = sys.stdout.buffer
            else:
                target = stack.enter_context(stack.enter_context(replacing(file)).open("wb"))
            contents = await back_up(folder, store, target)
    except OSError as error:
        raise TipoffError(f"Cannot write {file}: {error.strerror}. Choose another file.") from None
    for problem in contents.left_out:
        note(f"A hosted member's log was left out. {problem}")
    if as_json:
        return say_json(contents)
    saved = [f"swarm {contents.swarm}"] * bool(contents.swarm)
    saved += [counted(len(contents.logs), "log")] * bool(contents.logs)
    saved += [counted(contents.hosted, "hosted home")] * bool(contents.hosted)
    return note(f"Backed up {' and '.join(saved)}. The file has private keys, so keep it private.")


@commands.command()
@blocking
async def restore(
    source: Annotated[
        str,
        typer.Argument(
            metavar="FILE", help="A backup or a log.db, - for stdin, or a hosted page's link."
        ),
    ],
    logs: Annotated[
        bool, typer.Option("--logs", help="With a swarm, put back your own ratings as well.")
    ] = False,
    store: StoreOption = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Put a backup in place. The tracker can be running, and a log that is there is kept."""
    from peer.node import Settings
    from tipoff.app import backup
    from tipoff.app.background import start_in_background, stop_peer
    from tipoff.app.hosting import has_peer, running_peer
    from tipoff.hosted.moving import delete_hosted_copy, download_home, is_link

    folder, file, name = Home.at(home), Path(source), typer.format_filename(source)
    with ExitStack() as stack:
        if moving := is_link(source):
            file, name = Path(stack.enter_context(TemporaryDirectory()), "home"), "The download"
            file.write_bytes(await download_home(source))
        if file == STREAM:
            file = Path(stack.enter_context(TemporaryDirectory()), "stdin")
            _save_stdin(file)
        files = stack.enter_context(backup.unpacked(file, name))
        if moving and files.keys() != {backup.OWN_LOG}:
            raise TipoffError("The download is not one member's home. Nothing has changed.")
        places, kept = await backup.check(folder, store, files, name, logs)
        running = [it for it in places.values() if has_peer(it) and await running_peer(it)]
        for place in running:
            await stop_peer(place)
        try:
            restored = await backup.restore(folder, store, files, places)
            if moving:
                await delete_hosted_copy(source)
        finally:
            for place in running:
                await start_in_background(place, Settings(), None)
                note(f"The peer of {place.root} was running, and now runs in the background.")
    if as_json:
        say_json(restored)
    elif swarm := restored.swarm:
        size = f"{counted(swarm.members, 'member')}, {counted(swarm.products, 'product')}"
        say(f"Restored swarm {swarm.swarm}: {size}.")
    for line in restored.swarm.redo if restored.swarm else ():
        note(line)
    for path in restored.logs if not as_json else ():
        say(f"Restored {folder.root / path}.")
    if restored.hosted and not as_json:
        say(f"Restored {counted(restored.hosted, 'hosted home')}.")
    if restored.hosted:
        note(
            "Those homes are as they were then. Tell their members: what they have since made "
            "private or forgotten may be shown again, and devices that they signed out are back."
        )
    if moving:
        there = "" if folder in places.values() else f" --home {places[backup.OWN_LOG].root}"
        note(f"The hosted copy is deleted. `tipoff open{there}` starts your peer here.")
    for path in kept:
        note(f"Left your ratings in {folder.root / path} as they are. --logs puts them back too.")
    for earlier in restored.set_aside:
        note(f"The log that was there is now {earlier}. `tipoff restore` takes that too.")
    if folder in places.values():
        await _note_whether_shared(home)


def _save_stdin(path: Path) -> None:
    with path.open("wb") as file:
        shutil.copyfileobj(sys.stdin.buffer, file)


async def _note_whether_shared(home: Path | None) -> None:
    from tipoff.app.swarm import CheckTracker, GetStatus
    from tipoff.cli.import_export import note_unshared

    async with service_at(home, online=False) as service:
        await service.call(CheckTracker())
        note_unshared(await service.call(GetStatus()))
