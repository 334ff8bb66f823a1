"""A server with a load generator that is left out of the counts."""

import pytest
from support import MIB, built_with_helpers, warned

from pccsim import api
from pccsim.commands import tables
from pccsim.results.run import Run
from pccsim.runs import compare
from pccsim.runs.resolve import resolve
from pccsim.support.errors import PccsimError

MARKED = ["program:region=markers"]
OFTEN = {"pcc.interval": "30k"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    return built_with_helpers("server", tmp_path_factory.mktemp("built"))


@pytest.fixture
def serve(run, server):
    def start(policy, words, settings=(), workload=MARKED, **choices):
        client = f"{server} {words}"
        return run(policy, [server], settings, client=client, workload=workload, **choices)

    return start


@pytest.mark.parametrize(
    "policy", ["pcc", *(pytest.param(p, marks=pytest.mark.long) for p in ("base", "ideal"))]
)
def test_what_the_client_does_changes_no_count(serve, policy):
    idle, busy = (serve(policy, f"2000 {thinking}", OFTEN) for thinking in (0, 1000))
    assert (busy["out"] / "client-stdout.txt").read_text() == "200000\n"
    assert (busy["config"]["machine"]["cores"], len(busy["cores"]), busy["stdout"]) == (2, 1, "")
    idle, busy = idle["metrics"], busy["metrics"]
    for name in ("instructions", "accesses", "footprint_bytes", "faults", "zeroed_bytes", "rounds"):
        assert busy[name] == pytest.approx(idle[name], rel=0.01), name
    assert busy["walks"] == pytest.approx(idle["walks"], rel=0.02, abs=100)
    assert busy["requests"] == 2000
    assert busy["footprint_bytes"] == pytest.approx(16 * MIB, abs=MIB)
    assert busy["peak_huge_bytes"] == (policy != "base") * 16 * MIB
    assert busy["failed_promotions"] <= idle["failed_promotions"] + 2


def test_the_tail_shows_faults_and_promotions(serve):
    base, pcc = (serve(policy, "2000 0", OFTEN)["metrics"] for policy in ("base", "pcc"))
    assert base["walks"] == pytest.approx(0.75 * 2000 * 100, rel=0.06)
    # Four requests in 2000 make 256 faults each.
    assert base["p99_request_instructions"] < 2 * base["median_request_instructions"] < 40_000
    assert 256 * 500 < base["longest_request_instructions"] < 256 * 4000
    assert pcc["longest_request_instructions"] > 8 * 2 * MIB // 64 * 2
    assert pcc["longest_request_instructions"] > 2 * base["longest_request_instructions"]


def test_a_comparison_has_the_servers_figures(serve, capsys):
    result = serve("base", "10 0")
    timed = {"requests_per_second": 50_000, "p99_request_cycles": 70_000}
    run = Run.model_validate(result | {"metrics": result["metrics"] | timed})
    tables.comparison(compare.rows([run]))
    assert capsys.readouterr().out.split("─\n")[1].splitlines()[0].split()[-2:] == [
        "50,000",
        "70,000",
    ]


@pytest.mark.parametrize("workload", [MARKED, ["program"]])
def test_a_client_may_stop_its_server(serve, workload):
    result = serve("thp", "100 0 shutdown", workload=workload)
    assert (result["out"] / "client-stdout.txt").read_text() == "10000\n"
    assert (result["finished"], result["metrics"]["requests"]) == (True, 100)


def test_a_client_needs_no_markers_and_can_be_run_again(serve):
    result = serve("base", "100 0 unmarked", {"machine.cores": 2}, workload=["program"])
    assert (len(result["cores"]), result["metrics"]["requests"]) == (2, 0)
    assert result["metrics"]["faults"] == pytest.approx(4096, abs=100)
    again = api.rerun(result["out"], result["out"].with_name("again"))
    assert again.metrics == result["metrics"]


def test_overlapping_requests_have_no_figures(serve):
    result = serve("base", "10 0 overlap")
    assert "did not come in pairs" in warned(result, "overlapping-requests")
    assert not [name for name in result["metrics"] if "request" in name]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("10 0 fail", "server exited with status 3; see .*/client-stderr.txt"),
        ("10 0 unmarked", "no m5ops work begin marker"),
    ],
)
def test_a_client_that_fails_fails_the_run(serve, words, message):
    with pytest.raises(PccsimError, match=message):
        serve("base", words)


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"settings": {"machine.sockets": 2, "machine.cores": 2}}, "needs one socket"),
        ({"settings": {"cpu": "o3", "machine.cores": 2}, "engine": "gem5"}, "timed only if"),
        ({"workload": ["program:skip=10"]}, "leave skip and measure out"),
        ({"client": "'"}, "--client ': no closing quotation"),
        ({"client": "./absent"}, "./absent is not an executable file"),
    ],
)
def test_refusals(choices, message):
    with pytest.raises(PccsimError, match=message):
        resolve(**{"command": ["true"], "client": "true"} | choices)


@pytest.mark.gem5
@pytest.mark.long
def test_sampled_latencies_agree_with_a_whole_run(serve):
    timed = {"cpu": "timing", "gem5.load": "qemu"}
    whole, sampled = (
        serve("base", "1000 100", timed | own, engine="gem5")["metrics"]
        for own in ({}, {"sample.enabled": True})
    )
    assert whole["requests"] == sampled["requests"] == 1000
    assert 0.7 < 1000 * whole["median_request_cycles"] / whole["cycles"] < 1
    for name in ("cycles", "requests_per_second", "median_request_cycles"):
        assert sampled[name] == pytest.approx(whole[name], rel=0.05), name
    assert whole["longest_request_cycles"] > 10 * whole["median_request_cycles"]
    assert sampled["longest_request_cycles"] > 10 * sampled["median_request_cycles"]
