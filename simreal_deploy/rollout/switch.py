"""One simulated robot with two policies, of which an operator switches from the first."""

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, listed, located
from simreal_deploy.policy.policy import Policy
from simreal_deploy.policy.profile import profile_of
from simreal_deploy.policy.steering import Steering
from simreal_deploy.robot.traits import DriverTraits
from simreal_deploy.rollout.multi_policy import MultiPolicyRollout
from simreal_deploy.sim.draw import Seed
from simreal_deploy.sim.world import World

EARLIEST = 1.0  # s; a robot is seldom switched sooner after its start


def switch_window(policy: Policy, duration: float) -> tuple[float, float]:
    """The s between which a switch is asked for: in the first half, and within any motion."""
    latest = min(duration / 2, policy.motion_time or duration)
    return min(EARLIEST, latest / 2), latest


def require_switchable(policy: Policy, incoming: Policy) -> None:
    """Refuse an incoming policy that a simulation cannot give what it needs."""
    with located(field="--switch-to"):
        sensors = profile_of(incoming, simulated=True).sensors
        if lacking := [name for name in incoming.inputs if name not in sensors]:
            raise InputError(f"the simulator does not supply {listed(lacking)}; add `simulate`")
        same = incoming.contract.command.names == policy.contract.command.names
        if not (same or Steering(incoming).has_goal):
            raise InputError("needs a goal, and the first policy takes none; swap the two")


class SwitchRollout(MultiPolicyRollout):
    """Begins in `run`. At `moment`, s from then, the switch to `incoming` is asked for.

    The incoming policy gets the same command if it has the same columns, and otherwise none.
    """

    def __init__(
        self,
        policy: Policy,
        incoming: Policy,
        moment: float,
        world: World | None = None,
        seed: Seed = 0,
        *,
        traits: DriverTraits | None = None,
        first_run: float = 1.0,
    ) -> None:
        self._incoming = f"{profile_of(policy).name}_next"
        standby = {self._incoming: incoming}
        super().__init__(policy, standby, world, seed, traits=traits, first_run=first_run)
        if incoming.contract.command.names != policy.contract.command.names:
            self.commands_for[self._incoming] = Steering(incoming).command(0.0)
        self.switch_time: float | None = None
        """s at which the switch was made."""
        self._asked_at = self.time + moment

    def advance(self, commands: Floats, *, ramped: bool = True) -> list[int]:
        now = self.time
        if now >= self._asked_at:
            self._asked_at = np.inf
            self.ask(self._incoming)
        ended = super().advance(commands, ramped=ramped)
        if self.switch_time is None and self.profile.name == self._incoming:
            self.switch_time = now - self.began
        return ended
