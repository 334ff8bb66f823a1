"""The manual's links, and the tables that are generated from published runs."""

import re

import pytest

from pccsim.reports import study_tables
from pccsim.support.errors import PccsimError
from pccsim.support.paths import SOURCES

PAGES = [*SOURCES.glob("*.md"), *SOURCES.glob("docs/*.md"), *SOURCES.glob("results/**/*.md")]
RUNS = """policy,label,status,walks,speedup,speedup_ci95,huge_bytes,walk_rate
base,a,ok,2500000,1.0,0,0,0.25
pcc,a,ok,1234,1.256,0.031,4194304,0.001
pcc,b,out-of-memory,,,,,
"""


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)# ]*)#?([^) ]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(SOURCES)}: {path}#{anchor}")
    assert len(PAGES) > 40
    assert broken == []


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"\(docs/([\w-]+\.md)", (SOURCES / "README.md").read_text()))
    assert linked == {page.name for page in SOURCES.glob("docs/*.md")}


def filled(tmp_path, request):
    (tmp_path / "study").mkdir()
    (tmp_path / "study/runs.csv").write_text(RUNS)
    (tmp_path / "study/README.md").write_text(f"<!-- table\n{request}\n-->\n| old |\n\nText.\n")
    (text,) = study_tables.pages(tmp_path).values()
    assert text.endswith("|\n\nText.\n")
    return [line for line in text.splitlines() if line.startswith("| ") and "---" not in line]


def test_a_table_has_a_column_for_each_figure(tmp_path):
    request = 'rows = ["policy"]\nshow = ["walks", "huge_bytes", "walk_rate"]\nonly.label = ["a"]'
    assert filled(tmp_path, request) == [
        "| `policy` | `walks` | `huge_bytes` | `walk_rate` |",
        "| base | 2.50M | 0MiB | 25.0% |",
        "| pcc | 1,234 | 4MiB | 0.1% |",
    ]


def test_a_table_can_cross_two_columns(tmp_path):
    assert filled(tmp_path, 'rows = ["policy"]\ncolumns = ["label"]\nshow = ["speedup"]') == [
        "| `policy` | a | b |",
        "| base | 1.00 |  |",
        "| pcc | 1.26 ± 0.03 | out-of-memory |",
    ]


def test_two_runs_in_one_cell_are_refused(tmp_path):
    with pytest.raises(PccsimError, match="two runs fall in one cell"):
        filled(tmp_path, 'rows = ["policy"]\nshow = ["walks"]')
