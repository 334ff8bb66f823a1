"""Loads the compiled PCC module into a running gem5."""

import ctypes

import _m5
import pcc_versions


def load(path: str) -> None:
    """Loads the module at `path`, which was built for this very gem5."""
    # PyDLL keeps the interpreter's lock, which registering the bindings needs.
    ctypes.PyDLL(path)
    for name in dir(_m5):
        if name.startswith("param_Pcc"):
            bindings = vars(getattr(_m5, name))
            pcc_versions.publish_bindings({k: v for k, v in bindings.items() if k[0] != "_"})
