"""Kernels for a Gaussian hierarchy, solved exactly in time linear in its wells.

    well ~ N(group, s),   group ~ N(plate + treatment, b),   treatment ~ N(m, d),   plate ~ N(a, e)

Each well has a Gaussian stand-in for its likelihood, log q(y) = pull y - precision y^2 / 2. `factorise`
integrates everything out, from the wells up. The posterior is then a chain of conditionals from the
top down, so that standard normal "innovations" map one to one to values: `descend` and `ascend`.

Vectors over nodes hold the plates and treatments, in the order of their `Network` and less the means of their
priors, then the groups, then the wells.
"""

import math
from typing import NamedTuple

import numpy as np

from wellpowered.core.jit import VECTORISE, kernel
from wellpowered.migration.sampler.network import Network, eliminate, network_of, substitute_back
from wellpowered.migration.sampler.wells import Layout
from wellpowered.stats.special import log


class Tree(NamedTuple):
    """The control's node is joined to nothing, and stays at 0. Its groups come first."""

    network: Network
    well_group: np.ndarray
    group_wells: np.ndarray  # the first well of each group, then their number
    plates: int
    control_groups: int
    control_varies: bool  # whether b applies to the control's groups
    plate_mean: float
    plate_sd: float
    treatment_mean: float


# Rows of a factor. Given its parents, a group or well is N(gain * parents + shift, spread).
GAIN, SHIFT, SPREAD, PRECISION, PULL = range(5)
FACTOR_ROWS = 5


def tree_of(layout: Layout, control_varies: bool, plate_mean: float, plate_sd: float, effect_mean: float) -> Tree:
    return Tree(
        network_of(layout),
        layout.group.astype(np.uint32),
        layout.group_bounds.astype(np.uint32),
        layout.plates,
        int(np.sum(layout.group_treatment == 0)),
        control_varies,
        *map(float, (plate_mean, plate_sd, effect_mean)),
    )


@kernel(fastmath=VECTORISE)
def _integrate(variance: float, factor: np.ndarray, start: int, stop: int) -> float:
    """Integrate nodes out against N(parent, variance), turning their messages into those to the parents."""
    gain, shift, spread = factor[GAIN, start:stop], factor[SHIFT, start:stop], factor[SPREAD, start:stop]
    precision, pull = factor[PRECISION, start:stop], factor[PULL, start:stop]
    evidence = 0.0
    for node in range(gain.size):
        gain[node] = 1.0 / (1.0 + variance * precision[node])
        spread[node] = math.sqrt(variance * gain[node])
    half = gain.size // 2
    later = gain[gain.size - half :]
    for node in range(half):  # One logarithm serves two nodes.
        evidence += log(gain[node] * later[node])
    if gain.size % 2:
        evidence += math.log(gain[half])
    for node in range(gain.size):
        shift[node] = variance * gain[node] * pull[node]
        evidence += shift[node] * pull[node]
        precision[node] *= gain[node]
        pull[node] *= gain[node]
    return 0.5 * evidence


@kernel(fastmath=VECTORISE)
def factorise(tree: Tree, sites: np.ndarray, scales: np.ndarray, factor: np.ndarray, root: np.ndarray) -> float:
    """Fill `factor`, and the network's Cholesky `root`, for scales (s, b, d). Return the log evidence."""
    network, well_group = tree.network, tree.well_group
    groups, treated = network.node.size, network.node.size + tree.control_groups
    wells = groups + network.group_entry.size
    precision, pull = factor[PRECISION, wells:], factor[PULL, wells:]
    for well in range(well_group.size):
        precision[well], pull[well] = sites[0, well], sites[1, well]
    evidence = _integrate(scales[0] ** 2, factor, wells, factor.shape[1])
    group_precision, group_pull = factor[PRECISION, groups:wells], factor[PULL, groups:wells]
    for group in range(group_pull.size):
        total_precision = total_pull = 0.0
        for well in range(tree.group_wells[group], tree.group_wells[group + 1]):
            total_precision += precision[well]
            total_pull += pull[well]
        group_precision[group], group_pull[group] = total_precision, total_pull
    evidence += _integrate(scales[1] ** 2 if tree.control_varies else 0.0, factor, groups, treated)
    evidence += _integrate(scales[1] ** 2, factor, treated, wells)

    columns, shift = network.columns, factor[SHIFT]
    for entry in range(root.size):
        root[entry] = 0.0
    for index in range(groups):
        sd = tree.plate_sd if index < tree.plates else scales[2] if index > tree.plates else 1.0
        root[columns[network.node[index]]], shift[index] = 1.0 / sd**2, 0.0
    evidence -= tree.plates * log(tree.plate_sd) + (groups - tree.plates - 1) * log(scales[2])
    for group in range(group_pull.size):
        plate, treatment, weight = network.group_plate[group], network.group_treatment[group], group_precision[group]
        mean = tree.plate_mean + (tree.treatment_mean if group >= tree.control_groups else 0.0)
        evidence += mean * (group_pull[group] - 0.5 * mean * weight)
        shift[groups + group] += factor[GAIN, groups + group] * mean
        root[columns[plate]] += weight
        shift[plate] += group_pull[group] - mean * weight
        if group >= tree.control_groups:
            root[network.group_entry[group]] = weight
            root[columns[treatment]] += weight
            shift[treatment] += group_pull[group] - mean * weight
    eliminate(columns, network.rows, root, shift)
    for node in range(groups):
        evidence += 0.5 * shift[node] ** 2 - log(root[columns[node]])
    return evidence


@kernel(fastmath=VECTORISE)
def descend(tree: Tree, factor: np.ndarray, root: np.ndarray, z: np.ndarray, values: np.ndarray) -> None:
    """Turn innovations `z` into `values`."""
    network, groups, wells = tree.network, tree.network.node.size, z.size - tree.well_group.size
    for node in range(groups):
        values[node] = factor[SHIFT, node] + z[node]
    substitute_back(network.columns, network.rows, root, values)
    for group in range(wells - groups):
        node, parents = groups + group, values[network.group_plate[group]] + values[network.group_treatment[group]]
        values[node] = factor[GAIN, node] * parents + factor[SHIFT, node] + factor[SPREAD, node] * z[node]
    for well in range(tree.well_group.size):
        node, parents = wells + well, values[groups + tree.well_group[well]]
        values[node] = factor[GAIN, node] * parents + factor[SHIFT, node] + factor[SPREAD, node] * z[node]


@kernel(fastmath=VECTORISE)
def ascend(tree: Tree, factor: np.ndarray, root: np.ndarray, z: np.ndarray, values: np.ndarray) -> None:
    """Turn `values` into innovations `z`."""
    network, groups, wells = tree.network, tree.network.node.size, z.size - tree.well_group.size
    for node in range(groups):
        z[node] = -factor[SHIFT, node]
        for entry in range(network.columns[node], network.columns[node + 1]):
            z[node] += root[entry] * values[network.rows[entry]]
    for group in range(wells - groups):
        z[groups + group] = values[network.group_plate[group]] + values[network.group_treatment[group]]
    for well in range(tree.well_group.size):
        z[wells + well] = values[groups + tree.well_group[well]]
    for below in range(z.size - groups):  # `z` holds the parents by now.
        node = groups + below
        rest = values[node] - factor[GAIN, node] * z[node] - factor[SHIFT, node]
        z[node] = rest / factor[SPREAD, node] if factor[SPREAD, node] > 0.0 else 0.0
