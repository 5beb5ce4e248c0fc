import string

import pytest

from peer.errors import TipoffError
from peer.protocol import invite as invites
from peer.protocol.invite import Invite
from tests.support.wire import SWARM

CHARACTERS = string.ascii_lowercase + string.digits


def invite_to(url="http://example.org:7465"):
    return Invite(SWARM, bytes(range(16)), [url])


def slips(text):
    for place in range(len(text)):
        before, after = text[:place], text[place + 1 :]
        yield before
        yield before + after
        yield before + after[:1] + text[place] + after[1:]
        for character in CHARACTERS:
            yield before + character + after
    for place in range(len(text) + 1):
        yield text[:place] + "a" + text[place:]


# Five lengths leave each possible number of spare bits in the last letter.
@pytest.mark.parametrize("length", range(1, 6))
def test_every_slip_of_one_character_is_caught_and_called_one(length):
    text = invite_to("http://" + "x" * length).encode()
    for slip in set(slips(text)) - {text}:
        with pytest.raises(TipoffError, match=r"mistyped|not an invite"):
            Invite.decode(slip)


def test_an_invite_survives_mail_and_chat():
    text = invite_to().encode()
    assert text.isalnum()
    for pasted in (f' "{text}"\n', f"tipoff join {text}", f"{text[:70]}\r\n  {text[70:]}"):
        assert Invite.decode(pasted) == Invite.decode(pasted.upper()) == invite_to()


def test_an_invite_from_a_newer_version_says_to_upgrade(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(invites, "VERSION", 2)
        text = invite_to().encode()
    with pytest.raises(TipoffError, match=r"newer Tipoff\. Upgrade"):
        Invite.decode(text)


@pytest.mark.parametrize(
    "url", ["file:///x", "http://[", "http://x:y", "http://:1", "http://x\r\ny", "http://\x1b[2J"]
)
def test_an_invite_cannot_smuggle_in_what_is_no_web_address(url):
    with pytest.raises(TipoffError):
        Invite.decode(invite_to(url).encode())
