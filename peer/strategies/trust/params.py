"""Every number that tunes `trust`. docs/trust.md says what each mechanism is worth."""

from msgspec import Struct


class Params(Struct, frozen=True, kw_only=True):
    # The model of taste.

    # The ridge penalty for a history, per root of the advisers. Higher trusts agreement less.
    penalty: float = 14
    # The variance of a verdict, per root of the product's popularity. Higher learns more slowly.
    noise: float = 1.1
    # A product is rare if less than this share of advisers like it. Its count says little.
    rare: float = 0.03
    # A like counts for less on a long shelf, by this power of the length.
    dilution: float = 0.3
    # Added to each shelf's length, so that a very short one does not dominate.
    length_offset: float = 10
    # What an author, genre or year counts for, against one adviser. 0 ignores the catalogue.
    content: float = 2
    # It counts for more in a popular product, by this power of the popularity.
    content_power: float = 0.3
    # In a list, an adviser's miss counts as this much of a like: it shows what draws such people.
    seen: float = 0.5

    # In a list, plain popularity keeps this weight over the root of the advisers.
    popularity: float = 0.2

    # Limits on influence.

    # Advisers who are a share s of all can pay for this times s of a list.
    share: float = 1.45
    # The odds that an adviser copies, before its shelf is read. Higher ignores more close friends.
    copying: float = 0.2
    # Scales the most that an adviser may weigh in a list. Lower also holds back the best of them.
    cap: float = 0.75
    # A search divides advisers into this many groups. More isolate smaller blocs, but know less.
    groups: int = 8
    # A group keeps this share of its turns for each find that it lacked or miss that it all backed.
    demotion: float = 0.15

    # Searching.

    # Advice may fail this often before anything else is tried. Good advice does, if tastes differ.
    grace: int = 4
    # After this many more failures, the consensus of all advisers has half of the turns left.
    half_life: float = 12
    # While nothing is found, one probe in this many is a step of the paper's algorithm. Lower gives
    # a lower worst-case bound, and costs probes in a usual search.
    paper_every: int = 16

    # A cold swarm, where members have no history.

    # A member with fewer likes than this has no history.
    history: int = 3
    # Random probes get this times the share of members who like nothing. Someone has to find one.
    exploring: float = 0.85
    # After this many failures they get half of that rate, even if no other member is searching.
    exploring_after: float = 200
    # A score is divided by 1 plus this for each miss by a member who likes nothing yet.
    discount: float = 0.25
    # Members asked before each probe. A search begins with a quarter as many, in any swarm.
    round: int = 40
