"""Laws for counts: fit them, check which one a table needs, and simulate tables with a known truth."""

from wellpowered.core.lazy import lazy_exports

__getattr__, __dir__, __all__ = lazy_exports(
    __name__,
    {
        "laws": ["Poisson", "NegativeBinomial", "ZeroInflatedNB", "to_mean_dispersion", "to_np"],
        "effects": ["Effects"],
        "fit": ["Fit", "fit"],
        "learn": ["learn"],
        "model": ["Model", "model"],
        "overdispersion": ["Overdispersion", "overdispersion"],
        "simulate": ["Simulation", "simulate"],
        "thin": ["thin"],
    },
    submodules=["plots"],
)
