"""Compiles pccsim's own sources. `./pccsim` runs this for you, into its cache.

    scons module GEM5=BINARY    the module that this gem5 loads
    scons plugin                the QEMU plugin
    scons guest                 init, workloads, checks and boot ROM
    scons tools                 the graph tool
    scons probe                 the microbenchmarks of `pccsim calibrate`
    scons unit-tests            needs GoogleTest

BUILD=DIR says where to (./build by default). GEM5_SOURCE=DIR names gem5's tree if the binary
is not two folders below it. CXX must be of the family that built gem5.
"""

import os
from pathlib import Path

from SCons.Script import ARGUMENTS, Alias, Default, Dir, Environment, Glob, SConsignFile

build = Path(ARGUMENTS.get("BUILD", "build")).resolve()
SConsignFile(str(build / ".sconsign"))

env = Environment(
    tools=["gcc", "g++", "gas", "gnulink", "ar", "textfile", "compilation_db"],
    ENV=dict(os.environ),
    CXX=ARGUMENTS.get("CXX", "g++"),
    CPPPATH=["#", "#disk-images/include"],
    CCFLAGS=["-O2", "-Wall", "-Wextra", "-Wno-unused-parameter", "-fvisibility=hidden"],
    CXXFLAGS=["-std=c++17"],
    CFLAGS=["-std=gnu11", "-D_GNU_SOURCE"],
    COMPILATIONDB_USE_ABSPATH=True,
)
env.Append(CCFLAGS=[f"-ffile-prefix-map={Dir('#').abspath}=."])
model_sources = Glob("model/*.cc") + Glob(
    "model/*/*.cc", exclude=["model/prefetchers/*", "model/designs/*"]
)


def objects(builder: object, folder: str, sources: list[object]) -> list[object]:
    """Compiles each of `sources` into the build folder."""
    assert callable(builder)
    return [builder(str(build / folder / Path(str(s)).with_suffix("")), s) for s in sources]


fast = env.Clone(LINKFLAGS=["-O2", "-flto=auto", "-pthread"], LIBS=["dl"])
fast.Append(CCFLAGS=["-flto", "-fno-plt"])
plugin = objects(fast.SharedObject, "plugin", model_sources + Glob("qemu-ext/*.cc"))
Alias("plugin", fast.LoadableModule(str(build / "pccsim-qemu.so"), plugin, LDMODULEPREFIX=""))

# They must run under every machine.isa, whatever this compiler's default is.
guest = env.Clone(LINKFLAGS=["-static", "-pthread", "-s"], PROGSUFFIX="")
guest.Append(CCFLAGS=["-march=x86-64", "-fno-pie"], CPPPATH=["#disk-images/workloads"])
init = objects(guest.Object, "objects", Glob("disk-images/init/*.c"))
Alias("guest", guest.Program(str(build / "guest/init"), init))
common = objects(guest.Object, "objects", Glob("disk-images/workloads/common.c"))
for source in Glob("disk-images/workloads/*.c") + Glob("disk-images/checks/*.c"):
    name = Path(str(source)).stem
    if name != "common":
        program = objects(guest.Object, "objects", [source]) + common
        Alias("guest", guest.Program(str(build / "guest" / name), program))
rom = objects(env.Object, "objects", Glob("disk-images/firmware/boot.S"))
extract = "objcopy -O binary -j .text $SOURCE $TARGET"
Alias("guest", env.Command(str(build / "guest/boot.rom"), rom, extract))

graph_tool = objects(env.Object, "objects", Glob("tools/graph/*.cc"))
Alias("tools", env.Program(str(build / "graph-tool"), graph_tool))

probe = objects(env.Object, "objects", Glob("tools/calibrate/*.c"))
Alias("probe", env.Program(str(build / "calibration-probe"), probe))

checked = env.Clone(LIBS=["gtest_main", "gtest", "pthread"])
sanitize = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
checked.Append(CCFLAGS=["-O1", *sanitize], LINKFLAGS=sanitize)
tested = model_sources + Glob("qemu-ext/decode.cc") + Glob("tests/model/*.cc")
tested += Glob("tools/graph/*.cc", exclude=["tools/graph/main.cc"])
unit_tests = checked.Program(str(build / "unit-tests"), objects(checked.Object, "tests", tested))
Alias("unit-tests", unit_tests)

if "GEM5" in ARGUMENTS:
    module = env.SConscript(
        "gem5-ext/SConscript",
        variant_dir=str(build / "module"),
        duplicate=False,
        exports={"env": env, "model_sources": model_sources},
    )
    Alias("module", module)
    Default(module)
else:
    Default("plugin", "guest", "tools", "probe")

Alias("compile-commands", env.CompilationDatabase(str(build / "compile_commands.json")))
