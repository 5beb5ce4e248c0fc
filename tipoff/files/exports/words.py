"""Finds the few titles that could have a key, far sooner than every title could be parsed.

However `spelling` takes a title apart, each key is some of its words, joined, each as it is or in
its short form. So a title is worth parsing only if its words cover the key. A word is known here by
the sum of its letters' weights, which NumPy can add up for a whole column at once.
"""

import sys
from collections.abc import Iterator, Sequence
from itertools import accumulate
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from peer.catalogue import joined_cells
from tipoff.files.exports.spelling import SHORT_FORMS, spaced
from tipoff.files.tables import limits

# Titles that are worked on together. Their arrays fit in a processor's cache.
_BATCH = 2048
# Sums wrap around at this. Two words with one sum only cost a title that is parsed for nothing.
_SUMS = 2**16
# Letters have even weights, so these stand apart.
_SPACE, _UNSEEN = 1, _SUMS - 1
# Of a longer key, only so many letters need be covered. Each is one bit.
_COVERED = 32

Sums = NDArray[np.uint16]


class WordSums:
    """The words of one column."""

    def __init__(self, cells: Sequence[str]) -> None:
        self._weights = np.full(sys.maxunicode + 1, _UNSEEN, np.uint16)
        self._phrases: dict[str, str] = {}  # Characters such as "&", which are not within a word.
        # The sum of each word, and the place among them of each cell's first.
        self._batches: list[tuple[Sums, NDArray[np.intp]]] = []
        self._cut: list[int] = []  # So long that parsing may cut a word in two.
        for start in range(0, len(cells), _BATCH):
            self._add(start, joined_cells(cells, start, start + _BATCH))

    def covering(self, key: str) -> set[int]:
        """The cells whose words could make up the key, and a few others."""
        covers = np.zeros(_SUMS, np.uint32)
        for word_sum, letters in _parts_of(key):
            covers[word_sum % _SUMS] |= letters % 2**_COVERED
        whole, found = 2 ** min(len(key), _COVERED) - 1, set(self._cut)
        for number, (sums, firsts) in enumerate(self._batches):
            covered = np.bitwise_or.reduceat(covers.take(sums), firsts)
            found.update((number * _BATCH + np.flatnonzero(covered == whole)).tolist())
        return found

    def _add(self, start: int, text: str) -> None:
        codes, weights = self._weighed(f"\0{text}\0")
        spaces = np.flatnonzero(weights == _SPACE)
        totals = np.cumsum(weights, dtype=np.uint16).take(spaces)
        firsts = np.flatnonzero(codes.take(spaces) == 0)
        self._batches.append((np.diff(totals) - _SPACE, firsts[:-1]))
        self._cut += (start + np.flatnonzero(np.diff(spaces[firsts]) > limits.TITLE_CHARS)).tolist()

    def _weighed(self, text: str) -> tuple[NDArray[np.uint32], Sums]:
        """Each character's code and weight. It is folded when it is first seen."""
        for character, phrase in self._phrases.items():
            if character in text:  # This is far quicker than a `replace` that finds nothing.
                text = text.replace(character, phrase)
        codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")
        weights = self._weights.take(codes, mode="wrap")  # The mode that checks least.
        if weights.max() != _UNSEEN:
            return codes, weights
        for code in set(codes[weights == _UNSEEN].tolist()):
            folded = spaced(chr(code))
            if folded.isspace():
                self._weights[code] = _SPACE
            elif " " in folded:
                self._phrases[chr(code)] = folded
            else:
                self._weights[code] = _sum_of(folded) % _SUMS
        return self._weighed(text)


def _sum_of(word: str) -> int:
    return sum(2 * crc32(letter.encode()) for letter in word)


def _parts_of(key: str) -> Iterator[tuple[int, int]]:
    """The sum of each word that could be in the key, and a bit for each letter that it covers."""
    totals = list(accumulate(map(_sum_of, key), initial=0))
    for start in range(min(len(key), _COVERED)):
        for stop in range(start + 1, len(key) + 1):
            yield totals[stop] - totals[start], 2**stop - 2**start
        for word, short in SHORT_FORMS.items():
            if key.startswith(short, start):
                yield _sum_of(word), 2 ** (start + len(short)) - 2**start
        if key[start].isdecimal():  # Of "Part 2b", a key can have the 2 alone.
            yield _sum_of("part"), 2**start
