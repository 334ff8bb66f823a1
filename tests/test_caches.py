"""Caches and DRAM on gem5's O3 CPU, where gem5's own would penalise huge pages."""

import pytest
from support import statistic

pytestmark = pytest.mark.gem5

LINES = 8192
PROGRAM = """
#include <sys/mman.h>
#define MARK(op) asm volatile(".byte 0x0f, 0x04; .word " #op : : "D"(0), "S"(0) : "rax", "memory")
int main(void) {
    volatile long *words = mmap(0, 1 << 25, 3, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    MARK(0x5a);
    for (long line = 0, zero = 0; line < LINES; line++)
        zero = READ;
    MARK(0x5b);
}
"""


@pytest.fixture
def scan(run, build):
    """Evaluates `read` for each line, starting with empty caches."""

    def start(policy, read):
        program = build(PROGRAM, "-O2", "-static", f"-DLINES={LINES}", f"-DREAD={read}")
        settings = {"cpu": "o3", "gem5.load": "qemu"}
        return run(policy, [program], settings, engine="gem5", workload=["program:region=markers"])

    return start


def test_a_scan_is_prefetched_whichever_word_misses(scan):
    result = scan("base", "words[8 * line + line * line % 7 + zero]")
    # The stream is lost at each 4KB boundary, for a few of the page's 64 lines.
    assert statistic(result, "l2.demandMshrMisses::total") < 0.15 * LINES


def test_huge_pages_read_in_step_do_not_fight_over_a_bank(scan):
    # Eight pairs of pages, since one pair in 16 conflicts by chance.
    word = "(line / 1024 << 19) + 8 * (line % 1024) + zero"
    result = scan("ideal", f"words[{word}] + words[{word} + (1 << 18)]")
    assert result["metrics"]["huge_bytes"] >= 32 << 20
    assert statistic(result, "dram.readBursts") > 2 * LINES
    assert statistic(result, "dram.readRowHits") > 0.8 * 2 * LINES


@pytest.mark.long
def test_fill_buffers_limit_misses_and_never_block_hits(run):
    cycles = {}
    for buffers in (4, 8):
        settings = {"cpu": "o3", "gem5.load": "qemu", "machine.cache.l1d.mshrs": buffers}
        settings |= {"machine.core.issue_queue": 400, "machine.core.rob": 400}
        settings["machine.dram.latency_ns"] = 300
        result = run("ideal", "gups:size=64MiB,updates=4k", settings, engine="gem5")
        assert statistic(result, "fill_buffers.waits") > 1000
        assert statistic(result, "l1d.blockedCauses::no_mshrs") == 0
        cycles[buffers] = result["metrics"]["cycles"]
    # By Little's law, each update takes a DRAM access of 960 cycles over the buffers.
    for buffers, taken in cycles.items():
        assert taken / 4000 == pytest.approx(960 / buffers, rel=0.15)
