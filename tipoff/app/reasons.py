"""Puts members' names and notes into the reasons that a strategy gives."""

import asyncio
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress

from msgspec import Struct

from peer import limits
from peer.profile import Opinion, Profile
from peer.shelf import Member, Shelf
from peer.strategies import Probe
from tipoff.app.lookup import ProductInfo
from tipoff.app.service import Service
from tipoff.files.exports import readable
from tipoff.text import counted, joined

# In one reason. The rest are counted.
MOST_NAMED = 3
# How `trust` counts a product's fans. Any other reason is left whole, after the names.
_COUNTED = re.compile(r"liked by ([\d,]+) members?( who also liked |, and |(?=,|$))(.*)", re.DOTALL)


class SignedNote(Struct, frozen=True):
    name: str
    text: str


class Suggestion(Struct, frozen=True):
    product: ProductInfo
    why: str
    notes: list[SignedNote] = []


async def explained(
    service: Service, ranked: Sequence[Probe], shelves: Mapping[Member, Shelf], liked: Sequence[int]
) -> list[Suggestion]:
    """A reason may quote the title of one of the `liked`, as the catalogue spells it."""
    node, catalogue = service.node, service.node.log.catalogue
    titles, described = catalogue.titles, [service.lookup.describe(it.product) for it in ranked]
    quotable = [titles[product] for product in liked if ", " in titles[product]]
    fans: dict[int, list[Member]] = {it.product: [] for it in ranked}
    for member, shelf in shelves.items():
        for product in fans.keys() & shelf.likes.tolist():
            fans[product].append(member)
    names = await node.profiles.names() if ranked else {}
    named = Counter(member for each in fans.values() for member in each if member in names)
    profiles: dict[Member, Profile] = {}
    with suppress(TimeoutError):  # "Liked" is true without them.
        async with asyncio.timeout(limits.ANSWER_SECONDS):
            wanted = [member for member, _ in named.most_common(limits.PROFILES_CACHED)]
            profiles = await node.profiles.read(wanted) if wanted else {}
    if not node.log.catalogue.begins_with(catalogue.prefix()):  # It has just been restored.
        profiles = {}
    suggestions = []
    for probe, info in zip(ranked, described, strict=True):
        product, notes = probe.product, []
        opinions = {}
        for member in filter(names.__contains__, fans[product]):
            profile = profiles.get(member, Profile({product: Opinion.LIKED}))
            if (opinion := profile.opinions.get(product, Opinion.SEEN)).good:
                opinions[names[member]] = opinion
        for member, profile in profiles.items():
            if note := profile.notes.get(product):
                notes.append(SignedNote(names[member], note))
        title = max(filter(probe.why.__contains__, quotable), key=len, default="")
        why = with_names(probe.why.replace(title, readable(title)), opinions, len(fans[product]))
        suggestions.append(Suggestion(info, why, notes[:MOST_NAMED]))
    return suggestions


def with_names(why: str, opinions: Mapping[str, Opinion], fans: int) -> str:
    """Of `fans` members who like the product, these have names."""
    if not opinions:
        return why
    shown = sorted(opinions, key=lambda name: (-opinions[name], name.casefold()))[:MOST_NAMED]
    loved = [name for name in shown if opinions[name] is Opinion.LOVED]
    liked, rest = shown[len(loved) :], f"; {why}"
    if found := _COUNTED.fullmatch(why):
        count, link, rest = found.groups()
        liked += [counted(fans - len(shown), "other")] * (fans > len(shown))
        if link == ", and ":
            rest = f"; it {rest}"
        elif link and fans == 1:
            rest = f", and also liked {rest}"
        elif link:
            rest = f"; {'they' if count == str(fans) else f'{count} of them'} also liked {rest}"
    parts = (
        f"{joined(who)} {verb} it" for who, verb in ((loved, "loved"), (liked, "liked")) if who
    )
    return ", and ".join(parts) + rest
