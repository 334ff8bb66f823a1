"""Draws the plot of a comparison. Importing Matplotlib would add a second to every one."""

from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path

from pccsim.config import policies
from pccsim.schema.metrics import Row
from pccsim.support.units import MIB, MILLION

_PANELS = (
    ("walks", "Data walks (millions)", MILLION, "%.2f"),
    ("peak_huge_bytes", "In huge pages at the peak (MiB)", MIB, "%.0f"),
    ("speedup", "Speedup over base", 1, "%.3f"),
)
# In pixels. A letter's width is a generous guess.
_PANEL, _ROW, _LETTER, _MARGIN, _TOP = 300, 36, 8, 16, 76
_LONGEST_BAR = _PANEL - 8 * _LETTER - _MARGIN


def printable(text: str) -> str:
    """Escapes what neither a font nor XML can hold, such as a file name's undecodable bytes."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(printable(text))}</text>'


def _panel(rows: Sequence[Row], panel: tuple[str, str, int, str], left: int) -> Iterator[str]:
    key, label, unit, style = panel
    margins = [row.get(f"{key}_ci95", 0) for row in rows]
    most = max(row.get(key, 0) + margin for row, margin in zip(rows, margins, strict=True))
    scale = _LONGEST_BAR / (most or 1)
    yield _text(left, _TOP - 12, label)
    for number, (row, margin) in enumerate(zip(rows, margins, strict=True)):
        middle, value = _TOP + (number + 0.5) * _ROW, row.get(key, 0)
        colour = "#0072b2" if policies.reads_pcc(row["policy"]) else "#999999"
        bar = f"M{left} {middle}h{value * scale:.1f}"
        yield f'<path d="{bar}" stroke="{colour}" stroke-width="{0.75 * _ROW}"/>'
        if margin:
            line = f"M{left + (value - margin) * scale:.1f} {middle}h{2 * margin * scale:.1f}"
            yield f'<path d="{line}" stroke="#000" stroke-width="1.5"/>'
        absent = "none" if row["status"] == "ok" else "failed"
        text = style % (value / unit) if key in row else absent
        yield _text(left + (value + margin) * scale + 5, middle + 4, text)
    yield f'<path d="M{left} {_TOP}v{len(rows) * _ROW}" stroke="#000"/>'


def comparison(rows: Sequence[Row], caption: str, path: Path) -> None:
    panels = [panel for panel in _PANELS if any(panel[0] in row for row in rows)] or _PANELS[:1]
    left = 2 * _MARGIN + _LETTER * max(len(printable(row["policy"])) for row in rows)
    width = max(left + _PANEL * len(panels), 2 * _MARGIN + (_LETTER + 1) * len(printable(caption)))
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" '
        f'height="{_TOP + len(rows) * _ROW + _MARGIN}" font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        _text(_MARGIN, 28, caption, 'font-size="15"'),
    ]
    for number, row in enumerate(rows):
        middle = _TOP + (number + 0.5) * _ROW
        parts.append(_text(left - 8, middle + 4, row["policy"], 'text-anchor="end"'))
    for number, panel in enumerate(panels):
        parts += _panel(rows, panel, left + number * _PANEL)
    path.write_text("\n".join([*parts, "</svg>\n"]), encoding="utf-8")
