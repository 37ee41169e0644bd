"""Run the checks whose names match, and write their figures into docs/verification.md."""

import importlib
import pkgutil
import re
import sys
from pathlib import Path

from benchmarks.page import DOCS, edited_lines, key

PAGE = DOCS / "verification.md"


def put_row(row):
    """Replace the row of the same check and figure, or add it to the table of its analysis, which has a row already."""
    check, _ = key(row)
    analysis = check.partition("_")[0]
    with edited_lines(PAGE) as lines:
        places = {key(line): place for place, line in enumerate(lines) if line.startswith(f"| {analysis}_")}
        if key(row) in places:
            lines[places[key(row)]] = row
        else:
            earlier = [place for (name, _), place in places.items() if name <= check]
            lines.insert(max(earlier) + 1 if earlier else min(places.values()), row)


def drop_other_rows(check, rows):
    with edited_lines(PAGE) as lines:
        lines[:] = [line for line in lines if line in rows or not line.startswith(f"| {check} |")]


def main(only=""):
    failures = 0
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        if module.name.startswith("_") or not re.search(only, module.name):
            continue
        rows = []
        for mark in importlib.import_module(f"verification.{module.name}").run():
            rows.append(f"| {module.name} | {mark.what} | {mark.measured} | {mark.target} | {mark.outcome} |")
            print(rows[-1], flush=True)
            put_row(rows[-1])
            failures += not mark.passed
        drop_other_rows(module.name, rows)
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
