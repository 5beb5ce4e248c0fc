"""What an import may do to a log. It never undoes a choice that the member has made."""

from collections.abc import Mapping, Sequence
from collections.abc import Set as AbstractSet
from dataclasses import dataclass, field

from msgspec.structs import replace

from peer.catalogue import Catalogue
from peer.rating import Rating
from peer.ratings import RatingLog
from peer.shelf import Shelf
from tipoff.files.exports import Matcher, Row


@dataclass
class Merge:
    changes: dict[int, Rating] = field(default_factory=dict)
    unchanged: int = 0
    overruled: int = 0  # By a first-hand verdict.
    forgotten: int = 0


def match(matcher: Matcher, rows: Sequence[Row]) -> tuple[dict[int, Rating], list[Row]]:
    """Where several rows name one product, it is private if any of them is."""
    ratings, unmatched = matcher.match_all(rows)
    secret = [row for row in rows if row.rating.private]
    if len(secret) < len(rows):
        for product in map(matcher.match, secret):
            if product is not None and product in ratings:
                ratings[product] = replace(ratings[product], private=True)
    return ratings, unmatched


def merge(
    held: Mapping[int, Rating], brought: Mapping[int, Rating], forgotten: AbstractSet[int]
) -> Merge:
    result = Merge()
    for product, new in brought.items():
        old = held.get(product)
        if old is None:
            if product in forgotten:
                result.forgotten += 1
            else:
                result.changes[product] = new
        elif not old.imported:
            # Exports' dates are of reading or of logging, so they cannot prove a row the newer.
            agrees = (old.good, old.grade, old.scale) == (new.good, new.grade, new.scale)
            result.unchanged += agrees
            result.overruled += not agrees
        elif (new := as_private_as(old, new)) == old:
            result.unchanged += 1
        else:
            result.changes[product] = new
    return result


def as_private_as(old: Rating, new: Rating) -> Rating:
    return replace(new, private=True) if old.private else new


def shelf_after(
    catalogue: Catalogue, held: Mapping[int, Rating], changes: Mapping[int, Rating]
) -> Shelf:
    trial = RatingLog(catalogue)
    trial.ratings = {product: it for product, it in held.items() if product not in changes}
    trial.ratings.update(changes)
    return trial.shelf()
