"""This member's name, and the others who show one: how far they agree, and what they have rated."""

from collections import Counter
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Annotated, Literal

from msgspec import Meta, Struct

from peer import limits
from peer.errors import Cause, RemoteRefusal, TipoffError, Unreachable
from peer.names import as_typed, checked_name
from peer.node import MembershipState, Node, explain
from peer.profile import Opinion, Profile
from peer.protocol.profile import SignedProfile
from peer.shelf import Member
from tipoff.app.lookup import ProductInfo, title_filter
from tipoff.app.service import SUPERSEDED, Call, Count, Delivery, Service
from tipoff.files.exports import readable
from tipoff.files.tables import quoted
from tipoff.text import counted, joined

# Each member that is listed costs the download of a profile.
LISTED = 64

Verb = Literal["loved", "liked", "so-so", "disliked"]

VERBS: dict[Opinion, Verb] = {
    Opinion.LOVED: "loved",
    Opinion.LIKED: "liked",
    Opinion.SO_SO: "so-so",
    Opinion.DISLIKED: "disliked",
}


class OwnName(Struct, frozen=True):
    name: str  # Empty while none is shown.
    shares: str  # What a name lets members see, in a sentence for the member to agree to.
    warning: str | None = None
    delivery: Delivery | None = None  # After a change.


class NamedMember(Struct, frozen=True):
    """The counts are of public ratings, and are None if its profile could not be had."""

    name: str
    ratings: int | None = None
    in_common: int | None = None
    agreed: int | None = None  # Of those in common, the ones that both found good, or both bad.


class NameListing(Struct, frozen=True):
    members: list[NamedMember]
    matching: int  # Before `start` and `count` were applied.


class ShelfEntry(Struct, frozen=True):
    product: ProductInfo
    opinion: Verb
    note: str


class MemberShelf(Struct, frozen=True):
    member: NamedMember
    entries: list[ShelfEntry]  # Best first, and of each opinion first those with notes.
    matching: int


class GetName(Call[OwnName], frozen=True):
    path = "name.get"

    async def run(self, service: Service) -> OwnName:
        return _own_name(service.node)


class ChooseName(Call[OwnName], frozen=True):
    """It is the member's consent to what `OwnName.shares` says. An empty name takes that back."""

    path = "name.set"
    name: str

    async def run(self, service: Service) -> OwnName:
        node, name = service.node, self.name and checked_name(self.name)
        if node.publisher.superseded:
            raise TipoffError(SUPERSEDED)
        try:
            await node.profile.set_name(name)
        except Unreachable as error:
            if isinstance(error, RemoteRefusal) and error.reason == Cause.MALFORMED:
                raise TipoffError("This tracker has no names. Ask its owner to upgrade.") from None
            raise TipoffError(explain(error)) from None
        delivery = await service.deliver()
        await node.profile.publish_name()
        return _own_name(node, delivery)


class DescribeSuccession(Call[str | None], frozen=True):
    """What this key has taken over from a lost one, if it replaces one."""

    path = "name.succession"

    async def run(self, service: Service) -> str | None:
        node, reply = service.node, service.node.status().last_reply
        counts = node.store.state.get("brought_back", {})
        named = f" Members see you as {node.log.name} again." * bool(node.log.name)
        if counts:
            return (
                f"Brought back {counted(sum(counts.values()), 'rating')} of your lost key's, "
                f"without their exact grades. Importing your history again restores those.{named}"
            )
        if reply and reply.succession:
            return f"No keeper online has your lost key's shelf. Your peer keeps asking.{named}"
        return None


class ListNames(Call[NameListing], frozen=True):
    """The other members who show a name, in alphabetical order."""

    path = "members.list"
    words: str = ""
    start: Count = 0
    count: Annotated[int, Meta(ge=0, le=LISTED)] = LISTED
    compare: bool = True  # If not, it needs no profiles.

    async def run(self, service: Service) -> NameListing:
        node = service.node
        await service.contributor.refresh()
        names, wanted = await node.profiles.names(), as_typed(self.words)
        others = [it for it in names if it != node.identity.key and wanted in as_typed(names[it])]
        listed = sorted(others, key=lambda it: as_typed(names[it]))[self.start :][: self.count]
        profiles, own = await node.profiles.read(listed * self.compare), node.log.public()
        return NameListing(
            [_compared(names[it], profiles.get(it), own) for it in listed], len(others)
        )


class BrowseShelf(Call[MemberShelf], frozen=True):
    path = "members.shelf"
    name: str
    words: str = ""  # Each must be in the title.
    start: Count = 0
    count: Count | None = None

    async def run(self, service: Service) -> MemberShelf:
        node = service.node
        await service.contributor.refresh()
        names = await node.profiles.names()
        member = find_member(names, self.name)
        [profile] = await profiles_of(node, [member], names)
        titles, passes = node.log.catalogue.titles, title_filter(self.words)
        opinions, notes = profile.opinions, profile.notes
        rated = [at for at in opinions if opinions[at] in VERBS and passes(titles[at])]
        rated.sort(key=lambda at: (-opinions[at], at not in notes, readable(titles[at]).casefold()))
        entries = [
            ShelfEntry(service.lookup.describe(at), VERBS[opinions[at]], notes.get(at, ""))
            for at in rated[self.start :][: self.count]
        ]
        return MemberShelf(
            _compared(names[member], profile, node.log.public()), entries, len(rated)
        )


def find_member(names: Mapping[Member, str], text: str) -> Member:
    """By name in any case, or by a first name that only one member has."""
    typed = as_typed(text)
    found = [key for key, name in names.items() if as_typed(name) == typed]
    found = found or [key for key, name in names.items() if as_typed(name.split(" ")[0]) == typed]
    if len(found) == 1:
        return found[0]
    if found:
        some = joined(sorted(names[key] for key in found)[:5])
        raise TipoffError(f"{some} are called {quoted(text)}. Give a whole name, in quotes.")
    spelt = {as_typed(name): name for name in names.values()}
    close = [spelt[it] for it in get_close_matches(typed[:100], spelt, 1)]
    how = "They can choose one under Members on their page, or with `tipoff name`."
    advice = f"Did you mean {close[0]}?" if close else how
    raise TipoffError(f"No member shows the name {quoted(text)}. {advice}")


async def profiles_of(
    node: Node, members: Sequence[Member], names: Mapping[Member, str]
) -> list[Profile]:
    """All of them, or an error. This member's own has no more than it would show."""
    me = node.identity.key
    found = await node.profiles.read([it for it in members if it != me]) | {me: node.log.public()}
    if missing := [names[it] for it in members if it not in found]:
        status = node.status()
        why = "No keeper has them" if status.keepers else "No keeper is online"
        raise TipoffError(
            f"Cannot get the ratings of {joined(missing)}. "
            + (status.problem or f"{why}, so try again when they are online.")
        )
    return [found[it] for it in members]


def shown_under(name: str, ratings: int, notes: int, seen: int = 0) -> str | None:
    """For a preview of what is about to be shared: what a name adds to the shelf, if anything."""
    parts = [f"{counted(ratings, 'rating')} as loved, liked, so-so or disliked"] * bool(ratings)
    parts += [counted(notes, "note")] * bool(notes)
    parts += [f"{counted(seen, 'product')} as seen"] * bool(seen)
    if not (name and parts):
        return None
    return f"Under your name {name}, members will see {joined(parts)}."


def _compared(name: str, theirs: Profile | None, own: Profile) -> NamedMember:
    if theirs is None:
        return NamedMember(name)
    rated = {at: it for at, it in theirs.opinions.items() if it in VERBS}
    both = [(it, own.opinions[at]) for at, it in rated.items() if own.opinions.get(at) in VERBS]
    return NamedMember(name, len(rated), len(both), sum(a.good == b.good for a, b in both))


def _own_name(node: Node, delivery: Delivery | None = None) -> OwnName:
    profile, status = node.log.public(), node.status()
    seen = Counter(profile.opinions.values())[Opinion.SEEN]
    shares = (
        "With a name, every member can see under it all your public ratings "
        f"({len(profile.opinions) - seen:,} now) as loved, liked, so-so or disliked, your notes "
        f"on them ({len(profile.notes):,}), and what you have marked as seen ({seen:,}). "
        "Private ratings and your want-to-try list stay private."
    )
    name = node.log.name if status.membership is MembershipState.ACTIVE else ""
    return OwnName(name, shares, _warning(node, name, profile), delivery)


def _warning(node: Node, name: str, profile: Profile) -> str | None:
    status = node.status()
    listed = node.profile.listed_name
    if listed and not name and status.membership is MembershipState.ACTIVE:
        return f"Members see the name {listed} until you and the tracker are both online."
    if not name:
        return None
    if listed != name and not status.problem:
        return (
            "The tracker has lost this name, and another member may have it now. Choose it again."
        )
    signed = SignedProfile.of(0, 0, profile, node.log.catalogue)
    left_out = [
        counted(count, noun)
        for count, noun in (
            (len(profile.opinions) - limits.PROFILE_PRODUCTS, "product"),
            (len(profile.notes) - len(signed.notes), "note"),
        )
        if count > 0
    ]
    return f"There is no room to show your oldest {joined(left_out)}." if left_out else None
