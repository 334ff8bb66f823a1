// An MMU plug-in includes this path, which every release keeps.

#include "model/plugins/mmu_plugin.hh"
#include "model/plugins/prefetch_buffer.hh"
