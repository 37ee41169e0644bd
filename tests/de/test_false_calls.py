"""Tables with no effect, of kinds that tempt a test to call genes."""

import numpy as np
import pytest

from wellpowered.de.engines.calibrated import testing
from wellpowered.de.engines.calibrated.means import fit_means
from wellpowered.de.engines.calibrated.weighted import Space
from wellpowered.de.engines.tested import Question


def negative_binomial(rng, means, dispersion):
    return rng.poisson(rng.gamma(1 / dispersion, means * dispersion)).astype(float)


def last_term(counts, matrix, subjects=None):
    means = fit_means(counts, matrix, np.ones(len(matrix)))
    return testing.test_contrast(means, Question(np.eye(matrix.shape[1])[-1]), subjects=subjects)


@pytest.mark.parametrize("pairs", [4, 20])
def test_pairs_without_reads_lend_no_certainty_to_those_with_reads(pairs):
    rng = np.random.default_rng(0)
    means = np.tile(rng.lognormal(-1, 2.5, (6000, 1)) * rng.gamma(0.3, 1 / 0.3, (6000, pairs)), 2)
    matrix = np.column_stack([np.tile(np.eye(pairs), (2, 1)), np.repeat([0, 1], pairs)])
    found = last_term(negative_binomial(rng, means, 0.2), matrix)
    assert not (found.padj < 0.1).any()
    assert (found.pvalue < 0.01).mean() < 0.012


def test_bursts_in_one_group_of_four_are_no_interaction():
    rng, first, second = np.random.default_rng(1), np.repeat([0, 1], 16), np.tile([0, 1], 16)
    counts = negative_binomial(rng, rng.lognormal(0, 2, (3000, 1)) * np.ones(32), 0.3)
    counts[np.arange(300), rng.integers(32, size=300)] += 500
    assert not (last_term(counts, np.column_stack([np.ones(32), first, second, first * second])).padj < 0.1).any()


def test_a_small_group_that_varies_more_keeps_the_level():
    rng, group = np.random.default_rng(2), np.repeat([0, 1], [4, 16])
    counts = negative_binomial(
        rng, np.full((4000, 20), 300.0) * rng.lognormal(0, 1, (4000, 1)), np.where(group, 0.02, 0.1)
    )
    assert (last_term(counts, np.column_stack([np.ones(20), group])).pvalue < 0.05).mean() < 0.065


@pytest.mark.parametrize("is_repeated", [False, True])
def test_the_few_strong_genes_of_a_small_sparse_table_keep_their_level(is_repeated):
    rng, strong = np.random.default_rng(4), []
    matrix, subjects = np.column_stack([np.ones(8), np.repeat([0, 1], 4)]), np.tile(np.arange(4), 2)
    for _ in range(40):
        mean = rng.lognormal(1, 2, (800, 1))
        counts = negative_binomial(rng, mean * np.ones(8), rng.lognormal(-3, 1.2, (800, 1)))
        strong.extend(last_term(counts, matrix, subjects if is_repeated else None).pvalue[mean[:, 0] > 50])
    assert np.mean(np.array(strong) < 0.01) < 0.017


@pytest.mark.parametrize("slopes", [0, 1, 3])
def test_weighted_leverages_are_the_diagonal_of_the_hat_matrix(slopes):
    rng = np.random.default_rng(slopes)
    matrix = np.column_stack([np.eye(3)[np.arange(12) % 3], rng.normal(size=(12, slopes))])
    weights = rng.lognormal(size=(5, 12))
    exact = [np.square(np.linalg.qr(np.sqrt(each)[:, None] * matrix)[0]).sum(axis=1) for each in weights]
    np.testing.assert_allclose(Space(matrix).leverages(weights), exact)


def test_two_lone_samples_are_compared_by_the_variance_of_the_replicated_ones():
    rng, group = np.random.default_rng(3), np.array([0] * 6 + [1, 2])
    counts = negative_binomial(rng, rng.lognormal(6, 1, (3000, 1)) * np.ones(8), 0.02)
    means = fit_means(counts, np.eye(3)[group], np.ones(8))
    assert 0.03 < (testing.test_contrast(means, Question(np.array([0.0, -1, 1]))).pvalue < 0.05).mean() < 0.065
