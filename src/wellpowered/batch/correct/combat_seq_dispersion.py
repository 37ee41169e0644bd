"""Each gene's dispersion in each batch, unshrunken, as sva has edgeR estimate it.

edgeR fits the means anew at every dispersion of its grid. The likelihood with the means held at their fit for a
dispersion touches that profile there, so one fit near each gene's maximum gives the same counts for less work.
"""

import numpy as np

from wellpowered.counts.glm.dispersion import cox_reid_grid
from wellpowered.counts.laws.likelihood import fit_means
from wellpowered.stats.genewise import over_genes
from wellpowered.stats.least_squares import basis, rank, squares
from wellpowered.stats.spline import peaks

#: A gene's dispersion is sought among these multiples of the common one, if it has this many counts in the batch.
LOG2_GRID, FEWEST_COUNTS = np.linspace(-6, 6, 11), 5
SMALLEST, LARGEST_COMMON = 1e-7, 4.0
ROUGH_GENES, ROUGH_GRID = 192, np.geomspace(1e-5, LARGEST_COMMON, 8)
#: Where the common dispersion only places the grid, this many counts fix it well enough.
ENOUGH_COUNTS = 400_000


def batch_dispersions(
    counts: np.ndarray, batch: np.ndarray, protected: np.ndarray, offsets: np.ndarray, threads: int | None
) -> np.ndarray:
    """(genes, batches). A batch too small for the design has one for all genes; a lone sample, the others' mean."""
    sizes = np.bincount(batch)
    dispersions = np.empty((len(counts), len(sizes)))
    for index in np.flatnonzero(sizes > 1):
        members = np.flatnonzero(batch == index)
        part, matrix = counts.take(members, axis=1), np.column_stack([np.ones(len(members)), protected[members]])
        rich = np.einsum("ij->i", part) >= FEWEST_COUNTS
        part, shifts = part[rich] if rich.any() else part, offsets[members]
        if len(members) > matrix.shape[1] == rank(matrix) and rich.any():
            dispersions[:, index] = common = _common(part[:: part.size // ENOUGH_COUNTS + 1], matrix, shifts, threads)
            dispersions[rich, index] = _by_gene(part, matrix, shifts, common, threads)
        else:
            dispersions[:, index] = _common(part, matrix[:, :1], shifts, threads)
    dispersions[:, sizes == 1] = dispersions[:, sizes > 1].mean(axis=1, keepdims=True)
    return np.maximum(dispersions, SMALLEST)


def _by_gene(
    counts: np.ndarray, matrix: np.ndarray, offsets: np.ndarray, common: float, threads: int | None
) -> np.ndarray:
    grid, space, depths = np.maximum(common * 2**LOG2_GRID, SMALLEST), basis(matrix), np.exp(offsets)

    def work(rows: slice) -> list[np.ndarray]:
        normalised = counts[rows] / depths
        inverse = 1 / np.maximum(normalised @ space @ space.T, 1)
        moments = (squares(normalised * inverse - 1) - inverse @ (1 / depths)) / np.subtract(*matrix.shape)
        means = fit_means(counts[rows], matrix, offsets, np.clip(moments, grid[0], grid[-1]))
        return [peaks(cox_reid_grid(counts[rows], matrix, means, grid))]

    [places] = over_genes(work, counts.shape, threads)
    return common * 2 ** np.interp(places, np.arange(len(LOG2_GRID)), LOG2_GRID)


def _common(counts: np.ndarray, matrix: np.ndarray, offsets: np.ndarray, threads: int | None) -> float:
    """The maximum of the summed likelihood: roughly from a few genes, then from three points near it."""

    def total(part: np.ndarray, near: float, grid: np.ndarray) -> np.ndarray:
        def work(rows: slice) -> list[np.ndarray]:
            return [cox_reid_grid(part[rows], matrix, fit_means(part[rows], matrix, offsets, near), grid)]

        return over_genes(work, part.shape, threads)[0].sum(axis=0)

    rough = total(counts[:: len(counts) // ROUGH_GENES + 1], 0.1, ROUGH_GRID)
    at = np.interp(peaks(rough[None])[0], np.arange(len(rough)), np.log(ROUGH_GRID))
    width, ends = 0.1, np.log([SMALLEST, LARGEST_COMMON])
    for _ in range(12):
        left, middle, right = total(counts, np.exp(at), np.exp(at + width * np.arange(-1, 2)))
        slope, bend = (right - left) / (2 * width), (2 * middle - left - right) / width**2
        # Near its top the likelihood is close to -a exp(-x) - b x, as for the log of a variance.
        step = np.log(np.clip(1 + slope / max(bend - slope, 0.1 * abs(slope), 1e-9), 0.2, 5))
        previous, at = at, np.clip(at + step, *ends)
        if abs(at - previous) < 2.5 * width:
            break
    return float(np.exp(at))
