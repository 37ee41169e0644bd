"""Progress on standard error: a bar in a terminal, an occasional line in a log, nothing for quick work."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

QUIET_SECONDS = 1.0
LOG_SECONDS = 10.0


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a `progress` callback for an analysis."""
    in_terminal = sys.stderr.isatty()
    shown = started = time.monotonic()
    first: tuple[float, int] | None = None

    def update(done: int, total: int) -> None:
        nonlocal shown, first
        now = time.monotonic()
        if first is None or done < first[1]:  # The rate leaves out compiling, and work that was resumed.
            first = now, done
        if now - started < QUIET_SECONDS or now - shown < (0.1 if in_terminal else LOG_SECONDS) or done == first[1]:
            return
        shown = now
        left = timedelta(seconds=round((now - first[0]) * max(total - done, 0) / (done - first[1])))
        text = f"{description}: {done:,} of {total:,}, {left} left"
        sys.stderr.write(f"\r[{'#' * (20 * done // max(total, done)):20}] {text}\033[K" if in_terminal else text + "\n")
        sys.stderr.flush()

    try:
        yield update
    finally:
        if in_terminal and shown > started:
            sys.stderr.write("\r\033[K")
