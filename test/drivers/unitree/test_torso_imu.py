import numpy as np
import pytest

from simreal_deploy.drivers.registry import make_driver
from simreal_deploy.drivers.unitree.bus import TORSO_IMU
from simreal_deploy.robot.rotations import gravity_direction


def body(robot, name):
    return robot.source.model.body(name).id


def test_only_a_g1s_torso_has_one(robot_of):
    def has(variant, name, **settings):
        robot = robot_of(variant)
        driver = make_driver("unitree", robot, settings={"variant": variant, **settings})
        return driver.second_imu(body(robot, name)) is not None

    assert has("g1", "waist_pitch")
    assert has("g1_23dof", "waist_yaw")
    assert not has("g1", "waist_yaw")
    assert not has("g1", "pelvis")
    assert not has("g1", "waist_pitch", torso_imu=False)
    assert not has("h1_2", "torso")


def test_it_reads_the_torso_until_it_is_silent_or_frozen(bench_of):
    bench = bench_of("g1", ticking=False)
    robot, machine, firmware = bench.robot, bench.machine, bench.firmware
    pose = np.zeros(len(robot.joint_names))
    pose[robot.index("waist_pitch_joint")] = 0.5
    machine.simulator.pose(pose)
    machine.sense()
    driver = bench.unopened()
    driver.open()
    imu = driver.second_imu(body(robot, "waist_pitch"))

    def tick():
        machine.state.base_ang_vel[0] += 1e-3
        firmware.tick()
        firmware.serve(0.0)
        bench.until(lambda: driver.read(bench.state) or firmware.tick() or firmware.serve(0.0))
        return imu.read()

    assert not firmware._writers[TORSO_IMU].has_been_heard
    reading = bench.until(tick)
    assert gravity_direction(reading.quat) == pytest.approx(
        (np.sin(0.5), 0, -np.cos(0.5)), abs=1e-5
    )
    assert gravity_direction(bench.state.base_quat) == pytest.approx((0, 0, -1), abs=1e-5)
    for mishap in ("silent", "frozen"):
        bench.suffer(torso_imu=mishap)
        assert not any([tick() for _ in range(30)][20:])
        bench.suffer()
        bench.until(tick)
