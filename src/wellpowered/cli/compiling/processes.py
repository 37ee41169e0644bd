"""Warm-ups in other processes. They hand their machine code over through the cache on disk."""

import logging
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from wellpowered.cli.terminal import say

#: These warm-ups run beside a first analysis, by command or else by its group, in the order that it needs them.
BESIDE = {
    "counts": ("zeros", "leverages"),
    "de": ("scoring", "leverages"),
    "power": ("scoring", "leverages"),
    "batch": ("scoring", "leverages"),
    "batch correct": ("quantiles",),
    "batch compare": ("scoring", "leverages", "quantiles"),
    "markers": ("ranked_rows",),
    "migration fit": ("diagnostics",),
}
#: They start with the first kernel that shows them to be needed, which for most is that of a model of counts.
FIRST_OF_COUNTS = "wellpowered.counts.glm."
FIRST_OF_OTHERS = {"markers": "wellpowered.", "migration": "wellpowered.migration."}


@contextmanager
def warming_up(names: Iterable[str]) -> Iterator["subprocess.Popen[str]"]:
    """A process that runs those warm-ups, and is stopped on leaving if it has not finished."""
    words = [sys.executable, "-P", "-m", "wellpowered.cli.compiling.warm_ups", *names]
    nowhere = subprocess.DEVNULL
    with subprocess.Popen(words, stdin=nowhere, stdout=nowhere, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def attend_compiling(command: str, threads: int) -> Iterator[None]:
    """If the command starts to compile, say so, and let a second core take some of the work."""
    group = command.partition(" ")[0]
    names, first = BESIDE.get(command) or BESIDE.get(group, ()), FIRST_OF_OTHERS.get(group, FIRST_OF_COUNTS)

    class Attendant(logging.Handler):
        has_spoken, may_share = False, bool(names) and threads > 1

        def emit(self, record: logging.LogRecord) -> None:
            from wellpowered.core.kernel_cache import UNSAVED

            if not self.has_spoken:
                self.has_spoken = True
                say("Compiling for this machine; later runs reuse it.", sys.stderr)
            if self.may_share and not UNSAVED and first in record.getMessage():
                self.may_share = False
                with suppress(OSError):  # Where no process can be started, this one compiles it all.
                    cleanup.enter_context(warming_up(names))

    logger, handler = logging.getLogger("wellpowered.compile"), Attendant()
    logger.setLevel(logging.INFO)
    with ExitStack() as cleanup:
        logger.addHandler(handler)
        try:
            yield
        finally:
            logger.removeHandler(handler)
