"""The tracker's memory of who is a member and who is online, and the samples drawn from it."""

import asyncio
import logging
from collections.abc import Callable, Iterable
from heapq import nsmallest
from itertools import islice
from random import Random

from msgspec import Raw, Struct
from msgspec.structs import replace

from bootstrap.admin import OWN_KEEPER, Admin
from bootstrap.carriers import CarrierTable, slices_for
from bootstrap.names import NameTable
from bootstrap.store.base import MemberRecord, Revoked, Versions
from peer import limits
from peer.bounded import LRU
from peer.protocol.codec import pack
from peer.protocol.identity import fingerprint
from peer.protocol.statements import UNKNOWN_VERSION, Carrier, Contact, Names, content_digest

logger = logging.getLogger(__name__)

THIS_REPLICA = b""
UNREAD = Versions(-1, -1)

LocalContact = tuple[str, Raw]  # A private network, and the contact for askers on it.


class LiveEntry(Struct, array_like=True, frozen=True, gc=False):
    """How a member that is online can be reached."""

    contact: Contact
    network: str | None  # If its address is private, only askers on this network are told it.
    keeper: bool
    timestamp: float = 0  # Of two replicas' entries for one member, the later one holds.
    replica: bytes = THIS_REPLICA  # The tracker that it announces to.
    run: bytes = b""  # As it announced, if it offers to carry shelves.


class SignedVersion:
    """A statement that is ready to serve, and how an announce reply names it."""

    def __init__(self, number: int = -1, signed: bytes = b"") -> None:
        self.number, self.signed, self.digest = number, signed, content_digest(signed)


class MemberTable:
    """A cache of the store's members, revocations and manifest, with the live entries beside it."""

    def __init__(self, admin: Admin) -> None:
        self.rng = Random()
        self.records: dict[bytes, MemberRecord] = {}
        self.live: dict[bytes, LiveEntry] = {}
        self.versions = UNREAD
        self.revoked: frozenset[bytes] = frozenset()
        self.revocations = self.manifest = self.signed_names = SignedVersion()
        self.names = NameTable()
        self.on_remove: Callable[[bytes], None] = lambda _: None
        self.watchers: list[Callable[[bytes], None]] = []
        self._admin = admin
        self._everyone, self._online = Sampler(), Sampler()
        self._claimants: LRU[bytes, None] = LRU(limits.ASKS_PER_STEP + 1)
        self._keepers: set[bytes] = set()
        self._senior_keepers: list[bytes] = []
        self._carriers = CarrierTable()
        self._listed = Revoked(-1, set(), set(), set())
        self._reload_due = False
        self._lock = asyncio.Lock()

    def put(self, member: MemberRecord, supersedes: MemberRecord | None = None) -> bool:
        """False if the member is revoked.

        A shelf record goes back only if the store says so after `supersedes` was in memory.
        """
        if member.revoked or member.key in self.revoked:
            return False
        held = self.records.get(member.key)
        if (
            held
            and held.joined == member.joined
            and held.revision >= member.revision
            and not (supersedes and supersedes.revision == held.revision)
        ):
            member = replace(member, shelf=held.shelf, revision=held.revision)
        self.records[member.key] = member
        if held is None or held.shelf != member.shelf:
            self._update_samplers(member.key)
        if held and held.shelf.version < member.shelf.version:
            self._claimants.put(member.key, None)
        return True

    def remove(self, key: bytes, why: str = "is no longer a member") -> None:
        if key in self.records:
            logger.info("%s %s", fingerprint(key), why)
            self.on_remove(key)
            if entry := self.live.get(key):
                self.set_offline(key, entry.replica)
            del self.records[key]
            self._everyone.discard(key)

    def set_online(self, entry: LiveEntry) -> None:
        key = entry.contact.key
        if key in self.records:  # It may have been revoked while it was being dialled.
            self.live[key] = entry
            self._update_samplers(key)
            self._set_keeper(key, entry.keeper)
            # One that only the relay can reach would bring the shelves back through the tracker.
            reach = 2 if entry.contact.address is None else int(entry.network is not None)
            self._carriers.put(key, (reach, self.records[key].joined, key) if entry.run else None)

    def set_offline(self, key: bytes, replica: bytes) -> None:
        """Unless it has moved to another replica."""
        if self.entry_at(key, replica):
            del self.live[key]
            self._online.discard(key)
            self._update_samplers(key)
            self._set_keeper(key, False)
            self._carriers.put(key, None)

    def notify(self, key: bytes) -> None:
        """Tell the watchers that this replica has changed the member's record or entry."""
        for watcher in self.watchers:
            watcher(key)

    def entry_at(self, key: bytes, replica: bytes) -> LiveEntry | None:
        return entry if (entry := self.live.get(key)) and entry.replica == replica else None

    def online_at(self, replica: bytes) -> set[bytes]:
        return {key for key, entry in self.live.items() if entry.replica == replica}

    def sample(
        self, count: int, asker: bytes, network: str | None, offline_too: bool
    ) -> tuple[int, list[Raw]]:
        sampler = self._everyone if offline_too else self._online
        return sampler.sample(count, asker, network, self.rng)

    def latest(self, count: int, asker: bytes, network: str | None) -> list[Contact]:
        """Those who last claimed a shelf version, the latest first."""
        keys = (key for key in reversed(self._claimants) if key != asker and key in self.records)
        return [self.contact(key, network) for key in islice(keys, count)]

    def contact(self, key: bytes, network: str | None) -> Contact:
        member, entry = self.records.get(key), self.live.get(key)
        if member is None or not (entry or member.shelf.confirmed):
            return Contact(key, version=UNKNOWN_VERSION)
        version = member.shelf.version
        if entry is None:
            # An ephemeral member may be a runner at work, which deposits far more than it claims.
            return Contact(key, version=version, latest=version if member.until is None else 0)
        held = entry.contact
        address = held.address if entry.network in (None, network) else None
        latest = held.latest and max(held.latest, version)
        empty = held.empty and latest == held.latest
        return Contact(key, held.certificate, address, version, latest, empty)

    def keepers(self, network: str | None) -> list[Contact]:
        return [self._lasting_contact(key, network) for key in self._senior_keepers]

    @property
    def slices(self) -> int:
        return slices_for(len(self.records))

    def carriers(self, network: str | None) -> list[Carrier]:
        chosen = self._carriers.chosen(self.slices)
        contacts = (replace(self._lasting_contact(key, network), version=0) for key in chosen)
        return [Carrier(contact, self.live[contact.key].run) for contact in contacts]

    @property
    def own_keepers(self) -> int:
        """Those that trackers run, which are no people."""
        return sum(self.records[key].name == OWN_KEEPER for key in self._senior_keepers)

    async def load(self) -> None:
        """Read every member afresh. Those who join meanwhile are kept."""
        before = dict(self.records)
        for member in await self._admin.store.members():
            if self.put(member, before.get(member.key)):
                before.pop(member.key, None)
        for key in before:
            self.remove(key)

    async def catch_up(self) -> None:
        """Notice what the owner's commands, another replica or a restore did to the store."""
        async with self._lock:
            versions = await self._admin.store.versions()
            if versions != self.versions:
                await self._read_revocations()
                await self._read_manifest()
            restored = self.versions is not UNREAD and self.versions.epoch != versions.epoch
            if restored or self._reload_due:
                await self.load()
            self.versions, self._reload_due = versions, False

    async def _read_revocations(self) -> None:
        earlier, listed = self._listed, await self._admin.store.revocations()
        # Read second, since a replacement is stored before its key is revoked.
        names = await NameTable.read(self._admin.store)
        if listed == earlier and names == self.names:
            return
        self._reload_due |= listed.number < earlier.number or not listed.lasting >= earlier.lasting
        identity, replaced = self._admin.identity, tuple(it.former for it in names.replacements)
        signed = identity.sign(identity.revocations(listed, replaced))
        self._listed, self.revocations = listed, SignedVersion(listed.number, signed)
        keys = frozenset(listed.lasting | listed.ephemeral)
        newly, self.revoked = keys - self.revoked, keys
        shown = [(key, name) for key, name in names.names.items() if key not in keys]
        self.names, self.signed_names = names, SignedVersion(0, identity.sign(Names(shown)))
        for key in newly:
            self.remove(key, "left or was revoked")

    async def _read_manifest(self) -> None:
        manifest, signed = await self._admin.manifest()
        if (manifest.version, signed) != (self.manifest.number, self.manifest.signed):
            self._reload_due |= manifest.version <= self.manifest.number
            self.manifest = SignedVersion(manifest.version, signed)
            logger.info("Serving version %d of the catalogue", manifest.version)

    def _lasting_contact(self, key: bytes, network: str | None) -> Contact:
        """For an announce reply, which members write to disk whenever it changes."""
        return replace(self.contact(key, network), latest=0, empty=False)

    def _update_samplers(self, key: bytes) -> None:
        public, local = Raw(pack(self.contact(key, None))), None
        if entry := self.live.get(key):
            if entry.network:
                local = entry.network, Raw(pack(self.contact(key, entry.network)))
            self._online.put(key, public, local)
        self._everyone.put(key, public, local)

    def _set_keeper(self, key: bytes, keeper: bool) -> None:
        """The longest-standing members are chosen, so that a newcomer cannot displace a keeper."""
        if keeper != (key in self._keepers):
            self._keepers ^= {key}
            self._senior_keepers = nsmallest(
                limits.KEEPERS, self._keepers, key=lambda each: (self.records[each].joined, each)
            )


class Sampler:
    """Uniform samples that cost nearly the same at any size. Each member is in it once.

    In a large swarm each object that a sample touches misses the CPU's cache, so it holds contacts
    that are encoded already.
    """

    def __init__(self) -> None:
        self._keys: list[bytes] = []
        self._public: list[Raw] = []
        self._local: list[LocalContact | None] = []
        self._places: dict[bytes, int] = {}

    def put(self, key: bytes, public: Raw, local: LocalContact | None) -> None:
        place = self._places.setdefault(key, len(self._keys))
        if place == len(self._keys):
            self._keys.append(key)
            self._public.append(public)
            self._local.append(local)
        else:
            self._public[place], self._local[place] = public, local

    def discard(self, key: bytes) -> None:
        place = self._places.pop(key, None)
        if place is not None:
            last = self._keys.pop(), self._public.pop(), self._local.pop()
            if last[0] != key:
                self._keys[place], self._public[place], self._local[place] = last
                self._places[last[0]] = place

    def sample(
        self, count: int, asker: bytes, network: str | None, rng: Random
    ) -> tuple[int, list[Raw]]:
        """How many there are besides the asker, and the contacts of `count` of them."""
        public, local = self._public, self._local
        skipped = self._places.get(asker, len(public))
        others = len(public) - (skipped < len(public))
        places = [each + (each >= skipped) for each in _distinct(count, others, rng)]
        if network is None:
            return others, [public[place] for place in places]
        return others, [
            it[1] if (it := local[place]) and it[0] == network else public[place]
            for place in places
        ]


def _distinct(count: int, among: int, rng: Random) -> Iterable[int]:
    """As `rng.sample(range(among), count)`, but quicker when repeats are rare."""
    if among < 2 * count:
        return rng.sample(range(among), min(count, among))
    drawn: dict[int, None] = {}
    while missing := count - len(drawn):
        drawn |= dict.fromkeys(rng.choices(range(among), k=missing))
    return drawn
