"""Lists a Config's settings by their dotted names, and makes copies with some of them changed."""

from collections.abc import Iterator, Mapping

from pydantic import BaseModel, ValidationError

from pccsim.config.files import machine_table
from pccsim.config.machine import Machine
from pccsim.config.settings import Config, Profile, Tracker
from pccsim.support.errors import PccsimError, unknown
from pccsim.support.toml_files import Table

_OWN_FLAGS = ("engine", "policy", "workloads")


def defaults(machine: Machine | None = None) -> Config:
    """Every setting at its default. It has no workload, so it cannot be run."""
    machine = machine or Machine.model_validate(machine_table("haswell"))
    return Config.model_construct(engine="qemu", policy="base", workloads=(), machine=machine)


def describe(group: BaseModel, prefix: str = "") -> Iterator[tuple[str, object, str]]:
    """Each setting's name, value and meaning."""
    for name, field in type(group).model_fields.items():
        value = getattr(group, name)
        if prefix + name in _OWN_FLAGS:
            continue
        if isinstance(value, BaseModel):
            yield from describe(value, f"{prefix}{name}.")
        elif isinstance(value, dict) and any(isinstance(v, BaseModel) for v in value.values()):
            for key, member in value.items():
                yield from describe(member, f"{prefix}{name}.{key}.")
        else:
            yield prefix + name, value, field.description or ""


def nest(settings: Mapping[str, object]) -> Table:
    root: Table = {}
    for name, value in settings.items():
        *groups, last = name.split(".")
        if name.split(".")[0] in _OWN_FLAGS:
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
    problems = error.errors()
    problem = next((p for p in problems if p["type"] == "extra_forbidden"), problems[0])
    name = ".".join(part for part in problem["loc"] if isinstance(part, str))
    if problem["type"] == "extra_forbidden":
        given = problem["input"]
        while isinstance(given, dict) and given:
            key, given = next(iter(given.items()))
            name += f".{key}"
        return unknown("setting", name, (known for known, _, _ in describe(defaults())))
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
    """The same workload under base, with no pressure, timing or instruments."""
    unset = {"os.budget": None, "os.fragmentation": None, "os.promotion_bias_process": None}
    fixed = {"cpu": "atomic", "sample.enabled": False, "kernel.trace": "", "gem5.params": ()}
    unset["gem5.script"] = None
    fresh = {"policy": "base", "knobs": {}, "tracker": Tracker(), "profile": Profile()}
    return changed(config, unset | fixed).model_copy(update=fresh)
