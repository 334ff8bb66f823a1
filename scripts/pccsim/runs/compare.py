"""Runs one workload under several policies, and writes their table and plot."""

import json
import shutil
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import Path

from pccsim import features
from pccsim.config import policies
from pccsim.config.changes import changed
from pccsim.config.settings import Config
from pccsim.engines import forecast
from pccsim.engines.base import Engine
from pccsim.features import Setup
from pccsim.jobs import job
from pccsim.results.files import Result, save
from pccsim.results.run import SCHEMA, Run
from pccsim.runs import (
    effects,
    fitting,
    pairing,
    plots,
    run_warnings,
    runner,
    spreadsheets,
)
from pccsim.runs.baseline import StandIn
from pccsim.runs.derived import derive
from pccsim.schema.metrics import Row
from pccsim.support import cache, claims, eviction, process
from pccsim.support.errors import PccsimError
from pccsim.support.units import MILLION, format_size, parts_per_million

POLICIES = ("base", "thp", "hawkeye", "pcc", "ideal")
FRAGMENTATION = "90%"
# Those of compare.csv. The ones that no run has are left out.
_COLUMNS = """policy engine walks promotions demotions huge_bytes cycles cycles_without_policy
policy_instructions bloat_bytes peak_bloat_bytes removable_walks_removed speedup speedup_ci95
speedup_without_policy cycles_ci95 peak_huge_bytes mean_huge_bytes scan_instructions
kernel_instructions kernel_string_accesses policy_string_accesses status error translation_cycles
requests_per_second median_request_cycles p99_request_cycles longest_request_cycles"""
_TABLE = "compare.csv"


class PoliciesFailedError(PccsimError):
    """Some policies failed. The comparison's files are written, and hold the others' rows."""

    def __init__(self, table: list[Row]) -> None:
        failed = [row for row in table if row["status"] != "ok"]
        names: dict[str, list[str]] = {}
        for row in failed:
            names.setdefault(row["error"], []).append(row["policy"])
        lines = (f"{', '.join(each)} failed: {error}" for error, each in names.items())
        super().__init__("\n".join(lines), failed[0]["status"])
        self.rows = table


class _OutgrownError(Exception):
    """Its argument is the policy that needs a larger machine."""


def settings_for(
    policy: str, all_policies: Collection[str], given: Mapping[str, object]
) -> dict[str, object]:
    """One policy's share of the command's settings.

    With no limit on huge pages most policies would be alike, so the command sets one.
    """
    policies.check_spelling(all_policies, given, features.Config)
    settings = policies.without_others(policy, all_policies, given)
    is_limited = "os.budget" in given or "os.fragmentation" in given
    if not is_limited and policies.find(policy).obeys("os.fragmentation"):
        settings["os.fragmentation"] = FRAGMENTATION
    return settings


def run_all(runs: Sequence[tuple[Config, Path]], gem5: Path | None, jobs: int) -> list[Run]:
    """Returns the results in order. The first failure stops the other runs."""
    return process.in_parallel([partial(runner.carry_out, *run, gem5=gem5) for run in runs], jobs)


def _row(run: Run, base: Run | None = None, ideal: Run | None = None) -> Row:
    row = {"policy": policies.label(run.config.policy), "engine": run.engine, "status": run.status}
    figures = (
        run.totals.model_dump() | derive(run, base, ideal).model_dump()
        if run.metrics
        else {"error": run.error}
    )
    figures |= row
    return {name: figures[name] for name in _COLUMNS.split() if name in figures}


def rows(runs: Sequence[Run]) -> list[Row]:
    """The table of runs that are known to differ only in their policies."""
    by_policy = {run.config.policy: run for run in runs}
    return [_row(run, by_policy.get("base"), by_policy.get("ideal")) for run in runs]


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
    parts += [part for feature in Setup(config).features for part in feature.caption()]
    return ", ".join(parts)


def _setup(configs: Sequence[Config]) -> str:
    """A second line under the caption, with the settings that compare may have chosen itself."""
    machine = configs[0].machine
    parts = [f"{machine.cores} core{'s' * (machine.cores > 1)}"]
    parts.append(f"{format_size(machine.memory or 0)} of memory")
    for pcc in (config.pcc for config in configs if effects.reads(config, fitting.INTERVAL)):
        unit = "accesses" if pcc.clock == "accesses" else "ns"
        parts.append(f"a PCC dump every {pcc.interval:,} {unit}")
    return ", ".join(dict.fromkeys(parts))


def _check(configs: Sequence[Config]) -> None:
    names = [policies.label(config.policy) for config in configs]
    if not names:
        raise PccsimError("a comparison needs a policy")
    for name in names:
        if names.count(name) > 1:
            raise PccsimError(f"the policy {name} is named twice")
    if _TABLE in names:
        raise PccsimError(f"the policy {_TABLE} has the name of the comparison's table; rename it")
    first, *others = (pairing.settings(config) for config in configs)
    for name, settings in zip(names[1:], others, strict=True):
        for setting in pairing.unlike_settings(first, settings):
            if not setting.startswith(pairing.OPTIONAL):
                raise PccsimError(
                    f"{names[0]} and {name} differ in their {setting}, and a comparison needs the "
                    "same work on the same machine; a study can vary it"
                )


def _run(config: Config, folder: Path, gem5: Path | None, *, may_grow: bool) -> None:
    """A failure is left in the run's result.json, so that the other policies go on."""
    try:
        if not folder.exists():  # base may have run already, to fit the machine
            runner.carry_out(config, folder, gem5=gem5)
    except PccsimError:
        if not (folder / "result.json").exists():
            raise
    if may_grow and fitting.was_short(Result.load(folder)):
        raise _OutgrownError(folder.name)


def _fitted(
    configs: Sequence[Config], names: Collection[str], engine: Engine, out: Path, gem5: Path | None
) -> list[Config]:
    """Fitting needs a run under base. That is left as base's own, if its settings still hold."""
    base, folder = next((c for c in configs if c.policy == "base"), None), out / "base"

    def early(config: Config) -> Result | None:
        try:
            runner.carry_out(config, folder, gem5=gem5)
        except PccsimError:
            shutil.rmtree(folder, ignore_errors=True)
            return None
        return Result.load(folder)

    stand_in = StandIn(base, partial(early, base)) if base else None
    fitted = fitting.fit(configs, names, engine, out, stand_in)
    if base not in fitted:
        shutil.rmtree(folder, ignore_errors=True)
    return fitted


def _thrift(setup: Setup) -> tuple[bool, bool]:
    return not setup.policy.eager, any(feature.needs_footprint() for feature in setup.features)


def _run_until_all_fit(
    configs: Sequence[Config], out: Path, gem5: Path | None, jobs: int, *, may_grow: bool
) -> list[Result]:
    """If one policy is short of memory, all start again on a larger machine."""
    folders = [out / policies.label(config.policy) for config in configs]
    while True:
        size = fitting.larger(configs[0]) if may_grow else None
        # The hungry go first, so that little is lost if the machine is too small.
        order = sorted(zip(configs, folders, strict=True), key=lambda run: _thrift(Setup(run[0])))
        width = max(min(jobs, process.memory() // forecast.memory(configs[0])), 1)
        try:
            process.in_parallel(
                [partial(_run, *run, gem5, may_grow=bool(size)) for run in order], width
            )
        except _OutgrownError as error:
            assert size
            fitting.say_too_little(configs[0], str(error))
        else:
            return list(map(Result.load, folders))
        for folder in filter(Path.exists, folders):
            shutil.rmtree(folder)
        configs = [fitting.with_memory(config, size) for config in configs]


def _is_precise(table: Sequence[Row], config: Config) -> bool:
    """Where runs repeat each other, the speedups can be precise though their cycles are not."""
    wanted = parts_per_million(config.sample.precision or "0%") / MILLION
    shares = [row["speedup_ci95"] / row["speedup"] for row in table if "speedup_ci95" in row]
    return len(shares) > 1 and max(shares) <= wanted


def _table(found: Sequence[Result]) -> tuple[list[Row], list[str]]:
    """The rows and the warnings. Those that need the other runs are added to each result.json."""
    table, warned, sides = [], [], pairing.sides(found)
    for result, side in zip(found, sides, strict=True):
        if not side:
            table.append(_row(result.run))
            continue
        paired = pairing.pair(side, sides)
        table.append(_row(*paired.runs))
        warned.append((result.folder.name, result.config, paired.warnings))
        if paired.warnings != result.run.warnings:
            save(result.run.model_copy(update={"warnings": paired.warnings}), result.folder)
    if _is_precise(table, found[0].config):
        warned = [
            (name, config, [each for each in warnings if each.kind != "sampling-precision"])
            for name, config, warnings in warned
        ]
    return table, run_warnings.gather(warned)


def _run_until_precise(
    configs: Sequence[Config], out: Path, gem5: Path | None, jobs: int, *, may_grow: bool
) -> tuple[list[Result], list[Row], list[str]]:
    """Sampled runs add windows of user code only while the speedups need them.

    Each try finds QEMU's pass and the earlier windows in the cache.
    """
    sample = configs[0].sample
    paired = sample.hands_off and sample.precision and len(configs) > 1
    paired = paired and any(config.policy == "base" for config in configs)
    for doublings in range(0 if paired else sample.user_doublings, sample.user_doublings + 1):
        if paired:
            configs = [changed(each, {"sample.user_doublings": doublings}) for each in configs]
        found = _run_until_all_fit(configs, out, gem5, jobs, may_grow=may_grow)
        table, warnings = _table(found)
        handed_off = all(
            result.run.sampling and result.run.sampling.method == "handoff" for result in found
        )
        if doublings == sample.user_doublings or not handed_off or _is_precise(table, configs[0]):
            break
        configs = [result.config for result in found]
        for result in found:
            shutil.rmtree(result.folder)
    return found, table, warnings


def _write(configs: Sequence[Config], table: list[Row], warnings: list[str], out: Path) -> None:
    columns = [name for name in _COLUMNS.split() if any(name in row for row in table)]
    cache.write_atomically(out / _TABLE, spreadsheets.as_csv(table, columns))
    title = max(map(caption, configs), key=len)
    summary = {"schema": SCHEMA, "caption": title, "setup": _setup(configs)}
    summary |= {"rows": table, "warnings": warnings}
    cache.write_atomically(out / "compare.json", json.dumps(summary, indent=1) + "\n")
    plots.comparison(table, title, out / "compare.svg")


def compare(
    configs: Sequence[Config], out: Path, gem5: Path | None, jobs: int, fit: Collection[str] = ()
) -> list[Row]:
    """Runs each in a folder of `out`, and writes compare.json, .csv and .svg there."""
    configs = fitting.on_one_machine(configs)
    _check(configs)
    engine = runner.engine_for(configs[0], gem5)
    runner.refuse_inside_inputs(out, configs)
    with claims.claimed(out) as out:
        with eviction.leasing():
            # All the policies share this, so a failure to build it is none of theirs.
            engine.provenance()
            job.boot(Setup(configs[0]))
            configs = _fitted(configs, fit, engine, out, gem5)
        found, table, warnings = _run_until_precise(
            configs, out, gem5, jobs, may_grow=fitting.MEMORY in fit
        )
        _write([result.config for result in found], table, warnings, out)
    if any(row["status"] != "ok" for row in table):
        raise PoliciesFailedError(table)
    return table
