"""Which key and which settings a peer starts with."""

from hashlib import sha256

from msgspec.structs import replace

from peer.errors import TipoffError
from peer.protocol.identity import fingerprint, new_seed
from peer.protocol.invite import Invite
from peer.storage.rating_store import RatingStore
from peer.storage.state import Account, Settings
from peer.strategies import DEFAULT


class NotJoined(TipoffError):
    def __init__(self) -> None:
        super().__init__("You have not joined a swarm here. Run `tipoff join INVITE` first.")


class NotAdmitted(TipoffError):
    """The tracker has refused this member, or its invite."""


async def load_account(store: RatingStore, invite: Invite | None) -> Account:
    """A new key is on disk before an invite can be spent on it."""
    account = store.state.get("account")
    if invite is None:
        if account is None or not account.joined:
            raise NotJoined
        return account
    fresh = Account(new_seed(), invite.swarm, invite.urls, sha256(invite.secret).digest())
    if account is None or (account.swarm != invite.swarm and not account.joined):
        await store.save(account=fresh)
        return fresh
    expect_swarm(account.swarm, invite.swarm)
    if account.ended and account.invite != fresh.invite:
        fresh.joined = True  # The log stays this swarm's, even if the invite turns out bad.
        await store.begin_again(fresh)
        return fresh
    account.urls = list(dict.fromkeys([*invite.urls, *account.urls]))[:8]
    return account


def choose_settings(account: Account, asked: Settings, invited: bool) -> Settings:
    """Given no invite and no options, a peer runs as it last did."""
    if not asked.serve:
        return replace(asked, strategy=asked.strategy or account.settings.strategy)
    if invited or asked != Settings():
        account.settings = replace(asked, strategy=asked.strategy or DEFAULT)
    return account.settings


def expect_swarm(own: bytes, invited: bytes) -> None:
    """A key and its shelf belong to one swarm, so a home serves only one."""
    if invited != own:
        raise TipoffError(
            f"This home holds your log for swarm {fingerprint(own)}, and the invite is "
            f"for {fingerprint(invited)}. Use --home DIR to be in both, or `join --switch`."
        )
