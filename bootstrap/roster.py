"""Who is a member and who is online."""

from collections.abc import Iterable
from heapq import nsmallest
from random import Random

from msgspec import Struct

from bootstrap.pool import Pool
from bootstrap.store import Enrolment
from peer import limits
from peer.protocol.codec import pack
from peer.protocol.statements import UNKNOWN_VERSION, Contact

HERE = b""


class Seat(Struct, array_like=True, frozen=True, gc=False):
    """A live member's place."""

    contact: Contact
    network: str | None  # If its address is private, only askers on this network are told it.
    keeper: bool
    turn: float = 0  # Of two replicas' seats for one member, the one with the later turn stands.
    replica: bytes = HERE  # The tracker that it announces to.


class Roster:
    def __init__(self, rng: Random) -> None:
        self.rng = rng
        self.members: dict[bytes, Enrolment] = {}
        self.seats: dict[bytes, Seat] = {}
        self._everyone = Pool()
        self._live = Pool()
        self._keepers: set[bytes] = set()
        self._senior_keepers: list[bytes] = []

    def enrol(self, enrolment: Enrolment) -> None:
        held = self.members.get(enrolment.key)
        self.members[enrolment.key] = enrolment
        if held is None or held.shelf != enrolment.shelf:
            self._repack(enrolment.key)

    def remove(self, key: bytes) -> None:
        self.depart(key)
        self.members.pop(key, None)
        self._everyone.discard(key)

    def arrive(self, seat: Seat) -> None:
        key = seat.contact.key
        if key in self.members:  # It may have been revoked while it was being dialled.
            self.seats[key] = seat
            self._repack(key)
            self._set_keeper(key, seat.keeper)

    def depart(self, key: bytes) -> None:
        if self.seats.pop(key, None):
            self._live.discard(key)
            self._repack(key)
            self._set_keeper(key, False)

    def seated_at(self, replica: bytes) -> set[bytes]:
        return {key for key, seat in self.seats.items() if seat.replica == replica}

    def sample(
        self, count: int, asker: bytes, network: str | None, offline_too: bool
    ) -> tuple[int, list[bytes]]:
        pool = self._everyone if offline_too else self._live
        return pool.sample(count, asker, network, self.rng)

    def contacts(self, keys: Iterable[bytes], network: str | None) -> list[Contact]:
        return [self._contact(key, network) for key in keys]

    def keepers(self, network: str | None) -> list[Contact]:
        return self.contacts(self._senior_keepers, network)

    def _contact(self, key: bytes, network: str | None) -> Contact:
        member, seat = self.members.get(key), self.seats.get(key)
        if member is None or not (seat or member.shelf.confirmed):
            return Contact(key, version=UNKNOWN_VERSION)
        if seat is None:
            return Contact(key, version=member.shelf.version)
        address = seat.contact.address if seat.network in (None, network) else None
        return Contact(key, seat.contact.card, address, member.shelf.version)

    def _repack(self, key: bytes) -> None:
        far, near = pack(self._contact(key, None)), None
        if seat := self.seats.get(key):
            near = (seat.network, pack(self._contact(key, seat.network))) if seat.network else None
            self._live.put(key, far, near)
        self._everyone.put(key, far, near)

    def _set_keeper(self, key: bytes, keeper: bool) -> None:
        """The longest-standing members are chosen, so that a newcomer cannot displace a keeper."""
        if keeper != (key in self._keepers):
            self._keepers ^= {key}
            self._senior_keepers = nsmallest(
                limits.KEEPERS, self._keepers, key=lambda each: (self.members[each].joined, each)
            )
