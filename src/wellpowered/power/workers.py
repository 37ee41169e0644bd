"""Run replicates on threads, processes or any executor, in batches that take a fraction of a second."""

import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from typing import Any, Self

from wellpowered.core.errors import check_choice
from wellpowered.core.threads import resolve_threads
from wellpowered.power.experiment import Experiment, Outcome, run_replicates

BATCH_SECONDS = 0.25
PROCESSES_PAY_OFF = 8.0  # seconds of work on one core; a process takes about two to start


def _timed(*arguments: Any) -> tuple[list[Outcome], float]:
    start = time.perf_counter()
    return run_replicates(*arguments), time.perf_counter() - start


class Workers:
    """`executor` is None (threads, then processes once the work proves long), "threads", "processes",
    a `concurrent.futures.Executor` or a Dask client."""

    def __init__(self, executor: Any, threads: int | None) -> None:
        self._count = resolve_threads(threads)
        self._client = executor if hasattr(executor, "get_executor") else None
        self._may_switch = executor is None and self._count > 1
        self._owned = ExitStack()
        self._seconds: dict[str, float] = {}  # per replicate, by design
        self._spent = 0.0
        self._executor: Executor
        if self._client is not None:
            self._executor = self._client.get_executor(pure=False)
        elif hasattr(executor, "submit"):
            self._executor = executor
            self._count = max(self._count, getattr(executor, "_max_workers", 1))
        elif executor == "processes":
            self._start_processes()
        else:
            check_choice("executor", executor or "threads", ("threads", "processes"))
            self._executor = ThreadPoolExecutor(self._count)
            self._owned.callback(self._executor.shutdown, cancel_futures=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._owned.close()

    def _start_processes(self) -> None:
        # Unlike the standard library's, these need no `__main__` guard, and take classes defined in a notebook.
        from loky import ProcessPoolExecutor

        executor = self._executor = ProcessPoolExecutor(self._count, timeout=60, initializer=_serve_parent)
        self._owned.callback(executor.shutdown, kill_workers=True)

    def _consider_processes(self, experiment: Experiment, seconds_left: float) -> None:
        if self._may_switch and self._spent + seconds_left > PROCESSES_PAY_OFF and seconds_left > PROCESSES_PAY_OFF / 4:
            import cloudpickle

            self._may_switch = False
            try:
                cloudpickle.dumps(experiment)
            except Exception:  # It holds something, such as a lock, that cannot leave this process.
                return
            self._start_processes()

    def _slots(self) -> int:
        """Twice the workers, so that none waits for its next batch. A cluster may grow as it runs."""
        return 2 * (self._count if self._client is None else max(sum(self._client.nthreads().values()), 1))

    def run(
        self, experiments: Mapping[str, Experiment], wanted: Mapping[str, Sequence[int]], entropy: int
    ) -> Iterator[list[Outcome]]:
        """Yield the outcomes of the `wanted` replicates of each design, a batch at a time, as they finish."""
        queue = deque((design, list(replicates)) for design, replicates in wanted.items() if replicates)
        left = sum(len(replicates) for _, replicates in queue)
        running: set[Future[tuple[list[Outcome], float]]] = set()
        try:
            while queue or running:
                slots = self._slots()
                while queue and len(running) < slots:
                    design, replicates = queue.popleft()
                    fitting = BATCH_SECONDS / self._seconds.get(design, BATCH_SECONDS)
                    size = max(min(int(fitting), left // slots, 1000), 1)
                    if size < len(replicates):
                        queue.appendleft((design, replicates[size:]))
                    running.add(self._executor.submit(_timed, experiments[design], design, entropy, replicates[:size]))
                    left -= len(replicates[:size])
                finished, running = wait(running, timeout=1, return_when=FIRST_COMPLETED)
                for future in finished:
                    outcomes, seconds = future.result()
                    design = outcomes[0].design
                    if outcomes[0].replicate >= slots:
                        self._spent += seconds  # The first few replicates may have been compiling.
                        self._consider_processes(experiments[design], left * seconds / len(outcomes))
                    self._seconds[design] = max(seconds / len(outcomes), 1e-6)
                    yield outcomes
        finally:
            for future in running:
                future.cancel()


def _serve_parent() -> None:
    """Leave Ctrl-C to the parent, and end when it has been killed."""
    import os
    import signal
    import threading

    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, args=[os.getppid()], daemon=True).start()
