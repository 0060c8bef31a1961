"""What the control loop does when a policy says that it cannot see."""

import pytest
from support.bundles import write_bundle

from simreal_deploy import Policy
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.policy.profile import profile_of
from simreal_deploy.safety.modes import Cause, Fault, Mode, Refusal
from simreal_deploy.servo.loop import ControlLoop

FROZEN = "image eye: it is frozen"


class Bench:
    def __init__(self, robot, folder):
        policy = Policy.load(write_bundle(folder / "b", robot), robot)
        self.profile = profile_of(policy)
        self.loop = ControlLoop(
            RobotInterface.of(robot), lambda stamp: self.loop.submit(stamp, policy.stand_command)
        )
        self.guard = self.loop.guard
        self.ticks = 0
        self.loop.sense(0.0)
        self.tell("")
        self.loop.requests.stand(0.0, held=True)
        self.run(2.4)

    def tell(self, problem, **other):
        news = {"camera_problem": problem, **other}
        self.loop.requests.introduce(self.profile.model_copy(update=news).model_dump_json())

    def call(self, service):
        self.loop.requests.carry_out(service, self.loop.now)

    def run(self, seconds):
        period = self.loop.interface.driver.period
        for _ in range(round(seconds / period)):
            self.ticks += 1
            self.loop.sense(self.ticks * period)
            self.loop.act(self.ticks)


def test_an_arm_neither_starts_nor_goes_on_without_its_image(arm, tmp_path):
    bench = Bench(arm, tmp_path)
    bench.tell(FROZEN)
    with pytest.raises(Refusal, match=f"cannot see: {FROZEN}"):
        bench.call("start")
    assert bench.guard.mode is Mode.STAND
    bench.tell("")
    bench.call("start")
    bench.tell(FROZEN)
    assert not bench.guard.policy_in_control
    assert str(bench.guard.fault) == f"camera: {FROZEN}"
    bench.tell("")
    bench.call("reset")
    bench.call("stand")
    bench.run(2.4)
    bench.call("start")
    bench.run(0.2)
    assert (bench.guard.mode, bench.guard.stopping_for) == (Mode.RUN, None)


def test_a_biped_stays_under_its_policy_and_cannot_be_sent_on(biped, tmp_path):
    bench = Bench(biped, tmp_path)
    bench.call("start")
    bench.tell(FROZEN, standby=True, name="other", token=1)
    assert bench.guard.mode is Mode.RUN
    with pytest.raises(Refusal, match=f"other cannot see: {FROZEN}"):
        bench.call("switch/other")
    assert bench.loop.pace == 1
    bench.tell(FROZEN)
    assert bench.loop.pace == 0
    bench.run(0.3)
    assert (bench.guard.mode, bench.guard.policy_in_control) == (Mode.STOPPING, True)
    assert str(bench.guard.stopping_for) == f"camera: {FROZEN}"
    bench.tell("")
    with pytest.raises(Refusal, match=f"camera: {FROZEN}.; hoist or release it, then reset"):
        bench.call("start")


def test_a_camera_that_fails_in_another_faults_stop_ends_the_command_at_once(biped, tmp_path):
    bench = Bench(biped, tmp_path)
    bench.call("start")
    bench.guard.stop(Fault(Cause.BATTERY, "it is low"))
    bench.run(0.1)
    assert 0 < bench.loop.pace < 1
    bench.tell(FROZEN)
    assert bench.loop.pace == 0
