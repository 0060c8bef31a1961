import mujoco
import numpy as np
import pytest
from support import needs

from simreal_deploy import MotorCommand, Policy, Robot, RobotState
from simreal_deploy.robot.wiring import Wiring
from simreal_deploy.safety.entry import require_plausible_pose
from simreal_deploy.safety.limits import Limits
from simreal_deploy.safety.modes import Refusal
from simreal_deploy.safety.target_limits import TargetLimits
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.world import World

FAR = [0.32, 0.18, 0.15]  # m; here the arm sags most
NEAR = [0.15, 0.0, 0.12]  # and here it is folded almost to its end stops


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


def reach_emulated(goals, p_gain):
    """The same through the Feetech driver and its emulator, in simulated time."""
    needs.module("serial")
    from support.hardware.serial_bus import Chain

    robot = Robot.load("so101")
    robot.file.drivers["feetech"]["servos"][".*"]["p_gain"] = p_gain
    policy = Policy.load("so101_reach", robot)
    chain = Chain("feetech", robot)
    wiring = Wiring(robot)
    limits = TargetLimits(robot, 0.01)
    model = robot.source.model
    data = mujoco.MjData(model)
    chain.pose(policy.stand_command.target_pos)
    chain.engage()
    distances = []
    for goal in goals:
        for tick in range(300):
            assert chain.driver.read(chain.state)
            wiring.state_to_joints(chain.state)
            if tick % 2 == 0:
                wanted = policy.step(chain.state, [*goal, 1, 0, 0, 0])
            chain.driver.write(wiring.command_to_motors(limits.apply(wanted, chain.state)))
            chain.wait(0.01)
        data.qpos[:5] = chain.machine.state.joint_pos[:5]
        mujoco.mj_kinematics(model, data)
        distances.append(np.linalg.norm(data.body("tip").xpos - goal))
    return np.array(distances)


def random_goals(count):
    ranges = Policy.load("so101_reach", Robot.load("so101")).command_range[:, :3]
    return np.random.default_rng(5).uniform(*ranges, (count, 3))


@pytest.mark.parametrize("stiffness", [6.0, 16.0])
def test_the_arm_ends_within_5_mm_whatever_its_servos_stiffness(tmp_path, stiffness):
    world = tmp_path / "world.yaml"
    world.write_text(f'format: 1\njoints: {{".*": {{servo_kp: {stiffness}}}}}')
    assert reach([FAR, NEAR, *random_goals(1)], world).max() < 0.005


@pytest.mark.parametrize("p_gain", [12, 33])  # 5.9 and 16.1 N m/rad
def test_it_does_so_on_emulated_servos(p_gain):
    assert reach_emulated([FAR], p_gain).max() < 0.005


def test_the_arm_ends_within_1_cm_with_imperfect_encoders():
    assert reach(random_goals(3), "realistic").max() < 0.01


def test_a_blocked_arm_does_not_wind_its_targets_up():
    robot = Robot.load("so101")
    policy = Policy.load("so101_reach", robot)
    state = RobotState.zeros(robot)
    state.joint_pos[:] = policy.stand_command.target_pos
    pans = [policy.step(state, [0.2, -0.1, 0.1, 1, 0, 0, 0]).target_pos[0] for _ in range(300)]
    assert max(pans) == pytest.approx(np.arctan2(0.1, 0.2 - 0.0388) + 0.2, abs=0.01)


def test_the_robot_file_and_the_bundle_state_the_stiffness_of_p_16():
    robot = Robot.load("so101")
    assert robot.safe_kp.tolist() == [7.7] * 6
    assert Policy.load("so101_reach", robot).stand_command.kp.tolist() == [7.7] * 6


def test_only_the_gripper_may_start_as_far_out_as_a_real_jaw_opens():
    robot = Robot.load("so101")
    require_plausible_pose(robot, np.array([0, 0, 0, 0, 0, -0.175 + 2.44]))
    with pytest.raises(Refusal, match="shoulder_pan"):
        require_plausible_pose(robot, np.array([1.92 + 0.52, 0, 0, 0, 0, 0]))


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
