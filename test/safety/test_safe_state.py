import numpy as np
import pytest
from support.guards import Bench, motor_command
from support.robots import ARM, write_robot

from simreal_deploy.safety.modes import Cause, Fault
from simreal_deploy.safety.safe_state import SafeState

HERE = np.array([0.1, 0.2])


def test_before_any_policy_there_is_only_light_damping(arm):
    command = SafeState(arm).command(HERE)
    assert not command.kp.any()
    assert command.kd == pytest.approx([10 / 30, 5 / 30])


def test_hold_takes_the_last_gains_that_were_not_zero(arm):
    safe = SafeState(arm)
    safe.note_gains(motor_command(arm, kp=20, kd=1))
    safe.note_gains(motor_command(arm, kp=[30, 0], kd=[0, 2], torque=1, target_vel=1))
    assert safe.command(HERE).data.tolist() == [[0.1, 0.2], [0, 0], [0, 0], [30, 20], [1, 2]]


@pytest.mark.parametrize(("kind", "kp"), [("hold", [20, 50]), ("damping", [0, 0])])
def test_the_robot_files_gains_come_first(tmp_path, kind, kp):
    joints = {"elbow": {"safe_kp": 50, "safe_kd": 3}}
    robot = write_robot(tmp_path, ARM, safe_state=kind, joints=joints)
    safe = SafeState(robot)
    safe.note_gains(motor_command(robot, kp=20, kd=1))
    assert (safe.command(HERE).kp.tolist(), safe.command(HERE).kd.tolist()) == (kp, [1, 3])
    assert not safe.command(None).kp.any()


def test_an_arm_with_stated_gains_holds_from_its_first_state(tmp_path):
    bench = Bench(write_robot(tmp_path, ARM, joints={".*": {"safe_kp": 10}}))
    bench.state.joint_pos = 0.1
    assert bench.tick().total_torque(bench.state) == pytest.approx([-1, -1])


def test_a_false_state_leaves_the_last_good_position_held(arm):
    bench = Bench(arm).enter("run")
    bench.state.joint_pos = HERE
    bench.tick()
    bench.state.joint_pos = [np.nan, 9]
    assert bench.tick().data.tolist() == [[0.1, 0.2], [0, 0], [0, 0], [20, 20], [1, 1]]


def test_the_held_position_does_not_creep_with_further_faults(arm):
    bench = Bench(arm).enter("run").enter("fault")
    bench.state.joint_pos = 0.1
    bench.tick()
    bench.guard.trip(Fault(Cause.ESTOP, "pressed"))
    assert bench.tick().target_pos.tolist() == [0, 0]


def test_the_safe_state_keeps_to_the_torque_limit(walker):
    bench = Bench(walker).enter("run").enter("fault")
    bench.state.joint_vel = 100
    assert bench.wait(1).total_torque(bench.state) == pytest.approx([-7.84] * 3, rel=1e-5)


def test_a_fault_takes_the_gains_of_the_policys_last_command(arm):
    bench = Bench(arm).enter("run")
    bench.answer = motor_command(arm, kp=35, kd=2)
    bench.tick()
    command = bench.enter("fault").tick()
    assert (command.kp.tolist(), command.kd.tolist()) == ([35, 35], [2, 2])
