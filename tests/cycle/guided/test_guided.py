"""The fit by reference, on simulated genes and on real cells."""

import tracemalloc

import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose
from scipy import sparse, special, stats

import wellpowered as wp
from tests.cycle.oracles import most_right, wrong_as_stated
from wellpowered.cycle.em.basis import difference
from wellpowered.cycle.guided.depth import Counted
from wellpowered.cycle.guided.ring import ANGLES, LEVEL_SD, REACH, RUNG, Ladder, Ring
from wellpowered.cycle.reference.table import _shipped

pytestmark = pytest.mark.filterwarnings("ignore::wellpowered.WellpoweredWarning")


@pytest.fixture(scope="module")
def mixed():
    return wp.cycle.simulate_genes(cells=240, resting=0.25, rng=1)


@pytest.fixture(scope="module")
def called(mixed):
    return wp.cycle.fit(mixed.data, threads=1)


def right(cells, truth):
    return (cells["call"].astype(str) == truth["call"][cells.index].astype(str)).mean()


@settings(max_examples=10)
@given(st.integers(0, 1000), st.integers(-10, 10))
def test_the_likelihood_is_scipys(seed, rung):
    rng = np.random.default_rng(seed)
    baseline, dispersion, depth = rng.normal(size=6), rng.uniform(0.2, 2, 6), np.exp(rung * RUNG)
    ring = Ring(baseline, rng.normal(0, 0.5, (6, 2)), baseline - 1, baseline - 2, dispersion, np.ones(ANGLES + 2))
    counts = np.append(np.nan, rng.integers(0, 4, 5))
    ours = Ladder(Counted(counts[None].astype(np.float32), np.array([depth]), np.zeros(1)), ring).logliks(ring)[0]
    levels = np.arange(-REACH, REACH + 1)[:, None] * RUNG
    means = depth * np.exp(levels[:, :, None] + ring.profiles()[:ANGLES])
    each = stats.nbinom.logpmf(counts, 1 / dispersion, 1 / (1 + dispersion * means))[:, :, 1:].sum(axis=2)
    expected = special.logsumexp(each + stats.norm.logpdf(levels, 0, LEVEL_SD), axis=0)
    assert_allclose(special.softmax(ours[:ANGLES]), special.softmax(expected), atol=1e-4)


def test_calls_angles_and_intervals_need_no_alignment(mixed, called):
    cells, truth = called.cells, mixed.truth
    assert right(cells, truth) > most_right(mixed) and wrong_as_stated(cells, truth)
    assert ((cells["call"] == "G0") == (truth["call"] == "G0")).all()
    error = np.abs(difference(cells["angle"], truth["angle"]))[truth["call"] != "G0"]
    assert error.mean() < 0.25 and (error < cells["half_width"][error.index]).mean() > 0.9
    assert_allclose(cells[["p_G0", "p_G1", "p_S", "p_G2M"]].sum(axis=1), 1, atol=1e-5)
    assert "warning" not in set(called.checks["verdict"])


def warnings_of(fit):
    return list(fit.checks.query("verdict == 'warning'")["name"])


def test_intervals_widen_where_the_data_move_the_curves(mixed, called):
    table = wp.cycle.reference_table()
    table["peak"] = (table["peak"] + np.random.default_rng(0).normal(0, 1, len(table))) % (2 * np.pi)
    fit = wp.cycle.fit(mixed.data, reference=table)
    assert fit.guide.ring.blur > 1.2 * called.guide.ring.blur


def test_ten_resting_cells(mixed):
    calls = wp.cycle.fit(mixed.data[mixed.truth["call"] == "G0"][:10]).cells["call"]
    assert calls.mode()[0] == "G0" and not calls.isin(["S", "G2M"]).any()


def test_shallow_cells_do_not_rest(mixed):
    counts, shallow = mixed.data.copy(), mixed.data.index[::2]
    counts.loc[shallow] = np.random.default_rng(0).binomial(counts.loc[shallow], 0.005)
    counts.iloc[0] = 0
    cells = wp.cycle.fit(counts).cells
    assert cells["status"].iloc[0] == "no values" and np.isnan(cells["angle"].iloc[0])
    assert (cells["call"][mixed.truth["call"] != "G0"] == "G0").mean() < 0.05
    assert set(cells["call"][cells["status"] == "G0 or G1"]) == {"undetermined"}


@pytest.mark.parametrize("scale", [lambda x: x, np.log1p, lambda x: np.log2(1 + x)])
def test_normalised_values_and_logs_give_what_counts_do(mixed, called, scale):
    values = scale(mixed.data.div(mixed.data.sum(axis=1), axis=0) * 1e4)
    assert_allclose(difference(wp.cycle.fit(values).cells["angle"], called.cells["angle"]), 0, atol=0.01)
    assert right(wp.cycle.place(called, values), called.cells) == 1


def test_small_normalised_values_with_a_long_tail_are_not_taken_for_logs(mixed):
    values = mixed.data * np.random.default_rng(0).uniform(0.9, 1.1, mixed.data.shape)
    assert wp.cycle.fit((0.4 * values[:20]).clip(upper=25)).guide.units.name == "normalised values"


def test_threads_change_nothing():
    counts = wp.cycle.simulate_genes(cells=800, rng=2).data
    one, two = (wp.cycle.fit(counts, threads=threads) for threads in (1, 2))
    pd.testing.assert_frame_equal(one.cells, two.cells, check_exact=True)


def test_scaled_values_give_way_to_raw(mixed, called):
    cells = anndata.AnnData(mixed.data.astype(float))
    cells.raw = cells.copy()
    cells.X = (cells.X - cells.X.mean(axis=0)) / cells.X.std(axis=0).clip(1e-9)
    assert right(wp.cycle.fit(cells).cells, called.cells) == 1
    with pytest.raises(wp.WellpoweredError, match="centred"):
        wp.cycle.fit(cells, layer="X", reference=wp.cycle.reference_table())


@pytest.mark.parametrize("pattern", [r"(ENSG\d+)", r"(ENSMUSG\d+)", r"(?:^| )(?!ENS)(\S+)"])
def test_ids_and_old_symbols(mixed, called, pattern):
    other = _shipped("names.csv")["names"].str.extract(pattern)[0].dropna()
    names = other + ".12" if "ENS" in other.iloc[0] else other.str.capitalize()
    fit = wp.cycle.fit(mixed.data[other.index].rename(columns=names))
    by_symbol = wp.cycle.fit(mixed.data[other.index])
    assert len(fit.features) == len(by_symbol.features) and right(fit.cells, by_symbol.cells) == 1


@pytest.mark.parametrize("layout", [sparse.csr_matrix, sparse.csc_matrix, np.array])
def test_any_layout_on_disk_with_symbols_beside_the_ids(mixed, called, layout, tmp_path):
    var = pd.DataFrame({"symbol": mixed.data.columns}, [f"id{number}" for number in range(mixed.data.shape[1])])
    anndata.AnnData(layout(mixed.data.to_numpy(np.float32)), mixed.truth[[]], var).write_h5ad(tmp_path / "cells.h5ad")
    fit = wp.cycle.fit(anndata.read_h5ad(tmp_path / "cells.h5ad", backed="r"), threads=2)
    pd.testing.assert_frame_equal(fit.cells, called.cells)
    assert list(fit.features["gene_name"]) == list(called.features.index)


def test_a_wide_sparse_matrix_is_never_dense(mixed, called):
    wide = sparse.hstack([sparse.csr_matrix(mixed.data.to_numpy(np.float32)), sparse.csr_matrix((240, 60_000))], "csr")
    cells = anndata.AnnData(wide, var=pd.DataFrame(index=[*mixed.data.columns, *map("x{}".format, range(60_000))]))
    tracemalloc.start()
    wp.cycle.fit(cells)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 240 * 60_000 * 4 / 2


@pytest.mark.parametrize("told", [False, True])
def test_cell_types_do_not_become_the_ring(mixed, told):
    rng, kinds, scores = np.random.default_rng(0), np.arange(240) % 3, []
    for _ in range(4):
        counts = rng.poisson(mixed.data * rng.lognormal(0, 0.7, (3, mixed.data.shape[1]))[kinds])
        values = pd.DataFrame(counts, mixed.data.index, mixed.data.columns).assign(kind=np.array(list("abc"))[kinds])
        cells = wp.cycle.fit(values, covariates="kind" if told else None).cells
        scores.append(right(cells, mixed.truth) - most_right(mixed, values))
    assert np.mean(scores) > 0


def test_a_factor_that_all_probes_share_is_taken_out():
    rng, sim = np.random.default_rng(0), wp.cycle.simulate_genes(cells=150, mean_count=1000, rng=3)
    genes = wp.cycle.reference_table().query("strength > 0.5")[::2]
    logs = np.log2(sim.data[genes.index] + 0.3).join(
        pd.DataFrame(rng.normal(8, 0.7, (150, 60)), sim.data.index).add_prefix("x")
    )
    # The factor lies in the plane of the cycle, so only the other probes can tell it from a phase.
    logs += np.outer(rng.normal(size=150), np.append(np.cos(genes["peak"]), rng.normal(size=60)))
    logs += np.outer(sim.truth["size"], np.arange(logs.shape[1]) >= len(genes)) / np.log(2)
    fit = wp.cycle.fit(logs)
    assert right(fit.cells, sim.truth) > most_right(sim, sim.data[genes.index])
    assert wrong_as_stated(fit.cells, sim.truth) and fit.cells["call_probability"].max() <= 0.8
    assert right(wp.cycle.place(fit, logs.iloc[:20, :-5]), fit.cells) >= 0.9


def test_missing_values_and_absent_genes(mixed, called):
    holed = mixed.data.mask(np.random.default_rng(0).random(mixed.data.shape) < 0.3)
    assert right(wp.cycle.fit(holed).cells, mixed.truth) > most_right(mixed, holed)
    placed = wp.cycle.place(called, mixed.data.iloc[:, ::2])
    assert right(placed, mixed.truth) > most_right(mixed, mixed.data.iloc[:, ::2])
    assert "Placed without" in wp.checks(placed)["message"][0]
    with pytest.raises(wp.WellpoweredError, match="same names"):
        wp.cycle.place(called, mixed.data.add_prefix("x"))


def test_a_table_of_ones_own_needs_only_peaks(mixed):
    table = wp.cycle.reference_table().query("strength > 0.5")[["peak"]].add_prefix("fish_", axis=0)
    fit = wp.cycle.fit(mixed.data.add_prefix("fish_"), reference=table)
    assert right(fit.cells, mixed.truth) > most_right(mixed, mixed.data.filter(table.index.str[5:]), strength=0.6)
    assert warnings_of(fit) == ["resting"]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda table: table.drop(columns="peak"), {}, "needs a column peak"),
        (lambda table: table.assign(peak=np.degrees(table["peak"])), {}, "radians"),
        (lambda table: table.assign(s_begins=6), {}, "s_begins < g2m_begins"),
        (lambda table: table.add_prefix("x", axis=0), {}, "have 0 of the reference's"),
        (lambda table: table, {"harmonics": 2}, "Leave out 'harmonics'"),
        (lambda _: "human", {}, "Give reference as"),
    ],
)
def test_a_bad_reference(mixed, change, options, message):
    with pytest.raises(wp.WellpoweredError, match=message):
        wp.cycle.fit(mixed.data, reference=change(wp.cycle.reference_table()), **options)


def test_what_chooses_the_free_fit(mixed, called):
    assert wp.cycle.fit(mixed.data, markers=wp.cycle.MARKERS).cells.equals(called.cells)
    for options in ({"reference": None}, {"factors": 0}):
        assert wp.cycle.fit(mixed.data.iloc[:60, :40], starts=1, **options).guide is None


def test_the_free_fit_finds_markers_among_the_symbols(mixed):
    values = mixed.data.filter([*wp.cycle.MARKERS["S"][:8], *wp.cycle.MARKERS["G2M"][:8]])
    var = pd.DataFrame({"feature_name": values.columns}, [f"id{number}" for number in range(values.shape[1])])
    cells = anndata.AnnData(values.to_numpy(), mixed.truth[[]], var)
    by_id, by_symbol = (wp.cycle.fit(each, markers=wp.cycle.MARKERS, starts=1) for each in (cells, values))
    assert_allclose(by_id.cells["angle"], by_symbol.cells["angle"], atol=1e-4)
    assert list(by_id.features["gene_name"]) == list(values.columns)


def test_shares_and_annotation_match_by_name(mixed, called):
    table = wp.cycle.shares(called, mixed.truth["call"][::-1])
    assert table.loc["G0", ["cells", "G0"]].tolist() == [60, 1]
    assert_allclose(table.drop(columns="cells").sum(axis=1), 1)
    obs = called.annotate(mixed.truth[::-1])
    assert obs["cycle_angle"][::-1].tolist() == called.cells["angle"].tolist() and "cycle_call" not in mixed.truth


def test_the_test_finds_a_cycle_and_no_other_structure(mixed):
    assert wp.cycle.test(mixed.data, replicates=99, rng=1).pvalue == 0.01
    resting = wp.cycle.simulate_genes(cells=200, resting=0.99, rng=2).data
    shuffled = mixed.data.set_axis(np.random.default_rng(0).permutation(mixed.data.columns), axis=1)
    assert not any(wp.cycle.test(each, replicates=99, rng=1).cyclic for each in (resting, shuffled))


def test_the_command_with_groups_and_a_reference_file(cli, mixed, called, tmp_path):
    mixed.data.assign(day=np.arange(240) % 2).to_csv(tmp_path / "cells.csv")
    wp.cycle.reference_table().to_csv(tmp_path / "genes.csv")
    options = ("--reference", tmp_path / "genes.csv", "--groupby", "day", "--replicates", 19)
    assert "There is a cycle" in cli("cycle", "fit", tmp_path / "cells.csv", *options, "--out", tmp_path / "fit")
    assert pd.read_csv(tmp_path / "fit/shares.csv")["cells"].tolist() == [120, 120]
    assert "Calls by group" in (tmp_path / "fit/report.html").read_text(encoding="utf-8")
    placed = wp.cycle.place(wp.load(tmp_path / "fit/fit.wp"), mixed.data)
    pd.testing.assert_frame_equal(placed, called.cells)
    assert wp.cycle.simulate(cells=20, pilot=called, rng=1).data.shape == (20, len(called.features))


def test_blood_rests_and_lung_lines_cycle(shared):
    blood = wp.io.read_cells(shared / "data/single_cell/pbmc3k")
    calls = wp.cycle.fit(blood).cells["call"]
    assert calls.isin(["S", "G2M"]).mean() <= 0.01 and (calls == "G0").mean() > 0.8
    assert not wp.cycle.test(blood, replicates=99, rng=1).cyclic
    lung = anndata.read_h5ad(shared / "data/cycle/mixology_dropseq.h5ad")
    table = wp.cycle.shares(wp.cycle.fit(lung), lung.obs["line"])
    assert (table["G0"] <= 0.05).all() and (table[["G1", "S", "G2M"]] > 0.1).all(axis=None)


def test_genes_that_a_few_resting_cells_lack_count_as_off():
    counts = wp.cycle.simulate_genes(cells=15, resting=1, mean_count=0.2, rng=1).data
    fit = wp.cycle.fit(counts)
    assert (counts[fit.features.index].sum() == 0).mean() > 0.3
    assert not fit.cells["call"].isin(["S", "G2M"]).any()


@pytest.mark.parametrize("resting", [0.2, 0.95])
def test_cells_beyond_those_fitted_are_called_as_well(resting):
    sim = wp.cycle.simulate_genes(cells=1500, resting=resting, rng=2)
    cells = wp.cycle.fit(sim.data).cells
    assert right(cells, sim.truth) > most_right(sim) and wrong_as_stated(cells, sim.truth)


def test_the_cycle_explains_nothing_of_a_gene_that_one_cell_shows(mixed, called):
    counts, gene = mixed.data.copy(), called.features["variance_explained"].idxmax()
    counts[gene] = np.arange(len(counts)) == 0
    explained = wp.cycle.fit(counts.astype(int), threads=1).features["variance_explained"]
    assert explained[gene] < 0.02 < 0.2 < called.features.at[gene, "variance_explained"]
