"""Draws runs side by side: their TLB misses, their cycles, and when they promote."""

import csv
from collections.abc import Sequence
from itertools import accumulate, cycle

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from pccsim.guest.report import read_text
from pccsim.reports.drawing import (
    COLOURS,
    FILLS,
    HATCHES,
    LINES,
    Chart,
    engines,
    line_count,
    names,
    wide,
)
from pccsim.results.files import Result
from pccsim.studies.table import Entry

MOST_BARS = 24


def sample(entries: Sequence[Entry], most: int) -> tuple[list[Entry], str]:
    """Picks evenly spaced entries, and gives a sentence for the caption if any are left out."""
    if len(entries) <= most:
        return list(entries), ""
    chosen = [entries[n * (len(entries) - 1) // (most - 1)] for n in range(most)]
    return chosen, f" This shows {most} of {len(entries)} runs, evenly spaced; the table has all."


def events(result: Result, *kinds: str) -> list[dict[str, str]]:
    rows = csv.DictReader(read_text(result.folder / "events.csv").splitlines())
    return [row for row in rows if row["event"] in kinds]


def _stack(
    title: str, entries: Sequence[Entry], parts: dict[str, list[float]], unit: str
) -> Figure:
    ticks = names(entries, 60)
    figure, axes = wide(0.9 + 0.15 * len(ticks) * max(2, *(line_count([tick]) for tick in ticks)))
    places, left = range(len(entries)), [0.0] * len(entries)
    for fill, hatch, (name, widths) in zip(FILLS, HATCHES, parts.items(), strict=False):
        axes.barh(places, widths, left=left, color=fill, hatch=hatch, ec="k", lw=0.5, label=name)
        left = [a + b for a, b in zip(left, widths, strict=True)]
    axes.set_yticks(places, ticks, fontsize=7)
    axes.invert_yaxis()
    axes.set_xlabel(unit)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside lower center", ncols=len(parts))
    figure.suptitle(f"{title} ({engines(entries)})")
    return figure


def misses(entries: Sequence[Entry]) -> Chart | None:
    shown, note = sample([e for e in entries if e.row.get("accesses")], MOST_BARS)
    keys = {"Walks": "walks", "L2 TLB hits": "l2_hits"}
    parts = {name: [e.row[key] / e.row["accesses"] for e in shown] for name, key in keys.items()}
    title, caption = "Accesses that miss the L1 TLB", "The rest hit the L1 TLB." + note
    return (
        Chart(title, caption, _stack(title, shown, parts, "Share of all accesses"))
        if shown
        else None
    )


def cycles(entries: Sequence[Entry]) -> Chart | None:
    shown, note = sample([entry for entry in entries if "cycles" in entry.row], MOST_BARS)
    parts: dict[str, list[float]] = {}
    for entry in shown:
        row, base = entry.row, entry.base.metrics if entry.base else entry.row
        whole = sum(base[f"{name}_cycles"] for name in ("user", "kernel", "policy", "scan"))
        walking = min(row.get("walk_cycles", 0), row["user_cycles"])
        own = {
            "Walks": walking,
            "Other user time": row["user_cycles"] - walking,
            "Kernel": row["kernel_cycles"],
            "Policy": row["policy_cycles"],
            "Scans": row["scan_cycles"],
        }
        for name, count in own.items():
            parts.setdefault(name, []).append(count / whole)
    title = "Where the time goes"
    caption = "On O3 other work overlaps a walk, so walk cycles bound what walks cost." + note
    unit = "Busy cycles, of base's (or of the run's own, with no base)"
    return Chart(title, caption, _stack(title, shown, parts, unit)) if shown else None


def promotions(entries: Sequence[Entry]) -> Chart | None:
    promoting = [e for e in entries if e.row.get("driver.promotions")]
    shown, note = sample(promoting, len(COLOURS))
    if not shown:
        return None
    keys = names(shown, 40)
    figure, axes = wide(max(3, 0.6 + 0.14 * line_count(keys)))
    for colour, line, entry, key in zip(COLOURS, cycle(LINES), shown, keys, strict=False):
        log = events(entry.result, "promote", "demote") if entry.result else []
        live = [0, *accumulate(1 if event["event"] == "promote" else -1 for event in log)]
        rounds = [0, *(int(event["round"]) + 1 for event in log)]
        label = " " + key
        end = max(entry.row["rounds"], rounds[-1])
        axes.step(
            [*rounds, end], [*live, live[-1]], where="post", color=colour, ls=line, label=label
        )
    axes.set(xlabel="Round of the policy", ylabel="Promotions, less demotions")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside right center", fontsize=7)
    figure.suptitle(f"Promotions over time ({engines(shown)})")
    caption = "Huge faults and khugepaged's collapses are not logged, and so not shown." + note
    return Chart("Promotions over time", caption, figure)
