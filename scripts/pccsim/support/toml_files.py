"""Reads the TOML files that users write, among them the user's own config file."""

import tomllib
from pathlib import Path
from typing import Any

from pccsim.support import textfiles
from pccsim.support.errors import PccsimError, unknown
from pccsim.support.paths import user_config

Table = dict[str, Any]
_MAX_BYTES = 1 << 20


def read_toml(path: Path) -> Table:
    try:
        return tomllib.loads(textfiles.read(path, _MAX_BYTES, "strict"))
    except (ValueError, RecursionError) as error:
        raise PccsimError(f"{path} is not valid TOML: {error}") from None


def user_value(key: str) -> str | None:
    """Looks a key up in the user's config file."""
    path = user_config()
    table = read_toml(path) if path.exists() else {}
    known = ("gem5", "gem5_source", "qemu", "cache_limit")
    for name, value in table.items():
        if name not in known:
            raise PccsimError(f"{path}: {unknown('key', name, known)}")
        if not isinstance(value, str):
            raise PccsimError(f"{path}: {name} must be in quotes")
    return table.get(key)


def user_path(key: str) -> Path | None:
    """Looks a path up in the user's config file. A relative one starts at that file's folder."""
    value = user_value(key)
    return user_config().parent / Path(value).expanduser() if value else None
