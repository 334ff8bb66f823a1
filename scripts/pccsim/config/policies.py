"""Finds a policy by its name or its path, and turns what its C file declares into settings.

The shipped policies are the files in guest-kernel/src/mm/pcc/policies.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from pydantic import AfterValidator, Field, TypeAdapter, ValidationError

from pccsim.config.changes import complaint
from pccsim.config.policy_files import Policy, Tunable, parse
from pccsim.config.settings import Config
from pccsim.config.values import BOOT, LOAD, RUN, Count, Group, Size, Unsettable, setting
from pccsim.support.errors import PccsimError, unknown
from pccsim.support.models import extended
from pccsim.support.paths import SOURCES
from pccsim.support.units import format_size

FOLDER = SOURCES / "guest-kernel/src/mm/pcc/policies"
_BUILT_IN = [each for file in sorted(FOLDER.glob("*.c")) for each in parse(file.read_text(), file)]
POLICIES = {p.name: p for p in sorted(_BUILT_IN, key=lambda p: p.name) if p.list != "file"}
"""Those that a user can name. The other is chosen by giving it a list."""
TUNABLES = {each.setting: each for policy in _BUILT_IN for each in policy.tunables}


def _text_of(path: Path) -> str:
    """A stored run's file may be gone. The compiler or the kernel reports one that is damaged."""
    with suppress(OSError, ELFError), path.open("rb") as stream:
        if path.suffix == ".c":
            return stream.read().decode(errors="replace")
        if section := ELFFile(stream).get_section_by_name(".pcc_source"):
            return str(section.data().decode(errors="replace"))
    return ""


def find(name: str) -> Policy:
    """Finds a shipped policy by its name, or a user's own by its path."""
    path = Path(name).expanduser()
    if path.suffix.lower() == ".csv":
        return next(replace(policy, file=path) for policy in _BUILT_IN if policy.list == "file")
    if path.suffix in (".c", ".ko"):
        # The driver has this name for the policy that a module registered last.
        return replace([Policy(""), *parse(_text_of(path), path)][-1], name="module", file=path)
    if "/" in name or path.suffix:
        raise PccsimError(f"--policy {name}: a policy's file must be .c, .ko or .csv")
    if name not in POLICIES:
        raise unknown("policy", name, POLICIES)
    return POLICIES[name]


def label(name: str) -> str:
    """What tables and folders call a policy, which may have been given as a path."""
    return Path(name).name


def reads_pcc(name: str) -> bool:
    """Whether a stored run's policy reads the PCC, as far as can still be told."""
    with suppress(PccsimError):
        return find(name).reads_pcc
    return False


def _type(tunable: Tunable) -> Any:
    def power_of_two(number: int) -> int:
        if number.bit_count() != 1 or not tunable.min <= number <= (tunable.max or number):
            show = format_size if tunable.unit == "bytes" else str
            ends = f" from {show(tunable.min)} to {show(tunable.max)}" if tunable.max else ""
            raise ValueError(f"must be a power of two{ends}")
        return number

    if tunable.choices:
        return Literal[tuple(tunable.choices.split())]
    if isinstance(tunable.initial, bool):
        return bool
    checks = [AfterValidator(power_of_two)] * tunable.power_of_two
    checks.append(Field(ge=tunable.min, le=tunable.max or (1 << 64) - 1))
    return Annotated[Size if tunable.unit == "bytes" else Count, *checks]


def _field(tunable: Tunable) -> tuple[Any, Any]:
    traits = {t for policy in _BUILT_IN for t, each in policy.linked.items() if each == tunable}
    stage = BOOT if "explicit_giant" in traits else LOAD if traits else RUN
    kind, text = _type(tunable), tunable.help
    default: object = (
        tunable.choices.split()[tunable.initial] if tunable.choices else tunable.initial
    )
    if paper := tunable.on_paper_schedule:
        text += f" By default it is {default}, or {paper} on the paper's schedule."
        text += f" It is from {tunable.min} to {tunable.max}." * bool(tunable.max)
        kind, default = Annotated[kind | None, Unsettable], None
    return kind, setting(stage, default, tunable.unit, text=text)


def with_settings(config: type[Config]) -> type[Config]:
    """Adds the settings of the shipped policies."""
    fields: dict[str, dict[str, Any]] = {}
    for tunable in TUNABLES.values():
        group, name = tunable.setting.split(".")
        fields.setdefault(group, {})[name] = _field(tunable)
    groups: dict[str, Any] = {}
    for group, own in fields.items():
        base = type(config.model_fields[group].default) if group in config.model_fields else Group
        if not issubclass(base, Group) or own.keys() & base.model_fields:
            raise PccsimError(f"a policy in {FOLDER} declares a setting that {group} cannot take")
        kind = extended(group.title(), (base,), __name__, **own)
        groups[group] = kind, kind()
    whole: type[Config] = extended("Config", (config,), config.__module__, **groups)
    return whole


def _number(tunable: Tunable, value: Any) -> int:
    return tunable.choices.split().index(value) if tunable.choices else int(value)


def as_knobs(policy: Policy, settings: Mapping[str, object]) -> dict[str, object]:
    """Checks the settings that a user's file declares, and gives them as knobs.

    A result then opens without the file.
    """
    given = dict(settings)
    for tunable in policy.tunables if policy.file else ():
        if tunable.setting in given:
            try:
                value = TypeAdapter(_type(tunable)).validate_python(given.pop(tunable.setting))
            except ValidationError as error:
                raise PccsimError(f"{tunable.setting}: {complaint(error.errors()[0])}") from None
            given[f"knobs.{tunable.variable}"] = _number(tunable, value)
    return given


def own_settings(name: str) -> set[str]:
    """The settings that only a run of this file of the user's can take."""
    policy = find(name)
    declared = {each.setting for each in policy.tunables} - TUNABLES.keys()
    return declared | {f"knobs.{knob}" for knob in policy.knobs} if policy.file else set()


def check_spelling(names: Iterable[str], settings: Iterable[str], config: type[Config]) -> None:
    """`pccsim settings` cannot list a group that only a user's file declares, so this does."""
    own = set().union(*map(own_settings, names))
    groups = {name.partition(".")[0] for name in own} - config.model_fields.keys()
    for name in settings:
        if name.partition(".")[0] in groups and name not in own:
            raise unknown("setting", name, sorted(own))


def without_others(
    name: str, others: Iterable[str], settings: Mapping[str, object]
) -> dict[str, object]:
    """When policies share their settings, one's own are none of the others'."""
    theirs = set().union(*map(own_settings, others)) - own_settings(name)
    return {key: value for key, value in settings.items() if key not in theirs}


def of(config: Config) -> Policy:
    """The run's policy, in which each trait has the value that the run's settings give it."""
    policy, values = find(config.policy), {}
    for tunable in policy.tunables:
        group, name = tunable.setting.split(".")
        value = None if policy.file else getattr(getattr(config, group), name)
        usual = (config.os.schedule == "paper" and tunable.on_paper_schedule) or tunable.initial
        values[tunable.variable] = int(usual) if value is None else _number(tunable, value)
    values |= {policy.seed: config.seed} if policy.seed else {}
    values |= config.knobs
    named = {each.setting: values[each.variable] for each in policy.tunables}
    for each in policy.tunables:
        if (least := named.get(each.at_least, 0)) > named[each.setting]:
            raise PccsimError(f"{each.at_least} is {least}, so {each.setting} cannot be less")
    traits: dict[str, Any] = {name: values[each.variable] for name, each in policy.linked.items()}
    if (fault := config.os.fault) and policy.obeys("os.fault"):
        if fault not in policy.faults.split():
            raise PccsimError(
                f"the policy {label(config.policy)} cannot work with os.fault={fault}; "
                f"it needs os.fault={' or '.join(policy.faults.split())}"
            )
        traits["faults"] = fault
    if config.tracker.sampler and policy.tracks:
        traits["sampler"] = config.tracker.sampler
    early = traits.get("starts_with_process", policy.starts_with_process) or policy.hooks_faults
    traits["starts_with_process"] = config.os.start == "process" if config.os.start else early
    return replace(policy, values=values, **traits)
