"""From QEMU to gem5: whole guests, and windows."""

import json
import random
import shutil
from dataclasses import replace

import pytest
from support import MIB, events

from pccsim.engines import checkpoints, diagnose, snapshots
from pccsim.engines.gem5 import Gem5Engine
from pccsim.features import Setup
from pccsim.guest.report import Reading, Status
from pccsim.inputs.attachments import Attachments
from pccsim.runs import runner
from pccsim.runs.resolve import resolve
from pccsim.sampling import points, simpoint
from pccsim.sampling.survey import Survey
from pccsim.support import claims
from pccsim.support.errors import PccsimError

GUPS = "gups:size=16MiB,updates=100k"
QUICK = {"pcc.interval": 30_000, "os.budget": "4MiB"}
SAMPLED = {"cpu": "timing", "sample.enabled": True, "sample.windows": 10, "sample.window": 5000}
REWRITER = """
#include <fcntl.h>
#include <unistd.h>
int main(void) {
    char byte;
    int file = open("f", O_CREAT | O_RDWR, 0644);
    for (volatile int i = 0; i < 40000; i++)
        if (i % 20000 == 0 && pwrite(file, "a", 1, 0) + pread(file, &byte, 1, 0) != 2)
            return 1;
}
"""


def clock_plan(cores, out):
    """A program that watches its clocks, while its regions are promoted one a round."""
    settings = {
        "machine.memory": "256MiB",
        "machine.cores": cores,
        "machine.sockets": -(-cores // 2),
    }
    config = resolve(
        engine="gem5",
        workload=["program:region=markers"],
        command=["pccsim:clock", str(6 * MIB), str(24_000 // cores), str(cores)],
        machine="haswell-scaled",
        settings={**settings, "pcc.interval": 40_000 // cores, "os.regions_to_promote": 1},
    )
    return runner.make_plan(Gem5Engine(), Setup(config), out)[0]


def hand_off_at_random(cores, count, folder):
    dice, engine, plan = random.Random(cores), Gem5Engine(), clock_plan(cores, folder)
    wanted = [
        ("policy_instructions", dice.randrange(200_000, 4_000_000)) for _ in range(count // 2)
    ]
    wanted += [("instructions", dice.randrange(600_000)) for _ in range(count - len(wanted))]
    source, taken = snapshots.take(plan, wanted, folder)
    assert len(taken) == count
    promoted = [
        event["address"] for event in Reading(source, "end").events() if event["event"] == "promote"
    ]
    for number, snapshot in enumerate(taken):
        out = claims.claim(folder / str(number))
        outcome = engine.resume(plan, engine.parked(plan, out), snapshot, out)
        diagnose.check(plan.config, outcome, out)
        assert (out / "guest/out/stdout.0").read_text().count("answer: right") == 1
        end = Reading(out, "end")
        ours = [event["address"] for event in end.events() if event["event"] == "promote"]
        times = [int(event["time_ns"]) for event in end.events()]
        assert times == sorted(times)
        # A promotion takes over a million instructions, so at least these came before.
        before = snapshot.counts["policy_instructions"] // 1_600_000
        assert ours[:before] == promoted[:before]
        assert sorted(ours) == sorted(promoted)
        assert sum(n for _, _, n in end.huge_mappings(Status.read(out).pids[0])) == 6 * MIB


@pytest.mark.gem5
def test_a_guest_goes_on_in_gem5(tmp_path):
    hand_off_at_random(1, 2, tmp_path)


@pytest.mark.gem5
@pytest.mark.long
@pytest.mark.parametrize("cores", [1, 4])
def test_hand_offs_at_50_points(tmp_path, cores):
    hand_off_at_random(cores, 25, tmp_path)


@pytest.mark.gem5
def test_loading_on_qemu_changes_no_count(run):
    ours, theirs = (
        run("pcc", GUPS, {**QUICK, "gem5.load": load}, engine="gem5") for load in ("qemu", "gem5")
    )
    for name in ("instructions", "walks", "promotions", "huge_bytes"):
        assert ours["metrics"][name] == pytest.approx(theirs["metrics"][name], rel=0.005), name
    assert len(events(ours, "promote")) == 2


@pytest.mark.gem5
def test_a_damaged_or_foreign_snapshot_is_refused(tmp_path):
    engine, plan = Gem5Engine(), clock_plan(1, tmp_path)
    parked, good = engine.parked(plan, tmp_path), snapshots.loaded(plan, tmp_path)

    def flip(path):
        data = bytearray(path.read_bytes())
        data[len(data) // 2] ^= 1
        path.write_bytes(data)

    def flip_all(path):
        path.write_bytes(path.read_bytes().translate(bytes(n ^ 1 for n in range(256))))

    def of_four_cores(path):
        path.write_text(
            json.dumps({"identity": {**json.loads(path.read_text())["identity"], "cores": 4}})
        )

    cases = [
        ("0", flip, "its checksum is wrong"),
        ("pages*", flip_all, "one of its pages has changed"),
        ("pccsim.json", of_four_cores, "snapshot was taken with cores 4, and this run has 1"),
    ]
    for number, (name, damage, message) in enumerate(cases):
        copy = shutil.copytree(good.folder, tmp_path / f"copy-{number}", symlinks=True)
        for path in (copy / "snapshots").glob(name):
            damage(path)
        with pytest.raises(PccsimError, match=message):
            engine.resume(
                plan, parked, replace(good, folder=copy), claims.claim(tmp_path / str(number))
            )


@pytest.mark.gem5
def test_windows_estimate_a_whole_run(run):
    settings = {"cpu": "timing", "gem5.load": "qemu"}
    whole = run("base", "gups:size=16MiB,updates=50k", settings, engine="gem5")["metrics"]
    sampled = run("base", "gups:size=16MiB,updates=50k", SAMPLED, engine="gem5")
    assert sampled["sampling"]["method"] == "handoff"
    assert sampled["metrics"]["cycles"] == pytest.approx(whole["cycles"], rel=0.05)
    assert (sampled["out"] / "stats.txt").read_text().count("Begin Simulation") >= 10


@pytest.mark.gem5
def test_o3_times_the_windows_of_a_policy(run):
    sampled = run("pcc", GUPS, {**QUICK, **SAMPLED, "cpu": "o3"}, engine="gem5")
    placed = sampled["sampling"]["windows_by_work"]
    assert sum(count for work, count in placed.items() if work.startswith(("policy", "scan"))) >= 4
    # Copying 2MB takes at least a cycle for each of its 32,768 cache lines.
    assert sampled["metrics"]["policy_cycles"] > sampled["metrics"]["promotions"] * 32768 > 0


def test_policies_share_the_pages_of_their_snapshots(tmp_path):
    def added(policy):
        config = resolve(policy=policy, graph="kron:15", settings={"seed": 7})
        plan = runner.make_plan(runner.engine_for(config), Setup(config), tmp_path)[0]
        folder, _ = snapshots.take(plan, [("instructions", 1000)], tmp_path)
        own = max(folder.glob("snapshots/pages.*"), key=lambda file: int(file.suffix[1:]))
        return own.stat().st_size

    added("base")
    # The graph alone takes 7MiB, and the kernel more.
    assert added("pcc") < 4 * MIB


@pytest.mark.gem5
@pytest.mark.long
def test_windows_are_added_only_until_the_precision_is_reached(run):
    """The work is steady. Ten windows can miss a whole program's exec, and so seem too precise."""
    gups = "gups:size=16MiB,updates=150k"
    loose, tight = (
        run("base", gups, {**SAMPLED, "sample.precision": share}, engine="gem5")
        for share in ("90%", "0.01%")
    )
    assert (loose["sampling"]["windows"], tight["sampling"]["windows"]) == (10, 40)
    assert set(loose["sampling"]["starts"][0]) < set(tight["sampling"]["starts"][0])
    assert tight["sampling"]["cycles_ci95"] < loose["sampling"]["cycles_ci95"]
    kinds = [[warning["kind"] for warning in each["warnings"]] for each in (loose, tight)]
    assert kinds == [[], ["sampling-precision"]]


@pytest.mark.parametrize(
    ("given", "precision"),
    [({}, "2%"), ({"sample.windows": 12}, None), ({"sample.precision": "none"}, None)],
)
def test_windows_are_added_unless_their_number_was_chosen(given, precision):
    settings = {"cpu": "o3", "sample.enabled": True, "sample.method": "handoff", **given}
    assert resolve(engine="gem5", settings=settings).sample.precision == precision


def test_taking_snapshots_changes_no_count(tmp_path):
    config = resolve(workload=[GUPS], settings={**QUICK, "machine.cores": 2, "os.cpu_bind": 0})
    plan = runner.make_plan(runner.engine_for(config), Setup(config), tmp_path)[0]
    few, many = (
        checkpoints.read_outcome(snapshots.take(plan, wanted, tmp_path)[0]).measured.cores[0]
        for wanted in ([("instructions", 1)], [("instructions", n * 30_000) for n in range(1, 50)])
    )
    assert many.instructions == few.instructions
    assert many.kernel_instructions == pytest.approx(few.kernel_instructions, rel=0.1)


@pytest.mark.gem5
def test_walks_that_no_window_met_have_no_cost(run):
    sampled = run("ideal", "gups:size=4MiB,updates=500k", SAMPLED, engine="gem5")
    assert sampled["sampling"]["window_walks"] == 0 < sampled["metrics"]["walks"]
    assert "walk_cycles" not in sampled["metrics"]


@pytest.mark.gem5
@pytest.mark.long
def test_windows_estimate_each_process(run):
    pair = "gups:size=16MiB,updates=150k,cores=0 stream:size=4MiB,passes=1,cores=1"
    whole, sampled = (
        run("base", pair, {"machine.cores": 2, **settings}, engine="gem5")["processes"]
        for settings in ({"cpu": "timing", "gem5.load": "qemu"}, {**SAMPLED, "sample.windows": 20})
    )
    for exact, estimated in zip(whole, sampled, strict=True):
        assert estimated["user_cycles"] == pytest.approx(exact["user_cycles"], rel=0.1)


@pytest.mark.gem5
def test_a_failed_window_fails_the_estimate(run):
    broken = {**SAMPLED, "gem5.params": "system.nonesuch = 1"}
    with pytest.raises(PccsimError, match=r"the window at user instruction \d+ failed"):
        run("base", "gups:size=16MiB,updates=50k", broken, engine="gem5")


@pytest.mark.gem5
def test_a_hand_off_refuses_hardware_that_qemu_would_not_see(run):
    smaller = {"gem5.params": "system.socket[:].core[:].walker.tlbs[5].entries = 64"}
    with pytest.raises(PccsimError, match=r"would not see `system.*entries = 64` in gem5.params"):
        run("base", GUPS, {**SAMPLED, "sample.method": "handoff", **smaller}, engine="gem5")


@pytest.mark.gem5
def test_a_region_too_short_to_hand_off_is_sampled_on_gem5(run):
    small = {"cpu": "timing", "sample.enabled": True, "sample.window": 50_000, "sample.warmup": 1}
    with pytest.raises(PccsimError, match="too few for windows of 50000"):
        run(
            "base",
            "gups:size=16MiB,updates=20k",
            {**small, "sample.method": "handoff"},
            engine="gem5",
        )
    # gem5's own sampler then has its say.
    with pytest.raises(PccsimError, match=r"held \d windows"):
        run("base", "gups:size=16MiB,updates=20k", small, engine="gem5")


@pytest.mark.gem5
def test_a_result_says_why_it_was_not_handed_off(run, build):
    program = build(REWRITER, "-O2", "-static")
    settings = {**SAMPLED, "sample.method": "handoff", "sample.fall_back": True}
    settings["sample.period"] = 15_000
    result = run("base", [program], settings, engine="gem5", attachments=Attachments(outputs=["f"]))
    assert result["sampling"]["method"] == "gem5"
    (warning,) = [each for each in result["warnings"] if each["kind"] == "sampling-method"]
    assert "changed what it had read" in warning["message"]


def strata(tmp_path, length, settings, vectors=""):
    (tmp_path / "vectors").write_text(vectors)
    config = resolve(engine="gem5", settings={**SAMPLED, "sample.method": "handoff", **settings})
    return points.user_strata(config, Survey(length, 0, tmp_path / "vectors"))


def test_each_period_holds_one_window(tmp_path):
    surveyed, beyond, further, *_ = strata(tmp_path, 10**7, {})
    # A run may be longer than its survey.
    assert [start // 10**6 for start in surveyed.starts + beyond.starts] == list(range(20))
    assert (further.share, [start // 4_000_000 for start in further.starts]) == (2, [*range(5, 10)])
    with pytest.raises(PccsimError, match="too few for windows"):
        strata(tmp_path, 20_000, {})


def test_phases_get_windows_by_their_share(tmp_path):
    vectors = "".join(f"{n * 10**6} {'9 1' if n % 4 else '1 9'}\n" for n in range(40))
    found = strata(tmp_path, 40 * 10**6, {"sample.select": "bbv", "sample.windows": 20}, vectors)
    rare, common = sorted(found, key=lambda stratum: stratum.share)
    assert (rare.share, len(rare.starts), common.share, len(common.starts)) == (0.25, 5, 0.75, 15)
    assert all(start // 10**6 % 4 == 0 for start in rare.starts)


def test_simpoint_files(tmp_path):
    files = {"sample.simpoints": tmp_path / "s", "sample.weights": tmp_path / "w"}
    (tmp_path / "s").write_text("7 0\r\n2 1\r\n")
    (tmp_path / "w").write_text("0.2 1\n0.8 0\n")
    found = strata(tmp_path, 10**7, {**files, "sample.interval": "1M"})
    assert [(s.share, {start // 10**6 for start in s.starts}) for s in found] == [
        (0.2, {2}),
        (0.8, {7}),
    ]
    with pytest.raises(PccsimError, match="interval 7 lies past"):
        strata(tmp_path, 10**7, {**files, "sample.interval": "2M"})
    for text, message in (("0.2 1\n0.2 0", "sum to 0.400"), ("1 0", "the same"), ("x 0", "line 1")):
        (tmp_path / "w").write_text(text)
        with pytest.raises(PccsimError, match=message):
            simpoint.read(*files.values())
