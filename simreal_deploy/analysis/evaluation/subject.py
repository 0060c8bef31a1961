"""What is evaluated: a bundle on a robot."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from simreal_deploy.analysis.finding import listed
from simreal_deploy.common.errors import InputError, located
from simreal_deploy.drivers.mujoco_driver import MujocoDriver
from simreal_deploy.drivers.registry import require_signals
from simreal_deploy.policy.policy import Policy
from simreal_deploy.robot.robot import Robot
from simreal_deploy.safety.profile import Profile
from simreal_deploy.sim.world import World


class Sources(NamedTuple):
    """Paths, or the names of what ships."""

    bundle: str | Path
    robot: str | Path
    plugins: Sequence[str | Path] = ()


class Subject:
    def __init__(self, sources: Sources) -> None:
        self.sources, self.robot = sources, Robot.load(sources.robot)
        self.policy = Policy.load(sources.bundle, self.robot, plugins=sources.plugins)
        self.profile = Profile.of(self.policy, simulated=True)
        self._policies = [self.policy]

    def policies(self, count: int) -> list[Policy]:
        """One for each of so many simulations. The next call gives the same ones again."""
        while len(self._policies) < count:
            self._policies.append(
                Policy(self.policy.bundle, self.robot, plugins=self.sources.plugins)
            )
        return self._policies[:count]

    def fit(self, world: World) -> list[str]:
        """Refuse what cannot be simulated in this world. Gives what has to be assumed."""
        driver = MujocoDriver(self.robot, {}, world)
        with located(self.policy.bundle.path):
            if lacking := [name for name in self.policy.inputs if name not in self.profile.sensors]:
                problem = f"the simulator does not supply {listed(lacking)}; add `simulate` to it"
                raise InputError(problem, field="inputs")
            require_signals(driver, self.profile)
        return self.robot.assumptions() + driver.assumptions
