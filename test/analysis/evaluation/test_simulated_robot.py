import os
import subprocess
import sys

import pytest
from support.bundles import write_bundle

from simreal_deploy import InputError, SimrealError
from simreal_deploy.analysis.evaluation.simulated_robot import SimulatedRobot

USERS_TESTS = """
import sys

def test_the_plugin_is_light():
    assert not {"numpy", "mujoco", "onnxruntime"} & set(sys.modules)

def test_the_arm_waves(simulated_robot):
    arm = simulated_robot("two_link_wave", "two_link_arm", "realistic")
    assert not arm.run(0.2).fell
"""


@pytest.fixture
def bundle(tmp_path, walker):
    return write_bundle(tmp_path / "b", walker, command={"kind": "twist"})


def test_a_users_tests_get_the_fixture(tmp_path):
    (tmp_path / "test_mine.py").write_text(USERS_TESTS)
    plugin = "simreal_deploy.analysis.evaluation.pytest_plugin"
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    line = [sys.executable, "-m", "pytest", "-p", plugin]
    run = subprocess.run(line, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert "2 passed" in run.stdout


def test_time_passes_in_stretches_and_the_command_holds(bundle, walker):
    robot = SimulatedRobot(bundle, walker.path, {"joints": {".*": {"encoder_offset": 0.1}}})
    robot.run(0.2, [0.3, 0, 0])
    stretch = robot.run(0.1)
    assert (stretch.duration, stretch.command) == (0.1, [0.3, 0, 0])
    assert robot.time == robot.state.time == pytest.approx(0.3)
    assert robot.position[2] == pytest.approx(0.17, abs=0.01)
    assert robot.orientation[0] == pytest.approx(1, abs=0.01)


def test_it_repeats_an_episode_of_an_evaluation(bundle, walker):
    robot = SimulatedRobot(bundle, walker.path, "realistic", seed=4, episode=2)
    wanted = robot.evaluate(episodes=3, duration=0.2, command=[0.1, 0, 0]).episodes[2]
    assert robot.run(0.2, wanted.command) == wanted


def test_a_fault_stops_it(bundle, walker):
    robot = SimulatedRobot(bundle, walker.path, {"state_loss": 1})
    assert robot.run(1).cause == robot.fault.cause == "stale_state"
    with pytest.raises(SimrealError, match=r"has stopped \(stale_state"):
        robot.run(1)


def test_a_slip_in_a_world_is_refused(bundle, walker):
    with pytest.raises(InputError, match="did you mean 'command_delay'"):
        SimulatedRobot(bundle, walker.path, {"comand_delay": 1})
