"""Writes a report: an HTML page that needs no other file, its figures, and their data."""

import base64
import re
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from itertools import count
from pathlib import Path

import matplotlib

from pccsim.reports import breakdowns, curves, drawing, memory, profiles, sockets
from pccsim.reports.drawing import Chart
from pccsim.runs import run_warnings, sources
from pccsim.studies import storage, table
from pccsim.studies.table import Entry, Runs
from pccsim.support import cache, json_files
from pccsim.support.errors import PccsimError

_MOST_PROFILES = 4
_MOST_WARNINGS = 50
_MOST_SOURCES = 12
_PROFILE_COLUMNS = {
    sources.SOURCES: ("walks", "walk_cycles", "function", "file", "line", "offset", "code"),
    sources.ALLOCATIONS: ("walks", "walk_cycles", "name", "kind", "bytes", "code"),
}
_FIGURE_FILE = re.compile(r"\d\d-[a-z0-9-]*\.(png|pdf)")
_SHOWN = {
    "engine": "{}",
    "status": "{}",
    "walks": "{:,}",
    "walk_rate": "{:.2%}",
    "removable_walks_removed": "{:.1%}",
    "promotions": "{:,}",
    "huge_share": "{:.1%}",
    "cycles": "{:,}",
    "speedup": "{:.3f}",
    "speedup_ci95": "±{:.3f}",
    "speedup_without_policy": "{:.3f}",
    "warnings": "{}",
    "error": "{}",
}
_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="generator" content="pccsim">
<title>{title}</title>
<style>
body {{ font: 15px/1.5 system-ui, sans-serif; color: #222; background: #fff;
       max-width: 72rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }}
figure {{ margin: 2rem 0; }}
img {{ max-width: 100%; height: auto; }}
figcaption, .note {{ color: #555; font-size: 13px; }}
.failed {{ color: #a40000; }}
.scroll {{ overflow: auto; max-height: 80vh; }}
table {{ border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; }}
th, td {{ padding: .2rem .6rem; text-align: right; white-space: nowrap; }}
th {{ position: sticky; top: 0; background: #eee; white-space: normal; overflow-wrap: normal; }}
tr:nth-child(even) {{ background: #f7f7f7; }}
</style>
<h1>{title}</h1>
{body}
</html>
"""


def _charts(runs: Runs) -> Iterator[Chart | str | None]:
    """Yields each figure, or a sentence in place of one that the study asks for and cannot have."""
    entries = list({e.row["run"]: e for e in runs.entries if e.result}.values())
    for spec in runs.figures:
        absent = f"“{spec.title}” is not drawn, as none of its runs has both {spec.x} and {spec.y}."
        yield curves.draw(spec, runs.entries) or absent
    for spec in () if runs.figures else curves.defaults(runs):
        yield curves.draw(spec, runs.entries)
    for draw in (
        breakdowns.cycles,
        breakdowns.misses,
        breakdowns.promotions,
        sockets.remote_leaves,
    ):
        yield draw(entries)

    for name, draws in (
        ("walks.csv", (profiles.heat_map, profiles.bought)),
        ("reuse.csv", (profiles.reuse,)),
    ):
        found = [e for e in entries if e.result and (e.result.folder / name).exists()]
        shown, _ = breakdowns.sample(
            [e for e in found if e.row["promotions"]] or found, _MOST_PROFILES
        )
        yield from (profile(entry) for entry in shown for profile in draws)
        if len(shown) < len(found):
            yield f"The figures from {name} show {len(shown)} of its {len(found)} runs."
    yield memory.maps(entries)


def _figure(number: int, chart: Chart, out: Path) -> str:
    stem = f"{number:02}-" + "-".join(re.findall(r"[a-z0-9]+", chart.title.lower()))[:50].strip("-")
    chart.figure.savefig(out / f"{stem}.png", dpi=180, metadata={"Software": None})
    # Keep the layout that the PNG got, since finding it again would take as long as drawing.
    chart.figure.set_layout_engine("none")
    chart.figure.savefig(out / f"{stem}.pdf", dpi=200, metadata={"CreationDate": None})
    data = base64.b64encode((out / f"{stem}.png").read_bytes()).decode()
    width = round(125 * chart.figure.get_figwidth())
    image = f'<img src="data:image/png;base64,{data}" width="{width}" alt="{escape(chart.title)}">'
    return f"<figure>{image}<figcaption>{escape(chart.caption)} ({stem}.pdf)</figcaption></figure>"


def _html_table(headings: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    lines = ["".join(f"<th>{escape(name.replace('_', ' '))}</th>" for name in headings)]
    lines += ("".join(f"<td>{escape(cell)}</td>" for cell in row) for row in rows)
    return (
        '<div class="scroll"><table>' + "\n".join(f"<tr>{n}</tr>" for n in lines) + "</table></div>"
    )


def _table(entries: Sequence[Entry]) -> str:
    axes = {name: "{}" for entry in entries for name in entry.values} | {"policy": "{}"}
    columns = {n: f for n, f in (axes | _SHOWN).items() if any(n in e.row for e in entries)}
    cells = (
        [style.format(entry.row[n]) if n in entry.row else "" for n, style in columns.items()]
        for entry in entries
    )
    return _html_table(columns, cells)


def _source_profiles(entries: Sequence[Entry]) -> Iterator[str]:
    found = {e.row["run"]: e for e in entries if e.result and e.result.config.profile.sources}
    shown, note = breakdowns.sample(list(found.values()), _MOST_PROFILES)
    for entry, name in zip(shown, drawing.names(shown, 200) if shown else [], strict=True):
        assert entry.result
        yield f"<h2>Where the walks come from: {escape(name)}</h2>"
        for file, columns in _PROFILE_COLUMNS.items():
            rows = sources.read(entry.result.folder / file)
            top = [row for row in rows[:_MOST_SOURCES] if int(row["walks"])]
            names = [name for name in columns if any(row.get(name) for row in top)]
            cells = (
                [
                    f"{int(row['walks']) / entry.row['walks']:.1%}",
                    *(_cell(n, row[n]) for n in names),
                ]
                for row in top
            )
            yield _html_table(["share", *names], cells)
            yield f'<p class="note">The first {len(top)} of {len(rows)} rows of {file}.{note}</p>'


def _cell(name: str, text: str) -> str:
    if name in ("walks", "walk_cycles", "bytes"):
        return f"{int(text):,}"
    return Path(text).name if name == "file" else drawing.short(text, 80, 1)


def _summary(runs: Runs) -> Iterator[str]:
    done = sum(entry.result is not None for entry in runs.entries)
    if runs.description:
        yield f"<p>{escape(runs.description)}</p>"
    yield f"<p>{done} runs, from {escape(drawing.engines(runs.entries) or 'no engine')}.</p>"
    if missing := len(runs.entries) - done:
        yield f'<p class="failed">{missing} more failed or have not run, and are in no figure.</p>'
    if any(_warnings(runs)):
        yield '<p class="failed">Some runs have warnings, which are under the table.</p>'
    if runs.common:
        yield f'<p class="note">Common to all: {escape(table.describe(runs.common))}</p>'
    if not any("cycles" in entry.row for entry in runs.entries):
        yield '<p class="note">No run has timing, so there are no speedups: those need gem5.</p>'
    if sizes := sorted({e.row["pcc_bytes"] for e in runs.entries if "pcc_bytes" in e.row}):
        span = " to ".join(dict.fromkeys(f"{n:,}" for n in (sizes[0], sizes[-1])))
        same = f"{sizes[-1]:,} bytes would buy {sizes[-1] // storage.TLB_ENTRY_BYTES} TLB entries"
        yield f'<p class="note">The PCC takes {span} bytes a core; {same}.</p>'


def _warnings(runs: Runs) -> Iterator[str]:
    lines = run_warnings.gather(
        [(table.describe(e.values), e.result.config, e.warnings) for e in runs.entries if e.result]
    )
    if len(lines) > _MOST_WARNINGS:
        lines[_MOST_WARNINGS:] = ["There are more, in each run's result.json."]
    if lines:
        yield "<h2>Warnings</h2><ul>" + "".join(f"<li>{escape(n)}</li>" for n in lines) + "</ul>"


def _provenance(entries: Sequence[Entry]) -> dict[str, object]:
    """What made each run, and what it cost the host."""
    return {
        entry.row["run"]: {key: entry.result.data.get(key) for key in ("provenance", "host")}
        for entry in entries
        if entry.result
    }


def write(folder: Path, out: Path, *, titles: bool = True) -> Path:
    """Replaces an earlier report in `out`, but refuses a folder that holds anything else."""
    runs, page = table.read(folder), out / "index.html"
    ours = page.exists() and 'content="pccsim"' in page.read_text(errors="replace")[:400]
    if out.exists() and not ours and any(out.iterdir()):
        raise PccsimError(f"{out} holds something other than a report; give another --out")
    out.mkdir(parents=True, exist_ok=True)
    title = escape(runs.title)
    cache.write_atomically(page, _PAGE.format(title=title, body="<p>It is being written.</p>"))
    for file in out.iterdir():
        if _FIGURE_FILE.fullmatch(file.name):
            file.unlink()
    with matplotlib.rc_context(drawing.STYLE):
        numbers = count(1)
        figures = [
            f'<p class="note">{escape(each)}</p>'
            if isinstance(each, str)
            else _figure(next(numbers), each if titles else drawing.untitled(each), out)
            for each in filter(None, _charts(runs))
        ]
    parts = [*_summary(runs), *figures, *_source_profiles(runs.entries)]
    parts += ["<h2>Runs</h2>", _table(runs.entries), *_warnings(runs)]
    cache.write_atomically(out / "runs.csv", table.as_csv([entry.row for entry in runs.entries]))
    json_files.write_by_line(out / "provenance.json", _provenance(runs.entries))
    cache.write_atomically(page, _PAGE.format(title=title, body="\n".join(parts)))
    return page
