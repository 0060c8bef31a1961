"""A policy that sees, through `SimulatedRobot`, `evaluate` and `check`."""

import math

import numpy as np
import pytest
from support.bundles import write_bundle
from support.robots import ARM, write_robot
from typer.testing import CliRunner

from simreal_deploy import InputError, SimulatedRobot
from simreal_deploy.cli.main import app

# The arm's base is 1 m up, and faces a wall 0.5 m behind it.
WALLED = ARM.replace("<worldbody>", '<worldbody><geom type="box" pos="-1 0 0" size="0.5 9 9"/>')
MOUNT = {"body": "base_link", "quat": [0, 0, 0, 1]}


@pytest.fixture
def robot(tmp_path):
    weightless = WALLED.replace('timestep="0.002"', 'timestep="0.002" gravity="0 0 0"')
    return write_robot(tmp_path / "arm", weightless, guard={"stand_time": 0.1})


def ranger(folder, robot, mount=MOUNT, **camera):
    """It turns its elbow by as many rad as the mean of its four pixels has m."""
    camera = {"kind": "depth", "width": 2, "height": 2, "fov": [0.2, 0.2], "mount": mount} | camera
    images = {"eye": {"camera": camera, "steps": [{"step": "invalid", "no_hit": 1}]}}
    weights = np.array([[0, 0.25]] * 4)
    return write_bundle(folder, robot, [{"term": "image", "image": "eye"}], weights, images=images)


def test_the_policy_acts_on_what_it_sees_in_its_world(tmp_path, robot):
    world = {"camera": {"position_error": [0.2, 0, 0]}}
    simulated = SimulatedRobot(ranger(tmp_path / "b", robot), robot.path, world)
    simulated.run(0.8)
    assert simulated.state.joint_pos == pytest.approx([0, 0.3], abs=0.005)
    simulated.model.geom_pos[0, 0] -= 0.4
    simulated.run(0.8)
    assert simulated.state.joint_pos == pytest.approx([0, 0.7], abs=0.005)


@pytest.mark.parametrize("settled", [True, False])
def test_each_episode_has_a_camera_of_its_own(tmp_path, robot, settled):
    world = {"camera": {"position_error": [{"uniform": [0.3, 0.45]}, 0, 0]}}
    simulated = SimulatedRobot(ranger(tmp_path / "b", robot), robot.path, world)
    episodes = simulated.evaluate(3, 0.5, settled=settled).episodes
    depths = [0.5 - each.parameters["camera.position_error.x"][0] for each in episodes]
    torques = np.array([each.peak_torque[1] for each in episodes])
    assert not any(each.fell for each in episodes)
    assert torques / depths == pytest.approx([torques[0] / depths[0]] * 3, rel=0.02)
    assert not math.isclose(depths[0], depths[1], rel_tol=0.05)


def test_a_policy_that_takes_over_has_its_own_camera(tmp_path, robot):
    first = ranger(tmp_path / "first", robot)
    second = ranger(tmp_path / "second", robot, MOUNT | {"pos": [-0.1, 0, 0]}, rate=10)
    simulated = SimulatedRobot(first, robot.path, also=[second])
    simulated.run(0.6)
    simulated.switch("second")
    simulated.run(1.2)
    assert simulated.state.joint_pos == pytest.approx([0, 0.4], abs=0.005)


def test_a_blind_policy_reports_no_draw_of_the_camera(tmp_path, robot):
    world = {"camera": {"delay": {"uniform": [0, 0.1]}}, "state_delay": {"uniform": [0, 0.002]}}
    simulated = SimulatedRobot(write_bundle(tmp_path / "b", robot), robot.path, world)
    assert list(simulated.run(0.02).parameters) == ["state_delay"]


def check(bundle, robot):
    arguments = ["check", str(bundle), "--robot", str(robot.path), "--duration", "0.3"]
    return " ".join(CliRunner().invoke(app, arguments).output.split())


def test_check_rehearses_with_the_camera(tmp_path, robot):
    assert "no fault in 0.3 s" in check(ranger(tmp_path / "b", robot), robot)


def test_without_a_mount_check_does_the_rest_and_a_simulation_is_refused(tmp_path, robot):
    bundle = ranger(tmp_path / "b", robot, None)
    output = check(bundle, robot)
    assert "add `mount` and `fov` to images.eye.camera, or give --duration 0" in output
    assert "timing" in output
    with pytest.raises(InputError, match=r"policy.yaml: images.eye.camera: .* without a `mount`"):
        SimulatedRobot(bundle, robot.path)
