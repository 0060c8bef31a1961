"""Whole runs on the Unitree emulator, in which the operator has nothing but the robot's remote."""

import contextlib

import numpy as np
import pytest
import yaml
from support import needs
from support.cases import Case
from support.stack import WAIT_TIMEOUT

from simreal_deploy import Robot
from simreal_deploy.analysis.replay.ticks import Ticks
from simreal_deploy.common.share import find_robot
from simreal_deploy.drivers.driver import GANTRY_TIME
from simreal_deploy.importers.importer import import_policy
from simreal_deploy.importers.overrides import Overrides
from simreal_deploy.recording.reading.bag import Bag
from simreal_deploy.robot.rotations import gravity_direction
from simreal_deploy.robot.state import state_layout

needs.module("rclpy")
needs.module("cyclonedds")

from support.pad import DOWN, L1, L2, R1, A, Pad, X, Y  # noqa: E402

EMULATED = ("--driver", "unitree", "--emulate", "--no-tf")


class Session:
    def __init__(self, run, stack):
        self.run = run
        self.operator = run.operator
        self._stack = stack
        self._truth = self.operator.listen("GROUND_TRUTH")
        self.until(lambda: self.operator.mode == "passive" and self._truth)

    def switch_on(self):
        self.remote = Pad(self.operator.node, "sim/remote")
        self._stack.callback(self.remote.unplug)

    def until(self, condition):
        def holds():
            assert self.operator.mode != "fault"
            assert self.run.process.poll() is None
            return condition()

        self.operator.wait(holds)

    def press(self, *buttons):
        for state in ((), buttons[:1], buttons, ()):
            self.remote.set(*state)
            self.operator.pause(0.15)

    def press_until(self, buttons, mode):
        """For `stand` and `start`, which are refused until the nodes and the robot are ready."""
        self.until(lambda: self.press(*buttons) or self.operator.mode == mode)

    @property
    def height(self):
        return self._truth[-1].pose.pose.position.z

    @property
    def speed(self):
        """m/s forward, over about a stride."""
        return np.mean([each.twist.twist.linear.x for each in self._truth[-100:]])

    @property
    def worst_tilt(self):
        turns = [each.pose.pose.orientation for each in self._truth]
        down = gravity_direction(np.array([[q.w, q.x, q.y, q.z] for q in turns]).T)[2]
        return np.arccos(np.clip(-down, -1, 1)).max()


@pytest.fixture
def session(start):
    with contextlib.ExitStack() as stack:
        yield lambda *words: Session(start(*words, *EMULATED), stack)


@pytest.mark.slow
@pytest.mark.realtime
def test_a_go2_rises_walks_and_lies_down(session, tmp_path):
    bag = tmp_path / "bag"
    go2 = session(
        "--policy", "go2_walk", "--robot", "go2", "--mishap", "battery=15@1", "--record", bag
    )
    go2.until(lambda: go2.height < 0.2)
    go2.switch_on()
    go2.press_until((L1, Y), "stand")
    go2.press_until((L1, X), "run")
    assert go2.height > 0.26
    go2.remote.set(forward=1.0)
    go2.until(lambda: go2.speed > 0.8)
    go2.press(L1, A)
    assert go2.operator.mode == "stopping"
    go2.until(lambda: go2.operator.mode == "passive")
    assert go2.height < 0.2
    assert go2.worst_tilt < 0.35
    go2.press(L1, X)
    go2.until(lambda: "refused the remote's start: the battery is at 15%" in go2.run.output)
    go2.until(lambda: "emulator: the head lamp flashes at level 10: " in go2.run.output)
    go2.run.process.terminate()
    assert go2.run.process.wait(WAIT_TIMEOUT) == 0

    def top_speed(**options):
        forward = state_layout(12)["base_lin_vel"].start
        ticks = Ticks(Bag.open(bag), **options).stream()
        return max(tick.consumed.state[forward] for tick in ticks)

    assert top_speed() == 0  # the loop made no estimate, since this policy reads none
    assert top_speed(with_estimate=True) > 0.7


@pytest.fixture
def g1_words(tmp_path):
    walk = Case("unitree_rl_lab_g1")
    dance = Case("unitree_rl_lab_g1_dance")
    content = yaml.safe_load(find_robot("g1").read_text())
    content["model"] = str(walk.folder / "robot/scene.xml")
    content["drivers"]["unitree"]["supported"] = True
    path = tmp_path / "g1.yaml"
    path.write_text(yaml.safe_dump(content, sort_keys=False))
    robot = Robot.load(path)
    import_policy(walk.source, robot, tmp_path / "walk")
    import_policy(dance.source, robot, tmp_path / "dance", Overrides())
    return "--policy", tmp_path / "walk", "--policy", tmp_path / "dance", "--robot", path


@pytest.mark.slow
@pytest.mark.realtime
def test_a_g1_is_stood_lowered_walked_danced_halted_hoisted_and_stopped(g1_words, session):
    g1 = session(*g1_words)
    operator = g1.operator
    active = operator.listen("ACTIVE_POLICY")
    assert "L2+DOWN, held for 1 s, switches to dance" in g1.run.output
    g1.switch_on()
    g1.press_until((L1, Y), "stand")
    assert operator.call("gantry/lower").success
    operator.pause(GANTRY_TIME)
    g1.press_until((L1, X), "run")
    assert operator.call("gantry/slacken").success

    g1.remote.set(forward=0.6)
    g1.until(lambda: g1.speed > 0.4)
    g1.press(L2, DOWN)
    assert "hold L2+DOWN for 1 s to switch to dance" in g1.run.output
    g1.remote.set(L2, DOWN)
    g1.until(lambda: active[-1].data == "dance")
    operator.pause(2.0)
    g1.press(R1, X)
    g1.until(lambda: active[-1].data == "walk")

    g1.press(L1, A)
    operator.pause(3.0)
    assert operator.mode == "stopping"
    assert g1.height > 0.7
    assert abs(g1.speed) < 0.1
    assert operator.call("gantry/hoist").success
    g1.until(lambda: operator.mode == "passive")
    assert g1.height > 0.7
