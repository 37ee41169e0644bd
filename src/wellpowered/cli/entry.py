"""The entry point: it adds the commands that run other commands, and turns errors into an exit status."""

import atexit
import gc
import signal
import sys
from collections.abc import Sequence

from cyclopts import CycloptsError

from wellpowered.cli.app import app, dispatch
from wellpowered.cli.compiling.command import compile_ahead
from wellpowered.cli.demo import demo
from wellpowered.cli.rerun import rerun
from wellpowered.cli.terminal import Stopped, say, stoppable
from wellpowered.core.errors import WellpoweredError

app.command(demo)
app.command(rerun)
app.command(compile_ahead, name="compile")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status: 1 if a rerun differs, 2 for bad input, 128 + a signal's number."""
    if arguments is None:
        # Imports make many objects that live to the end, and searching them for garbage takes a tenth of a small job.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    try:
        with stoppable():
            return dispatch(sys.argv[1:] if arguments is None else arguments)
    except CycloptsError:  # Cyclopts has printed it.
        return 2
    except (WellpoweredError, OSError) as error:
        say(f"Error: {error}", sys.stderr)
        return 2
    except MemoryError:
        say("Error: out of memory. Use fewer threads, a smaller input or a larger machine.", sys.stderr)
        return 2
    except KeyboardInterrupt as stop:
        say("Interrupted. Earlier results are untouched.", sys.stderr)
        return 128 + (stop.number if isinstance(stop, Stopped) else signal.SIGINT)
