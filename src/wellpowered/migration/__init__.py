"""Cell migration: a hierarchical gamma model of speeds in wells on plates."""

from wellpowered.core.lazy import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "check": ["Check", "check"],
        "compare": ["compare", "pairs"],
        "experiment": ["Experiment"],
        "fit": ["fit"],
        "loo": ["Loo", "loo"],
        "priors": ["Priors"],
        "profiles": ["Profiles", "profiles"],
        "result": ["Fit"],
        "simulate": ["Simulation", "simulate"],
        "track_movie": ["Movie"],
        "tracks": ["Speeds", "speeds"],
    },
    submodules=["plots", "track_plots"],
)
