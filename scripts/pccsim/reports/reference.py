"""Generates the parts of the manual that come from declarations in the code."""

import json
from collections.abc import Iterable, Sequence
from typing import Literal, get_args, get_origin

from pccsim.config.declarations import Setting, defaults, settings_of
from pccsim.schema.metrics import Derived, Metrics, Record
from pccsim.schema.result import Run

_SETTINGS = """# Settings

Give any of these as `--set NAME=VALUE`, or as a key in a [study](studies.md). The defaults shown
under `machine` are those of the `haswell` preset. Each of its tables also has a `source`, which
says where the figures come from.

A run has four [stages](architecture.md#stages-and-the-cache): boot, load, run and window. The
table gives the first stage that a setting affects. Changing the setting repeats that stage and the
later ones, and the earlier ones come from the cache.

`scripts/write-docs` generates this page from the declarations in
[config/](../scripts/pccsim/config).

"""
_METRICS = """# Metrics

These are the `metrics` of [result.json](results.md), and the columns of a study's `runs.csv`. They
cover the region of interest (ROI). A figure that a run cannot measure is absent, and never zero.

`scripts/write-docs` generates this page from [metrics.py](../scripts/pccsim/schema/metrics.py).

{}
## Derived figures

Comparisons, studies and reports compute these. They are not in `result.json`.

{}"""


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _range(setting: Setting) -> str:
    if get_origin(setting.field.annotation) is Literal:
        return ", ".join(get_args(setting.field.annotation))
    limits = setting.field.metadata
    ends = [getattr(each, end) for end in ("ge", "le") for each in limits if hasattr(each, end)]
    return " to ".join(f"2^{n.bit_length() - 1}" if n >= 1 << 40 else f"{n:,}" for n in ends)


def _metrics(record: type[Record]) -> str:
    declared = record.model_json_schema()["properties"].items()
    rows = ((f"`{name}`", m["unit"], " ".join(m["description"].split())) for name, m in declared)
    return _table(("Metric", "Unit", "Meaning"), rows)


def pages() -> dict[str, str]:
    """The text of each file, by its name in docs/."""
    settings = (
        (f"`{s.name}`", s.text, s.unit, _range(s), s.stage.name.lower(), s.help.replace("*", r"\*"))
        for s in settings_of(defaults())
        if not s.name.endswith((".source", ".description")) or s.name == "kernel.source"
    )
    headings = ("Setting", "Default", "Unit", "Range", "First stage", "Meaning")
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **Run.model_json_schema()}
    return {
        "settings.md": _SETTINGS + _table(headings, settings),
        "metrics.md": _METRICS.format(_metrics(Metrics), _metrics(Derived)),
        "result.schema.json": json.dumps(schema, indent=1) + "\n",
    }
