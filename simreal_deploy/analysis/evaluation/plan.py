"""An evaluation's settings, checked before anything runs."""

import math

from simreal_deploy.analysis.evaluation.commands import Commands
from simreal_deploy.analysis.evaluation.job import Job
from simreal_deploy.common.errors import InputError, located
from simreal_deploy.robot.kinematics import body_id
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest
from simreal_deploy.sim.world import World

# Python's cost of a tick is shared by a job's episodes, and each of them takes memory.
JOB_SIZE = 100
SMALL_JOB = 8  # episodes; fewer are not worth a process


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
        notes, self.heated, self.servo_period = subject.fit(world)
        self.notes = notes + self.commands.notes
        """What is assumed."""
        if policy.motion and policy.contract.motion and policy.contract.motion.at_end != "loop":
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
            give_up=give_up,
        )

    def jobs(self, workers: int) -> list[Job]:
        """All the episodes, in like shares for so many workers."""
        workers = max(1, min(workers, self.episodes // SMALL_JOB))
        count = workers * math.ceil(self.episodes / (workers * JOB_SIZE))
        ends = [self.episodes * part // count for part in range(count + 1)]
        return [self.job(range(ends[part], ends[part + 1])) for part in range(count)]
