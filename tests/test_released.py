"""The files that a release wrote, or was given, keep working. test_codesign.py runs its programs.

data/released has a folder for each release, by its commit. Never edit those files.
"""

import csv
import json
import shutil

import jsonschema
import pytest

from pccsim import api
from pccsim.inputs import graphs
from pccsim.replay import regions
from pccsim.replay.experiment import Replay
from pccsim.runs import compare
from pccsim.support.paths import SOURCES


@pytest.fixture
def releases(tmp_path):
    return shutil.copytree(SOURCES / "tests/data/released", tmp_path / "released")


@pytest.fixture
def released(releases):
    return releases / "2dda8e4"


@pytest.fixture
def later(releases):
    return releases / "1a5023d"


def table(path):
    with path.open(newline="") as stream:
        return list(csv.DictReader(stream))


def assert_same_cells(old, new):
    assert len(old) == len(new) > 1
    for stored, row in zip(old, new, strict=True):
        assert stored == {name: str(row.get(name, "")) for name in stored}


def test_stored_results_open_whole_and_obey_the_schema(releases):
    schema = json.loads((SOURCES / "docs/result.schema.json").read_text())
    files = list(releases.rglob("result.json"))
    assert len(files) == 14
    for result in map(api.load, files):
        jsonschema.validate(result.data, schema)
        assert result.config.machine.isa == "v1"
        again = result.run.as_json()
        for name in result.data.keys() - {"config", "sampling"}:
            assert again[name] == result.data[name], name
        for name, value in result.data.get("sampling", {}).items():
            assert again["sampling"][name] == value, name


def test_an_estimate_for_an_address_space_becomes_its_workloads(released):
    result = api.load(released / "sampled/pcc")
    (process,), spaces = result.run.processes, result.data["sampling"]["spaces"]
    assert result.run.sampling.workloads["0"].model_dump() == spaces[str(process.root)]


def test_a_result_opens_after_its_policy_has_left_the_clone(later):
    data = json.loads((later / "listed/result.json").read_text())
    data["config"] |= {"policy": "gone", "gone": {"most": 3}}
    (later / "listed/result.json").write_text(json.dumps(data))
    assert f"{data['metrics']['walks']:,}" in api.report(later / "listed").read_text()


def test_a_study_with_a_retired_setting_reports_and_goes_on(later):
    folder = later / "study"
    stored = table(folder / "runs.csv")
    api.report(folder)
    assert_same_cells(stored, table(folder / "report/runs.csv"))
    faults = [api.load(folder / "runs" / row["run"]).config.os.fault for row in stored]
    assert faults == [None, None, "huge"]
    rows = api.sweep(later / "study.toml", folder)
    assert [api.load(folder / "runs" / row["run"]).config.os.fault for row in rows] == faults
    for old, new in zip(stored, rows, strict=True):
        assert new["huge_bytes"] == int(old["huge_bytes"])
        assert new["walks"] == pytest.approx(int(old["walks"]), rel=0.01)


def test_a_stored_list_and_suite_are_read_as_before(later, monkeypatch):
    monkeypatch.chdir(later)
    old = api.load("listed")
    new = api.run(old.config.model_copy(update={"policy": str(later / "list.csv")}), "again")
    for name in ("promotions", "demotions", "huge_bytes"):
        assert new.metrics[name] == old.metrics[name] > 0
    for name in ("canneal", "2500000.nets"):
        shutil.copy("/bin/true", name)
    (workload,) = api.resolve(workload=["parsec.canneal:dir=.,suite=suite.toml"]).workloads
    assert workload.command[1:] == ("1", "15000", "2000", "2500000.nets", "6000")


def test_a_later_sampled_comparison_gives_its_own_table(later):
    runs = [api.load(later / "sampled" / policy).run for policy in ("base", "pcc")]
    stored = table(later / "sampled/compare.csv")
    # That release's table counted the scans as part of the policy's instructions.
    for row, run in zip(stored, runs, strict=True):
        row["policy_instructions"] = str(
            int(row["policy_instructions"]) - run.totals.scan_instructions
        )
    assert_same_cells(stored, compare.rows(runs))


def test_a_stored_replay_opens_and_its_run_gives_the_same_promotions(later):
    stored = json.loads((later / "result/replay.json").read_text())
    assert Replay.model_validate(stored).model_dump(mode="json").items() >= stored.items()
    result = api.load(later / "result")
    found = regions.promotions(result)
    assert len(found) == result.metrics["promotions"] > 0
    assert all(0 < each.progress < 1 for each in found)


def test_a_stored_run_reports_and_runs_again(released):
    old = api.load(released / "result")
    page = api.report(old.folder).read_text()
    assert f"{old.metrics['walks']:,}" in page
    assert "Walks by address and time" in page
    new = api.rerun(old.folder, released / "again")
    assert new.metrics["walks"] == pytest.approx(old.metrics["walks"], rel=0.005)
    assert new.metrics["huge_bytes"] == old.metrics["huge_bytes"]


def test_a_stored_sampled_comparison_gives_its_own_table(released):
    runs = [api.load(released / "sampled" / policy).run for policy in ("base", "pcc")]
    stored, rows = table(released / "sampled/compare.csv"), compare.rows(runs)
    # Three windows of the policy hold nearly all the error. The release gave it 11 degrees of
    # freedom, for which Student's t is 2.2. It has about 1.7, for which t is 5.2.
    margins = [float(row.pop("speedup_ci95")) for row in stored]
    assert rows[1]["speedup_ci95"] / margins[1] == pytest.approx(5.2 / 2.2, rel=0.02)
    assert_same_cells(stored, rows)
    assert f"±{rows[1]['speedup_ci95']:.3f}" in api.report(released / "sampled").read_text()


@pytest.mark.gem5
@pytest.mark.long
def test_a_stored_sampled_run_runs_again(released):
    old = api.load(released / "sampled/base")
    new = api.rerun(old.folder, released / "again")
    assert new.metrics["cycles"] == pytest.approx(old.metrics["cycles"], rel=0.05)


def test_a_stored_study_reports_and_goes_on_from_its_study_and_machine_files(released):
    folder = released / "study"
    stored, kept = table(folder / "runs.csv"), set(folder.glob("runs/*/result.json"))
    api.report(folder)
    assert_same_cells(stored, table(folder / "report/runs.csv"))
    rows = api.sweep(released / "study.toml", folder)
    assert kept < set(folder.glob("runs/*/result.json"))
    for old, new in zip(stored, rows, strict=True):
        if new["policy"] == "pcc":
            # The stored runs are wrong: their promotions, from a second core, came too late.
            assert new["walks"] < 0.9 * int(old["walks"])
        else:
            assert new["walks"] == pytest.approx(int(old["walks"]), rel=0.005, abs=20)


def test_a_stored_graph_is_searched_as_before(released, run):
    graph = graphs.describe(graphs.parse(str(released / "graph.csr")), 1)
    assert (graph["vertices"], graph["directed_edges"], graph["source"]) == (256, 4194, 1)
    result = run("base", "bfs", graph=str(released / "graph.csr"))
    assert "reached 233 of 256 vertices over 4194 edges\nanswer: right" in result["stdout"]
