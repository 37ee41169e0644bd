"""No state of the cache changes a result or stops a run."""

import importlib
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import numba
import pytest

import wellpowered
from wellpowered.core import kernel_cache

JIT = "from wellpowered.core.jit import kernel\n"
OUTER = JIT + "{imports}\n@kernel\ndef outer(x):\n    return x + {value}\n"
INNER = JIT + "import numpy as np\nVALUE = {0}\nTABLE = np.array([{0}])\n@kernel\ndef inner():\n    return {0}\n"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Import the modules in `tmp_path` afresh, and give the answer of `outer` and whether it came from the cache."""
    monkeypatch.setattr(wellpowered, "__path__", [*wellpowered.__path__, str(tmp_path)])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    write(tmp_path, "from wellpowered.inner import inner", "inner()")

    def forget():
        for name in ("inner", "outer"):
            sys.modules.pop(f"wellpowered.{name}", None)
            vars(wellpowered).pop(name, None)
        importlib.invalidate_caches()

    def run(argument=lambda: 0):
        forget()
        outer = importlib.import_module("wellpowered.outer").outer
        return outer(argument()), bool(outer.stats.cache_hits)

    yield run
    forget()


def write(folder, imports, value):
    (folder / "outer.py").write_text(OUTER.format(imports=imports, value=value))
    (folder / "inner.py").write_text(INNER.format(1))


@pytest.mark.parametrize(
    ("imports", "value"),
    [
        ("from wellpowered.inner import VALUE", "VALUE"),
        ("from wellpowered.inner import TABLE", "TABLE[0]"),
        ("from wellpowered import inner", "inner.VALUE"),
        ("from wellpowered import inner", "inner.inner()"),
        ("import wellpowered.inner", "wellpowered.inner.VALUE"),
    ],
)
def test_a_change_in_another_file_is_seen_however_it_is_imported(run, tmp_path, imports, value):
    write(tmp_path, imports, value)
    assert [run(), run()] == [(1, False), (1, True)]
    (tmp_path / "inner.py").write_text(INNER.format(2))
    assert [run(), run()] == [(2, False), (2, True)]


def test_a_file_edited_after_its_import_does_not_get_the_old_code(run, tmp_path):
    def edit():
        (tmp_path / "inner.py").write_text(INNER.format(2))
        return 0

    assert [run(edit), run()] == [(1, False), (2, False)]


def test_reordered_fields_of_an_argument_are_seen(run, tmp_path):
    (tmp_path / "outer.py").write_text(JIT + "@kernel\ndef outer(pair):\n    return pair.a\n")
    for fields in ("a b", "b a"):
        (tmp_path / "inner.py").write_text(f"import collections\nPair = collections.namedtuple('Pair', {fields!r})")
        assert run(lambda: importlib.import_module("wellpowered.inner").Pair(a=1, b=2)) == (1, False)


@pytest.mark.parametrize(
    "damage",
    [
        lambda saved: b"",
        lambda saved: saved[: len(saved) // 2],
        lambda saved: saved[:-200] + bytes(100) + saved[-100:],
        lambda saved: b"someone else's file",
        lambda saved: pickle.dumps(numba.__version__) + b"cwellpowered.gone\nThing\n.",
    ],
    ids=["empty", "cut off", "zeroed", "foreign", "names a lost module"],
)
def test_damaged_files_are_replaced(run, tmp_path, damage):
    run()
    for path in (tmp_path / "__pycache__").iterdir():
        path.write_bytes(damage(path.read_bytes()))
    assert [run(), run()] == [(1, False), (1, True)]


def test_the_code_of_another_signature_is_not_taken(run, tmp_path):
    run(), run(lambda: 0.5)
    first, second = (tmp_path / "__pycache__").glob("*outer*.nbc")
    saved = first.read_bytes()
    second.replace(first)
    second.write_bytes(saved)
    assert [run(), run(lambda: 0.5)] == [(1, False), (1.5, False)]


def test_a_failed_write_neither_stops_a_run_nor_revives_old_code(run, tmp_path, monkeypatch):
    def full_disk(source, target, replace=os.replace):
        if Path(target).suffix == ".nbc":
            raise OSError(28, "No space left on device")
        replace(source, target)

    run()
    before = set((tmp_path / "__pycache__").iterdir())
    (tmp_path / "inner.py").write_text(INNER.format(2))
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", full_disk)
        assert run() == (2, False)
    assert set((tmp_path / "__pycache__").iterdir()) == before
    assert run() == (2, False)


def test_a_cache_that_cannot_be_written_is_still_read(run, monkeypatch):
    def read_only(*_, **__):
        raise OSError(30, "Read-only file system")

    run()
    monkeypatch.setattr(tempfile, "TemporaryFile", read_only)
    monkeypatch.setattr(kernel_cache, "UNSAVED", [])
    assert run() == (1, True) and kernel_cache.UNSAVED


def test_processes_that_write_at_once_leave_code_that_is_right(run, tmp_path):
    program = (
        f"import wellpowered; wellpowered.__path__.append({str(tmp_path)!r}); from wellpowered.outer import outer;"
        "print(flush=True); input(); outer({})"
    )
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": os.environ | {"NUMBA_CACHE_DIR": ""}}
    processes = [subprocess.Popen([sys.executable, "-B", "-c", program.format(x)], **options) for x in (0, 0.5)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.write(b"\n")
        process.stdin.flush()
    for process in processes:
        process.communicate()
        assert process.returncode == 0
    assert [run(), run(lambda: 0.5)] == [(1, True), (1.5, True)]
