"""Sequences that once went wrong, or nearly could, with what each must be seen to reach."""


def do(name, *arguments, **options):
    return name, arguments, options


LIKES = [do("rate", "ann", 0), do("rate", "ann", 1)]
DELIVERED = "withdrawal delivered"
REFUSED = "revoked refused, and member answered"


def opening(by_files):
    """Something to lose and something to restore, so that the first random steps matter."""
    return [
        *LIKES,
        do("rate", "ben", 2),
        do("back_up_home", "ann"),
        do("back_up_tracker", by_files),
        do("add_product"),
        do("rate", "ann", 0),
        do("copy_home"),
    ]


def moved_rating(by_files):
    return [
        do("back_up_tracker", by_files),
        do("add_product"),
        do("rate", "ann", 0),
        do("restore_tracker"),
        do("add_product"),
        do("rename_product", 1),
        do("announce", "ann"),
        do("rate", "ann", 0, 4),
    ]


STORIES = {
    "an id is reused after a file copy is put back": (moved_rating(True), ["id reused"]),
    "an id is reused after a restore": (moved_rating(False), ["id reused", "like seen"]),
    "a revocation follows a restore": (
        [
            do("back_up_tracker", by_files=True),
            do("revoke_guest", leaves=True),
            *(do("announce", home) for home in ("ann", "ben", "keeper", "reader")),
            do("restore_tracker"),
            do("revoke_guest"),
            do("announce", "ann"),
            do("announce", "keeper"),
        ],
        [REFUSED],
    ),
    "a copy of the home was online before a withdrawal": (
        [
            *LIKES,
            do("copy_home"),
            do("announce", "laptop"),
            do("forget", "ann"),
            do("stop", "ann"),
            do("start", "laptop"),
        ],
        [DELIVERED, "like seen at the keeper"],
    ),
    "a clock was ahead": (
        [
            do("stop", "ann"),
            do("rate", "ann", 0),
            do("back_up_home", "ann"),
            do("jump_clock", "ann", 400),
            do("rate", "ann", 1),
            do("forget", "ann"),
            do("jump_clock", "ann", 1),
            do("restore_home", "ann"),
            do("make_private", "ann"),
            do("share", "ann"),
        ],
        [DELIVERED, "withdrawal not delivered", "home restored"],
    ),
    "a switch fails": (
        [
            do("rate", "ann", 0),
            do("switch_and_return", "ann", used=True),
            do("switch_and_return", "ann", fuse=3),
            do("switch_and_return", "ann"),
        ],
        ["failed switch", "switch"],
    ),
    "the copy withdraws while the original is still running": (
        [
            *LIKES,
            do("copy_home"),
            do("forget", "laptop"),
        ],
        [DELIVERED, "like seen"],
    ),
    "two copies rate different things": (
        [
            *LIKES,
            do("copy_home"),
            do("start", "laptop"),
            do("make_private", "ann"),
            do("rate", "laptop", 2),
            do("share", "laptop"),
            do("rate", "ann", 0, 4),
        ],
        [DELIVERED, "share that took over"],
    ),
    "the keeper misses a withdrawal, and the tracker loses it": (
        [
            *LIKES,
            do("back_up_tracker", by_files=False),
            do("stop", "keeper", kill=True),
            do("forget", "ann"),
            do("stop", "ann"),
            do("restore_tracker", store_lost=True),
            do("start", "keeper"),
            do("announce", "ann"),
        ],
        [DELIVERED, "tracker restored: lost"],
    ),
    "a member leaves, rates and joins again": (
        [
            *LIKES,
            do("end_membership", "ann", leaves=True),
            do("rate", "ann", 2),
            do("join_again", "ann"),
            do("make_private", "ann"),
            do("share", "ann"),
        ],
        ["left", "like seen"],
    ),
    "writes are cut short": (
        [
            *LIKES,
            do("forget", "ann", fuse=2),
            do("make_private", "ann", fuse=5),
            do("rate", "ann", 2, trouble="tracker killed"),
            do("make_private", "ann"),
        ],
        ["killed before acknowledging", DELIVERED],
    ),
}
