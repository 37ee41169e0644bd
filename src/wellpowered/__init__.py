"""Fast statistics and power analysis for cell-biology experiments."""

from wellpowered.core.lazy import lazy_exports

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {"core.errors": ["WellpoweredError"], "io.store": ["save", "load"]},
    submodules=["batch", "counts", "cycle", "de", "io", "markers", "migration", "power", "report"],
)
