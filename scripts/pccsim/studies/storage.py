"""The PCC's storage, counted as the paper's section 3.2.1 counts it."""

from collections.abc import Mapping
from typing import Any

from pccsim.runs.area import GIANT_TAG_BITS, HUGE_TAG_BITS

_TAG_BITS = {"entries": HUGE_TAG_BITS, "giant_entries": GIANT_TAG_BITS}
TLB_ENTRY_BYTES = 16


def pcc_bytes(pcc: Mapping[str, Any]) -> int:
    """Tags and counters, each entry rounded up to whole bytes.

    It leaves out what our entries also hold: the page-table root, and the page size.
    """
    return sum(
        pcc[name] * -(-(bits + pcc["counter_bits"]) // 8) for name, bits in _TAG_BITS.items()
    )
