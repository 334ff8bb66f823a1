"""Applies settings that are given by their dotted names, and explains those that are wrong."""

from collections.abc import Iterator, Mapping

from pydantic import ValidationError

from pccsim.config.declarations import OWN_FLAGS, defaults, settings_of
from pccsim.config.plugins import Mmu, Tracker
from pccsim.config.settings import Config, Profile
from pccsim.support.errors import PccsimError, unknown
from pccsim.support.toml_files import Table

STOCK_ALLOCATORS = {"os.allocator": "stock", "os.prudence": False}


def describe(config: Config) -> Iterator[tuple[str, object, str]]:
    """Each setting's name, value and help."""
    return ((setting.name, setting.value, setting.help) for setting in settings_of(config))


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


def explain(error: ValidationError) -> PccsimError:
    """Puts the first of pydantic's complaints in terms of the setting that the user gave."""
    problems = error.errors()
    problem = next((p for p in problems if p["type"] == "extra_forbidden"), problems[0])
    name = ".".join(part for part in problem["loc"] if isinstance(part, str))
    if problem["type"] == "extra_forbidden":
        given = problem["input"]
        while isinstance(given, dict) and given:
            key, given = next(iter(given.items()))
            name += f".{key}"
        return unknown("setting", name, (setting.name for setting in settings_of(defaults())))
    if problem["type"] == "value_error":
        message = problem["msg"].removeprefix("Value error, ")
    elif problem["type"] == "missing":
        message = "missing; give it, or extend a machine that has it"
    elif problem["type"] == "model_type":
        message = "this is a group of settings; `pccsim settings` lists its members"
    else:
        message = f"{problem['msg'].replace('Input should', 'must')}, not {problem['input']!r}"
    return PccsimError(f"{name}: {message}" if name else message)


def changed(config: Config, settings: Mapping[str, object]) -> Config:
    table = config.model_dump()
    for group, change in nest(settings).items():
        table[group] = {**table[group], **change} if isinstance(change, dict) else change
    try:
        return Config.model_validate(table)
    except ValidationError as error:
        raise explain(error) from None


def plain(config: Config) -> Config:
    """The same workloads under base, with no budget, fragmentation, timing or profiles."""
    unset = {"os.budget": None, "os.fragmentation": None, "os.promotion_bias_process": None}
    fixed = {"cpu": "atomic", "sample.enabled": False, "kernel.trace": "", "gem5.params": ()}
    unset |= {"gem5.script": None, "os.move_to": None}
    fixed |= {"os.fragmenter": "pin", "os.fault": None, **STOCK_ALLOCATORS}
    fresh = {
        "policy": "base",
        "knobs": {},
        "tracker": Tracker(),
        "mmu": Mmu(),
        "profile": Profile(),
    }
    return changed(config, unset | fixed).model_copy(update=fresh)
