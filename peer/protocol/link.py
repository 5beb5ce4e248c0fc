"""Envelopes, the same over POST, a WebSocket and the relay, and the asking end of a link.

A link is a pair of keys and outlives any socket. An answer is sealed under its question's
number, so it can be read as the answer to that question alone.
"""

import asyncio
from collections.abc import Awaitable, Callable

from peer import limits
from peer.bounded import LRU
from peer.errors import Cause, ProtocolError, RemoteRefusal
from peer.protocol import noise
from peer.protocol.codec import VERSION, Message, pack, unpack_message
from peer.protocol.identity import Identity, Verifier
from peer.protocol.messages import READS, REPLIES, Data, ErrorReply, Hello, KeptShelves, Ping
from peer.protocol.statements import Contact, KeyCertificate

HELLO, WELCOME, QUESTION, ANSWER, REFUSED = (bytes([VERSION, kind]) for kind in range(1, 6))

LINK_ID_BYTES = 8

# Anyone on the path can write an unsealed refusal, so none may be news that a peer acts on for
# good, such as that it has been revoked.
UNSEALED = (
    *(Cause.MALFORMED, Cause.OVERSIZED, Cause.VERSION, Cause.BAD_SEAL, Cause.BAD_SIGNATURE),
    *(Cause.WRONG_IDENTITY, Cause.REPLAYED, Cause.FLOOD, Cause.UNKNOWN_LINK, Cause.TIMEOUT),
)


def plain_error(cause: Cause) -> bytes:
    """Unsealed, for when there is no link to seal it with."""
    return REFUSED + cause.encode()


def body_of(envelope: bytes, kind: bytes) -> bytes:
    if envelope.startswith(kind):
        return envelope[2:]
    # Every version refuses in this form, so that a mismatch can be told to the user.
    if envelope[1:2] == REFUSED[1:]:
        for cause in UNSEALED:
            if envelope[2:] == cause.encode():
                raise RemoteRefusal(cause)
    raise ProtocolError(Cause.MALFORMED, "not the envelope expected")


class OutgoingLink:
    def __init__(self, handshake: noise.HandshakeInitiator) -> None:
        self._header = QUESTION + handshake.hash[:LINK_ID_BYTES]
        self._question_key, self._answer_key = handshake.split()
        self.sent = 0

    def seal(self, question: bytes) -> tuple[int, bytes]:
        number = self.sent
        self.sent += 1
        sealed = noise.encrypt(self._question_key, number, question)
        return number, self._header + number.to_bytes(8) + sealed

    def open(self, number: int, envelope: bytes) -> bytes:
        return noise.decrypt(self._answer_key, number, body_of(envelope, ANSWER))


# Carries an envelope there and brings one back. The flag says that this link is in regular use.
Route = Callable[[bytes, bool], Awaitable[bytes]]


class PendingHello:
    def __init__(self) -> None:
        self.ended = asyncio.Event()
        self.timed_out = False


class LinkClient:
    def __init__(self, identity: Identity, verifier: Verifier) -> None:
        self._identity = identity
        self._verifier = verifier
        self._membership: bytes | None = None
        self._links: LRU[bytes, OutgoingLink] = LRU(limits.LINKS)
        self._opening: dict[bytes, PendingHello] = {}

    def present(self, membership: bytes) -> None:
        """Show this membership from now on. Links that were opened with another start again."""
        if membership != self._membership:
            self._membership = membership
            self._links.clear()

    def forget(self, key: bytes) -> None:
        self._links.pop(key, None)

    async def ask(self, contact: Contact, question: Message, route: Route) -> Message:
        """Raises `ProtocolError` if the other side broke the protocol, else `Unreachable`."""
        link = self._links.use(contact.key)
        if link is not None:
            try:
                return await self._exchange(link, question, route)
            except RemoteRefusal as refused:
                # It has restarted or forgotten us, or a socket broke and the envelope went twice.
                # Every question is safe to ask again.
                if refused.reason not in (Cause.UNKNOWN_LINK, Cause.REPLAYED):
                    raise
                if self._links.get(contact.key) is link:
                    self.forget(contact.key)
        # The other side keeps one link for each key, so two hellos at once would undo each other.
        if opening := self._opening.get(contact.key):
            await opening.ended.wait()
            if opening.timed_out:  # A silent member costs one wait, however many are asking it.
                raise ProtocolError(Cause.TIMEOUT)
        link = self._links.use(contact.key)
        if link is None:
            if isinstance(question, READS):
                return (await self._open(contact, question, route))[1]
            link, _ = await self._open(contact, Ping(), route)
        return await self._exchange(link, question, route)

    async def _exchange(self, link: OutgoingLink, question: Message, route: Route) -> Message:
        number, envelope = link.seal(pack(question))
        return _reply(link.open(number, await route(envelope, number > 0)))

    async def _open(
        self, contact: Contact, question: Message, route: Route
    ) -> tuple[OutgoingLink, Message]:
        me, membership = self._identity, self._membership
        theirs = self._verifier.open(contact.certificate, contact.key, KeyCertificate).x25519_key
        hello = Hello(me.key, me.certificate, membership, pack(question))
        handshake = noise.HandshakeInitiator(me.x25519_secret, me.context, theirs, pack(hello))
        opening = self._opening[contact.key] = PendingHello()
        try:
            welcome = await route(HELLO + handshake.message, False)
        except ProtocolError as rejected:
            opening.timed_out = rejected.cause is Cause.TIMEOUT
            raise
        finally:
            self._opening.pop(contact.key, None)
            opening.ended.set()
        answer = handshake.finish(body_of(welcome, WELCOME))
        link = OutgoingLink(handshake)
        if membership == self._membership:
            self._links.put(contact.key, link)
        return link, _reply(answer)


def data_of(reply: Message) -> bytes:
    if not isinstance(reply, Data):
        raise ProtocolError(Cause.MALFORMED, "not the reply expected")
    return reply.data


def kept_of(reply: Message, count: int) -> list[bytes | None]:
    if not isinstance(reply, KeptShelves) or len(reply.shelves) != count:
        raise ProtocolError(Cause.MALFORMED, "not the reply expected")
    return reply.shelves


def _reply(data: bytes) -> Message:
    reply = unpack_message(data, REPLIES)
    if isinstance(reply, ErrorReply):
        raise RemoteRefusal(reply.reason)
    return reply
