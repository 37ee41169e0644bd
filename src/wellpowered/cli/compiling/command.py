"""wellpowered compile."""

from contextlib import ExitStack, suppress
from pathlib import Path
from subprocess import Popen, TimeoutExpired

import wellpowered
from wellpowered.cli.compiling.processes import warming_up
from wellpowered.cli.options import Threads
from wellpowered.cli.terminal import say
from wellpowered.core.errors import WellpoweredError

#: The warm-ups that between them reach every kernel, the longest first, and what each is for.
PARTS = {
    "markers": "marker genes",
    "migration": "cell migration",
    "counts": "counts, differential expression and batches",
    "cycle": "the cell cycle",
    "pseudobulk": "pseudobulk",
}
GLANCE_SECONDS = 0.1
REMEDY = "Set NUMBA_CACHE_DIR to a folder that you can write to, both now and when you run analyses."


def compile_ahead(*, threads: Threads = None) -> None:
    """Compile every analysis now, so that none waits on its first run. For container images and clusters."""
    from wellpowered.core.threads import resolve_threads

    workers, folder = resolve_threads(threads), _cache_folder()
    say(f"Compiling for this kind of processor into {folder}")
    waiting, running = list(PARTS), dict[str, Popen[str]]()
    with ExitStack() as cleanup:
        while waiting or running:
            if waiting and len(running) < workers:
                part = waiting.pop(0)
                running[part] = cleanup.enter_context(warming_up([part]))
                continue
            for part, process in list(running.items()):
                with suppress(TimeoutExpired):
                    lines = process.communicate(timeout=GLANCE_SECONDS)[1].strip().splitlines()
                    if status := running.pop(part).returncode:
                        cause = lines[-1] if lines else f"It ended with status {status}."
                        raise WellpoweredError(f"Compiling for {PARTS[part]} failed. {cause}")
                    say(f"Ready: {PARTS[part]}")


def _cache_folder() -> Path:
    import numba

    from wellpowered.stats.special import exp

    found, asked = exp.stats.cache_path, numba.config.CACHE_DIR  # type: ignore[attr-defined]
    if found is None:
        raise WellpoweredError(f"There is no folder that compiled code can be written to. {REMEDY}")
    if asked and not Path(found).is_relative_to(asked):
        raise WellpoweredError(f"NUMBA_CACHE_DIR is {asked}, which cannot be written to. {REMEDY}")
    package = Path(wellpowered.__file__).parent
    return package if Path(found).is_relative_to(package) and not asked else Path(found).parent
