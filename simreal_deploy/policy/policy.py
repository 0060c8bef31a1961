"""The runtime: a bundle, bound to a robot."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from simreal_deploy.common.arrays import Floats, Singles, cells
from simreal_deploy.common.errors import InputError, located
from simreal_deploy.policy.actions import Actions
from simreal_deploy.policy.binding import (
    bind_encoders,
    bind_image_inputs,
    bind_images,
    bind_motion,
    bind_observations,
    check_sizes,
    open_networks,
    rest_commands,
)
from simreal_deploy.policy.bundle import Bundle
from simreal_deploy.policy.chunks import Chunks
from simreal_deploy.policy.columns import UNBOUNDED
from simreal_deploy.policy.contract import Contract
from simreal_deploy.policy.graph import Graphs
from simreal_deploy.policy.images.frames import Frames
from simreal_deploy.policy.reference_file import check_reference
from simreal_deploy.policy.residual import Residual
from simreal_deploy.policy.signals import Signals, Source
from simreal_deploy.policy.stage import Stage
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState


def _clamp(value: float, low: float, high: float) -> float:
    return low if value < low else high if value > high else value


class Policy:
    """Does exactly what training did. Protecting the robot is the guard's job."""

    def __init__(
        self,
        bundle: Bundle,
        robot: Robot,
        provider: str | Graphs = "cpu",
        plugins: Sequence[str | Path] = (),
        batch: tuple[int, ...] = (),
    ) -> None:
        """With a `batch`, states, commands and results have that leading axis."""
        self.bundle = bundle
        self.contract = bundle.contract
        self.robot = robot
        graphs = Graphs(provider) if isinstance(provider, str) else provider
        contract = self.contract
        self._options = (graphs, plugins)
        self.period = 1.0 / contract.rate
        """s between ticks."""
        with located(bundle.path):
            rest, self.stand_command = rest_commands(contract, robot)
            signals = Signals(contract.conventions, robot, plugins, batch)
            signals.networks = open_networks(bundle, graphs, batch)
            self.network = network = signals.networks["policy"]
            self.motion = signals.motion = bind_motion(bundle, network, signals)
            bind_images(contract, signals)
            encoders = bind_encoders(contract, signals)
            images = bind_image_inputs(network, contract, signals)
            observations = bind_observations(network, contract, signals)
            chunk = contract.action.chunk
            shape = (signals.action_size, *batch)
            self.chunks = Chunks(chunk, network, shape, images) if chunk else None
            source = self.chunks or network
            with located(field="residual"):
                spec = contract.residual
                self.residual = (
                    Residual(spec, bundle, signals, graphs, source.action) if spec else None
                )
            with located(field="action"):
                self._actions = Actions(contract.action, signals, rest)
            check_sizes(contract, network, signals)
        base = Stage(network, observations, images, buffers=source.inputs)
        if self.chunks:
            self.chunks.neutral[...] = signals.for_all(self._actions.neutral)
            base.infer = [self.chunks.step]
        elif network.only_runs:
            base.infer[-1] = network.run
        after = [self.residual] if self.residual else []
        self.stages = [base, *encoders, *after]
        """In the order of `bundle.references`, and of `observation`."""
        self._running_order = [*encoders, base, *after]
        self._calls = [call for each in self._running_order for call in each.observe + each.infer]
        for path, stage in zip(bundle.references, self.stages, strict=True):
            if bundle.saved and not batch and path.exists():
                check_reference(bundle, path, stage)
        self._action = self.residual.total if self.residual else source.action
        self.observations = {
            stage.prefix + name: observation
            for stage in self.stages
            for name, observation in stage.observations.items()
        }
        """By the network's input, in the network's order; then the encoders' and the residual's."""
        self.network_inputs = {
            stage.prefix + name: values
            for stage in self.stages
            for name, values in stage.inputs.items()
        }
        """Each observation of the last tick. The next tick overwrites them."""
        self.needs = frozenset(signals.needs)
        """The robot's signals that it reads."""
        self.has_custom_terms = signals.has_custom_terms
        """Those are given the whole state, and may read more than they declare."""
        self.inputs = signals.inputs
        """The size of each extra input that it reads."""
        self.images = signals.images
        """The frames of each camera, by the image's name."""
        ranges = [contract.command.ranges.get(name, UNBOUNDED) for name in contract.command.names]
        self.command_range: Floats = np.array(ranges).reshape(-1, 2).T.copy()
        """(2, columns): the lowest and highest commands of training."""
        self.batch = batch
        self.alive = signals.alive
        """The robots of a batch that still count. Users' own terms are not called for others."""
        self._state = signals.state.T
        self._sources: list[Frames | Source] = [*self.images.values(), *signals.sources]
        self._command = signals.command.T
        self._clamp = signals.for_each(_clamp)
        self._command_size = len(signals.command)
        self._command_cells = cells(signals.command)
        self._clamps = [(at, *pair) for at, pair in enumerate(ranges) if contract.command.clamp]
        self._updates = [source.update for source in self._sources]
        self.reset()

    @classmethod
    def load(
        cls,
        bundle: str | Path,
        robot: Robot,
        *,
        provider: str = "cpu",
        plugins: Sequence[str | Path] = (),
    ) -> "Policy":
        """Load a bundle by its folder or name.

        `provider` is onnxruntime's execution provider. `plugins` are Python files, which are run
        for the terms that they define.
        """
        return cls(Bundle.load(bundle), robot, provider, plugins)

    @property
    def observation(self) -> Singles:
        """What the network was given at the last tick; several inputs, end to end.

        Inputs that are images are not part of it.
        """
        nothing = np.zeros((0, *self.batch), np.float32)
        return np.concatenate([nothing, *self.network_inputs.values()]).T

    @property
    def action(self) -> Singles:
        """What the network gave at the last tick, with any residual, before any clip."""
        return self._action.T.copy()

    @property
    def motion_time(self) -> float | None:
        """s until its motion ends, if it has one that does."""
        spec = self.contract.motion
        if self.motion is None or spec is None or spec.at_end == "loop":
            return None
        return self.motion.ticks * self.period

    def blank_inputs(self) -> dict[str, Floats]:
        """`RobotState.inputs` for where any will do: zeros, and a plain frame for each camera."""
        frames = {name: each.camera.plain_frame() for name, each in self.images.items()}
        return {name: np.zeros(size) for name, size in self.inputs.items()} | frames

    def blank_state(self) -> RobotState:
        """Level and at rest, with `blank_inputs`."""
        state = RobotState.zeros(self.robot)
        state.inputs = self.blank_inputs()
        return state

    def use_simulated_time(self) -> None:
        """Make a background inference last the bundle's `delay`, so that runs repeat."""
        if self.chunks:
            self.chunks.delay = self.chunks.spec.delay

    def reset(self) -> None:
        """Make the next step tick 0."""
        if self.chunks:
            self.chunks.reset()
        for stage in self.stages:
            stage.reset()
        self._actions.reset()
        for source in self._sources:
            source.reset()

    def step(self, state: RobotState, command: Sequence[float] | Floats = ()) -> MotorCommand:
        """Run one tick. The result is the caller's to keep."""
        self._sense(state, command)
        for call in self._calls:
            call()
        return self._actions.command(self._action)

    def follow(
        self, state: RobotState, command: Floats, observation: Floats, action: Floats
    ) -> tuple[Singles, Singles, MotorCommand]:
        """Run a teacher-forced tick: each stage gets its logged input, and returns its output."""
        self._sense(state, command)
        ends = np.cumsum([values.size for values in self.network_inputs.values()], dtype=int)
        logged = dict(zip(self.network_inputs, np.split(observation, ends)[:-1], strict=True))
        own = {}
        for stage in self._running_order:
            for call in stage.observe:
                call()
            for name, values in stage.inputs.items():
                own[stage.prefix + name] = values.copy()
                values[:] = logged[stage.prefix + name]
            for call in stage.infer:
                call()
        observed = np.concatenate(
            [self.observation[:0], *map(own.__getitem__, self.network_inputs)]
        )
        return observed, self.action, self._actions.command(action.astype(np.float32))

    def variant(self, contract: Contract) -> "Policy":
        """The same files and robot, under other conventions."""
        if contract is self.contract:
            return self
        return Policy(replace(self.bundle, contract=contract), self.robot, *self._options)

    def sibling(self, batch: tuple[int, ...] = ()) -> "Policy":
        """A copy with its own state and the same weights, which may run in another thread.

        With a `batch`, such as (100,), it steps so many robots at once. Each gets, to the last bit,
        what it would get alone.
        """
        return Policy(self.bundle, self.robot, *self._options, batch)

    def _sense(self, state: RobotState, command: Sequence[float] | Floats) -> None:
        count = np.shape(command)[-1] if self.batch else len(command)
        if count != self._command_size:
            names = self.contract.command.names
            problem = f"has {count} values; this policy takes {len(names)}: {names}"
            raise InputError(problem, field="command")
        self._state[...] = state.data
        self._command[...] = command
        cell = self._command_cells
        for column, low, high in self._clamps:
            cell[column] = self._clamp(cell[column], low, high)
        for update in self._updates:
            update(state)
