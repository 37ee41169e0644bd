import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from scipy import sparse, stats

import wellpowered as wp
from verification.markers_peers import logged, scanpy_error, scipy_error
from verification.markers_worked_example import SETTINGS, markers_found


def rows_of(table, group):
    """A group's rows in the order of the genes."""
    return table[table["group"] == group].sort_values("gene")


@pytest.mark.parametrize("method", ["wilcoxon", "t-test"])
@pytest.mark.parametrize("reference", [None, "b"])
def test_every_column_from_first_principles(cells, small_blocks, method, reference):
    table = wp.markers.rank(cells, "group", method=method, reference=reference, auc=True, pvalues="normal")
    counts, labels = cells.X.toarray().astype(float), cells.obs["group"]
    linear = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1) * 1e4
    assert list(table["group"].unique()) == [name for name in "abcd" if name != reference]
    assert scipy_error(table, np.log1p(linear), labels) < 1e-9
    for group, ranked in table.groupby("group", observed=True):
        assert ranked["stat"].is_monotonic_decreasing
        rows = ranked.sort_values("gene")
        inside = linear[labels == group]
        outside = linear[labels == reference if reference else labels.notna() & (labels != group)]
        u = stats.mannwhitneyu(inside, outside, method="asymptotic").statistic
        assert_allclose(rows["auc"], u / len(inside) / len(outside), rtol=1e-12)
        assert_allclose(rows["padj"], stats.false_discovery_control(rows["pvalue"]), rtol=1e-12)
        assert_allclose(rows["fraction_in"], (inside > 0).mean(axis=0))
        assert_allclose(rows["fraction_out"], (outside > 0).mean(axis=0))
        both = inside.any(axis=0) & outside.any(axis=0)
        ratio = inside.mean(axis=0)[both] / outside.mean(axis=0)[both]
        assert_allclose(rows["log2FoldChange"][both], np.log2(ratio), atol=1e-10)
    assert table.attrs["unlabelled"] == labels.isna().sum() > 0


@given(seed=st.integers(0, 2**32), size=st.integers(6, 90), levels=st.integers(1, 30), with_reference=st.booleans())
def test_any_mix_of_ties_zeros_and_negatives(seed, size, levels, with_reference):
    rng = np.random.default_rng(seed)
    values = rng.integers(-levels, levels + 1, (size, 5)) * (rng.random((size, 5)) < rng.random(5)) / 4
    labels = pd.Series(np.append(list("aabbcc"), rng.choice(list("abc"), size - 6)))
    frame = pd.DataFrame(values, columns=list("vwxyz")).assign(group=labels)
    table = wp.markers.rank(frame, "group", scale="linear", reference="c" if with_reference else None, pvalues="normal")
    assert scipy_error(table, values, labels) < 1e-9


@pytest.mark.parametrize("name", ["pbmc3k", "kang_ifnb"])
def test_real_data_agree_with_scipy_and_scanpy(real, name):
    data, groupby = real[name]
    data = logged(data)[data.obs[groupby].notna()].copy()[:, ::12].copy()
    reference = data.obs[groupby].iloc[0]
    for options in ({}, {"reference": reference}, {"method": "t-test"}):
        table = wp.markers.rank(data, groupby, pvalues="normal", **options)
        assert table.attrs["scale"] == "log1p"
        assert scipy_error(table, data.X.toarray(), data.obs[groupby]) < 1e-9
    for options in ({"tie_correct": False}, {"method": "t-test_overestim_var", "reference": reference}):
        assert scanpy_error(wp.markers.rank(data, groupby, **options), data) < 1e-5


@pytest.mark.parametrize("reference", [None, "d"])
def test_strata_are_van_elterens_test(cells, reference):
    labels = cells.obs["group"]
    cells.obs.loc[labels == "d", "sample"] = np.resize(["s1", "s2"], (labels == "d").sum())
    values = cells.X.toarray().astype(float)[:, 8:]
    table = wp.markers.rank(cells[:, 8:].copy(), "group", strata="sample", scale="linear", reference=reference)
    excess = variance = pairs = 0
    for sample in ("s1", "s2", "s3"):
        other = labels == reference if reference else labels.notna() & (labels != "a")
        x, y = (values[chosen & (cells.obs["sample"] == sample)] for chosen in (labels == "a", other))
        if len(y):
            n, total = len(x), len(x) + len(y)
            scores = stats.rankdata(np.vstack([x, y]), axis=0) / (total + 1)
            excess += scores[:n].sum(axis=0) - n / 2
            variance += n * len(y) / total * scores.var(axis=0, ddof=1)
            pairs += n * len(y) / (total + 1)
    rows = rows_of(table, "a")
    assert_allclose(rows["stat"], excess / np.sqrt(np.maximum(variance, 1e-9)), atol=1e-9)
    assert_allclose(rows["auc"], 0.5 + excess / pairs)


def test_strata_see_through_a_batch_effect(annotate):
    batch = np.repeat(["x", "y", "z"], [200, 200, 5])
    group = np.repeat(["a", "b", "a", "b", "alone"], [180, 20, 20, 180, 5])
    data = annotate(np.random.default_rng(0).normal(size=(405, 1)) + 5 * (batch == "x")[:, None], group, batch=batch)
    assert wp.markers.rank(data, "group")["pvalue"][0] < 1e-20
    table = wp.markers.rank(data, "group", strata="batch")
    assert table["pvalue"][0] > 0.05
    assert table["status"].iloc[-1] == "skipped: no stratum with other cells"


@pytest.mark.parametrize("groups", ["ab", "abcd"])
def test_logreg_agrees_with_scikit_learn(cells, groups):
    from sklearn.linear_model import LogisticRegression

    data = logged(cells)[cells.obs["group"].isin(list(groups))].copy()
    # Halving the cells' weights doubles the penalty, whose own argument differs between versions.
    model = LogisticRegression(tol=1e-10, solver="newton-cg")
    model.fit(data.X.astype(float), data.obs["group"], sample_weight=np.full(data.n_obs, 0.5))
    table = wp.markers.rank(data, "group", method="logreg", penalty=2)
    assert_allclose(rows_of(table, groups[-1])["stat"], model.coef_[-1], atol=1e-4)
    assert table["pvalue"].isna().all() and table["auc"].notna().all()
    against = wp.markers.rank(data, "group", method="logreg", penalty=2, reference="a")
    expected = model.coef_[-1] - (model.coef_[0] if len(groups) > 2 else 0)
    assert_allclose(rows_of(against, groups[-1])["stat"], expected, atol=1e-4)


@pytest.mark.parametrize(("cells", "genes", "unit"), [(60, 300, 1), (5000, 12, 1), (300, 20, 1000)])
def test_logreg_converges_on_wide_tall_and_large_values(cells, genes, unit):
    from sklearn.linear_model import LogisticRegression

    rng, group = np.random.default_rng(2), np.arange(cells) % 3
    values = rng.poisson(rng.lognormal(0, 0.1, (3, genes))[group]) * rng.uniform(0.5, 2, genes) * unit
    expected = LogisticRegression(tol=1e-12, solver="newton-cg", max_iter=1000).fit(values, group).coef_
    table = wp.markers.rank(sparse.csr_matrix(values), group, method="logreg", scale="linear")
    found = table["stat"].to_numpy().reshape(3, -1)
    assert_allclose(found * unit, -np.sort(-(expected - expected.mean(axis=0))) * unit, atol=3e-4)


@pytest.mark.parametrize("method", ["wilcoxon", "t-test"])
def test_order_holds_where_pvalues_underflow(annotate, method):
    inside = np.arange(20_000) < 10_000
    values = np.random.default_rng(0).normal(size=(20_000, 3)) + np.outer(inside, [1.5, 3, 2])
    rows = wp.markers.rank(annotate(values, inside), "group", method=method, groups=[True])
    assert list(rows["gene"]) == ["g1", "g2", "g0"] and (rows["pvalue"] == 0).all()


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_a_gene_constant_within_groups_comes_first_in_the_t_test(annotate, layout):
    group = np.resize(["a", "b", "c"], 999)
    values = np.random.default_rng(0).random((999, 3)) + 50 * (group == "a")[:, None]
    values[:, 1], values[:, 2] = np.where(group == "a", 0.3, 0.1), 0.7
    table = wp.markers.rank(annotate(layout(values), group), "group", method="t-test", scale="linear")
    assert table.loc[0, ["gene", "stat", "pvalue"]].tolist() == ["g1", np.inf, 0]
    assert table.loc[2, ["gene", "stat", "pvalue"]].tolist() == ["g2", 0, 1]


def test_fold_changes_of_absent_genes_are_modest(annotate):
    values = np.zeros((1000, 3))
    values[100:190, 0], values[:50, 1] = 2.0, 7.0
    rows = rows_of(wp.markers.rank(annotate(values, np.arange(1000) >= 100), "group", scale="linear"), "False")
    assert_allclose(rows["log2FoldChange"], [-np.log2(21), np.log2(901), 0])


@pytest.mark.parametrize("reference", [None, "1"])
def test_ten_million_cells_in_float32(reference):
    size, inside = 10_000_000, 4_000_000
    group = pd.Categorical.from_codes((np.arange(size) >= inside).astype(np.int8), ["0", "1"])
    values = np.full(size, 0.1, np.float32)
    values[:3] = 0.2
    frame = pd.DataFrame({"gene": values, "group": group})
    options = {"scale": "linear", "reference": reference, "groups": ["0"]}
    # With two distinct values, z is sqrt(N - 1) times the correlation of value and group.
    correlation = 3 * (size - inside) / np.sqrt(float(3 * (size - 3) * inside * (size - inside)))
    assert_allclose(wp.markers.rank(frame, "group", **options)["stat"], np.sqrt(size - 1) * correlation, rtol=1e-12)
    t = 3 / np.sqrt(3 * (inside - 3) / (inside - 1))
    assert_allclose(wp.markers.rank(frame, "group", method="t-test", **options)["stat"], t, rtol=1e-8)


@pytest.mark.parametrize("setting", SETTINGS)
def test_the_worked_example(setting):
    background, marker, means, variances, expected = setting
    truth = wp.markers.simulate(background=background, marker=marker, rng=0).truth.iloc[0]
    assert_allclose(truth[["mean_out", "mean_in"]].astype(float), means, atol=0.005)
    assert_allclose(truth[["variance_out", "variance_in"]].astype(float), variances, atol=0.005)
    found = markers_found(background, marker)
    assert (np.abs(found.mean(axis=0) - expected) <= 0.05 + 3 * np.sqrt(2) * found.std(axis=0) / 10).all()


def test_simulated_counts_follow_their_laws(tmp_path):
    options = {"cells": 40_000, "genes": 30, "clusters": 2, "cluster_cells": 15_000, "markers": 5, "effect": 1.0}
    simulation = wp.markers.simulate(**options, rng=1, threads=1)
    counts = simulation.data.X.toarray()
    assert_allclose([counts[:, 10:].mean(), counts[:, 10:].var()], [0.9, 8.19], rtol=0.02)
    assert_allclose([counts[:15_000, :5].mean(), counts[15_000:30_000, 5:10].mean()], 1.8, rtol=0.04)
    assert_allclose(simulation.truth["log2FoldChange"], 1)
    assert (wp.markers.simulate(**options, rng=1, threads=3).data.X != simulation.data.X).nnz == 0
    wp.save(simulation, tmp_path / "cells.wp")
    assert repr(wp.load(tmp_path / "cells.wp")) == repr(simulation)
