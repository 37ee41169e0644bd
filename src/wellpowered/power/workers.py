"""Run replicates on threads, processes or any executor, in batches that take a fraction of a second."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from typing import Literal, NamedTuple, Protocol, runtime_checkable

import numpy as np

from wellpowered.core.checks import quiet
from wellpowered.core.errors import check_choice
from wellpowered.core.threads import resolve_threads, serial_blas
from wellpowered.power.experiment import Experiment, Simulated

BATCH_SECONDS = 0.25
PROCESSES_PAY_OFF = 8.0  # seconds of work on one core; a process takes about two to start
#: Work that comes in more rounds than this is a search.
SEARCH_ROUNDS = 2


@runtime_checkable
class DaskClient(Protocol):
    def get_executor(self, *, pure: bool) -> Executor: ...
    def nthreads(self) -> Mapping[str, int]: ...


@runtime_checkable
class Submitter(Protocol):
    """What is used of a `concurrent.futures.Executor`."""

    def submit(self, function: Callable[..., object], /, *arguments: object) -> Future: ...


#: None is threads, and then processes once the work proves long.
ExecutorLike = Literal["threads", "processes"] | Submitter | DaskClient | None


class Outcome(NamedTuple):
    """One replicate, in plain values that JSON can hold."""

    design: str
    replicate: int
    error: str
    columns: dict[str, list[object]]


def _run_batch(experiment: Experiment, design: str, entropy: int, replicates: list[int]) -> tuple[list[Outcome], float]:
    """The outcomes and the seconds taken. A replicate's random stream follows from the seed, its design and number."""
    outcomes, start = [], time.perf_counter()
    with serial_blas(), quiet():
        for replicate in replicates:
            rng = np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=(int(design, 16), replicate)))
            try:
                outcomes.append(Outcome(design, replicate, "", _replicate(experiment, rng)))
            except Exception as error:  # One failed fit must not end the study; it is counted and shown.
                outcomes.append(Outcome(design, replicate, f"{type(error).__name__}: {error}", {}))
    return outcomes, time.perf_counter() - start


def _replicate(experiment: Experiment, rng: np.random.Generator) -> dict[str, list[object]]:
    simulation = experiment.simulate(rng)
    # A plain pair is ruled out first, since checking a protocol can take longer than a quick replicate.
    if type(simulation) is not tuple and isinstance(simulation, Simulated):
        simulation = simulation.data, simulation.truth
    data, truth = simulation
    scores = dict(experiment.score(experiment.fit(data, rng), truth).items())
    columns = np.broadcast_arrays(*(np.array(column, ndmin=1) for column in scores.values()))
    if not columns or columns[0].ndim != 1 or columns[0].size == 0:
        raise ValueError("score must return one or more columns of the same length")
    return {str(name): column.tolist() for name, column in zip(scores, columns, strict=True)}


class Workers(ExitStack[None]):
    def __init__(self, executor: ExecutorLike, threads: int | None) -> None:
        super().__init__()
        self._count = resolve_threads(threads)
        self._client = executor if isinstance(executor, DaskClient) else None
        self._may_switch = executor is None and self._count > 1
        self._seconds: dict[str, float] = {}  # per replicate, by design
        self._spent, self._rounds = 0.0, 0
        self._executor: Submitter
        if self._client is not None:
            self._executor = self._client.get_executor(pure=False)
        elif isinstance(executor, Submitter):
            self._executor = executor
            self._count = max(self._count, getattr(executor, "_max_workers", 1))  # No executor makes its size public.
        elif executor == "processes":
            self._start_processes()
        else:
            check_choice("executor", executor or "threads", ("threads", "processes"))
            pool = self._executor = ThreadPoolExecutor(self._count)
            self.callback(pool.shutdown, cancel_futures=True)

    def _start_processes(self) -> None:
        # Unlike the standard library's, these need no `__main__` guard, and take classes defined in a notebook.
        from loky import ProcessPoolExecutor

        executor = self._executor = ProcessPoolExecutor(self._count, timeout=60, initializer=_serve_parent)
        self.callback(executor.shutdown, kill_workers=True)

    def _consider_processes(self, experiment: Experiment, seconds_left: float) -> None:
        if self._rounds > SEARCH_ROUNDS:  # A search asks for little at a time, and has several times its start to go.
            seconds_left += 3 * self._spent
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
        self._rounds += 1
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
                    batch, rest = replicates[:size], replicates[size:]
                    if rest:
                        queue.appendleft((design, rest))
                    running.add(self._executor.submit(_run_batch, experiments[design], design, entropy, batch))
                    left -= len(batch)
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

    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, args=[os.getppid()], daemon=True).start()
