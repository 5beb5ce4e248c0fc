"""What a tracker's work costs in its own CPU time, with 1,000 members and with 100,000.

Run as `python -m benchmarks.tracker [--json]`. Each tracker has a process of its own. Sixty-four
members really join, and ask and announce over a WebSocket each. The others are written into the
store and the member table, with contacts of the real size.
"""

import argparse
import asyncio
import json
import multiprocessing
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, closing
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from random import Random
from statistics import median

from benchmarks.cpu import children_cpu
from bootstrap.addresses import AddressPolicy, parse_networks
from bootstrap.admin import open_admin
from bootstrap.members import LiveEntry
from bootstrap.server import serving
from bootstrap.store.sqlite import FILE
from peer.process import run
from peer.protocol.codec import Message
from peer.protocol.identity import Identity, Verifier, new_seed
from peer.protocol.invite import Invite
from peer.protocol.link import LinkClient, data_of
from peer.protocol.messages import Announce, AskSample, Attach, Join
from peer.protocol.statements import Announcement, Contact, Sample
from peer.storage.home import Home
from peer.tasks import Tasks
from peer.transport.addresses import Endpoint
from peer.transport.client import Dialer
from tipoff.files.tables import catalogue_of

SIZES = (1000, 100_000)
ASKERS = 64
SAMPLES = 5000
SAMPLE = AskSample(32)
ROUNDS = 5

Ask = Callable[[Message], Awaitable[Message]]
Member = tuple[Ask, Announce]


def fill(home: Home, count: int) -> None:
    rng, now = Random(0), time.time()
    rows = [(rng.randbytes(32), f"member {each}", bytes(32), now) for each in range(count)]
    with closing(sqlite3.connect(home.tracker / FILE)) as database, database:
        columns = "key, name, ticket, joined, revoked"
        database.executemany(f"INSERT INTO members ({columns}) VALUES (?, ?, ?, ?, 0)", rows)
        database.execute(
            "INSERT INTO sightings SELECT key, joined, joined + 3600, 'direct', 0 FROM members"
        )


async def run_tracker(home: Home, size: int, pipe: Connection) -> None:
    """Serve, and tell the CPU time so far whenever the pipe asks."""
    async with AsyncExitStack() as stack:
        admin = await stack.enter_async_context(open_admin(home.tracker, create=True))
        fill(home, size - ASKERS)
        # Callers count as a proxy, so that the tracker dials nobody.
        policy = AddressPolicy(proxies=parse_networks(["127.0.0.1"]))
        running = serving(admin, Endpoint("127.0.0.1", 0), catalogue_of, policy=policy)
        tracker, _ = await stack.enter_async_context(running)
        for number, key in enumerate(tracker.members.records):
            address = f"http://203.0.113.{number % 256}:{10_000 + number // 256}"
            contact = Contact(key, os.urandom(len(admin.identity.certificate)), address)
            tracker.members.set_online(LiveEntry(contact, None, False))
        pipe.send(((await admin.invite(uses=None)).encode(), size / tracker.interval))
        while await asyncio.to_thread(pipe.recv):
            pipe.send(time.process_time())


def tracker_process(home: Home, size: int, pipe: Connection) -> None:
    run(run_tracker(home, size, pipe))


async def join(invite: Invite, dialer: Dialer, tasks: Tasks) -> Member:
    identity, verifier = Identity(new_seed(), invite.swarm), Verifier(invite.swarm)
    tracker = Contact(invite.swarm, await dialer.certificate(invite.urls[0]))
    channel = await dialer.own_socket(invite.urls[0], None, tasks)
    links = LinkClient(identity, verifier)
    ask = partial(links.ask, tracker, route=lambda envelope, _: channel.request(envelope, 60))
    announce = Announce(identity.sign(Announcement(1)))
    for question in (Join(invite.secret), announce, Attach()):
        await ask(question)
    sample = verifier.open(data_of(await ask(SAMPLE)), invite.swarm, Sample)
    assert len(sample.contacts) == SAMPLE.count
    return ask, announce


async def cost(members: list[Member], pipe: Connection, samples: int, announcements: int) -> float:
    """The tracker's CPU seconds for this many of each, mixed."""
    work = [True] * samples + [False] * announcements
    Random(0).shuffle(work)

    async def work_through(ask: Ask, announce: Announce, share: list[bool]) -> None:
        for sampling in share:
            data_of(await ask(SAMPLE if sampling else announce))

    pipe.send(True)
    before: float = pipe.recv()
    await asyncio.gather(
        *(work_through(*it, work[place::ASKERS]) for place, it in enumerate(members))
    )
    pipe.send(True)
    return float(pipe.recv()) - before


async def time_questions(homes: dict[int, Home]) -> dict[int, dict[str, float]]:
    async with AsyncExitStack() as stack:
        dialer, tasks, swarms = Dialer(), Tasks(), {}
        stack.push_async_callback(dialer.close)
        stack.push_async_callback(tasks.close)
        for size, home in homes.items():
            pipe, far_end = multiprocessing.Pipe()
            process = multiprocessing.get_context("spawn").Process(
                target=tracker_process, args=(home, size, far_end)
            )
            process.start()
            far_end.close()
            stack.callback(process.join)
            stack.callback(pipe.send, False)
            invite, announcing = await asyncio.to_thread(pipe.recv)
            members = [await join(Invite.decode(invite), dialer, tasks) for _ in range(ASKERS)]
            swarms[size] = members, pipe, round(announcing)
        costs: dict[int, list[list[float]]] = {size: [] for size in swarms}
        for _ in range(ROUNDS):  # The sizes take turns, so that both meet the same noise.
            for size, (members, pipe, announcing) in swarms.items():
                mixes = (SAMPLES, 0), (0, SAMPLES), (SAMPLES, announcing)
                costs[size].append([await cost(members, pipe, *mix) for mix in mixes])
    figures = {}
    for size, rounds in costs.items():
        samples, announcements, both = map(median, zip(*rounds, strict=True))
        figures[size] = {
            "sample_us": samples / SAMPLES * 1e6,
            "announcement_us": announcements / SAMPLES * 1e6,
            "announcements_per_second": swarms[size][2],
            "samples_per_second": SAMPLES / both,
        }
    return figures


def time_command(home: Home, *arguments: str) -> float:
    """CPU seconds. A tracker is stopped as soon as it says that it is ready."""
    command = [sys.executable, "-m", "tipoff", *arguments, "--home", str(home.root)]
    before = children_cpu()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        if arguments[0] == "tracker" and process.stdout and process.stdout.readline():
            process.terminate()
        _, stderr = process.communicate()
    assert process.returncode == 0, stderr
    return children_cpu() - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true")
    as_json = parser.parse_args().json
    with tempfile.TemporaryDirectory() as folder:
        homes = {size: Home(Path(folder) / str(size)) for size in SIZES}
        figures = run(time_questions(homes))
        for size, home in homes.items():
            figures[size] |= {
                "members_s": time_command(home, "members"),
                "members_json_s": time_command(home, "members", "--json"),
                "invite_s": time_command(home, "invite"),
                "revoke_s": time_command(home, "revoke", "member 7"),
                "start_up_s": time_command(home, "tracker", "--listen", "127.0.0.1:0"),
            }
    small, large = figures.values()
    ratio = large["sample_us"] / small["sample_us"]
    if as_json:
        print(json.dumps({"sample_cost_ratio": ratio, "by_members": figures}))
        return
    print(f"{'members':26}" + "".join(f"{size:>12,}" for size in SIZES))
    for name in small:
        print(f"{name:26}{small[name]:>12,.2f}{large[name]:>12,.2f}")
    print(f"A sample costs {ratio:.2f} times as much in the larger swarm.")


if __name__ == "__main__":
    main()
