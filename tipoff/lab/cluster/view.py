"""What the dashboard shows. Each view is whole, so a page can miss any number of them."""

import asyncio
import math
from collections.abc import Sequence
from dataclasses import replace

from msgspec import Struct, structs

from peer.protocol.identity import fingerprint
from peer.shelf import Member
from peer.strategies import STRATEGIES
from tipoff.lab.attacks import ABUSES, ATTACKS, load_attack
from tipoff.lab.cluster.controller import Controller
from tipoff.lab.cluster.state import RunResult, RunState, SearcherState, Source
from tipoff.lab.liars import parts_of
from tipoff.lab.theory import solo_curve
from tipoff.lab.worlds import Group, World
from tipoff.text import counted

# More than a chart can tell apart.
CURVE_POINTS = 200
# Listing the members is the costliest part of a view, so the list is kept this long.
GUESTS_SECONDS = 2

ABOUT_STRATEGIES = {
    "trust": "Learns whose taste is like yours, and limits how far any group can steer you.",
    "paper": "Flips a coin: a random product, or a random member's tip.",
    "solo": "Asks nobody, and tries products at random.",
}


class MenuItem(Struct, frozen=True):
    name: str
    about: str


class DashboardSetup(Struct, frozen=True):
    """What stays the same for as long as the controller runs."""

    about: str
    want: int
    tastes: list[str]
    strategies: list[MenuItem]
    lies: list[MenuItem]
    abuses: list[MenuItem]
    join: list[tuple[str, str]]


class HonestView(Struct, frozen=True, gc=False):
    id: str
    user: int
    taste: int | None
    online: bool
    searcher: bool
    probes: int
    found: int
    adviser: str | None


class LiarView(Struct, frozen=True, gc=False):
    id: str
    attack: str
    number: int | None


class GuestView(Struct, frozen=True):
    id: str
    name: str
    online: bool


class ProbeView(Struct, frozen=True, gc=False):
    number: int  # Counts up within a run.
    user: int
    title: str
    good: bool
    adviser: str | None
    source: Source
    why: str


class DashboardView(Struct, frozen=True):
    searching: bool
    traced: bool
    network: dict[str, str]  # Each condition, as it would be typed.
    happening: list[str]  # What the network is doing at this moment.
    result: RunResult
    earlier: list[RunResult]
    alone: list[tuple[float, float]]
    honest: list[HonestView]
    liars: list[LiarView]
    guests: list[GuestView]
    recent: list[ProbeView]
    tried: dict[Source, int]
    found: dict[Source, int]


class Dashboard:
    def __init__(self, controller: Controller, join_lines: Sequence[tuple[str, str]]) -> None:
        self._controller = controller
        self._join_lines = [("Then join", "tipoff join {invite} --background"), *join_lines]
        self._world = world = controller.state.world
        self._tastes = {user: at for at, group in enumerate(world.groups) for user in group.users}
        self._invite: str | None = None
        self._inviting = asyncio.Lock()
        self._guest_list: tuple[float, list[GuestView]] = (-math.inf, [])
        self._alone: tuple[list[int], int, list[tuple[float, float]]] = ([], 0, [])

    async def setup(self) -> DashboardSetup:
        async with self._inviting:
            invite = self._invite = self._invite or await self._controller.guest_invite()
        scenario, world = self._controller.plan.scenario, self._world
        plug_ins = [*parts_of(scenario.attack), scenario.attack]
        attacks = [_attack(name) for name in dict.fromkeys([*ATTACKS, *plug_ins])]
        return DashboardSetup(
            about=world.about,
            want=scenario.wanted,
            tastes=[_genre(world, it) or f"taste {at}" for at, it in enumerate(world.groups, 1)],
            strategies=[
                MenuItem(name, ABOUT_STRATEGIES.get(name, ""))
                for name in dict.fromkeys([*STRATEGIES, scenario.strategy])
            ],
            lies=[it for it in attacks if it.name not in ABUSES],
            abuses=[it for it in attacks if it.name in ABUSES],
            join=[(name, line.replace("{invite}", invite)) for name, line in self._join_lines],
        )

    async def view(self, now: float) -> DashboardView:
        controller, state = self._controller, self._controller.state
        guests, alone = await self._guests(now), await self._searching_alone(state.run)
        return DashboardView(
            searching=controller.plan.searching,
            traced=controller.plan.traced,
            network=controller.plan.scenario.network.texts(),
            happening=self._happening(),
            result=_thinned(state.result()),
            earlier=list(map(_thinned, controller.earlier)),
            alone=alone,
            honest=self._honest(),
            liars=[
                LiarView(fingerprint(key), attack, state.identify(key).number)
                for key, attack in state.liars.items()
            ],
            guests=guests,
            recent=self._recent(),
            tried=dict(state.run.tried),
            found=dict(state.run.found),
        )

    def _happening(self) -> list[str]:
        network, state = self._controller.network, self._controller.state
        present = (state.places[key] for key in (*state.users, *state.liars))
        away = len(network.away.intersection(present))
        events = {
            f"{counted(away, 'peer')} away": away,
            "the swarm is partitioned": network.partitioned,
            "the tracker is out of reach": network.outage,
        }
        return [text for text, happening in events.items() if happening]

    def _honest(self) -> list[HonestView]:
        controller, state = self._controller, self._controller.state
        online = controller.online - controller.network.away
        searchers, idle = state.run.searchers, SearcherState()
        # A user whose peer lost its disk comes back under a new key, and the latest counts.
        keys = {user: key for key, user in state.users.items()}
        return [
            HonestView(
                id=fingerprint(key),
                user=user,
                taste=self._tastes.get(user),
                online=user in online,
                searcher=user in searchers,
                probes=progress.probes,
                found=progress.found,
                adviser=_fingerprint(progress.adviser),
            )
            for user, key in sorted(keys.items())
            for progress in [searchers.get(user, idle)]
        ]

    def _recent(self) -> list[ProbeView]:
        state, titles = self._controller.state, self._world.catalogue.titles
        first = state.run.tried.total() - len(state.run.recent) + 1
        return [
            ProbeView(
                number,
                user,
                titles[it.product],
                it.rating.good,
                _fingerprint(it.adviser),
                source,
                it.why,
            )
            for number, (user, it) in enumerate(state.run.recent, first)
            for source in [state.source(it.adviser)]
        ]

    async def _guests(self, now: float) -> list[GuestView]:
        """Members who came by an invite that was not made out to test peers."""
        if abs(now - self._guest_list[0]) >= GUESTS_SECONDS:
            admin = self._controller.admin
            test_peers = await admin.find_invite(self._controller.plan.invite)
            guests = [
                GuestView(it.id, it.name, it.state == "online")
                for it in await admin.list_members(now)
                if it.name != test_peers.name and it.state != "revoked"
            ]
            self._guest_list = now, guests
        return self._guest_list[1]

    async def _searching_alone(self, run: RunState) -> list[tuple[float, float]]:
        present, scenario = list(run.searchers), run.plan.scenario
        if run.plan.run != self._alone[1] or present != self._alone[0]:
            start = replace(run.start, searchers=present)
            curve = await asyncio.to_thread(
                solo_curve, self._world, start, scenario.wanted, scenario.budget
            )
            self._alone = present, run.plan.run, curve
        return self._alone[2]


def _attack(name: str) -> MenuItem:
    if len(parts_of(name)) > 1:
        return MenuItem(name, "A mix: the liars take these attacks in turn.")
    return MenuItem(name, (load_attack(name).__doc__ or "").strip().partition("\n")[0])


def _genre(world: World, group: Group) -> str | None:
    column = world.catalogue.columns.get("genre")
    genres = {column[product] for product in group.products} if column else set()
    return genres.pop() if len(genres) == 1 else None


def _fingerprint(member: Member | None) -> str | None:
    return None if member is None else fingerprint(member)


def _thinned(result: RunResult) -> RunResult:
    """Counted from the end, so that the last point stays."""
    stride = math.ceil(len(result.curve) / CURVE_POINTS) or 1
    return structs.replace(result, curve=result.curve[::-stride][::-1])
