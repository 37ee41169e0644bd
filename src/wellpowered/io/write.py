"""Tables to files. Users' text stays text when a spreadsheet opens them."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd


def write_csv(table: pd.DataFrame, path: str | Path) -> None:
    """Write the columns, after the index if that has a name."""
    table.to_csv(path, index=table.index.name is not None)


def write_workbook(tables: Mapping[str, pd.DataFrame], path: str | Path) -> None:
    """Write an Excel workbook with a sheet a table."""
    options = {"options": {"strings_to_formulas": False, "strings_to_urls": False}}
    with pd.ExcelWriter(path, engine="xlsxwriter", engine_kwargs=options) as workbook:
        for name, table in tables.items():
            table.to_excel(workbook, sheet_name=name, index=table.index.name is not None)
