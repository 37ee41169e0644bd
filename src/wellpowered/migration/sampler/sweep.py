"""One Metropolis-Hastings sweep over the wells' log means, or their log shapes, and all above them.

The chain moves in the innovations z of `hierarchy`. There the exact posterior is

    prior(scales) evidence(scales) N(z; 0, I) exp(sum of r_w),   r_w = l_w - log q_w,

and the remainders r_w are small, so scales and innovations are nearly independent whatever the size of
the variances. A move changes a block of nodes and carries their descendants along; it is accepted on their
remainders alone. The stand-ins q decide how fast the chain mixes, never where it goes.
"""

import math
from typing import NamedTuple

import numpy as np

from wellpowered.core.jit import kernel
from wellpowered.migration.sampler.hierarchy import Tree, ascend, descend, factorise
from wellpowered.migration.sampler.jumps import OVERSHOOT, ROOT, jump
from wellpowered.migration.sampler.moves import ALWAYS, Moves
from wellpowered.migration.sampler.noise import EXPONENTIAL, NORMAL, Noise, take
from wellpowered.migration.sampler.wells import WellSums, condition, log_likelihood

WALK_EVERY = 4  # sweeps; random walks free the chain where the stand-ins are poor
SHORT_PERIOD, LONG_PERIOD = 2, 4  # sweeps; the long one is for close stand-ins
CLOSE_ACCEPTANCE = 0.9
DIFFERENCE_STEP = 0.02
#: A sweep takes at most one random number of each kind for each node, and fewer than this for its scales.
NUMBERS_FOR_SCALES = 64


class Part(NamedTuple):
    """One chain's state for the means or for the shapes. Arrays with two rows are (current, proposed)."""

    values: np.ndarray
    z: np.ndarray
    scales: np.ndarray
    remainders: np.ndarray
    factors: np.ndarray
    roots: np.ndarray
    sites: np.ndarray  # precision and pull of the stand-ins
    fixed: np.ndarray
    averages: np.ndarray  # over the warm-up: each well's value, its likelihood's slope and curvature, and kappa
    scale_priors: np.ndarray  # half-normal sd of each scale that is drawn
    steps: np.ndarray  # of the random walk on each log scale
    proposal: np.ndarray  # of the jumps; all 0 until it has been fitted
    ratios: np.ndarray  # scratch, for the blocks of a level
    acceptance: np.ndarray  # of each level, over the warm-up


@kernel
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for index in range(source.size):
        target[index] = source[index]


@kernel
def learn_sites(sums: WellSums, of_shape: bool, part: Part, other: np.ndarray, rate: float) -> None:
    """Move the stand-ins towards the likelihood's average slope and curvature over the draws."""
    first = part.values.shape[1] - other.size
    own, moved = part.values[0, first:], part.values[1, first:]
    condition(sums, of_shape, other, part.fixed)
    below, here, above = part.sites[0], part.sites[1], part.remainders[1]
    for side in range(3):
        for well in range(own.size):
            moved[well] = own[well] + (side - 1) * DIFFERENCE_STEP
        log_likelihood(sums, of_shape, moved, other, part.fixed, above if side == 2 else part.sites[side])
    for well in range(own.size):
        unit = DIFFERENCE_STEP * (1.0 if of_shape else part.fixed[well])
        slope = 0.5 * (above[well] - below[well]) / unit
        curvature = (2.0 * here[well] - above[well] - below[well]) / (unit * DIFFERENCE_STEP)
        curvature = 0.0 if curvature < 0.0 else curvature
        # A shape's slope has the term -kappa D(y), which `sweep` takes at the current mean and not at its average.
        shape = math.exp(own[well]) if of_shape else 0.0
        slope += shape * part.fixed[well]
        if abs(slope) < 1e100:
            part.averages[0, well] += rate * (own[well] - part.averages[0, well])
            part.averages[1, well] += rate * (slope - part.averages[1, well])
            part.averages[2, well] += rate * (curvature - part.averages[2, well])
            part.averages[3, well] += rate * (shape - part.averages[3, well])


@kernel
def _propose_scales(part: Part, walk: int, noise: Noise) -> float:
    """Fill the proposed scales, and return the log ratio of priors and proposal densities."""
    current, proposed, count = part.scales[0], part.scales[1], part.scale_priors.size
    if walk >= 0:
        _copy(current, proposed)
        ratio = part.steps[walk] * take(noise, NORMAL)
        proposed[walk] *= math.exp(ratio)
    else:
        ratio = jump(part.proposal, current, proposed, noise)
    for row in range(count):
        ratio += 0.5 * (current[row] ** 2 - proposed[row] ** 2) / part.scale_priors[row] ** 2
    return ratio


@kernel(fastmath={"reassoc", "contract"})
def _subtract_sites(sites: np.ndarray, own: np.ndarray, remainders: np.ndarray) -> float:
    precision, pull = sites[0], sites[1]
    total = 0.0
    for well in range(own.size):
        remainders[well] -= own[well] * (pull[well] - 0.5 * precision[well] * own[well])
        total += remainders[well]
    return total


@kernel
def _propose_level(moves: Moves, level: int, walks: bool, z: np.ndarray, ratios: np.ndarray, noise: Noise) -> None:
    """Fill a level's proposed row of `z`, and start each block's log ratio."""
    for block in range(moves.blocks[level]):
        ratios[block] = 0.0
    for index in range(moves.bounds[level], moves.bounds[level + 1]):
        node, normal = moves.nodes[index], take(noise, NORMAL)
        if walks:
            z[1, node] = z[0, node] + moves.walk_steps[index] * normal
            ratios[moves.node_block[index]] += 0.5 * (z[0, node] ** 2 - z[1, node] ** 2)
        else:
            z[1, node] = OVERSHOOT * z[0, node] + math.sqrt(1.0 - OVERSHOOT**2) * normal


@kernel(fastmath={"reassoc"})
def _total_change(remainders: np.ndarray) -> float:
    total = 0.0
    for well in range(remainders.shape[1]):
        total += remainders[1, well] - remainders[0, well]
    return total


@kernel
def _accept_level(
    moves: Moves, level: int, z: np.ndarray, remainders: np.ndarray, ratios: np.ndarray, noise: Noise
) -> float:
    """Make the two rows of `z` alike again, and update the current `remainders`. Return the share accepted."""
    current, proposed, well_block, blocks = remainders[0], remainders[1], moves.well_block[level], moves.blocks[level]
    if blocks == 1:  # Such a sum is vectorised.
        ratios[0] += _total_change(remainders)
    else:
        for well in range(current.size):
            ratios[well_block[well]] += proposed[well] - current[well]
    accepted = 0.0
    for block in range(blocks):
        ratios[block] = 1.0 if ratios[block] + take(noise, EXPONENTIAL) > 0.0 else 0.0
        accepted += ratios[block]
    for well in range(current.size):
        current[well] = proposed[well] if ratios[well_block[well]] else current[well]
    for index in range(moves.bounds[level], moves.bounds[level + 1]):
        node = moves.nodes[index]
        z[0, node] = z[1, node] = z[1, node] if ratios[moves.node_block[index]] else z[0, node]
    return accepted / blocks


@kernel
def sweep(
    tree: Tree,
    moves: Moves,
    sums: WellSums,
    of_shape: bool,
    part: Part,
    other: np.ndarray,
    iteration: int,
    adapt: float,
    period: int,
    noise: Noise,
) -> None:
    """Update `part` given the wells' `other` parameter. `adapt` is the learning rate, 0 after warm-up.

    Groups and wells move once in a `period` of sweeps.
    """
    values, trial_values, z, trial_z = part.values[0], part.values[1], part.z[0], part.z[1]
    remainders, trial_remainders = part.remainders[0], part.remainders[1]
    own, trial_own = values[-other.size :], trial_values[-other.size :]
    sites, fixed, averages, count = part.sites, part.fixed, part.averages, part.scale_priors.size

    condition(sums, of_shape, other, fixed)
    for well in range(own.size):
        unit = 1.0 if of_shape else fixed[well]
        sites[0, well] = unit * averages[2, well]
        sites[1, well] = unit * (averages[1, well] + averages[2, well] * averages[0, well])
        sites[1, well] -= averages[3, well] * fixed[well]
    held = 0  # which of the two factors is the current one
    evidence = factorise(tree, sites, part.scales[0], part.factors[0], part.roots[0])
    if iteration == 0:  # The very first sweep starts from the innovations that it was given.
        descend(tree, part.factors[0], part.roots[0], z, values)
    ascend(tree, part.factors[0], part.roots[0], z, values)
    _copy(z, trial_z)
    log_likelihood(sums, of_shape, own, other, fixed, remainders)
    total = _subtract_sites(sites, own, remainders)

    # Scales: a jump, then random walks on one scale at a time.
    jumps = part.proposal[ROOT, 0] > 0.0
    walking = iteration % WALK_EVERY == WALK_EVERY - 1
    walks = count if not jumps else 1 if walking or adapt > 0.0 else 0
    # The shapes' mean has little to do with their scale, so one costly likelihood can judge both.
    joins = of_shape and period == LONG_PERIOD and part.acceptance[0] > CLOSE_ACCEPTANCE and not walking
    for move in range(-1 if jumps else 0, walks):
        walk = -1 if move < 0 else (move + (iteration if adapt > 0.0 else iteration // WALK_EVERY)) % count
        ratio = _propose_scales(part, walk, noise)
        accepted = False
        if ratio > -math.inf:
            factor, root = part.factors[1 - held], part.roots[1 - held]
            trial_evidence = factorise(tree, sites, part.scales[1], factor, root)
            if joins:
                _propose_level(moves, 0 * move, walking, part.z, part.ratios, noise)
            descend(tree, factor, root, trial_z, trial_values)
            log_likelihood(sums, of_shape, trial_own, other, fixed, trial_remainders)
            trial_total = _subtract_sites(sites, trial_own, trial_remainders)
            accepted = ratio + (trial_evidence - evidence) + (trial_total - total) > -take(noise, EXPONENTIAL)
            if accepted:
                held, evidence, total = 1 - held, trial_evidence, trial_total
                _copy(part.scales[1], part.scales[0])
                _copy(trial_remainders, remainders)
            if joins:
                mean = moves.nodes[0]
                z[mean] = trial_z[mean] = trial_z[mean] if accepted else z[mean]
        if walk >= 0 and adapt > 0.0:
            part.steps[walk] *= math.exp(2.0 * math.sqrt(adapt) * ((1.0 if accepted else 0.0) - 0.44))

    factor, root = part.factors[held], part.roots[held]
    for level in range(1 if joins else 0, moves.turns.size):
        turn = moves.turns[level]
        if turn == ALWAYS or iteration % period == turn * period // 2:
            walk_here = walking if turn == ALWAYS else iteration // period % WALK_EVERY == WALK_EVERY - 1
            _propose_level(moves, level, walk_here, part.z, part.ratios, noise)
            descend(tree, factor, root, trial_z, trial_values)
            log_likelihood(sums, of_shape, trial_own, other, fixed, trial_remainders)
            _subtract_sites(sites, trial_own, trial_remainders)
            accepted_share = _accept_level(moves, level, part.z, part.remainders, part.ratios, noise)
            if not walk_here:
                part.acceptance[level] += adapt * (accepted_share - part.acceptance[level])
    descend(tree, factor, root, z, values)


@kernel(allocates=False)  # Counting references would take a third of a small screen's time.
def advance(
    trees: tuple[Tree, Tree],
    moves: tuple[Moves, Moves],
    sums: WellSums,
    parts: tuple[Part, Part],
    start: int,
    warming: bool,
    period: int,
    draws: np.ndarray,
    local_draws: np.ndarray,
    stride: int,
    first: int,
    noise: Noise,
) -> int:
    """Run a sweep per row of `draws` from the `first`: plates, treatments, 3 scales, then the shapes' mean and scale.

    Every `stride`-th also fills a row of `local_draws`: groups, log means, log shapes. Where the `noise` might not last
    for another sweep, it stops. Returns the next row.
    """
    means, shapes, nodes, tree = parts[0].values[0], parts[1].values[0], trees[0].network.node, trees[0]
    groups, wells = nodes.size, sums.moving.size
    last_start = noise.numbers.shape[1] - means.size - shapes.size - NUMBERS_FOR_SCALES
    for row in range(first, draws.shape[0]):
        if noise.used[NORMAL] > last_start or noise.used[EXPONENTIAL] > last_start:
            return row
        iteration = start + row
        adapt = 3.0 / (iteration + 3.0) if warming else 0.0
        for index in range(2):
            other = parts[1 - index].values[0, -wells:]
            if warming:
                # What is left of the first sweeps biases all wells alike, so the stand-ins forget faster than the rest.
                learn_sites(sums, index == 1, parts[index], other, 6.0 / (iteration + 6.0))
            sweep(trees[index], moves[index], sums, index == 1, parts[index], other, iteration, adapt, period, noise)
        for index in range(groups):
            mean = tree.plate_mean if index < tree.plates else tree.treatment_mean if index > tree.plates else 0.0
            draws[row, index] = mean + means[nodes[index]]
        _copy(parts[0].scales[0], draws[row, groups:])
        draws[row, groups + 3] = trees[1].plate_mean + shapes[trees[1].network.node[0]]
        draws[row, groups + 4] = parts[1].scales[0, 0]
        if row % stride == 0 and row // stride < local_draws.shape[0]:
            kept = local_draws[row // stride]
            for node in range(means.size - groups):
                kept[node] = means[groups + node]
            for well in range(wells):
                kept[kept.size - wells + well] = shapes[shapes.size - wells + well]
    return draws.shape[0]
