"""Samples that lack some phases."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import wellpowered as wp
from tests.cycle.oracles import wrong_as_stated
from wellpowered.cycle.em.basis import SINE
from wellpowered.cycle.guided.depth import Counted
from wellpowered.cycle.guided.layouts import Layouts
from wellpowered.cycle.guided.plane import Plane
from wellpowered.cycle.guided.ring import ANGLES
from wellpowered.cycle.reference.table import CUTS, waves_of

pytestmark = pytest.mark.filterwarnings("ignore::wellpowered.WellpoweredWarning")
PHASES = ["G1", "S", "G2M"]


@pytest.fixture(scope="module")
def sim():
    return wp.cycle.simulate_genes(cells=300, rng=4)


def verdict(fit):
    return fit.checks.set_index("name").at["phases", "verdict"]


@pytest.mark.parametrize("phase", PHASES)
def test_one_phase_is_found_and_new_cells_are_placed_alike(sim, phase, tmp_path):
    counts = sim.data[sim.truth["call"] == phase]
    fit = wp.cycle.fit(counts)
    assert verdict(fit) == "warning" and wrong_as_stated(fit.cells, sim.truth)
    assert fit.cells["call"].mode()[0] == phase
    wp.save(fit, tmp_path / "fit.wp")
    pd.testing.assert_frame_equal(wp.cycle.place(wp.load(tmp_path / "fit.wp"), counts), fit.cells, atol=1e-4)


@pytest.mark.parametrize("phases", [*([each] for each in PHASES), PHASES[:2], PHASES[1:], PHASES[::2], PHASES])
def test_calls_of_few_cells_are_wrong_no_more_than_stated(sim, phases):
    counts = sim.data[sim.truth["call"].isin(phases)]
    cells = pd.concat(wp.cycle.fit(counts[start:end]).cells for start, end in [(0, 10), (10, 30), (30, 60)])
    assert wrong_as_stated(cells, sim.truth) and (cells["call"] != "undetermined").mean() > 0.5


def test_without_baselines_cells_of_one_point_are_undetermined():
    sim = wp.cycle.simulate_genes(cells=2000, rng=4)
    table = wp.cycle.reference_table().drop(columns=["baseline", "baseline_sd"])
    cells = wp.cycle.fit(sim.data[sim.truth["angle"].between(5.0, 5.3)], reference=table).cells
    assert cells["status"].mode()[0] == "too few phases to compare" and cells["call_probability"].max() < 0.8


def test_cells_placed_on_the_fit_of_an_unsorted_sample_keep_their_calls(sim):
    fit, chosen = wp.cycle.fit(sim.data), sim.truth["call"] == "G1"
    assert verdict(fit) == "ok"
    assert wp.cycle.place(fit, sim.data[chosen])["call"].equals(fit.cells["call"][chosen])


def weak_cycle(seed):
    """Deep counts of a ring of 0.3 of the reference's size, on a platform that shifts the genes of a phase as one."""
    rng, genes = np.random.default_rng(seed), wp.cycle.reference_table()
    angle, waves = rng.uniform(0, 2 * np.pi, 150), np.nan_to_num(waves_of(genes))
    places = 0.3 * SINE(angle) + rng.normal(0, 0.08, (150, 2)) + rng.normal(0, [0.2, 0.4])
    logs = genes["baseline"].fillna(0).to_numpy() + rng.normal(3, 0.5, len(genes)) + places @ waves.T
    index = pd.Index([f"{seed}-{cell}" for cell in range(150)])
    truth = pd.DataFrame({"call": np.array(PHASES)[np.searchsorted(genes[CUTS].iloc[0], angle)]}, index)
    return pd.DataFrame(rng.poisson(np.exp(rng.normal(logs, 0.5))), index, genes.index), truth


def test_one_phase_of_a_weak_cycle_is_wrong_no_more_than_stated_over_platforms():
    counts, truth = map(pd.concat, zip(*map(weak_cycle, range(6)), strict=True))
    samples = counts.groupby([counts.index.str[0], truth["call"]])
    cells = pd.concat(wp.cycle.fit(sample[:25]).cells for _, sample in samples)
    assert wrong_as_stated(cells, truth) and (cells["call"] != "undetermined").mean() > 0.3


def test_saying_that_all_phases_are_there_sharpens_the_probabilities():
    counts, truth = weak_cycle(0)
    unsure, told = (wp.cycle.fit(counts[:30], all_phases=each) for each in (False, True))
    assert (verdict(unsure), verdict(told)) == ("note", "ok") and wrong_as_stated(told.cells, truth)
    assert told.cells["call_probability"].mean() > unsure.cells["call_probability"].mean() + 0.05
    for cells in (unsure.cells, told.cells):
        chances, called = cells.filter(regex="^p_"), cells["call"] != "undetermined"
        assert_allclose(chances.sum(axis=1), 1, atol=1e-5)
        assert (chances.idxmax(axis=1).str[2:] == cells["call"])[called].all()


@pytest.mark.parametrize("phase", PHASES)
def test_one_phase_in_a_panel_of_probes_is_not_taken_for_all(phase):
    sim = wp.cycle.simulate_genes(cells=240, mean_count=1000, rng=3)
    genes = wp.cycle.reference_table().query("strength > 0.5").index[::2]
    others = pd.DataFrame(np.random.default_rng(0).normal(8, 0.7, (240, 60)), sim.data.index).add_prefix("x")
    logs = np.log2(sim.data[genes] + 0.3).join(others.add(sim.truth["size"] / np.log(2), axis=0))
    fit = wp.cycle.fit(logs[sim.truth["call"] == phase])
    assert fit.guide.probes and verdict(fit) == "warning" and wrong_as_stated(fit.cells, sim.truth)


def test_the_command_takes_all_phases(cli, sim, tmp_path):
    sim.data[:40].to_csv(tmp_path / "cells.csv")
    assert "as you said" in cli(
        "cycle", "fit", tmp_path / "cells.csv", "--all-phases", "--no-test", "--out", tmp_path / "o"
    )
    assert "were taken to come from all phases" in (tmp_path / "o/report.html").read_text(encoding="utf-8")


def drawn(rng, arc):
    places, waves = SINE(rng.uniform(0, arc, 300)), 0.4 * SINE(rng.uniform(0, 2 * np.pi, 200))
    counts = rng.poisson(np.exp(rng.normal(0.5, 0.5, 200) + places @ waves.T)).astype(np.float32)
    cells = Counted(counts, np.ones(300), np.zeros(300))
    return places, cells, Plane.through(cells, np.ones(300), waves, np.zeros(200))


@settings(max_examples=10)
@given(st.integers(0, 1000), st.floats(0.5, 2 * np.pi))
def test_the_scatter_is_that_of_the_true_places(seed, arc):
    places, cells, plane = drawn(np.random.default_rng(seed), arc)
    assert_allclose(plane.scatter(cells, np.ones(300), 1).covariance, np.cov(places.T), atol=0.075)


def test_the_posterior_is_that_of_normal_errors():
    rng = np.random.default_rng(0)
    _, cells, plane = drawn(rng, 3)
    cells, chances = cells.take(slice(3)), np.array([0.5, 0.2])
    occupancy, points = rng.dirichlet(np.ones(3 * ANGLES), 2).reshape(2, ANGLES, 3), rng.normal(size=(2, ANGLES, 2))
    errors = np.array([[[0.3, 0.1], [0.1, 0.2]], np.eye(2)])
    angles, phases, if_one = Layouts(plane, chances, occupancy, points, errors, np.array([0, 0.6])).posterior(
        cells, 0.5
    )
    for cell, (place, noise) in enumerate(zip(*plane.places(cells), strict=True)):
        densities = [stats.multivariate_normal(place, 2 * noise + errors[each]).pdf(points[each]) for each in (0, 1)]
        joint = occupancy * np.array(densities)[:, :, None]
        expected = np.tensordot(chances / joint.sum(axis=(1, 2)), joint, 1)
        assert_allclose(angles[cell], expected.sum(axis=1), atol=1e-5)
        assert_allclose(phases[cell], expected.sum(axis=0), atol=1e-5)
        assert_allclose(if_one[cell], 0.6 * joint[1].sum(axis=0) / joint[1].sum(), atol=1e-5)
