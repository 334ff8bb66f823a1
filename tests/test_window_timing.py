"""Where and when gem5 times a hand-off's windows, and how many a comparison asks for."""

import os
import threading
from types import SimpleNamespace

import pytest
import slurm

from pccsim import api
from pccsim.engines import forecast
from pccsim.runs import compare
from pccsim.sampling import windows
from pccsim.sampling.points import Window

GUPS = "gups:size=16MiB,updates=100k"
SAMPLED = {"cpu": "o3", "sample.enabled": True, "sample.windows": 10, "sample.window": 5000}


def test_the_batches_that_are_timed_beside_qemu_are_those_that_are_wanted_later(monkeypatch):
    monkeypatch.setattr(forecast, "windows_at_once", lambda config: 4)
    prepared, ended = [], threading.Event()
    monkeypatch.setattr(windows.Timer, "_prepare", lambda self, batch: prepared.append(batch))
    timer = windows.Timer(None, SimpleNamespace(config=api.resolve()), None, 1, None, 10)
    users = [Window(None, "instructions", 1000 * n, 1) for n in range(11)]
    # QEMU ends when it has made seven of them ready.
    threading.Timer(0.5, ended.set).start()
    timer.follow(lambda: users[:7], ended)
    later = timer._batches([Window(None, "kernel_instructions", 5, 1), *reversed(users)])
    assert (
        sorted(prepared, key=lambda batch: batch[0].start) == later[:2] == [users[:3], users[3:6]]
    )


@pytest.mark.parametrize(("margins", "tried"), [([0.01], [0]), ([0.03] * 3, [0, 1, 2])])
def test_a_comparison_doubles_user_windows_only_for_its_speedups(
    monkeypatch, tmp_path, margins, tried
):
    sample = {"enabled": True, "method": "handoff", "precision": "2%"}
    configs = [
        config.model_copy(update={"sample": config.sample.model_copy(update=sample)})
        for config in (api.resolve(policy=policy) for policy in ("base", "ideal"))
    ]
    asked, left = [], iter(margins)

    def run_all(configs, *_, **__):
        asked.append(configs[0].sample.user_doublings)
        run = SimpleNamespace(sampling=SimpleNamespace(method="handoff"))
        for config in configs:
            (tmp_path / config.policy).mkdir()
        return [SimpleNamespace(config=c, run=run, folder=tmp_path / c.policy) for c in configs]

    def table(_):
        return [{"speedup": 1, "speedup_ci95": each} for each in (0, next(left))], []

    def changed(config, settings):
        sample = config.sample.model_copy(
            update={"user_doublings": settings["sample.user_doublings"]}
        )
        return config.model_copy(update={"sample": sample})

    monkeypatch.setattr(compare, "_run_until_all_fit", run_all)
    monkeypatch.setattr(compare, "_table", table)
    monkeypatch.setattr(compare, "changed", changed)
    compare._run_until_precise(configs, tmp_path, None, 1, may_grow=False)
    assert asked == tried


@pytest.mark.gem5
@pytest.mark.long
@pytest.mark.skipif(os.geteuid(), reason="slurmd needs root")
def test_slurm_times_the_windows_as_this_computer_does(run, tmp_path, monkeypatch):
    # The cache then has none of this run's windows.
    settings = {**SAMPLED, "sample.warmup": 2000 + os.getpid() % 1000}
    simulate, here = windows.Timer._simulate, []
    monkeypatch.setattr(windows.Timer, "_simulate", lambda *given: here.append(simulate(*given)))
    with slurm.cluster(tmp_path / "cluster", monkeypatch):
        spread = run("base", GUPS, {**settings, "sample.slurm": "all"}, engine="gem5")
    assert not here
    assert any("--array" in script.read_text() for script in spread["out"].glob("slurm/*.sh"))
    assert run("base", GUPS, settings, engine="gem5")["metrics"] == spread["metrics"]
    assert here
