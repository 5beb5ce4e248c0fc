"""The one gate for incoming bytes. Past it there are only typed questions from proven keys."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from types import UnionType
from typing import NamedTuple, Protocol

from peer import limits
from peer.bounded import LRU, RateLimiter, TokenBucket, rate_limit_key
from peer.errors import Cause, ProtocolError, RemoteRefusal
from peer.protocol import noise
from peer.protocol.codec import Message, pack, unpack, unpack_message
from peer.protocol.identity import Identity, Verifier
from peer.protocol.link import ANSWER, HELLO, LINK_ID_BYTES, QUESTION, WELCOME, plain_error
from peer.protocol.messages import READS, ErrorReply, Hello
from peer.protocol.statements import KeyCertificate, Membership

# Questions may overtake each other by this many places. A step asks a quarter as many.
WINDOW = 1024
WINDOW_MASK = (1 << WINDOW) - 1


class Socket(Protocol):
    """A kept connection, which can carry questions in either direction."""

    async def request(self, envelope: bytes, seconds: float) -> bytes: ...

    def hold(self, on_close: Callable[[], None]) -> None:
        """Keep it open when sockets run short, and say when it ends."""

    def release(self) -> None: ...


class Origin(NamedTuple):
    """Where an envelope came from, as far as is known."""

    address: str | None = None
    socket: Socket | None = None


class IncomingLink:
    __slots__ = ("_answer_key", "_highest", "_question_key", "_seen", "id")

    def __init__(self, handshake: noise.HandshakeResponder) -> None:
        self.id = handshake.hash[:LINK_ID_BYTES]
        self._question_key, self._answer_key = handshake.split()
        self._highest = -1
        self._seen = 0  # Bit i: question number `_highest - i` has been opened.

    def open(self, envelope: bytes) -> tuple[int, bytes]:
        """No number opens twice, which also keeps `seal` from ever repeating a nonce."""
        number = int.from_bytes(envelope[10:18])
        question = noise.decrypt(self._question_key, number, envelope[18:])
        age = self._highest - number
        if age < 0:
            self._seen = (self._seen << min(-age, WINDOW) | 1) & WINDOW_MASK
            self._highest = number
        elif age >= WINDOW or self._seen >> age & 1:
            raise ProtocolError(Cause.REPLAYED)
        else:
            self._seen |= 1 << age
        return number, question

    def seal(self, number: int, answer: bytes) -> bytes:
        return ANSWER + noise.encrypt(self._answer_key, number, answer)


@dataclass(slots=True)
class Caller:
    key: bytes
    certificate: bytes
    membership: Membership | None
    bucket: TokenBucket
    link: IncomingLink | None = None


# Most questions are answered from memory. Returning the reply itself saves a task for each.
Handler = Callable[[bytes, Origin], bytes | Awaitable[bytes]]
Reply = Message | Awaitable[Message]
Serve = Callable[[Caller, Message, Origin], Reply]


class Gate:
    def __init__(
        self,
        identity: Identity,
        verifier: Verifier,
        questions: UnionType,
        serve: Serve,
        on_rejected: Callable[[Cause], None],
        clock: Callable[[], float],
        links: int = limits.LINKS,
    ) -> None:
        self.serve = serve
        self.member_rate: tuple[float, float] = limits.MEMBER_RATE
        self.hellos = RateLimiter(limits.HANDSHAKE_RATE, clock)
        self._identity = identity
        self._verifier = verifier
        self._questions = questions
        self._on_rejected = on_rejected
        self._clock = clock
        self._by_link: LRU[bytes, Caller] = LRU(links)
        self._by_key: dict[bytes, Caller] = {}
        self._handshakes: LRU[bytes, bool] = LRU(limits.HANDSHAKES_SEEN)

    def hold_links(self, count: int) -> None:
        self._by_link.capacity = count

    def receive(self, envelope: bytes, origin: Origin) -> bytes | Awaitable[bytes]:
        try:
            if len(envelope) > limits.QUESTION_BYTES:
                raise ProtocolError(Cause.OVERSIZED)
            if envelope.startswith(QUESTION):
                caller = self._by_link.use(envelope[2:10])
                if caller is None or caller.link is None:
                    return plain_error(Cause.UNKNOWN_LINK)  # Routine after a restart: not counted.
                number, question = caller.link.open(envelope)
                return self._answer(caller, question, origin, partial(caller.link.seal, number))
            if envelope.startswith(HELLO):
                return self._open_link(envelope[2:], origin)
            other_version = envelope[1:2] in (HELLO[1:], QUESTION[1:])
            raise ProtocolError(Cause.VERSION if other_version else Cause.MALFORMED)
        except ProtocolError as rejected:
            self._on_rejected(rejected.cause)
            return plain_error(rejected.cause)

    def _open_link(self, message: bytes, origin: Origin) -> bytes | Awaitable[bytes]:
        self.hellos.charge(rate_limit_key(origin.address))
        if message[: noise.KEY_BYTES] in self._handshakes:
            raise ProtocolError(Cause.REPLAYED)
        me = self._identity
        handshake = noise.HandshakeResponder(me.x25519_secret, me.context, message)
        self._handshakes.put(handshake.ephemeral, True)
        hello = unpack(handshake.payload, Hello)
        if (
            self._verifier.open(hello.certificate, hello.key, KeyCertificate).x25519_key
            != handshake.remote
        ):
            raise ProtocolError(Cause.WRONG_IDENTITY, "the certificate is for another key")
        membership = None
        if hello.membership is not None:
            membership = self._verifier.open(hello.membership, me.swarm, Membership)
            if membership.member != hello.key:
                raise ProtocolError(Cause.WRONG_IDENTITY, "the membership is another member's")
        earlier = self._by_key.get(hello.key)
        bucket = earlier.bucket if earlier else TokenBucket(self.member_rate, self._clock())
        caller = Caller(hello.key, hello.certificate, membership, bucket)
        return self._answer(
            caller, hello.question, origin, partial(self._welcome, caller, handshake)
        )

    def _welcome(self, caller: Caller, handshake: noise.HandshakeResponder, answer: bytes) -> bytes:
        """One link for each key, so that no member can push out the links of the others."""
        envelope = WELCOME + handshake.finish(answer)
        earlier = self._by_key.pop(caller.key, None)
        if earlier and earlier.link:
            del self._by_link[earlier.link.id]
        caller.link = IncomingLink(handshake)
        self._by_key[caller.key] = caller
        if evicted := self._by_link.put(caller.link.id, caller):
            del self._by_key[evicted.key]
        return envelope

    def _answer(
        self, caller: Caller, data: bytes, origin: Origin, seal: Callable[[bytes], bytes]
    ) -> bytes | Awaitable[bytes]:
        try:
            if not caller.bucket.spend(self._clock()):
                raise ProtocolError(Cause.FLOOD)
            question = unpack_message(data, self._questions)
            if caller.link is None and not isinstance(question, READS):
                raise ProtocolError(Cause.MALFORMED, "a hello may carry only a read")
            reply = self.serve(caller, question, origin)
        except (ProtocolError, RemoteRefusal) as error:
            reply = self._error_reply(error)
        return seal(pack(reply)) if isinstance(reply, Message) else self._answer_later(reply, seal)

    async def _answer_later(
        self, reply: Awaitable[Message], seal: Callable[[bytes], bytes]
    ) -> bytes:
        try:
            return seal(pack(await reply))
        except (ProtocolError, RemoteRefusal) as error:
            return seal(pack(self._error_reply(error)))

    def _error_reply(self, error: ProtocolError | RemoteRefusal) -> ErrorReply:
        if isinstance(error, RemoteRefusal):
            return ErrorReply(error.reason)
        self._on_rejected(error.cause)
        return ErrorReply(error.cause)
