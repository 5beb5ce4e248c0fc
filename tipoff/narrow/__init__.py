"""This or that: finds the product that someone has in mind by asking which of two is closer."""

from tipoff.narrow.narrowing import Guess, Narrowing, Reply
from tipoff.narrow.productmap import ProductMap, build_map

__all__ = ["Guess", "Narrowing", "ProductMap", "Reply", "build_map"]
