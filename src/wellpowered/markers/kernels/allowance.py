"""P-values that allow for what misleads a test: cells of uneven depth, and genes that a side has in few cells.

A score is a statistic over its standard deviation under shuffled labels. It is positive where the group is higher.
"""

from typing import NamedTuple

import numpy as np

from wellpowered.markers.kernels.laws import normal_pvalues

#: Mean counts of a gene in a cell of the shallower side, at which its law is worked out.
RATES = np.geomspace(1e-8, 15, 200)
#: Enough that the nearest point is within 0.5% of any fraction.
GRID_POINTS = 2048
#: Zeros say little about the rate of a gene that most cells show. Above this rate, the shift stays as it is there.
LARGEST_RATE = 0.9
#: Equal counts rank higher in the shallower cell, which can outweigh the zeros where cells have similar totals. If
#: those vary by 10% or more, the shallow side's AUC gains at most so much a unit of log depth, and so much in all.
REVERSE_SLOPE, MOST_REVERSE = 0.15, 0.02
#: The shift is only known so well, relative to its size. That matters with thousands of cells.
SHIFT_ERROR = 0.1
#: Student's p-value is doubted if it could be out by this factor, unless the t that is left is beyond doubt.
DOUBTED_FACTOR, BEYOND_DOUBT = 10, 6.0


class Law(NamedTuple):
    """That of the deeper side's score if only depth differs, for genes that a `fraction` of all the cells show."""

    fraction: np.ndarray
    shift: np.ndarray
    variance: np.ndarray
    #: The third cumulant over the variance, where that is positive.
    skew: np.ndarray


def depth_pvalues(
    score: np.ndarray, fraction: np.ndarray, cells: float, others: float, ratio: float, *, ranked: bool
) -> np.ndarray:
    """Those of one group's genes, under the null that only its depth differs, by this `ratio`.

    Deeper cells have fewer zeros, so they score higher even after normalising. A gene with Poisson counts gains most,
    one that is either off or very high gains nothing, and some lose a little. The null is every shift between those.
    """
    deep, shallow, lead = (cells, others, score) if ratio > 1 else (others, cells, -score)
    ratio = max(ratio, 1 / ratio)
    # Where zeros are few, the noisier values of the shallow side still lie at both ends of the ranks.
    outer = 6 / np.pi * np.arcsin(np.array([ratio, 1]) / (1 + ratio))
    noise = (deep * outer[0] + shallow * outer[1]) / (deep + shallow)
    reverse = ranked * min(REVERSE_SLOPE * np.log(ratio), MOST_REVERSE) * np.sqrt(12 / (1 / deep + 1 / shallow))
    reverse *= 27 / 4 * fraction**2 * (1 - fraction)  # This peaks at 1, for a gene in two thirds of the cells.
    backward = np.maximum(np.abs(score) - reverse, 0) / np.sqrt(1 + fraction * max(noise - 1, 0))
    pvalue = normal_pvalues(backward)

    rows, law = np.flatnonzero(lead > 0), _law(deep, shallow, ratio, noise, ranked=ranked)
    # Looking genes up on an even grid of logs is several times faster than interpolating each.
    step = np.log(deep + shallow) / (GRID_POINTS - 1)
    grid, nearest = np.exp(-step * np.arange(GRID_POINTS)), (0.5 - np.log(fraction[rows]) / step).astype(np.intp)
    shift, variance, skew = (np.interp(grid, law.fraction, each).take(nearest, mode="clip") for each in law[1:])
    excess = lead[rows] - shift
    # The tail of the Poisson law with this variance and skewness, by the root of its deviance.
    far = np.maximum(skew * excess / variance, 1e-4)
    root = excess / far * np.sqrt(2 * ((1 + far) * np.log1p(far) - far) / variance)
    upper, lower = normal_pvalues(root) / 2, normal_pvalues(backward[rows] + shift) / 2
    pvalue[rows] = np.minimum(np.where(root > 0, upper, 1 - upper) + lower, 1)
    return pvalue


def _law(deep: float, shallow: float, ratio: float, noise: float, *, ranked: bool) -> Law:
    """From the number of deep cells among those that show the gene, which has a noncentral hypergeometric law."""
    sizes, information = np.array([[deep], [shallow]]), deep * shallow / (deep + shallow)

    def shown_at(rates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        by_side = -np.expm1(-np.outer([ratio, 1], rates))
        return by_side, (sizes * by_side).sum(axis=0) / (deep + shallow)

    (in_deep, in_shallow), pooled = shown_at(np.minimum(RATES, LARGEST_RATE))
    if ranked:  # Where both cells of a pair have the gene, the shallow one tends to be higher, which takes some back.
        shift = (in_deep - in_shallow) * (1 - in_shallow) * np.sqrt(3 / (1 - (1 - pooled) ** 3))
    else:
        shift = (in_deep - in_shallow) / np.sqrt(pooled * (1 - pooled))

    by_side, pooled = shown_at(RATES)
    spreads = np.maximum(sizes * by_side * (1 - by_side), 1e-100)
    spread, shuffled = 1 / (1 / spreads).sum(axis=0), information * pooled * (1 - pooled)
    # Zeros settle the score of a rare gene, and count for less the more cells show it.
    variance = (1 - pooled) * spread / shuffled + pooled * noise
    skew = (1 - pooled) / np.sqrt(shuffled) * np.subtract(*((1 - 2 * by_side) * (spread / spreads) ** 2))
    shift *= np.sqrt(information)
    return Law(pooled, shift, np.maximum(variance, 1) + (SHIFT_ERROR * shift) ** 2, np.maximum(skew, 0))


def is_from_few_cells(t: np.ndarray, fewest: np.ndarray) -> np.ndarray:
    """Where Student's p-value may be far too small, as a side has the gene in only `fewest` cells.

    A side with k such cells understates its variance by about 1 + |t| / sqrt(k) when it lacks some by chance.
    """
    squared = np.minimum(t * t, 1e50)
    cautious = squared / (1 + np.sqrt(squared / (fewest + 1e-100)))
    return (cautious < BEYOND_DOUBT**2) & (squared - cautious > 2 * np.log(DOUBTED_FACTOR))
