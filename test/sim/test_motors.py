"""Each effect on a flywheel, against its closed form."""

import math

import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from support.worlds import WHEEL, plant_in, run


@pytest.fixture
def wheel(tmp_path):
    return lambda world=(), **joint: plant_in(
        tmp_path, WHEEL, joints={"axle": joint}, **dict(world)
    )


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("joint", "speed"),
    [
        ({}, 2 / 0.1),
        ({"armature": 0.15}, 2 / 0.25),
        ({"damping": 0.2}, 2 / 0.2 * (1 - math.exp(-0.2 / 0.1))),
        ({"friction": 0.5}, 1.5 / 0.1),
        ({"friction": 0.5, "load_friction": 0.25}, 1.0 / 0.1),
        ({"strength": 0.8}, 1.6 / 0.1),
        ({"friction": 0.5, "static_friction": 1.0, "stribeck_speed": 0.01}, 1.5 / 0.1),
    ],
)
def test_speed_after_a_second_at_2_n_m(wheel, joint, speed, sign):
    assert run(wheel(**joint), 1, torque=2 * sign).joint_vel[-1, 0] == approx(
        sign * speed, rel=0.01
    )


def test_static_friction_holds_what_sliding_friction_would_not(wheel):
    stuck = run(wheel(friction=0.5, static_friction=2.0, stribeck_speed=0.01), 1, torque=2)
    assert abs(stuck.joint_vel[-1, 0]) < 1e-4


def test_a_weak_motor_reports_the_torque_that_it_was_asked_for(wheel):
    plant = wheel(strength=0.5)
    assert run(plant, 0.01, torque=50).joint_torque[-1, 0] == approx(10)
    assert plant.exact.joint_torque[0, 0] == approx(5)


def test_gain_errors_change_the_frequency_and_the_decay(wheel):
    log = run(wheel(kp_scale=4, kd_scale=0.5), 1, target_pos=0.1, kp=2.5, kd=0.4)
    time = 0.002 * np.arange(1, 501)
    turning = math.sqrt(100 - 1)
    wanted = 0.1 - 0.1 * np.exp(-time) * (np.cos(turning * time) + np.sin(turning * time) / turning)
    assert log.joint_pos[:, 0] == approx(wanted, abs=0.002)


def test_a_position_servo_takes_the_target_alone(wheel):
    command = {"target_pos": 0.5, "target_vel": 9, "torque": 9, "kp": 100, "kd": 7}
    assert run(wheel(servo_kp=2), 0.002, **command).joint_torque[0, 0] == approx(1)
    assert run(wheel(servo_kp=2), 0.002, target_pos=0.5).joint_torque[0, 0] == 0


def test_the_firmware_steers_by_its_offset_encoder(wheel):
    plant = wheel(encoder_offset=0.02)
    assert run(plant, 2, target_pos=0.5, kp=10, kd=2).joint_pos[-1, 0] == approx(0.5, abs=1e-5)
    assert plant.exact.joint_pos[0, 0] == approx(0.48, abs=1e-5)


@pytest.mark.parametrize("sign", [1, -1])
def test_torque_falls_along_the_motors_line(wheel, sign):
    log = run(plant := wheel(no_load_speed=20, stall_torque=20), 0.6, torque=sign * 100)
    assert plant.motors.line_use() == approx(1)
    speeds = np.r_[0, sign * log.joint_vel[:-1, 0]]
    assert sign * log.joint_torque[:, 0] == approx(np.minimum(20 - speeds, 10))
    assert speeds[-1] == approx(20 - 10 * math.exp(-0.5 / 0.1), abs=0.02)


def test_a_motor_crosses_half_its_backlash_before_the_link_moves(wheel):
    plant = wheel(backlash=0.1, armature=0.01)
    motor = run(plant, 0.2, torque=0.02).joint_pos[-1, 0]
    assert motor == approx(0.02 / 0.01 * 0.2**2 / 2, rel=0.02)
    assert plant.batch.qpos[0].sum() == approx(0, abs=1e-9)
    run(plant, 1, torque=1)
    assert plant.batch.qpos[0, 1] == approx(-0.05, abs=1e-3)


HELD = {"friction": 1000, "armature": 1000, "copper_loss": 2, "heat_capacity": 5, "cooling_time": 2}


def test_a_loaded_motor_warms_and_weakens(wheel):
    plant = wheel(**HELD)
    degrees = run(plant, 2, torque=5).joint_temperature[-1, 0]
    rate = 1 / 2 - 10 * 0.00393
    settled = 10 * (1 + 0.00393 * 5) / (1 / 2 - 10 * 0.00393)
    assert degrees == approx(25 + settled * (1 - math.exp(-2 * rate)), abs=0.01)
    assert plant.exact.joint_torque[0, 0] == approx(5 * (1 - 0.0012 * (degrees - 25)), abs=1e-3)


def test_a_hot_motor_shuts_down_until_it_is_10_k_cooler(wheel):
    log = run(wheel(**HELD, shutdown_temperature=50), 3, torque=10)
    off = log.joint_fault[:, 0] != 0
    assert log.joint_temperature.max() == approx(50, abs=0.1)
    assert log.joint_temperature[off].min() == approx(40, abs=0.1)
    assert not log.joint_torque[1:][off[:-1]].any()


def test_a_battery_sags_and_drains(wheel):
    battery = {"full_voltage": 20, "empty_voltage": 20, "resistance": 1, "capacity": 0.01}
    plant = wheel(
        {"battery": battery, "ambient_temperature": 20},
        **HELD | {"heat_capacity": 1e9, "temperature": 20, "copper_loss": 3},
    )
    power = 3 * 5**2 + 5 * run(plant, 1, torque=5).joint_vel[-1, 0]
    current = min(np.roots([1, -20, power]))  # about 5 A, at 15 V
    assert plant.motors.voltage[0] == approx(20 - current, abs=0.01)
    assert plant.motors.charge[0] == approx(1 - current / 36, abs=1e-3)


def test_a_low_battery_lowers_the_top_speed(wheel):
    battery = {"full_voltage": 30, "empty_voltage": 20, "charge": 0.4}
    assert run(wheel({"battery": battery}, no_load_speed=10), 1, torque=10).joint_vel[
        -1, 0
    ] == approx(8, abs=0.01)
