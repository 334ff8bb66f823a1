"""A few small runs whose figures may move only when the model's version goes up.

scripts/record-model runs this file, which records them in data/recorded_runs.json.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from pccsim.build import gem5
from pccsim.runs import runner
from pccsim.runs.resolve import resolve
from pccsim.support import json_files, versions
from pccsim.support.errors import PccsimError
from pccsim.support.paths import SOURCES

FILE = SOURCES / "tests/data/recorded_runs.json"
TOLERANCE = 0.02
_PCC = {"os.budget": "4MiB", "pcc.interval": 50_000}
# Each has its engine, policy, steps and settings. Every one walks so often that the few walks of
# the C library and the kernel, which differ between computers, are lost in the total.
RUNS = {
    "base": ("qemu", "base", 200_000, {}),
    "pcc": ("qemu", "pcc", 200_000, _PCC),
    "thp": ("qemu", "thp", 200_000, {"os.budget": "6MiB"}),
    "virtual": ("qemu", "ideal", 200_000, {"vm.enabled": True, "vm.host_pages": "4K"}),
    "o3": ("gem5", "base", 40_000, {"cpu": "o3"}),
}


def build(folder):
    flags = ["-O2", "-static", f"-I{SOURCES}/disk-images/include"]
    source = SOURCES / "tests/programs/fixed_loop.c"
    subprocess.run(["gcc", *flags, source, "-o", folder / "fixed_loop"], check=True)
    return folder / "fixed_loop"


def measure(name, program, out):
    engine, policy, steps, settings = RUNS[name]
    config = resolve(
        engine=engine,
        policy=policy,
        workload=["program:region=markers"],
        command=[str(program), str(steps)],
        settings={"machine.memory": "256MiB", **settings},
    )
    metrics = runner.run(config, out)["metrics"]
    # A timer tick that falls in so short a run would add 4% to its `cycles`.
    return {figure: metrics[figure] for figure in ("walks", "user_cycles") if figure in metrics}


def moved(name, recorded, figures):
    return [
        f"{name}: {figure} moved from {old:,} to {figures[figure]:,}"
        for figure, old in recorded.items()
        if figure != "model" and abs(figures[figure] - old) > TOLERANCE * old
    ]


def updated(records, measured, model):
    """Under one version a record never changes, so that small moves cannot add up unnoticed."""
    kept = {name: record for name, record in records.items() if name in RUNS}
    if any(record["model"] > model for record in kept.values()):
        raise PccsimError(f"the records are of a later version of the model than {model}")
    same = {name for name in measured if name in kept and kept[name]["model"] == model}
    if moves := [m for name in sorted(same) for m in moved(name, kept[name], measured[name])]:
        raise PccsimError(
            f"{'; '.join(moves)}. If that is meant, raise MODEL to {model + 1} in "
            "scripts/pccsim/support/versions.py, and record again"
        )
    return kept | {n: {"model": model, **f} for n, f in measured.items() if n not in same}


def main():
    names = [name for name, (engine, *_) in RUNS.items() if engine == "qemu" or gem5.named()]
    with tempfile.TemporaryDirectory() as scratch:
        program = build(Path(scratch))
        measured = {name: measure(name, program, Path(scratch, name)) for name in names}
    records = updated(json.loads(FILE.read_text()), measured, versions.MODEL)
    json_files.write_by_line(FILE, records)
    for name in RUNS:
        print(f"{name}: {records[name] if name in names else 'NOT RECORDED, as it needs gem5'}")


if __name__ == "__main__":
    try:
        main()
    except PccsimError as error:
        sys.exit(f"nothing was recorded: {error}")
