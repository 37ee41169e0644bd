"""What the tail of a row, which is a group and a gene, is worked out from.

Call a cell raised if it is above the gene's lowest value, which is nearly always 0. The number K of raised cells in
the group is hypergeometric, and U - E[U] = step (K - E[K]) + W, where W is a centred sum of K of the raised cells'
ranks. With strata, K is a sum over them.
"""

from typing import NamedTuple

import numpy as np

from wellpowered.core.jit import kernel
from wellpowered.markers.groups import Strata
from wellpowered.markers.kernels.entries import Entries
from wellpowered.markers.kernels.fields import DETECTED

#: Ties are looked for in this many stretches of a gene's values. Smaller ones count as untied.
PROBES = 16

ROW = np.dtype(
    [
        ("slot", np.int64),
        ("gene", np.int64),
        ("excess", np.float64),  # U - E[U]
        ("variance", np.float64),
        ("seen", np.int64),  # K
        ("most", np.int64),  # the largest K
        ("pool", np.int64),  # the raised cells of the comparison
        ("mean", np.float64),  # of K
        ("spread", np.float64),  # the variance of K
        ("step", np.float64),
        ("unit", np.float64),  # the weight of one rank, on average over the group
        ("values", np.float64),  # of the gene that are not zero
        ("tied", np.float64),  # roughly, the gene's values that equal the one before, zeros apart
        # K is that of `drawn` out of `cells`, of which `raised` are raised, unless it has a `law` in a table.
        ("cells", np.int64),
        ("drawn", np.int64),
        ("raised", np.int64),
        ("centre", np.float64),  # the mean of that K
        ("law", np.int64),
        ("shape", np.int64),  # the table for W
        ("pvalue", np.float64),
        ("strain", np.float64),  # z^4 / draws of W, where the p-value comes from: how far its shape is relied on
    ],
    align=True,
)


class Batch(NamedTuple):
    """Some genes, sorted and scored."""

    pooled: Entries
    split: Entries
    sums: np.ndarray  # (gene, part, field)
    strata: Strata
    log_factorials: np.ndarray


def count_raised(batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    """Turn the detected cells in `sums` into raised ones.

    Returns the raised cells of each base (gene, stratum), and whether each gene's lowest value is other than zero.
    """
    (bounds, values, order, part_of), strata = batch.pooled, batch.strata
    starts, raised = bounds.view(np.int64), batch.sums[:, : strata.parts.size, DETECTED]
    lengths = starts[1:] - starts[:-1]
    lowest = values.take(starts[:-1], mode="clip")
    shifted = (lengths == strata.cells) | ((lowest < 0.0) & (lengths > 0))
    in_base = (batch.split.bounds[1:] - batch.split.bounds[:-1]).reshape(lengths.size, -1).astype(np.float64)
    if shifted.any():
        genes = np.flatnonzero(shifted)
        sizes = lengths[genes]
        entries = np.arange(sizes.sum()) + (starts[genes + 1] - sizes.cumsum()).repeat(sizes)
        is_lowest = values[entries] == lowest[genes].repeat(sizes)
        places = np.arange(genes.size).repeat(sizes)[is_lowest] * raised.shape[1] + part_of[order[entries[is_lowest]]]
        level = np.bincount(places, minlength=genes.size * raised.shape[1]).reshape(genes.size, -1)
        raised[genes] = strata.parts["size"] - level
        in_base[genes] = np.add.reduceat(raised[genes], strata.bounds[:-1], axis=1)
    return in_base if strata.against_rest else raised.take(strata.reference, axis=1), shifted


@kernel
def describe(
    rows: np.ndarray,
    sums: np.ndarray,
    in_base: np.ndarray,
    parts: np.ndarray,
    parts_by_slot: np.ndarray,
    slot_bounds: np.ndarray,
    bounds: np.ndarray,
    values: np.ndarray,
) -> None:
    """Fill in the rows, given their slots and genes, as if all strata were one urn."""
    for index in range(rows.size):
        row = rows[index]
        gene = row["gene"]
        seen = pool = drawn = cells = most = mean = spread = step = unit = 0.0
        for place in range(slot_bounds[row["slot"]], slot_bounds[row["slot"] + 1]):
            part, own = parts[parts_by_slot[place]], sums[gene, parts_by_slot[place], DETECTED]
            total, size = part["cells"], part["size"]
            if total > size:
                high = in_base[gene, part["stratum"]] + (own if part["reference"] >= 0 else 0.0)
                share = size * high * (total - high) * ((total - size) / (total * total * (total - 1.0)))
                seen, pool, drawn, cells = seen + own, pool + high, drawn + size, cells + total
                most, mean, spread = most + min(size, high), mean + size * high / total, spread + share
                step, unit = step + share * part["weight"] * total / 2, unit + part["weight"] * size
        row["seen"], row["most"], row["pool"], row["mean"], row["spread"] = seen, most, pool, mean, spread
        row["step"], row["unit"] = step / max(spread, 1e-300), unit / drawn
        row["cells"], row["drawn"], row["raised"], row["centre"] = cells, drawn, pool, mean
        start, stop = np.int64(bounds[gene]), np.int64(bounds[gene + 1])
        gap, tied = (stop - start) // PROBES + 1, 0
        for probe in range(start, stop - gap, gap):
            tied += values[probe] == values[probe + gap]
        row["values"], row["tied"] = stop - start, tied * gap
