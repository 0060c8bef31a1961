"""The solver against Isaac Lab's and mjlab's laws, written out here with finite differences."""

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.lift import ARM_JOINTS, HOME, MODEL
from support.robots import write_robot

from simreal_deploy.common.errors import InputError
from simreal_deploy.common.schema import parse
from simreal_deploy.robot.ik import DifferentialIk
from simreal_deploy.robot.ik_spec import IkSpec

POSE = np.array([0.3, 0.4, 1.2, -0.5, 1.0, 0.2, 0.04])
ACTION = np.array([0.02, -0.01, 0.015, 0.05, -0.08, 0.03])
TIP = {"body": "hand", "pos": [0.01, 0.0, 0.1], "relative": True}
I6 = np.eye(6)


@pytest.fixture(scope="module")
def robot(tmp_path_factory):
    return write_robot(tmp_path_factory.mktemp("arm"), MODEL)


def solver(robot, joints=ARM_JOINTS, **spec):
    return DifferentialIk(robot, parse(IkSpec, spec), joints, np.array([*HOME, 0.04]))


def step(robot, action=ACTION, pose=POSE, **spec):
    ik = solver(robot, **TIP | spec)
    return ik.targets(ik.goal(np.array(action), pose), pose) - pose[:6]


def hand(robot, joints, offset=TIP["pos"]):
    """Its position and axes in the root's frame."""
    data = mujoco.MjData(robot.source.model)
    data.qpos[:6] = joints
    mujoco.mj_kinematics(robot.source.model, data)
    root, link = data.body("link0"), data.body("hand")
    back, axes = root.xmat.reshape(3, 3).T, link.xmat.reshape(3, 3)
    return back @ (link.xpos + axes @ offset - root.xpos), back @ axes


def jacobian(robot, offset=TIP["pos"]):
    columns = []
    for nudge in 1e-6 * I6:
        (low, first), (high, second) = (hand(robot, POSE[:6] + s * nudge, offset) for s in (-1, 1))
        turn = second @ first.T
        columns.append(np.array([*high - low, turn[2, 1], turn[0, 2], turn[1, 0]]) / 2e-6)
    return np.array(columns).T


def damped(matrix, error, damping):
    return matrix.T @ np.linalg.inv(matrix @ matrix.T + damping**2 * np.eye(len(matrix))) @ error


def test_isaac_labs_solvers(robot):
    j = jacobian(robot)
    left, values, right = np.linalg.svd(j)
    adaptive = np.sqrt(0.05**2 + (1 - (values[-1] / 0.5) ** 2) * (0.2**2 - 0.05**2))
    weights = np.array([1, 1, 1, 0.5, 0.3, 0.0])
    for spec, expected in [
        ({}, damped(j, ACTION, 0.01)),
        ({"method": "pinv", "gain": 0.7}, 0.7 * np.linalg.pinv(j) @ ACTION),
        ({"method": "transpose", "gain": 2}, 2 * j.T @ ACTION),
        (
            {"method": "pinv", "cutoff": 1.001 * values[-1]},
            right[:5].T @ (left[:, :5].T @ ACTION / values[:5]),
        ),
        ({"damping": 0.05, "singular_damping": [0.2, 0.5]}, damped(j, ACTION, adaptive)),
        (
            {"orientation_weight": [0.5, 0.3, 0]},
            damped(weights[:, None] * j, weights * ACTION, 0.01),
        ),
    ]:
        assert_allclose(step(robot, **spec), expected, atol=1e-5, err_msg=str(spec))
    assert_allclose(
        step(robot, ACTION[:3], goal="position"), damped(j[:3], ACTION[:3], 0.01), atol=1e-6
    )


def test_before_isaac_lab_3_the_offset_is_taken_in_the_axes_of_the_root(robot):
    j = jacobian(robot, np.zeros(3))
    j[:3] += np.cross(j[3:].T, TIP["pos"]).T
    j[3:] = np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]]) @ j[3:]
    found = step(robot, unrotated_offset=True, quat=[0.5**0.5, 0, 0, 0.5**0.5])
    assert_allclose(found, damped(j, ACTION, 0.01), atol=1e-5)


def test_a_joint_near_a_limit_moves_away_without_moving_the_frame(robot):
    j = jacobian(robot)[:3]
    limits = {"joint4": [-0.6, 1.0]}
    found = step(robot, [0, 0, 0], goal="position", limit_avoidance=[0.5, 0.4], limits=limits)
    wanted = I6[3] * 0.5 * (1 - 0.1 / 0.4) * (0.2 + 0.5)
    assert_allclose(found, (I6 - np.linalg.pinv(j) @ j) @ wanted, atol=1e-6)


def test_mjlabs_weighted_and_bounded_solver(robot):
    j = jacobian(robot)
    weights = np.diag([2, 2, 2, 0.5, 0.5, 0.5]) ** 2
    posture = np.array([1.0, *HOME[1:]]) - POSE[:6]
    matrix = j.T @ weights @ j + (0.1**2 + 0.05**2) * I6 + 3**2 * np.diag(I6[2])
    expected = np.linalg.solve(matrix, j.T @ weights @ ACTION + 0.1**2 * posture - 9 * 0.1 * I6[2])
    spec = {"position_weight": 2, "orientation_weight": [0.5] * 3, "damping": 0.05}
    spec |= {"posture_weight": 0.1, "posture": {"joint1": 1.0}}
    spec |= {"limit_weight": 3, "limits": {"joint3": [0, 1.1]}, "max_step": 0.08}
    assert 0 < (np.abs(expected) > 0.08).sum() < 6
    assert_allclose(step(robot, **spec), expected.clip(-0.08, 0.08), atol=1e-6)


@pytest.mark.parametrize("factor", [1, -1, 2])
@pytest.mark.parametrize("normalise", [True, False])
def test_an_absolute_goal_is_a_pose_in_the_frame_of_the_root(robot, factor, normalise):
    pos, axes = hand(robot, POSE[:6])
    here, turn, quat = np.zeros((3, 4))
    mujoco.mju_mat2Quat(here, axes.ravel())
    mujoco.mju_axisAngle2Quat(turn, np.array([0.0, 0.6, 0.8]), 0.1)
    mujoco.mju_mulQuat(quat, turn, here)
    action = [*pos + ACTION[:3], *factor * np.roll(quat, -1)]
    error = [*ACTION[:3], *np.array([0, 0.06, 0.08]) * (1 if normalise else abs(factor))]
    found = step(robot, action, relative=False, quaternion="xyzw", normalise=normalise)
    assert_allclose(found, damped(jacobian(robot), error, 0.01), atol=1e-5)


@pytest.mark.parametrize("method", ["dls", "pinv"])
@pytest.mark.parametrize("bend", [0.0, 1e-4, -0.01, 0.05])
def test_a_stretched_arm_is_not_shaken_by_a_goal_out_of_reach(robot, method, bend):
    pose = np.array([0, -bend / 2, bend, 0, -bend / 2, 0, 0.04])
    found = step(robot, [0, 0, 0.5], pose, goal="position", method=method, pos=[0, 0, 0.1])
    assert np.abs(found).max() <= 5 * abs(bend) + 1e-12


def test_no_goal_gives_a_step_over_the_bound_and_a_bad_one_gives_nan(robot):
    assert np.abs(step(robot, [50, -80, 30, 3, 0, 0])).max() == pytest.approx(1.0)
    assert np.isnan(step(robot, [np.nan, 0, 0, 0, 0, 0])).all()


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"body": "hnad"}, "did you mean 'hand'"),
        ({"site": "tip"}, "unknown site"),
        ({}, "either a `body` or a `site`"),
        ({"body": "link0"}, "cannot move link0"),
        ({"body": "hand", "posture": {"grip": 0}}, "posture: unknown joint"),
        ({"body": "hand", "max_step": 5}, "max_step"),
        ({"body": "hand", "quat": [0, 0, 0, 0]}, "unit quaternion"),
    ],
)
def test_a_wrong_solver_is_refused(robot, spec, words):
    with pytest.raises(InputError, match=words):
        solver(robot, **spec)
