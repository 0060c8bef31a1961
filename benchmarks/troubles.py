"""How soon the guard notices a robot in trouble, and what entry conditions do for a switch.

python benchmarks/troubles.py monitors
python benchmarks/troubles.py switch MOTION WALKER ROBOT
"""

import argparse

import numpy as np

from simreal_deploy import MotorCommand, Policy, Robot
from simreal_deploy.rollout.rollout import SingleRollout
from simreal_deploy.rollout.switch import SwitchRollout
from simreal_deploy.safety.modes import Mode

FORWARD = np.array([0.5, 0.0, 0.0])
WATCH = 8.0  # s
MOMENTS = 16


def spoil(rollout: SingleRollout, change) -> None:
    """Pass each of the policy's answers through `change`."""
    submit = rollout.guard.submit
    rollout.guard.submit = lambda command: submit(MotorCommand(change(command.data.copy())))


def thrashing(rollout: SingleRollout) -> None:
    random = np.random.default_rng(0)
    spoil(rollout, lambda data: data + np.outer([1, 0, 0, 0, 0], random.normal(0, 0.5, 12)))


def collapsed(rollout: SingleRollout) -> None:
    spoil(rollout, lambda data: data * np.array([[1], [1], [1], [0.02], [1]]))


def lifted(rollout: SingleRollout) -> None:
    rollout.loop.requests.carry_out("gantry/hoist", rollout.time)


def flat_battery(rollout: SingleRollout) -> None:
    rollout.loop.interface.driver.telemetry = lambda: {"battery_percent": 5.0}


def blocked(rollout: SingleRollout) -> None:
    rollout.plant.hold(rollout.plant.truth[0, :7].copy())


def monitors(_: argparse.Namespace) -> None:
    policy = Policy.load("go2_walk", Robot.load("go2"))
    for trouble in (thrashing, lifted, collapsed, flat_battery, blocked):
        rollout = SingleRollout(policy, rise=True)
        guard = rollout.guard
        while rollout.time < (1.5 if trouble is blocked else 5.0):
            rollout.tick(FORWARD)
        began = rollout.time
        trouble(rollout)
        while rollout.time < began + WATCH and not (guard.fault or guard.stopping_for):
            rollout.tick(FORWARD)
        found = guard.fault or guard.stopping_for
        print(f"{trouble.__name__}: after {rollout.time - began:.1f} s, {found}")


def switch(args: argparse.Namespace) -> None:
    robot = Robot.load(args.robot)
    motion, walker = (Policy.load(bundle, robot) for bundle in (args.motion, args.walker))
    moments = np.linspace(0, motion.motion_time, MOMENTS + 2)[1:-1].tolist()
    for at_once in (True, False):
        falls = 0
        waits = []
        for moment in moments:
            rollout = SwitchRollout(motion, walker, moment)
            if at_once:
                rollout.guard.switch_problem = lambda profile: ""
            end = rollout.time + moment + 4.0
            while rollout.time < end and rollout.guard.mode is Mode.RUN:
                rollout.advance(np.zeros((1, 0)))
            falls += bool(rollout.terminations)
            waits += [] if rollout.switch_time is None else [rollout.switch_time - moment]
        how = "at once" if at_once else "by the entry conditions"
        print(f"{how}: {len(waits)} switches, after up to {max(waits):.1f} s; {falls} falls")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = parser.add_subparsers(required=True)
    parts.add_parser("monitors").set_defaults(run=monitors)
    one = parts.add_parser("switch")
    for name in ("motion", "walker", "robot"):
        one.add_argument(name)
    one.set_defaults(run=switch)
    args = parser.parse_args()
    args.run(args)


if __name__ == "__main__":
    main()
