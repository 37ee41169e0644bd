import json

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from scipy import stats

import wellpowered as wp

STATED = {"sigma_bio": 0.1, "sigma_tech": 0.05}


def summary(experiment, replicates=200):
    table = wp.power.run(experiment, replicates=replicates, rng=1, executor="threads").summary
    assert not table["failed"].any()
    return table.set_index("treatment")


def t_power(shift, degrees, level=0.05):
    return stats.nct.sf(stats.t.ppf(1 - level / 2, degrees), degrees, shift)


def test_power_agrees_with_normal_theory():
    experiment = wp.migration.Experiment(plates=10, wells=2, cells=20, effects=[-0.15], nulls=3, **STATED)
    hit, null = (
        row for _, row in wp.power.run(experiment, replicates=300, rng=1, executor="threads").summary.iterrows()
    )
    error = np.sqrt(2 * (0.1**2 + (0.05**2 + np.exp(-1.7) / 20) / 2) / 10)
    theory = stats.nct.sf(stats.t.ppf(0.975, 36), 36, 0.15 / error)
    assert hit["power_unadjusted"] == pytest.approx(theory, abs=3 * hit["power_unadjusted_se"])
    alone = t_power(0.15 / error, 36, 0.05 / 4)  # A lone effect is a hit at nearly Bonferroni's level.
    assert hit["power"] == pytest.approx(alone, abs=3 * hit["power_se"]) and "power_lower" not in hit
    assert experiment.approximate_power() == pytest.approx(alone, abs=0.02)
    assert null["false_positive_rate"] == pytest.approx(0.05, abs=0.025) and null["unconverged"] == 0


@pytest.mark.parametrize("family", ["gamma", "normal", "beta"])
def test_a_replicate_is_scored_as_the_users_fit_calls_it(family):
    experiment = wp.migration.Experiment(plates=4, wells=1, effects=[0.2, 0.6], interaction=-0.5, family=family)
    for seed in range(3):
        rng = np.random.default_rng(seed)
        draw, truth = experiment.simulate(rng)
        line, drug = np.divmod(np.repeat(draw.layout.treatment, draw.cells), 2)
        plate = np.repeat(draw.layout.plate, draw.cells)
        cells = pd.DataFrame({"plate": plate, "line": line, "drug": drug, "v": draw.speed})
        terms = wp.migration.fit(cells, {"line": 0, "drug": 0}, treatment=["line", "drug"], family=family, rng=1).terms
        ours = experiment.fit(draw, rng)
        scores = experiment.score(ours, truth)
        assert scores["treatment"] == terms["term"].tolist() and truth.tolist() == [0.2, 0.6, -0.5]
        # Both come from chains, which do not resolve the far tail.
        np.testing.assert_allclose(*np.log(np.maximum([ours.pvalue, terms["pvalue"]], 1e-3)), rtol=0.25, atol=0.1)
        clear = np.abs(np.log(terms["padj"] / 0.05)) > 0.5
        assert (scores["power"] == (terms["padj"] < 0.05))[clear].all()


def test_three_repeats_of_one_well_have_the_power_of_the_paired_t_test():
    [row] = summary(wp.migration.Experiment(wells=1, effects=[-0.5], **STATED), 400).to_dict("records")
    error = np.sqrt(2 * (0.1**2 + 0.05**2 + np.exp(-1.7) / 40) / 3)
    assert row["power"] == row["power_unadjusted"] == pytest.approx(t_power(0.5 / error, 2), abs=3 * row["power_se"])


def test_an_interaction_has_twice_the_variance_of_an_effect():
    experiment = wp.migration.Experiment(plates=8, effects=[0.5, -0.5], interaction=0.2, **STATED)
    row = summary(experiment).loc["line:drug"]
    error = np.sqrt(4 * (0.1**2 + (0.05**2 + np.exp(-1.7) / 40) / 3) / 8)
    assert row["power"] == pytest.approx(t_power(0.2 / error, 21), abs=3 * row["power_se"])
    assert abs(row["bias"]) < 3 * row["bias_se"] and experiment.goal == {"treatment": "line:drug"}
    assert experiment.approximate_power() == pytest.approx(t_power(0.2 / error, 21), abs=0.02)


@pytest.mark.parametrize(("family", "effect"), [("gamma", 0.17), ("normal", 0.1), ("beta", 0.7)])
def test_without_a_pilot_a_named_preset_gives_a_wide_interval(family, effect):
    experiment = wp.migration.Experiment(plates=6, effects=[effect], family=family)
    row = summary(experiment).loc["C1"]
    assert row["power"] == pytest.approx(experiment.approximate_power(), abs=0.1)
    assert row["power_lower"] < row["power"] - 0.25 and row["power_upper"] > row["power"] + 0.1
    assert "no pilot" in experiment.notes[1] and "et al." in experiment.notes[1]


def test_the_interval_of_a_small_pilot_is_wider_and_holds_the_truth():
    design = {"plates": 6, "effects": [0.22], "pilot_effects": False}
    truth = wp.migration.Experiment(**design, **STATED).approximate_power()
    widths = {}
    for plates in (2, 20):
        ends = []
        for seed in range(10):
            pilot = wp.migration.simulate(plates=plates, wells=2, cells=20, effects=[0.3], rng=seed).data
            experiment = wp.migration.Experiment(**design, pilot=wp.migration.fit(pilot, rng=1, threads=1))
            ends.append(experiment.doubt({"treatment": "C1"}).interval(experiment.approximate_power(), 0.01))
        lower, upper = np.transpose(ends)
        assert np.sum((lower < truth) & (truth < upper)) >= 8
        widths[plates] = np.median(upper - lower)
    assert widths[2] > 1.4 * widths[20]


def test_a_pilot_of_one_plate_takes_the_rest_from_a_preset(speeds):
    with pytest.warns(UserWarning, match="one plate"):
        pilot = wp.migration.fit(speeds[speeds["plate"] == "P1"], rng=1)
    notes = " ".join(wp.migration.Experiment(effects=[0.2], pilot=pilot).notes)
    assert "preset 'drug-screen'" in notes and "sigma_bio 0.07," in notes


def test_a_normal_pilot_plans_alike_in_any_unit():
    cells = wp.migration.simulate(plates=3, wells=1, effects=[0.3], family="normal", rng=1).data
    small, large = (
        summary(wp.migration.Experiment(effects=[0.3 * unit], pilot=cells.assign(v=cells["v"] * unit)), 40).loc["C1"]
        for unit in (1, 1000)
    )
    columns = ["power", "power_lower", "power_upper"]
    np.testing.assert_allclose(small[columns].astype(float), large[columns].astype(float), atol=0.03)


def test_a_pilot_brings_its_treatments_and_its_uncertainty(fit):
    experiment = wp.migration.Experiment(plates=2, wells=1, effects=[0.1], pilot=fit)
    table = wp.power.run(experiment, replicates=100, rng=1, executor="threads").replicates
    spread = table.groupby("treatment")["truth"].std()
    assert spread["C1"] < 1e-12 and spread["pilot C1|1"] == pytest.approx(fit.effects["sd"][0], rel=0.3)
    assert "the pilot's 3 treatments" in experiment.notes[0]


def test_a_pilot_whose_repeats_agree_leaves_room_for_ones_that_do_not():
    cells = wp.migration.simulate(plates=8, wells=2, cells=40, effects=[0.0] * 40, sigma_bio=0, sigma_tech=0.1, rng=1)
    experiment = wp.migration.Experiment(wells=100, effects=[-0.1], pilot=wp.migration.fit(cells.data, rng=1))
    # With so many wells, the error is nearly all sigma_bio. The pilot's group means scatter by 0.085, and a rise of
    # that by a third, at the end of the drift's interval, would make sigma_bio 0.085 sqrt(16 / 9 - 1) = 0.075.
    assert experiment._variation.likely["sigma_bio"] < 0.03
    assert np.quantile(experiment._variation.plausible["sigma_bio"], 0.95) == pytest.approx(0.08, abs=0.02)


def test_a_pilot_with_one_wild_plate_is_trusted_less():
    cells = wp.migration.simulate(plates=3, wells=3, effects=[0.0] * 11, sigma_bio=0, sigma_tech=0.1, rng=1).data
    well = cells.groupby(["plate", "well"]).ngroup()
    noise = np.random.default_rng(1).lognormal(0, 0.3, well.max() + 1)[well]
    widths = []
    for is_noisy in (True, cells["plate"] == "P1"):
        pilot = wp.migration.fit(cells.assign(v=cells["v"] * np.where(is_noisy, noise, 1)), rng=1)
        experiment = wp.migration.Experiment(effects=[-0.2], pilot=pilot, pilot_effects=False)
        widths.append(np.log(experiment.doubt({"treatment": "C1"}).ratios).std())
    assert widths[1] > 1.5 * widths[0]


def test_a_plan_from_a_pilot_is_the_same_on_dask_and_after_an_interruption(fit, tmp_path):
    def plan(**options):
        experiment = wp.migration.Experiment(cells=10, effects=[-0.4], pilot=fit, pilot_effects=False)
        vary, costs = {"plates": range(3, 9), "wells": [1, 2]}, {"plate": 10, "well": 1}
        return wp.power.plan(experiment, vary, costs=costs, replicates=30, rng=1, threads=1, **options)

    def interrupt(done, total):
        if done > 20:
            raise KeyboardInterrupt

    checkpoint = wp.io.Checkpoint(tmp_path / "checkpoint.jsonl")
    with pytest.raises(KeyboardInterrupt):
        plan(checkpoint=checkpoint, progress=interrupt)
    assert (tmp_path / "checkpoint.jsonl").stat().st_size > 2000
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with LocalCluster(processes=True, **options) as cluster, Client(cluster, set_as_default=False) as client:
        resumed, whole = plan(checkpoint=checkpoint, executor=client), plan()
    assert resumed.paragraph == whole.paragraph and resumed.power_lower < resumed.power
    pd.testing.assert_frame_equal(resumed.confirmation.replicates, whole.confirmation.replicates, check_exact=True)


def test_the_command_plans_from_a_table(cli, speeds, tmp_path):
    speeds.to_csv(tmp_path / "pilot.csv", index=False)
    search = (
        "--target-power",
        0.8,
        "--cost",
        "plate=50",
        "--cost",
        "well=1",
        "--wells",
        "1,2",
        "--cells",
        20,
        "--replicates",
        50,
    )
    printed = cli("power", "migration", "--pilot", tmp_path / "pilot.csv", "--effects=-0.4", *search, "--out", tmp_path)
    plan = json.loads((tmp_path / "plan.json").read_text())
    assert plan["cost"] == plan["design"]["plates"] * (50 + 5 * plan["design"]["wells"])
    assert pd.read_csv(tmp_path / "power.csv")["power"][0] == plan["power"] >= 0.8
    assert "a 33% fall in speed" in printed


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"effects": 0.3},
        {"effects": [0.3], "plates": 0},
        {"effects": [0.3], "model": "x"},
        {"effects": [0.3], "preset": "x"},
        {"effects": [0.3], "family": "x"},
        {"effects": [0.3], "kappa": 0},
        {"effects": [0.3], "preset": "drug-screen", "family": "beta"},
        {"effects": [0.3], "family": "normal", "model": "cellmig"},
        {"interaction": "large"},
    ],
)
def test_bad_settings_are_refused_before_any_replicate(options):
    with pytest.raises(wp.WellpoweredError):
        wp.migration.Experiment(**options)


@pytest.mark.parametrize(("in_pilot", "planned"), [([-0.3], 1), ([-0.3, 0.2], 3)])
def test_a_pilots_only_treatment_is_the_one_that_is_planned(in_pilot, planned):
    pilot = wp.migration.fit(wp.migration.simulate(plates=3, wells=2, cells=10, effects=in_pilot, rng=1).data, rng=1)
    study = wp.power.run(wp.migration.Experiment(effects=[-0.2], cells=10, pilot=pilot), replicates=2, rng=1)
    assert len(study.summary) == planned
