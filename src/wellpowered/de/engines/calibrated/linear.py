"""Counts as values that linear models fit, for testing what a null model lacks.

With normalised count q and its mean m under the null model, the value is

    log m + log((q + m/4 + c) / (m + m/4 + c)) * (m + m/4 + c) / m

which is log q near m, and levels off below it, so that one low count cannot swamp the variance. As the offset follows
m, whatever the null model holds stays additive. The terms under test play next to no part in values or weights, so
under the null hypothesis these are the same for every way of dealing out the labels.

Where m is the mean of a pair, q cannot pass 2 m, so the values would be bounded on both sides. All large differences
would look alike, and a noisy gene whose pairs agree in sign would seem precise. There the offset is c alone.
"""

from typing import NamedTuple

import numpy as np

from wellpowered.de.engines.calibrated.means import Means, fitted_means, over_blocks, row_means
from wellpowered.de.engines.calibrated.weighted import Space

OFFSET_SHARE, OFFSET_READS = 0.25, 1.0
#: The share fades between these leverages of the null model. Blocks of three have 1/3, and pairs 1/2.
LOOSE_FIT, CLOSE_FIT = 0.34, 0.40
#: The offset's read is at most this many times the mean one, so that one poor library does not decide it.
SHALLOWEST = 2.5
#: These make a first read count in full, however shallow its sample. They were fitted to exact sums over count laws.
FIRST_READ, LEAST_DIVISOR = 1.2, 0.3
#: A sample that the null model gives under this share of the gene's mean count, or of one read, shows no variance.
SILENT = 0.3
#: Weight on a pair or batch with no read would dilute the variance of the rest. A trace keeps the equations solvable.
UNSEEN_WEIGHT = 1e-4
#: In the fit of a null model with crossed terms, no count goes past this multiple of the gene's second largest.
BURST = 3.0
MOST_PILOT_GENES, PILOT_READS = 2000, 5.0
#: Sample weights are pulled to 1 as if by this many more genes.
PRIOR_GENES = 50
#: Genes with a larger F statistic are taken to differ, and say nothing of the quality of samples.
CLEARLY_DIFFERENT = 16.0


class Block(NamedTuple):
    """Some genes round their means under the null model."""

    means: np.ndarray
    offsets: np.ndarray
    #: Their sum.
    centre: np.ndarray
    #: The values less the log of the means.
    errors: np.ndarray
    weights: np.ndarray
    #: The variance of a value from counting alone.
    noise: np.ndarray
    #: The residual degrees of freedom that samples without counts take away.
    lost_df: np.ndarray
    #: The normalised means under the full model.
    fitted: np.ndarray

    @property
    def noiseless(self) -> np.ndarray:
        """The errors if each count were just its fitted mean."""
        return np.log((self.fitted + self.offsets) / self.centre) * (self.centre / self.means)


class Squares(NamedTuple):
    """What the null model leaves of a block's values, and how the full model splits it."""

    errors: np.ndarray
    #: The part that the full model fits, and its weighted sum of squares for each gene.
    gain: np.ndarray
    gained: np.ndarray
    #: The weighted squares of the rest.
    left: np.ndarray


class Linearisation:
    """Works out the values of any genes, so that a test need never hold them all."""

    def __init__(
        self, fit: Means, null: np.ndarray, quality: np.ndarray | None = None, threads: int | None = 1
    ) -> None:
        self.fit, self.null, self.full, self.threads = fit, Space(null), Space(fit.matrix), threads
        self.df = len(null) - self.full.rank
        #: How much of `OFFSET_SHARE` the values have, from 0 to 1.
        self.levelling = _levelling(self.null.leverage)
        #: A weight for each sample, low for one that is far from the others in most genes.
        self.quality = np.ones(len(null))
        self.quality = self._quality() if quality is None else quality

    def block(self, rows: slice | np.ndarray) -> Block:
        normalised, factors = self.fit.normalised(rows), self.fit.factors_of(rows)
        per_read = 1 / factors
        one_read = per_read.mean(axis=-1, keepdims=True)
        means = fitted_means(normalised if self.null.is_one_way else _tamed(normalised, one_read), factors, self.null)
        offsets = self.levelling * OFFSET_SHARE * means + OFFSET_READS * _shallow_read(per_read, one_read)
        shifted, centre = normalised + offsets, means + offsets
        shifted += _lost_to_counting(normalised, shifted, per_read)
        errors = np.log(shifted / centre) * (centre / means)
        noise = per_read / means
        weights = self.quality / (noise + self.fit.trend[rows, None])
        lost_df = np.zeros(len(means))
        if self.null.rank > 1:
            is_unseen = (normalised @ self.null.blocks == 0) @ self.null.blocks.T > 0
            is_silent = (normalised == 0) & (means < SILENT * np.minimum(row_means(means), per_read))
            lost_df = (is_unseen | is_silent) @ (1 - self.null.leverage)
            weights[is_unseen] *= UNSEEN_WEIGHT
        return Block(means, offsets, centre, errors, weights, noise, lost_df, self.fit.fitted(rows))

    def squares(self, block: Block) -> Squares:
        errors = block.errors - self.null.fitted(block.errors, block.weights)
        gain = self.full.fitted(errors, block.weights)
        left = errors - gain
        return Squares(errors, gain, np.einsum("ij,ij,ij->i", block.weights, gain, gain), block.weights * left * left)

    def skewness(self) -> np.ndarray:
        """For each gene, the mean skewness of the values in genes of about its abundance."""
        rows = pilot_genes(self.fit, least=0)

        def work(some: slice) -> list[np.ndarray]:
            block = self.block(rows[some])
            errors = (block.errors - self.null.fitted(block.errors, block.weights)) * np.sqrt(block.weights)
            squared = errors * errors
            return [row_means(squared * errors) / (row_means(squared) + 1e-12) ** 1.5]

        own = np.full(len(self.fit.genes), np.nan)
        own[rows] = over_blocks(work, (len(rows), len(self.quality)), self.threads)[0][:, 0]
        return self.fit.bins.among(~np.isnan(own)).smooth(own)

    def _quality(self) -> np.ndarray:
        rows, terms = pilot_genes(self.fit), max(self.full.rank - self.null.rank, 1)

        def work(some: slice) -> list[np.ndarray]:
            block = self.block(rows[some])
            errors, _, gained, left = self.squares(block)
            is_quiet = gained * self.df <= CLEARLY_DIFFERENT * np.einsum("ij->i", left) * terms
            shares = block.weights * errors * errors
            return [is_quiet, (is_quiet / (row_means(shares)[:, 0] + 1e-12))[None] @ shares]

        is_quiet, seen = over_blocks(work, (len(rows), len(self.quality)), self.threads)
        free = np.maximum(1 - self.null.leverage, 1e-6)
        quality = (is_quiet.sum() * free / free.mean() + PRIOR_GENES) / (seen.sum(axis=0) + PRIOR_GENES)
        return quality / quality.mean()


def _levelling(leverage: np.ndarray) -> float:
    """Samples count by their freedom, so that one without its partner has no say."""
    free = np.maximum(1 - leverage, 1e-9)
    return float(np.interp(leverage @ free / free.sum(), (LOOSE_FIT, CLOSE_FIT), (1, 0)))


def _shallow_read(per_read: np.ndarray, one_read: np.ndarray) -> np.ndarray:
    """What a read is worth in the shallower samples. Their values are biased if the offset is well under that."""
    return np.minimum((per_read * per_read).mean(axis=-1, keepdims=True) / one_read, SHALLOWEST * one_read)


def _lost_to_counting(normalised: np.ndarray, shifted: np.ndarray, per_read: np.ndarray) -> np.ndarray:
    """Counting noise lowers the mean of a log, and more so in shallow samples. Adding this gives that back.

    For y reads and an offset of o, it is y / (2 (y + o - 1.2 / y)) reads. Without it, a group that was sequenced less
    deeply would seem lower in all weak genes.
    """
    squared_read = per_read * per_read
    divisor = np.maximum(normalised * shifted - FIRST_READ * squared_read, LEAST_DIVISOR * squared_read)
    return 0.5 * per_read * normalised * normalised / divisor


def _tamed(normalised: np.ndarray, one_read: np.ndarray) -> np.ndarray:
    """One huge count would raise the means of each level that it is in, and the others would seem to interact."""
    second = np.partition(normalised, -2, axis=1)[:, -2, None]
    return np.minimum(normalised, BURST * (second + one_read))


def pilot_genes(fit: Means, most: int = MOST_PILOT_GENES, least: float = PILOT_READS) -> np.ndarray:
    """Rows spread evenly over the well counted genes, whatever the order of the table."""
    order = fit.bins.order
    strong = order[min(np.count_nonzero(fit.base_mean < least), len(order) // 2) :]
    return strong[np.linspace(0, len(strong) - 1, min(len(strong), most)).astype(int)]
