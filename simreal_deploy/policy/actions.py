"""Turns the network's output into a command for all the robot's motors."""

from collections.abc import Callable

import numpy as np

from simreal_deploy.common.arrays import Floats, Singles
from simreal_deploy.common.errors import InputError, located
from simreal_deploy.policy.action_laws import BinaryLaw, GravityLaw, MovingAverage, TaskSpaceLaw
from simreal_deploy.policy.columns import UNBOUNDED, spread
from simreal_deploy.policy.contract import ActionGroup, ActionSpec
from simreal_deploy.policy.signals import Signals
from simreal_deploy.robot.command import TARGET_POS, TARGET_VEL, TORQUE, GoalCommand, MotorCommand

_ROWS = {"velocity": TARGET_VEL, "torque": TORQUE}


class Actions:
    """Maps the network's (outputs,) action to the (5, joints) array of a `MotorCommand`.

        a       = clip(action, action.clip)
        f[k]    = w a[k] + (1 - w) p[k-1]                  low-pass filter; p is f or a
        u[k]    = clip(offset + scale f[k] + base, clip)   base depends on the group's type
        v[k]    = clip(alpha u[k] + (1 - alpha) v[k-1])    moving average, from the measured v[-1]
        out[k]  = clip(v[k], out[k-1] - step, out[k-1] + step),   step = rate_limit / rate

    Every entry of the command has this form, with a scale of zero where nothing drives it, so a
    tick is a few array operations whatever the groups are. A batch is the last axis of each array.
    For a gripper or inverse kinematics, the target from its law takes the place of f.
    """

    def __init__(self, spec: ActionSpec, signals: Signals, rest: MotorCommand) -> None:
        size = signals.action_size
        self._signals = signals.values
        self._rest = rest
        self._raw = signals.view("action", size)
        self._clip = None
        key = "action"
        if spec.clip is not None:
            names = signals.conventions.action_names
            low, high = signals.for_all(spread(spec.clip, names, UNBOUNDED, "clip").T.copy())
            self._clip = (low, high)
            key = "clipped_action"
        self._clipped = signals.view(key, size)
        self._weights = None
        if spec.filter is not None:  # as arrays, since NumPy converts a number at each call
            weight = signals.for_all(np.full(size, spec.filter.weight))
            key = "filtered_action"
            self._weights = (weight, 1.0 - weight)
        self._filtered = signals.view(key, size)
        self._previous = np.zeros_like(self._raw)
        recursive = spec.filter is not None and spec.filter.previous == "filtered"
        self._kept = self._filtered if recursive else self._clipped
        self._memory = [self._raw, self._clipped, self._filtered, self._previous]

        shape = rest.data.shape
        zero = signals.index("zero", 1)[0]
        self._index = np.full(shape, zero)
        self._added = np.full(shape, zero)
        self._scale = np.zeros(shape)
        self._offset = rest.data.copy()
        self._low, self._high = np.full(shape, -np.inf), np.full(shape, np.inf)
        self._step = np.full(shape, np.inf)
        self._neutral: list[float] = []
        self._laws: list[Callable[[], None]] = []
        self._goals: list[Floats] = []
        self._averages: list[MovingAverage] = []
        outputs = signals.index(key, size).tolist()
        for place, group in enumerate(spec.groups):
            with located(field=f"groups[{place}]"):
                self._add(group, signals, outputs, zero)
        if spec.cancel_gravity:
            with located(field="cancel_gravity"):
                self._laws.append(gravity := GravityLaw(signals))
            self._added[TORQUE] = gravity.places
        self._adds = bool((self._added != zero).any())
        self._bounded = bool(np.isfinite([self._low, self._high]).any())
        self._rate_limited = bool(np.isfinite(self._step).any())
        self._remembers = self._rate_limited or "last_command" in signals
        self._last = signals.view("last_command", rest.data.size).reshape(*shape, *signals.batch)
        self._scale, self._offset, self._low, self._high, self._step, self._first = map(
            signals.for_all,
            (self._scale, self._offset, self._low, self._high, self._step, rest.data),
        )

    def _add(self, group: ActionGroup, signals: Signals, outputs: list[int], zero: int) -> None:
        """Give the group the next of the outputs."""
        with located(field="joints"):
            names, joints = signals.joints(group.joints)
        row = _ROWS.get(group.type, TARGET_POS)
        taken = [outputs.pop(0) for _ in group.output_names(names)]
        for name, joint, place in zip(
            names, joints, self._sources(group, signals, taken), strict=True
        ):
            if self._index[row, joint] != zero:
                raise InputError(f"drives {name!r} twice; keep one", field="joints")
            self._index[row, joint] = place
        if group.ik:  # its scale, offset and clip are those of the goal
            self._offset[row, joints] = 0.0
            self._scale[row, joints] = 1.0
            return
        if group.average:
            with located(field="average"):
                self._averages.append(MovingAverage(group.average, signals, names, joints))
        default = signals.default_pose[joints] if group.type == "position" else 0.0
        self._offset[row, joints] = spread(group.offset, names, default, "offset")
        self._scale[row, joints] = spread(group.scale, names, 1.0, "scale")
        bounds = spread(group.clip, names, UNBOUNDED, "clip")
        self._low[row, joints], self._high[row, joints] = bounds.T
        rates = spread(group.rate_limit, names, np.inf, "rate_limit")
        if (rates <= 0).any():
            raise InputError("must be above zero; leave it out for none", field="rate_limit")
        self._step[row, joints] = rates / signals.conventions.rate
        if group.type == "relative":
            self._added[row, joints] = signals.measured("joint_pos")[joints]
        elif group.type == "incremental":
            self._added[row, joints] = signals.index("last_command", self._rest.data.size)[joints]
        elif group.type == "residual":
            self._added[row, joints] = signals.need_motion().joint_places(names)
        if group.type != "binary":
            scale = self._scale[row, joints]
            offset = self._offset[row, joints]
            self._neutral += list((default - offset) / np.where(scale, scale, np.inf))

    def _sources(self, group: ActionGroup, signals: Signals, outputs: list[int]) -> list[int]:
        """The signal that drives each of the group's joints."""
        law: BinaryLaw | TaskSpaceLaw
        if group.ik:
            law = TaskSpaceLaw(group, signals, outputs)
            self._goals.append(law.goal)
        elif group.type == "binary":
            law = BinaryLaw(group, signals, outputs[0])
        else:
            return outputs
        self._laws.append(law)
        self._neutral += law.neutral
        return list(law.places)

    @property
    def neutral(self) -> Floats:
        """The action that asks for no motion away from the default pose."""
        return np.array(self._neutral)

    def reset(self) -> None:
        for values in self._memory:
            values[:] = 0.0
        self._last[:] = self._first
        for average in self._averages:
            average.reset()

    def command(self, action: Singles) -> MotorCommand:
        self._raw[...] = action
        if self._clip is not None:
            np.maximum(self._raw, self._clip[0], out=self._clipped)
            np.minimum(self._clipped, self._clip[1], out=self._clipped)
        if self._weights is not None:
            np.multiply(self._weights[0], self._clipped, out=self._filtered)
            self._filtered += self._previous
            np.multiply(self._weights[1], self._kept, out=self._previous)
        for law in self._laws:
            law()
        data: Floats = self._signals[self._index]
        data *= self._scale
        data += self._offset
        if self._adds:
            data += self._signals[self._added]
        if self._bounded:
            np.maximum(data, self._low, out=data)
            np.minimum(data, self._high, out=data)
        for average in self._averages:
            average.apply(data[TARGET_POS])
        if self._rate_limited:
            np.maximum(data, self._last - self._step, out=data)
            np.minimum(data, self._last + self._step, out=data)
        if self._remembers:
            self._last[...] = data
        rows = data if data.ndim == 2 else data.swapaxes(1, 2)
        if self._goals:
            return GoalCommand(rows, np.concatenate(self._goals, axis=-1))
        return MotorCommand(rows)
