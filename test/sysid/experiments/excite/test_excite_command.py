import numpy as np
import pytest
from support import needs
from support.robots import WALKER, write_robot
from support.stack import new_domain, read_bag, simreal
from typer.testing import CliRunner

from simreal_deploy import Policy, Robot
from simreal_deploy.cli.main import app
from simreal_deploy.common.errors import InputError
from simreal_deploy.drivers.driver import Driver
from simreal_deploy.drivers.mujoco_driver import MujocoDriver
from simreal_deploy.ros.stack import Stack

BRIEF = ["--signal", "multisine", "--duration", "2"]


class Unplugged(Driver):
    def read(self, state):
        return False

    def write(self, command):
        pytest.fail("nothing may reach the motors")


def excite(*words):
    return CliRunner().invoke(app, ["excite", *map(str, words)], catch_exceptions=False)


@pytest.mark.slow
def test_it_records_a_floating_robot_hanging(tmp_path):
    needs.module("rclpy")
    robot = write_robot(tmp_path, WALKER)
    bag = tmp_path / "bag"
    done = simreal("excite", "--robot", robot.path, "--record", bag, *BRIEF)
    assert done.returncode == 0, done.stdout + done.stderr
    heights = [each.pose.pose.position.z for each in read_bag(bag, "/sim/ground_truth")]
    assert min(heights[-100:]) > 0.5
    assert np.ptp([each.position for each in read_bag(bag, "/joint_states")], axis=0).min() > 0.1


def test_it_writes_a_bundle_with_the_gains_that_it_prints(tmp_path):
    words = ["--kp", "20", "--kp", "elbow=12", "--joints", "elbow", "-o", tmp_path / "b", *BRIEF]
    printed = excite("--robot", "two_link_arm", *words).output
    assert Policy.load(tmp_path / "b", Robot.load("two_link_arm")).stand_command.kp.tolist() == [
        20,
        12,
    ]
    row = next(line for line in printed.splitlines() if line.startswith("shoulder"))
    assert row.split()[2:4] == ["held", "20"]


@pytest.fixture
def on_hardware(tmp_path, monkeypatch):
    """Words for a real walker, and the processes that each call would have started."""
    needs.module("rclpy")
    started = []
    drivers = {"own": Unplugged, "mujoco": MujocoDriver}
    monkeypatch.setattr("simreal_deploy.drivers.registry.driver_class", drivers.get)
    monkeypatch.setattr(
        "simreal_deploy.ros.supervisor.supervise", lambda each, console: started.append(each) or 0
    )
    monkeypatch.setenv("ROS_DOMAIN_ID", str(new_domain()))
    robot = write_robot(tmp_path, WALKER, joints={".*": {"max_torque": 8, "max_speed": 20}})
    return ["--robot", robot.path, "--driver", "own", "--record", tmp_path / "bag", *BRIEF], started


def test_a_real_legged_robot_must_be_said_to_hang(on_hardware):
    words, started = on_hardware
    with pytest.raises(InputError, match="add --hanging"):
        excite(*words)
    assert not started


def test_so_must_one_on_which_simreal_run_plays_the_bundle(on_hardware, tmp_path):
    words, _ = on_hardware
    robot, driver = (str(words[words.index(flag) + 1]) for flag in ("--robot", "--driver"))
    excite("--robot", robot, "-o", tmp_path / "b", *BRIEF)
    options = {"policy": str(tmp_path / "b"), "robot": robot, "driver": driver}
    with pytest.raises(InputError, match="add --hanging"):
        Stack(**options).plan()
    assert Stack(**options, hanging=True).plan().processes


@pytest.mark.slow
def test_on_hardware_it_waits_for_the_operator(on_hardware):
    words, started = on_hardware
    assert "waiting for the services" in excite(*words, "--hanging").output
    assert "start:=false" in started[0].processes[0].command


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "either --record DIR"),
        (["-o", "."], "exists already"),
        (["-o", "new", "--frequencies", "3"], "give two"),
        (["-o", "new", "--kp", "elbow=stiff"], "kp.elbow: should be a valid number"),
        (["-o", "new", "--rate", "1000"], "above the servo loop's 500 Hz"),
        (["-o", "new", "--emulate"], "has no emulator"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine").touch()
    with pytest.raises(InputError, match=message):
        excite("--robot", "two_link_arm", *words)
    assert [each.name for each in tmp_path.iterdir()] == ["mine"]
