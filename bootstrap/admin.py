"""What the swarm's owner does. It works on the store, whether or not a tracker is running."""

import asyncio
import hmac
import logging
import secrets
from collections.abc import Callable, Sequence
from hashlib import sha256
from typing import Literal, Self

from msgspec import Struct

from bootstrap.evidence import Evidence
from bootstrap.pool import TrackerIdentity
from bootstrap.startup_file import CHECKSUM, Rows
from bootstrap.store import Enrolment, NoSwarm, Store, Ticket, ticket_id
from bootstrap.wording import some_of
from peer import limits
from peer.catalogue import Catalogue
from peer.errors import TipoffError, UsageError
from peer.protocol.catalogue import assemble, paginate
from peer.protocol.codec import pack, unpack
from peer.protocol.identity import Verifier, fingerprint, new_seed
from peer.protocol.invite import Invite
from peer.protocol.statements import CatalogueManifest

logger = logging.getLogger(__name__)

INVITE_SECONDS = 7 * 24 * 3600
# A peer remembers no more.
REPLICA_URLS = 8
# The setting from which the secret of the tracker's printed invite is derived.
PRINTED = "printed"


def digest_of(secret: bytes) -> bytes:
    return sha256(secret).digest()


def invite_id(invite: Invite) -> str:
    return ticket_id(digest_of(invite.secret))


class Listing(Struct, frozen=True):
    """A member, as shown to the owner."""

    id: str
    name: str
    state: Literal["online", "offline", "revoked"]
    route: str | None
    keeper: bool
    ephemeral: bool
    seen: float | None
    invite: str
    recovered: bool


class Admin:
    def __init__(self, store: Store, seed: bytes) -> None:
        self.store = store
        self.identity = TrackerIdentity(seed)
        self.verifier = Verifier(self.identity.swarm)
        self.evidence = Evidence(seed)
        self._seed = seed

    @classmethod
    async def open(cls, store: Store, *, create: bool = False) -> Self:
        """With `create`, a store that has no swarm yet is given one."""
        if create and await store.setting("seed") is None:
            await store.set_setting("seed", new_seed(), replace=False)
        seed = await store.setting("seed")
        if seed is None:
            raise NoSwarm("No swarm is stored here. Start one with `tipoff tracker` first.")
        return cls(store, seed)

    async def set_public_urls(self, public: Sequence[str], own: list[str]) -> None:
        """New invites name the public URLs that were last given, or else the tracker's own."""
        if public:
            await self._set_urls("public_urls", public)
        urls, before = await self._urls("public_urls"), await self._urls("urls")
        if not urls and self.store.bus:
            urls = list(dict.fromkeys([*own, *before]))[:REPLICA_URLS]  # Any replica will do.
        urls = urls or own
        if dropped := [url for url in before if url not in urls]:
            logger.warning(
                "New invites point to %s, and no longer to %s", ", ".join(urls), ", ".join(dropped)
            )
        await self._set_urls("urls", urls)

    async def urls(self) -> list[str]:
        """Where new invites point."""
        return await self._urls("urls")

    async def forget_public_urls(self) -> None:
        await self._set_urls("public_urls", [])

    async def invite(
        self,
        name: str = "",
        uses: int | None = 1,
        expires: float | None = None,
        ephemeral: bool = False,
    ) -> Invite:
        if len(name) > limits.NAME_CHARS:
            raise UsageError(f"A name has at most {limits.NAME_CHARS} characters. Shorten it.")
        secret = secrets.token_bytes(16)
        await self.store.add_ticket(Ticket(digest_of(secret), name, uses, expires, ephemeral))
        return await self._invite_with(secret)

    async def standing_invite(self, now: float) -> Invite:
        """For one friend. It is the same until spent, so restarts leave no spares about."""
        secret = self.printed_secret(await self.store.setting(PRINTED) or b"")
        tickets = {ticket.digest: ticket for ticket in await self.store.tickets()}
        if (ticket := tickets.get(digest_of(secret))) is None or ticket.flaw(now):
            # Random, since after a restore a counter would make a spent invite again.
            secret = self.printed_secret(nonce := secrets.token_bytes(16))
            ticket = Ticket(digest_of(secret), "", 1, now + INVITE_SECONDS, False)
            await self.store.add_ticket(ticket)
            await self.store.set_setting(PRINTED, nonce)
        return await self._invite_with(secret)

    def printed_secret(self, nonce: bytes) -> bytes:
        return hmac.digest(self._seed, b"printed invite " + nonce, "sha256")[:16]

    async def list_members(self, now: float) -> list[Listing]:
        sightings = await self.store.sightings()
        listed = []
        for member in await self.store.members():
            last = sightings.get(member.key)
            online = last is not None and last.online_until > now and not member.revoked
            listed.append(
                Listing(
                    id=fingerprint(member.key),
                    name=member.name,
                    state="revoked" if member.revoked else "online" if online else "offline",
                    route=last.route if last and online else None,
                    keeper=last is not None and last.keeper,
                    ephemeral=member.until is not None,
                    seen=last.seen if last else None,
                    invite=ticket_id(member.ticket),
                    recovered=member.recovered,
                )
            )
        return listed

    async def find_member(self, text: str) -> Enrolment:
        """By name, or by the first four or more digits of its id."""
        members = [member for member in await self.store.members() if not member.revoked]
        by_id = len(text) >= 4
        matches = [
            member
            for member in members
            if (text and member.name == text)
            or (by_id and member.key.hex().startswith(text.lower()))
        ]
        if len(matches) == 1:
            return matches[0]
        if not matches:
            raise TipoffError(f"No current member is called {text!r}. See `tipoff members`.")
        some = ", ".join(fingerprint(member.key) for member in matches[:5])
        raise TipoffError(f"{len(matches)} members match {text!r}. Give one's id: {some}.")

    async def find_ticket(self, text: str) -> Ticket:
        """By id, or by the invite itself."""
        if text.lower().startswith("tipoff"):
            text = invite_id(Invite.decode(text))
        for ticket in await self.store.tickets():
            if ticket.id == text.lower():
                return ticket
        raise TipoffError("No invite has that id. See `tipoff invites`.")

    async def signed_contents(self) -> tuple[int, bytes]:
        """The catalogue's version, and the statement that members are served."""
        signed = await self.store.setting("contents") or b""
        version = (
            self.verifier.open(signed, self.identity.key, CatalogueManifest).version
            if signed
            else 0
        )
        return version, signed

    async def catalogue(self) -> tuple[int, Catalogue]:
        """The current version and its products."""
        while signed := await self.store.setting("contents"):
            contents = self.verifier.open(signed, self.identity.key, CatalogueManifest)
            pages = [page for digest in contents.pages if (page := await self.store.page(digest))]
            if len(pages) == len(contents.pages):
                return contents.version, await asyncio.to_thread(assemble, contents, pages)
            if signed == await self.store.setting("contents"):  # If not, it changed meanwhile.
                raise TipoffError("Pages of the catalogue are missing. Run `tipoff restore FILE`.")
        return 0, Catalogue.of([])

    async def update_catalogue(
        self, change: Callable[[Catalogue], Catalogue]
    ) -> tuple[Catalogue, Catalogue]:
        """Publish a change, on top of any that is made meanwhile. Returns before and after."""
        while True:
            version, before = await self.catalogue()
            after = change(before)
            if version and (after.columns, after.retired) == (before.columns, before.retired):
                return before, after
            contents, pages = await asyncio.to_thread(paginate, after, version + 1)
            if len(pages) > limits.ARRAY_ITEMS:
                raise TipoffError("This catalogue is over 1 GB. Leave out its long columns.")
            if await self.store.publish(contents.version, self.identity.sign(contents), pages):
                return before, after

    async def retire(self, ids: Sequence[str]) -> tuple[Catalogue, Catalogue]:
        """By the owner's word, which a row that returns to the start-up file does not undo."""
        change = await self.update_catalogue(lambda old: old.retiring(ids))
        if (rows := await Rows.read(self.store)) and rows.removed.intersection(ids):
            await Rows(rows.ids, rows.removed.difference(ids)).write(self.store)
        return change

    async def load(
        self,
        products: Catalogue,
        merge: Callable[[Catalogue, Catalogue], Catalogue] = Catalogue.merged,
    ) -> None:
        """Follow the tracker's start-up file, without undoing what the owner has done since."""
        mark, rows = sha256(pack(products.columns)).digest(), await Rows.read(self.store)
        if await self.store.setting(CHECKSUM) == mark:
            if rows is None:
                await Rows(set(products.ids)).write(self.store)
            return
        rows, ids = rows or Rows(), set(products.ids)
        if gone := rows.ids - ids:
            _, current = await self.catalogue()
            offered = (current.ids[at] for at in range(current.size) if at not in current.retired)
            gone.intersection_update(offered)
            rows.removed |= gone
            await rows.write(self.store)  # First, or a kill would leave them retired for good.
        back = rows.removed & ids

        def change(old: Catalogue) -> Catalogue:
            retired = {old.ids[each] for each in old.retired}
            return merge(old, products).retiring(retired - back | gone)

        before, after = await self.update_catalogue(change)
        await Rows(ids, rows.removed - ids).write(self.store)
        await self.store.set_setting(CHECKSUM, mark)
        for line, changed in (
            ("Retired, as the file no longer has them: %s", after.retired - before.retired),
            ("Reinstated, as the file has them again: %s", before.retired - after.retired),
        ):
            if changed:
                logger.info(line, some_of([after.ids[each] for each in sorted(changed)]))

    async def _invite_with(self, secret: bytes) -> Invite:
        if not (urls := await self.urls()):
            raise TipoffError("The tracker has no address yet. Start `tipoff tracker` first.")
        return Invite(self.identity.swarm, secret, urls)

    async def _urls(self, setting: str) -> list[str]:
        packed = await self.store.setting(setting)
        return unpack(packed, list[str]) if packed else []

    async def _set_urls(self, setting: str, urls: Sequence[str]) -> None:
        await self.store.set_setting(setting, pack(list(urls)))
