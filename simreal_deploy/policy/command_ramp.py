"""Limits how fast a velocity command changes, for policy_node and the rollouts alike."""

import numpy as np

from simreal_deploy.common.arrays import Floats

# m/s^2, m/s^2 and rad/s^2. A step to zero can fell a policy that never met one in training.
# At this rate, a robot at 1 m/s is asked to stop within 0.25 m.
ACCELERATION = np.array([2.0, 2.0, 4.0])


class CommandRamp:
    """A slew-rate limiter of vx, vy and wz, from rest. Other columns pass through.

    v <- v + (w - v) / max(1, max_i |w_i - v_i| / (a_i dt)), for the wanted velocity w. The three
    arrive together, so a robot that slows down on a curve stays on it.
    """

    def __init__(self, period: float) -> None:
        self._step = ACCELERATION * period
        self._velocity: Floats = np.zeros(3)

    def jump(self, wanted: Floats) -> Floats:
        """Take this command, (*batch, columns), as it is. Later ones are ramped from it."""
        self._velocity = wanted[..., :3].copy()
        return wanted

    def step(self, wanted: Floats) -> Floats:
        """The command, (*batch, columns), one policy tick nearer to `wanted`."""
        if wanted[..., :3].tobytes() == self._velocity.tobytes():  # as at most ticks
            return wanted.copy()
        change = wanted[..., :3] - self._velocity
        ticks = (np.abs(change) / self._step).max(axis=-1, keepdims=True)
        command = np.array(wanted, float)
        command[..., :3] -= change * (1.0 - 1.0 / np.maximum(ticks, 1.0))
        return self.jump(command)
