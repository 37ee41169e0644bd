"""The one reader of tables."""

from pathlib import Path

import pandas as pd

from wellpowered.core.errors import WellpoweredError


def read_table(path: str | Path) -> pd.DataFrame:
    """A table as text, indexed by the line that each row is on."""
    try:
        table = pd.read_csv(path, sep="\t" if ".tsv" in Path(path).suffixes else ",", dtype=str, na_filter=False)
    except (OSError, ValueError) as error:
        raise WellpoweredError(f"Cannot read {path}: {error}") from error
    return table.set_axis(table.index + 2)
