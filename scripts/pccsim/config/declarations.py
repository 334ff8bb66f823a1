"""Reads the declarations of settings, for everything that is derived from them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from pccsim.config.settings import Config
from pccsim.config.values import FILE, Stage

OWN_FLAGS = ("engine", "policy", "workloads", "client")
"""These parts of a Config have flags of their own, and cannot be given with --set."""

G = TypeVar("G", bound=BaseModel)


def _notes(field: FieldInfo) -> dict[str, str]:
    """What values.setting() recorded."""
    return cast("dict[str, str]", field.json_schema_extra)


def _stage(field: FieldInfo) -> Stage:
    return Stage[_notes(field)["stage"].upper()]


@dataclass(frozen=True)
class Setting:
    """One setting's declaration, and its value in one Config."""

    name: str
    value: Any
    field: FieldInfo

    @property
    def stage(self) -> Stage:
        return _stage(self.field)

    @property
    def unit(self) -> str:
        return _notes(self.field)["unit"]

    @property
    def help(self) -> str:
        return " ".join((self.field.description or "").split())

    @property
    def text(self) -> str:
        """The value, as a user would type it."""
        if isinstance(self.value, tuple | dict):
            return ",".join(map(str, self.value))
        is_word = self.value is None or isinstance(self.value, bool)
        return str(self.value).lower() if is_word else str(self.value)


def _is_group(name: str, value: object) -> bool:
    return isinstance(value, BaseModel) and name not in OWN_FLAGS


def _all(group: BaseModel, prefix: str = "") -> Iterator[Setting]:
    for name, field in type(group).model_fields.items():
        value = getattr(group, name)
        if _is_group(prefix + name, value):
            yield from _all(value, f"{prefix}{name}.")
        elif isinstance(value, dict) and any(isinstance(v, BaseModel) for v in value.values()):
            for key, member in value.items():
                yield from _all(member, f"{prefix}{name}.{key}.")
        else:
            yield Setting(prefix + name, value, field)


def settings_of(config: Config) -> list[Setting]:
    """Everything that --set can change, by its dotted name."""
    return [setting for setting in _all(config) if setting.name not in OWN_FLAGS]


def files_of(config: Config) -> dict[str, Path]:
    """The files that its settings name."""
    return {s.name: Path(s.value) for s in _all(config) if s.unit == FILE and s.value}


def values_up_to(config: Config, stage: Stage) -> list[tuple[str, object]]:
    """The settings that affect `stage`, in the form that cache.digest takes."""
    files = files_of(config)
    return [(s.name, files.get(s.name, repr(s.value))) for s in _all(config) if s.stage <= stage]


def _reset(group: G, default: G, chosen: Callable[[str, FieldInfo], bool], prefix: str = "") -> G:
    changes = {}
    for name, field in type(group).model_fields.items():
        if _is_group(prefix + name, value := getattr(group, name)):
            changes[name] = _reset(value, getattr(default, name), chosen, f"{prefix}{name}.")
        elif chosen(prefix + name, field):
            changes[name] = getattr(default, name)
    return group.model_copy(update=changes)


def reset(config: Config, starts: tuple[str, ...]) -> Config:
    """Puts the settings whose names start so back to their defaults."""
    return _reset(config, config.defaults(), lambda name, _: name.startswith(starts))


def only_up_to(config: Config, stage: Stage) -> Config:
    """Resets the settings of later stages, but keeps the limits.

    A stage that is simulated with this Config cannot depend on a setting that its key leaves out.
    """
    early = _reset(config, config.defaults(), lambda _, field: _stage(field) > stage)
    return early.model_copy(update={"limits": config.limits})
