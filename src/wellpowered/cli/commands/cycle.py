"""wellpowered cycle: fit, place and simulate."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import App, Parameter

import wellpowered as wp
from wellpowered.cli.options import DEFAULT_SEED, Output, Seed, Step, about, assignments, split
from wellpowered.cli.run import Run, say
from wellpowered.core.errors import WellpoweredError

if TYPE_CHECKING:
    from wellpowered.data.matrix.containers import Container

app = App(name="cycle", help="Cell cycle: phases and angles of cells, place new cells, simulation.")

Layer = Annotated[str | None, Parameter(help="The layer of an h5ad or Zarr file: a name, X (the default) or raw.")]
Labels = Annotated[Path | None, Parameter(help="A table of more columns about the cells; its first column names them.")]
DEMO = (
    Step("phases-data", "Simulated counts of cycling and resting cells", "cycle simulate --genes --resting 0.3"),
    Step(
        "phases",
        "Which phase is each cell in? The calls, beside the true phases",
        "cycle fit {out}/phases-data/values.csv --labels {out}/phases-data/truth.csv --groupby call",
    ),
    Step(
        "cycle-data",
        "Simulated imaging features of cycling cells",
        "cycle simulate --features 30 --noise 0.8 --size-sd 0.5",
    ),
    Step(
        "cycle",
        "The cells in order round the cycle",
        "cycle fit {out}/cycle-data/values.csv --truth {out}/cycle-data/truth.csv",
    ),
)


def _read(run: Run, data: Path, labels: Path | None, columns: list[str] | None = None) -> "Container":
    from wellpowered.io.cells.read import read_measured

    values, notes = read_measured(run.input(data), None if labels is None else run.input(labels), columns)
    run.note(notes)
    return values


def _radians(text: str) -> float:
    if len(numbers := split(text, "--phase", float) or []) != 1:
        raise WellpoweredError(f"--phase takes FEATURE=RADIANS, not {text!r}.")
    return numbers[0]


@app.command
def fit(
    data: Annotated[
        Path, about("A table with a row a cell, or an h5ad, Zarr or 10x file. Counts, intensities or logs.")
    ],
    /,
    *,
    reference: Annotated[
        Path | None,
        about("A table of cycle genes with a column peak. Default: the built-in one, for human and mouse."),
    ] = None,
    free: Annotated[bool, Parameter(negative=()), about("Use no reference, even if its genes are there.")] = False,
    all_phases: Annotated[
        bool,
        Parameter(negative=()),
        about("The cells are from a growing culture, neither sorted nor arrested. Gives sharper probabilities."),
    ] = False,
    groupby: Annotated[str | None, about("A column of groups. Writes the share of each call to shares.csv.")] = None,
    columns: Annotated[
        str | None, about("The features, such as red,green,dapi. Default: all columns of numbers that are not labels.")
    ] = None,
    layer: Layer = None,
    labels: Labels = None,
    covariates: Annotated[str | None, about("Columns to allow for, such as plate.")] = None,
    log: Annotated[
        bool | None, about("Take log(1 + x). Default: if the values look like counts or unlogged intensities.")
    ] = None,
    nuisance: Annotated[
        bool | None, about("Allow for each cell's size and quality. Default: with 10 or more features.")
    ] = None,
    factors: Annotated[int | None, about("Nuisance factors beside size. Default: 0 or 1, by BIC.")] = None,
    max_features: Annotated[int, about("Of more features than this, use the most variable.")] = 1000,
    harmonics: Annotated[int, about("Curves of this many harmonics.")] = 1,
    knots: Annotated[int | None, about("Curves that are periodic splines with this many knots.")] = None,
    anchors: Annotated[
        str | None, about("Features in the order of their peaks, such as red,green. The first peaks at 0.")
    ] = None,
    markers: Annotated[
        tuple[str, ...],
        about("builtin, or PHASE=GENE,GENE for two or three of G1, S and G2M (repeat the option). Gives calls."),
    ] = (),
    label_column: Annotated[str | None, about("The column that says G1, S or G2M for some cells. Gives calls.")] = None,
    phase: Annotated[tuple[str, ...], about("FEATURE=RADIANS holds a phase fixed. Repeat for more.")] = (),
    angle_column: Annotated[str | None, about("The column of known angles, in radians, to train on.")] = None,
    level: Annotated[float, about("The probability of the intervals.")] = 0.9,
    method: Annotated[Literal["em", "stochastic"], about("stochastic is cellcycleR's scheme.")] = "em",
    starts: Annotated[int, about("The number of starts.")] = 20,
    iterations: Annotated[
        int | None, about("The most iterations of a start. Default: 300, or 50 if stochastic.")
    ] = None,
    classes: Annotated[
        int | None, about("Points of the grid of angles. Default: enough to match the integral, or 100 if stochastic.")
    ] = None,
    test: Annotated[bool, about("Test whether there is a cycle, and write test.csv.")] = True,
    replicates: Annotated[
        int | None, about("The test's most replicates a rival. Default: 99, or 999 by reference.")
    ] = None,
    regress_out: Annotated[
        bool, Parameter(negative=()), about("Write corrected.csv: the values with the cycle regressed out.")
    ] = False,
    truth: Annotated[Path | None, about("The truth.csv of a simulation, to plot the angles against.")] = None,
    seed: Seed = DEFAULT_SEED,
    output: Output,
) -> None:
    """Give each cell an angle and a phase, and test whether there is a cycle at all."""
    with Run("cycle fit", locals()) as run:
        import numpy as np
        import pandas as pd

        from wellpowered.data.matrix.containers import open_cells

        features = split(columns, "--columns", str)
        values = _read(run, data, labels, features)
        known = None if truth is None else wp.io.read_values(run.input(truth), ["angle"])
        by_phase = {} if markers == ("builtin",) else assignments(markers, "--markers")
        genes = {name: split(text, "--markers", str) or [] for name, text in by_phase.items()}
        if free and reference is not None:
            raise WellpoweredError("Give --reference or --free, not both.")
        cycle_genes = "auto" if reference is None else wp.io.read_labels(run.input(reference))
        groups = None
        if groupby is not None:
            with run.blame(data):
                groups = open_cells(values, layer, columns=features, reserved=[groupby]).by_cell(groupby, "groups")
            if isinstance(values, pd.DataFrame) and groups.name not in (split(covariates, "--covariates", str) or ()):
                values = values.astype({groups.name: "category"})  # Numbered groups are no feature.
        shared: dict[str, Any] = {
            "reference": None if free else cycle_genes,
            "columns": features,
            "layer": layer,
            "covariates": split(covariates, "--covariates", str),
            "log": log,
            "max_features": max_features,
            "rng": seed,
            "threads": run.threads,
        }
        with run.progress("Fitting") as progress, run.blame(data):
            result = wp.cycle.fit(
                values,
                all_phases=all_phases,
                nuisance=nuisance,
                factors=factors,
                harmonics=harmonics,
                knots=knots,
                anchors=split(anchors, "--anchors", str),
                markers=wp.cycle.MARKERS if markers == ("builtin",) else genes or None,
                labels=label_column,
                phases={name: _radians(text) for name, text in assignments(phase, "--phase").items()} or None,
                angles=angle_column,
                level=level,
                method=method,
                starts=starts,
                iterations=iterations,
                classes=classes,
                progress=progress,
                **shared,
            )
        run.show(result, preview=result.guide is None)
        tested, shares = None, None if groups is None else wp.cycle.shares(result, groups)
        if shares is not None:
            say(shares.to_string(max_rows=20, float_format="{:.1%}".format))
            run.table("shares", shares)
        if test:
            if angle_column is not None and features is None:
                shared["columns"] = list(result.features.index)
            with run.progress("Testing for a cycle") as progress, run.blame(data):
                tested = wp.cycle.test(values, replicates=replicates, progress=progress, **shared)
            run.show(tested)
            run.table("test", tested.rivals)
        if known is not None and known["angle"].isna().all():
            known = None  # The simulation had no cycle.
        for name, table in {"cells": result.cells, "features": result.features, "runs": result.runs}.items():
            run.table(name, table)
        if regress_out:
            with run.blame(data):
                corrected = wp.cycle.regress_out(result, values, layer=layer)
            frame = pd.DataFrame(corrected) if isinstance(corrected, pd.DataFrame | np.ndarray) else corrected.to_df()
            run.table("corrected", frame.rename_axis("cell"))
        wp.save(result, run.path("fit.wp"))
        run.report(lambda: wp.report.cycle(result, tested, truth=known, shares=shares))


@app.command
def place(
    saved: Annotated[Path, about("The fit.wp of `cycle fit`.")],
    data: Annotated[Path, about("The new cells, in the units of those that were fitted.")],
    /,
    *,
    layer: Layer = None,
    labels: Labels = None,
    level: Annotated[float | None, about("The probability of the intervals. Default: the fit's.")] = None,
    output: Output,
) -> None:
    """Place new cells on a fitted cycle, without refitting."""
    with Run("cycle place", locals()) as run:
        from wellpowered.cycle.place import placement_headline

        result, values = wp.load(run.input(saved)), _read(run, data, labels)
        with run.blame(saved, data):
            cells = wp.cycle.place(result, values, layer=layer, level=level, threads=run.threads)
        summary = placement_headline(cells)
        run.show(cells, f"{summary}\n{result.orientation}")
        run.table("cells", cells)
        run.report(lambda: wp.report.cycle_placement(result, cells, summary))


@app.command
def simulate(
    *,
    cells: Annotated[int, about("The number of cells.")] = 300,
    features: Annotated[int | None, about("The number of features. Default: 20, or the pilot's.")] = None,
    noise: Annotated[float, about("Sigma, where amplitudes are 1. With --pilot, the multiple of its sigmas.")] = 1.0,
    shape: Annotated[
        Literal["ring", "bumps", "cloud", "clusters", "trajectory"],
        about("ring and bumps are cycles; the others are not."),
    ] = "ring",
    cycling: Annotated[float, about("The share of the features that follow the shape.")] = 1.0,
    size_sd: Annotated[
        float, about("The sd of a shift of all a cell's values: for counts, of its log library size.")
    ] = 0.0,
    mean_count: Annotated[float | None, about("Draw counts, with this mean for a typical feature.")] = None,
    missing: Annotated[float, about("The share of values to leave blank.")] = 0.0,
    genes: Annotated[
        bool,
        Parameter(negative=()),
        about("Draw counts of the reference's genes, by --cells, --mean-count and --resting."),
    ] = False,
    resting: Annotated[float, about("With --genes, the share of the cells that rest.")] = 0.0,
    pilot: Annotated[
        Path | None, about("A saved fit (fit.wp), to take curves, sigmas and nuisance factors from.")
    ] = None,
    seed: Seed = DEFAULT_SEED,
    output: Output,
) -> None:
    """Simulate cells with known angles."""
    with Run("cycle simulate", locals()) as run:
        if resting and not genes:
            raise WellpoweredError("--resting needs --genes.")
        if genes:
            if (features, noise, shape, cycling, size_sd, missing, pilot) != (None, 1, "ring", 1, 0, 0, None):
                raise WellpoweredError("--genes takes only --cells, --mean-count and --resting. Leave the others out.")
            depth = 1.0 if mean_count is None else mean_count
            simulation = wp.cycle.simulate_genes(cells=cells, resting=resting, mean_count=depth, rng=seed)
        else:
            simulation = wp.cycle.simulate(
                cells=cells,
                features=features,
                noise=noise,
                shape=shape,
                cycling=cycling,
                size_sd=size_sd,
                mean_count=mean_count,
                missing=missing,
                pilot=None if pilot is None else wp.load(run.input(pilot)),
                rng=seed,
            )
        run.show(simulation)
        run.table("values", simulation.data)
        run.table("truth", simulation.truth)
        run.table("true_features", simulation.features)
        run.report(lambda: wp.report.cycle_simulation(simulation))
