"""Reports of a power study and of a plan."""

import pandas as pd

from wellpowered.power import plots
from wellpowered.power.planning.result import Plan, percent
from wellpowered.power.study import Study
from wellpowered.report.page import Picture, Report, Section, Table

REFERENCES = (
    (
        "Morris, White and Crowther (2019). Using simulation studies to evaluate statistical methods. Statistics in"
        " Medicine 38."
    ),
    (
        "Gelman and Carlin (2014). Beyond power calculations: assessing type S (sign) and type M (magnitude) errors."
        " Perspectives on Psychological Science 9."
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
DOUBT = "Bands are 90% intervals that include what the pilot or preset cannot know."
CROWDED = f"{DOUBT} Past three lines, only the first has one."
FRONTIER = "Each point is a design in range. Bars are 95% Monte Carlo intervals."
ONE_SETTING = "One setting changed at a time."
AROUND = f"{ONE_SETTING} The 95% bands widen away from the simulated designs."


def power(result: Study | Plan) -> Report:
    """The report of `wp.power.run` or `wp.power.plan`."""
    study = result.confirmation if isinstance(result, Plan) else result
    checks = result.verdicts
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
    if "power_lower" in study.summary:
        methods += (
            " Intervals for power carry the uncertainty of the variances through an approximate power curve that is"
            " made to pass through the simulated power."
        )
    if isinstance(result, Study):
        drawn = [name for name in study.scored if name in MEANINGS or name == study.measures[0]]
        bands = {name: CROWDED if f"{name}_lower" in study.summary else BANDS for name in drawn}
        pictures = [
            Picture(name, plots.curves(study, name), f"{MEANINGS.get(name, '')} {bands[name]}") for name in drawn
        ]
        answer = [*_answer(study), study.headline()]
        return Report("Power", answer, checks, [Section("Curves", pictures), detail], methods, REFERENCES)
    simulated = result.candidates.dropna(subset="power")
    search: list[Picture | Table] = [
        Picture("cost frontier", plots.frontier(result), FRONTIER),
        Picture(
            "power curves", plots.around(result), AROUND if result.power_lower is None else f"{ONE_SETTING} {DOUBT}"
        ),
        Table(simulated, f"The {len(simulated):,} of {len(result.candidates):,} designs that were simulated."),
    ]
    sections = [Section("For a grant application", [result.paragraph]), Section("The search", search), detail]
    methods += (
        " Designs to simulate were chosen with an analytic approximation, corrected by a Gaussian process fitted to "
        "the simulations so far. The power given for the chosen design comes from fresh simulations."
    )
    return Report("Plan of an experiment", [result.headline()], checks, sections, methods, REFERENCES)


def _answer(study: Study) -> list[str]:
    """The first measure, from the weakest design to the strongest, for the first few labels."""
    if not study.scored:
        return ["No replicate could be scored."]
    measure = study.scored[0]
    table = study.summary.dropna(subset=measure)
    varying, labels = plots.differing(table, study.varied), plots.differing(table, study.labels)

    def state(row: pd.Series) -> str:
        value = f"{row[measure]:.0%}" if measure == "power" else f"{row[measure]:.3g}"
        if pd.notna(row.get(f"{measure}_lower")):
            value += f" (90% interval {percent(row['power_lower'])} to {percent(row['power_upper'])})"
        return f"{value} with {plots.describe(varying, tuple(row[varying]), ' = ')}" if varying else value

    lines = []
    for name, rows in plots.split(table, labels, 6):
        low, high = (state(rows.loc[each]) for each in (rows[measure].idxmin(), rows[measure].idxmax()))
        least, most = low.split()[0], high.split()[0]
        span = f"is {low.partition(' with ')[0]}" if least == most else f"goes from {low} to {high}"
        lines.append(f"{measure.replace('_', ' ').capitalize()}{f' ({name})' if name else ''} {span}.")
    return lines
