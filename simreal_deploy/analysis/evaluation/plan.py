"""An evaluation's settings, checked before anything runs."""

import math
from dataclasses import replace

from simreal_deploy.analysis.evaluation.commands import STRETCH, Commands
from simreal_deploy.analysis.evaluation.job import Job
from simreal_deploy.analysis.rehearsal import rehearsal_notes
from simreal_deploy.analysis.robot_fit import hazards
from simreal_deploy.common.errors import InputError, located
from simreal_deploy.drivers.registry import require_signals
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.estimation.estimator import ESTIMATED, estimator_for
from simreal_deploy.policy.policy import Policy
from simreal_deploy.policy.profile import profile_of
from simreal_deploy.robot.kinematics import body_id
from simreal_deploy.robot.state import SIGNALS
from simreal_deploy.robot.traits import DriverTraits
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest
from simreal_deploy.rollout.schedule import Schedule
from simreal_deploy.rollout.switch import require_switchable, switch_window
from simreal_deploy.safety.limits import check_first_run
from simreal_deploy.sim.plant import Plant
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


def estimating(policy: Policy) -> DriverTraits | None:
    """The simulator's traits without the base's velocity, if hardware would estimate it."""
    robot = policy.robot
    if ESTIMATED.isdisjoint(policy.needs) or robot.file.odom.topic:
        return None
    _, period = Plant.tick_of(robot)
    signals = frozenset(SIGNALS) - ESTIMATED
    return DriverTraits(period, signals=signals) if estimator_for(robot, signals, period) else None


class EvaluationPlan:
    """Without a `command`, commands change, and an episode is a whole run unless `settled`."""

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
        settled: bool = False,
        ramped: bool = True,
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
        self.ramped = ramped
        self.changing = not (command.strip() or subject.incoming)
        self.whole = self.changing and not settled
        hardware = traits_of(driver, policy)
        self.traits = hardware or (None if command.strip() else estimating(policy))
        notes, self.heated, self.servo_period = subject.fit(world, self.traits)
        notes += rehearsal_notes(driver, hardware, first_run) + self._describe_episodes()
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
        goal = policy.contract.goal
        if end_effector is not None:
            with located(field="--end-effector"):
                if not (reaches or goal):
                    raise InputError("is for a policy with a pose command or a goal; leave it out")
                body_id(subject.robot, end_effector)
        elif reaches and not (goal or policy.contract.command.object):
            self.notes.append("the distance from the goal is not measured: give --end-effector")

    def _describe_episodes(self) -> list[str]:
        if not self.changing:
            return []
        policy = self.subject.policy
        events = []
        if self.commands.names:
            events.append(f"gets a new command about every {STRETCH:g} s")
        if policy.contract.command.kind == "twist":
            events.append("halts from full speed")
        if self.whole:
            events = ["stands up", *events, "is stopped at the end"]
        return [f"in each episode the robot {', '.join(events)}"] if events else []

    def job(self, episodes: range, world: World | None = None, give_up: int | None = None) -> Job:
        if self.changing:
            schedules = [self.commands.changing(self.seed, at, self.duration) for at in episodes]
        else:
            schedules = list(map(Schedule.held, self.commands.of(self.seed, episodes)))
        return Job(
            world=world or self.world,
            seed=self.seed,
            episodes=episodes,
            schedules=schedules,
            duration=self.duration,
            whole=self.whole,
            ramped=self.ramped,
            end_effector=self.end_effector,
            traits=self.traits,
            first_run=self.first_run,
            give_up=give_up,
        )

    def jobs(
        self,
        workers: int,
        episodes: range | None = None,
        world: World | None = None,
        *,
        whole: bool = True,
    ) -> list[Job]:
        """These episodes, or the plan's, in equal parts for so many workers.

        Without `whole`, they start settled and have no final stop, which lets them run in batches.
        """
        episodes = episodes or range(self.episodes)
        total = len(episodes)
        workers = max(1, min(workers, total // SMALL_JOB))
        count = workers * math.ceil(total / (workers * JOB_SIZE))
        ends = [total * part // count for part in range(count + 1)]
        jobs = [self.job(episodes[ends[part] : ends[part + 1]], world) for part in range(count)]
        return [replace(job, whole=job.whole and whole) for job in jobs]
