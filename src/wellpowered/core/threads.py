"""The one thread pool. Work is parallel at one level only, with BLAS held to one thread inside it."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import pairwise
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from wellpowered.core.errors import check_count

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

#: Called with (done, total) as long work goes on.
Progress = Callable[[int, int], None]

MOST_THREADS = 1024
THREAD_LIMITS = ("SLURM_CPUS_PER_TASK", "OMP_NUM_THREADS")

#: Just under the most that glibc's allocator adapts to.
REUSED_BYTES = 31 * 2**20

_blas_lock = threading.Lock()
_blas_limit = ExitStack()
_blas_users = 0


def resolve_threads(threads: int | None) -> int:
    """`threads`, or by default the cores that the process, its container and its job may use."""
    if threads is not None:
        return check_count("threads", threads, high=MOST_THREADS)
    # OpenMP takes a number for each level of nesting, as in "4,2".
    stated = (os.environ.get(name, "").partition(",")[0].strip() for name in THREAD_LIMITS)
    limits = [int(text) for text in stated if text.isdecimal() and int(text) > 0]
    if 1 in limits:
        return 1
    from loky import cpu_count  # It knows of affinity and of a container's quota.

    return min([int(cpu_count()), *limits])


def blocks(length: int, size: int) -> list[slice]:
    """Slices of at most `size`. Never derive `size` from the threads if a sum runs across blocks."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def even_blocks(length: int, most: int, multiple: int = 1, *, alone: int | None = None) -> list[slice]:
    """One slice, or an even number of nearly equal ones. Their size is `most` or less, rounded up to a `multiple`.

    A length past `alone` is split even if it would fit in one.
    """
    groups, most_groups = -(-length // multiple), max(-(-most // multiple), 1)
    count = max(-(-groups // most_groups), 2 if alone is not None and length > alone else 0)
    count = min(count + count % 2, groups) if count > 1 else count
    edges = [min(groups * index // max(count, 1) * multiple, length) for index in range(count + 1)]
    return [slice(*pair) for pair in pairwise(edges)]


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which is only found once loaded.

    return ThreadpoolController().select(user_api="blas")


@cache
def _reuse_freed_memory() -> None:
    """glibc hands freed blocks back to the system unless it has seen a larger one freed. Every temporary array then
    costs page faults, which take a third of the time and make threads wait for each other."""
    np.empty(REUSED_BYTES, np.uint8)


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread. Safe to nest and to enter from several threads.

    Hold it for a whole analysis: after any product, BLAS's own threads spin for a while on the cores that ours need.
    """
    global _blas_users
    _reuse_freed_memory()
    with _blas_lock:
        if _blas_users == 0:
            _blas_limit.enter_context(_blas().limit(limits=1))
        _blas_users += 1
    try:
        yield
    finally:
        with _blas_lock:
            _blas_users -= 1
            if _blas_users == 0:
                _blas_limit.close()


def thread_imap(function: Callable[[Item], Outcome], items: Iterable[Item], threads: int | None) -> Iterator[Outcome]:
    """Yield `function(item)` in order, taking only a few items ahead so that memory stays bounded."""
    workers = resolve_threads(threads)
    with serial_blas():
        if workers == 1:
            yield from map(function, items)
            return
        running: deque[Future[Outcome]] = deque()
        turns, is_abandoned = threading.Semaphore(workers), threading.Event()

        def in_turn(item: Item) -> Outcome:
            with turns:
                if is_abandoned.is_set():
                    raise CancelledError
                return function(item)

        try:
            for item in items:
                running.append(_helpers().submit(in_turn, item))
                if len(running) >= 2 * workers:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            is_abandoned.set()
            wait(running)


def thread_map(
    function: Callable[[Item], Outcome], items: Iterable[Item], threads: int | None, progress: Progress | None = None
) -> list[Outcome]:
    """`[function(item) for item in items]` on threads, of which the caller's is one. Only it calls `progress`."""
    work = list(items)
    outcomes: dict[int, Outcome] = {}
    failures: dict[int, Exception] = {}
    waiting, reported = deque(range(len(work))), 0

    def take_items(after_each: Callable[[], None] = lambda: None) -> None:
        while (index := _first_of(waiting)) is not None:
            try:
                outcomes[index] = function(work[index])
            except Exception as error:
                failures[index] = error
                waiting.clear()
            after_each()

    def report() -> None:
        nonlocal reported
        while progress is not None and reported < len(outcomes):
            progress(reported := reported + 1, len(work))

    with serial_blas():
        helping = [_helpers().submit(take_items) for _ in range(min(resolve_threads(threads), len(work)) - 1)]
        try:
            take_items(report)
        finally:
            waiting.clear()
            for each in helping:
                each.result()
    if failures:
        raise failures[min(failures)]  # As one thread would have.
    report()
    return [outcomes[index] for index in range(len(work))]


def _first_of(waiting: deque[int]) -> int | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


@cache
def _helpers() -> ThreadPoolExecutor:
    """Threads start when none is idle, and are kept: a new one takes milliseconds to find a core of its own."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_helpers.cache_clear)
    return ThreadPoolExecutor(MOST_THREADS, "wellpowered")
