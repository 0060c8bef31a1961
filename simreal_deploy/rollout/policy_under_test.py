"""What is evaluated: a bundle on a robot."""

from pathlib import Path
from typing import NamedTuple

from simreal_deploy.common.errors import InputError, listed, located
from simreal_deploy.drivers.mujoco_driver import MujocoDriver
from simreal_deploy.drivers.registry import require_signals
from simreal_deploy.policy.network import Network
from simreal_deploy.policy.policy import Policy
from simreal_deploy.policy.profile import profile_of
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.traits import DriverTraits
from simreal_deploy.rollout.rollout import simulated_interface
from simreal_deploy.sim.world import World


class Sources(NamedTuple):
    """Paths, or the names of what ships."""

    bundle: str | Path | None
    """None for a robot alone."""
    robot: str | Path
    plugins: tuple[str | Path, ...] = ()
    model: str | Path = ""
    """In place of the one that the robot file names."""
    max_tilt: float = 0.0
    """rad, in place of the robot file's; 0 leaves that."""
    switch_to: str | Path | None = None
    """A second bundle, which takes over in each episode."""

    @classmethod
    def of(cls, subject: "Robot | PolicyUnderTest") -> "Sources":
        if isinstance(subject, PolicyUnderTest):
            return subject.sources
        model = subject.source.path
        return cls(None, subject.path, model="" if model == subject.path else model)


class Compatibility(NamedTuple):
    notes: list[str]
    """What has to be assumed."""
    heated: bool
    """The motors have a temperature."""
    servo_period: float
    """s."""


def _draws_at_random(network: Network) -> bool:
    network.run()
    first = network.action.tobytes()
    network.run()
    return network.action.tobytes() != first


class PolicyUnderTest:
    def __init__(self, sources: Sources, loaded: Policy | None = None) -> None:
        """`loaded` is the policy of these sources, for a caller that has it already."""
        assert sources.bundle is not None
        self.sources = sources
        self.robot = (
            loaded.robot if loaded else Robot.load(sources.robot, sources.model, sources.max_tilt)
        )
        self.policy = loaded or Policy.load(sources.bundle, self.robot, plugins=sources.plugins)
        self.profile = profile_of(self.policy, simulated=True)
        self.incoming = None
        if sources.switch_to:
            self.incoming = Policy.load(sources.switch_to, self.robot, plugins=sources.plugins)
        self._policies: list[Policy] = []

    def policies(self, count: int) -> list[Policy]:
        """One for each of so many simulations. The next call gives the same ones again."""
        while len(self._policies) < count:
            self._policies.append(self.policy.sibling())
        return self._policies[:count]

    def fit(self, world: World, traits: DriverTraits | None = None) -> Compatibility:
        """Refuse what cannot be simulated in this world, or with a driver of these traits."""
        driver = MujocoDriver(self.robot, {}, world, like=traits)
        interface = simulated_interface(driver, self.policy)
        with located(self.policy.bundle.path):
            if lacking := [name for name in self.policy.inputs if name not in self.profile.sensors]:
                problem = f"the simulator does not supply {listed(lacking)}; add `simulate` to it"
                raise InputError(problem, field="inputs")
            require_signals(driver, self.profile, interface.signals)
        notes = self.robot.assumptions() + interface.assumptions
        if (
            "base_lin_vel" in self.policy.needs & driver.signals
            and not self.robot.file.odom.estimate
        ):
            notes.append(
                "the policy reads the true base velocity, which hardware only estimates; to try "
                "the estimate, set odom.estimate in the robot file"
            )
        if any(_draws_at_random(stage.network) for stage in self.policy.stages):
            notes.append("the network draws at random, so no seed makes the episodes repeat")
        return Compatibility(notes, driver.plant.motors.heated, driver.period)


def load_subject(sources: Sources) -> Robot | PolicyUnderTest:
    if sources.bundle is None:
        return Robot.load(sources.robot, sources.model)
    return PolicyUnderTest(sources)
