"""The servo loop in simulated time, with a policy and a console that are connected to it."""

import os
import uuid

import pytest
from support.dummy import Dummy

from simreal_deploy import Policy
from simreal_deploy.common.link import Link, hold
from simreal_deploy.common.signals import Ending
from simreal_deploy.drivers import registry
from simreal_deploy.drivers.config import DriverConfig
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.estimation.estimator import ESTIMATED
from simreal_deploy.policy.profile import profile_of
from simreal_deploy.safety.modes import Cause, Mode
from simreal_deploy.servo import messages
from simreal_deploy.servo.messages import Heartbeat, Interest
from simreal_deploy.servo.servo import Servo

TOKEN = 7


class Bench:
    def __init__(self, robot, interface=None, **profile):
        policy = Policy.load("go2_walk", robot)
        self.answer = policy.stand_command.data.tobytes()
        self.address = f"\0simreal/test/{uuid.uuid4()}"
        config = DriverConfig("go2", "mujoco")
        self.setup = messages.Setup(config, autostart=True, stop_lock=f"{self.address}/stop")
        self.node, theirs = map(Link, Link.ends())
        interface = interface or RobotInterface(config, robot)
        listener = Link.listen(self.address)
        self.servo = Servo(self.setup, interface, theirs, Ending(), listener=listener)
        self.guard = self.servo.guard
        self.policy = Link.connect(self.address)
        text = profile_of(policy, TOKEN).model_copy(update=profile).model_dump_json()
        self.profile = messages.PolicyProfile(text, TOKEN, reads_only_needs=True)
        self.policy.send(self.profile)
        self.heartbeat = Heartbeat()
        self.heard = []

    def run(self, seconds, *, node=True, until=None):
        """Gives the time that has passed."""
        pacer = self.servo.pacer
        began = pacer.now
        while pacer.now < began + seconds and self.guard.mode is not until:
            if node:
                self.node.send(self.heartbeat)
            self.servo.tick()
            pacer.advance(wait=False)
            while node and (message := self.node.receive()) is not None:
                self.heard.append(message)
            while (request := self.policy.receive()) is not None:
                self.policy.send(messages.PolicyCommand(request.stamp, self.answer))
        return pacer.now - began

    def count(self, kind):
        return sum(isinstance(message, kind) for message in self.heard)


@pytest.fixture
def bench(go2):
    bench = Bench(go2)
    bench.run(5, until=Mode.RUN)
    assert bench.guard.mode is Mode.RUN
    return bench


def test_a_short_stall_of_robot_node_changes_nothing_and_a_long_one_is_a_stop(bench):
    answers = bench.servo.exchange.answers
    bench.run(0.45, node=False)
    assert bench.guard.mode is Mode.RUN
    assert bench.servo.exchange.answers - answers == pytest.approx(22, abs=1)
    bench.run(0.1)
    assert bench.run(1, node=False, until=Mode.STOPPING) == pytest.approx(0.5, abs=0.01)
    assert bench.guard.policy_in_control
    bench.run(9, until=Mode.FAULT)
    assert bench.guard.fault.cause is Cause.NODE_SILENT


def test_at_its_death_the_policy_sees_the_stop_out_and_is_kept_alive_for_it(bench, capsys):
    bench.node.close()
    assert bench.run(1, node=False, until=Mode.STOPPING) < 0.01
    bench.run(0.5, node=False)
    assert bench.guard.policy_in_control
    assert hold(bench.setup.stop_lock) is None
    assert "stopping for node_silent" in capsys.readouterr().err


def test_a_consoles_estop_needs_no_robot_node_and_no_older_request_undoes_it(bench):
    console = Link.connect(bench.address)
    console.send(messages.Request(3, "estop"))
    assert bench.run(0.1, node=False, until=Mode.FAULT) < 0.005
    assert console.receive() == messages.ServiceReply(3, True, "in fault")
    bench.run(1, node=False)
    for number in range(2):  # the first has been waiting in robot_node since before the estop
        bench.node.send(messages.Request(number, "reset"))
        bench.run(0.3)
    replies = [each.success for each in bench.heard if isinstance(each, messages.ServiceReply)]
    assert replies == [False, True]


def test_the_topics_copies_of_its_commands_and_profile_do_not_count(bench):
    assert messages.Relay(False) in bench.heard
    assert not bench.count(messages.PolicyRequest)
    bench.node.send(messages.PolicyCommand(bench.servo.pacer.stamp, bytes(len(bench.answer))))
    stale = bench.profile.profile.replace('"waiting_for":""', '"waiting_for":"a goal"')
    assert stale != bench.profile.profile
    bench.node.send(messages.PolicyProfile(stale, TOKEN))
    bench.run(0.1)
    assert (bench.guard.mode, bench.servo.exchange.refused) == (Mode.RUN, 0)
    bench.node.send(messages.PolicyProfile(stale, TOKEN + 1))
    bench.run(0.01)
    assert messages.Relay(True) in bench.heard


@pytest.mark.parametrize(
    ("heartbeat", "notices", "requests"),
    [
        (Heartbeat(), 0, 0),
        (Heartbeat(frames=Interest.SAMPLED.value), 10, 0),
        (Heartbeat(frames=Interest.ALL.value, requests=True), 100, 10),
    ],
)
def test_robot_node_is_told_only_what_has_a_subscriber(bench, heartbeat, notices, requests):
    bench.heartbeat = heartbeat
    bench.run(0.199)
    assert bench.count(messages.NewFrames) == pytest.approx(notices, abs=1)
    assert bench.count(messages.PolicyRequest) == requests


def test_a_peer_that_speaks_nonsense_is_dropped(bench):
    peer = Link.connect(bench.address)
    os.write(peer.fileno(), b"no pickle")
    bench.run(0.1)
    assert bench.guard.mode is Mode.RUN
    assert peer.hung_up


@pytest.mark.parametrize("reader", [None, "policy", "subscriber", "foreign policy"])
def test_the_loop_estimates_the_velocity_only_for_a_reader(go2, monkeypatch, reader):
    class Unitree(Dummy):
        signals = Dummy.signals - ESTIMATED

    monkeypatch.setattr(registry, "driver_class", lambda _: Unitree)
    interface = RobotInterface.of(go2, "dummy")
    bench = Bench(go2, interface, needs=["base_lin_vel"] if reader == "policy" else [])
    bench.heartbeat = Heartbeat(ready=False, estimate=reader == "subscriber")
    if reader == "foreign policy":
        bench.node.send(messages.PolicyProfile(bench.profile.profile))
    for _ in range(3):
        bench.node.send(bench.heartbeat)
        bench.servo.tick()
        bench.servo.pacer.advance(wait=False)
    assert (bench.servo.state.base_pos[2] > 0.1) == bool(reader)
