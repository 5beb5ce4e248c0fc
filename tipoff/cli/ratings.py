"""Suggestions, verdicts, and what the other members can see of them."""

import re
from typing import TYPE_CHECKING, Annotated

import typer

from peer.errors import TipoffError, UsageError
from tipoff.cli.choosing import named
from tipoff.cli.common import HomeOption, JsonOption, blocking, service_at
from tipoff.cli.terminal import note, say, say_json, say_table
from tipoff.text import counted

if TYPE_CHECKING:
    from peer.rating import Rating
    from peer.storage.state import Mark
    from tipoff.app import ServiceClient
    from tipoff.app.ratings import LogEntry, LogListing, RatingChange
    from tipoff.app.reasons import Suggestion
    from tipoff.app.service import Delivery
    from tipoff.app.suggestions import MarkListing
    from tipoff.files.exports import Row

commands = typer.Typer()


def as_text(typed: str | None) -> str | None:
    """A shell can pass bytes that are no text, and those could not be sent to the peer."""
    return typed and typed.encode(errors="replace").decode()


PRODUCT = typer.Argument(help="An id, or a title in quotes.", callback=as_text)
Named = Annotated[str, PRODUCT]
YearOption = Annotated[int | None, typer.Option(min=1, max=9999, metavar="Y", help="Its year.")]
AuthorOption = Annotated[str, typer.Option(metavar="NAME", help="Its author.", callback=as_text)]
AddOption = Annotated[
    bool, typer.Option("--add", help="If the catalogue lacks it, add or propose it unasked.")
]
CountOption = Annotated[int, typer.Option("--count", "-n", min=1, metavar="N")]
KindOption = Annotated[
    str, typer.Option(metavar="K", help="Such as film or book.", callback=as_text)
]
GenreOption = Annotated[str, typer.Option(metavar="G", help="Such as comedy.", callback=as_text)]
DecadeOption = Annotated[str, typer.Option(metavar="D", help="Such as 1990s.")]

MARKED = {"seen": "marked as seen", "wanted": "on your want-to-try list"}
SEEN = {
    "shelf": "on your shelf",
    "overflow": "no room on your shelf",
    "retired": "retired from the catalogue",
    "private": "private",
    "waiting": "not in the catalogue now",
    "withdrawn": "withdrawn",
    "unshared": "not shared from this copy",
}


@commands.command()
@blocking
async def suggest(
    count: CountOption = 10,
    kind: KindOption = "",
    genre: GenreOption = "",
    decade: DecadeOption = "",
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """List products that you may like, and why."""
    from tipoff.app.suggestions import Suggest
    from tipoff.app.swarm import GetStatus

    asked = Suggest(count, kind, genre, decade_of(decade))
    async with service_at(home) as service:
        found = await service.call(asked)
        now = await service.call(GetStatus())
    if now.tracker_problem:
        note(f"{now.tracker_problem} These come from the members that this peer remembers.")
    if now.superseded:
        from tipoff.app.service import SUPERSEDED

        note(SUPERSEDED)
    say_suggestions(found, as_json)
    if found and not as_json:
        note("Tried one? `tipoff rate ID GRADE`. Not now? `tipoff skip ID`.")
    if not found and (kind or genre or decade):
        raise TipoffError("No member that could be asked likes anything new that fits the filter.")
    if not found and now.members == 1 and not now.tracker_problem:
        raise TipoffError("You are the only member so far. Tips come once others have joined.")
    if not found:
        away = "" if now.keepers else " With no keeper, members who are offline may be missed."
        raise TipoffError(
            "No member that could be asked likes anything that you have not tried. "
            f"`tipoff search` also tries products that nobody has rated.{away}"
        )


def say_suggestions(found: "list[Suggestion]", as_json: bool) -> None:
    if as_json:
        say_json([{"id": it.product.id, "title": it.product.title, "why": it.why} for it in found])
    elif found:
        notes = ("".join(f'. {it.name}: "{it.text}"' for it in each.notes[:1]) for each in found)
        rows = zip(found, notes, strict=True)
        say_table(
            ("ID", "TITLE", "WHY"),
            ((it.product.id, it.product.title, it.why + quote) for it, quote in rows),
        )


@commands.command()
@blocking
async def rate(
    product: Named,
    grade: Annotated[
        str, typer.Argument(help="Stars (4, 4.5), 8/10, good or bad.", callback=as_text)
    ],
    private: Annotated[
        bool | None,
        typer.Option(
            "--private/--public",
            help="A private grade guides your suggestions and never leaves this machine. "
            "By default a grade is public, unless it replaces a private one.",
        ),
    ] = None,
    text: Annotated[
        str | None,
        typer.Option(
            "--note",
            metavar="TEXT",
            help="Members read it if the grade is public and you show a name. '' removes it.",
            callback=as_text,
        ),
    ] = None,
    year: YearOption = None,
    author: AuthorOption = "",
    add: AddOption = False,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Grade a product, or change its grade. One that a club's catalogue lacks is added."""
    from tipoff.app.members import GetName
    from tipoff.app.products import AddProduct
    from tipoff.app.ratings import Rate, checked_note
    from tipoff.files.exports import parse_grade

    given, text = parse_grade(grade), checked_note(text)
    wanted = AddProduct(
        product, year, author, distinct=add, grade=grade, private=private, note=text
    )
    async with service_at(home) as service:
        if not isinstance(chosen := await named(service, wanted, add), AddProduct):
            change = await service.call(Rate(chosen, grade, private, text))
            if text and not (await service.call(GetName())).name:
                note("Members read your notes only once you show a name. See `tipoff name`.")
            return _report(change, rated(change), as_json)
        added = await service.call(chosen)
    if added.change:
        news = f"Added {row_name(added.row)}. " * (added.outcome == "added")
        return _report(added.change, news + rated(added.change), as_json)
    if as_json:
        waiting = {"id": None, "title": added.row.title, "grade": given.grade, "good": given.good}
        say_json(waiting | {"private": added.row.rating.private, "delivery": None})
    else:
        news = "Proposed it to the owner. " * (added.outcome == "proposed")
        privacy = " It is private, so it adds nothing." * added.row.rating.private
        say(f"{news}Your grade waits until the catalogue has {row_name(added.row)}.{privacy}")
    if text:
        note("The note is not kept. Give it again once the catalogue has the product.")
    return note(added.problem) if added.problem else None


def _mark_command(name: str, mark: "Mark", summary: str) -> None:
    @commands.command(name, help=summary)
    @blocking
    async def command(
        product: Annotated[str | None, PRODUCT] = None,
        year: YearOption = None,
        author: AuthorOption = "",
        add: AddOption = False,
        home: HomeOption = None,
        as_json: JsonOption = False,
    ) -> None:
        from tipoff.app.products import AddProduct
        from tipoff.app.suggestions import ListMarked, SetMark

        async with service_at(home, online=product is not None) as service:
            if product is None:
                return _list_marked(await service.call(ListMarked(mark)), mark, as_json)
            wanted = AddProduct(product, year, author, distinct=add, mark=mark)
            if isinstance(chosen := await named(service, wanted, add), AddProduct):
                added = await service.call(chosen)
                product_id, title = added.product and added.product.id, row_name(added.row)
            else:
                marked = await service.call(SetMark(chosen, mark))
                product_id, title = marked.id, marked.title
        if as_json:
            return say_json({"id": product_id, "title": title, "mark": mark})
        return say(f"{title} is {MARKED[mark]}. `tipoff forget` takes it off.")


_mark_command(
    "want",
    "wanted",
    "Put a product on your want-to-try list, or show the list. No member learns of it.",
)
_mark_command(
    "seen",
    "seen",
    "Never suggest a product that you know and have not graded, or list those. "
    "Members learn of it only if you show a name.",
)


def _list_marked(listing: "MarkListing", mark: "Mark", as_json: bool) -> None:
    rows: list[tuple[str | None, str]] = [(it.id, it.title) for it in listing.products]
    rows += ((None, row_name(row)) for row in listing.rows)
    if as_json:
        return say_json([{"id": product_id, "title": title} for product_id, title in rows])
    if not rows:
        return note(f"Nothing is {MARKED[mark]}. Name a product, or import a history.")
    return say_table(("ID", "TITLE"), ((it or "not in the catalogue", title) for it, title in rows))


def decade_of(text: str) -> int | None:
    """Of 1990s, 1990, 1994 or 90s."""
    if not text:
        return None
    if not (found := re.fullmatch(r"'?([0-9]{2}|[0-9]{4})'?s?", text.strip())):
        raise UsageError(f"--decade is {text!r}. Give one such as 1990s.")
    year = int(found[1])
    return (year if len(found[1]) == 4 else year + (2000 if year < 30 else 1900)) // 10 * 10


@commands.command()
@blocking
async def skip(product: Named, home: HomeOption = None, as_json: JsonOption = False) -> None:
    """Stop suggesting a product for a while. It gets no grade, and no member learns of it."""
    from tipoff.app.lookup import ProductRef
    from tipoff.app.products import GetProduct
    from tipoff.app.ratings import SKIP_SECONDS, Skip

    async with service_at(home, online=False) as service:
        found = await service.call(GetProduct(product))
        if found.rating:
            raise TipoffError(f"You have rated {found.title!r}, so it is never suggested.")
        await service.call(Skip(ProductRef(found.id, found.title)))
    days = SKIP_SECONDS // (24 * 3600)
    if as_json:
        return say_json({"id": found.id, "title": found.title, "days": days})
    return say(f"Skipped {found.title} for {days} days. `tipoff forget` brings it back.")


@commands.command()
@blocking
async def forget(
    product: Annotated[str | None, PRODUCT] = None,
    unmatched: Annotated[
        bool,
        typer.Option("--unmatched", help="Drop unmatched rows: those with this title, or all."),
    ] = False,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Remove a rating, a skip or a mark, and withdraw it from your shelf."""
    from tipoff.app.ratings import Forget
    from tipoff.app.unmatched import ForgetUnmatched

    if unmatched:
        async with service_at(home, online=False) as service:
            dropped = await service.call(ForgetUnmatched(product))
        if not dropped:
            raise TipoffError("No such row is waiting. See `tipoff history --unmatched`.")
        text = f"Dropped {counted(dropped, 'unmatched row')}."
        return say_json({"dropped": dropped}) if as_json else say(text)
    if product is None:
        raise UsageError("Name a product to forget, or give --unmatched.")
    async with service_at(home) as service:
        try:
            change = await service.call(Forget(product))
        except TipoffError:
            if not await service.call(ForgetUnmatched(product)):
                raise
            return say_json({"dropped": 1}) if as_json else say(f"Forgot {product}.")
    title = change.product.title
    if not (change.before or change.skipped or change.product.mark):
        raise TipoffError(f"You have not rated or skipped {title!r}. See `tipoff history --all`.")
    was = graded(change.before) if change.before else "skipped"
    if change.product.mark and not (change.before or change.skipped):
        was = MARKED[change.product.mark]
    return _report(change, f"Forgot {title} ({was}).", as_json)


@commands.command()
@blocking
async def history(
    everything: Annotated[
        bool, typer.Option("--all", "--private", help="List private ratings too.")
    ] = False,
    unmatched: Annotated[
        bool, typer.Option("--unmatched", help="List imported rows that the catalogue lacks.")
    ] = False,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """List your ratings, latest first, and say which of them members can see."""
    from tipoff.app.ratings import History
    from tipoff.app.swarm import CheckTracker

    async with service_at(home, online=False) as service:
        if unmatched:
            return await _list_unmatched(service, as_json)
        await service.call(CheckTracker())
        listing = await service.call(History(everything))
    if as_json:
        more = ("scale", "visibility") if everything else ()
        fields = ("id", "title", "grade", "good", *more)
        return say_json([{name: getattr(it, name) for name in fields} for it in listing.entries])
    if listing.entries:
        where = SEEN | {"overflow": "shown under your name"} if listing.name else SEEN
        rows = (
            (it.id, it.title, graded(it), where[it.visibility], it.note) for it in listing.entries
        )
        noted = any(it.note for it in listing.entries)
        say_table(("ID", "TITLE", "GRADE", "WHERE", "NOTE" * noted), rows)
    return _explain(listing, everything)


def graded(rating: "Rating | LogEntry") -> str:
    verdict = "good" if rating.good else "bad"
    if rating.scale == "verdict":
        return verdict
    unit = {"stars": "/5", "ten": "/10"}.get(rating.scale, "")
    return f"{rating.grade:g}{unit}, {verdict}"


def rated(change: "RatingChange") -> str:
    rating = change.product.rating
    if rating is None:  # Forgotten from another window in the same moment.
        return f"{change.product.title} has no rating."
    before = graded(change.before or rating)
    was = f" (was {before})" if before != graded(rating) else ""
    privacy = " It is private." if rating.private else ""
    noted = f' Note: "{change.product.note}"' * bool(change.product.note)
    return f"Rated {change.product.title}: {graded(rating)}{was}.{privacy}{noted}"


def change_as_json(change: "RatingChange") -> dict[str, object]:
    product, rating = change.product, change.product.rating
    return {
        "id": product.id,
        "title": product.title,
        "grade": rating and rating.grade,
        "good": rating and rating.good,
        "private": rating and rating.private,
        "delivery": change.delivery,
    }


def warn(delivery: "Delivery | None") -> None:
    if delivery and delivery.warning:
        note(delivery.warning)


def _report(change: "RatingChange", text: str, as_json: bool) -> None:
    """A withdrawal that will never reach the members is a failure, though the log has it."""
    delivery = change.delivery
    failed = change.withdraws and delivery and delivery.superseded
    if as_json:
        say_json(change_as_json(change))
    elif not failed:
        say(text)
    if delivery and failed:
        raise TipoffError(
            f"{change.product.title} is changed in this log, but is not withdrawn. "
            f"{delivery.warning}"
        )
    warn(delivery)


def row_name(row: "Row") -> str:
    name = row.title or row.id or row.imdb or row.isbn or row.goodreads
    year = f" ({row.year})" if row.year and not name.endswith(f"({row.year})") else ""
    return name + year + (f" by {row.author}" if row.author else "")


async def _list_unmatched(service: "ServiceClient", as_json: bool) -> None:
    from tipoff.app.unmatched import ListUnmatched

    rows = (await service.call(ListUnmatched())).rows
    if as_json:
        return say_json(rows)
    if not rows:
        return note("No imported row is waiting for the catalogue.")
    say_table(
        ("TITLE", "GRADE", "ONCE MATCHED"),
        (
            (row_name(it), graded(it.rating), "private" if it.rating.private else "public")
            for it in rows
        ),
    )
    return note(
        "`tipoff settle` shows their candidates. `tipoff propose --unmatched` asks for them."
    )


def _explain(listing: "LogListing", everything: bool) -> None:
    from peer.limits import SHELF_LIKES, SHELF_MISSES

    counts = listing.counts
    if not any(counts.values()):
        return note("You have no ratings yet. Try `tipoff import FILE` or `tipoff rate`.")
    seen = f"Members see your shelf of {counts['shelf']:,}: likes, best first, and misses."
    note(listing.notice or seen)
    if counts["waiting"]:
        note(f"Waiting for the catalogue to have their products again: {counts['waiting']:,}.")
    if listing.name and not listing.notice:
        public = counted(counts["shelf"] + counts["overflow"], "public rating")
        note(f"Under your name {listing.name} they see your {public}, with your notes.")
    elif counts["overflow"]:
        note(
            f"It holds your best {SHELF_LIKES} likes and latest {SHELF_MISSES} misses, which "
            f"leaves out {counts['overflow']:,}. Those are not private, and may come into view."
        )
    if counts["private"]:
        listed = "" if everything else " (`--all` lists them)"
        note(f"Private, and only on this machine: {counts['private']:,}{listed}.")
    return None
