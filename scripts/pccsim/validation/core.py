"""Validates the O3 CPU's pipeline: what single operations take, and the order of stores."""

import re
from collections.abc import Iterator

from pccsim.results.files import Result
from pccsim.validation.hardware import PRESETS, check, printed
from pccsim.validation.page import Results, Row, Section, verdict

TOLERANCE = 0.25
_PAGE = 4096
# In the order of PRESETS. They are kept apart from the presets, so that a slip in one shows.
# InstLatx64 (087af2c) has all but the stores, which are from Travis Downs' "Speed limits", and
# the mispredictions, which are from Jiajie Chen's notes. It counts a copied byte twice.
_REAL: dict[str, tuple[float | None, ...]] = {
    "store_hit": (1, 1, 0.5, 0.5, 0.5, 0.5, 0.5),
    "stos_page": tuple(_PAGE / rate for rate in (31, 43, 62, 61, 29, 31, 63)),
    "movs_page": tuple(2 * _PAGE / rate for rate in (52, 58, 119, 116, 59, 57, 111)),
    "addsd": (3, 4, 4, None, 3, 3, 2),
    "mulsd": (5, 4, 4, None, 3, 3, 3),
    "divsd": (20, 14, 14, None, 13.5, 13, 13),
    "sum": (1, 1, 1, 1, 1, 1, 1),
    "mispredict": (None, None, None, None, 13, None, None),
    # Milan clears 15.1GB/s in pieces of 2MB (Linux commit cb431accb36e). The preset has 3.2GHz.
    "cold_stos_page": (None, None, None, None, _PAGE / 15.1 * 3.2, None, None),
}
_OPERATIONS = {
    "store_hit": "A store that hits",
    "stos_page": "`rep stosq`, a cached page",
    "movs_page": "`rep movsq`, a cached page",
    "cold_stos_page": "`rep stosq`, a cold page",
    "streaming_page": "`movntdq`, a cold page",
    "addsd": "`addsd`",
    "mulsd": "`mulsd`",
    "divsd": "`divsd`",
    "sum": "An element of a sum",
    "mispredict": "A misprediction",
    "load_miss": "An independent load that misses",
    "store_miss": "Such a store",
}
MOST_STORE_OVER_LOAD = 1.5
TRIES = 100_000


def real_cycles(preset: str) -> dict[str, float]:
    column = PRESETS.index(preset)
    return {name: cycles for name, row in _REAL.items() if (cycles := row[column])}


def _operation_rows(results: Results) -> Iterator[Row]:
    found = {preset: printed(results[f"pipeline-{preset}"]) for preset in PRESETS}
    for name, title in _OPERATIONS.items():
        cells, met = [], []
        for preset, ours in found.items():
            real = real_cycles(preset).get(name)
            cells.append(f"{ours[name]:.3g}" if ours[name] < 100 else f"{ours[name]:.0f}")
            if real:
                cells[-1] += f" ({real:.3g})"
                met.append(abs(ours[name] / real - 1) <= TOLERANCE)
            elif name == "store_miss":
                met.append(ours[name] <= MOST_STORE_OVER_LOAD * ours["load_miss"])
        yield title, *cells, verdict(all(met)) if met else ""


def operations() -> Section:
    return Section(
        "Single operations on O3",
        "Cycles, as a guest program times them. The real processor's figure is in brackets where "
        f"one is published, and the aim is {TOLERANCE:.0%}. For stores that miss, the aim is at "
        f"most {MOST_STORE_OVER_LOAD} times the row above. A cached string is two pages long.",
        {f"pipeline-{p}": check(p, "ideal", ["pccsim:pipeline"], {"cpu": "o3"}) for p in PRESETS},
        _operation_rows,
        ("Operation", *PRESETS, "Verdict"),
    )


def _outcomes(result: Result) -> dict[str, str]:
    text = (result.folder / "stdout.txt").read_text()
    lines = re.findall(r"^(\w+) (\d+) (\d+)$", text, re.MULTILINE)
    return {test: f"{int(seen):,} ({int(overlaps):,})" for test, seen, overlaps in lines}


def _ordering_rows(results: Results) -> Iterator[Row]:
    two, four = (_outcomes(results[f"litmus-{cores}"]) for cores in (2, 4))
    for test, title, allowed in (
        ("passing", "Message passing", "no"),
        ("buffering", "Store buffering", "yes"),
        ("fenced", "Store buffering with fences", "no"),
        ("independent", "Independent reads of independent writes", "no"),
    ):
        yield title, allowed, two.get(test, ""), four[test]


def ordering() -> Section:
    return Section(
        "The order of loads and stores",
        f"Litmus tests on O3 and `haswell`, of {TRIES:,} tries each. A cell counts the outcome "
        "that shows a reordering, and in brackets the tries in which the threads were seen to "
        "overlap. A forbidden outcome would fail the run.",
        {
            f"litmus-{cores}": check(
                "haswell",
                "base",
                ["pccsim:litmus", str(cores), str(TRIES)],
                {"cpu": "o3", "machine.cores": cores},
            )
            for cores in (2, 4)
        },
        _ordering_rows,
        ("Test", "x86 allows it", "2 cores", "4 cores"),
    )
