"""The servo loop on the MuJoCo driver, in simulated time, with the test as robot_node."""

import pytest
from numpy.testing import assert_allclose
from support.bundles import write_bundle

from simreal_deploy import DriverError, Policy
from simreal_deploy.common.link import Link
from simreal_deploy.common.signals import Ending
from simreal_deploy.drivers.config import DriverConfig
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.policy.profile import profile_of
from simreal_deploy.safety.modes import Cause, Fault, Mode
from simreal_deploy.servo import messages
from simreal_deploy.servo.servo import Servo


class Bench:
    def __init__(self, robot, folder, **contract):
        self.policy = Policy.load(write_bundle(folder, robot, **contract), robot)
        ours, theirs = Link.ends()
        setup = messages.Setup(DriverConfig(str(robot.path), "mujoco"), autostart=True)
        interface = RobotInterface(setup.config)
        self.link = Link(ours)
        self.driver = interface.driver
        self.servo = Servo(setup, interface, Link(theirs), Ending())
        self.guard = self.servo.guard
        self.heard = []
        self.link.send(messages.PolicyProfile(profile_of(self.policy).model_dump_json()))

    def run(self, seconds, *, node=True, policy=True, until=None):
        """Gives the time that has passed."""
        began = self.servo.pacer.now
        while self.servo.pacer.now < began + seconds and self.guard.mode is not until:
            self.servo.tick()
            self.servo.pacer.advance(wait=False)
            while node and (message := self.link.receive()) is not None:
                self.heard.append(message)
                self.link.send(messages.Heartbeat())
                if policy and isinstance(message, messages.PolicyRequest):
                    answer = self.policy.stand_command.data.tobytes()
                    self.link.send(messages.PolicyCommand(message.stamp, answer))
        return self.servo.pacer.now - began

    def last(self, kind):
        return next(message for message in reversed(self.heard) if isinstance(message, kind))


@pytest.fixture
def bench(arm, tmp_path):
    bench = Bench(arm, tmp_path / "b")
    bench.run(3)
    assert bench.guard.mode is Mode.RUN
    return bench


@pytest.mark.parametrize("killed", [False, True])
def test_an_arm_whose_policy_answers_through_a_lost_robot_node_is_held_within_150_ms(bench, killed):
    if killed:
        bench.link.close()
    assert bench.run(1, node=False, until=Mode.FAULT) <= 0.15
    assert bench.guard.fault.cause is Cause.NODE_SILENT
    before = bench.servo.state.joint_pos.copy()
    bench.run(3, node=False)
    assert_allclose(bench.servo.state.joint_pos, before, atol=0.11)  # 2.2 N m of weight on kp 20
    assert_allclose(bench.servo.state.joint_vel, 0, atol=1e-3)


def test_a_silent_policy_is_a_fault_after_five_periods(bench):
    assert 0.08 <= bench.run(1, policy=False, until=Mode.FAULT) <= 0.11
    assert bench.last(messages.ModeChange).fault.cause is Cause.POLICY_SILENT
    assert bench.last(messages.ServoStatus).reports[0].values["cause"] == "policy_silent"


def test_a_drivers_error_latches_a_fault(bench, monkeypatch):
    def read(state):
        raise DriverError("the bus is down")

    monkeypatch.setattr(bench.driver, "read", read)
    bench.run(0.01)
    assert str(bench.guard.fault) == "driver: the bus is down"


def test_a_refused_request_says_why(bench):
    for number, service in enumerate(("estop", "stand")):
        bench.link.send(messages.Request(number, service))
    bench.run(0.01)
    reply = bench.last(messages.ServiceReply)
    assert not reply.success
    assert "call reset first" in reply.text


def test_an_answer_to_another_robots_state_moves_nothing(bench):
    wild = bench.policy.stand_command.copy()
    wild.target_pos = 1.0
    bench.link.send(messages.PolicyCommand(12345, wild.data.tobytes()))
    bench.run(0.002)
    applied = bench.servo.loop.command.target_pos
    assert_allclose(applied, 0)
    assert bench.servo.exchange.refused == 1


def test_a_policy_that_needs_what_the_driver_lacks_never_stands(arm, tmp_path):
    bench = Bench(arm, tmp_path / "b", terms=[{"term": "input", "name": "smell", "size": 2}])
    bench.run(0.5)
    assert bench.guard.mode is Mode.PASSIVE
    assert "smell (2 values)" in bench.last(messages.Note).text


def asked(bench, monkeypatch, slack):
    """The stamp of a question just put, and a list of what is written from now on."""
    while bench.servo.exchange.unanswered is not None:
        bench.run(0.001)
    while bench.servo.exchange.unanswered is None:
        bench.run(0.001, policy=False)
    written = []
    monkeypatch.setattr(bench.driver, "write", written.append)
    monkeypatch.setattr(type(bench.servo.pacer), "slack", property(lambda _: slack.pop(0)))
    return bench.servo.exchange.unanswered, written


def test_an_answer_goes_out_between_ticks_and_through_the_limits(bench, monkeypatch):
    stamp, written = asked(bench, monkeypatch, [1.0])
    answer = bench.policy.stand_command.copy()
    answer.torque = 1000.0
    bench.link.send(messages.PolicyCommand(stamp, answer.data.tobytes()))
    bench.servo.pass_on_answer()
    (command,) = written
    assert_allclose(command.total_torque(bench.servo.state), [9.8, 4.9], rtol=1e-3)


@pytest.mark.parametrize("slack", [[0.001, 0.0], [0.0]], ids=["silence", "late"])
def test_no_tick_waits_for_an_answer(bench, monkeypatch, slack):
    stamp, written = asked(bench, monkeypatch, left := list(slack))
    if len(slack) == 1:
        bench.link.send(messages.PolicyCommand(stamp, bench.policy.stand_command.data.tobytes()))
    bench.servo.pass_on_answer()
    assert not written
    assert not left


def test_the_status_has_the_latencys_quantiles(bench):
    bench.run(1, policy=False, until=Mode.FAULT)
    values = bench.last(messages.ServoStatus).reports[1].values
    middle, high, highest = (
        float(values[f"command_latency_{name}_ms"]) for name in ("p50", "p99", "p99.9")
    )
    assert 0 < middle <= high <= highest


def test_a_reset_that_is_refused_for_heat_restarts_no_motor(bench, monkeypatch):
    recovered = []
    monkeypatch.setattr(bench.servo.interface, "simulator", None)
    monkeypatch.setattr(bench.driver, "recover", lambda: recovered.append(True))
    bench.guard.trip(Fault(Cause.OVERHEAT, "wound down"))
    bench.guard.wind_down.called = bench.guard.wind_down.spent[0] = True
    bench.link.send(messages.Request(1, "reset"))
    bench.run(0.001)
    assert "still overheat" in bench.last(messages.ServiceReply).text
    assert not recovered
