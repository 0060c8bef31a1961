"""A whole policy tick, as a ratio to a bare inference of the same network."""

import argparse
import time
from collections.abc import Callable

import numpy as np

from simreal_deploy import Policy, Robot, RobotState
from simreal_deploy.policy.session import open_session


def median_time(call: Callable[[], object], runs: int, pause: float) -> float:
    times = []
    for _ in range(runs):
        if pause:
            time.sleep(pause)
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle")
    parser.add_argument("robot")
    args = parser.parse_args()
    robot = Robot.load(args.robot)
    policy = Policy.load(args.bundle, robot)
    state = RobotState.zeros(robot)
    state.inputs = {name: np.zeros(size) for name, size in policy.inputs.items()}
    command = np.zeros(len(policy.contract.command.names))
    session = open_session(policy.bundle.folder / policy.contract.network.file)
    feed = {
        tensor.name: np.zeros([n if isinstance(n, int) else 1 for n in tensor.shape], np.float32)
        for tensor in session.get_inputs()
    }
    calls = (lambda: policy.step(state, command), lambda: session.run(None, feed))
    for title, runs, pause in (("back to back", 200, 0.0), ("paced", 12, policy.period)):
        laps = [[median_time(call, runs, pause) for call in calls] for _ in range(7)]
        tick, bare = np.median(laps, axis=0)
        print(f"{title}: {tick / bare:.2f} ({1e6 * tick:.0f} us against {1e6 * bare:.0f})")


if __name__ == "__main__":
    main()
