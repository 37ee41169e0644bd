"""A score for each set in each sample: the weighted mean of its genes' log expression. The scores are then tested.

A weight is one over the gene's variance. That variance never looks at which sample has which label, so under the null
hypothesis every way of dealing out the labels gives the same scores, however the genes are correlated.
"""

import numpy as np
from scipy import sparse

from wellpowered.de.engines.calibrated.linear import Linearisation
from wellpowered.de.engines.calibrated.means import Means, over_blocks, row_means
from wellpowered.de.engines.summaries import Answer, Hypothesis, test_rows
from wellpowered.de.sets.depths import allowing_for_depths, excess_of, lean_of
from wellpowered.de.sets.variances import SetPrior
from wellpowered.stats.least_squares import basis, estimator, residuals, squares
from wellpowered.stats.moderation import moderate_locally

#: Of the best split, this much is taken off. The rest keeps a gene that is on or off, as by sex, from swamping a set.
SPLIT_SHARE = 0.95
#: Ties among small counts can leave no variance. None is taken to be under this share of that of counting.
LEAST_NOISE = 0.1
#: The variance of a few reads is high where they fell in shallow samples, so weights that followed it would make a
#: shallow group seem low. A gene's own counts half at this many reads, times the relative variance of a read's worth.
#: Reads are reckoned at the harmonic mean of the depths, as the shallow samples make most of the variance.
TELLING_READS = 500.0


def test_sets(fit: Means, members: sparse.csr_array, hypothesis: Hypothesis, threads: int) -> Answer:
    """`members` is sets by the genes of the fit, and no set is empty. Effects are log2 fold changes."""
    null = hypothesis.spaces()[0]
    how = Linearisation(fit, null if hypothesis.reduced is None else hypothesis.reduced, threads=threads)
    # The mixed model takes no weights for samples.
    roots = np.sqrt(how.quality) if hypothesis.subjects is None else np.ones(len(null))
    reader = estimator(hypothesis.matrix) @ hypothesis.weights
    subjects = _subject_columns(reader, hypothesis.subjects)
    sides, removed = _sides(reader), basis(roots[:, None] * null, *subjects)
    excess = excess_of(fit)

    def work(rows: slice) -> tuple[np.ndarray, ...]:
        block = how.block(rows)
        left = beyond_best_split(residuals(block.errors * roots, removed), sides) / max(how.df, 1)
        reads, noise = row_means(block.means * fit.factors_of(rows))[:, 0], row_means(block.noise)[:, 0]
        usual = row_means(block.noise * roots**2)[:, 0] + fit.trend[rows]
        values = (np.log(block.means) + block.errors) * roots
        return values, usual, np.maximum(left, LEAST_NOISE / reads) / usual, noise, lean_of(block, excess)

    values, usual, own, noise, lean = over_blocks(work, fit.shape, threads)
    own = moderate_locally(own, np.full(len(own), float(how.df)), fit.bins).variances
    reads = len(roots) / noise
    trust = reads / (reads + TELLING_READS * excess.var())
    weights = 1 / (usual * own**trust)
    totals = members @ weights
    scores = members @ (values * weights[:, None]) / (np.log(2) * totals)[:, None]
    reduced = None if hypothesis.reduced is None else roots[:, None] * hypothesis.reduced
    hypothesis = hypothesis._replace(matrix=roots[:, None] * hypothesis.matrix, reduced=reduced)
    prior = SetPrior(scores, hypothesis, independent=1 / totals, sizes=totals**2 / (members @ weights**2))
    return allowing_for_depths(
        test_rows(scores, hypothesis, moderated=prior),
        hypothesis,
        fitted=basis(hypothesis.matrix, *subjects),
        counting=members @ (noise * weights**2) / (np.log(2) * totals) ** 2,
        lean=members @ (lean * weights) / (np.log(2) * totals),
        excess=excess,
    )


def beyond_best_split(errors: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Each row's sum of squares, less what `sides` (sorted, of length 1) would explain in its most favourable order.

    The whole sum would hold any true change, and so give the least weight to the genes that change most.
    """
    ordered = np.sort(errors, axis=1)
    return squares(errors) - SPLIT_SHARE * np.maximum((ordered @ sides) ** 2, (ordered @ sides[::-1]) ** 2)


def _sides(reader: np.ndarray) -> np.ndarray:
    """A contrast's weights on the samples as low, none or high. Finer steps would fit any sorted values."""
    sides = np.sort(np.sign(reader) * (3 * np.abs(reader) > np.abs(reader).max()))
    sides -= sides.mean()
    return sides / (np.linalg.norm(sides) or 1.0)


def _subject_columns(reader: np.ndarray, subjects: np.ndarray | None) -> list[np.ndarray]:
    """How subjects differ is no noise to a contrast that lies mostly within them."""
    if subjects is None:
        return []
    between = np.bincount(subjects, reader) ** 2 / np.bincount(subjects)
    return [np.eye(len(between))[subjects]] if 2 * between.sum() < reader @ reader else []
