"""Shares as log odds, and which changes in them follow from another. Arrays are types by samples."""

import numpy as np
from scipy import special

from wellpowered.de.engines.calibrated.lone import NO_FREEDOM, OUTLIER_CHANCE
from wellpowered.de.engines.summaries import Answer, Hypothesis, test_rows
from wellpowered.stats.least_squares import basis, estimator, residuals, squares
from wellpowered.stats.mixed.reml import ROUNDING
from wellpowered.stats.skew import lopsidedness, tail_stretch

ADDED_CELLS = 0.5
#: With more cells expected than this, the log of their number is unbiased. The sum over counts goes far past it.
MANY_CELLS, LONGEST_SUM = 20, 60
#: A change follows from another if under this share of it is left without the other, and that is not significant.
LEFT_OVER = 0.5
#: The far tail belongs to the most skewed types, not to the mean one. Set on real studies with 2 to 5 in one group.
SKEW_MARGIN = 1.5
LEAST_SHOWN = 0.5  # samples' worth of skewness in the residuals; those of pairs show none


def log_odds(shares: np.ndarray, cells: np.ndarray | None) -> np.ndarray:
    """log2 odds, with half a cell added to each type, as in propeller.

    Half a cell means more in a sample of few cells, so a rare type would seem commoner there. That difference between
    samples is worked out for Poisson counts at the type's mean share, and taken off.
    """
    if cells is None:
        if ((shares > 0) & (shares < 1)).all():
            return special.logit(shares) / np.log(2)
        cells = np.full(shares.shape[1], 1 / shares[shares > 0].min())
    logs = special.logit((shares * cells + ADDED_CELLS) / (cells + ADDED_CELLS * len(shares)))
    expected = np.clip((shares @ cells / cells.sum())[:, None] * cells, 1e-12, MANY_CELLS)
    counts = np.arange(LONGEST_SUM)
    chances = np.exp(special.xlogy(counts, expected[..., None]) - expected[..., None] - special.gammaln(counts + 1))
    bias = chances @ np.log(counts + ADDED_CELLS) - np.log(expected)
    return (logs - bias + bias.mean(axis=1, keepdims=True)) / np.log(2)


def test_shares(shares: np.ndarray, cells: np.ndarray | None, hypothesis: Hypothesis) -> Answer:
    """Moderated tests of the log odds, which allow for their skewness."""
    values = log_odds(shares, cells)
    effect, joint = test_rows(values, hypothesis, moderated=True)
    skewness = SKEW_MARGIN * _skewness(values, hypothesis.matrix)
    reader = estimator(hypothesis.matrix) @ hypothesis.weights
    stretch = tail_stretch(skewness * lopsidedness(reader), effect.estimate / effect.standard_error)
    effect = effect._replace(standard_error=effect.standard_error * stretch)
    if joint is not None:
        tested, size = hypothesis.spaces()[1], np.sqrt(joint.numerator_df * joint.stat)
        stretch = tail_stretch(skewness * lopsidedness(values @ tested @ tested.T), size)
        joint = joint._replace(stat=joint.stat / stretch**2)
    return Answer(effect, joint)


def least_pvalue(hypothesis: Hypothesis) -> float:
    """A comparison with a group of one is no surer than that its sample is no outlier."""
    tested, is_alone = hypothesis.spaces()[1], 1 - squares(basis(hypothesis.matrix)) < NO_FREEDOM
    return OUTLIER_CHANCE if tested.shape[1] == 1 and (np.abs(tested[is_alone]) > NO_FREEDOM).any() else 0.0


def _skewness(values: np.ndarray, matrix: np.ndarray) -> float:
    """The mean skewness of the rows' errors. Residuals mix the errors of several samples, and so show only a part."""
    fitted = basis(matrix)
    leverage = squares(fitted)
    # The sum of the cubes of I - H, where H projects on the model.
    shown = ((1 - leverage) ** 3 + leverage**3).sum() - sum(((fitted @ row) ** 3).sum() for row in fitted)
    left = residuals(values, fitted)
    variances = squares(left) / (len(matrix) - matrix.shape[1])
    if shown < LEAST_SHOWN or not (varied := variances > ROUNDING).any():
        return 0.0
    return float(np.mean((left[varied] ** 3).sum(axis=1) / variances[varied] ** 1.5) / shown)


def forced_changes(
    shares: np.ndarray, cells: np.ndarray | None, hypothesis: Hypothesis, is_called: np.ndarray, level: float
) -> tuple[int, np.ndarray]:
    """The called type whose removal undoes the changes of most others, and those others, which may be none."""
    tested = hypothesis.spaces()[1]
    sizes = np.sqrt(squares(log_odds(shares, cells) @ tested))
    best, forced = 0, np.empty(0, np.int64)
    called = np.flatnonzero(is_called)
    for leader in called[np.argsort(-sizes[called] * shares[called].mean(axis=1))]:
        others, rest = np.delete(np.arange(len(shares)), leader), 1 - shares[leader]
        if len(others) < 2 or rest.min() <= 0:
            continue
        values = log_odds((shares[others] / rest).clip(max=1), None if cells is None else cells * rest)
        is_undone = np.sqrt(squares(values @ tested)) < LEFT_OVER * sizes[others]
        is_undone &= is_called[others] & (test_rows(values, hypothesis, moderated=True).pvalue > level / len(others))
        if is_undone.sum() > len(forced):
            best, forced = int(leader), others[is_undone]
    return best, forced
