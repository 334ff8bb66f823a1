"""What differs in Python between the versions of gem5. ../versions.hh has the rest.

Each difference is found by testing for the feature, since forks mix the changes of versions.
"""

import importlib
from contextlib import suppress
from typing import Any

from m5.defines import buildEnv
from m5.proxy import Self


def publish_bindings(bindings: dict[str, Any]) -> None:
    """Until v25.1, gem5 finds a SimObject's C++ side in a module that it fills at start-up."""
    with suppress(ModuleNotFoundError):
        vars(importlib.import_module("m5.internal.params")).update(bindings)


def defer_to_by_line(prefetcher: Any) -> None:
    """From v24.1, the stride prefetcher has a switch of its own for line addresses."""
    if "use_cache_line_address" in prefetcher._params:
        prefetcher.use_cache_line_address = Self.by_line


def size_issue_queue(cpu: Any, entries: int) -> None:
    """From v25.1, O3 has a list of issue queues, which by default holds one."""
    if "instQueues" in cpu._params:
        cpu.instQueues = [importlib.import_module("m5.objects").IQUnit(numEntries=entries)]
    else:
        cpu.numIQEntries = entries


def allow_library_without_ruby() -> None:
    """The standard library of v24.0 cannot start unless the build names a protocol."""
    buildEnv["PROTOCOL"] = buildEnv.get("PROTOCOL") or "MI_example"
