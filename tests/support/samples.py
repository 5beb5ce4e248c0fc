"""One well-formed message of each shape, for fuzzers to start from."""

from functools import reduce
from operator import or_

from peer.protocol import messages, statements
from peer.protocol.messages import PEER_QUESTIONS, REPLIES, TRACKER_QUESTIONS
from peer.protocol.profile import SignedProfile
from peer.protocol.statements import CatalogueManifest, SignedShelf
from tests.support.wire import PING

KEY = bytes(range(32))
CONTACT = statements.Contact(KEY, b"certificate", "http://127.0.0.1:1")
SAMPLES = [
    *(messages.SetName("Ann"), messages.AskNames(b"digest"), statements.Names([(KEY, "Ann")])),
    *(messages.AskProfiles([(KEY, b"")]), messages.DepositProfile(1, b"x")),
    *(messages.AskFormer(b"x"), messages.Succeeded(KEY), statements.Succession(KEY, KEY, 1)),
    SignedProfile(1, 2, b"\x03", [(0, "A note")]),
    messages.Hello(KEY, b"certificate", None, PING),
    *(messages.AskShelf(3), messages.Deposit(b"x"), messages.AskKeptShelves([(KEY, 1)])),
    *(messages.Join(b"secret"), messages.Announce(b"x"), messages.AskSample(5, True)),
    *(messages.Locate([KEY]), messages.AskPage(KEY), messages.Relay(KEY, b"x")),
    *(
        messages.Propose([[("title", "Emma")]]),
        messages.Add([[("title", "Emma")]]),
        messages.Data(b"x"),
        messages.KeptShelves([None, b"x"]),
    ),
    *(messages.ErrorReply("flood"), statements.KeyCertificate(KEY), statements.Membership(KEY, 5)),
    *(statements.Announcement(1, "http://x"), statements.Sample(9, [CONTACT])),
    statements.AnnounceReply(1, 5.0, b"m", "direct", "", 1, 1, 2, 2, [CONTACT]),
    *(statements.Revocations(1, KEY), CatalogueManifest(1, ["id"], [KEY]), statements.Tip(7)),
    SignedShelf(1, bytes(4), b"", measurements=bytes(4)),
]
ANY_MESSAGE = reduce(or_, map(type, SAMPLES), TRACKER_QUESTIONS | PEER_QUESTIONS | REPLIES)
