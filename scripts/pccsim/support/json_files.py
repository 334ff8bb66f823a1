"""Writes JSON that is kept in git, where a changed record should be one changed line."""

import json
from collections.abc import Mapping
from pathlib import Path

from pccsim.support import cache


def write_by_line(file: Path, records: Mapping[str, object]) -> None:
    """Writes one object, with a line for each of its members."""
    lines = (f"{json.dumps(name)}: {json.dumps(record)}" for name, record in records.items())
    cache.write_atomically(file, "{\n" + ",\n".join(lines) + "\n}\n")
