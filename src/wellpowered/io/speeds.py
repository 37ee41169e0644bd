"""Tables of cell speeds."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from wellpowered.core.labels import as_numbers, require_name
from wellpowered.io.table import read_table


def read_speeds(path: str | Path, columns: Mapping[str, str] | None = None) -> pd.DataFrame:
    """The table that `wp.migration.fit` takes, with labels kept as text. `columns` is as for that function."""
    return read_table(path)


def read_migration_truth(path: str | Path) -> pd.DataFrame:
    """The truth.csv of a simulated screen."""
    table = read_table(path)
    parameter, level, value = (
        table[require_name(name, table.columns, f"column in {path} called")] for name in ("parameter", "level", "value")
    )
    return pd.DataFrame({"parameter": parameter, "level": level, "value": as_numbers(value)})
