"""Files to tables and back."""

from wellpowered.core.lazy import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "cells": ["read_cells"],
        "checkpoint": ["Checkpoint"],
        "counts": ["CountTable", "read_counts"],
        "layout": ["read_layout", "read_movie", "read_tracks"],
        "sheets": ["read_labels", "read_names", "read_samples", "read_values"],
        "speeds": ["read_migration_truth", "read_speeds"],
        "store": ["is_saved", "load", "save"],
        "table": ["read_table"],
        "write": ["write_csv", "write_workbook"],
    },
    submodules=["record"],
)
