"""What every hardware driver must do, seen from the motors of its emulator.

Each test starts a real servo process. The emulator stays on from one to the next, as a robot would.
"""

import collections
import contextlib
import importlib
import signal
import time
from typing import NamedTuple

import numpy as np
import pytest
from support import needs
from support.hardware.can import FD_SETTINGS
from support.servo_process import WAIT_TIMEOUT, ServoProcess, emulated, sights_until_gone, wait
from support.stack import new_domain

from simreal_deploy import MotorCommand, RobotState
from simreal_deploy.drivers.registry import make_driver
from simreal_deploy.safety.modes import Cause, Mode
from simreal_deploy.servo import messages

KP, KD = 20.0, 0.5
GUARD = {"stand_time": 0.2, "stop_time": 0.1, "state_timeout": 0.4, "servo_timeout": 0.4}


class Variant(NamedTuple):
    driver: str
    library: str
    safe_state: str
    options: dict = {}  # noqa: RUF012


# Damped about critically, the arm is soon at rest, for which each ending waits.
LIGHTLY_DAMPED = {
    ".*": {"max_torque": 10, "max_speed": 8, "safe_kd": 0.7},
    "elbow": {"safe_kd": 0.1},
}
EFFORT = {"interface": "effort", "joints": LIGHTLY_DAMPED}
VARIANTS = {
    "unitree": Variant("unitree", "cyclonedds", "damping"),
    "feetech": Variant("feetech", "serial", "damping"),
    "dynamixel": Variant("dynamixel", "serial", "hold"),
    "can": Variant("can", "can", "damping", {"on_close": "time_out"}),  # as for a legged robot
    "ros2_control-position": Variant("ros2_control", "rclpy", "hold", {"interface": "position"}),
    "ros2_control-effort": Variant("ros2_control", "rclpy", "damping", EFFORT),
}
# Arms that the motors hold only while they get commands. The tests at the end are for them.
ARMS = {
    "can": Variant("can", "can", "hold", {"drivers": {"can": FD_SETTINGS}}),
    "ros2_control-effort": Variant("ros2_control", "rclpy", "hold", {"interface": "effort"}),
}


def _is_limp(sight):
    """Damping is the only torque, whether the motors or the driver work it out."""
    return (
        not sight.command.kp.any()
        and (sight.command.torque * np.sign(sight.joint_vel) < 0.05).all()
    )


class Bench:
    def __init__(self, variant, robot, emulation, config):
        self.variant = variant
        self.robot = robot
        self.emulation = emulation
        self.config = config
        self.pose = emulation.look().joint_pos
        self.driver = make_driver(variant.driver, robot)

    def look(self):
        return self.emulation.look()

    def connect(self):
        return ServoProcess(self.config, self.robot, self.pose, KP, KD)

    def drive(self, servo):
        """Have the policy pull the first joint aside. Gives where it has come to."""
        servo.command = servo.stand_command.copy()
        servo.command.target_pos[0] -= 0.4
        wait(lambda: self.look().joint_pos[0] < self.pose[0] - 0.2, "for the joint to follow")
        recent = collections.deque(maxlen=60)

        def has_arrived():
            recent.append(self.look())
            poses = [sight.joint_pos for sight in recent]
            return len(recent) == recent.maxlen and np.ptp(poses, axis=0).max() < 0.02

        wait(has_arrived, "for it to arrive")
        assert not all(map(_is_limp, recent))
        return recent[-1].joint_pos

    def require_safe(self, pose):
        if self.variant.safe_state == "damping":
            wait(lambda: all(_is_limp(self.look()) for _ in range(20)), "for the motors to go limp")
        else:
            # The policy's target is further off than this, by the arm's sag.
            wait(lambda: np.abs(self.look().command.target_pos - pose).max() < 0.03, "for a hold")
            sight = self.look()
            assert sight.command.kp.all()
            assert not sight.command.torque.any()

    def require_safe_for_good(self, pose):
        """With nobody left to work a torque out."""
        self.require_safe(pose)
        wait(lambda: np.abs(self.look().command.torque).max() < 0.05, "for the torque to end")


@contextlib.contextmanager
def _bench(variant, tmp_path_factory):
    needs.module(variant.library)
    write_robot = importlib.import_module(f"support.hardware.{variant.driver}").write_robot
    folder = tmp_path_factory.mktemp("robot")
    robot = write_robot(folder, **variant.options, safe_state=variant.safe_state, guard=GUARD)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ROS_DOMAIN_ID", str(new_domain()))
        with emulated(robot, variant.driver) as (emulation, config):
            yield Bench(variant, robot, emulation, config)


@pytest.fixture(scope="module", params=VARIANTS)
def bench(request, tmp_path_factory):
    with _bench(VARIANTS[request.param], tmp_path_factory) as bench:
        yield bench


@pytest.fixture
def connect(bench):
    with contextlib.ExitStack() as stack:
        stack.callback(bench.emulation.suffer, silent=False, overheat="", drop=0, corrupt=0)
        bench.emulation.pose(bench.pose)
        yield lambda: stack.enter_context(contextlib.closing(bench.connect()))


@pytest.fixture
def servo(bench, connect):
    servo = connect()
    bench.emulation.lift(bench.pose)
    servo.run()
    return servo


@pytest.mark.slow
@pytest.mark.realtime
def test_a_wild_command_is_held_within_the_limits(bench, servo):
    robot = bench.robot
    state = RobotState.zeros(bench.robot)
    wild = servo.stand_command.copy()
    wild.target_pos[0] = -30.0
    wild.kp[0] = KP if bench.driver.position_only else 400.0
    sights = []
    seen = len(servo.frames)
    servo.command = wild
    while len(servo.frames) < seen + 0.6 / servo.hello.period:
        sights.append(bench.look())
    assert servo.mode is Mode.RUN
    assert min(sight.joint_pos[0] for sight in sights) < bench.pose[0] - 0.3
    applied = [servo.applied(frame) for frame in servo.frames[seen:]]
    at_motors = np.array([sight.command.data for sight in sights])
    if bench.driver.position_only:
        targets = np.array([command.target_pos[0] for command in applied])
        assert np.abs(np.diff(targets)).max() <= robot.max_speed[0] * servo.hello.period * 1.001
        assert at_motors[:, 0, 0].min() >= robot.joint_range[0, 0] - 0.002
        return
    for frame, command in zip(servo.frames[seen:], applied, strict=False):
        state.data = np.frombuffer(frame)[: state.data.size]
        assert (np.abs(command.total_torque(state)) <= robot.max_torque).all()
    torques = []
    for sight in sights:
        state.joint_pos = sight.joint_pos
        state.joint_vel = sight.joint_vel
        torques.append(abs(sight.command.total_torque(state)[0]))
    # The motors are a tick or more ahead of the state that the limit was worked out from.
    assert np.percentile(torques, 75) <= 1.1 * robot.max_torque[0]


@pytest.mark.slow
@pytest.mark.realtime
def test_a_silent_policy_then_a_silent_node_each_bring_the_safe_state(bench, servo):
    pose = bench.drive(servo)
    servo.command = None
    wait(lambda: servo.mode is Mode.FAULT)
    assert servo.fault.cause is Cause.POLICY_SILENT
    bench.require_safe(pose)
    servo.command = servo.stand_command
    servo.call_when_ready("reset")
    servo.run()
    pose = bench.drive(servo)
    servo.command = None
    servo.beating = False
    wait(lambda: servo.mode is Mode.FAULT)
    assert servo.fault.cause is Cause.NODE_SILENT
    bench.require_safe(pose)


@pytest.mark.slow
@pytest.mark.realtime
def test_lost_packets_are_ridden_out_and_a_lost_link_does_not_resume(bench, servo):
    pose = bench.drive(servo)
    for _ in range(3):
        bench.emulation.suffer(lose=1)
        time.sleep(0.1)
    assert servo.mode is Mode.RUN
    bench.emulation.suffer(silent=True)
    wait(lambda: servo.mode is Mode.FAULT)
    assert servo.fault.cause in (Cause.STALE_STATE, Cause.DRIVER)
    servo.command.target_pos[0] = bench.pose[0] + 0.5  # the policy goes on regardless
    assert not servo.call("reset").success
    bench.emulation.suffer(silent=False)
    time.sleep(0.5)
    assert servo.mode is Mode.FAULT
    assert "reset" in servo.call("start").text
    bench.require_safe(pose)
    servo.command = servo.stand_command
    servo.call_when_ready("reset")
    assert servo.mode is Mode.PASSIVE
    servo.run()
    bench.drive(servo)


def _sent(number):
    return lambda servo: servo.process.send_signal(number)


def _bug(servo):
    servo.command = MotorCommand(np.zeros(3))


ENDINGS = {
    "sigterm": (_sent(signal.SIGTERM), 0),
    "robot_node_killed": (ServoProcess.hang_up, 1),
    "exception": (_bug, 1),
    "sigkill": (_sent(signal.SIGKILL), -signal.SIGKILL),
}


@pytest.mark.slow
@pytest.mark.realtime
@pytest.mark.parametrize("name", ENDINGS)
def test_every_ending_leaves_the_safe_state(bench, servo, name):
    end, status = ENDINGS[name]
    pose = bench.drive(servo)
    end(servo)
    assert servo.process.wait(WAIT_TIMEOUT) == status
    servo.close()
    bench.require_safe_for_good(pose)


@pytest.mark.slow
@pytest.mark.realtime
def test_a_frozen_servo_process_leaves_the_safe_state_and_never_carries_on(bench, servo):
    pose = bench.drive(servo)
    servo.process.send_signal(signal.SIGSTOP)
    if bench.driver.times_out:
        bench.require_safe_for_good(pose)
        servo.process.send_signal(signal.SIGCONT)
        wait(lambda: servo.mode is Mode.FAULT)
    else:
        assert servo.process.wait(WAIT_TIMEOUT) == -signal.SIGKILL
    servo.close()
    bench.require_safe_for_good(pose)


@pytest.mark.slow
@pytest.mark.realtime
def test_with_a_second_commander_one_of_the_two_gives_up_before_moving(bench, connect, servo):
    bench.drive(servo)
    second = connect()
    assert second.hello is None
    assert isinstance(second.ended, messages.Ended)
    assert second.ended.status != 0


@pytest.fixture(scope="module", params=ARMS)
def held_arm(request, tmp_path_factory):
    with _bench(ARMS[request.param], tmp_path_factory) as bench:
        bench.pose = np.array([1.1, 0.0])  # let go here, its shoulder would reach 2 rad/s
        yield bench


@pytest.mark.slow
@pytest.mark.realtime
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL, signal.SIGSTOP], ids=str)
def test_an_arm_is_held_or_parked_however_the_servo_process_ends(held_arm, number):
    held_arm.emulation.pose(held_arm.pose + 0.02)  # or no torque would take it off its brakes
    with contextlib.closing(held_arm.connect()) as servo:
        servo.run()
        speeds = collections.deque(maxlen=100)

        def settled():  # a frozen process leaves a torque in force, which must be the arm's weight
            speeds.append(np.abs(held_arm.emulation.look().joint_vel).max())
            return len(speeds) == speeds.maxlen and max(speeds) < 0.02

        wait(settled, "for the arm to settle")
        servo.process.send_signal(number)
        sights = sights_until_gone(held_arm.emulation, servo, linger=0.9)  # a timeout is 0.7 s
    assert max(np.abs(sight.joint_vel).max() for sight in sights) < 0.7
    last = sights[-1]
    if held_arm.variant.driver == "can":
        assert last.command.kp.all()
        assert last.joint_pos == pytest.approx(sights[0].joint_pos, abs=0.06)
    else:
        assert not last.command.data.any()
        assert last.joint_pos == pytest.approx([np.pi / 2, 0], abs=0.05)


@pytest.mark.slow
@pytest.mark.realtime
def test_the_next_run_keeps_up_the_hold_of_a_can_arm_without_safe_gains(tmp_path_factory):
    variant = Variant("can", "can", "hold", {"joints": {".*": {"max_torque": 8, "max_speed": 10}}})
    with _bench(variant, tmp_path_factory) as bench:
        bench.pose = np.array([0.5, 0.0])
        bench.emulation.pose(bench.pose)
        with contextlib.closing(bench.connect()) as servo:
            servo.run()
        held = bench.look().joint_pos
        with contextlib.closing(bench.connect()) as servo:
            assert servo.mode is Mode.PASSIVE
        assert bench.look().command.kp.all()
        assert bench.look().joint_pos == pytest.approx(held, abs=0.01)
