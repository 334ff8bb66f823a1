"""A program finds in the guest what it finds on the host."""

import json
import resource
import subprocess

import pytest
from support import MIB, refusal

from pccsim import api
from pccsim.support.errors import PccsimError

SERVICES = r"""
#define _GNU_SOURCE
#include <fcntl.h>
#include <linux/io_uring.h>
#include <mqueue.h>
#include <netinet/in.h>
#include <pty.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define CHECK(what) ((what) ? 0 : (perror(#what), exit(1), 0))

static int has_room(const char *path)
{
    struct statvfs room;
    return !statvfs(path, &room) && room.f_bavail * room.f_frsize > 16 << 20;
}

int main(void)
{
    char name[64] = "";
    CHECK(!gethostname(name, sizeof(name)) && !strcmp(name, "localhost"));
    CHECK(has_room("/dev/shm") && has_room("/tmp") && has_room(".") && has_room(getenv("HOME")));
    CHECK(!access(getenv("HOME"), W_OK));
    CHECK(mq_open("/queue", O_RDWR | O_CREAT, 0600, NULL) >= 0);
    struct sockaddr_in6 six = {.sin6_family = AF_INET6, .sin6_addr = in6addr_loopback};
    CHECK(!bind(socket(AF_INET6, SOCK_STREAM, 0), (void *)&six, sizeof(six)));
    int ends[2];
    CHECK(!openpty(ends, ends + 1, NULL, NULL, NULL));
    puts("all there");
}
"""
PINNING = r"""
#define _GNU_SOURCE
#include <linux/io_uring.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define CHECK(what) ((what) ? 0 : (perror(#what), exit(1), 0))
#define MAP(bytes, at) mmap(0, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, ring, at)

/* The kernel writes to a page that it pinned long ago. If that page has moved, we miss it. */
int main(int argc, char **argv)
{
    const size_t size = (size_t)atoi(argv[1]) << 20, used = 16 << 20;
    char *table = mmap((void *)(1UL << 40), size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    struct io_uring_params p = {0};
    struct iovec pinned = {table + 4096, 4096};
    const int ring = syscall(SYS_io_uring_setup, 1, &p);
    CHECK(ring >= 0 && !syscall(SYS_io_uring_register, ring, IORING_REGISTER_BUFFERS, &pinned, 1));
    unsigned long x = 1;
    for (int i = 0; i < 300000; i++)
        table[8192 + (x = x * 6364136223846793005u + 1) / 65536 % (used - 8192)]++;

    int ends[2];
    CHECK(!pipe(ends) && write(ends[1], "pinned", 7) == 7);
    unsigned *queue = MAP(4096, IORING_OFF_SQ_RING);
    struct io_uring_sqe *request = MAP(4096, IORING_OFF_SQES);
    *request = (struct io_uring_sqe){
        .opcode = IORING_OP_READ_FIXED, .fd = ends[0], .addr = (long)pinned.iov_base, .len = 7};
    queue[p.sq_off.tail / 4]++;
    CHECK(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, 0, 0) == 1);
    struct iovec far = {table + used / 2, 7}, text = {pinned.iov_base, 7};
    CHECK(process_vm_writev(getpid(), &text, 1, &far, 1, 0) == 7);
    puts(far.iov_base);
}
"""
DEEP = """
#include <stdio.h>
int main(int argc, char **argv)
{
    volatile char array[32 << 20];
    for (long i = sizeof(array); i > 0; i -= 4096)
        array[i - 1] = argc;
    return puts("deep") < 0;
}
"""


def test_the_usual_services(run, build, engine):
    program = [build(SERVICES, "-static")]
    result = run("base", program, {"gem5.load": "qemu"}, engine=engine)
    assert result["stdout"] == "all there\n"
    assert not [each for each in result["warnings"] if each["kind"] == "missing-system-call"]


@pytest.mark.parametrize(
    ("policy", "mebibytes", "settings"),
    [
        ("pcc", 16, {}),
        ("churn", 16, {}),
        ("pcc-reservation", 16, {}),
        ("quicksilver", 16, {}),
        ("thp", 16, {"machine.sockets": 2, "machine.cores": 2, "os.page_tables": "replicate"}),
        ("trident", 1024, {"machine.memory": "5GiB", "trident.prezero": 1}),
    ],
)
def test_io_uring_and_cross_memory_attach_see_promoted_memory(
    run, build, policy, mebibytes, settings
):
    program = [build(PINNING, "-O2", "-static"), str(mebibytes)]
    result = run(policy, program, {"pcc.interval": 30_000, **settings})
    assert result["stdout"] == "pinned\n"
    assert result["metrics"]["peak_huge_bytes"] >= max(6, mebibytes // 1024 * 1024) * MIB


def test_a_program_has_the_hosts_limits(run, build):
    program, (soft, hard) = [build(DEEP, "-static")], resource.getrlimit(resource.RLIMIT_STACK)
    try:
        resource.setrlimit(resource.RLIMIT_STACK, (8 * MIB, hard))
        with pytest.raises(PccsimError, match="Segmentation fault"):
            run("base", program)
        resource.setrlimit(resource.RLIMIT_STACK, (hard, hard))
        result = run("ideal", program)
    finally:
        resource.setrlimit(resource.RLIMIT_STACK, (soft, hard))
    assert result["stdout"] == "deep\n"
    assert result["metrics"]["peak_huge_bytes"] >= 28 * MIB
    # The result holds the limits, so that it runs again from any shell.
    again = api.rerun(result["out"], result["out"].with_name("again"))
    assert again.metrics["walks"] == result["metrics"]["walks"]


def test_a_call_that_the_guest_lacks_is_named(run, build):
    source = """#include <sys/syscall.h>
        #include <unistd.h>
        int main(int argc, char **argv) { return syscall(SYS_swapoff, "") < 0 && argc > 1; }"""
    program = build(source, "-static")
    (warning,) = run("base", [program])["warnings"]
    assert warning["kind"] == "missing-system-call"
    assert "tried swapoff, which" in warning["message"]
    with pytest.raises(PccsimError, match="status 1; it tried swapoff, which the guest's kernel"):
        run("base", [program, "fail"])


def test_an_exit_status_can_be_expected(run, engine, build):
    program = [build("int main(void) { return 3; }", "-static")]
    settings = {"gem5.load": "qemu"}
    result = run("base", program, settings, engine=engine, workload=["program:status=3"])
    assert result["metrics"]["instructions"] > 0
    with pytest.raises(PccsimError, match="give the workload the key status=3"):
        run("base", program)
    with pytest.raises(PccsimError, match="exited with status 0, and not 3"):
        run("base", ["true"], workload=["program:status=3"])


def test_several_programs_run_together(pccsim, tmp_path):
    server = 'sh -c \'until [ -e "the note" ]; do :; done; cat "the note"; exit 2\''
    words = ["--workload=program:cores=0", "--workload=program:cores=1,status=2"]
    words += ["--set=machine.cores=2", "--set=machine.memory=256MiB", "--policy=base", "--out=out"]
    client = ["sh", "-c", "echo hello >draft; mv draft 'the note'"]
    done = pccsim("run", *words, "--program", server, "--", *client)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "out/guest/out/stdout.1").read_text() == "hello\n"
    result = json.loads((tmp_path / "out/result.json").read_text())
    assert [each["instructions"] > 10_000 for each in result["processes"]] == [True, True]
    assert "no closing quotation" in refusal(pccsim("run", "--program", "sh -c 'true"))
    three = ["--workload=program"] * 3
    assert "for 2 commands" in refusal(pccsim("run", *three, "--program=true", "--program=true"))


@pytest.fixture
def passes(tmp_path):
    """A SPEC run directory. Its second command needs the first's file, and has a validator."""
    folder = tmp_path / "run"
    folder.mkdir()
    scripts = {
        "code": 'if [ "$1" = 1 ]; then echo 3 >>rates; else echo "$(cat rates input)" >"$2"; fi\n'
        'echo "pass $1"',
        "judge": 'cmp -s "$1" "$2" && echo alike 1.0 || echo alike 0.0',
    }
    for name, text in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{text}\n")
        (folder / name).chmod(0o755)
    files = {"run/input": "4\n", "clip": "3\n4\n", "a": "pass 1", "b": "pass 2", "v": "alike 1"}
    compared = {"a": "p1.out", "b": "p2.out", "v": "v.out"}
    files["run/speccmds.cmd"] = "-o p1.out ../run/code 1\n-o p2.out ../run/code 2 clip.bin\n"
    files["run/compare.cmd"] = f"-k -o v.out ../run/judge clip.bin {tmp_path}/clip\n" + "".join(
        f"-k -o {name}.cmp specperl /s/specdiff -m {tmp_path / right} {name}\n"
        for right, name in compared.items()
    )
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    return folder


def test_a_spec_command_follows_the_earlier_ones_and_is_validated(run, passes):
    before = sorted(passes.iterdir())
    second = {"workload": [f"spec2017.code:dir={passes},command=1"]}
    result = run("base", [], {"machine.memory": "256MiB"}, **second)
    assert (result["out"] / "files/v.out").read_text() == "alike 1.0\n"
    assert sorted(passes.iterdir()) == before
    (passes / "input").write_text("5\n")
    with pytest.raises(PccsimError, match=r"v\.out: line 1 differs") as caught:
        run("base", [], **second)
    assert caught.value.status == "wrong-answer"


def test_a_spec_command_can_replace_what_a_native_run_left(run, passes):
    for words in (["1"], ["2", "clip.bin"]):
        subprocess.run(["./code", *words], cwd=passes, check=True, capture_output=True)
    (passes / "v.out").write_text("alike 1.0\n")
    result = run("base", [], workload=[f"spec2017.code:dir={passes}"])
    assert (result["out"] / "files/rates").read_text() == "3\n3\n"
    assert (passes / "rates").read_text() == "3\n"
    # A right answer from that run is not taken for this one's.
    (passes / "code").write_text('#!/bin/sh\necho "pass $1"\n')
    with pytest.raises(PccsimError, match=r"v\.out: it was not written"):
        run("base", [], workload=[f"spec2017.code:dir={passes},command=1,alone=1"])
