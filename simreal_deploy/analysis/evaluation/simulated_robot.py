"""One simulated robot with a policy running on it, for users' own tests."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from simreal_deploy.analysis.evaluation.commands import as_text
from simreal_deploy.analysis.evaluation.evaluate import Evaluation, evaluate
from simreal_deploy.analysis.evaluation.plan import EvaluationPlan, traits_of
from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, SimrealError
from simreal_deploy.common.schema import parse
from simreal_deploy.policy.steering import Steering
from simreal_deploy.robot.state import RobotState
from simreal_deploy.rollout.batch import BatchRollout
from simreal_deploy.rollout.episode import Episode
from simreal_deploy.rollout.meters import Meters
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources
from simreal_deploy.rollout.termination import Termination
from simreal_deploy.safety.limits import check_first_run
from simreal_deploy.sim.world import World


class SimulatedRobot:
    """Stands in the policy's pose, behind the guard. Time passes only in `run`.

    `world` is a path, a shipped name, or a dict of a world's keys. With the same `seed`, it is
    episode number `episode` of `simreal evaluate`, whose `driver` and `first_run` it takes too.
    """

    def __init__(
        self,
        bundle: str | Path,
        robot: str | Path,
        world: str | Path | dict[str, Any] | None = None,
        *,
        seed: int = 0,
        episode: int = 0,
        end_effector: str | None = None,
        plugins: Sequence[str | Path] = (),
        driver: str = "mujoco",
        first_run: float = 1.0,
    ) -> None:
        if min(seed, episode) < 0:
            raise InputError("must be 0 or more", field="seed and episode")
        self._sources = Sources(bundle, robot, tuple(plugins))
        self._world = parse(World, world, "world") if isinstance(world, dict) else World.load(world)
        self._seed = seed
        self._episode = episode
        self._end_effector = end_effector
        subject = PolicyUnderTest(self._sources)
        self._driver = driver
        self._first_run = check_first_run(first_run)
        traits = traits_of(driver, subject.policy)
        subject.fit(self._world, traits)
        self._rollout = BatchRollout(
            subject, self._world, [(seed, episode)], traits=traits, first_run=first_run
        )
        self.robot = subject.robot
        self.policy = self._rollout.policy
        self._steering = Steering(self.policy)
        self._stopped = False

    def run(self, duration: float, command: Sequence[float] | Floats | None = None) -> Episode:
        """Go on for so many s, or until a fault, and measure that stretch.

        The command holds until the next, and is kept within the bundle's ranges.
        """
        rollout = self._rollout
        if not 0 < duration < math.inf:
            raise InputError("must be a number of seconds above zero", field="duration")
        if self._stopped:
            raise SimrealError(f"the robot has stopped ({self.fault}); make a new one")
        if command is not None:
            self._steering = Steering(self.policy, as_text(command))
        if not self._steering.has_goal:
            raise InputError(
                "this policy needs a goal; give x, y, z, qw, qx, qy, qz", field="command"
            )
        commands = self._steering.command(0.0)[None]
        ticks = max(1, round(duration / rollout.plant.period))
        meters = Meters(rollout, ticks, self._end_effector)
        with np.errstate(all="ignore"):
            for _ in range(ticks):
                self._stopped = bool(rollout.tick(commands))
                meters.take()
                if self._stopped:
                    break
            return meters.episode(0, self._episode, commands[0])

    def evaluate(
        self,
        episodes: int = 20,
        duration: float = 5.0,
        command: Sequence[float] | Floats = (),
        *,
        settled: bool = False,
    ) -> Evaluation:
        """Many fresh episodes in the same world. This robot stays as it is."""
        plan = EvaluationPlan(
            PolicyUnderTest(self._sources),
            self._world,
            command=as_text(command),
            duration=duration,
            episodes=episodes,
            seed=self._seed,
            end_effector=self._end_effector,
            driver=self._driver,
            first_run=self._first_run,
            settled=settled,
        )
        return evaluate(plan)

    @property
    def time(self) -> float:
        """s since the start."""
        return self._rollout.time

    @property
    def fault(self) -> Termination | None:
        return self._rollout.terminations.get(0)

    @property
    def state(self) -> RobotState:
        """What its sensors report, with the world's noise and delay."""
        state = RobotState.zeros(self.robot)
        state.data = self._rollout.state.data[0]
        state.time = self.time
        return state

    @property
    def position(self) -> Floats:
        """(3,) m, where its root body truly is in the world."""
        return np.array(self._rollout.plant.truth[0, :3])

    @property
    def orientation(self) -> Floats:
        """(4,) w x y z, likewise."""
        return np.array(self._rollout.plant.truth[0, 3:7])
