"""Replays of runs through the real nodes, in real time unless a test says otherwise."""

import re
import shutil

import numpy as np
import pytest
import yaml
from onnx import helper
from support import needs, robots
from support.bundles import write_bundle, write_graph
from support.stack import simreal
from typer.testing import CliRunner

from simreal_deploy import InputError
from simreal_deploy.analysis.replay.replay import Replay
from simreal_deploy.cli.main import app
from simreal_deploy.recording.reading.bag import Bag

needs.module("rclpy")

RATE = 20  # Hz, so that a busy machine has a quarter of a second for each answer
RANDOM = np.random.default_rng(0)


def recurrent(folder, arm):
    nodes = [
        helper.make_node("Concat", ["obs", "h_in"], ["both"], axis=1),
        helper.make_node("MatMul", ["both", "inner"], ["sum"]),
        helper.make_node("Tanh", ["sum"], ["h_out"]),
        helper.make_node("MatMul", ["h_out", "outer"], ["actions"]),
    ]
    weights = {"inner": RANDOM.normal(size=(5, 3)), "outer": 0.2 * RANDOM.normal(size=(3, 2))}
    sizes = {"obs": 2, "h_in": 3}, {"actions": 2, "h_out": 3}
    write_graph(folder / "policy.onnx", nodes, *sizes, weights)
    network = {"output": "actions", "state": {"h_in": "h_out"}}
    return write_bundle(folder, arm, rate=RATE, network=network)


def history(folder, arm):
    terms = ["joint_pos", {"term": "joint_vel", "scale": 0.05}, "last_action"]
    observations = {"obs": {"terms": terms, "history": {"length": 3}}}
    weights = 0.1 * RANDOM.normal(size=(18, 2))
    return write_bundle(
        folder, arm, weights=weights, bias=0.3, observations=observations, rate=RATE
    )


def chunked(folder, arm, terms=("joint_pos",), inputs=2, **contract):
    """Its `delay` is far from the time that an inference really takes."""
    action = {"chunk": {"length": 10, "background": True, "delay": 6}, "groups": [{}]}
    weights = 0.2 * RANDOM.normal(size=(inputs, 20))
    bias = np.linspace(0, 0.3, 20)
    return write_bundle(
        folder, arm, list(terms), weights, bias=bias, action=action, rate=RATE, **contract
    )


def record(folder, make, *words):
    arm = robots.write_robot(
        folder / "arm", robots.ARM, guard={"stand_time": 0.2, "stop_time": 0.1}
    )
    words = ("--robot", arm.path, "--start", "--duration", 1.5, "--record", folder / "bag", *words)
    run = simreal("run", "--policy", make(folder / "bundle", arm), *words)
    assert run.returncode == 0, run.stderr
    return folder / "bag"


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    return record(tmp_path_factory.mktemp("history"), history)


def replayed(bag, *options):
    return [
        f"{each.level} {each.kind}: {each.text}" for each in Replay(Bag.open(bag), *options).run()
    ]


def edited(bag, folder, edit):
    shutil.copytree(bag / "bundle", folder)
    content = yaml.safe_load((folder / "policy.yaml").read_text())
    edit(content)
    (folder / "policy.yaml").write_text(yaml.safe_dump(content))
    return str(folder)


def replay(*words):
    return CliRunner().invoke(app, ["replay", *map(str, words)], catch_exceptions=False)


def assert_exact(bag):
    run = replay(bag)
    assert run.exit_code == 0, run.output
    assert int(run.stdout.split()[3]) >= 25
    assert run.stdout.endswith("commands are the same, bit for bit\npassed\n")


@pytest.mark.slow
@pytest.mark.realtime
def test_a_history_policy_is_exact(bag):
    assert_exact(bag)


@pytest.mark.slow
@pytest.mark.realtime
@pytest.mark.parametrize("make", [recurrent, chunked])
def test_so_are_the_others(tmp_path, make):
    assert_exact(record(tmp_path, make))


@pytest.mark.slow
@pytest.mark.realtime
def test_another_scale_is_named_by_term_and_joint(bag, tmp_path):
    def edit(content):
        content["observations"]["obs"]["terms"][1]["scale"] = [0.05, 0.1]

    run = replay(bag, "--policy", edited(bag, tmp_path / "b", edit))
    assert run.exit_code == 1
    first, second, _ = run.stdout.split("\n", 2)
    assert re.search(r"first at tick 0 of episode 1 \([\d.]+ s\), term joint_vel: elbow", first)
    assert "shoulder" not in first
    assert "command: first at tick" in second


@pytest.mark.slow
@pytest.mark.realtime
def test_another_gain_shows_in_the_command_alone(bag, tmp_path):
    other = edited(bag, tmp_path / "b", lambda content: content["joints"][1].update(kp=25))
    first, summary = replayed(bag, other)
    assert first.endswith("kp: elbow is 25, recorded 20 (+5)")
    assert summary.startswith("failure replay")


@pytest.mark.slow
@pytest.mark.realtime
def test_terms_in_another_order_are_said_to_be(bag, tmp_path):
    other = edited(bag, tmp_path / "b", lambda c: c["observations"]["obs"]["terms"].reverse())
    assert (
        "value 0 is last_action shoulder of 2 ticks ago, recorded joint_pos"
        in replayed(bag, other)[0]
    )


@pytest.mark.slow
@pytest.mark.realtime
def test_a_bundle_that_reads_what_was_not_recorded_is_refused(bag, tmp_path):
    other = edited(bag, tmp_path / "b", lambda content: content.update(command={"kind": "twist"}))
    with pytest.raises(InputError, match=r"reads command \(3 values\), which the recording lacks"):
        replayed(bag, other)


@pytest.mark.slow
@pytest.mark.realtime
def test_chunks_are_exact_in_lockstep_too_and_a_narrower_command_range_differs(tmp_path):
    def steered(folder, arm):
        command = {"kind": "twist", "ranges": {"vx": [-1, 1]}}
        return chunked(folder, arm, ("joint_pos", "command"), 5, command=command)

    bag = record(tmp_path, steered, "--lockstep", "--command", "0.5,0,0", "--first-run", 0.8)
    assert_exact(bag)
    assert replayed(bag, str(bag / "bundle"))[0].startswith("ok")
    other = edited(bag, tmp_path / "b", lambda c: c["command"]["ranges"].update(vx=[-0.2, 0.2]))
    assert "term command: vx is 0.16, recorded 0.2" in replayed(bag, other)[0]  # on the ramp


@pytest.mark.slow
@pytest.mark.realtime
def test_a_cut_recording_replays_as_far_as_it_goes(bag, tmp_path):
    cut = shutil.copytree(bag, tmp_path / "bag")
    (cut / "metadata.yaml").unlink()
    file = next(cut.glob("*.mcap"))
    file.write_bytes(file.read_bytes()[: int(0.7 * file.stat().st_size)])
    found = replayed(cut)
    assert found[0].startswith("warning recording")
    assert found[-1].startswith("ok replay")


@pytest.mark.slow
@pytest.mark.realtime
def test_a_lost_tick_is_no_pass(bag, monkeypatch):
    whole = Bag.messages

    def lossy(self, *options):
        seen = 0
        for each in whole(self, *options):
            seen += each[0] == "/policy/input"
            if (each[0], seen) != ("/policy/input", 10):
                yield each

    monkeypatch.setattr(Bag, "messages", lossy)
    assert "follow a lost one" in replayed(bag)[0]
    assert replayed(bag)[0].startswith("failure")
