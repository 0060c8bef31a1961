"""Trains an estimator in simulation, in rounds, and tries it on worlds that it has not seen."""

import hashlib
import importlib.util
import math
from pathlib import Path

import numpy as np

from simreal_deploy.common.errors import InputError, SimrealError, listed
from simreal_deploy.common.output import new_folder, write_new
from simreal_deploy.common.progress import Progress, no_progress
from simreal_deploy.common.yaml_file import yaml_text
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.in_context.context import ContextWindow
from simreal_deploy.sysid.in_context.episodes import BATCH, EpisodeGenerator, Episodes
from simreal_deploy.sysid.in_context.estimator_file import (
    NETWORK,
    SCALES,
    SETTINGS,
    EstimatedParameter,
    EstimatorFile,
    model_mass,
    scales_checksum,
)

# Dataset aggregation (DAgger): the first round's estimates are random, and each later round's come
# from the network so far, so that it learns to correct its own mistakes.
ROUNDS = 3
HELD_OUT = 1 / 9  # of the episodes, run besides them to measure the error
UPDATES = 0.6  # for each episode
MIN_UPDATES = 50
MIN_VALID = 0.25  # of a round's steps


def require_trainable(space: Space) -> None:
    if random := [each.label for each in space.parameters if each.entry.quantity.random]:
        problem = f"a twin cannot simulate {listed(random)}, which is random; leave it out"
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
    progress: Progress = no_progress,
) -> tuple[EstimatorFile, bytes]:
    """The estimator's settings, and its network as ONNX."""
    from simreal_deploy.sysid.in_context.transformer import trained

    robot = subject.robot
    generator = EpisodeGenerator(subject, ranges, space, seed)
    counts = [math.ceil(episodes / ROUNDS)] * ROUNDS + [max(math.ceil(HELD_OUT * episodes), 2)]
    parts: list[Episodes] = []
    context = None
    network = b""

    def simulate(count: int, *, held_out: bool = False) -> Episodes:
        first = len(parts)
        for start in range(0, count, BATCH):
            parts.append(generator.run(min(BATCH, count - start), context, held_out=held_out))
            done = sum(len(part.valid) for part in parts)
            progress(done / sum(counts), f"{done} episodes")
        found = Episodes.joined(parts[first:])
        if found.valid.mean() < MIN_VALID:
            raise SimrealError(
                "the policy falls or faults in most of these worlds, so there is little to learn "
                "from; narrow the ranges of --fit or --world"
            )
        return found

    for count in counts[:-1]:
        simulate(count)
        seen = Episodes.joined(parts)
        updates = max(round(UPDATES * len(seen.valid)), MIN_UPDATES)
        network = trained(seen, len(robot.joint_names), updates, seed)
        context = ContextWindow(Path(NETWORK), len(robot.joint_names), len(space), network)
    parameters = _scored(space, simulate(counts[-1], held_out=True))
    file = EstimatorFile(
        joints=robot.joint_names,
        mass=round(model_mass(robot), 4),
        mean_kp=round(generator.mean_kp, 4),
        parameters=parameters,
        source=f"policy {subject.policy.bundle.path.parent.name}, "
        f"world {ranges.path.stem if ranges.path else 'none'}, {episodes} episodes, seed {seed}",
        sha256={NETWORK: hashlib.sha256(network).hexdigest(), SCALES: scales_checksum(parameters)},
    )
    return file, network


def _scored(space: Space, held_out: Episodes) -> dict[str, EstimatedParameter]:
    """Each parameter's RMS error, at the last valid step of each episode."""
    ids = np.flatnonzero(held_out.valid[:, 0])
    at = ids, held_out.valid[ids].sum(axis=1) - 1
    truth = space.from_unit(held_out.truths[at])
    errors = (
        [float(f"{error:.3g}") for error in np.sqrt(np.square(estimate - truth).mean(axis=0))]
        for estimate in (space.from_unit(held_out.proposed[at]), space.nominal)
    )
    return {
        each.label: EstimatedParameter(
            range=(each.low, each.high), error=error, nominal_error=nominal
        )
        for each, error, nominal in zip(space.parameters, *errors, strict=True)
    }


def write_estimator(folder: Path, file: EstimatorFile, network: bytes) -> None:
    content = file.model_dump(mode="json")
    with new_folder(folder) as draft:
        write_new(draft / NETWORK, network)
        write_new(draft / SETTINGS, yaml_text(content, flow=None))
