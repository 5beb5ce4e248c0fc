"""Numbers and signs what the responder says, once for each change."""

from msgspec.structs import replace

from peer.bounded import LRU
from peer.protocol.identity import Identity
from peer.protocol.statements import SignedShelf, Tip
from peer.ratings import RatingLog, Responder
from peer.shelf import Member, Shelf

SIGNED_TIPS = 256


class Signer:
    def __init__(self, identity: Identity, history: RatingLog, responder: Responder) -> None:
        self.responder = responder
        self.last_version = 0
        self._identity = identity
        self._history = history
        self._tips: LRU[Tip, bytes] = LRU(SIGNED_TIPS)
        self._recorded = 0
        self._shelf: Shelf | None = None
        self._display: SignedShelf | None = None
        self._signed = b""

    def restart(self, recorded: int, display: SignedShelf | None, last_version: int) -> None:
        """`display` keeps its version for as long as the responder's shelf is the same."""
        self._recorded, self.last_version = recorded, last_version
        self._shelf, self._display, self._signed = None, display, b""

    def tip(self, asker: Member) -> bytes:
        tip = Tip.of(self.responder.tip(asker), self._recorded, self._history.catalogue)
        signed = self._tips.use(tip)
        if signed is None:
            self._tips.put(tip, signed := self._identity.sign(tip))
        return signed

    def shelf(self, asker: Member) -> tuple[int, bytes]:
        """The version of the shelf for this asker, and the signed shelf."""
        shelf, display = self.responder.shelf(asker), self._display
        if shelf is not self._shelf or display is None or not self._signed:
            new = SignedShelf.of(
                self.last_version + 1, shelf or Shelf.of(), self._history.catalogue
            )
            if display is None or display != replace(new, version=display.version):
                self.last_version, display, self._signed = new.version, new, b""
            self._shelf, self._display = shelf, display
            self._signed = self._signed or self._identity.sign(display)
        return display.version, self._signed

    def empty_shelf(self) -> bytes:
        self.last_version += 1
        return self._identity.sign(SignedShelf(self.last_version, b"", b""))
