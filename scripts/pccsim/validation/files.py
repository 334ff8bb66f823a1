"""The benchmark's rows for what large inputs and outputs cost the host."""

import resource
import shutil
import time
from collections.abc import Sequence
from pathlib import Path

from pccsim.inputs.attachments import Attachments
from pccsim.results.run import Run
from pccsim.runs import runner
from pccsim.runs.resolve import resolve
from pccsim.support.units import KIB, MIB
from pccsim.validation import page

METHOD = (
    "The last two rows time a whole run of `ls -f` on QEMU, and add up the peak memory of pccsim "
    "and QEMU for `dd` of 1GiB, less that for 1MiB."
)


def _run(command: Sequence[str], inputs: Sequence[str], out: Path) -> Run:
    config = resolve(policy="base", command=command, attachments=Attachments(inputs))
    result = runner.carry_out(config, out)
    shutil.rmtree(out)
    return result


def output_row(out: Path) -> page.Row:
    """Call this first, before anything else has raised this process's peak memory."""
    peaks = []
    for count in (1, 1024):
        result = _run(["dd", "if=/dev/zero", "bs=1M", f"count={count}"], [], out / "output")
        own = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * KIB
        peaks.append(own + ((result.host and result.host.peak_bytes) or 0))
    added = (peaks[1] - peaks[0]) // MIB
    return page.at_most("Memory that 1GiB of standard output adds, MiB", added, 100, "{}")


def listing_row(out: Path) -> page.Row:
    (folder := out / "many").mkdir()
    seconds = []
    for count in (10_000, 100_000):
        for number in range(count):
            (folder / str(number)).touch()
        begun = time.monotonic()
        _run(["ls", "-f", str(folder)], [str(folder)], out / "listing")
        seconds.append(time.monotonic() - begun)
    shutil.rmtree(folder)
    figure = f"Listing 100,000 input files over 10,000 ({seconds[1]:.1f} s, {seconds[0]:.1f} s)"
    return page.at_most(figure, seconds[1] / seconds[0], 12, "{:.1f}")
