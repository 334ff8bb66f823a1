"""Draws how much of each socket's page walks went to another socket's memory."""

from collections.abc import Sequence

from matplotlib.ticker import PercentFormatter

from pccsim.reports import breakdowns
from pccsim.reports.drawing import FILLS, HATCHES, Chart, engines, names, wide
from pccsim.results.run import Run
from pccsim.studies.table import Entry

# A socket with less than this share of the walks ran only init or the policy.
_LEAST_SHARE = 0.01


def remote_shares(run: Run) -> dict[int, float]:
    """For each socket that ran the workload, the share of its leaf reads that were remote."""
    shares = {}
    for socket, numbers in enumerate(run.config.machine.cores_by_socket):
        cores = [run.cores[number] for number in numbers]
        walks = sum(core.walks for core in cores)
        if walks > _LEAST_SHARE * run.totals.walks:
            shares[socket] = sum(core.remote_leaf_reads or 0 for core in cores) / walks
    return shares


def remote_leaves(entries: Sequence[Entry]) -> Chart | None:
    counted = [entry for entry in entries if "remote_leaf_share" in entry.row]
    shown, note = breakdowns.sample(counted, breakdowns.MOST_BARS)
    shares = [remote_shares(entry.result.run) for entry in shown if entry.result]
    sockets = sorted({socket for each in shares for socket in each})
    if not sockets:
        return None
    figure, axes = wide(0.9 + (0.2 + 0.08 * len(sockets)) * len(shown))
    height = 0.8 / len(sockets)
    for order, socket in enumerate(sockets):
        rows = [row for row, each in enumerate(shares) if socket in each]
        bars = axes.barh(
            [row - 0.4 + (order + 0.5) * height for row in rows],
            [shares[row][socket] for row in rows],
            height,
            color=FILLS[order],
            hatch=HATCHES[order],
            ec="k",
            lw=0.5,
            label=f"Socket {socket}",
        )
        axes.bar_label(bars, fmt="{:.0%}", fontsize=6, padding=2)
    axes.set_yticks(range(len(shown)), names(shown, 60), fontsize=7)
    axes.set(xlim=(0, 1.06), xlabel="Leaf entries that lie in another socket's memory")
    axes.invert_yaxis()
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside lower center", ncols=len(sockets))
    title = "Remote leaf reads"
    figure.suptitle(f"{title} ({engines(shown)})")
    return Chart(title, "A read counts as remote even if a cache holds its line." + note, figure)
