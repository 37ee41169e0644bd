from itertools import product

import pytest

import wellpowered as wp
from tests.power.toy import GuidedMean, Mean

GRID = {"subjects": range(5, 60), "repeats": [1, 2, 3, 5, 8]}
COSTS = {"subject": 10, "reading": 2}
DESIGNS = [Mean(subjects, repeats) for subjects, repeats in product(*GRID.values())]


def cost(design):
    return design.subjects * (10 + 2 * design.repeats)


@pytest.mark.parametrize("kind", [GuidedMean, Mean])
@pytest.mark.parametrize("seed", [1, 2])
def test_finds_the_cheapest_design_with_few_simulations(kind, seed):
    plan = wp.power.plan(kind(), GRID, costs=COSTS, replicates=2000, rng=seed, threads=1)
    cheapest = min(cost(design) for design in DESIGNS if design.exact_power() >= 0.8)
    assert plan.reached and plan.cost == pytest.approx(cheapest, rel=0.05)
    assert plan.power == pytest.approx(Mean(**plan.design).exact_power(), abs=3 * plan.power_se)
    assert plan.simulations < len(DESIGNS) * 2000 / 5


def test_the_best_within_a_budget(tmp_path):
    plan = wp.power.plan(GuidedMean(), GRID, costs=cost, budget=200, rng=1, threads=1)
    best = max(design.exact_power() for design in DESIGNS if cost(design) <= 200)
    assert plan.cost <= 200 and Mean(**plan.design).exact_power() > best - 0.03
    wp.save(plan, tmp_path / "plan.wp")
    assert wp.load(tmp_path / "plan.wp").describe() == plan.describe()


def test_says_when_nothing_is_enough():
    plan = wp.power.plan(GuidedMean(effect=0.1), GRID, costs=COSTS, replicates=200, rng=1, threads=1)
    assert not plan.reached and "No design in range reaches 80%" in wp.report.power(plan).html()


@pytest.mark.parametrize(
    ("experiment", "options", "message"),
    [
        (Mean(), {"costs": {"subjects": 1}}, "Did you mean 'subject'"),
        (Mean(), {"costs": COSTS, "budget": 1}, "over the budget"),
        (Mean(effect=0), {"costs": COSTS}, "no power"),
        (Mean(failing=1), {"costs": COSTS}, "singular"),
    ],
)
def test_refuses(experiment, options, message):
    with pytest.raises(wp.WellpoweredError, match=message):
        wp.power.plan(experiment, GRID, replicates=20, **options)
