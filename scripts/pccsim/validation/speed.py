"""The benchmark of host time and memory. Each ratio's two sides take turns in one run."""

from collections.abc import Sequence
from pathlib import Path
from statistics import median

from pccsim.build import gem5 as gem5_builds
from pccsim.engines.base import Engine, Plan
from pccsim.engines.gem5 import SCRIPTS, Gem5Engine, Spec
from pccsim.engines.qemu import QemuEngine
from pccsim.guest import shared_folder
from pccsim.runs.resolve import resolve
from pccsim.schema.outcome import Outcome
from pccsim.support import claims, versions
from pccsim.support.errors import PccsimError
from pccsim.support.units import GIB, MIB
from pccsim.validation import builds, costs, files, page, programs

_REPEATS = 3
_LARGE = "kron:20"


def _plan(engine: str, policy: str, graph: str) -> Plan:
    # gem5's own MMU comes with its own decoder, which has only the baseline.
    settings = {"os.budget": "4%", "machine.isa": "v1"}
    config = resolve(engine=engine, policy=policy, graph=graph, settings=settings)
    return Plan.of(config, f"benchmark on {engine}")


def _simulate(engine: Engine, plan: Plan, out: Path) -> Outcome:
    outcome = engine.simulate(plan, claims.claim(out))
    if not outcome.roi:
        raise PccsimError(f"the benchmark's workload did not finish; see {out}")
    return outcome


def _mmu_seconds(engine: Gem5Engine, plan: Plan, instructions: int, out: Path) -> dict[bool, float]:
    """Host seconds, by whether the MMU is gem5's own."""

    def launch(name: str, script: str, changes: Spec) -> Outcome:
        folder = claims.claim(out / name)
        shared_folder.install(plan.config, plan.job, folder)
        spec = {**engine.spec(plan, plan.config, folder), **changes}
        return engine.launch(plan, spec, folder, SCRIPTS / script)

    loaded = str(engine.loaded(plan, out))
    launch("start", "run.py", {"restore": loaded, "checkpoint_at": "measure-start"})
    shared = {"restore": str(out / "start/checkpoint"), "instructions": instructions}
    seconds: dict[bool, list[float]] = {False: [], True: []}
    for turn in range(2 * _REPEATS):
        stock = turn % 2 == 1
        outcome = launch(f"mmu-{turn}", "speed.py", {**shared, "stock_mmu": stock})
        if outcome.status != "enough":
            raise PccsimError(f"the benchmark stopped early ({outcome.status}); see {out}")
        seconds[stock].append(outcome.model_dump()["seconds"])
    return {stock: median(times) for stock, times in seconds.items()}


def _over_bare(graph: str, out: Path) -> tuple[float, int, page.Row]:
    """The QEMU engine's seconds and peak memory, and its row."""
    plan = _plan("qemu", "pcc", graph)
    turns = [
        _simulate(QemuEngine(bare=turn % 2 == 1), plan, out / str(turn)).host
        for turn in range(2 * _REPEATS)
    ]
    ours, bare = (median(turn.region_seconds or 0 for turn in turns[n::2]) for n in (0, 1))
    figure = f"QEMU engine over bare QEMU, `{graph}` ({ours:.2f} s, {bare:.2f} s)"
    return ours, turns[0].peak_bytes or 0, page.at_most(figure, ours / bare, 2, "{:.2f}")


def of_programs(out: Path, gem5: Path | None, release: Path | None) -> str:
    """As benchmark(), with only the sections on programs that are not ours."""
    if release:
        costs.commit_of(release)
    binary = gem5_builds.find(gem5).binary if gem5 or gem5_builds.named() else None
    made_by = versions.sentence(versions.stamp())
    ledger = claims.Ledger(claims.claim(out), "benchmark", lambda _: ())
    made = programs.sections(binary, release, ledger.folder / "programs")
    text = "\n".join(f"{section}\n{made_by}\n" for section in made)
    ledger.write("benchmark.md", text)
    return text


def benchmark(
    graph: str,
    out: Path,
    gem5: Path | None,
    against: Sequence[Path] = (),
    *,
    release: Path | None = None,
    growth: int | None = None,
) -> str:
    """Writes benchmark.md in `out`, and returns it. Each of the last three adds a section.

    `against` names other builds of gem5, `release` another checkout, and `growth` a graph's scale.
    """
    if release:
        costs.commit_of(release)  # refuses a wrong folder before the long work
    engine, made_by = Gem5Engine(gem5), versions.sentence(versions.stamp())
    others = [gem5_builds.find(binary) for binary in against]
    ledger = claims.Ledger(claims.claim(out), "benchmark", lambda _: ())
    out = ledger.folder
    output = files.output_row(out)
    on_qemu, on_gem5 = _plan("qemu", "pcc", graph), _plan("gem5", "pcc", graph)
    qemu, peak, small = _over_bare(graph, out / "qemu")
    _, _, large = _over_bare(_LARGE, out / "qemu-large")
    whole = _simulate(engine, on_gem5, out / "gem5")
    atomic, instructions = whole.host.region_seconds or 0, whole.measured.cores[0].instructions
    mmu = _mmu_seconds(engine, _plan("gem5", "base", graph), instructions * 9 // 10, out)

    inputs = sum(path.stat().st_size for path in on_qemu.job.files.values())
    allowed = (on_qemu.boot.topology.memory + inputs + GIB) // MIB
    rows = [
        page.at_most(
            f"Our MMU over gem5's own ({mmu[False]:.1f} s, {mmu[True]:.1f} s)",
            mmu[False] / mmu[True],
            1,
            "{:.2f}",
        ),
        small,
        large,
        page.at_least(
            f"gem5 atomic over QEMU engine ({atomic:.1f} s, {qemu:.2f} s)",
            atomic / qemu,
            15,
            "{:.1f}",
        ),
        page.at_most("gem5's peak memory, MiB", (whole.host.peak_bytes or 0) // MIB, allowed, "{}"),
        page.at_most("QEMU's peak memory, MiB", peak // MIB, allowed, "{}"),
        files.listing_row(out),
        output,
    ]
    method = (
        f"`./pccsim benchmark --graph {graph}`: host time for the region of BFS on `haswell`, "
        f"{instructions / 1e6:.0f}M instructions. The first three ratios are of medians of "
        f"{_REPEATS} turns each. The MMUs run nine tenths of the region from one checkpoint. Bare "
        "QEMU serves the guest's files, and instruments none of the workload's code; only the "
        "engine makes QEMU's own TLB grow, which matters on a large graph. The bound on "
        f"memory is the guest's, plus the inputs, plus 1GiB. {files.METHOD} {made_by}"
    )
    text = page.markdown("Host time and memory", method, page.COMPARED, rows)
    if others:
        text += "\n" + builds.compare([engine.gem5, *others], graph, _REPEATS, out / "builds")
    if release:
        text += "".join(
            f"\n{each}" for each in programs.sections(engine.gem5.binary, release, out / "programs")
        )
    if growth:
        text += "\n" + costs.growth(growth, out / "growth", engine.gem5.binary)
    ledger.write("benchmark.md", text)
    return text
