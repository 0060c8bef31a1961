"""The simulated robot: MuJoCo, with motors that act as firmware does."""

import copy
from collections.abc import Iterable

import mujoco
import numpy as np
from mujoco.batch import Batch, SimulationError

from simreal_deploy.common.arrays import Flags, Floats, Indices, every
from simreal_deploy.common.errors import DriverError, one_line
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.couplings import Couplings
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import rotate
from simreal_deploy.robot.state import RobotState
from simreal_deploy.sim.channel import Channel
from simreal_deploy.sim.direct_sensors import DirectSensors
from simreal_deploy.sim.draw import Draw, Seed
from simreal_deploy.sim.ground import Ground
from simreal_deploy.sim.mechanics import add_payloads, apply_mechanics
from simreal_deploy.sim.motors import Motors
from simreal_deploy.sim.objects import place_objects, weigh_objects
from simreal_deploy.sim.obstacles import OBSTACLES, BlockShapes, Obstacles
from simreal_deploy.sim.pushes import Pushes
from simreal_deploy.sim.readings import Readings
from simreal_deploy.sim.scene import build_scene, fixed_accelerometer
from simreal_deploy.sim.stability import Chatter
from simreal_deploy.sim.terrain import shape_terrain
from simreal_deploy.sim.world import World

TRUTH_SIZE = 13
BLEW_UP = "the simulation blew up; shorten the model's time step or lower kp"
_BAD_ACCELERATION = int(mujoco.mjtWarning.mjWARN_BADQACC)
_NO_STAGE = int(mujoco.mjtStage.mjSTAGE_NONE)
_VELOCITY_STAGE = int(mujoco.mjtStage.mjSTAGE_VEL)


class Plant:
    """`count` copies of a robot in a world. With one, states and commands need no batch axis.

    After `begin`, call `read` and `tick` in turn.
    """

    def __init__(
        self,
        robot: Robot,
        count: int = 1,
        threads: int = 1,
        world: World | None = None,
        *,
        gainless: bool = False,
        servo_period: float | None = None,
        sensors_only: bool = False,
    ) -> None:
        """`gainless` promises that no command will have a kp or kd.

        `servo_period` takes the place of the robot file's. `sensors_only` promises that nothing
        reads a derived pose or velocity from `batch`, which makes a step much cheaper.
        """
        self.robot = robot
        self.draw = Draw(world or World(), robot, count)
        self.model, self.assumptions = build_scene(robot, self.draw, gainless=gainless)
        model = self.model
        draw = self.draw
        direct = sensors_only and DirectSensors.fit(robot, model)
        self._stage = _NO_STAGE if direct else _VELOCITY_STAGE
        self.batch = batch = Batch(model, count, threads, persistent=not direct)
        self.timestep = float(model.opt.timestep)
        self.steps, self.period = self.tick_of(robot, servo_period)
        """s of a tick: the whole number of physics steps that is nearest to the servo period."""
        self.running: Indices | None = None
        """If set, the only simulations that move."""
        self._qpos, self._qvel = batch.bind("qpos"), batch.bind("qvel")
        self._direct = DirectSensors(robot, batch) if direct else None
        sensors = self._direct.values if self._direct else batch.bind("sensordata")
        self._measured = sensors[:, :-TRUTH_SIZE]
        self.truth: Floats = sensors[:, -TRUTH_SIZE:]
        """(count, 13) the root's position and quaternion, and its velocities in its own frame."""
        self.exact = RobotState.zeros(robot, (count,))
        """What perfect sensors would report."""
        self.motors = Motors(robot, batch, draw, self.exact, self.period)
        self._readings = Readings(draw, self.exact)
        self._age = np.zeros(count)
        self._commands = Channel("command", draw, self.period, count, 5 * len(robot.joint_names))
        self._states = Channel("state", draw, self.period, count, self.exact.data.shape[1])
        self._uneven = robot.floating and draw.states("ground_slope", "ground_roughness")
        pushed = robot.floating and draw.states("push_speed")
        self._pushes = Pushes(robot, batch, draw, self.period) if pushed else None
        self._raised = bool(robot.trunk_point.any())
        self._loads_later = draw.states("payload_time")
        self._joint_qpos = np.array([model.joint(name).qposadr[0] for name in robot.joint_names])
        self._joint_dofs = np.array([model.joint(name).dofadr[0] for name in robot.joint_names])
        self._couplings = Couplings(model, [model.joint(name).id for name in robot.joint_names])
        self.chatter = Chatter(robot, count, self.timestep)
        self._probe = mujoco.MjData(model)
        self._fixed_acc = fixed_accelerometer(model, self._probe)
        if robot.floating:
            free = model.body_jntadr[robot.root_body]
            self._base = slice(model.jnt_qposadr[free], model.jnt_qposadr[free] + 7)
            self._base_vel = slice(model.jnt_dofadr[free], model.jnt_dofadr[free] + 6)
        self._obstacles = None
        self._probe_model = model
        if robot.floating and draw.states(*OBSTACLES):
            self._obstacles = Obstacles(batch, draw, model.qpos0[self._base][:2])
            self._probe_model = copy.copy(model)
        self._block_shapes = BlockShapes(self._probe_model)
        self._ground = Ground(robot, model, draw, self._obstacles)
        self.place(self.resting_pose())
        self.assumptions += self.motors.assumptions

    @staticmethod
    def tick_of(robot: Robot, servo_period: float | None = None) -> tuple[int, float]:
        """Physics steps and seconds of a tick."""
        timestep = float(robot.source.model.opt.timestep)
        rate = 1.0 / servo_period if servo_period else robot.file.servo_rate
        steps = max(1, round(1.0 / (rate * timestep)))
        return steps, steps * timestep

    def resting_pose(self) -> Floats:
        return self.robot.resting_pose()

    def place(self, pose: Floats) -> None:
        """`begin`, with each simulation's number as its seed."""
        self.begin(pose, range(self.batch.nsim))

    def begin(
        self,
        pose: Floats,
        seeds: Iterable[Seed],
        ids: Indices | None = None,
        *,
        speeds: Floats | None = None,
        base: Floats | None = None,
    ) -> None:
        """Draw the world for these simulations, or all, and stand them at rest in this pose.

        `pose` is (joints,), or one row for each. A floating robot just touches the ground,
        unless `base` gives each one's qpos and qvel, (13,). `speeds` are the joints'.
        """
        ids = np.arange(self.batch.nsim) if ids is None else np.asarray(ids)
        seeds = list(seeds)
        self.draw.redraw(ids, seeds)
        apply_mechanics(self.robot, self.batch, self.draw, ids)
        objects = self.draw.world.objects
        weigh_objects(self.batch, objects, ids, seeds)
        self.batch.reset(ids, stage=_NO_STAGE)
        place_objects(self.robot, self.batch, objects, ids, seeds)
        if self._uneven:
            shape_terrain(self.batch, self.draw, ids, seeds)
        if self._obstacles:
            self._obstacles.place(ids, seeds)
        self._qpos[np.ix_(ids, self._joint_qpos)] = pose
        if self._couplings.followers:
            qpos = self._qpos[ids]
            self._couplings.follow(qpos)
            self._qpos[ids] = qpos
        if speeds is not None:
            self._qvel[np.ix_(ids, self._joint_dofs)] = speeds
        if base is not None:
            self._qpos[ids, self._base] = base[:, :7]
            self._qvel[ids, self._base_vel] = base[:, 7:]
        elif self.robot.floating:
            place = self.model.qpos0[self._base][:2]
            alike = pose.ndim == 1 and not (self._uneven or self._obstacles)
            self._qpos[ids, self._base] = [
                self.standing_base(self._qpos[index, self._joint_qpos], place, index)
                for index in (ids[:1] if alike else ids)
            ]
        self.motors.reset(ids)
        self.chatter.reset(ids)
        self._age[ids] = 0.0
        self._commands.reset(ids, seeds, np.zeros(1))
        self._readings.reset(ids, seeds)
        if self._pushes:
            self._pushes.reset(ids, seeds)
        self.batch.forward(ids)
        self._states.reset(ids, seeds, self._sense()[ids])

    def tick(self, command: MotorCommand) -> None:
        """Send a command, and let one servo period pass."""
        commands = self._commands
        count = self.batch.nsim
        if not commands.ideal:
            commands.send(command.data.swapaxes(0, -2).reshape(-1, commands.held.shape[1]))
            command = MotorCommand(commands.held.reshape(count, 5, -1).swapaxes(0, 1))
        self.apply(command)
        if self._pushes:
            self._pushes.tick()
        self.step(self.steps)

    def apply(self, command: MotorCommand) -> None:
        """Give the motors a command at once, with none of the world's delay or loss."""
        self.motors.apply(command)

    def step(self, steps: int = 1) -> None:
        part = self.steps // self.motors.delta.parts if self.motors.delta else steps
        try:
            for done in range(0, steps, part):
                if done:
                    self._measure()
                    self.motors.correct()
                self._integrate(min(part, steps - done))
        except SimulationError as error:
            raise DriverError(f"MuJoCo failed: {one_line(error)}") from None
        before = self._age
        self._age = self._age + steps * self.timestep
        if self._loads_later:
            due = self.draw["payload_time"]
            if len(ids := np.flatnonzero((before < due) & (due <= self._age))):
                add_payloads(self.batch, self.draw, ids)
        self._states.send(self._sense(steps * self.timestep))

    def _integrate(self, steps: int) -> None:
        while steps and self.chatter.probing(steps):
            self.batch.step(self.running, nstep=1, stage=self._stage)
            self.chatter.take(self._qvel[:, self._joint_dofs])
            steps -= 1
        if steps:
            self.batch.step(self.running, nstep=steps, stage=self._stage)

    def _measure(self) -> None:
        if self._direct:
            self._direct.renew()
        self.exact.data[:, : self._measured.shape[1]] = self._measured

    def _sense(self, elapsed: float = 0.0) -> Floats:
        self._measure()
        if self._fixed_acc is not None:
            self.exact.base_lin_acc = self._fixed_acc
        if elapsed:
            self.motors.account(elapsed)
        return self._readings.measure(self.motors.believed_torque(), self._age)

    def height(self) -> Floats:
        """(count,) m of the robot's `trunk_point` above the `Ground`."""
        place = self.truth.T[:3]
        if self._raised:
            place = place + rotate(self.truth.T[3:7], self.robot.trunk_point)
        return np.asarray(place[2] - self._ground.level(place.T))

    def diverged(self) -> Flags:
        """(count,) where the simulation has blown up, which MuJoCo only warns of."""
        warned = self.batch.warning[:, _BAD_ACCELERATION, 1] > 0
        tame = np.abs(self._qvel) < mujoco.mjMAXVAL
        return np.asarray(warned if every(tame) else warned | ~tame.all(axis=1))

    def read(self, state: RobotState) -> Flags:
        """Fill in the newest report that has come, and tell where it came at the last tick.

        Its positions and speeds are of that tick's end; torque and acceleration of its last step.
        """
        state.data = self._states.held
        return self._states.fresh

    def standing_base(self, pose: Floats, place: Floats, index: int = 0) -> Floats:
        """The upright base pose, above (x, y), at which this joint pose just clears the ground."""
        model = self._probe_model
        data = self._probe
        self._block_shapes.take(self.batch, index)
        data.qpos[:] = model.qpos0
        data.mocap_pos[:] = self.batch.mocap_pos[index]
        data.mocap_quat[:] = self.batch.mocap_quat[index]
        base = data.qpos[self._base]
        data.qpos[self._joint_qpos] = pose
        base[:2] = place
        own = model.body_rootid[model.geom_bodyid] == self.robot.root_body

        def touches(height: float) -> bool:
            base[2] = height
            mujoco.mj_kinematics(model, data)
            mujoco.mj_collision(model, data)
            pairs = own[data.contact.geom[data.contact.dist < 0]]
            return bool((pairs[:, 0] != pairs[:, 1]).any())

        # Come down in steps before bisecting: far below thin ground, nothing touches either.
        rise = np.tan(self.draw["ground_slope"][index]) * place[0] * self._uneven
        if self._obstacles:
            rise += self._obstacles.tops(np.reshape(place, (1, 1, 2)), np.array([index])).item()
        start = float(base[2] + rise)
        stride = 0.1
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
        """Weld the base to this pose, or to a row for each; with `jump`, put it there first."""
        self.batch.bind("mocap_pos")[:, -1] = base[..., :3]
        self.batch.bind("mocap_quat")[:, -1] = base[..., 3:]
        self.batch.bind("eq_active")[:, -1] = 1
        if jump:
            self._qpos[:, self._base] = base
            self._qvel[:, self._base_vel] = 0.0
            self.refresh()

    def refresh(self) -> None:
        """Make the readings current, after the batch's state has been written to."""
        self.batch.forward()
        self._states.reset(np.arange(self.batch.nsim), None, self._sense())

    def release(self) -> None:
        self.batch.bind("eq_active")[:, -1] = 0
