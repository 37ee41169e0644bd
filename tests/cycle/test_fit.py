import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse

import wellpowered as wp
from tests.cycle.oracles import least_error
from wellpowered.cycle.em.basis import TURN, difference


def fit(values, **options):
    return wp.cycle.fit(values, **{"starts": 2} | options)


def error(result, truth):
    return wp.cycle.score(result, truth)["error"]


def gap(first, second):
    return np.abs(difference(np.asarray(first), np.asarray(second))).max()


@pytest.fixture(scope="module")
def counts():
    return wp.cycle.simulate(features=60, cycling=0.6, noise=0.4, size_sd=0.8, mean_count=3, rng=1)


def test_recovers_the_truth(ring, fitted):
    assert error(fitted, ring) < least_error(ring)
    assert fitted.cells.index.equals(ring.data.index)
    assert fitted.cells["angle"].between(0, TURN, inclusive="left").all()
    assert np.corrcoef(fitted.cells["size"], ring.truth["size"])[0, 1] > 0.9
    np.testing.assert_allclose(fitted.features["amplitude"] * fitted.features["sd"], 1, atol=0.2)
    np.testing.assert_allclose(fitted.features["sigma"] * fitted.features["sd"], 0.5, atol=0.1)
    assert (fitted.cells["call"] == "undetermined").all()


def test_seed_threads_and_the_order_of_rows_and_columns_do_not_matter(ring, fitted):
    before = ring.data.copy()
    shuffled = fit(ring.data.iloc[::-1, ::-1], rng=9, threads=2)
    assert gap(shuffled.cells["angle"][::-1], fitted.cells["angle"]) < 2e-3
    pd.testing.assert_frame_equal(ring.data, before)


def test_many_cells_are_searched_on_a_sample_and_fitted_whole():
    simulation = wp.cycle.simulate(cells=9000, features=4, noise=0.3, rng=4)
    one, two = (fit(simulation.data, threads=threads) for threads in (1, 2))
    pd.testing.assert_frame_equal(one.cells, two.cells, check_exact=True)
    assert wp.cycle.score(one, simulation)["coverage"] == pytest.approx(0.9, abs=0.02)
    assert one.loglik < 2 * one.runs["loglik"].max()


def test_library_size_is_not_the_cycle(counts):
    logs = np.log1p(counts.data)
    components = np.linalg.svd((logs - logs.mean()) / logs.std(), full_matrices=False)[0]
    assert error(fit(counts.data), counts) < 0.25
    assert error(np.arctan2(components[:, 0], components[:, 1]), counts.truth["angle"].to_numpy()) > 0.6


def test_counts_their_logs_and_sparse_anndata_agree(counts):
    expected = fit(counts.data).cells["angle"]
    cells = AnnData(sparse.csc_matrix(np.log1p(counts.data).to_numpy(np.float32)))
    cells.layers["counts"] = sparse.csr_matrix(counts.data.to_numpy())
    for result in (fit(np.log1p(counts.data)), fit(cells), fit(cells, layer="counts")):
        assert gap(result.cells["angle"], expected) < 5e-3


def test_a_cycle_that_moves_the_mean_is_kept():
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, TURN, 400)
    values = np.sin(angles[:, None] + rng.uniform(0, 1.5, 30)) + rng.normal(0, 0.5, (400, 30))
    assert error(fit(values), angles) < 0.2
    assert error(fit(rng.poisson(10 * np.exp(values))), angles) < 0.25


def test_a_stronger_nuisance_factor_is_not_the_cycle(ring):
    rng = np.random.default_rng(0)
    values = ring.data + np.outer(rng.normal(0, 1.5, 300), rng.normal(size=12))
    one_size = values.sub(ring.truth["size"], axis=0)
    assert error(fit(one_size, starts=4), ring) < 0.25 < 0.5 < error(fit(one_size, factors=0), ring)
    # The factor makes the features' sds unequal, so that size needs loadings of its own.
    assert error(fit(values, starts=6, factors=2), ring) < 0.25


def test_missing_values_constant_features_and_empty_cells(ring):
    values = ring.data.mask(np.random.default_rng(0).random(ring.data.shape) < 0.15).assign(flat=0.1, blank=np.nan)
    values.iloc[0] = np.nan
    result = fit(values)
    assert error(result, ring) < least_error(ring, values[ring.data.columns])
    assert list(result.features["status"][-2:]) == ["constant", "too few values"]
    assert result.cells["status"].iloc[0] == "no values"
    assert result.cells["angle"].isna().sum() == 1


def test_copies_of_a_feature_do_not_capture_the_ring(ring):
    values = ring.data.iloc[:, :5]
    result = fit(values.assign(again=values["f01"], rescaled=3 - 2 * values["f01"]))
    assert gap(result.cells["angle"], fit(values).cells["angle"]) < 1e-9


def test_a_glitch_among_few_features_is_read_as_missing(ring):
    glitch, blank = ring.data.iloc[:, :4].copy(), ring.data.iloc[:, :4].copy()
    glitch.iloc[0, 0], blank.iloc[0, 0] = 65535, np.nan
    assert gap(fit(glitch).cells["angle"], fit(blank).cells["angle"]) < 1e-9


def test_only_the_most_variable_features_are_used(ring):
    quiet = pd.DataFrame(np.random.default_rng(0).normal(0, 0.1, (300, 30)), ring.data.index)
    result = fit(pd.concat([quiet, ring.data], axis=1), max_features=12)
    assert list(result.features.dropna().index) == list(ring.data)


@pytest.mark.parametrize("plates", [[20170905, 20170907, 20180101], ["a", "b", "c"]])
def test_covariates(ring, plates):
    rng = np.random.default_rng(0)
    plate, dose = rng.integers(3, size=300), rng.normal(size=300)
    values = ring.data + rng.normal(0, 2, (3, 12))[plate] + np.outer(dose, rng.normal(size=12))
    extra = pd.DataFrame({"run": np.array(plates)[plate], "dose": dose}, values.index)
    result = fit(values.join(extra), covariates=["run", "dose"])
    assert error(result, ring) < least_error(ring) < 0.5 < error(fit(values), ring)
    assert gap(fit(values, covariates=extra[::-1]).cells["angle"], result.cells["angle"]) < 1e-6
    assert gap(wp.cycle.place(result, values.join(extra)[:20])["angle"], result.cells["angle"][:20]) < 1e-6
    assert "has not seen" in wp.cycle.place(result, values.join(extra).assign(run="z")).attrs["notes"][0]


@pytest.mark.parametrize("curves", [{"harmonics": 3}, {"knots": 8}])
def test_flexible_curves_follow_bumps(curves):
    simulation = wp.cycle.simulate(cells=200, features=9, noise=0.2, shape="bumps", rng=2)
    sine, flexible = fit(simulation.data), fit(simulation.data, iterations=40, **curves)
    assert error(flexible, simulation) < 0.7 * error(sine, simulation)
    assert wp.cycle.score(flexible.features["peak"], np.pi / 2 - simulation.features["phase"])["error"] < 0.15


def test_anchors_fix_origin_and_direction(ring):
    for anchors in (["f01", "f02"], ["f02", "f01"], ["f03", "f01", "f02"], ["f03", "f02", "f01"]):
        peaks = fit(ring.data, anchors=anchors).features["peak"][anchors]
        assert peaks.iloc[0] == pytest.approx(0, abs=1e-9)
        assert peaks.iloc[1] < (np.pi if len(anchors) == 2 else peaks.iloc[2])


def test_held_phases_stay_and_give_absolute_angles(ring):
    held = ring.features["phase"][:5]
    result = fit(ring.data, phases=held.to_dict())
    assert gap(result.features["phase"][:5], held) < 1e-9
    assert np.abs(difference(result.cells["angle"], ring.truth["angle"])).mean() < least_error(ring)


@pytest.mark.parametrize("known", [300, 30])
def test_training_on_known_angles(ring, known):
    result = fit(ring.data, angles=ring.truth["angle"][:known])
    assert gap(result.features["phase"], ring.features["phase"]) < 0.2
    assert np.abs(difference(result.cells["angle"], ring.truth["angle"])).mean() < least_error(ring)


@pytest.mark.parametrize("direction", [1, -1])
def test_labels_and_markers_give_calls(direction):
    rng = np.random.default_rng(0)
    angles = rng.uniform(0, TURN, 300)
    truth = np.array(["G1", "S", "G2M"])[(angles * 3 / TURN).astype(int)]
    names = [*wp.cycle.MARKERS["S"][:6], *wp.cycle.MARKERS["G2M"][:6]]
    peaks = np.repeat([np.pi, 5 * np.pi / 3], 6) + rng.normal(0, 0.2, 12)
    values = pd.DataFrame(np.cos(angles[:, None] - peaks) + rng.normal(0, 0.3, (300, 12)), columns=names)
    values = values.iloc[:, ::direction].rename(columns=str.capitalize)
    labels = pd.Series(truth[:60]).replace({"G1": "g0/g1", "G2M": "G2/M"})
    for result in (fit(values, markers=wp.cycle.MARKERS), fit(values, labels=labels)):
        assert (result.cells["call"] == truth).mean() > 0.87
        assert np.abs(difference(result.cells["angle"], angles)).mean() < 0.25
    useless = {"labels": rng.permutation(truth)}, {"markers": {"S": names[:1], "G2M": names[:1]}}
    for anchors in useless:
        assert (fit(values, **anchors).cells["call"] == "undetermined").all()


def test_a_saved_fit_places_new_cells(counts, tmp_path):
    result = fit(counts.data[:200], harmonics=2, iterations=10)
    wp.save(result, tmp_path / "fit.wp")
    loaded = wp.load(tmp_path / "fit.wp")
    assert repr(loaded) == repr(result)
    pd.testing.assert_frame_equal(wp.cycle.place(loaded, counts.data[:200]), result.cells, atol=1e-9)
    assert error(wp.cycle.place(loaded, counts.data.iloc[200:, :4:-1]), counts) < 0.3
    with pytest.raises(wp.WellpoweredError, match="same units"):
        wp.cycle.place(loaded, np.log1p(counts.data))


def test_regress_out(ring, fitted):
    values = ring.data.assign(note="x", other=np.cos(ring.truth["angle"]))[::-1]
    values.iloc[:5, 0] = np.nan
    result = wp.cycle.regress_out(fitted, values)
    assert list(result) == list(values)
    numbers = result.drop(columns="note")
    assert numbers["f01"].isna().sum() == 5
    assert numbers.iloc[:, :-1].corrwith(np.sin(ring.truth["angle"])).abs().max() < 0.1
    assert numbers["other"].var() < 0.1 * values["other"].var()
    np.testing.assert_allclose(numbers.mean(), values.drop(columns="note").mean(), atol=0.02)
    np.testing.assert_allclose(wp.cycle.regress_out(fitted, AnnData(ring.data)).X[::-1, 1], result["f02"])


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda data: data[:5], {}, "at least 10 cells"),
        (lambda data: data * 0, {}, "features that vary"),
        (lambda data: data.assign(f02=-np.inf), {}, "'f02' is infinite"),
        (lambda data: data.assign(f02=["oops", *data["f02"][1:]]), {}, "'oops'"),
        (lambda data: "cells.csv", {}, "cells in rows"),
        (None, {"columns": ["f01", "f2"]}, "Did you mean"),
        (None, {"log": True}, "negative"),
        (None, {"covariates": "plate"}, "plate"),
        (lambda data: data.assign(plate=[None, *"a" * 299]), {"covariates": "plate"}, "blank"),
        (None, {"anchors": ["f01"], "phases": {"f01": 0}}, "Give one"),
        (None, {"labels": ["early"] * 300}, "Use G1, S or G2M"),
        (None, {"angles": np.arange(300)}, "radians"),
        (None, {"markers": {"S": ["PCNA"], "G2M": ["TOP2A"]}}, "two phases"),
        (None, {"harmonics": 2, "knots": 6}, "not both"),
    ],
)
def test_bad_input(ring, change, options, message):
    with pytest.raises(wp.WellpoweredError, match=message):
        fit(ring.data if change is None else change(ring.data), **options)
