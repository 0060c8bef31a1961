"""The inverse dynamics, against MuJoCo's forward dynamics."""

import mujoco
import numpy as np
import pytest
from support.robots import write_robot

from simreal_deploy.analysis.diagnosis.inverse_dynamics import InverseDynamics
from simreal_deploy.analysis.diagnosis.motion import ImuSignals, SmoothedMotion
from simreal_deploy.analysis.diagnosis.nominal import NominalRobot
from simreal_deploy.robot.robot import Robot

MODEL = """<mujoco><worldbody><body name="hips" pos="0 0 1"><freejoint/><geom size="0.1"/>
<site name="low" pos="0.02 0.01 -0.05" euler="10 0 30"/>
<body pos="0 0.1 0.1"><joint name="waist" axis="0 1 1"/><geom size="0.08" pos="0.1 0 0.2"/>
<site name="high" pos="0.05 0 0.3" euler="0 20 90"/></body></body></worldbody>
<sensor><gyro site="{0}"/><accelerometer site="{0}"/><frameangacc objtype="site" objname="{0}"/>
</sensor></mujoco>"""


@pytest.mark.parametrize("site", ["low", "high"])
def test_a_tumbling_robot_needs_its_motors_torque_and_no_more_wherever_its_imu_is(tmp_path, site):
    text = MODEL.format(site)
    write_robot(tmp_path, text, imu={"site": site})
    model = mujoco.MjModel.from_xml_string(text)
    data = mujoco.MjData(model)
    data.qpos[3:] = 0.5, 0.5, -0.5, 0.5, 0.4
    data.qvel[:] = (1, 0, 2, 3, -1, 2, 4)
    data.qfrc_applied[6] = 1.5
    mujoco.mj_forward(model, data)
    frame = data.site(site).xmat.reshape(3, 3)
    gyro, accelerometer, rate = data.sensordata.reshape(3, 1, 3)
    imu = ImuSignals(frame[None], gyro, rate @ frame, accelerometer, np.zeros((1, 3)))
    pos, vel, acc = (each[None, -1:] for each in (data.qpos, data.qvel, data.qacc))
    inverse = InverseDynamics(NominalRobot(Robot.load(tmp_path / "robot.yaml"), None, None))
    states, rotations = inverse.link_states(
        SmoothedMotion(np.zeros(1), pos, vel, acc, *np.zeros((3, 1, 1)), imu)
    )
    np.testing.assert_allclose(
        inverse.generalized_forces(states), [[1.5, 0, 0, 0, 0, 0, 0]], atol=1e-9
    )
    np.testing.assert_allclose(rotations.ravel(), data.body("hips").xmat, atol=1e-12)
