"""One simulated robot through all that a real one meets: it stands up, runs, and is stopped."""

from collections.abc import Iterator

from simreal_deploy.common.arrays import Floats
from simreal_deploy.policy.policy import Policy
from simreal_deploy.robot.traits import DriverTraits
from simreal_deploy.rollout.rollout import SingleRollout
from simreal_deploy.rollout.termination import COLLAPSE, REFUSED, Termination, least_height, sinking
from simreal_deploy.safety.modes import Cause, Mode, Refusal
from simreal_deploy.sim.draw import Seed
from simreal_deploy.sim.world import World


class WholeRun(SingleRollout):
    """Exhaust `stand_up`, call `advance` for as long as the policy is to run, and exhaust `finish`.

    A robot that fails in any of the three has an entry in `terminations`.
    """

    def __init__(
        self,
        policy: Policy,
        world: World | None = None,
        seed: Seed = 0,
        *,
        traits: DriverTraits | None = None,
        first_run: float = 1.0,
    ) -> None:
        super().__init__(policy, world, seed, traits=traits, first_run=first_run, rise=True)
        self.terminations: dict[int, Termination] = {}
        self._least_height = least_height(policy)
        self._first_height = 0.0

    def stand_up(self, command: Floats) -> Iterator[None]:
        """Yields after each tick from the floor or the gantry, until the policy has started."""
        while not (self.guard.mode is Mode.RUN or self.terminations):
            try:
                self.tick(command)
            except Refusal as refusal:
                self.terminations[0] = Termination(REFUSED, str(refusal))
            self._note_fault()
            yield
        self._first_height = float(self.plant.height()[0])

    def advance(self, commands: Floats, *, ramped: bool = True) -> list[int]:
        """As `BatchRollout.tick`, for a batch of one."""
        self.tick(commands[0], ramped=ramped)
        self._note_fault()
        if self._least_height and self.guard.mode is Mode.RUN:
            height = float(self.plant.height()[0])
            if height < self._least_height * self._first_height:
                self.terminations[0] = Termination(COLLAPSE, sinking(self._first_height, height))
        return [] if self.halting else list(self.terminations)

    def finish(self, command: Floats) -> Iterator[None]:
        """Call `stop`, and yield after each tick until the robot is at rest, or has failed."""
        for _ in self.stop(command):
            self._note_fault()
            yield
            if self.terminations:
                return

    def _note_fault(self) -> None:
        noted = self.terminations.get(0)
        undecided = noted is None or noted.cause == Cause.CAMERA.value
        if undecided and (fault := self.guard.fault or self.guard.stopping_for):
            self.terminations[0] = Termination.in_simulation(fault, self.plant, 0, self.policy)
