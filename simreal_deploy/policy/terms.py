"""The observation terms that a policy.yaml can name."""

import math
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import Field

from simreal_deploy.common.arrays import Cells, Floats, cells, frozen
from simreal_deploy.common.errors import InputError, SimrealError, located, unknown
from simreal_deploy.common.python_file import failure_text
from simreal_deploy.common.schema import chosen_by
from simreal_deploy.policy.clock import Clock
from simreal_deploy.policy.columns import numbered
from simreal_deploy.policy.custom import CustomTerm, find_term
from simreal_deploy.policy.images.spec import FrameStackSpec
from simreal_deploy.policy.images.stack import FrameStack
from simreal_deploy.policy.pose_term import PoseTerm
from simreal_deploy.policy.signals import Columns, Signals, Source
from simreal_deploy.policy.term import Size, Term, Ticks
from simreal_deploy.robot.rotations import gravity_direction, to_euler
from simreal_deploy.robot.state import SIGNALS, RobotState

XYZ = ["x", "y", "z"]
Result = TypeVar("Result")


class BaseSignal(Term):
    """One of the IMU frame's signals, as the robot gives it."""

    def signal(self, signals: Signals) -> Columns:
        names = ["w", *XYZ] if self.term == "base_quat" else XYZ
        return Columns(signals.measured(self.term), names)


class ProjectedGravity(Term):
    """The world's (0, 0, -1) in the IMU's frame."""

    def signal(self, signals: Signals) -> Columns:
        quat = cells(signals.values[signals.measured("base_quat")[0] :][:4])
        return Columns(signals.computed("gravity", 3, lambda out: _Gravity(quat, cells(out))), XYZ)


class _Gravity(Source):
    def __init__(self, quat: Cells, out: Cells) -> None:
        self._quat = quat
        self._out = out

    def update(self, state: RobotState) -> None:
        out = self._out
        out[0], out[1], out[2] = gravity_direction(self._quat)


class BaseEuler(Term):
    """rad: the IMU frame's roll about x, then pitch about y, then yaw about z, all fixed axes."""

    wrap: Literal["signed", "positive"] = "signed"
    """Each angle is from -pi to pi, or from 0 to 2 pi."""
    yaw: Literal["world", "start"] = "world"
    """What yaw is measured from: the IMU's own zero, or the heading at tick 0."""

    def signal(self, signals: Signals) -> Columns:
        quat = signals.values[signals.measured("base_quat")[0] :][:4]
        key = ("euler", self.wrap, self.yaw)
        index = signals.computed(key, 3, lambda out: _Euler(self, quat, out))
        return Columns(index, ["roll", "pitch", "yaw"])


class _Euler(Source):
    def __init__(self, term: BaseEuler, quat: Floats, out: Floats) -> None:
        self._term = term
        self._quat = quat
        self._out = out
        self._first_yaw: Floats | None = None

    def reset(self) -> None:
        self._first_yaw = None

    def update(self, state: RobotState) -> None:
        roll, pitch, yaw = to_euler(self._quat)
        if self._term.yaw == "start":
            if self._first_yaw is None:
                self._first_yaw = yaw
            yaw = (yaw - self._first_yaw + math.pi) % math.tau - math.pi
        self._out[:] = roll, pitch, yaw
        if self._term.wrap == "positive":
            self._out %= math.tau


class JointSignal(Term):
    """A value of each joint. With `_rel`, less the default pose."""

    joints: list[str] | None = Field(default=None, min_length=1)
    """Unset: the policy's `joints`."""

    def signal(self, signals: Signals) -> Columns:
        with located(field="joints"):
            names, places = signals.joints(self.joints)
        source = self.term.removesuffix("_rel")
        if source == "last_target":
            index = signals.index("last_command", 5 * signals.default_pose.size)
        else:
            index = signals.measured(source)
        origin = 0.0 if source == self.term else signals.default_pose[places]
        return Columns(index[places], names, origin)


class MotionJoints(JointSignal):
    """The reference motion's value for each joint."""

    ahead: list[Ticks] | None = Field(default=None, min_length=1, max_length=100)
    """All the joints at each of these later ticks. Unset: at the present one."""

    def signal(self, signals: Signals) -> Columns:
        motion = signals.need_motion()
        with located(field="joints"):
            names, places = signals.joints(self.joints)
            part = self.term.removeprefix("motion_").removesuffix("_rel")
            if self.ahead:
                index = motion.places_ahead(part, self.ahead, names)
            else:
                index = motion.joint_places(names, speed=part == "joint_vel")
        count = len(self.ahead or [0])
        origin = np.tile(signals.default_pose[places], count) if "_rel" in self.term else 0.0
        return Columns(index, list(names) * count, origin)


class MotionAnchorAhead(Term):
    """The reference's anchor body at some later ticks."""

    ahead: list[Ticks] = Field(min_length=1, max_length=100)

    def signal(self, signals: Signals) -> Columns:
        index = signals.need_motion().places_ahead(self.term.removeprefix("motion_"), self.ahead)
        return Columns(index, numbered(index.size))


class MotionAnchor(Term):
    """The reference's anchor body, seen from the robot's."""

    def signal(self, signals: Signals) -> Columns:
        index = signals.need_motion().anchor_places(self.term.removeprefix("motion_anchor_"))
        return Columns(index, XYZ if index.size == 3 else [a + b for a in XYZ for b in "xy"])


class MotionPhase(Term):
    """The fraction of the motion that has been played."""

    def signal(self, signals: Signals) -> Columns:
        return Columns(signals.need_motion().phase_place(), ["phase"])


class Command(Term):
    def signal(self, signals: Signals) -> Columns:
        names = signals.conventions.command_names
        if not names:
            raise InputError("the policy has no command; add one, such as `command: {kind: twist}`")
        return Columns(signals.index("command", len(names)), names)


class LastAction(Term):
    """The previous tick's action after `action.clip`; zeros at tick 0."""

    unclipped: bool = False
    """The network's output itself."""

    def signal(self, signals: Signals) -> Columns:
        clipped = signals.conventions.clips_action and not self.unclipped
        key = "clipped_action" if clipped else "action"
        if signals.conventions.last_action_is_base:
            key = f"own_{key}"
        return Columns(signals.index(key, signals.action_size), signals.conventions.action_names)


class ResidualSignal(Term):
    """This tick's action of the base, before any clip, or what the last tick added to its own."""

    def signal(self, signals: Signals) -> Columns:
        if self.term not in signals:
            raise InputError("is for a residual network; move it to `residual.observations`")
        return Columns(
            signals.index(self.term, signals.action_size), signals.conventions.action_names
        )


class NetworkOutput(Term):
    """An output of one of the bundle's networks: this tick's if that has run, else the last's."""

    network: str
    """The name of an encoder, or `policy`."""
    output: str | None = None
    """The tensor. Unset: that network's `output`."""

    def signal(self, signals: Signals) -> Columns:
        index = signals.network_output(self.network, self.output)
        return Columns(index, numbered(index.size))


class Constant(Term):
    """Zeros, or with `offset` any values."""

    size: Size

    def signal(self, signals: Signals) -> Columns:
        return Columns(np.repeat(signals.index("zero", 1), self.size), numbered(self.size))


class Input(Term):
    """An extra input, from `RobotState.inputs`."""

    name: str
    size: Size

    def signal(self, signals: Signals) -> Columns:
        signals.need_input(self.name, self.size)
        index = signals.computed(("input", self.name), self.size, lambda out: _Copy(self.name, out))
        return Columns(index, numbered(self.size))


class _Copy(Source):
    def __init__(self, name: str, out: Floats) -> None:
        self._name = name
        self._out = out

    def update(self, state: RobotState) -> None:
        value = state.inputs.get(self._name, ())
        if self._out.ndim > 1:
            value = np.transpose(value)
        if len(value) != len(self._out):
            problem = f"has {len(value)} values; the policy needs {len(self._out)} at each tick"
            raise InputError(problem, field=f"state.inputs[{self._name!r}]")
        self._out[:] = value


class Image(Term, FrameStackSpec):
    """Frames of one of the bundle's `images`, after its steps, laid out flat."""

    def signal(self, signals: Signals) -> Columns:
        stack = FrameStack(self, signals.images, signals.batch)
        index = signals.computed(id(self), stack.size, lambda out: _Flatten(stack, out))
        return Columns(index, numbered(stack.size))


class _Flatten(Source):
    def __init__(self, stack: FrameStack, out: Floats) -> None:
        self._stack = stack
        self._out = out

    def update(self, state: RobotState) -> None:
        self._stack.take(self._out)()


class Custom(Term):
    """A user's `CustomTerm`, found by its name."""

    name: str
    params: dict[str, Any] = Field(default_factory=dict)

    def _make(self, signals: Signals, plugins: Mapping[str, type[CustomTerm]]) -> CustomTerm:
        try:
            kind = find_term(self.name, plugins)
            term = kind.__new__(kind)
            term.robot = signals.robot
            term.period = 1.0 / signals.conventions.rate
            kind.__init__(term, **self.params)
            int(term.size)
        except InputError:
            raise
        except Exception as error:
            problem = f"{self.name} cannot be made ({failure_text(error)})"
            raise InputError(f"{problem}; check its `params` and code") from None
        return term

    def signal(self, signals: Signals) -> Columns:
        terms = [self._make(signals, plugins) for plugins in signals.plugins]
        term = terms[0]
        size = int(term.size)
        if isinstance(term.needs, str) or not isinstance(term.inputs, Mapping):
            raise InputError(f"{self.name}: make `needs` a list, and `inputs` a dict of sizes")
        signals.has_custom_terms = True
        for name in term.needs:
            if name not in SIGNALS:
                raise InputError(f"{self.name}.needs: {unknown('signal', name, SIGNALS)}")
            signals.measured(name)
        for name, count in term.inputs.items():
            signals.need_input(name, count)
        index = signals.computed(id(self), size, lambda out: _Call(self.name, terms, signals, out))
        return Columns(index, numbered(size))


class _Call(Source):
    """Each robot of a batch has an instance of the term, which sees that robot alone."""

    def __init__(self, name: str, terms: list[CustomTerm], signals: Signals, out: Floats) -> None:
        self._name = name
        self._terms = dict(zip(signals.members, terms, strict=True))
        self._alive = signals.alive
        self._out = out.T
        self._state = RobotState.zeros(signals.robot)
        self._command = frozen(signals.command.T)
        self._action = frozen(signals.view("action", signals.action_size).T)

    def reset(self) -> None:
        for term in self._terms.values():
            self._guarded(term.reset)

    def update(self, state: RobotState) -> None:
        for at in self._terms:
            if self._alive[at]:
                self._update_one(state, at)

    def _update_one(self, state: RobotState, at: tuple[int, ...]) -> None:
        own = self._state  # a copy, which the term may modify
        own.data = state.data[at]
        own.time = float(np.asarray(state.time)[at]) if np.ndim(state.time) else state.time
        own.inputs = {name: np.array(np.asarray(rows)[at]) for name, rows in state.inputs.items()}
        term = self._terms[at]
        given = own, self._command[at], self._action[at]
        values = self._guarded(lambda: np.asarray(term(*given), dtype=float))
        if values.size != (size := self._out.shape[-1]):
            problem = f"gave {values.size} values, but its size is {size}"
            raise SimrealError(f"the term {self._name} {problem}; make them agree")
        self._out[at] = values.ravel()

    def _guarded(self, call: Callable[[], Result]) -> Result:
        try:
            return call()
        except Exception as error:
            raise SimrealError(f"the term {self._name} failed: {failure_text(error)}") from error


TERMS: dict[str, type[Term]] = {
    "base_ang_vel": BaseSignal,
    "base_euler": BaseEuler,
    "base_lin_acc": BaseSignal,
    "base_lin_vel": BaseSignal,
    "base_quat": BaseSignal,
    "projected_gravity": ProjectedGravity,
    "joint_pos": JointSignal,
    "joint_pos_rel": JointSignal,
    "joint_vel": JointSignal,
    "joint_torque": JointSignal,
    "joint_temperature": JointSignal,
    "last_target": JointSignal,
    "last_target_rel": JointSignal,
    "command": Command,
    "last_action": LastAction,
    "base_action": ResidualSignal,
    "last_residual": ResidualSignal,
    "network_output": NetworkOutput,
    "clock": Clock,
    "constant": Constant,
    "input": Input,
    "pose": PoseTerm,
    "image": Image,
    "motion_joint_pos": MotionJoints,
    "motion_joint_pos_rel": MotionJoints,
    "motion_joint_vel": MotionJoints,
    "motion_anchor_pos": MotionAnchor,
    "motion_anchor_ori": MotionAnchor,
    "motion_anchor_path": MotionAnchorAhead,
    "motion_anchor_axes": MotionAnchorAhead,
    "motion_phase": MotionPhase,
    "custom": Custom,
}

AnyTerm = Annotated[Term, chosen_by("term", TERMS)]
