"""What all tests of genes share: their names, their hypotheses and their answer. None of it needs Numba."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

LOG2 = math.log(2)
DEFAULT = "calibrated"
TEST_NAMES = {
    DEFAULT: "the calibrated test",
    "wald": "the Wald test",
    "lrt": "the likelihood-ratio test",
    "ql": "the quasi-likelihood F-test",
}
TESTS = tuple(TEST_NAMES)
ALTERNATIVES = ("greaterAbs", "greaterAbs2014", "lessAbs", "greater", "less")
#: The forms of DESeq2's trend of dispersion with the mean.
TRENDS = ("parametric", "local", "mean")
STATUSES = (
    "all zero",
    "count outlier",
    "not converged",
    "low mean",
    "absent from one group",
    "absent from all groups compared",
    "outlier replaced",
    "unstable",
)
SMALLEST_SCALE, LARGEST_SCALE = 1e-3, 1.0


class Question(NamedTuple):
    #: On the coefficients.
    weights: np.ndarray
    #: A nested model matrix. The test is then of all that it lacks, and the weights only give the fold change.
    reduced: np.ndarray | None = None
    #: Masks of the samples on each side, if the contrast has sides.
    groups: tuple[np.ndarray, ...] = ()
    lfc_threshold: float = 0.0
    alternative: str = "greaterAbs"
    alpha: float = 0.1
    independent_filtering: bool = True
    #: Whether the size factors came from the ratios of all genes, so that the default test may recentre them.
    may_recentre: bool = False


class Tested(NamedTuple):
    """A row for every gene."""

    base_mean: np.ndarray
    log2_fold_change: np.ndarray
    standard_error: np.ndarray
    stat: np.ndarray
    pvalue: np.ndarray
    padj: np.ndarray
    dispersion: np.ndarray
    #: Bit k is set where STATUSES[k] holds.
    flags: np.ndarray
    filter_threshold: float
    #: The ends of the 95% interval of the log2 fold change, from the default test alone.
    interval: tuple[np.ndarray, np.ndarray] | None = None
    #: What recentring added to every log2 fold change.
    shift: float = 0.0

    def status(self) -> np.ndarray:
        words = np.empty(1 << len(STATUSES), object)
        for flags in np.flatnonzero(np.bincount(self.flags)):
            words[flags] = "; ".join(word for bit, word in enumerate(STATUSES) if flags >> bit & 1) or "ok"
        return words[self.flags]


def as_flags(marks: Mapping[str, np.ndarray]) -> np.ndarray:
    """From a mask for each of some statuses."""
    bits = np.array([mark.view(np.uint8) << STATUSES.index(name) for name, mark in marks.items()])
    return np.bitwise_or.reduce(bits)


def reads_in(counts: np.ndarray, groups: tuple[np.ndarray, ...]) -> np.ndarray:
    """Each gene's sum in each of `groups`, as (genes, groups)."""
    return counts @ np.array(groups, np.float64).T if groups else np.empty((len(counts), 0))


def absences(reads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From `reads_in`: the genes that some but not all of the groups lack, and those that all of them lack."""
    lacking = np.einsum("ij->i", reads == 0, dtype=np.intp)
    return (lacking > 0) & (lacking < reads.shape[1]), (lacking > 0) & (lacking == reads.shape[1])


def isolate(matrix: np.ndarray, contrast: np.ndarray) -> tuple[np.ndarray, int]:
    """A matrix for the same model in which the contrast is one coefficient, and which one."""
    candidates = np.flatnonzero(np.abs(contrast) >= 0.5 * np.abs(contrast).max())
    pivot = int(candidates[np.count_nonzero(matrix[:, candidates], axis=0).argmin()])
    column = matrix[:, pivot] / contrast[pivot]
    changed = matrix - np.outer(column, contrast)
    changed[:, pivot] = column
    return changed, pivot


def without(matrix: np.ndarray, contrast: np.ndarray) -> np.ndarray:
    """The model in which the contrast is zero."""
    return np.delete(*isolate(matrix, contrast), axis=1)


def against_threshold(
    effect: np.ndarray, error: np.ndarray, threshold: float, alternative: str, cdf: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The statistic and p-value against a null hypothesis that reaches to the threshold. `cdf` is the error's law."""
    size = np.abs(effect)
    if alternative == "greaterAbs":
        near = cdf((threshold - size) / error)
        return effect / error, np.minimum(near + (cdf((-threshold - size) / error) if threshold else near), 1)
    beyond = {"greaterAbs2014": size - threshold, "lessAbs": threshold - size, "greater": effect - threshold}
    z = beyond.get(alternative, -effect - threshold) / error
    sign = np.sign(effect) if alternative == "greaterAbs2014" else -1 if alternative == "less" else 1
    tails = 2 if alternative == "greaterAbs2014" else 1
    return sign * np.maximum(z, 0) + 0.0, np.minimum(tails * cdf(-z), 1)


def spread_out(values: np.ndarray, genes: np.ndarray, total: int) -> np.ndarray:
    """An array for all genes, with NaN or zero for those not in `genes`."""
    full = np.full((total, *values.shape[1:]), np.nan if values.dtype.kind == "f" else 0, values.dtype)
    full[genes] = values
    return full


def prior_scale(effects: np.ndarray, errors: np.ndarray) -> float:
    """The sd of the true effects by Efron and Morris's (1973) weighted moments, within the bounds of the scale."""
    use = errors > 0
    squares, noise = effects[use] ** 2, errors[use] ** 2
    low, high = math.log(SMALLEST_SCALE), math.log(LARGEST_SCALE)
    for _ in range(20):
        middle = (low + high) / 2
        precision = 1 / (math.exp(2 * middle) + noise)
        is_small = ((squares * precision - 1) * precision).sum() > 0
        low, high = (middle, high) if is_small else (low, middle)
    return math.exp((low + high) / 2)
