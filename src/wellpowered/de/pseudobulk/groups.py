"""One test for each cell type of a pseudobulk."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from wellpowered.core.checks import Check, quiet
from wellpowered.core.errors import WellpoweredError, listing, not_found, plural
from wellpowered.core.results import Result, with_checks
from wellpowered.core.threads import Progress, thread_map
from wellpowered.data.contrasts import Comparison, Levels, resolve
from wellpowered.data.design import build_design
from wellpowered.data.formula import parse
from wellpowered.data.labels import as_text, require_name
from wellpowered.data.matrix.containers import CORRECTED
from wellpowered.data.samples import as_sheet
from wellpowered.data.tables import TableLike
from wellpowered.de.cautions import judge_test, refuse_corrected
from wellpowered.de.compare import last_dropped, nested_design, test
from wellpowered.de.engines.tested import DEFAULT
from wellpowered.de.fit import fit
from wellpowered.de.pseudobulk.sums import Pseudobulk
from wellpowered.de.result import Fit, count_calls

#: A group's fit and table, or why it has none.
Outcome = tuple[Fit, pd.DataFrame] | str


@dataclass(frozen=True, eq=False, repr=False)
class GroupTests(Result, kind="de.GroupTests"):
    #: A row a group: samples, cells, called, up, down, and a status that says why it could not be tested.
    groups: pd.DataFrame
    #: group, gene and the columns of `wp.de.test`. P-values are adjusted within each group.
    results: pd.DataFrame
    fits: dict[str, Fit]
    #: The cells in each sum: a row a sample, a column a group.
    cells: pd.DataFrame

    def judge(self) -> Iterator[Check]:
        message = f"{len(self.fits):,} of {plural(len(self.groups), 'group')} could be tested."
        is_whole = len(self.fits) == len(self.groups)
        yield Check.of("groups", is_whole, message + ("" if is_whole else " Pool the others, or add samples."))
        about = self.results.attrs
        warned: dict[Check, list[str]] = {}
        for name, fitted in self.fits.items():
            judged = [*fitted.verdicts, *(() if about["test"] == DEFAULT else fitted.judge_model())]
            for check in (each for each in judged if each.verdict == "warning"):
                warned.setdefault(check, []).append(name)
        yield from (check._replace(message=f"In {listing(names)}: {check.message}") for check, names in warned.items())
        unstable = self.results["status"][self.results["padj"] < about["alpha"]].str.contains("unstable").sum()
        yield from judge_test(about["test"], int(unstable), min(each.residual_df for each in self.fits.values()))

    def headline(self) -> str:
        about, called = self.results.attrs, self.groups["called"]
        question = f"{about['design']} against {about['reduced']}" if about["reduced"] else about["comparison"]
        most = f", most in {called.idxmax()} ({called.max():,})" if called.any() else ""
        return (
            f"Tested {question} in {len(self.fits):,} of {plural(len(self.groups), 'group')}. Genes are called in"
            f" {int((called > 0).sum()):,} at a false discovery rate of {100 * about['alpha']:g}% each{most}."
        )


def test_groups(
    bulk: Pseudobulk,
    design: str,
    contrast: Comparison | None = None,
    *,
    samples: TableLike | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> GroupTests:
    """Fit and test each group by itself. `options` are those of `wp.de.fit` and `wp.de.test`.

    `samples` is a sheet that adds to, or replaces, what the cells say about their samples. A group
    that cannot be tested, say for want of replicates, is reported in `groups` and stops no other.
    """
    return GroupTester(bulk, design, samples, options).test(contrast, options.get("within"), threads, progress)[0]


class GroupTester:
    """Tests contrasts in every group of a pseudobulk. Contrasts share their fits."""

    def __init__(self, bulk: Pseudobulk, design: str, samples: TableLike | None, options: Mapping[str, Any]) -> None:
        if not isinstance(bulk, Pseudobulk):
            raise WellpoweredError(f"This takes the result of wp.de.pseudobulk, not {type(bulk).__name__}.")
        for counts in bulk.counts.values():
            refuse_corrected(counts.attrs.get(CORRECTED))
        check_options(options, fit, test)
        self.for_fit, self.for_test, self.for_design = (
            {name: options[name] for name in _keywords(function) if name in options}
            for function in (fit, test, build_design)
        )
        self.bulk, self.formula = bulk, design
        self.sheet, self.notes = _sheet(bulk, samples)
        require_columns(self.sheet, design)
        self.design = build_design(self.sheet, design, **self.for_design, allow_random=True)
        self._fits: dict[tuple[str, frozenset[str]], Fit] = {}
        self.label(bulk.symbols, {})

    def label(self, symbols: np.ndarray | None, columns: Mapping[str, np.ndarray]) -> None:
        """Set the genes' symbols, and more columns for the tables."""
        ids = self.bulk.ids
        self._symbols = self.bulk.gene_names.to_numpy(object) if symbols is None and ids is not None else symbols
        self._columns = {**({} if ids is None else {"gene_id": ids}), **columns}

    def test(
        self, contrast: Comparison | None, within: Levels, threads: int | None, progress: Progress | None
    ) -> tuple[GroupTests, dict[str, pd.DataFrame]]:
        """The result, and each group's own table."""
        whole = self.design
        options: dict[str, Any] = {**self.for_test, "within": within}
        if contrast is None and options.get("reduced"):
            contrast = last_dropped(whole, nested_design(whole, self.sheet, options["reduced"]))
        compared = resolve(whole, contrast, within, options.get("versus"))
        # Each column and the contrast must mean the same in all groups, whichever samples each has.
        named = compared.by_name(whole)
        is_slope = isinstance(contrast, str) and compared.levels is None
        contrast = compared.levels or (contrast if is_slope else named)
        involved = {name for each in named for name, _ in whole.products[whole.names.index(each)]}
        held = involved if compared.levels is None else set()
        if compared.notes:
            held = {name for product in whole.products if len(product) > 1 for name, _ in product}

        @quiet()
        def one(group: str) -> Outcome:
            try:
                fitted = self._fit(group, frozenset(held & whole.levels.keys()))
                return fitted, test(fitted, contrast, threads=1, **options).assign(**self._columns)
            except WellpoweredError as error:
                return str(error)

        groups = list(self.bulk.counts)
        outcomes = dict(zip(groups, thread_map(one, groups, threads, progress), strict=True))
        return _gather(self.bulk, outcomes, [*whole.notes, *compared.notes, *self.notes])

    def _fit(self, group: str, held: frozenset[str]) -> Fit:
        """The factors in `held` keep the first level that they have among all samples."""
        if (group, held) not in self._fits:
            counts, sheet = self.bulk.counts[group], self.sheet
            present = sheet.loc[counts.columns[counts.any().to_numpy() & counts.columns.isin(sheet.index)]]
            if not len(present):
                raise WellpoweredError(f"No sample has {self.bulk.min_cells:,} of these cells.")
            reference = {name: self.design.levels[name][0] for name in held}
            options: dict[str, Any] = {**self.for_fit, **self.design.reading(sheet), "reference": reference}
            self._fits[group, held] = fit(counts, present, self.formula, threads=1, **options).with_symbols(
                self._symbols
            )
        return self._fits[group, held]


def _gather(
    bulk: Pseudobulk, outcomes: Mapping[str, Outcome], notes: list[str]
) -> tuple[GroupTests, dict[str, pd.DataFrame]]:
    done = {name: outcome for name, outcome in outcomes.items() if not isinstance(outcome, str)}
    if not done:
        name = str(bulk.cells.sum().idxmax())
        raise WellpoweredError(f"No group can be tested. In the largest, {name!r}: {outcomes[name]}")
    if failed := [name for name in outcomes if name not in done]:
        notes.append(f"Not tested: {listing(failed)}. The status of each says why.")
    results = pd.concat({name: table for name, (_, table) in done.items()}, names=["group"]).reset_index()
    about = next(iter(done.values()))[1].attrs
    # Each group has its own threshold and scale, so only whether there is one is kept.
    threshold = None if about["filter_threshold"] is None else np.nan
    results.attrs = about | {"filter_threshold": threshold, "prior_scale": None}
    shared = dict.fromkeys([*bulk.notes, *notes])
    own = [
        f"{name}: {note}"
        for name, (each, _) in done.items()
        for note in (*each.notes, *(() if about["test"] == DEFAULT else each.notes_on_model()))
        if note not in shared
    ]
    groups = pd.DataFrame([_row(bulk, name, outcome) for name, outcome in outcomes.items()]).set_index("group")
    groups = groups.astype(dict.fromkeys(["called", "up", "down"], "Int64"))
    fits = {name: each for name, (each, _) in done.items()}
    tests = GroupTests(groups, results, fits, bulk.cells, notes=(*shared, *own))
    with_checks(results, tests.judge(), tests.notes)  # This raises the warnings too.
    return tests, {name: table for name, (_, table) in done.items()}


def check_options(options: Mapping[str, object], *functions: Callable[..., object]) -> None:
    known = [name for function in functions for name in _keywords(function)]
    for name in options.keys() - known:
        raise not_found("option", name, known)


def _keywords(function: Callable[..., object]) -> list[str]:
    return [name for name in inspect.getfullargspec(inspect.unwrap(function)).kwonlyargs if name != "layer"]


def _sheet(bulk: Pseudobulk, given: TableLike | None) -> tuple[pd.DataFrame, list[str]]:
    if given is None:
        return bulk.samples, []
    known = bulk.samples.index
    samples = as_sheet(given, known).rename(index=as_text)
    if len(wrong := samples.index[samples.index.duplicated() | ~samples.index.isin(known)]):
        raise WellpoweredError(
            f"Samples in the sheet are there twice, or have no cells: {listing(wrong)}. The cells have"
            f" {listing(known)}."
        )
    left_out = known[~known.isin(samples.index)]
    notes = [f"Left out, as not in the sample sheet: {listing(left_out, 20)}."] if len(left_out) else []
    return samples.join(bulk.samples.drop(columns=samples.columns, errors="ignore")), notes


def require_columns(sheet: pd.DataFrame, design: str) -> None:
    for variable in (each for term in parse(str(design)) for each in term):
        try:
            require_name(variable.column, sheet.columns, "column in the sample sheet")
        except WellpoweredError as error:
            raise WellpoweredError(
                f"{error} A column of the cells counts only if it has one value in each sample; where a donor has"
                " several conditions, name both columns as the sample."
            ) from error


def _row(bulk: Pseudobulk, name: str, outcome: Outcome) -> dict[str, object]:
    used = bulk.counts[name].columns if isinstance(outcome, str) else outcome[0].samples.index
    row = {"group": name, "samples": len(used), "cells": int(bulk.cells.loc[used, name].sum())}
    if isinstance(outcome, str):
        return row | {"called": np.nan, "up": np.nan, "down": np.nan, "status": outcome}
    return row | count_calls(outcome[1]) | {"status": "ok"}
