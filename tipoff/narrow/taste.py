"""Places products by who likes them: an SVD of the matrix of members and their likes."""

from collections.abc import Iterator, Sequence

import numpy as np

from tipoff.narrow.vectors import Floats, Indices

# The SVD is exact, and cubic in the matrix's shorter side. At this size it takes about a second.
MAX_SIDE = 2048
# Cells of the matrix held densely at one time.
BLOCK = 1 << 22


def factorise(
    likes: Sequence[Indices],
    weights: Floats,
    size: int,
    dimensions: int,
    say: Floats | None = None,
) -> Floats:
    """A row for each of `size` products, strongest component first. Zero if nobody likes it.

    A member's row is divided by the root of its length plus one, so that liking everything does
    not make everything alike. A product's column has length 1, so that popularity is no direction,
    or else the length in `say`.
    """
    counts = np.array([len(liked) for liked in likes], np.intp)
    if not counts.any():
        return np.zeros((size, 0))
    products, column = np.unique(np.concatenate(likes), return_inverse=True)
    if min(len(likes), len(products)) > MAX_SIDE:
        kept = np.argsort(-weights, kind="stable")[:MAX_SIDE]
        return factorise([likes[member] for member in kept], weights[kept], size, dimensions, say)
    row = np.repeat(np.arange(len(likes)), counts)
    cells = np.sqrt(weights / (counts + 1))[row]
    cells /= np.sqrt(np.bincount(column, cells**2))[column]
    if say is not None:
        cells *= say[products][column]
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
