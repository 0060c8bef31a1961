"""Keeps a real robot's modelled temperatures from one run to the next."""

import contextlib
import hashlib
import os
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, Field

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import one_line
from simreal_deploy.common.share import state_folder
from simreal_deploy.drivers.registry import entry_name
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.robot.thermal import COOLED
from simreal_deploy.safety.forecast import HOTTEST, Forecast

SAVE_PERIOD = 2.0  # s
CLOSE_TIMEOUT = 1.0  # s that the end of a run waits for the disk
MAX_BYTES = 1 << 16
BOOT_ID = Path("/proc/sys/kernel/random/boot_id")

Finite = Annotated[float, Field(allow_inf_nan=False)]


class Moment(BaseModel):
    wall: Finite
    """s since 1970."""
    boot: str
    """Names this boot of the computer; empty if that is not known."""
    uptime: Finite
    """s since the boot, suspensions included."""

    @classmethod
    def now(cls) -> "Moment":
        boot = ""
        with contextlib.suppress(OSError):
            boot = BOOT_ID.read_text().strip()
        return cls(wall=time.time(), boot=boot, uptime=time.clock_gettime(time.CLOCK_BOOTTIME))

    def since(self, earlier: "Moment") -> float:
        """s. Only across a boot is the wall clock used, and then the uptime has surely passed."""
        if not (self.boot and earlier.boot):
            return max(self.wall - earlier.wall, 0.0)
        if self.boot == earlier.boot:
            return max(self.uptime - earlier.uptime, 0.0)
        return max(self.wall - earlier.wall, self.uptime)


class HeatRecord(BaseModel):
    format: Literal[1]
    moment: Moment
    temperature: dict[str, Annotated[Finite, Field(ge=-273, le=2 * HOTTEST)]]
    """C, by joint."""
    held_torque: dict[str, Annotated[Finite, Field(ge=0, le=1e7)]]
    """N m that each motor goes on giving after the run."""


class HeatMemory:
    """A robot is known by its driver, address and joints, so copies of its file share the heat."""

    def __init__(self, interface: RobotInterface, tell: Callable[[str], object]) -> None:
        """`tell` may be called from another thread."""
        self._interface = interface
        self._robot = robot = interface.robot
        self._used = interface.real and bool(robot.thermal.stated.any())
        self._start = np.full(len(robot.joint_names), robot.thermal.ambient)
        self._tell = tell
        name = entry_name(interface.config.driver)
        key = hashlib.sha256(repr((interface.driver.address, robot.joint_names)).encode())
        self.path = state_folder() / f"heat/{name}-{key.hexdigest()[:16]}.json"
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._save_until_closed, daemon=True)

    def keep(self, forecast: Forecast) -> None:
        """Start the forecast from what was recalled, and save it now and then until `close`."""
        if self._used:
            self._forecast = forecast
            forecast.start_at(self._start)
            self._thread.start()

    def close(self) -> None:
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join(CLOSE_TIMEOUT)

    def recall(self) -> None:
        """Read the file, once the robot has been read and so shown which motors have sensors."""
        robot = self._robot
        model = robot.thermal
        unread = model.stated & ~(model.sensor & (self._interface.raw.joint_temperature != 0))
        if not (self._used and unread.any()):
            return
        try:
            start, elapsed = self._load()
            source = f"as modelled from the run that ended {elapsed:.0f} s ago"
        except (FileNotFoundError, NotADirectoryError):
            start = np.full(unread.shape, model.ambient)
            source = "as no earlier run of this robot is remembered"
        except (OSError, ValueError, KeyError):
            start = robot.max_temperature - COOLED
            source = (
                f"to be safe, as {self.path} is damaged or unreadable; "
                "if the motors are cold, delete it between runs"
            )
        self._start = np.where(unread, start, model.ambient)
        worst = int(np.argmax(np.where(unread, start - robot.max_temperature, -np.inf)))
        self._tell(
            f"assumed: of the motors without a temperature reading, {robot.joint_names[worst]} is "
            f"nearest its limit, at {start[worst]:.0f} C, {source}"
        )

    def _load(self) -> tuple[Floats, float]:
        """The temperatures now, and the s since they were saved."""
        robot = self._robot
        with self.path.open("rb") as file:
            record = HeatRecord.model_validate_json(file.read(MAX_BYTES))
        saved = np.array([record.temperature[name] for name in robot.joint_names])
        torque = np.array([record.held_torque[name] for name in robot.joint_names])
        elapsed = Moment.now().since(record.moment)
        cooled = robot.thermal.after(elapsed, saved, np.zeros_like(torque))
        # The power may have been off meanwhile, so a hold alone must not keep the robot waiting.
        ceiling = robot.max_temperature - COOLED
        held = cooled + robot.thermal.rise(elapsed, torque, ceiling)
        return np.maximum(cooled, np.minimum(held, ceiling)), elapsed

    def _save_until_closed(self) -> None:
        told = last = False
        while not last:
            last = self._closing.wait(SAVE_PERIOD)
            try:
                self._save(ahead=0.0 if last else SAVE_PERIOD)
            except (OSError, ValueError) as error:
                if not told:
                    problem = f"the motors' heat cannot be saved ({one_line(error)})"
                    self._tell(f"{problem}; let them cool between runs, or set XDG_STATE_HOME")
                told = True

    def _save(self, ahead: float) -> None:
        """With the heat of the next `ahead` s, in which the process may be killed."""
        robot = self._robot
        driver = self._interface.driver
        now = self._forecast.temperature
        load = self._forecast.load
        temperature = np.maximum(now, robot.thermal.after(ahead, now, load))
        held = load * (robot.safe_state == "hold" and not driver.times_out)
        if (lasting := driver.lasting_torque()) is not None:
            held = np.minimum(held, lasting)
        names = robot.joint_names
        record = HeatRecord(
            format=1,
            moment=Moment.now(),
            temperature=dict(zip(names, np.minimum(temperature, HOTTEST).tolist(), strict=True)),
            held_torque=dict(zip(names, held.tolist(), strict=True)),
        )
        self.path.parent.mkdir(parents=True, exist_ok=True)
        partial = self.path.with_suffix(".partial")
        with partial.open("w") as file:
            file.write(record.model_dump_json())
            file.flush()
            os.fsync(file.fileno())
        partial.replace(self.path)
