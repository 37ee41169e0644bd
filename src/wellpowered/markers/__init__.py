"""Marker genes: for each group of cells, rank the genes that set it apart."""

from wellpowered.core.lazy import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "experiment": ["Experiment"],
        "rank": ["rank"],
        "scanpy": ["to_scanpy"],
        "simulate": ["Law", "Simulation", "simulate"],
        "summary": ["describe", "top"],
    },
    submodules=["plots"],
)
