import os
import subprocess
import sys

import numpy as np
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


def test_a_reset_repeats_the_episode_or_draws_another(bundle, walker):
    robot = SimulatedRobot(bundle, walker.path, "realistic")
    first = robot.run(0.1, [0, 0, 0])
    robot.run(0.1, [0.3, 0, 0])
    robot.model.opt.gravity[2] = -20
    robot.reset()
    assert (robot.time, robot.run(0.1)) == (0, first)
    robot.reset(episode=1)
    assert robot.run(0.1).parameters != first.parameters
    robot.reset(world={"state_loss": 1})
    assert (robot.run(1).cause, robot.mode) == ("stale_state", "fault")
    robot.reset(world={})
    assert (robot.run(0.1).index, robot.fault, robot.mode) == (1, None, "run")


def test_the_model_has_the_draw_and_the_data_follows(bundle, walker):
    robot = SimulatedRobot(bundle, walker.path, {"bodies": {"trunk": {"added_mass": 1}}})
    data = robot.data
    assert robot.model.body("trunk").mass == pytest.approx(3)
    before = data.time
    robot.run(0.1)
    assert data.time - before == pytest.approx(0.1)
    assert data.body("trunk").xpos == pytest.approx(robot.position, abs=1e-4)


def test_looking_at_the_model_changes_nothing(bundle, walker):
    robot = SimulatedRobot(bundle, walker.path, "realistic")
    unseen = [robot.run(0.1), robot.run(0.1)]
    robot.reset()
    assert robot.data.qpos[2] > 0.1
    assert [robot.run(0.1), robot.run(0.1)] == unseen


def test_edits_of_the_model_and_the_data_act(bundle, walker):
    robot = SimulatedRobot(bundle, walker.path)
    robot.model.opt.gravity[:] = 0
    robot.model.body("trunk").mass = 9.4  # 10 kg with the legs
    robot.data.qpos[2] = 1.0
    robot.data.body("trunk").xfrc_applied[2] = 20.0
    robot.run(0.5)
    assert robot.position[2] == pytest.approx(1 + 0.5 * 2.0 * 0.5**2, abs=0.01)
    assert robot.model.body("trunk").subtreemass == pytest.approx(10)
    robot.model.opt.timestep = 0.001
    with pytest.raises(InputError, match="timestep: cannot change"):
        robot.run(0.1)


def test_it_switches_there_and_back(arm, tmp_path):
    hold = write_bundle(tmp_path / "hold", arm)
    bend = write_bundle(tmp_path / "bend", arm, bias=0.5, command={"kind": "pose"})
    robot = SimulatedRobot(hold, arm.path, also=[bend])
    assert (robot.time, robot.active) == (0, "hold")
    with pytest.raises(InputError, match="needs a goal"):
        robot.switch("bend")
    robot.switch("bend", [0.2, 0, 0, 1, 0, 0, 0])
    assert robot.run(0.6).command == [0.2, 0, 0, 1, 0, 0, 0]
    assert (robot.active, robot.state.joint_pos[1]) == ("bend", pytest.approx(0.5, abs=0.05))
    with pytest.raises(SimrealError, match="bend is in control already"):
        robot.switch("bend")
    robot.switch("hold")
    robot.run(0.6)
    assert np.abs(robot.state.joint_pos[1]) < 0.05
    with pytest.raises(InputError, match="did you mean 'bend'"):
        robot.switch("bent")


def test_policies_to_switch_to_are_named_beforehand(bundle, walker):
    with pytest.raises(InputError, match=r"also=\["):
        SimulatedRobot(bundle, walker.path).switch("b")
    with pytest.raises(InputError, match="two policies are called b"):
        SimulatedRobot(bundle, walker.path, also=[bundle])
