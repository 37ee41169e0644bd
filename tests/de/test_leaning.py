"""Fold changes of weak genes, where one group is sequenced less deeply."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from scipy import stats

import wellpowered as wp
from wellpowered.de.engines.calibrated.leaning import lean_of_contrast

#: Enough for the margins of 0.1 to be about three standard errors.
GENES = 60_000
SHEET = pd.DataFrame({"group": [*"aaaabbbb"], "pair": [*"pqrs"] * 2, "sex": [*"mf"] * 4}).rename(index="s{}".format)


@settings(derandomize=True, deadline=None)
@given(total=st.integers(0, 20_000), log_ratio=st.floats(-6, 6), sizes=st.tuples(st.integers(1, 9), st.integers(1, 9)))
def test_the_lean_is_the_mean_over_all_ways_to_deal_the_reads(total, log_ratio, sizes):
    group, factors = np.repeat([0, 1], sizes), np.repeat([1, np.exp(log_ratio)], sizes)
    depths, leverage = np.bincount(group, factors), 1 / np.take(sizes, group)
    second = np.arange(total + 1)
    means = np.array([total - second, second]) / depths[:, None] + 0.5 / np.array(sizes)[:, None] / factors.mean()
    exact = stats.binom.pmf(second, total, depths[1] / depths.sum()) @ np.log(means[1] / means[0])
    reader = (2 * group - 1) * leverage
    lean = lean_of_contrast(np.array([[total, 0]]), (group == 1, group == 0), reader, factors, leverage)
    assert lean[0] == pytest.approx(exact, abs=0.01, rel=0.01)


@pytest.mark.parametrize("ratio", [1 / 20, 5])
@pytest.mark.parametrize("design", ["~ group", "~ pair + group", "~ sex * group"])
def test_unchanged_weak_genes_centre_on_zero_and_changes_show_as_well_as_at_even_depths(design, ratio):
    rng, options, is_changed = np.random.default_rng(1), {}, SHEET["group"] == "b"
    if "sex" in design:
        options, is_changed = {"within": {"sex": "m"}, "versus": {"sex": "f"}}, is_changed & (SHEET["sex"] == "m")
    truth = rng.choice([0, 1, -1], GENES, p=[0.8, 0.1, 0.1])
    means = rng.lognormal(0, 1.5, (GENES, 1)) * 2.0 ** np.outer(truth, is_changed)
    uneven, shallow = (
        wp.de.fit(pd.DataFrame(rng.poisson(means * depths), columns=SHEET.index), SHEET, design)
        for depths in (np.where(is_changed, ratio, 1), min(ratio, 1))
    )
    found, even = (
        wp.de.test(fit, ("group", "b", "a"), **options)["log2FoldChange"].groupby(truth).mean()
        for fit in (uneven, shallow)
    )
    assert found[0] == pytest.approx(0, abs=0.1)
    assert found[1] > even[1] - 0.1 > 0
    assert found[-1] < even[-1] + 0.1 < 0
    reverse = wp.de.test(uneven, ("group", "a", "b"), **options)["log2FoldChange"]
    np.testing.assert_allclose(reverse.groupby(truth).mean(), -found, atol=1e-6)


@pytest.mark.parametrize("ratio", [1 / 20, 5])
@pytest.mark.parametrize(
    ("x", "contrast", "thinning"),
    [(np.linspace(0, 1, 9), [0, 1], np.linspace(0, 1, 9)), ([*"aaabbbccc"], [0, -0.5, 1], np.arange(9) // 6)],
    ids=["slope", "against the mean of two"],
)
def test_unchanged_weak_genes_centre_on_zero_in_contrasts_without_sides(x, contrast, thinning, ratio):
    rng, sheet = np.random.default_rng(2), pd.DataFrame({"x": x}).rename(index="s{}".format)
    counts = pd.DataFrame(rng.poisson(rng.lognormal(0, 1.5, (20_000, 1)) * ratio**thinning), columns=sheet.index)
    found = wp.de.test(wp.de.fit(counts, sheet, "~ x"), contrast)["log2FoldChange"]
    assert found.mean() == pytest.approx(0, abs=0.1)
    backwards = wp.de.fit(counts.iloc[:, ::-1], sheet.iloc[::-1], "~ x")
    np.testing.assert_allclose(wp.de.test(backwards, np.negative(contrast))["log2FoldChange"], -found, atol=1e-6)


@pytest.mark.parametrize("test", ["calibrated", "wald"])
def test_a_slope_as_weights_equals_the_slope_by_name(test):
    rng, sheet = np.random.default_rng(3), pd.DataFrame({"x": np.linspace(0, 1, 9)}).rename(index="s{}".format)
    counts = pd.DataFrame(rng.poisson(rng.lognormal(0, 2, (1000, 1)), (1000, 9)), columns=sheet.index)
    fit = wp.de.fit(counts, sheet, "~ x")
    pd.testing.assert_frame_equal(wp.de.test(fit, [0, 1], test=test), wp.de.test(fit, "x", test=test))
