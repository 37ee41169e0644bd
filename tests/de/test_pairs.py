"""The default test in paired designs, and with the fewest replicates."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import wellpowered as wp
from wellpowered.data.design import build_design
from wellpowered.de.engines.repeated import fit_repeated

GENES = 4000


def pairs(count):
    sheet = pd.DataFrame({"patient": np.repeat([f"p{each}" for each in range(count)], 2), "x": ["a", "b"] * count})
    return sheet.rename(index="s{}".format)


def paired_table(logs, rng):
    sheet, means = pairs(logs.shape[1] // 2), np.exp(logs) / np.exp(logs).mean(axis=1, keepdims=True)
    means *= rng.uniform(5000, 20_000, (len(logs), 1))
    counts = pd.DataFrame(rng.poisson(means), columns=sheet.index).rename(index="g{}".format)
    return wp.de.test(wp.de.fit(counts, sheet, "~ patient + x", size_factors=pd.Series(1.0, sheet.index)))


def test_large_differences_of_unlike_sizes_do_not_pass_for_precise():
    rng = np.random.default_rng(1)
    logs = rng.normal(size=(GENES, 12)) * np.sqrt(1 / rng.chisquare(4, (GENES, 1)))
    differences = np.array([9.0, 2.1, 3.9, 1.3, 2.2, 8.0])
    logs[0] = np.outer(differences, [-0.5, 0.5]).ravel()
    # The prior's few degrees of freedom can make the paired t-test somewhat surer, but not a hundredfold.
    assert paired_table(logs, rng)["pvalue"].iloc[0] > stats.ttest_1samp(differences, 0).pvalue / 30


@pytest.mark.parametrize("count", [4, 6, 10])
def test_very_noisy_genes_keep_the_level_in_pairs(count):
    rng = np.random.default_rng(count)
    sds = np.repeat([2.5, 0.3], [GENES, 4 * GENES]) * np.sqrt(8 / rng.chisquare(8, 5 * GENES))
    table = paired_table((rng.normal(size=(len(sds), 2 * count)) * sds[:, None]).clip(-9, 9), rng)
    assert (table["pvalue"] < 0.001).mean() < 0.0017 and table["padj"].min() > 0.05


def test_a_random_term_gains_no_more_freedom_than_the_other_stratum_has():
    # One factor drives every gene, so that the two sums of squares foretell each other far too well.
    rng, design = np.random.default_rng(2), build_design(pairs(4), "~ x + (1|patient)", allow_random=True)
    values = np.outer(rng.normal(size=GENES), rng.normal(size=8)) + 0.05 * rng.normal(size=(GENES, 8))
    effect = fit_repeated(values, design.matrix, design.subjects, rng.normal(size=GENES)).effect(np.array([0.0, 1.0]))
    assert np.median(effect.df) < 12
