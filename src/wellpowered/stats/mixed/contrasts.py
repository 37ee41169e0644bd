"""Generalised least-squares contrasts of a random-intercept model, each with its own degrees of freedom.

The estimate is the least-squares one, less what the residuals between subjects predict of its error. Its covariance
allows for the variances having been estimated (Kenward and Roger's adjustment), and the degrees of freedom are
Satterthwaite's, from the expected information. Both are exact in a balanced design.
"""

from typing import NamedTuple

import numpy as np

from wellpowered.stats.mixed.reml import Variances
from wellpowered.stats.mixed.strata import Strata


class Estimates(NamedTuple):
    #: (genes, contrasts) and (genes, contrasts, contrasts).
    values: np.ndarray
    covariance: np.ndarray
    #: By gene. For several contrasts, the harmonic mean over independent ones, however they are written.
    df: np.ndarray

    def f_statistic(self) -> np.ndarray:
        solved = np.linalg.solve(self.covariance, self.values[:, :, None])[:, :, 0]
        return (self.values * solved).mean(axis=1)


class Contrasts:
    """What all genes share of some contrasts, given as independent rows of weights on the coefficients."""

    def __init__(self, strata: Strata, weights: np.ndarray) -> None:
        self.strata = strata
        self.estimator, pull, self.leak = (each @ weights.T for each in (strata.estimator, strata.pull, strata.leak))
        self.from_samples, self.from_subjects = self.estimator.T @ self.estimator, pull.T @ pull
        parts = (self.leak[strata.stratum == index] for index in range(1, len(strata.loads)))
        self.recovered = np.array([part.T @ part for part in parts])

    def estimate(self, values: np.ndarray, variances: Variances) -> Estimates:
        """For values that are genes by samples."""
        strata, ratio = self.strata, variances.ratio[:, None]
        inverse = 1 / (1 + ratio * strata.loads[1:])
        gain = ratio * inverse
        estimates = values @ self.estimator - ((values @ strata.directions) * gain[:, strata.stratum - 1]) @ self.leak

        # The covariance over var(e), with its first and second derivatives by the ratio.
        unscaled = self.from_samples + ratio[:, :, None] * self.from_subjects - self._recover(ratio * gain)
        slope = self.from_subjects - self._recover(gain * (1 + inverse))
        bend = -2 * self._recover(inverse * inverse * inverse)

        relative = slope / unscaled if len(self.from_samples) == 1 else np.linalg.solve(unscaled, slope)
        ratio_variance, df = _uncertainty(variances, relative)
        covariance = variances.residual[:, None, None] * (unscaled - ratio_variance[:, None, None] * bend)
        return Estimates(estimates, covariance, df)

    def _recover(self, by_stratum: np.ndarray) -> np.ndarray:
        return np.tensordot(by_stratum, self.recovered, 1)


def _uncertainty(variances: Variances, relative: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The variance of the ratio, and the degrees of freedom: 2 over the variance of the log of a contrast's variance.

    The eigenvalues of `relative` are the rates at which those logs grow with the ratio, one for each contrast.
    """
    loads, df, count = variances.loads, variances.df, relative.shape[1]
    rate, rate_squared = np.einsum("gii->g", relative) / count, np.einsum("gij,gji->g", relative, relative) / count
    rates = loads / (1 + variances.ratio[:, None] * loads)
    total = df.sum(axis=1)
    mean_rate = np.einsum("gs,gs->g", rates, df) / total
    ratio_variance = 2 / np.einsum("gs,gs->g", np.square(rates - mean_rate[:, None]), df)
    log_variance = 2 / total + ratio_variance * (rate_squared - 2 * rate * mean_rate + mean_rate * mean_rate)
    # A contrast whose variance has the share s from between subjects feels the overlap in proportion to s(1 - s).
    between_df = df[:, loads > 0].sum(axis=1)
    between_rate = mean_rate * total / between_df
    mixture = np.maximum(rate / between_rate - rate_squared / (between_rate * between_rate), 0)
    log_variance += 4 * variances.overlap * mixture / np.sqrt(between_df * (total - between_df))
    return ratio_variance, 2 / log_variance
