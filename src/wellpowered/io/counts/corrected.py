"""A batch-corrected table that has lost its mark, known by its values."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from wellpowered.core.errors import WellpoweredError
from wellpowered.data.bulk.corrected import method_in
from wellpowered.io.counts.read import read_counts
from wellpowered.io.saved.record import RECORD, checksum, read_runs

_COMMANDS = ("batch correct", "batch apply")
_OUTPUT = "corrected.csv"
_MOST_FOLDERS, _COMPARED_GENES, _FEWEST_GENES = 200, 500, 20


def recorded_correction(counts: pd.DataFrame, path: Path) -> str | None:
    """The method, if these counts from `path` are what `batch correct` wrote in its folder or in one within that.

    R drops the first cell, which holds the mark, and version 0.1.0 wrote none.
    """
    if method_in([counts.index.name]) or not path.is_file():
        return None
    for folder in _folders_of_results(path.parent):
        for run in read_runs(folder):
            if run["command"] in _COMMANDS and (
                checksum(path) in run["outputs"].values() or _are_from(counts, folder / _OUTPUT, run["outputs"])
            ):
                return str(run.get("options", {}).get("method") or "batch correct")
    return None


def _folders_of_results(folder: Path) -> Iterator[Path]:
    yield folder
    yield from (record.parent for record in islice(folder.glob(f"*/{RECORD}"), _MOST_FOLDERS))


def _are_from(counts: pd.DataFrame, output: Path, checksums: dict[str, str]) -> bool:
    """R rewrites names, so samples go by their values. All must be there, since a reference batch is unchanged."""
    if checksum(output) != checksums.get(_OUTPUT):
        return False
    try:
        written = read_counts(output).counts
    except WellpoweredError:
        return False
    counted = counts.index[counts.to_numpy().any(axis=1)].intersection(written.index)
    genes = counted[:: len(counted) // _COMPARED_GENES + 1]
    if len(genes) < _FEWEST_GENES or counts.shape[1] != written.shape[1]:
        return False
    ours, theirs = (np.sort(table.loc[genes].to_numpy(), axis=1) for table in (counts, written))
    return np.allclose(ours, theirs, rtol=1e-9)
