"""The copper loss and cooling time of one kind of motor, by nonlinear least squares.

The model has one thermal node, at T degrees Celsius, with the capacity C in J/K:

    dT/dt = loss torque^2 (1 + 0.00393 (T - 20)) / C - (T - ambient) / cooling_time

It is linear in T, so each segment's initial temperature is solved for in closed form (variable
projection), and the optimiser sees only the loss and the cooling rate, 1 / cooling_time.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.recording.segments import Segment
from simreal_deploy.robot.thermal import ThermalModel
from simreal_deploy.safety.trend import RISE
from simreal_deploy.sim.quantity import Quantity
from simreal_deploy.sim.world import Entry
from simreal_deploy.sysid.core.parameters import Parameter, Space
from simreal_deploy.sysid.core.uncertainty import DEVIATIONS, Linearization, jackknife
from simreal_deploy.sysid.methods.heat.bins import bin_width, temperatures

MIN_COOLING_TIME = 5.0  # s
MAX_COOLING_TIME = 20_000.0  # s
BLOCKS = 8  # of time, for the jackknife; their errors are taken to be independent
MAX_INTERVAL_RATIO = 2.0  # between the ends of the interval of a cooling time that is identified
MIN_ERROR_RATIO = 2.0  # by which an identified loss must divide the squared error
MAX_LOSS_RATIO = 1000.0  # to the loss that would explain the rise if nothing cooled


def response(segment: Segment, model: ThermalModel) -> tuple[Floats, Floats]:
    """The gain and offset, each (bins, joints), with T = gain T_initial + offset at mid-bin."""
    torque = segment.measured["joint_torque"]
    zero = np.zeros(torque.shape)
    offset = model.after(bin_width(segment), zero, torque)
    gain = model.after(bin_width(segment), zero + 1.0, torque) - offset
    lag = 1
    while lag < len(offset):  # a prefix scan: each pass composes twice as many bins' affine maps
        offset[lag:] = offset[lag:] + gain[lag:] * offset[:-lag]
        gain[lag:] = gain[lag:] * gain[:-lag]
        lag *= 2
    gain_before = np.vstack([zero[:1] + 1.0, gain[:-1]])
    offset_before = np.vstack([zero[:1], offset[:-1]])
    return (gain + gain_before) / 2, (offset + offset_before) / 2


def replay(segment: Segment, model: ThermalModel, readings: int | None = None) -> Floats:
    """(bins, joints) C, from the initial temperature that best fits each joint's readings.

    If `readings` is given, only the first so many count.
    """
    gain, offset = response(segment, model)
    measured = segment.measured["joint_temperature"]
    used = np.isfinite(measured)
    if readings:
        used &= np.cumsum(used, axis=0) <= readings
    residuals = np.where(used, measured - offset, 0.0)
    start = (gain * residuals).sum(axis=0) / np.maximum((gain * gain * used).sum(axis=0), 1e-12)
    return np.asarray(gain * start + offset)


class Constants(NamedTuple):
    """Each array is (2,): the copper loss in W/(N m)^2, then the cooling time in s."""

    values: Floats
    low: Floats
    high: Floats
    """The ends of the 90% intervals."""
    loss_identified: bool
    """The load moved the temperature enough to identify the loss."""
    cooling_identified: bool
    """If not, the cooling time is the nominal one, clipped to its interval."""


def fit_constants(segments: Sequence[Segment], nominal: ThermalModel) -> Constants:
    """One pair of constants for all joints of these segments; `nominal` has the same joints."""
    measured = temperatures(segments)
    has_reading = np.isfinite(measured)
    unit_loss_rise = max(_unit_loss_rise(segment, nominal) for segment in segments)
    nominal_cooling = float(nominal.cooling.mean())
    if not (has_reading.any() and unit_loss_rise > 1e-12):
        ends = np.array(
            [[0.0, nominal_cooling], [0.0, MIN_COOLING_TIME], [math.inf, MAX_COOLING_TIME]]
        )
        return Constants(ends[0], ends[1], ends[2], loss_identified=False, cooling_identified=False)

    def replayed(rates: Sequence[float] | Floats) -> Floats:
        """`rates` are the loss and the cooling rate, in which the error is nearly linear."""
        model = nominal._replace(loss=np.array(rates[0]), cooling=np.array(1 / rates[1]))
        return np.concatenate([replay(segment, model) for segment in segments])

    def errors(rates: Sequence[float] | Floats) -> Floats:
        return np.where(has_reading, replayed(rates) - measured, 0.0).ravel()

    scale = np.array(
        [max(float(np.ptp(measured[has_reading])), 1.0) / unit_loss_rise, 1 / nominal_cooling]
    )
    bounds = np.array(
        [[0.0, 1 / MAX_COOLING_TIME], [MAX_LOSS_RATIO * scale[0], 1 / MIN_COOLING_TIME]]
    )
    start = np.clip(scale, *bounds)
    found = optimize.least_squares(
        lambda x: errors(x * scale), start / scale, bounds=bounds / scale
    )
    rates = found.x * scale
    margin = DEVIATIONS * _standard_deviation(
        rates, bounds, found.jac / scale, found.fun, has_reading.ravel()
    )
    (min_loss, min_rate), (max_loss, max_rate) = np.clip([rates - margin, rates + margin], *bounds)
    cooling_identified = bool(
        max_rate <= MAX_INTERVAL_RATIO * min_rate
        and bounds[0, 1] < min_rate
        and max_rate < bounds[1, 1]
    )
    if not cooling_identified:
        rate = float(np.clip(1 / nominal_cooling, min_rate, max_rate))
        again = optimize.least_squares(
            lambda x: errors([x[0] * scale[0], rate]), found.x[:1], bounds=(0.0, MAX_LOSS_RATIO)
        )
        rates = np.array([again.x[0] * scale[0], rate])
    model = nominal._replace(loss=rates[:1], cooling=1 / rates[1:])
    idle = model._replace(loss=np.zeros(1))
    rise = max(float((response(s, model)[1] - response(s, idle)[1]).max()) for s in segments)
    with_loss, without = (np.square(errors([loss, rates[1]])).sum() for loss in (rates[0], 0.0))
    return Constants(
        np.array([rates[0], 1 / rates[1]]),
        np.array([min(min_loss, rates[0]), 1 / max_rate]),
        np.array([max(max_loss, rates[0]), 1 / min_rate]),
        loss_identified=bool(rise >= RISE and without > MIN_ERROR_RATIO * with_loss),
        cooling_identified=cooling_identified,
    )


def _unit_loss_rise(segment: Segment, model: ThermalModel) -> float:
    """K: how far the busiest motor would warm with a loss of 1 and no cooling."""
    heat = bin_width(segment) * np.square(segment.measured["joint_torque"])
    return float((heat / model.capacity).sum(0).max())


def _standard_deviation(
    rates: Floats, bounds: Floats, jacobian: Floats, errors: Floats, has_reading: Flags
) -> Floats:
    """(2,) of the loss and the cooling rate, by a jackknife over blocks of time."""
    jacobian = jacobian[has_reading] * (bounds[1] - bounds[0])
    errors = errors[has_reading]
    size = math.ceil(len(errors) / BLOCKS)
    padded = np.zeros((BLOCKS * size, 3))
    padded[: len(errors)] = np.column_stack([jacobian, errors])
    blocks = padded.reshape(BLOCKS, size, 3).swapaxes(1, 2)
    space = Space(
        Parameter(Entry("", None, name, None, value, Quantity("")), low, high)
        for name, value, low, high in zip(("loss", "rate"), rates, *bounds, strict=True)
    )
    return jackknife(space, rates, Linearization.of(blocks[:, :2], blocks[:, 2])).deviation
