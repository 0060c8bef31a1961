"""Regresses what guided replays needed on what the model reads, in a few rounds."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sim.delta_file import DELTA, DeltaLayout, DeltaNet
from simreal_deploy.sysid.core.clips import Clips
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.methods.actuator.learn import MIN_JOINT_SAMPLES
from simreal_deploy.sysid.methods.actuator.onnx_graph import to_onnx
from simreal_deploy.sysid.methods.actuator.perceptron import Perceptron, train
from simreal_deploy.sysid.methods.delta.guide import GuidedReplayer, Samples

ROUNDS = (0.1, 0.1, 0.2, 0.4)  # each one's share of a full training
OUTLIER = (
    3.0  # typical pulls: a larger one, as at a touchdown that is a tick off, counts as so many
)
RIDGE = 1e-3  # in a steady gait the inputs move together
RARE = 1e-3  # share of the samples that may lie beyond a range's end, or the bound
NARROWEST = 0.05  # of a range, in the input's own unit
MAX_SHARE = 0.5  # of a motor's torque limit: a world that needs more is no fit to build on


def neighbours_of(robot: Robot, joints: list[str]) -> list[tuple[str, str]]:
    """Of each of these joints, the nearest of them toward the root, and the first one beyond."""
    model = robot.source.model
    ids = {name: int(robot.joint_ids[robot.index(name)]) for name in joints}
    names = {int(model.jnt_dofadr[at]): name for name, at in ids.items()}
    parents = {}
    for dof, name in names.items():
        above = int(model.dof_parentid[dof])
        while above >= 0 and above not in names:
            above = int(model.dof_parentid[above])
        parents[name] = names.get(above, name)
    children = {parent: name for name, parent in reversed(parents.items()) if parent != name}
    return [(parents[name], children.get(name, name)) for name in joints]


def learn(
    replayer: GuidedReplayer, clips: Clips, work: FitContext, seed: int = 0, effort: float = 1.0
) -> bytes:
    """The ONNX file.

    A pull lags what it makes up for, and a leg that bears the body yields to it slowly. So each
    round replays with the last one's model, and learns that plus the pull that is still needed.
    """
    data = b""
    done = [0.0]

    def one_round(last: bytes, share: float) -> bytes:
        def advance(more: float) -> None:
            done[0] += more * share / sum(ROUNDS)
            work.show(0.1 + 0.8 * done[0], "learning the correction")

        def compute() -> dict[str, object]:
            samples = replayer.follow(clips, DeltaNet(last, Path("delta")) if last else None)
            found = _regress(replayer, samples, clips.period, seed, share * effort, advance)
            return {"onnx": np.frombuffer(found, np.uint8)}

        return work.remember(compute)["onnx"].tobytes()

    for share in ROUNDS:
        data = one_round(data, share)
    return data


def _regress(
    replayer: GuidedReplayer,
    samples: Samples,
    period: float,
    seed: int,
    effort: float,
    advance: Callable[[float], None],
) -> bytes:
    robot = replayer.robot
    joints = replayer.joints
    if (few := samples.sound.sum(axis=1) < MIN_JOINT_SAMPLES).any():
        problem = f"{listed(np.array(joints)[few])}: too few replays last without blowing up"
        raise InputError(f"{problem}; fit a world first, and give that", field="--world")
    inputs = []
    wanted = []
    for at, sound in enumerate(samples.sound):
        pull = samples.pull[at, sound]
        most = OUTLIER * np.quantile(np.abs(pull), 0.68)
        inputs.append(samples.inputs[:, at, sound].T.astype(float))
        wanted.append(samples.correction[at, sound] + pull.clip(-most, most))
    low, high = np.swapaxes([np.quantile(x, [RARE, 1 - RARE], axis=0) for x in inputs], 0, 1)
    widening = np.maximum(NARROWEST - (high - low), 0.0) / 2
    low, high = low - widening, high + widening
    limits = MAX_SHARE * robot.model_max_torque[[robot.index(name) for name in joints]]
    bound = np.minimum([np.quantile(np.abs(y), 1 - RARE) for y in wanted], limits)
    layout = DeltaLayout(
        joints=joints,
        neighbours=replayer.neighbours,
        period=period,
        bound=bound.tolist(),
        ranges=np.stack([low, high], axis=2).tolist(),
    )
    inputs = [x.clip(a, b) for x, a, b in zip(inputs, low, high, strict=True)]
    return to_onnx(_centred(inputs, wanted, seed, effort, advance), layout, DELTA)


def _centred(
    inputs: list[Floats],
    outputs: list[Floats],
    seed: int,
    effort: float,
    advance: Callable[[float], None],
) -> Perceptron:
    """Trained about the means, which then go into its biases."""
    centres = np.array([x.mean(axis=0) for x in inputs])
    means = [y.mean() for y in outputs]
    net = train(
        [x - centre for x, centre in zip(inputs, centres, strict=True)],
        [y - mean for y, mean in zip(outputs, means, strict=True)],
        RIDGE,
        lambda x: np.diag(1.0 / np.maximum(x.std(axis=0), NARROWEST / 4)),
        shared=False,
        seed=seed,
        effort=effort,
        advance=advance,
    )
    first, bias = net.layers[0]
    _, last = net.layers[-1]
    bias -= centres[:, None] @ first
    last += np.reshape(means, (-1, 1, 1)) - centres[:, None] @ net.linear
    return net
