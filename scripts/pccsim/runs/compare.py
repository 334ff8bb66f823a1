"""One workload under several policies."""

import csv
import json
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

from pccsim.config import policies
from pccsim.config.settings import Config
from pccsim.engines.base import Json
from pccsim.runs import fitting, plots, run_warnings, runner
from pccsim.sampling.estimate import speedup_margin
from pccsim.support import cache, claims, eviction, process
from pccsim.support.errors import PccsimError
from pccsim.support.units import format_size

POLICIES = ("base", "thp", "hawkeye", "pcc", "ideal")
FRAGMENTATION = "90%"
_COPIED = ("walks", "promotions", "demotions", "huge_bytes", "cycles", "cycles_without_policy")
_ALSO_COPIED = ("peak_huge_bytes", "mean_huge_bytes", "scan_instructions", "kernel_instructions")
# If ideal removes a smaller share of base's walks than this, a share of that is noise.
_LEAST_REMOVABLE = 0.05


def run_all(runs: Sequence[tuple[Config, Path]], gem5: Path | None, jobs: int) -> list[Json]:
    """The results in order. The first failure stops the other runs."""
    return process.in_parallel([partial(runner.run, *run, gem5=gem5) for run in runs], jobs)


def against(result: Json, base: Json | None, ideal: Json | None) -> Json:
    """The figures that need base or ideal. Each is absent without that run."""
    if not base:
        return {}
    metrics, plain = result["metrics"], base["metrics"]
    row = {"bloat_bytes": metrics["resident_bytes"] - plain["resident_bytes"]}
    if all("peak_resident_bytes" in each for each in (metrics, plain)):
        row["peak_bloat_bytes"] = metrics["peak_resident_bytes"] - plain["peak_resident_bytes"]
    removable = plain["walks"] - ideal["metrics"]["walks"] if ideal else 0
    if removable >= max(_LEAST_REMOVABLE * plain["walks"], run_warnings.NOISE_WALKS):
        row["removable_walks_removed"] = (plain["walks"] - metrics["walks"]) / removable
    if "cycles" in metrics:
        row["speedup"] = plain["cycles"] / metrics["cycles"]
        if (margin := speedup_margin(base, result)) is not None:
            row["speedup_ci95"] = margin
    if "cycles_without_policy" in metrics:
        row["speedup_without_policy"] = plain["cycles"] / metrics["cycles_without_policy"]
    return row


def rows(results: Sequence[Json]) -> list[Json]:
    by_policy = {policies.label(result["config"]["policy"]): result for result in results}
    table = []
    for policy, result in by_policy.items():
        metrics, row = result["metrics"], {"policy": policy, "engine": result["engine"]}
        row.update({name: metrics[name] for name in _COPIED if name in metrics})
        row["policy_instructions"] = metrics["policy_instructions"] + metrics["scan_instructions"]
        row.update(against(result, by_policy.get("base"), by_policy.get("ideal")))
        if "sampling" in result:
            row["cycles_ci95"] = result["sampling"]["cycles_ci95"]
        row.update({name: metrics[name] for name in _ALSO_COPIED if name in metrics})
        table.append(row)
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
    return ", ".join(parts)


def setup(config: Config) -> str:
    """What every policy was given, beyond the caption."""
    cores = f"{config.machine.cores} core{'s' * (config.machine.cores > 1)}"
    unit = "accesses" if config.pcc.clock == "accesses" else "ns"
    memory = format_size(config.machine.memory or 0)
    return f"{cores}, {memory} of memory, a PCC dump every {config.pcc.interval:,} {unit}"


def _warnings(results: Sequence[Json], folders: Sequence[Path]) -> list[str]:
    """Adds to each result.json the warnings that need the other runs, and gathers them all."""
    by_name = {folder.name: result for folder, result in zip(folders, results, strict=True)}
    for folder, result in zip(folders, results, strict=True):
        if more := run_warnings.against_ideal(result, by_name.get("base"), by_name.get("ideal")):
            result["warnings"] += more
            runner.save(result, folder)
    return run_warnings.gather(
        [(name, Config.model_validate(r["config"]), r["warnings"]) for name, r in by_name.items()]
    )


def _write(summary: Json, out: Path) -> None:
    table = summary["rows"]
    with (out / "compare.csv").open("w", newline="") as stream:
        writer = csv.DictWriter(stream, list({name: None for row in table for name in row}))
        writer.writeheader()
        writer.writerows(table)
    plots.comparison(table, summary["caption"], out / "compare.svg")
    cache.write_atomically(out / "compare.json", json.dumps(summary, indent=1) + "\n")


def compare(
    configs: Sequence[Config], out: Path, gem5: Path | None, jobs: int, fit: Collection[str] = ()
) -> list[Json]:
    """Runs each in a folder of `out`, and writes compare.json, .csv and .svg there."""
    names = [policies.label(config.policy) for config in configs]
    if len(set(names)) < len(names):
        raise PccsimError("a policy is named twice")
    engine = runner.engine_for(configs[0], gem5)
    runner.refuse_inside_inputs(out, configs)
    with claims.claimed(out) as out:
        with eviction.leasing():
            configs = fitting.fit(configs, fit, engine, out)
        folders = [out / name for name in names]
        results = run_all(list(zip(configs, folders, strict=True)), gem5, jobs)
        summary: Json = {
            "schema": runner.SCHEMA,
            "caption": caption(configs[0]),
            "setup": setup(configs[0]),
            "rows": rows(results),
            "warnings": _warnings(results, folders),
        }
        _write(summary, out)
    return list(summary["rows"])
