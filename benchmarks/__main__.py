"""Time every job beside its peers, and write the tables in docs/benchmarks.md and docs/benchmarks-full.md."""

import argparse
import importlib
import os
import pkgutil
import re
import signal
import subprocess
import sys
import tempfile

from benchmarks import jobs, page
from benchmarks.harness import CACHE, SIZES, measure

THREAD_VARIABLES = ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON")
START_UP = 45  # seconds that a stopped peer may have spent on loading itself and its input
OURS = "wellpowered"


def all_jobs():
    modules = [importlib.import_module(f"benchmarks.jobs.{each.name}") for each in pkgutil.iter_modules(jobs.__path__)]
    return [job for module in modules for job in module.JOBS]


def run_contender(job, name, limit, core):
    """Seconds and MB from a process held to the job's cores; seconds are None if it ran past the limit."""
    cores = sorted(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {f"{each}_NUM_THREADS": str(job.threads) for each in THREAD_VARIABLES}
        process = subprocess.Popen(
            [sys.executable, "-m", "benchmarks", "--measure", job.name, job.input, name],
            env=environment | {"TMPDIR": folder, "PYTHONDONTWRITEBYTECODE": ""},  # An install has bytecode.
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: os.sched_setaffinity(0, (cores[core:] + cores[:core])[: job.threads]),
        )
        try:
            printed, _ = process.communicate(timeout=limit)
        except subprocess.TimeoutExpired:
            return None, None
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, name)
    return tuple(map(float, printed.split()[-2:]))


def figure(value):
    return f"{float(f'{value:.3g}'):,g}"


def duration(seconds):
    return f"{figure(1000 * seconds)} ms" if seconds < 1 else f"{figure(seconds)} s"


def row_of(job, options):
    seconds, memory = run_contender(job, OURS, None, options.core)
    peers, finished = [], []
    for name in () if options.alone else job.peers:
        try:
            theirs, _ = run_contender(job, name, options.limit, options.core)
        except subprocess.CalledProcessError:
            peers.append(f"{name} failed")
            continue
        peers.append(f"{name} {duration(theirs)}" if theirs else f"{name} stopped after {options.limit:,} s")
        finished += [theirs] if theirs else []
    ratio = f"{figure(min(finished) / seconds)}x" if finished else ""
    if not finished and any("stopped" in peer for peer in peers):
        ratio = f"over {figure((options.limit - START_UP) / seconds)}x"
    return f"| {job.name} | {job.input} | {duration(seconds)} | {memory:,.0f} MB | {'; '.join(peers)} | {ratio} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="a regular expression for 'job input'")
    parser.add_argument("--sizes", default=",".join(SIZES))
    parser.add_argument("--limit", type=int, default=1800, help="seconds after which a peer is stopped")
    parser.add_argument("--core", type=int, default=0, help="the first core to run on")
    parser.add_argument("--alone", action="store_true", help="skip the peers, and leave the page as it is")
    parser.add_argument("--new", action="store_true", help="skip the jobs that the table already has")
    parser.add_argument("--list", action="store_true", help="name the jobs and stop")
    parser.add_argument("--measure", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    every_job = all_jobs()
    CACHE.mkdir(exist_ok=True)
    if options.measure:
        *key, name = options.measure
        [job] = [job for job in every_job if [job.name, job.input] == key]
        print("\n", *measure(job.ours if name == OURS else job.peers[name], warm_up=name == OURS))
        return 0
    failures = 0
    for job in every_job:
        if job.size not in options.sizes.split(",") or not re.search(options.only, f"{job.name} {job.input}"):
            continue
        if options.new and (job.name, job.input) in page.timings():
            continue
        if options.list:
            print(job.size, job.name, job.input, *job.peers, sep=" | ")
            continue
        try:
            row = row_of(job, options)
        except subprocess.CalledProcessError:
            print(f"FAILED: {job.name} on {job.input}", flush=True)
            failures += 1
            continue
        print(row, flush=True)
        if not options.alone:
            page.record(row, [(job.name, job.input) for job in every_job])
    return bool(failures)


sys.exit(main())
