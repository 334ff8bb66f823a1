"""A one-node Slurm of Debian's, which listens on loopback only."""

import ctypes
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

NEW_NETWORK = 0x40000000
PACKAGES = ["iproute2", "munge", "slurmctld", "slurmd", "slurm-client"]
CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
AuthInfo=socket={folder}/munge.socket,cred_expire=10
SlurmUser=root
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=all Nodes=ALL Default=YES State=UP
"""


def wait_for(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def ask(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout.split()


def running():
    return ask("squeue", "-h", "-t", "R", "-o", "%i")


@contextmanager
def loopback_only():
    """Slurm's daemons and srun listen on every address, so they get a network with just one."""
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net") as outside:  # noqa: PTH123
        assert libc.unshare(NEW_NETWORK) == 0
        try:
            subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
            # Slurm resolves no name unless there is an address besides 127.0.0.1.
            subprocess.run(["ip", "address", "add", "127.0.0.2/8", "dev", "lo"], check=True)
            yield
        finally:
            assert libc.setns(outside.fileno(), NEW_NETWORK) == 0


@contextmanager
def cluster(folder, monkeypatch):
    if not all(map(shutil.which, ("ip", "slurmctld", "slurmd", "sbatch"))):
        subprocess.run(
            ["apt-get", "install", "-y", "--no-install-recommends", *PACKAGES], check=True
        )
    (folder / "spool").mkdir(parents=True)
    (folder / "key").write_bytes(os.urandom(64))
    host = socket.gethostname().partition(".")[0]
    (folder / "slurm.conf").write_text(CONFIG.format(host=host, folder=folder))
    monkeypatch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
    files = {"socket": "munge.socket", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
    munge = ["munged", "-F", "-f", *(f"--{flag}={folder / name}" for flag, name in files.items())]
    with loopback_only(), ExitStack() as daemons, (folder / "log").open("w") as log:
        for command in (munge, ["slurmctld", "-D"], ["slurmd", "-D"]):
            daemon = daemons.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
            daemons.callback(daemon.terminate)
            wait_for((folder / "munge.socket").exists)
        wait_for(lambda: ask("sinfo", "-h", "-o", "%T") == ["idle"], 60)
        try:
            yield
        finally:
            subprocess.run(["scancel", "--user=root"])
            wait_for(lambda: not ask("squeue", "-h"), 60)
