"""Every way out leaves a hardware driver with the safe state."""

import os
import signal

import psutil
import pytest
from numpy.testing import assert_allclose
from support import bench
from support.bundles import write_bundle
from support.stack import WAIT_TIMEOUT, read_bag

from simreal_deploy import Bag


def two_ctrl_cs(run, robot):
    for _ in range(2):
        os.killpg(run.process.pid, signal.SIGINT)


ENDINGS = {
    "two_ctrl_cs": (two_ctrl_cs, 0),
    "sigterm": (lambda run, _: run.process.terminate(), 0),
    "supervisor_killed": (lambda run, _: run.process.kill(), -signal.SIGKILL),
    "robot_node_killed": (lambda run, _: run.child("nodes.robot_node").kill(), 1),
    "servo_killed": (lambda run, _: run.child("simreal_deploy.servo").kill(), 1),
    "exception": (lambda _, robot: robot.path.with_name("crash").touch(), 1),
}


@pytest.fixture
def robot(tmp_path):
    return bench.write_arm(tmp_path / "arm", safe_state="damping")


@pytest.fixture
def name():
    return ""


@pytest.fixture
def run(start, robot, tmp_path, name):
    bundle = write_bundle(tmp_path / "bundle", robot, rate=5)
    environment = bench.install(tmp_path / "site")
    words = ["--policy", bundle, "--robot", robot.path, "--driver", "bench"]
    words += ["--record-faults", tmp_path / "faults"]
    if name == "robot_node_killed":
        words += ["--record-runs", tmp_path / "runs"]
    run = start(*words, environment=environment)
    run.operator.reach("passive")
    run.operator.call_when_ready("stand")
    run.operator.call_when_ready("start")
    run.operator.reach("run")
    assert bench.last_command(robot).kp.all()
    return run


@pytest.mark.slow
@pytest.mark.realtime
@pytest.mark.parametrize("name", ENDINGS)
def test_an_ending_leaves_damping(run, robot, name, tmp_path):
    end, status = ENDINGS[name]
    servo = run.child("simreal_deploy.servo")
    end(run, robot)
    assert run.process.wait(WAIT_TIMEOUT) == status
    run.operator.wait(lambda: has_ended(servo))
    last = bench.last_command(robot)
    assert_allclose(
        [last.kp, last.kd, last.torque, last.target_vel], [[0, 0], [1, 1], [0, 0], [0, 0]]
    )
    assert ("Traceback" in run.output) == (name == "exception")
    faults = list(tmp_path.glob("faults/*"))
    assert len(faults) == (status == 1)
    for folder in faults:
        run.operator.wait(lambda folder=folder: str(folder) in run.output)
        assert Bag.open(folder).notes["fault"]
    if name == "robot_node_killed":
        faults += [next(tmp_path.glob("runs/*"))]
    for folder in faults:
        assert read_bag(folder, "/mode")[-1].data == "fault"
        statuses = (each for array in read_bag(folder, "/diagnostics") for each in array.status)
        assert any(each.name == "robot_node: guard" and each.level == 2 for each in statuses)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.slow
@pytest.mark.realtime
def test_a_frozen_robot_node_leaves_damping_and_a_latched_fault(run, robot):
    node = run.child("nodes.robot_node")
    node.suspend()
    run.operator.wait(lambda: not bench.last_command(robot).kp.any())
    node.resume()
    run.operator.reach("fault")
    assert "node_silent" in run.operator.call("stand").message


@pytest.mark.slow
@pytest.mark.realtime
def test_a_driver_that_waits_for_its_robot_can_be_ended(start, robot, tmp_path):
    robot.path.with_name("unplugged").touch()
    words = ("--policy", write_bundle(tmp_path / "b", robot), "--robot", robot.path)
    run = start(*words, "--driver", "bench", environment=bench.install(tmp_path / "site"))
    run.operator.wait(robot.path.with_name("waiting").exists)
    servo = run.child("simreal_deploy.servo")
    run.process.terminate()
    run.process.wait(WAIT_TIMEOUT)
    assert has_ended(servo)
    assert "ended before the driver had opened" in run.output
