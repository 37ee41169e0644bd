"""wellpowered demo: every analysis on simulated data, through the commands that users run."""

import inspect
import shlex
from pathlib import Path

from wellpowered.cli.app import GROUPS, app, dispatch
from wellpowered.cli.options import DEFAULT_SEED, Output, Overwrite, Seed, Step, Threads
from wellpowered.cli.run import Run, say

TITLES = {
    "migration": "Cell migration",
    "counts": "Counts",
    "de": "Differential expression",
    "markers": "Marker genes",
    "cycle": "Cell cycle",
    "batch": "Batch effects",
    "power": "Planning an experiment",
}


def demo(
    *, out: Path = Path("demo"), seed: Seed = DEFAULT_SEED, overwrite: Overwrite = False, threads: Threads = None
) -> None:
    """Run every analysis on simulated data, and write an index page that links their reports.

    Parameters
    ----------
    out
        The folder to write into.
    """
    from wellpowered.report.page import Link, Report, Section

    controls = ["--overwrite"] * overwrite + ([] if threads is None else ["--threads", str(threads)])

    def link_to(step: Step) -> Link:
        """Run a step."""
        words = [word.format(out=out) for word in shlex.split(step.command)]
        function = app[words[0]][words[1]].default_command
        if function is not None and "seed" in inspect.signature(function).parameters:
            words += ["--seed", str(seed)]
        words += ["--out", str(out / step.folder)]
        command = f"wellpowered {shlex.join(words)}"
        say(f"\n$ {command}")
        dispatch(words + controls)
        return Link(f"{step.folder}/report.html", step.title, command)

    sections = [Section(TITLES[group.app.name[0]], [link_to(step) for step in group.DEMO]) for group in GROUPS]
    answer = ["Each analysis, run on simulated data. Under each link is the command that made it."]
    index = Report("wellpowered demo", answer, [], sections, "Each report gives its own methods.")
    with Run("demo", {"output": Output(out=out, overwrite=overwrite, threads=threads), "seed": seed}) as run:
        index.write(run.path("index.html"))
    say(f"\nOpen {out / 'index.html'}")
