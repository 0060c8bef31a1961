# ruff: noqa: E402
"""Servos as LeRobot knows them and leaves them. Addresses and values are LeRobot's and BAM's."""

import json

import pytest
from support import needs

needs.module("serial")

from support.hardware.serial_bus import Chain, write_robot

from simreal_deploy import Robot
from simreal_deploy.common.errors import DriverError
from simreal_deploy.drivers.serial_bus.protocol import Register

RANGES = {
    "shoulder_pan": (720, 3380),
    "shoulder_lift": (900, 3200),
    "elbow_flex": (930, 3160),
    "wrist_flex": (900, 3200),
    "wrist_roll": (0, 4095),
    "gripper": (2030, 3620),  # 2.44 rad
}


def so101(**settings):
    robot = Robot.load("so101")
    robot.file.drivers["feetech"].update(settings)
    return Chain("feetech", robot)


def calibrated(folder, ranges, **settings):
    content = {
        name: {"id": at, "drive_mode": 0, "homing_offset": 0, "range_min": low, "range_max": high}
        for at, (name, (low, high)) in enumerate((RANGES | ranges).items(), 1)
    }
    (folder / "arm.json").write_text(json.dumps(content))
    return so101(lerobot_calibration=str(folder / "arm.json"), **settings)


def problems(chain, kind):
    chain.driver.open()
    found = chain.driver.inspect()
    return [f"{f.level}: {f.text}" for f in found if f.kind == kind and f.level != "ok"]


@pytest.mark.parametrize(("p_gain", "stiffness"), [(16, 7.7), (32, 15.4)])
def test_an_emulated_sts3215s_stiffness_follows_its_p_gain(p_gain, stiffness):
    chain = so101(servos={".*": {"p_gain": p_gain}}).engage()
    chain.run([0] * 6, 3)
    assert chain.machine.command.kp == pytest.approx([stiffness] * 6, rel=0.02)


def test_a_safe_kp_that_the_p_gain_cannot_give_is_pointed_out():
    chain = so101()
    assert not problems(chain, "stiffness")
    chain.robot.safe_kp = 17.8 + 0 * chain.robot.safe_kp
    (text,) = problems(chain, "stiffness")
    assert "P 16 gives a stiffness of about 7.8, but safe_kp is 17.8" in text


@pytest.mark.parametrize(("fraction", "duty"), [(0.3, 300), (0.5, 500), (1.0, 500)])
def test_the_torque_limit_is_of_full_duty_and_within_the_stored_limit(fraction, duty):
    chain = so101(servos={"gripper": {"torque_limit": fraction}}).engage()
    chain.run([0] * 6, 3)
    assert chain.values(Register(16, 2)) == [1000] * 5 + [500]
    assert chain.values(Register(48, 2)) == [1000] * 5 + [duty]


def test_a_firm_grip_has_half_the_torque_and_its_overload_cut_is_no_fault():
    chain = so101().engage()
    shut = [0, 0, 0, 0, 0, -1.5]  # beyond the end stop
    jaw = chain.devices[5]
    chain.run(shut, 3)
    chain.wait(1.0)
    assert jaw.get(Register(60, 2, sign_bit=10)) == -500
    chain.wait(1.5)
    assert (jaw.get(Register(60, 2, sign_bit=10)), jaw.get(Register(65))) == (-200, 0x20)
    assert chain.driver.read(chain.state)
    assert not chain.state.joint_fault.any()


@pytest.mark.parametrize("recorded", [(3, 4092), (0, 4095), (60, 3990)])
@pytest.mark.parametrize("joint", ["shoulder_lift", "gripper"])
def test_a_range_that_crossed_the_encoders_wrap_gets_no_torque(tmp_path, joint, recorded):
    chain = calibrated(tmp_path, {joint: recorded})
    (text,) = problems(chain, "calibration")
    assert text.startswith(f"failure: {joint}")
    with pytest.raises(DriverError, match="crossed the encoder's wrap"):
        chain.driver.engage()


def test_a_whole_turn_passes_for_the_wrist_and_for_a_joint_that_is_listed(tmp_path):
    assert not problems(calibrated(tmp_path, {}), "calibration")
    chain = calibrated(tmp_path, {"shoulder_pan": (0, 4095)}, full_turn=["shoulder_pan"])
    assert not problems(chain, "calibration")


@pytest.mark.parametrize("ranges", [{"elbow_flex": (1900, 3160)}, {"wrist_roll": (3, 4092)}])
def test_a_range_unlike_the_models_gets_a_warning(tmp_path, ranges):
    (text,) = problems(calibrated(tmp_path, ranges), "calibration")
    assert text.startswith(f"warning: {next(iter(ranges))}")


@pytest.mark.parametrize(
    ("family", "address", "number", "name"),
    [
        ("feetech", 3, 2825, "STS3250"),
        ("feetech", 3, 11272, "SM8512BL"),
        ("dynamixel", 0, 1110, "XH540-W150"),
        ("dynamixel", 0, 1210, "XC330-T181"),
        ("dynamixel", 0, 1220, "XC330-T288"),
    ],
)
def test_lerobots_other_servos_are_known(tmp_path, family, address, number, name):
    chain = Chain(family, write_robot(family, tmp_path))
    chain.devices[0].set(Register(address, 2), number)
    chain.engage()
    assert any(name in each.text for each in chain.driver.inspect() if each.level == "ok")


@pytest.mark.parametrize(("model", "level"), [(777, "failure"), (2825, "warning")])
def test_mixed_feetech_firmware_is_refused_within_one_model(tmp_path, model, level):
    chain = Chain("feetech", write_robot("feetech", tmp_path))
    assert not problems(chain, "firmware")
    chain.devices[1].set(Register(1), 9)
    chain.devices[1].set(Register(3, 2), model)
    (text,) = problems(chain, "firmware")
    assert text.startswith(level)
    assert "3.10 on shoulder (id 7); 3.9 on elbow (id 3)" in text
