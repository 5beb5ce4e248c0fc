"""One envelope there and one back, by HTTP POST on a socket of its own.

Most asks are first contacts, and aiohttp's client and server together would double the cost of
one. So the request is written by hand, in one fixed form that a listener can recognise whole.
"""

import asyncio
import re
from typing import cast

from peer import limits
from peer.errors import Cause, ProtocolError, Unreachable
from peer.tasks import StallTolerantTimeout

ENVELOPE_PATH = "/v1/envelope"

_REQUEST = (
    f"POST {ENVELOPE_PATH} HTTP/1.1\r\nHost: %b\r\nConnection: close\r\nContent-Length: %b\r\n\r\n"
).encode()
_RESPONSE = b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%b"

_PLAIN_REQUEST = re.compile(_REQUEST % (rb"[!-~]{1,256}", rb"(\d{1,5})"))
# The tracker hands out only literal addresses, so no member can make this one resolve a name.
_ADDRESS = re.compile(r"http://((?:([\d.]+)|\[([\da-f.:]+(?:%[\w.-]+)?)\]):(\d{1,5}))", re.ASCII)
_STATUS = re.compile(rb"HTTP/1\.[01] (\d{3})[ \r]")
_LENGTH = re.compile(rb"\r\ncontent-length:[ \t]*(\d{1,9})[ \t]*\r\n", re.IGNORECASE)


def envelope_in(request: bytes) -> bytes | None:
    """None unless these bytes are exactly one request as `post` writes it."""
    head = _PLAIN_REQUEST.match(request)
    if head and len(request) - head.end() == int(head[1]):
        return request[head.end() :]
    return None


def response_with(envelope: bytes) -> bytes:
    return _RESPONSE % (len(envelope), envelope)


def body_span(response: bytes | bytearray) -> slice | None:
    """Where the body will lie, or None until the headers have all come."""
    blank_line = response.find(b"\r\n\r\n", 0, limits.HEADER_BYTES)
    if blank_line < 0:
        if len(response) >= limits.HEADER_BYTES:
            raise ProtocolError(Cause.OVERSIZED, "endless headers")
        return None
    start = blank_line + 4
    status = _STATUS.match(response)
    if status is None or status[1] != b"200":
        raise Unreachable(f"HTTP {status[1].decode()}" if status else "it does not speak HTTP")
    length = _LENGTH.search(response, 0, start)
    if length is None or int(length[1]) > limits.ANSWER_BYTES:
        raise ProtocolError(Cause.OVERSIZED)
    return slice(start, start + int(length[1]))


async def post(address: str, envelope: bytes) -> bytes:
    """A dial that fails raises `OSError`."""
    parts = _ADDRESS.fullmatch(address)
    if parts is None or int(parts[4]) > 65535:
        raise Unreachable("not a literal address")
    loop = asyncio.get_running_loop()
    request = _REQUEST % (parts[1].encode(), b"%d" % len(envelope)) + envelope
    call = _Call(request, loop.create_future())
    with StallTolerantTimeout(limits.DIAL_SECONDS):
        transport, _ = await loop.create_connection(
            lambda: call, parts[2] or parts[3], int(parts[4])
        )
    try:
        with StallTolerantTimeout(limits.ANSWER_SECONDS):
            answer = await call.answered
    except TimeoutError:
        raise ProtocolError(Cause.TIMEOUT) from None
    finally:
        transport.abort()
    if isinstance(answer, Exception):
        raise answer
    return answer


class _Call(asyncio.Protocol):
    def __init__(self, request: bytes, answered: asyncio.Future[bytes | Exception]) -> None:
        self.answered = answered
        self._request = request
        self._received = bytearray()
        self._body: slice | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        cast("asyncio.Transport", transport).write(self._request)

    def data_received(self, data: bytes) -> None:
        if self.answered.done():
            return
        self._received += data
        try:
            self._body = self._body or body_span(self._received)
        except (ProtocolError, Unreachable) as error:
            self.answered.set_result(error)
        if self._body and len(self._received) >= self._body.stop:
            self.answered.set_result(bytes(self._received[self._body]))

    def connection_lost(self, exc: Exception | None) -> None:
        if not self.answered.done():
            self.answered.set_result(Unreachable("the connection closed"))
