"""Self-contained HTML reports. Each function returns a `Report`, which has `.write(path)`."""

from wellpowered.core.lazy import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "page": ["Report"],
        "migration": ["migration", "migration_simulation"],
    },
)
