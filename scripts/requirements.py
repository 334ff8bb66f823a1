"""Prints pyproject.toml's dependencies, and those of the named extras.

With --check, it also fails unless this Python has them all.
"""

import re
import sys
import tomllib
from importlib import metadata
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = [project["optional-dependencies"][name] for name in sys.argv[1:] if name != "--check"]
for requirement in (name for names in (project["dependencies"], *extras) for name in names):
    print(requirement)
    if "--check" in sys.argv:
        metadata.distribution(re.split(r"[^\w.-]", requirement)[0])
