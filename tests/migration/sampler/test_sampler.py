import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy import stats

import wellpowered as wp
from verification import migration_calibration, migration_reference
from wellpowered.migration.sampler import driver as sampler, hierarchy, jumps
from wellpowered.migration.sampler.moves import moves_of
from wellpowered.migration.sampler.noise import Noise
from wellpowered.migration.sampler.wells import Layout, condition, log_likelihood, sum_wells


def test_matches_stan_on_the_real_screen(shared):
    means, sds = migration_reference.distances(shared)
    assert means.size == 32 and means.max() < 4 and sds.max() < 0.1


@pytest.mark.parametrize("model", ["default", "cellmig"])
def test_ranks_of_the_truth_are_uniform(model):
    pvalues = migration_calibration.uniformity(migration_calibration.ranks(model, 150, 7), 5)
    assert min(pvalues.values()) > 0.01 / len(pvalues)


@given(st.integers(0, 10_000), st.booleans())
def test_hierarchy_matches_dense_gaussian_algebra(seed, control_varies):
    rng = np.random.default_rng(seed)
    keys = np.sort(np.r_[0, 4, 8, 11, rng.integers(12, size=12)])
    layout = Layout(keys % 3, keys // 3)
    tree = hierarchy.tree_of(layout, control_varies, 0.3, 0.8, -0.2)
    scales, precision, observed = rng.uniform(0.05, 1, 3), rng.uniform(1, 50, 16), rng.normal(size=16)
    nodes = 7 + layout.groups + 16
    factor, root = np.zeros((hierarchy.FACTOR_ROWS, nodes)), np.zeros(tree.network.rows.size)
    evidence = hierarchy.factorise(tree, np.array([precision, precision * observed]), scales, factor, root)

    def same(labels):
        return labels[:, None] == labels

    treated = layout.treatment > 0
    mean = 0.3 - 0.2 * treated
    prior = 0.64 * same(layout.plate) + scales[2] ** 2 * same(layout.treatment) * treated
    prior += scales[1] ** 2 * same(keys) * (treated | control_varies) + scales[0] ** 2 * np.eye(16)
    marginal = prior + np.diag(1 / precision)
    constant = stats.norm.logpdf(0, observed, precision**-0.5).sum()
    assert evidence + constant == pytest.approx(stats.multivariate_normal.logpdf(observed, mean, marginal))

    def realise(z):
        values = np.zeros(nodes)
        hierarchy.descend(tree, factor, root, z * (np.arange(nodes) != tree.network.node[3]), values)
        return values

    centre = realise(np.zeros(nodes))
    spread = np.array([realise(z) - centre for z in np.eye(nodes)])[:, -16:]
    gain = prior @ np.linalg.inv(marginal)
    np.testing.assert_allclose(centre[-16:], mean + gain @ (observed - mean), atol=1e-10)
    np.testing.assert_allclose(spread.T @ spread, prior - gain @ prior, atol=1e-10)
    values, z = realise(rng.normal(size=nodes)), np.zeros(nodes)
    hierarchy.ascend(tree, factor, root, z, values)
    np.testing.assert_allclose(realise(z), values, atol=1e-10)


@given(st.integers(0, 10_000), st.integers(1, 60), st.integers(2, 60), st.sampled_from([0, 0.05, 0.8]))
def test_an_innovation_reaches_only_the_wells_that_judge_it(seed, plates, treatments, share):
    rng = np.random.default_rng(seed)
    present = rng.random((treatments, plates)) < share
    present[0] = present[np.arange(treatments), rng.integers(plates, size=treatments)] = True
    layout = Layout(*np.nonzero(present)[::-1])
    tree = hierarchy.tree_of(layout, True, 0, 1, 0)
    moves, nodes = moves_of(tree), plates + treatments + 2 * layout.groups
    factor, root, values = np.zeros((hierarchy.FACTOR_ROWS, nodes)), np.zeros(tree.network.rows.size), np.zeros(nodes)
    hierarchy.factorise(tree, np.outer([5.0, 0], np.ones(layout.groups)), np.ones(3), factor, root)
    assert sorted([*moves.nodes, tree.network.node[plates]]) == list(range(nodes))
    for index in range(plates + treatments + 2):
        hierarchy.descend(tree, factor, root, 1.0 * (np.arange(nodes) == moves.nodes[index]), values)
        judges = moves.well_block[np.searchsorted(moves.bounds, index, "right") - 1] == moves.node_block[index]
        assert not values[-layout.groups :][~judges].any()


@pytest.mark.parametrize("are_new", [False, True])
def test_blocks_do_not_grow_with_plates(are_new):
    plate, slot = np.divmod(np.arange(6 * 990), 6)
    treatment = np.where(slot > 0, slot + 5 * (plate // 3) * are_new, 0)
    order = np.lexsort((plate, treatment))
    moves = moves_of(hierarchy.tree_of(Layout(plate[order], treatment[order]), False, 0, 1, 0))
    assert max(np.bincount(each).max() for each in np.split(moves.node_block, moves.bounds[1:-1])) <= 5


@pytest.mark.parametrize("of_shape", [False, True])
def test_sums_give_the_censored_gamma_likelihood(of_shape):
    speed = np.array([0.0, 0.0, 0.4, 1.3, 2.2])
    sums = sum_wells(np.zeros(5, int), speed, 1)
    other, fixed, out, differences = np.array([0.6]), np.zeros(1), np.zeros(1), []
    condition(sums, of_shape, other, fixed)
    for own in (-1.0, 0.2, 1.7):
        log_likelihood(sums, of_shape, np.array([own]), other, fixed, out)
        shape, mean = np.exp((own, 0.6) if of_shape else (0.6, own))
        law = stats.gamma(shape, scale=mean / shape)
        differences.append(out[0] - law.logpdf(speed[2:]).sum() - 2 * law.logcdf(0.4))
    assert np.ptp(differences) < 1e-10


@pytest.mark.parametrize("model", ["default", "cellmig"])
def test_no_sweep_takes_more_random_numbers_than_were_kept_for_it(monkeypatch, model):
    renew, shares = Noise.renew, []

    def watch(noise, rng):
        shares.append(noise.used.max() / noise.numbers.shape[1])
        renew(noise, rng)

    monkeypatch.setattr(Noise, "renew", watch)
    monkeypatch.setattr(sampler, "MOST_AHEAD", 0)  # So each call has room for one sweep.
    speeds = wp.migration.simulate(plates=6, wells=3, cells=10, treatments=8, rng=1).data
    wp.migration.fit(speeds, model=model, priors={"sigma_bio": 1}, chains=1, draws=2000, rng=1)
    assert len(shares) == 2150 and 0.5 < max(shares[1:]) < 1


@pytest.mark.parametrize("power", jumps.POWERS)
def test_jumps_leave_a_known_law_as_it_is(power):
    rng, law = np.random.default_rng(1), stats.gamma(12, scale=0.01)
    proposal = np.array([[5], [power], [0.12**power], [0.25 * abs(power) * 0.12**power]])
    current, proposed = law.rvs((20_000, 1), random_state=rng), np.ones((20_000, 1))
    noise = Noise.spent(7 * 20_000)
    for _ in range(5):
        noise.renew(rng)
        ratios = [jumps.jump(proposal, *pair, noise) for pair in zip(current, proposed, strict=True)]
        ratios += law.logpdf(proposed[:, 0]) - law.logpdf(current[:, 0])
        accepted = ratios > np.log(rng.random(20_000))
        current[accepted] = proposed[accepted]
    assert accepted.mean() > 0.6 and stats.kstest(current[:, 0], law.cdf).pvalue > 0.01


@pytest.mark.parametrize("model", ["default", "cellmig"])
def test_threads_change_nothing(speeds, model):
    one, three = (wp.migration.fit(speeds, model=model, rng=5, threads=threads) for threads in (1, 3))
    np.testing.assert_array_equal(one.local_draws, three.local_draws)
    pd.testing.assert_frame_equal(one.parameters, three.parameters, check_exact=True)


def test_draws_double_until_the_target_and_stay_aligned(speeds):
    from wellpowered.migration.screen import read_screen

    screen = read_screen(speeds, None, None)
    schedule = sampler.Schedule(draws=101, ess=600, local_draws=150)
    posterior = sampler.sample(
        screen.layout,
        sum_wells(screen.cell_well, screen.values, screen.layout.plate.size),
        "cellmig",
        wp.migration.Priors(),
        schedule,
        1,
    )
    assert posterior.converged and posterior.draws.shape[1] > 101
    assert posterior.local_draws.shape[1] == len(range(0, posterior.draws.shape[1], posterior.stride))
    # The control's plate-level term is 0 only where each well draw is paired with its own plate draw.
    assert np.abs(posterior.local_draws[..., :4]).max() < 1e-6


@pytest.mark.parametrize("cells", [3, 300])
@pytest.mark.parametrize("scale", [0.005, 1.0])
def test_converges_at_the_extremes(cells, scale):
    data = wp.migration.simulate(
        plates=3, wells=2, cells=cells, effects=[0.2], sigma_bio=scale, sigma_tech=scale, rng=2
    ).data
    assert wp.migration.fit(data, rng=2).converged


def test_too_few_draws_are_said_plainly(speeds):
    fit = wp.migration.fit(speeds, draws=20, rng=1)
    assert not fit.converged and "did NOT converge" in fit.describe()
