"""The profile of walks by code and by data structure, and the advice that follows from it."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support import MIB

from pccsim import api
from pccsim.runs import advice, sources
from pccsim.runs.symbols import Frame, past_allocators
from pccsim.studies import study
from pccsim.support.errors import PccsimError

SOURCE = Path(__file__).parent / "programs/ratios.c"
PROFILED = {"profile.sources": True}
STEPS = "200000"


def built(folder, *flags, compiler="gcc"):
    subprocess.run([compiler, "-O2", "-g", *flags, SOURCE, "-o", folder / "ratios"], check=True)
    return str(folder / "ratios")


def table(result, name):
    rows = sources.read(result["out"] / name)
    assert sum(int(row["walks"]) for row in rows) == result["metrics"]["walks"]
    assert sum(int(row["kernel_walks"]) for row in rows) == result["metrics"]["kernel_walks"]
    return rows


def share(rows, column, text):
    own = sum(int(row["walks"]) for row in rows if text in row[column])
    return own / sum(int(row["walks"]) for row in rows)


def check_ratios(result, within=0.01):
    code, data = table(result, "sources.csv"), table(result, "allocations.csv")
    assert share(code, "function", "touch") == pytest.approx(0.75, abs=within)
    assert share(code, "code", "direct") == pytest.approx(0.25, abs=within)
    assert Path(code[0]["file"]) == SOURCE
    assert "inlined" in SOURCE.read_text().splitlines()[int(code[0]["line"]) - 1]
    assert share(data, "code", "first array") == pytest.approx(0.5, abs=within)
    assert share(data, "code", "second array") == pytest.approx(0.25, abs=within)
    assert share(data, "name", "global_array") == pytest.approx(0.25, abs=within)
    assert [int(row["bytes"]) for row in data[:3]] == [8 * MIB] * 3


@pytest.mark.parametrize(
    ("compiler", "flags"),
    [("gcc", []), ("gcc", ["-static"]), ("g++", ["-O0"]), ("g++", ["-static"])],
    ids=["c", "static-c", "c++", "static-c++"],
)
def test_walks_are_shared_out_in_the_programs_ratios(run, tmp_path, compiler, flags):
    check_ratios(run("base", [built(tmp_path, *flags, compiler=compiler), STEPS], PROFILED))


def test_it_follows_exec_and_fork_and_a_debug_file_and_changes_no_count(run, tmp_path):
    program = built(tmp_path)
    for command in (
        ["objcopy", "--only-keep-debug", program, f"{program}.debug"],
        ["objcopy", "--strip-all", f"--add-gnu-debuglink={program}.debug", program],
    ):
        subprocess.run(command, check=True)
    command = ["/bin/sh", "-c", f"ls / && {program} {STEPS} fork"]
    attached = {"attachments": api.Attachments(inputs=[program])}
    profiled, plain = (run("base", command, each, **attached) for each in (PROFILED, {}))
    check_ratios(profiled)
    assert profiled["metrics"] == plain["metrics"]
    kernel = [row for row in table(profiled, "sources.csv") if int(row["kernel_walks"])]
    assert any(re.search(r"mm/\w+\.c$", row["file"]) and row["line"] for row in kernel)


@pytest.mark.gem5
@pytest.mark.parametrize("cpu", ["atomic", pytest.param("o3", marks=pytest.mark.long)])
def test_gem5_gives_the_same_shares(run, tmp_path, cpu):
    program = built(tmp_path, "-static", "-DPAGES=512")
    settings = {**PROFILED, "cpu": cpu}
    result = run("base", [program, "40000"], settings, engine="gem5", machine="haswell-scaled")
    code, data = table(result, "sources.csv"), table(result, "allocations.csv")
    assert share(code, "function", "touch") == pytest.approx(0.75, abs=0.01)
    assert share(data, "code", "first array") == pytest.approx(0.5, abs=0.01)
    assert share(data, "name", "global_array") == pytest.approx(0.25, abs=0.01)
    if cpu == "o3":
        assert sum(int(row["walk_cycles"]) for row in code) == result["metrics"]["walk_cycles"]


def test_with_no_symbols_it_gives_offsets_and_a_workloads_own_names(run):
    result = run("pcc", "gups:size=16MiB,updates=200k", PROFILED)
    code, data = table(result, "sources.csv")[0], table(result, "allocations.csv")[0]
    assert (Path(code["file"]).name, code["function"], code["line"]) == ("gups", "", "")
    assert int(code["offset"], 16) > 0x400000
    assert data["name"] in result["processes"][0]["arrays"]


def test_the_advised_list_removes_what_the_advice_says(pccsim, tmp_path):
    given = ["--set", "machine.memory=256MiB", "--set", "os.budget=100%"]
    given += ["--", built(tmp_path), "1000000"]
    done = pccsim(
        "compare", "--policy", "base", "--set", "profile.sources=true", "--out", "a", *given
    )
    assert "first array" in done.stdout
    assert "a/base/advice.csv" in done.stdout
    assert pccsim("run", "--policy", "a/base/advice.csv", "--out", "b", *given).returncode == 0
    before, after = (api.load(tmp_path / name).metrics["walks"] for name in ("a/base", "b"))
    said = sum(row["share_of_walks"] for row in advice.read(tmp_path / "a/base"))
    assert said > 0.6
    assert 1 - after / before == pytest.approx(said, abs=0.05)

    page = api.report(tmp_path / "a", titles=False).read_text()
    assert "global_array" in page
    assert "<figcaption>Accesses that miss the L1 TLB (QEMU)." in page
    assert "Physical memory" not in page
    if not shutil.which("callgrind_annotate"):
        pytest.skip("callgrind.out is NOT CHECKED, since Valgrind is not installed")
    listing = subprocess.run(
        ["callgrind_annotate", tmp_path / "a/base/callgrind.out"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert re.search(rf"{before:,} \(100.0%\).*PROGRAM TOTALS", listing.stdout)


@pytest.mark.parametrize(
    "wrappers",
    [
        ["operator new(unsigned long)", "std::vector<int, std::allocator<int> >::resize(long)"],
        ["", "sqlite3Malloc"],
        ["pvector<std::pair<int, int> >::pvector(unsigned long)"],
        ["void std::vector<int>::_M_realloc_insert<int const&>(int const&)", "xmalloc"],
    ],
)
def test_a_call_site_lies_past_the_allocators_frames(wrappers):
    names = [*wrappers, "build(std::vector<int>&)", "std::thread::_State_impl<int>::_M_run()"]
    stack = [Frame(name, "a.cc", 1, None) for name in names]
    assert past_allocators(stack) == stack[-2:]


@pytest.mark.gem5
def test_a_guest_that_qemu_loaded_cannot_be_profiled(run):
    with pytest.raises(PccsimError, match="must watch the program load"):
        run("base", "gups:size=16MiB", {**PROFILED, "gem5.load": "qemu"}, engine="gem5")


def test_a_study_ties_one_setting_to_another(tmp_path):
    def points(tied):
        path = tmp_path / "s.toml"
        path.write_text(f"[grid]\npcc.entries = [8, 32]\nseed = [1, 2]\n{tied}")
        return study.points(study.read(path, None), path)

    found = points(f'[tied."pcc.entries"]\npcc.ways = {json.dumps([2, 4])}')
    assert [(p["pcc.entries"], p["pcc.ways"]) for p in found] == [(8, 2), (8, 2), (32, 4), (32, 4)]
    with pytest.raises(PccsimError, match="must be a list of 2 values"):
        points('[tied."pcc.entries"]\npcc.ways = [2]')
    with pytest.raises(PccsimError, match="in quotes"):
        points("[tied.pcc.entries]\npcc.ways = [2, 4]")
