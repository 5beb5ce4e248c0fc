import asyncio

from aiohttp import WSMessage, WSMsgType
from hypothesis import given
from hypothesis import strategies as st

from peer.errors import ProtocolError, Unreachable
from peer.transport.websocket import WebSocketMux
from tests.support.wire import repeatable

frames = st.binary(max_size=8) | st.builds(
    lambda direction, number, body: direction + number.to_bytes(4) + body,
    st.sampled_from([b"?", b"!"]),
    st.integers(0, 2),
    st.binary(max_size=4),
)


class Script:
    """A WebSocket that delivers these frames and then closes."""

    def __init__(self, frames):
        self.sent = []
        self._messages = [WSMessage(WSMsgType.BINARY, frame, None) for frame in frames]

    async def receive(self):
        return self._messages.pop(0) if self._messages else WSMessage(WSMsgType.CLOSED, None, None)

    async def send_bytes(self, frame):
        self.sent.append(frame)

    async def close(self):
        pass


@repeatable
@given(st.lists(frames, max_size=8))
def test_any_frames_end_a_request_with_its_own_answer_or_a_protocol_error(frames):
    async def play():
        channel = WebSocketMux(script, lambda envelope, origin: b"echo" + envelope)
        return await asyncio.gather(channel.request(b"", 99), channel.run(), return_exceptions=True)

    script = Script(frames)
    answer, ending = asyncio.run(play())
    assert ending is None
    assert isinstance(answer, ProtocolError | Unreachable) or b"!\0\0\0\1" + answer in frames
    asked = [b"!" + frame[1:5] + b"echo" + frame[5:] for frame in frames if frame[:1] == b"?"]
    assert script.sent[1:] == asked[: len(script.sent) - 1]
