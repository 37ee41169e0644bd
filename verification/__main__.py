"""Run the checks whose names match, and write their figures into docs/verification.md."""

import importlib
import pkgutil
import re
import sys
from pathlib import Path

from benchmarks.page import put_row

HERE = Path(__file__).parent


def main(only=""):
    failures = 0
    for module in pkgutil.iter_modules([str(HERE)]):
        if module.name.startswith("_") or not re.search(only, module.name):
            continue
        for mark in importlib.import_module(f"verification.{module.name}").run():
            outcome = ("pass" if mark.passed else "FAIL") if mark.target else ""
            row = f"| {module.name} | {mark.what} | {mark.measured} | {mark.target} | {outcome} |"
            print(row, flush=True)
            put_row(HERE.parent / "docs/verification.md", row)
            failures += not mark.passed
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
