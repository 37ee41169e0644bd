"""Comparisons that one sample carries."""

import numpy as np
import pandas as pd
import pytest

import wellpowered as wp
from wellpowered.de.engines.calibrated.linear import Linearisation
from wellpowered.de.engines.calibrated.lone import share_without_one

GENES = 3000


def fitted(columns, design, depths=1.0, changes=1.0, seed=0):
    rng, sheet = np.random.default_rng(seed), pd.DataFrame(columns).rename(index="s{}".format)
    means = rng.lognormal(4, 1, (GENES, 1)) * np.ones(len(sheet)) * depths * changes
    counts = pd.DataFrame(rng.poisson(rng.gamma(25, means / 25)), columns=sheet.index)
    return wp.de.fit(counts.rename(index="g{}".format), sheet, design)


@pytest.mark.parametrize("reduced", [None, "~ 1"])
@pytest.mark.parametrize(
    ("x", "design", "depths"),
    [
        ([1, 2, 3, 4, 5, 6, 7, 50], "~ numeric(x)", 1.0),
        (list("aaaaab"), "~ x", 1.0),
        (list("aaabbb"), "~ x", [0.002, 0.002, 0.03, 0.002, 0.002, 0.03]),
    ],
)
def test_outliers_in_the_sample_that_carries_a_comparison_are_not_called(x, design, depths, reduced):
    changes = np.ones((GENES, len(x)))
    changes[:10, -1] = 30
    table = wp.de.test(fitted({"x": x}, design, depths, changes), reduced=reduced)
    assert (table["pvalue"][:10] < 0.05).sum() >= 5 and table["padj"].min() > 0.05


def test_a_change_in_many_genes_is_found_in_a_lone_sample():
    changes = np.ones((GENES, 6))
    changes[:600, -1] = np.resize([8, 1 / 8], 600)
    is_called = wp.de.test(fitted({"x": list("aaaaab")}, "~ x", changes=changes))["padj"] < 0.05
    assert is_called[:600].mean() > 0.8 and is_called[600:].mean() < 0.02


def test_the_share_is_that_of_fitting_again_without_each_sample():
    means = fitted({"x": list("aabbccc"), "z": [1, 4, 2, 9, 3, 5, 7]}, "~ numeric(z) + x").fit_means()
    how, genes = Linearisation(means, means.matrix[:, :2]), np.arange(20)
    block = how.block(genes)

    def gained(gene, kept):
        roots = np.sqrt(block.weights[gene, kept])
        values, matrix = block.errors[gene, kept] * roots, means.matrix[kept] * roots[:, None]
        return np.subtract(*(np.linalg.lstsq(each, values)[1][0] for each in (matrix[:, :2], matrix)))

    everyone = np.arange(7)
    least = [min(gained(gene, everyone != out) for out in everyone) / gained(gene, everyone) for gene in genes]
    np.testing.assert_allclose(share_without_one(how, genes), np.minimum(least, 1), atol=1e-6)


def test_the_fewest_replicates_are_named():
    pairs = {"x": list("abababab"), "pair": list("kkllmmnn")}
    tables = [wp.de.test(fitted({name: each[:n] for name, each in pairs.items()}, "~ pair + x")) for n in (6, 8)]
    assert ["replicates" in set(wp.checks(table)["name"]) for table in tables] == [True, False]
