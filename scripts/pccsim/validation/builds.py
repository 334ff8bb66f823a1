"""Compares builds of gem5 on one sampled run: their host time, and what they count."""

from collections.abc import Sequence
from pathlib import Path
from statistics import median

from pccsim.build.gem5 import Gem5
from pccsim.results.run import Run
from pccsim.runs import runner
from pccsim.runs.resolve import resolve
from pccsim.validation import page

# A hand-off would leave the counting to QEMU, which is the same for every build.
_SETTINGS = {
    "cpu": "o3",
    "sample.enabled": True,
    "sample.method": "gem5",
    "gem5.load": "qemu",
    "os.budget": "4%",
}
_MACHINE = "haswell-scaled"
_HEADINGS = ("Build", "Host seconds", "Speed over the first", "Data walks", "Cycles")


def _seconds(turns: Sequence[Run]) -> float:
    return median((turn.host and turn.host.region_seconds) or 0 for turn in turns)


def compare(builds: Sequence[Gem5], graph: str, repeats: int, out: Path) -> str:
    """Returns a section of the benchmark's page. The builds take turns."""
    config = resolve(engine="gem5", machine=_MACHINE, policy="pcc", graph=graph, settings=_SETTINGS)
    runs = [
        runner.carry_out(config, out / str(turn), gem5=build.binary)
        for turn, build in enumerate([*builds] * repeats)
    ]
    turns = [runs[number :: len(builds)] for number in range(len(builds))]
    rows = [
        (
            f"{build.version}, `{build.binary.name}`",
            f"{_seconds(own):.1f}",
            f"{_seconds(turns[0]) / _seconds(own):.2f}",
            f"{own[0].totals.walks:,}",
            f"{own[0].totals.cycles:,}",
        )
        for build, own in zip(builds, turns, strict=True)
    ]
    method = (
        f"Each `--against` adds a build to this table. The run is BFS on `{graph}` under `pcc`, "
        f"with a 4% budget, on `{_MACHINE}`. It is sampled on gem5 alone, so gem5's atomic CPU "
        f"counts the walks and its O3 CPU times the windows. Host time is for the region, and is "
        f"the median of {repeats} turns."
    )
    return page.markdown("Builds of gem5", method, _HEADINGS, rows)
