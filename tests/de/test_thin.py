"""Tables with few reads and uneven depths, like the pseudobulk of a rare cell type."""

import numpy as np
import pandas as pd
import pytest

import wellpowered as wp
from wellpowered.de.engines.calibrated.centring import recentred
from wellpowered.de.engines.repeated import Effect
from wellpowered.de.engines.summaries import Answer, Hypothesis
from wellpowered.de.sets.depths import allowing_for_depths
from wellpowered.stats.least_squares import basis

GENES = 4000
IDS = [f"g{index}" for index in range(GENES)]
SETS = {f"set{index}": IDS[index::100] for index in range(100)}


def thin_fit(sizes, depths, seed=0, changes=0.0, **options):
    rng, group = np.random.default_rng(seed), np.repeat([0, 1], sizes)
    means = rng.lognormal(0, 1.5, (GENES, 1)) * np.take(depths, group) * 2.0 ** np.outer(changes, group)
    sheet = pd.DataFrame({"group": np.take(["a", "b"], group)}).rename(index="s{}".format)
    counts = pd.DataFrame(rng.poisson(rng.gamma(10, means / 10)), IDS, sheet.index)
    return wp.de.fit(counts, sheet, "~ group", **options)


def log2_ratio(factors):
    return np.log2(factors[5:]).mean() - np.log2(factors[:5]).mean()


def centred(fit):
    return recentred(fit.fit_means(), np.ones((len(fit.samples), 1))).fit


@pytest.mark.parametrize("ratio", [5, 20])
def test_the_default_test_finds_the_depths_that_a_median_of_ratios_misses(ratio):
    fits = [thin_fit((5, 5), (1, 1 / ratio), seed) for seed in range(6)]
    assert np.mean([log2_ratio(fit.factors) for fit in fits]) > 0.08 - np.log2(ratio)
    assert np.mean([log2_ratio(centred(fit).factors) for fit in fits]) == pytest.approx(-np.log2(ratio), abs=0.03)


def test_strong_changes_one_way_do_not_pass_for_depth():
    fit = thin_fit((5, 5), (1, 0.2), changes=4.0 * (np.arange(GENES) < GENES // 10))
    assert log2_ratio(fit.values.sum(axis=0)) > 1 + np.log2(0.2)
    assert log2_ratio(centred(fit).factors) == pytest.approx(np.log2(0.2), abs=0.1)


def test_deep_tables_keep_their_factors():
    fit = thin_fit((5, 5), (200, 40))
    np.testing.assert_array_equal(centred(fit).factors, fit.factors)


def test_base_means_keep_the_fits_factors_and_no_shift_is_noted():
    fit = thin_fit((5, 5), (1, 0.2))
    table = wp.de.test(fit)
    np.testing.assert_allclose(table["baseMean"], (fit.counts / fit.size_factors).mean(axis=1))
    assert not wp.checks(table)["message"].str.contains("More genes go").any()


def test_lengths_stay_in_the_factors():
    samples = [f"s{index}" for index in range(10)]
    lengths = pd.DataFrame(np.random.default_rng(0).uniform(900, 1100, (GENES, 10)), IDS, samples)
    fit = thin_fit((5, 5), (1, 0.2), lengths=lengths)
    factors = centred(fit).factors
    np.testing.assert_allclose((factors / fit.factors).std(axis=0), 0, atol=1e-12)
    assert log2_ratio(factors.mean(axis=0)) == pytest.approx(np.log2(0.2), abs=0.06)


@pytest.mark.parametrize("reduced", [None, "~ 1"])
@pytest.mark.parametrize("sizes", [(5, 5), (9, 3)])
def test_sets_keep_their_level(sizes, reduced):
    fits = (thin_fit(sizes, (1, 0.1), seed) for seed in range(24))
    pvalues = pd.concat(wp.de.gene_sets(fit, SETS, reduced=reduced)["pvalue"] for fit in fits)
    assert 0.015 < (pvalues < 0.05).mean() < 0.07


def test_pure_counting_noise_gives_the_error_and_df_of_its_known_variances():
    matrix, variances = np.column_stack([np.ones(12), np.repeat([0, 1], [9, 3])]), np.repeat([1.0, 10.0], [9, 3])
    pooled = (8 * 1 + 2 * 10) / 10
    plain = Effect(np.zeros(1), np.sqrt([pooled * (1 / 9 + 1 / 3)]), np.array([10.0]))
    hypothesis = Hypothesis(matrix, np.array([0.0, 1.0]))
    noise = {"counting": np.array([100.0]), "lean": np.zeros(1), "excess": variances / variances.mean() - 1}
    effect, _ = allowing_for_depths(Answer(plain, None), hypothesis, fitted=basis(matrix), **noise)
    assert effect.standard_error == pytest.approx(np.sqrt(1 / 9 + 10 / 3))
    assert effect.df == pytest.approx((8 * 1 + 2 * 10) ** 2 / (8 * 1**2 + 2 * 10**2))


@pytest.mark.parametrize("reduced", [None, "~ 1"])
def test_a_set_of_bursty_genes_is_not_lower_in_sums_of_fewer_cells(reduced):
    """Every gene has one mean in both groups. In the first two sets a few cells hold most of the reads."""
    rng, cells = np.random.default_rng(4), np.repeat([100, 10], 20)
    shapes = np.where(np.arange(GENES) % 100 < 2, 0.2, 3.0)[:, None] * cells
    counts = rng.poisson(rng.gamma(shapes, rng.lognormal(0, 1, (GENES, 1)) * cells / shapes))
    sheet = pd.DataFrame({"group": np.repeat(["a", "b"], 20)}).rename(index="s{}".format)
    sets = wp.de.gene_sets(wp.de.fit(pd.DataFrame(counts, IDS, sheet.index), sheet, "~ group"), SETS, reduced=reduced)
    assert (sets.loc[["set0", "set1"], "log2FoldChange"] < -0.1).all() and sets["padj"].min() > 0.05
