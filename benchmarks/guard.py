"""The guard's tick, back to back on the states of a simulated walk, beside a bare inference."""

import argparse
import time

import numpy as np

from simreal_deploy import RobotState
from simreal_deploy.policy.profile import profile_of
from simreal_deploy.policy.session import open_session
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.traits import DriverTraits
from simreal_deploy.rollout.batch import BatchRollout
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources
from simreal_deploy.safety.guard import Guard
from simreal_deploy.safety.modes import Mode
from simreal_deploy.sim.world import World

TICKS = 2000
LAPS = 7


def walk(subject: PolicyUnderTest) -> list[tuple[np.ndarray, MotorCommand]]:
    rollout = BatchRollout(subject, World(), [0])
    ticks = []
    command = np.zeros((1, len(subject.policy.contract.command.names)))
    command[0, :1] = 0.5
    for _ in range(TICKS):
        state = rollout.state.data[0].copy()
        rollout.tick(command)
        ticks.append((state, MotorCommand(rollout.applied.data[:, 0].copy())))
    return ticks


def lap(subject: PolicyUnderTest, ticks: list[tuple[np.ndarray, MotorCommand]]) -> list[float]:
    """s of each tick: `sense`, `submit` where the policy has answered, and `step`."""
    robot = subject.robot
    policy = subject.policy
    period = 1 / robot.file.servo_rate
    guard = Guard(robot, DriverTraits(period))
    state = RobotState.zeros(robot)
    times = []
    state.data = ticks[0][0]
    guard.adopt(profile_of(policy, 1))
    guard.sense(0.0, state)
    guard.stand()
    now = state.time = guard.ramp.end + 1.0
    guard.sense(now, state)
    guard.submit(ticks[0][1])
    guard.start()
    for tick, (state.data, command) in enumerate(ticks):
        now = state.time = now + period
        began = time.perf_counter()
        guard.sense(now, state)
        if tick % round(policy.period / period) == 0:
            guard.submit(command)
        guard.step()
        times.append(time.perf_counter() - began)
    assert guard.mode is Mode.RUN, guard.fault
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle")
    parser.add_argument("robot")
    args = parser.parse_args()
    subject = PolicyUnderTest(Sources(args.bundle, args.robot))
    ticks = walk(subject)
    policy = subject.policy
    bare = []
    session = open_session(policy.bundle.folder / policy.contract.network.file)
    feed = {
        tensor.name: np.zeros([n if isinstance(n, int) else 1 for n in tensor.shape], np.float32)
        for tensor in session.get_inputs()
    }
    for _ in range(TICKS):
        began = time.perf_counter()
        session.run(None, feed)
        bare.append(time.perf_counter() - began)
    each = 1e6 * np.median([lap(subject, ticks) for _ in range(LAPS)], axis=0)
    inference = 1e6 * np.median(bare)
    print(
        f"a tick: mean {each.mean():.1f} us, p50 {np.median(each):.1f}, "
        f"p99 {np.quantile(each, 0.99):.1f}; an inference: {inference:.1f} us; "
        f"the mean's ratio to it: {each.mean() / inference:.2f}"
    )


if __name__ == "__main__":
    main()
