"""Plays an excitation on the model, behind the guard, and shrinks it until it fits."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from simreal_deploy.analysis.rehearsal import Rehearsal
from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.common.errors import DriverError, SimrealError
from simreal_deploy.policy.policy import Policy
from simreal_deploy.safety.limits import KINDS
from simreal_deploy.safety.modes import Refusal
from simreal_deploy.safety.target_limits import TargetLimits
from simreal_deploy.sysid.experiments.excite.clearance import Clearance
from simreal_deploy.sysid.experiments.excite.excitation import Excitation
from simreal_deploy.sysid.experiments.excite.stance import named

ROUNDS = 8
SHRINK = 0.7  # where nothing tells by how much
UNDERSHOOT = 0.9  # of the size that would just fit
SMALLEST = 0.1  # of the design: less would show little but dry friction
LOOK_PERIOD = 0.01  # s between checks of clearance


class Unplayable(SimrealError):
    """The rehearsal found no safe size for an excitation."""


class Violation(NamedTuple):
    part: int
    text: str
    joints: Flags
    """Those to blame."""
    scale: float = SHRINK


class Outcome(NamedTuple):
    problems: list[Violation]
    speed: Floats
    """(joints,) each one's peak; so is `torque`."""
    torque: Floats


class FittedExcitation(NamedTuple):
    excitation: Excitation
    outcome: Outcome
    changes: list[str]
    """What was shrunk, and why."""
    assumptions: list[str]


class ExcitationRehearsal(Rehearsal):
    def __init__(self, excitation: Excitation, *, position_only: bool = False) -> None:
        self._excitation = excitation
        robot = excitation.stance.robot
        with tempfile.TemporaryDirectory() as folder:
            excitation.write(Path(folder))
            super().__init__(Policy.load(folder, robot), np.zeros(0))
        self._ticks_a_target = max(1, int(1 / (excitation.rate * self._driver.period) + 1e-6))
        if position_only:
            self._guard.limits = TargetLimits(robot, self._driver.period)

    def play(self, clearance: Clearance) -> Outcome:
        state = self._state
        guard = self._guard
        excitation = self._excitation
        rows = []
        clamps = []
        try:
            for _ in self._ticks():
                rows.append(np.array([state.joint_pos, state.joint_vel, state.joint_torque]))
                clamps.append(guard.limits.clamps.copy())
            fault = str(guard.fault or "")
        except (Refusal, DriverError) as error:
            fault = str(error)
        if not rows:
            raise Unplayable(f"in rehearsal, the robot does not reach its centre pose: {fault}")
        motion = np.array(rows)
        clamped = np.diff(clamps, axis=0, prepend=0) > 0
        if touches := clearance.touches(motion[0, 0]):
            remedy = "give another --centre or a higher --kp"
            raise Unplayable(f"sagging from the centre pose, {touches[0].text}; {remedy}")
        if isinstance(guard.limits, TargetLimits):
            # It spreads each new target over a few servo ticks. That holds nothing back, as long
            # as it has arrived before the next.
            paced = clamped[:, KINDS.index("speed")]
            span = self._ticks_a_target
            paced &= np.all([np.roll(paced, back, axis=0) for back in range(span)], axis=0)
        ends = np.cumsum([len(part.offsets) for part in excitation.parts]) / excitation.rate
        parts = np.searchsorted(ends[:-1], np.arange(len(rows)) * self._driver.period)
        problems = [
            problem
            for part in range(parts[-1] + 1)
            for problem in self._problems(
                part, motion[parts == part], clamped[parts == part], clearance
            )
        ]
        if fault:
            problems.append(
                Violation(int(parts[-1]), f"a fault, {fault}", excitation.stance.moving)
            )
        return Outcome(problems, *np.abs(motion[:, 1:]).max(axis=0))

    def _problems(
        self, part: int, motion: Floats, clamped: Flags, clearance: Clearance
    ) -> Iterator[Violation]:
        stance = self._excitation.stance
        robot = self._excitation.stance.robot
        poses = motion[:: max(1, round(LOOK_PERIOD / self._driver.period)), 0]
        touches = {touch.text: touch for pose in poses for touch in clearance.touches(pose)}
        yield from (Violation(part, *touch) for touch in touches.values())
        for kind, joints in zip(KINDS, np.asarray(clamped.any(axis=0)), strict=True):
            if joints.any():
                yield Violation(part, f"the {kind} limit holds back {named(robot, joints)}", joints)
        speed, torque = np.abs(motion[:, 1:]).max(axis=0)
        uses = {
            "speed": speed / stance.max_speed,
            "torque": (torque - stance.weight) / stance.spare_torque,
        }
        for kind, use in uses.items():
            for joint in np.flatnonzero(use > 1):
                text = f"{robot.joint_names[joint]} goes over its share of the {kind} limit"
                yield Violation(part, text, np.arange(len(use)) == joint, UNDERSHOOT / use[joint])


def fit(excitation: Excitation, *, position_only: bool = False) -> FittedExcitation:
    """The excitation, shrunk where it has to be. Raises `Unplayable` if that is not enough."""
    stance = excitation.stance
    clearance = Clearance(stance.robot)
    if touches := clearance.touches(stance.centre):
        raise Unplayable(f"in the centre pose, {touches[0].text}; give another with --centre")
    scales = np.ones((len(excitation.parts), len(stance.centre)))
    causes: dict[int, str] = {}
    blamed = np.zeros(scales.shape, int)
    for _ in range(ROUNDS):
        played = excitation.scaled(scales)
        outcome = ExcitationRehearsal(played, position_only=position_only).play(clearance)
        if not outcome.problems:
            changes = [
                f"the {excitation.parts[part].name} of {named(stance.robot, scales[part] < 1)}, to "
                f"{scales[part].min():.0%} at the least; at full size, {cause}"
                for part, cause in sorted(causes.items())
            ]
            return FittedExcitation(played, outcome, changes, clearance.assumptions)
        step = np.ones_like(scales)
        for part, text, joints, scale in outcome.problems:
            causes.setdefault(part, text)
            # A joint that is held, or that shrinking has not helped, is shaken by the others.
            own = joints & stance.moving
            own = own if (blamed[part, own] < 2).any() else stance.moving
            step[part, own] = np.minimum(step[part, own], scale)
        scales = scales * step
        blamed = blamed + (step < 1)
        if scales.min() < SMALLEST:
            break
    part, text, *_ = outcome.problems[0]
    raise Unplayable(
        f"in rehearsal of the {excitation.parts[part].name}, {text}, and shrinking does not mend "
        "that; give another --centre, a smaller --amplitude, other gains or fewer --joints"
    )
