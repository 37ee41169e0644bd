import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import wellpowered as wp
from verification._markers import exact_pvalue, shifted_genes
from verification.markers_level import false_markers, small_strata_ratios, tail_ratios


def ranked(values, inside, **options):
    table = wp.markers.rank(values, inside, scale="linear", groups=[True], **options)
    return table.sort_values("gene")


@pytest.mark.parametrize("options", [{}, {"reference": True}, {"stratified": True}])
@pytest.mark.parametrize("tied", [False, True])
def test_tails_are_near_the_exact_ones(tied, options):
    ratios = tail_ratios(np.random.default_rng(3), 90, 6, tied=tied, genes=16, **options)
    assert ratios.size >= 3 and np.abs(np.log(ratios)).max() < np.log(1.5)


@pytest.mark.parametrize("design", [([4] * 6, [2] * 6), ([3, 8, 20], [2, 6, 3])])
@pytest.mark.parametrize("tied", [False, True])
def test_so_are_those_in_tiny_strata(tied, design):
    ratios = small_strata_ratios(np.random.default_rng(3), *design, tied=tied, genes=16)
    assert ratios.size >= 3 and np.abs(np.log(ratios)).max() < np.log(1.5)


def test_a_gene_that_is_on_or_off_has_the_hypergeometric_tail():
    values, inside = np.zeros((3000, 4)), np.arange(3000) < 10
    for gene, (within, outside) in enumerate([(1, 0), (2, 5), (4, 60), (10, 300)]):
        values[:within, gene] = values[100 : 100 + outside, gene] = 1
    expected = stats.hypergeom.sf(values[inside].sum(axis=0) - 1, 3000, values.sum(axis=0), 10)
    assert_allclose(ranked(values, inside)["pvalue"], expected, rtol=2e-3)


@pytest.mark.parametrize("stratified", [False, True])
def test_large_groups_of_common_genes_get_nearly_the_normal_tails(stratified):
    rng, inside = np.random.default_rng(1), np.arange(8000) < 2000
    values = rng.poisson(np.geomspace(0.3, 8, 60) * (1 + 0.05 * inside[:, None])) / rng.uniform(0.5, 2, (8000, 1))
    frame = pd.DataFrame(values).assign(batch=np.arange(8000) % 4)
    accurate, normal = (
        ranked(frame, inside, strata="batch" if stratified else None, pvalues=kind) for kind in ("accurate", "normal")
    )
    assert (normal["pvalue"] < 0.01).sum() > 10 and accurate["stat"].equals(normal["stat"])
    assert_allclose(accurate["pvalue"], normal["pvalue"], rtol=0.1)


@given(seed=st.integers(0, 2**32), size=st.integers(8, 40), levels=st.integers(1, 30), lowest=st.sampled_from([0, -1]))
def test_no_mix_of_ties_zeros_and_negatives_misstates_the_evidence(seed, size, levels, lowest):
    rng = np.random.default_rng(seed)
    inside = np.arange(size) < rng.integers(2, 7)
    values = rng.integers(lowest * levels, levels + 1, (size, 4)) * (rng.random((size, 4)) < rng.random(4))
    values[inside] += rng.integers(0, levels + 1, (inside.sum(), 4))
    table = ranked(values.astype(float), inside)
    assert_allclose(table["padj"], stats.false_discovery_control(table["pvalue"]), rtol=1e-12)
    for gene in np.flatnonzero(table["stat"].abs() > 1.9):
        assert 1 / 2 < table["pvalue"].iloc[gene] / exact_pvalue(values[:, gene], inside) < 2


def test_random_groups_of_real_cells_have_no_markers(real):
    data = real["pbmc3k"][0]
    assert false_markers(data, 1, pvalues="normal").mean() > 50
    assert np.count_nonzero(false_markers(data, 2)) <= 2


def test_a_t_test_allows_for_a_gene_in_few_cells():
    rng, inside = np.random.default_rng(1), np.arange(3000) < 300
    rare, common = (rng.random(3000) < 0.01) & ~inside, rng.normal(5, 1, 3000) + inside
    values = np.column_stack([rare, common])
    table, welch = (
        ranked(values, inside, method="t-test"),
        stats.ttest_ind(values[inside], values[~inside], equal_var=False),
    )
    assert (welch.pvalue < 1e-5).all()
    shuffled = stats.chi2_contingency(pd.crosstab(rare, inside), correction=False).pvalue
    assert_allclose(table["pvalue"], [shuffled, welch.pvalue[1]], rtol=0.01)


@pytest.mark.parametrize("reference", [None, "b"])
def test_a_row_is_the_same_whatever_other_genes_are_tested(reference):
    rng, group = np.random.default_rng(4), np.resize(["a", "b", "b", "c", "c"], 60)
    values = shifted_genes(rng, group == "a", 30, tied=True) - np.arange(30) % 3
    frame = pd.DataFrame(values, columns=[f"g{gene}" for gene in range(30)]).assign(batch=np.arange(60) // 15)
    options = {"scale": "linear", "strata": "batch", "reference": reference}
    every = wp.markers.rank(frame, group, **options).set_index(["group", "gene"])["pvalue"]
    for gene in ("g20", "g24", "g28"):
        alone = wp.markers.rank(frame, group, genes=[gene], **options).set_index(["group", "gene"])["pvalue"]
        assert alone.tolist() == every[alone.index.tolist()].tolist()
