"""Places products by what the catalogue says of them: genres, authors, years, title words."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, count
from typing import NamedTuple

import numpy as np

from tipoff.narrow.vectors import Floats, Indices, lengths, unit

# The weightiest tags get an axis each, and the rest share them at random. That is room for a
# usual list of genres, and keeps a million products within 160 MB.
TAG_AXES = 32
# A description can be pages long. Its opening says as much, in bounded time.
CELL_CHARS = 200
# Two titles share a word by chance far more often than two books share an author.
WORDS_WEIGHT = 0.5
# A year is a few waves over the span of years: the slow ones tell old from new, and the quick
# ones tell one decade from the next.
YEAR_WAVES = (0.9, 0.5, 0.4, 0.3, 0.3, 0.3)
# Cells read to decide what kind of column this is.
SAMPLE = 500

WORD = re.compile(r"[^\W\d_]{2,}")
LABEL = re.compile(r"[^|,;/\s](?:[^|,;/]*[^|,;/\s])?")
YEAR = re.compile(r"(?<![\d.])(?:1\d|20)\d\d(?!\d)")
YEAR_IN_TITLE = re.compile(r"(?<=[(\[])(?:1[5-9]|20)\d\d(?=[)\]\-\u2013])")
DATED = re.compile(r"year|date|released|published", re.IGNORECASE)
# Identifiers, counts and addresses say nothing of what a product is like.
OPAQUE = re.compile(r"[\d\s.,:+\-ex]+|\w+://.*", re.IGNORECASE | re.DOTALL)


class Tags(NamedTuple):
    """One column as a sparse matrix, in order of product."""

    product: Indices
    tag: Indices
    weight: Floats


def column_points(columns: Mapping[str, Sequence[str]], products: Indices) -> Floats:
    """A unit row for each of `products`, or zero for one that shares nothing with any other."""
    size = len(products)
    if size < len(columns["title"]):
        rows = products.tolist()
        columns = {name: [cells[row] for row in rows] for name, cells in columns.items()}
    points = np.zeros((TAG_AXES + len(YEAR_WAVES), size), np.float32)
    tagged = list(_tagged_columns(columns))
    for tags, axes in zip(tagged, _axes(tagged), strict=True):
        for axis, loads in enumerate(axes):
            points[axis] += np.bincount(tags.product, tags.weight * loads[tags.tag], size)
    points[TAG_AXES:] = _era(columns)
    return unit(np.ascontiguousarray(points[points.any(axis=1)].T))


def _tagged_columns(columns: Mapping[str, Sequence[str]]) -> Iterator[Tags]:
    for name, cells in columns.items():
        sample = [cell[:CELL_CHARS] for cell in cells[:: len(cells) // SAMPLE + 1] if cell]
        if name == "id" or 2 * sum(map(bool, map(OPAQUE.fullmatch, sample))) > len(sample):
            continue
        labels = [label for cell in sample for label in LABEL.findall(cell)]
        prose = "title" in name.lower() or sum(label.count(" ") for label in labels) > 3 * len(
            labels
        )
        yield _tags(cells, WORD.findall, WORDS_WEIGHT) if prose else _tags(cells, LABEL.findall, 1)


def _tags(cells: Sequence[str], split: Callable[[str], list[str]], weight: float) -> Tags:
    """TF-IDF, without the tags that one product alone has, or all have."""
    found = [split(cell[:CELL_CHARS].casefold()) for cell in cells]
    numbers = dict(zip(dict.fromkeys(chain.from_iterable(found)), count()))
    tag = np.fromiter(map(numbers.__getitem__, chain.from_iterable(found)), np.intp)
    product = np.repeat(np.arange(len(cells)), np.fromiter(map(len, found), np.intp))
    uses = np.bincount(tag)
    telling = (uses > 1) & (uses < len(cells))
    kept = telling[tag]
    product, tag = product[kept], tag[kept]
    rarity = np.log(len(cells) / uses[tag])
    rarity /= np.sqrt(np.bincount(product, rarity**2))[product]
    return Tags(product, (np.cumsum(telling) - 1)[tag], weight * rarity)


def _axes(tagged: Sequence[Tags]) -> list[Floats]:
    """For each column, the direction of each of its tags."""
    masses = [np.bincount(tags.tag, tags.weight**2) for tags in tagged]
    if not masses:
        return []
    mass = np.concatenate(masses)
    # A fixed seed, so that one catalogue always gives one map.
    axes = np.random.default_rng(0).standard_normal((len(mass), TAG_AXES), np.float32)
    axes /= lengths(axes)[:, None]
    weightiest = np.argsort(-mass, kind="stable")[:TAG_AXES]
    axes[weightiest] = np.eye(TAG_AXES)[: len(weightiest)]
    ends = np.cumsum([len(each) for each in masses])[:-1]
    return [np.ascontiguousarray(part.T) for part in np.split(axes, ends)]


def _era(columns: Mapping[str, Sequence[str]]) -> Floats:
    """Years count by rank, so that one ancient book does not squeeze the rest."""
    years = np.zeros(len(columns["title"]), np.intp)
    sources = [(cells, YEAR) for name, cells in columns.items() if DATED.search(name)]
    for cells, pattern in [*sources, (columns["title"], YEAR_IN_TITLE)]:
        missing = np.flatnonzero(years == 0)
        matches = (pattern.search(cells[product]) for product in missing.tolist())
        years[missing] = [int(match[0]) if match else 0 for match in matches]
    dated = years > 0
    share = np.bincount(years[dated]) / max(1, dated.sum())
    angle = np.pi * (np.cumsum(share) - share / 2)[years[dated]]
    era = np.zeros((len(YEAR_WAVES), len(years)))
    if np.count_nonzero(share) > 1:
        for number, height in enumerate(YEAR_WAVES):
            era[number, dated] = height * np.cos((number + 1) * angle)
    return era
