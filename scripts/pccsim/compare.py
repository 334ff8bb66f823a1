"""One workload under several policies."""

import csv
import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from pccsim import cache, plots, policies, process, runner
from pccsim.config.settings import Config
from pccsim.engines.base import Json
from pccsim.errors import PccsimError
from pccsim.handoff.estimate import speedup_margin

POLICIES = ("base", "thp", "hawkeye", "pcc", "ideal")
FRAGMENTATION = "90%"
_COPIED = ("walks", "promotions", "demotions", "huge_bytes", "cycles", "cycles_without_policy")


def run_all(runs: Sequence[tuple[Config, Path]], gem5: Path | None, jobs: int) -> list[Json]:
    """The results in order. The first failure stops the other runs."""
    return process.in_parallel([partial(runner.run, *run, gem5=gem5) for run in runs], jobs)


def against(result: Json, base: Json | None, ideal: Json | None) -> Json:
    """The figures that need base or ideal. Each is absent without that run."""
    if not base:
        return {}
    metrics, plain = result["metrics"], base["metrics"]
    row = {"bloat_bytes": metrics["resident_bytes"] - plain["resident_bytes"]}
    if ideal and (removable := plain["walks"] - ideal["metrics"]["walks"]) > 0:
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


def compare(configs: Sequence[Config], out: Path, gem5: Path | None, jobs: int) -> list[Json]:
    """Runs each in a folder of `out`, and writes compare.json, .csv and .svg there."""
    names = [policies.label(config.policy) for config in configs]
    if len(set(names)) < len(names):
        raise PccsimError("a policy is named twice")
    runner.engine_for(configs[0], gem5)
    out = runner.claim(out)
    table = rows(run_all([(c, out / n) for c, n in zip(configs, names, strict=True)], gem5, jobs))
    with (out / "compare.csv").open("w", newline="") as stream:
        writer = csv.DictWriter(stream, list({name: None for row in table for name in row}))
        writer.writeheader()
        writer.writerows(table)
    plots.comparison(table, caption(configs[0]), out / "compare.svg")
    summary = {"schema": runner.SCHEMA, "caption": caption(configs[0]), "rows": table}
    cache.write_atomically(out / "compare.json", json.dumps(summary, indent=1) + "\n")
    return table
