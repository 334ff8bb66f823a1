"""What pccsim does on systems other than Debian 12, which these tests pretend to be."""

import subprocess

import pytest

from pccsim.build import kernel, native, packages, qemu
from pccsim.support.errors import PccsimError


def fake_qemu(folder, version):
    program = folder / "qemu-system-x86_64"
    program.write_text(f"#!/bin/sh\necho QEMU emulator version {version}\n")
    program.chmod(0o755)
    return program


@pytest.fixture
def host(tmp_path, monkeypatch):
    """A computer that has only the programs in this folder."""
    for name in ("PATH", "PCCSIM_CACHE", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.delenv("PCCSIM_NO_INSTALL", raising=False)
    return tmp_path


def test_debian_13_installs_its_own_qemu(host, monkeypatch):
    monkeypatch.setattr(packages, "debian_release", lambda: "13")
    monkeypatch.setattr(packages, "require", lambda names: fake_qemu(host, "10.0.2"))
    assert qemu.find().version() == (10, 0, 2)


@pytest.mark.parametrize("version", ["6.2.0", "8.2.2", "11.0.0"])
def test_another_system_is_told_the_way(host, monkeypatch, version):
    monkeypatch.setattr(packages, "debian_release", lambda: None)
    program = fake_qemu(host, version)
    with pytest.raises(PccsimError, match=r"no usable QEMU.*container of Debian"):
        qemu.find()
    (host / "pccsim").mkdir()
    (host / "pccsim/config.toml").write_text(f'qemu = "{program}"')
    with pytest.raises(PccsimError, match=f"is QEMU {version}, which pccsim cannot use"):
        qemu.find()


def test_ubuntu_is_not_asked_for_the_kernels_source(monkeypatch):
    monkeypatch.setattr(packages, "debian_release", lambda: None)
    monkeypatch.setattr(packages, "missing", list)
    with pytest.raises(PccsimError, match=r"--kernel-tree.*container of Debian"):
        packages.require(packages.KERNEL_SOURCE)


def test_a_patch_that_no_longer_fits_names_the_release(tmp_path):
    with pytest.raises(PccsimError, match=r"0001-build.patch does not fit Linux 6\.12\.999\."):
        kernel.apply_patches(tmp_path, "6.12.999")


def test_a_result_names_the_kernels_source(run):
    provenance = run("base", "gups:size=2MiB,updates=1k")["provenance"]
    assert provenance["kernel_release"] == kernel.release_of(kernel.source_tree())
    assert provenance["kernel_source"] == "Debian's linux-source-6.12"


def test_a_qemu_that_hides_its_functions_is_refused(build, tmp_path):
    """This loads the plugin as such a QEMU would, with only the plugin interface exported."""
    source = """#include <dlfcn.h>
        void *qemu_plugin_scoreboard_new(unsigned long size) { return 0; }
        int main(int argc, char **argv) {
            int (*install)(long, void *, int, char **) =
                dlsym(dlopen(argv[1], RTLD_LAZY), "qemu_plugin_install");
            return install(0, 0, 0, 0);
        }"""
    listing = subprocess.check_output(["nm", "-Du", native.plugin()], text=True).split()
    stubs = [name for name in listing if name.startswith(("qemu_", "g_")) and name not in source]
    program = build(source + "".join(f"void {name}() {{}}" for name in stubs), "-rdynamic")
    done = subprocess.run([program, native.plugin()], capture_output=True, text=True)
    assert done.returncode
    assert "hides its function qemu_get_cpu; pccsim needs one built with" in done.stderr
