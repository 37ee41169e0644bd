"""Is Poisson enough, is the negative binomial, and are there excess zeros?"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from wellpowered.core.checks import Check
from wellpowered.core.errors import plural
from wellpowered.core.random import Seed, as_generator, thin
from wellpowered.core.results import Result
from wellpowered.counts.glm import driver as glm
from wellpowered.counts.laws.distributions import draw_counts
from wellpowered.counts.laws.likelihood import fit_means, fit_nb, fit_poisson, fit_zinb, zeros_statistic
from wellpowered.counts.laws.unbiased import Signed, free_shares, pearson, signed_dispersions, unbiased_dispersions
from wellpowered.counts.learn import TYPICAL_DISPERSION, gene_parameters
from wellpowered.counts.normalise import SizeFactors
from wellpowered.counts.replicates import Replicates, read_replicates
from wellpowered.data.matrix.containers import Container
from wellpowered.data.tables import TableLike
from wellpowered.stats.least_squares import basis, residuals, squares
from wellpowered.stats.multitest import benjamini_hochberg

SIGNIFICANCE = 0.05
#: A law is given up where the overall test has p below this.
OVERALL = 0.001
MOST_SIMULATED = 400_000
FEW_DEGREES = 5


@dataclass(frozen=True, eq=False, repr=False)
class Overdispersion(Result, kind="counts.Overdispersion"):
    #: A row a gene; see docs/reference/counts.md for the columns.
    genes: pd.DataFrame
    #: A row for each of "poisson" and "zeros": statistic, expected, pvalue, genes_tested, genes_rejected.
    overall: pd.DataFrame
    #: The simplest law that the table does not reject: "poisson", "nb" or "zinb".
    law: str
    #: The median dispersion of the better-expressed half of the genes.
    dispersion: float
    size_factors: pd.Series
    residual_df: int
    design: str

    def headline(self) -> str:
        poisson, zeros = self.overall.loc["poisson"], self.overall.loc["zeros"]
        enough = {
            "poisson": "Poisson is enough.",
            "nb": "Poisson is not enough; the negative binomial is.",
            "zinb": "Neither Poisson nor the negative binomial is enough: there are excess zeros.",
        }
        return (
            f"{enough[self.law]}\n{poisson.genes_rejected:,.0f} of {plural(int(poisson.genes_tested), 'gene')} vary"
            f" more than Poisson at padj < {SIGNIFICANCE} (overall p {_p(poisson.pvalue)}), and the typical dispersion"
            f" is {self.dispersion:.3g}.\n{zeros.genes_rejected:,.0f} have excess zeros at padj < {SIGNIFICANCE}."
            f" {zeros.statistic:.1%} have them at p < {SIGNIFICANCE}, against {zeros.expected:.1%} in negative binomial"
            f" data (overall p {_p(zeros.pvalue)})."
        )

    def judge(self) -> Iterator[Check]:
        if self.residual_df < FEW_DEGREES:
            degrees = plural(self.residual_df, "residual degree")
            yield Check("replicates", "note", f"With {degrees} of freedom, trust the overall tests over any gene's.")
        yield Check("design", "note", "Groups or batches that the design leaves out count as extra variation.")


def _p(value: float) -> str:
    return "< 1e-300" if value < 1e-300 else f"= {value:.2g}"


def overdispersion(
    counts: Container,
    samples: TableLike | None = None,
    design: str | None = None,
    *,
    size_factors: SizeFactors | None = None,
    layer: str | None = None,
    rng: Seed = 0,
    threads: int | None = None,
) -> Overdispersion:
    """Test each gene, and the table as a whole, within the groups of replicates that `design` gives.

    Without a sheet, genes are the rows. Without a design, all samples count as replicates.
    """
    given = read_replicates(counts, samples, design, size_factors, layer)
    found = given.by_gene(lambda block: _statistics(given, block), threads)
    mean, variance, chi_square, df, expected_zeros, inflation, zeros_stat, fitted_totals, *signed = found
    with np.errstate(invalid="ignore", divide="ignore"):
        ratio, poisson_p = np.where(df > 0, [chi_square / df, special.chdtrc(df, chi_square)], np.nan)
    zeros_p = _boundary_pvalues(zeros_stat)
    poisson_padj, zeros_padj = benjamini_hochberg(poisson_p), benjamini_hochberg(zeros_p)
    columns = {
        "mean": mean,
        "variance": variance,
        "poisson_ratio": ratio,
        "dispersion": unbiased_dispersions(Signed(*signed)),
        "pvalue": poisson_p,
        "padj": poisson_padj,
        "zero_share": np.mean(given.counts == 0, axis=1),
        "expected_zero_share": expected_zeros,
        "zero_inflation": inflation,
        "zeros_pvalue": zeros_p,
        "zeros_padj": zeros_padj,
        "law": np.where(zeros_padj < SIGNIFICANCE, "zinb", np.where(poisson_padj < SIGNIFICANCE, "nb", "poisson")),
    }
    genes = given.table(columns).fillna({"mean": 0.0, "variance": 0.0, "zero_share": 1.0})
    genes.iloc[np.flatnonzero(given.expressed)[df == 0], -1] = "no replicates with counts"
    genes.insert(2, "raw_mean", given.data.values.mean(axis=1))
    genes.insert(3, "raw_variance", given.data.values.var(axis=1, ddof=1))
    estimated = isinstance(size_factors, str | None) and np.ptp(given.size_factors) > 0
    depths = given.counts.sum(axis=0) / fitted_totals.sum(axis=0) if estimated else None
    zeros_row, dispersion = _overall_zeros(given, zeros_p, as_generator(rng), threads)
    rows = [_overall_poisson(given, chi_square, df, depths, threads), zeros_row]
    overall = pd.DataFrame(rows, pd.Index(["poisson", "zeros"], name="test"), ["statistic", "expected", "pvalue"])
    overall["genes_tested"] = [np.count_nonzero(df), len(df)]
    overall["genes_rejected"] = [np.count_nonzero(padj < SIGNIFICANCE) for padj in (poisson_padj, zeros_padj)]
    rejected = overall["pvalue"] < OVERALL
    law = "zinb" if rejected["zeros"] else "nb" if rejected["poisson"] else "poisson"
    factors = pd.Series(given.size_factors, given.data.samples, name="size_factor")
    notes = tuple(given.notes)
    return Overdispersion(genes, overall, law, dispersion, factors, given.df, given.formula, notes=notes).warned()


def _statistics(given: Replicates, counts: np.ndarray) -> tuple[np.ndarray, ...]:
    poisson = fit_poisson(counts, given.matrix, given.offsets)
    nb = fit_nb(counts, given.matrix, given.offsets, poisson)
    normalised = counts / given.size_factors
    df = np.rint(free_shares(poisson.means, given.matrix).sum(axis=1))
    alpha = np.maximum(nb.dispersion, glm.NEARLY_POISSON)[:, None]
    return (
        normalised.mean(axis=1),
        squares(residuals(normalised, basis(given.matrix))) / given.df,
        pearson(counts, poisson.means),
        df,
        np.exp(-np.log1p(alpha * nb.means) / alpha).mean(axis=1),
        fit_zinb(counts, given.matrix, nb).zero_inflation,
        zeros_statistic(counts, given.matrix, nb),
        poisson.means.sum(axis=0, keepdims=True),
        *signed_dispersions(counts, given.matrix, given.offsets, poisson, nb),
    )


def _boundary_pvalues(statistic: np.ndarray) -> np.ndarray:
    """The null lies on the boundary, so the likelihood ratio is 0 half the time and else chi-square(1)."""
    return np.where(statistic > 0, special.ndtr(-np.sqrt(statistic)), 1.0)


def _overall_poisson(
    given: Replicates, chi_square: np.ndarray, df: np.ndarray, depths: np.ndarray | None, threads: int | None
) -> tuple[float, float, float]:
    """Pearson's statistic over all genes. Errors in median size factors would add up, so those are fitted too."""
    total_df = df.sum()
    if depths is not None:
        matrix, offsets = given.matrix, given.offsets + np.log(depths)
        [chi_square] = given.by_gene(lambda counts: [pearson(counts, fit_means(counts, matrix, offsets, 0.0))], threads)
        total_df -= given.df
    if total_df <= 0:
        return np.nan, 1.0, np.nan
    return chi_square.sum() / total_df, 1.0, special.chdtrc(total_df, chi_square.sum())


def _overall_zeros(
    given: Replicates, pvalues: np.ndarray, rng: np.random.Generator, threads: int | None
) -> tuple[tuple[float, float, float], float]:
    """Are more genes flagged than in NB counts drawn from these genes' own fits? And the typical dispersion."""
    rows = thin(len(given.counts), max(MOST_SIMULATED // len(given.matrix), 1000))
    part = replace(given, counts=given.counts[rows])
    level, dispersion, _ = gene_parameters(part, False, rng, threads)
    means = fit_means(part.counts, given.matrix, given.offsets, TYPICAL_DISPERSION)
    drawn = draw_counts(rng, means, dispersion[:, None])
    gappy = drawn.any(axis=1) & ~drawn.all(axis=1)
    part = replace(given, counts=drawn[gappy].astype(np.float64))

    def gains(counts: np.ndarray) -> list[np.ndarray]:
        return [zeros_statistic(counts, given.matrix, fit_nb(counts, given.matrix, given.offsets))]

    real, simulated = pvalues[rows] < SIGNIFICANCE, np.zeros(len(rows), bool)
    simulated[gappy] = _boundary_pvalues(part.by_gene(gains, threads)[0]) < SIGNIFICANCE
    more, fewer = np.count_nonzero(real & ~simulated), np.count_nonzero(simulated & ~real)
    sign_test = special.bdtrc(more - 1, more + fewer, 0.5)
    return (real.mean(), simulated.mean(), sign_test), float(np.median(dispersion[level >= np.median(level)]))
