"""Writing that never leaves half a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from wellpowered.core.errors import WellpoweredError


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """A file to write, which replaces `path` once it is whole."""
    path = Path(path)
    try:
        with TemporaryDirectory(dir=path.parent, prefix=".saving-") as folder:
            yield Path(folder, "draft")
            Path(folder, "draft").replace(path)
    except OSError as error:
        raise WellpoweredError(
            f"Cannot write {path}: {error.strerror or error}. Check the folder and its free space."
        ) from error
