"""Grippers, moving averages, task space and poses: in a policy, and in the control loop."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.bundles import write_bundle
from support.lift import ARM_JOINTS, HOME, MODEL
from support.robots import write_robot

from simreal_deploy import Policy, RobotState
from simreal_deploy.common.errors import InputError
from simreal_deploy.robot.ik_spec import FrameSpec
from simreal_deploy.robot.tool_frame import ToolFrame
from simreal_deploy.robot.traits import DriverTraits
from simreal_deploy.rollout.rollout import SingleRollout
from simreal_deploy.safety.modes import Cause, Mode

GRIP = {"type": "binary", "joints": ["grip"], "open": 0.04, "close": 0.0}
REACH = {"type": "ik", "joints": ARM_JOINTS, "ik": {"site": "grasp", "goal": "position"}}
NUDGE = REACH | {"ik": {"site": "grasp", "relative": True}}
JOINTS = [
    {"name": n, "default": at, "kp": 400, "kd": 40} for n, at in zip(ARM_JOINTS, HOME, strict=True)
]
JOINTS += [{"name": "grip", "default": 0.04, "kp": 4000, "kd": 100}]


@pytest.fixture(scope="module")
def robot(tmp_path_factory):
    limits = {".*": {"max_speed": 2.0}, "grip": {"max_torque": 20, "max_speed": 0.2}}
    return write_robot(tmp_path_factory.mktemp("arm"), MODEL, joints=limits)


def echo(folder, robot, size, *groups, contract=None, **action):
    """A policy whose action is its command."""
    bundle = write_bundle(
        folder / "bundle",
        robot,
        ["command"],
        np.eye(size),
        joints=JOINTS,
        command={"extra": [f"c{at}" for at in range(size)]},
        action={"groups": list(groups), **action},
        **contract or {},
    )
    return Policy.load(bundle, robot)


def at_home(robot, batch=()):
    state = RobotState.zeros(robot, batch)
    state.joint_pos = [*HOME, 0.04]
    return state


def play(rollout, command, seconds):
    """The joints' positions at each tick."""
    ticks = itertools.islice(
        rollout.run(np.array(command, float)), round(seconds / rollout.plant.period)
    )
    return np.array([rollout.plant.exact.joint_pos[0].copy() for _ in ticks])


def tip(robot, joint_pos):
    return np.array(ToolFrame(robot, FrameSpec(site="grasp")).move(joint_pos)[:3])


@pytest.mark.parametrize(
    ("rule", "actions", "opens"),
    [
        ({}, [-1e-9, 0.0, 3.0], [0, 1, 1]),
        ({"threshold": 0.3, "opens": "above"}, [0.2, 0.3, 0.4], [0, 0, 1]),
        ({"threshold": 0.3, "opens": "below"}, [0.2, 0.3, 0.4], [1, 0, 0]),
    ],
)
def test_one_output_opens_or_closes_all_the_joints_of_a_gripper(
    tmp_path, robot, rule, actions, opens
):
    both = GRIP | {"joints": ["grip", "joint6"], "open": [0.04, -1], "close": [0.01, 2]}
    policy = echo(tmp_path, robot, 1, both | rule)
    targets = [policy.step(at_home(robot), [action]).target_pos[[6, 5]] for action in actions]
    assert_array_equal(targets, [[0.04, -1] if each else [0.01, 2] for each in opens])
    assert np.isnan(policy.step(at_home(robot), [np.nan]).target_pos[6])


def test_a_moving_average_starts_at_the_measured_position_and_keeps_its_clipped_value(
    tmp_path, robot
):
    average = {"weight": 0.25, "clip": [-1, 0.7]}
    policy = echo(tmp_path, robot, 1, {"joints": ["joint1"], "clip": [-1, 1], "average": average})
    state = at_home(robot)
    for _ in range(2):
        state.joint_pos[0] = 0.4
        targets = [policy.step(state, [5.0]).target_pos[0]]
        state.joint_pos[0] = -2.0
        targets += [policy.step(state, [action]).target_pos[0] for action in (5.0, 5.0, 0.0)]
        assert_allclose(targets, [0.55, 0.6625, 0.7, 0.525])
        policy.reset()


def test_a_relative_goal_is_scaled_and_clipped_from_the_measured_pose(tmp_path, robot):
    policy = echo(tmp_path, robot, 7, NUDGE | {"scale": 0.5, "clip": {"z": [0, 0.001]}}, GRIP)
    state = at_home(robot)
    command = policy.step(state, [0.002, 0, 1, 0, 0, 0, -1])
    start = tip(robot, state.joint_pos)
    assert_allclose(command.goals[:3] - start, [0.001, 0, 0.001], atol=1e-9)
    assert_allclose(tip(robot, command.target_pos) - start, [0.001, 0, 0.001], atol=1e-5)
    assert command.target_pos[6] == 0.0


def test_each_robot_of_a_batch_gets_what_it_would_alone(tmp_path, robot):
    averaged = GRIP | {"average": {"weight": 0.5}}
    policy = echo(tmp_path, robot, 7, NUDGE, averaged, cancel_gravity=True)
    random = np.random.default_rng(0)
    states = at_home(robot, (3,))
    states.joint_pos += random.normal(0, 0.2, (3, 7))
    commands = random.normal(0, 0.1, (3, 7))
    together = policy.sibling((3,)).step(states, commands)
    for at in range(3):
        policy.reset()
        alone = policy.step(states.member((at,)), commands[at])
        assert_array_equal(together.data[:, at], alone.data)
        assert_array_equal(together.goals[at], alone.goals)


def test_poses_are_of_links_objects_and_goals(tmp_path, robot):
    site, cube = {"site": "grasp"}, {"input": "cube"}
    terms = [
        {"term": "pose", "of": {"body": "hand", "pos": [0, 0, 0.1]}},
        {"term": "pose", "of": cube, "origin": site, "select": ["x", "y", "z"]},
        {"term": "pose", "of": {"command": True}, "origin": cube, "axes": "origin"},
        {"term": "pose", "of": cube, "orientation": "euler", "select": ["z", "roll", "yaw"]},
    ]
    bundle = write_bundle(tmp_path, robot, terms, 20, command={"kind": "pose"})
    policy = Policy.load(bundle, robot)
    state = RobotState.zeros(robot)
    state.joint_pos[1] = np.pi / 2
    half = 0.5**0.5
    state.inputs["cube"] = np.array([0.5, 0.1, 0.0, half, 0, 0, half])
    policy.step(state, [0.5, 0.3, 0.1, 1, 0, 0, 0])
    expected = [0.75, 0, 0.2, half, 0, half, 0, -0.25, 0.1, -0.2, 0.2, 0, 0.1, half, 0, 0, -half]
    assert_allclose(policy.observation, [*expected, 0, 0, np.pi / 2], atol=1e-6)


@pytest.mark.parametrize(("cancels", "least", "most"), [(True, 0, 0.002), (False, 0.02, 1)])
def test_a_relative_goal_of_zero_holds_an_arm_only_if_gravity_is_cancelled(
    tmp_path, robot, cancels, least, most
):
    rollout = SingleRollout(echo(tmp_path, robot, 6, NUDGE, cancel_gravity=cancels))
    poses = play(rollout, np.zeros(6), 0.6)
    assert least <= np.linalg.norm(tip(robot, poses[-1]) - tip(robot, poses[50])) < most


def test_the_loop_solves_at_each_tick_without_keeping_a_silent_policy_alive(tmp_path, robot):
    rollout = SingleRollout(
        echo(tmp_path, robot, 3, REACH, contract={"rate": 2}, cancel_gravity=True)
    )
    goal = np.array([0.25, 0.25, 0.35])
    poses = play(rollout, goal, 0.49)  # one answer, whose own step ends 5 cm away
    assert_allclose(tip(robot, poses[-1]), goal, atol=0.015)
    rollout.loop.submit = lambda stamp, command: None
    play(rollout, goal, 3.0)
    assert rollout.guard.fault.cause is Cause.POLICY_SILENT


def test_an_arm_comes_to_rest_pointing_at_a_goal_out_of_reach(tmp_path, robot):
    rollout = SingleRollout(echo(tmp_path, robot, 3, REACH, cancel_gravity=True))
    poses = play(rollout, [2.0, 0.0, 0.2], 3.0)
    assert rollout.guard.mode is Mode.RUN
    assert_allclose(tip(robot, poses[-1]), [0.75, 0, 0.2], atol=0.01)
    assert np.abs(rollout.applied.target_pos - poses[-1]).max() < 0.02


@pytest.mark.parametrize("position_only", [False, True])
def test_a_gripper_squeezes_with_the_limit_of_the_robot_file_and_no_fault(
    tmp_path, robot, position_only
):
    between = tip(robot, np.array([*HOME, 0.04])).tolist()
    objects = {"block": {"size": 0.05, "pos": between, "fixed": True}}
    policy = echo(tmp_path, robot, 1, GRIP, contract={"objects": objects})
    rollout = SingleRollout(policy, traits=DriverTraits(0.004, position_only))
    poses = play(rollout, [-1], 1.5)
    assert rollout.guard.mode is Mode.RUN
    assert poses[-1, 6] == pytest.approx(0.025, abs=0.002)
    assert -20.01 < rollout.plant.exact.joint_torque[0, 6] < -15


@pytest.mark.parametrize(
    ("group", "words"),
    [
        ({"type": "binary", "open": 1}, "needs `close`"),
        (GRIP | {"scale": 2}, "takes no `scale`"),
        (GRIP | {"joints": ["grip", "joint6"], "open": {"grip": 1}}, "open: lacks joint6"),
        ({"joints": ["grip"], "threshold": 1}, "takes no `threshold`"),
        ({"joints": ["grip"], "average": {"weight": 2}}, "from 0 to 1"),
        ({"type": "ik"}, "needs `ik`"),
        (REACH | {"rate_limit": 1}, "takes no `rate_limit`"),
    ],
)
def test_a_wrong_action_is_refused(tmp_path, robot, group, words):
    with pytest.raises(InputError, match=words):
        echo(tmp_path, robot, 1, group)
