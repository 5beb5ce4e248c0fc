"""Places products as points: by who likes them, and by what the catalogue says of them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count, pairwise, starmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

# The SVD is exact, and cubic in the matrix's shorter side. At this size it takes about a second.
MAX_SIDE = 2048
# Cells of the matrix held densely at one time.
BLOCK = 1 << 22
# Products whose tags are added up together. Their arrays fit in a processor's cache.
BATCH = 512

# The heaviest tags get an axis each, and the rest share them at random. That is room for a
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


def lengths(points: Floats) -> Floats:
    result: Floats = np.sqrt(np.einsum("ij,ij->i", points, points))
    return result


def unit(points: Floats) -> Floats:
    """Each row at length 1. A row that is zero but for rounding becomes zero."""
    length = lengths(points)
    result: Floats = points / np.where(length > 1e-6, length, np.inf)[:, None]
    return result


def largest(values: Floats, count: int) -> Indices:
    """Where the `count` largest positive values are, largest first."""
    chosen = np.flatnonzero(values > 0)
    if len(chosen) > count:
        chosen = chosen[np.argpartition(-values[chosen], count)[:count]]
    return chosen[np.argsort(-values[chosen], kind="stable")]


def factorise(
    likes: Sequence[Indices],
    weights: Floats,
    size: int,
    dimensions: int,
    influence: Floats | None = None,
) -> Floats:
    """An SVD of the matrix of members and their likes.

    It has a row for each of `size` products, strongest component first. Zero if nobody likes it.
    A member's row is divided by the root of its length plus one, so that liking everything does
    not make everything alike. A product's column has length 1, so that popularity is no direction,
    or else the length in `influence`.
    """
    counts = np.array([len(liked) for liked in likes], np.intp)
    if not counts.any():
        return np.zeros((size, 0))
    products, column = np.unique(np.concatenate(likes), return_inverse=True)
    if min(len(likes), len(products)) > MAX_SIDE:
        kept = np.argsort(-weights, kind="stable")[:MAX_SIDE]
        return factorise(
            [likes[member] for member in kept], weights[kept], size, dimensions, influence
        )
    row = np.repeat(np.arange(len(likes)), counts)
    cells = np.sqrt(weights / (counts + 1))[row]
    cells /= np.sqrt(np.bincount(column, cells**2))[column]
    if influence is not None:
        cells *= influence[products][column]
    if len(likes) <= len(products):
        axes, _ = _components(column, row, cells, dimensions)
        placed: Floats = np.column_stack(
            [np.bincount(column, cells * axis[row]) for axis in axes.T]
        )
    else:
        axes, strengths = _components(row, column, cells, dimensions)
        placed = axes * strengths
    points = np.zeros((size, placed.shape[1]))
    points[products] = placed
    return points


def _components(long: Indices, short: Indices, cells: Floats, count: int) -> tuple[Floats, Floats]:
    """The leading singular vectors along the short side, and their singular values."""
    # Most of a large catalogue is on one shelf at most, and a lone cell only adds to the diagonal.
    lone = np.bincount(long)[long] == 1
    gram: Floats = np.diag(np.bincount(short, lone * cells**2))
    for block in _blocks(long[~lone], short[~lone], cells[~lone], len(gram)):
        gram += block.T @ block
    values, vectors = np.linalg.eigh(gram)
    kept = np.flatnonzero(values > 1e-9 * values[-1])[::-1][:count]
    return vectors[:, kept], np.sqrt(values[kept])


def _blocks(long: Indices, short: Indices, cells: Floats, width: int) -> Iterator[Floats]:
    """The sparse matrix as dense slices of its long side."""
    used, long = np.unique(long, return_inverse=True)
    height = len(used)
    step = max(1, BLOCK // width)
    for start in range(0, height, step):
        inside = (start <= long) & (long < start + step)
        block = np.zeros((min(step, height - start), width))
        block[long[inside] - start, short[inside]] = cells[inside]
        yield block


class _TagMatrix(NamedTuple):
    """One column as a sparse matrix, in order of product."""

    product: Indices
    tag: Indices
    weight: Floats


def column_points(columns: Mapping[str, Sequence[str]], products: Indices) -> Floats:
    """Points from genres, authors, years and title words.

    A unit row for each of `products`, or zero for one that shares nothing with any other.
    """
    size = len(products)
    if size < len(columns["title"]):
        rows = products.tolist()
        columns = {name: [cells[row] for row in rows] for name, cells in columns.items()}
    points = np.zeros((size, TAG_AXES + len(YEAR_WAVES)), np.float32)
    tagged = list(_tagged_columns(columns))
    for tags, axes in zip(tagged, _axes(tagged), strict=True):
        bounds = np.searchsorted(tags.product, range(0, size + BATCH, BATCH))
        for batch in starmap(slice, pairwise(bounds)):
            product = tags.product[batch]
            firsts = np.flatnonzero(np.diff(product, prepend=-1))
            sums = np.add.reduceat(tags.weight[batch, None] * axes[tags.tag[batch]], firsts)
            points[product[firsts], :TAG_AXES] += sums
    points[:, TAG_AXES:] = _year_points(columns).T
    used = points.any(axis=0)
    return unit(points if used.all() else points.compress(used, axis=1))


def _tagged_columns(columns: Mapping[str, Sequence[str]]) -> Iterator[_TagMatrix]:
    for name, cells in columns.items():
        sample = [cell[:CELL_CHARS] for cell in cells[:: len(cells) // SAMPLE + 1] if cell]
        if name == "id" or 2 * sum(map(bool, map(OPAQUE.fullmatch, sample))) > len(sample):
            continue
        labels = [label for cell in sample for label in LABEL.findall(cell)]
        prose = "title" in name.lower() or sum(label.count(" ") for label in labels) > 3 * len(
            labels
        )
        yield _tags(cells, WORD.findall, WORDS_WEIGHT) if prose else _tags(cells, LABEL.findall, 1)


def _tags(cells: Sequence[str], split: Callable[[str], list[str]], weight: float) -> _TagMatrix:
    """TF-IDF, without the tags that one product alone has, or all have."""
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    numbered: list[int] = []
    counts = []
    for cell in cells:
        found = split(cell[:CELL_CHARS].casefold())
        numbered.extend(map(numbers.__getitem__, found))
        counts.append(len(found))
    tag, product = np.array(numbered, np.intp), np.repeat(np.arange(len(cells)), counts)
    uses = np.bincount(tag)
    informative = (uses > 1) & (uses < len(cells))
    kept = informative[tag]
    product, tag = product[kept], tag[kept]
    rarity = np.log(len(cells) / uses[tag])
    rarity /= np.sqrt(np.bincount(product, rarity**2))[product]
    return _TagMatrix(product, (np.cumsum(informative) - 1)[tag], weight * rarity)


def _axes(tagged: Sequence[_TagMatrix]) -> list[Floats]:
    """For each column, the direction of each of its tags."""
    masses = [np.bincount(tags.tag, tags.weight**2) for tags in tagged]
    if not masses:
        return []
    mass = np.concatenate(masses)
    # A fixed seed, so that one catalogue always gives one map.
    axes = np.random.default_rng(0).standard_normal((len(mass), TAG_AXES), np.float32)
    axes /= lengths(axes)[:, None]
    heaviest = np.argsort(-mass, kind="stable")[:TAG_AXES]
    axes[heaviest] = np.eye(TAG_AXES)[: len(heaviest)]
    ends = np.cumsum([len(each) for each in masses])[:-1]
    return np.split(axes, ends)


def _year_points(columns: Mapping[str, Sequence[str]]) -> Floats:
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
    points = np.zeros((len(YEAR_WAVES), len(years)))
    if np.count_nonzero(share) > 1:
        for number, height in enumerate(YEAR_WAVES):
            points[number, dated] = height * np.cos((number + 1) * angle)
    return points
