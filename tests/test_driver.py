"""The guest kernel's driver: its KUnit tests, and the direction of the calls between its files."""

import dataclasses
import graphlib
import re
import subprocess

import pytest

from pccsim.build import qemu
from pccsim.engines.qemu import bare_command
from pccsim.features import Setup
from pccsim.jobs import job
from pccsim.runs.resolve import resolve
from pccsim.support.paths import SOURCES

DRIVER = SOURCES / "guest-kernel/src/mm/pcc"
MAY_USE = {
    "hw": {"hw"},
    "core": {"hw", "core"},
    "alloc": {"core", "alloc"},
    "ops": {"hw", "core", "alloc", "ops"},
    "policies": {"core", "ops"},
    "sim": {"hw", "core", "alloc", "ops", "sim"},
    "tests": {"hw", "core"},
}
DEFAULTS = "core/sim_hooks.c"
# In the kernel's style, only what is at file scope starts in the first column.
DEFINITION = re.compile(
    r"^(?!static|typedef)\w[\w *]*?\b(\w+)(?:\([^;{]*\)\s*\{| = )"
    r"|^(?:SYM_FUNC_START|DECLARE_\w+|DEFINE_\w+|LIST_HEAD)\((\w+)\)|^(?:u64 |struct +\*+)(\w+);",
    re.MULTILINE,
)


def code_of(path):
    """The file without its comments, its strings and the names of its structures."""
    ignored = r'/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|(?<=struct )\w+'
    return re.sub(ignored, "", path.read_text(), flags=re.DOTALL)


def names_in(code):
    return set(re.findall(r"\w+", code))


@pytest.fixture(scope="module")
def sources():
    return {str(path.relative_to(DRIVER)): code_of(path) for path in DRIVER.glob("*/*")}


@pytest.fixture(scope="module")
def definitions(sources):
    """The global functions and variables that each file defines."""
    return {
        file: {match[1] or match[2] or match[3] for match in DEFINITION.finditer(code)}
        for file, code in sources.items()
    }


@pytest.fixture(scope="module")
def uses(sources, definitions):
    """The other files whose definitions each file uses, directly or through a macro."""
    headers = "".join(map(code_of, DRIVER.rglob("*.h"))).replace("\\\n", "")
    macros = dict(re.findall(r"^#define (\w+)(.*)", headers, re.MULTILINE))
    result = {}
    for file, code in sources.items():
        if "#ifndef _MM_PCC" in code:  # A header with an include guard only declares.
            continue
        names = names_in(code) - definitions[file]
        while more := names_in(" ".join(macros.get(name, "") for name in names)) - names:
            names |= more
        # Outside sim/, a call to a hook needs only the hook's default.
        hooks = set() if file.startswith("sim/") else definitions[DEFAULTS]
        result[file] = {
            other
            for other, defined in definitions.items()
            if other != file and defined & (names if other == DEFAULTS else names - hooks)
        }
    return result


def test_the_scan_finds_the_definition_of_all_that_is_declared(definitions, uses):
    headers = [*DRIVER.rglob("*.h"), DRIVER.parents[1] / "include/linux/pcc.h"]
    declaration = r"^(?!typedef)\w[\w *]*?\b(\w+)(?:\([^;{]*\))?;"
    declared = set(re.findall(declaration, "".join(map(code_of, headers)), re.MULTILINE))
    assert "pcc_promote" in declared
    assert declared - set().union(*definitions.values()) == set()
    assert {"core/round.c", "core/sysfs.c", "ops/collapse.c"} <= uses["policies/pcc.c"]


def test_no_files_call_each_other_in_a_cycle(uses):
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        pytest.fail(" is used by ".join(error.args[1]))


def test_calls_between_folders_point_one_way(uses):
    wrong = [
        f"{file} uses {other}"
        for file, others in uses.items()
        for other in others
        if other.split("/")[0] not in MAY_USE[file.split("/")[0]]
    ]
    assert wrong == []


def test_the_kunit_tests_pass(tmp_path):
    found = qemu.find()
    boot = dataclasses.replace(job.boot(Setup(resolve(graph="kron:8"))), options="kunit.enable=1")
    command = bare_command(found.program, boot, tmp_path)
    subprocess.run(command, cwd=tmp_path, env=found.env, check=True, timeout=300)
    console = (tmp_path / "console.log").read_text()
    cases = (DRIVER / "tests/kunit.c").read_text().count("KUNIT_CASE(")
    assert f"# pcc: pass:{cases} fail:0 skip:0 total:{cases}" in console, console
    assert "not ok" not in console
