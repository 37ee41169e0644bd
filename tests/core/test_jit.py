import os
import subprocess
import sys

import numpy as np
import pytest

from wellpowered.core.jit import kernel

KERNEL = "from wellpowered.core.jit import kernel\n{imports}\n@kernel\ndef {name}():\n    return {value}\n"


def python(program, **environment):
    done = subprocess.run([sys.executable, "-B", "-c", program], env=os.environ | environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().split()


def test_kernels_run_where_nothing_can_be_cached():
    program = "from wellpowered.stats.special import exp; print(exp(0.0), exp.stats.cache_path)"
    assert python(program, NUMBA_CACHE_LOCATOR_CLASSES="IPythonCacheLocator") == ["1.0", "None"]


def test_machine_code_is_reused_until_a_kernel_in_another_file_changes(tmp_path):
    program = (
        f"import wellpowered; wellpowered.__path__.append({str(tmp_path)!r}); from wellpowered.outer import outer;"
        "print(outer(), len(outer.stats.cache_hits))"
    )
    outer = KERNEL.format(imports="from wellpowered.inner import inner", name="outer", value="inner()")
    (tmp_path / "outer.py").write_text(outer)
    (tmp_path / "inner.py").write_text(KERNEL.format(imports="", name="inner", value=1))
    assert [python(program), python(program)] == [["1", "0"], ["1", "1"]]
    (tmp_path / "inner.py").write_text(KERNEL.format(imports="", name="inner", value=2))
    assert python(program) == ["2", "0"]


@kernel
def _running_totals(rows):
    totals = np.zeros(rows.shape[1])
    for row in range(rows.shape[0]):
        for column in range(rows.shape[1]):
            if rows[row, column] < 0:
                raise ValueError("negative")
            totals[column] += rows[row, column]
    return totals


@kernel
def _first_total(rows):
    return _running_totals(rows)[0]


def test_a_helper_is_compiled_into_its_caller_and_can_still_be_called_alone():
    rows = np.arange(6.0).reshape(3, 2)
    assert _first_total(rows) == 6 and not _running_totals.signatures
    assert _running_totals(rows).tolist() == [6, 9]
    with pytest.raises(ValueError, match="negative"):
        _first_total(-rows)
