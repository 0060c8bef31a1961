"""Direct estimates, with no replay: sensor noise, encoder resolution and initial temperature."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from scipy import special

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError
from simreal_deploy.common.names import matching
from simreal_deploy.recording.segments import Segment
from simreal_deploy.robot import rotations
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import turn_vector
from simreal_deploy.sim.readings import NOISES
from simreal_deploy.sim.world import Entry
from simreal_deploy.sysid.core.method import Fit
from simreal_deploy.sysid.core.parameters import Space
from simreal_deploy.sysid.core.uncertainty import CONFIDENCE, DEVIATIONS, Uncertainty

ORDER = 4  # of the finite differences that remove the motion from a signal and leave its noise
BLOCKS = 10  # the scatter of their estimates gives the interval
MIN_SAMPLES = 20  # in each block
ON_GRID = 0.05  # of an encoder step: how near to its multiples a reading's changes must be
RESOLUTION = "joints.encoder_resolution"
START = "joints.temperature"
_SIGNALS = {key: signal for signal, key in NOISES.items()} | {
    "imu.orientation_noise": "base_quat",
    RESOLUTION: "joint_pos",
    START: "joint_temperature",
}


def is_direct(key: str) -> bool:
    """Whether a world key is estimated here."""
    return key in _SIGNALS


def estimate(robot: Robot, segments: Sequence[Segment], space: Space) -> Fit:
    found = [_estimate(robot, segments, parameter.entry) for parameter in space.parameters]
    values, deviation = np.reshape(found, (-1, 2)).T
    values = np.clip(values, space.low, space.high)
    none = np.zeros(len(space), bool)
    low, high = (
        np.maximum(values - DEVIATIONS * deviation, space.low),
        values + DEVIATIONS * deviation,
    )
    keys = {parameter.entry.key for parameter in space.parameters}
    notes = []
    if keys - {RESOLUTION, START}:
        notes.append(
            "noise is what changes from sample to sample in the logs: it includes vibration "
            "and encoder steps, and misses what a filter has smoothed"
        )
    if RESOLUTION in keys:
        notes.append("a resolution is the step between readings, or 0 where they show none")
    if START in keys:
        notes.append("a temperature is the mean of the segments' first readings")
    uncertainty = Uncertainty(deviation, low, high, none, none)
    return Fit(space=space, values=values, uncertainty=uncertainty, scores=(), notes=notes)


def _estimate(robot: Robot, segments: Sequence[Segment], entry: Entry) -> tuple[float, float]:
    """The value and its standard deviation, in the entry's unit."""
    signal = _SIGNALS[entry.key]
    columns = matching(entry.pattern, robot.joint_names) if entry.pattern else [entry.axis or 0]
    transform: Callable[[Floats], Floats] = (
        _integrated_rotation if signal == "base_quat" else np.asarray
    )
    tables = [
        transform(segment.measured[signal]) for segment in segments if signal in segment.measured
    ]
    series = [each[np.isfinite(each)] for table in tables for each in table[:, columns].T]
    series = [each for each in series if len(each) > ORDER]
    if sum(len(each) - ORDER for each in series) < BLOCKS * MIN_SAMPLES:
        problem = (
            f"has too few samples to give {entry.label}; log {BLOCKS * MIN_SAMPLES + ORDER} or more"
        )
        raise InputError(problem, file=segments[0].path, field=signal)
    if entry.key == START:
        firsts = [each[0] for each in series]
        return float(np.mean(firsts)), float(np.std(firsts))
    if entry.key == RESOLUTION:
        return _resolution(np.concatenate([np.diff(each) for each in series])), 0.0
    return _noise(np.concatenate([np.diff(each, ORDER) for each in series]))


def _integrated_rotation(quats: Floats) -> Floats:
    """(T - 1, 3) rad: the running sum of the rotations between samples, in the world frame."""
    turns = rotations.multiply(quats[1:].T, rotations.inverse(quats[:-1].T))
    return np.cumsum(np.nan_to_num(turn_vector(turns)), axis=0)


def _noise(differences: Floats) -> tuple[float, float]:
    """The standard deviation of white noise, and the uncertainty of that estimate.

    The nth difference d of white noise has the variance C(2n, n) sigma^2. The median absolute
    deviation then gives sigma = median|d| / (0.6745 sqrt(C(2n, n))), which impacts and steps of
    the target hardly affect.
    """
    scale = special.ndtri(0.75) * math.sqrt(math.comb(2 * ORDER, ORDER))
    sizes = np.abs(differences) / scale
    block_estimates = [np.median(part) for part in np.array_split(sizes, BLOCKS)]
    widening = special.stdtrit(BLOCKS - 1, 0.5 + CONFIDENCE / 2) / DEVIATIONS
    return float(np.median(sizes)), float(
        widening * np.std(block_estimates, ddof=1) / math.sqrt(BLOCKS)
    )


def _resolution(changes: Floats) -> float:
    """The step of which over 90% of the changes are multiples, or 0 if there is none."""
    sizes = np.abs(changes[np.abs(changes) > 1e-6])  # less is the rounding of single precision
    if len(sizes) < MIN_SAMPLES:
        return 0.0
    step = float(np.median(sizes[sizes < 1.5 * sizes.min()]))
    counts = sizes[sizes < 100 * step] / step
    on_grid = np.abs(counts - np.rint(counts)) < ON_GRID
    return step if len(counts) >= MIN_SAMPLES and on_grid.mean() > 0.9 else 0.0
