import numpy as np
import pandas as pd
import pytest
from scipy import stats

from wellpowered.data.design import build_design
from wellpowered.de.engines.calibrated.mixed import sample_weights
from wellpowered.de.engines.repeated import fit_repeated
from wellpowered.stats.bins import Bins
from wellpowered.stats.least_squares import basis
from wellpowered.stats.moderation import moderate_locally


def study(sizes, genes, formula="~ group + visit", between=1.0, seed=1):
    """Null values, whose variances within and between patients differ from gene to gene."""
    rng = np.random.default_rng(seed)
    patient = np.repeat(range(len(sizes)), sizes)
    sheet = pd.DataFrame({"patient": patient, "group": patient % 2, "visit": np.concatenate([*map(np.arange, sizes)])})
    design = build_design(sheet, f"{formula} + (1|patient)", factors=["group", "visit"], allow_random=True)
    noise, own = (
        rng.normal(size=(genes, count)) * np.sqrt(6 / rng.chisquare(6, (genes, 1)))
        for count in (len(sheet), len(sizes))
    )
    return noise + between * own[:, patient], design, rng.normal(size=genes)


def moderated_t(values, matrix, abundance):
    coefficients, squares = np.linalg.lstsq(matrix, values.T)[:2]
    df = len(matrix) - matrix.shape[1]
    variance, total_df, _ = moderate_locally(squares / df, np.full(len(values), float(df)), Bins(abundance))
    return coefficients[-1], np.sqrt(variance * np.linalg.inv(matrix.T @ matrix)[-1, -1]), total_df


def test_a_balanced_study_gets_the_moderated_t_of_means_and_of_differences():
    # Too few genes for either prior to use the other variance.
    values, design, abundance = study([2] * 8, 99, between=3.0)
    fit = fit_repeated(values, design.matrix, design.subjects, abundance)
    inside = fit.moderated.ratio > -0.24
    assert inside.mean() > 0.95
    before, after = values[:, ::2], values[:, 1::2]
    for weights, summary, matrix in (
        ([0, 1, 0], (before + after) / 2, design.matrix[::2, :2]),
        ([0, 0, 1], after - before, np.ones((8, 1))),
    ):
        effect = fit.effect(np.array(weights))
        for ours, exact in zip(effect, np.broadcast_arrays(*moderated_t(summary, matrix, abundance)), strict=True):
            np.testing.assert_allclose(ours[inside], exact[inside], rtol=1e-6)


@pytest.mark.parametrize("between", [0.0, 0.5, 3.0])
@pytest.mark.parametrize("sizes", [[3, 3, 3, 2, 1, 3], [3, 3, 1, 1, 2, 3, 1, 2, 3, 3, 1, 2]])
def test_every_kind_of_test_holds_its_level_with_missing_visits(sizes, between):
    values, design, abundance = study(sizes, 10_000, "~ group * visit", between)
    fit = fit_repeated(values, design.matrix, design.subjects, abundance)
    effects = [fit.effect(weights) for weights in np.eye(6)[[1, 2, 5]]]
    joint = [fit.against(design.matrix[:, kept]) for kept in ([0, 1, 2, 3], [0, 2, 3])]
    for test in (*effects, *joint):
        assert 0.03 < (test.pvalue() < 0.05).mean() < 0.062
        assert (test.pvalue() < 0.002).mean() < 0.004
    lower, upper = effects[0].interval()
    np.testing.assert_array_equal((lower > 0) | (upper < 0), effects[0].pvalue() < 0.05)


def test_where_genes_share_one_correlation_each_stratum_informs_the_other():
    sizes = [2, 2, 2, 2, 1, 1, 1, 2]
    apart, design, abundance = study(sizes, 10_000)
    rng = np.random.default_rng(2)
    shared = rng.normal(size=apart.shape) + 0.7 * rng.normal(size=(len(apart), len(sizes)))[:, design.subjects]
    shared *= np.sqrt(3 / rng.chisquare(3, (len(apart), 1)))
    fit = fit_repeated(shared, design.matrix, design.subjects, abundance)
    within_df, prior_df = 4, 3
    assert np.median(fit.effect(np.eye(3)[2]).df) > within_df + prior_df + 3
    for weights in ([0, 1, 0], [0, 0, 1], [0, 1, 1]):
        pvalues = fit.effect(np.array(weights)).pvalue()
        assert 0.04 < (pvalues < 0.05).mean() < 0.062
        assert (pvalues < 0.002).mean() < 0.004


def test_a_joint_test_is_the_same_however_the_model_is_written_and_for_any_threads():
    values, design, abundance = study([3, 2, 1, 3, 3, 2, 1], 9_000)
    fit = fit_repeated(values, design.matrix, design.subjects, abundance, threads=1)
    np.testing.assert_allclose(fit.against(design.matrix[:, :3]).pvalue(), fit.effect(np.eye(4)[3]).pvalue(), rtol=1e-8)
    mixed = design.matrix @ stats.norm.rvs(size=(4, 4), random_state=1)
    other = fit_repeated(values, mixed, design.subjects, abundance, threads=2)
    reduced = design.matrix[:, :1]
    np.testing.assert_allclose(other.against(reduced, 2).pvalue(), fit.against(reduced, 1).pvalue(), rtol=1e-6)


@pytest.mark.parametrize("genes", [2, 50])
def test_genes_that_do_not_vary_within_patients_or_at_all_get_no_call(genes):
    values, design, abundance = study([2, 2, 1, 2, 2], genes)
    values[0], values[1] = 7.3, np.array([1.0, 5, 2, 3, 4])[design.subjects]
    effect = fit_repeated(values, design.matrix, design.subjects, abundance).effect(np.eye(3)[2])
    assert (effect.pvalue()[:2] > 0.9).all()


def test_samples_of_known_unequal_noise_keep_the_level_and_get_smaller_errors():
    values, design, abundance = study([3, 3, 1, 1, 2, 3, 1, 2, 3, 3, 1, 2], 5_000, between=0.0)
    weights = np.array([4.0, 0.25, 1.0])[design.subjects % 3]
    values = values / np.sqrt(weights) + np.random.default_rng(3).normal(size=(len(values), 12))[:, design.subjects]
    weighted, plain = (fit_repeated(values, design.matrix, design.subjects, abundance, 1, w) for w in (weights, None))
    group, visit = np.eye(4)[1:3]
    for test in (weighted.effect(group), weighted.effect(visit), weighted.against(design.matrix[:, :2])):
        assert 0.035 < (test.pvalue() < 0.05).mean() < 0.062
    assert weighted.effect(visit).estimate.std() < 0.8 * plain.effect(visit).estimate.std()


def learnt_weights(values, design):
    return sample_weights(values, basis(design.matrix[:, :2]), basis(design.matrix), design.subjects)


def test_a_noisy_patient_weighs_less_and_one_seen_once_weighs_one():
    values, design, _ = study([2] * 20 + [1], 2_000)
    np.testing.assert_allclose(learnt_weights(values, design), 1, rtol=0.17)
    values[:, :2] *= 2
    weights = learnt_weights(values, design)
    assert 0.2 < weights[0] / weights[2:-1].mean() < 0.45
    assert weights[-1] == pytest.approx(1)


def test_weights_ignore_how_far_patients_differ_and_genes_that_do_not_vary():
    values, design, _ = study([3, 2, 1, 3, 3, 2], 300)
    moved = np.vstack([values + 50.0 * design.subjects, np.ones(values.shape[1])])
    np.testing.assert_allclose(learnt_weights(moved, design), learnt_weights(values, design))
    np.testing.assert_allclose(learnt_weights(moved[-1:], design), 1)


def test_weak_genes_that_all_vary_alike_give_strong_ones_no_false_calls_between_patients():
    values, design, abundance = study([2] * 6, 30_000, between=0.0)
    rng, strong = np.random.default_rng(4), abundance > np.quantile(abundance, 2 / 3)
    spread = np.where(strong, np.sqrt(2 / rng.chisquare(2, len(values))), 1.3)
    values = values + 5 * spread[:, None] * rng.normal(size=(len(values), 6))[:, design.subjects]
    effect = fit_repeated(values, design.matrix, design.subjects, abundance).effect(np.eye(3)[1])
    assert np.median(effect.df[strong]) == pytest.approx(4 + 2, abs=0.5)
    assert (effect.pvalue()[strong] < 0.01).mean() < 0.014
