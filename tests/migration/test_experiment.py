import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import wellpowered as wp


def test_power_agrees_with_normal_theory():
    experiment = wp.migration.Experiment(plates=10, wells=2, cells=20, effects=[-0.15], nulls=3)
    hit, null = (
        row for _, row in wp.power.run(experiment, replicates=300, rng=1, executor="threads").summary.iterrows()
    )
    error = np.sqrt(2 * (0.1**2 + (0.05**2 + np.exp(-1.7) / 20) / 2) / 10)
    theory = stats.nct.sf(stats.t.ppf(0.975, 36), 36, 0.15 / error)
    assert hit["power"] == pytest.approx(theory, abs=3 * hit["power_se"])
    assert experiment.approximate_power() == pytest.approx(theory, abs=0.02)
    assert null["false_positive_rate"] == pytest.approx(0.05, abs=0.025) and null["unconverged"] == 0


def test_a_pilot_brings_its_treatments_and_its_uncertainty(fit):
    experiment = wp.migration.Experiment(plates=2, wells=1, effects=[0.1], pilot=fit)
    table = wp.power.run(experiment, replicates=100, rng=1, executor="threads").replicates
    spread = table.groupby("treatment")["truth"].std()
    assert spread["C1"] < 1e-12 and spread["pilot C1|1"] == pytest.approx(fit.effects["sd"][0], rel=0.3)
    assert "the pilot's 3 treatments" in experiment.notes[0]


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
    "options", [{}, {"effects": 0.3}, {"effects": [0.3], "plates": 0}, {"effects": [0.3], "model": "x"}]
)
def test_bad_settings_are_refused_before_any_replicate(options):
    with pytest.raises(wp.WellpoweredError):
        wp.migration.Experiment(**options)
