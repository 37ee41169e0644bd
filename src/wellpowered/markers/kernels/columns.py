"""Turn each group's tallies, in place, into its rows of the table, best gene first."""

import math

import numpy as np

from wellpowered.core.jit import kernel
from wellpowered.core.threads import blocks
from wellpowered.markers.kernels import fields as at
from wellpowered.markers.kernels.allowance import depth_pvalues, is_from_few_cells
from wellpowered.markers.kernels.laws import normal_pvalues, normal_test, student_test
from wellpowered.markers.kernels.sorting import ONE, sort_segments
from wellpowered.markers.kernels.tails.choice import SMALLEST_Z
from wellpowered.markers.kernels.tally import Test
from wellpowered.stats.special import log

#: The law of the statistic.
NORMAL, SHUFFLED, STUDENT, NO_LAW = range(4)
#: Rows that are finished together, in the cache.
BATCH = 2**13


def finish_groups(
    fields: np.ndarray, slots: slice, law: int, base: np.ndarray, test: Test, ratios: np.ndarray, out: np.ndarray
) -> None:
    """`base` is the tallies of the reference, or of all cells. `out` (slot, place) gets the order of the genes.

    `ratios` are those of each group's depth to that of the others.
    """
    comparison = test.comparison
    genes, own = fields.shape[2], float(comparison.reference is None)
    factors, at_once = genes / np.arange(genes, 0, -1), max(BATCH // genes, 1)
    space = np.empty(len(at.COLUMNS) * at_once * genes)
    for span in blocks(slots.stop - slots.start, at_once):
        batch, count = slice(slots.start + span.start, slots.start + span.stop), span.stop - span.start
        tallies, rows = fields[:, batch], space[: len(at.COLUMNS) * count * genes].reshape(-1, count, genes)
        sides = own, comparison.sizes[batch], comparison.others[batch]
        described = rows[at.FRACTION_IN], rows[at.FRACTION_OUT], rows[at.FOLD]
        _describe(tallies[at.DETECTED], tallies[at.TOTAL], base[at.DETECTED], base[at.TOTAL], *sides, *described)
        auc = rows[at.AUC]
        np.divide(tallies[at.EXCESS] if test.ranked else np.nan, comparison.strata.pairs[batch, None], out=auc)
        auc += 0.5

        stat, pvalue = rows[at.STAT].ravel(), rows[at.PVALUE].ravel()
        if law in (NORMAL, SHUFFLED):
            normal_test(tallies[at.EXCESS].ravel(), tallies[at.VARIANCE].ravel(), stat, pvalue)
        else:
            stat[:], pvalue[:] = tallies[at.SCORE].ravel(), np.nan
        if law == STUDENT:
            student_test(stat, tallies[at.FREEDOM].ravel())
        strength, ends = np.abs(stat), np.arange(0, stat.size + 1, genes)
        # These rows take their p-values from TAIL. They are the strongest of their group.
        is_other = strength > {SHUFFLED: SMALLEST_Z, STUDENT: -1.0}.get(law, np.inf)
        if law == STUDENT and test.accurate:
            _allow_for_few_cells(tallies, base[at.DETECTED], *sides, test.scaled)
        for group in np.flatnonzero(ratios[batch] != 1):
            slot, its = batch.start + group, slice(ends[group], ends[group + 1])
            cells, rest = comparison.sizes[slot], comparison.others[slot]
            fraction = (base[at.DETECTED] + (1 - own) * tallies[at.DETECTED, group]) / (cells + rest)
            score = tallies[at.SHUFFLED_SCORE, group] if law == STUDENT else stat[its]
            allowed = depth_pvalues(score, fraction, cells, rest, ratios[slot], ranked=law != STUDENT)
            plain = np.where(is_other[its], tallies[at.TAIL, group], pvalue[its])
            tallies[at.TAIL, group] = np.maximum(plain, allowed)
            is_other[its] |= strength[its] > 0

        # Sorting backwards puts the first of equal genes last, with the strongest. Normal p-values are then in order.
        order = sort_segments(ends.view(np.uint64), strength[::-1].copy())[1]
        order = np.subtract(stat.size - 1, order, out=order).reshape(count, genes)[::-1].ravel()
        # The other p-values get an order of their own.
        others = np.flatnonzero(is_other)
        pvalue[others] = tails = tallies[at.TAIL].ravel()[others]
        other_ends = np.searchsorted(others, ends).view(np.uint64)
        others = others[sort_segments(other_ends, tails * 2.0**100 + 1e-300)[1]]  # Zero would crowd the sort.
        if law == NO_LAW:
            rows[at.PADJ] = np.nan
        else:
            _step_up(pvalue, order, others, other_ends, factors, rows[at.PADJ].ravel())
        _arrange(rows.reshape(-1, stat.size), order, fields, batch.start, out[batch], np.empty(genes, np.uint32))


def _allow_for_few_cells(
    tallies: np.ndarray, in_base: np.ndarray, own: float, sizes: np.ndarray, others: np.ndarray, scaled: bool
) -> None:
    """Raise Student's doubtful p-values to those of shuffled labels, whose variance no side can understate."""
    inside = tallies[at.DETECTED]
    outside = in_base - own * inside
    # Scaling hides the zeros, so any gene may be rare.
    is_doubtful = is_from_few_cells(tallies[at.SCORE], np.minimum(inside, outside) * (not scaled))
    rows = np.flatnonzero(is_doubtful & (scaled | (inside + outside < (sizes + others)[:, None])))
    tails = tallies[at.TAIL].ravel()
    tails[rows] = np.maximum(tails[rows], normal_pvalues(tallies[at.SHUFFLED_SCORE].ravel()[rows]))


@kernel(fastmath={"contract"})
def _describe(
    detected: np.ndarray, total: np.ndarray, base_detected: np.ndarray, base_total: np.ndarray,
    own: float, sizes: np.ndarray, other_sizes: np.ndarray,
    inside: np.ndarray, outside: np.ndarray, fold: np.ndarray,
) -> None:  # fmt: skip
    """Fractions and fold changes (slot, gene). The other cells' tallies are the base's less `own` times the group's."""
    for slot in range(sizes.size):
        cells, others = sizes[slot], other_sizes[slot]
        for gene in range(base_total.size):
            here = detected[slot, gene] / cells
            there = (base_detected[gene] - own * detected[slot, gene]) / others
            top, bottom = total[slot, gene] * others, (base_total[gene] - own * total[slot, gene]) * cells
            wrong_sign = (top < 0.0) | ((bottom < 0.0) & (there > 0.0))
            # Where a side is all zero, both sides get half of one detected cell, spread over that side.
            empty = (top == 0.0) | (bottom <= 0.0) | (there == 0.0)
            top = 1.0 + 2.0 * here * others if empty else top
            bottom = 1.0 + 2.0 * there * cells if empty else bottom
            change = log(top / bottom) * 1.4426950408889634
            inside[slot, gene], outside[slot, gene], fold[slot, gene] = here, there, math.nan if wrong_sign else change


@kernel
def _step_up(
    pvalue: np.ndarray, order: np.ndarray, others: np.ndarray, ends: np.ndarray, factors: np.ndarray, padj: np.ndarray
) -> None:
    """Benjamini and Hochberg's adjustment of each group, from the largest p-value down.

    Its p-values fall along `order`, up to the last few. Those rise along its stretch of `others`, between `ends`.
    """
    genes = np.uint64(factors.size)
    for group in range(ends.size - 1):
        least, normal, other = 1.0, np.uint64(group) * genes, ends[group + 1]
        normal_end = normal + genes - (other - ends[group])
        for place in range(genes):
            if other > ends[group] and (normal == normal_end or pvalue[others[other - ONE]] > pvalue[order[normal]]):
                other -= ONE
                row = np.uint32(others[other])
            else:
                row, normal = order[normal], normal + ONE
            adjusted = pvalue[row] * factors[place]
            padj[row] = least = adjusted if adjusted < least else least


@kernel
def _arrange(
    rows: np.ndarray, order: np.ndarray, fields: np.ndarray, first_slot: int, codes: np.ndarray, chosen: np.ndarray
) -> None:
    """Write `rows` (column, row) to the fields from the highest stat down, given the `order` from the weakest up."""
    genes = np.uint64(chosen.size)
    for group in range(codes.shape[0]):
        # Strongest first: those that are up fill the table from the top, those that are down from the bottom.
        first, top, bottom = np.uint64(group) * genes, ONE - ONE, genes - ONE
        for place in range(genes):
            chosen[top] = chosen[bottom] = row = order[first + genes - ONE - place]
            down = np.uint64(rows[at.STAT, row] < 0.0)
            top, bottom = top + ONE - down, bottom - down
        for field in range(rows.shape[0]):
            for place in range(genes):
                fields[field, first_slot + group, place] = rows[field, chosen[place]]
        for place in range(genes):
            codes[group, place] = chosen[place] - first
