import itertools
import os
import subprocess
import sys

import pytest

from pccsim.build import gem5
from pccsim.runs import runner
from pccsim.runs.resolve import resolve
from pccsim.support.paths import SOURCES


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="also run the slow tests")


def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.get_closest_marker("long") and not config.getoption("--long"):
            item.add_marker(pytest.mark.skip(reason="they are slow; run scripts/test --long"))
        elif item.get_closest_marker("gem5") and gem5.named() is None:
            reason = f"they need gem5, which is NOT TESTED here; {gem5.how_to_name()}"
            item.add_marker(pytest.mark.skip(reason=reason))


def pytest_terminal_summary(terminalreporter):
    reasons = sorted(report.longrepr[2] for report in terminalreporter.stats.get("skipped", []))
    for reason, same in itertools.groupby(reasons):
        line = f"SKIPPED {len(list(same))} tests: {reason.removeprefix('Skipped: ')}"
        terminalreporter.write_line(line, yellow=True, bold=True)


@pytest.fixture(params=["qemu", pytest.param("gem5", marks=pytest.mark.gem5)])
def engine(request):
    return request.param


@pytest.fixture(params=["qemu", pytest.param("gem5", marks=[pytest.mark.gem5, pytest.mark.long])])
def slow_engine(request):
    """Both engines, for a test that takes gem5 more than half a minute."""
    return request.param


@pytest.fixture
def run(tmp_path):
    """Runs a workload, or a list as a command. The result gains `out` and `stdout`."""
    folders = (tmp_path / str(number) for number in itertools.count())

    def start(policy, what, settings=(), *, edit=lambda job: None, **choices):
        kind = "command" if isinstance(what, list) else "workload"
        choices[kind] = what.split() if isinstance(what, str) else what
        # One size of guest lets most gem5 tests share a boot.
        settings = {"machine.memory": "256MiB", **dict(settings)}
        out = next(folders)
        result = runner.run(resolve(policy=policy, settings=settings, **choices), out, edit=edit)
        return {**result, "out": out, "stdout": (out / "stdout.txt").read_text()}

    return start


@pytest.fixture
def build(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def compile_c(source, *flags):
        (tmp_path / "program.c").write_text(source)
        subprocess.run(["gcc", "program.c", "-o", "program", *flags, "-lm"], check=True)
        return "./program"

    return compile_c


@pytest.fixture(scope="session")
def kinds(tmp_path_factory):
    """The path of programs/kinds.c, built."""
    program = tmp_path_factory.mktemp("built") / "kinds"
    flags = ["-O2", "-static", "-pthread", f"-I{SOURCES}/disk-images/include"]
    subprocess.run(["gcc", *flags, SOURCES / "tests/programs/kinds.c", "-o", program], check=True)
    return str(program)


@pytest.fixture
def pccsim(tmp_path):
    """Runs the command as a user with no gem5."""
    env = {**os.environ, "PYTHONPATH": str(SOURCES / "scripts"), "XDG_CONFIG_HOME": str(tmp_path)}
    env.pop("PCCSIM_GEM5", None)

    def call(*words, **more):
        command = [sys.executable, "-P", "-m", "pccsim", *words]
        return subprocess.run(command, cwd=tmp_path, env=env | more, capture_output=True, text=True)

    return call
