"""The world's keys for saturation and for the shape of an inertia."""

import mujoco
import numpy as np
import pytest

from simreal_deploy.common.schema import parse
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.world import World

GO2 = Robot.load("go2")


def second_moment(**base):
    batch = Plant(GO2, world=parse(World, {"bodies": {"base": base}})).batch
    axes = np.zeros((3, 3))
    moments = batch.expand("body_inertia")[0, GO2.root_body]
    mujoco.mju_quat2Mat(axes.ravel(), batch.expand("body_iquat")[0, GO2.root_body])
    return axes @ np.diag(moments.sum() / 2 - moments) @ axes.T


def test_stretch_and_shear_warp_the_mass():
    warp = np.array([[1, 0.3, -0.2], [0, 1, 0.1], [0, 0, 1]]) @ np.diag([1.2, 0.5, 2.0])
    found = second_moment(inertia_stretch=[1.2, 0.5, 2.0], inertia_shear=[0.1, -0.2, 0.3])
    assert found == pytest.approx(warp @ second_moment() @ warp.T, abs=1e-9)


def test_any_shape_keeps_the_triangle_inequality():
    found = second_moment(inertia_stretch=[0.01, 50, 1], inertia_shear=[-30, 9, 4])
    assert np.linalg.eigvalsh(found).min() > -1e-12


def test_a_saturated_motor_gives_less_than_it_reports():
    plant = Plant(GO2, world=parse(World, {"joints": {".*": {"saturation": (23.7 / 20) ** 2}}}))
    command = MotorCommand(np.zeros((5, 12)))
    state = RobotState.zeros(GO2)
    command.torque[0] = 15.0
    plant.tick(command)
    plant.read(state)
    assert plant.exact.joint_torque[0, 0] == pytest.approx(20 * np.tanh(15 / 20))
    assert state.joint_torque[0] == pytest.approx(15.0)
