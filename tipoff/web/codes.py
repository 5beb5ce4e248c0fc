"""One-time codes. A link to a page carries one in place of the token, and is dead once used."""

import secrets

from peer.bounded import LRU

# Long enough to copy a link into a browser.
CODE_SECONDS = 600
# Each `tipoff open` makes two, of which one is usually left unused.
CODES = 32


class Codes:
    def __init__(self) -> None:
        self._deadlines: LRU[str, float] = LRU(CODES)

    def issue(self, now: float) -> str:
        self._deadlines.put(code := secrets.token_urlsafe(24), now + CODE_SECONDS)
        return code

    def redeem(self, code: str, now: float) -> bool:
        return now < self._deadlines.pop(code, now)
