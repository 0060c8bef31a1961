"""Excitation signals: a logarithmic chirp, a random-phase multisine and random steps.

Each takes (ticks,) times in s, and gives (ticks, joints) offsets from the centre in rad or m.
"""

import itertools
import math
from collections.abc import Callable

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.sysid.experiments.excite.settings import ExcitationSettings
from simreal_deploy.sysid.experiments.excite.stance import HEADROOM, OperatingPoint

FADE = 0.5  # s at either end of a signal
DETUNING = 0.2  # the fraction by which a joint's chirp may be slower than the nominal sweep
TONES = 8  # of each joint's multisine
PHASE_DRAWS = 16
DWELL = (0.3, 0.8)  # s between steps
SMALLEST_STEP = 0.2  # of the largest: small ones show dry friction
_GOLDEN = (math.sqrt(5.0) - 1.0) / 2.0

Random = np.random.Generator


def chirp(
    times: Floats, point: OperatingPoint, settings: ExcitationSettings, random: Random
) -> Floats:
    """A logarithmic chirp of duration T, which gives each octave the same time.

        f(t) = low (high / low)^(t / T) (1 - DETUNING p)
        x(t) = A(f) sin(2 pi (integral of f dt + p + a random phase))

    A is the largest amplitude that fits, and p is the joint's staggering. If joints differed only
    in phase, all would be linear combinations of one sine and one cosine; hence the detuning.
    """
    low, high = settings.frequencies
    staggering = _staggering(point)
    sweep = low * (high / low) ** (times / times[-1])
    frequencies = sweep[:, None] * (1.0 - DETUNING * staggering)
    cycles = np.cumsum(frequencies, axis=0) / settings.rate + staggering + random.random()
    return np.asarray(point.max_amplitude(frequencies, settings.rate) * np.sin(math.tau * cycles))


def multisine(
    times: Floats, point: OperatingPoint, settings: ExcitationSettings, random: Random
) -> Floats:
    """A sum of log-spaced tones, interleaved so that no two joints have the same frequency.

        x(t) = sum_k A(f_k) sin(2 pi f_k t + phi_k) / c
        c    = max_t |sum_k exp(i (2 pi f_k t + phi_k))|

    Of PHASE_DRAWS random sets of phases, it takes the one with the lowest crest factor.
    """
    low, high = settings.frequencies
    tones = low * (high / low) ** ((np.arange(TONES)[:, None] + _staggering(point)) / TONES)
    offsets = np.zeros((len(times), tones.shape[1]))
    for joint, (frequencies, amplitudes) in enumerate(
        zip(tones.T, point.max_amplitude(tones, settings.rate).T, strict=True)
    ):
        waves = np.exp(1j * math.tau * times[:, None] * frequencies)
        phases = np.exp(1j * math.tau * random.random((TONES, PHASE_DRAWS)))
        peaks = np.abs(waves @ phases).max(axis=0)  # of the envelope, so of speed and torque too
        wave = (waves @ (amplitudes * phases[:, peaks.argmin()])).imag / peaks.min()
        offsets[:, joint] = np.clip(wave, -point.amplitude[joint], point.amplitude[joint])
    return offsets


def steps(
    times: Floats, point: OperatingPoint, settings: ExcitationSettings, random: Random
) -> Floats:
    """Steps of random size and dwell time, reflected at the amplitude and limited in slew rate."""
    largest = point.largest_step()
    count = math.ceil(times[-1] / DWELL[0]) + 1
    levels = np.zeros((len(times), len(largest)))
    for joint, amplitude in enumerate(point.amplitude):
        level = 0.0
        visited = [0.0]
        for jump in random.uniform(SMALLEST_STEP, 1.0, count) * random.choice([-1, 1], count):
            step = jump * largest[joint]
            level += step if abs(level + step) <= amplitude else -step
            visited.append(level)
        edges = np.cumsum(random.uniform(*DWELL, count))
        levels[:, joint] = np.take(visited, np.searchsorted(edges, times))
    stride = HEADROOM * point.max_speed / settings.rate
    for before, row in itertools.pairwise(levels):
        np.clip(row, before - stride, before + stride, out=row)
    return levels


SIGNALS: dict[str, Callable[[Floats, OperatingPoint, ExcitationSettings, Random], Floats]] = {
    "chirp": chirp,
    "multisine": multisine,
    "steps": steps,
}


def faded(offsets: Floats, rate: float) -> Floats:
    """The signal under a Tukey window, so that it begins and ends at the centre, at rest."""
    ticks = np.arange(len(offsets))
    ramp = np.minimum(np.minimum(ticks, ticks[::-1]) / (FADE * rate), 1.0)
    return np.asarray(offsets * np.sin(ramp * math.pi / 2)[:, None] ** 2)


def _staggering(point: OperatingPoint) -> Floats:
    """(joints,) in [0, 1): a golden-ratio sequence, which keeps any number of joints far apart."""
    return np.asarray((np.cumsum(point.moving) - 1) * _GOLDEN % 1.0)
