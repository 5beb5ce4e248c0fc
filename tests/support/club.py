"""What the club's tests share."""

import asyncio
import json
import os
import sys
from contextlib import contextmanager

import pytest

from peer.catalogue import Catalogue
from peer.strategies import Ask
from tipoff.app.import_export import ApplyImport, PreviewImport
from tipoff.app.ratings import History
from tipoff.app.suggestions import Suggest

FILMS = Catalogue.of(
    ["1", "2", "3", "4", "5", "6"],
    [
        *("Matrix, The (1999)", "Heat (1995)", "Dune (1984)", "Dune (2021)", "Alien (1979)"),
        "=cmd|' /C calc'!A0",
    ],
)


def table(*rows):
    return "\n".join(("title,year,stars", *rows)).encode()


async def bring(service, data, **options):
    preview = await service.call(PreviewImport(data, "ratings.csv", **options))
    return (await service.call(ApplyImport(preview.id))).summary


async def seen_by(reader, author):
    """The author's likes and misses as the reader is given them now, or None."""
    answers = await reader.ask(Ask("shelf", members=(author.identity.key,)))
    shelf = answers[0].shelf if answers else None
    return shelf and (shelf.likes.tolist(), shelf.misses.tolist())


def indices(node, products):
    return [node.log.catalogue.index[it.id] for it in products]


async def suggested(swarm, node):
    return indices(node, [it.product for it in await swarm.services[node].call(Suggest())])


@contextmanager
def terminal(typed):
    """A standard input on which a person has typed this."""
    if not hasattr(os, "openpty"):
        pytest.skip("needs a pseudo-terminal")
    keyboard, device = os.openpty()
    with os.fdopen(keyboard, "wb", buffering=0) as keys, os.fdopen(device, "rb") as stdin:
        keys.write(typed.encode())
        yield stdin


async def logged(swarm, node):
    """Each rating's title, grade and place."""
    listing = await swarm.services[node].call(History(private=True))
    return {it.title: (it.grade, it.visibility) for it in listing.entries}


async def titles_seen(reader, author):
    """The titles on the author's shelf, as the reader is given it now."""
    likes, misses = await seen_by(reader, author) or ([], [])
    return {reader.log.catalogue.titles[product] for product in likes + misses}


async def tipoff(swarm, home, *arguments, status=0, typed="", stdin=asyncio.subprocess.PIPE):
    """The real command, while the swarm's peers go on running in this loop."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "tipoff", *map(str, arguments)),
        stdin=stdin,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
        env=os.environ | {"TIPOFF_HOME": str(swarm.home(home).root)},
    )
    out, err = (each.decode() for each in await process.communicate(typed.encode() or None))
    assert (process.returncode, "Traceback" in err) == (status, False), err
    return json.loads(out) if "--json" in arguments else out, err
