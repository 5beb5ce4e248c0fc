"""How attacks are combined and timed, and what is said when a plug-in fails."""

import re
import traceback
from functools import cache, cached_property

from peer.errors import TipoffError
from peer.ratings import Honest
from peer.shelf import Member, Shelf
from tipoff.lab.attacks import Attack, load_attack


@cache
def parts_of(attack: str) -> tuple[str, ...]:
    """`mimic+scatter` is a mix. A plus sign before a digit belongs to a parameter's value."""
    return tuple(part.strip() for part in re.split(r"\+(?!\d)", attack))


def check_attack(attack: str) -> None:
    for part in parts_of(attack):
        load_attack(part)


def attack_of(attack: str, liar: int) -> str:
    """The liars take the parts of a mix in turn."""
    parts = parts_of(attack)
    return parts[liar % len(parts)]


class Dormant(Attack):
    """A liar that has yet to turn. It gives the answers of one honest user."""

    def tip(self, asker: Member) -> int | None:
        return Honest(self.oracle.logs[self._model], self.rng).tip(asker)

    def lie(self, asker: Member) -> Shelf:
        return self.oracle.logs[self._model].shelf()

    @cached_property
    def _model(self) -> int:
        """Containers play only some of a world's users."""
        return self.rng.choice(sorted(self.oracle.users.values()) or [0])


def failure_text(culprit: str, error: BaseException) -> str:
    """One message with one traceback, whichever process the error was raised in."""
    if isinstance(error, TipoffError):
        return f"{culprit} failed: {error}"
    return f"{culprit} failed.\n{''.join(traceback.format_exception(error, chain=False)).rstrip()}"
