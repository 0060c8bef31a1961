"""A hardware driver from another package, with MuJoCo behind it, that logs what it is sent."""

import os
import time
from pathlib import Path

import numpy as np

from simreal_deploy import Driver, MotorCommand
from simreal_deploy.sim.plant import Plant
from support import needs, robots


class Bench(Driver):
    """While the file `crash` exists beside its log, it raises as a bug would."""

    def open(self):
        self._plant = Plant(self.robot)
        self._path = Path(self.settings["log"])
        while self._path.with_name("unplugged").exists():
            self._path.with_name("waiting").touch()
            time.sleep(0.1)
        self._log = self._path.open("ab", buffering=0)

    def read(self, state):
        if self._path.with_name("crash").exists():
            raise RuntimeError("a bug in the driver")
        self._plant.read(state)
        return True

    def write(self, command):
        self._log.write(command.data.tobytes())
        self._plant.apply(command)
        self._plant.step(round(self.period / self._plant.timestep))


def install(folder):
    """Register the driver, and give the environment in which a process finds it."""
    info = folder / "bench-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: bench\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[simreal_deploy.drivers]\nbench = support.bench:Bench")
    paths = [str(folder), str(needs.ROOT / "test"), os.environ.get("PYTHONPATH", "")]
    return {"PYTHONPATH": os.pathsep.join(filter(None, paths))}


def write_arm(folder, **settings):
    return robots.write_robot(
        folder,
        robots.ARM,
        servo_rate=250,
        joints={".*": {"max_torque": 5, "max_speed": 20}},
        drivers={"bench": {"log": str(folder / "commands")}},
        guard={"stand_time": 0.2, "stop_time": 0.1, "state_timeout": 1.0},
        **settings,
    )


def last_command(robot):
    rows = np.fromfile(robot.path.with_name("commands"))
    size = 5 * len(robot.joint_names)
    return MotorCommand(rows[: rows.size // size * size].reshape(-1, 5, size // 5)[-1])
