"""What a replay does with a host or a program that misbehaves. These need no simulation."""

import json
from pathlib import Path

import pytest
from slurm import wait_for
from support import refusal

from pccsim.inputs.attachments import Attachments
from pccsim.replay import confinement, counters, experiment, trial
from pccsim.replay.counters import Count
from pccsim.results.files import Result
from pccsim.results.run import Run
from pccsim.runs.resolve import resolve
from pccsim.support.errors import PccsimError

FIRST_REPLAY = {
    "verdict": "cannot tell",
    "speedup": None,
    "interval": [0.9, 1.1],
    "simulated_speedup": None,
    "paced_by": "seconds",
    "virtual_machine": True,
    "promotions": 1,
    "calls": [{"address": 1 << 44, "error": None, "lateness": 0.01, "confirmed": True}],
    "base": [{"seconds": 1.0, "promotions": 0}],
    "replayed": [{"seconds": 1.0, "promotions": 1}],
}


@pytest.fixture
def shell(tmp_path, monkeypatch):
    """Makes the command of a run of `sh -c SCRIPT`, whose input is the folder `data`."""
    monkeypatch.chdir(tmp_path)
    for name in ("data", "scratch"):
        (tmp_path / name).mkdir()
    (tmp_path / "data/kept").write_text("mine")

    def command(script, settings=()):
        given = {"attachments": Attachments(["data"]), "settings": dict(settings)}
        config = resolve(engine="qemu", command=["sh", "-c", script], **given)
        run = Run(status="ok", engine="qemu", config=config)
        return experiment._command(Result(tmp_path, run.as_json()), tmp_path / "scratch")

    return command


def trial_of(command):
    with experiment._tracer() as tracer:
        return tracer.submit(trial.run, command, [], ("seconds", 1), [], confirm=False).result()


def is_alive(pid):
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def test_a_multiplexed_counter_is_scaled_by_the_measured_time_alone():
    # It ran all the time before the region, and then for a quarter of each of its two parts.
    total = Count().plus(Count(1000, 50, 50), Count(1030, 90, 60))
    total = total.plus(Count(5000, 200, 100), Count(5020, 240, 110))
    assert counters.scaled({"shared": total, "starved": Count(0, 80, 0)}) == {"shared": 200}


def test_an_event_that_never_counts_or_misses_a_trial_is_left_out():
    first = {"instructions": 9, "tlb_load_misses": 0, "tlb_store_misses": 0}
    assert counters.measured_events([first, {**first, "tlb_load_misses": 3}]) == {
        "instructions",
        "tlb_load_misses",
    }
    assert counters.measured_events([first, {"tlb_store_misses": 0}]) == set()


def test_a_run_with_no_promotion_is_refused(run, pccsim):
    out = run("base", "gups:size=16MiB,updates=20k", engine="qemu")["out"]
    assert "promoted nothing under base" in refusal(pccsim("replay", out))
    assert not (out / "replay.json").exists()


def test_only_a_replay_is_replaced(tmp_path):
    file = tmp_path / "replay.json"
    file.write_text(json.dumps(FIRST_REPLAY))
    experiment._check_ours(file)
    assert experiment.Replay.model_validate_json(file.read_text()).confirmed == 1
    file.write_text('{"my": "notes"}')
    with pytest.raises(PccsimError, match="is not a replay of pccsim's"):
        experiment._check_ours(file)


def test_a_program_cannot_change_its_inputs_or_other_files(shell, tmp_path):
    if confinement.version() < 2:
        pytest.skip("confining a replay is NOT TESTED here, because Landlock is off")
    (tmp_path / "notes").write_text("mine")
    script = f"""cat data/kept > copy && mv copy "$TMPDIR" && echo > /dev/null
        echo x > data/kept; echo x > data/new; rm data/kept; echo x > {tmp_path}/notes"""
    with pytest.raises(PccsimError, match="may write only in its working folder"):
        trial_of(shell(script))
    assert {file.name: file.read_text() for file in tmp_path.glob("data/*")} == {"kept": "mine"}
    assert (tmp_path / "notes").read_text() == (tmp_path / "scratch/tmp/copy").read_text() == "mine"


def test_a_host_with_no_landlock_gives_the_program_copies(shell, tmp_path, monkeypatch):
    monkeypatch.setattr(confinement, "version", lambda: 0)
    trial_of(shell("echo ' changed' >> data/kept"))
    assert (tmp_path / "scratch/work/data/kept").read_text() == "mine changed\n"
    assert (tmp_path / "data/kept").read_text() == "mine"


@pytest.mark.parametrize(
    ("limit", "script"),
    [("limits.idle_seconds", "wait"), ("limits.seconds", "while sleep 0.1; do :; done")],
)
def test_a_program_that_never_ends_is_stopped_with_its_children(shell, limit, script):
    command = shell(f"sleep 600 & echo $! > pid; {script}", {limit: 1})
    with experiment._tracer() as tracer:
        with pytest.raises(PccsimError, match=limit):
            tracer.submit(trial.run, command, [], ("seconds", 1), [], confirm=False).result()
        assert not is_alive(int((command.folder / "pid").read_text()))


def test_an_interrupt_does_not_wait_for_the_trial(shell):
    command = shell("echo $$ > new; mv new pid; exec sleep 600", {"limits.idle_seconds": 1000})

    def interrupt():
        with experiment._tracer() as tracer:
            tracer.submit(trial.run, command, [], ("seconds", 1), [], confirm=False)
            wait_for((command.folder / "pid").exists)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupt()
    wait_for(lambda: not is_alive(int((command.folder / "pid").read_text())), 30)
