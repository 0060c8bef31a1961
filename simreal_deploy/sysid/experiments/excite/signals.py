"""Chirps, multisines and steps. Each gives (ticks, joints) departures from the centre."""

import itertools
import math
from collections.abc import Callable

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.sysid.experiments.excite.settings import ExcitationSettings
from simreal_deploy.sysid.experiments.excite.stance import HEADROOM, OperatingPoint

FADE = 0.5  # s at either end of a signal
DETUNING = 0.2  # the slowest joint's chirp is up to this much below the fastest's
TONES = 8  # of each joint's multisine
PHASE_DRAWS = 16
DWELL = (0.3, 0.8)  # s between steps
SMALLEST_STEP = 0.2  # of the largest: small ones show dry friction
_GOLDEN = (math.sqrt(5.0) - 1.0) / 2.0

Random = np.random.Generator


def chirp(
    times: Floats, stance: OperatingPoint, settings: ExcitationSettings, random: Random
) -> Floats:
    """A sweep that gives each octave the same time.

    With phases alone, all joints would be mixtures of two signals, so their speeds differ too.
    """
    low, high = settings.frequencies
    places = _places(stance)
    sweep = low * (high / low) ** (times / times[-1])
    frequencies = sweep[:, None] * (1.0 - DETUNING * places)
    cycles = np.cumsum(frequencies, axis=0) / settings.rate + places + random.random()
    return np.asarray(stance.reach(frequencies, settings.rate) * np.sin(math.tau * cycles))


def multisine(
    times: Floats, stance: OperatingPoint, settings: ExcitationSettings, random: Random
) -> Floats:
    """Each joint has tones of its own, with the phases that gave the lowest peak."""
    low, high = settings.frequencies
    tones = low * (high / low) ** ((np.arange(TONES)[:, None] + _places(stance)) / TONES)
    offsets = np.zeros((len(times), tones.shape[1]))
    for joint, (own, sizes) in enumerate(
        zip(tones.T, stance.reach(tones, settings.rate).T, strict=True)
    ):
        waves = np.exp(1j * math.tau * times[:, None] * own)
        phases = np.exp(1j * math.tau * random.random((TONES, PHASE_DRAWS)))
        peaks = np.abs(waves @ phases).max(axis=0)  # of the envelope, so of speed and torque too
        wave = (waves @ (sizes * phases[:, peaks.argmin()])).imag / peaks.min()
        offsets[:, joint] = np.clip(wave, -stance.amplitude[joint], stance.amplitude[joint])
    return offsets


def steps(
    times: Floats, stance: OperatingPoint, settings: ExcitationSettings, random: Random
) -> Floats:
    """Jumps of many sizes, at each joint's own times, and as steep as its speed allows."""
    largest = stance.largest_step()
    count = math.ceil(times[-1] / DWELL[0]) + 1
    levels = np.zeros((len(times), len(largest)))
    for joint, amplitude in enumerate(stance.amplitude):
        level = 0.0
        visited = [0.0]
        for jump in random.uniform(SMALLEST_STEP, 1.0, count) * random.choice([-1, 1], count):
            step = jump * largest[joint]
            level += step if abs(level + step) <= amplitude else -step
            visited.append(level)
        edges = np.cumsum(random.uniform(*DWELL, count))
        levels[:, joint] = np.take(visited, np.searchsorted(edges, times))
    stride = HEADROOM * stance.max_speed / settings.rate
    for before, row in itertools.pairwise(levels):
        np.clip(row, before - stride, before + stride, out=row)
    return levels


SIGNALS: dict[str, Callable[[Floats, OperatingPoint, ExcitationSettings, Random], Floats]] = {
    "chirp": chirp,
    "multisine": multisine,
    "steps": steps,
}


def faded(offsets: Floats, rate: float) -> Floats:
    """Beginning and ending at the centre, at rest."""
    ticks = np.arange(len(offsets))
    share = np.minimum(np.minimum(ticks, ticks[::-1]) / (FADE * rate), 1.0)
    return np.asarray(offsets * np.sin(share * math.pi / 2)[:, None] ** 2)


def _places(stance: OperatingPoint) -> Floats:
    """From 0 to 1, and far apart for neighbours, however many joints move."""
    return np.asarray((np.cumsum(stance.moving) - 1) * _GOLDEN % 1.0)
