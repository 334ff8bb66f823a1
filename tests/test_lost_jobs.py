"""A study's run that cannot record its own failure, on a mock Slurm that has no sacct."""

import errno
import json
import os
import shutil

import pytest

from pccsim.runs import runner
from pccsim.runs.resolve import resolve
from pccsim.studies import executors
from pccsim.support import cache, slurm_queue, versions
from pccsim.support.errors import PccsimError

# squeue gives its answers in turn, and then the last one again. A line that starts with ! is run.
COMMANDS = {
    "sbatch": 'echo "Submitted batch job 7"',
    "srun": "exit 1",
    "scancel": 'echo "$1" >> cancelled',
    "squeue": """
        [ -z "$SQUEUE_PARTITION" ] || exit 0
        answer=$(head -n 1 answers)
        [ "$(wc -l < answers)" = 1 ] || sed -i 1d answers
        case $answer in
            !*) eval "${answer#!}" ;;
            *) echo "$answer" | tr , '\\n' ;;
        esac""",
}
FINISH = "!mkdir -p runs/{0}; cp ok.json runs/{0}/result.json; touch slurm/7_{0}_0_result.pkl"


@pytest.fixture
def tasks(tmp_path):
    config = resolve(engine="qemu", workload=["gups:size=16MiB"])
    return [executors.Task(config, tmp_path / "runs" / name, None) for name in "01"]


def result_of(task):
    return json.loads((task.folder / "result.json").read_text())


@pytest.fixture
def cluster(tmp_path, monkeypatch, tasks):
    """Submits both tasks, and returns their results. Only the mocks and these tools are on PATH."""
    (commands := tmp_path / "bin").mkdir()
    for name, script in COMMANDS.items():
        (commands / name).write_text(f"#!/bin/sh\n{script}\n")
        (commands / name).chmod(0o755)
    for name in ("cp", "head", "mkdir", "sed", "touch", "tr", "wc"):
        (commands / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(commands))
    monkeypatch.setenv("SQUEUE_PARTITION", "another")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(slurm_queue, "LOOK_SECONDS", 0)
    monkeypatch.setattr(slurm_queue, "ASK_SECONDS", 0)
    monkeypatch.setattr(executors.system_files, "adopt", lambda folder: None)
    (tmp_path / "ok.json").write_text('{"schema": 1, "status": "ok", "engine": "", "config": {}}')

    def run(*answers):
        (tmp_path / "answers").write_text("\n".join(answers) + "\n")
        executors.Slurm().run(tasks, tmp_path)
        return [result_of(task) for task in tasks]

    return run


@pytest.mark.parametrize(
    ("last", "cause"),
    [("7_1|OUT_OF_MEMORY|None", "ended as OUT_OF_MEMORY"), ("", "left the queue")],
)
def test_a_killed_job_ends_the_wait_and_is_named(cluster, tasks, tmp_path, last, cause):
    tasks[1].record("an earlier sweep's error", "error")
    log = "echo 'Detected 1 oom_kill event' > slurm/7_1_0_log.err"
    running = "echo '7_1|RUNNING|None'"
    good, killed = cluster(f"{FINISH.format(0)}; {log}; {running}", last)
    assert (good["status"], killed["status"]) == ("ok", "job-failed")
    assert f"job 7_1 {cause} with no result: Detected 1 oom_kill event" in killed["error"]
    assert killed["provenance"] == versions.stamp()
    assert not any(path.is_symlink() for path in (tmp_path / "slurm").iterdir())


def test_a_requeued_job_and_a_brief_outage_are_waited_for(cluster):
    queued = "7_0|PENDING|BeginTime,7_1|PENDING|Priority"
    outage = ["!exit 1"] * 3
    answers = ["7_0|PREEMPTED|None", queued, *outage, "", queued, *map(FINISH.format, "01")]
    assert [result["status"] for result in cluster(*answers)] == ["ok", "ok"]


def test_a_job_that_can_never_start_is_cancelled(cluster, tmp_path):
    results = cluster("7_0|PENDING|PartitionTimeLimit,7_1|PENDING|QOSMaxWallDurationPerJobLimit")
    assert "could never start (PartitionTimeLimit)" in results[0]["error"]
    assert sorted((tmp_path / "cancelled").read_text().split()) == ["7_0", "7_1"]


def test_a_slurm_that_stays_away_is_named_and_keeps_its_jobs(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(slurm_queue, "PATIENCE_SECONDS", 0.05)
    with pytest.raises(PccsimError, match=r"squeue has failed .*: Unable to contact"):
        cluster("!echo Unable to contact slurm controller >&2; exit 1")
    assert not (tmp_path / "cancelled").exists()


def test_a_broken_slurm_command_is_named(cluster, tmp_path):
    (tmp_path / "bin/sbatch").write_text("#!/bin/sh\necho Ask your administrator\n")
    with pytest.raises(PccsimError, match=r"Slurm refused the jobs: .*Ask your administrator"):
        cluster("")
    (tmp_path / "bin/srun").unlink()
    with pytest.raises(PccsimError, match="needs srun"):
        cluster("")


@pytest.mark.parametrize(("module", "step"), [(cache, "locked"), (runner, "engine_for")])
def test_a_failure_before_the_run_has_begun_is_recorded(tasks, monkeypatch, module, step):
    def fail(*arguments):
        raise PccsimError("the cause")

    tasks[0].record("an earlier sweep's error", "error")
    monkeypatch.setattr(module, step, fail)
    tasks[0]()
    assert result_of(tasks[0])["error"] == "the cause"


def test_a_failure_that_cannot_be_recorded_is_printed(tasks, tmp_path, capsys):
    (tmp_path / "runs").touch()
    tasks[0]()
    assert f"runs{os.sep}0: " in capsys.readouterr().err


def test_a_full_disk_does_not_stop_the_other_runs(tasks, monkeypatch, capsys):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    tasks[0].record("the cause", "error")
    assert "the cause" in capsys.readouterr().err
