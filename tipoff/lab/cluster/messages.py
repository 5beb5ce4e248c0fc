"""What the controller and its workers say to each other.

The controller states what should be so, and a worker makes it so. Either can therefore restart,
or arrive late, without the other having to remember what it missed.
"""

from msgspec import Struct

from peer.events import Event
from peer.rating import Rating
from tipoff.lab.worlds import Scenario

WORKERS_PATH = "/api/workers"
# A frozen or unplugged replica closes no socket, so both ends ping.
HEARTBEAT_SECONDS = 30


class ClusterMessage(Struct, frozen=True, tag=True, array_like=True):
    pass


class Ready(ClusterMessage, frozen=True):
    """An honest peer is up, with this log, for this run."""

    user: int
    key: bytes
    run: int
    log: list[tuple[int, Rating]]


class Lying(ClusterMessage, frozen=True):
    key: bytes
    attack: str


class Observed(ClusterMessage, frozen=True):
    user: int
    run: int
    event: Event


class Finished(ClusterMessage, frozen=True):
    user: int
    run: int


class Failed(ClusterMessage, frozen=True):
    why: str


Update = Ready | Lying | Observed | Finished | Failed


class UpdateBatch(Struct, frozen=True, rename={"updates": "news"}):
    """From a worker, which sends the next only after the `Ack` for this one."""

    updates: list[Update]


class RunPlan(ClusterMessage, frozen=True, tag="Plan"):
    scenario: Scenario
    invite: str
    run: int = 0
    searching: bool = False
    in_turns: bool = False
    pace: float = 0  # Seconds between a searcher's first probes.


class OracleUpdates(ClusterMessage, frozen=True, tag="Feed"):
    """What liars' oracles need to know."""

    updates: list[Update]


class Ack(ClusterMessage, frozen=True, tag="Receipt"):
    pass


class TakeStep(ClusterMessage, frozen=True, tag="Move"):
    """It is this searcher's turn."""

    user: int


class Dismiss(ClusterMessage, frozen=True):
    pass


Instruction = RunPlan | OracleUpdates | Ack | TakeStep | Dismiss


class Assignment(Struct, frozen=True):
    """What one worker hosts: honest users by number or, given an attack, liars by number."""

    controller: str
    folder: str
    numbers: list[int]
    attack: str | None = None
    replica: bool = False  # A container, which comes and goes with no say from the controller.
