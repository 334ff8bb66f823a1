"""What is derived from the declarations of settings, metrics and policies."""

import graphlib
import json
import pickle
import re
from typing import Literal, get_args, get_origin

import jsonschema
import pytest
from pydantic import BaseModel

from pccsim.build import kernel
from pccsim.config.declarations import only_up_to, settings_of
from pccsim.config.values import FILE, Stage
from pccsim.engines import checkpoints, hardware
from pccsim.engines.base import Plan
from pccsim.guest import disk
from pccsim.reports import published, reference
from pccsim.results.run import Run
from pccsim.runs.resolve import resolve
from pccsim.support.paths import SOURCES

STAGES = (Stage.BOOT, Stage.LOAD, Stage.RUN, Stage.WINDOW)
GUPS = ["gups:size=16MiB"]
# Other values for the settings whose defaults do not show what they take.
OTHERS = {
    "os.budget": "4MiB",
    "os.fragmentation": "50%",
    "os.margin": "10%",
    "sample.precision": "2%",
    "os.start": "region",
    "os.fault": "base",
    "os.defrag": "never",
    "os.cpu_bind": (0,),
    "os.mem_bind": (0,),
    "os.promotion_bias_process": (0,),
    "knobs": {"mine": 1},
    "tracker.sampler": "pebs",
    "tracker.settings": {"mine": "1"},
    "mmu.settings": {"mine": "1"},
    "vm.fragmentation": "50%",
    "kernel.source": "/another/tree",
    "kernel.trace": "pcc:*",
    "gem5.params": ("system.a = 1",),
}


def with_value(group, name, value):
    """Skips validation, since many settings are refused unless others change with them."""
    first, _, rest = name.partition(".")
    inner = getattr(group, first) if isinstance(group, BaseModel) else group[first]
    change = {first: with_value(inner, rest, value) if rest else value}
    return group.model_copy(update=change) if isinstance(group, BaseModel) else group | change


def another(setting, file):
    value, kind = setting.value, setting.field.annotation
    if setting.name in OTHERS:
        return OTHERS[setting.name]
    if setting.unit == FILE:
        return str(file)
    if get_origin(kind) is Literal:
        return next(choice for choice in get_args(kind) if choice != value)
    if isinstance(value, bool):
        return not value
    if isinstance(value, tuple):
        return value + value[:1]
    return value + "x" if isinstance(value, str) else (value or 0) + 1


def keys(config):
    plan = Plan.of(config, None)
    return [checkpoints.key(plan, stage) for stage in STAGES]


@pytest.fixture
def file(tmp_path, monkeypatch):
    """A stand-in for any file that a setting names, and for each kernel."""

    def vmlinux(source, debug):
        (tmp_path / f"vmlinux-{bool(source)}-{debug}").write_text(f"{source} {debug}")
        return tmp_path / f"vmlinux-{bool(source)}-{debug}"

    monkeypatch.setattr(kernel, "vmlinux", vmlinux)
    monkeypatch.setattr(disk, "root_offset", lambda image: 0)
    (tmp_path / "file").write_text("first")
    return tmp_path / "file"


@pytest.mark.parametrize("policy", ["pcc", "hawkeye", "pcc-adaptive"])
def test_each_key_moves_exactly_when_a_settings_stage_says(policy, file):
    config = resolve(policy=policy, workload=GUPS, settings={"machine.cores": 2})
    before, wrong = keys(config), []
    assert len(settings_of(config)) > 150
    for setting in settings_of(config):
        first = setting.stage
        if policy == "pcc-adaptive" and first is Stage.RUN:
            first = Stage.LOAD  # this policy is at work while the workload loads
        after = keys(with_value(config, setting.name, another(setting, file)))
        moved = [stage for stage, a, b in zip(STAGES, before, after, strict=True) if a != b]
        if moved != [stage for stage in STAGES if stage >= first]:
            wrong.append((setting.name, moved))
    assert wrong == []


def test_policies_share_a_loaded_guest_unless_they_act_while_it_loads(file):
    settings = {"os.budget": "4MiB"}
    loaded = {
        policy: keys(resolve(policy=policy, workload=GUPS, settings=settings))[1]
        for policy in ("base", "pcc", "hawkeye", "ingens", "thp", "ideal", "pcc-adaptive")
    }
    assert len({loaded[name] for name in ("base", "pcc", "hawkeye", "ingens")}) == 1
    assert len(set(loaded.values())) == 4
    assert keys(resolve(policy="thp", workload=GUPS))[1] != loaded["thp"]


@pytest.mark.parametrize(("name", "unmoved"), [("image", 1), ("tracker.file", 2)])
def test_a_key_follows_a_files_content(file, name, unmoved):
    config = with_value(resolve(workload=GUPS), name, str(file))
    before = keys(config)
    file.write_text("second")
    assert [a == b for a, b in zip(before, keys(config), strict=True)].count(True) == unmoved


@pytest.mark.parametrize("stage", STAGES)
def test_a_stage_is_simulated_without_the_settings_of_later_ones(stage, file):
    config = resolve(workload=GUPS)
    for setting in settings_of(config):
        if not setting.name.startswith("limits.") and setting.stage is not Stage.NONE:
            other = with_value(config, setting.name, another(setting, file))
            same = only_up_to(other, stage) == only_up_to(config, stage)
            assert same == (setting.stage > stage), setting.name


def test_the_engines_are_given_every_hardware_setting_by_its_name():
    config = resolve(workload=GUPS)
    for setting in settings_of(config):
        if setting.name.startswith(("machine.", "pcc.")):
            value = hardware.description(config)
            for part in setting.name.split("."):
                value = value[part]
            assert value == json.loads(json.dumps(setting.value)), setting.name


def test_a_config_survives_the_pickling_that_slurm_needs():
    config = resolve(policy="hawkeye", settings={"hawkeye.regions": 3, "os.page_tables": "migrate"})
    assert pickle.loads(pickle.dumps(config)) == config


def test_no_part_of_the_driver_includes_a_header_above_it():
    """linux/pcc.h gathers them all for our patches, so the driver's own files must not use it."""
    files = list((SOURCES / "guest-kernel/src").rglob("*.[ch]"))
    graph = {}
    for file in files:
        names = re.findall(r'^#include [<"](.+)[>"]', file.read_text(), re.MULTILINE)
        assert "linux/pcc.h" not in names, file
        places = (file.parent, SOURCES / "guest-kernel/src/include")
        graph[file] = {(place / name).resolve() for name in names for place in places} & set(files)
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(files) > 50


def test_the_generated_pages_are_up_to_date():
    """If this fails, run scripts/write-docs."""

    def declared(schema):
        # How a type is spelled in the schema depends on pydantic's version.
        tables = [schema, *schema["$defs"].values()]
        return {(t["title"], name) for t in tables if "title" in t for name in t["properties"]}

    for file, text in (reference.pages() | published.pages()).items():
        stored = file.read_text()
        if file.suffix == ".json":
            assert declared(json.loads(stored)) == declared(json.loads(text))
        else:
            assert stored == text


def test_results_obey_the_published_schema(run, engine):
    schema = json.loads((SOURCES / "docs/result.schema.json").read_text())
    settings = {"cpu": "timing"} if engine == "gem5" else {"profile.walks": True}
    out = run("base", "gups:size=16MiB,updates=20k", settings, engine=engine)["out"]
    result = json.loads((out / "result.json").read_text())
    jsonschema.validate(result, schema)
    assert Run.model_validate(result).totals.model_extra == {}
    result["metrics"]["walks"] = "many"
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(result, schema)
