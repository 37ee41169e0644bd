"""Why a single-cell study gains more from donors than from cells."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.figure import Figure

from wellpowered.core.plotting import BLACK, BLUE, GREY, ORANGE, RED, SKY, log_axis, panels, plot

if TYPE_CHECKING:
    from wellpowered.de.pseudobulk.experiment import PseudobulkExperiment

MULTIPLES = 2.0 ** np.linspace(-3, 5, 33)


@plot
def donors_or_cells(experiment: "PseudobulkExperiment") -> Figure:
    """Where the variance of a sum comes from, and power by normal theory, as the cells of a sample grow."""
    figure, (sources, power) = panels(2, 2, (5.6, 3.4))
    cells = np.unique(np.clip(np.rint(experiment.cells * MULTIPLES), 1, 1e8).astype(int)).tolist()
    parts = [replace(experiment, cells=each).variance_parts() for each in cells]
    labels = ("between donors", "between cells", "counting reads")
    sources.stackplot(
        cells, np.transpose([[*each.values()] for each in parts]), labels=labels, colors=(BLUE, SKY, GREY)
    )
    sources.axvline(experiment.cells, color=BLACK, lw=0.8, ls="--", label="this design")
    top = 3 * sum(experiment.variance_parts().values())
    sources.set(ylabel="variance of a gene's log sum", ylim=(0, top))
    sources.legend(loc="upper right", frameon=True)

    counts = {max(experiment.donors // 2, 2): GREY, experiment.donors: BLUE, experiment.more_donors.donors: ORANGE}
    for donors, colour in reversed(counts.items()):
        curve = [replace(experiment, donors=donors, cells=each).approximate_power() for each in cells]
        power.plot(cells, curve, color=colour, label=f"{donors} donors")
    power.plot(experiment.cells, experiment.approximate_power(), "*", color=RED, ms=12, label="this design")
    other = experiment.more_donors
    power.plot(other.cells, other.approximate_power(), "o", color=ORANGE, label="as many cells in all")
    power.set(ylabel="power, by normal theory", ylim=(0, 1.02))
    power.legend(loc="upper left", bbox_to_anchor=(1, 1))
    for ax in (sources, power):
        ax.set(xlabel="cells a sample", xlim=(cells[0], cells[-1]))
        log_axis(ax, "x")
    return figure
