"""Plays JointTrajectory messages as ros2_control's trajectory controller does by default.

A message replaces the one before as it arrives. Its `time_from_start` counts from its header
stamp, or from its arrival if that is zero. The way to its first point starts at the measured state.
"""

import collections
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.common.names import repeated
from simreal_deploy.common.stamps import NANOSECONDS
from simreal_deploy.recording.reading.block import Block
from simreal_deploy.recording.reading.storage import Times
from simreal_deploy.recording.reading.table import Columns

MAX_WAIT = 3600 * NANOSECONDS  # a stamp that is further from its arrival is of another clock
_DERIVATIVES = ("positions", "velocities", "accelerations")
_BASES = {
    1: np.array([[1.0, 0], [-1, 1]]),
    2: np.array([[1.0, 0, 0, 0], [0, 1, 0, 0], [-3, -2, 3, -1], [2, 1, -2, 1]]),
    3: np.array(
        [
            [1, 0, 0, 0, 0, 0],
            [0, 1, 0, 0, 0, 0],
            [0, 0, 0.5, 0, 0, 0],
            [-10, -6, -1.5, 10, -4, 0.5],
            [15, 8, 1.5, -15, 7, -1],
            [-6, -3, -0.5, 6, -3, 0.5],
        ]
    ),
}
"""Hermite's, by the number of derivatives that a point gives: linear, cubic and quintic."""


class Trajectory(NamedTuple):
    log_time: int
    stamp: int
    names: list[str]
    times: Times
    """(points,) ns from the start, rising."""
    points: Floats
    """(points, 1 to 3, joints): positions, then velocities and accelerations if all have them."""
    effort: Floats | None
    """(points, 1, joints)."""


def spline(knots: Times, points: Floats, times: Times) -> tuple[Floats, Floats]:
    """(times, joints) values and rates. After the last knot, its value holds.

    Between knots that are h apart, with s from 0 to 1 and the Hermite basis B:

        q(s) = [1, s, s^2, ...] B [q0, h q0', h^2 q0'', q1, h q1', h^2 q1'']^T
    """
    order = points.shape[1]
    values = np.tile(points[-1, 0], (len(times), 1))
    rates = np.zeros_like(values)
    if (moving := times < knots[-1]).any():
        left = np.searchsorted(knots, times[moving], side="right") - 1
        span = (knots[left + 1] - knots[left])[:, None]
        h = span / NANOSECONDS
        scales = (h ** np.arange(order))[:, :, None]
        ends = np.concatenate([points[left] * scales, points[left + 1] * scales], axis=1)
        coefficients = _BASES[order] @ ends
        exponents = np.arange(2 * order)
        powers = ((times[moving] - knots[left])[:, None] / span) ** exponents
        values[moving] = np.einsum("tk,tkj->tj", powers, coefficients)
        slopes = powers[:, :-1] * exponents[1:] / h
        rates[moving] = np.einsum("tk,tkj->tj", slopes, coefficients[:, 1:])
    return values, rates


class _Motion(NamedTuple):
    """A trajectory under way, on the rows' clock. Its first knot is where it took over."""

    joints: list[int]
    knots: Times
    points: Floats
    effort: Floats | None


class TrajectoryPlayer:
    """Of one topic."""

    def __init__(self, topic: str, note: Callable[[str], None]) -> None:
        self._topic = topic
        self._note = note
        self._pending: collections.deque[Trajectory] = collections.deque()
        self._motion: _Motion | None = None
        self._resting: Floats | None = None  # each joint's target when the motion took over
        self._given = {"target_pos"}  # the columns that the messages have had

    def add(self, block: Block) -> None:
        names = block.names
        if twice := repeated(names):
            raise InputError(f"names {twice!r} twice; fix its publisher", field=self._topic)
        if "points.time_from_start.sec" not in block or not names:
            self._ignore("without points or joint names")
            return
        times = block["points.time_from_start.sec"].astype(np.int64) * NANOSECONDS
        times += block["points.time_from_start.nanosec"]
        shape = (*times.shape, 1, len(names))
        parts = {}
        for key in (*_DERIVATIVES, "effort"):
            if (values := block.fields.get(f"points.{key}")) is None:
                continue
            if values.size == times.size * len(names):
                parts[key] = values.reshape(shape)
            else:
                self._note(f"{self._topic}: {key} that only some points or joints have: left out")
        order = next((at for at, key in enumerate(_DERIVATIVES) if key not in parts), 3)
        if not order:
            self._ignore("without a position for each point and joint")
            return
        points = np.concatenate([parts[key] for key in _DERIVATIVES[:order]], axis=2)
        rising = (np.diff(times) > 0).all(axis=1)
        if not rising.all():
            self._ignore("whose time_from_start does not rise")
        for row in np.flatnonzero(rising):
            effort = parts["effort"][row] if "effort" in parts else None
            sent = int(block.log_time[row]), int(block.stamp[row])
            self._pending.append(Trajectory(*sent, names, times[row], points[row], effort))

    def play(
        self, ticks: Block, clock: str, period: int, joints: list[str], measured: Columns
    ) -> Columns:
        """The targets at the next rows. A message counts from the row nearest to its arrival."""
        times: Times = getattr(ticks, clock)
        arrived = np.maximum.accumulate(ticks.log_time)
        ends = times + period // 2
        shape = (len(times), len(joints))
        played = {name: np.full(shape, np.nan) for name in ("target_pos", "target_vel", "torque")}
        if self._resting is None:
            self._resting = np.full(len(joints), np.nan)
            self._note(
                f"{self._topic} is played as ros2_control's trajectory controller does by default, "
                "from the measured state; its controller_state would have the actual setpoints"
            )
        self._pending = collections.deque(sorted(self._pending, key=lambda each: each.log_time))
        done = 0
        while self._pending:
            message = self._pending[0]
            near = max(int(np.searchsorted(arrived, message.log_time, side="right")) - 1, 0)
            since = message.log_time - int(ticks.log_time[near])
            arrival = int(times[near]) + since
            if (row := max(int(np.searchsorted(ends, arrival)), done)) == len(times):
                break
            self._pending.popleft()
            # A simulation's stamps are on a clock of its own, which the states' stamps show.
            now = int(ticks.stamp[near]) + since if ticks.stamp[near] else message.log_time
            if (wait := self._wait(message, now)) is None:
                continue
            self._fill(played, times, slice(done, row))
            done = row
            state = {name: values[row] for name, values in measured.items()}
            self._take_over(message, arrival, arrival + wait, joints, state)
        self._fill(played, times, slice(done, None))
        return {name: values for name, values in played.items() if name in self._given}

    def _wait(self, message: Trajectory, now: int) -> int | None:
        """ns from a message's arrival to its start. None if the controller would reject it."""
        wait = message.stamp - now if message.stamp else 0
        if abs(wait) > MAX_WAIT:
            self._note(f"{self._topic} has no stamps on the states' clock; each starts on arrival")
            return 0
        if wait + message.times[-1] >= 0:
            return wait
        if message.times[-1] == 0:
            self._note(
                f"{self._topic}: a point without time_from_start is a setpoint from its arrival, "
                "although ros2_control rejects one with a stamp in the past"
            )
            return 0
        self._ignore("that end before they arrive")
        return None

    def _take_over(
        self, message: Trajectory, arrival: int, start: int, joints: list[str], state: Columns
    ) -> None:
        assert self._resting is not None
        if before := self._motion:  # joints that the new message does not name stay where they are
            moment = np.array([max(arrival, before.knots[0])])
            self._resting[before.joints] = spline(before.knots, before.points, moment)[0][0]
        if others := [name for name in message.names if name not in joints]:
            self._note(f"{self._topic}: left out, as they have no state: {listed(others)}")
        own = [at for at, name in enumerate(message.names) if name in joints]
        places = [joints.index(message.names[at]) for at in own]
        knots = start + message.times
        points = message.points[:, :, own]
        effort = None if message.effort is None else message.effort[:, :, own]
        if knots[0] > arrival:
            here = np.zeros_like(points[:1])
            here[0, 0] = state["joint_pos"][places]
            if here.shape[1] > 1 and "joint_vel" in state:
                here[0, 1] = np.nan_to_num(state["joint_vel"][places])
            knots = np.concatenate([[arrival], knots])
            points = np.concatenate([here, points])
            if effort is not None:
                effort = np.concatenate([np.zeros_like(effort[:1]), effort])
        if points.shape[1] > 1:
            self._given.add("target_vel")
        if effort is not None:
            self._given.add("torque")
        self._motion = _Motion(places, knots, points, effort)

    def _fill(self, played: Columns, times: Times, rows: slice) -> None:
        if not (motion := self._motion) or not len(times[rows]):
            return
        at = np.maximum(times[rows], motion.knots[0])
        played["target_pos"][rows] = self._resting
        position, velocity = spline(motion.knots, motion.points, at)
        played["target_pos"][rows, motion.joints] = position
        for name in ("target_vel", "torque"):
            played[name][rows] = 0 * played["target_pos"][rows]  # NaN for a joint never named
        played["target_vel"][rows, motion.joints] = velocity
        if motion.effort is not None:
            played["torque"][rows, motion.joints] = spline(motion.knots, motion.effort, at)[0]

    def _ignore(self, which: str) -> None:
        self._note(f"{self._topic}: trajectories {which} are left out, as the controller would")
