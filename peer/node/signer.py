"""Numbers and signs what the responder says, once for each change."""

from msgspec.structs import replace

from peer.bounded import Recent
from peer.history import History
from peer.protocol.identity import Identity
from peer.protocol.statements import Display, Tip
from peer.responder import Responder
from peer.shelf import Member, Shelf

SIGNED_TIPS = 256


class Signer:
    def __init__(self, identity: Identity, history: History, responder: Responder) -> None:
        self.responder = responder
        self.last_version = 0
        self._identity = identity
        self._history = history
        self._tips: Recent[Tip, bytes] = Recent(SIGNED_TIPS)
        self._recorded = 0
        self._shelf: Shelf | None = None
        self._display: Display | None = None
        self._signed = b""

    def restart(self, recorded: int, display: Display | None, last_version: int) -> None:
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
            new = Display.of(self.last_version + 1, shelf or Shelf.of(), self._history.catalogue)
            if display is None or display != replace(new, version=display.version):
                self.last_version, display, self._signed = new.version, new, b""
            self._shelf, self._display = shelf, display
            self._signed = self._signed or self._identity.sign(display)
        return display.version, self._signed

    def empty_shelf(self) -> bytes:
        self.last_version += 1
        return self._identity.sign(Display(self.last_version, b"", b""))
