"""Batch effects: find them, remove them, model unknown ones, and see which method works."""

from wellpowered.core.lazy import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "adjustment": ["Adjustment"],
        "compare": ["Comparison", "compare"],
        "correct": ["Correction", "apply", "correct"],
        "experiment": ["Experiment"],
        "factors": ["Factors", "ruvg", "ruvr", "ruvs", "sva", "svaseq"],
        "find": ["Findings", "find"],
        "worked_example": ["worked_example"],
    },
    submodules=["plots"],
)
