"""QEMU's checkpoints: those that runs share, and those from which a killed run goes on."""

import pytest

from pccsim.engines import pauses
from pccsim.engines.qemu import QemuEngine
from pccsim.support import cache
from pccsim.support.paths import cache_root

GUPS = "gups:size=16MiB,updates=1500k"
PAUSING = {"qemu.checkpoint_every": "4M"}
POLICY = {"pcc.interval": "200k", "os.budget": "8MiB", "profile.walks": True}


def counts(result):
    files = [(result["out"] / name).read_text() for name in ("walks.csv", "events.csv")]
    return result["metrics"], result["cores"], result["driver"], result["stdout"], files


def kill_after_two(monkeypatch, among="guest"):
    """Lists the checkpoints that hold the folder `among`. The second ends the run, as a signal."""
    keep, kept = pauses.Pauses.keep, []

    def keep_and_die(self, out, inbox):
        assert inbox.is_relative_to(cache_root())
        entry = keep(self, out, inbox)
        if (entry / among).exists():
            kept.append(entry)
            if len(kept) == 2:
                raise KeyboardInterrupt
        return entry

    monkeypatch.setattr(pauses.Pauses, "keep", keep_and_die)
    return kept


def test_checkpoints_change_no_count(run):
    plain = run("pcc", GUPS, {**POLICY, "qemu.checkpoints": False})
    assert plain["metrics"]["promotions"] == 4
    assert counts(run("pcc", GUPS, {**POLICY, **PAUSING})) == counts(plain)


@pytest.mark.parametrize("cores", [1, 2])
def test_a_killed_run_goes_on_to_the_same_counts(run, monkeypatch, cores):
    settings = {**POLICY, **PAUSING, "machine.cores": cores}
    workloads = " ".join([GUPS] * cores)
    kept = kill_after_two(monkeypatch)
    with pytest.raises(KeyboardInterrupt):
        run("pcc", workloads, settings)
    assert [entry.exists() for entry in kept] == [False, True]
    resumed = run("pcc", workloads, settings)
    numbers = [int(entry.name.partition("-")[2]) for entry in kept]
    assert len(numbers) > 2
    assert numbers == list(range(1, len(numbers) + 1))
    assert not any(entry.exists() for entry in kept)
    assert counts(resumed) == counts(run("pcc", workloads, settings))


def test_policies_share_one_aged_guest_and_one_load(run, monkeypatch):
    go_on, stages = QemuEngine._go_on, []

    def noted(self, plan, earlier, out, until=""):
        stages.append(until)
        return go_on(self, plan, earlier, out, until)

    monkeypatch.setattr(QemuEngine, "_go_on", noted)
    settings = {"os.fragmenter": "slab", "os.fragmentation": "50%"}
    run("pcc", GUPS, settings)
    stages.clear()
    run("hawkeye", GUPS, settings)
    assert stages == [""]
    run("pcc-reservation", GUPS, settings)
    assert "aged" not in stages


@pytest.mark.gem5
@pytest.mark.long
@pytest.mark.parametrize("pace", [False, True])
def test_a_killed_pass_gives_the_same_windows(run, monkeypatch, pace):
    sample = {"enabled": True, "method": "handoff", "windows": 10, "window": 5000, "pace": pace}
    settings = {**POLICY, "cpu": "o3", **{f"sample.{n}": value for n, value in sample.items()}}
    whole = run("pcc", GUPS, settings, engine="gem5")
    # A new period is a new guest, so that the cache has none of this run.
    settings["qemu.checkpoint_every"] = 4_000_000 + len(list(cache.folder_of("surveys").iterdir()))
    kill_after_two(monkeypatch, among="snapshots")
    with pytest.raises(KeyboardInterrupt):
        run("pcc", GUPS, settings, engine="gem5")
    resumed = run("pcc", GUPS, settings, engine="gem5")
    for name in ("instructions", "accesses", "walks", "promotions"):
        assert resumed["metrics"][name] == whole["metrics"][name]
    assert resumed["metrics"]["cycles"] == pytest.approx(whole["metrics"]["cycles"], rel=0.01)
