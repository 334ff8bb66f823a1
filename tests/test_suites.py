"""Regions in instructions, suites, and disk images."""

import os
import shutil
import struct
import subprocess
import zlib
from pathlib import Path

import pytest
from support import refusal

from pccsim.build import image as imaging
from pccsim.build import native
from pccsim.guest import disk
from pccsim.inputs.attachments import Attachments
from pccsim.runs.resolve import resolve
from pccsim.support.errors import PccsimError

GUPS = "gups:size=16MiB,updates=2M"
GAP = os.environ.get("PCCSIM_TEST_GAP")
BENCHMARK = r"""
#include <stdio.h>
int main(int argc, char **argv)
{
    double value = 0, more = 0;
    if (fscanf(fopen(argv[1], "r"), "%lf", &value) + scanf("%lf", &more) != 2)
        return 1;
    printf("objective: %.6f\n", value + more);
    fprintf(fopen("mcf.out", "w"), "flow(%d)\n", argc);
}
"""


def test_a_region_in_instructions(run, engine):
    settings = {"pcc.interval": 20_000, "os.budget": "25%"}
    base, pcc = (
        run(policy, f"{GUPS},skip=1M,measure=500k", settings, engine=engine)
        for policy in ("base", "pcc")
    )
    for result in (base, pcc):
        assert result["metrics"]["instructions"] == pytest.approx(500_000, abs=50)
        assert not result["finished"]
    assert base["metrics"]["accesses"] == pytest.approx(pcc["metrics"]["accesses"], abs=10)
    assert pcc["metrics"]["promotions"] == 2


def test_a_program_that_is_shorter_than_its_region(run):
    result = run("base", ["true"], workload=["program:measure=1G"])
    assert result["finished"]
    assert 0 < result["metrics"]["instructions"] < 10**6
    with pytest.raises(PccsimError, match="ended within the 1000000000 instructions to skip"):
        run("base", ["true"], workload=["program:skip=1G"])


def test_a_chase_walks_as_often_as_the_tlb_misses(run, slow_engine):
    result = run("base", "chase:size=16MiB,steps=100k", engine=slow_engine)
    assert "answer: right" in result["stdout"]
    assert result["metrics"]["walks"] == pytest.approx(100_000 * (1 - 1024 / 4096), rel=0.03)


@pytest.fixture
def spec(tmp_path):
    """A run directory of SPEC's form, moved from where it was set up."""
    folder, answers = tmp_path / "run 0000", tmp_path / "output"
    for each in (folder, answers):
        each.mkdir()
    command = ["gcc", "-xc", "-", "-o", folder / "mcf_r_base.x"]
    subprocess.run(command, input=BENCHMARK, text=True, check=True)
    files = {
        folder / "inp.in": "1.5",
        folder / "more": "2",
        folder / "mcf.out": "left by an earlier run",
        answers / "inp.out": "objective:  3.5001\n",
        answers / "mcf.out": "flow(2)\n",
        folder / "speccmds.cmd": "-E PS1 'it\n-E LC_ALL C\n-r\n-N C\n-C /old/run\n"
        "-i more -o inp.out -e inp.err ../run_base/mcf_r_base.x inp.in  > inp.out 2>> inp.err\n",
        folder / "compare.cmd": "".join(
            f"-k -o {n}.cmp specperl /s/specdiff -m -l 10 {flag} {answers / n} {n} > {n}.cmp\n"
            for n, flag in (("inp.out", "--abstol 0.001"), ("mcf.out", ""))
        ),
    }
    for path, text in files.items():
        path.write_text(text)
    return folder


def test_a_spec_run_directory(run, spec):
    chosen = {"workload": [f"spec2017.mcf:dir={spec}"]}
    result = run("base", [], **chosen)
    assert result["stdout"] == "objective: 3.500000\n"
    assert (result["out"] / "files/mcf.out").read_text() == "flow(2)\n"
    assert (spec / "mcf.out").read_text() == "left by an earlier run"
    for name, text in (("inp.out", "objective: 3.51"), ("mcf.out", "flow(2)\nmore")):
        answer = spec.parent / "output" / name
        right = answer.read_text()
        answer.write_text(text)
        with pytest.raises(PccsimError, match=rf"line \d differs from .*{name}") as caught:
            run("base", [], **chosen)
        assert caught.value.status == "wrong-answer"
        answer.write_text(right)


def test_suites_give_their_commands(tmp_path):
    for name in ("canneal", "pr"):
        shutil.copy("/bin/true", tmp_path / name)
    (tmp_path / "10.nets").touch()
    (canneal,) = resolve(
        workload=[f"parsec.canneal:dir={tmp_path},input=10.nets,steps=1"]
    ).workloads
    assert canneal.command[1:] == ("1", "15000", "2000", "10.nets", "1")
    (pr,) = resolve(
        workload=[f"gap.pr:dir={tmp_path},iterations=3,verify=1"], graph="kron:8"
    ).workloads
    assert pr.command[1:] == ("-f", "graph.sg", "-n", "1", "-i", "3", "-v")
    for text, message in (
        ("gap.pr", "ships no binaries"),
        (f"gap.bfs:dir={tmp_path}", "bfs does not exist"),
        ("gap.pagerank", "unknown benchmark of gap"),
        ("gap.pr:iteration=2", "did you mean 'iterations'"),
        (f"spec2017.xz:dir={tmp_path}", "speccmds.cmd"),
    ):
        with pytest.raises(PccsimError, match=message):
            resolve(workload=[text])


@pytest.mark.skipif(not GAP, reason="real GAP is NOT TESTED; PCCSIM_TEST_GAP names its binaries")
@pytest.mark.parametrize("policy", ["base", "pcc"])
@pytest.mark.parametrize("kernel", ["pr", "bfs"])
def test_gap_passes_its_own_verifier(run, slow_engine, kernel, policy):
    chosen = [f"gap.{kernel}:dir={GAP},graph=kron:11,verify=1"]
    result = run(policy, [], {"pcc.interval": 100_000}, engine=slow_engine, workload=chosen)
    assert "PASS" in result["stdout"]


@pytest.fixture
def image(tmp_path):
    """An ext4 partition behind an MBR, as gem5's images have."""
    root, path, start = tmp_path / "root", tmp_path / "disk.img", 2048
    (root / "bin").mkdir(parents=True)
    (root / "note").write_text("as built\n")
    shutil.copy("/bin/busybox", root / "bin/sh")
    shutil.copy(native.guest() / "stream", root / "bin")
    make = ["/sbin/mke2fs", "-q", "-t", "ext4", "-d", root, "-E", f"offset={512 * start}"]
    subprocess.run([*make, path, "16M"], check=True)
    with path.open("r+b") as stream:
        stream.write(
            bytes(446) + struct.pack("<4xB3xII", 0x83, start, 32768) + bytes(48) + b"\x55\xaa"
        )
    return path


def test_an_image_is_the_root_and_is_never_written(run, engine, image):
    before = image.read_bytes()
    script = "echo changed >>/note; cat /note; stream 4096 1 >/dev/null && cp /note out"
    result = run(
        "base",
        ["sh", "-c", script],
        {"image": image},
        engine=engine,
        attachments=Attachments(outputs=["out"]),
    )
    assert result["stdout"] == (result["out"] / "files/out").read_text() == "as built\nchanged\n"
    assert image.read_bytes() == before


def test_a_gpt_images_root_is_found(image):
    """Its protective MBR, header and one entry are written here, with their checksums."""
    sectors = image.stat().st_size // 512
    entries = (b"\1" * 32 + struct.pack("<QQ", 2048, sectors - 1)).ljust(128 * 128, b"\0")
    fields = (1, sectors + 33, 34, sectors, b"\2" * 16, 2, 128, 128, zlib.crc32(entries))
    header = struct.pack("<8sIIII4Q16sQIII", b"EFI PART", 1 << 16, 92, 0, 0, *fields)
    header = header[:16] + struct.pack("<I", zlib.crc32(header)) + header[20:]
    mbr = bytes(446) + struct.pack("<4xB3xII", 0xEE, 1, sectors + 33) + bytes(48) + b"\x55\xaa"
    with image.open("r+b") as stream:
        stream.write(mbr + header.ljust(512, b"\0") + entries)
        stream.truncate((sectors + 34) * 512)
    assert disk.root_offset(image) == 1 << 20


def test_bad_images(pccsim, image):
    assert disk.root_offset(image) == 1 << 20
    for data, message in (
        (image.read_bytes()[: 4 << 20], "shorter than its file system"),
        (b"QFI\xfb", "qemu-img convert"),
        (b"", "no ext2"),
    ):
        image.write_bytes(data)
        assert message in refusal(pccsim("run", "--image", image, "--", "sh"))
    assert "not the name of" in refusal(pccsim("image", "--out", "x", "--package", "a; b"))


@pytest.fixture(scope="session")
def debian(tmp_path_factory):
    """Built by Packer, unless PCCSIM_TEST_IMAGE names one with the same packages."""
    if named := os.environ.get("PCCSIM_TEST_IMAGE"):
        return Path(named)
    path = tmp_path_factory.mktemp("image") / "debian.img"
    imaging.build(
        path, ["redis-server", "redis-tools", "xalan", "xz-utils"], [], None, 2 << 30, None
    )
    return path


XSL = """<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">
<xsl:output method="text"/><xsl:template match="/"><xsl:for-each select="//n">
<xsl:sort data-type="number"/><xsl:value-of select="."/>,</xsl:for-each></xsl:template>
</xsl:stylesheet>"""
REDIS = """redis-server --port 0 --unixsocket socket --save '' >log &
until redis-cli -s socket ping >/dev/null 2>&1; do sleep 0.1; done
redis-benchmark -s socket -t incr,lpush -n 2000 -c 4 >/dev/null
redis-cli -s socket get counter:__rand_int__; redis-cli -s socket llen mylist
redis-cli -s socket shutdown nosave"""


@pytest.mark.long
@pytest.mark.parametrize(
    ("program", "engine"),
    [
        *((program, "qemu") for program in ("xz", "xalan", "redis")),
        pytest.param("xz", "gem5", marks=pytest.mark.gem5),
    ],
)
def test_debians_programs_give_the_hosts_output(
    run, debian, tmp_path, monkeypatch, program, engine
):
    monkeypatch.chdir(tmp_path)
    numbers = "".join(f"<n>{n * 7919 % 1009}</n>" for n in range(2000))
    (tmp_path / "in.xml").write_text(f"<all>{numbers}</all>")
    (tmp_path / "sort.xsl").write_text(XSL)
    script = {
        "xz": "xz -1 -c <in.xml | sha256sum",
        "xalan": "Xalan in.xml sort.xsl",
        "redis": REDIS,
    }[program]
    if not all(map(shutil.which, ("xz", "Xalan", "redis-server", "redis-cli"))):
        packages = ["redis-server", "redis-tools", "xalan", "xz-utils"]
        pytest.skip(f"the host's output needs {' '.join(packages)}, so Debian's are NOT TESTED")
    command, inputs = ["sh", "-c", script], Attachments(["in.xml", "sort.xsl"])
    result = run("pcc", command, {"image": debian}, engine=engine, attachments=inputs)
    assert result["stdout"] == subprocess.run(command, capture_output=True, text=True).stdout != ""
