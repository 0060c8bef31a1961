"""One simulated robot with a policy running on it, for users' own experiments and tests."""

import contextlib
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import mujoco
import numpy as np

from simreal_deploy.analysis.evaluation.commands import as_text
from simreal_deploy.analysis.evaluation.evaluate import Evaluation, evaluate
from simreal_deploy.analysis.evaluation.plan import EvaluationPlan, traits_of
from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, SimrealError, unknown
from simreal_deploy.common.schema import parse
from simreal_deploy.common.share import user_path
from simreal_deploy.policy.policy import Policy
from simreal_deploy.policy.steering import Steering
from simreal_deploy.rendering.camera import View, reachable_poses
from simreal_deploy.rendering.renderer import Pixels, Renderer
from simreal_deploy.rendering.scenery import scenery
from simreal_deploy.robot.state import RobotState
from simreal_deploy.rollout.batch import BatchRollout
from simreal_deploy.rollout.episode import Episode
from simreal_deploy.rollout.meters import Meters
from simreal_deploy.rollout.multi_policy import MultiPolicyRollout
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources
from simreal_deploy.rollout.termination import Termination
from simreal_deploy.safety.limits import check_first_run
from simreal_deploy.sim.mirror import Mirror
from simreal_deploy.sim.world import World

if TYPE_CHECKING:
    from simreal_deploy.rendering.rollout_footage import RolloutFootage

Bundles = Sequence[str | Path] | Mapping[str, str | Path]
Command = Sequence[float] | Floats
WorldSource = str | Path | dict[str, Any]


class SimulatedRobot:
    """Stands in the policy's pose, behind the guard. Time passes only in `run` and `switch`.

    `world` is a path, a shipped name, or a dict of a world's keys. With the same `seed`, it is
    episode number `episode` of `simreal evaluate`, whose `driver` and `first_run` it takes too.
    `also` has the bundles that `switch` may go to: a list, or a dict that names them.
    """

    def __init__(
        self,
        bundle: str | Path,
        robot: str | Path,
        world: WorldSource | None = None,
        *,
        seed: int = 0,
        episode: int = 0,
        also: Bundles = (),
        model: str | Path = "",
        end_effector: str | None = None,
        plugins: Sequence[str | Path] = (),
        driver: str = "mujoco",
        first_run: float = 1.0,
    ) -> None:
        self._sources = Sources(bundle, robot, tuple(plugins), model)
        self._subject = PolicyUnderTest(self._sources)
        self.robot = self._subject.robot
        self._end_effector = end_effector
        self._driver = driver
        self._first_run = check_first_run(first_run)
        self._traits = traits_of(driver, self._subject.policy)
        self._standby = self._load_standby(also)
        self._film: RolloutFootage | None = None
        self._renderer: Renderer | None = None
        self.reset(seed=seed, episode=episode, world=world or {})

    def _load_standby(self, also: Bundles) -> dict[str, PolicyUnderTest]:
        if isinstance(also, str | Path):
            also = [also]
        named = also.items() if isinstance(also, Mapping) else [("", each) for each in also]
        standby = {}
        for given, bundle in named:
            policy = Policy.load(bundle, self.robot, plugins=self._sources.plugins)
            traits_of(self._driver, policy)
            subject = PolicyUnderTest(self._sources._replace(bundle=bundle), policy)
            name = given or subject.profile.name
            if name in standby or name == self._subject.profile.name:
                problem = f"two policies are called {name}; give a dict of other names and bundles"
                raise InputError(problem, field="also")
            standby[name] = subject
        return standby

    def reset(
        self,
        *,
        seed: int | None = None,
        episode: int | None = None,
        world: WorldSource | None = None,
    ) -> None:
        """Begin again at time 0, with the first policy. What is not given stays as it was."""
        if self._film is not None:
            raise SimrealError("a video shows one run; call reset before or after its block")
        seed = self._seed if seed is None else seed
        episode = self._episode if episode is None else episode
        if min(seed, episode) < 0:
            raise InputError("must be 0 or more", field="seed and episode")
        if world is not None:
            loaded = parse(World, world, "world") if isinstance(world, dict) else World.load(world)
            for subject in (self._subject, *self._standby.values()):
                subject.fit(loaded, self._traits)
            self._world = loaded
        self._seed: int = seed
        self._episode: int = episode
        self._rollout = self._new_rollout()
        self._began = self._rollout.time
        self._first_qpos = self._rollout.plant.batch.qpos[0].copy()
        self._steering = Steering(self.policy)
        self._stopped = False
        self._mirror: Mirror | None = None
        self._close_renderer()

    def _new_rollout(self) -> BatchRollout | MultiPolicyRollout:
        seed = (self._seed, self._episode)
        rehearsed: dict[str, Any] = {"traits": self._traits, "first_run": self._first_run}
        if not self._standby:
            return BatchRollout(self._subject, self._world, [seed], **rehearsed)
        standby = {name: each.policy for name, each in self._standby.items()}
        return MultiPolicyRollout(self._subject.policy, standby, self._world, seed, **rehearsed)

    def run(self, duration: float, command: Command | None = None) -> Episode:
        """Go on for so many s, or until a fault, and measure that stretch.

        The command holds until the next, and is kept within the bundle's ranges.
        """
        rollout = self._rollout
        if not 0 < duration < math.inf:
            raise InputError("must be a number of seconds above zero", field="duration")
        if command is not None:
            self._steering = Steering(self.policy, as_text(command))
        commands = _command_of(self._steering)[None]
        ticks = max(1, round(duration / rollout.plant.period))
        with self._stepping():
            meters = Meters(rollout, ticks, self._end_effector)
            for _ in range(ticks):
                self._tick(commands)
                meters.take()
                if self._stopped:
                    break
            return meters.episode(0, self._episode, commands[0])

    def switch(self, name: str, command: Command | None = None) -> None:
        """Go on until that policy has taken over, or a fault. The guard may refuse, as on a robot.

        Without a `command`, it keeps the one in force if it takes the same kind.
        """
        rollout = self._rollout
        if not isinstance(rollout, MultiPolicyRollout):
            raise InputError("there is only one policy; give the others as also=[...]")
        if name not in rollout.policies:
            raise InputError(unknown("policy", name, rollout.policies))
        incoming = rollout.policies[name]
        held = self._steering.command(0.0)
        if command is not None:
            steering = Steering(incoming, as_text(command))
        elif incoming.contract.command.names == self._steering.names:
            steering = self._steering
        else:
            steering = Steering(incoming)
        rollout.commands_for = {name: _command_of(steering)}
        with self._stepping():
            rollout.ask(name)
            while not (rollout.profile.name == name or rollout.refusal or self._stopped):
                self._tick(held[None])
        rollout.commands_for = {}
        if rollout.refusal:
            raise SimrealError(f"did not switch to {name}: {rollout.refusal}")
        if self.policy is incoming:
            self._steering = steering

    @contextlib.contextmanager
    def _stepping(self) -> Iterator[None]:
        if self._stopped:
            raise SimrealError(f"the robot has stopped ({self.fault}); call reset")
        self._take_edits()
        try:
            with np.errstate(all="ignore"):
                yield
        finally:
            if self._mirror:
                self._mirror.pull()

    def _take_edits(self) -> None:
        if self._mirror and self._mirror.push():
            self._close_renderer()

    def _tick(self, commands: Floats) -> None:
        rollout = self._rollout
        advance = rollout.tick if isinstance(rollout, BatchRollout) else rollout.advance
        self._stopped = bool(advance(commands))
        if self._film is not None:
            self._film.take(rollout)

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

    def frame(self, camera: str | None = None, **view: Any) -> Pixels:
        """(height, width, 3) RGB, from a camera that follows, or from one of the model's.

        `view` may have a `size`, an `azimuth` and an `elevation`.
        """
        wanted = View(**view)
        self._take_edits()
        if self._renderer is None or self._renderer.view != wanted:
            self._close_renderer()
            model = scenery(self.robot, self._rollout.plant).model
            poses = reachable_poses(self.robot, model, self._first_qpos)
            self._renderer = Renderer(self.robot, model, wanted, poses)
        return self._renderer.draw(self.data, camera=camera)

    def _close_renderer(self) -> None:
        if self._renderer:
            self._renderer.close()
        self._renderer = None

    @contextlib.contextmanager
    def video(self, path: str | Path, **view: Any) -> Iterator[None]:
        """Writes what runs in the block to a new MP4 file, also if an exception ends the block."""
        from simreal_deploy.rendering.rollout_footage import RolloutFootage
        from simreal_deploy.rendering.video_file import require_video

        if self._film is not None:
            raise SimrealError("a video is being made already; end its block first")
        wanted = View(**view)
        require_video(path := user_path(Path(path)), wanted)
        self._film = film = RolloutFootage()
        try:
            yield
            if not len(film):
                raise InputError("would be empty; call run in the block", file=path)
        except KeyboardInterrupt:
            film = RolloutFootage()
            raise
        finally:
            self._film = None
            if len(film):
                film.footage(str(self.fault or ""), self._began).write(path, wanted)

    @property
    def model(self) -> mujoco.MjModel:
        """With this episode's draw of the world. Edits act from the next `run` until `reset`."""
        return self._mirrored().model

    @property
    def data(self) -> mujoco.MjData:
        """After `mj_forward`. Edits of positions, velocities and applied forces act likewise."""
        return self._mirrored().data

    def _mirrored(self) -> Mirror:
        self._mirror = self._mirror or Mirror(self._rollout.plant.batch)
        return self._mirror

    @property
    def policy(self) -> Policy:
        """The one in control."""
        return self._rollout.policy

    @property
    def active(self) -> str:
        """The name of the policy in control."""
        return self._rollout.profile.name

    @property
    def mode(self) -> str:
        """The guard's."""
        return "fault" if self.fault else self._rollout.guard.mode.value

    @property
    def time(self) -> float:
        """s since the start."""
        return self._rollout.time - self._began

    @property
    def fault(self) -> Termination | None:
        return self._rollout.terminations.get(0)

    @property
    def state(self) -> RobotState:
        """What its sensors report, with the world's noise and delay."""
        state = RobotState.zeros(self.robot)
        state.data = self._rollout.state.data.reshape(-1)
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


def _command_of(steering: Steering) -> Floats:
    if not steering.has_goal:
        raise InputError("this policy needs a goal; give x, y, z, qw, qx, qy, qz", field="command")
    return steering.command(0.0)
