"""Users' own programs."""

import hashlib
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from support import MIB, refusal

from pccsim.inputs.attachments import Attachments
from pccsim.support import cache
from pccsim.support.errors import PccsimError

ECHO = r"""
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv)
{
    char line[99];
    printf("%s %s %.3f\n", getenv("NOTE"), fgets(line, sizeof(line), stdin), exp(argc));
    FILE *out = fopen("made/copy", "w");
    for (int i = 1; i < argc; i++) {
        FILE *in = fopen(argv[i], "r");
        fputs(in ? fgets(line, sizeof(line), in) : argv[i], out);
    }
    return fopen(argv[1], "w") != NULL;
}
"""


@pytest.mark.parametrize("flags", [[], ["-static"]], ids=["dynamic", "static"])
def test_files_streams_and_environment(run, engine, build, tmp_path, flags):
    (tmp_path / "my data/deep").mkdir(parents=True)
    (tmp_path / "my data/deep/a").write_text("first ")
    (tmp_path / "b").write_text("second")
    absolute = str(tmp_path / "b")
    result = run(
        "base",
        [build(ECHO, *flags), "my data/deep/a", absolute],
        engine=engine,
        attachments=Attachments(["my data", absolute], ["made/copy"], "b", ["NOTE=a=b c"]),
    )
    assert result["stdout"] == "a=b c second 20.086\n"
    assert (result["out"] / "files/made/copy").read_text() == "first second"
    assert (tmp_path / "my data/deep/a").read_text() == "first "


def test_arguments_that_are_not_text(pccsim, tmp_path):
    odd = os.fsdecode(b"\xff\xfe")
    assert pccsim("run", "--out", "out", "--", "printf", "%s", odd).returncode == 0
    assert (tmp_path / "out/stdout.txt").read_bytes() == b"\xff\xfe"
    stored = json.loads((tmp_path / "out/result.json").read_text())
    assert stored["config"]["workloads"][0]["command"][2] == odd


def test_a_system_program_gives_the_hosts_output(pccsim, tmp_path):
    (tmp_path / "in").write_text("".join(f"{n * 7919 % 10007}\n" for n in range(20000)))
    command = ["sort", "-n", "-o", "sorted", "in"]
    words = ["--input", "in", "--output", "sorted", "--out", "out", "--set", "os.budget=50%"]
    done = pccsim("run", *words, "--", *command)
    assert done.returncode == 0, done.stderr
    subprocess.run(command, cwd=tmp_path, check=True)
    assert (tmp_path / "out/files/sorted").read_text() == (tmp_path / "sorted").read_text()


def test_a_declared_level_is_refused_only_if_the_guest_lacks_it(pccsim, build):
    declared = build("int main() {}", "-march=x86-64-v3", "-mneeded", "-Wl,-z,x86-64-v3")
    assert pccsim("run", "--policy", "base", "--", declared).returncode == 0
    said = refusal(pccsim("run", "--set", "machine.isa=v2", "--", declared))
    assert "needs x86-64-v3, and machine.isa is v2" in said


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--input", "absent"], "no such file or folder"),
        (["--input", "."], "name the files or folders inside it"),
        (["--input", "/proc/version"], "overlaps /proc"),
        (["--output", "../up"], "below the working folder"),
        (["--output", "never"], "did not write --output never"),
        (["--env", "NAME"], "must be NAME=VALUE"),
    ],
)
def test_bad_attachments(pccsim, words, message):
    assert message in refusal(pccsim("run", *words, "--", "true"))


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return str(path)


def test_a_script_runs_where_it_is(run, engine, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = """#!/bin/sh
    echo "$0" "$(pwd)"
    cat "$(dirname "$(readlink -f "$0")")/data" > /dev/stdout
    echo last > /dev/stdout"""
    script(tmp_path / "my tools/go", text)
    (tmp_path / "my tools/data").write_text("beside\n")
    (tmp_path / "link").symlink_to("my tools/go")
    result = run("base", ["./link"], engine=engine, attachments=Attachments(["my tools/data"]))
    assert result["stdout"] == f"{tmp_path}/link {tmp_path}\nbeside\nlast\n"


def test_python_finds_its_library_and_its_script(pccsim, tmp_path):
    (tmp_path / "hello.py").write_text("import json, zlib; print(json.dumps([zlib.crc32(b'a')]))")
    done = pccsim("run", "--out", "out", "--", "/usr/bin/python3", "hello.py")
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "out/stdout.txt").read_text() == "[3904355907]\n"
    used = json.loads((tmp_path / "out/system-files.json").read_text())["read"]
    (library,) = [name for name in used if "/json/" in name and "decoder" in name]
    assert used[library] == hashlib.sha256(Path(library).read_bytes()).hexdigest()


def test_env_finds_the_hosts_interpreter_and_its_prefix(pccsim, tmp_path):
    script(tmp_path / "kit/bin/speak", '#!/bin/sh\ncat "${0%/*}/../share/word"')
    script(tmp_path / "kit/share/word", "hello")
    script(tmp_path / "go", "#!/usr/bin/env speak\n")
    path = f"{tmp_path}/kit/bin:{os.environ['PATH']}"
    assert pccsim("run", "--out", "out", "--", "./go", PATH=path).returncode == 0
    assert (tmp_path / "out/stdout.txt").read_text() == "hello"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("echo", "nor a script whose first two bytes are #!"),
        ("\ufeff#!/bin/sh\n", "nor a script whose first two bytes are #!"),
        ("#!/bin/sh\r\n", "Windows line ends"),
        ("#!\n", "names no interpreter"),
        ("#!/bin/absent\n", "needs the interpreter /bin/absent"),
        ("#!/usr/bin/env absent\n", "needs the interpreter 'absent'"),
        ("#!./go\n", "all scripts themselves"),
    ],
)
def test_scripts_that_linux_would_refuse(pccsim, tmp_path, text, message):
    script(tmp_path / "go", text)
    assert message in refusal(pccsim("run", "--", "./go"))


def test_a_forgotten_input_is_named(pccsim, tmp_path):
    (tmp_path / "data").touch()
    assert "if it reads data, give that with --input" in refusal(pccsim("run", "--", "cat", "data"))


def test_the_working_folder_keeps_its_fixed_name(pccsim, tmp_path):
    (tmp_path / "data").write_text("text")
    done = pccsim("run", "--input", "data", "--out", "out", "--", "cat", "/work/data")
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "out/stdout.txt").read_text() == "text"


def test_the_hosts_system_folders_are_never_written(run, tmp_path):
    program = script(tmp_path / "kit/bin/go", '#!/bin/sh\necho changed > "$0.log"; cat "$0.log"')
    assert run("base", [program])["stdout"] == "changed\n"
    assert [path.name for path in (tmp_path / "kit/bin").iterdir()] == ["go"]


def test_another_user(run):
    assert run("base", ["id", "-u"], workload=["program:user=nobody"])["stdout"] == "65534\n"


def test_output_larger_than_the_guests_memory(run):
    line = "dd if=/dev/zero bs=1M count=200 status=none"
    command = ["sh", "-c", f"{line}; {line} of=big; echo end >> big"]
    settings = {"machine.memory": "128MiB", "qemu.model_kernel": False}
    out = run("base", command, settings, attachments=Attachments(outputs=["big"]))["out"]
    assert (out / "stdout.txt").stat().st_size == 200 * MIB
    assert (out / "files/big").read_bytes() == bytes(200 * MIB) + b"end\n"
    shutil.rmtree(out)


def test_output_past_the_limit(run):
    with pytest.raises(PccsimError, match=r"over 1MiB \(limits.output\)") as raised:
        run("base", ["yes"], {"limits.output": "1MiB"})
    assert raised.value.status == "limit"


def test_an_input_with_too_many_files_or_a_loop(tmp_path, monkeypatch):
    for name in "abc":
        script(tmp_path / "deep" / name, name)
    (tmp_path / "deep/up").symlink_to(tmp_path)
    assert [file.name for file in cache.files_under(tmp_path)] == ["a", "b", "c"]
    monkeypatch.setattr(cache, "MAX_FILES", 2)
    with pytest.raises(PccsimError, match="over 2 files, which is the limit"):
        cache.files_under(tmp_path)


@pytest.mark.parametrize("command", ["run", "compare"])
def test_results_inside_an_input_are_refused(pccsim, tmp_path, command):
    (tmp_path / "data").mkdir()
    done = pccsim(command, "--input", "data", "--out", "data/out", "--", "true")
    assert "lies in --input" in refusal(done)
    assert not (tmp_path / "data/out").exists()


def test_each_program_of_a_tree_has_a_row(run):
    script = "seq 30000 | sort -r | cksum; seq 30000 >/dev/null; (true)"
    result = run("base", ["sh", "-c", script])
    rows = {row["name"]: row for row in result["programs"]}
    assert sorted(rows) == ["cksum", "seq", "sh", "sort"]
    for name in ("instructions", "walks"):
        assert sum(row[name] for row in rows.values()) == result["processes"][0][name]
    alone = run("base", ["seq", "30000"])["metrics"]["instructions"]
    assert rows["seq"]["instructions"] == pytest.approx(2 * alone, rel=0.05)
