"""Which innovations move together, and which wells judge them.

An innovation reaches only the nodes that were eliminated into its own, and their wells. Blocks that share no well are
proposed at once, as a level, and each is accepted by itself. So a larger screen has more blocks, not larger ones.
"""

from typing import NamedTuple

import numpy as np

from wellpowered.migration.sampler.hierarchy import Tree
from wellpowered.migration.sampler.network import parents_of

LARGEST_BRANCH = 32  # nodes, beside its leaves
ALWAYS = -1
WALK_STEP = 2.0  # for a block of one node


class Moves(NamedTuple):
    bounds: np.ndarray  # where each level starts in the next three
    nodes: np.ndarray
    node_block: np.ndarray
    walk_steps: np.ndarray
    #: (level, well). A well that no block reaches does not change, so it may be in any.
    well_block: np.ndarray
    blocks: np.ndarray  # how many each level has
    #: A level moves at the start of a period (0), in its middle (1) or ALWAYS.
    turns: np.ndarray


def moves_of(tree: Tree) -> Moves:
    """The levels are the network's trunk, its branches and its leaves, then the groups, then the wells."""
    network, well_group = tree.network, tree.well_group
    count, groups, wells = network.node.size, network.group_entry.size, np.arange(well_group.size)
    parent = parents_of(network)
    is_leaf = np.bincount(parent + 1, minlength=count + 1)[1:] == 0
    is_free = np.arange(count) != network.node[tree.plates]
    sizes, branch = (~is_leaf).astype(np.int64), np.arange(count)
    for node in np.flatnonzero(parent >= 0):
        sizes[parent[node]] += sizes[node]
    for node in np.flatnonzero(parent >= 0)[::-1]:
        if sizes[parent[node]] <= LARGEST_BRANCH:
            branch[node] = branch[parent[node]]
    # A group's other node is an ancestor of its first, so the first tells which block reaches it.
    first = np.minimum(network.group_plate, network.group_treatment)[well_group]
    in_trunk = sizes > LARGEST_BRANCH
    levels = [
        (np.flatnonzero(moved & is_free), owner[moved & is_free], owner[first], ALWAYS)
        for moved, owner in ((in_trunk, 0 * branch), (~in_trunk & ~is_leaf, branch), (is_leaf, np.arange(count)))
    ]
    # Groups and wells barely steer the rest, so they take turns.
    varying = np.arange(0 if tree.control_varies else tree.control_groups, groups)
    levels += [(count + varying, varying, well_group, 1), (count + groups + wells, wells, wells, 0)]

    rows = []
    for nodes, node_owner, well_owner, turn in levels:
        if nodes.size:
            widths = np.bincount(node_owner, minlength=count + wells.size)
            block = np.maximum(np.cumsum(widths > 0) - 1, 0)
            steps = WALK_STEP / np.sqrt(widths[node_owner])
            rows.append((nodes, block[node_owner], steps, block[well_owner], block[-1] + 1, turn))
    all_nodes, node_blocks, walk_steps, well_blocks, blocks, turns = zip(*rows, strict=True)
    return Moves(
        bounds=np.cumsum([0, *map(len, all_nodes)]).astype(np.uint32),
        nodes=np.concatenate(all_nodes).astype(np.uint32),
        node_block=np.concatenate(node_blocks).astype(np.uint32),
        walk_steps=np.concatenate(walk_steps),
        well_block=np.array(well_blocks, np.uint32),
        blocks=np.array(blocks),
        turns=np.array(turns),
    )
