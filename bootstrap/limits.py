"""Caps and periods particular to the tracker. The wire's are in `peer.limits`."""

# Ten times the largest swarm that is benchmarked. Each live member costs about 2 KB of memory.
MEMBERS = 1_000_000
LINKS = 200_000
# The revocation list must fit in one reply of 4 MiB, or no peer could learn of any revocation.
REVOCATIONS = 130_000
# Past this, members can no longer leave by themselves, which keeps the rest for the owner.
REVOCATIONS_FOR_LEAVING = 100_000
# After a restore the list's number jumps this far, past any that was given out since the backup.
REVOCATION_NUMBER_JUMP = 1_000_000

# (a second, at once) from one address, which may be a whole fleet behind NAT.
JOIN_RATE = (100, 4000)
# For one member: addresses to be dialled at. Naming port after port would make a port scan.
DIAL_BACK_RATE = (0.2, 16)
# For one member: questions that cost megabytes or a write (revocations, proposals, recovery).
COSTLY_RATE = (2, 256)
# For one member: changes of name, each of which every replica reads.
NAMING_RATE = (0.2, 32)
# From one member to another. A peer cannot tell who sent a relayed handshake until it has paid
# for it, so it has one rate limit for them all, which a single member must not be able to spend.
RELAYED_HANDSHAKE_RATE = (10, 100)
# One member's questions that wait for the store at once. A peer fetches 8 pages at a time.
WAITING_AT_ONCE = 32
# One member's shelf claims in flight. Each is a write to disk, and a peer makes one at a time.
CLAIMS_AT_ONCE = 4

# Announcements are spaced to total about this many a second, within the bounds below.
ANNOUNCEMENTS_PER_SECOND = 50
ANNOUNCE_SECONDS = (5, 120)
# A member is dropped from samples after missing this many.
MISSED_ANNOUNCEMENTS = 3
# A member that could not be dialled is tried again this much later, and no sooner.
REDIAL_SECONDS = 60

# An ephemeral member, and its shelf at the keepers, lasts at most this long after it was last
# heard from. Its end is put off only when half has passed, to spare the store a write each time.
EPHEMERAL_SECONDS = 6 * 3600

# Titles waiting for the owner: a large import's unmatched rows from each, and a readable total.
PROPOSALS_PER_MEMBER = 5000
PROPOSALS = 100_000

# In a club, the products that one member adds or fills in: more than a life's films and books.
ADDITIONS_PER_MEMBER = 25_000

# A failure that repeats is logged once a minute.
LOG_RATE = (1 / 60, 1)

# A shared store that has not answered in this long counts as down.
STORE_SECONDS = 5.0
# A restore is one operation, however large the swarm.
RESTORE_SECONDS = 120.0
# A replica that has been silent this long, while the store was working, counts as lost.
REPLICA_SILENCE_SECONDS = 10.0
