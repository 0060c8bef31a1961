from dataclasses import replace

import numpy as np
import pytest

from simreal_deploy.common.schema import parse
from simreal_deploy.robot.rotations import from_euler, inverse, multiply, rotate
from simreal_deploy.rollout.batch import BatchRollout
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.parameters import select
from simreal_deploy.sysid.core.replayable import replayable_segments
from simreal_deploy.sysid.methods.spi.footing import SETTLING, walking_segments
from simreal_deploy.sysid.methods.spi.starts import cut_clips, true_bases
from simreal_deploy.sysid.methods.spi.walks import record_walks

IMU = np.array([-0.0256, 0.0, 0.0423])  # in the Go2's base


def spans(robot, log, **options):
    return walking_segments(robot, replayable_segments(log, robot)[0], lambda _: None, **options)


def changed(log, **columns):
    return replace(log, columns=log.columns | columns)


def test_starts_are_near_the_truth_with_the_feet_not_yet_sunk_in(walker, walk):
    clips = cut_clips(walker.robot, spans(walker.robot, walk), 0.2, 0.02)
    truth = walk.rows(np.rint(clips.origins[:, 1] / clips.period).astype(int)).columns
    quat = clips.base[:, 3:7].T
    spin = clips.base[:, 10:]
    depth = clips.base[:, 2] + rotate(quat, IMU)[2] - truth["base_pos"][:, 2]
    velocity = np.transpose(rotate(inverse(quat), clips.base[:, 7:10].T)) + np.cross(spin, IMU)
    assert 0 < depth.min() < depth.max() < 0.004
    assert np.abs(velocity - truth["base_lin_vel"]).max() < 0.06


def test_odom_is_read_only_where_it_is_trusted(walker, walk):
    log = walk.rows(slice(500))
    wrong = changed(log, base_lin_vel=np.full((500, 3), 9.0), base_pos=np.full((500, 3), 9.0))
    (own,) = spans(walker.robot, log)
    (misled,) = spans(walker.robot, wrong)
    assert all(np.array_equal(own.measured[name], misled.measured[name]) for name in own.measured)
    assert (spans(walker.robot, wrong, trust_odom=True)[0].measured["base_lin_vel"] == 9).all()


def test_only_mode_run_counts(walker, walk):
    log = walk.rows(slice(1000))
    (run,) = spans(walker.robot, changed(log, mode=np.where(log.time < 1.0, "stand", "run")))
    assert run.time[0] == pytest.approx(1.0 + SETTLING, abs=0.003)


def test_a_robot_that_is_lifted_does_not_count(walker):
    rollout = BatchRollout(walker, World(), [0])
    still = np.zeros((1, 1, 3))
    (standing,) = record_walks(rollout, still, 1.5)
    pose = rollout.plant.truth[:, :7].copy()
    pose[:, 2] += 0.3
    rollout.plant.hold(pose, jump=True)
    (lifted,) = record_walks(rollout, still, 1.5)
    log = type(lifted).join([standing, replace(lifted, time=lifted.time + 1.5)])
    (run,) = spans(walker.robot, log)
    assert 0.8 < run.time[-1] < 1.5


def test_a_known_tilt_of_the_imu_is_taken_out_of_the_starts(walker, walk):
    robot = walker.robot
    tilt = [0.0, 0.1, 0.0]
    clips = cut_clips(robot, spans(robot, walk.rows(slice(600))), 0.2, 0.02)
    mount = from_euler(np.array(tilt))
    quat = np.moveaxis(clips.measured["base_quat"], 2, 0)
    spin = np.moveaxis(clips.measured["base_ang_vel"], 2, 0)
    askew = {
        "base_quat": np.stack(multiply(quat, mount), axis=2),
        "base_ang_vel": np.stack(rotate(inverse(mount), spin), axis=2),
    }
    space = select(robot, ["command_delay"], parse(World, {"imu": {"rotation_error": tilt}}))
    found = true_bases(
        robot, space, np.zeros((len(clips), 1)), replace(clips, measured=clips.measured | askew)
    )
    assert found == pytest.approx(clips.base, abs=1e-9)
