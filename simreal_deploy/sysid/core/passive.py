"""Hinges and slides without a motor, such as a planar robot's root. A log may have their state."""

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.recording.reading.log import Log
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sim.plant import Plant

PASSIVE = {"passive_pos": "joint_pos", "passive_vel": "joint_vel"}
"""Signals of segments and replays, (..., passive joints), and the log's column for each."""
_ONE_AXIS = (int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE))


def passive_joints(robot: Robot) -> list[str]:
    model = robot.source.model
    names = (model.joint(at).name for at in np.flatnonzero(np.isin(model.jnt_type, _ONE_AXIS)))
    return [name for name in names if name and name not in robot.joint_names]


def split_passive(log: Log, robot: Robot) -> tuple[Log, dict[str, Floats]]:
    """The log without its passive joints, and their signals: NaN for a joint that it lacks."""
    names = passive_joints(robot)
    others = [name for name in log.joint_names if name not in names]
    if len(others) in (0, len(log.joint_names)):
        return log, {}
    found = {signal: np.full((len(log), len(names)), np.nan) for signal in PASSIVE}
    for signal, column in PASSIVE.items():
        for at, name in enumerate(names):
            if column in log.columns and name in log.joint_names:
                found[signal][:, at] = log.columns[column][:, log.joint_names.index(name)]
    return log.of_joints(others), found


class PassiveState:
    """Reads and writes the passive joints in each simulation of a plant."""

    def __init__(self, plant: Plant) -> None:
        joints = [plant.model.joint(name) for name in passive_joints(plant.robot)]
        self._plant = plant
        self._places: dict[str, tuple[Floats, Indices]] = {
            "passive_pos": (plant.batch.bind("qpos"), np.array([j.qposadr[0] for j in joints])),
            "passive_vel": (plant.batch.bind("qvel"), np.array([j.dofadr[0] for j in joints])),
        }

    def read(self, signal: str) -> Floats:
        values, places = self._places[signal]
        return values[:, places]

    def write(self, state: dict[str, Floats]) -> None:
        """Each signal is (simulations, passive joints). A NaN leaves that value as it is."""
        for signal, (values, places) in self._places.items():
            values[:, places] = np.where(
                np.isfinite(state[signal]), state[signal], values[:, places]
            )
        self._plant.refresh()
