"""Whatever goes wrong, the result is not ok and the message says why."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from pccsim.engines.base import Plan
from pccsim.engines.watch import Watch
from pccsim.runs.resolve import resolve
from pccsim.support.errors import PccsimError
from pccsim.support.paths import SOURCES, cache_root

MARKED = ["program:region=markers"]
CASES = {
    "fail": ("workload-failed", "status 1: 'misbehave: as asked'", {}),
    "crash": ("workload-failed", "Illegal instruction", {}),
    "wrong": ("wrong-answer", "wrong answer", {}),
    "unmarked": ("workload-failed", "no m5ops work begin marker", {}),
    "spin": ("hang", "limits.instructions", {"limits.instructions": "2M"}),
}
SLOW_CASES = {
    "hog": ("out-of-memory", "raise machine.memory", {}),
    "panic": ("out-of-memory", "raise machine.memory", {}),
    "sleep": ("hang", "limits.idle_seconds", {"limits.idle_seconds": 1}),
}


def expect(run, tmp_path, engine, how, status, words, settings):
    with pytest.raises(PccsimError, match=words):
        run("base", ["pccsim:misbehave", how], settings, engine=engine, workload=MARKED)
    result = json.loads((tmp_path / "0/result.json").read_text())
    assert result["status"] == status
    assert "metrics" not in result
    assert "Linux version 6.12" in (tmp_path / "0/console.log").read_text()


@pytest.mark.parametrize("how", CASES)
def test_a_failing_workload(run, tmp_path, engine, how):
    expect(run, tmp_path, engine, how, *CASES[how])


@pytest.mark.parametrize("how", SLOW_CASES)
def test_a_workload_that_takes_long_to_fail(run, tmp_path, slow_engine, how):
    expect(run, tmp_path, slow_engine, how, *SLOW_CASES[how])


@pytest.mark.gem5
def test_an_instruction_that_gem5_would_skip(run, tmp_path):
    expect(run, tmp_path, "gem5", "skipped", "unimplemented-instruction", "lar", {})


def test_a_guest_panic(run, engine):
    def edit(job):
        job.begin.append(["write", "/proc/sysrq-trigger", "c"])

    with pytest.raises(PccsimError, match="the guest kernel panicked: sysrq triggered crash"):
        run("base", ["pccsim:misbehave", "echo"], engine=engine, edit=edit)


def test_too_little_memory_for_the_margin(run):
    with pytest.raises(PccsimError, match=r"too little guest memory.*os\.margin"):
        run("pcc", "gups:size=16MiB", {"os.fragmentation": "50%", "os.margin": "1GiB"})


def test_arguments_reach_the_program_as_typed(run):
    words = ["two words", "$(reboot)", "", "a\nb", "é", "--set"]
    stdout = run("base", ["pccsim:misbehave", "echo", *words])["stdout"]
    assert stdout == "".join(f"[{word}]\n" for word in words) + "answer: right\n"


def processes_in(folders):
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        try:
            found += [link] if link.readlink() in folders else []
        except OSError:
            continue
    return found


def test_ctrl_c_leaves_nothing_behind(tmp_path, engine):
    out = tmp_path / "out"
    # A guest of a size of its own makes gem5 boot afresh, into the cache.
    # A shell's background job, as the tests may be, starts with Ctrl-C ignored.
    command = [
        "env",
        "--default-signal=INT",
        sys.executable,
        "-P",
        "-m",
        "pccsim",
        "run",
        "--engine",
        engine,
        "--out",
        out,
    ]
    command += ["--set", "machine.memory=160MiB", "--", "pccsim:misbehave", "spin"]
    env = {**os.environ, "PYTHONPATH": str(SOURCES / "scripts")}
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as child:
        # QEMU's boot is over, and its process gone, by the time that it is announced.
        stage = "measuring" if engine == "qemu" else ""
        assert any(f"on {engine}: {stage}" in line for line in child.stderr)
        children = Path(f"/proc/{child.pid}/task/{child.pid}/children").read_text().split()
        folders = [Path(f"/proc/{pid}/cwd").readlink() for pid in children]
        child.send_signal(signal.SIGINT)
        assert child.wait(60) == 130
    time.sleep(0.1)
    assert folders
    assert not processes_in(folders)
    assert not any(folder.exists() for folder in folders if folder.is_relative_to(cache_root()))
    assert json.loads((out / "result.json").read_text())["status"] == "interrupted"


def test_an_output_that_vanishes_while_it_is_measured_is_passed_over(tmp_path):
    config = resolve(workload=["gups:size=4MiB"], settings={"limits.output": 10})
    watch = Watch(Plan(config, None, None, None), tmp_path)
    (tmp_path / "guest/out").mkdir(parents=True)
    (tmp_path / "guest/out/stdout.0").symlink_to("gone")
    watch.check_output()
    (tmp_path / "guest/out/stderr.0").write_bytes(bytes(11))
    with pytest.raises(PccsimError, match=r"limits\.output"):
        watch.check_output()
