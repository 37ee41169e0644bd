"""Each gene's variance in the default test: moderated across genes, and guarded where counts are few or uneven."""

from typing import NamedTuple

import numpy as np

from wellpowered.de.engines.calibrated.linear import Block, Linearisation
from wellpowered.de.engines.calibrated.means import row_means
from wellpowered.stats.moderation import Moderated, doubting_prior, moderate_locally

#: A gene whose reads lie in a smaller share of the pairs or batches is unlike others of its mean, and is trusted less.
FULL_COVERAGE = 0.75


class Spread(NamedTuple):
    """What the moderation needs of each gene."""

    #: The weighted sum of squares that the full model leaves.
    residual: np.ndarray
    #: The variance as it shows in the samples that count most in the test.
    felt: np.ndarray
    #: The residual degrees of freedom that samples without counts take away.
    lost_df: np.ndarray
    #: Values level off, so a gene that changes much has less variance than it would have had, by this factor.
    shrunk: np.ndarray
    #: The variance that counting alone would give.
    counting: np.ndarray
    #: The effective share of the samples that carry the gene's weight.
    coverage: np.ndarray


def spread_of(how: Linearisation, block: Block, squared: np.ndarray, pulls: np.ndarray) -> Spread:
    """From the weighted squared residuals, and each sample's part in the variance of what is tested."""
    weights, free = block.weights, np.maximum(1 - how.full.leverage, 1e-9)
    slopes = block.fitted * block.centre / (block.means * (block.fitted + block.offsets))
    weights_squared = weights * weights
    coverage = (weights @ free) ** 2 / (weights_squared @ free * free.sum())
    # A sample that is alone in its group leaves no residual, and the floor keeps 0 / 0 out of it.
    left_free = np.maximum(1 - how.full.leverages(weights), 1e-6)
    return Spread(
        residual=np.einsum("ij->i", squared),
        felt=np.einsum("ij,ij->i", pulls, squared) / np.einsum("ij,ij->i", pulls, left_free),
        lost_df=block.lost_df,
        shrunk=row_means(slopes * slopes)[:, 0].clip(0.25, 1),
        counting=np.einsum("ij,ij->i", weights_squared, block.noise) / np.einsum("ij->i", weights),
        coverage=coverage if how.null.rank > 1 else np.ones(len(weights)),
    )


def moderate(how: Linearisation, spread: Spread) -> Moderated:
    bins, df = how.fit.bins, np.maximum(how.df - spread.lost_df, 0)
    df[df < 0.5] = 0
    own = spread.residual / np.maximum(df, 0.5)
    found = moderate_locally(own, df, bins, spread.shrunk)
    # A few reads can tie exactly, and in so many genes at once that the prior is no guard.
    variances = np.maximum(found.variances, spread.counting)
    # The samples that count most, such as a small group, may vary more. Like genes are pooled to see it.
    if (varies := (df > 0) & (own > 1e-12)).any():
        variances *= np.maximum(bins.among(varies).smooth(spread.felt / np.maximum(own, 1e-12)), 1)
    share = np.minimum(spread.coverage / FULL_COVERAGE, 1)
    trusted = np.clip(share * (how.df + 1) - 1, 0, df) + share * share * (found.df - df)
    return Moderated(variances, np.maximum(doubting_prior(trusted, how.df), 1), found.prior)
