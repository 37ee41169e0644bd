"""Hidden factors from the residuals, and how far each runs along the terms of a design.

Residuals show only the part of a factor that lies outside the design. The rest shows in the genes' estimated effects,
which follow their loadings on the factor. Real effects are taken to be the exceptions, so that slope is found by robust
regression.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from wellpowered.stats.least_squares import basis, estimator, residuals, squares

MOST_FACTORS = 20
#: A factor must stand this far above the largest component that noise would give.
ABOVE_NOISE = 1.1
#: Each factor costs a degree of freedom. Weak ones may take this share of them, and only strong ones up to half.
SHARE_OF_DF, STRONG = 0.3, 5.0
#: A gene's noise is known from few samples, so this share of the mean is added to it.
STEADYING = 0.5
#: A factor that follows a term more closely than chance allows at this level is taken to be that term's own effect.
BY_CHANCE = 1e-4
#: In robust sds. It is half of Tukey's usual reach: genes are plenty, so precision counts for less than resistance.
BIWEIGHT_REACH = 2.3
MAD_TO_SD, ROUNDS = 1.4826, 8


class Factors(NamedTuple):
    #: (samples, factors).
    scores: np.ndarray
    #: How many more were found, and left out for following the design too closely.
    confounded: int


def find_factors(values: np.ndarray, matrix: np.ndarray, count: int | None = None) -> Factors:
    """`count` factors, or as many as stand out from noise.

    Values are genes by samples, scaled to about equal noise. The first column of `matrix` is the genes' own level.
    """
    known = basis(matrix)
    left, df = residuals(values, known), len(matrix) - known.shape[1]
    strengths, directions = np.linalg.eigh(left.T @ left)
    strengths, directions = strengths[::-1][:df], directions[:, ::-1]
    count = _count(strengths, len(values)) if count is None else count
    if not count:
        return Factors(np.empty((len(matrix), 0)), 0)
    directions, readers = directions[:, :count], estimator(matrix)
    loadings, lengths = left @ directions, np.linalg.norm(readers, axis=0)
    unexplained = np.maximum(squares(left) - squares(loadings), 0)
    noise = np.sqrt(unexplained + STEADYING * unexplained.mean() + 1e-12)
    effects = values @ readers / lengths
    slopes = np.zeros((matrix.shape[1], count))
    for term in range(1, matrix.shape[1]):
        slopes[term] = _robust_slopes(loadings / noise[:, None], effects[:, term] / noise)
    # Were samples dealt out at random, each slope times sqrt(df) would follow Student's law.
    limit = -special.stdtrit(df, BY_CHANCE / 2) / np.sqrt(df)
    is_kept = (np.abs(slopes) <= limit).all(axis=0)
    scores = directions + matrix @ (slopes * lengths[:, None])
    return Factors(scores[:, is_kept], int((~is_kept).sum()))


def _count(strengths: np.ndarray, genes: int) -> int:
    df = len(strengths)
    edge = ABOVE_NOISE * (1 + np.sqrt(df / genes)) ** 2
    later = np.cumsum(strengths[::-1])[::-1] / np.arange(df, 0, -1)
    ratios = strengths[:-1] / np.maximum(edge * later[1:], 1e-300)
    clear, strong = (int(np.argmin(np.append(ratios > level, False))) for level in (1, STRONG))
    return min(max(min(clear, round(SHARE_OF_DF * df)), min(strong, df // 2)), MOST_FACTORS)


def _robust_slopes(loadings: np.ndarray, effects: np.ndarray) -> np.ndarray:
    """Tukey's biweight, from slopes of zero: effects that only a few genes have are outliers from the start.

    A real effect along a factor lies in the genes with the largest loadings, so those get no more say than others.
    """
    slopes, most = np.zeros(loadings.shape[1]), np.median(np.abs(loadings), axis=0) / 2
    says = loadings.clip(-most, most).T
    for _ in range(ROUNDS):
        errors = effects - loadings @ slopes
        reach = BIWEIGHT_REACH * MAD_TO_SD * np.median(np.abs(errors)) + 1e-12
        weighted = says * np.maximum(1 - (errors / reach) ** 2, 0) ** 2
        slopes = np.linalg.lstsq(weighted @ loadings, weighted @ effects, rcond=None)[0]
    return slopes
