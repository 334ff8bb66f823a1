"""Writes results/README.md, which says what made each published result, and if it still holds."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from pccsim.reports import study_tables
from pccsim.support import versions
from pccsim.support.errors import PccsimError
from pccsim.support.paths import SOURCES
from pccsim.validation.page import markdown

Stamp = Mapping[str, Any]

_HEAD = """# Published results

`scripts/write-docs` generates this page, so do not edit it. Each result has a study's `runs.csv`,
figures and `provenance.json`, which `./pccsim report DIR` writes after the study's command. The
study's `README.md` has its tables, and says what they show. [The paper's page](../docs/paper.md)
says which study tests each of the paper's claims, and [the validation](validation.md) sets the
model beside real machines.

A table's headings are [metrics](../docs/metrics.md) and settings. A speedup is over `base`, from a
[sampled](../docs/sampling.md) run on gem5's O3 CPU, and ± gives its 95% interval. A study with no
cycles was counted on QEMU.

The model is at [version {model}](../docs/developing.md#the-models-version). A result is `current`
if that version made every one of its runs. Otherwise it is `stale`: its command may give other
figures today. [The changelog](../CHANGELOG.md) says what has moved.

"""
_COMMITS = "A result has several commits if its runs were made at different times."
_PAGES = {
    "benchmark.md": "`./pccsim benchmark --graph kron:16`",
    "speed.md": "`./pccsim benchmark --programs --release CHECKOUT`",
}


def _stamps(file: Path) -> list[Stamp]:
    return [run["provenance"] for run in json.loads(file.read_text()).values()]


def _sweep(root: Path, name: str) -> str:
    """A result's folder is STUDY, or STUDY/SIZE."""
    study, _, size = name.partition("/")
    if (root / study / "study.toml").exists():
        study = f"results/{study}/study.toml"
    elif not (SOURCES / f"configs/studies/{study}.toml").exists():
        raise PccsimError(f"results/{study} has no study.toml, and no shipped study has its name")
    return f"{study} --size {size}" if size else study


def _results(root: Path) -> Iterator[tuple[str, str, Sequence[Stamp]]]:
    """Each result's path, its command, and what its runs recorded."""
    for folder in sorted(file.parent for file in root.rglob("provenance.json")):
        name = str(folder.relative_to(root))
        command = f"`./pccsim sweep {_sweep(root, name)} --out DIR`"
        yield name, command, _stamps(folder / "provenance.json")
    if (file := root / "validation.json").exists():
        yield file.name, "`./pccsim validate --out DIR --publish`", _stamps(file)
    for name, command in _PAGES.items():
        if (root / name).exists():
            yield name, command, versions.stamps_in((root / name).read_text())


def _commits(name: str, stamps: Sequence[Stamp]) -> str:
    if not stamps or any("commit" not in stamp for stamp in stamps):
        raise PccsimError(f"results/{name} has runs that name no commit; make them again")
    return ", ".join(sorted({f"`{versions.short(stamp['commit'])}`" for stamp in stamps}))


def page(root: Path = SOURCES / "results") -> str:
    """It reads only files, so a checkout with no history gives the same page."""
    rows = []
    for name, command, stamps in _results(root):
        is_current = {stamp.get("model") for stamp in stamps} == {versions.MODEL}
        commits = _commits(name, stamps)
        rows.append((f"[{name}]({name})", command, commits, "current" if is_current else "stale"))
    headings = ("Result", "Command", "Commit", "State")
    return _HEAD.format(model=versions.MODEL) + markdown("The results", _COMMITS, headings, rows)


def pages(root: Path = SOURCES / "results") -> dict[Path, str]:
    return {root / "README.md": page(root), **study_tables.pages(root)}
