"""A driver with all that completes it: calibration, other sensors and perhaps an emulator."""

import contextlib
import math

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError
from simreal_deploy.drivers.config import DriverConfig
from simreal_deploy.drivers.driver import Driver, Simulator, Stage
from simreal_deploy.drivers.emulation.emulation import Emulation
from simreal_deploy.drivers.emulation.mishaps import parse_changes
from simreal_deploy.drivers.mujoco_driver import MujocoDriver
from simreal_deploy.drivers.registry import make_driver
from simreal_deploy.drivers.snapshot_ring import SnapshotWriter
from simreal_deploy.drivers.topic_sensors import TopicSensors
from simreal_deploy.estimation.estimator import estimator_for
from simreal_deploy.estimation.signal_source import SignalSource
from simreal_deploy.estimation.uncertainty import Uncertainty
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.robot.traits import DriverTraits
from simreal_deploy.robot.wiring import Wiring
from simreal_deploy.sim.world import World


class _EachRobot(SignalSource):
    """Applies a source for one robot to each of a batch, whenever that robot has a new state."""

    def __init__(self, sources: list[SignalSource], robot: Robot) -> None:
        self.signals = sources[0].signals
        self.assumptions = sources[0].assumptions
        self._sources = sources
        self._states = [RobotState.zeros(robot) for _ in sources]

    def update(self, state: RobotState, now: float) -> None:
        fresh = np.equal(state.time, now)
        for index, (source, member) in enumerate(zip(self._sources, self._states, strict=True)):
            if fresh[index]:
                member.data = state.data[index]
                source.update(member, now)
            state.data[index] = member.data


class RobotInterface:
    """Speaks the model's zeros and directions. Making one checks settings and starts nothing."""

    def __init__(
        self,
        config: DriverConfig,
        robot: Robot | None = None,
        driver: Driver | None = None,
        *,
        estimate: bool = True,
    ) -> None:
        """`robot` and `driver` are those of `config`, if they have been made already.

        Without `estimate`, the base's velocity and position are left as the driver gives them.
        """
        self.config = config
        self.robot = robot = robot or Robot.load(config.robot, config.model, config.max_tilt)
        world = "" if config.emulate else config.world
        self.driver = driver = driver or make_driver(
            config.driver, robot, world, config.seed, bundles=config.bundles
        )
        self.simulator = driver if isinstance(driver, Simulator) else None
        self.batch = self.simulator.batch if self.simulator else ()
        self.emulation: Emulation | None = None
        self._check_emulation()
        wiring = Wiring(robot)
        self._wiring = None if self.simulator or wiring.plain else wiring
        self.raw = RobotState.zeros(robot, self.batch)
        """The newest reading, with the motors' own zeros, directions and units."""
        self._sources: list[SignalSource] = []
        if robot.file.sensor_topics and not self.simulator:
            self._sources.append(TopicSensors(robot, emulated=config.emulate))
        self._measured = driver.signals.union(*(source.signals for source in self._sources))
        self._estimate = self._estimator() if estimate else None
        if self._estimate:
            self._sources.append(self._estimate)
        self.estimating = True
        """The servo process clears it while no policy reads the estimate."""
        self.signals = driver.signals.union(*(source.signals for source in self._sources))
        """Those that are measured or estimated."""
        self.assumptions = list(driver.assumptions)
        for source in self._sources:
            self.assumptions += source.assumptions
        self._opened = contextlib.ExitStack()
        self._snapshots: SnapshotWriter | None = None

    @classmethod
    def of(
        cls, robot: Robot, driver: str = "mujoco", world: str = "", bundles: tuple[str, ...] = ()
    ) -> "RobotInterface":
        files = str(robot.path), driver, str(robot.source.path)
        return cls(DriverConfig(*files, world=world, bundles=bundles), robot)

    def _estimator(self) -> SignalSource | None:
        made = [
            estimator_for(self.robot, self._measured, self.driver.period)
            for _ in range(math.prod(self.batch))
        ]
        if made[0] and self.batch:
            return _EachRobot([each for each in made if each], self.robot)
        return made[0]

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
    def traits(self) -> DriverTraits:
        return DriverTraits(self.driver.period, self.driver.position_only, self._measured)

    @property
    def estimate_is_optional(self) -> bool:
        """It takes the place of no other source, so it can be made from the states later."""
        return self._estimate is not None and not self._estimate.signals & self._measured

    @property
    def uncertainty(self) -> Uncertainty | None:
        """Of the estimate, while one is made."""
        return self._estimate.uncertainty if self._estimate and self.estimating else None

    @property
    def real(self) -> bool:
        return not (self.simulator or self.config.emulate)

    @property
    def stage(self) -> Stage | None:
        return self.simulator or self.emulation

    @property
    def topics(self) -> list[str]:
        """The ROS topics that it reads."""
        return [
            *self.driver.topics,
            *(topic for source in self._sources for topic in source.topics),
        ]

    @property
    def joint_state(self) -> RobotState:
        """The driver's newest reading."""
        state = self.raw.copy()
        if self._wiring:
            self._wiring.state_to_joints(state)
        return state

    @property
    def joint_pos(self) -> Floats:
        return self.joint_state.joint_pos

    def open(self, *, operator_played: bool = False) -> None:
        """Changes nothing on the robot. Call `close` even if it fails.

        With `operator_played`, an emulated robot counts as made ready by a person.
        """
        name = self.config.driver
        if self.config.emulate:
            self.emulation = Emulation(self.config)
            self._opened.callback(self.emulation.close)
            played = self.driver.operator_settings if operator_played else {}
            settings = {**self.emulation.settings, **played}
            self.driver = make_driver(name, self.robot, settings=settings)
        parts: list[SignalSource | Driver] = [*self._sources, self.driver]
        for part in parts:
            self._opened.callback(part.close)
            part.open()

    def share_snapshots(self) -> int | None:
        """The descriptor of a ring that has the simulation's snapshots from now on, if any."""
        if self.emulation:
            return self.emulation.share_snapshots()
        if isinstance(self.driver, MujocoDriver) and not self._snapshots:
            self._snapshots = SnapshotWriter(self.driver.plant)
        return self._snapshots.descriptor if self._snapshots else None

    def read(self, state: RobotState, now: float) -> bool:
        """Fill in the newest state, and its time. False if none has come since the last call."""
        if self._snapshots:
            self._snapshots.write(now)
        if not self.driver.read(self.raw):
            if self.emulation:
                self.emulation.check()
            return False
        state.data[...] = self.raw.data
        if self.simulator and self.batch:
            state.time = np.where(self.simulator.fresh, now, state.time)  # type: ignore[assignment]
        else:
            state.time = now
        if self.raw.inputs:
            state.inputs.update(self.raw.inputs)
        if self._wiring:
            self._wiring.state_to_joints(state)
        for source in self._sources:
            if self.estimating or source is not self._estimate:
                source.update(state, now)
        return True

    def for_motors(self, command: MotorCommand) -> MotorCommand:
        return self._wiring.command_to_motors(command) if self._wiring else command

    def write(self, command: MotorCommand) -> None:
        self.driver.write(self.for_motors(command))

    def close(self) -> None:
        self._opened.close()
