"""The runtime: a bundle, bound to a robot."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from simreal_deploy.common.arrays import Floats, Singles, cells
from simreal_deploy.common.errors import InputError, located, unknown
from simreal_deploy.policy.actions import Actions
from simreal_deploy.policy.bundle import Bundle
from simreal_deploy.policy.columns import UNBOUNDED
from simreal_deploy.policy.network import Network
from simreal_deploy.policy.observation import Observation
from simreal_deploy.policy.signals import Signals
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState


class Policy:
    """Does exactly what training did. Protecting the robot is the guard's job."""

    def __init__(self, bundle: Bundle, robot: Robot, provider: str = "cpu") -> None:
        self.bundle, self.contract, self.robot = bundle, bundle.contract, robot
        contract = self.contract
        self.period = 1.0 / contract.rate
        """s between ticks."""
        with located(bundle.path):
            rest, self.stand_command = self._rest_commands()
            with located(field="network"):
                network = Network(bundle.folder / contract.network.file, contract.network, provider)
            signals = Signals(contract, robot, len(contract.action_names))
            self._network = network
            self.observations = self._bind_observations(signals)
            """By the network's input, in the network's order."""
            with located(field="action"):
                self._actions = Actions(signals, rest)
            if network.action.size != signals.action_size:
                problem = (
                    f"drive {signals.action_size} joints, but the network gives "
                    f"{network.action.size} values; list one joint for each"
                )
                raise InputError(problem, field="action.groups")
        self.needs = frozenset(signals.needs)
        """The robot's signals that it reads."""
        self.inputs = signals.inputs
        """The size of each extra input that it reads."""
        ranges = [contract.command.ranges.get(name, UNBOUNDED) for name in contract.command.names]
        self.command_range: Floats = np.array(ranges).reshape(-1, 2).T.copy()
        """(2, columns): the lowest and highest commands of training."""
        self._state, self._sources = signals.state, signals.sources
        self._command, self._command_cells = signals.command, cells(signals.command)
        self._clamps = [(at, *pair) for at, pair in enumerate(ranges) if contract.command.clamp]
        self._updates = [source.update for source in signals.sources]
        self._writes = [
            (observation.write, network.inputs[name].reshape(-1))
            for name, observation in self.observations.items()
        ]
        self.reset()

    @classmethod
    def load(cls, bundle: str | Path, robot: Robot, *, provider: str = "cpu") -> "Policy":
        """From a bundle's folder or name. `provider` is onnxruntime's execution provider."""
        return cls(Bundle.load(bundle), robot, provider)

    @property
    def observation(self) -> Singles:
        """What the network was given at the last tick; several inputs, end to end."""
        return np.concatenate([values for _, values in self._writes])

    @property
    def action(self) -> Singles:
        """What the network gave at the last tick, before any clip."""
        return self._network.action.copy()

    def reset(self) -> None:
        """Make the next step tick 0."""
        self._network.reset()
        self._actions.reset()
        for source in self._sources:
            source.reset()
        for observation in self.observations.values():
            observation.reset()

    def step(self, state: RobotState, command: Sequence[float] | Floats = ()) -> MotorCommand:
        """Run one tick. The result is the caller's to keep."""
        if len(command) != len(self._command):
            names = self.contract.command.names
            problem = f"has {len(command)} values; this policy takes {len(names)}: {names}"
            raise InputError(problem, field="command")
        self._state[...] = state.data
        self._command[...] = command
        cell = self._command_cells
        for column, low, high in self._clamps:
            if cell[column] < low:
                cell[column] = low
            elif cell[column] > high:
                cell[column] = high
        for update in self._updates:
            update(state)
        for write, values in self._writes:
            write(values)
        network = self._network
        network.run()
        for before, after in network.carried:
            before[...] = after
        return self._actions.command(network.action)

    def _rest_commands(self) -> tuple[MotorCommand, MotorCommand]:
        """The default pose, with the policy's gains and with those for standing."""
        names = self.robot.joint_names
        rest, stand = MotorCommand.zeros(len(names)), MotorCommand.zeros(len(names))
        unnamed = dict(enumerate(names))
        for key in ("joints", "held_joints"):
            for place, joint in enumerate(getattr(self.contract, key)):
                with located(field=f"{key}[{place}].name"):
                    index = self.robot.index(joint.name)
                    if unnamed.pop(index, None) is None:
                        raise InputError(f"{names[index]!r} is listed twice; keep one")
                kp = joint.kp if joint.stand_kp is None else joint.stand_kp
                kd = joint.kd if joint.stand_kd is None else joint.stand_kd
                rest.data[:, index] = joint.default, 0.0, 0.0, joint.kp, joint.kd
                stand.data[:, index] = joint.default, 0.0, 0.0, kp, kd
        if unnamed:
            problem = (
                f"the robot also has {', '.join(unnamed.values())}; "
                "list each here with the `default`, `kp` and `kd` that hold it"
            )
            raise InputError(problem, field="held_joints")
        return rest, stand

    def _bind_observations(self, signals: Signals) -> dict[str, Observation]:
        specs, inputs = self.contract.observations, self._network.inputs
        open_inputs = [name for name in inputs if name not in self.contract.network.state]
        for name in specs:
            if name not in open_inputs:
                raise InputError(unknown("network input", name, open_inputs), field="observations")
        observations = {}
        for name in open_inputs:
            with located(field=f"observations.{name}"):
                if name not in specs:
                    remedy = "give its terms or, if it is recurrent, list it in `network.state`"
                    raise InputError(f"is an input of the network; {remedy}")
                observations[name] = observation = Observation(specs[name], signals)
                if observation.size != inputs[name].size:
                    raise InputError(
                        f"has {observation.size} values ({observation.sizes()}), but the network "
                        f"takes {inputs[name].size}; check the terms and their history"
                    )
        return observations
