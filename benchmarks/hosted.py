"""Measures a host's memory with every hosted member active, and what a large import costs the rest.

    python -m benchmarks.hosted DIR [--members 200]

DIR holds movielens-small/ and goodbooks/. The catalogue is MovieLens's, and each member imports one
MovieLens user's whole history. The memory is the tracker's process, with its keeper, on Linux.
"""

import argparse
import asyncio
import base64
import csv
import secrets
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import aiohttp

from benchmarks.club import TIPOFF, run
from benchmarks.files import GOODREADS, LETTERBOXD, as_csv
from tipoff.files.exports import readable, title_and_year
from tipoff.hosted.links import CODE

SITE = "club.test"
AT_ONCE = 4
# A member who is trying things out, within the rates that the host allows.
PAUSE_SECONDS = 0.35


class Phone:
    """It speaks to the host as the HTTPS proxy would."""

    def __init__(self, session: aiohttp.ClientSession, number: int, api: str = "/api/") -> None:
        self._session, self._api = session, api
        address = f"10.0.{number // 256}.{number % 256}"
        self._headers = {"Host": SITE, "X-Forwarded-Proto": "https", "X-Forwarded-For": address}

    async def post(self, path: str, **body: object) -> Any:
        async with self._session.post(path, json=body, headers=self._headers) as response:
            if not response.ok:
                raise RuntimeError(f"{path} failed: {await response.text()}")
            if cookie := response.headers.get("Set-Cookie"):
                self._headers["Cookie"] = cookie.partition(";")[0]
            return await response.json()

    async def call(self, path: str, **body: object) -> Any:
        return await self.post(self._api + path, **body)

    async def enter(self, link: str) -> None:
        await self.post("/link/enter", code=link.partition(CODE)[2], attempt=secrets.token_hex())

    async def bring(self, data: bytes) -> int:
        file = {"data": base64.b64encode(data).decode(), "name": "export.csv"}
        preview = await self.call("import.preview", **file)
        return int((await self.call("import.apply", preview=preview["id"]))["summary"]["imported"])


def rows_of(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def histories(data: Path) -> list[bytes]:
    """As Letterboxd would export them, with no ids."""
    films = rows_of(data / "movielens-small/movies.csv")
    titles = {it["movieId"]: title_and_year(readable(it["title"])) for it in films}
    users = defaultdict(list)
    for it in rows_of(data / "movielens-small/ratings.csv"):
        users[it["userId"]].append((*titles[it["movieId"]], "", it["rating"]))
    return [as_csv(LETTERBOXD, rows) for rows in users.values()]


def library(data: Path) -> bytes:
    """10,000 books, none of which the catalogue has."""
    books = rows_of(data / "goodbooks/books.csv")
    rows = ((it["goodreads_book_id"], it["title"], it["authors"], "", 4, "read") for it in books)
    return as_csv(GOODREADS, rows)


def report_memory(pid: int, when: str) -> None:
    fields = dict(it.split(":", 1) for it in Path(f"/proc/{pid}/status").read_text().splitlines())
    now, peak = (int(fields[name].split()[0]) / 1024 for name in ("VmRSS", "VmHWM"))
    print(f"{when}: {now:.0f} MiB, and at most {peak:.0f} MiB so far", flush=True)


async def report_waits(phone: Phone, during: asyncio.Future[Any], when: str) -> None:
    waits: defaultdict[str, list[float]] = defaultdict(list)
    while not during.done():
        grade = str(1 + len(waits["rate"]) % 5)
        for name, path, arguments in (
            ("history", "ratings.history", {"count": 30}),
            ("search", "products.search", {"query": "godfather"}),
            ("rate", "ratings.rate", {"product": "id:1", "grade": grade}),
        ):
            began = time.monotonic()
            await phone.call(path, **arguments)
            waits[name].append(1000 * (time.monotonic() - began))
        await asyncio.sleep(PAUSE_SECONDS)
    said = (f"{name} {statistics.median(it):.0f} ({max(it):.0f})" for name, it in waits.items())
    print(f"{when}, median (and longest) ms: {', '.join(said)}", flush=True)


async def measure(data: Path, members: int, port: int, pid: int, organiser_link: str) -> None:
    jar, timeout = aiohttp.DummyCookieJar(), aiohttp.ClientTimeout(total=None)
    url, slots = f"http://127.0.0.1:{port}", asyncio.Semaphore(AT_ONCE)
    async with aiohttp.ClientSession(url, cookie_jar=jar, timeout=timeout) as session:
        organiser, files = Phone(session, members, "/organiser/api/"), histories(data)
        phones = [Phone(session, number) for number in range(members)]
        await organiser.enter(organiser_link)
        report_memory(pid, "With no member")

        async def join(number: int, phone: Phone) -> int:
            async with slots:
                await phone.enter((await organiser.call("invites.make", name=f"m{number}"))["url"])
                await phone.call("name.set", name=f"Fan{number}")
                return await phone.bring(files[number % len(files)])

        async def use(number: int, phone: Phone) -> None:
            async with slots:
                await phone.call("ratings.suggest")
                await phone.call("products.search", query="the godfather")
                await phone.call("together", names=[f"Fan{(number + 1) % members}"])
                await phone.call("narrow.start")

        ratings = sum(await asyncio.gather(*map(join, range(members), phones)))
        report_memory(pid, f"After {members} imports of {ratings:,} ratings in all")
        await asyncio.gather(*map(use, range(members), phones))
        await asyncio.gather(*(it.call("swarm.status") for it in phones))
        online = (await phones[0].call("swarm.status", refresh=True))["online"]
        report_memory(
            pid, f"After each has used suggestions, together and this or that ({online} online)"
        )

        await report_waits(phones[0], asyncio.create_task(asyncio.sleep(5)), "With no import")
        began, importing = time.monotonic(), asyncio.create_task(phones[1].bring(library(data)))
        await report_waits(phones[0], importing, "During another member's import")
        took = time.monotonic() - began
        report_memory(pid, f"After that import, of {await importing:,} new books in {took:.0f} s")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.hosted", description=__doc__)
    parser.add_argument("data", type=Path, metavar="DIR")
    parser.add_argument("--members", type=int, default=200)
    options = parser.parse_args()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        command = (
            *(*TIPOFF, "--home", folder, "tracker", "--club", "--listen", "127.0.0.1:0", "--json"),
            *("--catalog", str(options.data / "movielens-small/movies.csv")),
            *("--web", SITE, "--web-listen", f"127.0.0.1:{port}"),
        )
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as host:
            try:
                if not (host.stdout and host.stdout.readline()):
                    sys.exit("tipoff tracker did not start")
                link = run(Path(folder), folder, "invite", "--organiser").strip()
                asyncio.run(measure(options.data, options.members, port, host.pid, link))
            finally:
                host.terminate()


if __name__ == "__main__":
    main()
