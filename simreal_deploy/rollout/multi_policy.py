"""One simulated robot with several policies, between which an operator switches."""

import itertools
from collections.abc import Mapping

from simreal_deploy.common.arrays import Floats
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


class MultiPolicyRollout(SingleRollout):
    """Begins in `run`, with `policy` in control. Those of `standby` wait, under their names."""

    def __init__(
        self,
        policy: Policy,
        standby: Mapping[str, Policy],
        world: World | None = None,
        seed: Seed = 0,
        *,
        traits: DriverTraits | None = None,
        first_run: float = 1.0,
    ) -> None:
        for each in (policy, *standby.values()):
            world = (world or World()).with_objects(each.contract.objects)
        super().__init__(policy, world, seed, traits=traits, first_run=first_run)
        self.policies = {self.profile.name: policy, **standby}
        self.commands_for: dict[str, Floats] = {}
        """By name, what a policy is given in place of the commands of `advance`."""
        self.terminations: dict[int, Termination] = {}
        self.refusal = ""
        """Why the last switch was not made."""
        self._least_height = min(map(least_height, self.policies.values()))
        for _ in itertools.islice(self.run(Steering(policy).command(0.0)), 1):
            pass
        for token, (name, each) in enumerate(standby.items(), 1):
            self._prepare(each)
            profile = profile_of(each, token, simulated=True)
            self._adopt(each, profile.model_copy(update={"name": name, "standby": True}))
        self.began = self.time
        self._first_height = float(self.plant.height()[0])

    def ask(self, name: str) -> None:
        """Ask for a switch. It is over when `profile` has that name, or there is a `refusal`."""
        self.refusal = ""
        self._keep_alive()
        try:
            self.loop.requests.carry_out(SWITCH + name, self.time)
        except Refusal as refusal:
            self.refusal = str(refusal)

    def advance(self, commands: Floats, *, ramped: bool = True) -> list[int]:
        """As `BatchRollout.tick`, for a batch of one."""
        self._keep_alive()
        self.tick(self.commands_for.get(self.profile.name, commands[0]), ramped=ramped)
        height = float(self.plant.height()[0])
        if fault := self.guard.fault or self.guard.stopping_for:
            self.terminations[0] = Termination.of(fault)
        elif height < self._least_height * self._first_height and self.guard.mode is Mode.RUN:
            self.terminations[0] = Termination(COLLAPSE, sinking(self._first_height, height))
        return [] if self.halting else list(self.terminations)

    def _keep_alive(self) -> None:
        for token in range(len(self.policies)):
            self.loop.requests.roster.hear(token)

    def _follow_up(self) -> None:
        try:
            super()._follow_up()
        except Refusal as refusal:
            self.refusal = str(refusal).partition(": ")[2]

    def _answer(self, stamp: int) -> None:
        profile = self.guard.profile
        if profile and profile.name != self.profile.name:
            self.profile = profile
            self.policy = self.policies[profile.name]
            if profile.name in self.commands_for:
                self._commands = self.commands_for[profile.name][None]
        super()._answer(stamp)
