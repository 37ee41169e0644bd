"""Genes in bins of like abundance, for curves that follow abundance."""

from copy import copy
from itertools import pairwise

import numpy as np

GENES_IN_BIN, MOST_BINS = 500, 16
#: A bin that spans more than this in log abundance is halved, while each half keeps enough genes.
WIDEST_BIN, FEWEST_IN_BIN = 1.0, 30


class Bins:
    """From weak genes to strong. Ties share a bin.

    In a small or sparse table the strong genes are few. They get bins of their own, or would pass for weak ones.
    """

    def __init__(self, abundance: np.ndarray) -> None:
        #: Rounding keeps the order from following the last digits of sums.
        self.order = np.argsort(abundance.round(9))
        self._abundance, self._ordered = abundance, abundance[self.order]
        #: The median abundance.
        self.middle = (self._ordered[(len(abundance) - 1) // 2] + self._ordered[len(abundance) // 2]) / 2
        self._bin(self.order)

    def _bin(self, members: np.ndarray) -> None:
        self._members, self._starts = members, np.array(_starts(self._abundance[members].round(9)))
        self.sizes = np.diff(self._starts, append=len(members))
        self.places = self.means(self._abundance)

    def among(self, chosen: np.ndarray) -> "Bins":
        """Bins of only the genes in a mask. They still take values for all genes, and give curves for all."""
        if chosen.all():
            return self
        bins = copy(self)
        bins._bin(self.order[chosen[self.order]])
        return bins

    def means(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values[self._members], self._starts) / self.sizes

    def medians(self, values: np.ndarray) -> np.ndarray:
        ordered = values[self._members]
        for start, size in zip(self._starts.tolist(), self.sizes.tolist(), strict=True):
            ordered[start : start + size].sort()
        return (ordered[self._starts + (self.sizes - 1) // 2] + ordered[self._starts + self.sizes // 2]) / 2

    def curve(self, by_bin: np.ndarray) -> np.ndarray:
        """The line through the bins' values, at each gene."""
        values = np.empty(len(self.order))
        values[self.order] = np.interp(self._ordered, self.places, by_bin)  # Several times quicker in order.
        return values

    def smooth(self, values: np.ndarray) -> np.ndarray:
        return self.curve(self.means(values))


def _starts(ordered: np.ndarray) -> list[int]:
    def halved(start: int, end: int) -> list[int]:
        if ordered[end - 1] - ordered[start] <= WIDEST_BIN:
            return [start]
        middle = int(ordered.searchsorted(ordered[(start + end) // 2]))
        if min(middle - start, end - middle) < FEWEST_IN_BIN:
            return [start]
        return halved(start, middle) + halved(middle, end)

    count = min(max(len(ordered) // GENES_IN_BIN, 1), MOST_BINS)
    even = sorted(set(ordered.searchsorted(ordered[np.arange(count) * len(ordered) // count]).tolist()))
    return [start for edges in pairwise([*even, len(ordered)]) for start in halved(*edges)]
