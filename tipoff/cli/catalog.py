"""The swarm's owner adds, retires and merges products, and looks over what members bring."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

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
UNMERGE = "`tipoff catalog unmerge B` undoes a merge."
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
    new, reinstated = after.size - before.size, len(before.retired - after.retired)
    known, total = products.size - new, after.size - len(after.retired)
    if as_json:
        counts = {"added": new, "known": known, "reinstated": reinstated}
        return say_json(counts | {"products": total})
    again = f", {reinstated:,} of them reinstated" if reinstated else ""
    others = f" ({known:,} already known{again})" if known else ""
    return say(f"Added {counted(new, 'product')}{others}. The catalogue has {total:,}.")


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
    from tipoff.files.exports import DESCRIPTIVE

    async with admin_at(home, store) as admin:
        waiting = await admin.store.proposals()
    rows = [
        {"id": it.id, "backers": it.backers} | {name: it.row.get(name, "") for name in DESCRIPTIVE}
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
    """Add proposed products, each work once. One that the catalogue has only gains blank cells."""
    from tipoff.curating import approve_proposals

    async with admin_at(home, store) as admin:
        picked = await _pick(admin, chosen, everything)
        new = await approve_proposals(admin, picked)
    if as_json:
        return say_json({"approved": new, "known": len(picked) - new})
    known = f" Dropped {len(picked) - new:,} that the catalogue has, or has retired."
    return say(f"Added {counted(new, 'product')}.{known if len(picked) > new else ''}")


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


@catalog.command()
@blocking
async def duplicates(
    merged: Annotated[bool, typer.Option("--merged", help="List past merges instead.")] = False,
    store: StoreOption = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """List pairs of products that may be one work."""
    from tipoff.files.exports import likely_duplicates

    async with admin_at(home, store) as admin:
        _, products = await admin.catalogue()
    past = ((kept, duplicate) for duplicate, kept in products.duplicates.items())
    pairs = list(past if merged else likely_duplicates(products))
    if as_json:
        return say_json([[products.row(at) for at in pair] for pair in pairs])
    if not pairs:
        return note("Nothing has been merged." if merged else "No two products look alike.")
    say_table(
        ("KEPT", "MERGED INTO IT") if merged else ("PRODUCT", "MAY BE THE SAME AS"),
        ([_label(products, at) for at in pair] for pair in pairs),
    )
    return note(UNMERGE if merged else "`tipoff catalog merge A B` joins two, by id or title.")


@catalog.command()
@blocking
async def merge(
    kept: Annotated[str, typer.Argument(metavar="A", help="The product to keep: an id or title.")],
    duplicate: Annotated[str, typer.Argument(metavar="B", help="Its duplicate.")],
    store: StoreOption = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Join two products that are one work. Every member's ratings of B then count for A."""
    from tipoff.curating import merge_products

    async with admin_at(home, store) as admin:
        after, stays, gone = await merge_products(admin, kept, duplicate)
    if as_json:
        return say_json({"kept": after.ids[stays], "merged": after.ids[gone]})
    say(f"Merged {_label(after, gone)} into {_label(after, stays)}. Members' ratings follow.")
    return note(UNMERGE)


@catalog.command()
@blocking
async def unmerge(
    duplicate: Annotated[str, typer.Argument(metavar="B", help="A merged product's id or title.")],
    store: StoreOption = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Undo a merge. Each rating goes back to the product that it was given to."""
    from tipoff.curating import unmerge_product

    async with admin_at(home, store) as admin:
        after, back = await unmerge_product(admin, duplicate)
    if as_json:
        return say_json({"separated": after.ids[back]})
    return say(f"{_label(after, back)} is a product of its own again, with its ratings.")


@catalog.command()
@blocking
async def added(
    member: Annotated[str | None, typer.Argument(help="A name or id. By default, all.")] = None,
    store: StoreOption = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """List what a club's members have added to the catalogue, or filled in."""
    from bootstrap.club import additions_of
    from peer.protocol.identity import fingerprint

    async with admin_at(home, store) as admin:
        one = None if member is None else [await admin.find_member(member, former_too=True)]
        rows = [
            {"member": fingerprint(who.key), "name": who.name, "id": it.product.id}
            | {"title": it.product.title, "new": it.is_new, "cells": it.cells, "at": it.at}
            for who in one or await admin.store.members()
            if who.until is None
            for it in await additions_of(admin.store, who.key)
        ]
    if as_json:
        return say_json(rows)
    if not rows:
        return note("Nothing has been added. Members add products only under `tracker --club`.")
    say_table(("MEMBER", "NAME", "PRODUCT", "CHANGE"), map(_addition_line, rows))
    return note("`tipoff catalog undo MEMBER` takes back all that one member has added.")


@catalog.command()
@blocking
async def undo(
    member: Annotated[str, typer.Argument(help="A name or id.")],
    store: StoreOption = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Retire the products that a member has added, and clear the cells that it filled in."""
    from bootstrap.club import undo_additions

    async with admin_at(home, store) as admin:
        done = await undo_additions(admin, (await admin.find_member(member, former_too=True)).key)
    retired = sum(it.is_new for it in done)
    if as_json:
        return say_json({"retired": retired, "cleared": len(done) - retired})
    say(f"Retired {counted(retired, 'product')}, and cleared cells of {len(done) - retired:,}.")
    return note(
        "One returns, with its ratings, when another member imports or rates it. "
        "`tipoff revoke` stops this member from adding more."
    )


def _addition_line(row: "dict[str, Any]") -> tuple[str, ...]:
    change = "added" if row["new"] else f"filled in {', '.join(row['cells'])}"
    return row["member"], row["name"], row["id"], change


def _label(products: "Catalogue", product: int) -> str:
    """An id that was made from the title says it all."""
    product_id, title = products.ids[product], products.titles[product]
    return product_id if product_id.startswith(title) else f"{title} (id {product_id})"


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
