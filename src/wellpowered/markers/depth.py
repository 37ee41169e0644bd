"""How much deeper each group was sequenced than the cells it is compared with, from the genes that its cells show.

Zeros survive normalising and logging, so this needs no counts.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from wellpowered.data.matrix.layouts import Block, as_sparse
from wellpowered.data.matrix.pieces import Matrix, Place
from wellpowered.markers.groups import Comparison

#: In a smaller panel, a few markers are not to be told from depth.
FEWEST_GENES = 50
#: Depths are uneven where the log ratio of genes a cell passes this times sqrt(1 / n + 1 / m). That is two or three
#: standard errors in droplet data. Whatever the data, a smaller ratio moves no z by more than about a half.
UNEVEN = 0.7
LOG_DEPTHS = np.linspace(-4, 4, 81)


class Detected(NamedTuple):
    """Counts of the values that are not zero, in the whole matrix."""

    by_part: np.ndarray
    by_gene: np.ndarray  # in the base: the reference, or else all cells


def count_detected(matrix: Matrix, comparison: Comparison) -> Detected:
    """A pass of its own, for where the tallies do not tell: they lack the strata, and the genes that are left out."""
    slots, strata = comparison.slot_of_cell, comparison.strata
    in_base = (slots >= 0 if strata.against_rest else slots == len(comparison.names)).astype(np.int32)
    by_cell, by_gene = np.zeros(matrix.shape[0]), np.zeros(matrix.shape[1])
    for place, (of_cells, of_genes) in matrix.each(partial(_count_block, in_base)):
        by_cell[place.cells] += of_cells
        by_gene[place.genes] += of_genes
    return Detected(np.bincount(strata.part_of_cell + 1, by_cell, strata.parts.size + 1)[1:], by_gene)


def _count_block(in_base: np.ndarray, place: Place, block: Block) -> tuple[np.ndarray, np.ndarray]:
    stored = as_sparse(block)
    marks = type(stored)(((stored.data != 0).astype(np.int32), stored.indices, stored.indptr), stored.shape)
    return marks @ np.ones(marks.shape[1], np.int32), in_base[place.cells] @ marks


def depth_ratios(detected: Detected, comparison: Comparison) -> np.ndarray:
    """Each tested group's depth over that of the others, or exactly 1 where they are even.

    The odds that a cell shows a gene are taken to grow in step with depth, as they do for geometric counts. Poisson
    counts would understate the ratio, since real cells are unequal. Adding up over the base's genes then turns a
    side's genes a cell into its depth.
    """
    ratios = np.ones(len(comparison.names))
    if detected.by_gene.size < FEWEST_GENES:
        return ratios
    inside, outside, information = _genes_a_cell(detected.by_part, comparison)
    uneven = np.flatnonzero(np.abs(np.log((inside + 1) / (outside + 1))) * np.sqrt(information) > UNEVEN)
    if uneven.size:
        counts, genes = np.unique(detected.by_gene, return_counts=True)
        odds = np.outer(np.exp(LOG_DEPTHS), counts / (comparison.strata.base.sum() + 0.5 - counts))
        shown = (odds / (1 + odds) * genes).sum(axis=1)
        own, other = (np.interp(side[uneven], shown, LOG_DEPTHS) for side in (inside, outside))
        ratios[uneven] = np.exp(own - other)
    return ratios


def _genes_a_cell(by_part: np.ndarray, comparison: Comparison) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The means of each tested group and of its others, with strata weighted by n m / N; and the sum of the weights."""
    strata, parts = comparison.strata, comparison.strata.parts
    if strata.against_rest:
        stratum = parts["stratum"].astype(np.intp)
        by_others = np.bincount(stratum, by_part)[stratum] - by_part
    else:
        by_others = by_part[parts["reference"]] * (parts["reference"] >= 0)
    own, others = parts["size"], parts["cells"] - parts["size"]
    order, starts = strata.parts_by_slot, strata.slot_bounds.astype(np.intp)[: len(comparison.names) + 1]
    terms = np.array([by_part * others, by_others * own, own * others]) / np.maximum(parts["cells"], 1)
    inside, outside, weight = np.add.reduceat(terms[:, order[: starts[-1]]], starts[:-1], axis=1)
    return inside / weight, outside / weight, weight
