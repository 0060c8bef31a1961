"""A driver with all that completes it: calibration, other sensors and perhaps an emulator."""

import contextlib

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError
from simreal_deploy.drivers.config import DriverConfig
from simreal_deploy.drivers.driver import Driver, Simulator, Stage
from simreal_deploy.drivers.emulation.emulation import Emulation
from simreal_deploy.drivers.emulation.mishaps import parse_changes
from simreal_deploy.drivers.registry import make_driver
from simreal_deploy.drivers.topic_sensors import TopicSensors
from simreal_deploy.estimation.estimator import estimator_for
from simreal_deploy.estimation.signal_source import SignalSource
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.robot.wiring import Wiring
from simreal_deploy.sim.world import World


class RobotInterface:
    """Speaks the model's zeros and directions. Making one checks settings and starts nothing."""

    def __init__(self, config: DriverConfig, robot: Robot | None = None) -> None:
        self.config = config
        self.robot = robot = robot or Robot.load(config.robot, config.model)
        world = "" if config.emulate else config.world
        self.driver = driver = make_driver(config.driver, robot, world, config.seed)
        self.simulator = driver if isinstance(driver, Simulator) else None
        self.emulation: Emulation | None = None
        self._check_emulation()
        self._wiring = None if self.simulator else Wiring(robot)
        self.raw = RobotState.zeros(robot)
        """The newest reading, with the motors' own zeros and directions."""
        self._senses = _senses(driver, emulated=config.emulate)
        self.signals = driver.signals.union(*(sense.signals for sense in self._senses))
        self.assumptions = driver.assumptions + [a for s in self._senses for a in s.assumptions]
        self._opened = contextlib.ExitStack()

    @classmethod
    def of(cls, robot: Robot, driver: str = "mujoco", world: str = "") -> "RobotInterface":
        return cls(
            DriverConfig(str(robot.path), driver, str(robot.source.path), world=world), robot
        )

    def _check_emulation(self) -> None:
        config = self.config
        if config.emulate and not self.driver.emulator:
            problem = f"the {config.driver} driver has no emulator; name the robot's with --driver"
            raise InputError(problem, field="emulate")
        if config.mishaps and not config.emulate:
            raise InputError("is for an emulator; add --emulate", field="mishap")
        if config.emulate:
            World.load(config.world)
            parse_changes(config.mishaps, self.robot.joint_names)

    @property
    def real(self) -> bool:
        return not (self.simulator or self.config.emulate)

    @property
    def stage(self) -> Stage | None:
        return self.simulator or self.emulation

    @property
    def topics(self) -> list[str]:
        """The ROS topics that it reads."""
        return [*self.driver.topics, *(topic for sense in self._senses for topic in sense.topics)]

    @property
    def joint_pos(self) -> Floats:
        """Of the newest reading."""
        state = self.raw.copy()
        if self._wiring:
            self._wiring.state_to_joints(state)
        return state.joint_pos

    def open(self) -> None:
        """Changes nothing on the robot. Call `close` even if it fails."""
        name = self.config.driver
        if self.config.emulate:
            self.emulation = Emulation(self.config)
            self._opened.callback(self.emulation.close)
            self.driver = make_driver(name, self.robot, settings=self.emulation.settings)
        parts: list[SignalSource | Driver] = [*self._senses, self.driver]
        for part in parts:
            self._opened.callback(part.close)
            part.open()

    def read(self, state: RobotState, now: float) -> bool:
        if self.emulation:
            self.emulation.check()
        if not self.driver.read(self.raw):
            return False
        state.data = self.raw.data
        state.inputs.update(self.raw.inputs)
        if self._wiring:
            self._wiring.state_to_joints(state)
        for sense in self._senses:
            sense.update(state, now)
        return True

    def for_motors(self, command: MotorCommand) -> MotorCommand:
        return self._wiring.command_to_motors(command) if self._wiring else command

    def write(self, command: MotorCommand) -> None:
        self.driver.write(self.for_motors(command))

    def close(self) -> None:
        self._opened.close()


def _senses(driver: Driver, *, emulated: bool) -> list[SignalSource]:
    robot = driver.robot
    simulated = isinstance(driver, Simulator)
    senses: list[SignalSource] = []
    if robot.file.sensor_topics and not simulated:
        senses.append(TopicSensors(robot, emulated=emulated))
    signals = driver.signals.union(*(sense.signals for sense in senses))
    if estimator := estimator_for(robot, signals, driver.period):
        senses.append(estimator)
    return senses
