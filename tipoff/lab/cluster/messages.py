"""What the controller and its workers say to each other.

The controller states what should be so, and a worker makes it so. Either can therefore restart,
or arrive late, without the other having to remember what it missed.
"""

from msgspec import Struct

from peer.events import Event
from peer.rating import Rating
from peer.shelf import Member
from tipoff.lab.network import Conditions
from tipoff.lab.trace.lines import PeerLine
from tipoff.lab.worlds import Scenario

WORKERS_PATH = "/api/workers"
# A frozen or unplugged replica closes no socket, so both ends ping.
HEARTBEAT_SECONDS = 30


class Probed(Struct, frozen=True, tag=True, array_like=True):
    product: int
    rating: Rating
    adviser: Member | None
    why: str = ""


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
    number: int = 0
    run: int = 0  # The one that it is ready for.


class Observed(ClusterMessage, frozen=True):
    user: int
    run: int
    event: Event | Probed


class Traffic(ClusterMessage, frozen=True):
    """What a searcher has sent, and got in answer, since it last said."""

    run: int
    messages: int
    bytes: int


class Traced(ClusterMessage, frozen=True):
    run: int
    line: PeerLine


class Finished(ClusterMessage, frozen=True):
    user: int
    run: int


class Failed(ClusterMessage, frozen=True):
    why: str
    passing: bool = False  # It may work next time: the tracker was away, say.
    usage: bool = False


Update = Ready | Lying | Observed | Traffic | Traced | Finished | Failed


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
    traced: bool = False


class NetworkState(ClusterMessage, frozen=True):
    """The network at this moment. Only the controller has a clock for it."""

    conditions: Conditions = Conditions()
    seed: tuple[int, int] = (0, 0)  # It picks who is behind NAT, and who is cut off.
    away: frozenset[int] = frozenset()  # By place.
    partitioned: bool = False
    outage: bool = False


class Places(ClusterMessage, frozen=True):
    """The place of each test peer that has joined."""

    joined: dict[bytes, int]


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


Instruction = RunPlan | NetworkState | Places | OracleUpdates | Ack | TakeStep | Dismiss


class Assignment(Struct, frozen=True):
    """What one worker hosts: honest users by number or, given an attack, liars by number."""

    controller: str
    folder: str
    numbers: list[int]
    attack: str | None = None
    replica: bool = False  # A container, which comes and goes with no say from the controller.
    name: str = ""
    turn: float | None = None  # In place of the scenario's.
    path: list[str] = []  # Where the controller looks for modules, and so for plug-ins.
