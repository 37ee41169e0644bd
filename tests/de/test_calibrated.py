"""The default test, against known truths and plain least squares."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy import optimize, stats

import wellpowered as wp
from wellpowered.de.engines.calibrated import testing
from wellpowered.de.engines.calibrated.adjustment import (
    DOUBT,
    EVEN_SHARE,
    EVIDENCE,
    TYPICAL_CHANGE,
    power_weights,
    weighted_padj,
)
from wellpowered.de.engines.calibrated.centring import recentred
from wellpowered.de.engines.calibrated.linear import Linearisation
from wellpowered.de.engines.calibrated.means import fit_means
from wellpowered.de.engines.calibrated.variances import moderate, spread_of
from wellpowered.de.engines.calibrated.weighted import Space
from wellpowered.de.engines.tested import Question
from wellpowered.stats.bins import Bins
from wellpowered.stats.moderation import moderate_locally
from wellpowered.stats.multitest import benjamini_hochberg

GENES = 2000
B_VS_A = ("group", "b", "a")


def study(columns, changes=0.0, dispersion=0.1, mean=None, seed=0):
    """Negative binomial counts with these log2 changes, genes by samples."""
    rng, sheet = np.random.default_rng(seed), pd.DataFrame(columns).rename(index="s{}".format)
    means = rng.lognormal(5, 1.2, (GENES, 1)) if mean is None else mean
    rates = means * np.exp2(changes) * rng.gamma(1 / dispersion, dispersion, (GENES, len(sheet)))
    return pd.DataFrame(rng.poisson(rates), columns=sheet.index).rename(index="g{}".format), sheet


def first(count, size):
    """A log2 change of alternating sign in the first genes."""
    return (np.arange(GENES) < count) * size * (-1.0) ** np.arange(GENES)


def two_groups(per_group, truth=0.0, extra=0.0, **options):
    side = np.repeat([0, 1], per_group)
    return study({"group": np.array(["a", "b"])[side]}, np.outer(truth, side) + extra, **options)


def tested(counts, sheet, design="~ group", contrast=B_VS_A, fit=None, **options):
    return wp.de.test(wp.de.fit(counts, sheet, design, **(fit or {})), contrast, **options)


tested.__test__ = False


@given(st.integers(0, 1000), st.integers(0, 4), st.integers(0, 3), st.booleans())
def test_weighted_fits_are_those_of_plain_least_squares(seed, levels, slopes, intercept):
    rng = np.random.default_rng(seed)
    indicators = np.eye(levels + 1)[np.arange(12) % (levels + 1), 1:]
    matrix = np.column_stack([np.ones((12, int(intercept))), indicators, rng.normal(size=(12, slopes))])
    values, weights = rng.normal(size=(3, 12)), rng.lognormal(size=(3, 12))
    for row, weight, fitted in zip(values, weights**0.5, Space(matrix).fitted(values, weights), strict=True):
        wanted = matrix @ np.linalg.lstsq(matrix * weight[:, None], row * weight, rcond=None)[0]
        np.testing.assert_allclose(fitted, wanted, atol=1e-8)


def test_the_prior_follows_abundance_in_level_and_spread():
    rng, abundance = np.random.default_rng(0), np.linspace(0, 1, 40_000)
    prior_df = np.where(abundance < 0.5, 12, 3)
    variances = np.exp(abundance) * stats.f.rvs(6, prior_df, random_state=rng)
    found = moderate_locally(variances, np.full(len(abundance), 6.0), Bins(abundance))
    for part, wanted in ((slice(0, 18_000), 12), (slice(22_000, None), 3)):
        assert np.median(found.df[part]) - 6 == pytest.approx(wanted, rel=0.2)
        assert np.median(found.prior[part] / np.exp(abundance[part])) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(("size", "dispersion"), [(1, 0.05), (4, 0.05), (2, 0.6)])
def test_fold_changes_are_unbiased_and_intervals_cover(size, dispersion):
    truth = first(1200, size)
    table = tested(*two_groups(6, truth, dispersion=dispersion, seed=1), fit={"size_factors": 1.0})
    assert (table["log2FoldChange"] / truth)[:1200].mean() == pytest.approx(1, abs=0.03)
    covered = table["lower"].le(truth) & table["upper"].ge(truth)
    assert 0.92 < covered[:1200].mean() < 0.98 and 0.93 < covered[1200:].mean() < 0.97
    assert table["log2FoldChange"].between(table["lower"], table["upper"]).all()
    assert ((table["lower"] * table["upper"] > 0) == (table["pvalue"] < 0.05)).mean() > 0.995


def test_the_fold_change_is_the_ratio_of_means_but_bounded():
    counts, sheet = two_groups(3, mean=3000)
    counts.iloc[:2] = [[0, 0, 0, 900, 1100, 1000], [0, 0, 0, 0, 0, 5_000_000]]
    table = tested(counts, sheet, fit={"size_factors": 1.0})
    ratios = counts.iloc[2:, 3:].sum(axis=1) / counts.iloc[2:, :3].sum(axis=1)
    np.testing.assert_allclose(table["log2FoldChange"][2:], np.log2(ratios), atol=1e-3)
    assert table["log2FoldChange"][:2].between(8, 12).all()
    assert table.loc["g0", "padj"] < 0.01 and table.loc["g1", "padj"] > 0.1


def test_effects_that_add_on_the_log_scale_are_no_interaction():
    strain, side = np.repeat([0, 1], 8), np.tile(np.repeat([0, 1], 4), 2)
    columns = {"strain": np.array(["x", "y"])[strain], "group": np.array(["a", "b"])[side]}
    counts, sheet = study(columns, np.outer(first(600, 4), strain) + np.outer(first(600, 2), side), 0.02, mean=2000)
    table = tested(counts, sheet, "~ strain * group", within={"strain": "y"}, versus={"strain": "x"})
    assert 0.02 < (table["pvalue"][:600] < 0.05).mean() < 0.08


def test_groups_without_counts_do_not_lower_the_variance_of_others():
    level = np.repeat(np.arange(6), 3)
    counts, sheet = study({"group": np.array(list("abcdef"))[level]}, np.outer(np.arange(GENES) < 600, level > 1) * -30)
    assert (tested(counts, sheet)["pvalue"][:600] < 0.05).mean() < 0.08


def test_a_shallow_group_and_length_offsets_give_no_calls():
    side, lengths = np.repeat([0, 1], 8), np.random.default_rng(1).lognormal(0, 1, (GENES, 2))
    counts, sheet = two_groups(8, extra=np.log2(np.where(side, 0.1, 1) * lengths[:, side]) - 3)
    table = tested(counts, sheet, fit={"lengths": pd.DataFrame(lengths[:, side], counts.index, counts.columns)})
    assert (table["pvalue"] < 0.05).mean() < 0.07 and (table["padj"] < 0.05).sum() <= 1


@pytest.mark.parametrize("design", ["~ group", "~ group + (1|patient)"])
def test_weak_genes_are_level_though_one_group_is_far_shallower(design):
    columns = {"group": [*"ab"] * 50, "patient": [f"p{index // 2}" for index in range(100)]}
    depths = np.resize([1, 0.1], 100)
    counts, sheet = study(columns, mean=np.geomspace(0.03, 30, GENES)[:, None] * depths)
    table = tested(counts, sheet, design, fit={"size_factors": depths})
    assert abs(table["stat"][table["baseMean"].between(0.3, 5)].mean()) < 0.15
    assert (table["pvalue"] < 0.001).sum() <= 6


def test_f_allows_for_skew_as_t_does():
    counts, sheet = study({"group": [*"aaa", *"b" * 12]}, dispersion=0.8, mean=1.0)
    fit = wp.de.fit(counts, sheet, "~ group")
    np.testing.assert_allclose(wp.de.test(fit, reduced="~ 1")["pvalue"], wp.de.test(fit)["pvalue"], rtol=1e-6)


@pytest.mark.parametrize(("alternative", "level"), [("greaterAbs", 0.05), ("greaterAbs2014", 0.025), ("lessAbs", 0.05)])
def test_genes_just_at_a_threshold_pass_it_at_the_stated_rate(alternative, level):
    options = {"fit": {"size_factors": 1.0}, "lfc_threshold": 1, "alternative": alternative}
    assert (tested(*two_groups(6, first(GENES, 1)), **options)["pvalue"] < 0.05).mean() == pytest.approx(
        level, abs=0.015
    )


def test_greater_abs_follows_todays_deseq2(plain):
    table = wp.de.test(plain, test="wald", lfc_threshold=0.5).dropna(subset="pvalue")
    size, error = table["log2FoldChange"].abs(), table["lfcSE"]
    np.testing.assert_allclose(
        table["pvalue"], stats.norm.cdf((0.5 - size) / error) + stats.norm.cdf((-0.5 - size) / error)
    )
    np.testing.assert_allclose(table["stat"], table["log2FoldChange"] / error)


def test_t_and_f_and_the_shared_values_agree(plain):
    by_contrast, by_design = wp.de.test(plain), wp.de.test(plain, reduced="~ 1")
    np.testing.assert_allclose(by_contrast["pvalue"], by_design["pvalue"], rtol=1e-6)
    means = recentred(plain.fit_means(), np.ones((len(plain.samples), 1))).fit
    how = Linearisation(means, means.matrix[:, :1])
    block = how.block(slice(None))
    covariances = np.linalg.inv(np.einsum("sa,gs,sb->gab", means.matrix, block.weights, means.matrix))
    coefficients = np.einsum("gab,sb,gs->ga", covariances, means.matrix, block.weights * block.errors)
    squared = block.weights * (block.errors - coefficients @ means.matrix.T) ** 2
    pulls = (covariances[:, 1] @ means.matrix.T) ** 2 * block.weights
    variances = moderate(how, spread_of(how, block, squared, pulls)).variances
    wanted = coefficients[:, 1] / np.sqrt(covariances[:, 1, 1] * variances)
    np.testing.assert_allclose(by_contrast["stat"].iloc[means.genes], wanted, atol=1e-9)


def test_shrinkage_is_the_posterior_mode(plain):
    raw, shrunk = wp.de.test(plain).dropna()[::40], wp.de.shrink(plain)
    for gene, row in raw.iterrows():

        def loss(x, row=row):
            return (
                np.log1p((x / shrunk.attrs["prior_scale"]) ** 2) + ((x - row["log2FoldChange"]) / row["lfcSE"]) ** 2 / 2
            )

        assert shrunk.at[gene, "log2FoldChange"] == pytest.approx(optimize.brute(loss, [(-9, 9)], Ns=500)[0], abs=0.01)


def test_a_spline_finds_a_course_over_time():
    time = np.repeat([0, 1, 2, 4, 6, 8], 2)
    counts, sheet = study({"time": time}, np.outer(first(200, 2), np.sin(time / 8 * np.pi)))
    called = tested(counts, sheet, "~ spline(time, 3)", None, reduced="~ 1")["padj"] < 0.05
    assert called[:200].mean() > 0.8 and called[200:].sum() < 0.1 * called.sum()


def test_a_random_term_keeps_patients_from_counting_twice(tmp_path):
    patient, visit = np.repeat(np.arange(12), 2)[:-1], np.tile([0, 1], 12)[:-1]
    columns = {"patient": patient, "group": np.array(["a", "b"])[patient % 2], "visit": np.array(["u", "v"])[visit]}
    own = np.random.default_rng(1).normal(0, 0.8, (GENES, 12))[:, patient]
    counts, sheet = study(columns, own + np.outer(first(300, 1), visit), 0.05)
    fit = wp.de.fit(counts, sheet, "~ group + visit + (1|patient)")
    between, within = wp.de.test(fit, "group"), wp.de.test(fit, "visit")
    assert 0.03 < (between["pvalue"] < 0.05).mean() < 0.07
    assert (tested(counts, sheet, "~ group + visit")["pvalue"] < 0.05).mean() > 0.1
    assert (within["padj"][:300] < 0.05).mean() > 0.9
    assert (within["log2FoldChange"] * first(300, 1))[:300].mean() == pytest.approx(1, abs=0.05)
    assert within["lower"].le(first(300, 1)).mul(within["upper"].ge(first(300, 1)))[:300].mean() > 0.9
    np.testing.assert_allclose(wp.de.test(fit, reduced="~ group + (1|patient)")["pvalue"], within["pvalue"], rtol=1e-5)
    wp.save(fit, tmp_path / "fit")
    assert "linear mixed model" in wp.report.de(wp.load(tmp_path / "fit"), within).html()
    for refused in (
        lambda: wp.de.test(fit, test="wald"),
        lambda: wp.de.permute(fit),
    ):
        with pytest.raises(wp.WellpoweredError, match=r"random term \(1\|patient\)"):
            refused()


def test_hidden_factors_take_out_an_unknown_unbalanced_batch():
    batch, truth = np.array([0] * 6 + [1] * 2 + [0] * 2 + [1] * 6), first(200, 1.2)
    data = two_groups(8, truth, np.outer(np.random.default_rng(1).normal(0, 1, GENES), batch), dispersion=0.05)
    fit = wp.de.fit(*data, "~ group", hidden="auto")
    assert abs(np.corrcoef(fit.hidden["hidden1"], batch)[0, 1]) > 0.98
    called = wp.de.test(fit)["padj"] < 0.05
    assert called[:200].mean() > 0.9 and called[200:].sum() < 0.1 * called.sum()
    assert (tested(*data)["padj"] < 0.05)[:200].mean() < called[:200].mean() - 0.1
    assert "runs along 'hidden1'" in wp.checks(wp.de.test(fit))["message"].str.cat()
    with pytest.warns(wp.WellpoweredWarning, match="count as known"):
        wp.de.test(fit, test="wald")
    with pytest.raises(wp.WellpoweredError, match="too few for 14"):
        wp.de.fit(*data, "~ group", hidden=14)


@pytest.mark.parametrize("kind", ["uneven response", "uneven response in most genes", "along a factor"])
def test_hidden_factors_leave_a_real_effect(kind):
    rng, changed = np.random.default_rng(2), 1400 if "most" in kind else 200
    truth = first(changed, 1.5)
    if kind == "along a factor":  # All genes follow the factor, and those that change do so in its direction.
        loadings = np.where(truth != 0, truth / 3, rng.normal(0, 0.5, GENES))
        extra = np.outer(loadings, np.tile(rng.normal(size=8), 2))
    else:  # Some treated samples respond more than others, in all genes at once.
        extra = np.outer(truth, np.append(np.zeros(8), np.linspace(-0.5, 0.5, 8)))
    table = tested(*two_groups(8, truth, extra, dispersion=0.05), fit={"hidden": "auto"})
    assert (table["padj"][:changed] < 0.05).mean() > 0.9 and (table["padj"][changed:] < 0.05).mean() < 0.07
    assert (table["log2FoldChange"] / truth)[:changed].mean() == pytest.approx(1, abs=0.15)


def test_the_command_needs_no_numba_and_keeps_symbols(tmp_path):
    counts, sheet = two_groups(4, first(100, 2))
    counts.assign(gene_name="SYM" + counts.index).rename_axis("gene_id").to_csv(tmp_path / "counts.csv")
    sheet.rename_axis("sample").to_csv(tmp_path / "samples.csv")
    words = [
        "de",
        "fit",
        "counts.csv",
        "--samples",
        "samples.csv",
        "--design",
        "~group",
        "--hidden",
        "1",
        "--shrink",
        "--save",
        "--out",
        "out",
    ]
    run = [sys.executable, "-X", "importtime", "-m", "wellpowered", *words]
    assert " numba" not in subprocess.run(run, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    table = pd.read_csv(tmp_path / "out/results.csv", index_col=0)
    assert table["gene_name"].tolist() == ("SYM" + counts.index).tolist()
    assert wp.de.test(wp.load(tmp_path / "out/fit.wp"))["gene_name"].tolist() == table["gene_name"].tolist()
    assert pd.read_csv(tmp_path / "out/hidden_factors.csv", index_col=0).shape == (8, 1)


def test_pseudobulk_results_keep_symbols(cells):
    named = cells.copy()
    named.var["gene_name"] = "SYM" + named.var_names
    results = wp.de.test_groups(wp.de.pseudobulk(named, "donor"), "~ condition").results
    assert results["gene_name"].tolist() == ("SYM" + results["gene"]).tolist()


def test_the_wald_test_does_not_fit_the_defaults_model_nor_the_other_way_round(counts, four, monkeypatch):
    for test, other in (("wald", "fit_means"), ("calibrated", "fit_model")):
        with monkeypatch.context() as patch:
            patch.delattr(wp.de.Fit, other)
            assert (wp.de.test(wp.de.fit(counts, four), test=test)["padj"] < 0.1).sum() > 10


def test_no_gene_loses_its_padj_when_only_the_strongest_change():
    means = np.geomspace(20_000, 0.5, GENES)[:, None]
    table = tested(*two_groups(4, first(150, 1.0), mean=means))
    assert (table["padj"] < 0.05).sum() > 10
    assert table["padj"].notna().equals(table["pvalue"].notna()) and not table["status"].str.contains("low mean").any()


def test_weights_gain_calls_among_weak_genes_and_can_be_turned_off():
    means = np.where(np.arange(GENES) < 600, 200, 1.5)[:, None]
    data = two_groups(4, first(150, 1.0), mean=means)
    weighted, plain = tested(*data), tested(*data, independent_filtering=False).dropna()
    np.testing.assert_allclose(plain["padj"], stats.false_discovery_control(plain["pvalue"]))
    assert (weighted["padj"][:150] < 0.05).sum() > 1.3 * (plain["padj"][:150] < 0.05).sum()


def test_weights_follow_the_p_value_at_which_the_evidence_is_enough():
    errors, df = np.array([0.01, 0.05, 0.1, 0.15]), 12

    def tail(error):
        scale = np.hypot(1, TYPICAL_CHANGE / error)
        needed = optimize.brentq(lambda t: stats.t.pdf(t, df, scale=scale) / stats.t.pdf(t, df) - EVIDENCE, 0, 50)
        return stats.t.sf(needed, df)

    tails = np.array([tail(error) for error in errors])
    expected = EVEN_SHARE + (1 - EVEN_SHARE) * tails / tails.mean()
    np.testing.assert_allclose(power_weights(errors, df), expected, rtol=2e-3)


@given(st.lists(st.floats(0, 1e6), min_size=1, max_size=20), st.floats(0.5, 2000))
def test_weights_average_one(errors, df):
    weights = power_weights(np.array(errors), df)
    assert weights.mean() == pytest.approx(1) and weights.min() >= EVEN_SHARE


def test_weights_keep_the_level_though_the_errors_are_estimated():
    rng, df, prior_df = np.random.default_rng(0), 4, 4
    variances = 0.03 * prior_df / rng.chisquare(prior_df, (2000, 100))
    errors = np.sqrt((0.03 * prior_df + variances * rng.chisquare(df, variances.shape)) / (df + prior_df))
    pvalues = 2 * stats.t.sf(np.abs(rng.normal(0, np.sqrt(variances))) / errors, df + prior_df)
    least = benjamini_hochberg(pvalues / [power_weights(each, df + prior_df) for each in errors]).min(axis=1)
    assert np.mean(least < 0.1) == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize("listed", [1, 5, 500])
def test_a_short_list_needs_more_evidence(listed):
    pvalues = np.where(np.arange(1000) < listed, 1e-6, 1.0)
    padj = weighted_padj(pvalues, np.full(1000, 0.1), np.full(1000, 8))
    np.testing.assert_allclose(padj[:listed], 1e-6 * 1000 / listed * (1 + DOUBT / listed))


def test_genes_that_follow_a_roughly_known_factor_are_not_called():
    side, factor = np.repeat([0, 1], 8), np.tile(np.linspace(-1.5, 1.5, 8), 2)
    counts = two_groups(8, extra=np.outer(first(100, 2.0), factor), dispersion=0.005, mean=5000)[0].to_numpy(float)
    means = fit_means(counts, np.column_stack([np.ones(16), side, factor + 0.1 * side]), np.ones(16))
    question = Question(np.array([0.0, 1, 0]))
    known, estimated = ((testing.test_contrast(means, question, hidden=each).padj < 0.05).sum() for each in (0, 1))
    assert known > 20 and estimated <= 1


def test_changes_that_all_go_one_way_do_not_move_the_other_genes():
    truth = np.where(np.arange(GENES) < 0.3 * GENES, 1.5, 0.0)
    counts, sheet = two_groups(8, truth, dispersion=0.02, mean=500)
    fit = wp.de.fit(counts, sheet, "~ group")
    table, joint = wp.de.test(fit), wp.de.test(fit, reduced="~ 1")
    assert abs(table["log2FoldChange"][truth == 0].mean()) < 0.015
    assert table["log2FoldChange"][truth > 0].mean() == pytest.approx(1.5, abs=0.02)
    assert max((each["pvalue"][truth == 0] < 0.05).mean() for each in (table, joint)) < 0.065
    assert "More genes go up than down" in wp.checks(table)["message"].str.cat()
    as_given = wp.de.test(wp.de.fit(counts, sheet, "~ group", size_factors=fit.size_factors))
    assert as_given["log2FoldChange"][truth == 0].mean() < -0.05
    np.testing.assert_allclose(table["baseMean"], as_given["baseMean"])
