"""Rank-normalised split R-hat and bulk and tail ESS (Vehtari et al. 2021), for many parameters at once."""

import math
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from wellpowered.core.jit import VECTORISE, kernel
from wellpowered.core.threads import blocks, thread_map

MOST_RHAT = 1.01


def diagnose(draws: np.ndarray, threads: int | None = 1) -> np.ndarray:
    """Rows of bulk ESS, tail ESS and R-hat, for draws of shape (chain, draw, parameter)."""
    chains, length, count = draws.shape
    half = length // 2
    scores = _normal_scores(2 * chains * half)
    table = np.empty((3, count))

    def fill(block: slice) -> None:
        halves = np.concatenate([draws[:, :half, block], draws[:, length - half :, block]])
        values = np.ascontiguousarray(halves.reshape(2 * chains * half, -1).T)
        order, size = np.argsort(values), values.shape[1]
        ranks = [int(0.05 * (size - 1)), int(0.95 * (size - 1)), size // 2 - 1, size // 2]
        low, high, *middle = np.take_along_axis(values, order[:, ranks], axis=1).T[..., None]
        # Normal scores of the values and of their distances from the median, and whether they are in either tail.
        series, found = np.empty((4, *values.shape)), np.empty((4, len(values), 2))
        _score(values, order, scores, series[0])
        distances = np.abs(values - 0.5 * (middle[0] + middle[1]))
        _fold(distances, order, folded_order := np.empty_like(order))
        _score(distances, folded_order, scores, series[1])
        series[2], series[3] = values <= low, values <= high
        for index, each in enumerate(series):
            _mixing(each.reshape(len(values), 2 * chains, half), 1 if index == 1 else half, found[index])
        ess, rhat = found.transpose(2, 0, 1)
        table[:, block] = ess[0], np.minimum(ess[2], ess[3]), np.maximum(rhat[0], rhat[1])

    thread_map(fill, blocks(count, max(2**16 // (chains * length), 1)), threads)
    return table


@lru_cache(maxsize=4)
def _normal_scores(count: int) -> np.ndarray:
    """The scores of ranks 1, 1.5, 2 and so on; ties share their mean rank."""
    return ndtri((np.arange(2, 2 * count + 1) / 2 - 3 / 8) / (count + 1 / 4))


@kernel
def _score(values: np.ndarray, order: np.ndarray, scores: np.ndarray, out: np.ndarray) -> None:
    size = order.shape[1]
    for row in range(order.shape[0]):
        first = 0
        for last in range(size):
            if last == size - 1 or values[row, order[row, last + 1]] != values[row, order[row, last]]:
                for tied in range(first, last + 1):
                    out[row, order[row, tied]] = scores[first + last]
                first = last + 1


@kernel
def _fold(distances: np.ndarray, order: np.ndarray, out: np.ndarray) -> None:
    """Sort distances from the median by walking outwards from it, along the `order` of the values."""
    size = order.shape[1]
    for row in range(order.shape[0]):
        left, right = size // 2 - 1, size // 2
        for index in range(size):
            if right == size or (left >= 0 and distances[row, order[row, left]] <= distances[row, order[row, right]]):
                out[row, index] = order[row, left]
                left -= 1
            else:
                out[row, index] = order[row, right]
                right += 1


@kernel(fastmath=VECTORISE)
def _mixing(series: np.ndarray, lags: int, out: np.ndarray) -> None:
    """Rows of ESS, by Geyer's initial monotone sequence of up to `lags`, and R-hat. Centres (row, chain, draw)."""
    rows, chains, length = series.shape
    for row in range(rows):
        total = squares = within = pooled = even = 0.0
        for chain in range(chains):
            mean = 0.0
            for index in range(length):
                mean += series[row, chain, index]
            mean /= length
            for index in range(length):
                series[row, chain, index] -= mean
            total += mean
            squares += mean * mean
        time, smallest = -1.0, math.inf
        for lag in range(lags):
            covariance = 0.0
            for chain in range(chains):
                late = series[row, chain, lag:]
                for index in range(late.size):
                    covariance += series[row, chain, index] * late[index]
            covariance /= chains * length
            if lag == 0:
                within = covariance * length / (length - 1)
                pooled = covariance + (squares - total * total / chains) / (chains - 1)
            correlation = 1.0 - (within - covariance) / pooled if lag else 1.0
            if lag % 2 == 0:
                even = correlation
            elif not even + correlation > 0.0 or lag + 3 >= length:
                time += even if even > 0.0 else 0.0
                break
            else:
                smallest = even + correlation if even + correlation < smallest else smallest
                time += 2.0 * smallest
        least = 1.0 / math.log10(chains * length)
        out[row, 0] = chains * length / (time if time > least else least) if pooled > 0.0 else math.nan
        out[row, 1] = math.sqrt(pooled / within)
