"""Fails unless this Python has pyproject.toml's dependencies, and those of the named extras."""

import re
import sys
import tomllib
from importlib import metadata
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
extras = [name for extra in sys.argv[1:] for name in project["optional-dependencies"][extra]]
for requirement in (*project["dependencies"], *extras):
    metadata.distribution(re.split(r"[^\w.-]", requirement)[0])
