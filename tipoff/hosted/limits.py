"""Every quantity that a hosted member or a stranger can choose has a cap here, with its reason."""

DAY = 24 * 3600

# Request bodies. Only an import carries more than a few words.
BODY_BYTES = 64 * 1024
# The organiser's page sends lists of products.
ORGANISER_BYTES = 1024 * 1024
STRANGER_BYTES = 1024
# A file, and what a zip unpacks to. 25,000 rows of Goodreads without reviews take 6 MB.
UPLOAD_BYTES = 8 * 1024 * 1024
# Unpacked. Each of its bytes can stand for an empty cell, which takes 32 in memory.
WORKBOOK_BYTES = 2 * 1024 * 1024
# Letterboxd's zip names a film up to three times.
UPLOAD_LINES = 75_000
BODY_SECONDS = 120.0
# A member's log. 25,000 ratings take 4 MB. Past this it can still be read, exported and pruned.
LOG_BYTES = 16 * 1024 * 1024

# (a second, at once). Requests from one address that show no valid cookie.
STRANGER_RATE = (2, 120)
# For one account: all calls, those that ask the swarm, and those that work for seconds.
CALL_RATE = (10, 200)
ASKING_RATE = (1, 60)
HEAVY_RATE = (0.1, 30)
# One account's calls that are under way, and of those the ones that run rather than wait.
CALLS_AT_ONCE = 16
RUNNING_AT_ONCE = 3
# For all members together. A member has at most one of each, so cannot fill them.
UPLOADS_AT_ONCE = 8
HEAVY_AT_ONCE = 2
# Import previews and games of this or that, of all members together. The oldest lapse.
HELD_BYTES = 192 * 1024 * 1024
# Measured, and rounded up: a line of a previewed file, and a product in a member's games.
LINE_BYTES = 1024
PRODUCT_BYTES = 1536
# Work waits for a thread only once this many are busy, so a few long jobs hold up no short one.
THREADS = 32
# A short call waits this long for a busy thread at each of its many reads and writes.
SWITCH_SECONDS = 0.0005

# A peer stops once its page has been closed for this long, and the keeper then speaks for it.
IDLE_SECONDS = 600.0
# Beyond this many, the peers that have been idle for longest stop sooner.
RUNNING_PEERS = 200

# A link that adds a device or moves a home is used at once.
LINK_SECONDS = 600.0
# Long enough to get the organiser's first link from a server's terminal to a phone.
ORGANISER_LINK_SECONDS = 3600.0
# Browsers keep a cookie no longer. Each use starts this again.
SESSION_SECONDS = 400 * DAY
# While a home is being moved its peer does not start, so that the copy stays the latest.
MOVE_SECONDS = 120.0
# Time to put right a revocation that was a mistake, before the member's log is deleted.
REVOKED_SECONDS = 30 * DAY
