"""A fit in the user's own words: labels for figures, and sentences for a results section."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd

from wellpowered.core.checks import quiet
from wellpowered.core.errors import plural
from wellpowered.data.labels import NUMBER
from wellpowered.migration.posterior.dose_response import dose_response, dosings
from wellpowered.migration.result import SIGNIFICANCE, Fit
from wellpowered.migration.table.treatments import JOINER, spoken

#: A fit with more treatments is a screen, of which only the clearest are put in words.
FEW_TREATMENTS = 8
CLEAREST = 3
SMALLEST_P = 1e-4
EFFECT_NAMES = {"log": "ratio", "identity": "difference", "logit": "odds ratio"}


def measure_name(fit: Fit) -> str:
    return "Speed" if fit.measure == "v" else fit.measure


def measure_label(fit: Fit) -> str:
    return f"{measure_name(fit)} ({fit.unit})" if fit.unit else measure_name(fit)


def level_names(fit: Fit) -> pd.DataFrame:
    """`fit.factors` as they are spoken.

    A dose that is a bare number gets the unit of its column. Without one, a compound's only dose is left out.
    """
    table = fit.treatments
    bare = table[table["dose"].map(NUMBER.fullmatch).notna()]
    amounts = {row.dose: f"{row.dose_value:g} {row.dose_unit}" if row.dose_unit else "" for row in bare.itertuples()}

    def name(levels: pd.Series) -> pd.Series:
        parts = {level: level.rpartition("|")[::2] for level in levels}
        uses = Counter(compound or level for level, (compound, _) in parts.items())
        names = {level: spoken(level) for level in parts}
        for level, (compound, dose) in parts.items():
            if compound and dose in amounts:
                amount = amounts[dose] or f"(dose {dose})" * (uses[compound] > 1)
                names[level] = f"{compound} {amount}".strip()
        return levels.map(names)

    return fit.factors.apply(name)


def treatment_names(fit: Fit) -> pd.Series:
    """The spoken name of each treatment. In a factorial design it is as "KO + drug"."""
    return pd.Series([" + ".join(levels) for levels in level_names(fit).to_numpy()], fit.treatments["treatment"])


def p_text(pvalue: float) -> str:
    """To two digits, or more where two would round up to the level of significance."""
    if pvalue < SMALLEST_P:
        return f"P < {SMALLEST_P:g}"
    return f"P = {pvalue:.{4 if pvalue < SIGNIFICANCE <= float(f'{pvalue:.2g}') else 2}g}"


def is_adjusted(table: pd.DataFrame) -> bool:
    """Whether `padj` allows for other tests than each row's own."""
    return len(table) > 1 or not np.allclose(table["padj"], table["pvalue"], rtol=1e-9, atol=0, equal_nan=True)


def sentence(fit: Fit) -> str:
    """Text for a results section: each effect with its interval, p-value, repeats and cells.

    A factorial design is given by its terms, and a series of doses by its highest dose and its EC50. Of more than
    eight treatments, the three clearest are given.
    """
    return " ".join(sentences(fit))


def sentences(fit: Fit) -> list[str]:
    shown = fit.effects if len(fit.effects) <= FEW_TREATMENTS else fit.clearest(CLEAREST)
    if not fit.is_repeated:
        return [_description(fit, fit.treatments.iloc[np.r_[0, shown.index + 1]])]
    if len(fit.effects) > FEW_TREATMENTS:
        effects = (_effect(fit, row) for _, row in shown.iterrows())
        return [*islice(_interactions(fit), CLEAREST), *effects]
    lower_doses = [row - 1 for dosing in dosings(fit) if dosing.rows.size > 2 for row in dosing.rows[:-1]]
    shown = shown.drop(lower_doses)
    if interactions := list(_interactions(fit)):
        shown = shown[(fit.factors != fit.factors.iloc[0]).sum(axis=1).to_numpy()[shown.index + 1] == 1]
    return [*interactions, *(_effect(fit, row) for _, row in shown.iterrows()), *_curves(fit)]


def _curves(fit: Fit) -> Iterator[str]:
    if next(dosings(fit), None) is None:
        return
    with quiet():
        table = dose_response(fit).sort_values("pvalue")
    for _, row in table[table["status"] == "ok"].iterrows():
        trend = f"test for a trend, {'adjusted ' * is_adjusted(table)}{p_text(row['padj'])}"
        value = ec50_text(row, f"{100 * fit.level:g}% CI ")
        yield f"The EC50 of {row['compound']} was {value}, from {row['doses']} doses ({trend})."


def ec50_text(row: pd.Series, interval: str = "") -> str:
    """A row of `dose_response` as "0.25 µM (0.076 to 1.3)", with `interval` before the ends."""
    ec50, lower, upper = (f"{float(f'{dose:.2g}'):g}" for dose in row[["ec50", "ec50_lower", "ec50_upper"]])
    return f"{ec50} {row['dose_unit']}".strip() + f" ({interval}{lower} to {upper})"


def _description(fit: Fit, treatments: pd.DataFrame) -> str:
    unit, names = f" {fit.unit}" if fit.unit else "", treatment_names(fit)
    parts = [
        f"{row.mean:.3g}{unit} with {names[row.treatment]} ({f'SD {row.sd:.3g}, ' if row.cells > 1 else ''}"
        f"{plural(row.cells, 'cell')})"
        for row in treatments.itertuples()
    ]
    return (
        f"{measure_name(fit)} averaged {', '.join(parts[:-1])} and {parts[-1]}. No comparison was repeated, so no"
        " claim about a treatment can be made."
    )


def _effect(fit: Fit, row: pd.Series) -> str:
    name, control = treatment_names(fit)[[row["treatment"], fit.control]]
    direction = "higher" if row["mean"] > 0 else "lower"
    if row["padj"] >= SIGNIFICANCE:
        claim = f"did not differ clearly between {name} and {control}"
    elif fit.link == "log":
        percent = 100 * abs(row["fold_change"] - 1)
        decimals = int(percent < 2 or 99 < percent < 100)
        claim = f"was {percent:.{decimals}f}% {direction} with {name} than with {control}"
    else:
        claim = f"was {direction} with {name} than with {control}"
    sizes = _sizes(fit, fit.treatments[fit.treatments["treatment"].isin([fit.control, row["treatment"]])])
    return f"{measure_name(fit)} {claim} ({_figures(fit, row, EFFECT_NAMES[fit.link], fit.effects)}; {sizes})."


def _sizes(fit: Fit, compared: pd.DataFrame) -> str:
    """The repeats of the least repeated of some treatments, and the cells of all in those repeats, if all are there."""
    wells, least = fit.wells[fit.wells["treatment"].isin(compared["treatment"])], compared["plates"].idxmin()
    shared = wells[wells["plate"].isin(wells["plate"][wells["treatment"] == compared.at[least, "treatment"]])]
    cells = (shared if shared["treatment"].nunique() == len(compared) else wells)["cells"].sum()
    return f"n = {plural(compared.at[least, 'plates'], 'independent repeat')}, {plural(cells, 'cell')}"


def _interactions(fit: Fit) -> Iterator[str]:
    """Those of two factors, clearest first. The levels are looked up, since their own names may hold the joiner."""
    if fit.factors.shape[1] < 2:
        return
    control, terms = fit.factors.iloc[0], fit.terms[fit.terms["status"] == "ok"].set_index(["term", "level"])
    found, names = [], level_names(fit)
    for _, levels in fit.factors.iterrows():
        changed = levels[levels != control]
        key = JOINER.join(map(str, changed.index)), JOINER.join(changed)
        if len(changed) == 2 and key in terms.index:
            found.append((terms.loc[[key]].iloc[0], levels, changed))
    for row, levels, changed in sorted(found, key=lambda each: each[0]["pvalue"]):
        (first, second), usual = names.loc[levels.name, changed.index], names.iloc[0][changed.index]
        sizes = _sizes(fit, fit.treatments[((fit.factors == levels) | (fit.factors == control)).all(axis=1)])
        claim = "differed" if row["padj"] < SIGNIFICANCE else "did not differ clearly"
        name = "difference of differences" if fit.link == "identity" else f"ratio of {EFFECT_NAMES[fit.link]}s"
        figures = _figures(fit, row, name, fit.terms)
        yield (
            f"The effect of {second} against {usual.iloc[1]} on {measure_name(fit)} {claim}"
            f" between {first} and {usual.iloc[0]} ({figures}; {sizes})."
        )


def _figures(fit: Fit, row: pd.Series, name: str, table: pd.DataFrame) -> str:
    is_ratio = fit.link != "identity"
    values = row[["fold_change", "fold_lower", "fold_upper"] if is_ratio else ["mean", "lower", "upper"]].to_numpy(
        float
    )
    # Enough decimals for two digits of the interval's width, and of a small ratio.
    finest = np.clip(min(values[2] - values[1], values[0] if is_ratio else np.inf), 1e-12, 0.5 if is_ratio else 10)
    decimals = 1 - int(np.floor(np.log10(finest)))
    estimate, lower, upper = (f"{value:.{decimals}f}".replace("-", "\N{MINUS SIGN}") for value in values)
    unit = f" {fit.unit}" if fit.unit and not is_ratio else ""
    interval = f"{100 * fit.level:g}% {'CI' if fit.calibrated else 'credible interval'} {lower} to {upper}"
    return f"{name} {estimate}{unit}, {interval}; {'adjusted ' * is_adjusted(table)}{p_text(row['padj'])}"
