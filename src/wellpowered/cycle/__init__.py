"""Cell cycle: order cells on a circle."""

from wellpowered.core.lazy import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "basis": ["Basis"],
        "evidence": ["Test", "test"],
        "experiment": ["Experiment"],
        "fit": ["fit"],
        "known_markers": ["MARKERS"],
        "model": ["Model"],
        "place": ["place", "regress_out"],
        "result": ["Fit"],
        "scaling": ["Scaling"],
        "scores": ["align", "arc_accuracy", "score"],
        "simulate": ["Simulation", "simulate"],
    },
    submodules=["plots"],
)
