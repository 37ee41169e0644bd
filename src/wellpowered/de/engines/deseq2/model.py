"""DESeq2's model on arrays: dispersions, coefficients and outliers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wellpowered.core.results import Record
from wellpowered.core.threads import Progress, serial_blas
from wellpowered.counts.glm import driver as glm
from wellpowered.counts.glm.algebra import pattern_of
from wellpowered.counts.size_factors import estimate
from wellpowered.de.engines.deseq2 import outliers
from wellpowered.de.engines.deseq2.coefficients import MEAN_FLOOR, Coefficients, fit_coefficients
from wellpowered.de.engines.deseq2.dispersion_ascent import (
    genewise_dispersions,
    moment_dispersions,
    shrunken_dispersions,
)
from wellpowered.de.engines.deseq2.trend import Trend, dispersion_prior, fit_trend
from wellpowered.de.engines.tested import spread_out
from wellpowered.stats.genewise import over_genes, rows_of
from wellpowered.stats.least_squares import basis

OUTLIER_SDS = 2.0


@dataclass(frozen=True, eq=False)
class Model(Record, kind="de.Model"):
    """Arrays have a row a gene, and NaN for genes without counts."""

    counts: np.ndarray
    matrix: np.ndarray
    #: What counts are divided by: (samples,) or (genes, samples).
    factors: np.ndarray
    base_mean: np.ndarray
    genewise: np.ndarray
    dispersions: np.ndarray
    is_dispersion_outlier: np.ndarray
    #: Natural logs.
    coefficients: np.ndarray
    converged: np.ndarray
    #: Fitted without the floor on the means; see `coefficients.py`.
    is_unstable: np.ndarray
    #: The largest Cook's distance among samples that can be judged and were not replaced, or else NaN.
    cooks: np.ndarray
    #: The sample with the largest Cook's distance.
    most_influential: np.ndarray
    #: The genes that were fitted again without their outliers, and the counts that were used.
    replaced: np.ndarray
    replacements: np.ndarray
    trend: Trend
    prior_variance: float
    notes: tuple[str, ...]

    def fitted_counts(self, genes: np.ndarray) -> np.ndarray:
        counts = self.counts[genes]
        if len(self.replaced):
            place = np.minimum(np.searchsorted(self.replaced, genes), len(self.replaced) - 1)
            is_replaced = self.replaced[place] == genes
            counts[is_replaced] = self.replacements[place[is_replaced]]
        return counts

    @property
    def replaced_by_sample(self) -> np.ndarray:
        return (self.counts[self.replaced] != self.replacements).sum(axis=0)

    def offsets(self, genes: np.ndarray) -> np.ndarray:
        return np.log(rows_of(self.factors, genes))

    def over_expressed(
        self, work: Callable[[np.ndarray], Sequence[np.ndarray]], threads: int | None
    ) -> list[np.ndarray]:
        """Do `work` on blocks of the genes that have counts, and return its arrays with a row for every gene."""
        genes = np.flatnonzero(self.base_mean > 0)
        with serial_blas():
            arrays = over_genes(lambda block: work(genes[block]), (len(genes), len(self.matrix)), threads)
        return [spread_out(array, genes, len(self.counts)) for array in arrays]


class Genewise(NamedTuple):
    base_mean: np.ndarray
    dispersions: np.ndarray
    #: Of the first fit: normalised means by cell where each cell has its own coefficient, or else coefficients.
    first_fit: np.ndarray


class Final(NamedTuple):
    dispersions: np.ndarray
    is_dispersion_outlier: np.ndarray
    coefficients: np.ndarray
    converged: np.ndarray
    is_unstable: np.ndarray


class Fitter:
    """The two passes over the genes, before and after the trend is known."""

    def __init__(self, matrix: np.ndarray, factors: np.ndarray, expressed: np.ndarray) -> None:
        self.factors, self.expressed = factors, expressed
        self.matrix, self.cell = matrix, pattern_of(matrix).cell
        self.sizes = np.bincount(self.cell)
        self.is_one_way = len(self.sizes) == matrix.shape[1]
        self.residual_df = matrix.shape[0] - matrix.shape[1]
        self.basis = basis(matrix)
        typical = factors if factors.ndim == 1 else factors[expressed].mean(axis=0)
        self.poisson = float(np.mean(1 / typical))

    def first_pass(self, counts: np.ndarray, threads: int | None, progress: Progress | None = None) -> Genewise:
        def work(block: slice) -> Genewise:
            return self.genewise(counts[self.expressed[block]], rows_of(self.factors, self.expressed[block]))

        return Genewise(*over_genes(work, (len(self.expressed), len(self.matrix)), threads, progress))

    def genewise(self, counts: np.ndarray, factors: np.ndarray) -> Genewise:
        normalised = counts / factors
        linear = normalised @ self.basis @ self.basis.T
        start = moment_dispersions(normalised, linear, self.residual_df, self.poisson)
        if self.is_one_way:
            first_fit = glm.cell_sums(normalised, self.matrix) / self.sizes
        else:
            first_fit = glm.fit_glm(counts, self.matrix, np.log(factors), start, floor=MEAN_FLOOR).coefficients
        dispersions = genewise_dispersions(counts, self.matrix, self._first_means(first_fit, factors), start)
        return Genewise(np.einsum("ij->i", normalised) / len(self.cell), dispersions, first_fit)

    def final(
        self, counts: np.ndarray, factors: np.ndarray, first: Genewise, trend: Trend, spread: float, variance: float
    ) -> tuple[Final, Coefficients]:
        expected = trend(first.base_mean)
        means = self._first_means(first.first_fit, factors)
        shrunk = shrunken_dispersions(counts, self.matrix, means, first.dispersions, expected, variance)
        is_outlier = np.log(first.dispersions / expected) > OUTLIER_SDS * spread + 1e-9
        dispersions = np.where(is_outlier, first.dispersions, shrunk)
        guess = None if self.is_one_way else first.first_fit
        fitted = fit_coefficients(counts, self.matrix, np.log(factors), dispersions, guess)
        return Final(dispersions, is_outlier, fitted.values, fitted.converged, fitted.is_unstable), fitted

    def _first_means(self, first_fit: np.ndarray, factors: np.ndarray) -> np.ndarray:
        if self.is_one_way:
            return np.maximum(first_fit.take(self.cell, axis=1) * factors, MEAN_FLOOR)
        return np.maximum(glm.means(first_fit, self.matrix, np.log(factors)), MEAN_FLOOR)


@serial_blas()
def fit_model(
    counts: np.ndarray,
    matrix: np.ndarray,
    factors: np.ndarray | None = None,
    *,
    trend: str = "parametric",
    prior_variance: float | None = None,
    replace_from: int | None = 7,
    threads: int | None = 1,
    progress: Progress | None = None,
) -> Model:
    """Fit whole-number counts (genes, samples) to a model matrix of full rank. Nothing is checked."""
    counts, matrix, notes = np.ascontiguousarray(counts, np.float64), np.asarray(matrix, np.float64), list[str]()
    if factors is None:
        factors, _, notes = estimate(counts, threads=threads)
    genes = np.flatnonzero(np.einsum("ij->i", counts) > 0)

    def half(passes: int) -> Progress | None:
        return progress and (lambda done, total: progress(passes * total + done, 2 * total))

    fitter = Fitter(matrix, factors, genes)
    first = fitter.first_pass(counts, threads, half(0))
    curve, trend_notes = fit_trend(first.base_mean, first.dispersions, trend)
    spread, variance = dispersion_prior(first.dispersions, curve(first.base_mean), fitter.residual_df)
    variance = variance if prior_variance is None else prior_variance
    replicates, cutoff = outliers.replicates(matrix), outliers.cooks_cutoff(matrix)
    replaceable = replicates >= (replace_from or np.inf)
    judged = (replicates >= outliers.FEWEST_TO_JUDGE) & ~replaceable

    def second_pass(block: slice) -> tuple[np.ndarray, ...]:
        part, scales = counts[genes[block]], rows_of(factors, genes[block])
        final, fitted = fitter.final(part, scales, Genewise(*(each[block] for each in first)), curve, spread, variance)
        cooks = np.zeros(part.shape)
        if (judged | replaceable).any():
            means = glm.means(final.coefficients, matrix, np.log(scales))
            weights = glm.fisher_weights(np.maximum(means, MEAN_FLOOR), final.dispersions)
            weights[fitted.failed] = fitted.last_weights
            cooks = outliers.cooks_distances(part, scales, matrix, means, weights)
        largest = cooks.T[judged].max(axis=0) if judged.any() else np.full(len(part), np.nan)
        is_outlier = (cooks > cutoff) & replaceable
        rows = np.unique(np.flatnonzero(is_outlier) // len(matrix))
        new_counts = outliers.replace_outliers(part[rows], rows_of(scales, rows), is_outlier[rows])
        return *final, largest, cooks.argmax(axis=1), genes[block][rows], new_counts

    *columns, replaced, replacements = over_genes(second_pass, (len(genes), len(matrix)), threads, half(1))
    arrays = [spread_out(each, genes, len(counts)) for each in (first.base_mean, first.dispersions, *columns)]
    refitted = np.flatnonzero(replacements.any(axis=1))

    def refit(block: slice) -> tuple[np.ndarray, ...]:
        part, scales = replacements[refitted[block]], rows_of(factors, replaced[refitted[block]])
        again = fitter.genewise(part, scales)
        return again.base_mean, again.dispersions, *fitter.final(part, scales, again, curve, spread, variance)[0]

    if len(replaced):
        for array, new in zip(arrays, over_genes(refit, (len(refitted), len(matrix)), threads), strict=False):
            array[replaced] = spread_out(new, refitted, len(replaced))
    by_gene = dict(zip(("base_mean", "genewise", *Final._fields, "cooks", "most_influential"), arrays, strict=True))
    by_gene |= {"base_mean": np.nan_to_num(by_gene["base_mean"]), "replaced": replaced, "replacements": replacements}
    return Model(counts, matrix, factors, **by_gene, trend=curve, prior_variance=variance, notes=(*notes, *trend_notes))
