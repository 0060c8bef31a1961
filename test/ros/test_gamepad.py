"""Joy messages, through the nodes."""

import signal

import pytest
from support import needs
from support.bundles import write_bundle
from support.stack import WAIT_TIMEOUT, read_bag

needs.module("rclpy")

from geometry_msgs.msg import TwistStamped  # noqa: E402
from support.pad import DOWN, L1, A, B, Pad, X, Y  # noqa: E402


@pytest.fixture
def driven(start, arm, tmp_path):
    """A run whose policy observes its command, and a pad that robot_node has heard."""
    command = {"kind": "twist", "ranges": {"vx": [-1, 2]}}
    bundle = write_bundle(tmp_path / "b", arm, ["command"], 3, command=command, rate=4)
    run = start(
        *("--policy", bundle, "--robot", arm.path, "--command", "0.5,0,0", "--stamped-cmd-vel"),
        *("--record", tmp_path / "bag"),
    )
    pad = Pad(run.operator.node)
    run.operator.wait(lambda: "assumed: joy is any pad on game_controller_node" in run.output)
    yield run, pad
    pad.unplug()


def press_until(run, pad, buttons, done):
    """For chords that are refused until the nodes and the robot are ready."""
    assert not {A, B} & set(buttons), "a stop must work the first time"

    def pressed():
        for state in ((), buttons):
            pad.set(*state)
            run.operator.pause(0.15)
        return done()

    run.operator.wait(pressed)


def run_policy(run, pad):
    press_until(run, pad, (L1, Y), lambda: run.operator.mode == "stand")
    press_until(run, pad, (L1, X), lambda: run.operator.mode == "run")


@pytest.mark.slow
@pytest.mark.realtime
def test_a_pad_starts_drives_and_stops_the_robot(driven, tmp_path):
    run, pad = driven
    operator = run.operator
    seen = run.operator.listen("OBSERVATION")
    rumble = operator.listen("RUMBLE")
    # A refusal that comes before this subscriber is matched is not felt.
    press_until(run, pad, (L1, X), lambda: {each.intensity for each in rumble} == {0.0, 1.0})
    assert "refused the gamepad's start: " in run.output
    assert {(each.type, each.id) for each in rumble} == {(1, 0)}  # all that joy's nodes take
    run_policy(run, pad)
    for forward, vx in ((1.0, 2.0), (-1.0, -1.0), (0.05, 0.0)):
        pad.set(forward=forward)
        operator.wait(lambda vx=vx: seen and seen[-1].data[0] == vx)

    other = operator.node.create_publisher(TwistStamped, "cmd_vel", 1)
    twist = TwistStamped()
    twist.twist.linear.x = 0.25
    operator.wait(lambda: other.publish(twist) or [x.data[0] for x in seen[-4:]] == [0.25] * 4)

    pad.set(B, L1, X, forward=float("nan"))
    operator.wait(lambda: "estop: an operator pressed the gamepad's stop button" in run.output)
    press_until(run, pad, (L1, DOWN), lambda: operator.mode == "passive")
    run.process.send_signal(signal.SIGINT)
    assert run.process.wait(WAIT_TIMEOUT) == 0
    assert any(each.buttons[B] for each in read_bag(tmp_path / "bag", "/joy"))


@pytest.mark.slow
@pytest.mark.realtime
def test_a_lost_pad_zeroes_a_held_command(driven):
    run, pad = driven
    seen = run.operator.listen("OBSERVATION")
    run_policy(run, pad)
    run.operator.wait(lambda: len(seen) > 2)
    assert seen[-1].data[0] == 0.5
    pad.unplug()
    run.operator.wait(lambda: seen[-1].data[0] == 0.0 and "the gamepad is lost" in run.output)
    assert run.operator.mode == "run"
