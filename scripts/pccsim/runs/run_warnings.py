"""Says when a result's numbers are not what they seem. Each warning has a kind and a message."""

import signal
from collections.abc import Iterator, Sequence
from pathlib import Path

from pccsim.config import policies
from pccsim.config.settings import Config
from pccsim.engines.base import Json
from pccsim.guest.job import THP
from pccsim.guest.report import Snapshot, Status
from pccsim.runs import effects
from pccsim.support.units import HUGE_PAGE, KIB

NOISE_WALKS = 1000
"""Starting a process makes about so many, under any policy."""
_NOTABLE_SHARE = 0.1
_BEYOND_IDEAL = 0.01
_MEMORY = {
    "file": "mapped files (inputs, code and libraries)",
    "partial": "mappings, or ends of mappings, that cover no whole aligned 2MB region",
    "opted_out": "memory for which the program turned huge pages off",
    "private": "private memory that glibc's malloc did not take from the pool",
    "shared": "shared memory",
}


def _warning(kind: str, message: str, **more: str) -> Json:
    return {"kind": kind, "message": message, **more}


def _about_memory(config: Config, metrics: Json, census: dict[str, int]) -> Iterator[Json]:
    policy, sampled = policies.find(config.policy), sum(census.values())
    if not sampled or not (policy.driver or policy.eager or policy.hugetlb):
        return
    small = metrics["walks"] - metrics["walks_2m"] - metrics["walks_1g"]
    walks = {kind: small * count / sampled for kind, count in census.items()}
    if walks["opted_out"] >= NOISE_WALKS:
        yield _warning(
            "opted-out",
            "The program turned huge pages off, with madvise or prctl. Every policy but ideal "
            "obeys that. Some programs do it only when Linux's huge faults are on, as under thp.",
        )
    beyond = ["file", "partial", "opted_out"]
    beyond += ["private", "shared"] * policy.hugetlb
    lost = sum(walks[kind] for kind in beyond)
    if lost > max(_NOTABLE_SHARE * metrics["walks"], NOISE_WALKS):
        shares = {kind: walks[kind] / metrics["walks"] for kind in beyond}
        parts = [
            f"{share:.0%} on {_MEMORY[kind]}" for kind, share in shares.items() if share > 0.01
        ]
        yield _warning(
            "unpromotable",
            f"Of the {metrics['walks']:,} walks left, some are on memory that the policy cannot "
            f"promote: about {', and '.join(parts)}.",
        )


def _about_policy(config: Config, metrics: Json) -> Iterator[Json]:
    if policies.find(config.policy).driver and not metrics["rounds"]:
        yield _warning(
            "no-round",
            f"The region ended, after {metrics['accesses']:,} accesses, before the policy's first "
            f"round. Lower pcc.interval from {config.pcc.interval:,}.",
        )
    if metrics.get("budget_bytes", HUGE_PAGE) < HUGE_PAGE and config.os.budget not in ("0", "0%"):
        yield _warning(
            "small-budget",
            f"The budget of {config.os.budget} comes to {metrics['budget_bytes'] // KIB:,}KiB, "
            "which is under one huge page, so nothing could be promoted.",
        )


def _about_processes(config: Config, out: Path) -> Iterator[Json]:
    end = Snapshot(out, "end")
    for number in sorted({workload["crash"] for workload in end.workloads()} - {0}):
        advice = " The guest's CPU is plain x86-64." * (number == signal.SIGILL)
        yield _warning(
            "process-failed",
            f"One of the program's processes was killed ({signal.strsignal(number)}), so it may "
            f"have done less than its whole work.{advice}",
        )
    for code in sorted(set(Status.read(out).orphans)):
        yield _warning(
            "process-failed",
            f"A process that the program left running exited with status {code}; see stderr.txt.",
        )
    expected = "[always]" if policies.find(config.policy).huge_faults(config) else "[never]"
    if expected not in end.files[THP + "enabled"]:
        yield _warning(
            "kernel-setting", f"The program changed {THP}enabled, which the policy had set."
        )


def of_run(config: Config, metrics: Json, region: Json, out: Path) -> list[Json]:
    return [
        *_about_processes(config, out),
        *_about_policy(config, metrics),
        *_about_memory(config, metrics, dict(region["census"])),
        *(
            _warning("unused-setting", f"{name} had no effect: {why}.", setting=name)
            for name, why in effects.unused(config).items()
        ),
    ]


def against_ideal(result: Json, base: Json | None, ideal: Json | None) -> list[Json]:
    """Ideal is meant as a bound. Without base, the tolerance is taken from ideal's own walks."""
    if not ideal:
        return []
    ours, bound = result["metrics"], ideal["metrics"]
    tolerance = max(_BEYOND_IDEAL * (base or ideal)["metrics"]["walks"], NOISE_WALKS)
    found = []
    if (fewer := bound["walks"] - ours["walks"]) > tolerance:
        found.append(f"made {fewer:,} fewer walks")
    if "cycles" in ours and "cycles" in bound:
        unsure = sum(r.get("sampling", {}).get("cycles_ci95", 0) for r in (result, ideal))
        if (fewer := bound["cycles"] - ours["cycles"]) > _BEYOND_IDEAL * bound["cycles"] + unsure:
            found.append(f"took {fewer / bound['cycles']:.1%} fewer cycles")
    message = (
        f"It {' and '.join(found)} than ideal, so ideal is no bound here. Ideal has only 2MB "
        "pages, and pays to clear all of each one."
    )
    return [_warning("beat-ideal", message)] if found else []


def gather(runs: Sequence[tuple[str, Config, Sequence[Json]]]) -> list[str]:
    """A line for each warning of these named runs, but for settings that one of them used."""
    used: set[str] = set()
    if any("setting" in warning for _, _, warnings in runs for warning in warnings):
        for _, config, warnings in runs:
            used |= set(effects.given(config)) - {w.get("setting") for w in warnings}
    names: dict[str, list[str]] = {}
    for name, _, warnings in runs:
        for warning in warnings:
            if warning.get("setting") not in used:
                names.setdefault(warning["message"], []).append(name)
    return [f"{', '.join(dict.fromkeys(each))}: {message}" for message, each in names.items()]
