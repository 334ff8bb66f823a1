"""No command overwrites what it did not write."""

import shutil

import pytest

from pccsim import api
from pccsim.build import bundle
from pccsim.commands import cli
from pccsim.runs.resolve import resolve
from pccsim.support import claims
from pccsim.support.errors import PccsimError
from pccsim.support.paths import SOURCES
from pccsim.validation import page, suite

STUDY = 'baselines = []\n[common]\nengine = "qemu"\nworkload = "gups:size=2MiB,updates=1k"\n'
MINE = "a user's own words"


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


class RunsNothing:
    def run(self, tasks, out):
        pass


@pytest.fixture
def sweep(tmp_path):
    (tmp_path / "s.toml").write_text(STUDY)
    return lambda out: api.sweep(tmp_path / "s.toml", out, slurm=RunsNothing())


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(SOURCES / "tests/data/released/2dda8e4", tmp_path / "released")


@pytest.mark.parametrize(
    "words",
    [
        "sweep s.toml --out .",
        "report result --out .",
        "validate --only fragmentation --out .",
        "prepare --out .",
        "run --out .",
        "compare --out .",
        "rerun result --out .",
        "graph generate kron:4 g.el",
        "graph convert kron:4 dangling.el",
        "image --out g.el",
        "image --out dangling.el",
    ],
)
def test_a_folder_of_the_users_own_files_is_left_as_it_is(tmp_path, monkeypatch, words):
    shutil.copytree(SOURCES / "tests/data/released/2dda8e4/result", tmp_path / "result")
    (tmp_path / "runs").mkdir()
    (tmp_path / "s.toml").write_text(STUDY)
    (tmp_path / "dangling.el").symlink_to("absent")
    for name in ("runs.csv", "study.json", "index.html", "validation.md", "g.el"):
        (tmp_path / name).write_text(MINE)
    before = contents(tmp_path)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(PccsimError, match=r"already exists|give another --out"):
        cli.application()(words.split(), standalone_mode=False)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["runs.csv", "study.json"])
def test_a_sweep_keeps_added_files_and_refuses_to_lose_an_edit(sweep, tmp_path, name):
    sweep(out := tmp_path / "out")
    (out / "notes.txt").write_text(MINE)
    (tmp_path / "s.toml").write_text(STUDY + "[grid]\nseed = [1, 2]")
    assert len(sweep(out)) == len((out / "runs.csv").read_text().splitlines()) - 1 == 2
    with (out / name).open("a") as stream:
        stream.write("\n")
    before = contents(out)
    with pytest.raises(PccsimError, match=f"{name} was not written by `pccsim sweep`, or has"):
        sweep(out)
    assert contents(out) == before
    (out / name).rename(out / "kept")
    assert len(sweep(out)) == 2
    assert (out / "notes.txt").read_text() == MINE


def test_a_released_study_goes_on_but_not_over_another_table(sweep, released):
    other = shutil.copytree(released / "study", released / "other")
    assert len(sweep(released / "study")) == 1
    (other / "runs.csv").write_text(MINE)
    with pytest.raises(PccsimError, match=r"runs\.csv was not written by"):
        sweep(other)
    assert (other / "runs.csv").read_text() == MINE


def test_validate_empties_only_the_folders_of_its_own_runs(tmp_path, monkeypatch):
    config = resolve(engine="qemu", policy="base", workload=["gups:size=2MiB,updates=1k"])
    for name in ("first", "second"):
        section = page.Section(name, "", {name: config}, lambda results: [])
        monkeypatch.setitem(suite.SECTIONS, name, lambda section=section: section)
    # This is what a release with no ledger left, when it was killed.
    (tmp_path / "first").mkdir()
    (tmp_path / "first/running").touch()
    (tmp_path / ".pccsim-validate").touch()
    (tmp_path / "second").mkdir()
    (tmp_path / "second/notes").write_text(MINE)
    suite.validate(["first"], tmp_path, None, 1)
    made = contents(tmp_path)
    suite.validate(["first"], tmp_path, None, 1)
    with pytest.raises(PccsimError, match="second was not written by `pccsim validate`"):
        suite.validate(["second"], tmp_path, None, 1)
    assert contents(tmp_path) == made
    (tmp_path / "validation.md").write_text(MINE)
    with pytest.raises(PccsimError, match=r"validation\.md was not written by"):
        suite.validate(["first"], tmp_path, None, 1)


def test_a_file_that_appears_while_its_namesake_is_made_is_kept(tmp_path):
    def make():
        with claims.new_file(tmp_path / "file") as draft:
            draft.write_text("ours")
            (tmp_path / "file").write_text(MINE)

    with pytest.raises(PccsimError, match="already exists"):
        make()
    assert contents(tmp_path) == {tmp_path / "file": MINE.encode()}


def test_a_ledger_drops_only_its_own_unchanged_files(tmp_path):
    ledger = claims.Ledger.of_own_folder(tmp_path, "report", lambda _: ())
    for name in ("stale", "edited", "with a space"):
        ledger.write(name, "old")
    for name in ("edited", "added"):
        (tmp_path / name).write_text(MINE)
    with ledger.writing(drop_others=True) as drafts:
        (drafts / "with a space").write_text("new")
    found = {path.name: path.read_text() for path in tmp_path.glob("[!.]*")}
    assert found == {"edited": MINE, "added": MINE, "with a space": "new"}


def test_a_bundle_takes_no_two_images_of_one_name(tmp_path):
    images = [tmp_path / folder / "disk.img" for folder in "ab"]
    for image in images:
        image.parent.mkdir()
        image.touch()
    with pytest.raises(PccsimError, match="have the same name"):
        bundle.prepare(tmp_path / "out", None, None, images, debug=False)
