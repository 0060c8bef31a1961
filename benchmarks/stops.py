"""Stops a walking robot at 16 moments of its gait, in each way that a run can end.

    python benchmarks/stops.py BUNDLE ROBOT [--speed 1.0]

Beside the guard's manoeuvres are two plain ways out: to freeze the last command and fade it out
in a second, and to damp at once. A biped's stop is watched for 5 s, before it is hoisted.
"""

import argparse
import multiprocessing
from collections.abc import Iterator

import mujoco
import numpy as np

from simreal_deploy import Policy, Robot
from simreal_deploy.robot.body_plan import Stance
from simreal_deploy.robot.rotations import gravity_direction
from simreal_deploy.rollout.rollout import SingleRollout
from simreal_deploy.safety.guard import COAST_PERIODS
from simreal_deploy.safety.modes import Cause, Fault
from simreal_deploy.safety.ramp import Ramp
from simreal_deploy.safety.safe_state import SafeState

MOMENTS = 16
SPACING = 0.05  # s; together they span a stride
RUN_UP = 3.0  # s
SAMPLE = 0.02  # s
LIMP = 2.0  # s that are watched once the motors are only damped


def ticks(rollout: SingleRollout, seconds: float) -> range:
    return range(round(seconds / rollout.plant.period))


def by_hand(rollout: SingleRollout, coast: float, fade: float) -> Iterator[None]:
    """The last command holds for `coast` s, and then fades to damping."""
    safe = SafeState(rollout.robot)
    safe.note_gains(rollout.applied)
    ramp = Ramp(rollout.applied, safe.command(rollout.state.joint_pos), coast, fade)
    for tick in ticks(rollout, coast + fade + LIMP):
        rollout.plant.read(rollout.state)
        command = ramp.at(tick * rollout.plant.period)
        rollout.plant.tick(rollout.guard.limits.apply(command, rollout.state))
        yield


def wait(rollout: SingleRollout, command: np.ndarray, seconds: float) -> Iterator[None]:
    for _ in ticks(rollout, seconds):
        yield rollout.tick(command)


def until_down(rollout: SingleRollout, command: np.ndarray) -> Iterator[None]:
    while rollout.guard.driving:
        yield rollout.tick(command)
    yield from wait(rollout, command, LIMP)


def way_out(way: str, rollout: SingleRollout, command: np.ndarray) -> Iterator[None]:
    guard = rollout.guard
    coast = COAST_PERIODS * rollout.profile.period
    if way == "stop: freeze and fade":
        yield from by_hand(rollout, 0.0, 1.0)
    elif way == "silent policy: damping":
        yield from by_hand(rollout, coast, 1e-9)
    elif way == "silent policy":
        rollout.alive[:] = False  # its last answer is repeated
        yield from wait(rollout, command, coast)
        guard.trip(Fault(Cause.POLICY_SILENT, ""))
        yield from until_down(rollout, command)
    else:
        guard.stop()
        if guard.plan.stance is Stance.BALANCING:
            yield from wait(rollout, command, 5.0)
            if way == "stop":
                return
            if way == "stop, then damping":
                guard.trip(Fault(Cause.ESTOP, ""))
            guard.release()
        yield from until_down(rollout, command)


def trial(way: str, rollout: SingleRollout, command: np.ndarray, results) -> None:
    """The largest tilt, and the fastest fall of the heaviest link, above the floor."""
    plant = rollout.plant
    model = plant.model
    data = mujoco.MjData(model)
    trunk = np.argmax(model.body_mass * (model.body_rootid == rollout.robot.root_body))
    every = round(SAMPLE / plant.period)
    heights = []
    tilts = []
    for tick, _ in enumerate(way_out(way, rollout, command)):
        if tick % every == 0:
            data.qpos[:] = plant.batch.qpos[0]
            mujoco.mj_kinematics(model, data)
            if data.xipos[trunk, 2] < 0.05:  # a model whose feet alone collide would fall on
                break
            heights.append(data.xipos[trunk, 2])
            tilts.append(np.arccos(np.clip(-gravity_direction(plant.truth[0, 3:7])[2], -1, 1)))
    results.put((max(tilts), -np.diff(heights).min() / (every * plant.period)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle")
    parser.add_argument("robot")
    parser.add_argument("--speed", type=float, default=1.0, help="m/s")
    parser.add_argument("--way", action="append", help="only this one, as it is printed")
    args = parser.parse_args()
    policy = Policy.load(args.bundle, Robot.load(args.robot))
    command = np.zeros(len(policy.contract.command.names))
    command[0] = args.speed
    rollout = SingleRollout(policy)
    ways = ["stop: freeze and fade", "stop", "silent policy: damping", "silent policy"]
    if rollout.guard.plan.stance is Stance.BALANCING:
        ways[2:] = ["stop, then damping", "stop, then release"]  # a lost policy means damping
    ways = args.way or ways
    next(rollout.run(command))
    forks = multiprocessing.get_context("fork")  # each trial begins as a copy of the walking robot
    results = forks.SimpleQueue()
    found = {way: [] for way in ways}
    for moment in range(MOMENTS):
        list(wait(rollout, command, SPACING if moment else RUN_UP))
        for way in ways:
            child = forks.Process(target=trial, args=(way, rollout, command, results))
            child.start()
            child.join()
            assert child.exitcode == 0
            found[way].append(results.get())
    for way, rows in found.items():
        tilt, fall = np.transpose(rows)
        print(
            f"{way}: tilt {tilt.mean():.2f} rad, at most {tilt.max():.2f}, over 1 in "
            f"{(tilt > 1).sum()}; falling at {fall.mean():.2f} m/s, at most {fall.max():.2f}"
        )


if __name__ == "__main__":
    main()
