"""The default test of a contrast or of a reduced model, with its fold changes and intervals."""

from functools import partial

import numpy as np
from scipy import special

from wellpowered.core.threads import serial_blas
from wellpowered.de.engines.calibrated.adjustment import weighted_padj
from wellpowered.de.engines.calibrated.centring import recentred
from wellpowered.de.engines.calibrated.hidden import quality_without_factors
from wellpowered.de.engines.calibrated.leaning import lean_by_dealing, lean_of_contrast
from wellpowered.de.engines.calibrated.linear import Linearisation, pilot_genes
from wellpowered.de.engines.calibrated.lone import allowing_for_outliers
from wellpowered.de.engines.calibrated.means import Means, over_blocks
from wellpowered.de.engines.calibrated.mixed import mixed_effect, mixed_joint
from wellpowered.de.engines.calibrated.scores import Score, allowing_for_skew, contrast_score, joint_score
from wellpowered.de.engines.tested import (
    LOG2,
    Question,
    Tested,
    absences,
    against_threshold,
    as_flags,
    reads_in,
    without,
)
from wellpowered.stats.least_squares import estimator, squares
from wellpowered.stats.multitest import benjamini_hochberg

CONFIDENCE = 0.95
#: A log2 fold change between groups, or over the range of a slope, goes past this only as far as its interval does.
LARGEST_UNVOUCHED = 10.0
#: Under this change in any log mean, the values are as good as straight.
STRAIGHT = 0.05
#: Scatter with dispersion d flattens values that level off by 1 / (1 + d / 5), as holds for gamma laws up to d = 3.
FLATTENING, MOST_FLATTENING = 0.2, 3.0
#: Hidden factors are known only roughly, so this share of the variance that they explain in a gene stays in its error.
FACTOR_LEFT_OVER = 0.02
#: Real effects raise the median F statistic too: this much of a rise is put down to them.
FROM_REAL_EFFECTS = 1.8
#: Estimation adds at most this over the residual degrees of freedom. Any more is real effects again.
INFLATION_BY_DF = 6.0
#: The tails of Student's law cost about as much as this many samples do in the fit.
TAIL_COST = 8


@serial_blas()
def test_contrast(
    fit: Means,
    question: Question,
    *,
    subjects: np.ndarray | None = None,
    excluded: np.ndarray | None = None,
    hidden: int = 0,
    threads: int | None = 1,
) -> Tested:
    """`subjects` get a random intercept each, and the genes in the mask `excluded` no p-value.

    The last `hidden` columns of the design are estimated factors. Nothing is checked.
    """
    reader, null = estimator(fit.matrix) @ question.weights, without(fit.matrix, question.weights)
    base_mean, tilt = np.nan_to_num(fit.spread(fit.base_mean)), np.zeros(len(reader))
    if question.may_recentre:
        fit, tilt = recentred(fit, null if question.reduced is None else question.reduced, threads)
    how = _linearised(fit, null, hidden, threads)
    if subjects is None:
        score = contrast_score(how, reader)
    else:
        effect, noiseless = mixed_effect(how, question.weights, subjects)
        score = Score(*effect, noiseless)
    plain_error = score.error  # Unlike the allowances below, it knows nothing of the gene's estimate.
    if subjects is None:
        score = allowing_for_skew(how, reader, score)
    if hidden:
        loadings = fit.coefficients[:, -hidden:]
        leak = 1 + FACTOR_LEFT_OVER * squares(loadings) * (reader @ reader) / plain_error**2
        stat = (score.estimate / score.error) ** 2 / leak
        score = score._replace(error=score.error * np.sqrt(leak * _inflation(fit, stat, 1, score.df)))
    change = fit.coefficients @ question.weights
    reach = 1.0 if question.groups else _reach(fit.matrix, question.weights)
    gain = _gain(how, change, score.noiseless, reach)
    centre, tested_error = score.estimate / gain / LOG2, score.error / gain / LOG2
    counting_error, reads = _from_counts(how, reader, question.groups)
    absent, all_absent = absences(reads)
    error = np.maximum(tested_error, counting_error / LOG2)
    if subjects is None:
        lean = _lean(how, reader, question.groups, reads)
        change = (change - lean) / LOG2
    else:  # Patients with a missing visit would sway a ratio of means, but not the mixed model's estimate.
        change = centre.copy()
    change[all_absent] = centre[all_absent] = 0.0
    lower, upper = _interval(centre, tested_error, error, score.df)
    limit = LARGEST_UNVOUCHED / reach
    change = np.clip(change, np.minimum(upper, -limit), np.maximum(lower, limit))

    if question.reduced is None:
        stat, pvalue = _t_test(centre, error if question.lfc_threshold else tested_error, score.df, question, threads)
        if question.alternative != "lessAbs":
            pvalue = allowing_for_outliers(how, pvalue, (centre / tested_error) ** 2, score.df)
    else:
        whole = _linearised(fit, question.reduced, hidden, threads)
        if subjects is None:
            stat, df = joint_score(whole, question.reduced)
        else:
            stat, df = mixed_joint(whole, question.reduced, subjects)
        terms = fit.matrix.shape[1] - question.reduced.shape[1]
        if hidden:
            stat = stat / leak / _inflation(fit, stat / leak, terms, df)
        pvalue = allowing_for_outliers(whole, special.fdtrc(terms, df, stat), stat, df)
    pvalue = fit.spread(pvalue)
    marks = {"all zero": base_mean == 0}
    if excluded is not None:
        pvalue[excluded], marks["count outlier"] = np.nan, excluded
    if question.independent_filtering:
        padj = fit.spread(weighted_padj(pvalue[fit.genes], plain_error * reach, score.df))
    else:
        padj = benjamini_hochberg(pvalue)
    marks |= {
        "absent from one group": fit.spread(absent),
        "absent from all groups compared": fit.spread(all_absent),
    }
    return Tested(
        base_mean=base_mean,
        log2_fold_change=fit.spread(change),
        standard_error=fit.spread(error),
        stat=fit.spread(stat),
        pvalue=pvalue,
        padj=padj,
        dispersion=fit.spread(fit.dispersions),
        flags=as_flags(marks),
        filter_threshold=0.0,
        interval=(fit.spread(np.minimum(lower, change)), fit.spread(np.maximum(upper, change))),
        shift=float(-tilt @ reader / LOG2),
    )


def _linearised(fit: Means, null: np.ndarray, hidden: int, threads: int | None) -> Linearisation:
    return Linearisation(fit, null, quality_without_factors(fit, null, hidden, threads) if hidden else None, threads)


def _t_test(
    centre: np.ndarray, error: np.ndarray, df: np.ndarray, question: Question, threads: int | None
) -> list[np.ndarray]:
    """The statistics and p-values."""

    def work(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        law = partial(special.stdtr, df[rows])
        return against_threshold(centre[rows], error[rows], question.lfc_threshold, question.alternative, law)

    return over_blocks(work, (len(centre), TAIL_COST), threads)


def _reach(matrix: np.ndarray, weights: np.ndarray) -> float:
    """The range of log means that one unit of the contrast makes: 1 between groups, and a slope's range of values."""
    return float(np.ptp(matrix @ weights) / (weights @ weights)) or 1.0


def _inflation(fit: Means, stat: np.ndarray, terms: int, df: np.ndarray) -> float:
    """What variances lack because hidden factors were estimated, judged by the median F statistic.

    The factors were chosen to fit the residuals, so they leave less noise in those than in the contrast.
    """
    rows = pilot_genes(fit)
    excess = np.median(stat[rows]) / special.fdtri(terms, np.median(df[rows]), 0.5)
    return float(np.clip(excess / FROM_REAL_EFFECTS, 1, 1 + INFLATION_BY_DF / np.subtract(*fit.matrix.shape)))


def _gain(how: Linearisation, change: np.ndarray, noiseless: np.ndarray, reach: float) -> np.ndarray:
    """How far the values move for each unit of the log fold change. A unit moves log means over `reach`."""
    is_bent = (np.abs(change) * reach > STRAIGHT) & (noiseless * change > 0)
    secant = np.divide(noiseless, change, out=np.ones(len(change)), where=is_bent)
    return np.clip(secant, 0.02, 5) / (
        1 + how.levelling * FLATTENING * np.minimum(how.fit.dispersions, MOST_FLATTENING)
    )


def _from_counts(how: Linearisation, reader: np.ndarray, groups: tuple[np.ndarray, ...]) -> list[np.ndarray]:
    """The standard error that Poisson counts would have, which is large where one side has next to none; `reads_in`."""
    fit = how.fit

    def work(rows: slice) -> tuple[np.ndarray, ...]:
        variance = how.full.variance(reader, fit.fitted(rows) * fit.factors_of(rows) + 1e-6)
        return np.sqrt(np.abs(variance)), reads_in(fit.counts[fit.genes[rows]], groups)

    return over_blocks(work, fit.shape, how.threads)


def _lean(how: Linearisation, reader: np.ndarray, groups: tuple[np.ndarray, ...], reads: np.ndarray) -> np.ndarray:
    fit = how.fit
    if groups:
        return lean_of_contrast(reads, groups, reader, fit.factors, how.full.leverage)
    return lean_by_dealing(np.einsum("ij->i", fit.counts)[fit.genes], reader, fit.factors, how.full)


def _interval(
    centre: np.ndarray, tested_error: np.ndarray, error: np.ndarray, df: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """It leaves out zero just where the test rejects it, though `error` may be larger than the test's own."""
    knots = np.linspace(1 / df.max(), 1 / df.min(), 64)  # The quantile is smooth in 1 / df, and slow to compute.
    quantile = np.interp(1 / df, knots, special.stdtrit(1 / knots, (1 + CONFIDENCE) / 2))
    size = np.abs(centre)
    tested, near, far = size - quantile * tested_error, size - quantile * error, size + quantile * error
    near = np.where(tested > 0, np.maximum(near, tested / 2), near)
    return np.where(centre < 0, -far, near), np.where(centre < 0, -near, far)
