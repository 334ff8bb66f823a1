import csv
import json

import pytest
from support import refusal

from pccsim import __version__, api
from pccsim.runs import run_warnings
from pccsim.runs.derived import derive
from pccsim.support import cache
from pccsim.support.paths import SOURCES


def fake_gem5(root, version):
    for name in ("build/X86/gem5.opt", "build/X86/gem5py_m5", "build/X86/params/X86TLB.hh"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch(0o755)
    (root / "src/base").mkdir(parents=True)
    (root / "src/base/version.cc").write_text(f'gem5Version = "{version}";')
    return root / "build/X86/gem5.opt"


def test_compare_writes_a_table_a_plot_and_each_run(pccsim, tmp_path):
    words = ["--graph", "kron:16", "--machine", "haswell-scaled", "--set", "pcc.interval=200k"]
    done = pccsim("compare", *words, "--out", "a b,c")
    assert done.returncode == 0, done.stderr
    out = tmp_path / "a b,c"
    rows = list(csv.DictReader((out / "compare.csv").read_text().splitlines()))
    assert [row["policy"] for row in rows] == ["base", "thp", "hawkeye", "pcc", "ideal"]
    for row in rows:
        result = json.loads((out / row["policy"] / "result.json").read_text())
        assert (result["schema"], result["status"], result["engine"]) == (1, "ok", "qemu")
        assert int(row["walks"]) == result["metrics"]["walks"]
        assert f"{result['metrics']['walks']:,}" in done.stdout
        assert "cycles" not in row
    assert "QEMU, fragmentation 90%" in (out / "compare.svg").read_text()


def test_results_are_never_overwritten(pccsim, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/result.json").write_text("mine")
    assert "not an empty folder" in refusal(pccsim("run", "--out", "out"))
    assert (tmp_path / "out/result.json").read_text() == "mine"


def test_a_missing_or_mismatched_gem5(pccsim, tmp_path):
    assert "no gem5 is configured" in refusal(pccsim("run", "--engine", "gem5"))
    assert "no gem5 is configured" in refusal(pccsim("run", "--sample"))
    assert "no such program" in refusal(pccsim("run", "--gem5", "absent"))
    newer = fake_gem5(tmp_path / "newer", "25.1.0.0")
    said = refusal(pccsim("run", "--gem5", newer))
    assert "gem5 25.1.0.0" in said
    assert "failed its self-check at the step 'building the module'" in said
    assert pccsim("doctor", "--gem5", newer).returncode == 1
    assert not (tmp_path / "pccsim-out").exists()


def test_the_listings(pccsim):
    assert "runs use QEMU" in pccsim("doctor").stdout
    assert "machine.tlb.l2.entries" in pccsim("settings").stdout
    assert "sapphire-rapids" in pccsim("list").stdout


def test_text_that_the_locale_lacks_is_escaped(pccsim, tmp_path):
    (tmp_path / "mine.toml").write_bytes('\ufeffextends = "zen4"\r\ndescription = "\xe9"'.encode())
    done = pccsim("settings", "--machine", "mine.toml", PYTHONIOENCODING="ascii")
    assert "\\xe9" in done.stdout


def test_an_interrupted_cache_entry_is_absent(tmp_path, monkeypatch):
    monkeypatch.setenv("PCCSIM_CACHE", str(tmp_path))

    def make(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cache.entry("kind", "key", make)
    assert [path.name for path in (tmp_path / "kind").iterdir()] == ["key.lock"]


def test_version(pccsim):
    assert pccsim("--version").stdout == f"pccsim {__version__}\n"


def test_compare_fits_an_unknown_program(pccsim, tmp_path, kinds):
    words = ["--set", "hawkeye.regions=16", "--set", "seed=2", "--out", "out"]
    done = pccsim("compare", *words, "--", kinds, "sharers")
    assert done.returncode == 0, done.stderr
    results = {p: api.load(tmp_path / "out" / p) for p in ("base", "thp", "hawkeye", "pcc")}
    assert results["pcc"].metrics["rounds"] == pytest.approx(30, abs=3)
    for result in results.values():
        assert (result.folder / "stdout.txt").read_text().count("sum") == 2
    assert "kinds, haswell, QEMU, fragmentation 90%" in done.stdout
    assert f"{results['hawkeye'].metrics['scan_instructions'] / 1e6:.1f}M" in done.stdout
    assert "Warning: base, thp, hawkeye, pcc, ideal: seed had no effect" in done.stdout
    assert "hawkeye.regions" not in done.stdout
    assert "seed had no effect" in api.report(tmp_path / "out").read_text()


@pytest.mark.long
def test_compare_gives_a_large_program_more_memory(pccsim, tmp_path):
    program = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1600M", "count=1"]
    words = ["--policy", "ideal", "--set", "qemu.model_kernel=false", "--out", "out"]
    done = pccsim("compare", *words, "--", *program)
    assert done.returncode == 0, done.stderr
    assert api.load(tmp_path / "out/ideal").metrics["peak_huge_bytes"] >= 1598 << 20


def test_ratios_of_noise_are_blank_and_beating_ideal_is_a_warning():
    stored = api.load(SOURCES / "tests/data/released/2dda8e4/result").run

    def run(walks):
        return stored.model_copy(
            update={"metrics": stored.totals.model_copy(update={"walks": walks})}
        )

    def removed(*walks):
        return derive(*map(run, walks)).removable_walks_removed

    assert removed(750_000, 1_000_000, 500_000) == 0.5
    assert removed(9000, 1_000_000, 998_000) is removed(50, 90, 30) is None
    assert run_warnings.against_ideal(run(990_000), run(1_000_000), run(998_000)) == []
    (warning,) = run_warnings.against_ideal(run(9000), run(1_000_000), run(998_000))
    assert "989,000 fewer walks than ideal" in warning.message


def test_the_benchmark_refuses_a_release_that_is_no_checkout(pccsim):
    assert "is not a git checkout of pccsim" in refusal(pccsim("benchmark", "--release", "."))
