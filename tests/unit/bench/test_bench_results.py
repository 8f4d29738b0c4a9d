import xml.etree.ElementTree as ET

import pytest

from tests.bench import __main__ as bench
from tests.bench import publish
from tests.bench.measure import BenchError, Cost
from tests.bench.results import CLOUD_TOOLS, OURS, Results


def race(row, ours, *peers, restarts=None):
    results = Results()
    for seconds in ours:
        results.add(row, OURS, Cost(seconds, 0, 1, 0, restarts=restarts))
    for name, seconds in zip(("k3s-ansible", "PyratLabs"), peers, strict=False):
        results.add(row, name, Cost(seconds, 0.5, 1, 0))
    return results


def test_the_median_is_set_against_the_faster_peer():
    row = race("unchanged", [4, 30, 5], 70, 55).tables().splitlines()[-1]
    assert row == (
        "| Unchanged re-run | 5.0 s (4.0 to 30.0, 3 runs) | 70.0 s (1 run) | 55.0 s (1 run) | 11.0 "
        "| 6, no restart: met | 0.0 to 0.5 cores |"
    )


@pytest.mark.parametrize(
    ("results", "verdict"),
    [
        (race("install", [20], 59, 85), "missed"),
        (race("add-agent", [1], 60, 85, restarts=1), "missed"),
        (race("install", [20], 60), "not compared with both"),
        (race("install", [20]), "not compared with both"),
        (race("install", [], 60, 85), "not compared with both"),
    ],
)
def test_a_target_is_met_only_when_that_was_shown(results, verdict):
    assert f": {verdict} |" in results.tables()
    assert results.has_miss == (verdict == "missed")


@pytest.mark.parametrize(("seconds", "mebibytes", "is_missed"), [(12, 499, False), (12.1, 499, True), (5, 500, True)])
def test_growth_is_held_to_time_and_memory(seconds, mebibytes, is_missed):
    results = race("planning-100", [1])
    results.add("planning-1000", OURS, Cost(seconds, 0, 1, 0, mebibytes))
    assert results.has_miss == is_missed


@pytest.mark.parametrize(
    ("heat", "playbook", "end"),
    [(12, 50, "1.2 and 5.0 | 1 and 4: met"), (9, 50, "0.9 and 5.0 | 1 and 4: missed"), (12, 39, "1 and 4: missed")],
)
def test_on_openstack_each_peer_has_a_target_of_its_own(heat, playbook, end):
    results = Results()
    for name, seconds in zip(CLOUD_TOOLS, (10, heat, playbook), strict=True):
        results.add("openstack-create", name, Cost(seconds, 0, 42, 20))
    assert "| 10.0 s (1 run), 42 requests |" in results.tables()
    assert f"{end} |" in results.tables()
    assert results.has_miss == end.endswith("missed")


def test_results_are_read_back_and_other_files_refused(tmp_path):
    results, path = race("ready", [50, 52], 100), tmp_path / "results.json"
    results.save(path)
    assert Results.load(path) == results
    path.write_text('{"format": 2}')
    with pytest.raises(BenchError, match="its format is 2"):
        Results.load(path)


def test_bars_are_to_scale():
    _, *bars = ET.fromstring(publish.chart(race("ready", [10], 40, 20))).findall("{*}rect")
    assert [float(bar.get("width")) for bar in bars] == [130, 520, 260]


def test_the_page_shows_the_stored_results():
    results, text = Results.load(publish.PAGE.with_suffix(".json")), publish.PAGE.read_text()
    assert publish.page(text, results) == text


@pytest.mark.parametrize(
    ("words", "fragment"),
    [
        (["fastest"], "there is no row fastest"),
        (["--only", "PyratLabs"], "give the path of PyratLabs's checkout"),
        (["--pyratlabs", "/nowhere"], "/nowhere is not a checkout of PyratLabs"),
        (["--rounds", "0"], "1 or more"),
    ],
)
def test_a_bad_command_line_is_explained(words, fragment, capsys, monkeypatch):
    for _, variable, *_ in bench.PATHS:
        monkeypatch.delenv(variable, raising=False)
    with pytest.raises(SystemExit):
        bench.parse(words)
    assert fragment in capsys.readouterr().err


@pytest.mark.parametrize(("status", "later_rows"), [(0, ["azure"]), (1, ["azure"]), (130, []), (143, [])])
def test_later_rows_follow_a_failure_but_not_an_interrupt(status, later_rows, monkeypatch):
    started = []
    monkeypatch.delenv("SLIPWAY_LAB_DIR", raising=False)
    monkeypatch.setattr(bench.session, "run", lambda command: status)
    monkeypatch.setattr(bench, "_passes", lambda cloud: not started.append(cloud))
    assert bench.main(["install", "azure", "--only", OURS]) == status
    assert started == later_rows
