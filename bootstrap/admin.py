"""What the swarm's owner does. It works on the store, whether or not a tracker is running."""

import asyncio
import logging
import math
import secrets
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from hashlib import sha256
from pathlib import Path
from typing import Literal

from msgspec import Struct, msgpack

from bootstrap.catalogue import CHECKSUM, UNDONE, StartupRows, read_undone, some_of
from bootstrap.identity import TrackerIdentity
from bootstrap.names import NameTable
from bootstrap.store import open_store, remember_swarm, remembered_swarm
from bootstrap.store.base import InviteRecord, MemberRecord, NoSwarm, Store
from bootstrap.store.sqlite import FILE
from peer import limits
from peer.catalogue import Catalogue
from peer.errors import TipoffError, UsageError
from peer.names import as_typed
from peer.protocol.catalogue import assemble, paginate
from peer.protocol.codec import pack, unpack
from peer.protocol.identity import fingerprint, new_seed
from peer.protocol.invite import Invite
from peer.protocol.statements import CatalogueManifest

logger = logging.getLogger(__name__)

INVITE_SECONDS = 7 * 24 * 3600
# Keepers hold a lost key's shelf this long past its invite's end, and at most for the second.
REPLACEMENT_SECONDS = 7 * 24 * 3600, 365 * 24 * 3600
# A peer remembers no more.
REPLICA_URLS = 8
# The setting from which the secret of the tracker's printed invite is derived.
PRINTED = "printed"
# The name of a keeper that the tracker itself runs.
OWN_KEEPER = "keeper"
_PUBLISHED = ("columns", "retired", "duplicates")


def digest_of(secret: bytes) -> bytes:
    return sha256(secret).digest()


def invite_id(invite: Invite) -> str:
    return fingerprint(digest_of(invite.secret))


class MemberInfo(Struct, frozen=True):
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
    shown_name: str = ""  # The member's own choice, where `name` is the owner's label.


class Admin:
    def __init__(self, store: Store, seed: bytes) -> None:
        self.store = store
        self.identity = TrackerIdentity(seed)

    async def set_public_urls(self, public: Sequence[str], own: list[str]) -> None:
        """New invites name the public URLs that were last given, or else the tracker's own."""
        if public:
            await self._set_urls("public_urls", public)
        urls, before = await self.urls("public_urls"), await self.urls()
        if not urls and self.store.bus:
            urls = list(dict.fromkeys([*own, *before]))[:REPLICA_URLS]  # Any replica will do.
        urls = urls or own
        if dropped := [url for url in before if url not in urls]:
            logger.warning(
                "New invites point to %s, and no longer to %s", ", ".join(urls), ", ".join(dropped)
            )
        await self._set_urls("urls", urls)

    async def urls(self, setting: str = "urls") -> list[str]:
        """By default, where new invites point."""
        packed = await self.store.setting(setting)
        return unpack(packed, list[str]) if packed else []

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
        await self.store.add_invite(InviteRecord(digest_of(secret), name, uses, expires, ephemeral))
        return await self._invite_with(secret)

    async def invite_to_replace(self, text: str, now: float, expires: float | None) -> Invite:
        """Revoke a member whose key is lost. Whoever uses the invite gets its name and shelf."""
        members = {it.key: it for it in await self.store.members()}
        used, table = {it.invite for it in members.values()}, await NameTable.read(self.store)
        waiting = [it for it in table.replacements if it.invite not in used]
        # One whose earlier invite went astray is revoked already, and can still be named.
        names = table.names | {it.former: it.name for it in waiting}
        formers = {it.invite: it.former for it in waiting}.values()
        member = _named(
            [it for it in members.values() if not it.revoked or it.key in formers], names, text
        )
        if member.until is not None or member.name == OWN_KEEPER:
            raise TipoffError(f"{text!r} is a machine that joins by itself, so it is not replaced.")
        invite = await self.invite(member.name, 1, expires)
        grace, longest = REPLACEMENT_SECONDS
        digest, until = digest_of(invite.secret), min((expires or math.inf) + grace, now + longest)
        await NameTable.update(self.store, lambda it: it.begin_replacing(member, digest, until))
        earlier = next((it.invite for it in waiting if it.former == member.key), None)
        await self.store.revoke([member.key], earlier)
        return invite

    async def printed_invite(self, now: float) -> Invite:
        """For one friend. It is the same until used, so restarts leave no spare ones open."""
        secret = self.identity.invite_secret(await self.store.setting(PRINTED) or b"")
        invites = {invite.digest: invite for invite in await self.store.invites()}
        if (invite := invites.get(digest_of(secret))) is None or invite.refusal_reason(now):
            # Random, since after a restore a counter would make a spent invite again.
            secret = self.identity.invite_secret(nonce := secrets.token_bytes(16))
            invite = InviteRecord(digest_of(secret), "", 1, now + INVITE_SECONDS, False)
            await self.store.add_invite(invite)
            await self.store.set_setting(PRINTED, nonce)
        return await self._invite_with(secret)

    async def list_members(self, now: float) -> list[MemberInfo]:
        last_seen, names = await self.store.last_seen(), (await NameTable.read(self.store)).names
        listed = []
        for member in await self.store.members():
            last = last_seen.get(member.key)
            online = last is not None and last.online_until > now and not member.revoked
            listed.append(
                MemberInfo(
                    id=fingerprint(member.key),
                    name=member.name,
                    state="revoked" if member.revoked else "online" if online else "offline",
                    route=last.route if last and online else None,
                    keeper=last is not None and last.keeper,
                    ephemeral=member.until is not None,
                    seen=last.seen if last else None,
                    invite=fingerprint(member.invite),
                    recovered=member.recovered,
                    shown_name="" if member.revoked else names.get(member.key, ""),
                )
            )
        return listed

    async def find_member(self, text: str, *, former_too: bool = False) -> MemberRecord:
        """By label or name, or by the first four or more digits of its id."""
        members = [it for it in await self.store.members() if former_too or not it.revoked]
        names = (await NameTable.read(self.store)).names
        return _named(members, names, text, "member" if former_too else "current member")

    async def find_invite(self, text: str) -> InviteRecord:
        """By id, or by the invite itself."""
        if text.lower().startswith("tipoff"):
            text = invite_id(Invite.decode(text))
        for invite in await self.store.invites():
            if invite.id == text.lower():
                return invite
        raise TipoffError("No invite has that id. See `tipoff invites`.")

    async def manifest(self) -> tuple[CatalogueManifest, bytes]:
        """The catalogue's manifest, and the same as it is served to members."""
        signed = await self.store.setting("contents") or b""
        return self.identity.open_manifest(signed), signed

    async def catalogue(self) -> tuple[int, Catalogue]:
        """The current version and its products."""
        while True:
            manifest, signed = await self.manifest()
            pages = [page for digest in manifest.pages if (page := await self.store.page(digest))]
            if len(pages) == len(manifest.pages):
                return manifest.version, await asyncio.to_thread(assemble, manifest, pages)
            if signed == await self.store.setting("contents"):  # If not, it changed meanwhile.
                raise TipoffError("Pages of the catalogue are missing. Run `tipoff restore FILE`.")

    async def update_catalogue(
        self, change: Callable[[Catalogue], Catalogue]
    ) -> tuple[Catalogue, Catalogue]:
        """Publish a change, on top of any that is made meanwhile. Returns before and after."""
        while True:
            version, before = await self.catalogue()
            after = change(before)
            unchanged = all(getattr(after, it) == getattr(before, it) for it in _PUBLISHED)
            if (version and unchanged) or await self.publish(version, after):
                return before, after

    async def publish(
        self, version: int, catalogue: Catalogue, settings: Mapping[str, bytes] = {}
    ) -> bool:
        """False, and no change, unless the catalogue in the store is still that `version`."""
        manifest, pages = await asyncio.to_thread(paginate, catalogue, version + 1)
        if len(pages) > limits.ARRAY_ITEMS:
            raise TipoffError("This catalogue is over 1 GB. Leave out its long columns.")
        signed = self.identity.sign(manifest)
        return await self.store.publish(manifest.version, signed, pages, settings)

    async def retire(self, ids: Sequence[str]) -> tuple[Catalogue, Catalogue]:
        """These stay retired even if their rows return to the start-up file, or by a member."""
        change = await self.update_catalogue(lambda old: old.retiring(ids))
        if (rows := await StartupRows.read(self.store)) and rows.removed.intersection(ids):
            await StartupRows(rows.ids, rows.removed.difference(ids)).write(self.store)
        if not (undone := await read_undone(self.store)).keys().isdisjoint(ids):
            rest = {each: undone[each] for each in undone.keys() - set(ids)}
            await self.store.set_setting(UNDONE, msgpack.encode(rest))
        return change

    async def load(
        self,
        products: Catalogue,
        merge: Callable[[Catalogue, Catalogue], Catalogue] = Catalogue.merged,
    ) -> None:
        """Follow the tracker's start-up file, without undoing what the owner has done since."""
        checksum, rows = sha256(pack(products.columns)).digest(), await StartupRows.read(self.store)
        if await self.store.setting(CHECKSUM) == checksum:
            if rows is None:
                await StartupRows(set(products.ids)).write(self.store)
            return
        rows, ids = rows or StartupRows(), set(products.ids)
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
        await StartupRows(ids, rows.removed - ids).write(self.store)
        await self.store.set_setting(CHECKSUM, checksum)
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

    async def _set_urls(self, setting: str, urls: Sequence[str]) -> None:
        await self.store.set_setting(setting, pack(list(urls)))


def _named(
    members: Sequence[MemberRecord],
    names: Mapping[bytes, str],
    text: str,
    which: str = "current member",
) -> MemberRecord:
    """A member can show another's label as its name, so neither of the two outranks the other."""
    by_id, typed = len(text) >= 4, as_typed(text)
    matches = [
        member
        for member in members
        if (text and member.name == text)
        or (typed and as_typed(names.get(member.key, "")) == typed)
        or (by_id and member.key.hex().startswith(text.lower()))
    ]
    if len(matches) == 1:
        return matches[0]
    if not matches:
        raise TipoffError(f"No {which} is called {text!r}. See `tipoff members`.")
    some = ", ".join(fingerprint(member.key) for member in matches[:5])
    raise TipoffError(f"{len(matches)} members match {text!r}. Give one's id: {some}.")


@asynccontextmanager
async def open_admin(
    folder: Path, url: str | None = None, *, create: bool = False
) -> AsyncIterator[Admin]:
    """With `create`, a swarm is created if need be, but never in place of one that is lost."""
    earlier = remembered_swarm(folder, url)
    fix = f"Run `tipoff restore FILE`, or move {folder} aside to found a new swarm."
    if not url and (path := folder / FILE).is_file() and not path.stat().st_size:
        raise NoSwarm(f"{path} is empty, so its swarm is lost. {fix}")
    async with AsyncExitStack() as stack:
        try:
            store = await open_store(folder, url, create=create and not earlier)
            stack.push_async_callback(store.close)
            if create and not earlier and await store.setting("seed") is None:
                await store.set_setting("seed", new_seed(), replace=False)
            if (seed := await store.setting("seed")) is None:
                raise NoSwarm("No swarm is stored here. Start one with `tipoff tracker` first.")
        except NoSwarm:
            if not earlier:
                raise
            where = "The store" if url else folder / FILE
            raise NoSwarm(f"{where} has lost the swarm {earlier}. {fix}") from None
        admin = Admin(store, seed)
        if create and earlier != (swarm := fingerprint(admin.identity.swarm)):
            if earlier:
                logger.warning("The store holds the swarm %s, and held %s before", swarm, earlier)
            remember_swarm(folder, url, admin.identity.swarm)
        yield admin
