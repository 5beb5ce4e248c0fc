"""Whatever bytes come, a decoder returns a value of its type or raises the protocol's own error."""

import tracemalloc
from contextlib import suppress
from typing import get_args

import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import Struct, inspect, structs

from peer import limits
from peer.catalogue import Catalogue
from peer.errors import Cause, ProtocolError, TipoffError, Unreachable
from peer.protocol import messages
from peer.protocol.catalogue import Page, assemble, digest_of, paginate
from peer.protocol.codec import Message, pack, unpack, unpack_message
from peer.protocol.identity import Verifier
from peer.protocol.invite import Invite, _spell
from peer.protocol.link import ANSWER, HELLO, REFUSED, WELCOME, body_of
from peer.protocol.messages import Done
from peer.protocol.statements import CatalogueManifest, SignedShelf, Statement
from tests.support.samples import ANY_MESSAGE, KEY, SAMPLES
from tests.support.wire import ALICE, PING, SWARM, Host, hello, repeatable

KINDS = get_args(ANY_MESSAGE)
TAGS = [kind.__struct_config__.tag for kind in KINDS]

scalars = st.one_of(
    st.sampled_from([None, True, KEY, {}, {"a": 1}, msgpack.Timestamp(1), *TAGS]),
    st.integers(-(2**63), 2**64 - 1),
    st.floats(),
    st.binary(max_size=40),
    st.text(max_size=8),
)
values = st.one_of(scalars, st.lists(scalars | st.lists(scalars, max_size=3), max_size=4))


@st.composite
def damaged(draw, data):
    start = draw(st.integers(0, len(data)))
    return data[:start] + draw(st.binary(max_size=6)) + data[start + draw(st.integers(0, 400)) :]


@st.composite
def with_a_field_replaced(draw, packed):
    fields = msgpack.unpackb(packed)
    fields[draw(st.integers(0, len(fields) - 1))] = draw(values)
    return msgpack.packb(fields)


def near(*samples):
    return st.sampled_from(list(map(pack, samples))).flatmap(
        lambda packed: st.one_of(with_a_field_replaced(packed), damaged(packed))
    )


near_messages = near(*SAMPLES) | st.binary(max_size=30)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: type(sample).__name__)
def test_each_message_comes_back_as_it_went_even_with_a_later_field_added(sample):
    longer = msgpack.packb([*msgpack.unpackb(pack(sample)), "from a later release"])
    assert (
        unpack_message(pack(sample), ANY_MESSAGE) == unpack_message(longer, ANY_MESSAGE) == sample
    )


@repeatable
@given(near_messages)
def test_the_codec_gives_only_what_it_could_have_packed(data):
    with suppress(ProtocolError):
        message = unpack_message(data, ANY_MESSAGE)
        assert unpack(pack(message), type(message)) == message


@pytest.mark.parametrize(
    "bomb",
    [
        b"\xdd\xff\xff\xff\xff",
        b"\xdf\xff\xff\xff\xff",
        b"\xc6\xff\xff\xff\xff",
        b"\x91" * limits.QUESTION_BYTES,
        b"\xdc\x10\x00" * 10_000,
        b"\x92\xa4ping" + b"\x91" * limits.QUESTION_BYTES,
        b"\x92\xa4ping" + b"\xdc\x10\x00" * 10_000,
        b"\x92\xa4kept\xdd\x01\xff\xff\xff",
    ],
    ids=["array", "map", "binary", "deep", "deep and wide", "deep extra", "wide extra", "field"],
)
def test_a_claimed_size_or_depth_takes_little_memory(bomb):
    tracemalloc.start()
    try:
        with pytest.raises(ProtocolError):
            unpack_message(bomb, ANY_MESSAGE)
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


def test_every_list_on_the_wire_has_a_cap():
    def lists_in(node):
        if isinstance(node, inspect.ListType | inspect.VarTupleType):
            yield node
        if isinstance(node, Struct | tuple):
            for child in node if isinstance(node, tuple) else structs.astuple(node):
                yield from lists_in(child)

    caps = [each.max_length for each in lists_in(inspect.multi_type_info([*KINDS, Page, Invite]))]
    assert None not in caps
    assert max(caps) == limits.ARRAY_ITEMS


@repeatable
@given(near_messages, st.sampled_from([k for k in KINDS if issubclass(k, Statement)]))
def test_a_genuine_signature_on_nonsense_is_rejected(body, kind):
    body = ALICE.context + body
    with suppress(ProtocolError):
        signed = ALICE._signing.sign(body) + body
        assert type(Verifier(SWARM).open(signed, ALICE.key, kind)) is kind


@repeatable
@given(st.binary(max_size=12), st.binary(max_size=12), st.binary(max_size=24))
def test_a_shelf_that_is_accepted_lies_within_the_catalogue(likes, misses, prefixes):
    with suppress(ProtocolError):
        shelf = SignedShelf(1, likes, misses, prefixes).shelf(Catalogue.of(list("abcdef")))
        assert all(0 <= product < 6 for product in shelf.products)


@repeatable
@given(st.data(), st.booleans())
def test_a_damaged_envelope_is_refused_and_the_link_lives_on(data, is_hello):
    host = Host()
    link = host.link()
    whole = HELLO + hello().message if is_hello else link.seal(PING)[1]
    envelope = data.draw(damaged(whole))
    if envelope != whole:
        assert host.receive(envelope).startswith(REFUSED)
        assert host.ask(link) == Done()
        assert len(host.served) == 2


@repeatable
@given(near_messages)
def test_a_member_who_seals_nonsense_gets_a_sealed_reply(question):
    host = Host()
    assert isinstance(host.ask(host.link(), question), Message)
    assert all(isinstance(asked, messages.PEER_QUESTIONS) for _, asked in host.served)


@repeatable
@given(near(messages.Hello(ALICE.key, ALICE.certificate, None, PING)))
def test_a_strange_hello_is_served_only_as_its_own_sender(payload):
    host = Host()
    assert host.receive(HELLO + hello(payload=payload).message)[:2] in (WELCOME, REFUSED)
    assert {key for key, _ in host.served} <= {ALICE.key}


@repeatable
@given(st.sampled_from([WELCOME, ANSWER, REFUSED, b""]), st.binary(max_size=80))
def test_an_asker_believes_no_made_up_answer(kind, body):
    with pytest.raises((ProtocolError, Unreachable)):
        hello().finish(body_of(kind + body, WELCOME))
    with pytest.raises((ProtocolError, Unreachable)):
        Host().link().open(0, kind + body)


@repeatable
@given(
    st.text()
    | st.text().map("tipoff1".__add__)
    | near(Invite(KEY, bytes(16), ["http://x:1"])).map(lambda body: _spell("1", body))
)
def test_a_pasted_text_is_an_invite_or_a_one_line_error(text):
    try:
        invite = Invite.decode(text)
    except TipoffError as error:
        invite = None
        message = str(error)
    assert Invite.decode(invite.encode()) == invite if invite else "\n" not in message


@repeatable
@given(near([[["a", "b"], ["A", "B"]], [1]], [[["a"], ["A"]], [1]], [[["a"], ["A"]], [-1]]))
def test_a_page_that_is_accepted_makes_a_whole_catalogue(page):
    with suppress(ProtocolError):
        catalogue = assemble(CatalogueManifest(1, ["id", "title"], [digest_of(page)]), [page])
        assert len(catalogue.titles) == catalogue.size
        assert catalogue.retired <= set(range(catalogue.size))


def test_a_catalogue_of_long_cells_comes_back_from_pages_within_the_limit():
    ids = list(map(str, range(5000)))
    whole = Catalogue({"id": ids, "title": [each * 200 for each in ids]}, frozenset({0, 4999}))
    contents, pages = paginate(whole, 1)
    assert max(map(len, pages.values())) <= limits.PAGE_BYTES
    again = assemble(contents, pages.values())
    assert (again.columns, again.retired) == (whole.columns, whole.retired)
    with pytest.raises(ProtocolError, match=Cause.BAD_SIGNATURE):
        assemble(contents, reversed(pages.values()))
