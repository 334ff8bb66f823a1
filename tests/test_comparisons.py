"""A comparison sets like against like, whether compare, a study or a report makes it."""

import csv
import json
import shutil
import uuid

import pytest
from support import MIB, refusal

from pccsim import api
from pccsim.engines.qemu import QemuEngine
from pccsim.features import Setup
from pccsim.guest import sizing
from pccsim.runs import fitting
from pccsim.studies import runs, study, table
from pccsim.support.errors import PccsimError
from pccsim.support.paths import SOURCES

GUPS = "gups:size=8MiB,updates=50k"
REGIONS = 120
# With 4KB pages it needs almost nothing, and with huge pages 240MiB.
THIN = f"""
#include <sys/mman.h>
int main(void) {{
    long size = {REGIONS}L << 21;
    volatile char *heap = mmap(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (long at = 0; at < size; at += 1 << 21)
        heap[at] = 1;
}}
"""


def read_csv(path):
    with path.open(newline="") as stream:
        return list(csv.DictReader(stream))


@pytest.fixture
def thin(build, monkeypatch):
    """A program that outgrows the default machine, which is made small so as to be quick."""
    monkeypatch.setattr(sizing, "UNKNOWN_PROGRAM", 32 * MIB)
    return build(THIN, "-O2", "-static")


def test_ideal_fails_rather_than_make_do_with_small_pages(run, slow_engine, thin):
    with pytest.raises(PccsimError, match=r"raise machine\.memory from 256MiB") as caught:
        run("ideal", [thin], engine=slow_engine)
    assert caught.value.status == "out-of-memory"


def test_a_comparison_runs_the_program_once_for_each_policy(build, tmp_path, monkeypatch):
    # The text makes it a program that the cache has not seen.
    program = build(f'int main(void) {{}} char id[] = "{uuid.uuid4()}";')
    titles, simulate = [], QemuEngine.simulate

    def counted(engine, plan, out):
        titles.append(plan.title)
        return simulate(engine, plan, out)

    monkeypatch.setattr(QemuEngine, "simulate", counted)
    configs = [
        api.configure(engine="qemu", policy=p, command=[program], settings={"os.budget": "50%"})
        for p in ("thp", "base")
    ]
    rows = api.compare(configs, tmp_path / "out", fit=fitting.SETTINGS)
    assert titles == ["base on qemu", "thp on qemu"]
    assert [row["status"] for row in rows] == ["ok", "ok"]
    base, thp = (api.load(tmp_path / "out" / name).metrics for name in ("base", "thp"))
    assert thp["base_footprint_bytes"] == base["footprint_bytes"]


@pytest.mark.parametrize("hungry", ["ideal", "thp"])
def test_compare_grows_the_machine_for_all(thin, tmp_path, hungry):
    configs = [api.configure(engine="qemu", policy=p, command=[thin]) for p in ("base", hungry)]
    rows = api.compare(configs, tmp_path / "out", fit=fitting.SETTINGS)
    assert rows[1]["peak_huge_bytes"] >= (REGIONS - 1) * 2 * MIB
    (memory,) = {api.load(tmp_path / "out" / row["policy"]).config.machine.memory for row in rows}
    assert memory > configs[0].machine.memory
    summary = json.loads((tmp_path / "out/compare.json").read_text())
    assert f"{memory // MIB}MiB of memory" in summary["setup"]
    assert summary["warnings"] == [] or hungry == "thp"
    assert not any("pcc.interval" in line for line in summary["warnings"])


def test_a_study_grows_the_machine_for_all(thin, tmp_path):
    (tmp_path / "s.toml").write_text(
        f'[common]\nengine = "qemu"\npolicy = "ideal"\ncommand = ["{thin}"]'
    )
    base, ideal = api.sweep(tmp_path / "s.toml", tmp_path / "out")
    assert ideal["peak_huge_bytes"] >= (REGIONS - 1) * 2 * MIB
    first, second = (api.load(tmp_path / "out/runs" / row["run"]) for row in (base, ideal))
    assert first.config.machine == second.config.machine
    made = {file: file.stat().st_mtime_ns for file in tmp_path.glob("out/runs/*/result.json")}
    assert api.sweep(tmp_path / "s.toml", tmp_path / "out") == [base, ideal]
    assert made == {file: file.stat().st_mtime_ns for file in made}


def test_compare_gives_all_the_machine_that_1gb_pages_need():
    base, trident = (
        api.configure(policy=p, workload="gups:size=2GiB") for p in ("base", "trident")
    )
    assert base.machine.memory < trident.machine.memory
    assert [each.machine for each in fitting.on_one_machine([base, trident])] == [
        trident.machine
    ] * 2


def test_compare_refuses_unlike_machines(tmp_path):
    configs = [
        api.configure(policy=policy, settings={"machine.memory": memory})
        for policy, memory in (("base", "2GiB"), ("pcc", "3GiB"))
    ]
    with pytest.raises(PccsimError, match=r"base and pcc differ in their machine\.memory"):
        api.compare(configs, tmp_path / "out")


@pytest.mark.parametrize(
    "text",
    [
        'os = { schedule = "paper", promotion_core = 0 }\n[grid]\npolicy = ["base", "pcc"]',
        'os.schedule = "paper"',
        '[grid]\npolicy = ["pcc", "trident"]',
        'policy = "hugetlb"\nhugetlb.size = "1G"',
        'os.fragmentation = "50%"\n[grid]\nos.margin = ["35%", "3GiB"]',
    ],
)
def test_a_studys_points_and_baselines_have_one_machine(tmp_path, text):
    path = tmp_path / "s.toml"
    common = 'baselines = ["base", "ideal"]\n[common]\nengine = "qemu"\nworkload = "gups:size=2GiB"'
    path.write_text(f"{common}\n{text}")
    _, configs = runs.expand(study.read(path, None), path, None)
    first, *others = configs.values()
    assert len(others) >= 2
    for config in configs.values():
        assert (config.machine, config.os.cpu_bind) == (first.machine, first.os.cpu_bind)
        assert config.machine.memory >= Setup(fitting.with_memory(config, None)).memory()


def test_one_failure_leaves_the_rest_and_a_report_agrees(pccsim, tmp_path):
    (tmp_path / "=1,$\\x$.csv").write_text("time,address\n0,0x100000000000\n")
    (tmp_path / "bad.ko").write_text("no module")
    words = ["--workload", GUPS, "--set", "pcc.interval=30k", "--out", "out"]
    done = pccsim(
        "compare", *words, "--policy", "ideal,bad.ko,base,hawkeye", "--policy", "=1,$\\x$.csv"
    )
    assert refusal(done).startswith("pccsim: error: bad.ko failed: ")
    assert "fragmentation 90%" in done.stdout
    rows = {row["policy"]: row for row in read_csv(tmp_path / "out/compare.csv")}
    assert [name for name, row in rows.items() if row["status"] != "ok"] == ["bad.ko"]
    assert rows["'=1,$\\x$.csv"]["promotions"] == "1"
    assert rows["ideal"]["removable_walks_removed"] == "1"
    assert int(rows["hawkeye"]["scan_instructions"]) > 0
    assert f"{int(rows['base']['walks']):,}" in done.stdout
    # The user did not ask for fragmentation, so ideal is not blamed for ignoring it.
    assert "os.fragmentation" not in str(api.load(tmp_path / "out/ideal").warnings)
    reported = table.read(tmp_path / "out").entries
    for row in csv.DictReader(table.as_csv([entry.row for entry in reported]).splitlines()):
        assert rows.pop(row["policy"]).items() <= row.items()
        assert "unused-setting" not in row["warnings"]
    assert not rows


@pytest.fixture
def stored(tmp_path):
    """A stored comparison, and a function that changes one of its results."""
    folder = shutil.copytree(SOURCES / "tests/data/released/2dda8e4/sampled", tmp_path / "runs")

    def edit(run, path, value):
        data = part = json.loads((folder / run / "result.json").read_text())
        *above, last = path.split(".")
        for name in above:
            part = part.setdefault(name, {})
        part[last] = value
        (folder / run / "result.json").write_text(json.dumps(data))

    return folder, edit


def pcc_of(folder):
    (entry,) = [each for each in table.read(folder).entries if each.row["policy"] == "pcc"]
    return entry


@pytest.mark.parametrize(
    ("path", "value", "difference"),
    [
        ("provenance.inputs.0/gups", "rebuilt", "program or inputs"),
        ("provenance.inputs.0/stdin", "more", "program or inputs"),
        ("provenance.system_files", "other", "system files"),
        ("provenance.gem5_sha256", "rebuilt", "simulator"),
        ("provenance.model", 2, "simulator"),
        ("provenance.kernel_sha256", "rebuilt", "guest kernel or init"),
        ("config.machine.memory", 4096 * MIB, "machine.memory"),
        ("config.os.min_free_kbytes", 8192, "os.min_free_kbytes"),
        ("provenance.commit", "later", None),
        ("provenance.inputs.fragmenter", "ours", None),
        ("config.gem5.load", "qemu", None),
        ("config.os.fragmentation", "50%", None),
    ],
)
def test_a_report_pairs_only_like_runs(stored, path, value, difference):
    folder, edit = stored
    edit("base", path, value)
    entry = pcc_of(folder)
    if difference:
        assert "speedup" not in entry.row
        assert entry.warnings[-1].message.endswith(f"differ in their {difference}.")
    else:
        assert entry.row["speedup"] == pytest.approx(0.7827, abs=1e-4)


def test_a_report_finds_the_like_baseline_among_others(stored):
    folder, edit = stored
    for name, path, value in (("a", "provenance.model", 2), ("z", "status", "hang")):
        shutil.copytree(folder / "base", folder / name)
        edit(name, path, value)
    assert pcc_of(folder).base.folder.name == "base"


@pytest.mark.parametrize(("library", "paired"), [("old", True), ("new", False)])
def test_only_system_files_that_both_runs_read_must_agree(stored, library, paired):
    folder, edit = stored
    for run, read in (
        ("base", {"/usr/a.so": "old"}),
        ("pcc", {"/usr/a.so": library, "/etc/b": ""}),
    ):
        edit(run, "provenance.system_files", run)
        (folder / run / "system-files.json").write_text(json.dumps({"read": read}))
    assert ("speedup" in pcc_of(folder).row) == paired
