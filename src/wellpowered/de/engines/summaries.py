"""Linear models of summaries of the samples, such as the score of a gene set or the share of a cell type."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from wellpowered.de.engines.repeated import Effect, JointTest, RepeatedFit
from wellpowered.stats.least_squares import basis, estimator, residuals, squares
from wellpowered.stats.mixed.reml import LEAST_SHARE, ROUNDING, reml
from wellpowered.stats.mixed.strata import stratify
from wellpowered.stats.moderation import moderate

#: From the rows' residual sums of squares and their degrees of freedom, what to add to each.
Prior: TypeAlias = Callable[[np.ndarray, float], tuple[np.ndarray | float, float]]
#: One or two degrees of freedom hardly show how alike the rows' variances are. Set on real shares of cell types.
MOST_PRIOR_PER_DF = 1.5


class Hypothesis(NamedTuple):
    matrix: np.ndarray
    #: The contrast, as weights on the coefficients.
    weights: np.ndarray
    #: A nested model matrix. With one, all that it lacks is tested, and the contrast only gives the effect.
    reduced: np.ndarray | None = None
    #: For a random intercept, each sample's subject.
    subjects: np.ndarray | None = None

    def spaces(self) -> tuple[np.ndarray, np.ndarray]:
        """Orthonormal columns that span the null model, and what the full model adds to it."""
        if self.reduced is not None:
            both = basis(self.reduced, self.matrix)
            return both[:, : self.reduced.shape[1]], both[:, self.reduced.shape[1] :]
        both = basis(estimator(self.matrix) @ self.weights, self.matrix)
        return both[:, 1:], both[:, :1]


class Answer(NamedTuple):
    effect: Effect
    #: Against a reduced model, if there is one.
    joint: JointTest | None

    @property
    def stat(self) -> np.ndarray:
        """t, or F against a reduced model."""
        return self.effect.estimate / self.effect.standard_error if self.joint is None else self.joint.stat

    @property
    def pvalue(self) -> np.ndarray:
        return (self.effect if self.joint is None else self.joint).pvalue()


def test_rows(values: np.ndarray, hypothesis: Hypothesis, *, moderated: bool | Prior = False) -> Answer:
    """Test each row of values (rows, samples). `moderated` pulls their variances to a common one, or to a prior."""
    fit = _fixed if hypothesis.subjects is None else _repeated
    return Answer(*fit(values, hypothesis, _common_prior if moderated is True else moderated or None))


def _fixed(values: np.ndarray, hypothesis: Hypothesis, prior: Prior | None) -> tuple[Effect, JointTest | None]:
    matrix, reader = hypothesis.matrix, estimator(hypothesis.matrix) @ hypothesis.weights
    left, own_df = squares(residuals(values, basis(matrix))), float(len(matrix) - matrix.shape[1])
    added, prior_df = prior(left, own_df) if prior else (0.0, 0.0)
    df = np.full(len(values), own_df + prior_df)
    variances = np.maximum(left + added, ROUNDING) / df
    effect = Effect(values @ reader, np.sqrt(variances * (reader @ reader)), df)
    if hypothesis.reduced is None:
        return effect, None
    tested = hypothesis.spaces()[1]
    return effect, JointTest(squares(values @ tested) / tested.shape[1] / variances, tested.shape[1], df)


def _repeated(values: np.ndarray, hypothesis: Hypothesis, prior: Prior | None) -> tuple[Effect, JointTest | None]:
    """Only the variance within subjects is moderated. How much subjects differ is too particular to each row."""
    assert hypothesis.subjects is not None
    strata = stratify(hypothesis.matrix, hypothesis.subjects)
    sums, df = strata.sums_of_squares(values), strata.df.copy()
    if prior:
        added, prior_df = prior(sums[:, 0], df[0])
        sums[:, 0] += added
        df[0] += prior_df
    variances = reml(sums, strata.loads, df, (LEAST_SHARE - 1) / strata.largest)
    fit = RepeatedFit(values, hypothesis.matrix, strata, sums, variances)
    joint = None if hypothesis.reduced is None else fit.against(hypothesis.reduced, threads=1)
    return fit.effect(hypothesis.weights, threads=1), joint


def _common_prior(sums: np.ndarray, df: float) -> tuple[float, float]:
    """A sum of squares and its degrees of freedom. A few rows can look alike by chance, so each adds at most one."""
    sums = sums[sums > ROUNDING]
    if len(sums) < 3:
        return 0.0, 0.0
    posterior, prior_df = moderate(sums, np.full(len(sums), df), np.zeros(len(sums)))
    variance = posterior[0] + (posterior[0] * df - sums[0]) / prior_df
    prior_df = min(prior_df, len(sums) - 1.0, MOST_PRIOR_PER_DF * df)
    return float(variance * prior_df), prior_df
