"""What a capture refuses, and a script as small as can be."""

import sys
import textwrap

import numpy as np
import pytest
from onnx import helper
from support import bundles

from simreal_deploy import InputError
from simreal_deploy.capture.capture import capture
from simreal_deploy.capture.constants import constant_groups
from simreal_deploy.capture.gaps import fill_gaps
from simreal_deploy.capture.levers import Lever, by_name
from simreal_deploy.capture.script import Script
from simreal_deploy.importers.importer import import_policy
from simreal_deploy.importers.overrides import Overrides


def script(folder, text, timeout=60):
    (folder / "play.py").write_text(textwrap.dedent(text))
    return Script([sys.executable, str(folder / "play.py")], timeout=timeout)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("print('hello')", r"(?s)never called mujoco.mj_step.*\| hello"),
        ("import no_such_thing", r"(?s)failed with status 1.*No module named 'no_such_thing'"),
    ],
)
def test_a_script_that_plays_nothing_is_quoted(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        capture(script(tmp_path, text), tmp_path / "trace.npz")
    assert not (tmp_path / "trace.npz").exists()


def test_a_script_that_waits_is_ended(tmp_path):
    with pytest.raises(InputError, match=r"did not finish in 0\.2 s"):
        capture(script(tmp_path, "import time; time.sleep(60)", 0.2), tmp_path / "trace.npz")


def test_nothing_runs_if_the_trace_cannot_be_written(tmp_path):
    play = script(tmp_path, f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(InputError, match="exists already"):
        capture(play, tmp_path / "play.py")
    with pytest.raises(InputError, match="choose a folder that exists"):
        capture(play, tmp_path / "none/trace.npz")
    assert not (tmp_path / "ran").exists()


def test_a_missing_program_is_named(tmp_path):
    with pytest.raises(InputError, match=r"play\.py: cannot be started.*-- python SCRIPT"):
        capture(Script(["play.py"]), tmp_path / "trace.npz")


@pytest.mark.slow
def test_a_torque_set_once_a_tick_in_a_script_that_ends(tmp_path, arm):
    nodes = [helper.make_node("MatMul", ["obs", "weights"], ["actions"])]
    weights = {"weights": np.array([[0.1, 0.0], [0.05, -0.2], [1.0, 0.3], [-0.2, 1.0]])}
    network = tmp_path / "policy.onnx"
    bundles.write_graph(network, nodes, {"obs": 4}, {"actions": 2}, weights)
    text = f"""
        import time, mujoco, numpy as np, onnxruntime
        model = mujoco.MjModel.from_xml_path({str(arm.source.path)!r})
        model.opt.timestep = 0.002
        data = mujoco.MjData(model)
        session = onnxruntime.InferenceSession({str(network)!r})
        for tick in range(200):
            angle = 2 * np.pi * tick / 40
            obs = np.float32([[*data.qpos, np.sin(angle), np.cos(angle)]])
            target = 0.1 + 0.3 * session.run(None, {{"obs": obs}})[0][0]
            data.ctrl = 4 * (target - data.qpos) - 0.1 * data.qvel
            mujoco.mj_step(model, data, 5)
            time.sleep(100)
    """
    notes = capture(script(tmp_path, text), tmp_path / "trace.npz").assumptions
    assert notes == ["the robot's base is fixed, so no command was looked for"]
    overrides = Overrides(trace=tmp_path / "trace.npz")
    contract = import_policy(network, arm, tmp_path / "bundle", overrides).policy.contract
    assert [(joint.kp, joint.kd) for joint in contract.joints] == [(4, 0.1)] * 2
    assert (contract.rate, contract.action.groups[0].scale) == (100, 0.3)


def test_hidden_targets_follow_the_law_and_its_clip():
    actions, positions = np.random.default_rng(0).normal(size=(2, 200, 2))
    actions[30] = 0.3
    wanted = 0.2 + 0.5 * actions[:, ::-1].clip(-1, 1)
    seen = wanted.copy()
    seen[:30] = 0.2  # the script stands up first
    seen[40::9] = np.nan
    targets, notes = fill_gaps(seen, positions, actions, ["a", "b"])
    np.testing.assert_allclose(targets, wanted, atol=1e-9)
    assert "only from tick 30" in notes[0]
    assert "36 of 400 targets" in notes[1]


def stacked(*terms, per_frame):
    """Three ticks of history, oldest first."""
    slots = [[term[age : len(term) - 2 + age] for age in range(3)] for term in terms]
    return np.hstack(
        [each for row in (zip(*slots, strict=True) if per_frame else slots) for each in row]
    )


@pytest.mark.parametrize(
    ("per_frame", "first"),
    [(True, [(2, 2), (9, 1), (16, 0)]), (False, [(6, 2), (9, 1), (12, 0)])],
)
def test_a_constant_is_found_in_each_slot_of_a_history(per_frame, first):
    before, after = np.random.default_rng(0).normal(size=(2, 60, 2))
    groups = constant_groups(stacked(before, np.zeros((60, 3)), after, per_frame=per_frame))
    assert list(groups.values()) == [[(c + at, age) for c, age in first] for at in range(3)]


@pytest.mark.parametrize(
    "names",
    [
        ["cmd[0]", "cmd[1]", "cmd[2]"],
        ["cmd.vx", "cmd.vy", "cmd.dyaw"],
        ["x_vel_cmd", "y_vel_cmd", "yaw_vel_cmd"],
        ["lin_vel_x", "lin_vel_y", "ang_vel_z"],
    ],
)
def test_names_tell_the_axes(names):
    levers = [Lever(at, f"main:{name}") for at, name in enumerate(names)]
    assert by_name([Lever(9, "main:height_cmd"), *levers[::-1]]) == levers
