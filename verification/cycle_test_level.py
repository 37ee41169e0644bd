"""How often the cycle test finds a cycle at level 0.05, with default settings, in 300 cells by 20 features.

Amplitudes equal sigma unless stated. Half of each kind of null comes from `wp.cycle.simulate`; the others are drawn
here, in forms that the test's rivals do not contain."""

import numpy as np

import wellpowered as wp
from verification import Mark
from wellpowered.core.random import spawn

CELLS, FEATURES = 300, 20


def simulated(shape, **settings):
    return lambda rng: wp.cycle.simulate(shape=shape, rng=rng, **settings).data


def embedded(latent):
    """Latent coordinates, mixed into the features, plus unit noise."""

    def draw(rng):
        points = latent(rng)
        return points @ rng.normal(0, 0.7, (points.shape[1], FEATURES)) + rng.normal(size=(CELLS, FEATURES))

    return draw


def on_circle(angles):
    return np.column_stack([np.cos(angles), np.sin(angles)])


def uneven_clusters(rng):
    second = rng.random((CELLS, 1)) < rng.uniform(0.2, 0.5)
    return rng.normal(size=(CELLS, 3)) * np.where(second, [1.0, 0.2, 0.6], [0.3, 0.8, 0.2]) + second * [3, 0, 0]


def cubic(rng):
    return np.polynomial.legendre.legvander(rng.uniform(-1, 1, CELLS), 3)[:, 1:] * [1.7, 2.2, 2.6]


NULLS = {
    "Gaussian clouds of two factors": simulated("cloud"),
    "Gaussian clouds of five factors": embedded(lambda rng: rng.normal(size=(CELLS, 5))),
    "two clusters": simulated("clusters"),
    "two clusters of unequal size and spread": embedded(uneven_clusters),
    "trajectories of switching features": simulated("trajectory"),
    "cubic trajectories in three dimensions": embedded(cubic),
    "three quarters of a ring": embedded(lambda rng: on_circle(rng.uniform(0, 1.5 * np.pi, CELLS))),
    "skewed clouds": embedded(lambda rng: rng.gamma(2, 0.7, (CELLS, 3))),
}
OTHER_CYCLES = {
    "rings in counts of varying library size": simulated("ring", noise=0.4, mean_count=5, size_sd=0.5),
    "rings with 5 times as many cells on one side": embedded(lambda rng: on_circle(rng.vonmises(0, 0.8, CELLS))),
}


def rate(draw, runs, seed):
    return np.mean([wp.cycle.test(draw(rng), rng=rng, threads=1).cyclic for rng in spawn(seed, runs)])


def run():
    found = rate(simulated("ring"), 100, 0)
    yield Mark("cycles found in 100 rings", f"{found:.0%}", "at least 90%", found >= 0.9)
    for seed, (name, draw) in enumerate(NULLS.items(), 1):
        found = rate(draw, 100, seed)
        yield Mark(f"cycles found in 100 sets of {name}", f"{found:.0%}", "at most 7%", found <= 0.07)
    for seed, (name, draw) in enumerate(OTHER_CYCLES.items(), 100):
        yield Mark(f"cycles found in 25 {name}", f"{rate(draw, 25, seed):.0%}")
