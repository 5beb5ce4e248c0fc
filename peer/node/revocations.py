"""Who has been revoked. A tracker that is restored from a backup forgets some, and peers do not."""

from peer.protocol.statements import RevocationPart, Revocations


class RevocationList:
    def __init__(self) -> None:
        self.members: frozenset[bytes] = frozenset()
        self.lost: list[RevocationPart] = []  # Of earlier lists, naming some that the latest lacks.
        self.reported = False  # The tracker has been handed all of `lost`.
        self._latest = Revocations(0, b"")

    @property
    def number(self) -> int:
        return self._latest.number

    def adopt(self, latest: Revocations) -> None:
        """Ephemeral members and invites drop off in any case, so those are reported only once."""
        earlier = [it for it in self.lost if it.kind == "members" or not self.reported]
        listed = {item for part in latest.parts() for item in part.listed()}
        parts = dict.fromkeys([*earlier, *self._latest.parts()])
        self.lost = [part for part in parts if not listed.issuperset(part.listed())]
        lost_keys = (part.listed() for part in self.lost if part.kind != "invites")
        self.members = latest.members.union(*lost_keys)
        self._latest, self.reported = latest, False
