"""Plays an excitation on the model, behind the guard, and shrinks it until it fits."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.common.errors import SimrealError
from simreal_deploy.policy.policy import Policy
from simreal_deploy.robot.traits import DriverTraits
from simreal_deploy.rollout.rollout import SingleRollout
from simreal_deploy.safety.limits import KINDS
from simreal_deploy.safety.modes import Refusal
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


class ExcitationRehearsal:
    def __init__(self, excitation: Excitation, traits: DriverTraits | None = None) -> None:
        """`traits` are those of the driver that will play it; unset, the simulator's own."""
        self._excitation = excitation
        with tempfile.TemporaryDirectory() as folder:
            excitation.write(Path(folder))
            self.rollout = SingleRollout(
                Policy.load(folder, excitation.stance.robot), traits=traits
            )
        self._period = self.rollout.plant.period

    def play(self, clearance: Clearance) -> Outcome:
        rollout = self.rollout
        state = rollout.state
        guard = rollout.guard
        excitation = self._excitation
        rows = []
        clamps = []
        try:
            for _ in rollout.run(np.zeros(0)):
                torque = rollout.plant.motors.believed_torque()[0]  # not every driver reports it
                rows.append(np.array([state.joint_pos, state.joint_vel, torque]))
                clamps.append(guard.limits.clamps.copy())
            fault = str(guard.fault or "")
        except Refusal as refusal:
            fault = str(refusal)
        if not rows:
            raise Unplayable(f"in rehearsal, the robot does not reach its centre pose: {fault}")
        motion = np.array(rows)
        clamped = np.diff(clamps, axis=0, prepend=0) > 0
        if touches := clearance.touches(motion[0, 0]):
            remedy = "give another --centre or a higher --kp"
            raise Unplayable(f"sagging from the centre pose, {touches[0].text}; {remedy}")
        if rollout.loop.interface.traits.position_only:
            # Their limiter spreads each new target over a few servo ticks. That holds nothing back,
            # as long as it has arrived before the next.
            paced = clamped[:, KINDS.index("speed")]
            span = max(1, int(1 / (excitation.rate * self._period) + 1e-6))
            paced &= np.all([np.roll(paced, back, axis=0) for back in range(span)], axis=0)
        ends = np.cumsum([len(part.offsets) for part in excitation.parts]) / excitation.rate
        parts = np.searchsorted(ends[:-1], np.arange(len(rows)) * self._period)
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
        poses = motion[:: max(1, round(LOOK_PERIOD / self._period)), 0]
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
                text = f"{robot.joint_names[joint]} goes over its fraction of the {kind} limit"
                yield Violation(part, text, np.arange(len(use)) == joint, UNDERSHOOT / use[joint])


def fit(excitation: Excitation, traits: DriverTraits | None = None) -> FittedExcitation:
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
        outcome = ExcitationRehearsal(played, traits).play(clearance)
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
        f"in rehearsal of the {excitation.parts[part].name}, {text}, and shrinking does not fix "
        "that; give another --centre, a smaller --amplitude, other gains or fewer --joints"
    )
