"""Trains the delta model: a regression of the guided replays' feedback on the model's inputs."""

import functools

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.recording.segment_batch import SegmentBatch
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sim.delta_file import DELTA, DeltaLayout
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.fit_context import FitContext
from simreal_deploy.sysid.core.method import Problem
from simreal_deploy.sysid.methods.actuator.learn import MIN_JOINT_SAMPLES
from simreal_deploy.sysid.methods.actuator.onnx_graph import to_onnx
from simreal_deploy.sysid.methods.actuator.perceptron import Perceptron, train
from simreal_deploy.sysid.methods.delta.guided_replay import Samples, guided_replay

ROUNDS = (0.1, 0.1, 0.2, 0.4)  # each one's fraction of a full training
OUTLIER = 3.0  # robust sigmas at which the feedback is clipped, as at a touchdown a tick off
RIDGE = 1e-3  # in a steady gait the inputs are collinear
TAIL = 1e-3  # the fraction of the samples that may lie beyond a range's end, or the bound
MIN_RANGE = 0.05  # in the input's own unit
MAX_TORQUE_FRACTION = 0.5  # of a motor's limit: a world that needs more should be fitted first


def neighbours_of(robot: Robot, joints: list[str]) -> list[tuple[str, str]]:
    """Each joint's parent and first child among these joints; itself, where it has none."""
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
    problem: Problem, work: FitContext, world: World, clips: SegmentBatch, joints: list[str]
) -> bytes:
    """The ONNX file of a correction of `world`, for these joints.

    The feedback lags the torque that it replaces, and a leg that bears the body yields to it
    slowly. So this is iterative learning: each round replays with the last round's model, and
    regresses delta[n + 1](inputs) on delta[n](inputs) + feedback[n].
    """
    neighbours = neighbours_of(problem.robot, joints)

    def improve(model: bytes, effort: float) -> dict[str, object]:
        samples = guided_replay(work, world, clips, joints, neighbours, model)
        inputs, targets = _regression_data(samples, joints)
        layout = _layout(problem.robot, joints, neighbours, clips.period, inputs, targets)
        ranges = np.array(layout.ranges)
        inputs = [x.clip(own[:, 0], own[:, 1]) for x, own in zip(inputs, ranges, strict=True)]
        net = _train_centred(work, inputs, targets, problem.seed, effort)
        return {"onnx": np.frombuffer(to_onnx(net, layout, DELTA), np.uint8)}

    model = b""
    for number, fraction in enumerate(ROUNDS):
        work.progress(0.1 + 0.8 * sum(ROUNDS[:number]) / sum(ROUNDS), "learning the correction")
        saved = work.remember(functools.partial(improve, model, fraction * problem.effort))
        model = saved["onnx"].tobytes()
    return model


def _regression_data(samples: Samples, joints: list[str]) -> tuple[list[Floats], list[Floats]]:
    """Each joint's inputs, (samples, inputs), and target torques in N m, (samples,)."""
    if (few := samples.valid.sum(axis=1) < MIN_JOINT_SAMPLES).any():
        problem = f"{listed(np.array(joints)[few])}: too few replays last without blowing up"
        raise InputError(f"{problem}; fit a world first, and give that", field="--world")
    inputs = []
    targets = []
    for at, valid in enumerate(samples.valid):
        feedback = samples.feedback[at, valid]
        limit = OUTLIER * np.quantile(np.abs(feedback), 0.68)
        inputs.append(samples.inputs[:, at, valid].T.astype(float))
        targets.append(samples.correction[at, valid] + feedback.clip(-limit, limit))
    return inputs, targets


def _layout(
    robot: Robot,
    joints: list[str],
    neighbours: list[tuple[str, str]],
    period: float,
    inputs: list[Floats],
    targets: list[Floats],
) -> DeltaLayout:
    """With the range of each input and the bound on each output, from the data's quantiles."""
    low, high = np.swapaxes([np.quantile(x, [TAIL, 1 - TAIL], axis=0) for x in inputs], 0, 1)
    widening = np.maximum(MIN_RANGE - (high - low), 0.0) / 2
    limits = MAX_TORQUE_FRACTION * robot.model_max_torque[[robot.index(name) for name in joints]]
    bound = np.minimum([np.quantile(np.abs(y), 1 - TAIL) for y in targets], limits)
    return DeltaLayout(
        joints=joints,
        neighbours=neighbours,
        period=period,
        bound=bound.tolist(),
        ranges=np.stack([low - widening, high + widening], axis=2).tolist(),
    )


def _train_centred(
    work: FitContext, inputs: list[Floats], outputs: list[Floats], seed: int, effort: float
) -> Perceptron:
    """Train on data with their means removed, and then fold the means into the biases."""
    centres = np.array([x.mean(axis=0) for x in inputs])
    means = [y.mean() for y in outputs]
    net = train(
        [x - centre for x, centre in zip(inputs, centres, strict=True)],
        [y - mean for y, mean in zip(outputs, means, strict=True)],
        RIDGE,
        lambda x: np.diag(1.0 / np.maximum(x.std(axis=0), MIN_RANGE / 4)),
        shared=False,
        seed=seed,
        effort=effort,
        work=work,
    )
    first, bias = net.layers[0]
    _, last = net.layers[-1]
    bias -= centres[:, None] @ first
    last += np.reshape(means, (-1, 1, 1)) - centres[:, None] @ net.linear
    return net
