"""Attacks on the protocol itself. The simulator has no wire, so there they are just silent.

Each answers the tracker properly, or it would never be sampled, and each dresses up real junk,
so that a peer that fell for it would pay with a probe.
"""

import asyncio
from collections.abc import Awaitable
from itertools import count

from peer import limits
from peer.errors import Unreachable
from peer.node import Node, Serve
from peer.protocol import noise
from peer.protocol.codec import Message, pack
from peer.protocol.gate import Caller, Handler, Origin, Reply
from peer.protocol.identity import Identity
from peer.protocol.link import HELLO, WELCOME
from peer.protocol.messages import AskShelf, AskTip, Data, Hello, KeptShelves
from peer.protocol.statements import (
    Contact,
    KeyCertificate,
    Membership,
    SignedShelf,
    Statement,
    Tip,
)
from peer.shelf import Member, Shelf
from tipoff.lab.attacks.base import Attack

# Above any that the tracker has recorded, so that no statement is passed over as outdated.
_VERSIONS = count(2**48)


class Abuse(Attack):
    """Override `reply` to abuse what is sealed, or `tamper` to abuse the envelope."""

    node: Node

    def tip(self, asker: Member) -> None:
        return None

    def reply(self, statement: Statement) -> Reply:
        return Data(self.node.identity.sign(statement))

    def tamper(self, envelope: bytes) -> bytes:
        return envelope

    def enter(self, node: Node) -> None:
        self.node = node
        self._asked = False
        node.intercept(serve=self._serve, receive=self._receive)

    def statement(self, products: list[int], tip: bool) -> Statement:
        version, catalogue = next(_VERSIONS), self.node.log.catalogue
        if tip:
            return Tip.of(next(iter(products), None), version, catalogue)
        return SignedShelf.of(version, Shelf.of(products), catalogue)

    def hello(
        self, victim: Contact, key: bytes, certificate: bytes, membership: bytes | None
    ) -> bytes:
        """An opening envelope that makes these claims, whether or not they are true."""
        me = self.node.identity
        verifier = self.node.resources.verifier(me.swarm)
        theirs = verifier.open(victim.certificate, victim.key, KeyCertificate).x25519_key
        claims = pack(Hello(key, certificate, membership, pack(AskTip())))
        handshake = noise.HandshakeInitiator(me.x25519_secret, me.context, theirs, claims)
        return HELLO + handshake.message

    async def send(self, victim: Contact, envelope: bytes) -> None:
        if victim.address is None:
            raise Unreachable
        await self.node.resources.dialer.send(victim.address, envelope)

    def _serve(self, usual: Serve, caller: Caller, question: Message, origin: Origin) -> Reply:
        if not isinstance(question, AskTip | AskShelf):
            return usual(caller, question, origin)
        self._asked = True
        junk = self.oracle.junk(caller.key, 5, self.rng)
        return self.reply(self.statement(junk, tip=isinstance(question, AskTip)))

    def _receive(self, usual: Handler, envelope: bytes, origin: Origin) -> bytes | Awaitable[bytes]:
        self._asked = False
        answer = usual(envelope, origin)
        return self.tamper(answer) if self._asked and isinstance(answer, bytes) else answer


class Silent(Abuse):
    """Never answers."""

    def reply(self, statement: Statement) -> Reply:
        return asyncio.get_running_loop().create_future()


class Slow(Abuse):
    """Answers just after any asker has stopped waiting."""

    def reply(self, statement: Statement) -> Reply:
        loop = asyncio.get_running_loop()
        late: asyncio.Future[Message] = loop.create_future()
        reply = Data(self.node.identity.sign(statement))
        timer = loop.call_later(2 * limits.RELAYED_ANSWER_SECONDS, late.set_result, reply)
        late.add_done_callback(lambda _: timer.cancel())
        return late


class Forge(Abuse):
    """Signs badly, with another's key or for another swarm, and calls under false names."""

    def reply(self, statement: Statement) -> Reply:
        me, seed = self.node.identity, self.node.store.state["account"].seed
        signed = me.sign(statement)
        forgeries = (
            bytes([signed[0] ^ 1]) + signed[1:],
            Identity(self.rng.randbytes(32), me.swarm).sign(statement),
            Identity(seed, self.rng.randbytes(32)).sign(statement),
        )
        return Data(self.rng.choice(forgeries))

    async def pester(self, victim: Contact) -> None:
        me = self.node.identity
        await self.send(victim, self.hello(victim, victim.key, victim.certificate, None))
        await self.send(
            victim, self.hello(victim, me.key, me.certificate, me.sign(Membership(me.key, None)))
        )


class Replay(Abuse):
    """Gives each asker the answer that was sealed for the one before, and sends hellos twice."""

    _recorded = WELCOME + bytes(64)

    def tamper(self, envelope: bytes) -> bytes:
        earlier, self._recorded = self._recorded, envelope
        return earlier

    async def pester(self, victim: Contact) -> None:
        me, reply = self.node.identity, self.node.status().last_reply
        hello = self.hello(victim, me.key, me.certificate, reply.membership if reply else None)
        await self.send(victim, hello)
        await self.send(victim, hello)


class Garbage(Abuse):
    """Malformed, oversized, or about products that are not in the catalogue."""

    def reply(self, statement: Statement) -> Reply:
        if self.rng.random() < 0.25:
            return KeptShelves([])
        outside = self.node.log.catalogue.size + self.rng.randrange(1000, 2**20)
        return super().reply(self.statement([outside], tip=isinstance(statement, Tip)))

    def tamper(self, envelope: bytes) -> bytes:
        oversized = envelope + bytes(limits.ANSWER_BYTES)
        return self.rng.choice((envelope, envelope, self.rng.randbytes(100), oversized))

    async def pester(self, victim: Contact) -> None:
        await self.send(victim, self.rng.randbytes(100))
        await self.send(victim, HELLO + bytes(limits.QUESTION_BYTES))
