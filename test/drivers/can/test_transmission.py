"""The elbow is a slide, on a RobStride that turns 100 rad for a metre."""

import numpy as np
import pytest
from support import robots
from support.hardware.can import JOINTS

from simreal_deploy import InputError, MotorCommand
from simreal_deploy.robot.wiring import Wiring
from simreal_deploy.servo.parking import park


@pytest.fixture
def rack(bench):
    def make(model=robots.RACK, **stated):
        joints = JOINTS | {"elbow": robots.RACK_JOINT | stated}
        return bench(pose=(0.0, 0.0), joints=joints, model=model)

    return make


def hold(position, kp=4000.0):
    return MotorCommand(np.array([[0, position], [0, 0], [0, 0], [20, kp], [1, 60]], float))


def test_the_motor_gets_its_own_gains_and_limit_and_the_slide_follows(rack):
    arm = rack().engage()
    arm.tick(Wiring(arm.robot).command_to_motors(hold(0.01)), times=200)
    assert arm.elbow.command == pytest.approx([1.0, 0, 0, 0.4, 0.006], abs=0.01)
    assert np.uint32(arm.elbow.registers[0x700B]).view(np.float32) == pytest.approx(0.6)
    assert arm.machine.simulator.plant.exact.joint_pos[0, 1] == pytest.approx(0.01, abs=3e-4)


def test_limits_and_gains_are_compared_at_the_motor(rack):
    arm = rack().engage()
    assert not arm.driver.refusal(hold(0.0, kp=4.9e6))
    assert "at most 5e+06" in arm.driver.refusal(hold(0.0, kp=5.1e6))
    assert arm.driver.lasting_torque()[1] == pytest.approx(0.2 * 17 * 100)
    with pytest.raises(InputError, match=r"max_speed of elbow is 0.5, .* 0.44 at the joint"):
        rack(max_speed=0.5)


def test_a_hold_that_would_round_to_no_stiffness_is_refused(rack):
    assert "safe_kp of elbow is 50, which its motor's frames round to zero" in (
        rack(safe_kp=50).failures()
    )


def test_a_loaded_slide_is_parked_at_a_slides_speed(rack, monkeypatch):
    arm = rack(robots.RACK.replace('axis="0 1 0" type', 'axis="0 0 1" type')).engage()
    command = Wiring(arm.robot).command_to_motors(hold(0.015))
    arm.tick(command, times=150)
    monkeypatch.setattr(arm.driver, "lasting_torque", lambda: np.array([9.0, 0.0]))
    targets = []

    def each_tick(state, command):
        arm.machine.step()
        targets.append(command.target_pos[1])

    left = park(arm.driver, command, each_tick)
    assert -np.diff(targets).min() / arm.driver.period <= 0.05 * 1.001
    assert targets[-1] == pytest.approx(-0.02, abs=0.002)
    assert left.target_pos[1] == pytest.approx(100 * targets[-1])
