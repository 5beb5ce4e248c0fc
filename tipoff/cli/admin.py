"""The swarm's owner admits and removes members."""

import time
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from peer.errors import UsageError
from peer.storage.home import Home
from tipoff.cli.common import HomeOption, JsonOption, StoreOption, admin_at, blocking, seconds
from tipoff.cli.terminal import note, say, say_json, say_table
from tipoff.text import counted

commands = typer.Typer()


@commands.command()
@blocking
async def invite(
    name: Annotated[str, typer.Option(metavar="N", help="What to call whoever uses it.")] = "",
    uses: Annotated[
        str | None,
        typer.Option(
            metavar="N", help="A number or 'unlimited'. Default 1, or unlimited if ephemeral."
        ),
    ] = None,
    expires: Annotated[
        str | None,
        typer.Option(metavar="7d", help="A time or 'never'. Default 7d, or never if ephemeral."),
    ] = None,
    ephemeral: Annotated[
        bool, typer.Option("--ephemeral", help="For machines: its members expire by themselves.")
    ] = False,
    replace: Annotated[
        str | None,
        typer.Option(metavar="MEMBER", help="Revoke a lost key, and pass on its name and shelf."),
    ] = None,
    web: Annotated[
        bool, typer.Option("--web", help="A link and a QR code, for a friend with only a browser.")
    ] = False,
    organiser: Annotated[
        bool, typer.Option("--organiser", help="A link that opens the organiser's page.")
    ] = False,
    store: StoreOption = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print an invite."""
    from bootstrap.admin import invite_id
    from tipoff.cli.links import say_link
    from tipoff.hosted.links import hosting_accounts, joining_link

    if replace is not None and (name or ephemeral or uses not in (None, "1")):
        raise UsageError(
            "--replace admits one member under the same name. Give only --expires or --web."
        )
    if organiser:
        if name or uses or expires or ephemeral or replace:
            raise UsageError("--organiser signs in one of your own devices. Give it alone.")
        return await _say_organiser_link(home, as_json)
    if web and (ephemeral or uses not in (None, "1")):
        raise UsageError("A link admits one person. Make one for each, without --uses.")
    uses = uses or ("unlimited" if ephemeral else "1")
    expires = expires or ("never" if ephemeral else "7d")
    if uses != "unlimited" and not (uses.isdecimal() and len(uses) < 10 and int(uses)):
        raise UsageError(f"--uses is {uses!r}. Give a number from 1 up, or 'unlimited'.")
    count = None if uses == "unlimited" else int(uses)
    ends = None if expires == "never" else time.time() + seconds(expires, "--expires")
    hosting = hosting_accounts(Home.at(home)) if web else nullcontext()
    async with admin_at(home, store) as admin, hosting as accounts:
        if replace is None:
            made = await admin.invite(name, count, ends, ephemeral)
        else:
            made = await admin.invite_to_replace(replace, time.time(), ends)
            note(f"The old key of {replace} is revoked. This invite gets its name and its shelf.")
        link = await joining_link(admin, accounts, made, ends) if accounts else None
    text, id = made.encode(), invite_id(made)
    if link:
        advice = f"Invite {id}. The link works once. Expires: {_when(ends)}. Send it privately."
        return say_link(link, advice, as_json, id=id, uses=count)
    if as_json:
        return say_json({"invite": text, "id": id, "uses": count, "expires": ends})
    note(f"Invite {id}. Uses: {uses}. Expires: {_when(ends)}. Keep it secret.")
    return say(text)


@commands.command()
@blocking
async def invites(
    store: StoreOption = None, home: HomeOption = None, as_json: JsonOption = False
) -> None:
    """List the invites, with the ids that `revoke --invite` takes."""
    async with admin_at(home, store) as admin:
        records = await admin.store.invites()
    rows = [
        {
            "id": record.id,
            "name": record.name,
            "state": (record.refusal_reason(time.time()) or "open").removeprefix("invite_"),
            "uses_left": record.uses_left,
            "expires": record.expires,
            "ephemeral": record.ephemeral,
        }
        for record in records
    ]
    if as_json:
        return say_json(rows)
    lines = []
    for it, row in zip(records, rows, strict=True):
        uses = "any" if it.uses_left is None else it.uses_left
        lines.append((it.id, it.name, row["state"], uses, _when(it.expires)))
    return say_table(("ID", "NAME", "STATE", "USES LEFT", "EXPIRES"), lines)


@commands.command()
@blocking
async def members(
    store: StoreOption = None, home: HomeOption = None, as_json: JsonOption = False
) -> None:
    """List the members, and who is online."""
    async with admin_at(home, store) as admin:
        listed = await admin.list_members(time.time())
    if as_json:
        return say_json(listed)
    lines = []
    for it in listed:
        state = it.state + ", keeper" * it.keeper + ", recovered" * it.recovered
        lines.append(
            (it.id, it.name, it.shown_name, state, it.route or "", _when(it.seen), it.invite)
        )
    return say_table(("ID", "NAME", "SHOWN AS", "STATE", "ROUTE", "LAST SEEN", "INVITE"), lines)


@commands.command()
@blocking
async def revoke(
    member: Annotated[str | None, typer.Argument(help="A member's id or name.")] = None,
    invite: Annotated[
        str | None, typer.Option(metavar="ID", help="Revoke an invite, and all whom it admitted.")
    ] = None,
    store: StoreOption = None,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Remove a member. Peers stop answering it when they next announce."""
    if (member is None) == (invite is None):
        raise UsageError("Name either a member or --invite ID. `tipoff members` lists both.")
    async with admin_at(home, store) as admin:
        keys = [] if member is None else [(await admin.find_member(member)).key]
        digest = None if invite is None else (await admin.find_invite(invite)).digest
        count = await admin.store.revoke(keys, digest)
    if as_json:
        return say_json({"revoked": count})
    return say(f"Revoked {'the invite and ' if digest else ''}{counted(count, 'member')}.")


async def _say_organiser_link(home: Path | None, as_json: bool) -> None:
    from tipoff.cli.links import say_link
    from tipoff.hosted.links import hosting_accounts, organiser_link

    async with hosting_accounts(Home.at(home)) as accounts:
        link = await organiser_link(accounts)
    advice = "This link works once, within an hour. Whoever has it controls the club."
    say_link(link, advice, as_json)


def _when(moment: float | None) -> str:
    return "never" if moment is None else time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))
