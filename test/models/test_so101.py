import mujoco
import numpy as np
import pytest

from simreal_deploy import MotorCommand, Policy, Robot, RobotState
from simreal_deploy.safety.limits import Limits
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.world import World


def reach(goals, world):
    """The tip's distance from each goal, 3 s after it replaces the one before."""
    robot = Robot.load("so101")
    policy = Policy.load("so101_reach", robot)
    plant = Plant(robot, world=World.load(world))
    limits = Limits(robot)
    state = RobotState.zeros(robot)
    places = plant.batch.bind("xpos")
    plant.place(policy.stand_command.target_pos)
    wanted = MotorCommand.zeros(6)
    distances = []
    for goal in goals:
        for tick in range(1500):
            plant.read(state)
            if tick % 10 == 0:
                wanted = policy.step(state, [*goal, 1, 0, 0, 0])
            plant.tick(limits.apply(wanted, state))
        distances.append(np.linalg.norm(places[0, plant.model.body("tip").id] - goal))
    assert not limits.clamps[1:].any()
    return np.array(distances)


@pytest.mark.parametrize("world", [None, "realistic"])
def test_the_arm_ends_within_2_cm_of_random_goals(world):
    ranges = Policy.load("so101_reach", Robot.load("so101")).command_range[:, :3]
    assert reach(np.random.default_rng(5).uniform(*ranges, (6, 3)), world).max() < 0.02


def test_the_tip_is_where_the_makers_model_has_it(shared):
    ours = Robot.load("so101").source.model
    theirs = mujoco.MjModel.from_xml_path(str(shared / "logs/so101_arm/scene.xml"))
    ours_data = mujoco.MjData(ours)
    theirs_data = mujoco.MjData(theirs)
    for pose in np.random.default_rng(0).uniform(-1.5, 1.5, (20, 5)):
        for model, data in ((ours, ours_data), (theirs, theirs_data)):
            data.qpos[:5] = pose
            mujoco.mj_forward(model, data)
        assert ours_data.body("tip").xpos == pytest.approx(
            theirs_data.site("gripperframe").xpos, abs=1e-3
        )
        assert ours_data.qfrc_bias[:5] == pytest.approx(theirs_data.qfrc_bias, abs=0.02)
