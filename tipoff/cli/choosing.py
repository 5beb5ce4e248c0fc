"""Asks which product a person means, when what they typed or imported is no one product."""

import sys
from typing import TYPE_CHECKING, Literal

from peer.errors import TipoffError
from tipoff.cli.terminal import ask, note

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tipoff.app import ServiceClient
    from tipoff.app.lookup import ProductInfo, ProductRef
    from tipoff.app.products import AddProduct, Identified


def label(product: "ProductInfo") -> str:
    return f"{product.title}  [{product.details}]" if product.details else product.title


async def choose(
    candidates: "Sequence[ProductInfo]", other: str, enter: str
) -> "ProductRef | Literal['add', 'quit'] | None":
    """One of the candidates by its number. `other` and `enter` say what `a` and Enter do."""
    from tipoff.app.lookup import ProductRef

    for number, product in enumerate(candidates, 1):
        note(f"  {number}  {label(product)}")
    note(f"  a  {other}")
    numbered = {str(number): it for number, it in enumerate(candidates, 1)}
    while typed := await ask(f"Which? {enter}: "):
        if typed in numbered:
            return ProductRef(numbered[typed].id, numbered[typed].title)
        if typed.lower() in ("a", "q"):
            return "add" if typed.lower() == "a" else "quit"
    return "quit" if typed is None else None


async def named(
    service: "ServiceClient", wanted: "AddProduct", add: bool
) -> "ProductRef | AddProduct":
    """The product that was typed, or else the call that adds it. `add` stands in for asking."""
    from msgspec.structs import replace

    from tipoff.app.lookup import ProductRef
    from tipoff.app.products import Identify
    from tipoff.files.exports import title_and_year

    found = await service.call(Identify(wanted.title, wanted.year, wanted.author))
    if found.product:
        return ProductRef(found.product.id, found.product.title)
    dated = wanted.year or wanted.author or title_and_year(wanted.title)[1]
    if not found.is_known and (add or (_is_plainly_new(found, wanted) and dated)):
        return wanted
    if not sys.stdin.isatty():
        if _is_plainly_new(found, wanted):
            return wanted
        raise TipoffError(found.problem + ("" if found.is_known else f" {_advice(found, wanted)}"))
    note(f"{wanted.title!r} {'could be' if found.candidates else 'is not in the catalogue'}:")
    verb = "Add it" if found.may_add or wanted.mark or wanted.private else "Propose it"
    chosen = await choose(found.candidates, f"Not here? {verb}", "Enter gives up")
    if isinstance(chosen, ProductRef):
        return chosen
    if chosen != "add":
        raise TipoffError("Nothing has changed.")
    return wanted if dated else replace(wanted, year=await _ask_year(), distinct=True)


def _is_plainly_new(found: "Identified", wanted: "AddProduct") -> bool:
    is_id = wanted.title.strip().isdecimal() or wanted.title.startswith("id:")
    return found.may_add and not found.candidates and not (is_id and not wanted.year)


def _advice(found: "Identified", wanted: "AddProduct") -> str:
    if found.may_add or wanted.mark or wanted.private:
        return "Not here? Add it with --add and --year."
    return "Not here? --add with --year proposes it to the owner, and keeps your grade for it."


async def _ask_year() -> int | None:
    while typed := await ask("Its year, or Enter if you do not know: "):
        if typed.isascii() and typed.isdecimal() and len(typed) <= 4 and int(typed):
            return int(typed)
    if typed is None:
        raise TipoffError("Nothing has changed.")
    return None
