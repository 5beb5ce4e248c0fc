"""What Tipoff's pages share: one guard, one stylesheet, and one way to be served."""

from typing import Self

from msgspec import Struct

from peer.errors import TipoffError, UsageError


class Failure(Struct):
    """A user's mistake, on its way back from a local API."""

    error: str
    usage: bool = False

    @classmethod
    def of(cls, error: TipoffError) -> Self:
        return cls(str(error), isinstance(error, UsageError))

    def exception(self) -> TipoffError:
        return (UsageError if self.usage else TipoffError)(self.error)
