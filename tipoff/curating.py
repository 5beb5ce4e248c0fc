"""The owner's changes to the catalogue, for the command line and the organiser's page alike."""

from collections.abc import Sequence
from dataclasses import replace

from bootstrap.admin import Admin
from bootstrap.store.base import Proposal
from peer.catalogue import Catalogue
from peer.errors import TipoffError
from tipoff.files.exports import Matcher, with_proposals


async def approve_proposals(admin: Admin, picked: Sequence[Proposal]) -> int:
    """Returns how many products are new."""
    before, after = await admin.update_catalogue(
        lambda old: with_proposals(old, (it.row for it in picked))
    )
    await admin.store.remove_proposals([it.id for it in picked])
    return after.size - before.size


async def merge_products(admin: Admin, kept: str, duplicate: str) -> tuple[Catalogue, int, int]:
    """Each is an id or a title. Returns the new catalogue, and the two in it."""

    def joined(old: Catalogue) -> Catalogue:
        matcher = Matcher(old)
        return old.joining(matcher.resolve(kept), matcher.resolve(duplicate))

    before, after = await admin.update_catalogue(joined)
    ((gone, stays),) = after.duplicates.items() - before.duplicates.items()
    return after, stays, gone


async def unmerge_product(admin: Admin, duplicate: str) -> tuple[Catalogue, int]:
    """Returns the new catalogue, and the product that is back in it."""

    def separated(old: Catalogue) -> Catalogue:
        kept = frozenset(range(old.size)).difference(old.duplicates)
        product = Matcher(replace(old, retired=kept, duplicates={})).resolve(duplicate)
        merged = [product] * (product in old.duplicates) or old.with_its_duplicates(product)[1:]
        if len(merged) != 1:
            raise TipoffError(
                f"{old.ids[product]!r} has not been merged into another product. "
                "`tipoff catalog duplicates --merged` lists those that have."
            )
        return old.separating(merged[0])

    before, after = await admin.update_catalogue(separated)
    (back,) = before.duplicates.keys() - after.duplicates.keys()
    return after, back
