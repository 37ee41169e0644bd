"""Two-sided p-values from the normal law and from Student's."""

import math

import numpy as np

from wellpowered.core.jit import kernel
from wellpowered.stats.tails import normal_tails, student_tails


@kernel(fastmath={"contract"})
def normal_test(excess: np.ndarray, variance: np.ndarray, stat: np.ndarray, pvalue: np.ndarray) -> None:
    for row in range(stat.size):
        stat[row] = excess[row] / math.sqrt(variance[row]) if excess[row] != 0.0 else 0.0
    for row in range(stat.size):
        pvalue[row] = normal_tails(stat[row])


@kernel(fastmath={"contract"})
def student_test(stat: np.ndarray, freedom: np.ndarray) -> None:
    """Replace the degrees of freedom with p-values."""
    for row in range(stat.size):
        freedom[row] = student_tails(stat[row], freedom[row])


def normal_pvalues(score: np.ndarray) -> np.ndarray:
    pvalue = np.empty(score.size)
    normal_test(score, np.ones(score.size), np.empty(score.size), pvalue)
    return pvalue
