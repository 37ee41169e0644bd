"""The cheapest design that reaches a target, or the best one within a budget."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from wellpowered.core.errors import WellpoweredError, check_choice, check_count, check_number, listing, plural
from wellpowered.core.random import Seed
from wellpowered.core.results import Result
from wellpowered.core.threads import Progress
from wellpowered.power.experiment import Experiment
from wellpowered.power.loop import Checkpoint, Loop
from wellpowered.power.run import Study, study_of
from wellpowered.power.search import FRESH, Search
from wellpowered.power.surrogate import Surrogate

Costs = Mapping[str, float] | Callable[[Any], float]
DEFAULT_TARGET = 0.8


@dataclass(frozen=True, eq=False, repr=False)
class Plan(Result, kind="power.Plan"):
    #: The settings of the chosen design. Where no design reaches the target, those of the strongest.
    design: dict[str, Any]
    cost: float
    #: From fresh replicates that the search had not seen.
    power: float
    power_se: float
    #: Whether the design reaches the target; true where there was only a budget.
    reached: bool
    target_power: float | None
    budget: float | None
    #: A row a design in range: cost, predicted power with a 95% band, and what was simulated there.
    candidates: pd.DataFrame
    #: All measures of the chosen design, from the fresh replicates.
    confirmation: Study
    simulations: int
    #: For a grant application.
    paragraph: str

    def headline(self) -> str:
        design = ", ".join(f"{name} = {value}" for name, value in self.design.items())
        found = (
            f"{design}, at a cost of {self.cost:,.6g}, with power {self.power:.1%} (Monte Carlo error"
            f" {self.power_se:.1%})"
        )
        within = "in range" if self.budget is None else f"in range and within the budget of {self.budget:,.6g}"
        if self.target_power is None:
            return f"The most powerful design {within}: {found}."
        if self.reached:
            return f"The cheapest design with {100 * self.target_power:g}% power: {found}."
        return f"No design {within} reaches {100 * self.target_power:g}% power. The strongest: {found}."

    def preview(self) -> pd.DataFrame:
        return self.confirmation.preview()


def plan(
    experiment: Experiment,
    vary: Mapping[str, Sequence[Any]] | None = None,
    *,
    costs: Costs,
    target_power: float | None = None,
    budget: float | None = None,
    replicates: int = 1000,
    rng: Seed = None,
    threads: int | None = None,
    executor: Any = None,
    checkpoint: Checkpoint | None = None,
    progress: Progress | None = None,
) -> Plan:
    """Search the designs in `vary` (by default the experiment's `search_space`), simulating only a few.

    Parameters
    ----------
    costs
        The price of each of the experiment's `units()`, such as {"plate": 200, "well": 5, "cell": 0.02},
        or a function from an experiment to its cost.
    target_power, budget
        The cheapest design that reaches the target (default 0.8), within the budget if there is one. With a
        budget alone, the most powerful design within it.
    replicates
        How many fresh replicates confirm the winner. The rest is as for `run`.

    The experiment may offer `approximate_power()` to guide the search, `goal` (the labels of the rows whose
    power counts; otherwise it is the weakest row's), and `statement()`, its design and aim in words.
    """
    if target_power is None and budget is None:
        target_power = DEFAULT_TARGET
    if target_power is not None:
        check_number("target_power", target_power, 0, 1, strict=True)
    check_count("replicates", replicates, low=10)
    vary = vary or getattr(experiment, "search_space", None)
    if not vary:
        raise WellpoweredError("Give the designs to search, such as vary={'samples': range(3, 20)}.")
    with Loop(experiment, vary, rng, executor, threads, checkpoint, progress) as loop:
        goal = getattr(experiment, "goal", {})
        table = _candidates(loop, costs, budget)
        keys = list(table.index)
        approximate = table["approximate"].to_numpy() if "approximate" in table else None
        surrogate = Surrogate(_coordinates(table[loop.varied]), approximate, target_power or DEFAULT_TARGET)
        measured = np.full((len(keys), 2), np.nan)

        def measure(candidate: int, numbers: range) -> tuple[float, float]:
            wanted = {keys[candidate]: numbers}
            spent = int(search.explored.sum() + search.confirmed.sum())
            loop.fill(wanted, spent - len(numbers), spent + (replicates if numbers[0] < FRESH else 0))
            measured[candidate] = found = _goal_power(study_of(loop, wanted), goal)
            return found

        search = Search(table["cost"].to_numpy(), surrogate, measure, replicates)
        winner = None if target_power is None else search.cheapest(target_power)
        if winner is None:
            winner = search.strongest()
        confirmation = study_of(loop, {keys[winner]: range(FRESH, FRESH + search.confirmed[winner])})

    mean, sd = surrogate.predict()
    table["predicted"], table["lower"], table["upper"] = (ndtr(mean + step * sd) for step in (0, -1.96, 1.96))
    table[["power", "power_se"]] = measured
    table["replicates"] = search.explored + search.confirmed
    table["chosen"] = np.arange(len(keys)) == winner
    power, error = _goal_power(confirmation, goal)
    chosen = loop.experiments[keys[winner]]
    design = {name: loop.designs[keys[winner]][name] for name in loop.varied}
    reached = target_power is None or power >= target_power
    notes = list(confirmation.notes)
    if at_edge := [
        name
        for name in loop.varied
        if table[name].dtype.kind in "iuf" and table[name].min() < design[name] == max(vary[name])
    ]:
        notes.append(
            f"The design is at the top of the range of {listing(at_edge)}; a wider range may hold a better one."
        )
    statement = (
        chosen.statement()
        if hasattr(chosen, "statement")
        else ", ".join(f"{name} = {value}" for name, value in design.items())
    )
    paragraph = (
        f"We {'will use' if reached else 'considered'} {statement}. In"
        f" {plural(int(search.confirmed[winner]), 'simulation')} of the whole experiment and its analysis, this design"
        f" had {power:.0%} power (Monte Carlo standard error {100 * error:.1f}"
        f" points){'' if reached else ', short of the target'}. {' '.join(getattr(chosen, 'notes', ()))}"
    ).strip()
    cost, simulations = float(table["cost"].iloc[winner]), int(table["replicates"].sum())
    return Plan(
        design,
        cost,
        power,
        error,
        reached,
        target_power,
        budget,
        table.reset_index(drop=True),
        confirmation,
        simulations,
        paragraph,
        notes=tuple(notes),
    )


def _candidates(loop: Loop, costs: Costs, budget: float | None) -> pd.DataFrame:
    """The designs that can be afforded, cheapest first."""
    if not callable(costs):
        if not hasattr(loop.experiment, "units"):
            raise WellpoweredError(
                "This experiment has no units() to price. Give costs as a function of the experiment."
            )
        for unit, price in costs.items():
            check_choice("unit to price", unit, loop.experiment.units())
            check_number(f"The cost of a {unit}", price, 0)
        if not any(costs.values()):
            raise WellpoweredError(f"Give a cost above 0 for one or more of {listing(loop.experiment.units())}.")

    def cost_of(experiment: Any) -> float:
        total = (
            costs(experiment)
            if callable(costs)
            else sum(price * experiment.units()[unit] for unit, price in costs.items())
        )
        return check_number("The cost of a design", total, 0)

    table = pd.DataFrame(list(loop.designs.values()), index=list(loop.designs))
    experiments: list[Any] = list(loop.experiments.values())
    table["cost"] = list(map(cost_of, experiments))
    if hasattr(loop.experiment, "approximate_power"):
        table["approximate"] = [each.approximate_power() for each in experiments]
    table = table.sort_values("cost", kind="stable")
    if budget is not None and table["cost"].iloc[0] > check_number("budget", budget, 0):
        raise WellpoweredError(
            f"The cheapest design in range costs {table['cost'].iloc[0]:,.6g}, which is over the budget of"
            f" {budget:,.6g}."
        )
    return table if budget is None else table[table["cost"] <= budget].copy()


def _coordinates(settings: pd.DataFrame) -> np.ndarray:
    """Logs of positive numbers; any other setting as far-apart categories."""
    columns = [
        np.log(column) if column.dtype.kind in "iuf" and column.min() > 0 else 3.0 * pd.get_dummies(column.map(repr))
        for _, column in settings.items()
    ]
    return np.column_stack(columns)


def _goal_power(study: Study, goal: Mapping[str, Any]) -> tuple[float, float]:
    rows = study.summary
    if (rows["failed"] == rows["replicates"]).all():
        raise WellpoweredError(f"Every replicate of a design failed. {study.replicates['error'].iloc[0]}")
    for label, value in goal.items():
        rows = rows[rows[label] == value]
    if "power" not in rows or rows["power"].isna().all():
        raise WellpoweredError("The experiment's scores give no power to plan for. It needs an effect other than 0.")
    weakest = rows.loc[rows["power"].idxmin()]
    # A fit that fails finds nothing.
    worked = 1 - weakest["failed"] / weakest["replicates"]
    return float(weakest["power"] * worked), float(np.nan_to_num(weakest["power_se"]))
