"""Which cells are compared with which.

Each tested group has a slot. The last slot is the reference, or else the labelled cells of no tested group.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wellpowered.core.errors import WellpoweredError, listing, plural
from wellpowered.data.labels import Labels, as_text, require_name

OK, ONE_CELL, NO_OTHERS, NO_SHARED_STRATUM, NEGATIVE_MEAN = STATUSES = (
    "ok",
    "skipped: one cell",
    "skipped: under two other cells",
    "skipped: no stratum with other cells",
    "no fold change: negative mean",
)


PART = np.dtype(
    [
        ("stratum", np.uint64),
        ("reference", np.int64),  # the part that it is compared with, or -1
        ("size", np.float64),  # n
        ("cells", np.float64),  # N, with those that it is compared with
        ("weight", np.float64),  # van Elteren's 1 / (N + 1)
        ("variance", np.float64),  # weight^2 n m / (12 N (N - 1))
    ],
    align=True,
)


class Strata(NamedTuple):
    """A part is the cells of one slot in one stratum. Parts are in order of stratum."""

    part_of_cell: np.ndarray  # -1 for a cell that is left out
    cells: int  # of all parts
    against_rest: bool
    parts: np.ndarray  # of type PART
    # The parts in order of slot, and each slot's bounds among them.
    parts_by_slot: np.ndarray
    slot_bounds: np.ndarray
    pairs: np.ndarray  # by slot, the largest possible weighted U
    finest: np.ndarray  # by slot, the least weight
    # By stratum.
    bounds: np.ndarray  # of its parts
    base: np.ndarray  # its reference cells, or all its cells
    reference: np.ndarray  # its reference part, or -1


class Comparison(NamedTuple):
    names: list[str]  # of the tested groups
    reference: str | None
    slot_of_cell: np.ndarray  # -1 for a cell that is left out
    sizes: np.ndarray  # by slot
    others: np.ndarray  # by slot, the cells that it is compared with
    untied_variance: np.ndarray  # by slot
    strata: Strata
    skipped: dict[str, str]  # the status of each group that is not tested
    unlabelled: int
    notes: list[str]


def compare_groups(
    labels: Labels, chosen: Sequence[object] | None, reference: object, strata: Labels | None
) -> Comparison:
    levels, codes, notes = labels.levels, labels.codes, [*labels.notes]
    if unlabelled := int(np.count_nonzero(codes < 0)):
        notes.append(f"Left out {plural(unlabelled, 'cell')} with no label.")
    stratum = None
    if strata is not None:
        notes += strata.notes
        if unplaced := np.count_nonzero((strata.codes < 0) & (codes >= 0)):
            notes.append(f"Left out {plural(int(unplaced), 'cell')} with no stratum.")
        codes, stratum = np.where(strata.codes < 0, -1, codes), strata.codes
    sizes = np.bincount(codes + 1, minlength=len(levels) + 1)[1:]
    if np.count_nonzero(sizes) < 2:
        found = f"only {listing(levels[code] for code in np.flatnonzero(sizes))}" if sizes.any() else "none"
        raise WellpoweredError(f"Ranking needs two groups of cells or more, but there is {found}. Check the labels.")

    position = {level: code for code, level in enumerate(levels)}

    def code_of(name: object) -> int:
        return position[as_text(name) if as_text(name) in position else require_name(name, levels, "group")]

    wanted = sizes > 0
    if chosen is not None:
        wanted &= np.isin(np.arange(len(levels)), [code_of(name) for name in chosen])
    against_rest = reference is None or (reference == "rest" and "rest" not in position)
    base = None if against_rest else code_of(reference)
    if base is not None:
        wanted[base] = False
        if sizes[base] < 2:
            raise WellpoweredError(f"The reference {levels[base]!r} has under two cells. Choose a larger group.")
    reasons = {ONE_CELL: sizes == 1, NO_OTHERS: sizes.sum() - sizes < 2}
    if stratum is not None:
        reasons[NO_SHARED_STRATUM] = ~_meets_others(codes, stratum, len(levels), base)
    skipped: dict[str, str] = {}
    for status, applies in reasons.items():
        if names := [levels[code] for code in np.flatnonzero(wanted & applies)]:
            skipped |= dict.fromkeys(names, status)
            notes.append(f"{plural(len(names), 'group')} {status} ({listing(names, 5)}).")
        wanted &= ~applies
    tested = np.flatnonzero(wanted)
    if not tested.size:
        raise WellpoweredError(" ".join(["No group is left to test.", *notes, "Choose other groups or labels."]))

    slot_of_group = np.full(len(levels) + 1, tested.size if against_rest else -1, np.int32)
    slot_of_group[tested], slot_of_group[-1] = np.arange(tested.size), -1
    if base is not None:
        slot_of_group[base] = tested.size
    slots, slot_of_cell = tested.size + 1, slot_of_group[codes]
    by_slot = np.bincount(slot_of_group[:-1] + 1, sizes, slots + 1)[1:]
    others = by_slot.sum() - by_slot if against_rest else np.full(slots, by_slot[-1])
    parts, untied = _stratify(slot_of_cell, by_slot, stratum, against_rest)
    names, against = [levels[code] for code in tested], None if base is None else levels[base]
    return Comparison(names, against, slot_of_cell, by_slot, others, untied, parts, skipped, unlabelled, notes)


def _meets_others(codes: np.ndarray, stratum: np.ndarray, groups: int, reference: int | None) -> np.ndarray:
    """Whether each group has a stratum in which there are cells to compare it with."""
    place, group = np.divmod(np.unique((stratum * groups + codes)[codes >= 0]), groups)
    shared = np.bincount(place)[place] > 1 if reference is None else np.isin(place, place[group == reference])
    return np.bincount(group[shared], minlength=groups) > 0


def _stratify(
    slot_of_cell: np.ndarray, sizes: np.ndarray, stratum_of_cell: np.ndarray | None, against_rest: bool
) -> tuple[Strata, np.ndarray]:
    slots = sizes.size
    part_of_cell, keys, size = slot_of_cell, np.arange(slots), sizes
    if stratum_of_cell is not None:
        used, part_of_cell = slot_of_cell >= 0, slot_of_cell.copy()
        keys, part_of_cell[used], counts = np.unique(
            (stratum_of_cell * slots + slot_of_cell)[used], return_inverse=True, return_counts=True
        )
        size = counts.astype(np.float64)
    stratum, slot = np.divmod(keys, slots)
    count = stratum[-1] + 1
    base = np.bincount(stratum, size if against_rest else size * (slot == slots - 1))
    reference = np.full(count, -1)
    reference[stratum[slot == slots - 1]] = np.flatnonzero(slot == slots - 1)
    others = base[stratum] - size * against_rest
    cells = size + others
    weight = np.ones(size.size) if stratum_of_cell is None else 1 / (cells + 1)
    scale = weight**2 * size * others / 12
    parts = np.empty(size.size, PART)
    parts["stratum"], parts["reference"] = stratum, -1 if against_rest else reference[stratum]
    parts["size"], parts["cells"], parts["weight"] = size, cells, weight
    parts["variance"] = scale / np.maximum(cells * (cells - 1), 1)
    finest = np.ones(slots)
    np.minimum.at(finest, slot, weight)
    strata = Strata(
        part_of_cell=part_of_cell,
        cells=int(size.sum()),
        against_rest=bool(against_rest),
        parts=parts,
        parts_by_slot=np.argsort(slot, kind="stable").astype(np.uint64),
        slot_bounds=np.append(0, np.cumsum(np.bincount(slot, minlength=slots))).astype(np.uint64),
        pairs=np.bincount(slot, weight * size * others, slots),
        finest=finest,
        bounds=np.searchsorted(stratum, np.arange(count + 1)),
        base=base,
        reference=reference,
    )
    return strata, np.bincount(slot, scale * (cells + 1), slots)
