"""A linear law plus a small network for what that leaves, for all joints side by side."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from simreal_deploy.common.arrays import Floats, Singles
from simreal_deploy.sim.net_file import CHANNELS

HIDDEN = (32, 32)
BATCH = 128  # samples of each joint
RATE = 5e-3  # Adam's, at first; it falls to nothing along a cosine
DECAY = 0.02  # of the weights, as in AdamW
RIDGE = 1e-6  # of each input's power: samples close in time are nearly alike
# With one kd in the logs, the damper's torque and the speed are alike. This has the law lean on
# the former, so that it follows the gains when they change.
SPEED_RIDGE = 1e-4
STEPS = 3000
MAX_EPOCHS = 150  # a short log would be learnt by heart

Layers = list[tuple[Singles, Singles]]


def least_squares(inputs: Floats, outputs: Floats, ridge: Floats | float = RIDGE) -> Floats:
    power = inputs.T @ inputs
    power += np.diag(ridge * power.diagonal() + 1e-12)
    return np.asarray(np.linalg.solve(power, inputs.T @ outputs), dtype=float)


@dataclass(frozen=True)
class Perceptron:
    """`history @ linear + layers(history)`, with softsign between the layers.

    Softsign is bounded, so far from the logs the linear law is what remains.
    """

    linear: Singles
    """(joints, inputs, 1)."""
    layers: Layers
    """Weights (joints, in, out) and biases (joints, 1, out), with all scaling folded in."""


def history_ridge(depth: int) -> Floats:
    return np.repeat([RIDGE, RIDGE, SPEED_RIDGE], depth)


def train(
    histories: Sequence[Floats],
    torques: Sequence[Floats],
    ridge: Floats | float,
    scaling: Callable[[Floats], Floats],
    *,
    shared: bool,
    seed: int = 0,
    effort: float = 1.0,
    advance: Callable[[float], None] = lambda _: None,
) -> Perceptron:
    """An array of each for each joint. `shared` joints differ only in linear law and scales.

    `scaling` gives the matrix that brings a joint's inputs to a size of one for the layers.
    `advance` is told each further share of the work that is done.
    """
    random = np.random.default_rng(seed)
    linear = np.array([least_squares(x, y, ridge) for x, y in zip(histories, torques, strict=True)])
    rests = [y - x @ law for x, y, law in zip(histories, torques, linear, strict=True)]
    sizes = np.array([max(rest.std(), 1e-9) for rest in rests])[:, None, None]
    scalings = np.array([scaling(x) for x in histories])
    inputs = np.vstack([x @ scale for x, scale in zip(histories, scalings, strict=True)])
    outputs = np.concatenate([rest / size for rest, size in zip(rests, sizes.flat, strict=True)])
    counts = np.array([len(rest) for rest in rests])[:, None]

    copies = 1 if shared else len(counts)
    layers = []
    for before, after in itertools.pairwise((inputs.shape[1], *HIDDEN, 1)):
        weights = random.normal(0.0, before**-0.5, (copies, before, after)) * (after > 1)
        layers.append((weights.astype(np.float32), np.zeros((copies, 1, after), np.float32)))
    samples = np.c_[inputs, outputs].astype(np.float32)
    starts = np.cumsum(counts, axis=0) - counts
    steps = 1 + round(effort * min(STEPS, MAX_EPOCHS * int(counts.max()) / BATCH))

    def batch() -> Singles:
        rows = starts + (random.random((len(counts), BATCH)) * counts).astype(np.intp)
        return np.asarray(samples[rows].reshape(copies, -1, samples.shape[1]))

    _descend(layers, batch, steps, advance)
    layers = [
        (w.repeat(len(counts) // copies, 0), b.repeat(len(counts) // copies, 0)) for w, b in layers
    ]
    layers[0] = (scalings @ layers[0][0]).astype(np.float32), layers[0][1]
    layers[-1] = (
        (sizes * layers[-1][0]).astype(np.float32),
        (sizes * layers[-1][1]).astype(np.float32),
    )
    return Perceptron(linear[..., None].astype(np.float32), layers)


def history_scaling(history: Floats) -> Floats:
    """The matrix that gives each signal's newest sample and its changes, all of size one."""
    depth = history.shape[1] // CHANNELS
    changes = np.kron(np.eye(CHANNELS), np.eye(depth) - np.eye(depth, k=1))
    sizes = np.sqrt(np.mean((history @ changes) ** 2, axis=0))
    floor = 0.02 * sizes[::depth].repeat(depth)  # a signal that hardly changed may, in use
    return np.asarray(changes / np.where(floor > 1e-9, np.maximum(sizes, floor), np.inf))


def _descend(
    layers: Layers, batch: Callable[[], Singles], steps: int, advance: Callable[[float], None]
) -> None:
    """Adam, in place."""
    values = [part for layer in layers for part in layer]
    means, powers = ([np.zeros_like(part) for part in values] for _ in range(2))
    for step in range(1, steps + 1):
        rate = RATE * 0.5 * (1 + float(np.cos(np.pi * step / steps)))
        unbiased = rate * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
        slopes = gradient(layers, batch())
        for part, slope, mean, power in zip(values, slopes, means, powers, strict=True):
            mean += 0.1 * (slope - mean)
            power += 0.001 * (slope * slope - power)
            part -= unbiased * mean / (np.sqrt(power) + 1e-8) + rate * DECAY * part
        if step % 100 == 0 or step == steps:
            advance(((step - 1) % 100 + 1) / steps)


def gradient(layers: Layers, samples: Singles) -> list[Singles]:
    """Of half the mean squared error, by each weight and bias. The output is the last column."""
    seen = [samples[..., :-1]]
    softness = []
    for weights, bias in layers[:-1]:
        summed = seen[-1] @ weights + bias
        softness.append(1 / (1 + np.abs(summed)))
        seen.append(summed * softness[-1])
    error = (seen[-1] @ layers[-1][0] + layers[-1][1] - samples[..., -1:]) / samples.shape[1]
    slopes: list[Singles] = []
    for at in reversed(range(len(layers))):
        slopes[:0] = seen[at].swapaxes(1, 2) @ error, error.sum(axis=1, keepdims=True)
        if at:
            error = error @ layers[at][0].swapaxes(1, 2) * softness[at - 1] ** 2
    return slopes
