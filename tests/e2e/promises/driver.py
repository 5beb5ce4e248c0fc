"""Does to a real swarm what its owner and members would, and keeps no account of it."""

import asyncio
import csv
import json
import shutil
import signal
import socket
import sys
from contextlib import ExitStack, contextmanager
from itertools import count

from tests.e2e.promises import observers
from tests.e2e.promises.launcher import Launcher, Process, write_whole
from tests.e2e.promises.model import AUTHORS, FIRST_PRODUCTS, Grade, Product
from tests.support.waiting import wait_until
from tipoff.app.import_export import ExportLog
from tipoff.app.searching import FinishSearch
from tipoff.app.swarm import GetStatus

KILLED = -signal.SIGKILL
READING = ["--strategy", observers.WITNESS]
OPTIONS = {"keeper": ["--keeper"], "reader": READING, "newcomer": READING}
GUESTS = 3


class Driver(ExitStack):
    """Homes are named by folders. `reset` puts them all back as they were when founded."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.homes = folder, folder / "homes"
        self.running = {}
        self._numbers = count()
        self._launcher = Launcher()
        self.callback(self._launcher.close)
        self.wait_for = self.enter_context(asyncio.Runner()).run
        self._ports = {name: self._reserve_port() for name in ("tracker", "elsewhere")}

    def found(self):
        for name in ("homes", "output"):
            (self.folder / name).mkdir()
        self.start_tracker("--catalog", self.catalogue_file(FIRST_PRODUCTS))
        # The same ids for other products, so that a rating that crossed over would be seen.
        others = [Product(it.id, f"Other{it.name}") for it in FIRST_PRODUCTS]
        self.start_tracker("--catalog", self.catalogue_file(others), name="elsewhere")
        self.invites, self.founders = {}, {}
        for name in ("keeper", "reader", "newcomer", *AUTHORS):
            self.invites[name] = self.invite()
            self.founders[name] = self.start(name, self.invites[name], *OPTIONS.get(name, ()))
        self.bystander, *self.guests = (self.guest() for _ in range(1 + GUESTS))
        self.certificates = self.wait_for(self.bystander.certificates())
        self.invites["used"] = self.invite("elsewhere")
        self.start("abroad", self.invites["used"])
        self.invites["elsewhere"] = self.invite("elsewhere", "--uses", "unlimited")
        for name in reversed(list(self.running)):
            self.stop(name)
        shutil.copytree(self.homes, self.folder / "founded")
        return self

    def reset(self):
        self.kill_all()
        shutil.rmtree(self.homes)
        shutil.copytree(self.folder / "founded", self.homes)

    def kill_all(self):
        for name in list(self.running):
            self.kill(name)

    def spawn(self, home, *arguments, fuse=None):
        if not (clock := self.homes / f"{home}.clock").exists():
            self.set_clock(home, 0)
        stem = self.folder / "output" / f"{next(self._numbers)}-{home}-{arguments[0]}"
        arguments = (*arguments, "--home", self.homes / home)
        return Process(self._launcher, arguments, stem, clock, fuse)

    def run(self, home, *arguments, fuse=None, statuses=(0,)):
        done = self.spawn(home, *arguments, fuse=fuse).wait()
        assert done.status in statuses or (fuse is not None and done.status == KILLED), done.stderr
        return done

    def json(self, home, *arguments, **options):
        return json.loads(self.run(home, *arguments, "--json", **options).stdout or "null")

    def start(self, home, *arguments, fuse=None):
        """The peer's status, or None if it was turned away or killed."""
        peer = self.spawn(home, "join", *arguments, "--json", fuse=fuse).wait(or_a_line=True)
        if not peer.stdout:
            assert peer.status in (1, KILLED), peer.stderr
            return None
        self.running[home] = peer
        return json.loads(peer.stdout)

    def start_tracker(self, *arguments, name="tracker"):
        listen = f"127.0.0.1:{self._ports[name]}"
        tracker = self.running[name] = self.spawn(name, "tracker", "--listen", listen, *arguments)
        assert tracker.wait(or_a_line=True).status is None, tracker.stderr

    def stop(self, name, number=signal.SIGTERM):
        if process := self.running.pop(name, None):
            process.send(number)
            process.wait()

    def kill(self, name):
        self.stop(name, signal.SIGKILL)

    def set_clock(self, name, offset):
        write_whole(self.homes / f"{name}.clock", offset)

    def copy(self, source, target):
        """As of one moment, like a snapshot of the disk, even if its peer is running."""
        shutil.rmtree(self.homes / target, ignore_errors=True)
        if process := self.running.get(source):
            process.send(signal.SIGSTOP)
        shutil.copytree(self.homes / source, self.homes / target)
        if process:
            process.send(signal.SIGCONT)

    def new_file(self, suffix):
        return self.folder / "output" / f"{next(self._numbers)}.{suffix}"

    def catalogue_file(self, products, suffix=""):
        file = self.new_file("csv")
        file.write_text("id,title\n" + "".join(f"{it.id},{it.name}{suffix}\n" for it in products))
        return file

    def invite(self, tracker="tracker", *arguments):
        return self.json(tracker, "invite", "--expires", "never", *arguments)["invite"]

    def guest(self):
        guest = observers.Guest(self.invite(), self.folder / "guests")
        self.wait_for(guest.join())
        return guest

    @contextmanager
    def until_served(self, news):
        """The owner's commands write to the store, which the tracker reads twice a second."""

        def version():
            return self.wait_for(self.bystander.versions())[news]

        before = version()
        yield
        wait_until(lambda: version() != before)

    def call(self, home, work):
        async def calling():
            async with observers.service_of(self.homes / home) as service:
                return await work(service)

        return self.wait_for(calling())

    def announce(self, home):
        if home not in self.running:
            return self.json(home, "status", statuses=(0, 1))
        status = self.call(home, lambda it: it.call(GetStatus(refresh=True)))
        return {name: getattr(status, name) for name in status.__struct_fields__}

    def publish(self, home):
        """What a running peer does by itself soon after an announcement."""
        return self.call(home, lambda it: it.call(FinishSearch()))

    def ratings(self, home):
        """Each with its title. Unlike `history`, an export tells the tracker nothing."""
        if home in self.running:
            text = self.call(home, lambda it: it.call(ExportLog())).decode("utf-8-sig")
        else:
            text = self.run(home, "export").stdout
        rows = list(csv.DictReader(text.splitlines()))
        ratings = {
            Product.titled(it["id"], it["title"]): (
                Grade(float(it["grade"]), it["good"] == "yes", it["private"] == "yes"),
                it["title"],
            )
            for it in rows
        }
        assert len(ratings) == len(rows), f"{home} has two ratings of one product: {rows}"
        return ratings

    def offers_to_a_new_reader(self):
        """It is a member that has never asked anyone anything."""

        async def read(service):
            return await observers.asked(service) + await observers.suggested(service)

        self.copy("newcomer", "visitor")
        return self.call("visitor", read)

    def delivered(self, delivery):
        return delivery["delivered"]

    def share(self, home, fuse):
        """The delivery if it got that far, and the part of the preview that lists the shelf."""
        done = self.run(home, "share", "--yes", "--json", fuse=fuse, statuses=(0, 1))
        delivery = json.loads(done.stdout)["delivery"] if done.stdout else None
        return delivery, done.stderr.partition("Every member will see")[2]

    def leave(self, home):
        self.run(home, "leave", "--yes")
        self.stop(home)

    def _reserve_port(self):
        """A tracker restarts on its port. Linux lets it, and gives that port to nobody else."""
        holder = self.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        port = holder.getsockname()[1]
        if sys.platform != "linux":
            holder.close()
        return port
