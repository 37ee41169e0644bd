import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import wellpowered as wp
from wellpowered.batch.experiment import area_under_curve


def test_variance_and_components_agree_with_least_squares(logs, samples, tmp_path):
    logs.iloc[0] = 2.5
    wp.save(wp.batch.find(logs, samples, "batch", "group"), tmp_path / "found.wp")
    found = wp.load(tmp_path / "found.wp")

    def left(*columns):
        matrix = pd.get_dummies(samples[list(columns)], drop_first=True).assign(one=1).to_numpy(float)
        return np.linalg.lstsq(matrix, logs.iloc[1:].T)[1]

    genes, both, total = found.genes.iloc[1:], left("batch", "group"), logs.iloc[1:].var(axis=1) * 15
    assert_allclose(genes["batch"], (left("group") - both) / total, atol=1e-12)
    assert_allclose(genes["group"], (left("batch") - both) / total, atol=1e-12)
    assert_allclose(genes["pvalue"], stats.f.sf((left("group") - both) / 2 / (both / 12), 2, 12))
    assert found.genes["status"].iloc[0] == "constant"
    vectors, values, _ = np.linalg.svd(logs.T - logs.T.mean())
    assert_allclose(abs(found.samples["PC2"]), abs(vectors[:, 1] * values[1]))
    assert_allclose(found.explained, values[:5] ** 2 / (values**2).sum())
    pvalues = found.associations.set_index(["component", "covariate"])["pvalue"]
    assert_allclose(pvalues["PC1", "age"], stats.pearsonr(found.samples["PC1"], samples["age"]).pvalue)
    assert_allclose(
        pvalues["PC1", "batch"],
        stats.f_oneway(*(part for _, part in found.samples["PC1"].groupby(samples["batch"]))).pvalue,
    )


@pytest.mark.parametrize(("imbalance", "verdict"), [(0, "balanced"), (0.6, "unbalanced"), (1, "confounded")])
def test_the_verdict_follows_the_table(imbalance, verdict):
    sim = wp.counts.simulate(genes=500, per_group=10, batches=2, imbalance=imbalance, group_only=0.1, rng=1)
    found = wp.batch.find(sim.data, sim.samples, "batch", "group")
    assert (found.verdict, found.overlap) == (verdict, pytest.approx(imbalance**2))
    assert found.table.iat[0, 0] == 5 + 5 * imbalance
    assert abs(found.batch_share) < 0.015


def test_auc_is_the_rank_sum_statistic():
    rng = np.random.default_rng(1)
    pvalues, changed = rng.random(200).round(1), rng.random(200) < 0.3
    expected = stats.mannwhitneyu(pvalues[~changed], pvalues[changed]).statistic / changed.sum() / (~changed).sum()
    assert area_under_curve(pvalues, changed) == pytest.approx(expected)


def test_the_batch_in_the_design_holds_the_rate_where_ignoring_it_does_not(tmp_path):
    wp.save(wp.batch.compare(example="B", genes=1500, replicates=2, rng=1, threads=1), tmp_path / "comparison.wp")
    result = wp.load(tmp_path / "comparison.wp")
    methods = result.methods.set_index("method")
    assert result.table.to_numpy().tolist() == [[8, 2], [2, 8]]
    assert (
        methods.at["batch in the design", "false_discovery_rate"]
        < 0.1
        < min(methods.loc[["ignore the batch", "combat-seq"], "false_discovery_rate"])
    )
    assert methods.at["combat", "batch_variance_left"] < 0.1 < methods.at["ignore the batch", "batch_variance_left"]
    assert (methods["auc"] > 0.8).all()
    assert (methods["false_discovery_rate_se"] > 0).all()
    assert not methods[["refused", "failed"]].any(axis=None)


def test_the_comparison_learns_the_design_and_the_size_of_the_batch_effect():
    sim = wp.counts.simulate(genes=2000, per_group=[6, 9], batches=3, batch_log2_fold_change=(0.25, 1), rng=1)
    options = {"methods": ["linear"], "genes": 300, "replicates": 2, "rng": 1}
    result, again = (
        wp.batch.compare(sim.data, sim.samples, "batch", "group", threads=threads, **options) for threads in (1, 2)
    )
    assert result.methods.equals(again.methods)
    assert result.table.to_numpy().tolist() == [[2, 3]] * 3
    assert float(result.setting.split(" between batches")[0].split()[-1]) == pytest.approx(1, abs=0.1)


def test_the_experiment_varies_in_the_power_loop():
    experiment = wp.batch.Experiment(genes=600, methods=["ignore the batch"])
    false_discovery_rate = wp.power.run(experiment, {"imbalance": [0, 0.8]}, 2, rng=1, threads=1).summary[
        "false_discovery_rate"
    ]
    assert false_discovery_rate[0] < 0.15 < 0.5 < false_discovery_rate[1]
    with pytest.raises(wp.WellpoweredError, match="confounded"):
        wp.batch.Experiment(imbalance=1)
