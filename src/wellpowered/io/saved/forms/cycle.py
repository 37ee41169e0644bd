"""The stored forms of `wp.cycle`."""

from wellpowered.io.saved.forms import Form, Stored


def _add_guide(stored: Stored) -> None:
    stored.values |= {"guide": None, "resting": None}


def _add_draws(stored: Stored) -> None:
    stored.values["draws"] = {}


FORMS = {
    "cycle.Basis": Form("cycle:Basis", version=1, fields="harmonics knots origin direction"),
    "cycle.Fit": Form(
        "cycle:Fit",
        version=2,
        fields="notes cells features runs traces run_features trials sample sample_rows loglik converged model"
        " scaling arcs orientation method level guide resting",
        migrations={2: _add_guide},
    ),
    "cycle.Gauge": Form("cycle.guided.depth:Gauge", version=1, fields="features usual"),
    "cycle.Guide": Form(
        "cycle.guided.guide:Guide", version=1, fields="ring gauge units shifts anchored spill layouts all_phases"
    ),
    "cycle.Layouts": Form(
        "cycle.guided.layouts:Layouts", version=1, fields="plane probabilities occupancy places errors cautions"
    ),
    "cycle.Model": Form("cycle:Model", version=1, fields="loadings variance basis known sized"),
    "cycle.Plane": Form("cycle.guided.plane:Plane", version=1, fields="rates waves dispersion"),
    "cycle.Resting": Form("cycle.features.resting:Resting", version=1, fields="shifts axes means covariances share"),
    "cycle.Ring": Form(
        "cycle.guided.ring:Ring", version=1, fields="baseline waves lull resting dispersion shares trust blur"
    ),
    "cycle.Scaling": Form(
        "cycle:Scaling", version=1, fields="features transform mean_counts size_slope mean sd nuisance covariates"
    ),
    "cycle.Simulation": Form("cycle:Simulation", version=1, fields="notes data truth features shape"),
    "cycle.Spill": Form("cycle.guided.spill:Spill", version=1, fields="centre slopes"),
    "cycle.Test": Form(
        "cycle:Test", version=2, fields="notes rivals pvalue alpha points shapes draws", migrations={2: _add_draws}
    ),
    "cycle.Units": Form("cycle.guided.depth:Units", version=1, fields="name log_base guessed"),
}
