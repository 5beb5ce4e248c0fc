"""The one string that a friend pastes to join."""

import base64
from contextlib import suppress
from hashlib import sha256
from typing import Annotated, Self
from urllib.parse import urlsplit

from msgspec import Meta, Struct

from peer import limits
from peer.errors import ProtocolError, TipoffError
from peer.protocol.codec import VERSION, pack, unpack
from peer.protocol.statements import Key

PREFIX = "tipoff"
CHECKSUM_BYTES = 4

TrackerUrl = Annotated[str, Meta(pattern=r"\Ahttps?://[!-~]+\Z", max_length=limits.URL_CHARS)]


class Invite(Struct, array_like=True, frozen=True):
    swarm: Key
    secret: Annotated[bytes, Meta(min_length=16, max_length=16)]
    urls: Annotated[list[TrackerUrl], Meta(min_length=1, max_length=limits.ARRAY_ITEMS)]

    def encode(self) -> str:
        """Letters and digits only, so that one double click selects it and no shell alters it."""
        return _spell(str(VERSION), pack(self))

    @classmethod
    def decode(cls, pasted: str) -> Self:
        # Mail and chat programs wrap long lines and add quotes.
        text = "".join(pasted.split()).strip("'\"`<>").lower().removeprefix("tipoffjoin")
        if not text.startswith(PREFIX) or len(text) > limits.INVITE_CHARS:
            raise TipoffError(
                f"That is not an invite: one starts with {PREFIX}{VERSION}. "
                "Ask the swarm's owner to run `tipoff invite`."
            )
        version, digits = text[len(PREFIX) : len(PREFIX) + 1], text[len(PREFIX) + 1 :]
        with suppress(ValueError, ProtocolError):
            data = base64.b32decode(digits + "=" * (-len(digits) % 8), casefold=True)
            body = data[:-CHECKSUM_BYTES]
            # Spelling it again also catches a slip in the spare bits of the last letter.
            if text == _spell(version, body):
                if int(version) > VERSION:
                    raise TipoffError("This invite is from a newer Tipoff. Upgrade, then join.")
                invite = unpack(body, cls)
                if int(version) == VERSION and all(map(_can_be_dialled, invite.urls)):
                    return invite
        raise TipoffError("This invite is mistyped or cut short. Copy the whole of it again.")


def _spell(version: str, body: bytes) -> str:
    checksum = sha256(version.encode() + body).digest()[:CHECKSUM_BYTES]
    return PREFIX + version + base64.b32encode(body + checksum).decode().rstrip("=").lower()


def _can_be_dialled(url: str) -> bool:
    parts = urlsplit(url)
    return bool(parts.hostname) and parts.port != 0
