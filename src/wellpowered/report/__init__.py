"""Self-contained HTML reports. Each function returns a `Report`, which has `.write(path)`."""

from wellpowered.core.lazy import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "batch": ["batch", "batch_comparison"],
        "counts": ["counts", "counts_simulation"],
        "cycle": ["cycle", "cycle_placement", "cycle_simulation"],
        "de": ["de"],
        "markers": ["markers", "markers_simulation"],
        "page": ["Report"],
        "power": ["power"],
        "speeds": ["speeds"],
        "migration": ["migration", "migration_simulation"],
    },
)
