"""One run of a command: its folder of results, its record in run.json, its summary and its progress."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import asdict, is_dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import wellpowered as wp
from wellpowered.cli.compiling.processes import attend_compiling
from wellpowered.cli.options import Output
from wellpowered.cli.progress import progress_bar
from wellpowered.cli.terminal import say, uninterrupted
from wellpowered.core.checks import Check, as_checks, quiet
from wellpowered.core.errors import WellpoweredError, check_count
from wellpowered.core.results import Result, verdicts_of
from wellpowered.io.saved.folder import Changes, plan_changes, staging, still_there
from wellpowered.io.saved.record import FORMAT_VERSION, checksum, read_runs

if TYPE_CHECKING:
    import pandas as pd

    from wellpowered.report.page import Report

__all__ = ["ARGUMENTS", "Run", "say"]

#: The words of the command that is running.
ARGUMENTS: ContextVar[list[str]] = ContextVar("arguments")


class Run:
    """`with Run("de fit", locals()) as run:` gathers outputs aside and moves them into --out on success."""

    def __init__(self, command: str, options: Mapping[str, object]) -> None:
        self.command = command
        self.options = dict(options)
        [self.output] = (value for value in options.values() if isinstance(value, Output))
        self.threads = None if self.output.threads is None else check_count("--threads", self.output.threads)
        self.progress = progress_bar
        self._inputs: list[Path] = []
        self._tables: dict[str, pd.DataFrame] = {}
        self._reading: list[Check] = []
        self._cleanup = ExitStack()
        self._on_success: list[Callable[[], object]] = []

    def __enter__(self) -> Self:
        import pyarrow

        from wellpowered.core.threads import resolve_threads

        with ExitStack() as stack:
            self._stage = stack.enter_context(staging(self.output.out))
            stack.enter_context(quiet())  # Commands print the checks themselves.
            stack.enter_context(attend_compiling(self.command, resolve_threads(self.threads)))
            stack.callback(pyarrow.set_cpu_count, pyarrow.cpu_count())
            pyarrow.set_cpu_count(resolve_threads(self.threads))  # It reads files with a pool of its own.
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, kind: type | None, *_: object) -> None:
        try:
            if kind is None:
                self._finish()
        finally:
            with uninterrupted():
                self._cleanup.close()

    def on_success(self, action: Callable[[], object]) -> None:
        """Call `action` once the results are in place."""
        self._on_success.append(action)

    def input(self, path: Path) -> Path:
        """Record a file or folder that the run reads."""
        if not path.exists():
            raise WellpoweredError(f"There is no file {path}. Check the name and the working folder.")
        self._inputs.append(path)
        return path

    @contextmanager
    def blame(self, *paths: Path) -> Iterator[None]:
        """Add the names of the files to errors of an analysis, which knows their contents only."""
        try:
            yield
        except WellpoweredError as error:
            raise WellpoweredError(f"{error} (Input: {', '.join(map(str, paths))})") from error

    def note(self, notes: Iterable[str]) -> None:
        """Print what was decided in reading the input. The report lists it among its checks."""
        for check in as_checks(notes):
            say(check)
            self._reading.append(check)

    def show(self, result: "Result | pd.DataFrame", headline: str | None = None, *, preview: bool = False) -> None:
        """Print a result's answer and its checks. A table has no headline of its own, so give one."""
        for line in [result.headline() if headline is None else headline, *verdicts_of(result)]:
            say(line)
        if preview and (table := result.preview()) is not None:
            say(table.to_string(max_rows=20, float_format="{:.4g}".format))

    def path(self, name: str) -> Path:
        """Where to write an output of that name."""
        self._stage.new.mkdir(parents=True, exist_ok=True)
        return self._stage.new / name

    def table(self, name: str, table: "pd.DataFrame", sheets: "Mapping[str, pd.DataFrame] | None" = None) -> None:
        """Write NAME.csv. An index that has a name becomes the first column. `sheets` stand for it in the workbook."""
        wp.io.write_csv(table, self.path(f"{name}.csv"))
        self._tables |= sheets or {name: table}

    def report(self, build: Callable[[], "Report"], suffix: str = "") -> None:
        """Build the report only if it, or its figures, were asked for. `suffix` tells further ones from the first."""
        if not (self.output.report or self.output.figures):
            return
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            report = build()
            report = replace(report, checks=[*report.checks, *self._reading])
            if self.output.report:
                report.write(self.path(f"report{suffix}.html"))
            if self.output.figures:
                report.save_figures(self.path(f"figures{suffix}"), self.output.figures)

    def _finish(self) -> None:
        out = self.output.out
        if self.output.excel:
            wp.io.write_workbook(self._tables, self.path("results.xlsx"))
        outputs, earlier = self._stage.checksums(), read_runs(out)
        changes = plan_changes(out, self.command, outputs, earlier, self._inputs)
        if changes.overwritten and not self.output.overwrite:
            raise WellpoweredError(
                f"The results would replace {_with_reasons(changes.overwritten)} in {out}. Choose another --out, or"
                " add --overwrite."
            )
        record = {
            "format_version": FORMAT_VERSION,
            "package_version": wp.__version__,
            "command": self.command,
            "arguments": ARGUMENTS.get([]),
            "options": _flatten(self.options),
            "seed": self.options.get("seed"),
            "inputs": {str(path): checksum(path) for path in self._inputs},
            "outputs": outputs,
            "earlier": still_there(earlier, outputs, changes),
        }
        with uninterrupted():
            self._stage.publish(outputs, record, changes)
            for action in self._on_success:
                action()
        _announce(changes)
        say(f"Wrote {', '.join(dict.fromkeys(name.split('/')[0] for name in outputs))} to {out}")


def _announce(changes: Changes) -> None:
    if changes.overwritten:
        say(f"Overwrote {_with_reasons(changes.overwritten)}.")
    if changes.removed:
        say(f"Removed {', '.join(changes.removed)}, which the last run of this command wrote and this one does not.")
    if changes.kept:
        say(f"Kept {', '.join(changes.kept)} from an earlier run, as edited or in use. This run did not write it.")
    for name, new_name in changes.renamed.items():
        say(f"The {name} of another command is now {new_name}.")


def _with_reasons(reasons: Mapping[str, str]) -> str:
    return ", ".join(f"{name} ({reason})" for name, reason in reasons.items())


def _flatten(options: Mapping[str, object]) -> dict[str, object]:
    flat: dict[str, object] = {}
    for name, value in options.items():
        flat |= asdict(value) if is_dataclass(value) and not isinstance(value, type) else {name: value}
    return flat
