// Stands in for gem5's header of this name when the generated bindings are
// compiled. gem5.opt does not export its own EmbeddedPyBind, and has in any
// case finished registering bindings by the time that a module loads.

#ifndef __PCCSIM_SHIM_SIM_INIT_HH__
#define __PCCSIM_SHIM_SIM_INIT_HH__

#include "pybind11/pybind11.h"

namespace gem5
{

/** Registers at once. Every base class is gem5's, so order cannot matter. */
struct PccPyBind
{
    PccPyBind(const char *, void (*bind)(pybind11::module_ &), const char *)
    {
        pybind11::module_ root = pybind11::module_::import("_m5");
        bind(root);
    }
};

using EmbeddedPyBind = PccPyBind;

} // namespace gem5

#endif // __PCCSIM_SHIM_SIM_INIT_HH__
