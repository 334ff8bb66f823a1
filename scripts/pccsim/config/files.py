"""Reads machine files: the presets, and those that users write to extend them."""

from pathlib import Path

from pccsim.support.errors import PccsimError, unknown
from pccsim.support.paths import SOURCES
from pccsim.support.toml_files import Table, read_toml

_PRESETS = SOURCES / "configs" / "machines"


def presets() -> list[str]:
    return sorted(path.stem for path in _PRESETS.glob("*.toml"))


def overlay(base: Table, changes: Table, origin: str) -> Table:
    """Applies `changes` to `base`. A changed table's `source` then says which figures changed."""
    merged = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = overlay(base[key], value, origin) if nested else value
    if "source" in base and "source" not in changes and changes:
        merged["source"] = f"{', '.join(changes)}: {origin}; the rest: {base['source']}"
    return merged


def machine_table(name: str, folder: Path = Path(), seen: tuple[Path, ...] = ()) -> Table:
    """Reads a preset, or a user's file together with everything that it extends."""
    if name in presets():
        path = _PRESETS / f"{name}.toml"
    elif name.lower().endswith(".toml") or "/" in name:
        path = (folder / Path(name).expanduser()).resolve()
    else:
        raise unknown("machine", name, presets())
    if path in seen:
        raise PccsimError(f"{path} extends itself")
    table = {"name": path.stem, "description": "", **read_toml(path)}
    parent = table.pop("extends", None)
    if parent is None:
        return table
    if not isinstance(parent, str):
        raise PccsimError(f"{path}: extends must be the name of a preset or a file")
    return overlay(machine_table(parent, path.parent, (*seen, path)), table, f"set in {path.name}")


def machine_settings(name: str) -> Table:
    """The groups of settings that a machine gives. Its [vm] table describes the host beneath it."""
    machine = machine_table(name)
    return {"vm": machine.pop("vm", {}), "machine": machine}
