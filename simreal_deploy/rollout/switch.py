"""One simulated robot with two policies, of which an operator switches from the first."""

import itertools

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, listed, located
from simreal_deploy.policy.policy import Policy
from simreal_deploy.policy.profile import profile_of
from simreal_deploy.policy.steering import Steering
from simreal_deploy.robot.traits import DriverTraits
from simreal_deploy.rollout.rollout import SingleRollout
from simreal_deploy.rollout.termination import COLLAPSE, Termination, least_height, sinking
from simreal_deploy.safety.modes import Mode, Refusal
from simreal_deploy.servo.messages import SWITCH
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


class SwitchRollout(SingleRollout):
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
        super().__init__(policy, world, seed, traits=traits, first_run=first_run)
        self._first = policy
        self._incoming = incoming
        incoming.use_simulated_time()
        role = {"name": f"{self.profile.name}_next", "standby": True}
        self._standby = profile_of(incoming, token=1, simulated=True).model_copy(update=role)
        self._idle = Steering(incoming).command(0.0)
        self._least_height = min(least_height(policy), least_height(incoming))
        self.terminations: dict[int, Termination] = {}
        self.refusal = ""
        """Why the switch was not made."""
        self.switch_time: float | None = None
        """s at which it was."""
        for _ in itertools.islice(self.run(Steering(policy).command(0.0)), 1):
            pass
        self.loop.requests.adopt(self._standby)
        self._began = self.time
        self._asked_at = self.time + moment
        self._first_height = float(self.plant.height()[0])

    def advance(self, commands: Floats, *, ramped: bool = True) -> list[int]:
        """As `BatchRollout.tick`, for a batch of one."""
        requests = self.loop.requests
        requests.roster.hear(self._standby.token)
        try:
            if self.time >= self._asked_at:
                self._asked_at = np.inf
                requests.carry_out(SWITCH + self._standby.name, self.time)
        except Refusal as refusal:
            self.refusal = str(refusal)
        self.tick(commands[0], ramped=ramped)
        height = float(self.plant.height()[0])
        if fault := self.guard.fault or self.guard.stopping_for:
            self.terminations[0] = Termination.of(fault)
        elif height < self._least_height * self._first_height and self.guard.mode is Mode.RUN:
            self.terminations[0] = Termination(COLLAPSE, sinking(self._first_height, height))
        return list(self.terminations)

    def _follow_up(self) -> None:
        try:
            super()._follow_up()
        except Refusal as refusal:
            self.refusal = str(refusal).partition(": ")[2]

    def _answer(self, stamp: int) -> None:
        if self.guard.profile is self._standby:
            if self.switch_time is None:
                self.switch_time = self.time - self._began
                self.policy = self._incoming
                self.profile = self._standby
            if self._incoming.contract.command.names != self._first.contract.command.names:
                self._commands = self._idle[None]
        super()._answer(stamp)
