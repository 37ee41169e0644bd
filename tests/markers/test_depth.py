import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

import wellpowered as wp
from wellpowered.data.matrix.containers import open_cells
from wellpowered.markers.depth import count_detected, depth_ratios
from wellpowered.markers.groups import compare_groups
from wellpowered.markers.kernels.allowance import depth_pvalues

LABELS = np.repeat(["deep", "shallow"], 500)
METHODS = ["wilcoxon", "t-test", "t-test_overestim_var"]


def counts_at(depths, markers=0, genes=1500):
    """The first genes are four times as high in the first 500 cells."""
    rng = np.random.default_rng(3)
    means = np.outer(depths * rng.lognormal(0, 0.3, len(depths)), rng.lognormal(-1.5, 1, genes))
    means[:500, :markers] *= 4
    return pd.DataFrame(rng.poisson(means)).add_prefix("g")


def cells(kept, **options):
    return counts_at(np.where(LABELS == "deep", 1, kept), **options)


def normalised(counts):
    return counts.div(counts.sum(axis=1), axis=0) * 1e4


def calls(table):
    return (table["padj"] < 0.05).sum()


@pytest.mark.parametrize("reference", [None, "deep", "shallow"])
@pytest.mark.parametrize("method", METHODS)
def test_depth_alone_makes_no_marker_and_changes_only_pvalues(method, reference):
    counts = cells(0.4)
    for values in (counts, np.log1p(normalised(counts))):
        table, plain = (
            wp.markers.rank(values, LABELS, method=method, reference=reference, pvalues=kind)
            for kind in ("accurate", "normal")
        )
        assert calls(table) == 0 and calls(plain) > 300
        pd.testing.assert_frame_equal(*(each.drop(columns=["pvalue", "padj"]) for each in (table, plain)))
        assert "allow for that difference in depth" in wp.markers.describe(table)
    for _, rows in table.groupby("group", observed=True):
        assert_allclose(rows["padj"], stats.false_discovery_control(rows["pvalue"]))


@pytest.mark.parametrize("method", METHODS)
def test_linear_values_and_a_panel_show_their_depth(method):
    assert calls(wp.markers.rank(normalised(cells(0.4)), LABELS, method=method)) == 0
    assert calls(wp.markers.rank(cells(0.4, genes=120), LABELS, method=method)) == 0


@pytest.mark.parametrize("method", METHODS)
def test_real_markers_stay_beside_uneven_depths(method):
    table = wp.markers.rank(cells(0.4, markers=40), LABELS, method=method).query("group == 'deep' and padj < 0.05")
    found = table["gene"].astype(str).str[1:].astype(int)[table["stat"] > 0]
    assert len(found) >= 34 and (found < 40).all()


def test_cells_of_similar_totals_give_the_shallow_side_no_markers():
    rng, is_deep = np.random.default_rng(1), np.arange(12_000) < 6000
    depths = np.where(is_deep, 1, 0.85) * rng.lognormal(0, 0.1, is_deep.size)
    counts = rng.poisson(np.outer(depths, np.geomspace(0.3, 8, 300)))
    plain = wp.markers.rank(counts, is_deep, groups=[False], pvalues="normal")
    assert calls(plain[plain["stat"] > 0]) > 10 and calls(wp.markers.rank(counts, is_deep, groups=[False])) == 0


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
@pytest.mark.parametrize("reference", [None, "shallow"])
def test_a_short_list_of_genes_has_the_pvalues_of_the_whole(layout, reference, annotate, small_blocks):
    data = annotate(layout(np.log1p(normalised(cells(0.4, genes=200))).to_numpy()), LABELS)
    if sparse.issparse(data.X):
        data.X.data[::7] = 0  # A zero that is stored is not a gene that is seen.
    whole, few = (
        wp.markers.rank(data, "group", scale="log1p", reference=reference, genes=genes)
        for genes in (None, ["g1", "g5", "g9"])
    )
    assert few.attrs["uneven_groups"] > 0
    assert_allclose(few["pvalue"], whole["pvalue"][whole["gene"].isin(few["gene"])], rtol=1e-12)


@pytest.mark.parametrize("reference", [None, "b"])
def test_depth_is_compared_within_strata(reference, annotate):
    batch, is_first = np.repeat([0, 1], 500), np.arange(1000) % 500 < np.repeat([400, 100], 500)

    def ranked(depths):
        data = annotate(counts_at(depths).to_numpy(), np.where(is_first, "a", "b"), batch=batch)
        return wp.markers.rank(data, "group", strata="batch", reference=reference)

    assert ranked(np.where(batch, 0.3, 1)).attrs["uneven_groups"] == 0
    # Over all cells the two groups are about equally deep, but in each batch one has half the reads of the other.
    hidden = ranked(np.where(batch, 0.3, 1) * np.where(is_first, 0.5, 1))
    assert hidden.attrs["uneven_groups"] > 0 and calls(hidden) == 0


def test_even_depths_leave_the_pvalues_of_shuffled_labels():
    counts = cells(1, markers=3)
    table = wp.markers.rank(counts, LABELS, groups=["deep"]).set_index("gene")
    # Ten genes show no depth.
    alone = wp.markers.rank(normalised(counts).iloc[:, :10], LABELS, groups=["deep"], scale="linear").set_index("gene")
    assert table.attrs["uneven_groups"] == 0
    assert_allclose(table["pvalue"][alone.index], alone["pvalue"], rtol=0.01)


@pytest.mark.parametrize("kept", [0.25, 0.5, 2])
def test_the_ratio_of_depths_is_recovered(kept, annotate):
    rng, depths = np.random.default_rng(1), np.where(LABELS == "deep", 1, kept)
    means = np.outer(depths, rng.lognormal(-1.5, 1.5, 1000))
    data = open_cells(annotate(rng.geometric(1 / (1 + means)) - 1, LABELS), None)
    comparison = compare_groups(data.labels("group"), None, "deep", None)
    assert_allclose(depth_ratios(count_detected(data.pieces(1), comparison), comparison), kept, rtol=0.03)


@pytest.mark.parametrize(("cells", "ratio"), [(20, 4), (20, 0.25), (300, 2)])
@pytest.mark.parametrize("rate", [0.01, 0.2, 1, 10])
def test_the_level_holds_for_a_poisson_gene_at_a_known_depth(cells, ratio, rate):
    rng, others, genes = np.random.default_rng(1), 300, 3000
    depths = np.repeat([ratio, 1], [cells, others]) * rng.lognormal(0, 0.3, cells + others)
    values = rng.poisson(rate * depths[:, None], (depths.size, genes)) / depths[:, None]
    table = wp.markers.rank(values, np.arange(depths.size) < cells, groups=[True], scale="scaled").sort_values("gene")
    allowed = depth_pvalues(table["stat"].to_numpy(), (values > 0).mean(axis=0), cells, others, ratio, ranked=True)
    pvalues = np.maximum(allowed, table["pvalue"])
    assert (pvalues < 0.05).mean() < 0.06 and (pvalues < 0.005).mean() < 0.009


@pytest.mark.parametrize("scaled", [False, True])
def test_a_small_group_that_lacks_rare_genes_by_chance_has_no_markers_by_the_t_test(scaled):
    values = np.log1p(normalised(cells(1)))
    values = (values - values.mean()) / values.std() if scaled else values
    labels, options = np.arange(1000) < 15, {"method": "t-test", "groups": [True]}
    assert calls(wp.markers.rank(values, labels, **options)) == 0
    assert calls(wp.markers.rank(values, labels, pvalues="normal", **options)) > 100


def test_values_without_zeros_keep_welchs_pvalues():
    values = np.random.default_rng(1).normal(10, 1, (20, 60)) + 3 * (np.arange(20) < 8)[:, None]
    table = wp.markers.rank(values, np.arange(20) < 8, method="t-test", groups=[True], scale="linear")
    assert_allclose(
        table.sort_values("gene")["pvalue"], stats.ttest_ind(values[:8], values[8:], equal_var=False).pvalue
    )
