"""This or that with simulated people, to compare the product with published recommenders."""

from tipoff.lab.narrow.simulate import MAPS, METHODS, PERCEPTIONS, NarrowReport, simulate_narrow

__all__ = ["MAPS", "METHODS", "PERCEPTIONS", "NarrowReport", "simulate_narrow"]
