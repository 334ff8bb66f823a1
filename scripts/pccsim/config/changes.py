"""Applies settings that are given by their dotted names, and explains those that are wrong."""

from collections.abc import Mapping

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from pccsim.config.declarations import OWN_FLAGS, settings_of
from pccsim.config.settings import Config
from pccsim.support.errors import PccsimError, unknown
from pccsim.support.toml_files import Table


def nest(settings: Mapping[str, object]) -> Table:
    """Turns {"a.b": 1} into {"a": {"b": 1}}."""
    root: Table = {}
    for name, value in settings.items():
        *groups, last = name.split(".")
        if name.split(".")[0] in OWN_FLAGS:
            flag = name.split(".")[0].removesuffix("s")
            raise PccsimError(f"{name} is not a setting; use --{flag}")
        table = root
        for group in groups:
            table = table.setdefault(group, {})
            if not isinstance(table, dict):
                raise PccsimError(f"{name} and {group} cannot both be set")
        table[last] = value
    return root


def complaint(problem: ErrorDetails) -> str:
    """Puts one of pydantic's complaints in a user's terms."""
    if problem["type"] == "value_error":
        return problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "missing":
        return "missing; give it, or extend a machine that has it"
    if problem["type"] == "model_type":
        return "this is a group of settings; `pccsim settings` lists its members"
    return f"{problem['msg'].replace('Input should', 'must')}, not {problem['input']!r}"


def validated(kind: type[Config], table: Table) -> Config:
    """An error names the first setting that is wrong."""
    try:
        return kind.model_validate(table)
    except ValidationError as error:
        problems = error.errors()
    problem = next((p for p in problems if p["type"] == "extra_forbidden"), problems[0])
    name = ".".join(part for part in problem["loc"] if isinstance(part, str))
    if problem["type"] != "extra_forbidden":
        raise PccsimError(f"{name}: {complaint(problem)}" if name else complaint(problem))
    given = problem["input"]
    while isinstance(given, dict) and given:
        key, given = next(iter(given.items()))
        name += f".{key}"
    raise unknown("setting", name, (setting.name for setting in settings_of(kind.defaults())))


def changed(config: Config, settings: Mapping[str, object]) -> Config:
    table = config.model_dump()
    for group, change in nest(settings).items():
        table[group] = {**table[group], **change} if isinstance(change, dict) else change
    return validated(type(config), table)
