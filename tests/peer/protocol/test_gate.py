import asyncio
from random import Random

import pytest

from peer import limits
from peer.errors import Cause, ProtocolError, RemoteRefusal
from peer.protocol import noise
from peer.protocol.codec import pack
from peer.protocol.gate import WINDOW
from peer.protocol.link import (
    ANSWER,
    HELLO,
    QUESTION,
    WELCOME,
    body_of,
    plain_error,
)
from peer.protocol.messages import Deposit, Done, ErrorReply, Ping
from peer.protocol.statements import KeyCertificate, Membership
from tests.support.wire import (
    ALICE,
    MALLORY,
    PING,
    Host,
    hello,
    links_of,
    member,
    membership_of,
)


@pytest.fixture
def host():
    return Host()


def test_questions_in_any_order_are_each_answered_once(host):
    link = host.link()
    sealed = [link.seal(PING) for _ in range(200)] * 2
    Random(1).shuffle(sealed)
    answered = set()
    for number, envelope in sealed:
        answer = host.receive(envelope)
        if number in answered:
            assert answer == plain_error(Cause.REPLAYED)
        else:
            assert link.open(number, answer) == pack(Done())
        answered.add(number)
    assert host.rejected == {Cause.REPLAYED: 200}


def test_a_question_older_than_the_window_is_refused(host):
    link = host.link()
    sealed = [link.seal(PING)[1] for _ in range(WINDOW + 1)]
    assert host.receive(sealed[-1]).startswith(ANSWER)
    assert host.receive(sealed[1]).startswith(ANSWER)
    assert host.receive(sealed[0]) == plain_error(Cause.REPLAYED)


def test_the_highest_number_takes_no_memory_and_a_forged_one_moves_nothing(host):
    link = host.link()
    _, envelope = link.seal(PING)
    assert host.receive(envelope[:10] + b"\xff" * 8 + envelope[18:]) == plain_error(Cause.BAD_SEAL)
    assert host.receive(envelope).startswith(ANSWER)
    link.sent = 2**64 - 1
    assert host.ask(link) == Done()


def test_an_answer_opens_only_for_its_own_question(host):
    link = host.link()
    old = host.receive(link.seal(PING)[1])
    number, _ = link.seal(PING)
    for reader, asked in ((link, number), (host.link(), 0)):
        with pytest.raises(ProtocolError, match="bad_seal"):
            reader.open(asked, old)


def test_a_welcome_opens_only_for_its_own_hello(host):
    old = host.receive(HELLO + hello().message)
    with pytest.raises(ProtocolError, match="bad_seal"):
        hello().finish(body_of(old, WELCOME))


def test_nothing_can_be_reflected_at_its_sender(host):
    link = host.link()
    number, question = link.seal(PING)
    with pytest.raises(ProtocolError, match="bad_seal"):
        link.open(number, ANSWER + question[18:])
    answer = host.receive(question)
    assert host.receive(question[:18] + answer[2:]) == plain_error(Cause.BAD_SEAL)
    assert host.receive(answer) == plain_error(Cause.MALFORMED)
    with pytest.raises(ProtocolError, match="bad_seal"):
        noise.HandshakeResponder(ALICE.x25519_secret, ALICE.context, hello().message)


def test_a_replayed_hello_is_refused_and_leaves_the_link_alone(host):
    envelope = HELLO + hello().message
    host.receive(envelope)
    link = host.link()
    assert host.receive(envelope) == plain_error(Cause.REPLAYED)
    assert host.ask(link) == Done()


def test_a_hello_cannot_carry_a_write_since_a_restarted_gate_would_take_it_again(host):
    handshake = hello(question=pack(Deposit(b"")))
    answer = handshake.finish(body_of(host.receive(HELLO + handshake.message), WELCOME))
    assert answer == pack(ErrorReply("malformed"))
    assert not host.served


def test_no_key_seals_two_texts_under_one_nonce_across_restarts_and_replays(monkeypatch):
    uses, encrypt = [], noise.encrypt

    def record(key, counter, *rest):
        uses.append((key, counter))
        return encrypt(key, counter, *rest)

    monkeypatch.setattr(noise, "encrypt", record)
    captured = [HELLO + hello().message]
    for _ in range(5):
        host = Host()
        link = host.link(member("alice"))
        captured += [link.seal(PING)[1] for _ in range(5)]
        for envelope in captured * 2:
            host.receive(envelope)
    assert len(set(uses)) == len(uses) > 5 * 5


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"key": ALICE.key}, Cause.BAD_SIGNATURE),
        ({"key": ALICE.key, "certificate": ALICE.certificate}, Cause.WRONG_IDENTITY),
        ({"certificate": MALLORY.sign(KeyCertificate(ALICE.x25519_key))}, Cause.WRONG_IDENTITY),
        ({"membership": membership_of(ALICE)}, Cause.WRONG_IDENTITY),
        ({"membership": MALLORY.sign(Membership(MALLORY.key, None))}, Cause.BAD_SIGNATURE),
    ],
)
def test_nobody_can_greet_as_another_or_admit_themselves(host, changes, cause):
    assert host.receive(HELLO + hello(MALLORY, **changes).message) == plain_error(cause)
    assert (host.served, host.rejected) == ([], {cause: 1})


@pytest.mark.parametrize("kind", [HELLO, QUESTION])
def test_another_version_is_refused_in_a_form_that_every_version_reads(host, kind):
    assert host.receive(b"\2" + kind[1:] + bytes(200)) == plain_error(Cause.VERSION)
    with pytest.raises(RemoteRefusal, match="version"):
        body_of(b"\2\5version", WELCOME)


@pytest.mark.parametrize("cause", [Cause.REVOKED, Cause.NOT_A_MEMBER])
def test_bad_news_is_not_believed_unsealed(cause):
    with pytest.raises(ProtocolError, match="malformed"):
        body_of(plain_error(cause), ANSWER)


def test_a_flooding_member_spends_only_its_own_allowance_even_on_a_new_link(host):
    flooder, link = host.link(MALLORY), host.link(ALICE)
    burst = limits.MEMBER_RATE[1]
    replies = [host.ask(flooder) for _ in range(burst + 99)]
    assert replies.count(ErrorReply("flood")) == 100
    flooder = host.link(MALLORY)
    assert host.ask(flooder) == ErrorReply("flood")
    assert host.ask(link) == Done()
    host.now += 1
    assert host.ask(flooder) == Done()


@pytest.mark.parametrize("address", ["192.0.2.66", "2001:db8::{:x}"])
def test_a_flood_of_hellos_stops_neither_other_addresses_nor_open_links(host, address):
    host.gate.hellos.rate = (1, 20)
    link = host.link(ALICE, address.format(0))
    for number in range(119):
        host.receive(HELLO + Random(number).randbytes(200), address.format(number))
    assert host.rejected == {Cause.BAD_SEAL: 19, Cause.FLOOD: 100}
    assert host.ask(link) == host.ask(host.link(MALLORY, "2001:db8:1::1")) == Done()


def test_one_member_cannot_use_up_the_handshakes_of_the_relay():
    assert all(map(int.__gt__, limits.HANDSHAKE_RATE, limits.MEMBER_RATE))


def test_one_member_cannot_crowd_out_the_links_of_others():
    host = Host(links=2)
    link = host.link(ALICE)
    for _ in range(5):
        host.link(MALLORY)
    assert host.ask(link) == Done()


async def test_a_burst_of_writes_to_a_restarted_member_shares_one_handshake():
    links, kinds = links_of(ALICE), []

    async def route(envelope, often):
        kinds.append(envelope[:2])
        await asyncio.sleep(0)
        answer = host.receive(envelope)
        await asyncio.sleep(0)
        return answer

    for _ in range(2):
        host = Host()
        asking = [links.ask(host.contact, Deposit(b""), route) for _ in range(10)]
        assert await asyncio.gather(*asking) == [Done()] * 10
    assert kinds.count(HELLO) == 2


async def test_a_question_that_a_broken_socket_delivered_twice_is_still_answered(host):
    links = links_of(ALICE)
    await links.ask(host.contact, Ping(), host.route)

    async def stutter(envelope, often):
        if envelope.startswith(QUESTION):
            host.receive(envelope)
        return host.receive(envelope)

    assert await links.ask(host.contact, Ping(), stutter) == Done()


async def test_a_membership_renewed_during_a_handshake_is_shown_next_time(host):
    links, kinds = links_of(ALICE), []
    links.present(None)

    async def route(envelope, often):
        kinds.append(envelope[:2])
        links.present(membership_of(ALICE))
        return host.receive(envelope)

    for _ in range(3):
        await links.ask(host.contact, Ping(), route)
    assert kinds == [HELLO, HELLO, QUESTION]
