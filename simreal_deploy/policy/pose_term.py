"""The term `pose`: where a link, an object or the goal is, seen from the root or from another."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from pydantic import model_validator

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, located
from simreal_deploy.policy.signals import Columns, Signals, Source
from simreal_deploy.policy.term import Term
from simreal_deploy.robot.ik_spec import FrameSpec, Pose
from simreal_deploy.robot.objects import POSE_COLUMNS
from simreal_deploy.robot.rotations import to_euler
from simreal_deploy.robot.state import RobotState
from simreal_deploy.robot.tool_frame import ToolFrame, compose, inverted

_Reader = Callable[[RobotState, tuple[int, ...]], Pose]
_SIZE = len(POSE_COLUMNS)


class Place(FrameSpec):
    """A `body` or `site` of the robot, or one of these; `pos` and `quat` are an offset in it."""

    input: str | None = None
    """An extra input that is a pose in the root's frame, as an object's is."""
    command: bool = False
    """The goal of a `pose` command."""

    @model_validator(mode="after")
    def _one_kind(self) -> "Place":
        if sum(map(bool, (self.body, self.site, self.input, self.command))) != 1:
            raise ValueError("give one of `body`, `site`, `input` and `command: true`")
        return self

    def reader(self, signals: Signals) -> _Reader:
        offset = self.offset
        if self.command:
            if list(signals.conventions.command_names[:_SIZE]) != POSE_COLUMNS:
                raise InputError("needs a goal; add `command: {kind: pose}`", field="command")
            goal = signals.command[:_SIZE].T
            return lambda state, at: compose(tuple(goal[at].tolist()), offset)
        if name := self.input:
            signals.need_input(name, _SIZE)
            return lambda state, at: compose(_input(state, name, at), offset)
        frame = ToolFrame(signals.robot, self)
        signals.measured("joint_pos")
        return lambda state, at: frame.move(state.joint_pos[at])


def _input(state: RobotState, name: str, at: tuple[int, ...]) -> Pose:
    values = np.asarray(state.inputs.get(name, ()), dtype=float)
    if values.shape[-1:] != (_SIZE,):
        problem = f"is no pose; the policy needs {' '.join(POSE_COLUMNS)} at each tick"
        raise InputError(problem, field=f"state.inputs[{name!r}]")
    return tuple(values[at].tolist())


class PoseTerm(Term):
    """x y z in m, and qw qx qy qz."""

    of: Place
    origin: Place | None = None
    """What the position is measured from. Unset: the root."""
    axes: Literal["root", "origin"] = "root"
    """In which position and orientation are given."""
    orientation: Literal["quaternion", "euler"] = "quaternion"
    """`euler` is roll about x, then pitch about y, then yaw about z, all fixed axes."""

    def signal(self, signals: Signals) -> Columns:
        names = [*"xyz", "roll", "pitch", "yaw"] if self.orientation == "euler" else POSE_COLUMNS
        key = ("pose", self.of, self.origin, self.axes, self.orientation)
        index = signals.computed(key, len(names), lambda out: _Pose(self, signals, out))
        return Columns(index, names)


class _Pose(Source):
    def __init__(self, term: PoseTerm, signals: Signals, out: Floats) -> None:
        with located(field="of"):
            self._of = term.of.reader(signals)
        with located(field="origin"):
            self._origin = term.origin.reader(signals) if term.origin else None
        self._euler = term.orientation == "euler"
        self._turned = term.axes == "origin"
        self._members = signals.members
        self._out = out.T

    def update(self, state: RobotState) -> None:
        for at in self._members:
            pose = self._of(state, at)
            if self._origin:
                origin = self._origin(state, at)
                pose = compose(
                    inverted(origin if self._turned else (*origin[:3], 1, 0, 0, 0)), pose
                )
            self._out[at] = np.array([*pose[:3], *to_euler(pose[3:])] if self._euler else pose)
