"""One workload under several policies."""

import csv
import json
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from pccsim import cache, plots, process, runner
from pccsim.config.settings import Config
from pccsim.engines.base import Json
from pccsim.errors import PccsimError

POLICIES = ("base", "thp", "hawkeye", "pcc", "ideal")
FRAGMENTATION = "90%"
_COPIED = ("walks", "promotions", "demotions", "huge_bytes", "cycles", "cycles_without_policy")


def run_all(runs: Sequence[tuple[Config, Path]], gem5: Path | None, jobs: int) -> list[Json]:
    """The results in order. The first failure stops the other runs."""
    with ThreadPoolExecutor(jobs) as pool:
        futures = [pool.submit(runner.run, config, out, gem5=gem5) for config, out in runs]
        try:
            for future in as_completed(futures):
                future.result()
        except BaseException:
            process.cancelled.set()
            pool.shutdown(cancel_futures=True)
            process.cancelled.clear()
            raise
    return [future.result() for future in futures]


def rows(results: Sequence[Json]) -> list[Json]:
    """A figure that needs base or ideal is absent without that run."""
    by_policy = {result["config"]["policy"]: result["metrics"] for result in results}
    base, ideal = by_policy.get("base"), by_policy.get("ideal")
    table = []
    for result, (policy, metrics) in zip(results, by_policy.items(), strict=True):
        row = {"policy": policy, "engine": result["engine"]}
        row.update({name: metrics[name] for name in _COPIED if name in metrics})
        row["policy_instructions"] = metrics["policy_instructions"] + metrics["scan_instructions"]
        if base:
            row["bloat_bytes"] = metrics["resident_bytes"] - base["resident_bytes"]
            if ideal and base["walks"] > ideal["walks"]:
                removable = base["walks"] - ideal["walks"]
                row["removable_walks_removed"] = (base["walks"] - metrics["walks"]) / removable
            if "cycles" in metrics:
                row["speedup"] = base["cycles"] / metrics["cycles"]
            if "cycles_without_policy" in metrics:
                row["speedup_without_policy"] = base["cycles"] / metrics["cycles_without_policy"]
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
    names = [config.policy for config in configs]
    if len(set(names)) < len(names):
        raise PccsimError("a policy is named twice")
    runner.engine_for(configs[0], gem5)
    out = runner.claim(out)
    table = rows(run_all([(config, out / config.policy) for config in configs], gem5, jobs))
    with (out / "compare.csv").open("w", newline="") as stream:
        writer = csv.DictWriter(stream, list({name: None for row in table for name in row}))
        writer.writeheader()
        writer.writerows(table)
    plots.comparison(table, caption(configs[0]), out / "compare.svg")
    summary = {"schema": runner.SCHEMA, "caption": caption(configs[0]), "rows": table}
    cache.write_atomically(out / "compare.json", json.dumps(summary, indent=1) + "\n")
    return table
