"""Every quantity that another machine can choose has a cap here, with its reason."""

# Nine in ten MovieLens users have fewer likes, and a full shelf still fits in 2 KB.
SHELF_LIKES = 256
SHELF_MISSES = 128
# A shelf's products and measurements together. The rest of the 2 KB is its signature and prefixes.
SHELF_LISTED_BYTES = 1680

# Twice the largest catalogue that is benchmarked. A peer holds the catalogue in memory.
PRODUCTS = 2_000_000
COLUMNS = 64
# Longer than any title or URL, and short enough that one product fits in a catalogue page.
CELL_CHARS = 4096

# One step of a strategy may ask this many members.
ASKS_PER_STEP = 256

# Bytes in one envelope. The largest question is a batch of proposed titles, the largest answer
# is a keeper's batch of shelves, and the largest reply from the tracker is the revocation list.
QUESTION_BYTES = 32 * 1024
ANSWER_BYTES = 256 * 1024
TRACKER_REPLY_BYTES = 4 * 1024 * 1024
# The longest array is a column of a catalogue page.
ARRAY_ITEMS = 4096
PAGE_BYTES = 512 * 1024
SHELVES_PER_BATCH = 64
# A signed certificate or membership is under 170 bytes.
CREDENTIAL_BYTES = 256
NAME_CHARS = 64
URL_CHARS = 256
INVITE_CHARS = 2048
# One header line, and how many of them: room for what a proxy adds.
HEADER_BYTES = 8192
HEADERS = 32

# Seconds. A silent member costs at most a failed dial and one wait for its answer.
DIAL_SECONDS = 1.5  # TCP sends a lost SYN again after one second.
ANSWER_SECONDS = 2.0
RELAYED_ANSWER_SECONDS = 3.0
TRACKER_DIAL_SECONDS = 3.0
TRACKER_SECONDS = 10.0
# For a caller's headers, and again for its body and the answer.
REQUEST_SECONDS = 10.0
IDLE_SOCKET_SECONDS = 60.0

# Answers that callers have not read, on all of a listener's sockets together: eight peers
# fetching the catalogue at full speed. Past either limit the worst socket is dropped.
UNSENT_BYTES = 32 * 1024 * 1024
UNSENT_SECONDS = 30.0

# Sockets. The three together fit the 256 open files that macOS gives a process.
DIALS_AT_ONCE = 64
KEPT_SOCKETS = 32
INBOUND_SOCKETS = 128
# One member's questions that the relay carries at once.
RELAYS_AT_ONCE = 64
# Unanswered questions on one WebSocket. All the peers of a process share one to the tracker.
QUESTIONS_PER_SOCKET = 1024

# (a second, at once). A search asks each member a few times a second at the very most.
MEMBER_RATE = (500, 1000)
# Handshakes from one address, which may be a whole fleet behind NAT. Each costs 0.3 ms.
# The relay counts as one address, so this is more than any one member can ask of the tracker.
HANDSHAKE_RATE = (1000, 4000)

# What a peer remembers of other members. Forgetting costs a handshake or a download, no more.
LINKS = 256
HANDSHAKES_SEEN = 512
CONTACTS = 512
SHELVES_CACHED = 512
SIGNATURES_CACHED = 8192
ADDRESSES_TRACKED = 4096
# A full shelf is under 1,700 bytes. Padded ones would make a keeper's batch too large for readers
# to take, and so silence every honest shelf beside them.
SHELF_BYTES = ANSWER_BYTES // SHELVES_PER_BATCH // 2
# One member's writes waiting at a keeper. Its last, on leaving, may overlap the one before.
DEPOSITS_AT_ONCE = 4
# A keeper's disk: 2 KB each.
SHELVES_KEPT = 200_000
# A member leaves its shelf with this many keepers.
KEEPERS = 3
# And with this many carriers. They are chosen for its slice of the swarm's keys, and a swarm has
# as many slices as keep each carrier under three quarters full, up to this many.
CARRIERS = 3
SLICES = 8
# A carrier's memory: 2 KB each at most. It has a link for each of as many members again.
SHELVES_CARRIED = 16_384
CARRIER_LINKS = 2 * SHELVES_CARRIED

# Names are listed in one reply, and each fits beside two others in a reason.
NAMES = 4096
SHOWN_NAME_CHARS = 32
NOTE_CHARS = 200
# A profile is deposited in one question. Its products take at most 21 KiB, and notes the rest.
PROFILE_BYTES = 30 * 1024
PROFILE_PRODUCTS = 10_000
PROFILES_PER_BATCH = ANSWER_BYTES // PROFILE_BYTES
PROFILES_CACHED = 32
# Lost keys whose shelves keepers hold for a successor. They are listed with the revocations.
REPLACEMENTS = 64

# One call of the owner's loopback API: the largest file that can be imported, in base64.
CALL_BYTES = 128 * 1024 * 1024
