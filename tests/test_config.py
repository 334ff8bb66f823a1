import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pccsim.config import files
from pccsim.config.declarations import settings_of
from pccsim.features import Config
from pccsim.runs.resolve import resolve
from pccsim.support import units
from pccsim.support.errors import PccsimError

SEEDED = settings(derandomize=True, max_examples=200, deadline=None, database=None)
NAMES = [setting.name for setting in settings_of(resolve())]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"os.budgt": "4%"}, "unknown setting 'os.budgt'; did you mean 'os.budget'"),
        ({"nothing.like.it": "1"}, "unknown setting 'nothing.like.it'"),
        ({"os": "1"}, "os: this is a group of settings"),
        ({"policy": "base"}, "use --policy"),
        ({"os.budget": "4"}, "4 needs a unit"),
        ({"os.budget": "101%"}, "more than 100%"),
        ({"os.fragmentation": "0.9"}, "not a percentage"),
        ({"pcc.entries": "0"}, "pcc.entries: must be greater than or equal to 1"),
        ({"pcc.entries": "1.5"}, "not a count"),
        ({"pcc.ways": "3"}, "128 entries cannot be divided into sets of 3"),
        ({"machine.tlb.l2.ways": "6"}, "machine.tlb.l2: 1024 entries cannot be divided"),
        ({"machine.tlb.l1d_2m.entries": "0"}, "no level 1 array holds 2M pages for a load"),
        ({"machine.cache.l3.size": "3MiB"}, "power of two of sets"),
        ({"machine.dram.latency_ns": "20"}, "dram.latency_ns must be at least 58.9"),
        ({"machine.cores": "17"}, "less than or equal to 16"),
        ({"machine.cores": "6", "machine.sockets": "2"}, "6 cores cannot be spread over 2"),
        ({"machine.cores": "3", "machine.sockets": "3"}, "1, 2 or 4"),
        ({"machine.memory": "256MiB"}, "too little guest memory.*machine.memory=1024MiB"),
        ({"os.mem_bind": "1"}, "os.mem_bind names node 1; the last is 0"),
        ({"cpu": "o3"}, "QEMU has no timing"),
        ({"kernel.source": "/no/such/tree"}, "does not exist"),
    ],
)
def test_a_bad_setting_is_refused_with_its_cause(changes, words):
    with pytest.raises(PccsimError, match=words):
        resolve(settings=changes)


@pytest.mark.parametrize(
    ("choices", "words"),
    [
        ({"policy": "pc"}, "did you mean 'pcc'"),
        ({"machine": "zen9"}, "unknown machine"),
        ({"graph": "kron:40"}, "a scale from 4 to 27"),
        ({"workload": ["gups"], "graph": "kron:10"}, "no workload here takes a graph"),
        ({"workload": ["gups:sise=1MiB"]}, "did you mean 'size'"),
        ({"workload": ["gups:threads=0"]}, "gups: threads: must be from 1 to 64"),
        ({"workload": ["gups", "phases"]}, "same kind of region"),
        ({"workload": ["gups"] * 17}, "give 1 to 16"),
        ({"command": ["./no-such-program"]}, "not an executable file"),
    ],
)
def test_a_bad_choice_is_refused_with_its_cause(choices, words):
    with pytest.raises(PccsimError, match=words):
        resolve(**choices)


@SEEDED
@given(st.sampled_from(NAMES), st.text(max_size=12) | st.integers(-5, 5000).map(str))
def test_any_value_is_refused_cleanly_or_survives_storage(name, text):
    try:
        config = resolve(settings={name: text})
    except PccsimError:
        return
    assert Config.model_validate(config.model_dump(mode="json")) == config


@SEEDED
@given(st.integers(0, 1 << 50))
def test_sizes_round_trip(size):
    assert units.parse_size(units.format_size(size)) == size


def sources(table):
    own = [table.get("source")] if any(not isinstance(v, dict) for v in table.values()) else []
    return own + [s for part in table.values() if isinstance(part, dict) for s in sources(part)]


@pytest.mark.parametrize("name", files.presets())
def test_each_presets_figures_name_a_source(name):
    parts = {k: v for k, v in files.machine_table(name).items() if isinstance(v, dict)}
    assert len(sources(parts)) >= 15
    assert all(sources(parts))
    assert resolve(machine=name).machine.name == name


def test_a_users_machine_extends_a_preset(tmp_path):
    (tmp_path / "parent.toml").write_text('extends = "skylake"\ntlb.l2_1g.entries = 0\n')
    (tmp_path / "mine.toml").write_text('extends = "parent.toml"\n[tlb.l2]\nentries = 3072\n')
    machine = resolve(machine=str(tmp_path / "mine.toml")).machine
    assert (machine.name, machine.tlb["l2"].entries, machine.tlb["l2"].ways) == ("mine", 3072, 12)
    assert machine.tlb["l2"].source.startswith("entries: set in mine.toml; the rest: ")
    assert "l2_1g" not in machine.tlb


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('extends = "mine.toml"', "extends itself"),
        ("cores = ", "not valid TOML"),
        ("cores = 2", "machine.tlb: missing"),
        ('extends = "haswell"\ncorse = 2', "did you mean 'machine.cores'"),
        ('extends = "haswell"\ncores = true', "not a count"),
    ],
)
def test_a_bad_machine_file(tmp_path, text, words):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(PccsimError, match=words):
        resolve(machine=str(tmp_path / "mine.toml"))
