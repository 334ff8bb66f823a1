"""Validates the policies: under fragmentation, on changing programs, and where they cannot help."""

from collections.abc import Iterator

from pccsim.results.files import Result
from pccsim.runs import compare
from pccsim.runs.resolve import resolve
from pccsim.support.units import MIB
from pccsim.validation.page import Results, Row, Section, at_least, at_most

_RIVALS: dict[str, tuple[str, dict[str, int]]] = {
    "base": ("base", {}),
    "thp": ("thp", {}),
    "ingens": ("ingens", {}),
    "hawkeye-8": ("hawkeye", {}),
    "hawkeye-128": ("hawkeye", {"hawkeye.regions": 128}),
    "pcc": ("pcc", {}),
    "ideal": ("ideal", {}),
}
_COSTS = {
    "idle": ("gups:size=16MiB,updates=1M", ("base", "pcc"), {"os.budget": "0"}),
    "stream": ("stream:size=16MiB,passes=1", ("base", "pcc", "pcc-adaptive"), {}),
}


def _fragmentation_rows(results: Results) -> Iterator[Row]:
    for name in _RIVALS:
        metrics = results[f"fragmented-{name}"].metrics
        counts = (
            "walks",
            "promotions",
            "free_blocks_at_start",
            "policy_instructions",
            "scan_instructions",
        )
        yield name, str(metrics["huge_bytes"] // MIB), *(f"{metrics[key]:,}" for key in counts)


def fragmentation() -> Section:
    shared = {"os.fragmentation": compare.FRAGMENTATION, "os.tuning": "paper"}
    return Section(
        "Policies under fragmentation",
        "QEMU: BFS on `kron:21`, `haswell`, `os.fragmentation=90%`; ideal has none. HawkEye runs "
        "at the paper's 8 promotions a round, and at pcc's 128. The interval of 6M accesses is "
        "about a 3,700th of the paper's, so HawkEye gets 22 rounds where the paper's BFS had one.",
        {
            f"fragmented-{name}": resolve(policy=policy, settings={**shared, **settings})
            for name, (policy, settings) in _RIVALS.items()
        },
        _fragmentation_rows,
        (
            "Policy",
            "Huge MiB",
            "Walks",
            "Promotions",
            "Free 2MB blocks at the start",
            "Policy instructions",
            "Scan instructions",
        ),
    )


def _phase_walks(result: Result) -> list[int]:
    walks = [mark.walks for mark in result.run.marks]
    return [end - start for start, end in zip(walks[::2], walks[1::2], strict=True)]


def _behaviour_rows(results: Results) -> Iterator[Row]:
    runs = (_phase_walks(results[f"phases-{name}"]) for name in ("base", "pcc-adaptive", "ideal"))
    for phase, (base, ours, ideal) in enumerate(zip(*runs, strict=True), 1):
        figure = f"pcc-adaptive: removable walks removed in phase {phase}"
        yield at_least(figure, (base - ours) / (base - ideal), 0.7)
    resident = {
        n: results[f"sparse-{n}"].metrics["resident_bytes"] for n in ("base", "thp", "ingens")
    }
    yield at_least(
        "thp: resident memory over base's", resident["thp"] / resident["base"], 2, "{:.2f}"
    )
    yield at_most("ingens: the same", resident["ingens"] / resident["base"], 1.1, "{:.2f}")


def behaviour() -> Section:
    phases = {"os.budget": "32MiB", "pcc.interval": "1M"}
    return Section(
        "A moving hot set, and a sparse heap",
        "QEMU, `haswell`. `phases` runs with `os.budget=32MiB`, which is one hot set, and "
        "`pcc.interval=1M`. `sparse` runs with its defaults.",
        {
            **{
                f"phases-{name}": resolve(policy=name, workload=["phases"], settings=phases)
                for name in ("base", "pcc-adaptive", "ideal")
            },
            **{
                f"sparse-{n}": resolve(policy=n, workload=["sparse"])
                for n in ("base", "thp", "ingens")
            },
        },
        _behaviour_rows,
    )


def _cost_rows(results: Results) -> Iterator[Row]:
    for label, (_, policies, _) in _COSTS.items():
        base = results[f"{label}-base"].metrics
        for policy in policies[1:]:
            ours = results[f"{label}-{policy}"].metrics
            figure = f"{label}, {policy}: {ours['rounds']} rounds, {ours['promotions']} promotions"
            extra = ours["cycles"] / base["cycles"] - 1
            if label == "idle":
                yield at_most(figure, extra, 0.01, "{:+.2%}")
            else:
                yield figure, f"{extra:+.2%}", "", ""


def cost() -> Section:
    shared = {"cpu": "timing", "pcc.interval": "600k"}
    return Section(
        "What a policy costs where it cannot help",
        "Cycles beyond base's, on gem5's timing CPU and `haswell`, with rounds ten times as "
        f"frequent as by default. idle is `{_COSTS['idle'][0]}` with no budget at all; stream is "
        f"`{_COSTS['stream'][0]}` with an unlimited one.",
        {
            f"{label}-{policy}": resolve(
                engine="gem5", policy=policy, workload=[workload], settings={**shared, **settings}
            )
            for label, (workload, policies, settings) in _COSTS.items()
            for policy in policies
        },
        _cost_rows,
    )
