"""Files to tables and back."""

from wellpowered.core.lazy import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "checkpoint": ["Checkpoint"],
        "speeds": ["read_migration_truth", "read_speeds"],
        "store": ["is_saved", "load", "save"],
        "table": ["read_table"],
        "write": ["write_csv", "write_workbook"],
    },
)
