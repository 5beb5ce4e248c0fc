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
from peer.shelf import Shelf
from tipoff.app.lookup import ProductInfo
from tipoff.app.service import Call, Service
from tipoff.narrow import Narrowing, ProductMap, Reply, build_map

# Each holds a few numbers for every product. Starting one more ends the least recently used.
SEARCHES = 4
# Nobody answers this many, and an undo goes over every earlier answer again.
QUESTIONS = 500
GUESSES = 5


class NarrowingStep(Struct, frozen=True):
    session: str
    answered: int
    pair: tuple[ProductInfo, ProductInfo] | None  # None when there is nothing left to ask.
    guesses: list[ProductInfo]  # The likeliest so far, best first.


@dataclass
class _Session:
    engine: Narrowing
    catalogue: Catalogue
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)


class NarrowingSessions(LRU[str, _Session]):
    def __init__(self) -> None:
        super().__init__(SEARCHES)
        self._mapped: tuple[Catalogue, list[tuple[Shelf, float]], ProductMap] | None = None
        self._mapping = asyncio.Lock()

    async def map(self, catalogue: Catalogue, shelves: list[tuple[Shelf, float]]) -> ProductMap:
        """The last one is kept, because a map takes long to build."""
        async with self._mapping:
            if self._mapped is None or self._mapped[:2] != (catalogue, shelves):
                productmap = await asyncio.to_thread(build_map, catalogue, shelves)
                self._mapped = catalogue, shelves, productmap
            return self._mapped[2]


class StartNarrowing(Call[NarrowingStep], frozen=True):
    path = "narrow.start"

    async def run(self, service: Service) -> NarrowingStep:
        node, sessions = service.node, service.state(NarrowingSessions)
        if node.log.catalogue.size == len(node.log.catalogue.retired):
            raise TipoffError("The catalogue is empty. Import a history, or add a title.")
        held = sorted((await node.survey()).shelves(), key=lambda each: each[0])
        catalogue = node.log.catalogue
        productmap = await sessions.map(catalogue, [(shelf, weight) for _, shelf, weight in held])
        engine = await asyncio.to_thread(Narrowing, productmap, Random())
        sessions.put(name := secrets.token_hex(8), _Session(engine, catalogue))
        return await _step(service, name, None, lambda engine: None)


class ResumeNarrowing(Call[NarrowingStep | None], frozen=True):
    """The question on show, or None if that search has ended."""

    path = "narrow.resume"
    session: str

    async def run(self, service: Service) -> NarrowingStep | None:
        if self.session not in service.state(NarrowingSessions):
            return None
        return await _step(service, self.session, None, lambda engine: None)


class AnswerQuestion(Call[NarrowingStep], frozen=True):
    path = "narrow.answer"
    session: str
    answered: int  # That of the question on show, so a call that is repeated counts once.
    reply: Reply

    async def run(self, service: Service) -> NarrowingStep:
        if self.answered >= QUESTIONS:
            raise TipoffError(f"A search takes at most {QUESTIONS} answers. Start again.")
        return await _step(service, self.session, self.answered, lambda it: it.answer(self.reply))


class UndoAnswer(Call[NarrowingStep], frozen=True):
    path = "narrow.undo"
    session: str
    answered: int

    async def run(self, service: Service) -> NarrowingStep:
        return await _step(service, self.session, self.answered, Narrowing.undo)


class EndNarrowing(Call[None], frozen=True):
    path = "narrow.end"
    session: str

    async def run(self, service: Service) -> None:
        service.state(NarrowingSessions).pop(self.session, None)


async def _step(
    service: Service, name: str, answered: int | None, act: Callable[[Narrowing], object]
) -> NarrowingStep:
    if (session := service.state(NarrowingSessions).use(name)) is None:
        raise TipoffError("That search has ended. Start a new one.")
    engine, describe = session.engine, service.lookup.describe

    def think() -> tuple[tuple[int, int] | None, list[int]]:
        if answered == engine.questions:
            act(engine)
        pair = engine.pair() if engine.questions < QUESTIONS else None
        return pair, [guess.product for guess in engine.guesses(GUESSES)]

    async with session.lock:
        pair, guesses = await asyncio.to_thread(think)
        if not service.node.log.catalogue.begins_with(session.catalogue.prefix()):
            raise TipoffError("The swarm's catalogue has been replaced. Start a new search.")
        shown = (describe(pair[0]), describe(pair[1])) if pair else None
        return NarrowingStep(name, engine.questions, shown, list(map(describe, guesses)))
