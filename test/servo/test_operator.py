"""The remote and the console's figures, in the servo loop, in simulated time."""

import numpy as np
import pytest
from support.bundles import write_bundle

from simreal_deploy import MotorCommand, Policy, Robot
from simreal_deploy.common.link import Link
from simreal_deploy.common.signals import Ending
from simreal_deploy.drivers.alerts import Alert, Pulse
from simreal_deploy.drivers.config import DriverConfig
from simreal_deploy.drivers.driver import Remote
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.policy.profile import profile_of
from simreal_deploy.safety.modes import Cause, Mode
from simreal_deploy.servo import messages
from simreal_deploy.servo.health import Health
from simreal_deploy.servo.routes import Routes
from simreal_deploy.servo.servo import Servo

CHORDS = ("r1+x", "r1+up", "l2+down")  # of two walkers and a motion


class Bench:
    def __init__(self, robot, folder, first_run=1.0):
        self.policy = Policy.load(write_bundle(folder, robot), robot)
        ours, theirs = Link.ends()
        setup = messages.Setup(DriverConfig(str(robot.path), "mujoco"), first_run=first_run)
        self.link = Link(ours)
        self.heard = []
        self.servo = Servo(setup, RobotInterface(setup.config), Link(theirs), Ending())
        self.guard = self.servo.guard
        for token, name in enumerate("abc"):
            role = {"name": name, "standby": bool(token), "chord": CHORDS[token]}
            role["twist_range"] = None if name == "c" else [(-1.0, 1.0)] * 3
            profile = profile_of(self.policy, token).model_copy(update=role)
            self.link.send(messages.PolicyProfile(profile.model_dump_json()))

    def hold(self, buttons, ticks=2, forward=0.0):
        sticks = (0.0, forward, 0.0, 0.0)
        remote = None if buttons is None else Remote(sticks, frozenset(buttons.split()))
        self.servo.driver.remote = remote
        for _ in range(ticks):
            for message in (messages.Heartbeat(), *map(messages.Alive, range(3))):
                self.link.send(message)
            self.servo.tick()
            self.servo.pacer.advance(wait=False)
            while (message := self.link.receive()) is not None:
                self.heard.append(message)
                if isinstance(message, messages.PolicyRequest):
                    answer = self.policy.stand_command.data.tobytes()
                    self.link.send(messages.PolicyCommand(message.stamp, answer))

    def last(self, kind):
        return next(message for message in reversed(self.heard) if isinstance(message, kind))


@pytest.fixture
def bench(arm, tmp_path):
    bench = Bench(arm, tmp_path / "b")
    bench.hold("")
    bench.hold("l1 y", ticks=round(2.5 / bench.servo.driver.period))
    bench.hold("l1 x")
    assert bench.guard.mode is Mode.RUN
    return bench


def test_the_remotes_stop_acts_in_the_same_tick_without_robot_node(bench):
    bench.servo.driver.remote = Remote((np.nan,) * 4, frozenset({"b", "l1", "x"}))
    bench.servo.tick()
    assert bench.guard.fault == (Cause.ESTOP, "an operator pressed the remote's stop button")


def test_no_reset_outlasts_a_held_stop_button(bench):
    bench.hold("b")
    for service in ("reset", "stand"):
        bench.link.send(messages.Request(0, service))
    bench.hold("b", ticks=1)
    assert bench.guard.mode is Mode.FAULT
    bench.hold("l1 down")
    assert bench.guard.mode is Mode.PASSIVE


def test_each_chord_has_its_policy_however_often_it_is_pressed(bench):
    names = []
    for chord in ("r1 up", "r1 up", "r1 left", "l1 right", "r1 x"):
        bench.hold("")
        bench.hold(chord)
        names.append(bench.last(messages.InControl).name)
    assert names == ["b", "b", "b", "b", "a"]


def test_a_motion_takes_over_only_once_its_chord_has_been_held(bench):
    second = round(1 / bench.servo.driver.period)
    bench.hold("l2 down", ticks=second - 2)
    assert bench.last(messages.Note).text == "hold L2+DOWN for 1 s to switch to c"
    assert bench.last(messages.InControl).name == "a"
    bench.hold("l2 down", ticks=5)
    assert bench.last(messages.InControl).name == "c"


def test_a_chord_that_two_policies_claim_switches_to_neither(bench):
    role = {"name": "late", "standby": True, "chord": "r1+up"}
    profile = profile_of(bench.policy, 3).model_copy(update=role)
    bench.link.send(messages.PolicyProfile(profile.model_dump_json()))
    bench.hold("r1 up")
    assert "it is the chord of b, late" in bench.last(messages.Note).text
    assert bench.last(messages.InControl).name == "a"


def test_the_held_chord_for_release_reaches_the_guard(bench):
    bench.hold("l1 r1 up", ticks=round(2.1 / bench.servo.driver.period))
    assert "release needs mode stopping" in bench.last(messages.Note).text


def test_a_refused_button_is_logged_and_reaches_the_robots_light_and_the_pad(bench):
    shown = []
    bench.servo.driver.indicate = shown.append
    bench.hold("l1 y")
    assert bench.last(messages.Note).text.startswith("refused the remote's stand: stand needs")
    bench.servo.announcer.alert(slack=1.0)
    bench.hold("")
    assert shown == [bench.last(Pulse)]
    assert shown[0].alert is Alert.REFUSAL
    assert shown[0].words.startswith("Refused: stand needs")


def test_robot_node_hears_of_the_sticks_and_of_their_loss(bench):
    bench.hold("", ticks=60, forward=1.0)
    assert bench.last(messages.Sticks).deflection == (1.0, 0.0, 0.0)
    bench.hold(None)
    assert bench.last(messages.Sticks).deflection is None


def test_the_torque_margin_is_that_of_the_peak_since_the_last_report(arm, tmp_path):
    arm.path.write_text(
        arm.path.read_text() + "\njoints: {shoulder: {max_torque: 10}, elbow: {max_torque: 4}}"
    )
    servo = Bench(Robot.load(arm.path), tmp_path / "b").servo
    health = Health(servo.loop, servo.pacer, Routes(servo.link))
    command = servo.loop.command = MotorCommand.zeros(2)

    def margin(*torques):
        for command.torque in map(np.array, torques):
            health.note_torque()
        values = health.status().reports[0].values
        return values["torque_margin_joint"], values["torque_margin_percent"]

    assert margin([5.0, -3.0], [1.0, 0.0]) == ("elbow", "25")
    assert margin([1.0, 0.0]) == ("shoulder", "90")
