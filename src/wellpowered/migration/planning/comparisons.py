"""The rows of the table that a planned experiment will be judged by: its effects, or its factorial terms."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import stdtrit

from wellpowered.migration.repeats.effects import against_control
from wellpowered.migration.result import SIGNIFICANCE
from wellpowered.migration.table.treatments import factorial_terms
from wellpowered.power.discoveries import t_power

NULL = "null"
ROUNDS = 4


@dataclass(frozen=True, eq=False)
class Comparisons:
    names: list[str]
    effects: np.ndarray
    #: (comparison, treatment), with the control first.
    contrasts: sparse.csr_array
    #: What the stated treatments do against the control.
    treatment_effects: list[float]
    #: The row that a plan is for. None where no effect is stated.
    aim: int | None
    #: (factor, treatment): the levels in a factorial design.
    factors: np.ndarray | None = None

    @staticmethod
    def of_screen(effects: Sequence[float], nulls: int, others: dict[str, float]) -> "Comparisons":
        """Each treatment against the control: those stated, those without effect, and then `others`."""
        stated = [*effects, *[0.0] * nulls]
        names = [*(f"C{number + 1}" for number in range(len(effects))), *[NULL] * nulls, *others]
        aim = min(np.flatnonzero(effects).tolist(), key=lambda row: abs(effects[row]), default=None)
        return Comparisons(names, np.array([*stated, *others.values()]), against_control(len(names) + 1), stated, aim)

    @staticmethod
    def of_factorial(effects: Sequence[float], nulls: int, interaction: float) -> "Comparisons":
        """Two lines, each with no drug and every drug. The second line changes the effect of the first drug.

        `effects` are the line's and then each drug's; those of the line and the first drug are 0 unless given.
        """
        line, *drugs = [*effects, *[0.0] * (2 - len(effects))]
        names = ["drug", *(f"drug{number + 1}" for number in range(1, len(drugs))), *[NULL] * nulls]
        drugs += [0.0] * nulls
        within_line = np.zeros(len(drugs))
        within_line[0] = interaction
        levels = np.divmod(np.arange(2 * len(drugs) + 2), len(drugs) + 1)
        contrasts = factorial_terms(pd.DataFrame(dict(zip(("line", "drug"), levels, strict=True))))[1]
        return Comparisons(
            ["line", *names, *(name if name == NULL else f"line:{name}" for name in names)],
            np.array([line, *drugs, *within_line]),
            contrasts,
            [*drugs, line, *(line + within_line + drugs).tolist()],
            len(drugs) + 1 if interaction else None,
            np.array(levels),
        )


def power_of_hit(shift: np.ndarray, others: np.ndarray, ratios: np.ndarray, degrees: float) -> np.ndarray:
    """Normal theory for a t statistic with this `shift`, adjusted beside `others`, were all times each of `ratios`.

    Benjamini-Hochberg's cut-off is taken at the number of hits that is expected once this one is called.
    """
    values, counts = np.unique(np.abs(others), return_counts=True)
    hits = np.full(ratios.size, others.size + 1.0)
    for _ in range(ROUNDS if others.size else 1):
        critical = stdtrit(degrees, 1 - SIGNIFICANCE * hits / (2 * (others.size + 1)))
        hits = 1 + (counts * (values > 0)) @ t_power(values[:, None] * ratios, critical, degrees)
    return t_power(np.abs(shift) * ratios, critical, degrees)
