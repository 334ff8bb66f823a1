"""Draws a study's figures, each of which shows one metric against one axis."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import PurePath
from statistics import fmean
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas

from pccsim.reports import labels, pareto, series
from pccsim.reports.drawing import (
    COLOURS,
    FILLS,
    HATCHES,
    LINES,
    Chart,
    column,
    distinct,
    engines,
    format_ticks,
    line_count,
    short,
)
from pccsim.reports.scales import Scale
from pccsim.reports.series import Series
from pccsim.schema.metrics import Row
from pccsim.studies.study import Figure, flatten
from pccsim.studies.table import Entry, Runs, describe, text_of

_REFERENCES = {"base": ":", "ideal": "--"}
_MOST_PANELS, _MOST_SERIES, _MOST_NAMED = 12, 16, 8


def _distinct(rows: Sequence[Row], name: str | None) -> list[object]:
    return list({row[name]: None for row in rows if name and name in row})


def _offset(spec: Figure, slot: tuple[int, int]) -> float:
    """How far from its tick the bar of one series among several is."""
    return (slot[0] + 0.5) * 0.8 / slot[1] - 0.4 if spec.kind == "bar" else 0


def _draw_series(
    axes: Axes, spec: Figure, own: Series, scale: Scale, slot: tuple[int, int]
) -> None:
    """Each mark is a mean of rows. Its error bar spans those rows and their 95% intervals."""
    (index, count), label = slot, own.name
    marks: dict[float, list[tuple[float, float]]] = {}
    for row in own.rows:
        mark = marks.setdefault(scale.place(row[spec.x]) or 0, [])
        mark.append((row[spec.y], row.get(f"{spec.y}_ci95", 0)))
    places, means, below, above = sorted(marks), [], [], []
    for same in map(marks.__getitem__, places):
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
    axes: Axes, spec: Figure, facet: object, scale: Scale, values: list[object]
) -> None:
    """A star is a value that the paper states, and two joined stars are a range."""
    for mark in spec.paper:
        place = scale.place(mark.x)
        if place is not None and mark.facet in (None, facet) and mark.series in (None, *values):
            slot = (values.index(mark.series), len(values)) if mark.series is not None else (0, 1)
            ys = mark.y if isinstance(mark.y, tuple) else (mark.y,)
            # To one side if that changes no number, or a range would hide our error bar.
            aside = 0.2 / slot[1] if spec.kind == "bar" else 0 if scale.is_numeric else 0.1
            at = [place + _offset(spec, slot) + aside] * len(ys)
            axes.plot(at, ys, "k-", lw=0.8, zorder=4)
            axes.plot(at, ys, "k*", ms=8, mfc="white", mew=0.8, zorder=5, label=" the paper")


def _draw_levels(
    axes: Axes,
    spec: Figure,
    levels: Sequence[Series],
    marked: Sequence[Series],
    scale: Scale | None,
) -> None:
    """A run with no x is a line across the panel, or a baseline's across its own bars."""
    xs = {row[spec.x] for each in marked for row in each.rows}
    for index, own in enumerate(levels, len(marked)):
        colour = "black" if own.name.strip() in _REFERENCES else COLOURS[index % len(COLOURS)]
        lines: dict[tuple[float, str], set[object]] = {}
        for row in own.rows:
            lines.setdefault((row[spec.y], row["policy"]), set()).update(
                own.bars.get(row["run"], xs)
            )
        for (level, policy), over in sorted(lines.items()):
            dashes = _REFERENCES.get(policy, "-.")
            style: dict[str, Any] = {"color": colour, "ls": dashes, "lw": 0.8, "label": own.name}
            if scale is None or over >= xs:
                axes.axhline(level, **style)
                continue
            for place in (scale.place(x) or 0 for x in over & xs):
                axes.plot([place - 0.45, place + 0.45], [level, level], **style)


def _draw_panel(
    axes: Axes, spec: Figure, found: Sequence[Series], facet: object, *, measured: bool
) -> None:
    """`found` has all the figure's series, each with only the rows of this panel."""
    marked = [each for each in found if not each.is_level]
    levels = [each for each in found if each.is_level]
    rows = [row for each in found for row in each.rows]
    if spec.kind == "pareto":
        pareto.draw_panel(axes, spec, [(each.name, each.rows) for each in marked])
        _draw_levels(axes, spec, levels, marked, None)
        return
    xs = [row[spec.x] for each in marked for row in each.rows]
    scale = Scale(spec.x, xs, bars=spec.kind == "bar", measured=measured)
    for index, own in enumerate(marked):
        if own.rows:
            _draw_series(axes, spec, own, scale, (index, len(marked)))
    _draw_published(axes, spec, facet, scale, [each.value for each in marked])
    _draw_levels(axes, spec, levels, marked, scale)
    scale.mark(axes)
    if scale.is_log:
        axes.set_xlabel(f"{axes.get_xlabel()}, log scale")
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


def _panel_title(spec: Figure, facet: object, entries: Sequence[Entry]) -> str:
    """A workload that stands for one command has the name of its program."""
    commands = (e.values.get("command") for e in entries if e.row.get("workload") == facet)
    programs = {PurePath(each[0]).name for each in commands if each and isinstance(each, list)}
    is_program = spec.facet == "workload" and len(programs) == 1
    return programs.pop() if is_program else labels.value(spec.facet, facet)


def _left_out(entries: Sequence[Entry]) -> str:
    """A sentence that names the runs which the figure lacks."""
    names = list(dict.fromkeys(describe(entry.values) for entry in entries))
    more = f"; and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
    return f"{'; '.join(names[:_MOST_NAMED])}{more}."


def _add_legend(figure: Canvas, spec: Figure, found: Sequence[Series]) -> None:
    keys = {n: h for a in figure.axes for h, n in zip(*a.get_legend_handles_labels(), strict=True)}
    if not keys:
        return
    is_titled = spec.series not in (None, "policy", spec.x) and any(
        s.value is not None for s in found
    )
    title = labels.title(spec.series or "") if is_titled else ""
    across = 3 if max(map(len, keys)) <= 13 else 2
    figure.legend(keys.values(), keys, title=title, loc="outside lower center", ncols=across)
    # The panels' height allows for three lines.
    figure.set_figheight(figure.get_figheight() + 0.16 * max(line_count(keys) / across - 3, 0))


def draw(spec: Figure, entries: Sequence[Entry]) -> Chart | None:
    """Returns None if no run has the metric, as with a speedup on QEMU."""
    served = {run for e in entries if e.row["run"] not in e.baselines for run in e.baselines}
    where = {name: text_of(value) for name, value in flatten(spec.where).items()}
    asked = [
        series.with_defaults(entry, (spec.x, spec.series, spec.facet))
        for entry in entries
        if all(entry.row.get(name, value) == value for name, value in where.items())
    ]
    entries = [entry for entry in asked if isinstance(entry.row.get(spec.y), int | float)]
    if spec.kind == "pareto":
        entries = [e for e in entries if isinstance(e.row.get(spec.x, 0), int | float)]
    if not any(spec.x in entry.row for entry in entries):
        return None
    facets = _distinct([e.row for e in entries if spec.x in e.row], spec.facet)[:_MOST_PANELS]
    panels = [set(map(id, _panel(spec, facet, entries, served))) for facet in facets or [None]]
    everywhere = series.of(spec, entries, panels)
    found = [
        each
        for is_level in (False, True)
        for each in [s for s in everywhere if s.is_level == is_level][:_MOST_SERIES]
    ]
    # The space keeps Matplotlib from hiding a name that starts with an underscore.
    for each, name in zip(found, distinct([each.name for each in found], 24), strict=True):
        each.name = f" {name}" if name else ""

    figure, all_axes = column(len(panels))
    titles = distinct([_panel_title(spec, facet, entries) for facet in facets], 44)
    measured = spec.x != "seed" and not any(spec.x in entry.values for entry in entries)
    for axes, panel, facet, title in zip_longest(all_axes, panels, facets, titles):
        axes.set(title=title or "", xlabel=spec.x_label or labels.title(spec.x))
        own = [replace(each, rows=[r for r in each.rows if id(r) in panel]) for each in found]
        if any(each.rows for each in own):
            _draw_panel(axes, spec, own, facet, measured=measured)
    _add_legend(figure, spec, found)

    drawn = {row["run"] for each in found for row in each.rows} | served
    lost = [entry for entry in asked if entry.row["run"] not in drawn]
    note = f"; {len(lost)} run{'s' * (len(lost) > 1)} not drawn" * bool(lost)
    figure.suptitle(f"{short(spec.title, 50)}\n({engines(entries)}{note})")
    caption = "A bar on a mark spans the runs behind it, and any 95% interval from sampling."
    if lacking := [entry for entry in lost if spec.y not in entry.row]:
        caption += f" These runs are not drawn, as they have no {spec.y}: {_left_out(lacking)}"
    if beyond := [entry for entry in lost if spec.y in entry.row]:
        caption += (
            f" A figure holds {_MOST_PANELS} panels and {_MOST_SERIES} series, and has no place "
            f"for these runs: {_left_out(beyond)}"
        )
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
