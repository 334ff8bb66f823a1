"""The closed loop: walks train the PCC, it dumps and interrupts, and the driver promotes."""

import subprocess

import pytest
from support import MIB, events, removed

from pccsim.build import qemu
from pccsim.engines.qemu import bare_command
from pccsim.features import Setup
from pccsim.jobs import job
from pccsim.runs.resolve import resolve

GUPS = "gups:size=16MiB,updates=200k"
QUICK = {"pcc.interval": 20_000}


def test_bfs_on_the_papers_machine(run, slow_engine):
    settings = {"os.budget": "4%", "machine.memory": "auto"}
    base, pcc, ideal = (
        run(policy, "bfs", settings, engine=slow_engine) for policy in ("base", "pcc", "ideal")
    )
    metrics = pcc["metrics"]
    assert base["metrics"]["walks"] == pytest.approx(44.4e6, rel=0.1)
    assert removed(base["metrics"], metrics, ideal["metrics"]) >= 0.8
    assert metrics["huge_bytes"] <= 0.04 * metrics["footprint_bytes"]
    assert pcc["processes"][0]["arrays"]["property"]["huge_bytes"] >= 7 * 2 * MIB
    assert metrics["interrupts"] == metrics["dumps"] == 22
    assert all("answer: right" in result["stdout"] for result in (base, pcc, ideal))


def test_the_guest_confirms_each_dump_and_promotion(run, engine):
    result = run("pcc", GUPS, {**QUICK, "os.budget": "6MiB"}, engine=engine)
    metrics = result["metrics"]
    assert metrics["promotions"] == len(events(result, "promote")) == 3
    assert metrics["huge_bytes"] == metrics["budget_bytes"] == 6 * MIB
    assert metrics["interrupts"] == metrics["dumps"] == len(events(result, "dump")) >= 19
    assert {event["detail"] for event in events(result, "fail")} == {"budget"}
    assert "cycles" not in metrics


def test_a_repeated_run_is_identical(run, slow_engine):
    settings = {**QUICK, "machine.cores": 4, "machine.sockets": 2}
    first, second = (run("pcc", GUPS + ",threads=4", settings, engine=slow_engine) for _ in "12")
    for part in ("metrics", "cores", "processes", "driver"):
        assert first[part] == second[part]
    assert all(core["walks"] > 1000 for core in first["cores"])


@pytest.mark.gem5
@pytest.mark.parametrize("policy", ["base", "pcc"])
def test_the_engines_agree(run, policy):
    settings = {**QUICK, "os.budget": "6MiB"}
    ours, theirs = (run(policy, GUPS, settings, engine=e)["metrics"] for e in ("gem5", "qemu"))
    for name in ("instructions", "accesses", "walks", "l2_hits", "dumps", "promotions"):
        assert ours[name] == pytest.approx(theirs[name], rel=0.02), name


@pytest.mark.parametrize(
    "setting",
    [
        {"pcc.clock": "time", "pcc.interval": 200_000},
        {"pcc.dump_when_full": True, "pcc.entries": 4, "os.promote_zero_count": True},
        {"pcc.shared": True, "machine.cores": 2, **QUICK},
        {"pcc.replacement": "lfu", "pcc.entries": 16, "pcc.ways": 4, **QUICK},
    ],
    ids=["time", "full", "shared", "lfu"],
)
def test_hardware_options_promote_too(run, slow_engine, setting):
    metrics = run("pcc", GUPS, {**setting, "os.budget": "4MiB"}, engine=slow_engine)["metrics"]
    assert metrics["huge_bytes"] == 4 * MIB
    assert metrics["interrupts"] == metrics["dumps"]


def test_the_kernel_boots_with_no_pcc(tmp_path):
    found = qemu.find()
    command = bare_command(found.program, job.boot(Setup(resolve(graph="kron:8"))), tmp_path)
    subprocess.run(command, cwd=tmp_path, env=found.env, check=True, timeout=300)
    console = (tmp_path / "console.log").read_text()
    assert "the driver stays idle" in console
    assert "init: booted" in console
