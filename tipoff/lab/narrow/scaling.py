"""Section 3.2: scales of one dimension or several, from ratings or from past comparisons."""

from random import Random

import numpy as np

from tipoff.lab.narrow.people import Person, Population, arc
from tipoff.narrow import Reply
from tipoff.narrow.taste import factorise
from tipoff.narrow.vectors import Floats, Indices, unit

# The learning phase: searches for each product on offer, and random pairs put in each.
PAST_SEARCHES = 5
PAST_QUESTIONS = 20
FITTING_ROUNDS = 150
BATCH = 20_000


def ratings_scale(population: Population) -> Floats:
    """Every product's place on the axis along which tastes differ most."""
    likes, size = population.likes, population.catalogue.size
    # The first component is what all tastes share, so the scale is the angle towards the second.
    points = unit(factorise(likes, np.ones(len(likes)), size, 2))
    return main_axis(points[population.offered])


def main_axis(points: Floats) -> Floats:
    """Products in order along the first principal component, evenly spaced."""
    centred = points - points.mean(axis=0)
    along = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -1:].sum(axis=1)
    return arc(np.argsort(np.argsort(along, kind="stable")))


def past_comparisons(population: Population, wrong: float, rng: Random) -> Indices:
    """Rows of (target, closer, farther), as places among the products on offer."""
    offered = population.offered
    points, places = population.points[offered], range(len(offered))
    targets = population.targets(PAST_SEARCHES * len(offered), rng)
    rows = []
    for target in np.searchsorted(offered, targets).tolist():
        person = Person(points, target, wrong, rng)
        for _ in range(PAST_QUESTIONS):
            pair = rng.sample(places, 2)
            rows.append([target, *(pair if person.reply(*pair) is Reply.FIRST else pair[::-1])])
    return np.array(rows)


def comparisons_scale(comparisons: Indices, size: int, dimensions: int, rng: Random) -> Floats:
    """Points that agree with as many comparisons as they can: a logistic loss, by RMSprop."""
    generator = np.random.default_rng(rng.getrandbits(64))
    points = unit(generator.standard_normal((size, dimensions)))
    pace = np.zeros((size, 1))
    for progress in np.arange(FITTING_ROUNDS) / FITTING_ROUNDS:
        batch = generator.choice(comparisons, min(BATCH, len(comparisons)), replace=False).T
        target, closer, farther = points[batch]
        between = closer - farther
        margin = np.einsum("ij,ij->i", between, target)
        # The loss sharpens as the points settle: a sharp one from the start leaves them tangled.
        pull = (1 - np.tanh((1 + 7 * progress) * margin))[:, None]
        forces = np.vstack([pull * between, pull * target, -pull * target])
        step = np.column_stack([np.bincount(batch.ravel(), force, size) for force in forces.T])
        pace += (np.sum(step**2, axis=1, keepdims=True) - pace) * (0.2 if progress else 1)
        points = unit(points + 0.4 * (1 - progress) * step / np.sqrt(pace + 1e-12))
    return points
