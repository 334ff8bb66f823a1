"""Every result names the commit that made it, and the model's version follows its figures."""

import json
import os
import shutil
import subprocess

import pytest
import recorded_runs

from pccsim.reports import published
from pccsim.support import versions
from pccsim.support.errors import PccsimError
from pccsim.support.paths import SOURCES
from pccsim.validation import suite

RECORDED = [
    pytest.param(name, marks=[pytest.mark.gem5] * (engine == "gem5"))
    for name, (engine, *_) in recorded_runs.RUNS.items()
]


@pytest.mark.parametrize("name", RECORDED)
def test_figures_move_only_with_the_models_version(name, tmp_path):
    record = json.loads(recorded_runs.FILE.read_text()).get(name, {})
    assert record.get("model") == versions.MODEL, "run scripts/record-model"
    figures = recorded_runs.measure(name, recorded_runs.build(tmp_path), tmp_path / "out")
    assert not recorded_runs.moved(name, record, figures), (
        "if this is meant, raise MODEL in support/versions.py, and run scripts/record-model"
    )


def test_moved_figures_are_recorded_only_under_a_new_version():
    old = {"base": {"model": 3, "walks": 1000}, "o3": {"model": 3, "walks": 50, "cycles": 900}}
    assert recorded_runs.updated(old, {"base": {"walks": 1020}}, 3) == old
    with pytest.raises(PccsimError, match=r"walks moved from 1,000 to 979\..* raise MODEL to 4"):
        recorded_runs.updated(old, {"base": {"walks": 979}}, 3)
    with pytest.raises(PccsimError, match="o3: cycles moved"):
        recorded_runs.updated(old, {"o3": {"walks": 50, "cycles": 920}}, 3)
    with pytest.raises(PccsimError, match="a later version"):
        recorded_runs.updated(old, {"base": {"walks": 979}}, 2)
    # A run that was not made again, for want of gem5, keeps its old version.
    new = recorded_runs.updated(old, {"base": {"walks": 979}}, 4)
    assert new == {"base": {"model": 4, "walks": 979}, "o3": old["o3"]}


def git(folder, *words):
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.org", *words]
    return subprocess.check_output(command, cwd=folder, env=env, text=True).strip()


@pytest.fixture
def checkout(tmp_path):
    if not shutil.which("git"):
        pytest.skip("reading a commit is NOT TESTED here, because there is no git")
    for name in ("model/tlb.cc", "results/runs.csv", versions.COMMIT_FILE):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text("$Format:%H$\n")
    shutil.copy(SOURCES / ".gitattributes", tmp_path)
    git(tmp_path, "init", "-q")
    assert versions.commit(tmp_path) == "unknown"
    git(tmp_path, "add", ".")
    git(tmp_path, "commit", "-qm", "First")
    return tmp_path


@pytest.mark.parametrize(
    ("written", "mark"),
    [("model/tlb.cc", "-dirty"), ("model/new.cc", "-dirty"), ("results/runs.csv", ""), ("out", "")],
)
def test_a_change_to_the_sources_marks_the_commit(checkout, written, mark):
    (checkout / written).write_text("changed")
    assert versions.commit(checkout) == git(checkout, "rev-parse", "HEAD") + mark


def test_a_copy_names_its_own_commit_and_not_the_repository_around_it(checkout, monkeypatch):
    first = git(checkout, "rev-parse", "HEAD")
    git(checkout, "archive", "-o", "archive.tar", "HEAD")
    subprocess.run(["tar", "-xf", "archive.tar", "--one-top-level"], cwd=checkout, check=True)
    versions.write_commit(checkout / "installed")
    ours = versions.commit()
    git(checkout, "commit", "-qm", "Second", "--allow-empty")
    shutil.copytree(checkout / "scripts", checkout / "copied/scripts")
    monkeypatch.setenv("GIT_DIR", str(checkout / ".git"))
    found = [versions.commit(checkout / name) for name in ("archive", "installed", "copied")]
    assert found == [first, ours, "unknown"]
    assert versions.commit() == ours


def test_a_result_is_current_only_if_this_model_made_all_of_it(tmp_path):
    new = {"commit": "a" * 40 + "-dirty", "model": versions.MODEL}
    older = {"commit": "b" * 40, "model": versions.MODEL - 1}
    for name, stamps in {"figure1": [new], "figure2": [new, older]}.items():
        (tmp_path / name).mkdir()
        runs = {number: {"provenance": stamp} for number, stamp in enumerate(stamps)}
        (tmp_path / name / "provenance.json").write_text(json.dumps(runs))
    (tmp_path / "benchmark.md").write_text(versions.sentence(new))
    rows = [line.strip("| ").split(" | ") for line in published.page(tmp_path).splitlines()[-3:]]
    assert [row[2:] for row in rows] == [
        ["`aaaaaaaaaaaa-dirty`", "current"],
        ["`aaaaaaaaaaaa-dirty`, `bbbbbbbbbbbb`", "stale"],
        ["`aaaaaaaaaaaa-dirty`", "current"],
    ]
    assert rows[0][1] == "`./pccsim sweep figure1 --out DIR`"
    (tmp_path / "figure1/provenance.json").write_text('{"0": {"provenance": {}}}')
    with pytest.raises(PccsimError, match="figure1 has runs that name no commit"):
        published.page(tmp_path)


def test_publishing_drops_the_runs_that_no_section_has(tmp_path):
    run = {"provenance": {"model": versions.MODEL}}
    folders = {
        "results": ["litmus-2", "of-no-section", "host0-base", "host1-base"],
        "out": ["latency", "host0-base"],
    }
    for name, runs in folders.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "validation.md").write_text("# Validation\n")
        (tmp_path / name / "validation.json").write_text(json.dumps(dict.fromkeys(runs, run)))
    suite.publish(tmp_path / "out", tmp_path)
    kept = json.loads((tmp_path / "results/validation.json").read_text())
    assert set(kept) == {"litmus-2", "latency", "host0-base"}
