"""The law of K, the group's raised cells, as a sum over strata."""

import numpy as np

from wellpowered.core.jit import kernel
from wellpowered.markers.kernels.fields import DETECTED
from wellpowered.markers.kernels.tails.mixture import hypergeometric
from wellpowered.markers.kernels.tails.rows import Batch

#: K is convolved exactly up to this value. A larger K is nearly one hypergeometric count.
MOST_CONVOLVED = 64


def find_laws(batch: Batch, rows: np.ndarray, in_base: np.ndarray) -> np.ndarray:
    """Give each row of several strata a law in the table that is returned (law, K), or else a matching urn."""
    strata, seen, mean, spread = batch.strata, rows["seen"], rows["mean"], rows["spread"]
    is_spread = np.diff(strata.slot_bounds)[rows["slot"]] > 1
    last = np.minimum(rows["most"], (np.maximum(seen, 2 * mean - seen) + 3 * np.sqrt(spread)).astype(np.int64) + 8)
    small, large = (np.flatnonzero(is_spread & side) for side in (last <= MOST_CONVOLVED, last > MOST_CONVOLVED))
    rows[large] = _with_matching_urn(rows[large], batch.log_factorials.size - 1)
    rows["law"][small] = np.arange(1, small.size + 1)
    laws = np.zeros((small.size + 1, MOST_CONVOLVED + 1))
    layout = strata.parts, strata.parts_by_slot, strata.slot_bounds
    _convolve(rows[small], last[small], batch.sums, in_base, *layout, batch.log_factorials, laws)
    return laws


def _with_matching_urn(rows: np.ndarray, most_cells: int) -> np.ndarray:
    """The urn with the same mean and variance, from which what was seen can be drawn."""
    seen, mean, drawn = rows["seen"], rows["mean"], rows["drawn"]
    left_over = np.minimum(rows["spread"] / np.maximum(mean * (1 - mean / drawn), 1e-9), 1 - drawn / rows["cells"])
    rows["raised"] = raised = np.clip(np.rint(mean / (1 - left_over)), seen, rows["pool"])
    rows["cells"] = np.clip(np.rint(raised * drawn / mean), drawn + raised - seen, most_cells)
    rows["centre"] = raised * drawn / rows["cells"]
    return rows


@kernel
def _convolve(
    rows: np.ndarray,
    last: np.ndarray,
    sums: np.ndarray,
    in_base: np.ndarray,
    parts: np.ndarray,
    parts_by_slot: np.ndarray,
    slot_bounds: np.ndarray,
    log_factorials: np.ndarray,
    laws: np.ndarray,
) -> None:
    """Fill each row's law as far as its `last` count. The first of `laws` is scratch."""
    for index in range(rows.size):
        slot, gene, law = rows[index]["slot"], rows[index]["gene"], rows[index]["law"]
        laws[law, 0] = 1.0
        for place in range(slot_bounds[slot], slot_bounds[slot + 1]):
            part, own = parts[parts_by_slot[place]], sums[gene, parts_by_slot[place], DETECTED]
            cells, drawn = int(part["cells"]), int(part["size"])
            if cells > drawn:
                raised = int(in_base[gene, part["stratum"]] + (own if part["reference"] >= 0 else 0.0))
                top = min(min(drawn, raised), last[index])
                for count in range(top + 1):
                    laws[0, count] = hypergeometric(log_factorials, cells, drawn, raised, count)
                for total in range(last[index], -1, -1):
                    chance = 0.0
                    for count in range(min(top, total) + 1):
                        chance += laws[0, count] * laws[law, total - count]
                    laws[law, total] = chance
