import json
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

SHOVED = "--world shoves.yaml --episodes 32 --duration 0.6"


def test_json_is_alone_on_stdout_and_progress_is_on_stderr(simreal):
    status, out, err = simreal("--json --command 0.2,0,0")
    result = json.loads(out)
    assert status == 0
    assert [episode["fell"] for episode in result["episodes"]] == [False, False]
    assert result["episodes"][0]["mean_velocity"] == pytest.approx([0, 0, 0], abs=0.01)
    assert result["summary"]["survival"] == 1
    assert "evaluating: 100%" in err


def test_the_table_says_what_was_assumed_and_that_nothing_varied(simreal):
    _, out, _ = simreal()
    assert "assumed: commands are drawn from the bundle's ranges: vx 0.1 to 0.3" in out
    assert "2 of 2 survived: 100.0% (95% confidence: 34.2% to 100.0%)" in out
    assert "the episodes are all alike" in out


@pytest.mark.slow
def test_results_do_not_depend_on_the_number_of_workers(simreal):
    flags = f"{SHOVED} --json --min-survival 0.1 --vary delay=0.004,strength=0.98"
    one, two = (simreal(f"{flags} --workers {count}")[1] for count in (1, 2))
    assert one == two
    assert json.loads(one)["ranking"][0]["parameter"] == "push_speed"
    assert len(json.loads(one)["envelope"]["limits"]) == 2


def test_a_missed_threshold_exits_1_and_shows_in_junit_and_on_the_page(simreal):
    shutil.copytree("stand", "<b>&[red]$x$")
    flags = f"{SHOVED} --workers 1 --min-survival 0.99 --max-power 1000"
    status, out, _ = simreal(f"{flags} --junit out/j.xml --html p.html", "<b>&[red]$x$")
    cases = list(ElementTree.parse("out/j.xml").iter("testcase"))
    assert status == 1
    assert "FAILED: survival is" in out
    assert "push_speed" in out
    assert "kp_scale" not in out
    assert [(case.get("name"), len(case)) for case in cases] == [
        ("min_survival", 1),
        ("max_power", 0),
    ]
    assert cases[0].get("classname") == "<b>&[red]$x$"
    page = Path("p.html").read_text()
    assert "Evaluation of &lt;b&gt;&amp;[red]$x$" in page
    assert "<b>" not in page
    assert "<figcaption>push_speed</figcaption>" in page


def test_any_gate_fails_when_episodes_fall_unless_it_allows_them(simreal):
    flags = f"{SHOVED} --workers 1 --max-power 1000"
    status, out, _ = simreal(flags)
    assert status == 1
    assert "it must be at least 100.0%" in out
    assert simreal(f"{flags} --min-survival 0.1")[0] == 0


def test_a_cause_of_few_failures_is_searched_for_and_no_other_is_named(simreal):
    world = Path("shoves.yaml")
    world.write_text(world.read_text().replace("- 5", "- 1.1"))
    flags = "--world shoves.yaml --episodes 16 --duration 0.6 --workers 1 --json"
    plain = json.loads(simreal(f"{flags} --no-search")[1])
    assert 0 < plain["summary"]["causes"]["fall"] <= 2
    assert (plain["ranking"], plain["search"]) == ([], None)
    searched = json.loads(simreal(flags)[1])
    assert [each["parameter"] for each in searched["ranking"]] == ["push_speed"]
    assert searched["search"]["at_ends"]
    assert searched["episodes"] == plain["episodes"]


@pytest.mark.slow
def test_an_envelope_is_in_plain_words(simreal):
    status, out, _ = simreal("--vary delay=0.008 --min-survival 1 --html p.html")
    assert status == 0
    assert "holds up to 8 ms of delay, the most tried" in out
    assert "<figcaption>holds up to 8 ms" in Path("p.html").read_text()


def test_there_is_a_report_when_none_survives(simreal):
    Path("deaf.yaml").write_text("format: 1\nstate_loss: 1\n")
    status, out, _ = simreal("--world deaf.yaml --html p.html --envelope")
    assert status == 0
    assert "2 ended by stale_state, such as episode 0" in out
    page = Path("p.html").read_text()
    assert "0 of 2 survived" in page
    assert page.count("<td>run</td>") == page.count("<td>stale_state</td>") == 2


def test_episodes_that_fail_to_stand_are_alike_only_if_their_draws_are(simreal):
    Path("deaf.yaml").write_text("format: 1\nstate_loss: 1\nground_friction: {uniform: [1, 2]}\n")
    out = simreal("--world deaf.yaml", held=False)[1]
    assert "while standing up" in out
    assert "all alike" not in out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--episodes 0", "episodes: must be 1 or more"),
        ("--duration nan", "duration: must be a number"),
        ("--seed -1", "seed: must be 0 or more"),
        ("--workers 0", "--workers: must be 1 or more"),
        ("--workers 2 --scheduler tcp://127.0.0.1:1", "with --scheduler, leave it out"),
        ("--command 1,2", "give the numbers vx,vy,wz"),
        ("--command _,2", "give the numbers vx,vy,wz"),
        ("--command ,", "give the numbers vx,vy,wz"),
        ("--world nowhere", "nowhere: no such world"),
        ("--end-effector trunk", "--end-effector: is for a policy with a pose command"),
        ("--min-survival 95", "--min-survival: is 95; give a fraction from 0 to 1"),
        ("--max-power nan", "--max-power: is nan"),
        ("--max-temperature 60", "add joints.copper_loss"),
        ("--max-goal-error 0.1", "needs a pose command"),
        ("--junit j.xml", "add a threshold"),
        ("--html shoves.yaml", "shoves.yaml: exists already"),
        ("--html a --junit a --min-survival 1", "give each its own"),
    ],
)
def test_bad_input_gets_one_line_before_anything_runs(simreal, flags, message):
    status, out, err = simreal(flags)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_without_dask_the_extra_is_named(simreal, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    status, _, err = simreal("--scheduler tcp://127.0.0.1:1")
    assert status == 2
    assert "simreal_deploy[dask]" in err
