"""A figure puts each number where it belongs, and hides no run."""

from xml.etree import ElementTree

import pytest

from pccsim import api
from pccsim.reports import curves, drawing
from pccsim.runs import plots
from pccsim.studies.study import Figure
from pccsim.studies.table import Entry
from pccsim.support.paths import SOURCES


def entries(*points):
    """Each point is its values, and then its figures."""
    return [
        Entry(values, {"run": str(number), "policy": "pcc", **values, **figures}, None, None)
        for number, (values, figures) in enumerate(points)
    ]


def draw(points, **spec):
    return curves.draw(Figure(title="", y="walks", **spec), points)


def lines(chart):
    """The points of each series in the first panel."""
    return {
        each.get_label().strip(): [tuple(point) for point in each.lines[0].get_xydata()]
        for each in chart.figure.axes[0].containers
    }


def legend(chart):
    return [" ".join(text.get_text().split()) for text in chart.figure.legends[0].get_texts()]


def test_interleaved_series_lie_on_one_numeric_axis():
    points = entries(
        *(
            ({"label": label, "pcc.entries": n}, {"pcc_area_mm2": n / 8, "walks": 1000 - n})
            for label, sizes in (("a", (64, 4)), ("b", (5, 60)))
            for n in sizes
        )
    )
    assert lines(draw(points, x="pcc_area_mm2", series="label")) == {
        "a": [(0.5, 996), (8, 936)],
        "b": [(0.625, 995), (7.5, 940)],
    }


@pytest.mark.parametrize(
    ("x", "values", "places", "scale"),
    [
        ("os.budget", ["50%", "0", "5%"], [0, 0.05, 0.5], "linear"),
        ("os.budget", ["1G", "2MiB", "16M"], [2 << 20, 16 << 20, 1 << 30], "log"),
        ("pcc.interval", ["1M", 250_000, "100k"], [100_000, 250_000, 1_000_000], "linear"),
    ],
)
def test_a_setting_with_a_unit_is_a_number(x, values, places, scale):
    chart = draw(entries(*(({x: value}, {"walks": 1}) for value in values)), x=x)
    (axes,) = chart.figure.axes
    assert [place for place, _ in lines(chart)["pcc"]] == places
    assert axes.get_xscale() == scale
    assert ("log scale" in axes.get_xlabel()) == (scale == "log")


@pytest.mark.parametrize(
    ("x", "kind", "values", "ticks"),
    [
        ("label", "line", ["10", "007", "1e1"], ["10", "007", "1e1"]),
        ("os.budget", "bar", ["10%", "2%"], ["2%", "10%"]),
        ("os.fragmentation", "line", ["70%", "none", "9%"], ["none", "9%", "70%"]),
    ],
)
def test_labels_stay_text_and_other_ticks_are_sorted(x, kind, values, ticks):
    chart = draw(entries(*(({x: value}, {"walks": 1}) for value in values)), x=x, kind=kind)
    assert [tick.get_text() for tick in chart.figure.axes[0].get_xticklabels()] == ticks


def test_a_mark_averages_seeds_and_nothing_else():
    points = entries(
        *(
            ({"pcc.entries": 8, "pcc.replacement": kind, "seed": seed}, {"walks": walks + seed})
            for kind, walks in (("lru", 100), ("lfu", 10))
            for seed in (1, 3)
        )
    )
    assert lines(draw(points, x="pcc.entries")) == {
        "pcc, PCC replacement lru": [(8, 102)],
        "pcc, PCC replacement lfu": [(8, 12)],
    }


@pytest.mark.parametrize("kind", ["line", "bar", "pareto"])
def test_no_run_is_dropped_in_silence(kind):
    points = entries(
        ({"label": "_mine", "pcc.entries": 8}, {"walks": 1}),
        ({"policy": "ingens", "pcc.entries": 8}, {"walks": 2}),
        ({"label": "Linux", "policy": "thp"}, {"walks": 3}),
        ({"label": "crashed", "pcc.entries": 8}, {}),
    )
    chart = draw(points, x="pcc.entries", series="label", kind=kind)
    assert set(legend(chart)) - {"Pareto front"} == {"_mine", "ingens", "Linux, no PCC entries"}
    assert "1 run not drawn" in chart.figure.get_suptitle()
    assert "no walks: crashed pcc.entries=8" in chart.caption


def test_series_beyond_the_limit_are_named():
    points = entries(*(({"label": f"s{n}", "pcc.entries": 8}, {"walks": n}) for n in range(17)))
    chart = draw(points, x="pcc.entries", series="label")
    assert len(legend(chart)) == 16
    assert "for these runs: s16 " in chart.caption


def test_a_point_that_leaves_a_setting_out_has_its_runs_value():
    stored = api.load(SOURCES / "tests/data/released/2dda8e4/result")
    given, left_out = entries(({"pcc.entries": 64}, {"walks": 2}), ({}, {"walks": 1}))
    chart = draw([given, Entry({}, left_out.row, stored, None)], x="pcc.entries")
    assert lines(chart) == {"pcc": [(64, 2), (stored.config.pcc.entries, 1)]}


def test_long_names_stay_different():
    start = "a name that goes on for so long that it is cut short before it says anything of use"
    points = entries(*(({"label": f"{start} {n}", "pcc.entries": 8}, {"walks": n}) for n in (1, 2)))
    assert legend(draw(points, x="pcc.entries", series="label")) == [f"{start} 1", f"{start} 2"]
    points = entries(*(({"label": start, "os.budget": share}, {}) for share in ("1%", "2%")))
    assert drawing.names(points, 30) == ["budget 1%", "budget 2%"]


def test_the_plot_of_a_comparison_shows_names_as_text(tmp_path):
    names = ["$\\frac{$.csv", "<b>&.csv", "bell\a\udcff.csv"]
    rows = [{"policy": name, "status": "ok", "walks": 10**6} for name in names[1:]]
    plots.comparison([{"policy": names[0], "status": "hang"}, *rows], "$x^$", tmp_path / "p.svg")
    texts = set(ElementTree.parse(tmp_path / "p.svg").getroot().itertext())
    assert {*names[:2], "bell\\x07\\udcff.csv", "$x^$", "failed", "1.00"} <= texts


def test_a_programs_panel_has_the_programs_name():
    points = entries(
        ({"seed": 1, "workload": "program:status=1", "command": ["/bin/sort", "-n"]}, {"walks": 1}),
        ({"seed": 1, "workload": "bfs", "command": []}, {"walks": 2}),
    )
    chart = draw(points, x="seed", facet="workload")
    assert [axes.get_title() for axes in chart.figure.axes] == ["sort", "bfs"]


def test_a_baseline_is_drawn_across_its_own_bars():
    points = []
    for name, walks in (("bfs", 50), ("gups", 90)):
        base, run = {"workload": name, "policy": "base"}, {"workload": name, "label": name.upper()}
        against = frozenset({name})
        points += [
            Entry(base, {"run": name, "walks": walks, **base}, None, None, against),
            Entry(
                run, {"run": run["label"], "policy": "pcc", "walks": 5, **run}, None, None, against
            ),
        ]
    chart = draw(points, x="label", kind="bar")
    drawn = [line.get_xydata().tolist() for line in chart.figure.axes[0].lines]
    assert drawn == [[[-0.45, 50], [0.45, 50]], [[0.55, 90], [1.45, 90]]]
    assert sorted(legend(chart)) == ["base", "pcc"]
