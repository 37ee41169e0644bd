"""The default model against the t-test, least squares and known truths."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from matplotlib.figure import Figure
from scipy import sparse, special, stats

import wellpowered as wp
from verification import migration_calibration, migration_families, migration_repeats
from wellpowered.migration.repeats.driver import prepare
from wellpowered.migration.repeats.effects import Tests as Statistics
from wellpowered.migration.repeats.families import FAMILIES, WellEstimates
from wellpowered.migration.repeats.pairs import pair_tests
from wellpowered.migration.sampler.network import contrast, contrasts_of, network_of, solve
from wellpowered.migration.sampler.wells import Layout

CONTROL = {"line": "WT", "drug": "none"}


def test_three_repeats_need_no_flag(cli, shared, tmp_path):
    printed = cli(
        "migration", "fit", shared / "data/migration/three_repeats.csv", "--control", "Control", "--out", tmp_path
    )
    folds = pd.read_csv(tmp_path / "effects.csv")[["fold_change", "fold_lower", "fold_upper"]]
    np.testing.assert_allclose(folds.iloc[0], [0.67, 0.57, 0.79], atol=0.006)
    assert "'Replicate' as the repeat, 'Treatment' as the treatment, 'Speed' as the measure" in printed


@pytest.mark.parametrize(("family", "link"), [("gamma", np.log), ("normal", np.asarray), ("beta", special.logit)])
@pytest.mark.parametrize("plates", [2, 5])
def test_one_treatment_is_the_paired_t_test(family, link, plates):
    cells = wp.migration.simulate(plates=plates, wells=1, cells=200, effects=[-0.3], family=family, rng=plates).data
    fit = wp.migration.fit(cells.rename(columns={"v": "x"}), columns={"v": "x"}, rng=1)
    test = stats.ttest_rel(*link(cells.groupby(["compound", "plate"])["v"].mean().unstack().to_numpy()))
    assert fit.family == family and fit.converged and "sigma_tech" not in set(fit.parameters["parameter"])
    expected = [*test.confidence_interval(), test.pvalue]
    np.testing.assert_allclose(fit.effects[["lower", "upper", "pvalue"]].iloc[0], expected, rtol=0.01, atol=1e-3)
    assert wp.migration.simulate(plates=2, pilot=fit, rng=1).data["v"].notna().all()


def test_repeats_with_one_treatment_each_give_the_two_sample_t_test():
    cells = wp.migration.simulate(plates=4, wells=1, cells=200, effects=[-0.3], rng=1).data
    cells["plate"] += cells["compound"]
    fit = wp.migration.fit(cells, rng=1)
    means = np.log(cells.groupby(["compound", "plate"])["v"].mean())
    test = stats.ttest_ind(means["C1"], means["control"])
    expected = [*test.confidence_interval(), test.pvalue]
    np.testing.assert_allclose(fit.effects[["lower", "upper", "pvalue"]].iloc[0], expected, rtol=0.01)
    np.testing.assert_allclose(np.quantile(fit.draws_of("delta_t"), [0.025, 0.975]), expected[:2], atol=0.03)
    assert fit.converged and "unpaired" in fit.describe() and wp.migration.check(fit, rng=1).bad_wells.empty


def test_a_table_of_means_is_the_paired_t_test():
    table = pd.DataFrame({"Day": [1, 2, 3] * 2, "Group": ["a"] * 3 + ["b"] * 3, "Speed": [4, 3, 2, 3, 2, 1.2]})
    fit = wp.migration.fit(table, "a", rng=1)
    assert fit.effects["pvalue"][0] == pytest.approx(stats.ttest_rel(np.log([4, 3, 2]), np.log([3, 2, 1.2])).pvalue)
    assert wp.migration.check(fit, rng=1).bad_wells.empty


@given(st.integers(0, 10_000), st.integers(1, 7), st.integers(2, 7))
def test_the_sparse_solver_is_weighted_least_squares(seed, plates, treatments):
    rng = np.random.default_rng(seed)
    present = rng.random((treatments, plates)) < 0.4
    present[np.arange(treatments), rng.integers(plates, size=treatments)] = True
    present[rng.integers(treatments, size=plates), np.arange(plates)] = True
    treatment, plate = np.nonzero(present)
    layout, level, weight = Layout(plate, treatment), rng.normal(size=plate.size), rng.uniform(0.01, 3, plate.size)
    design = np.c_[np.eye(plates)[plate], np.eye(treatments)[treatment]]
    inverse = np.linalg.pinv(design.T * weight @ design, 1e-10)
    fitted = design @ inverse @ design.T @ (weight * level)
    network = network_of(layout)
    factor, values = np.zeros(network.rows.size), np.zeros(network.node.size)
    assert solve(network, level, weight, factor, values) == pytest.approx(weight @ (level - fitted) ** 2, abs=1e-9)
    assert layout.degrees == plate.size - np.linalg.matrix_rank(design)
    rows = contrasts_of(network, sparse.csr_array(design))
    found = [contrast(network, rows, row, factor, values, np.zeros(values.size)) for row in range(plate.size)]
    np.testing.assert_allclose(found, np.c_[fitted, np.diag(design @ inverse @ design.T)], atol=1e-8)


@pytest.mark.parametrize("are_new", [False, True])
def test_the_factor_grows_linearly_with_plates(are_new):
    def entries(plates):  # Each plate has the control and five treatments, which are new on every third plate or never.
        plate, slot = np.divmod(np.arange(6 * plates), 6)
        treatment = np.where(slot > 0, slot + 5 * (plate // 3) * are_new, 0)
        order = np.lexsort((plate, treatment))
        return network_of(Layout(plate[order], treatment[order])).rows.size

    assert entries(990) < 10.1 * entries(99)


def test_an_erratic_drug_pays_for_itself():
    cells = wp.migration.simulate(plates=4, wells=3, cells=40, effects=[0.0] * 11 + [-0.3], sigma_bio=0.04, rng=1).data
    swings = cells["plate"].map({"P1": 0.7, "P2": 0.5, "P3": -0.2, "P4": 0.1}) * (cells["compound"] == "C01")
    calm, fit = (wp.migration.fit(cells.assign(v=cells["v"] * np.exp(size * swings)), rng=1) for size in (0, 1))
    assert fit.effects["treatment"][fit.effects["padj"] < 0.05].tolist() == ["C12|1"]
    assert "'C01|1' varied between repeats far more" in fit.describe() and "far more" not in calm.describe()
    widths = fit.effects["sd"] / calm.effects["sd"]
    assert widths[0] > 3 and widths[1:].max() < 1.3


def test_null_pvalues_are_uniform_in_uneven_screens():
    rng = np.random.default_rng(1)
    pvalues = [migration_repeats.uneven_pvalues(3, 2, 0.02, rng)[0] for _ in range(250)]
    assert stats.kstest(pvalues, "uniform").pvalue > 0.01


@pytest.mark.parametrize("family", ["gamma", "normal", "beta"])
def test_ranks_of_the_truth_are_uniform(family):
    pvalues = migration_calibration.uniformity(migration_families.ranks(family, 30, 7), 4)
    assert min(pvalues.values()) > 0.01 / len(pvalues)


@pytest.mark.parametrize("family", ["normal", "beta"])
def test_check_and_loo_use_the_family(family):
    cells = wp.migration.simulate(plates=3, wells=2, cells=40, effects=[0.3], family=family, rng=1).data
    fit = wp.migration.fit(cells, family=family, rng=1)
    checked = wp.migration.check(fit, rng=1)
    assert checked.bad_wells.empty and stats.kstest(checked.cells["quantile"], "uniform").pvalue > 0.05
    level, kappa = (fit.draws_of(name)[..., 0].ravel().astype(float) for name in ("log_mu", "log_kappa"))
    mean, kappa = special.expit(level), np.exp(kappa)
    law = stats.norm(level, kappa**-0.5) if family == "normal" else stats.beta(mean * kappa, (1 - mean) * kappa)
    harmonic = -np.log(np.mean(1 / law.pdf(cells[["v"]].to_numpy()[:10]), axis=1))
    np.testing.assert_allclose(wp.migration.loo(fit).cells["elpd"][:10], harmonic, atol=0.02)
    assert fit.effects["fold_change"].isna().all() == (family == "normal")


def test_beta_takes_exact_zeros_and_ones():
    cells = wp.migration.simulate(plates=4, wells=2, cells=40, effects=[0.8], family="beta", sigma_bio=0, rng=1).data
    cells.loc[[0, 400], "v"] = 0.0, 1.0
    fit = wp.migration.fit(cells, family="beta", rng=1)
    assert fit.effects["mean"][0] == pytest.approx(0.8, abs=0.15) and np.isfinite(wp.migration.loo(fit).elpd)
    cells.loc[:39, "v"], cells.loc[40:79, "v"] = 1.0, 1 - 1e-13 * np.arange(40)
    assert np.isfinite(wp.migration.fit(cells, family="beta", rng=1).effects["upper"][0])


@pytest.fixture(scope="module")
def factorial():
    cells = wp.migration.simulate(plates=5, wells=2, cells=30, effects=[-0.6, 0.2, -0.2, -0.3, 0], rng=2).data
    number = cells["compound"].str[1].replace("o", "0").astype(int)
    labels = {"line": np.array(["WT", "KO"])[number // 3], "drug": np.array(["none", "A", "B"])[number % 3]}
    return cells[["plate", "well", "v"]].assign(**labels)


@pytest.mark.parametrize("model", ["default", "cellmig"])
def test_terms_are_differences_of_differences(factorial, model):
    fit = wp.migration.fit(factorial, CONTROL, treatment=["line", "drug"], model=model, rng=1)
    terms, effects = fit.terms.set_index("level"), fit.effects.set_index("treatment")["mean"]
    assert terms["term"].to_dict() == {"KO": "line", "A": "drug", "B": "drug", "KO:A": "line:drug", "KO:B": "line:drug"}
    assert terms["mean"]["KO:A"] == pytest.approx(effects["KO:A"] - effects["KO:none"] - effects["WT:A"])
    assert (abs(terms["mean"] - [-0.2, -0.6, 0.2, 0.5, 0]) < 3 * terms["sd"]).all()
    assert terms["pvalue"]["KO:A"] < 0.01 and terms["sd"]["KO:A"] > terms["sd"]["KO"]
    compared = wp.migration.compare(fit, CONTROL, {"line": "ko", "drug": "none"})
    assert compared["lower"] == pytest.approx(-terms["upper"]["KO"], abs=1e-6)


def test_a_line_that_varies_between_repeats_is_judged_by_its_repeats(factorial):
    swings = factorial["plate"].map({"P1": 0.8, "P2": -0.5, "P3": 0.1, "P4": -0.7, "P5": 0.3})
    cells = factorial.assign(v=factorial["v"] * np.exp(swings * (factorial["line"] == "KO")))
    fit = wp.migration.fit(cells, CONTROL, treatment=["line", "drug"], rng=1)
    terms = fit.terms.set_index("level")
    means = np.log(cells.groupby(["line", "drug", "plate"])["v"].mean()).groupby(["line", "plate"]).mean()
    assert terms["sd"]["KO"] == pytest.approx((means["KO"] - means["WT"]).sem(), rel=0.25)
    assert terms["df"]["KO"] < 8 and terms["sd"]["KO:A"] < 0.6 * terms["sd"]["KO"]
    across, within = (wp.migration.compare(fit, "KO:A", other)["sd"] for other in ("WT:A", "KO:B"))
    assert across > 2 * within


def test_a_lines_swing_stays_in_an_interaction_across_days(factorial):
    swings = factorial["plate"].map({"P1": 0.8, "P2": -0.5, "P3": 0.1, "P4": -0.7, "P5": 0.3})
    cells = factorial.assign(v=factorial["v"] * np.exp(swings * (factorial["line"] == "KO")))
    cells = cells[(cells["plate"] == "P5") == (cells["drug"] == "B")]
    terms = wp.migration.fit(cells, CONTROL, treatment=["line", "drug"], rng=1).terms.set_index("level")
    # KO:B is the lines' difference on one day, less its mean on four others. B, seen once, may also be erratic.
    assert 1 < terms["sd"]["KO:B"] / (terms["sd"]["KO"] * 5**0.5) < 1.25
    assert terms["sd"]["KO:A"] < 0.6 * terms["sd"]["KO"]


def test_a_lines_swing_stays_in_a_pair_across_days(factorial):
    swings = factorial["plate"].map({"P1": 0.8, "P2": -0.5, "P3": 0.1, "P4": -0.7, "P5": 0.3})
    cells = factorial.assign(v=factorial["v"] * np.exp(swings * (factorial["line"] == "KO")))
    cells = cells[(cells["drug"] != "B") | (cells["plate"] == "P5")]
    fit = wp.migration.fit(cells, CONTROL, treatment=["line", "drug"], rng=1)
    # The lines' difference under B was seen on one day, and without a drug on five.
    once, five_times = (wp.migration.compare(fit, f"KO:{drug}", f"WT:{drug}")["sd"] for drug in ("B", "none"))
    assert 1 <= once / (five_times * 5**0.5) < 1.25


@pytest.mark.parametrize("design", ["gaps", "parts", "unpaired", "factorial"])
def test_pairs_are_the_tests_of_the_sampler(design):
    rng = np.random.default_rng(1)
    present = {
        "parts": np.kron(np.eye(2), np.ones((3, 3))),
        "unpaired": np.kron(np.eye(6), np.ones(3)),
    }.get(design, (rng.random((6, 6)) < 0.6) | (np.arange(6) == 0))
    layout = Layout(*np.nonzero(present)[::-1])
    level = rng.normal(0, 0.3, layout.plates)[layout.plate] + rng.normal(0, np.where(layout.treatment == 4, 0.3, 0.05))
    wells = WellEstimates(np.full(level.size, 100.0), level, np.full(level.size, 20.0), np.full(level.size, 50.0))
    factors = np.array(np.divmod(np.arange(6), 3)) if design == "factorial" else None
    comparison, chosen = prepare(layout, wells, FAMILIES["gamma"], factors)[1], np.array([4, 0, 5, 1, 2])
    earlier, later = (np.eye(6)[chosen[side]] for side in np.triu_indices(5, 1))
    expected = comparison.sample(sparse.csr_array(later - earlier), 50, 20_000, [rng], keep_nodes=False)[0]
    found = pair_tests(comparison, chosen, 2)
    assert (abs(found.mean - expected.mean) < 0.05 * expected.sd).all()
    np.testing.assert_allclose([found.sd, found.half_width(0.95)], [expected.sd, expected.half_width(0.95)], rtol=0.05)


def test_very_many_intervals_are_those_of_the_t_law():
    degrees = np.geomspace(0.5, 1e5, 20_000)
    tests = Statistics(0 * degrees, 0 * degrees + 1, 0 * degrees + 1, degrees, 0 * degrees)
    np.testing.assert_allclose(tests.half_width(0.95), stats.t.ppf(0.975, degrees), rtol=1e-5)


def test_a_missing_combination_leaves_its_interaction_open(factorial):
    fit = wp.migration.fit(factorial.query("line == 'KO' or drug != 'B'"), CONTROL, treatment=["line", "drug"], rng=1)
    assert fit.terms.set_index("level")["status"].to_dict() == {
        **dict.fromkeys(["KO", "A", "KO:A"], "ok"),
        "KO:B": "a combination is missing",
    }


def test_a_drug_on_a_day_of_its_own_takes_on_the_variation_of_days(factorial):
    cells = factorial[(factorial["plate"] == "P5") == (factorial["drug"] == "B")]
    cells = cells.assign(v=cells["v"] * cells["plate"].map({"P1": 0.5, "P2": 1, "P3": 2, "P4": 1, "P5": 1}))
    fit = wp.migration.fit(cells, CONTROL, treatment=["line", "drug"], rng=1)
    terms = fit.terms.set_index("level")
    days = np.log(cells[cells["plate"] != "P5"].groupby(["plate", "well"])["v"].mean()).groupby("plate").mean()
    assert terms["se"]["B"] == pytest.approx(days.std() * 1.25**0.5, rel=0.1) and terms["df"]["B"] < 4
    assert terms["se"]["KO:B"] < 0.6 * terms["se"]["B"] and "'P5' share no treatment" in fit.describe()
    draws = fit.draws_of("delta_t")[..., fit.effects["treatment"].tolist().index("WT:B")]
    assert np.mean((terms["lower"]["B"] < draws) & (draws < terms["upper"]["B"])) == pytest.approx(0.95, abs=0.02)


def test_each_measure_gets_its_figures(cli, factorial, tmp_path, monkeypatch):
    monkeypatch.setattr(Figure, "savefig", lambda self, path, **_: path.write_text(""))  # Drawing is slow.
    cells = factorial.query("line == 'WT' and drug != 'B'").assign(area=lambda table: table["v"] ** 2)
    cells.to_csv(tmp_path / "cells.csv", index=False)
    options = "--treatment drug --control none --measure v --measure area --figures svg --no-report"
    cli("migration", "fit", tmp_path / "cells.csv", *options.split(), "--out", tmp_path)
    first, second = (list((tmp_path / name).glob("*.svg")) for name in ("figures", "figures-2"))
    assert len(first) >= len(second) >= 5 and not list(tmp_path.glob("*.html"))


def test_the_command_adjusts_across_measures(cli, factorial, tmp_path):
    factorial.assign(index=np.random.default_rng(1).normal(size=len(factorial))).to_csv(
        tmp_path / "cells.csv", index=False
    )
    options = "--treatment line --treatment drug --control line=WT --control drug=none --measure v --measure index"
    cli("migration", "fit", tmp_path / "cells.csv", *options.split(), "--no-report", "--out", tmp_path)
    for name in ("effects", "terms"):
        table = pd.read_csv(tmp_path / f"{name}.csv")
        assert table["measure"].tolist() == ["v"] * 5 + ["index"] * 5
        np.testing.assert_allclose(table["padj"], stats.false_discovery_control(table["pvalue"]))
    assert wp.load(tmp_path / "fit-2.wp").family == "normal"


def test_a_drug_that_looks_steady_among_erratic_ones_is_less_sure():
    """The same drug on the same plates. Only how much the other drugs swing differs."""
    cells = wp.migration.simulate(plates=3, wells=3, cells=40, effects=[0.0] * 23 + [-0.5], sigma_bio=0.04, rng=2).data
    swings = cells["plate"].map({"P1": 0.5, "P2": -0.5, "P3": 0.0}) * cells["compound"].isin(["C01", "C02", "C03"])
    calm = wp.migration.fit(cells, rng=1)
    fit = wp.migration.fit(cells.assign(v=cells["v"] * np.exp(swings)), draws=32_000, rng=1)
    hit, calm_hit = fit.effects.iloc[-1], calm.effects.iloc[-1]
    assert calm_hit["padj"] < 0.01 and hit["pvalue"] > 3 * calm_hit["pvalue"]
    beyond_zero = 2 * np.mean(fit.draws_of("delta_t")[..., -1] > 0)
    assert hit["pvalue"] == pytest.approx(beyond_zero, rel=0.5)  # Of some 100 draws, and not independent ones
    assert 2 * stats.t.sf(abs(hit["mean"]) / hit["se"], hit["df"]) < 0.5 * beyond_zero
    assert (np.sign(fit.effects["lower"] * fit.effects["upper"]) > 0).equals(fit.effects["pvalue"] < 0.05)
