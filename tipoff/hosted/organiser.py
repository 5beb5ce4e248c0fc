"""The calls of the organiser's page. Each does what one of the owner's commands does."""

import asyncio
import time
from collections import deque
from typing import Annotated

from msgspec import Meta, Struct

from bootstrap.accounts import Device
from bootstrap.admin import INVITE_SECONDS, OWN_KEEPER, MemberInfo
from bootstrap.names import NameTable
from peer.catalogue import Catalogue
from peer.errors import UsageError
from peer.protocol.identity import fingerprint
from peer.protocol.invite import Invite
from tipoff.curating import approve_proposals, merge_products, unmerge_product
from tipoff.files.exports import Facts, likely_duplicates, readable
from tipoff.hosted.calls import Cost
from tipoff.hosted.host import Host, HostCall
from tipoff.hosted.links import ShownLink, joining_link

# Of proposals, and of pairs that may be one work. More appear as these are dealt with.
LISTED = 200


class OpenInvite(Struct, frozen=True):
    id: str
    name: str
    expires: float | None
    uses_left: int | None
    used: bool  # Revoking it also removes those whom it has admitted.


class Membership(Struct, frozen=True):
    members: list[MemberInfo]  # Of the revoked, those who have something to come back to.
    hosted: list[str]  # The ids of those whose homes are here.
    invites: list[OpenInvite]


class ListedProduct(Struct, frozen=True):
    id: str
    label: str
    details: str


class ListedProposals(Struct, frozen=True):
    proposals: list[tuple[ListedProduct, int]]  # Each with its number of backers.
    total: int


class ListMembers(HostCall[Membership], frozen=True):
    path = "members.overview"

    async def run(self, host: Host, device: Device) -> Membership:
        members = await host.admin.list_members(now := time.time())
        used = {it.invite for it in members}
        hosted = [fingerprint(it.key) for it in await host.accounts.all()]
        returning = {*hosted, *map(fingerprint, await _being_replaced(host))}
        people = (it for it in members if not (it.ephemeral or it.name == OWN_KEEPER))
        return Membership(
            [it for it in people if it.state != "revoked" or it.id in returning],
            hosted,
            [
                OpenInvite(it.id, it.name, it.expires, it.uses_left, it.id in used)
                for it in await host.admin.store.invites()
                if not it.refusal_reason(now)
            ],
        )


class MakeInvite(HostCall[ShownLink], frozen=True):
    path = "invites.make"
    name: str
    web: bool = True

    async def run(self, host: Host, device: Device) -> ShownLink:
        if not (name := self.name.strip()):
            raise UsageError("Give a name, so that you can tell later who is who.")
        if name == OWN_KEEPER:  # It would not be listed, and so could not be removed.
            raise UsageError("That is what the club's own keeper is called. Give another name.")
        invite = await host.admin.invite(name, 1, expires := time.time() + INVITE_SECONDS)
        return await _shown(host, invite, expires, self.web)


class ReplaceMember(HostCall[ShownLink], frozen=True):
    """For a lost device, or for a hosted member who was revoked by mistake."""

    path = "members.replace"
    id: str
    web: bool = True

    async def run(self, host: Host, device: Device) -> ShownLink:
        expires = (now := time.time()) + INVITE_SECONDS
        member = await host.admin.find_member(self.id, former_too=True)
        if member.revoked and member.key not in await _being_replaced(host):
            invite = await host.admin.invite(member.name, 1, expires)
        else:
            invite = await host.admin.invite_to_replace(self.id, now, expires)
        return await _shown(host, invite, expires, self.web, member.key)


class RevokeInvite(HostCall[int], frozen=True):
    path = "invites.revoke"
    id: str

    async def run(self, host: Host, device: Device) -> int:
        return await host.admin.store.revoke([], (await host.admin.find_invite(self.id)).digest)


class RevokeMember(HostCall[int], frozen=True):
    path = "members.revoke"
    id: str

    async def run(self, host: Host, device: Device) -> int:
        member = await host.admin.find_member(self.id, former_too=True)  # The page may be old.
        return await host.admin.store.revoke([member.key])


class ListDuplicates(HostCall[list[tuple[ListedProduct, ListedProduct]]], frozen=True):
    """The latest first."""

    path = "duplicates.list"
    cost = Cost.HEAVY
    distinct: frozenset[tuple[str, str]] = frozenset()  # Pairs of ids to leave out.

    async def run(self, host: Host, device: Device) -> list[tuple[ListedProduct, ListedProduct]]:
        def pairs(catalogue: Catalogue) -> list[tuple[ListedProduct, ListedProduct]]:
            ids, found = catalogue.ids, likely_duplicates(catalogue)
            doubted = (it for it in found if (ids[it[0]], ids[it[1]]) not in self.distinct)
            facts, latest = Facts(catalogue), deque(doubted, LISTED)
            return [(_listed(facts, one), _listed(facts, other)) for one, other in reversed(latest)]

        return await asyncio.to_thread(pairs, (await host.admin.catalogue())[1])


class MergeDuplicate(HostCall[None], frozen=True):
    path = "duplicates.merge"
    kept: str
    duplicate: str

    async def run(self, host: Host, device: Device) -> None:
        await merge_products(host.admin, f"id:{self.kept}", f"id:{self.duplicate}")


class UnmergeDuplicate(HostCall[None], frozen=True):
    path = "duplicates.unmerge"
    duplicate: str

    async def run(self, host: Host, device: Device) -> None:
        await unmerge_product(host.admin, f"id:{self.duplicate}")


class ListProposals(HostCall[ListedProposals], frozen=True):
    path = "proposals.list"

    async def run(self, host: Host, device: Device) -> ListedProposals:
        waiting = await host.admin.store.proposals()
        facts = Facts(Catalogue.of_rows([it.row | {"id": it.id} for it in waiting[:LISTED]]))
        listed = [(_listed(facts, at), it.backers) for at, it in enumerate(waiting[:LISTED])]
        return ListedProposals(listed, len(waiting))


class DecideProposals(HostCall[int], frozen=True):
    """Returns how many products are new. A proposal that no longer waits is passed over."""

    path = "proposals.decide"
    ids: Annotated[frozenset[str], Meta(max_length=LISTED)]
    approve: bool

    async def run(self, host: Host, device: Device) -> int:
        picked = [it for it in await host.admin.store.proposals() if it.id in self.ids]
        if self.approve:
            return await approve_proposals(host.admin, picked)
        await host.admin.store.remove_proposals([it.id for it in picked])
        return 0


async def _being_replaced(host: Host) -> set[bytes]:
    used = {it.invite for it in await host.admin.store.members()}
    table = await NameTable.read(host.admin.store)
    return {it.former for it in table.replacements if it.invite not in used}


async def _shown(
    host: Host, invite: Invite, expires: float, web: bool, former: bytes = b""
) -> ShownLink:
    """A link, or for someone who runs their own peer the command that joins."""
    if web:
        return await joining_link(host.admin, host.accounts, invite, expires, former)
    return ShownLink(f"tipoff join {invite.encode()} --background", expires, [])


def _listed(facts: Facts, product: int) -> ListedProduct:
    catalogue = facts.catalogue
    label = readable(catalogue.titles[product])
    return ListedProduct(catalogue.ids[product], label, facts.details(product))


ORGANISER_CALLS = (
    *(ListMembers, MakeInvite, ReplaceMember, RevokeInvite, RevokeMember),
    *(ListDuplicates, MergeDuplicate, UnmergeDuplicate, ListProposals, DecideProposals),
)
