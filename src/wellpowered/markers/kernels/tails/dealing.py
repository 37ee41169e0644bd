"""The law of the rank sum itself, where too few deals reach the tail for a smooth law to do.

The group's cells are dealt to one tie after another, from the highest down and stratum by stratum. A state is the
cells that are left to deal and the sum so far. States that cannot reach the tail are dropped. Close ones are merged,
as are neighbouring ranks away from the ends, and keep their mean and variance. So a small problem is solved exactly.
"""

import math

import numpy as np

from wellpowered.core.jit import kernel
from wellpowered.markers.kernels.entries import list_ties
from wellpowered.markers.kernels.tails.mixture import ROOT_HALF, hypergeometric
from wellpowered.markers.kernels.tails.rows import Batch

MOST_STATES = 2**12
#: A state's name; the cells left; and its chance, alone and times the first two moments of the sum.
KEY, LEFT, MASS, FIRST, SECOND = range(5)
#: States are dropped if their chance is under this share of the rough p-value.
NEGLIGIBLE = 1e-5


def deal(batch: Batch, rows: np.ndarray, budgets: np.ndarray) -> np.ndarray:
    """Better p-values than those in the rows, or the same where they would take more steps than `budgets`."""
    strata, pvalues = batch.strata, rows["pvalue"].copy()
    threshold, reach, unit = np.abs(rows["excess"]), strata.pairs[rows["slot"]] / 2, strata.finest[rows["slot"]]
    deviation = np.sqrt(np.maximum(rows["variance"] - rows["step"] ** 2 * rows["spread"], 0.0))  # Of W.
    fineness = 2 + np.sqrt(rows["strain"])  # The nearer W is to its limit, the less may be merged.
    widths = np.maximum(np.minimum(deviation / (2 * fineness), (reach - threshold) / 6), unit / 4)
    layout = strata.parts, strata.parts_by_slot, strata.slot_bounds, strata.base.size
    ties = np.empty(min(batch.split.values.size, strata.cells) + 1, np.int64)
    scratch = ties, np.empty((2, MOST_STATES + 1, 5)), np.zeros(4 * MOST_STATES, np.int32)
    _deal(rows, unit, reach, widths, fineness, budgets, *batch.split, *layout, batch.log_factorials, *scratch, pvalues)
    return pvalues


@kernel
def _deal(
    rows: np.ndarray, units: np.ndarray, reaches: np.ndarray,
    widths: np.ndarray, fineness: np.ndarray, budgets: np.ndarray,
    bounds: np.ndarray, values: np.ndarray, order: np.ndarray, part_of: np.ndarray,
    parts: np.ndarray, parts_by_slot: np.ndarray, slot_bounds: np.ndarray, strata: int,
    log_factorials: np.ndarray, ties: np.ndarray, states: np.ndarray, by_hash: np.ndarray, pvalues: np.ndarray,
) -> None:  # fmt: skip
    """`reaches` are the largest sums without ties, and sums within `widths` of each other are merged.

    Ranks are merged over their distance from the nearer end, divided by `fineness`.
    """
    for index in range(rows.size):
        row, later, width, budget = rows[index], reaches[index], widths[index], budgets[index]
        threshold, least = abs(row["excess"]) * (1 - 1e-7), NEGLIGIBLE * row["pvalue"]
        now, count = 0, 1
        states[0, 0, LEFT], states[0, 0, MASS], states[0, 0, FIRST], states[0, 0, SECOND] = 0.0, 1.0, 0.0, 0.0
        for place in range(slot_bounds[row["slot"]], slot_bounds[row["slot"] + 1]):
            each = int(np.int64(parts_by_slot[place]))
            part = parts[each]
            cells, drawn, half = int(part["cells"]), int(part["size"]), 0.5 * part["weight"]
            if (cells == drawn) | (budget < 0):
                continue
            later -= half * drawn * (cells - drawn)
            if 2 * drawn > cells:  # The others are fewer to deal, and their sum is the negative.
                drawn, half = cells - drawn, -half
            segment = row["gene"] * strata + part["stratum"]
            start, stop = bounds[segment], bounds[segment + 1]
            tie, below = list_ties(values, order, part_of, start, stop, each, part["reference"], cells, ties), cells
            while (tie > 0) & (budget >= 0):
                size, cubes, widest = 0, 0.0, min(cells - below, below - ties[0]) / fineness[index]
                while size == 0 or (tie > 1 and size + ties[tie - 1] <= widest):
                    tie -= 1
                    size, cubes = size + ties[tie], cubes + np.float64(ties[tie]) * ties[tie] * ties[tie]
                below, made = below - size, 0
                score = half * (2 * below + size - cells)
                blur = half * half * (np.float64(size) * size * size - cubes) / (3.0 * size * max(size - 1, 1))
                leeway = abs(half) if tie > 1 else 0.0  # Within the last tie, all deals give the same sum.
                for state in range(count):
                    left, mass = int(states[now, state, LEFT]) + drawn, states[now, state, MASS]
                    first, second = states[now, state, FIRST] / mass, states[now, state, SECOND] / mass
                    fewest = max(left - below, 0)
                    mass *= hypergeometric(log_factorials, below + size, left, size, fewest) if below else 1.0
                    for taken in range(fewest, min(left, size) + 1):
                        rest, added = left - taken, taken * score
                        total, budget = first + added, budget - 1
                        farthest = abs(total + half * rest * (below - cells)) + leeway * rest * (below - rest)
                        ratio = np.float64(rest * (size - taken)) / ((taken + 1) * (below - rest + 1))
                        square = second + added * (first + total) + blur * taken * (size - taken)
                        slack = 3 * math.sqrt(abs(square - total * total))
                        if (mass > least) & (farthest + later + slack >= threshold):
                            key = int(total / width + 2.0**31) * 4099 + rest
                            hashed = key & (by_hash.size - 1)
                            new = by_hash[hashed]
                            if new >= made or states[1 - now, new, KEY] != key:  # A clash only costs a merger.
                                new, by_hash[hashed], made = made, made, min(made + 1, MOST_STATES)
                                states[1 - now, new, KEY], states[1 - now, new, LEFT] = key, rest
                                states[1 - now, new, MASS] = states[1 - now, new, FIRST] = 0.0
                                states[1 - now, new, SECOND] = 0.0
                            states[1 - now, new, MASS] += mass
                            states[1 - now, new, FIRST] += mass * total
                            states[1 - now, new, SECOND] += mass * square
                        elif (mass <= least) & (ratio < 1.0):
                            break
                        mass *= ratio
                now, count, drawn, budget = 1 - now, made, 0, budget if made < MOST_STATES else -1
        found = 0.0
        for state in range(count):
            mass = states[now, state, MASS]
            total = states[now, state, FIRST] / mass
            deviation = math.sqrt(max(states[now, state, SECOND] / mass - total * total, 1e-300))
            short = threshold - min(0.5 * units[index], 4 * deviation) - abs(total)
            found += mass * 0.5 * math.erfc(short / deviation * ROOT_HALF)
        if (budget >= 0) & (found > 0.0):
            pvalues[index] = min(found, 1.0)
