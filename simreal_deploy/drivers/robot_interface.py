"""A driver with all that completes it: calibration, other sensors and perhaps an emulator."""

import contextlib

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError
from simreal_deploy.drivers.config import Hookup
from simreal_deploy.drivers.driver import Driver, Simulator, Stage
from simreal_deploy.drivers.emulation.emulation import Emulation
from simreal_deploy.drivers.emulation.mishaps import parse_changes
from simreal_deploy.drivers.registry import make_driver
from simreal_deploy.drivers.topic_sensors import TopicSensors
from simreal_deploy.estimation.estimator import estimator_for
from simreal_deploy.estimation.signal_source import Sense
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.robot.wiring import Wiring
from simreal_deploy.sim.world import World


class Rig:
    """Speaks the model's zeros and directions. Making one checks settings and starts nothing."""

    def __init__(self, hookup: Hookup, robot: Robot | None = None) -> None:
        self.hookup = hookup
        self.robot = robot = robot or Robot.load(hookup.robot, hookup.model)
        world = "" if hookup.emulate else hookup.world
        self.driver = driver = make_driver(hookup.driver, robot, world, hookup.seed)
        self.simulator = driver if isinstance(driver, Simulator) else None
        self.emulation: Emulation | None = None
        self._check_emulation()
        self._wiring = None if self.simulator else Wiring(robot)
        self.raw = RobotState.zeros(robot)
        """The newest reading, with the motors' own zeros and directions."""
        self._senses = _senses(driver, emulated=hookup.emulate)
        self.signals = driver.signals.union(*(sense.signals for sense in self._senses))
        self.assumptions = driver.assumptions + [a for s in self._senses for a in s.assumptions]
        self._opened = contextlib.ExitStack()

    @classmethod
    def of(cls, robot: Robot, driver: str = "mujoco", world: str = "") -> "Rig":
        return cls(Hookup(str(robot.path), driver, str(robot.source.path), world=world), robot)

    def _check_emulation(self) -> None:
        hookup = self.hookup
        if hookup.emulate and not self.driver.emulator:
            problem = f"the {hookup.driver} driver has no emulator; name the robot's with --driver"
            raise InputError(problem, field="emulate")
        if hookup.mishaps and not hookup.emulate:
            raise InputError("is for an emulator; add --emulate", field="mishap")
        if hookup.emulate:
            World.load(hookup.world)
            parse_changes(hookup.mishaps, self.robot.joint_names)

    @property
    def real(self) -> bool:
        return not (self.simulator or self.hookup.emulate)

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
        name = self.hookup.driver
        if self.hookup.emulate:
            self.emulation = Emulation(self.hookup)
            self._opened.callback(self.emulation.close)
            self.driver = make_driver(name, self.robot, settings=self.emulation.settings)
        parts: list[Sense | Driver] = [*self._senses, self.driver]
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


def _senses(driver: Driver, *, emulated: bool) -> list[Sense]:
    robot, simulated = driver.robot, isinstance(driver, Simulator)
    senses: list[Sense] = []
    if robot.file.sensor_topics and not simulated:
        senses.append(TopicSensors(robot, emulated=emulated))
    signals = driver.signals.union(*(sense.signals for sense in senses))
    if estimator := estimator_for(robot, signals, driver.period):
        senses.append(estimator)
    return senses
