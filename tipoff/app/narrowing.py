"""This or that. Searches are held in the peer's memory, and no answer is stored or sent."""

import asyncio
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

from msgspec import Struct

from peer.bounded import LRU
from peer.catalogue import Catalogue
from peer.errors import TipoffError
from peer.node import Node
from peer.shelf import Shelf
from tipoff.app.lookup import Lookup, ProductInfo
from tipoff.narrow import Narrowing, ProductMap, Reply, build_map

# Each holds a few numbers for every product. Starting one more ends the least recently used.
SEARCHES = 4
# Nobody answers this many, and an undo goes over every earlier answer again.
QUESTIONS = 500
GUESSES = 5


class Question(Struct, frozen=True):
    search: str
    answered: int
    pair: tuple[ProductInfo, ProductInfo] | None  # None when there is nothing left to ask.
    guesses: list[ProductInfo]  # The likeliest so far, best first.


@dataclass
class _Search:
    engine: Narrowing
    catalogue: Catalogue
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)


class Narrow:
    """`answered` is that of the question on show, so a call that is repeated counts once."""

    def __init__(self, node: Node, lookup: Lookup) -> None:
        self._node = node
        self._lookup = lookup
        self._searches: LRU[str, _Search] = LRU(SEARCHES)
        self._mapped: tuple[Catalogue, list[tuple[Shelf, float]], ProductMap] | None = None
        self._mapping = asyncio.Lock()

    async def start(self) -> Question:
        node = self._node
        catalogue = node.history.catalogue
        if catalogue.size == len(catalogue.retired):
            raise TipoffError("The catalogue is empty. Suggest a title with `tipoff propose`.")
        if node.settings.online:
            await node.survey()
        rng = Random(node.rng.getrandbits(64))
        catalogue, productmap = await self._map()
        engine = await asyncio.to_thread(Narrowing, productmap, rng)
        self._searches.put(search := secrets.token_hex(8), _Search(engine, catalogue))
        return await self._step(search, None, lambda engine: None)

    async def answer(self, search: str, answered: int, reply: Reply) -> Question:
        if answered >= QUESTIONS:
            raise TipoffError(f"A search takes at most {QUESTIONS} answers. Start again.")
        return await self._step(search, answered, lambda engine: engine.answer(reply))

    async def undo(self, search: str, answered: int) -> Question:
        return await self._step(search, answered, Narrowing.undo)

    async def end(self, search: str) -> None:
        self._searches.pop(search, None)

    async def _step(
        self, search: str, answered: int | None, act: Callable[[Narrowing], object]
    ) -> Question:
        if (held := self._searches.use(search)) is None:
            raise TipoffError("That search has ended. Start a new one.")
        engine, describe = held.engine, self._lookup.describe

        def think() -> tuple[tuple[int, int] | None, list[int]]:
            if answered == engine.questions:
                act(engine)
            pair = engine.pair() if engine.questions < QUESTIONS else None
            return pair, [guess.product for guess in engine.guesses(GUESSES)]

        async with held.turn:
            pair, guesses = await asyncio.to_thread(think)
            if not self._node.history.catalogue.begins_with(held.catalogue.prefix()):
                raise TipoffError("The swarm's catalogue has been replaced. Start a new search.")
            shown = (describe(pair[0]), describe(pair[1])) if pair else None
            return Question(search, engine.questions, shown, list(map(describe, guesses)))

    async def _map(self) -> tuple[Catalogue, ProductMap]:
        async with self._mapping:
            catalogue = self._node.history.catalogue
            held = sorted(self._node.strategy.shelves(), key=lambda each: each[0])
            shelves = [(shelf, weight) for _, shelf, weight in held]
            if self._mapped is None or self._mapped[:2] != (catalogue, shelves):
                productmap = await asyncio.to_thread(build_map, catalogue, shelves)
                self._mapped = catalogue, shelves, productmap
            return catalogue, self._mapped[2]
