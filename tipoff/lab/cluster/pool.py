"""The controller's end of its workers: their sockets, and the processes that it has started."""

import asyncio
import sys
from contextlib import suppress
from dataclasses import dataclass, field

import msgspec
from aiohttp import web

from peer.errors import TipoffError
from peer.shelf import Member
from tipoff.lab.cluster.messages import Assignment, Instruction


@dataclass(eq=False)
class WorkerConnection:
    socket: web.WebSocketResponse
    attack: str | None
    replica: bool = False
    users: set[int] = field(default_factory=set)
    liars: set[Member] = field(default_factory=set)
    dismissed: bool = False

    async def send(self, instruction: Instruction) -> None:
        with suppress(ConnectionError):
            await self.socket.send_bytes(msgspec.msgpack.encode(instruction))


@dataclass(eq=False)
class WorkerProcess:
    assignment: Assignment
    connection: WorkerConnection | None = None
    failure: TipoffError | None = None

    @property
    def started(self) -> bool:
        worker = self.connection
        peers = len(worker.users) + len(worker.liars) if worker else 0
        return peers == len(self.assignment.numbers)

    async def run(self) -> int:
        """Returns the exit status. Cancelling this kills the process."""
        # In a session of its own, so that Ctrl-C reaches only the controller, which ends it.
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "tipoff.lab.cluster.worker"),
            msgspec.json.encode(self.assignment).decode(),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=sys.__stderr__,
            start_new_session=True,
        )
        try:
            return await process.wait()
        finally:
            if process.returncode is None:
                process.kill()
                await process.wait()
