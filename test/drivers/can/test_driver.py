import math
import struct

import numpy as np
import pytest
from support import needs
from support.hardware.can import JOINTS, RS02, SETTINGS

from simreal_deploy.common.errors import DriverError
from simreal_deploy.drivers.can import damiao, robstride
from simreal_deploy.drivers.can.make import CanFrame, MotorRegister
from simreal_deploy.drivers.can.motor import SWITCHED_OFF
from simreal_deploy.drivers.can.settings import DAMIAO, ROBSTRIDE
from simreal_deploy.drivers.config import DriverConfig
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.robot.command import TORQUE, MotorCommand
from simreal_deploy.safety.modes import Cause
from simreal_deploy.safety.profile import Profile
from simreal_deploy.servo.loop import ControlLoop
from simreal_deploy.servo.parking import park

needs.module("can")
import can  # noqa: E402


def hold(*targets, kp=20.0, kd=0.5):
    command = MotorCommand.zeros(2)
    command.target_pos = targets
    command.kp = kp
    command.kd = kd
    return command


def having(**settings):
    return {"drivers": {"can": SETTINGS | settings}}


def test_opening_reads_the_state_and_changes_nothing(bench):
    arm = bench()
    before = [dict(motor.registers) for motor in arm.firmware.motors]
    assert arm.failures() == ""
    for _ in range(3):
        assert arm.driver.read(arm.state)
        arm.sleep(arm.driver.period)
    assert arm.state.joint_pos == pytest.approx([0.3, -0.4], abs=1e-3)
    assert arm.state.joint_temperature.tolist() == [30, 30]
    arm.driver.close()
    assert [motor.registers for motor in arm.firmware.motors] == before
    assert not any(motor.on for motor in arm.firmware.motors)
    assert all(wire.closed for wire in arm.wires.values())


def test_a_damiaos_own_ranges_scale_its_commands(bench):
    arm = bench()
    arm.shoulder.registers[23] = 54.0
    command = MotorCommand.zeros(2)
    command.torque = 3.0
    arm.engage().tick(command)
    assert arm.machine.command.torque == pytest.approx([3, 3], abs=0.03)


@pytest.mark.parametrize(
    ("joint", "register", "value", "message"),
    [
        ("shoulder", 22, 45.0, "has a speed range of 45, but the robot file says 30"),
        ("shoulder", 23, 5.0, "max_torque of shoulder is 8, above"),
        ("shoulder", 21, 1.5, "can travel to 2.00 rad, but reads only +-1.5"),
        ("shoulder", 23, 0.0, "set them with the vendor's tool"),
        ("shoulder", 10, 2, "shoulder (damiao 1 on upper) is in mode 2"),
        ("shoulder", 7, 1, "change the master id of the motor that has 0x1"),
        ("elbow", 0x7005, 1, "elbow (robstride 2 on lower) is in mode 1"),
    ],
)
def test_a_motor_that_is_set_up_wrongly_is_never_enabled(bench, joint, register, value, message):
    arm = bench(**having(ranges={"elbow": RS02, "shoulder": {"speed": 30}}))
    getattr(arm, joint).registers[register] = value
    assert message in arm.failures()
    with pytest.raises(DriverError):
        arm.driver.engage()
    assert not any(motor.on for motor in arm.firmware.motors)


def test_damiaos_that_share_a_master_id_are_told_apart_with_a_warning(bench):
    arm = bench(**having(buses={"upper": {"damiao": {"shoulder": 1, "elbow": 2}}}, ranges={}))
    arm.shoulder.registers[7] = arm.elbow.registers[7] = 0
    arm.engage().tick()
    assert arm.state.joint_pos == pytest.approx([0.3, -0.4], abs=1e-3)
    assert "both reply on 0x0" in arm.driver.inspect()[-2].text


def test_both_makes_share_a_bus_and_even_an_id(bench):
    arm = bench(**having(buses={"upper": {"damiao": {"shoulder": 1}, "robstride": {"elbow": 1}}}))
    arm.engage().tick(hold(1.0, -1.0))
    assert arm.machine.command.target_pos == pytest.approx([1, -1], abs=1e-3)


@pytest.mark.parametrize("lost", range(-1, 16))
def test_enabling_never_resumes_an_old_command_whichever_frame_is_lost(bench, lost):
    arm = bench()
    arm.shoulder.command = arm.elbow.command = [2.0, 0.0, 3.0, 100.0, 1.0]
    arm.driver.open()
    arm.sent.clear()
    arm.loses = lambda frame: len(arm.sent) == lost + 1
    arm.driver.engage()
    assert not any(command.data[TORQUE:].any() for command in arm.commands)
    for motor in arm.firmware.motors:
        assert motor.on
        assert motor.setting(MotorRegister.TIMEOUT) == 8000


def test_a_timeout_that_does_not_stick_keeps_the_motors_off(bench):
    arm = bench()
    arm.elbow._store = lambda number, value: None
    with pytest.raises(DriverError, match=r"elbow .* keeps a timeout of 0 counts, not 8000"):
        arm.engage()
    assert not any(motor.on for motor in arm.firmware.motors)


def test_a_robstride_that_wakes_a_turn_away_is_not_sent_round(bench):
    arm = bench().engage()
    arm.tick(hold(0.3, -0.4), 100)
    assert arm.elbow.command[0] == pytest.approx(math.tau - 0.4, abs=1e-3)
    assert arm.state.joint_pos[1] == pytest.approx(-0.4, abs=0.03)


def test_a_robstride_that_restarts_gets_its_turn_and_timeout_back(bench):
    arm = bench(pose=(0.0, 0.2)).engage()
    arm.tick(hold(0.0, -0.5), 200)
    arm.elbow.power_on()
    arm.tick(hold(0.0, -0.5))
    assert arm.state.joint_fault.tolist() == [0, SWITCHED_OFF]
    arm.driver.recover()
    arm.tick(hold(0.0, -0.5))
    assert arm.machine.command.target_pos[1] == pytest.approx(-0.5, abs=1e-3)
    assert arm.elbow.setting(MotorRegister.TIMEOUT) == 8000
    assert arm.commands[-4].kp[0] > 19  # the shoulder held throughout


def test_a_joint_with_a_full_turn_of_travel_is_not_guessed_at(bench):
    arm = bench(joints=JOINTS | {"elbow": JOINTS["elbow"] | {"range": [-4, 4]}})
    arm.driver.open()
    assert "may wake up a full turn out; check that it is at 5.88" in arm.driver.inspect()[-1].text


def test_motors_that_timed_out_stay_off_until_recover(bench):
    arm = bench().engage()
    arm.tick(hold(0.3, -0.4))
    arm.sleep(0.41)
    arm.driver.recover()  # nobody has seen them fall yet
    arm.tick(hold(0.3, -0.4), 5)
    assert arm.state.joint_fault.tolist() == [damiao.LINK_LOST, SWITCHED_OFF]
    assert not arm.machine.command.data.any()
    arm.driver.recover()
    assert not arm.machine.command.kp.any()
    assert arm.driver.read(arm.state)
    assert not arm.state.joint_fault.any()


def test_a_failed_motor_recovers_only_once_it_is_sound(bench):
    arm = bench().engage()
    arm.suffer(fail=".*")
    arm.tick(times=2)
    assert arm.state.joint_fault.tolist() == [0xA, 0x2]
    with pytest.raises(DriverError, match=r"shoulder .* stays off and reports overcurrent, elbow"):
        arm.driver.recover()
    arm.suffer()
    arm.driver.recover()
    arm.tick()
    assert not arm.state.joint_fault.any()


def test_a_robstrides_alarm_is_latched(bench):
    arm = bench().engage()
    arm.wires["lower"].put(robstride.framed(21, 2, 0xFF, struct.pack("<II", 0x8, 0)))
    arm.tick(times=3)
    assert arm.state.joint_fault.tolist() == [0, 0x80000]
    arm.driver.recover()
    arm.tick()
    assert not arm.state.joint_fault.any()


def test_heat_is_read(bench):
    arm = bench().engage()
    arm.suffer(overheat=".*")
    arm.tick()
    assert arm.state.joint_temperature.tolist() == [95, 95]


def test_a_lost_frame_is_ridden_out_and_counted(bench):
    arm = bench().engage()
    arm.suffer(lose=1)
    assert all(arm.tick() for _ in range(50))
    assert arm.driver.telemetry()["lost_packets"] == 1


def test_a_silent_motor_is_named(bench):
    arm = bench()
    arm.suffer(mute="elbow")
    assert "no answer from elbow (robstride 2 on lower)" in arm.failures()
    arm = bench().engage()
    arm.suffer(mute="shoulder")
    assert arm.tick(times=20)
    with pytest.raises(DriverError, match=r"no answer from shoulder \(damiao 1 on upper\);"):
        arm.tick(times=10)


def test_a_silent_robot_gives_no_state(bench):
    arm = bench().engage()
    arm.tick()
    arm.suffer(silent=True)
    assert not any(arm.tick() for _ in range(50))


@pytest.mark.parametrize(
    ("bus", "frame"),
    [
        ("upper", DAMIAO.command(1, (0, 0, 0, 0, 0))),
        ("upper", CanFrame(0x201, bytes(4))),
        ("lower", ROBSTRIDE.command(2, (0, 0, 0, 0, 0))),
    ],
)
def test_another_commander_is_refused_and_is_a_fault(bench, bus, frame):
    arm = bench()
    arm.wires[bus].put(frame)
    assert "another program commands the motors" in arm.failures()
    assert arm.sent == []
    arm = bench().engage()
    arm.wires[bus].put(frame)
    with pytest.raises(DriverError, match="another program commands the motors"):
        arm.tick()
    arm.sleep(0.6)
    assert arm.tick()


def test_other_devices_are_left_alone(bench):
    arm = bench().engage()
    for frame in (DAMIAO.enable(9), CanFrame(0x555, b"\x11" + bytes(7)), CanFrame(0x80, b"")):
        arm.wires["upper"].put(frame)
    arm.driver.read(arm.state)
    assert arm.state.joint_pos == pytest.approx([0.3, -0.4], abs=1e-3)


def test_a_full_queue_is_an_error_that_spares_the_other_bus(bench):
    arm = bench().engage()
    arm.wires["upper"].error = can.CanOperationError("Transmit buffer full")
    with pytest.raises(DriverError, match=r"cannot send on upper \(Transmit buffer full\)"):
        arm.tick(hold(0.0, 0.0))
    assert arm.machine.command.kp[1] == pytest.approx(20, abs=0.01)


@pytest.mark.parametrize(("classes", "message"), [(0x40, "bus-off"), (0x04, "error-passive")])
def test_one_bus_error_is_counted_and_a_broken_bus_is_a_fault(bench, classes, message):
    arm = bench().engage()
    inbox = arm.wires["lower"].inbox
    data = b"\x00\x20" + bytes(6)
    inbox.append(can.Message(arbitration_id=0x88, is_error_frame=True, data=data))
    assert arm.tick()
    assert arm.driver.telemetry()["bus_errors"] == 1
    inbox.append(can.Message(arbitration_id=classes, is_error_frame=True, data=data))
    with pytest.raises(DriverError, match=message):
        arm.tick()


def test_a_gain_above_the_motors_is_refused_to_a_policy_and_clamped_for_the_guard(bench):
    arm = bench().engage()
    assert arm.driver.refusal(hold(0.3, -0.4, kp=500, kd=5)) == ""
    refusal = arm.driver.refusal(hold(0.3, -0.4, kd=7.2))
    assert refusal.startswith("kd of shoulder (damiao 1 on upper) is 7.2, but the motor takes at")
    assert arm.tick(hold(0.3, -0.4, kd=7.2))
    assert arm.machine.command.kd.tolist() == [5, 5]


def test_a_policys_excess_gain_is_a_fault_that_never_reaches_the_motors(bench):
    arm = bench().engage()
    interface = RobotInterface(DriverConfig(str(arm.robot.path), "can"), arm.robot, arm.driver)
    loop = ControlLoop(interface, lambda stamp: loop.submit(stamp, hold(0.3, -0.4, kp=600)))
    arm.tick()
    stand = {"shoulder": (0.3, 20, 1), "elbow": (-0.4, 20, 1)}
    loop.guard.start_standing(Profile(period=0.02, stand=stand))
    loop.exchange.begin(0.02, running=True)
    loop.act(1)
    assert loop.guard.fault.cause is Cause.BAD_COMMAND
    assert "kp of shoulder" in loop.guard.fault.detail
    assert arm.machine.command.kp.max() < 21


def test_clamps_are_counted(bench):
    arm = bench(**having(excess_gains="clamp")).engage()
    assert arm.driver.refusal(hold(0.0, 0.0, kd=5.5)) == ""
    arm.tick(hold(20.0, 0.0, kp=0.2, kd=5.5))
    counts = {key: count for key, count in arm.driver.telemetry().items() if count}
    assert counts == {"clamped_position": 1, "clamped_kd": 2}


def test_what_is_not_a_number_is_not_sent(bench):
    arm = bench().engage()
    arm.sent.clear()
    with pytest.raises(DriverError, match="not finite"):
        arm.tick(hold(np.nan, 0.0))
    assert arm.sent == []


def test_with_time_out_the_motors_go_limp_after_close_and_the_next_run_starts(bench):
    arm = bench(on_close="time_out").engage()
    assert arm.driver.lasting_torque() is None
    arm.tick(hold(0.3, -0.4))
    arm.driver.close()
    assert arm.machine.command.kp.all()
    arm.sleep(0.11)
    assert not arm.machine.command.data.any()
    arm.driver = type(arm.driver)(arm.robot, SETTINGS)
    arm.engage().tick()
    assert not arm.state.joint_fault.any()


def test_an_arm_holds_through_close_and_the_next_start(bench):
    arm = bench().engage()
    arm.tick(hold(0.3, -0.4))
    arm.commands.clear()
    arm.driver.close()
    arm.sleep(5.0)
    arm.driver = type(arm.driver)(arm.robot, SETTINGS)
    arm.engage()
    assert arm.driver.found_holding
    assert all(command.kp.all() for command in arm.commands)
    arm.sleep(0.41)
    assert not arm.machine.command.data.any()


def test_a_start_that_fails_leaves_an_earlier_hold_on(bench):
    arm = bench().engage()
    arm.tick(hold(0.3, -0.4))
    arm.driver.close()
    arm.elbow._store = lambda number, value: None
    arm.driver = type(arm.driver)(arm.robot, SETTINGS)
    with pytest.raises(DriverError, match="keeps a timeout"):
        arm.engage()
    arm.driver.close()
    arm.sleep(5.0)
    assert arm.machine.command.kp.all()


@pytest.mark.parametrize("mute", ["", "elbow"])
def test_the_takeover_reaches_the_motors_that_answer_before_they_time_out(bench, mute):
    arm = bench().engage()
    arm.tick(hold(0.3, -0.4))
    arm.suffer(mute=mute)
    arm.sleep(0.11)  # until the freeze is noticed
    arm.driver = type(arm.driver)(arm.robot, SETTINGS)
    arm.driver.stand_by()
    arm.driver.take_over()
    arm.driver.write(hold(0.1, -0.2))
    arm.driver.close()
    arm.sleep(5.0)
    assert arm.machine.command.kp.astype(bool).tolist() == [True, not mute]
    assert arm.machine.command.target_pos == pytest.approx([0.1, 0 if mute else -0.2], abs=1e-3)


def test_the_takeover_leaves_a_fallen_motor_off_and_reports_a_dead_bus(bench):
    arm = bench().engage()
    arm.sleep(0.41)
    arm.driver = type(arm.driver)(arm.robot, SETTINGS)
    arm.driver.take_over()
    arm.driver.write(hold(0.1, -0.2))
    assert not arm.machine.command.data.any()
    arm.suffer(silent=True)
    with pytest.raises(DriverError, match="no answer from shoulder"):
        type(arm.driver)(arm.robot, SETTINGS).take_over()


def test_the_lasting_torque_is_the_thermal_models_or_a_fifth_of_the_range(bench):
    assert bench().engage().driver.lasting_torque() == pytest.approx([2.0, 3.4])
    heat = {"joints": {"shoulder": {"copper_loss": 9, "heat_capacity": 100, "cooling_time": 500}}}
    # 45 K over the air at 70 C, where 1 N m gives 9 W times 1.1965, at 5 K/W.
    lasting = bench(heat=heat).engage().driver.lasting_torque()
    assert lasting == pytest.approx([1.1965**-0.5, 3.4])


def test_a_hold_that_would_overheat_sinks_until_the_motor_can_bear_it(bench):
    heat = {"joints": {"shoulder": {"copper_loss": 4, "heat_capacity": 100, "cooling_time": 500}}}
    arm = bench(pose=(0.6, 0.0), heat=heat).engage()
    arm.tick(hold(0.5, 0.0), 300)
    lasting = arm.driver.lasting_torque()[0]
    assert abs(arm.state.joint_torque[0]) > 1.1 * lasting
    park(arm.driver, hold(0.5, 0.0), lambda *_: arm.machine.step())
    arm.driver.close()
    arm.sleep(5.0)
    assert arm.machine.command.kp.all()
    assert 0.8 * lasting < abs(arm.machine.state.joint_torque[0]) < 1.02 * lasting


def test_no_zero_is_set_and_nothing_is_saved(bench):
    arm = bench().engage()
    arm.sleep(0.41)
    arm.tick()
    arm.driver.recover()
    arm.driver.close()
    assert {frame.id >> 24 for frame in arm.sent if frame.extended} == {1, 3, 4, 17, 18}
    assert {frame.data[2] for frame in arm.sent if frame.id == 0x7FF} == {0x33, 0x55, 0xCC}
    assert {frame.data[7] for frame in arm.sent if frame.data[:7] == damiao.SPECIAL} == {0xFB, 0xFC}
