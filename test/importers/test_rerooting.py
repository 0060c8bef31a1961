import copy
from pathlib import Path

import numpy as np
import pytest
from support.bundles import write_linear
from support.exports import ENV, action, term

from simreal_deploy import RobotState
from simreal_deploy.common.errors import InputError
from simreal_deploy.importers.draft import Draft
from simreal_deploy.importers.importer import import_policy
from simreal_deploy.importers.joint_order import isaac_lab_order
from simreal_deploy.importers.rerooting import flip
from simreal_deploy.traces.writer import TraceWriter


def test_the_order_is_breadth_first_from_the_root(biped):
    assert isaac_lab_order(biped, None, "left_shin") == [
        *("left_knee", "left_hip"),
        *("right_hip", "wrist"),
        "right_knee",
    ]


@pytest.fixture
def task(run):
    env = copy.deepcopy(ENV)
    env["scene"]["robot"]["init_state"]["joint_pos"] = {"left": 0.3, "tail": 0.1}
    env["observations"]["policy"] = {
        "q": term("joint_pos_rel", clip=[-0.1, 0.4], scale=2.0),
        "raw": term("joint_pos", modifiers=[{"func": "isaaclab.x:bias", "params": {"value": 1}}]),
        "dq": term("joint_vel", {"asset_cfg": {"joint_names": ["left", "tail"]}}),
        "last": term("last_action"),
    }
    legs = action(
        scale=0.5, offset={"left": 0.2}, use_default_offset=False, clip={"left": [0, 0.6]}
    )
    env["actions"] = {"legs": legs}
    run.yaml("params/env.yaml", env)
    write_linear(run.path("policy.onnx"), np.random.default_rng(0).normal(size=(11, 3)))
    return run


def test_a_flipped_policy_is_the_mirror_image_of_the_plain_one(task, tmp_path):
    plain = import_policy(task.folder, task.robot, tmp_path / "plain").policy
    flipped = task.bring(flip=["l.*"])
    signs = np.array([-1, 1, 1])
    assert (flipped.stand_command.target_pos == [-0.3, 0, 0.1]).all()
    state = RobotState.zeros(task.robot)
    for pos, vel in np.random.default_rng(1).normal(0.2, 0.5, (30, 2, 3)):
        state.joint_pos, state.joint_vel = pos, vel
        wanted = plain.step(state, ()).target_pos
        state.joint_pos, state.joint_vel = signs * pos, signs * vel
        assert flipped.step(state, ()).target_pos == pytest.approx(signs * wanted)
        assert flipped.observation == pytest.approx(plain.observation)


def test_a_held_joint_is_flipped_too(walker):
    held = [{"name": "tail", "default": 0.2}]
    draft = Draft(source="", origin=Path(), network=None, held_joints=held, action={"groups": []})
    flip(draft, walker, ["tail"])
    assert draft.held_joints == [{"name": "tail", "default": -0.2}]


@pytest.mark.parametrize("flipped", [None, ["left"]])
def test_a_root_without_its_flip_is_a_guess(task, flipped):
    policy = task.bring(root="tail_leg", flip=flipped)
    assert policy.contract.root == "tail_leg"
    assert [joint.name for joint in policy.contract.joints] == ["tail", "left", "right"]
    assert "tail have the robot's signs" in policy.contract.guessed
    assert "from the robot's IMU, through tail" in task.assumed


@pytest.mark.parametrize(
    ("flags", "text"),
    [({"root": "chest"}, "--root: unknown body 'chest'"), ({"flip": ["hip"]}, "--flip: unknown")],
)
def test_unknown_names_are_refused(task, flags, text):
    with pytest.raises(InputError, match=text):
        task.bring(**flags)


@pytest.mark.parametrize("logged_sign", [1, -1], ids=["in training", "on the robot"])
def test_a_trace_is_flipped_once_whichever_signs_it_has(run, logged_sign):
    weights = np.random.default_rng(0).normal(size=(3, 3))
    write_linear(run.path("policy.onnx"), weights)
    signs = np.array([logged_sign, 1, 1])
    trace = TraceWriter(run.robot.joint_names, 0.02, 20, 1)
    for pos, vel in np.random.default_rng(1).normal(0, 0.3, (60, 2, 3)):
        seen = pos - [0.2, 0, 0]
        targets = [0.2, 0, 0] + 0.5 * seen @ weights
        trace.add(
            joint_pos=signs * pos,
            joint_vel=vel,
            observation=seen,
            action=seen @ weights,
            target_pos=signs * targets,
        )
    trace.save(path := run.path("trace.npz"))
    run.bring(trace=path, flip=["left"])
    assert run.step(joint_pos=[-0.3, 0, 0]) == pytest.approx([0.1, 0, 0], abs=1e-6)
    assert run.motors.target_pos[0] == pytest.approx(-0.2 - 0.05 * weights[0, 0], abs=1e-6)
