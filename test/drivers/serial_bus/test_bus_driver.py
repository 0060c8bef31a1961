# ruff: noqa: E402
import math

import pytest
from support import needs

needs.module("serial")

from support.hardware.serial_bus import CALIBRATION, Chain, write_robot

from simreal_deploy.common.errors import DriverError
from simreal_deploy.drivers.serial_bus.motor import ServoFault
from simreal_deploy.drivers.serial_bus.protocol import Code

COUNT = math.tau / 4096
POSE = [0.5, -0.3]


@pytest.fixture(params=["feetech", "dynamixel"])
def make(request, tmp_path):
    return lambda **keys: Chain(request.param, write_robot(request.param, tmp_path, **keys))


@pytest.fixture
def holding(make):
    chain = make()
    chain.pose(POSE)
    chain.engage().run(POSE, 5)
    return chain


def failures(chain):
    chain.driver.open()
    return "\n".join(each.text for each in chain.driver.inspect() if each.level == "failure")


def test_opening_reading_and_inspecting_send_nothing_but_reads(make):
    chain = make(servos={".*": {"p_gain": 16}})
    chain.pose(POSE)
    assert not failures(chain)
    assert chain.driver.read(chain.state)
    chain.driver.close()
    assert {packet.code for packet in chain.wire.sent} == {Code.SYNC_READ}
    assert chain.state.joint_pos == pytest.approx(POSE, abs=COUNT)
    assert chain.state.joint_temperature.tolist() == [30, 30]
    assert chain.driver.telemetry() == {"lost_packets": 0, "clamped_goals": 0, "voltage": 12.0}


@pytest.mark.parametrize("calibration", [None, CALIBRATION])
def test_the_arm_follows_and_reports_its_speed(make, calibration):
    chain = make(calibration=calibration).engage()
    chain.run([-0.4, 0.6], round(0.04 / chain.driver.period))
    assert chain.driver.read(chain.state)
    assert abs(chain.machine.state.joint_vel).min() > 0.5
    assert chain.state.joint_vel == pytest.approx(chain.machine.state.joint_vel, abs=0.013)
    chain.run([-0.4, 0.6], round(0.8 / chain.driver.period))
    assert chain.machine.state.joint_pos == pytest.approx([-0.4, 0.6], abs=0.08)  # gravity's sag
    assert chain.state.joint_pos == pytest.approx(chain.machine.state.joint_pos, abs=0.005)


def test_lerobots_zero_is_mid_range_and_its_offset_is_not_applied_again(make):
    chain = make(calibration=CALIBRATION)
    chain.pose([100 * COUNT, 100 * COUNT])
    assert not failures(chain)
    elbow = 2200 + (100 if chain.name == "dynamixel" else -100)  # which reverses by itself
    assert chain.values(chain.family.position) == [1900 + 100, elbow]
    chain.driver.read(chain.state)
    assert chain.state.joint_pos == pytest.approx([100 * COUNT] * 2)


@pytest.mark.parametrize(
    ("register", "value", "words"),
    [
        ("model", 9, "is model 9"),
        ("mode", 1, "operating mode 1"),
        ("homing_offset", 5, "offset 5, but the file has 900"),
    ],
)
def test_another_servo_than_the_files_describe_gets_no_torque(make, register, value, words):
    chain = make(calibration=CALIBRATION)
    chain.devices[1].set(getattr(chain.family, register), value)
    assert words in failures(chain)
    with pytest.raises(DriverError, match=rf"elbow \(id 3\).*{words}"):
        chain.driver.engage()


@pytest.mark.parametrize("lost", [0, 1, 3])
def test_torque_comes_on_only_where_the_joint_stands_even_if_goals_are_lost(make, lost):
    chain = make()
    chain.pose(POSE)
    chain.engage()
    losses = iter(range(lost))
    chain.wire.loses = lambda packet: (
        chain.writes_to(chain.family.goal, packet) and next(losses, None) is not None
    )
    handle = chain.firmware.handle
    leads = []

    def watched(packet):
        handle(packet)
        on = [each for each in chain.devices if each.get(chain.family.torque)]
        leads.extend(abs(each.get(chain.family.goal) - each.counts) for each in on)

    chain.firmware.handle = watched
    for _ in range(lost + 1):
        chain.driver.write(chain.command(POSE))
    assert chain.values(chain.family.torque) == [1, 1]
    assert max(leads) <= 1


def test_a_lost_torque_switch_is_sent_again(make):
    chain = make().engage()
    chain.wire.loses = lambda packet: chain.writes_to(chain.family.torque, packet)
    chain.run([0, 0], 2)
    chain.wire.loses = lambda packet: False
    chain.run([0, 0], 4)
    assert chain.values(chain.family.torque) == [1, 1]


def test_kp_0_is_torque_off_with_no_goal_after_it(holding):
    holding.run(POSE, 5, kp=[30, 0])
    assert holding.values(holding.family.torque) == [1, 0]
    holding.wire.sent.clear()
    holding.run(POSE, 5, kp=0)
    assert not any(holding.writes_to(holding.family.goal, each) for each in holding.wire.sent)
    assert not holding.machine.command.kp.any()


def test_gains_and_torque_limit_are_set_but_no_eeprom_is_written(make):
    chain = make(servos={"elbow": {"p_gain": 20}, ".*": {"p_gain": 16, "torque_limit": 0.2}})
    if chain.name == "feetech":
        chain.devices[0].set(chain.family.lock, 0)
    chain.engage().run([0, 0], 3)
    assert chain.values(chain.family.p_gain) == [16, 20]
    assert chain.values(chain.family.effort) == [{"feetech": 200, "dynamixel": 177}[chain.name]] * 2
    assert [device.eeprom_writes for device in chain.devices] == [0, 0]


def test_a_servo_that_does_not_take_its_settings_is_named(make):
    chain = make(servos={"elbow": {"torque_limit": 0.5}}).engage()
    chain.wire.loses = lambda packet: chain.writes_to(chain.family.effort, packet)
    with pytest.raises(DriverError, match=r"elbow \(id 3\) does not take its settings"):
        chain.run([0, 0], 300)


def test_goals_stop_at_the_servos_own_limits(make):
    chain = make(calibration=CALIBRATION).engage()
    chain.run([3.0, 0.0], 2)
    assert chain.values(chain.family.goal) == [3300, 2200]
    assert chain.driver.telemetry()["clamped_goals"] == 2


def test_a_joint_outside_its_servos_limits_is_not_pulled_in(make):
    chain = make()
    chain.devices[0].set(chain.family.max_position, 2100)
    chain.pose(POSE)
    assert "shoulder (id 7): is outside its own position limits" in failures(chain)
    with pytest.raises(DriverError, match="would jump"):
        chain.engage().run(POSE, 2)
    assert chain.values(chain.family.torque) == [0, 1]


def test_one_lost_answer_costs_one_state_and_leaves_no_zero(holding):
    holding.suffer(lose=1)
    before = holding.state.joint_pos.copy()
    assert not holding.driver.read(holding.state)
    assert (holding.state.joint_pos == before).all()
    assert all(holding.run(POSE, 3))
    assert holding.driver.telemetry()["lost_packets"] == 1


def test_the_first_read_has_a_state_so_that_a_held_arm_is_not_dropped(holding):
    holding.driver.close()
    holding.driver = holding.new_driver()
    holding.engage()
    holding.wire.loses = lambda packet: True
    assert holding.driver.read(holding.state)


@pytest.mark.parametrize(("joint", "other"), [("shoulder", "elbow"), ("elbow", "shoulder")])
def test_a_silent_servo_is_named_and_not_those_behind_it(holding, joint, other):
    holding.suffer(mute=joint)
    with pytest.raises(DriverError, match=f"no answer from {joint}") as error:
        holding.run(POSE, 200)
    assert other not in str(error.value)
    assert abs(holding.state.joint_pos).min() > 0.2


def test_a_dead_link_gives_no_state_and_inspection_says_where_to_look(holding):
    holding.suffer(silent=True)
    assert not any(holding.run(POSE, 20))
    with pytest.raises(DriverError, match=r"no servo answers .* 1000000 baud"):
        holding.driver.recover()


def test_a_servo_that_restarted_stays_limp_until_reset_and_is_then_set_up_again(make):
    chain = make(servos={".*": {"p_gain": 16}}).engage()
    chain.run([0, 0], 5)
    chain.suffer(silent=True)
    chain.run([0, 0], 30)
    for device in chain.devices:
        device.power_on()
    chain.suffer()
    with pytest.raises(DriverError, match="has lost its torque"):
        chain.run([0, 0], 5)
    chain.run([0, 0], 5)
    assert chain.values(chain.family.torque) == [0, 0]
    assert chain.state.joint_fault.tolist() == [ServoFault.DROPPED] * 2
    chain.pose(POSE)
    chain.driver.recover()
    chain.run(POSE, 5)
    assert chain.values(chain.family.torque) == [1, 1]
    assert chain.values(chain.family.p_gain) == [16, 16]
    assert not chain.state.joint_fault.any()


def test_a_failed_servo_reports_its_bits_until_reset(holding):
    holding.suffer(fail="elbow", overheat="shoulder")
    holding.run(POSE, 6)
    bits = {"feetech": 0x08, "dynamixel": 0x20}[holding.name]
    assert holding.state.joint_fault.tolist() == [0, bits | ServoFault.DROPPED]
    assert holding.state.joint_temperature.tolist() == [95, 30]
    holding.suffer()
    holding.run(POSE, 6)
    assert holding.values(holding.family.torque) == [1, 0]
    holding.driver.recover()
    holding.run(POSE, 6)
    assert holding.values(holding.family.torque) == [1, 1]
    assert not holding.state.joint_fault.any()


def test_a_clean_close_leaves_the_arm_holding_and_ready_for_goals(holding):
    holding.driver.close()
    holding.wait(0.5)
    assert holding.machine.state.joint_pos == pytest.approx(POSE, abs=0.08)
    assert holding.devices[0].write(holding.family.goal.address, holding.family.goal.encode(9)) == 0


@pytest.mark.parametrize("kp", [0, 30])
def test_a_takeover_sends_the_safe_state_and_switches_nothing_on(holding, kp):
    holding.devices[1].set(holding.family.torque, 0)
    holding.driver = holding.new_driver()
    holding.driver.take_over()
    holding.driver.write(holding.command([100 * COUNT, 0], kp))
    assert holding.values(holding.family.torque) == [kp > 0, 0]
    assert (holding.values(holding.family.goal)[0] == 2148) == (kp > 0)
