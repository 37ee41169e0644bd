"""ComBat-seq (Zhang, Parmigiani and Johnson 2020).

Fit an NB GLM with a mean and a dispersion for each batch, and move each count to the same quantile of the law
that it would have in the average batch.
"""

import numpy as np

from wellpowered.batch.correct.combat_seq_dispersion import batch_dispersions
from wellpowered.batch.correct.quantiles import match_quantiles
from wellpowered.core.errors import WellpoweredError
from wellpowered.core.threads import even_blocks, thread_map
from wellpowered.counts.glm import driver as glm
from wellpowered.data.design import design_cells
from wellpowered.stats.least_squares import basis, residuals

STATUSES = ("ok", "all zero in a batch", "batch effect not estimable", "a count would be inflated")
ALL_ZERO, NOT_ESTIMABLE, INFLATED = 1, 2, 3
VANISHED = 1e-4
#: The average batch lies among the real ones, so a count this far above every count of its gene, at the same depth,
#: comes from a mean or a dispersion that a few counts could not fix.
LARGEST_GAIN = 3
BLOCK_VALUES = 32_000


def combat_seq(
    counts: np.ndarray, batch: np.ndarray, protected: np.ndarray, threads: int | None = 1
) -> tuple[np.ndarray, np.ndarray]:
    """The adjusted counts, and each gene's index into STATUSES."""
    indicators = np.eye(batch.max() + 1)[batch]
    usable = (counts @ indicators > 0).all(axis=1)
    adjusted, status = counts.astype(np.int64), np.where(usable, 0, ALL_ZERO)
    genes = np.flatnonzero(usable)
    if not len(genes):
        return adjusted, status
    counts = counts if usable.all() else counts[genes]
    if not (depths := counts.sum(axis=0)).all():
        raise WellpoweredError("A sample has no counts among the genes that every batch has. Take it out of the sheet.")
    offsets = np.log(depths / depths.mean())
    dispersions = batch_dispersions(counts, batch, protected, offsets, threads)
    spread = protected.std(axis=0)
    matrix = np.column_stack([indicators, protected / spread])
    fit = glm.fit_glm(counts, matrix, offsets, dispersions, groups=batch, threads=threads)
    effects = fit.coefficients[:, : indicators.shape[1]]
    shrink = np.exp(np.clip(effects @ indicators.mean(axis=0)[:, None] - effects, -100, 100))
    target = dispersions.mean(axis=1)

    def of_block(rows: slice) -> None:
        block, means = counts[rows], glm.means(fit.coefficients[rows], matrix, offsets)
        trusted = fit.converged[rows] & _estimable(means, matrix, indicators.shape[1])
        moved = (block > 1) & trusted[:, None]
        old_mean, new = means[moved], block.copy()
        new_mean = old_mean * shrink[rows].take(batch, axis=1)[moved]
        old_law = old_mean, dispersions[rows].take(batch, axis=1)[moved]
        new_law = new_mean, np.broadcast_to(target[rows, None], block.shape)[moved]
        new[moved] = match_quantiles(block[moved], old_law, new_law)
        inflated = ((new - 1) / depths).max(axis=1) > LARGEST_GAIN * (block / depths).max(axis=1)
        status[genes[rows]] = codes = np.select([~trusted, inflated], [NOT_ESTIMABLE, INFLATED])
        adjusted[genes[rows][codes == 0]] = new[codes == 0]

    thread_map(of_block, even_blocks(len(counts), BLOCK_VALUES // len(batch)), threads)
    return adjusted, status


def _estimable(means: np.ndarray, matrix: np.ndarray, batches: int) -> np.ndarray:
    """Whether the samples whose fitted means have not run off to 0 still tell the batches apart."""
    estimable, present = np.ones(len(means), bool), means > VANISHED
    if len(suspect := np.flatnonzero(~present.all(axis=1))):
        patterns, which = design_cells(present[suspect].astype(np.float64))
        contrasts = np.diff(np.eye(batches, matrix.shape[1]), axis=0)
        spaces = (basis(design_cells(matrix[pattern > 0])[0].T) for pattern in patterns)
        spanned = [np.allclose(residuals(contrasts, space), 0, atol=1e-6) for space in spaces]
        estimable[suspect] = np.array(spanned)[which]
    return estimable
