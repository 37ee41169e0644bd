"""Order cells on a circle."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
import pandas as pd

from wellpowered.core.errors import WellpoweredError, check_choice, check_count, check_limit, check_number, listing
from wellpowered.core.random import Seed, thin
from wellpowered.core.threads import Progress, resolve_threads, serial_blas
from wellpowered.cycle.em.basis import Basis
from wellpowered.cycle.em.model import MOST_CLASSES, Model, split
from wellpowered.cycle.em.search import FIXED_STARTS, Nuisance, Settings, search
from wellpowered.cycle.em.summaries import cell_table, feature_columns, spreads, start_tables
from wellpowered.cycle.features.covariates import Covariates, covariate_names
from wellpowered.cycle.features.resting import find_resting, with_resting
from wellpowered.cycle.features.scaling import prepare
from wellpowered.cycle.guided.fitting import fit_by_reference, open_by_reference
from wellpowered.cycle.reference.anchors import orient, read_anchors
from wellpowered.cycle.reference.known_markers import MARKERS
from wellpowered.cycle.reference.table import Reference
from wellpowered.cycle.result import SAMPLE_CELLS, SAMPLE_FEATURES, Fit, name_features
from wellpowered.data.matrix.containers import Container, open_cells
from wellpowered.data.matrix.labelled import ByCell
from wellpowered.data.names import Names


@serial_blas()
def fit(
    values: Container,
    *,
    reference: Reference = "auto",
    all_phases: bool = False,
    columns: Names | None = None,
    layer: str | None = None,
    covariates: Covariates = None,
    log: bool | None = None,
    nuisance: bool | None = None,
    factors: int | None = None,
    max_features: int = 1000,
    harmonics: int = 1,
    knots: int | None = None,
    anchors: Names | None = None,
    markers: Mapping[str, Names] | None = None,
    labels: ByCell | None = None,
    phases: Mapping[str, float] | None = None,
    angles: ByCell | None = None,
    level: float = 0.9,
    method: Literal["em", "stochastic"] = "em",
    starts: int = FIXED_STARTS,
    iterations: int | None = None,
    tolerance: float = 1e-8,
    classes: int | None = None,
    rng: Seed = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Fit:
    """Give each cell an angle and, where its genes are known, a call: G0, G1, S, G2M or undetermined.

    Human and mouse genes are fitted by a built-in reference. Other features are fitted freely, by maximising
    the marginal likelihood of standardised features under

        y_sg = amplitude_g sin(t_s + phase_g) + covariates + nuisance + N(0, sigma_g^2),    t_s uniform.

    This returns angles for any data. `wp.cycle.test` says whether there is a cycle.

    Parameters
    ----------
    values
        Cells in rows: a DataFrame, an AnnData or an array. Counts or logs, dense or sparse; NaN is missing.
    reference
        "auto" for the built-in one, if the data have enough of its genes; a table like `reference_table()`; or None
        for the free fit. The options from `nuisance` on, but for `level`, belong to the free fit, and those that
        change its model or fix its origin choose it. `markers=wp.cycle.MARKERS` does not.
    all_phases
        True if you know that the cells come from all phases, as in a growing culture that was neither sorted nor
        arrested. Otherwise the probabilities allow for the doubt, and are lower where the data do not settle it.
        The free fit always takes it so.
    columns, layer
        The features to use (default: all that are numbers and not labels), and the layer of an AnnData.
    covariates
        Names of columns (of `.obs` in an AnnData), or a DataFrame indexed by cell.
    log
        Whether to take log(1 + x). Default: if the values look like counts or unlogged intensities.
    nuisance, factors
        Whether to model each cell's size (default: with 10 or more features), and how many other nuisance
        factors to add (default: 0 or 1, by BIC).
    max_features
        Of more features than this, the most variable are used.
    harmonics, knots
        Curves of several harmonics, or periodic cubic splines with this many knots.
    anchors
        Features in the order of their peaks; the first peaks at 0.
    markers
        {"S": [...], "G2M": [...]}, and "G1" if known, such as `wp.cycle.MARKERS`. Gives calls.
    labels
        G1, S or G2M for some cells: a column name or a Series. Gives calls, and does not change the order.
    phases
        {feature: radians} to hold fixed.
    angles
        Known angles of some or all cells, to train on: a column name or a Series.
    level
        The probability of the cells' intervals.
    method
        "em", or "stochastic" for cellcycleR's scheme, which draws each cell's class at random.
    starts, rng
        The first 20 starts are the same for every seed; `rng` draws any others, and the stochastic classes.
    iterations, tolerance
        A start stops at this many iterations (300, or 50 if stochastic), or when one gains less than this a cell.
    classes
        Points of the grid of angles. Default: enough to match the integral, or 100 if stochastic.
    """
    check_choice("method", method, ("em", "stochastic"))
    check_choice("all_phases", all_phases, (False, True))
    check_number("level", level, 0, 1, strict=True)
    stochastic, threads = method == "stochastic", resolve_threads(threads)
    harmonics = check_count("harmonics", harmonics, high=10)
    if knots is not None and harmonics != 1:
        raise WellpoweredError("Give harmonics or knots, not both.")
    basis = Basis(harmonics, 0 if knots is None else check_count("knots", knots, 4, 24))
    if stochastic and (phases is not None or angles is not None):
        raise WellpoweredError('Held phases and known angles need method="em".')
    if basis.knots and phases is not None:
        raise WellpoweredError("A spline has no phase to hold. Use harmonics in place of knots.")
    starts = check_count("starts", starts, high=1000)
    if iterations is None:
        iterations = 50 if stochastic else 300
    iterations = check_count("iterations", iterations, high=10**5)
    if classes is not None or stochastic:
        classes = check_count("classes", 100 if classes is None else classes, basis.size + 2, MOST_CLASSES)
    check_number("tolerance", tolerance, 0)

    reserved = [*covariate_names(covariates), labels, angles]
    table, notes = open_cells(values, layer, columns=columns, reserved=reserved), list[str]()
    free: dict[str, object] = {
        "nuisance": nuisance,
        "factors": factors,
        "knots": knots,
        "anchors": anchors,
        "labels": labels,
    }
    free |= {"phases": phases, "angles": angles, "classes": classes, "markers": None if markers is MARKERS else markers}
    free |= {"harmonics": harmonics > 1 or None, "method": stochastic or None}
    if not (asked := [name for name, value in free.items() if value is not None]):
        opened = open_by_reference(
            values, table, reference, columns=columns, layer=layer, log=log, threads=threads, notes=notes
        )
        if opened is not None:
            return fit_by_reference(opened, covariates, level, threads, notes, all_phases=bool(all_phases))
    elif reference is not None and not (isinstance(reference, str) and reference == "auto"):
        raise WellpoweredError(f"A reference sets the model and the origin. Leave out {listing(asked)}, or it.")

    table = table.in_memory()
    if nuisance is None and (factors or stochastic):
        nuisance = bool(factors)
    data = prepare(table, covariates, log, nuisance, max_features)
    features, known = data.scaling.features, data.known
    check_limit("Starts x features", starts * len(features), 10_000_000)
    if len(known) < 2 * (basis.size + known.shape[1]):
        raise WellpoweredError(
            f"{len(known):,} cells are too few for curves of {basis.size} terms. Use simpler curves."
        )
    given = read_anchors(table, features, anchors, markers, labels, phases, angles)
    candidates = _candidates(data.scaling.nuisance, factors, len(features))
    settings = Settings(basis, candidates, starts, iterations, tolerance, classes, stochastic, given.held)
    resting = find_resting(data) if given.angles is None and not stochastic else None
    chances = None if resting is None else resting.chances(data.values, known)
    cycling = slice(None) if chances is None else chances <= 0.5
    found = search(data.values[cycling], known[cycling], given.angles, settings, rng, threads, progress)
    model, arcs, orientation = orient(found.best.model, given, features, data.values, known)
    blocks = split(data.values, known)
    cells = cell_table(model, blocks, table.cells, level, arcs, min(threads, len(blocks)))
    runs, traces, run_features = start_tables(found, model, features)

    notes += data.notes
    fitted = np.arange(len(cells))[cycling]
    if chances is not None:
        cells = with_resting(cells, chances)
        notes.append(f"The ring was fitted without {len(cells) - len(fitted):,} cells that are low and off it (G0).")
    if (searched := sum(len(block.values) for block in found.searched)) < len(fitted):
        notes.append(f"The starts were compared on {searched:,} cells, and the best was then fitted to all.")
    if given.angles is not None:
        cells.insert(cells.shape[1] - 1, "given_angle", given.angles)
    by_feature = feature_columns(model)
    by_feature |= {"mean": data.scaling.mean, "sd": data.scaling.sd, **spreads(run_features, by_feature)}
    numbers = np.full((len(table.features), len(by_feature)), np.nan)
    numbers[data.status == "ok"] = np.column_stack(list(by_feature.values()))
    feature_table = pd.DataFrame(numbers, table.features.to_flat_index().rename("feature"), list(by_feature))
    feature_table["status"] = data.status
    rows = fitted[thin(len(fitted), SAMPLE_CELLS)]
    clearest = np.argsort(-by_feature["variance_explained"], kind="stable")[:SAMPLE_FEATURES]
    adjusted = data.values[rows][:, clearest] - _unwanted(model, known[rows], cells.iloc[rows])[:, clearest]
    return Fit(
        cells=cells,
        features=name_features(feature_table, table),
        runs=runs,
        traces=traces,
        run_features=run_features,
        trials=pd.DataFrame(found.trials, columns=["size", "factors", "loglik", "bic"]),
        sample=pd.DataFrame(adjusted.astype(np.float32), columns=features[clearest]),
        sample_rows=rows,
        loglik=found.best.loglik,
        converged=found.best.converged,
        model=model,
        scaling=data.scaling,
        arcs=arcs,
        orientation=orientation,
        method=method,
        level=level,
        resting=resting,
        notes=tuple(notes),
    ).warned()


def _candidates(nuisance: bool, factors: int | None, features: int) -> list[Nuisance]:
    if factors is None:
        sized = [Nuisance(True, 0), Nuisance(True, 1)] if features >= 5 else [Nuisance(True, 0)]
        return [Nuisance(False, 0), *(sized if nuisance else [])]
    factors = check_count("factors", factors, 0, 10)
    if factors and factors > features - 3:
        raise WellpoweredError(f"{features:,} features cannot carry a cycle and {factors} factors. Use fewer factors.")
    return [Nuisance(nuisance, factors)]


def _unwanted(model: Model, known: np.ndarray, cells: pd.DataFrame) -> np.ndarray:
    first = cells.columns.get_loc("call_probability") + 1
    factors = cells.iloc[:, first : first + model.factor_loadings.shape[1]].to_numpy(np.float64)
    return known @ model.loadings[:, : model.known].T + factors @ model.factor_loadings.T
