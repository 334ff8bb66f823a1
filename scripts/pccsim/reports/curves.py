"""Draws a study's figures, each of which shows one metric against one axis."""

from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from matplotlib.axes import Axes

from pccsim.reports import labels, pareto
from pccsim.reports.drawing import (
    COLOURS,
    FILLS,
    HATCHES,
    LINES,
    Chart,
    column,
    engines,
    format_ticks,
    short,
)
from pccsim.schema.metrics import Row
from pccsim.studies.study import Figure, flatten
from pccsim.studies.table import Entry, Runs, text_of

_REFERENCES = {"base": ":", "ideal": "--"}
_MOST_PANELS, _MOST_SERIES, _MOST_TICKS = 12, 16, 24


def _distinct(rows: Sequence[Row], name: str | None) -> list[object]:
    return list({row[name]: None for row in rows if name and name in row})


def _offset(spec: Figure, slot: tuple[int, int]) -> float:
    """How far from its tick the bar of one series among several is."""
    return (slot[0] + 0.5) * 0.8 / slot[1] - 0.4 if spec.kind == "bar" else 0


def _draw_series(
    axes: Axes,
    spec: Figure,
    rows: Sequence[Row],
    xs: list[object],
    slot: tuple[int, int],
    label: str,
) -> None:
    """Each mark is a mean of rows. Its error bar spans those rows and their 95% intervals."""
    index, count = slot
    places, means, below, above = [], [], [], []
    for place, x in enumerate(xs):
        if same := [(r[spec.y], r.get(f"{spec.y}_ci95", 0)) for r in rows if r[spec.x] == x]:
            places.append(place)
            means.append(fmean(y for y, _ in same))
            below.append(max(means[-1] - min(y - margin for y, margin in same), 0))
            above.append(max(max(y + margin for y, margin in same) - means[-1], 0))
    errors = [below, above] if any(below + above) else None
    if spec.kind == "line":
        style: dict[str, Any] = {"marker": "os^Dv"[index % 5], "ls": LINES[index % len(LINES)]}
        colour = COLOURS[index % len(COLOURS)]
        axes.errorbar(places, means, errors, ms=4, lw=1.2, color=colour, label=label, **style)
    else:
        style = {"color": FILLS[index % len(FILLS)], "hatch": HATCHES[index % len(HATCHES)]}
        centres = [place + _offset(spec, slot) for place in places]
        axes.bar(centres, means, 0.8 / count, yerr=errors, ec="black", lw=0.5, label=label, **style)


def _draw_published(
    axes: Axes, spec: Figure, facet: object, xs: list[object], series: list[object]
) -> None:
    """A star is a value that the paper states, and two joined stars are a range."""
    for mark in spec.paper:
        if mark.x in xs and mark.facet in (None, facet) and mark.series in (None, *series):
            slot = (series.index(mark.series), len(series)) if mark.series is not None else (0, 1)
            ys = mark.y if isinstance(mark.y, tuple) else (mark.y,)
            # To one side, or a range would hide our error bar.
            aside = 0.2 / slot[1] if spec.kind == "bar" else 0.1
            at = [xs.index(mark.x) + _offset(spec, slot) + aside] * len(ys)
            axes.plot(at, ys, "k-", lw=0.8, zorder=4)
            axes.plot(at, ys, "k*", ms=8, mfc="white", mew=0.8, zorder=5, label=" the paper")


def _draw_panel(
    axes: Axes, spec: Figure, rows: Sequence[Row], series: list[object], facet: object
) -> None:
    def is_reference(row: Row) -> bool:
        return spec.x not in row and row["policy"] in _REFERENCES

    marks = [row for row in rows if spec.x in row]
    xs = _distinct(marks, spec.x)
    for index, name in enumerate(series or [None]):
        if own := [row for row in marks if name is None or row.get(spec.series or "") == name]:
            slot = (index, len(series) or 1)
            label = short(f" {labels.value(spec.series, name)}", 24)
            _draw_series(axes, spec, own, xs, slot, label if series else "")
    _draw_published(axes, spec, facet, xs, series)
    for policy, dashes in _REFERENCES.items():
        levels = {row[spec.y] for row in rows if is_reference(row) and row["policy"] == policy}
        for level in sorted(levels)[:_MOST_SERIES]:
            axes.axhline(level, color="black", linestyle=dashes, linewidth=0.8, label=f" {policy}")
    step = -(-len(xs) // _MOST_TICKS) or 1
    ticks = [short(labels.value(spec.x, x), 24) for x in xs[::step]]
    if spec.x == "workload":
        ticks = [tick.replace(":", "\n", 1) for tick in ticks]
    widest = max((len(line) for tick in ticks for line in tick.splitlines()), default=0)
    slant: dict[str, Any] = {"rotation": 35, "ha": "right"} if widest * len(ticks) > 36 else {}
    axes.set_xticks(range(0, len(xs), step), ticks, **slant)
    if len(xs) == 1:
        axes.set_xlim(-0.75, 0.75)
    axes.set_ylabel(spec.y_label or labels.title(spec.y))
    format_ticks(axes.yaxis, spec.y, rows)
    if labels.unit(spec.y) == "share":
        axes.set_ylim(bottom=min(0, *(row[spec.y] for row in rows)))
    elif "speedup" in spec.y and spec.kind == "bar":
        lows = (row[spec.y] - row.get(f"{spec.y}_ci95", 0) for row in rows)
        axes.set_ylim(bottom=0.9 * min(1, *lows))


def _panel(spec: Figure, facet: object, entries: Sequence[Entry], served: set[str]) -> list[Row]:
    """The rows of one panel: its points, and their own baselines. `served` names all baselines."""

    def is_in_facet(row: Row) -> bool:
        return bool(row.get(spec.facet or "", facet) == facet)

    points = [e for e in entries if e.row["run"] not in served and is_in_facet(e.row)]
    baselines = {run for entry in points for run in entry.baselines}

    def belongs(row: Row) -> bool:
        if row["run"] not in served or (spec.facet in row and spec.x in row):
            return is_in_facet(row)
        return row["run"] in baselines

    return [entry.row for entry in entries if belongs(entry.row)]


def draw(spec: Figure, entries: Sequence[Entry]) -> Chart | None:
    """Returns None if no run has the metric, as with a speedup on QEMU."""
    served = {run for e in entries if e.row["run"] not in e.baselines for run in e.baselines}
    where = {name: text_of(value) for name, value in flatten(spec.where).items()}
    entries = [
        entry
        for entry in entries
        if isinstance(entry.row.get(spec.y), int | float)
        and all(entry.row.get(name, value) == value for name, value in where.items())
    ]
    rows = [entry.row for entry in entries]
    if not any(spec.x in row for row in rows):
        return None
    facets = _distinct([row for row in rows if spec.x in row], spec.facet)
    series = _distinct(
        [r for r in rows if spec.x in r], (spec.series != spec.x and spec.series) or None
    )
    figure, all_axes = column(min(len(facets), _MOST_PANELS) or 1)
    for axes, facet in zip(all_axes, facets or [None], strict=False):
        own = _panel(spec, facet, entries, served)
        if own and spec.kind == "pareto":
            pareto.draw_panel(axes, spec, own, series[:_MOST_SERIES])
        elif own:
            _draw_panel(axes, spec, own, series[:_MOST_SERIES], facet)
        axes.set_title(short(labels.value(spec.facet, facet), 44) if facets else "")
        axes.set_xlabel(spec.x_label or labels.title(spec.x))
    keys = {n: h for a in all_axes for h, n in zip(*a.get_legend_handles_labels(), strict=True)}
    if keys:
        title = labels.title(spec.series or "") if series and spec.series != "policy" else ""
        across = 3 if max(map(len, keys)) <= 13 else 2
        figure.legend(keys.values(), keys, title=title, loc="outside lower center", ncols=across)
    figure.suptitle(f"{short(spec.title, 50)}\n({engines(entries)})")
    caption = "A bar on a mark spans the runs behind it, and any 95% interval from sampling."
    if len(facets) > _MOST_PANELS or len(series) > _MOST_SERIES:
        caption += f" Only the first {_MOST_PANELS} panels and {_MOST_SERIES} series are shown."
    return Chart(spec.title, caption, figure)


def defaults(runs: Runs) -> Iterator[Figure]:
    """The figures for a study that asks for none of its own."""
    rows = [entry.row for entry in runs.entries]
    names = {name: None for entry in runs.entries for name in entry.values if name != "seed"}
    axes = [name for name in names if len(_distinct(rows, name)) > 1]
    facet = next((name for name in ("workload", "graph") if name in axes), None)
    for x in [name for name in axes if name not in (facet, "policy")][:4] or ["policy"]:
        bars = x in ("label", "policy", "machine", "graph")
        for y, title in (("speedup", "Speedup"), ("walk_rate", "Walk rate")):
            yield Figure(
                title=f"Utility curve: {title.lower()}" if x == "os.budget" else f"{title} by {x}",
                x=x,
                y=y,
                series=None if x == "label" else "policy",
                facet=facet,
                kind="bar" if bars else "line",
            )
