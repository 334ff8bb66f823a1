"""Programs that were written against a release keep working."""

import importlib
import os
import subprocess
import sys

import pytest

from pccsim.support.moved import MOVED
from pccsim.support.paths import SOURCES

PROGRAM = """
import pccsim.handoff.estimate
from pathlib import Path
from pccsim import api, runner
from pccsim.config.attachments import Attachments
from pccsim.config.resolve import changed, plain, resolve
from pccsim.config.values import MIB
from pccsim.errors import PccsimError

config = resolve(policy="ideal", workload=["gups:size=4MiB,updates=1k"])
print(runner.run(config, Path("out"))["metrics"]["huge_bytes"] // MIB, plain(config).policy)
try:
    runner.claim(Path("out"))
except PccsimError as error:
    print(type(error) is api.PccsimError, Attachments is api.Attachments)
"""


def test_a_program_with_released_imports_runs(tmp_path):
    env = {"PYTHONPATH": str(SOURCES / "scripts")}
    words = [sys.executable, "-c", PROGRAM]
    done = subprocess.run(words, cwd=tmp_path, env=os.environ | env, capture_output=True, text=True)
    assert done.stdout == "4 base\nTrue True\n", done.stderr


@pytest.mark.parametrize("old", MOVED)
def test_an_old_path_gives_the_same_module(old):
    assert importlib.import_module(old) is importlib.import_module(MOVED[old])
