"""Makes the validation page. It reuses any run that an earlier attempt finished."""

import json
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from pccsim.config.settings import Config
from pccsim.features import Setup
from pccsim.results.files import Result
from pccsim.runs import compare, runner
from pccsim.support import cache, claims, json_files, versions
from pccsim.support.errors import PccsimError, unknown
from pccsim.validation import bfs, changes, core, hardware, kernel, page, sampling, scorecard

SECTIONS = {
    "loop": bfs.loop,
    "haswell": bfs.haswell,
    "scorecard": scorecard.published,
    "operations": core.operations,
    "ordering": core.ordering,
    "changes": changes.changes,
    "timing": bfs.timing_speedups,
    "o3": bfs.o3_speedups,
    "sampling": bfs.sampling,
    "handoff": bfs.handoff,
    "programs": sampling.accuracy,
    "intervals": sampling.coverage,
    "counts": sampling.counts,
    "spare-core": sampling.spare_core,
    "reach": hardware.reach,
    "reach-1g": hardware.giant_reach,
    "latency": hardware.latency,
    "fragmentation": kernel.fragmentation,
    "behaviour": kernel.behaviour,
    "cost": kernel.cost,
}
_PAGE, _DATA = "validation.md", "validation.json"
_STALE = "**This section is stale:** an earlier version of the model made its runs.\n\n"
_HEAD = """# Validation

`{command}`
writes this page, and every figure on it comes from those runs. `--only` remakes one section.
[validation.json](validation.json) has each run's metrics, and the hashes of the
kernel and the model that made it.
"""


def _is_current(config: Config, folder: Path, gem5: Path | None) -> bool:
    with suppress(PccsimError):
        old = Result.load(folder).run
        if old.status == "ok" and old.config == config:
            now = runner.provenance(runner.engine_for(config, gem5), Setup(config))
            return versions.without_commit(old.provenance) == versions.without_commit(now)
    return False


def _write_data(file: Path, results: Mapping[str, Mapping[str, object]]) -> None:
    kept = ("engine", "provenance", "metrics", "sampling", "host")
    records = {name: {key: r[key] for key in kept if key in r} for name, r in results.items()}
    json_files.write_by_line(file, records)


def _recognise(out: Path) -> list[str]:
    """A release that kept no ledger left an empty file in its place."""
    if not (out / ".pccsim-validate").exists():
        return []
    signs = ("*/result.json", f"*/{claims.MARKER}")
    return [_PAGE, _DATA, *(file.parent.name for sign in signs for file in out.glob(sign))]


def validate(
    names: Sequence[str], out: Path, gem5: Path | None, jobs: int, own: page.Section | None = None
) -> str:
    """Writes validation.md and validation.json in `out`, and returns the first.

    It makes the named sections and the user's `own`, or with neither all that can be named.
    """
    for name in names:
        if name not in SECTIONS:
            raise unknown("section", name, SECTIONS)
    sections = [make() for name, make in SECTIONS.items() if name in names or not (names or own)]
    sections += [own] if own else []
    runs = {name: config for section in sections for name, config in section.runs.items()}
    for config in runs.values():
        runner.engine_for(config, gem5)
    ledger = claims.Ledger.of_own_folder(out, "validate", _recognise)
    ledger.check(_PAGE, _DATA)
    ledger.reserve_folders(*runs)

    stale = [(c, out / name) for name, c in runs.items() if not _is_current(c, out / name, gem5)]
    for _, folder in stale:
        shutil.rmtree(folder, ignore_errors=True)
    compare.run_all(stale, gem5, jobs)

    results = {name: Result.load(out / name) for name in runs}
    parts = [
        page.markdown(s.title, s.method, s.headings, s.rows({n: results[n] for n in s.runs}))
        for s in sections
    ]
    command = " --only ".join(["./pccsim validate --out DIR", *names])
    text = "\n".join([_HEAD.format(command=command), *parts])
    with ledger.writing() as drafts:
        _write_data(drafts / _DATA, {name: result.data for name, result in results.items()})
        cache.write_atomically(drafts / _PAGE, text)
    return text


def publish(out: Path, checkout: Path) -> None:
    """Replaces these sections of the checkout's page and these runs of its data, and no others.

    It also marks the sections that are stale, and drops the runs that no section has. That is all
    it does if `out` is their own folder.
    """
    page_file, data_file = checkout / "results/validation.md", checkout / "results/validation.json"
    if not page_file.exists():
        raise PccsimError("--publish works only in a checkout")
    texts = [text for file in (page_file, out / _PAGE) for text in _sections(file)]
    by_title = {text.splitlines()[0]: text for text in texts}
    old, new = (json.loads(file.read_text()) for file in (data_file, out / _DATA))
    runs, layout = old | new, _runs_by_title(_on_host(new) or _on_host(old))
    parts = [_HEAD.format(command="./pccsim validate --out DIR --publish")]
    for title, names in layout.items():
        if title in by_title:
            models = {runs[name]["provenance"].get("model") for name in names if name in runs}
            note = "" if models == {versions.MODEL} else _STALE
            parts.append(by_title[title].replace(_STALE, "").replace("\n\n", f"\n\n{note}", 1))
    cache.write_atomically(page_file, "\n## ".join(parts))
    used = {name for names in layout.values() for name in names}
    _write_data(data_file, {name: run for name, run in runs.items() if name in used})


def _on_host(runs: Iterable[str]) -> list[str]:
    return [run for run in runs if run.startswith("host")]


def _runs_by_title(on_host: list[str]) -> dict[str, list[str]]:
    """The sections in the page's order, each with the names of its runs."""
    found = {}
    for name, make in SECTIONS.items():
        section = make()
        found[section.title] = list(section.runs)
        if name == "scorecard":
            found[scorecard.HOST_TITLE] = on_host
    return found


def _sections(file: Path) -> list[str]:
    return file.read_text().split("\n## ")[1:]
