"""Simulate, fit and score many times: to check a method, or to plan an experiment. Knows no model."""

from wellpowered.core.lazy import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "experiment": ["Experiment"],
        "plan": ["Plan", "plan"],
        "run": ["Study", "run"],
    },
    submodules=["plots"],
)
