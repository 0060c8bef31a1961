"""What the limiter lets through: torque under a link's delay, and speed at an end stop.

Both run the limiter alone on the plant, so no monitor ends a wild policy early.
"""

import argparse

import numpy as np

from simreal_deploy import MotorCommand, Policy, Robot, RobotState
from simreal_deploy.safety.limits import Limits
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.world import World

WALK_TIME = 0.6  # s before the policy goes wild
WILD_TIME = 1.0  # s
SETTLE_TIME = 0.2  # s before a joint is aimed past its stop
# rad on each target: the standard deviation of noise, and a constant offset.
WILDNESS = ((0.15, 0.0), (0.3, 0.0), (1.0, 0.0), (3.0, 0.0), (0.0, 2.0), (0.0, -12.0))


def delayed(delay: float) -> World:
    return World.model_validate({"format": 1, "command_delay": delay})


def peak_torque(bundle: str, robot: Robot, delay: float, first_run: float) -> np.ndarray:
    """The largest delivered torque for each of WILDNESS, as a ratio to its limit."""
    count = len(WILDNESS)
    random = np.random.default_rng(0)
    policies = [Policy.load(bundle, robot) for _ in range(count)]
    plant = Plant(robot, count, world=delayed(delay))
    plant.place(policies[0].stand_command.target_pos)
    limits = Limits(robot, (count,))
    state = RobotState.zeros(robot, (count,))
    wanted = MotorCommand.zeros(*state.joint_pos.shape)
    noise, offset = np.array(WILDNESS).T[..., None]
    command = np.zeros(len(policies[0].contract.command.names))
    command[:1] = 0.5 * first_run
    peak = np.zeros(count)
    for tick in range(round((WALK_TIME + WILD_TIME) / plant.period)):
        plant.read(state)
        state.time = np.full(count, tick * plant.period)
        if tick % round(policies[0].period / plant.period) == 0:
            for index, policy in enumerate(policies):
                wanted.data[:, index] = policy.step(state.member((index,)), command).data
            if tick * plant.period >= WALK_TIME:
                wanted.target_pos += offset + noise * random.standard_normal(wanted.kp.shape)
        plant.tick(limits.apply(wanted, state, first_run))
        ratios = np.abs(plant.exact.joint_torque) / (first_run * robot.max_torque)
        peak = np.maximum(peak, ratios.max(axis=1))
    return peak


def arrival_speeds(policy: Policy, delay: float) -> np.ndarray:
    """(2 * joints,) rad/s at which each joint comes within 0.02 rad of each of its end stops.

    One joint at a time is aimed 1 rad past a stop, with the policy's gains and the base held.
    """
    robot = policy.robot
    aimed = np.tile(np.arange(len(robot.joint_names)), 2)
    signs = np.repeat([-1.0, 1.0], len(robot.joint_names))
    ends = robot.joint_range.T.ravel()
    members = np.arange(len(aimed))
    plant = Plant(robot, len(aimed), world=delayed(delay))
    plant.place(policy.stand_command.target_pos)
    if robot.floating:
        plant.hold(plant.truth[:, :7] + np.eye(7)[2], jump=True)
    limits = Limits(robot, (len(aimed),))
    state = RobotState.zeros(robot, (len(aimed),))
    wanted = MotorCommand(np.repeat(policy.stand_command.data[:, None], len(aimed), axis=1))
    for _ in range(round(SETTLE_TIME / plant.period)):
        plant.read(state)
        plant.tick(limits.apply(wanted, state))
    wanted.target_pos[members, aimed] = np.nan_to_num(ends + signs, posinf=0.0, neginf=0.0)
    arrival = np.zeros(len(aimed))
    for _ in range(round(WILD_TIME / plant.period)):
        plant.read(state)
        plant.tick(limits.apply(wanted, state))
        near = signs * (ends - plant.exact.joint_pos[members, aimed]) < 0.02
        arrival = np.maximum(arrival, near * signs * plant.exact.joint_vel[members, aimed])
    return arrival


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["torque", "end_stop"])
    parser.add_argument("bundle")
    parser.add_argument("robot")
    parser.add_argument("--model", default="", help="in place of the robot file's")
    parser.add_argument("--delays", type=float, nargs="+", default=[0.0, 0.006], help="s")
    args = parser.parse_args()
    robot = Robot.load(args.robot, args.model)
    for delay in args.delays:
        if args.what == "torque":
            for first_run in (1.0, 0.5):
                peaks = peak_torque(args.bundle, robot, delay, first_run)
                print(f"{delay:g} s, first run {first_run:g}: {peaks.max():.2f} of", peaks.round(2))
        else:
            speeds = arrival_speeds(Policy.load(args.bundle, robot), delay)
            print(f"{delay:g} s: up to {speeds.max():.1f} rad/s, median {np.median(speeds):.1f}")


if __name__ == "__main__":
    main()
