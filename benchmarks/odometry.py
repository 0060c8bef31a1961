"""The estimate of base velocity against the truth, while a policy walks on it in simulation."""

import argparse
import time

import mujoco
import numpy as np

from simreal_deploy import Policy, Robot, RobotState
from simreal_deploy.common.arrays import Floats
from simreal_deploy.drivers.mujoco_driver import MujocoDriver
from simreal_deploy.estimation.estimator import NEEDS, estimator_for
from simreal_deploy.estimation.uncertainty import POSITION_STD
from simreal_deploy.sim.world import World

STAND = 2.0  # s
SETTLE = 4.0  # s of walking that are not counted


def walk(args: argparse.Namespace, seed: int) -> tuple[Floats, float]:
    """A row a tick: true and estimated velocity, true and estimated position, two costs, and the
    estimate's `Uncertainty`.

    Also returns the period. The costs are of the estimator and of one step of MuJoCo.
    """
    robot = Robot.load(args.robot)
    policy = Policy.load(args.bundle, robot)
    state = RobotState.zeros(robot)
    driver = MujocoDriver(robot, {}, World.load(args.world), seed)
    signals = {*NEEDS} if args.no_torques else {*NEEDS, "joint_torque"}
    estimator = estimator_for(robot, signals, driver.period)
    if estimator is None:
        raise SystemExit("this robot gets no estimate; `odom: {estimate: true}` says why")
    command = np.zeros(len(policy.contract.command.names))
    command[: len(args.command)] = args.command
    motors = policy.stand_command
    exact = driver.plant.exact
    rows = []
    model = driver.plant.model
    spare = mujoco.MjData(model)
    driver.lift(motors.target_pos)
    driver.lower(STAND / 2)
    start = round(STAND / driver.period)
    due = 0.0
    for tick in range(start + round((SETTLE + args.duration) / driver.period)):
        now = state.time = (tick - start) * driver.period
        began = 0.0
        if driver.read(fresh := state.copy()):
            state.data = fresh.data
            began = time.perf_counter()
            estimator.update(state, now)
        cost = time.perf_counter() - began if began else np.nan
        if tick == start:
            driver.release()
        if now > due - driver.period / 2:
            motors = policy.step(state, command)
            due = due + policy.period
        if now >= SETTLE:
            step = np.nan
            if tick % 25 == 0:
                spare.qpos[:] = driver.plant.batch.bind("qpos")[0]
                spare.qvel[:] = driver.plant.batch.bind("qvel")[0]
                began = time.perf_counter()
                mujoco.mj_step(model, spare)
                step = time.perf_counter() - began
            velocities = [exact.base_lin_vel[0], state.base_lin_vel]
            places = [exact.base_pos[0], state.base_pos]
            rows.append(np.hstack([*velocities, *places, cost, step, estimator.uncertainty]))
        driver.write(motors)
    return np.array(rows), driver.period


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle")
    parser.add_argument("robot")
    parser.add_argument("--world", default="")
    parser.add_argument("--command", type=lambda s: [*map(float, s.split(","))], default=[0.5])
    parser.add_argument("--duration", type=float, default=15.0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-torques", action="store_true")
    args = parser.parse_args()
    rows, period = walk(args, args.seed)
    truth, estimate, place, reckoned = np.split(rows[:, :12], 4, axis=1)
    error = np.sqrt(np.square(estimate - truth).sum(axis=1).mean())
    drift = (reckoned - place)[-1] - (reckoned - place)[0]
    path = np.linalg.norm(truth[:, :2], axis=1).sum() * period
    # Clipped, so that a tick in which another process had the core does not count.
    costs = rows[np.isfinite(rows[:, 12]), 12]
    slow = np.percentile(costs, 95)
    mean = np.minimum(costs, slow).mean()
    step = np.nanmedian(rows[:, 13])
    print(f"speed {truth[:, 0].mean():.3f} m/s, RMS error {error:.3f} m/s")
    print(f"drift over {path:.1f} m: {np.hypot(*drift[:2]) / path:.1%} level, {drift[2]:+.2f} m up")
    # The drift and its standard deviation both count from the first row.
    velocity_std, level, height, _ = rows[:, 14:].T
    velocity_score = np.sqrt(np.square((estimate - truth) / velocity_std[:, None]).mean())
    within = (np.abs(estimate - truth) < 3 * velocity_std[:, None]).mean()
    level_score = np.hypot(*drift[:2]) / np.sqrt(2) / np.hypot(np.ptp(level), POSITION_STD)
    height_score = abs(drift[2]) / np.hypot(np.ptp(height), POSITION_STD)
    print(
        f"error over stated deviation: velocity {velocity_score:.2f} ({within:.1%} within 3),"
        f" level {level_score:.2f}, height {height_score:.2f}"
    )
    print(
        f"a tick: {mean / step:.2f} steps of MuJoCo ({1e6 * mean:.0f} us against {1e6 * step:.0f});"
        f" 95th percentile {1e6 * slow:.0f} us"
    )


if __name__ == "__main__":
    main()
