"""python -m tests.fuzz.envelope -max_total_time=60   (needs `pip install atheris`)

A fuzzer cannot forge a seal, so the first byte of its input chooses how many of the layers to
put on properly. The parsers behind the seal then get its bytes too.
"""

from contextlib import suppress

import atheris

from tests.fuzz.engine import fuzz

with atheris.instrument_imports(include=["peer"]):
    from peer.errors import ProtocolError, Unreachable
    from peer.protocol.codec import pack, unpack_message
    from peer.protocol.link import ANSWER, HELLO, REFUSED, WELCOME, body_of
    from peer.protocol.messages import Hello
    from tests.support.samples import ANY_MESSAGE, SAMPLES
    from tests.support.wire import ALICE, MALLORY, PING, Host, hello, membership_of


def main():
    host = Host()
    host.gate.member_rate = host.gate.hellos.rate = (1e12, 1e12)
    link = host.link(MALLORY)

    def bare(data):
        assert host.receive(data).startswith(REFUSED)

    def in_a_hello(data):
        assert host.receive(HELLO + hello(payload=data).message)[:2] in (WELCOME, REFUSED)

    def as_an_answer(data):
        with suppress(ProtocolError, Unreachable):
            link.open(0, data)
            raise AssertionError("a made-up answer opened")

    def as_a_welcome(data):
        with suppress(ProtocolError, Unreachable):
            hello().finish(body_of(data, WELCOME))
            raise AssertionError("a made-up welcome opened")

    def as_any_message(data):
        with suppress(ProtocolError):
            unpack_message(data, ANY_MESSAGE)

    seeds = {
        bare: [HELLO + bytes(range(200)), link.seal(PING)[1][:-1]],
        in_a_hello: [pack(Hello(ALICE.key, ALICE.certificate, membership_of(ALICE), PING))],
        lambda data: host.ask(link, data): map(pack, SAMPLES),
        as_an_answer: [ANSWER + bytes(30), REFUSED + b"flood"],
        as_a_welcome: [WELCOME + bytes(range(60))],
        as_any_message: map(pack, SAMPLES),
    }
    layers = list(seeds)

    def attempt(data):
        host.served.clear()
        if data:
            layers[data[0] % len(layers)](data[1:])

    fuzz(attempt, [bytes([n]) + seed for n, each in enumerate(layers) for seed in seeds[each]])


if __name__ == "__main__":
    main()
