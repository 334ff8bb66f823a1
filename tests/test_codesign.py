"""Users' own hardware, policies and scripts, and the tools for debugging them."""

import configparser
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support import MIB, events, refusal

from pccsim import api
from pccsim.build import extensions, gem5, kernel
from pccsim.config import policies
from pccsim.guest import replay
from pccsim.runs.resolve import resolve
from pccsim.support.errors import PccsimError
from pccsim.support.paths import SOURCES

SAVED = re.compile(r"Save \w+ as `([\w.]+)`:\n\n```\w+\n(.*?)```", re.DOTALL)
PAGE = (SOURCES / "docs/codesign.md").read_text()
FILES = dict(SAVED.findall(PAGE))
GUPS = "gups:size=16MiB,updates=100k"
QUICK = {"pcc.interval": 30_000, "os.budget": "4MiB"}
WORDS = ["--workload", GUPS, "--set", "pcc.interval=30k", "--set", "machine.memory=256MiB"]


def versions(name):
    """A released page must go on working as it was written. It is run too if its code differs."""
    files = [*sorted(SOURCES.glob(f"tests/data/released/*/{name}")), SOURCES / "docs" / name]
    by_code = {tuple(re.findall(r"```.*?```", f.read_text(), re.DOTALL)): f for f in files}
    pages = [pytest.param(file.read_text(), id=file.parent.name) for file in by_code.values()]
    return pytest.mark.parametrize("page", pages)


def follow_the_tutorial(page, folder, wanted):
    for name, text in SAVED.findall(page):
        (folder / name).write_text(text)
    first, *steps = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)
    functions = 'pccsim() { "$PYTHON" -P -m pccsim "$@"; }; python3() { "$PYTHON" "$@"; }\n'
    env = {**os.environ, "PYTHON": sys.executable, "PYTHONPATH": str(SOURCES / "scripts")}
    script = functions + first + "".join(filter(wanted, steps))
    done = subprocess.run(
        ["sh", "-ec", script], cwd=folder, env=env, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@versions("mmu.md")
def test_the_plug_in_of_the_page_on_the_mmu(tmp_path, engine, page):
    follow_the_tutorial(page, tmp_path, lambda step: f"engine {engine}" in step)
    (result,) = map(api.load, tmp_path.glob("m[12]"))
    # Each miss fetches the next four of the 2,048 pages.
    assert result.metrics["walks"] == pytest.approx(2048 / 5, rel=0.024)
    assert result.tracker["mmu_fills"] == pytest.approx(2048 * 4 / 5, rel=0.024)
    assert len((tmp_path / "stride.cc").read_text().splitlines()) < 60


@versions("codesign.md")
def test_the_tutorial(tmp_path, engine, page):
    on_gem5 = engine == "gem5"
    follow_the_tutorial(
        page, tmp_path, lambda s: ("engine gem5" in s) == on_gem5 and "script" not in s
    )
    tracked, promoted = (api.load(tmp_path / f"{kind}{1 + on_gem5}") for kind in "tp")
    assert tracked.tracker["samples"] == pytest.approx(tracked.metrics["walks"] / 16, rel=0.01)
    assert tracked.metrics["huge_bytes"] == promoted.metrics["huge_bytes"] == 4 * MIB
    assert all(int(e["value"]) >= 500 for e in events({"out": promoted.folder}, "promote"))
    assert all(len(text.splitlines()) < 100 for text in FILES.values())
    if not on_gem5:
        listed = {"out": tmp_path / "l1"}
        assert [e["address"] for e in events(listed, "promote", "demote")] == [
            "0x100000000000",
            "0x100000200000",
            "0x100000000000",
        ]


@pytest.mark.gem5
@pytest.mark.long
@versions("codesign.md")
def test_the_tutorials_board(tmp_path, page):
    follow_the_tutorial(page, tmp_path, lambda step: "script" in step)
    assert api.load(tmp_path / "b1").metrics["huge_bytes"] == 4 * MIB
    assert "entries=64" in (tmp_path / "b1/config.ini").read_text()


@pytest.mark.gem5
@pytest.mark.long
def test_attach_works_on_the_system_of_fs_py(run, monkeypatch):
    monkeypatch.setenv("GEM5_CONFIGS", str(gem5.find().tree / "configs"))
    script = {"gem5.script": SOURCES / "tests/gem5_plain.py"}
    result = run("pcc", GUPS, script | QUICK, engine="gem5")
    assert result["metrics"]["huge_bytes"] == 4 * MIB
    # fs.py runs the rest of the system at 1GHz.
    ini = configparser.ConfigParser()
    ini.read(result["out"] / "config.ini")
    assert ini["system.pcc_core.walker"]["clk_domain"] == "system.cpu_clk_domain"


@pytest.mark.gem5
def test_a_script_of_another_machine_is_told_the_settings(run, tmp_path):
    script = tmp_path / "board.py"
    script.write_text(FILES["my_board.py"].replace("3.2GHz", "2GHz"))
    with pytest.raises(PccsimError, match=r"--set machine\.core\.mhz=2000"):
        run("pcc", GUPS, {"gem5.script": script}, engine="gem5")


@pytest.mark.gem5
def test_parameters_reach_any_simobject(run):
    tiny = "gups:size=16MiB,updates=1k"
    good = {"gem5.params": "system.socket[:].core[:].pcc.entries = 24", "gem5.load": "qemu"}
    assert "entries=24" in (run("pcc", tiny, good, engine="gem5")["out"] / "config.ini").read_text()
    with pytest.raises(PccsimError, match=r"gem5\.params: .*nonesuch"):
        run("pcc", tiny, {**good, "gem5.params": "system.nonesuch = 1"}, engine="gem5")


def test_the_victim_cache_finds_the_hot_regions(run):
    victims = {"tracker.file": SOURCES / "examples/tracker/victim_cache.cc", **QUICK}
    result = run("pcc", GUPS, victims)
    assert result["metrics"]["huge_bytes"] == 4 * MIB
    # Once the TLB is full, each walk evicts one page.
    assert 0.9 < result["tracker"]["victims"] / result["tracker"]["walks_seen"] <= 1
    with pytest.raises(PccsimError, match="no setting 'entires'; it reads: entries"):
        run("pcc", GUPS, {**victims, "tracker.settings.entires": 4})


@pytest.mark.parametrize(("flag", "name"), [("--tracker", "my file.cc"), ("--policy", "my file.c")])
def test_a_compile_error_names_the_users_file(pccsim, tmp_path, flag, name):
    (tmp_path / name).write_text("\n\nint broken(void) { return nonesuch; }\n")
    done = pccsim("run", *WORDS, flag, name)
    assert "compiling" in refusal(done)
    assert re.search(rf"{re.escape(str(tmp_path / name))}:3:\d+: error: .*nonesuch", done.stderr)


def test_another_interface_version_is_refused(run, tmp_path):
    (tmp_path / "old.cc").write_text(
        'extern "C" [[gnu::visibility("default")]] const unsigned pccsim_tracker_version = 99;'
    )
    library = extensions.tracker(tmp_path / "old.cc")
    with pytest.raises(PccsimError, match="built for interface 99, and this is 1"):
        run("pcc", GUPS, {"tracker.file": library})
    (tmp_path / "old.c").write_text(
        '#include "policy.h"\nstatic int __init old(void) { return pcc_check_version(99); }\n'
        "pcc_initcall(old);\n"
    )
    module = extensions.policy(tmp_path / "old.c", kernel.vmlinux())
    with pytest.raises(PccsimError, match="built for policy interface 99, and this is 3"):
        run(str(module), GUPS)


def test_a_panic_in_a_policy_gives_its_source_line(run, tmp_path):
    lines = FILES["threshold.c"].splitlines()
    number = lines.index("\tpcc_for_each(c, &round->small) {")
    lines.insert(number, "\tWRITE_ONCE(*(int *)least_walks, 1);")
    (tmp_path / "bad.c").write_text("\n".join(lines))
    with pytest.raises(PccsimError, match=rf"It was at .*bad\.c:{number + 1}\b") as caught:
        run(str(tmp_path / "bad.c"), GUPS, QUICK)
    assert caught.value.status == "panic"
    assert re.search(
        r"promotion_thread.*mm/pcc/core/round\.c:\d+", (tmp_path / "0/backtrace.txt").read_text()
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0,0x200000\n61,4194304,0,Demote", [(1, 2 * MIB, 0, False), (3, 4 * MIB, 0, True)]),
        ("\ufeffAddress;Time\r\n0x200000;1k\r\n\r\n", [(34, 2 * MIB, 0, False)]),
        ("0,0x201000", "line 1: 0x201000 is not the start"),
        ("# none\n0,0x200000,1", "line 2: the run has no workload 1"),
        ("time,address,note\n0,0x200000,hot", [(1, 2 * MIB, 0, False)]),
        ("time,address,acton\n0,0x200000,demote", "may be meant as 'action'"),
        ("0,0x200000\n#REF!,0x400000", "line 2: '#REF!' is not a count"),
        ("0", "line 1: a row is"),
        ("1G,0x200000", "has a gap"),
        ("", "must list 1 to"),
    ],
)
def test_lists(tmp_path, text, expected):
    path, config = tmp_path / "list.csv", resolve(settings={"pcc.interval": 900})
    path.write_text(text)
    assert policies.find(str(path)).list == "file"
    if isinstance(expected, str):
        with pytest.raises(PccsimError, match=expected):
            replay.read(path, config)
    else:
        assert replay.read(path, config) == expected


def test_tracepoints_come_back(run):
    result = run("pcc", GUPS, {**QUICK, "kernel.trace": "pcc:pcc_promote"})
    assert (result["out"] / "trace.txt").read_text().count(" pcc_promote: ") == 2
    with pytest.raises(PccsimError, match="no tracepoint pcc/nonesuch"):
        run("pcc", GUPS, {"kernel.trace": "pcc:nonesuch"})


def test_rerun_repeats_a_result(pccsim, tmp_path):
    assert pccsim("run", *WORDS, "--out", "first").returncode == 0
    assert "differ" not in pccsim("rerun", "first", "--out", "second").stderr
    first, second = (api.load(tmp_path / name) for name in ("first", "second"))
    assert first.metrics == second.metrics != {}
    assert "cannot read" in refusal(pccsim("rerun", "absent"))


def test_a_result_of_the_first_release_opens(tmp_path):
    shutil.copy(SOURCES / "tests/data/result-schema-1.json", tmp_path / "result.json")
    old = api.load(tmp_path)
    assert old.config.sample.method == "gem5"
    assert api.dataframe(tmp_path)["walks"].tolist() == [old.metrics["walks"]]
    assert f"{old.metrics['walks']:,}" in api.report(tmp_path).read_text()


def command(*words):
    env = {**os.environ, "PYTHONPATH": str(SOURCES / "scripts")}
    return {"args": [sys.executable, "-P", "-m", "pccsim", *words], "env": env, "text": True}


def test_the_shell(tmp_path, slow_engine):
    words = ["shell", "--engine", slow_engine, "--set", "machine.memory=256MiB"]
    typed = "cat /sys/kernel/mm/pcc/policy; echo $((6 * 7))\n"
    done = subprocess.run(**command(*words), cwd=tmp_path, input=typed, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert "[pcc]" in done.stdout
    assert "\n42\n" in done.stdout


@pytest.mark.skipif(not shutil.which("gdb"), reason="gdb is not installed, so --gdb is NOT TESTED")
def test_gdb_stops_in_the_driver(tmp_path, slow_engine):
    words = ["run", *WORDS, "--engine", slow_engine, "--gdb"]
    with subprocess.Popen(**command(*words), cwd=tmp_path, stderr=subprocess.PIPE) as guest:
        advice = next(line for line in guest.stderr if "Run: " in line).partition("Run: ")[2]
        steps = "-ex 'hbreak pcc_promote' -ex continue -ex 'print/x c->addr' -ex delete -ex detach"
        said = subprocess.run(
            f"{advice.strip()} -batch {steps}",
            shell=True,
            capture_output=True,
            text=True,
            timeout=600,
        )
        guest.stderr.read()
    assert re.search(r"\$1 = 0x100000\w00000", said.stdout), said.stderr
    assert guest.returncode == 0


@pytest.mark.long
@pytest.mark.skipif(os.geteuid(), reason="it takes root to become another user")
def test_a_moved_bundle_runs_with_no_root_and_no_network(pccsim, tmp_path):
    assert pccsim("prepare", "--out", "made").returncode == 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.move(tmp_path / "made", folder / "moved here")
        (folder / "threshold.c").write_text(FILES["threshold.c"])
        os.chown(folder, 65534, 65534)
        alone = ["unshare", "--net", "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
        words = ["compare", *WORDS, "--set", "os.budget=4MiB", "--policy", "pcc,threshold.c"]
        done = subprocess.run(
            [*alone, folder / "moved here/pccsim", *words, "--out", "out"],
            cwd=folder,
            env={"HOME": name, "PATH": "/usr/bin:/bin"},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        rows = json.loads((folder / "out/compare.json").read_text())["rows"]
    assert [row["huge_bytes"] for row in rows] == [4 * MIB] * 2


@pytest.mark.gem5
def test_debug_flags_are_refused_by_a_build_that_cannot_trace(run, monkeypatch):
    monkeypatch.setattr(gem5.Gem5, "traces", False)
    with pytest.raises(PccsimError, match=r"gem5\.fast has no tracing"):
        run("pcc", "gups", {"gem5.debug_flags": "PCC"}, engine="gem5")


@pytest.mark.gem5
def test_debug_flags_cover_the_region_alone(run):
    if not gem5.find().traces:
        pytest.skip("gem5.fast has no tracing, so debug flags are NOT TESTED here")
    settings = {"gem5.debug_flags": "PCC,PCCWalk", "gem5.load": "qemu", "pcc.interval": 1500}
    result = run("pcc", "gups:size=16MiB,updates=1k", settings, engine="gem5")
    lines = re.findall(r"^ *\d+: \S*walker: ", (result["out"] / "gem5.log").read_text(), re.M)
    assert result["metrics"]["walks"] <= len(lines) < 2 * result["metrics"]["walks"]
