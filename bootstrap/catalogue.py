"""The rules for changing a catalogue. Ratings follow ids, so no change may move an id.

Whether two titles name one work is for the caller's file readers to say.
"""

from collections.abc import Callable, Sequence
from typing import Self

from msgspec import Struct, msgpack

from bootstrap.store.base import Proposal, Store
from peer.catalogue import Catalogue
from peer.errors import TipoffError

# The settings in which the tracker remembers its `--catalog` file from one start to the next.
CHECKSUM, ROWS = STARTUP_SETTINGS = "loaded", "loaded rows"
# The settings that go with a club's catalogue: ADDED and a member's key in hex, and UNDONE.
ADDED, UNDONE = CLUB_SETTINGS = "added by ", "additions undone"
MOST_NAMED = 50

# Gives ids to the rows that a member proposes. It raises `TipoffError` if they are no products.
ProposalReader = Callable[[list[dict[str, str]]], Catalogue]


class StartupRows(Struct, array_like=True):
    ids: set[str] = set()
    removed: set[str] = set()  # Retired only because their rows went, so they return with them.

    @classmethod
    async def read(cls, store: Store) -> Self | None:
        packed = await store.setting(ROWS)
        return msgpack.decode(packed, type=cls) if packed else None

    async def write(self, store: Store) -> None:
        await store.set_setting(ROWS, msgpack.encode(self))


async def read_undone(store: Store) -> dict[str, bytes]:
    """The ids of products that were retired by undoing a member's additions, and that member."""
    packed = await store.setting(UNDONE)
    return msgpack.decode(packed, type=dict[str, bytes]) if packed else {}


def check_ids(catalogue: Catalogue, products: Catalogue, fold: Callable[[str], str]) -> None:
    """Refuse a file that numbers its rows afresh. Titles that `fold` alike are the same title."""
    index, titles = catalogue.index, catalogue.titles
    clashes = [
        (product_id, old, title)
        for product_id, title in zip(products.ids, products.titles, strict=True)
        if product_id in index and (old := titles[index[product_id]]) not in (title, product_id)
        if fold(old) != fold(title)
    ]
    if clashes:
        product_id, old, title = (f"{cell!r:.100}" for cell in clashes[0])
        more = f", and {len(clashes) - 1:,} more differ" if len(clashes) > 1 else ""
        raise TipoffError(
            f"The id {product_id} is {old} in the catalogue and {title} in the file{more}. "
            "Ratings follow the id: give new products new ids, or correct titles with "
            "`tipoff catalog add FILE --rename`."
        )


def find_proposals(waiting: Sequence[Proposal], texts: Sequence[str]) -> list[Proposal]:
    """Each by its id, or else by its title."""
    found = {}
    for text in texts:
        named = [it for it in waiting if it.id == text] or [
            it for it in waiting if it.row["title"].casefold() == text.casefold()
        ]
        if len(named) != 1:
            many = f"{len(named)} proposals are" if named else "No proposal is"
            raise TipoffError(f"{many} called {text!r}. Give an id from `catalog proposals`.")
        found[named[0].id] = named[0]
    return list(found.values())


def lost_changes(before: Catalogue, after: Catalogue) -> list[str]:
    """What to tell the owner when a restore has put `after` in the place of `before`."""
    gone, offered, edited = [], [], []
    for product in range(before.size):
        place, was_offered = after.find(before.name(product)), product not in before.retired
        if place is None or place in after.retired:
            gone += [product] * was_offered
        elif not was_offered:
            offered.append(product)
        elif any(
            cells[product] != (after.columns[name][place] if name in after.columns else "")
            for name, cells in before.columns.items()
        ):
            edited.append(product)
    advice = (
        (gone, "These products are no longer offered: {}. `tipoff catalog add` brings them back."),
        (offered, "These products are offered again: {}. `tipoff catalog retire` takes them away."),
        (edited, "These products have lost later edits: {}. `tipoff catalog add` redoes them."),
    )
    return [
        line.format(some_of([f"{before.titles[at]} ({before.ids[at]})" for at in products]))
        for products, line in advice
        if products
    ]


def some_of(names: Sequence[str]) -> str:
    more = f" and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else ""
    return " ".join(", ".join(names[:MOST_NAMED]).split()) + more
