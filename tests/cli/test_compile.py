import importlib
import logging
import os
import subprocess
import sys
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import pytest

import wellpowered
from wellpowered.cli import main
from wellpowered.cli.compiling import command, processes
from wellpowered.core import kernel_cache
from wellpowered.core.kernel_compiler import Kernel

REACHED = """
import gc, sys
from wellpowered.cli.compiling.warm_ups import run
from wellpowered.core.kernel_compiler import Kernel
run(sys.argv[1:])
for each in [each for each in gc.get_objects() if type(each) is Kernel]:
    for signature in each.signatures:
        print(f"{each.__module__}.{each.__name__} {signature}")
"""


@cache
def reached_by(*names):
    """Kernels by name, each with the types that it was compiled for."""
    done = subprocess.run([sys.executable, "-c", REACHED, *names], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return {tuple(line.split(" ", 1)) for line in done.stdout.splitlines()}


def entry_points():
    """The kernels that no other kernel names."""
    root, kernels = Path(wellpowered.__file__).parent, {}
    for path in root.rglob("*.py"):
        if "\n@kernel" in path.read_text(encoding="utf-8"):
            module = importlib.import_module(".".join(path.relative_to(root.parent).with_suffix("").parts))
            kernels |= {f"{x.__module__}.{x.__name__}": x for x in vars(module).values() if isinstance(x, Kernel)}
    helpers = set()
    for each in kernels.values():
        names, scope = each.py_func.__code__.co_names, each.py_func.__globals__
        owners = [scope, *(vars(scope[name]) for name in names if isinstance(scope.get(name), type(os)))]
        helpers |= {id(owner.get(name)) for owner in owners for name in names}
    return {name for name, each in kernels.items() if id(each) not in helpers}


def test_the_warm_ups_reach_every_kernel():
    wanted = entry_points()
    assert "wellpowered.counts.glm.kernels.maximise" in wanted
    assert wanted - {name for name, _ in reached_by(*command.PARTS)} == set()


def test_the_second_process_leaves_the_first_kernels_to_the_first():
    reached = reached_by(*set().union(*processes.BESIDE.values()))
    kernels = {".".join(name.split(".")[-2:]) for name, _ in reached}
    assert {"scoring.score", "dealing._deal", "columns._arrange"} <= kernels
    assert not {"kernels.maximise", "entries._load", "ranksums._score"} & kernels
    assert not any(".migration." in name for name, _ in reached)
    assert reached <= reached_by(*command.PARTS)


def test_compile_says_where_the_cache_is_and_names_a_part_that_fails(monkeypatch, capsys):
    monkeypatch.setattr(command, "PARTS", {"quantiles": "ComBat-seq"})
    assert main(["compile"]) == 0
    where, ready = capsys.readouterr().out.splitlines()
    assert list(Path(where.partition(" into ")[2]).rglob("_cdf-*.nbc")) and ready == "Ready: ComBat-seq"
    monkeypatch.setattr(command, "PARTS", {"absent": "nothing"})
    assert main(["compile"]) == 2
    assert "Compiling for nothing failed. KeyError" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"NUMBA_CACHE_LOCATOR_CLASSES": "IPythonCacheLocator"}, "no folder that compiled code can be written to"),
        ({"NUMBA_CACHE_DIR": str(Path(__file__, "cache"))}, "which cannot be written to"),
    ],
)
def test_compile_refuses_where_nothing_can_be_kept(setting, message):
    words = [sys.executable, "-m", "wellpowered", "compile"]
    done = subprocess.run(words, env=os.environ | setting, capture_output=True, text=True)
    assert done.returncode == 2 and message in done.stderr


@pytest.mark.parametrize(("threads", "started"), [(1, []), (2, [("quantiles",)])])
def test_a_first_run_shares_its_compiling_once_where_there_are_cores(monkeypatch, capsys, threads, started):
    events = []

    @contextmanager
    def warming_up(names):
        events.append(names)
        yield
        events.append("stopped")

    monkeypatch.setattr(processes, "warming_up", warming_up)
    monkeypatch.setattr(kernel_cache, "UNSAVED", [])
    with processes.attend_compiling("batch correct", threads):
        for name in ("stats.special.exp", "counts.glm.kernels.maximise", "counts.glm.algebra.solve"):
            logging.getLogger("wellpowered.compile").info("compiling wellpowered.%s", name)
    assert events == started + ["stopped"] * len(started)
    assert capsys.readouterr().err.count("Compiling") == 1
