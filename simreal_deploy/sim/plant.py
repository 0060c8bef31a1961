"""The simulated robot: MuJoCo, with motors that act as firmware does."""

import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.common.errors import DriverError, one_line
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.sim.scene import build_scene

TRUTH_SIZE = 13
_VELOCITY_STAGE = int(mujoco.mjtStage.mjSTAGE_VEL)


class Plant:
    """`count` copies of a robot. With one, states and commands need no batch axis."""

    def __init__(self, robot: Robot, count: int = 1, threads: int = 1) -> None:
        self.robot = robot
        self.model, self.assumptions = build_scene(robot)
        model, joints = self.model, len(robot.joint_names)
        self.batch = batch = Batch(model, count, threads, persistent=True)
        self.timestep = float(model.opt.timestep)
        self._qpos, self._qvel = batch.bind("qpos"), batch.bind("qvel")
        self._ctrl = batch.bind("ctrl")[:, -joints:]
        self._bias = batch.expand("actuator_biasprm")[:, -joints:]
        sensors = batch.bind("sensordata")
        self._measured = sensors[:, :-TRUTH_SIZE]
        self.truth: Floats = sensors[:, -TRUTH_SIZE:]
        """(count, 13) the root's position and quaternion, and its velocities in its own frame."""
        self._joint_qpos = model.jnt_qposadr[robot.joint_ids]
        if robot.floating:
            free = model.body_jntadr[robot.root_body]
            self._base = slice(model.jnt_qposadr[free], model.jnt_qposadr[free] + 7)
            self._base_vel = slice(model.jnt_dofadr[free], model.jnt_dofadr[free] + 6)
        self.place(self._resting_pose())

    def _resting_pose(self) -> Floats:
        model = self.model
        keys = [model.key(index).name for index in range(model.nkey)]
        qpos = model.key_qpos[keys.index("home") if "home" in keys else 0] if keys else model.qpos0
        return np.asarray(np.clip(qpos[self._joint_qpos], *self.robot.joint_range.T))

    def place(self, pose: Floats) -> None:
        """Begin afresh: at rest in this pose, upright, and just touching the ground."""
        self.batch.reset()
        self._qpos[:, self._joint_qpos] = pose
        if self.robot.floating:
            self._qpos[:, self._base] = self.standing_base(pose, self.model.qpos0[self._base][:2])
        self.batch.forward()

    def apply(self, command: MotorCommand) -> None:
        """From now on, each physics step runs the PD law on this command."""
        target_pos, target_vel, torque, kp, kd = command.data
        self._ctrl[...] = kp * target_pos + kd * target_vel + torque
        self._bias[..., 1], self._bias[..., 2] = -kp, -kd

    def step(self, steps: int = 1) -> None:
        try:
            self.batch.step(nstep=steps, stage=_VELOCITY_STAGE)
        except SimulationError as error:
            raise DriverError(f"MuJoCo failed: {one_line(error)}") from None

    def diverged(self) -> Flags:
        """(count,) where the simulation has blown up, which MuJoCo only warns of."""
        return np.asarray(~(np.abs(self._qvel).max(axis=1) < mujoco.mjMAXVAL))

    def read(self, state: RobotState) -> None:
        """Positions and speeds are current; torque and acceleration are the last step's."""
        state.data[..., : self._measured.shape[1]] = self._measured

    def standing_base(self, pose: Floats, place: Floats) -> Floats:
        """The upright base pose, above (x, y), at which this joint pose just clears the ground."""
        model, data = self.model, mujoco.MjData(self.model)
        base = data.qpos[self._base]
        data.qpos[self._joint_qpos], base[:2] = pose, place
        own = model.body_rootid[model.geom_bodyid] == self.robot.root_body

        def touches(height: float) -> bool:
            base[2] = height
            mujoco.mj_kinematics(model, data)
            mujoco.mj_collision(model, data)
            pairs = own[data.contact.geom[data.contact.dist < 0]]
            return bool((pairs[:, 0] != pairs[:, 1]).any())

        # Come down in steps before bisecting: far below thin ground, nothing touches either.
        start, stride = float(base[2]), 0.1
        heights = np.arange(start + 2.0, start - 2.0, -stride)
        low = next((float(height) for height in heights if touches(height)), None)
        if low is None:
            base[2] = start
            return np.array(base)
        high = low + stride
        for _ in range(10):
            middle = (low + high) / 2
            low, high = (middle, high) if touches(middle) else (low, middle)
        base[2] = high
        return np.array(base)

    def hold(self, base: Floats, *, jump: bool = False) -> None:
        """Weld the base to this pose; with `jump`, put it there first."""
        self.batch.bind("mocap_pos")[:, -1] = base[:3]
        self.batch.bind("mocap_quat")[:, -1] = base[3:]
        self.batch.bind("eq_active")[:, -1] = 1
        if jump:
            self._qpos[:, self._base], self._qvel[:, self._base_vel] = base, 0.0
            self.batch.forward()

    def release(self) -> None:
        self.batch.bind("eq_active")[:, -1] = 0
