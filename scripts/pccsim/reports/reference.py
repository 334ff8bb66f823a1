"""Generates the parts of the manual that come from declarations in the code."""

import json
import re
from pathlib import Path
from typing import Literal, get_args, get_origin

from pccsim.config import policies
from pccsim.config.declarations import Setting, settings_of
from pccsim.features import Config, Metrics
from pccsim.reports.study_tables import markdown
from pccsim.results.run import Run
from pccsim.schema.metrics import Derived, Record
from pccsim.support.paths import SOURCES

_SETTINGS = """# Settings

Give any of these as `--set NAME=VALUE`, or as a key in a [study](studies.md). The defaults shown
under `machine` are those of the `haswell` preset. Each of its tables also has a `source`, which
says where the figures come from.

A run has four [stages](architecture.md#stages-and-the-cache): boot, load, run and window. The
table gives the first stage that a setting affects. Changing the setting repeats that stage and the
later ones, and the earlier ones come from the cache.

`scripts/write-docs` generates this page from the declarations in
[config/](../scripts/pccsim/config), [features/](../scripts/pccsim/features) and [the
policies](../guest-kernel/src/mm/pcc/policies).

"""
_METRICS = """# Metrics

These are the `metrics` of [result.json](results.md), and the columns of a study's `runs.csv`. They
cover the region of interest (ROI). A figure that a run cannot measure is absent, and never zero.

| If it needs | The run must have |
| --- | --- |
| gem5 | gem5. QEMU has no micro-ops, and its own walker takes faults and sets accessed bits. |
| timing | gem5's timing or O3 CPU. A sampled run has only the figures that it can estimate. |
| caches | One of those CPUs, on gem5's classic caches. |
| kernel | `qemu.model_kernel`, which is on by default, or else gem5. |
| sockets | Several sockets. |
| vm | A [modelled host](virtual-machines.md). |
| plugin | A TLB prefetcher, [a design](designs.md), or your own [MMU plug-in](mmu.md). |

`scripts/write-docs` generates this page from [counters.def](../model/counters.def),
[metrics.py](../scripts/pccsim/schema/metrics.py) and [features/](../scripts/pccsim/features).

{}
## Derived figures

Comparisons, studies and reports compute these. They are not in `result.json`.

{}"""


def _range(setting: Setting) -> str:
    if get_origin(setting.field.annotation) is Literal:
        return ", ".join(get_args(setting.field.annotation))
    limits = setting.field.metadata
    ends = [getattr(each, end) for end in ("ge", "le") for each in limits if hasattr(each, end)]
    return " to ".join(f"2^{n.bit_length() - 1}" if n >= 1 << 40 else f"{n:,}" for n in ends)


def _metrics(record: type[Record]) -> str:
    rows = (
        (f"`{name}`", each["unit"], each.get("needs", ""), " ".join(each["description"].split()))
        for name, each in record.model_json_schema()["properties"].items()
    )
    return markdown(("Metric", "Unit", "Needs", "Meaning"), rows)


def _policies(page: str) -> str:
    rows = (
        (
            f"`{name}`",
            policy.description,
            policy.fault,
            "process" if policy.starts_with_process else "",
        )
        for name, policy in policies.POLICIES.items()
    )
    table = markdown(("Policy", "What it does", "`os.fault`", "`os.start`"), rows)
    return re.sub(
        r"^\| Policy \| What it does .*?\n(?!\|)", lambda _: table, page, flags=re.M | re.S
    )


def _open(schema: object) -> object:
    """Another release, or a clone with more policies, has other settings."""
    if not isinstance(schema, dict):
        return schema
    return {k: _open(v) for k, v in schema.items() if (k, v) != ("additionalProperties", False)}


def pages() -> dict[Path, str]:
    """The text that each of these files should have."""
    settings = (
        (f"`{s.name}`", s.text, s.unit, _range(s), s.stage.name.lower(), s.help.replace("*", r"\*"))
        for s in settings_of(Config.defaults())
        if not s.name.endswith((".source", ".description")) or s.name == "kernel.source"
    )
    headings = ("Setting", "Default", "Unit", "Range", "First stage", "Meaning")
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **Run.model_json_schema()}
    docs = SOURCES / "docs"
    return {
        docs / "settings.md": _SETTINGS + markdown(headings, settings),
        docs / "metrics.md": _METRICS.format(_metrics(Metrics), _metrics(Derived)),
        docs / "policies.md": _policies((docs / "policies.md").read_text()),
        docs / "result.schema.json": json.dumps(_open(schema), indent=1) + "\n",
    }
