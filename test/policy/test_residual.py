"""A residual on the two-link arm. Unless a test says otherwise, the base acts 0.5 and -0.5."""

import json

import numpy as np
import pytest
from onnx import helper
from support.bundles import write_bundle, write_graph, write_linear
from typer.testing import CliRunner

from simreal_deploy import InputError, Policy, RobotState
from simreal_deploy.analysis.evaluation.simulated_robot import SimulatedRobot
from simreal_deploy.analysis.mistakes.diagnosis import diagnose
from simreal_deploy.cli.main import app
from simreal_deploy.policy.bundle import Bundle, checksum
from simreal_deploy.policy.network import Network
from simreal_deploy.policy.reference import save_reference
from simreal_deploy.recording.provenance import keep_bundle
from simreal_deploy.traces.trace import Trace
from simreal_deploy.traces.writer import TraceWriter

WARMTH = {"term": "joint_temperature", "offset": -20, "scale": 0.01}
EYE = np.eye(2)


def stacked(folder, arm, terms=(WARMTH,), weights=EYE, base=None, **residual):
    write_linear(folder / "residual.onnx", weights)
    residual = {"limit": 0.4, "observations": {"obs": {"terms": list(terms)}}} | residual
    return write_bundle(folder, arm, residual=residual, **({"bias": [0.5, -0.5]} | (base or {})))


def targets(policy, *temperatures):
    """Those of a tick at each pair of temperatures."""
    state = RobotState.zeros(policy.robot)
    rows = []
    for state.joint_temperature in temperatures:
        rows.append(policy.step(state).target_pos)
    return np.array(rows)


def test_its_output_is_added_within_its_limit(tmp_path, arm):
    policy = Policy.load(stacked(tmp_path / "b", arm), arm)
    found = targets(policy, (20, 20), (30, 40), (-90, 90))
    assert found == pytest.approx(np.array([[0.5, -0.5], [0.6, -0.3], [0.1, -0.1]]))
    assert policy.action == pytest.approx([0.1, -0.1])
    assert policy.residual.added == pytest.approx([-0.4, 0.4])
    assert policy.observation == pytest.approx([0, 0, -1.1, 0.7])
    assert "joint_temperature" in policy.needs


def test_a_joint_that_the_limits_leave_out_gets_none(tmp_path, arm):
    folder = stacked(tmp_path / "b", arm, limit={arm.joint_names[1]: 1.0}, scale=2)
    assert targets(Policy.load(folder, arm), (40, 40))[0] == pytest.approx([0.5, -0.1])


def test_the_bases_clip_bounds_the_sum(tmp_path, arm):
    action = {"clip": [-0.6, 0.6], "groups": [{"scale": 2}]}
    policy = Policy.load(stacked(tmp_path / "b", arm, base={"action": action}), arm)
    assert targets(policy, (50, 50))[0] == pytest.approx([1.2, -0.4])


def test_it_sees_the_bases_action_of_the_same_tick(tmp_path, arm):
    policy = Policy.load(stacked(tmp_path / "b", arm, ["base_action"], -0.5 * EYE), arm)
    assert targets(policy, (0, 0))[0] == pytest.approx([0.25, -0.25])


def test_it_sees_what_it_added_until_a_reset(tmp_path, arm):
    folder = stacked(tmp_path / "b", arm, [WARMTH, "last_residual"], np.vstack([EYE, EYE]))
    policy = Policy.load(folder, arm)
    for _ in range(2):
        assert targets(policy, *[(35, 20)] * 4)[:, 0] == pytest.approx([0.65, 0.8, 0.9, 0.9])
        policy.reset()


@pytest.mark.parametrize(("shown", "second"), [("sum", 0.9), ("base", 0.85)])
def test_last_action_is_with_the_residual_or_without(tmp_path, arm, shown, second):
    base = {"terms": ["last_action"], "weights": 0.5 * EYE}
    policy = Policy.load(stacked(tmp_path / "b", arm, base=base, last_action=shown), arm)
    assert targets(policy, (30, 20), (30, 20))[:, 0] == pytest.approx([0.6, second])


def test_it_corrects_each_tick_of_a_chunk(tmp_path, arm):
    action = {"chunk": {"length": 2}, "groups": [{}]}
    base = {"action": action, "weights": np.zeros((2, 4)), "bias": [1, 0, 2, 0]}
    policy = Policy.load(stacked(tmp_path / "b", arm, base=base), arm)
    assert targets(policy, (30, 20), (40, 20))[:, 0] == pytest.approx([1.1, 2.2])


def test_it_may_be_recurrent(tmp_path, arm):
    folder = stacked(tmp_path / "b", arm)
    nodes = [helper.make_node("Add", ["obs", "h"], [name]) for name in ("out", "next")]
    write_graph(folder / "mine.onnx", nodes, {"obs": 2, "h": 2}, {"out": 2, "next": 2})
    network = {"file": "mine.onnx", "state": {"h": "next"}}
    policy = Policy.load(stacked(folder, arm, network=network), arm)
    for _ in range(2):
        assert targets(policy, (30, 20), (30, 20))[:, 0] == pytest.approx([0.6, 0.7])
        policy.reset()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"weights": np.ones((2, 3))}, r"residual\.network: gives 3 values, but the base's"),
        ({"weights": np.ones((3, 2))}, r"residual\.observations\.obs: has 2 values"),
        ({"limit": -1}, r"residual\.limit: must be 0 or more"),
        ({"limit": [1, 1, 1]}, r"residual\.limit: has 3 values"),
        ({"limit": float("inf")}, r"residual\.limit"),
        ({"network": {"file": "gone.onnx"}}, r"sha256\.gone\.onnx: the file cannot be read"),
        ({"base": {"terms": ["base_action"]}}, r"move it to `residual\.observations`"),
    ],
)
def test_what_does_not_fit_is_refused(tmp_path, arm, changes, words):
    with pytest.raises(InputError, match=words):
        Policy.load(stacked(tmp_path / "b", arm, **changes), arm)


def test_another_network_fails_its_checksum(tmp_path, arm):
    folder = stacked(tmp_path / "b", arm)
    write_linear(folder / "residual.onnx", 2 * EYE)
    with pytest.raises(InputError, match=r"sha256\.residual\.onnx: does not match"):
        Policy.load(folder, arm)


def test_it_gets_reference_ticks_beside_the_bases(tmp_path, arm, monkeypatch):
    folder = write_bundle(tmp_path / "b", arm, bias=[0.5, -0.5])
    save_reference(Policy.load(folder, arm))
    before = (folder / "reference.npz").read_bytes()
    assert save_reference(Policy.load(stacked(folder, arm), arm))
    assert (folder / "reference.npz").read_bytes() == before

    keep_bundle(Bundle.load(folder), tmp_path / "recorded")
    advance = Network.advance

    def coarse(network):
        advance(network)
        network.action[...] = np.round(2 * network.action) / 2

    monkeypatch.setattr(Network, "advance", coarse)
    with pytest.raises(InputError, match=r"residual_reference\.npz: action: is off by"):
        Policy.load(tmp_path / "recorded", arm)


def test_a_trace_shows_a_mistake_in_its_terms(tmp_path, arm):
    policy = Policy.load(stacked(tmp_path / "b", arm), arm)
    state = RobotState.zeros(arm)
    writer = TraceWriter(arm.joint_names, 0.02, kp=[20, 20], kd=[1, 1])
    for row in np.random.default_rng(0).uniform(0, 1, (30, 4)):
        state.joint_pos = row[:2]
        state.joint_temperature = 20 + 30 * row[2:]
        target = policy.step(state).target_pos
        writer.add(
            **{name: getattr(state, name) for name in ("joint_pos", "joint_vel")},
            joint_temperature=state.joint_temperature,
            observation=policy.observation,
            action=policy.action,
            target_pos=target,
        )
    writer.save(tmp_path / "trace.npz")
    trace = Trace.read(tmp_path / "trace.npz", arm)
    assert [finding.level for finding in diagnose(policy, trace)] == ["ok"]
    wrong = Policy.load(stacked(tmp_path / "c", arm, [WARMTH | {"scale": 0.02}]), arm)
    (finding,) = diagnose(wrong, trace)
    assert (finding.kind, "joint_temperature" in finding.text) == ("scale", True)


def test_each_simulation_of_a_batch_has_its_own(tmp_path, arm):
    folder = stacked(tmp_path / "b", arm, [WARMTH, "last_residual"], np.vstack([EYE, EYE / 2]))
    world = {"format": 1, "joints": {".*": {"temperature": {"uniform": [20, 40]}}}}
    batch = SimulatedRobot(folder, arm.path, world).evaluate(3, 0.3, settled=True).episodes
    alone = SimulatedRobot(folder, arm.path, world, episode=2).run(0.3)
    assert batch[2].peak_torque == alone.peak_torque != batch[1].peak_torque


def test_a_world_without_temperatures_is_refused(tmp_path, arm):
    with pytest.raises(InputError, match=r"reads joint_temperature.*--world.*`warm`"):
        SimulatedRobot(stacked(tmp_path / "b", arm), arm.path)


def test_check_rehearses_it_with_warm_motors(tmp_path, arm):
    words = ["check", stacked(tmp_path / "b", arm), "--robot", arm.path, "--duration", 0.2]
    result = CliRunner().invoke(app, [*map(str, words), "--json"])
    assert result.exit_code == 0, result.output
    levels = {each["kind"]: each["level"] for each in json.loads(result.stdout)["findings"]}
    assert levels["rehearsal"] == "ok"
    assert "`warm`" in result.output


def test_a_new_file_is_refused_with_the_checksum_to_write(tmp_path, arm):
    folder = stacked(tmp_path / "b", arm)
    known = {"policy.onnx": checksum(folder / "policy.onnx")}
    words = rf"sha256\.residual\.onnx: is missing; .*: {checksum(folder / 'residual.onnx')}"
    with pytest.raises(InputError, match=words):
        Policy.load(stacked(folder, arm, base={"sha256": known}), arm)
