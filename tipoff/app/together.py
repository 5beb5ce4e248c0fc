"""What this member and some named others would all enjoy.

The list is read out or shown to the group, so it is made only from what each would show the others.
Not even this member's own private ratings count: a product's absence would give one away.
"""

import asyncio
import hmac
from random import Random

from msgspec import Struct
from msgspec.structs import replace

from peer.errors import TipoffError, UsageError
from peer.strategies import DEFAULT
from tipoff.app.members import find_member, profiles_of
from tipoff.app.reasons import Suggestion, explained
from tipoff.app.service import Call, Service
from tipoff.app.suggestions import Suggest
from tipoff.group import choose

# Each member costs the download of a profile, and leaves fewer products that none has seen.
MOST_MEMBERS = 20
MOST_PICKS = 100


class GroupPicks(Struct, frozen=True):
    names: list[str]  # Of the others, as they show them.
    picks: list[Suggestion]


class Together(Call[GroupPicks], frozen=True):
    path = "together"
    names: list[str]
    count: int = 10
    kind: str = ""
    genre: str = ""
    decade: int | None = None

    async def run(self, service: Service) -> GroupPicks:
        if not 1 <= self.count <= MOST_PICKS:
            raise UsageError(f"Cannot list {self.count} products. Ask for 1 to {MOST_PICKS}.")
        if len(self.names) > MOST_MEMBERS:
            raise UsageError(f"A group has at most {MOST_MEMBERS} others. Name fewer.")
        node, me = service.node, service.node.identity.key
        # Against an older catalogue, a part of what the others have seen could not be read.
        await service.contributor.refresh(in_any_swarm=True)
        await service.unmatched.rematch()
        names = await node.profiles.names()
        group = list(dict.fromkeys([me, *(find_member(names, it) for it in self.names)]))
        if len(group) < 2:
            raise UsageError("Name at least one other member. `tipoff names` lists them.")
        strategy = await node.survey(DEFAULT)
        profiles, read_in = await profiles_of(node, group, names), node.log.catalogue.prefix()
        async with node.store.write_lock:
            if not (catalogue := node.log.catalogue).begins_with(read_in):
                raise TipoffError("The catalogue has just been restored. Ask again.")
            advisers = {key: shelf for key, shelf, _ in strategy.shelves() if key not in group}
            filters = Suggest(kind=self.kind, genre=self.genre, decade=self.decade)
            excluded = await filters.filtered_out(service)
            # The same each time, so that asking again draws the same lots, and secret from liars.
            rng = Random(hmac.digest(node.store.state["account"].seed, b"together", "sha256"))
            ranked = await asyncio.to_thread(
                choose, profiles, advisers, catalogue, excluded, rng, self.count
            )
        liked = [product for it in profiles for product in it.opinions]
        picks = await explained(service, ranked, advisers, liked)
        return GroupPicks([names[it] for it in group[1:]], list(map(_as_shown_to_all, picks)))


def _as_shown_to_all(pick: Suggestion) -> Suggestion:
    return replace(
        pick, product=replace(pick.product, rating=None, mark=None, skipped=False, note="")
    )
