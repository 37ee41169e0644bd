"""wellpowered power: a command an experiment. Settings take lists with commas, and every combination is run."""

from cyclopts import App

from wellpowered.cli.commands.power import cycle, de, markers, migration, pseudobulk
from wellpowered.cli.options import Step

app = App(name="power", help="Plan an experiment: power over designs, or the cheapest design that will work.")
for command in (migration.migration, de.de, pseudobulk.pseudobulk, markers.markers, cycle.cycle):
    app.command(command)

DEMO = (
    Step(
        "plan-migration",
        "How many repeats do I need? A plan from the three repeats, with its band",
        "power migration --pilot {out}/repeats/fit.wp --effects=-0.2 --target-power 0.8 --replicates 200",
    ),
    Step(
        "power-de",
        "Power of an RNA-seq experiment",
        "power de --preset human-cells --per-group 3,6,12 --genes 2000 --replicates 20",
    ),
    Step(
        "power-pseudobulk",
        "Donors or cells in a single-cell study",
        "power pseudobulk --donors 3,6,12 --share 0.1 --genes 2000 --replicates 10",
    ),
)
