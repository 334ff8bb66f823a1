"""The description of the simulated hardware, which both engines read.

It holds every `machine` and `pcc` setting under the setting's own name, so a new one reaches the
C++ model with no change here. Features add their own tables.
"""

from pathlib import Path
from typing import Any

from pccsim.build import extensions
from pccsim.config.settings import Config
from pccsim.features import Setup
from pccsim.guest import cpuid


def description(config: Config) -> dict[str, Any]:
    """Compiles any hardware of the user's own, and names its libraries."""
    setup, machine, tracker = Setup(config), config.machine, config.tracker
    hardware = config.model_dump(mode="json", include={"machine", "pcc"})
    hardware["machine"]["dram"]["controller_ns"] = machine.controller_ns()
    hardware["machine"] |= {
        "node_starts": [node.spans[0].start for node in setup.topology.nodes[1:]],
        "node_of_core": setup.topology.node_of_core,
        "level": machine.level,
        "cpuid_table": cpuid.table(machine),
    }
    hardware["pcc"] |= {
        "time_clock": config.pcc.clock == "time",
        "tracker": str(extensions.tracker(Path(tracker.file))) if tracker.file else "",
        "tracker_settings": [f"{name}={value}" for name, value in tracker.settings.items()],
    }
    for feature in setup.features:
        hardware |= feature.hardware()
    return hardware
