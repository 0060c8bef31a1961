"""Trains a linear law plus a multilayer perceptron (MLP) on its residual, for each joint."""

import copy
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Floats, Indices, Singles
from simreal_deploy.common.progress import Progress, no_progress
from simreal_deploy.sysid.core.fit_context import FitContext

HIDDEN = (32, 32)
BATCH = 128  # samples of each joint
LEARNING_RATE = 5e-3  # at the start; it falls to zero along a cosine
WEIGHT_DECAY = 0.02
RIDGE = 1e-6  # of each input's sum of squares: samples close in time are nearly collinear
STEPS = 3000
REPORT_STEPS = 100  # between reports of progress
MAX_EPOCHS = 150  # more would overfit a short log

Layers = list[tuple[Singles, Singles]]
"""Of each layer: weights, (networks, in, out), and biases, (networks, 1, out)."""


def ridge_regression(inputs: Floats, outputs: Floats, ridge: Floats | float = RIDGE) -> Floats:
    """w = inv(X'X + ridge diag(X'X)) X'y, for X of shape (samples, inputs) and y (samples,)."""
    gram = inputs.T @ inputs
    gram += np.diag(ridge * gram.diagonal() + 1e-12)
    return np.asarray(np.linalg.solve(gram, inputs.T @ outputs), dtype=float)


@dataclass(frozen=True)
class Perceptron:
    """y = x @ linear + MLP(x), with softsign, z / (1 + |z|), between the MLP's layers.

    Softsign is bounded, so far from the logs the linear law is what remains.
    """

    linear: Singles
    """(joints, inputs, 1)."""
    layers: Layers
    """One network a joint, with the scaling of inputs and outputs folded in."""


class _Training(NamedTuple):
    """A job: the training of some joints' networks, or of one that all joints share."""

    layers: Layers
    """The initial weights."""
    samples: Singles
    """(samples, inputs + 1) of these joints, one joint after another; the output is last."""
    counts: Indices
    """(all joints,) the number of samples of each."""
    joints: Indices
    steps: int
    random: np.random.Generator


def train(
    inputs: Sequence[Floats],
    outputs: Sequence[Floats],
    ridge: Floats | float,
    scaling: Callable[[Floats], Floats],
    *,
    shared: bool,
    work: FitContext,
    seed: int = 0,
    effort: float = 1.0,
    progress: Progress = no_progress,
) -> Perceptron:
    """Each joint has `inputs` of shape (samples, inputs), and `outputs` of shape (samples,).

    If `shared`, the joints differ only in their linear laws and scales. `scaling` gives the matrix
    that normalises a joint's inputs for the MLP. The joints are divided among the workers of
    `work`, which does not change the result.
    """
    random = np.random.default_rng(seed)
    linear = np.array([ridge_regression(x, y, ridge) for x, y in zip(inputs, outputs, strict=True)])
    residuals = [y - x @ law for x, y, law in zip(inputs, outputs, linear, strict=True)]
    output_scales = np.array([max(each.std(), 1e-9) for each in residuals])
    input_scales = np.array([scaling(x) for x in inputs])
    samples = [
        np.c_[x @ input_scales[joint], residuals[joint] / output_scales[joint]].astype(np.float32)
        for joint, x in enumerate(inputs)
    ]
    counts = np.array([len(each) for each in samples])
    steps = 1 + round(effort * min(STEPS, MAX_EPOCHS * int(counts.max()) / BATCH))
    networks = 1 if shared else len(counts)
    initial = _initial_layers(networks, input_scales.shape[2], random)

    def job(joints: Indices) -> _Training:
        own = initial if shared else [(w[joints], b[joints]) for w, b in initial]
        rows = np.vstack([samples[joint] for joint in joints])
        return _Training(own, rows, counts, joints, steps, random)

    groups = np.array_split(np.arange(len(counts)), min(work.workers, networks))
    jobs = [job(joints) for joints in groups]
    trained = work.map_without_robot(_adamw, jobs, progress)
    repeats = len(counts) // networks
    layers = [
        (
            np.concatenate([weights for weights, _ in parts]).repeat(repeats, 0),
            np.concatenate([bias for _, bias in parts]).repeat(repeats, 0),
        )
        for parts in zip(*trained, strict=True)
    ]
    weights, bias = layers[0]
    layers[0] = (input_scales @ weights).astype(np.float32), bias
    weights, bias = layers[-1]
    scales = output_scales[:, None, None]
    layers[-1] = (scales * weights).astype(np.float32), (scales * bias).astype(np.float32)
    return Perceptron(linear[..., None].astype(np.float32), layers)


def _initial_layers(networks: int, inputs: int, random: np.random.Generator) -> Layers:
    """LeCun's initialisation. The last layer is zero, so training starts from the linear law."""
    layers = []
    for fan_in, fan_out in itertools.pairwise((inputs, *HIDDEN, 1)):
        weights = random.normal(0.0, fan_in**-0.5, (networks, fan_in, fan_out))
        if fan_out == 1:
            weights *= 0.0
        layers.append((weights.astype(np.float32), np.zeros((networks, 1, fan_out), np.float32)))
    return layers


def _adamw(job: _Training, progress: Progress) -> Layers:
    """The layers after minibatch AdamW, with betas of 0.9 and 0.999."""
    layers = copy.deepcopy(job.layers)
    random = copy.deepcopy(job.random)
    networks = len(layers[0][0])
    counts = job.counts[job.joints, None]
    starts = np.cumsum(counts, axis=0) - counts
    parameters = [array for layer in layers for array in layer]
    means = [np.zeros_like(array) for array in parameters]
    mean_squares = [np.zeros_like(array) for array in parameters]
    for step in range(1, job.steps + 1):
        # Drawn for all joints, so that a joint's batches do not depend on which job has it.
        draws = random.random((len(job.counts), BATCH))[job.joints]
        batch = job.samples[starts + (draws * counts).astype(np.intp)]
        gradients = gradient(layers, batch.reshape(networks, -1, job.samples.shape[1]))
        rate = LEARNING_RATE * 0.5 * (1 + float(np.cos(np.pi * step / job.steps)))
        unbiased = rate * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
        for array, g, mean, square in zip(parameters, gradients, means, mean_squares, strict=True):
            mean += 0.1 * (g - mean)
            square += 0.001 * (g * g - square)
            array -= unbiased * mean / (np.sqrt(square) + 1e-8) + rate * WEIGHT_DECAY * array
        if step % REPORT_STEPS == 0:
            progress(step / job.steps)
    return layers


def gradient(layers: Layers, samples: Singles) -> list[Singles]:
    """Of half the mean squared error, for each weight and bias in turn, by backpropagation.

    `samples` is (networks, batch, inputs + 1), with the output in the last column.
    """
    activations = [samples[..., :-1]]
    gates = []  # 1 / (1 + |z|), whose square is the derivative of softsign
    for weights, bias in layers[:-1]:
        z = activations[-1] @ weights + bias
        gates.append(1 / (1 + np.abs(z)))
        activations.append(z * gates[-1])
    error = (activations[-1] @ layers[-1][0] + layers[-1][1] - samples[..., -1:]) / samples.shape[1]
    gradients: list[Singles] = []
    for at in reversed(range(len(layers))):
        gradients[:0] = activations[at].swapaxes(1, 2) @ error, error.sum(axis=1, keepdims=True)
        if at:
            error = error @ layers[at][0].swapaxes(1, 2) * gates[at - 1] ** 2
    return gradients
