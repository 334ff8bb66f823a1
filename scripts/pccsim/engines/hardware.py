"""The description of the simulated hardware, which both engines read.

It holds every `machine` and `pcc` setting under the setting's own name, so a new one reaches the
C++ model with no change here.
"""

from pathlib import Path
from typing import Any

from pccsim.build import extensions
from pccsim.config.settings import Config


def description(config: Config) -> dict[str, Any]:
    """Compiles the user's tracker, if there is one, and adds it to the `pcc` table."""
    hardware = config.model_dump(mode="json", include={"machine", "pcc"})
    hardware["machine"]["dram"]["controller_ns"] = config.machine.controller_ns()
    tracker = config.tracker
    hardware["pcc"] |= {
        "tracker": str(extensions.tracker(Path(tracker.file))) if tracker.file else "",
        "tracker_settings": [f"{name}={value}" for name, value in tracker.settings.items()],
    }
    return hardware
