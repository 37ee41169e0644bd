"""The default test of a contrast or of a reduced model, with its fold changes and intervals."""

from typing import NamedTuple

import numpy as np
from scipy import special

from wellpowered.core.threads import serial_blas
from wellpowered.de.engines.calibrated.adjustment import weighted_padj
from wellpowered.de.engines.calibrated.centring import recentred
from wellpowered.de.engines.calibrated.hidden import quality_without_factors
from wellpowered.de.engines.calibrated.linear import Linearisation, pilot_genes
from wellpowered.de.engines.calibrated.means import Means, over_blocks
from wellpowered.de.engines.calibrated.mixed import mixed_effect, mixed_joint
from wellpowered.de.engines.calibrated.variances import Spread, moderate, spread_of
from wellpowered.de.engines.tested import LOG2, Question, Tested, absences, against_threshold, as_flags, without
from wellpowered.stats.least_squares import basis, estimator, squares
from wellpowered.stats.multitest import benjamini_hochberg

CONFIDENCE = 0.95
#: A log2 fold change between groups, or over the range of a slope, goes past this only as far as its interval does.
LARGEST_UNVOUCHED = 10.0
#: Under this change in any log mean, the values are as good as straight.
STRAIGHT = 0.05
#: Scatter with dispersion d flattens the mean of the values by 1 / (1 + d / 5), as holds for gamma laws up to d = 3.
FLATTENING, MOST_FLATTENING = 0.2, 3.0
#: Hidden factors are known only roughly, so this share of the variance that they explain in a gene stays in its error.
FACTOR_LEFT_OVER = 0.02
#: Real effects raise the median F statistic too: this much of a rise is put down to them.
FROM_REAL_EFFECTS = 1.8
#: Estimation adds at most this over the residual degrees of freedom. Any more is real effects again.
INFLATION_BY_DF = 6.0
#: Few samples understate a skewness, and the far tail belongs to the most skewed genes. Set on real 3 v 9 studies.
SKEW_MARGIN, FAR_TAIL = 2.5, 5.0


class Score(NamedTuple):
    """A contrast on the scale of the values, by gene."""

    estimate: np.ndarray
    error: np.ndarray
    df: np.ndarray
    #: What the estimate would be if each count were just its fitted mean.
    noiseless: np.ndarray


class Joint(NamedTuple):
    stat: np.ndarray
    df: np.ndarray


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
    reader, null, plain = estimator(fit.matrix) @ question.weights, without(fit.matrix, question.weights), fit
    if question.may_recentre:
        fit = recentred(fit, null if question.reduced is None else question.reduced)
    quality = quality_without_factors(fit, question.weights, hidden) if hidden else None
    how = Linearisation(fit, null, quality)
    if subjects is None:
        score = _score(how, reader, threads)
    else:
        effect, noiseless = mixed_effect(how, question.weights, subjects, threads)
        score = Score(*effect, noiseless)
    plain_error = score.error  # Unlike the allowances below, it knows nothing of the gene's estimate.
    if subjects is None:
        score = score._replace(error=score.error * _tail_allowance(how, reader, score.estimate / score.error))
    if hidden:
        loadings = fit.coefficients[:, -hidden:]
        leak = 1 + FACTOR_LEFT_OVER * squares(loadings) * (reader @ reader) / plain_error**2
        stat = (score.estimate / score.error) ** 2 / leak
        score = score._replace(error=score.error * np.sqrt(leak * _inflation(fit, stat, 1, score.df)))
    change = fit.coefficients @ question.weights
    reach = 1.0 if question.groups else _reach(fit.matrix, question.weights)
    gain = _gain(fit, change, score.noiseless, reach)
    centre, tested_error = score.estimate / gain / LOG2, score.error / gain / LOG2
    error = np.maximum(tested_error, _counting_error(how, reader, threads) / LOG2)
    # Patients with a missing visit would sway a ratio of means, but not the mixed model's estimate.
    change = change / LOG2 if subjects is None else centre.copy()
    absent, all_absent = (each[fit.genes] for each in absences(fit.counts, question.groups))
    change[all_absent] = centre[all_absent] = 0.0
    lower, upper = _interval(centre, tested_error, error, score.df)
    limit = LARGEST_UNVOUCHED / reach
    change = np.clip(change, np.minimum(upper, -limit), np.maximum(lower, limit))

    if question.reduced is None:
        threshold, used = question.lfc_threshold, error if question.lfc_threshold else tested_error
        stat, pvalue = against_threshold(
            centre, used, threshold, question.alternative, lambda t: special.stdtr(score.df, t)
        )
    else:
        stat, df = _joint(Linearisation(fit, question.reduced), question.reduced, subjects, threads)
        terms = fit.matrix.shape[1] - question.reduced.shape[1]
        if hidden:
            stat = stat / leak / _inflation(fit, stat / leak, terms, df)
        pvalue = special.fdtrc(terms, df, stat)
    base_mean, pvalue = np.nan_to_num(fit.spread(fit.base_mean)), fit.spread(pvalue)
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
        shift=float((fit.coefficients[0] - plain.coefficients[0]) @ question.weights / LOG2),
    )


def _reach(matrix: np.ndarray, weights: np.ndarray) -> float:
    """The range of log means that one unit of the contrast makes: 1 between groups, and a slope's range of values."""
    return float(np.ptp(matrix @ weights) / (weights @ weights)) or 1.0


def _score(how: Linearisation, reader: np.ndarray, threads: int | None) -> Score:
    """`values @ reader` is the contrast, for values that the model fits exactly."""

    def work(rows: slice) -> tuple[np.ndarray, ...]:
        block = how.block(rows)
        fitted = how.full.fitted(block.errors, block.weights)
        squared = block.weights * (block.errors - fitted) ** 2
        # Each sample's share in the estimate, over its weight.
        shares = how.full.solve(np.broadcast_to(reader, fitted.shape), block.weights)
        pulls = shares * block.weights
        noiseless = np.einsum("ij,ij->i", pulls, block.noiseless)
        return fitted @ reader, shares @ reader, noiseless, *spread_of(how, block, squared, pulls * shares)

    estimate, variance, noiseless, *spread = over_blocks(work, how.fit.shape, threads)
    moderated = moderate(how, Spread(*spread))
    return Score(estimate, np.sqrt(variance * moderated.variances), moderated.df, noiseless)


def _tail_allowance(how: Linearisation, reader: np.ndarray, stat: np.ndarray) -> np.ndarray | float:
    """A factor on the errors. Where one side has few samples, skewed values give the statistic one long tail.

    By Cornish and Fisher, a skewness k stretches the quantile t by k t / 6. The short tail is left as it is.
    """
    lopsided = (reader**3).sum() / (reader @ reader) ** 1.5
    if abs(lopsided) < 1e-6:
        return 1.0
    skewness = SKEW_MARGIN * lopsided * how.skewness()
    return 1 + np.maximum(skewness * stat.clip(-FAR_TAIL, FAR_TAIL) / 6, 0)


def _joint(how: Linearisation, reduced: np.ndarray, subjects: np.ndarray | None, threads: int | None) -> Joint:
    if subjects is not None:
        return Joint(*mixed_joint(how, reduced, subjects, threads))
    terms = how.full.rank - how.null.rank
    if terms == 1:
        score = _score(how, basis(reduced, how.fit.matrix)[:, -1], threads)
        return Joint((score.estimate / score.error) ** 2, score.df)
    pulls = how.full.leverage - how.null.leverage

    def work(rows: slice) -> tuple[np.ndarray, ...]:
        block = how.block(rows)
        gained, squared = how.squares(block)
        return gained, *spread_of(how, block, squared, np.broadcast_to(pulls, squared.shape))

    gained, *spread = over_blocks(work, how.fit.shape, threads)
    moderated = moderate(how, Spread(*spread))
    return Joint(gained / terms / moderated.variances, moderated.df)


def _inflation(fit: Means, stat: np.ndarray, terms: int, df: np.ndarray) -> float:
    """What variances lack because hidden factors were estimated, judged by the median F statistic.

    The factors were chosen to fit the residuals, so they leave less noise in those than in the contrast.
    """
    rows = pilot_genes(fit)
    excess = np.median(stat[rows]) / special.fdtri(terms, np.median(df[rows]), 0.5)
    return float(np.clip(excess / FROM_REAL_EFFECTS, 1, 1 + INFLATION_BY_DF / np.subtract(*fit.matrix.shape)))


def _gain(fit: Means, change: np.ndarray, noiseless: np.ndarray, reach: float) -> np.ndarray:
    """How far the values move for each unit of the log fold change. A unit moves log means over `reach`."""
    is_bent = (np.abs(change) * reach > STRAIGHT) & (noiseless * change > 0)
    secant = np.divide(noiseless, change, out=np.ones(len(change)), where=is_bent)
    return np.clip(secant, 0.02, 5) / (1 + FLATTENING * np.minimum(fit.dispersions, MOST_FLATTENING))


def _counting_error(how: Linearisation, reader: np.ndarray, threads: int | None) -> np.ndarray:
    """The standard error that Poisson counts would have. It is large where one side has next to none."""

    def work(rows: slice) -> list[np.ndarray]:
        return [how.full.variance(reader, how.fit.fitted(rows) * how.fit.factors_of(rows) + 1e-6)]

    return np.sqrt(np.abs(over_blocks(work, how.fit.shape, threads)[0]))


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
