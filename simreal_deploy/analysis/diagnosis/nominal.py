"""The nominal robot, against which a log is compared: the model with what the user knows."""

import copy
import functools

import mujoco
import numpy as np

from simreal_deploy.analysis.diagnosis.anomalies import CannotCheck
from simreal_deploy.analysis.log_joints import for_joints
from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sim.deterministic import centred
from simreal_deploy.sim.draw import Draw
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.world import World

DEFAULT_PERIOD = 0.02  # s between a policy's ticks, where the log does not say
_BODY_FIELDS = ("body_mass", "body_inertia", "body_ipos", "body_iquat")
_JOINT_KEYS = {"armature": "dof_armature", "damping": "dof_damping", "friction": "dof_frictionloss"}


class NominalRobot:
    """A robot in a world whose distributions are taken at their centres."""

    def __init__(self, robot: Robot | None, world: World | None, period: float | None) -> None:
        self._robot = robot
        self.period = period or DEFAULT_PERIOD
        self.fixed = robot is not None and not robot.floating
        self._world = world = centred(world or World())
        self.notes = [
            f"the world's {name} is not used, so its effect may be found"
            for name in world.networks()
        ]
        self._draw = Draw(self._world, robot, 1) if robot else None
        if self._draw:
            self._draw.redraw(np.zeros(1, np.intp), [0])

    @property
    def robot(self) -> Robot:
        if self._robot is None:
            raise CannotCheck("it takes the robot's model; give --robot")
        return self._robot

    def value(self, key: str, otherwise: float = 0.0) -> Floats:
        """The value of a world's key, such as `imu.drift`. Joints are in the robot's order."""
        values = self._draw[key][0] if self._draw else np.nan
        return np.asarray(np.nan_to_num(values, nan=otherwise))

    def joint_values(self, key: str, names: list[str], otherwise: float = 0.0) -> Floats:
        """A key under `joints`, for a log's joints, of which the robot may lack some."""
        if self._robot is None:
            return np.full(len(names), otherwise)
        return for_joints(self._robot, self.value(f"joints.{key}", otherwise), names, otherwise)

    @functools.cached_property
    def model(self) -> mujoco.MjModel:
        """The model with the world's bodies and joints.

        A floating base's model has no gravity, as the accelerometer's reading includes it.
        """
        robot = self.robot
        model = copy.copy(robot.source.model)
        dofs = model.jnt_dofadr[robot.joint_ids]
        if robot.file.damping_is_motor_kd:
            model.dof_damping[dofs] = 0.0
        if self._world.bodies:
            world = World(bodies=self._world.bodies)
            batch = Plant(robot, world=world).batch
            for field in _BODY_FIELDS:
                getattr(model, field)[:] = batch.expand(field)[0, : model.nbody]
            model.body_sameframe[:] = 0
        for key, field in _JOINT_KEYS.items():
            stated = self.value(f"joints.{key}", -1.0)
            getattr(model, field)[dofs[stated >= 0]] = stated[stated >= 0]
        if robot.floating or model.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_GRAVITY):
            model.opt.gravity[:] = 0.0
        return model
