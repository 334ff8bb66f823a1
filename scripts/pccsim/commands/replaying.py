"""The command that replays a run on the host."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from pccsim.replay.experiment import Replay


def _lines(found: "Replay") -> Iterator[str]:
    def both(name: str, style: str) -> str:
        base, replayed = (median(t[name] for t in arm) for arm in (found.base, found.replayed))
        return f"{base:{style}} with 4KB pages, and {replayed:{style}} with the promotions"

    timed = median(each["promotions"] for each in found.replayed)
    confirmed = f"{found.confirmed} of {found.promotions} confirmed in smaps"
    yield f"Promotions: {confirmed}, and {timed:.0f} made in the median timed trial"
    if found.paced_by == "seconds":
        yield "They were paced by time, since this host offers no counter of instructions."
    yield f"Median seconds: {both('seconds', '.3f')}"
    for name in ("tlb_load_misses", "tlb_store_misses"):
        if name in found.base[0]:
            yield f"Median {name.replace('_', ' ')}: {both(name, ',.0f')}"
    low, high = found.interval
    interval = f"95% interval {low:.3f} to {high:.3f}, from {len(found.base)} pairs"
    if found.speedup:
        yield f"Measured speedup: {found.speedup:.3f} ({interval})"
    else:
        yield f"This host is too noisy to tell whether they help ({interval}). Try more --repeats."
    if found.simulated_speedup:
        yield f"Simulated speedup: {found.simulated_speedup:.3f}"
    else:
        yield "There is no simulated speedup: that needs gem5's cycles, and a base run beside it."
    if found.virtual_machine:
        yield "This host is a virtual machine, so its own host may split the huge pages."


def replay(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder.")],
    repeats: Annotated[int, typer.Option(min=3, max=1000, help="Pairs of timed trials.")] = 10,
) -> None:
    """Run a result's program on this computer, with and without its promotions."""
    from pccsim.replay import experiment

    print(*_lines(experiment.replay(folder, repeats)), sep="\n")
    print(f"Everything is in {folder / 'replay.json'}")
