"""Fits `go2_walk`'s logs in hidden worlds, and counts how often the intervals hold the truth."""

import argparse
import functools
import json
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.common.schema import parse
from simreal_deploy.recording.reading.log import Log
from simreal_deploy.rollout.batch import BatchRollout
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources
from simreal_deploy.sim.draw import Draw, generator
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.method import Fit, Problem, load_method
from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.methods.spi.coordinates import second_moment, shape_of
from simreal_deploy.sysid.methods.spi.walks import record_walks

FIRST = 100  # of the hidden worlds that are measured
DURATION = 20.0  # s of a log
PIECE = 2.0  # s for which a random command holds
HIDDEN = {
    "command_delay": {"choice": [0.002 * periods for periods in range(2, 11)]},
    "bodies": {
        "base": {
            "added_mass": {"uniform": [0.5, 4.0]},
            "payload_offset": [
                {"uniform": ends} for ends in ([-0.08, 0.08], [-0.03, 0.03], [0.03, 0.1])
            ],
        }
    },
    "joints": {
        ".*": {
            "strength": {"uniform": [0.75, 0.95]},
            "position_noise": 0.001,
            "velocity_noise": 0.1,
            "torque_noise": 0.2,
        }
    },
    "imu": {"orientation_noise": 0.002, "gyro_noise": 0.02, "accel_noise": 0.2},
}
"""Hidden world k is the draw with seed k. Those below 20 and from 1000 served in development."""


@functools.cache
def subject() -> PolicyUnderTest:
    return PolicyUnderTest(Sources("go2_walk", "go2"))


def hidden_worlds() -> World:
    return parse(World, HIDDEN)


def random_commands(number: int, duration: float = DURATION, piece: float = PIECE) -> Floats:
    """(pieces, 3), uniform within the policy's ranges."""
    low, high = subject().policy.command_range
    return generator(number, "walk").uniform(low, high, (round(duration / piece), len(low)))


def make_logs(
    numbers: Sequence[int],
    commands: Floats | None = None,
    duration: float = DURATION,
    worlds: World | None = None,
) -> list[Log]:
    """A log for each hidden world, all in one batch. One that falls ends early.

    `commands` is (worlds, pieces, 3), or (pieces, 3) for all; unset, each has its random ones.
    """
    if commands is None:
        commands = np.array([random_commands(number, duration) for number in numbers])
    commands = np.broadcast_to(commands, (len(numbers), *commands.shape[-2:]))
    return record_walks(
        BatchRollout(subject(), worlds or hidden_worlds(), numbers), commands, duration
    )


def fit_log(log: Log, words: Sequence[str] = (), effort: float = 1.0) -> Fit:
    """As `simreal identify` does, with `words` for --fit."""
    problem = Problem(logs=[log], given_robot=subject().robot, words=words, effort=effort)
    return load_method("spi")(problem, FitContext(subject().robot))


def truth(number: int, space: Space, worlds: World | None = None) -> Floats:
    """Hidden world `number` in a fit's parameters, in which a payload is part of the base."""
    robot = subject().robot
    plant = Plant(robot, world=worlds or hidden_worlds())
    plant.begin(robot.resting_pose(), [number])
    model = robot.source.model
    root = robot.root_body
    mass, centre, *inertia = (
        plant.batch.expand(f"body_{name}")[0, root] for name in ("mass", "ipos", "inertia", "iquat")
    )
    own = second_moment(model.body_inertia[root], model.body_iquat[root])
    shape = shape_of(second_moment(*inertia), own)
    base = {
        "added_mass": mass - model.body_mass[root],
        "com_offset": centre - model.body_ipos[root],
        "inertia_stretch": shape[:3],
        "inertia_shear": shape[3:],
    }
    values = []
    for entry, _, _ in space.parameters:
        if entry.group == "bodies":
            value = base[entry.name] if entry.axis is None else base[entry.name][entry.axis]
        else:
            places = Draw(World.of([entry]), robot, 1).covered(entry.key) if entry.pattern else None
            drawn = plant.draw[entry.key][0]
            value = np.mean(
                drawn[places if entry.axis is None else entry.axis] if drawn.ndim else drawn
            )
        values.append(entry.value if np.isnan(value) else value)
    return np.array(values)


def trial(
    number: int, log: Log, words: Sequence[str] = (), worlds: World | None = None
) -> dict[str, Any]:
    """One world's fit beside its truth, as plain data."""
    began = time.process_time()
    fit = fit_log(log, words)
    cpu = time.process_time() - began
    found = beside_truth(fit, truth(number, fit.space, worlds))
    return found | {"world": number, "duration": float(log.time[-1]), "cpu": cpu}


def beside_truth(fit: Fit, true_values: Floats) -> dict[str, Any]:
    arrays = {
        "truth": true_values,
        "value": fit.values,
        "low": fit.uncertainty.low,
        "high": fit.uncertainty.high,
        "range": fit.space.high - fit.space.low,
    }
    return {
        "scores": [score._asdict() for score in fit.scores],
        "labels": fit.space.labels,
        "keys": [each.entry.key for each in fit.space.parameters],
    } | {name: values.tolist() for name, values in arrays.items()}


def _tables(trials: Sequence[dict[str, Any]]) -> list[Floats]:
    return [np.array([each[name] for each in trials]) for name in ("truth", "value", "low", "high")]


def held(trials: Sequence[dict[str, Any]]) -> Flags:
    """(trials, parameters) whether each interval holds the truth."""
    true, _, low, high = _tables(trials)
    return np.asarray((low <= true + 1e-12) & (true <= high + 1e-12))


def summary(trials: Sequence[dict[str, Any]]) -> str:
    true, value, low, high = _tables(trials)
    holds = held(trials)
    keys = np.array(trials[0]["keys"])
    lines = [f"{'':24}{'held':>6}{'width':>10}{'bias':>10}{'rms error':>11}{'worst':>10}"]
    for key in dict.fromkeys(keys):
        own = keys == key
        error = (value - true)[:, keys == key]
        lines.append(
            f"{key:24}{holds[:, own].mean():6.0%}{(high - low)[:, own].mean():10.2g}"
            f"{error.mean():10.2g}{np.sqrt(np.square(error).mean()):11.2g}{abs(error).max():10.2g}"
        )
    if (varied := holds[:, np.ptp(true, axis=0) > 1e-9]).size:
        lines.append(f"{varied.mean():.1%} of the intervals hold, where the worlds differ")
    cpu = np.mean([each["cpu"] for each in trials])
    return "\n".join([*lines, f"{holds.mean():.1%} of all intervals hold; {cpu:.0f} CPU s a fit"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=FIRST)
    parser.add_argument("--count", type=int, default=20)
    parser.add_argument("--world", help="draw from this world in place of the built-in one")
    parser.add_argument("--fit", action="append", default=[])
    parser.add_argument("--json", type=Path, help="write each world's result here")
    args = parser.parse_args()
    numbers = range(args.first, args.first + args.count)
    trials = []
    worlds = World.load(args.world) if args.world else None
    for number, log in zip(numbers, make_logs(numbers, worlds=worlds), strict=True):
        trials.append(trial(number, log, args.fit, worlds))
        print(f"world {number}: {trials[-1]['cpu']:.0f} CPU s", flush=True)
        if args.json:
            args.json.write_text(json.dumps(trials, indent=1))
    print(summary(trials))


if __name__ == "__main__":
    main()
