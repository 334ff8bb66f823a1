"""A section of the validation page: its runs, its verdicts, and its Markdown."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from pccsim.config.settings import Config
from pccsim.results.files import Result

Results = Mapping[str, Result]
Row = Sequence[str]
COMPARED = ("Figure", "Measured", "Reference", "Verdict")


@dataclass(frozen=True)
class Section:
    title: str
    method: str
    runs: Mapping[str, Config]
    """The runs by name. Sections that give a run the same name share it."""
    rows: Callable[[Results], Iterable[Row]]
    headings: Row = COMPARED


def _number(value: float) -> str:
    if abs(value) >= 1e6:
        return f"{value / 1e6:,.2f}M"
    return f"{value:,.0f}" if value % 1 == 0 else f"{value:.4g}"


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def near(figure: str, measured: float, reference: float, tolerance: float) -> Row:
    error = measured / reference - 1
    outcome = f"{error:+.1%}, aim {tolerance:.0%}: {verdict(abs(error) <= tolerance)}"
    return figure, _number(measured), _number(reference), outcome


def at_least(figure: str, measured: float, least: float, style: str = "{:.1%}") -> Row:
    return figure, style.format(measured), f"≥ {style.format(least)}", verdict(measured >= least)


def at_most(figure: str, measured: float, most: float, style: str = "{:.1%}") -> Row:
    return figure, style.format(measured), f"≤ {style.format(most)}", verdict(measured <= most)


def markdown(title: str, method: str, headings: Row, rows: Iterable[Row]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return f"## {title}\n\n{method}\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in lines)
