"""The actions that manipulation adds: grippers, task space, gravity and moving averages.

A law reads the signals and writes others, at its `places`, from which `Actions` gathers the
command. Its `neutral` outputs keep the default pose.
"""

from collections.abc import Sequence

import numpy as np

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.common.errors import InputError, located
from simreal_deploy.policy.columns import UNBOUNDED, spread
from simreal_deploy.policy.contract import ActionGroup, Average
from simreal_deploy.policy.signals import Signals
from simreal_deploy.robot.ik import GOAL_SIZE, DifferentialIk
from simreal_deploy.robot.statics import Statics

_OPENS = {"at_or_above": np.greater_equal, "above": np.greater, "below": np.less}


class BinaryLaw:
    """One output puts all the group's joints at `open`, or all at `close`."""

    def __init__(self, group: ActionGroup, signals: Signals, output: int) -> None:
        names, joints = signals.joints(group.joints)
        self._opens = _OPENS[group.opens]
        self._threshold = np.float32(group.threshold)  # training compares in single precision
        self._action = signals.values[output : output + 1]
        ends = [spread(getattr(group, key), names, np.nan, key) for key in ("open", "close")]
        for key, values in zip(("open", "close"), ends, strict=True):
            if unset := np.flatnonzero(np.isnan(values)).tolist():
                raise InputError(f"lacks {names[unset[0]]}; add it", field=key)
        to_open, to_close = np.abs(ends - signals.default_pose[joints]).sum(axis=1)
        above = (to_open <= to_close) != (group.opens == "below")
        self.neutral = [group.threshold + (1.0 if above else -1.0)]
        self._open, self._close = map(signals.for_all, ends)
        self._targets = signals.view(self, len(names))
        self.places = signals.index(self, len(names))

    def __call__(self) -> None:
        action = self._action
        chosen = np.where(self._opens(action, self._threshold), self._open, self._close)
        self._targets[...] = chosen + 0.0 * action  # a NaN must reach the guard, not close the hand


class TaskSpaceLaw:
    """Fixes this tick's goal from the measured pose, and takes the solver's first step to it."""

    def __init__(self, group: ActionGroup, signals: Signals, outputs: list[int]) -> None:
        assert group.ik is not None
        names, _ = signals.joints(group.joints)
        with located(field="ik"):
            self._ik = DifferentialIk(signals.robot, group.ik, names, signals.default_pose)
        columns = group.ik.columns
        self._scale = spread(group.scale, columns, 1.0, "scale")
        self._offset = spread(group.offset, columns, 0.0, "offset")
        self._clip = spread(group.clip, columns, UNBOUNDED, "clip").T
        still = self._ik.still(signals.default_pose) - self._offset
        self.neutral = list(still / np.where(self._scale, self._scale, np.inf))
        self._members = signals.members
        self._action = _rows(signals, np.array(outputs))
        self._joint_pos = _rows(signals, signals.measured("joint_pos"))
        self._targets = signals.view(self, len(names)).T
        self.places = signals.index(self, len(names))
        self.goal = np.zeros((*signals.batch, GOAL_SIZE))

    def __call__(self) -> None:
        for at in self._members:
            action = np.clip(self._offset + self._scale * self._action[at], *self._clip)
            self.goal[at] = self._ik.goal(action, self._joint_pos[at])
            self._targets[at] = self._ik.targets(self.goal[at], self._joint_pos[at])


class GravityLaw:
    """The torque that carries the model's links at the measured joints."""

    def __init__(self, signals: Signals) -> None:
        if signals.robot.floating:
            raise InputError("is for a fixed base, and this robot's floats; remove it")
        self._statics = Statics(signals.robot)
        self._members = signals.members
        self._joint_pos = _rows(signals, signals.measured("joint_pos"))
        self._torque = signals.view(self, signals.default_pose.size).T
        self.places = signals.index(self, signals.default_pose.size)

    def __call__(self) -> None:
        level = np.array([1.0, 0.0, 0.0, 0.0])  # a fixed base is as its model places it
        for at in self._members:
            self._torque[at] = self._statics.gravity_torque(self._joint_pos[at], level)


class MovingAverage:
    def __init__(
        self, spec: Average, signals: Signals, names: Sequence[str], joints: Indices
    ) -> None:
        weight = spread(spec.weight, names, 1.0, "weight")
        if ((weight < 0) | (weight > 1)).any():
            raise InputError("must be from 0 to 1", field="weight")
        self._weight = signals.for_all(weight)
        self._low, self._high = signals.for_all(spread(spec.clip, names, UNBOUNDED, "clip").T)
        self._joints = joints
        self._joint_pos = _rows(signals, signals.measured("joint_pos")).T
        self._last: Floats | None = None

    def reset(self) -> None:
        self._last = None

    def apply(self, targets: Floats) -> None:
        """In place, on those of all the robot's joints."""
        last = self._joint_pos[self._joints] if self._last is None else self._last
        mixed = self._weight * targets[self._joints] + (1.0 - self._weight) * last
        targets[self._joints] = self._last = np.minimum(np.maximum(mixed, self._low), self._high)


def _rows(signals: Signals, places: Indices) -> Floats:
    """A view of consecutive signals, with the batch first."""
    return signals.values[places[0] : places[-1] + 1].T
