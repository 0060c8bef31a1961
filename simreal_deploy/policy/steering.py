"""The command that an operator gives a policy: kept in range, ramped, and zeroed unattended."""

import math

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError
from simreal_deploy.policy.command_ramp import CommandRamp
from simreal_deploy.policy.policy import Policy
from simreal_deploy.safety.profile import UNSTATED_SPEED

TWIST_TIMEOUT = 0.5  # s


def slowed(command: Floats, pace: Floats | float) -> Floats:
    """A twist command, (*batch, columns), with its velocities scaled by `pace`, (*batch,)."""
    scaled = command.copy()
    scaled[..., :3] *= np.expand_dims(pace, -1)
    return scaled


def operator_range(policy: Policy) -> Floats:
    """(2, columns) the lowest and highest command that an operator can give.

    It is training's range. A velocity may always be zero, and is modest where it has no range.
    """
    ends = policy.command_range.copy()
    if policy.contract.command.kind == "twist":
        low, high = np.nan_to_num(ends[:, :3], neginf=-UNSTATED_SPEED, posinf=UNSTATED_SPEED)
        ends[:, :3] = np.minimum(low, 0.0), np.maximum(high, 0.0)
    return ends


class Steering:
    """`first` is a command such as "0.5,0,0", which holds until an operator sends another.

    Velocities, and their ranges, are scaled by `first_run`. A velocity from `set_twist` is live,
    and expires. One from `first` or a sequence is held, and needs an operator: see `attend`.
    """

    def __init__(self, policy: Policy, first: str = "", first_run: float = 1.0) -> None:
        spec = policy.contract.command
        self._kind = spec.kind
        self.names = spec.names
        self._low, self._high = operator_range(policy)
        self._period = policy.period
        self._as_written = False
        self.begin()
        self._command = np.clip(np.zeros(len(self.names)), self._low, self._high)
        self._expiry = math.inf
        self._taken_over = False
        self._scale = np.ones(len(self.names))
        self.cut_to(first_run)
        self.has_goal = spec.kind != "pose"
        self.clamps = self.rejected = 0
        """Commands that were out of range, and those that were no commands at all."""
        if first.strip() and not self._take(self._parse(first)):
            raise InputError("is not finite, or has no rotation; fix it", field="command")

    def begin(self) -> None:
        """The policy starts, or is switched to. Its velocity is ramped from rest."""
        self._ramp = CommandRamp(self._period)
        self._attended = False
        self.awaits_operator = False
        """A held velocity has not begun, since nobody has been present."""
        self.abandoned = False
        """It has ended, since the operator left. A robot must not set off when a link returns."""

    def attend(self, *, present: bool) -> None:
        """Call it at each tick, wherever a held velocity needs an operator."""
        held = self._kind == "twist" and not self._taken_over
        self._attended |= present
        self.awaits_operator = held and not self._attended
        self.abandoned = held and (self.abandoned or (self._attended and not present))

    @property
    def withheld(self) -> bool:
        """For want of an operator, the policy does not get a velocity that it was to follow."""
        unattended = (self.awaits_operator or self.abandoned) and not self._taken_over
        return unattended and (self._as_written or bool(self._command[:3].any()))

    def cut_to(self, first_run: float) -> None:
        """It never widens an earlier cut."""
        if self._kind == "twist":
            self._scale[:3] = np.minimum(self._scale[:3], first_run)

    def within_ranges(self, command: Floats) -> Floats:
        """The nearest to this that `command` could give."""
        return np.asarray(np.clip(command, self._low * self._scale, self._high * self._scale))

    def _parse(self, text: str) -> Floats:
        try:
            values = [float(word) for word in text.strip("[]() ").replace(",", " ").split()]
        except ValueError:
            values = []
        if not values or len(values) != len(self.names):
            wanted = ",".join(self.names)
            remedy = f"give the numbers {wanted}" if wanted else "it takes none, so leave it out"
            raise InputError(f"{text!r} does not fit this policy; {remedy}", field="command")
        return np.array(values)

    def _take(self, values: Floats) -> bool:
        with np.errstate(all="ignore"):
            if self._kind == "pose":
                values[3:7] /= np.linalg.norm(values[3:7])
        if not np.isfinite(values).all():
            self.rejected += 1
            return False
        size = values.size
        self._command[:size] = np.clip(values, self._low[:size], self._high[:size])
        self.clamps += bool((self._command[:size] != values).any())
        self.has_goal = True
        return True

    def follow(self, row: Floats, *, anew: bool = False, ramped: bool = False) -> None:
        """A row of a sequence. Once an operator has spoken, none counts until one begins anew."""
        self._as_written = not ramped
        if anew:
            self._expiry = math.inf
            self._taken_over = False
        if not self._taken_over:
            self._take(row.copy())

    def set_twist(self, now: float, vx: float, vy: float, wz: float) -> None:
        self._taken_over = True
        self._expiry = now + TWIST_TIMEOUT if self._take(np.array([vx, vy, wz])) else now

    def set_goal(self, pose: Floats) -> None:
        """x y z, w x y z in the base's frame. It holds until the next."""
        self._taken_over = True
        self._take(pose.copy())

    def command(self, now: float) -> Floats:
        """What is wanted now, before the ramp."""
        if now >= self._expiry:
            self._command[:3] = 0.0
        command = self._command * self._scale
        if self.withheld:
            command[:3] = 0.0
        return command

    def step(self, now: float, pace: float = 1.0) -> Floats:
        """The command for one tick of the policy. By `pace` the guard slows a robot down."""
        command = self.command(now)
        if self._kind != "twist":
            return command
        exact = self._as_written and not (self._taken_over or self.withheld)
        command = self._ramp.jump(command) if exact else self._ramp.step(command)
        return command if pace == 1.0 else slowed(command, pace)
