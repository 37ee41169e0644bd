"""Draw the README's picture from simulated data."""

from pathlib import Path

from matplotlib.figure import Figure

import wellpowered as wp
from wellpowered.core.plotting import panels, plot


@plot
def overview() -> Figure:
    figure, (speeds, genes, ring, cost) = panels(4, 2, (4.8, 3.3))
    screen = wp.migration.simulate(effects=[-0.4, -0.2, -0.1, 0.0, 0.2, 0.4], rng=2)
    wp.migration.plots.effects(wp.migration.fit(screen.data, rng=1), ax=speeds)
    bulk = wp.counts.simulate(genes=8000, per_group=4, rng=1)
    wp.de.plots.ma(wp.de.shrink(wp.de.fit(bulk.data, bulk.samples, "~ group")), ax=genes)
    wp.cycle.plots.ring(wp.cycle.fit(wp.cycle.simulate(cells=600, noise=0.6, rng=1).data), ax=ring)
    experiment = wp.migration.Experiment(effects=[-0.2, 0.3])
    wp.power.plots.frontier(wp.power.plan(experiment, costs=experiment.typical_costs, replicates=300, rng=1), ax=cost)
    titles = "Effects on cell speed", "Differential expression", "Cells on the cycle", "The cheapest design"
    for ax, title in zip((speeds, genes, ring, cost), titles, strict=True):
        ax.set_title(title, loc="left", fontweight="bold", pad=22 if ax is genes else 6)
    return figure


if __name__ == "__main__":
    overview().savefig(Path(__file__).with_name("overview.png"), dpi=100)
