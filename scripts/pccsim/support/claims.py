"""Claims a folder for new results, so that two commands never write to the same one."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pccsim.support.errors import PccsimError

MARKER = "running"


@contextmanager
def claimed(out: Path) -> Iterator[Path]:
    """The folder must be new or empty. A marker file keeps others out until the block ends."""
    taken = PccsimError(f"{out} already exists and is not an empty folder; give another --out")
    try:
        out.mkdir(parents=True, exist_ok=True)
        (out / MARKER).touch(exist_ok=False)
    except FileExistsError:
        raise taken from None
    out = out.resolve()
    try:
        if any(path.name != MARKER for path in out.iterdir()):
            raise taken
        yield out
    finally:
        with suppress(OSError):
            (out / MARKER).unlink()


def claim(out: Path) -> Path:
    """Creates the folder, which must hold nothing that could be overwritten."""
    with claimed(out) as folder:
        return folder
