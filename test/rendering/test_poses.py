"""Where a logged robot and its ghosts are put. None of this needs OpenGL."""

import numpy as np
import pytest

from simreal_deploy import World, read_log
from simreal_deploy.rendering.log_footage import frame_rows
from simreal_deploy.rendering.log_poses import LogPoses
from simreal_deploy.sysid.ghosts import Ghosts

STANDING = 0.17  # m, the walker's trunk above its feet's undersides
TURNED = [np.sqrt(0.5), 0, 0, np.sqrt(0.5)]


def posed(robot, path):
    log = read_log(path).for_robot(robot)
    rows = frame_rows(log, 1.0)
    poses = LogPoses(robot, log, rows)
    return poses, lambda: Ghosts(robot, World(), log, rows, poses)


def test_frames_skip_gaps_and_follow_the_speed(arm, write_log):
    log = read_log(write_log(arm, rows=18, time=np.r_[0:9, 1000:1009] / 100))
    assert frame_rows(log, 1.0).tolist() == [0, 4, 8, 9, 13, 17]
    assert frame_rows(log, 2.0).tolist() == [0, 8, 9, 17]


def test_joints_alone_stand_on_the_floor(walker, write_log):
    poses, _ = posed(walker, write_log(walker))
    assert poses.qpos[-1, :7] == pytest.approx([0, 0, STANDING, 1, 0, 0, 0], abs=1e-3)
    assert any("shown upright" in note for note in poses.notes)


def test_a_velocity_is_in_the_imus_frame(walker, write_log):
    columns = {"base_quat": np.tile(TURNED, (21, 1)), "base_lin_vel": np.tile([1, 0, 0], (21, 1))}
    poses, _ = posed(walker, write_log(walker, **columns))
    assert poses.qpos[-1, :2] - poses.qpos[0, :2] == pytest.approx([0, 0.2], abs=0.011)


def test_odometry_from_zero_is_lifted_and_keeps_a_jump(walker, write_log):
    position = np.zeros((201, 3))
    position[90:110, 2] = 0.2
    poses, _ = posed(walker, write_log(walker, rows=201, base_pos=position))
    assert poses.qpos[[0, 25, 50], 2] - STANDING == pytest.approx([0, 0.2, 0], abs=1e-3)


def test_a_prediction_leaves_a_blocked_joint_and_the_twin_names_it(arm, write_log):
    _, ghosts = posed(arm, write_log(arm, rows=301, target_pos=np.tile([0, 0.2], (301, 1))))
    assert ghosts().prediction(None)[-1, 1] == pytest.approx(0.2, abs=0.03)
    assert ghosts().prediction(0.2)[::5, 1] == pytest.approx(0, abs=1e-6)
    twin = ghosts()
    assert 0 < twin.twin()[-1, 1] < 0.1
    held = 20 * 0.2 + 0.3 * 9.81 * 0.1  # the motor, and the forearm's weight
    torque, joint = twin.captions[-1].splitlines()[0].removeprefix("gap: ").split(" N m at ")
    assert (float(torque), joint) == (pytest.approx(-held, rel=0.1), "elbow")


def test_a_prediction_stays_with_a_robot_whose_travel_is_unknown(walker, write_log):
    poses, ghosts = posed(walker, write_log(walker, target_pos=np.full((21, 3), 0.3)))
    assert (ghosts().prediction(None)[:, :2] == poses.qpos[:, :2]).all()
