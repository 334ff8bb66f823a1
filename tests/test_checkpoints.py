import json
import shutil
import subprocess
from pathlib import Path

import pytest
from support import statistic

from pccsim.build import gem5
from pccsim.engines.base import Plan
from pccsim.engines.gem5 import SCRIPTS, Gem5Engine
from pccsim.guest import shared_folder
from pccsim.guest.report import Reading
from pccsim.runs import runner, self_check
from pccsim.runs.resolve import resolve
from pccsim.support.errors import PccsimError

pytestmark = pytest.mark.gem5
GUPS = "gups:size=16MiB,updates=20k"
MIDWALK = Path(__file__).with_name("gem5_midwalk.py").resolve()


def launch(out, settings, changes, script=SCRIPTS / "run.py", policy="pcc"):
    settings = {"machine.memory": "256MiB", **settings}
    config = resolve(engine="gem5", policy=policy, workload=[GUPS], settings=settings)
    engine, plan = Gem5Engine(), Plan.of(config, "test")
    out.mkdir()
    restore = changes.get("restore") or str(engine.loaded(plan, out))
    shared_folder.install(plan.config, plan.job, out)
    spec = {**engine.spec(plan, config, out), "restore": restore, **changes}
    return engine.launch(plan, spec, out, script)


def spec_of(result):
    return json.loads((result["out"] / "gem5.json").read_text())


def test_one_checkpoint_serves_other_hardware_and_policies(run):
    first = run("base", GUPS, engine="gem5")
    settings = {"cpu": "timing", "pcc.entries": 4, "pcc.interval": 10_000, "os.budget": "2MiB"}
    second = run("pcc", GUPS, {**settings, "machine.tlb.l2.entries": 64}, engine="gem5")
    assert spec_of(first)["restore"] == spec_of(second)["restore"]
    assert second["metrics"]["walks"] > 1.1 * first["metrics"]["walks"]
    assert second["metrics"]["promotions"] == 1


def whole_and_restored(first, second, settings):
    """Core 0's counts in a run that takes a checkpoint partway, and in one that restores it."""
    launch(first, settings, {"disturb": True}, MIDWALK)
    # The restored guest must write these again.
    for name in ("stdout.0", "end", "status"):
        (first / "guest/out" / name).rename(first / name)
        (first / "guest/out" / name).touch()
    launch(second, settings, {"disturb": False, "restore": str(first / "checkpoint")}, MIDWALK)

    assert "answer: right" in (first / "stdout.0").read_text()
    assert "answer: right" in (second / "guest/out/stdout.0").read_text()
    regions = [json.loads((out / "engine.json").read_text())["region"] for out in (first, second)]
    return [region["cores"][0] for region in regions]


@pytest.mark.parametrize("cpu", ["timing", "o3"])
def test_switch_and_restore_in_mid_walk(tmp_path, cpu):
    # The one dump comes near the end, and must count the walks from before the checkpoint.
    settings = {"cpu": cpu, "os.budget": "0", "pcc.interval": 39_000}
    first, second = tmp_path / "first", tmp_path / "second"
    whole, restored = whole_and_restored(first, second, settings)
    assert statistic({"out": first}, "drainsInMidWalk") >= 3
    assert 2000 < statistic({"out": first}, "walker.walks") < 14_000
    assert whole["instructions"] == restored["instructions"]
    assert whole["dumps"] == restored["dumps"] == 1
    best = next(e for e in Reading(second, "end").events() if e["event"] == "fail")
    assert int(best["value"]) >= 0.95 * restored["walks"] / 8  # the table has 8 regions


@pytest.mark.long
def test_a_host_keeps_its_huge_pages(tmp_path):
    # A host that forgot them would spend its budget again.
    settings = {"vm.enabled": True, "vm.host_pages": "pcc", "vm.interval": 1000}
    settings |= {"vm.budget": "8MiB", "vm.promotion_cycles": 1000, "cpu": "timing"}
    first, second = tmp_path / "first", tmp_path / "second"
    whole, restored = whole_and_restored(first, second, settings)
    assert statistic({"out": first}, "walker.host_promotions") == 4
    assert whole["host_promotions"] == restored["host_promotions"] == 4
    assert restored["host_walk_loads"] == pytest.approx(whole["host_walk_loads"], rel=0.05)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"machine.cores": 2}, "cores 1, and this run has 2"),
        ({"machine.memory": "512MiB"}, "memory"),
    ],
)
def test_another_machines_checkpoint_is_refused(run, tmp_path, settings, words):
    restore = spec_of(run("base", GUPS, engine="gem5"))["restore"]
    with pytest.raises(PccsimError, match=f"the checkpoint was taken with {words}"):
        launch(tmp_path / "other", settings, {"restore": restore})


def test_another_kernels_checkpoint_is_refused(run, tmp_path):
    identity = spec_of(run("base", GUPS, engine="gem5"))["identity"] | {"kernel": "another"}
    with pytest.raises(PccsimError, match="the checkpoint was taken with kernel"):
        launch(tmp_path / "other", {}, {"identity": identity})


def test_another_builds_checkpoint_is_refused(run, tmp_path):
    taken = Path(spec_of(run("base", GUPS, engine="gem5"))["restore"])
    note = json.loads((taken / "pccsim.json").read_text())
    assert gem5.find().version in note["build"]
    copy = shutil.copytree(taken.parent, tmp_path / "copy") / taken.name
    (copy / "pccsim.json").write_text(json.dumps(note | {"build": "gem5 23.0"}))
    with pytest.raises(PccsimError, match=r"the checkpoint was taken by gem5 23\.0, and this is"):
        launch(tmp_path / "other", {}, {"restore": str(copy)})


def test_the_script_runs_under_plain_gem5(run, tmp_path):
    out = run("base", GUPS, engine="gem5")["out"]
    before = json.loads((out / "engine.json").read_text())
    (out / "engine.json").unlink()
    command = [gem5.find().binary, "--listener-mode=off", SCRIPTS / "run.py", out / "gem5.json"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    again = json.loads((out / "engine.json").read_text())
    assert again["region"]["cores"][0]["walks"] == before["region"]["cores"][0]["walks"]
    assert statistic({"out": tmp_path / "m5out"}, "walker.walks") > 10_000


@pytest.mark.long
def test_a_run_without_checkpoints_gives_the_same_walks(run):
    cold, warm = (
        run("base", GUPS, {"gem5.checkpoints": on}, engine="gem5") for on in (False, True)
    )
    assert spec_of(cold)["restore"] is None
    assert cold["metrics"]["walks"] == pytest.approx(warm["metrics"]["walks"], rel=0.005)


@pytest.mark.long
def test_a_sampled_run_agrees_with_a_detailed_one(run):
    settings = {"cpu": "timing", "pcc.interval": 150_000, "os.budget": "2MiB"}
    gups = "gups:size=16MiB,updates=200k"
    full = run("pcc", gups, settings, engine="gem5")["metrics"]
    sampled = run(
        "pcc", gups, {**settings, "sample.enabled": True, "sample.method": "gem5"}, engine="gem5"
    )
    # No window falls in the first moments, when the 512 lines of page tables come from DRAM.
    assert sampled["sampling"]["starts"][0][0] > 30_000
    full["walk_cycles"] -= 512 * 272
    for name in ("cycles", "user_cycles", "policy_cycles", "walk_cycles", "walks"):
        assert sampled["metrics"][name] == pytest.approx(full[name], rel=0.05), name
    assert 0 < sampled["sampling"]["cycles_ci95"] < 0.05 * full["cycles"]
    assert sampled["sampling"]["window_instructions"] < 0.1 * full["instructions"]


@pytest.mark.gem5
@pytest.mark.long
def test_an_untested_version_is_checked_once_and_labelled(run, monkeypatch):
    monkeypatch.setattr(gem5, "TESTED", ())
    tiny = "gups:size=4MiB,updates=1k"
    assert run("base", tiny, engine="gem5")["provenance"]["gem5_status"] == "self-checked"
    monkeypatch.setattr(self_check, "_WALKS", 1)
    assert run("base", tiny, engine="gem5")["status"] == "ok"
    with pytest.raises(PccsimError, match=r"step 'walks against.* gem5-ext/walker\.cc"):
        runner.check_gem5(None, again=True)
