"""Tries a gem5 build on a few short runs whose right results are known."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pccsim.build.gem5 import Gem5
from pccsim.config.settings import Config
from pccsim.engines.gem5 import SCRIPTS
from pccsim.results.run import Run
from pccsim.runs.resolve import resolve
from pccsim.schema.metrics import Metrics
from pccsim.support import cache, locks
from pccsim.support.errors import PccsimError
from pccsim.support.paths import cache_root

_UPDATES = 20_000
_GUPS = [f"gups:size=4MiB,updates={_UPDATES}"]
_REGIONS = 2
# Small TLBs let the table be small, and so quick to fill and to check.
_MACHINE = "haswell-scaled"
# The L2 TLB reaches a sixteenth of the table.
_WALKS = 15 / 16 * _UPDATES


@dataclass(frozen=True)
class _Step:
    name: str
    source: str
    """The file of ours that is most likely to need a change."""
    policy: str
    settings: dict[str, object]
    holds: Callable[[Metrics], bool] = lambda _: True
    """A run also fails by itself if its program's answer is wrong, or a TLB hit is."""
    command: Sequence[str] = ()


_STEPS = (
    _Step("a boot and a checkpoint", "gem5-ext/python/pcc_system/board.py", "base", {}),
    _Step(
        "walks against the page tables",
        "gem5-ext/walker.cc",
        "base",
        {"cpu": "timing", "gem5.check_hits": True},
        lambda found: abs(found.walks / _WALKS - 1) < 0.05,
    ),
    _Step(
        "a dump and its interrupt",
        "gem5-ext/dump_unit.cc",
        "pcc",
        {"cpu": "timing", "pcc.interval": 10_000, "os.budget": "0MiB"},
        lambda found: min(found.dumps, found.interrupts) > 0,
    ),
    _Step(
        "a promotion",
        "gem5-ext/mmu.cc",
        "pcc",
        {"gem5.check_hits": True, "pcc.interval": 10_000},
        lambda found: found.promotions == _REGIONS and found.walks < _WALKS / 2,
    ),
    _Step(
        "the corrected instructions",
        "gem5-ext/x86/decoder.cc",
        "base",
        {},
        command=["pccsim:corrected"],
    ),
)

CarryOut = Callable[[Config, Path], Run]


def _failure(build: Gem5, step: str, source: str, cause: object) -> PccsimError:
    return PccsimError(
        f"gem5 {build.version} at {build.binary} failed its self-check at the step '{step}', "
        f"for which the file to look at is {source}: {cause}",
        "self-check",
    )


def _take(build: Gem5, step: _Step, carry_out: CarryOut, out: Path) -> None:
    config = resolve(
        engine="gem5",
        machine=_MACHINE,
        policy=step.policy,
        workload=() if step.command else _GUPS,
        command=step.command,
        settings={"machine.memory": "256MiB", **step.settings},
    )
    try:
        metrics = carry_out(config, out).metrics
    except PccsimError as error:
        raise _failure(build, step.name, step.source, f"{error} (see {out})") from None
    if not metrics or not step.holds(metrics):
        raise _failure(build, step.name, step.source, f"the counts in {out}/result.json are wrong")


def run(build: Gem5, carry_out: CarryOut, *, again: bool = False) -> None:
    """Returns at once if this build has passed before, unless `again` is set."""
    try:
        module = build.module()
    except PccsimError as error:
        raise _failure(build, "building the module", "gem5-ext/SConscript", error) from None
    key = cache.digest(build.binary, module, SCRIPTS, Path(__file__))
    # A failure leaves its runs here, for the user to read.
    runs = cache_root() / "self-check-runs" / key

    def take_every_step(_: Path) -> None:
        with locks.locked(runs):
            shutil.rmtree(runs, ignore_errors=True)
            for number, step in enumerate(_STEPS):
                _take(build, step, carry_out, runs / str(number))
            shutil.rmtree(runs)

    if again:
        take_every_step(runs)
    cache.entry("self-check", key, (lambda _: None) if again else take_every_step)
