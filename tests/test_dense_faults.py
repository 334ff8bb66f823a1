"""Dense faults, which give pcc-adaptive its huge pages where they add little bloat."""

import pytest
from support import MIB

from pccsim.results import migration
from pccsim.runs.resolve import resolve

# Writes a value to the first PAGES pages of every EVERY-th region, and to all of the others.
FILLER = """
#include <stdlib.h>
#include <sys/mman.h>
int main(int argc, char **argv) {
    long value = atol(argv[1]), pages = atol(argv[2]), every = atol(argv[3]), down = argc > 4;
    long count = 64 * 512;
    volatile char *memory = mmap(0, count << 12, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (long i = 0; i < count; i++)
        if (i / 512 % every || i % 512 < pages)
            memory[(down ? count - 1 - i : i) << 12] = value;
}
"""


@pytest.fixture
def fill(run, build):
    program = build(FILLER, "-O2", "-static")

    def both(*words, **settings):
        return (
            run(policy, [program, *map(str, words)], settings)["metrics"]
            for policy in ("base", "pcc-adaptive")
        )

    return both


@pytest.mark.parametrize(
    ("words", "least"), [((1, 512, 1), 63), ((1, 512, 1, "down"), 63), ((0, 512, 1), 36)]
)
def test_memory_that_is_filled_in_order_gets_huge_faults(fill, words, least):
    base, ours = fill(*words)
    assert ours["huge_faults"] >= least
    assert ours["peak_huge_bytes"] == 128 * MIB
    assert ours["peak_resident_bytes"] == pytest.approx(base["peak_resident_bytes"], rel=0.01)


@pytest.mark.parametrize("words", [(1, 128, 1), (1, 8, 2), (1, 400, 1), (1, 8, 3)])
def test_memory_that_is_partly_used_bloats_by_under_a_tenth(fill, words):
    base, ours = fill(*words)
    assert ours["peak_resident_bytes"] <= 1.1 * base["peak_resident_bytes"]


def test_a_hot_sparse_heap_is_promoted_only_as_far_as_the_padding_allows(run):
    sparse, settings = "sparse:size=128MiB,pages=128,reads=2M", {"adaptive.payback_walks": 8000}
    base = run("base", sparse)["metrics"]["resident_bytes"]
    tight, loose = (run("pcc-adaptive", sparse, settings | {"os.padding": n}) for n in (6, 50))
    assert tight["driver"]["refused_sparse"] > 0
    assert tight["metrics"]["resident_bytes"] <= 1.1 * base
    assert 1.4 * base < loose["metrics"]["resident_bytes"] <= 2 * base


def test_a_range_that_the_kernel_fills_gets_huge_faults(run):
    metrics = run("pcc-adaptive", "gups:size=64MiB,updates=1k,region=whole")["metrics"]
    assert metrics["huge_faults"] >= 31


@pytest.mark.parametrize("setting", ["os.giant_pages", "os.memory_cgroup"])
def test_adaptive_goes_without_reservations_where_they_cannot_work(setting):
    assert resolve(policy="pcc-adaptive", settings={setting: True}).os.fault == "base"


def test_a_run_that_was_stored_before_dense_faults_keeps_its_own():
    config = resolve(policy="pcc-adaptive").model_dump(mode="json")
    assert migration.result({"config": config})["config"]["os"]["fault"] is None
    del config["os"]["padding"]
    assert migration.result({"config": config})["config"]["os"]["fault"] == "base"


def test_a_heap_gets_huge_faults_and_is_zero_when_it_grows_again(run, build):
    source = """
    #include <string.h>
    #include <unistd.h>
    int main(void) {
        for (int i = 0; i < 330; i++)
            memset(sbrk(100 << 10), 1, 100 << 10);
        sbrk(-(300 << 10));
        return !!memchr((char *)sbrk(300 << 10) + 4096, 1, 296 << 10);
    }"""
    assert run("pcc-adaptive", [build(source, "-O2", "-static")])["metrics"]["huge_faults"] >= 14
