"""Loads the compiled PCC module into a running gem5."""

import ctypes

import _m5
import m5.internal.params


def load(path: str) -> None:
    """Loads the module at `path`, which was built for this very gem5."""
    # PyDLL keeps the interpreter's lock, which registering the bindings needs.
    ctypes.PyDLL(path)
    # gem5 finds a SimObject's C++ side in this module, which it filled at start-up.
    for name in dir(_m5):
        if name.startswith("param_Pcc"):
            bindings = vars(getattr(_m5, name))
            vars(m5.internal.params).update({k: v for k, v in bindings.items() if k[0] != "_"})
