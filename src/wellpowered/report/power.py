"""Reports of a power study and of a plan."""

import pandas as pd

from wellpowered.power import plots
from wellpowered.power.plan import Plan
from wellpowered.power.run import Study
from wellpowered.report.page import Picture, Report, Section, Table, Verdict, notes_as_checks

REFERENCES = (
    (
        "Morris, White and Crowther (2019). Using simulation studies to evaluate statistical methods. Statistics in"
        " Medicine 38."
    ),
    (
        "Gelman and Carlin (2014). Beyond power calculations: assessing type S and type M errors. Perspectives on"
        " Psychological Science 9."
    ),
)
MEANINGS = {
    "power": "The share of real effects that are found.",
    "coverage": "The share of intervals that hold the truth.",
    "exaggeration": "How many times too large the effects are that get found.",
    "false_discovery_rate": "The share of calls that are false.",
    "false_positive_rate": "The share of null effects that are called.",
    "top_share": "The share of true markers among as many top-ranked genes.",
    "order_error": "The mean error of the cells' angles in degrees, after the best rotation and reflection.",
}
BANDS = "Bands are 95% Monte Carlo intervals."


def power(result: Study | Plan) -> Report:
    """The report of `wp.power.run` or `wp.power.plan`."""
    study = result.confirmation if isinstance(result, Plan) else result
    counts = study.summary.drop_duplicates("design")[["failed", "unconverged"]].sum()
    checks = [Verdict(not counts.any(), study.headline()), *_calibration(study), *notes_as_checks(result.notes)]
    shown = study.summary.drop(columns="design").dropna(axis=1, how="all")
    table = Table(shown, "Each column ending in _se is the Monte Carlo error of the one before it.")
    settings = pd.DataFrame(
        {"setting": list(study.settings), "value": [str(value).strip("(,)") for value in study.settings.values()]}
    )
    detail = Section("All measures", [table, Table(settings, "Settings that were not varied.")])
    methods = (
        "Whole experiments were simulated with a known truth and analysed as the real one will be. Rates are means "
        "over these replicates, and their Monte Carlo errors come from the spread between replicates (Morris et al. "
        "2019). Sign errors and exaggeration follow Gelman and Carlin (2014)."
    )
    if isinstance(result, Study):
        drawn = [name for name in study.measures if name in shown and (name in MEANINGS or name == study.measures[0])]
        pictures = [Picture(name, plots.curves(study, name), f"{MEANINGS.get(name, '')} {BANDS}") for name in drawn]
        return Report("Power", _answer(study), checks, [Section("Curves", pictures), detail], methods, REFERENCES)
    simulated = result.candidates.dropna(subset="power")
    sections = [
        Section("For a grant application", [result.paragraph]),
        Section(
            "The search",
            [
                Picture(
                    "cost frontier",
                    plots.frontier(result),
                    "Each point is a design in range. Bars are 95% Monte Carlo intervals.",
                ),
                Picture(
                    "power curves",
                    plots.around(result),
                    "One setting changed at a time, with 95% bands; they widen away from the simulated designs.",
                ),
                Table(simulated, f"The {len(simulated):,} of {len(result.candidates):,} designs that were simulated."),
            ],
        ),
        detail,
    ]
    methods += (
        " Designs to simulate were chosen with an analytic approximation, corrected by a Gaussian process fitted to "
        "the simulations so far. The power given for the chosen design comes from fresh simulations."
    )
    return Report("Plan of an experiment", [result.headline()], checks, sections, methods, REFERENCES)


def _answer(study: Study) -> list[str]:
    """The first measure, from the weakest design to the strongest, for the first few labels."""
    measure = next((name for name in study.measures if study.summary[name].notna().any()), None)
    if measure is None:
        return ["No replicate could be scored."]
    table = study.summary.dropna(subset=measure)
    varying = [name for name in study.varied if table[name].nunique() > 1]
    labels = [name for name in study.labels if table[name].nunique() > 1]

    def state(row: pd.Series) -> str:
        value = f"{row[measure]:.0%}" if measure == "power" else f"{row[measure]:.3g}"
        return f"{value} with {plots.describe(varying, tuple(row[varying]), ' = ')}" if varying else value

    lines = []
    for name, rows in plots.split(table, labels, 6):
        low, high = (state(rows.loc[each]) for each in (rows[measure].idxmin(), rows[measure].idxmax()))
        least, most = low.split()[0], high.split()[0]
        span = f"is {least}" if least == most else f"goes from {low} to {high}"
        lines.append(f"{measure.replace('_', ' ').capitalize()}{f' ({name})' if name else ''} {span}.")
    return lines


def _calibration(study: Study) -> list[Verdict]:
    """Power means little where intervals or error rates are not what they claim."""
    table, checks = study.summary, []
    if "coverage" in table and "level" in study.settings:
        level, held = study.settings["level"], table["coverage"]
        fair = not (held + 3 * table["coverage_se"] < level - 0.01).any()
        checks.append(Verdict(fair, f"{100 * level:g}% intervals held the truth {_span(held)} of the time."))
    if "false_discovery_rate" in table and "alpha" in study.settings:
        table = table[table["expression"] == "all"] if "expression" in table else table  # It is promised overall only.
        nominal, achieved = study.settings["alpha"], table["false_discovery_rate"]
        fair = not (achieved - 3 * table["false_discovery_rate_se"] > nominal).any()
        checks.append(
            Verdict(fair, f"The false discovery rate was {_span(achieved)}, at a nominal {100 * nominal:g}%.")
        )
    return checks


def _span(rates: pd.Series) -> str:
    return " to ".join(dict.fromkeys(f"{rate:.1%}" for rate in (rates.min(), rates.max())))
