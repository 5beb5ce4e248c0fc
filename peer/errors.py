"""A user's mistake and another member's are different exceptions."""

from enum import StrEnum


class TipoffError(Exception):
    """Something the user can put right. The message is one line: the cause, then the fix."""


class UsageError(TipoffError):
    """Options that make no sense, alone or together."""


class Cause(StrEnum):
    """Why a message was rejected, or never came. Counters and metrics use these labels."""

    MALFORMED = "malformed"
    OVERSIZED = "oversized"
    VERSION = "version"
    BAD_SEAL = "bad_seal"
    BAD_SIGNATURE = "bad_signature"
    WRONG_IDENTITY = "wrong_identity"
    REPLAYED = "replayed"
    STALE = "stale"
    OUTSIDE_CATALOGUE = "outside_catalogue"
    NOT_A_MEMBER = "not_a_member"
    REVOKED = "revoked"
    FLOOD = "flood"
    UNKNOWN_LINK = "unknown_link"
    TIMEOUT = "timeout"


class ProtocolError(Exception):
    """The other side broke the protocol. It is counted, and is never a crash."""

    def __init__(self, cause: Cause, detail: str = "") -> None:
        super().__init__(f"{cause}: {detail}" if detail else str(cause))
        self.cause = cause


class Unreachable(Exception):
    """No answer came: the other side is down or cut off, or it refused."""


class RemoteRefusal(Unreachable):
    """The other side understood, and said no."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"refused: {reason}")
        self.reason = reason
