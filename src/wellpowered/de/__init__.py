"""Differential expression on counts: DESeq2's negative binomial model, and what goes with it."""

from wellpowered.core.lazy import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "compare": ["shrink", "test"],
        "experiment": ["Experiment"],
        "fit": ["fit"],
        "groups": ["GroupTests", "test_groups"],
        "permute": ["Permutations", "permute"],
        "pseudobulk": ["Pseudobulk", "pseudobulk"],
        "result": ["Design", "Fit", "Model", "Trend", "describe"],
        "transforms": ["normalised_counts", "rlog", "vst"],
    },
    submodules=["plots"],
)
