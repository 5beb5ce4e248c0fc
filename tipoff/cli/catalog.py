"""The swarm's owner adds and retires products, and goes through members' proposals."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from peer.errors import UsageError
from tipoff.cli.common import HomeOption, JsonOption, StoreOption, admin_at, blocking
from tipoff.cli.terminal import note, plain, say, say_json, say_table
from tipoff.text import counted

if TYPE_CHECKING:
    from bootstrap.admin import Admin
    from bootstrap.store.base import Proposal
    from peer.catalogue import Catalogue

commands = typer.Typer()
catalog = typer.Typer(no_args_is_help=True, help="Change the catalogue of a swarm that you own.")
commands.add_typer(catalog, name="catalog")

Chosen = Annotated[
    list[str] | None, typer.Argument(metavar="ID...", help="Proposals' ids or titles, in quotes.")
]
Everything = Annotated[bool, typer.Option("--all", help="Every proposal that is waiting.")]


@catalog.command()
@blocking
async def add(
    file: Annotated[Path, typer.Argument(help="CSV, TSV, xlsx, or a list with one a line.")],
    rename: Annotated[
        bool, typer.Option("--rename", help="Let the file give known ids different titles.")
    ] = False,
    store: StoreOption = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add a file's products. One whose id is known is updated, and reinstated if retired."""
    from tipoff.files.tables import read_catalogue

    async with admin_at(home, store) as admin:
        products = read_catalogue(file)
        before, after = await admin.update_catalogue(lambda old: with_file(old, products, rename))
    added, reinstated = after.size - before.size, len(before.retired - after.retired)
    known, total = products.size - added, after.size - len(after.retired)
    if as_json:
        counts = {"added": added, "known": known, "reinstated": reinstated}
        return say_json(counts | {"products": total})
    again = f", {reinstated:,} of them reinstated" if reinstated else ""
    others = f" ({known:,} already known{again})" if known else ""
    return say(f"Added {counted(added, 'product')}{others}. The catalogue has {total:,}.")


@catalog.command()
@blocking
async def retire(
    ids: Annotated[list[str], typer.Argument(metavar="ID...")],
    store: StoreOption = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Stop offering products. Members keep their ratings of them."""
    async with admin_at(home, store) as admin:
        before, after = await admin.retire(ids)
    retired = len(after.retired - before.retired)
    if as_json:
        return say_json({"retired": retired, "products": after.size - len(after.retired)})
    return say(f"Retired {counted(retired, 'product')}. Ratings stay in members' logs.")


@catalog.command("list")
@blocking
async def list_(
    retired: Annotated[bool, typer.Option("--retired", help="List the retired instead.")] = False,
    store: StoreOption = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """List the products. With --json, each has all its columns."""
    async with admin_at(home, store) as admin:
        _, products = await admin.catalogue()
    listed = [at for at in range(products.size) if (at in products.retired) == retired]
    if as_json:
        return say_json(list(map(products.row, listed)))
    # Measuring every cell for a table would take most of the time on a large catalogue.
    ids, titles = products.ids, products.titles
    width = max(len("ID"), max((len(ids[at]) for at in listed), default=0))
    lines = (f"{ids[at]:{width}}  {titles[at]}" for at in listed)
    return print("\n".join((f"{'ID':{width}}  TITLE", *map(plain, lines))), flush=True)


@catalog.command()
@blocking
async def proposals(
    store: StoreOption = None, home: HomeOption = None, as_json: JsonOption = False
) -> None:
    """List the products that members have proposed, the most backed first."""
    from bootstrap.catalogue import PROPOSABLE

    async with admin_at(home, store) as admin:
        waiting = await admin.store.proposals()
    rows = [
        {"id": it.id, "backers": it.backers} | {name: it.row.get(name, "") for name in PROPOSABLE}
        for it in waiting
    ]
    if as_json:
        return say_json(rows)
    if not rows:
        return note("No proposal is waiting.")
    names = [name for name in rows[0] if any(row[name] for row in rows)]
    say_table([name.upper() for name in names], ([row[name] for name in names] for row in rows))
    return note("`tipoff catalog approve` and `reject` take ids, titles or --all.")


@catalog.command()
@blocking
async def approve(
    chosen: Chosen = None,
    everything: Everything = False,
    store: StoreOption = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Add proposed products. No product that the catalogue has is altered or reinstated."""
    from bootstrap.catalogue import with_proposals

    async with admin_at(home, store) as admin:
        picked = await _pick(admin, chosen, everything)
        before, after = await admin.update_catalogue(
            lambda old: with_proposals(old, picked, namesakes_in)
        )
        await admin.store.remove_proposals([it.id for it in picked])
    added = after.size - before.size
    if as_json:
        return say_json({"approved": added, "known": len(picked) - added})
    known = f" Dropped {len(picked) - added:,} that the catalogue has, or has retired."
    return say(f"Added {counted(added, 'product')}.{known if len(picked) > added else ''}")


@catalog.command()
@blocking
async def reject(
    chosen: Chosen = None,
    everything: Everything = False,
    store: StoreOption = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Drop proposals."""
    async with admin_at(home, store) as admin:
        picked = await _pick(admin, chosen, everything)
        await admin.store.remove_proposals([it.id for it in picked])
    if as_json:
        return say_json({"rejected": len(picked)})
    return say(f"Rejected {counted(len(picked), 'proposal')}.")


async def _pick(admin: "Admin", chosen: list[str] | None, everything: bool) -> list["Proposal"]:
    from bootstrap.catalogue import find_proposals

    if everything == bool(chosen):
        raise UsageError("Name proposals or give --all. `tipoff catalog proposals` lists them.")
    waiting = await admin.store.proposals()
    return find_proposals(waiting, chosen) if chosen else waiting


def with_file(old: "Catalogue", products: "Catalogue", rename: bool = False) -> "Catalogue":
    from bootstrap.catalogue import check_ids
    from tipoff.files.exports import folded
    from tipoff.files.tables import without_personal_columns

    if not rename:
        check_ids(old, products, folded)
    return without_personal_columns(old).merged(products)


def namesakes_in(catalogue: "Catalogue", offered: "Catalogue") -> list[list[int]]:
    from peer.rating import GOOD
    from tipoff.files.exports import Facts, namesakes

    facts = Facts(offered)
    return namesakes(catalogue, [facts.row(at, GOOD) for at in range(offered.size)])
