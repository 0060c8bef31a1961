"""What is evaluated: a bundle on a robot."""

from pathlib import Path
from typing import NamedTuple

from simreal_deploy.common.errors import InputError, listed, located
from simreal_deploy.drivers.mujoco_driver import MujocoDriver
from simreal_deploy.drivers.registry import require_signals
from simreal_deploy.policy.policy import Policy
from simreal_deploy.policy.profile import profile_of
from simreal_deploy.robot.kinematics import body_id
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.traits import DriverTraits
from simreal_deploy.rollout.cameras import PolicyCameras
from simreal_deploy.rollout.rollout import simulated_interface
from simreal_deploy.rollout.termination import unfit_base
from simreal_deploy.sim.objects import object_body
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
        self._kept: Policy | None = None

    def policy_for(self, count: int) -> Policy:
        """For so many simulations, with a batch axis if over one. The next call may reuse it."""
        batch = (count,) if count > 1 else ()
        if self._kept is None or self._kept.batch != batch:
            self._kept = self.policy.sibling(batch)
        return self._kept

    def fit(self, world: World, traits: DriverTraits | None = None) -> Compatibility:
        """Refuse what cannot be simulated in this world, or with a driver of these traits."""
        if problem := unfit_base(self.policy):
            raise InputError(problem, file=self.robot.path, field="base")
        world = world.with_objects(self.policy.contract.objects)
        driver = MujocoDriver(self.robot, {}, world, like=traits)
        interface = simulated_interface(driver, self.policy)
        with located(self.policy.bundle.path):
            if lacking := [name for name in self.policy.inputs if name not in self.profile.sensors]:
                problem = f"the simulator does not supply {listed(lacking)}; add `simulate` to it"
                raise InputError(problem, field="inputs")
            if carried := self.policy.contract.command.object:
                with located(field="command.object"):
                    object_body(self.robot, driver.plant.model, carried)
            require_signals(driver, self.profile, interface.signals)
            if goal := self.policy.contract.goal:
                with located(field="goal"):
                    body_id(self.robot, goal.body)
                    object_body(self.robot, driver.plant.model, goal.object)
        for policy in filter(None, (self.policy, self.incoming)):
            PolicyCameras(driver.plant, policy)
        notes = self.robot.assumptions() + interface.assumptions
        if (
            "base_lin_vel" in self.policy.needs & driver.signals
            and not self.robot.file.odom.estimate
        ):
            notes.append(
                "the policy reads the true base velocity, which hardware only estimates; to try "
                "the estimate, set odom.estimate in the robot file"
            )
        if any(stage.network.draws_at_random for stage in self.policy.stages):
            notes.append("the network draws at random, so no seed makes the episodes repeat")
        return Compatibility(notes, driver.plant.motors.heated, driver.period)


def load_subject(sources: Sources) -> Robot | PolicyUnderTest:
    if sources.bundle is None:
        return Robot.load(sources.robot, sources.model)
    return PolicyUnderTest(sources)
