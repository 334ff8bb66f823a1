"""Runs one workload under several policies, and writes their table and plot."""

import csv
import json
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

from pccsim.config import policies
from pccsim.config.settings import Config
from pccsim.runs import fitting, plots, results, run_warnings, runner
from pccsim.runs.derived import derive
from pccsim.schema.metrics import Row
from pccsim.schema.result import SCHEMA, Run
from pccsim.support import cache, claims, eviction, process
from pccsim.support.errors import PccsimError
from pccsim.support.units import format_size

POLICIES = ("base", "thp", "hawkeye", "pcc", "ideal")
FRAGMENTATION = "90%"
# Those of compare.csv, after the policy and the engine.
_COLUMNS = """walks promotions demotions huge_bytes cycles cycles_without_policy policy_instructions
bloat_bytes peak_bloat_bytes removable_walks_removed speedup speedup_ci95 speedup_without_policy
cycles_ci95 peak_huge_bytes mean_huge_bytes scan_instructions kernel_instructions
kernel_string_accesses policy_string_accesses"""


def run_all(runs: Sequence[tuple[Config, Path]], gem5: Path | None, jobs: int) -> list[Run]:
    """Returns the results in order. The first failure stops the other runs."""
    return process.in_parallel([partial(runner.carry_out, *run, gem5=gem5) for run in runs], jobs)


def rows(runs: Sequence[Run]) -> list[Row]:
    by_policy = {policies.label(run.config.policy): run for run in runs}
    table = []
    for policy, run in by_policy.items():
        derived = derive(run, by_policy.get("base"), by_policy.get("ideal"))
        figures = run.totals.model_dump() | derived.model_dump()
        # In this table alone, the column includes the scans.
        figures["policy_instructions"] += run.totals.scan_instructions
        shown = {name: figures[name] for name in _COLUMNS.split() if name in figures}
        table.append({"policy": policy, "engine": run.engine, **shown})
    return table


def caption(config: Config) -> str:
    names = []
    for workload in config.workloads:
        graph = workload.parameters.get("graph")
        name = Path(workload.command[0]).name if workload.command else workload.name
        names.append(f"{name} on {Path(str(graph)).name}" if graph else name)
    engine = "QEMU" if config.engine == "qemu" else f"gem5, {config.cpu} CPU"
    parts = [" + ".join(names), config.machine.name, engine]
    parts += ["sampled"] if config.sample.enabled else []
    parts += [f"budget {config.os.budget}"] if config.os.budget else []
    parts += [f"fragmentation {config.os.fragmentation}"] if config.os.fragmentation else []
    parts += [f"{config.os.fragmenter} fragmenter"] if config.os.fragmenter != "pin" else []
    parts += ["Illuminator"] if config.os.allocator == "illuminator" else []
    parts += ["Prudence"] if config.os.prudence else []
    parts += ["modelled host"] if config.vm.enabled else []
    return ", ".join(parts)


def setup(config: Config) -> str:
    """A second line under the caption, with the settings that compare may have chosen itself."""
    cores = f"{config.machine.cores} core{'s' * (config.machine.cores > 1)}"
    unit = "accesses" if config.pcc.clock == "accesses" else "ns"
    memory = format_size(config.machine.memory or 0)
    return f"{cores}, {memory} of memory, a PCC dump every {config.pcc.interval:,} {unit}"


def _warnings(runs: dict[str, Run], out: Path) -> list[str]:
    """Adds to each result.json the warnings that need the other runs, and gathers them all."""
    for name, run in runs.items():
        if more := run_warnings.against_ideal(run, runs.get("base"), runs.get("ideal")):
            run.warnings += more
            results.save(run, out / name)
    return run_warnings.gather([(name, run.config, run.warnings) for name, run in runs.items()])


def _write(config: Config, table: list[Row], warnings: list[str], out: Path) -> None:
    with (out / "compare.csv").open("w", newline="") as stream:
        writer = csv.DictWriter(stream, list({name: None for row in table for name in row}))
        writer.writeheader()
        writer.writerows(table)
    plots.comparison(table, caption(config), out / "compare.svg")
    summary = {"schema": SCHEMA, "caption": caption(config), "setup": setup(config)}
    summary |= {"rows": table, "warnings": warnings}
    cache.write_atomically(out / "compare.json", json.dumps(summary, indent=1) + "\n")


def compare(
    configs: Sequence[Config], out: Path, gem5: Path | None, jobs: int, fit: Collection[str] = ()
) -> list[Row]:
    """Runs each in a folder of `out`, and writes compare.json, .csv and .svg there."""
    names = [policies.label(config.policy) for config in configs]
    if len(set(names)) < len(names):
        raise PccsimError("a policy is named twice")
    engine = runner.engine_for(configs[0], gem5)
    runner.refuse_inside_inputs(out, configs)
    with claims.claimed(out) as out:
        with eviction.leasing():
            configs = fitting.fit(configs, fit, engine, out)
        runs = run_all([(c, out / n) for c, n in zip(configs, names, strict=True)], gem5, jobs)
        table = rows(runs)
        _write(configs[0], table, _warnings(dict(zip(names, runs, strict=True)), out), out)
    return table
