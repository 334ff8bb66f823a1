"""Takes a folder for new results, so that nothing else writes its own there."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pccsim.config.settings import Config
from pccsim.errors import PccsimError

MARKER = "running"


@contextmanager
def claimed(out: Path) -> Iterator[Path]:
    """The folder must be new or empty. A marker keeps others out until it holds something."""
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


def refuse_inside_inputs(out: Path, configs: Iterable[Config]) -> None:
    """The program would see its own results, and they would change its inputs."""
    inputs = {path for c in configs for w in c.workloads for path in w.inputs.values()}
    for path in filter(out.resolve().is_relative_to, sorted(inputs)):
        raise PccsimError(f"the results' folder {out} lies in --input {path}; give another --out")
