import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy import special, stats

import wellpowered as wp


def test_bayesian_comparisons_are_summaries_of_differences(speeds):
    fit = wp.migration.fit(speeds, model="cellmig", rng=1)
    draws = fit.draws_of("delta_t").reshape(-1, 3)
    difference = draws[:, 2] - draws[:, 1]
    row = wp.migration.compare(fit, ("C3", 1.0), "c2")
    expected = [difference.mean(), *np.quantile(difference, [0.025, 0.975]), abs(2 * np.mean(difference > 0) - 1)]
    np.testing.assert_allclose(row[["mean", "lower", "upper", "pi"]].astype(float), expected, atol=1e-6)


def test_a_pair_is_the_effect_under_another_control(speeds, fit):
    row, table = wp.migration.compare(fit, ("C3", 1.0), "c2"), wp.migration.pairs(fit)
    effect = wp.migration.fit(speeds.drop(columns="offset", errors="ignore"), "C2", rng=1).effects.set_index("compound")
    columns = ["mean", "sd", "lower", "upper", "pi"]
    np.testing.assert_allclose(row[columns].astype(float), effect.loc["C3", columns].astype(float), atol=0.01)
    np.testing.assert_allclose(row[columns].astype(float), table[columns].iloc[-1], rtol=1e-5)
    assert len(table) == 6 and row["mean"] == fit.effects["mean"][2] - fit.effects["mean"][1]
    np.testing.assert_allclose(table.query("second == 'control'")["upper"], fit.effects["upper"], atol=1e-6)


def test_profiles_find_the_planted_clusters():
    data = wp.migration.simulate(
        plates=4, wells=2, cells=30, effects=[-0.3, -0.8] * 2 + [0.3, 0.8] * 2 + [0], rng=1
    ).data
    number = pd.to_numeric(data["compound"].str[1:], errors="coerce").fillna(11).astype(int) - 1
    data = data.assign(compound=np.array(list("ABCDEF"))[number // 2], dose=np.where(number == 8, 7, number % 2))
    result = wp.migration.profiles(wp.migration.fit(data, rng=1))
    support = result.clusters.set_index("compounds")["support"]
    assert support["A, B"] > 0.99 and support["C, D"] > 0.99 and "'E'" in result.notes[0]


def test_loo_matches_arviz(speeds):
    speeds.loc[3, "v"], speeds.loc[4, "v"] = 40.0, 0.0
    fit = wp.migration.fit(speeds, rng=1)
    cells = wp.migration.loo(fit).cells.iloc[:20]
    shape, mean = (np.exp(fit.draws_of(name)[..., 0].ravel().astype(float)) for name in ("log_kappa", "log_mu"))
    law, speed = stats.gamma(shape, scale=mean / shape), cells[["v"]].to_numpy()
    likelihood = np.where(speed > 0, law.logpdf(speed), law.logcdf(speeds["v"][speeds["v"] > 0].min()))
    weights, pareto_k = array_stats.psislw(likelihood)
    np.testing.assert_allclose(cells["elpd"], special.logsumexp(weights + likelihood, axis=1), rtol=2e-3)
    np.testing.assert_allclose(cells["pareto_k"], pareto_k, atol=0.06)
    assert cells["pareto_k"][3] > 0.7


def test_check_passes_good_data(fit):
    result = wp.migration.check(fit, rng=1)
    assert result.bad_wells.empty
    assert stats.kstest(result.cells["quantile"], "uniform").pvalue > 0.05
    assert result.wells["observed"].between(result.wells["lower"], result.wells["upper"]).mean() > 0.9
    assert result.quantiles["observed"].between(result.quantiles["lower"], result.quantiles["upper"]).mean() > 0.9


def test_the_most_extreme_sound_cell_is_no_fault_but_a_wild_one_is(speeds):
    for seed in (1, 3):  # One cell lies at the quantile 0.99985, and under some seeds has a k above 0.7.
        assert wp.migration.check(wp.migration.fit(speeds, rng=seed), rng=1).bad_wells.empty
    speeds.loc[3, "v"] = 60.0
    [problem] = wp.migration.check(wp.migration.fit(speeds, rng=1), rng=1).bad_wells["problem"]
    assert "one cell sways" in problem


def test_check_finds_planted_faults():
    data = wp.migration.simulate(plates=6, wells=4, cells=120, effects=[0.2, -0.2], rng=4).data
    data.loc[:119, "v"] *= 2
    data.loc[120:239, "v"] = np.tile([2.0, 9.0], 60) + np.linspace(0, 0.1, 120)
    problems = wp.migration.check(wp.migration.fit(data, rng=1), rng=1).bad_wells.set_index("well")["problem"]
    assert problems.to_dict() == {"W01": "mean far from the other wells", "W02": "speeds not gamma-shaped"}
