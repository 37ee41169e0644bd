"""The two variances of a random-intercept model, by restricted maximum likelihood, for each gene alone or moderated.

With ratio = var(u) / var(e), and var(e) profiled out, minus twice the log likelihood is

    N log(sum(squares / (1 + ratio * load))) + sum(df * log(1 + ratio * load)),    N = sum(df),

where the sums run over the strata.
"""

from typing import NamedTuple

import numpy as np

from wellpowered.stats.bins import Bins
from wellpowered.stats.mixed.strata import Strata
from wellpowered.stats.moderation import Moderated, doubting_prior, moderate_locally

#: The search runs over log(1 + ratio * the largest load): first on a grid, then by Newton's method within one step.
GRID_STEP, GRID_END, NEWTON_STEPS = 0.25, 16.0, 4
#: Holding the moderated ratio at 0 or above would pool the strata just when that lowers the variance within subjects,
#: and give too many calls there. So it may go below 0, until a subject's mean has this share of its usual variance.
LEAST_SHARE = 0.5
#: Sums of squares of logs that are below this are zero.
ROUNDING = 1e-12
#: Fewer genes cannot show how the two variances go together.
FEWEST_GENES = 100


class Squares(NamedTuple):
    """Each gene's sum of squares within subjects, or between them."""

    sums: np.ndarray
    df: float
    #: Moderated without a look at the other.
    alone: Moderated


class Variances(NamedTuple):
    #: By gene: var(e), and var(u) / var(e).
    residual: np.ndarray
    ratio: np.ndarray
    #: The strata that they rest on, with a prior as further strata. These give their uncertainty.
    loads: np.ndarray
    #: (genes, strata).
    df: np.ndarray
    #: At most, the correlation between the errors of the two variances that comes of each informing the other's prior.
    overlap: float = 0.0

    def of(self, genes: slice | np.ndarray) -> "Variances":
        return self._replace(residual=self.residual[genes], ratio=self.ratio[genes], df=self.df[genes])


class Prior(NamedTuple):
    squares: np.ndarray
    df: np.ndarray
    #: Of the gene's other variance, to which the prior is proportional.
    power: float


def reml(squares: np.ndarray, loads: np.ndarray, df: np.ndarray, least_ratio: float = 0.0) -> Variances:
    """From each gene's sums of squares by stratum, with `df` for all genes or for each.

    By default var(u) is at least 0, as in lme4.
    """
    df = np.broadcast_to(df, squares.shape)
    sums, degrees = np.maximum(squares, ROUNDING).T.copy(), df.T.copy()
    total, shares = degrees.sum(axis=0), loads / loads.max()
    grid = np.arange(np.log1p(least_ratio * loads.max()), GRID_END, GRID_STEP)
    spread = 1 + shares[:, None] * np.expm1(grid)
    deviance = np.log(sums.T @ (1 / spread))
    deviance += (degrees / total).T @ np.log(spread)
    at = grid[deviance.argmin(axis=1)]
    low, high = np.maximum(at - GRID_STEP, grid[0]), at + GRID_STEP
    for _ in range(NEWTON_STEPS):
        grown = shares[:, None] * np.exp(at)
        inverse = 1 / (grown + (1 - shares)[:, None])
        rate, parts = grown * inverse, sums * inverse
        parts /= parts.sum(axis=0)
        mean, mean_square = (parts * rate).sum(axis=0), (parts * rate * rate).sum(axis=0)
        weighted = degrees * rate
        slope = weighted.sum(axis=0) - total * mean
        bend = slope - (weighted * rate).sum(axis=0) + total * (2 * mean_square - mean * mean)
        at = np.clip(at - slope / np.maximum(bend, 1e-12), low, high)
    ratio = np.expm1(at) / loads.max()
    return Variances((sums / (1 + loads[:, None] * ratio)).sum(axis=0) / total, ratio, loads, df)


def moderated_reml(squares: np.ndarray, strata: Strata, abundance: np.ndarray) -> Variances:
    """With the variance within subjects and that between them each pulled towards what other genes predict of it.

    Each prior enters as one more stratum: so many degrees of freedom, with the prediction as their mean square. A
    balanced design thus gets a moderated t of the differences within subjects, and one of the subjects' means.
    """
    between_df = strata.df[1:].sum()
    bins, parts = Bins(abundance), ((squares[:, 0], strata.df[0]), (squares[:, 1:].sum(axis=1), between_df))
    own = [Squares(sums, df, _moderated(sums, df, bins)) for sums, df in parts]
    within, between = _prior(own[0], own[1], bins), _prior(own[1], own[0], bins)
    variances = reml(
        np.column_stack([squares, within.squares, between.squares]),
        np.append(strata.loads, [0.0, strata.loads @ strata.df / between_df]),
        np.column_stack([np.broadcast_to(strata.df, squares.shape), within.df, between.df]),
        (LEAST_SHARE - 1) / strata.largest,
    )
    return variances._replace(overlap=min((within.power * between.power) ** 0.5, 1.0))


def _prior(own: Squares, other: Squares, bins: Bins) -> Prior:
    """A trend in abundance, times a power of the gene's variance in the other stratum.

    A gene that is noisy in one stratum tends to be noisy in the other, and the two are measured independently. How far
    that holds is learnt from the genes, so the prior ranges from one correlation for all genes to none at all.

    The other stratum can add no more degrees of freedom than it has. It seems to where a few factors, such as growth,
    drive both, and a test that believed it would have too short a tail.
    """
    squares, df = own.sums, own.df
    scale, power, varies = np.ones(len(squares)), 0.0, np.minimum(squares, other.sums) > ROUNDING
    if varies.sum() >= FEWEST_GENES:
        hint = np.log(other.alone.variances / other.alone.prior)
        varying, logs = bins.among(varies), np.log(np.maximum(squares, ROUNDING))
        hint -= varying.smooth(hint)
        logs -= varying.smooth(logs)
        power = max(hint[varies] @ logs[varies] / max(hint[varies] @ hint[varies], ROUNDING), 0.0)
        scale = np.exp(power * hint)
    moderated = _moderated(squares / scale, df, bins)
    total_df = doubting_prior(np.minimum(moderated.df, own.alone.df + other.df), df)
    prior_df = np.maximum(total_df - np.where(squares / scale > ROUNDING, df, 0.0), 0)
    return Prior(scale * moderated.prior * prior_df, prior_df, power)


def _moderated(squares: np.ndarray, df: float, bins: Bins) -> Moderated:
    # A gene that does not vary says nothing about the others.
    return moderate_locally(squares / df, np.where(squares > ROUNDING, df, 0.0), bins)
