"""A key that replaces a lost one takes over its name, and what keepers hold of its ratings."""

import asyncio
import time
from contextlib import suppress

from peer.catalogue import Catalogue
from peer.errors import ProtocolError, Unreachable
from peer.node.tracker_client import TrackerClient
from peer.node.tracker_sync import TrackerSync
from peer.profile import LOVED_FROM, Opinion, Profile
from peer.protocol.identity import Verifier
from peer.protocol.link import kept_of
from peer.protocol.messages import AskFormer, Succeeded
from peer.protocol.profile import SignedProfile
from peer.protocol.statements import Contact, SignedShelf, Succession
from peer.rating import Rating
from peer.shelf import Shelf
from peer.storage.rating_store import RatingStore
from peer.transport.client import Request

# The grades themselves are lost. These count as imported, so an import of the history mends them.
RATINGS = {
    Opinion.DISLIKED: Rating(False, 0, imported=True),
    Opinion.SO_SO: Rating(False, 3, "stars", imported=True),
    Opinion.LIKED: Rating(True, 1, imported=True),
    Opinion.LOVED: Rating(True, 5 * LOVED_FROM, "stars", imported=True),
}


class Successor:
    def __init__(
        self,
        store: RatingStore,
        sync: TrackerSync,
        tracker: TrackerClient,
        request: Request,
        verifier: Verifier,
    ) -> None:
        self._store = store
        self._sync = sync
        self._tracker = tracker
        self._request = request
        self._verifier = verifier
        self._lock = asyncio.Lock()

    async def take_over(self) -> None:
        """It is tried until a keeper has had something, or the tracker stops offering it."""
        async with self._lock:
            reply, store = self._sync.last_reply, self._store
            if not (reply and reply.succession and self._sync.has_catalogue) or store.read_only:
                return
            if store.state.get("name") is None and reply.name:
                async with store.write_lock:
                    await store.set_name(reply.name)
            with suppress(Unreachable):
                succession = self._tracker.open(reply.succession, Succession)
                if succession.former not in store.state.get("brought_back", {}):
                    await self._bring_back(succession, reply.succession)
                if succession.former in store.state.get("brought_back", {}):
                    await self._tracker.ask(Succeeded(succession.former))
                    await self._sync.announce()

    async def _bring_back(self, succession: Succession, signed: bytes) -> None:
        store, former = self._store, succession.former
        asking = (self._ask(keeper, former, signed) for keeper in self._sync.keepers)
        kept = [it for found in await asyncio.gather(*asking) for it in found]
        if not kept:
            return
        # A keeper that was away may hold what was withdrawn since, so that needs approval.
        current = [it for it in kept if it.version >= succession.version]
        async with store.write_lock:
            log = store.log
            forgotten = store.state.get("forgotten", set())
            profile = _combined(current or kept, log.catalogue)
            new = {
                product: opinion
                for product, opinion in profile.opinions.items()
                if product not in log.ratings and log.catalogue.ids[product] not in forgotten
            }
            ratings = {at: RATINGS[it] for at, it in new.items() if it in RATINGS}
            # The ratings go last, so that after a kill all of this is done again.
            if current and (seen := new.keys() - ratings.keys() - store.marks.keys()):
                await store.mark(dict.fromkeys(seen, "seen"))
            await store.set_notes({at: it for at, it in profile.notes.items() if at in ratings})
            await store.record(ratings, time.time(), unapproved=not current)
            counts = store.state.get("brought_back", {}) | {former: len(ratings)}
            await store.save(brought_back=counts)

    async def _ask(
        self, keeper: Contact, former: bytes, succession: bytes
    ) -> list[SignedShelf | SignedProfile]:
        found: list[SignedShelf | SignedProfile] = []
        with suppress(ProtocolError, Unreachable):
            shelf, profile = kept_of(await self._request(keeper, AskFormer(succession)), 2)
            if shelf:
                found.append(self._verifier.open(shelf, former, SignedShelf))
            if profile:
                found.append(self._verifier.open(profile, former, SignedProfile))
        return found


def _combined(kept: list[SignedShelf | SignedProfile], catalogue: Catalogue) -> Profile:
    """The latest shelf and profile as one, in the order that gives the same shelf again."""
    shelf, profile = Shelf.of(), Profile()
    for statement in sorted(kept, key=lambda it: it.version):
        with suppress(ProtocolError):  # Whoever had the lost key could sign anything.
            if isinstance(statement, SignedShelf):
                shelf = statement.shelf(catalogue)
            else:
                profile = statement.profile(catalogue)
    shelved = dict.fromkeys(shelf.misses[::-1].tolist(), Opinion.DISLIKED)
    shelved |= dict.fromkeys(shelf.likes[::-1].tolist(), Opinion.LIKED)
    rest = {at: it for at, it in profile.opinions.items() if at not in shelved}
    shelved = {at: profile.opinions.get(at, it) for at, it in shelved.items()}
    return Profile(rest | shelved, profile.notes)
