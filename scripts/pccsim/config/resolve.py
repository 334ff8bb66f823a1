"""From names and KEY=VALUE settings to a checked Config."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError

from pccsim import policies, workloads
from pccsim.config.attachments import Attachments
from pccsim.config.files import Table, machine_table, overlay
from pccsim.config.settings import Config
from pccsim.config.values import MIB
from pccsim.errors import PccsimError, unknown
from pccsim.guest import sizing

_OWN_FLAGS = ("engine", "policy", "workloads")


def describe(group: BaseModel, prefix: str = "") -> Iterator[tuple[str, object, str]]:
    """Each setting's name, value and meaning."""
    for name, field in type(group).model_fields.items():
        value = getattr(group, name)
        if prefix + name in _OWN_FLAGS:
            continue
        if isinstance(value, BaseModel):
            yield from describe(value, f"{prefix}{name}.")
        elif isinstance(value, dict):
            for key, member in value.items():
                yield from describe(member, f"{prefix}{name}.{key}.")
        else:
            yield prefix + name, value, field.description or ""


def parse_settings(texts: Sequence[str]) -> dict[str, object]:
    pairs = [text.partition("=") for text in texts]
    for name, equals, _ in pairs:
        if not equals:
            raise PccsimError(f"--set {name} needs a value, as in --set {name}=VALUE")
    return {name.strip(): value for name, _, value in pairs}


def _nest(settings: Mapping[str, object]) -> Table:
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


def _explain(error: ValidationError) -> PccsimError:
    problems = error.errors()
    problem = next((p for p in problems if p["type"] == "extra_forbidden"), problems[0])
    name = ".".join(part for part in problem["loc"] if isinstance(part, str))
    if problem["type"] == "extra_forbidden":
        given = problem["input"]
        while isinstance(given, dict) and given:
            key, given = next(iter(given.items()))
            name += f".{key}"
        return unknown("setting", name, (known for known, _, _ in describe(resolve())))
    if problem["type"] == "value_error":
        message = problem["msg"].removeprefix("Value error, ")
    elif problem["type"] == "missing":
        message = "missing; give it, or extend a machine that has it"
    elif problem["type"] == "model_type":
        message = "this is a group of settings; `pccsim settings` lists its members"
    else:
        message = f"{problem['msg'].replace('Input should', 'must')}, not {problem['input']!r}"
    return PccsimError(f"{name}: {message}" if name else message)


def resolve(
    *,
    engine: str = "qemu",
    policy: str = "pcc",
    machine: str = "haswell",
    workload: Sequence[str] = (),
    graph: str | None = None,
    command: Sequence[str] = (),
    attachments: Attachments | None = None,
    settings: Mapping[str, object] | None = None,
) -> Config:
    """Checks everything that can be checked before anything is built or simulated."""
    policies.find(policy)
    table = {"engine": engine, "policy": policy, "machine": machine_table(machine)}
    table = overlay(table, _nest(settings or {}), "set for this run")
    try:
        config = Config.model_validate(
            {
                **table,
                "workloads": workloads.choose(
                    workload, graph, command, attachments or Attachments()
                ),
            }
        )
    except ValidationError as error:
        raise _explain(error) from None

    if config.kernel.source:
        source = Path(config.kernel.source).expanduser().resolve()
        if not source.exists():
            raise PccsimError(f"kernel.source: {source} does not exist")
        config = changed(config, {"kernel.source": str(source)})
    if config.machine.memory is None:
        return changed(config, {"machine.memory": sizing.memory(config)})
    if config.machine.memory < sizing.least_memory(config):
        raise PccsimError(
            f"too little guest memory: this workload does not fit in "
            f"{config.machine.memory // MIB}MiB; set machine.memory="
            f"{sizing.memory(config) // MIB}MiB, or leave it unset",
            "out-of-memory",
        )
    return config


def changed(config: Config, settings: Mapping[str, object]) -> Config:
    table = config.model_dump()
    for group, change in _nest(settings).items():
        table[group] = {**table[group], **change} if isinstance(change, dict) else change
    try:
        return Config.model_validate(table)
    except ValidationError as error:
        raise _explain(error) from None
