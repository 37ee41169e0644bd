"""A Gibbs sampler for the means of groups, in which each treatment may vary more than the rest.

    level_g ~ N(alpha_p + delta_t, tau^2 lambda_t / weight_g)

The priors of alpha, delta and log tau are flat. lambda_t is 1, except for an unknown share of the treatments.
Given the lambdas this is weighted least squares, so tau, alpha and delta are drawn as one block. The share and the
lambdas are another block, with the deltas integrated out.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from wellpowered.core.jit import kernel
from wellpowered.core.threads import blocks
from wellpowered.migration.sampler.network import Contrasts, Network, contrast, solve, substitute_back

#: The values of lambda. The sd of an erratic treatment is up to 32 times that of the others.
INFLATIONS = np.r_[1.0, 2.0 ** np.arange(2, 11)]
#: The shares of erratic treatments that the prior allows, each as likely as the next.
SHARES = np.array([0.02, 0.05, 0.12, 0.3, 0.5])
#: The prior of an erratic treatment's lambda is a bell on the log scale, around 16. Far larger ones cannot pass for
#: steady, so a prior that dwelt on them would trust a small scatter too much.
CHANCES = special.softmax(-0.5 * (np.log(INFLATIONS[1:] / 16) / np.log(4)) ** 2)
MEASURE_EVERY = 2  # sweeps
NUMBERS_AT_ONCE = 2**17


class Groups(NamedTuple):
    level: np.ndarray
    weight: np.ndarray
    treatment_bounds: np.ndarray
    degrees: float
    added_squares: float  # stands in for residuals where there are none
    #: (treatment, lambda): the log of lambda^((1 - plates) / 2) times its prior, given whether it is 1.
    odds: np.ndarray
    shares: np.ndarray


class Trace(NamedTuple):
    """What a chain writes, a row a draw."""

    nodes: np.ndarray  # may have no rows
    variance: np.ndarray  # tau^2
    chi_square: np.ndarray  # the variate behind it
    inflation: np.ndarray  # (draw, treatment): an index into INFLATIONS
    #: (4, contrast): means over draws of the estimate, its square, its standard error, and the log of that.
    moments: np.ndarray
    #: (treatment, lambda): the mean of the chances from which lambda was drawn. It resolves those too rare to count.
    chances: np.ndarray


def inflation_odds(plates: np.ndarray) -> np.ndarray:
    return np.log(np.r_[1.0, CHANCES]) - (plates[:, None] - 1) / 2 * np.log(INFLATIONS)


class _Variates(NamedTuple):
    """A chain's random numbers, a row a sweep. NumPy draws them as fast as a kernel would, and needs no compiling."""

    chi_square: np.ndarray
    normal: np.ndarray  # for each node
    uniform: np.ndarray  # for each treatment, then for the share


class _Work(NamedTuple):
    chosen: np.ndarray  # each treatment's index into INFLATIONS; all that one sweep hands to the next
    weight: np.ndarray
    factor: np.ndarray
    values: np.ndarray
    zeros: np.ndarray
    odds: np.ndarray  # (treatment, lambda)
    share_odds: np.ndarray


def run_chain(
    network: Network, groups: Groups, contrasts: Contrasts, warmup: int, trace: Trace, rng: np.random.Generator
) -> None:
    nodes, treatments, draws = network.node.size, len(groups.odds), trace.variance.size
    work = _Work(
        chosen=np.zeros(treatments, np.uint8),
        weight=np.zeros(groups.level.size),
        factor=np.zeros(network.rows.size),
        values=np.zeros(nodes),
        zeros=np.zeros(nodes),
        odds=np.zeros(groups.odds.shape),
        share_odds=np.zeros(groups.shares.size),
    )
    for piece in blocks(warmup + draws, max(NUMBERS_AT_ONCE // nodes, 1)):
        sweeps = piece.stop - piece.start
        normal, uniform = rng.standard_normal((sweeps, nodes)), rng.random((sweeps, treatments + 1))
        variates = _Variates(rng.chisquare(groups.degrees, sweeps), normal, uniform)
        _advance(network, groups, contrasts, piece.start - warmup, variates, work, trace)
    trace.moments[:] /= len(range(0, draws, MEASURE_EVERY))
    trace.chances[:] /= trace.chances.sum(axis=1, keepdims=True)


@kernel
def _choose(weights: np.ndarray, uniform: float) -> int:
    total = 0.0
    for index in range(weights.size):
        total += weights[index]
    left = total * uniform
    for index in range(weights.size - 1):
        left -= weights[index]
        if left < 0.0:
            return index
    return weights.size - 1


@kernel
def _draw_inflations(network: Network, groups: Groups, variance: float, uniform: np.ndarray, work: _Work) -> None:
    """Weigh each treatment's lambdas by its scatter around the plates. Then draw the share, and the lambdas."""
    values, odds, shares, share_odds = work.values, work.odds, groups.shares, work.share_odds
    for index in range(shares.size):
        share_odds[index] = 1.0
    for treatment in range(odds.shape[0]):
        total = pull = squares = erratic = 0.0
        for group in range(groups.treatment_bounds[treatment], groups.treatment_bounds[treatment + 1]):
            residual = groups.level[group] - values[network.group_plate[group]] - values[network.group_treatment[group]]
            total += groups.weight[group]
            pull += groups.weight[group] * residual
            squares += groups.weight[group] * residual * residual
        half_squares, peak = 0.5 * (squares - pull * pull / total) / variance, -math.inf
        for index in range(INFLATIONS.size):
            log_odds = odds[treatment, index] = groups.odds[treatment, index] - half_squares / INFLATIONS[index]
            peak = log_odds if log_odds > peak else peak
        for index in range(INFLATIONS.size):
            odds[treatment, index] = math.exp(odds[treatment, index] - peak)
            erratic += odds[treatment, index] if index else 0.0
        total = 0.0
        for index in range(shares.size):
            share_odds[index] *= (1.0 - shares[index]) * odds[treatment, 0] + shares[index] * erratic
            total += share_odds[index]
        for index in range(shares.size):
            share_odds[index] /= total
    share = shares[_choose(share_odds, uniform[odds.shape[0]])]
    for treatment in range(odds.shape[0]):
        odds[treatment, 0] *= (1.0 - share) / share
        work.chosen[treatment] = _choose(odds[treatment], uniform[treatment])


@kernel
def _add_chances(odds: np.ndarray, chances: np.ndarray) -> None:
    for treatment in range(odds.shape[0]):
        total = 0.0
        for index in range(INFLATIONS.size):
            total += odds[treatment, index]
        for index in range(INFLATIONS.size):
            chances[treatment, index] += odds[treatment, index] / total


@kernel
def _advance(
    network: Network, groups: Groups, contrasts: Contrasts, start: int, variates: _Variates, work: _Work, trace: Trace
) -> None:
    """A sweep for each row of `variates`, numbered from `start`. Those below 0 are the warm-up."""
    chosen, factor, values, moments = work.chosen, work.factor, work.values, trace.moments
    for sweep in range(variates.chi_square.size):
        draw, noise = start + sweep, variates.normal[sweep]
        for treatment in range(chosen.size):
            for group in range(groups.treatment_bounds[treatment], groups.treatment_bounds[treatment + 1]):
                work.weight[group] = groups.weight[group] / INFLATIONS[chosen[treatment]]
        squares = solve(network, groups.level, work.weight, factor, values) + groups.added_squares
        if draw >= 0 and draw % MEASURE_EVERY == 0:
            for row in range(moments.shape[1]):
                estimate, spread = contrast(network, contrasts, row, factor, values, work.zeros)
                error = math.sqrt(spread * squares / groups.degrees)
                moments[0, row] += estimate
                moments[1, row] += estimate * estimate
                moments[2, row] += error
                moments[3, row] += math.log(error)

        variance = squares / variates.chi_square[sweep]
        substitute_back(network.columns, network.rows, factor, noise)
        for node in range(values.size):
            values[node] += math.sqrt(variance) * noise[node]
        if draw >= 0:
            trace.variance[draw], trace.chi_square[draw] = variance, variates.chi_square[sweep]
            for treatment in range(chosen.size):
                trace.inflation[draw, treatment] = chosen[treatment]
            if draw < trace.nodes.shape[0]:
                for index in range(values.size):
                    trace.nodes[draw, index] = values[network.node[index]]
        _draw_inflations(network, groups, variance, variates.uniform[sweep], work)
        if draw >= 0 and draw % MEASURE_EVERY == 0:
            _add_chances(work.odds, trace.chances)
