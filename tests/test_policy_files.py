"""A policy is its C file, whether it is shipped or a user's own."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import MIB, refusal

from pccsim import api
from pccsim.build import extensions, kernel
from pccsim.config import policies
from pccsim.config.policy_files import parse
from pccsim.support.errors import PccsimError
from pccsim.support.paths import SOURCES

GUPS = "gups:size=16MiB,updates=100k"
ODD = """// SPDX-License-Identifier: GPL-2.0
/*
 * Promotes every
 * other region. It is odd.
 *
 * This is not for the manual.
 */
#include "policy.h"

/* The most promotions
   in a round; really. */
PCC_SETTING(odd_most, "odd.most", 2 * 4, .unit = "regions", .max = 1ULL << 6);
// Whether to start from the second region.
PCC_SETTING(odd_second, "odd.second", false);
/* PCC_SETTING(gone, "odd.gone", 1); */

static void odd_round(struct pcc_round *round)
{
	struct pcc_candidate *c;

	pcc_for_each(c, &round->small)
		if (odd_most && (c->addr >> 21 & 1) == odd_second && pcc_promote(c) == PCC_DONE)
			odd_most--;
}

static struct pcc_policy odd = { .name = "odd", .tracks = true, .round = odd_round };
PCC_POLICY(odd, .reads = "os.promotion_policy " "vm.hypercall");
"""
DESCRIBE = """
import json, sys
from pccsim import api
from pccsim.features import Metrics, Setup
from pccsim.jobs import job
from pccsim.reports import reference
from pccsim.runs import area, effects, pairing

setup = Setup(api.resolve(policy=sys.argv[1], workload=["gups"], settings=json.loads(sys.argv[2])))
scripts, counts = job.build(setup), dict.fromkeys(("accesses", "l1_misses", "walks", "dumps"), 0)
print(json.dumps({
    **{name: [" ".join(words) for words in getattr(scripts, name)] for name in ("load", "begin")},
    "unused": effects.unused(setup),
    "area": area.estimates(setup, Metrics.model_construct(**counts)),
    "baseline": list(pairing.settings(setup.config)),
    "docs": "".join(reference.pages().values()),
}))
"""


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """Describes a run in a copy of the sources that has two more policies and one more counter."""
    root = tmp_path_factory.mktemp("clone")
    for part in ("configs", "disk-images", "docs", "guest-kernel", "model", "scripts"):
        shutil.copytree(SOURCES / part, root / part)
    shutil.copy(SOURCES / "SConstruct", root)
    page = (SOURCES / "docs/codesign.md").read_text()
    (by_size,) = re.findall(r"`by_size.c`:\n\n```c\n(.*?)```", page, re.DOTALL)
    for folder in (root, root / policies.FOLDER.relative_to(SOURCES)):
        (folder / "odd.c").write_text(ODD)
        (folder / "by_size.c").write_text(by_size)
    with (root / "model/counters.def").open("a") as counters:
        counters.write('COUNTER(Odd, "odd_walks", "walks", "vm",\n "Walks (odd ones), " "all.")\n')

    def describe(policy, settings=()):
        words = [sys.executable, "-c", DESCRIBE, policy, json.dumps(dict(settings))]
        env = os.environ | {"PYTHONPATH": str(root / "scripts")}
        done = subprocess.run(words, cwd=root, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return describe


def test_one_new_file_gives_settings_warnings_area_and_docs(clone):
    given = {"odd.most": "3", "os.regions_to_promote": 5, "os.promotion_policy": 0}
    found = clone("odd", given)
    assert "write /sys/kernel/mm/pcc/odd_most 3" in found["begin"]
    assert list(found["unused"]) == ["os.regions_to_promote"]
    assert found["area"]["pcc_area_mm2"] == 0.0019
    assert "odd.most" not in found["baseline"]
    for text in (
        "| `odd.most` | 8 | regions | 0 to 64 | run | The most promotions in a round; really. |",
        "| `odd.second` | false |  |  | run | Whether to start from the second region. |",
        "| `odd` | Promotes every other region. It is odd. |",
        "| `odd_walks` | walks | vm | Walks (odd ones), all. |",
    ):
        assert text in found["docs"]
    assert "odd.gone" not in found["docs"]
    assert clone("ingens", {"odd.most": 3})["unused"] == {"odd.most": "ingens does not use it"}


@pytest.mark.parametrize(("name", "file"), [("sized", "by_size.c"), ("odd", "odd.c")])
def test_a_file_sets_a_run_up_alike_inside_and_outside_the_clone(clone, name, file):
    inside, outside = clone(name), clone(file)
    for part in ("load", "begin"):
        assert inside[part] == [
            line.replace("policy module", f"policy {name}") for line in outside[part]
        ]
    assert inside["area"] == outside["area"]
    assert ("write /sys/kernel/mm/pcc/policy sized" in inside["load"]) == (name == "sized")


def test_no_shared_file_names_a_policy():
    """Baselines and the commands' defaults are named, and validation/ holds experiments."""
    # Like pcc, a sampler's policy has the name of its hardware, which shared files may name.
    names = {name for name, each in policies.POLICIES.items() if name != each.sampler}
    names -= {"base", "ideal", "pcc"}
    package = SOURCES / "scripts/pccsim"
    naming = {
        str(file.relative_to(package))
        for file in package.rglob("*.py")
        if file.parent.name != "validation" and any(f'"{n}"' in file.read_text() for n in names)
    }
    assert naming == {"runs/compare.py", "results/migration.py"}


@pytest.mark.parametrize("save", [lambda t: t.replace("\n", "\r\n"), lambda t: "\ufeff" + t])
def test_a_file_reads_the_same_however_it_was_saved(save):
    assert parse(save(ODD), Path()) == parse(ODD, Path())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2 * 4", "MOST", "`MOST` is not a plain number"),
        (".unit", ".units", r"policy.h has no field \.units"),
        ('"odd.most"', '"most"', r'PCC_SETTING\(odd_most, ...\) needs a "group.name"'),
        ("2 * 4", "65", "the default of odd.most is not one of its values"),
        (".reads =", '.faults = "large", .reads =', "large"),
        ('"vm.hypercall"', '"os.budget"', "os.budget"),
    ],
)
def test_a_declaration_that_cannot_be_read_names_its_file(old, new, message):
    with pytest.raises(PccsimError, match=f"^odd.c: .*{message}"):
        parse(ODD.replace(old, new), Path("odd.c"))


def test_a_users_settings_work_beside_other_policies(pccsim, tmp_path):
    (tmp_path / "odd.c").write_text(ODD)
    words = ["--workload", GUPS, "--set=pcc.interval=30k", "--set=os.budget=100%"]
    words = ["compare", "--policy=base,odd.c", *words, "--set=knobs.odd_second=1"]
    assert "odd.most: must be less than or equal to 64" in refusal(
        pccsim(*words, "--set=odd.most=65")
    )
    assert "did you mean 'odd.most'" in refusal(pccsim(*words, "--set=odd.mots=3"))
    done = pccsim(*words, "--set=odd.most=3", "--out=out")
    assert done.returncode == 0, done.stderr
    (tmp_path / "odd.c").unlink()
    result = api.load(tmp_path / "out/odd.c")
    assert result.config.knobs == {"odd_most": 3, "odd_second": 1}
    assert result.metrics["huge_bytes"] == 6 * MIB
    assert api.report(tmp_path / "out").exists()


def test_a_study_sweeps_the_setting_of_a_module(tmp_path):
    (tmp_path / "odd.c").write_text(ODD)
    shutil.copy(extensions.policy(tmp_path / "odd.c", kernel.vmlinux()), tmp_path / "odd.ko")
    (tmp_path / "study.toml").write_text(
        f'[common]\nengine = "qemu"\npolicy = "odd.ko"\nworkload = "{GUPS}"\npcc.interval = "30k"\n'
        "[grid]\nodd.most = [1, 2]\n"
    )
    rows = api.sweep(tmp_path / "study.toml", tmp_path / "out", jobs=1)
    assert [row["huge_bytes"] for row in rows] == [0, 2 * MIB, 4 * MIB]
