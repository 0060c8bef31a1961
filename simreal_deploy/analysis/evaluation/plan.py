"""An evaluation's settings, checked before anything runs."""

import math

from simreal_deploy.analysis.evaluation.commands import Commands
from simreal_deploy.analysis.evaluation.job import Job
from simreal_deploy.analysis.rehearsal import rehearsal_notes
from simreal_deploy.analysis.robot_fit import hazards
from simreal_deploy.common.errors import InputError, located
from simreal_deploy.drivers.registry import require_signals
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.policy.policy import Policy
from simreal_deploy.policy.profile import profile_of
from simreal_deploy.robot.kinematics import body_id
from simreal_deploy.robot.traits import DriverTraits
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest
from simreal_deploy.rollout.switch import require_switchable, switch_window
from simreal_deploy.safety.limits import check_first_run
from simreal_deploy.sim.world import World

# Python's cost of a tick is shared by a job's episodes, and each of them takes memory.
JOB_SIZE = 100
SMALL_JOB = 8  # episodes; fewer are not worth a process


def traits_of(driver: str, policy: Policy) -> DriverTraits | None:
    """Refuses, as a run would, a policy that cannot run on that driver. It is never opened."""
    if driver == "mujoco":
        return None
    interface = RobotInterface.of(policy.robot, driver)
    with located(policy.bundle.path):
        require_signals(interface.driver, profile_of(policy), interface.signals)
        for finding in hazards(policy, interface.driver):
            if finding.level == "failure":
                raise InputError(finding.text)
    return interface.traits


class EvaluationPlan:
    def __init__(
        self,
        subject: PolicyUnderTest,
        world: World,
        *,
        command: str = "",
        duration: float = 10.0,
        episodes: int = 100,
        seed: int = 0,
        end_effector: str | None = None,
        driver: str = "mujoco",
        first_run: float = 1.0,
    ) -> None:
        if not 0 < duration < math.inf:
            raise InputError("must be a number of seconds above zero", field="duration")
        if episodes < 1:
            raise InputError("must be 1 or more", field="episodes")
        if seed < 0:
            raise InputError("must be 0 or more", field="seed")
        self.subject = subject
        self.world = world
        self.duration = duration
        self.episodes = episodes
        self.seed = seed
        self.end_effector = end_effector
        policy = subject.policy
        self.commands = Commands(policy, command)
        self.first_run = check_first_run(first_run)
        self.traits = traits_of(driver, policy)
        notes, self.heated, self.servo_period = subject.fit(world, self.traits)
        notes += rehearsal_notes(driver, self.traits, first_run)
        self.notes = notes + self.commands.notes
        """What is assumed."""
        if subject.incoming:
            require_switchable(policy, subject.incoming)
            traits_of(driver, subject.incoming)
            earliest, latest = switch_window(policy, duration)
            self.notes.append(f"the switch is asked for after {earliest:g} to {latest:g} s")
        elif policy.motion and policy.contract.motion and policy.contract.motion.at_end != "loop":
            self.duration = min(duration, policy.motion.ticks * policy.period)
            if self.duration < duration:
                self.notes.append(f"episodes end with the motion, after {self.duration:g} s")
        reaches = policy.contract.command.kind == "pose"
        if end_effector is not None:
            with located(field="--end-effector"):
                if not reaches:
                    raise InputError("is for a policy with a pose command; leave it out")
                body_id(subject.robot, end_effector)
        elif reaches:
            self.notes.append("the distance from the goal is not measured: give --end-effector")

    def job(self, episodes: range, world: World | None = None, give_up: int | None = None) -> Job:
        return Job(
            world=world or self.world,
            seed=self.seed,
            episodes=episodes,
            commands=self.commands.of(self.seed, episodes),
            duration=self.duration,
            end_effector=self.end_effector,
            traits=self.traits,
            first_run=self.first_run,
            give_up=give_up,
        )

    def jobs(self, workers: int) -> list[Job]:
        """All the episodes, in equal parts for so many workers."""
        workers = max(1, min(workers, self.episodes // SMALL_JOB))
        count = workers * math.ceil(self.episodes / (workers * JOB_SIZE))
        ends = [self.episodes * part // count for part in range(count + 1)]
        return [self.job(range(ends[part], ends[part + 1])) for part in range(count)]
