"""Huge pages for mapped files and for code."""

import random
import subprocess

import pytest
from support import MIB, built_with_helpers

from pccsim.inputs.attachments import Attachments

STEPS, BYTES = 300_000, 16 * MIB
# Of 4096 pages, the L2 TLB holds a quarter.
BASE_WALKS = pytest.approx(0.75 * STEPS, rel=0.06)
OFTEN = {"pcc.interval": "30k"}
CALLS = r"""
/* Function N has a page to itself, and returns N. */
__asm__(".text; .balign 1 << 21; functions: .set n, 0; .rept 4096;"
        "mov $n, %eax; ret; .balign 4096; .set n, n + 1; .endr");
extern char functions[];
int main(void)
{
    for (unsigned long i = 0, x = 1; i < 300000; i++) {
        const int n = (x = x * 6364136223846793005u + 1) >> 52;
        if (((int (*)(void))(functions + n * 4096))() != n)
            return 1;
    }
}
"""


@pytest.fixture(scope="module")
def mapped(tmp_path_factory):
    return built_with_helpers("mapped", tmp_path_factory.mktemp("built"))


@pytest.fixture
def read(run, mapped, tmp_path):
    """Runs the program on a file, checks its output against the host's, and gives the result."""

    def start(policy, how, settings=(), size=BYTES, **choices):
        (file := tmp_path / "table").write_bytes(random.Random(1).randbytes(size))
        command = [mapped, how, str(file)]
        result = run(policy, command, settings, attachments=Attachments([str(file)]), **choices)
        native = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        assert sorted(result["stdout"].split()) == sorted(native.split())
        return result

    return start


@pytest.mark.parametrize("how", ["private", pytest.param("shared", marks=pytest.mark.long)])
def test_base_and_ideal_bound_the_pcc_on_a_file(read, slow_engine, how):
    base, ideal, pcc = (
        read(policy, how, OFTEN, engine=slow_engine)["metrics"]
        for policy in ("base", "ideal", "pcc")
    )
    assert base["walks"] == BASE_WALKS
    assert ideal["walks"] <= 0.03 * base["walks"]
    assert pcc["walks"] <= 0.3 * base["walks"]
    assert [each["file_huge_bytes"] for each in (base, ideal, pcc)] == [0, BYTES, BYTES]
    assert pcc["huge_bytes"] == BYTES
    assert pcc["promotions"] == 8
    # Ideal reads each region straight into a huge page.
    assert ideal["copied_bytes"] < MIB < BYTES <= pcc["copied_bytes"]


@pytest.mark.parametrize(
    ("policy", "how", "settings", "mebibytes"),
    [
        ("base", "advised", {}, 0),
        ("thp", "advised", {}, 16),
        ("thp", "advised", {"os.budget": "6MiB"}, 6),
        ("thp", "private", {}, 0),
        ("thp", "private", {"os.khugepaged_files": True, "os.budget": "6MiB"}, 6),
        ("pcc", "advised", {"os.budget": "6MiB"}, 6),
        ("hawkeye", "private", {"os.budget": "6MiB"}, 6),
        ("oracle", "private", {"os.budget": "6MiB"}, 6),
        ("ideal", "advised", {"os.huge_files": False}, 0),
    ],
)
def test_files_share_the_policys_budget(read, policy, how, settings, mebibytes):
    metrics = read(policy, how, OFTEN | settings)["metrics"]
    assert metrics["peak_file_huge_bytes"] == metrics["peak_huge_bytes"] == mebibytes * MIB


def test_a_huge_page_never_reaches_past_the_end_of_its_file(read):
    metrics = read("ideal", "overlong", size=5 * MIB)["metrics"]
    assert metrics["file_huge_bytes"] == 4 * MIB
    assert metrics["copied_bytes"] < MIB


def test_walks_on_a_written_file_are_named(read, slow_engine):
    (warning,) = read("pcc", "written", OFTEN, engine=slow_engine)["warnings"]
    assert warning["kind"] == "unpromotable"
    assert "100% on mapped files that are written to" in warning["message"]


def test_the_pcc_promotes_code_only_if_it_counts_fetches(run, build, slow_engine):
    program = [build(CALLS, "-O2", "-static")]
    runs = [("base", {}), ("pcc", {}), ("pcc", {"pcc.count_fetches": True}), ("ideal", {})]
    base, blind, pcc, ideal = (
        run(policy, program, OFTEN | own, engine=slow_engine)["metrics"] for policy, own in runs
    )
    assert [base["fetch_walks"], blind["fetch_walks"]] == [BASE_WALKS] * 2
    assert ideal["fetch_walks"] < 1000 < pcc["fetch_walks"] < 0.2 * base["fetch_walks"]
    assert pcc["code_huge_bytes"] == pcc["huge_bytes"] == BYTES <= ideal["code_huge_bytes"]
    assert blind["code_huge_bytes"] == pcc["file_huge_bytes"] == ideal["file_huge_bytes"] == 0


@pytest.mark.parametrize("debug", [False, pytest.param(True, marks=pytest.mark.long)])
@pytest.mark.parametrize("policy", ["churn", "thp"])
def test_stress_of_a_file(read, policy, debug):
    settings = {"machine.cores": 2, "machine.sockets": 2, "machine.memory": "512MiB"}
    settings |= {"pcc.interval": 10_000, "os.budget": "6MiB", "qemu.model_kernel": False}
    settings |= {"os.khugepaged_files": policy == "thp", "kernel.debug": debug}
    metrics = read(policy, "restless", settings, size=8 * MIB)["metrics"]
    assert metrics["peak_huge_bytes"] == 6 * MIB
    assert metrics["huge_bytes"] == metrics["file_huge_bytes"] == metrics["code_huge_bytes"] == 0
    assert metrics["demotions"] > 10 or policy == "thp"
