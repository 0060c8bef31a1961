"""The servo loop on the MuJoCo driver, in simulated time, with the test as robot_node."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support.bundles import write_bundle

from simreal_deploy import DriverError, Policy
from simreal_deploy.common.link import Link
from simreal_deploy.common.signals import Ending
from simreal_deploy.drivers.config import Hookup
from simreal_deploy.drivers.robot_interface import Rig
from simreal_deploy.safety.modes import Cause, Fault, Mode
from simreal_deploy.safety.profile import Profile
from simreal_deploy.servo import messages
from simreal_deploy.servo.servo import Servo


class Bench:
    def __init__(self, robot, folder, **contract):
        self.policy = Policy.load(write_bundle(folder, robot, **contract), robot)
        ours, theirs = Link.ends()
        setup = messages.Setup(Hookup(str(robot.path), "mujoco"), autostart=True)
        rig = Rig(setup.hookup)
        self.link, self.driver = Link(ours), rig.driver
        self.servo = Servo(setup, rig, Link(theirs), Ending())
        self.guard, self.heard = self.servo.guard, []
        self.link.send(messages.Introduction(Profile.of(self.policy).model_dump_json()))

    def run(self, seconds, *, node=True, policy=True, until=None):
        """Gives the time that has passed."""
        began = self.servo.pacer.now
        while self.servo.pacer.now < began + seconds and self.guard.mode is not until:
            self.servo.tick()
            self.servo.pacer.advance(wait=False)
            while node and (message := self.link.receive()) is not None:
                self.heard.append(message)
                self.link.send(messages.Heartbeat())
                if policy and isinstance(message, messages.Ask):
                    answer = self.policy.stand_command.data.tobytes()
                    self.link.send(messages.Answer(message.stamp, answer))
        return self.servo.pacer.now - began

    def last(self, kind):
        return next(message for message in reversed(self.heard) if isinstance(message, kind))


@pytest.fixture
def rig(arm, tmp_path):
    rig = Bench(arm, tmp_path / "b")
    rig.run(3)
    assert rig.guard.mode is Mode.RUN
    return rig


@pytest.mark.parametrize("killed", [False, True])
def test_without_robot_node_the_arm_is_held_within_150_ms(rig, killed):
    if killed:
        rig.link.close()
    assert rig.run(1, node=False, until=Mode.FAULT) <= 0.15
    assert rig.guard.fault.cause is Cause.NODE_SILENT
    before = rig.servo.state.joint_pos.copy()
    rig.run(3, node=False)
    assert_allclose(rig.servo.state.joint_pos, before, atol=0.11)  # 2.2 N m of weight on kp 20
    assert_allclose(rig.servo.state.joint_vel, 0, atol=1e-3)


def test_a_silent_policy_is_a_fault_after_five_periods(rig):
    assert 0.08 <= rig.run(1, policy=False, until=Mode.FAULT) <= 0.11
    assert rig.last(messages.ModeChange).fault.cause is Cause.POLICY_SILENT
    assert rig.last(messages.Status).reports[0].values["cause"] == "policy_silent"


def test_a_drivers_error_latches_a_fault(rig, monkeypatch):
    def read(state):
        raise DriverError("the bus is down")

    monkeypatch.setattr(rig.driver, "read", read)
    rig.run(0.01)
    assert str(rig.guard.fault) == "driver: the bus is down"


def test_a_refused_request_says_why(rig):
    for number, service in enumerate(("estop", "stand")):
        rig.link.send(messages.Request(number, service))
    rig.run(0.01)
    reply = rig.last(messages.Reply)
    assert not reply.success
    assert "call reset first" in reply.text


def test_an_answer_to_another_robots_state_moves_nothing(rig):
    wild = rig.policy.stand_command.copy()
    wild.target_pos = 1.0
    rig.link.send(messages.Answer(12345, wild.data.tobytes()))
    rig.run(0.002)
    applied = np.frombuffer(rig.last(messages.Frame).values)[rig.servo.state.data.size :]
    assert_allclose(applied[:2], 0)
    assert rig.servo.exchange.refused == 1


def test_a_policy_that_needs_what_the_driver_lacks_never_stands(arm, tmp_path):
    rig = Bench(arm, tmp_path / "b", terms=[{"term": "input", "name": "smell", "size": 2}])
    rig.run(0.5)
    assert rig.guard.mode is Mode.PASSIVE
    assert "smell (2 values)" in rig.last(messages.Note).text


def asked(rig, monkeypatch, slack):
    """The stamp of a question just put, and a list of what is written from now on."""
    while rig.servo.exchange.unanswered is not None:
        rig.run(0.001)
    while rig.servo.exchange.unanswered is None:
        rig.run(0.001, policy=False)
    written = []
    monkeypatch.setattr(rig.driver, "write", written.append)
    monkeypatch.setattr(type(rig.servo.pacer), "slack", property(lambda _: slack.pop(0)))
    return rig.servo.exchange.unanswered, written


def test_an_answer_goes_out_between_ticks_and_through_the_limits(rig, monkeypatch):
    stamp, written = asked(rig, monkeypatch, [1.0])
    answer = rig.policy.stand_command.copy()
    answer.torque = 1000.0
    rig.link.send(messages.Answer(stamp, answer.data.tobytes()))
    rig.servo.pass_on_answer()
    (command,) = written
    assert_allclose(command.total_torque(rig.servo.state), [9.8, 4.9], rtol=1e-3)


@pytest.mark.parametrize("slack", [[0.001, 0.0], [0.0]], ids=["silence", "late"])
def test_no_tick_waits_for_an_answer(rig, monkeypatch, slack):
    stamp, written = asked(rig, monkeypatch, left := list(slack))
    if len(slack) == 1:
        rig.link.send(messages.Answer(stamp, rig.policy.stand_command.data.tobytes()))
    rig.servo.pass_on_answer()
    assert not written
    assert not left


def test_the_status_has_the_latencys_quantiles(rig):
    rig.run(1, policy=False, until=Mode.FAULT)
    values = rig.last(messages.Status).reports[1].values
    middle, high, highest = (
        float(values[f"command_latency_{name}_ms"]) for name in ("p50", "p99", "p99.9")
    )
    assert 0 < middle <= high <= highest


def test_a_reset_that_is_refused_for_heat_restarts_no_motor(rig, monkeypatch):
    recovered = []
    monkeypatch.setattr(rig.servo.rig, "simulator", None)
    monkeypatch.setattr(rig.driver, "recover", lambda: recovered.append(True))
    rig.guard.trip(Fault(Cause.OVERHEAT, "wound down"))
    rig.guard.wind_down.called = rig.guard.wind_down.spent[0] = True
    rig.link.send(messages.Request(1, "reset"))
    rig.run(0.001)
    assert "still overheat" in rig.last(messages.Reply).text
    assert not recovered
