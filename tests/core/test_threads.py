import builtins
import io
import os
import subprocess
import sys
import threading
import time

import pytest

from wellpowered.core.threads import even_blocks, resolve_threads, thread_map


@pytest.fixture(autouse=True)
def sixteen_cores(monkeypatch):
    for name in ("SLURM_CPUS_PER_TASK", "OMP_NUM_THREADS", "LOKY_MAX_CPU_COUNT"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 16)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(16)), raising=False)
    set_quota(monkeypatch, "max 100000")


def set_quota(monkeypatch, text):
    file, exists, opened = "/sys/fs/cgroup/cpu.max", os.path.exists, builtins.open
    monkeypatch.setattr(os.path, "exists", lambda path: path == file or exists(path))
    monkeypatch.setattr(
        builtins,
        "open",
        lambda path, *rest, **named: io.StringIO(text) if path == file else opened(path, *rest, **named),
    )


@pytest.mark.parametrize(
    ("slurm", "openmp", "threads"),
    [("4", "", 4), ("", "3", 3), ("4", "8", 4), ("8", " 2,1", 2), ("", "1", 1), ("64", "", 16), ("0", "many", 16)],
)
def test_the_default_keeps_to_what_a_job_was_given(monkeypatch, slurm, openmp, threads):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", slurm)
    monkeypatch.setenv("OMP_NUM_THREADS", openmp)
    assert (resolve_threads(None), resolve_threads(20)) == (threads, 20)


def test_the_default_keeps_to_a_containers_quota(monkeypatch):
    set_quota(monkeypatch, "250000 100000")
    assert resolve_threads(None) == 3


@pytest.mark.parametrize("multiple", [1, 64])
def test_even_blocks_cover_the_range_in_pairs_of_like_size(multiple):
    for length in range(0, 3000, 37):
        parts = even_blocks(length, 256, multiple)
        sizes = [part.stop - part.start for part in parts] or [0]
        assert [index for part in parts for index in range(length)[part]] == list(range(length))
        assert len(parts) % 2 == 0 or length <= 256
        assert max(sizes) <= 256 and max(sizes) - min(sizes) < 2 * multiple


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_a_map_keeps_its_order_and_reports_from_the_callers_thread(threads):
    calls = []

    def nested(number):
        return sum(thread_map(abs, [number, -number], threads))

    def progress(done, total):
        calls.append((done, total, threading.get_ident()))

    assert thread_map(nested, range(40), threads, progress) == list(range(0, 80, 2))
    assert calls == [(done, 40, threading.get_ident()) for done in range(1, 41)]


def test_a_map_raises_the_first_error_and_starts_no_more():
    started = []

    def fail(number):
        started.append(number)
        time.sleep(0.05 * (number == 0))
        raise ValueError(number)

    with pytest.raises(ValueError, match="0"):
        thread_map(fail, range(100), 3)
    assert len(started) <= 3


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_process_gets_threads_of_its_own():
    code = """
import os, signal
from wellpowered.core.threads import thread_map
thread_map(abs, range(9), 2)
if os.fork() == 0:
    signal.alarm(20)
    os._exit(sum(thread_map(abs, range(4), 2)))
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "6\n"
