"""Genes in bins of like abundance, for curves that follow abundance."""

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
        self._order = np.argsort(abundance)
        self._ordered = abundance[self._order]
        self._starts = np.array(_starts(self._ordered.round(9)))
        self.sizes = np.diff(self._starts, append=len(abundance))
        self.places = self.means(abundance)

    def means(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values[self._order], self._starts) / self.sizes

    def medians(self, values: np.ndarray) -> np.ndarray:
        ordered = values[self._order]
        for start, size in zip(self._starts.tolist(), self.sizes.tolist(), strict=True):
            ordered[start : start + size].sort()
        return (ordered[self._starts + (self.sizes - 1) // 2] + ordered[self._starts + self.sizes // 2]) / 2

    def curve(self, by_bin: np.ndarray, at: np.ndarray | None = None) -> np.ndarray:
        """The line through the bins' values, at the binned genes or at other abundances."""
        if at is not None:
            return np.interp(at, self.places, by_bin)
        values = np.empty(len(self._order))
        values[self._order] = np.interp(self._ordered, self.places, by_bin)  # Several times quicker in order.
        return values

    def smooth(self, values: np.ndarray, at: np.ndarray | None = None) -> np.ndarray:
        return self.curve(self.means(values), at)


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
