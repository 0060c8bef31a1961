"""Trains an estimator in simulation, in rounds, and tries it on worlds that it has not seen."""

import hashlib
import importlib.util
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np

from simreal_deploy.common.errors import InputError, SimrealError, listed
from simreal_deploy.common.yaml_file import yaml_text
from simreal_deploy.pages.output import write_new
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest
from simreal_deploy.sim.deterministic import by_chance
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.in_context.context import Context
from simreal_deploy.sysid.in_context.estimator_file import (
    NETWORK,
    SCALES,
    SETTINGS,
    EstimatedParameter,
    EstimatorFile,
    model_mass,
    scales_checksum,
)
from simreal_deploy.sysid.in_context.practice import BATCH, Episodes, Practice

# The first round's guesses are random, and each later one's are those of
# the network so far, so that it learns to mend its own mistakes.
ROUNDS = 3
HELD_OUT = 1 / 9  # of the episodes, run besides them to measure the error
UPDATES = 0.6  # for each episode
FEWEST_UPDATES = 50
FEWEST_SOUND = 0.25  # of a round's steps


def require_trainable(space: Space) -> None:
    if random := [each.label for each in space.parameters if by_chance(each.entry)]:
        problem = f"a twin cannot simulate {listed(random)}, which is up to chance; leave it out"
        raise InputError(problem, field="--fit")
    if importlib.util.find_spec("torch") is None:
        raise InputError(
            "training an estimator needs torch; run `pip install torch` here. "
            "The robot's computer runs the result without it"
        )


def train(
    subject: PolicyUnderTest,
    ranges: World,
    space: Space,
    episodes: int,
    seed: int,
    show: Callable[[float, str], None] = lambda share, doing: None,
) -> tuple[EstimatorFile, bytes]:
    """The settings and the network."""
    from simreal_deploy.sysid.in_context.transformer import trained

    robot = subject.robot
    practice = Practice(subject, ranges, space, seed)
    counts = [math.ceil(episodes / ROUNDS)] * ROUNDS + [max(math.ceil(HELD_OUT * episodes), 2)]
    parts: list[Episodes] = []
    context = None
    network = b""

    def simulate(count: int, *, trial: bool = False) -> Episodes:
        first = len(parts)
        for start in range(0, count, BATCH):
            parts.append(practice.run(min(BATCH, count - start), context, trial=trial))
            done = sum(len(part.sound) for part in parts)
            show(done / sum(counts), f"{done} episodes")
        found = Episodes.joined(parts[first:])
        if found.sound.mean() < FEWEST_SOUND:
            raise SimrealError(
                "the policy falls or faults in most of these worlds, so there is little to learn "
                "from; narrow the ranges of --fit or --world"
            )
        return found

    for count in counts[:-1]:
        simulate(count)
        seen = Episodes.joined(parts)
        updates = max(round(UPDATES * len(seen.sound)), FEWEST_UPDATES)
        network = trained(seen, len(robot.joint_names), updates, seed)
        context = Context(Path(NETWORK), len(robot.joint_names), len(space), network)
    parameters = _scored(space, simulate(counts[-1], trial=True))
    file = EstimatorFile(
        joints=robot.joint_names,
        mass=round(model_mass(robot), 4),
        mean_kp=round(practice.mean_kp, 4),
        parameters=parameters,
        source=f"policy {subject.policy.bundle.path.parent.name}, "
        f"world {ranges.path.stem if ranges.path else 'none'}, {episodes} episodes, seed {seed}",
        sha256={NETWORK: hashlib.sha256(network).hexdigest(), SCALES: scales_checksum(parameters)},
    )
    return file, network


def _scored(space: Space, trial: Episodes) -> dict[str, EstimatedParameter]:
    """At each episode's last sound step."""
    ids = np.flatnonzero(trial.sound[:, 0])
    at = ids, trial.sound[ids].sum(axis=1) - 1
    truth = space.from_unit(trial.truths[at])
    errors = (
        [float(f"{error:.3g}") for error in np.sqrt(np.square(guess - truth).mean(axis=0))]
        for guess in (space.from_unit(trial.proposed[at]), space.nominal)
    )
    return {
        each.label: EstimatedParameter(
            range=(each.low, each.high), error=error, nominal_error=nominal
        )
        for each, error, nominal in zip(space.parameters, *errors, strict=True)
    }


def write_estimator(folder: Path, file: EstimatorFile, network: bytes) -> None:
    content = file.model_dump(mode="json")
    write_new(folder / NETWORK, network)
    write_new(folder / SETTINGS, yaml_text(content, flow=None))
