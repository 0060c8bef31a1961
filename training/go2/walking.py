"""The task: many Go2s on the product's own plant, each following commands that change."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Flags, Floats, Indices
from simreal_deploy.robot import rotations
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.sim.delta import DeltaMotors
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.world import World
from training.go2 import conventions as go2
from training.go2 import rewards, trot
from training.go2.conventions import Mirror

TIMESTEP = 0.005  # s
SERVO_RATE = 100.0  # Hz; delays come in whole periods, and a period costs half a physics step
EPISODE = 600  # ticks
COHORTS = 25  # of robots that begin together, which is cheaper than one by one
COMMAND_TICKS = 150  # for which a command lasts, on average
FULL_STICK = 0.25  # the chance that an axis is at an end of its range
STOPS = 0.2  # the chance that a command is to stand
STEADY = 0.9  # of each range, for commands that are held
FALL = -15.0  # the reward for one
MAX_TILT = 0.8  # rad
MIN_HEIGHT = 0.17  # m
SMOOTHING = 0.15  # of the mean twist, a tick

PRIVILEGED = Mirror.joined(
    [
        *(go2.VECTOR, go2.SPIN, go2.VECTOR, go2.TWIST, go2.TWIST, go2.CLOCK),
        *[go2.EACH_JOINT] * 4,
        *[Mirror.of_legs(1)] * 2,
        Mirror.of(1, 1, 1, 1, 1, 1),
    ]
)


class Outcome(NamedTuple):
    reward: Floats
    fell: Flags
    ended: Flags
    """By a fall or by the clock. These robots have begun again."""
    figures: dict[str, float]


class Walking:
    """`observation` is what the policy gets, and `privileged` what the critic gets."""

    def __init__(self, world: World, count: int, threads: int, seed: int) -> None:
        self.robot = robot = Robot.load("go2")
        feet = [f"{leg}_foot" for leg in go2.LEGS]
        robot.source.spec.option.timestep = robot.source.model.opt.timestep = TIMESTEP
        robot.file = robot.file.model_copy(update={"servo_rate": SERVO_RATE})
        for geom in robot.source.spec.geoms:  # an episode ends before anything else would touch
            geom.contype = int(geom.name in feet)
        self.plant = plant = Plant(robot, count, threads, world=world)
        self._feet = [plant.model.geom(name).id for name in feet]
        self._radius = plant.model.geom(feet[0]).size[0]
        self._geom_pos = plant.batch.bind("geom_xpos")
        self._random = np.random.default_rng(seed)
        self._observer = go2.Observer(count)
        self._motors = MotorCommand.zeros(count, len(go2.JOINTS))
        self._motors.kp, self._motors.kd = go2.KP, go2.KD
        self.state = RobotState.zeros(robot, (count,))
        self.command = np.zeros((count, 3))
        self._held: Floats | None = None
        self._mean_twist = np.zeros((count, 3))
        self._actions = np.zeros((3, count, len(go2.JOINTS)))
        self._ticks = np.zeros(count, int)
        self._last_feet = np.zeros((count, 4, 3))
        self._begin(np.arange(count))
        self._length = (1 + np.arange(count) % COHORTS) * (EPISODE // COHORTS)
        self._observe(self._motion())

    def step(self, action: Floats) -> Outcome:
        action = np.clip(action, -go2.ACTION_CLIP, go2.ACTION_CLIP)
        self._actions[:-1] = self._actions[1:]
        self._actions[-1] = action
        self._motors.target_pos = go2.POSE + go2.ACTION_SCALE * action
        self._last_feet = self._geom_pos[:, self._feet]
        for _ in range(round(1 / (go2.RATE * self.plant.period))):
            self.plant.tick(self._motors)
        self._ticks += 1

        motion = self._motion()
        self._mean_twist += SMOOTHING * (motion.twist - self._mean_twist)
        tracked = rewards.tracking(motion.twist, self._mean_twist, self.command)
        costs = self._costs(motion)
        upright = (-motion.gravity[:, 2] > np.cos(MAX_TILT)) & (motion.height[:, 0] > MIN_HEIGHT)
        fell = ~upright | self.plant.diverged()
        reward = np.where(fell, FALL, rewards.reward(tracked, sum(costs.values())))
        error = np.abs(self._mean_twist - self.command).T
        figures = {"reward": reward, "falls": fell * EPISODE}
        figures |= dict(zip(go2.RANGES, error, strict=True)) | costs
        if isinstance(delta := self.plant.motors.delta, DeltaMotors):
            figures["faded"] = 1.0 - delta.share

        ended = fell | (self._ticks >= self._length)
        self._draw_commands(np.flatnonzero(self._random.random(len(fell)) < 1 / COMMAND_TICKS))
        if ended.any():
            self._begin(np.flatnonzero(ended))
            self._length[ended] = EPISODE
            motion = self._motion()
        self._observe(motion)
        return Outcome(reward, fell, ended, {k: float(v.mean()) for k, v in figures.items()})

    @contextlib.contextmanager
    def steady_commands(self) -> Iterator[None]:
        """Meanwhile, each robot keeps one command, along one axis and short of full speed."""
        count = len(self.command)
        low, high = np.transpose(list(go2.RANGES.values()))
        axes = np.eye(3)[np.arange(count) % 3]
        self._held = STEADY * self._random.uniform(low, high, (count, 3)) * axes
        self.command[:] = self._held
        try:
            yield
        finally:
            self._held = None

    def expert_action(self) -> Floats:
        """(count, 12) the actions of the open-loop trot, which the actor imitates at first."""
        return trot.open_loop(self.command, go2.phase(self._ticks), self._observer.trotting)

    def _costs(self, motion: rewards.Motion) -> dict[str, Floats]:
        phase = go2.phase(self._ticks)
        trotting = self._observer.trotting
        costs = rewards.costs(self.robot, motion, self.command, phase, trotting, self._actions)
        return rewards.eased(costs, self._mean_twist, self.command)

    def _begin(self, ids: Indices) -> None:
        pose = go2.POSE + self._random.uniform(-0.1, 0.1, (len(ids), len(go2.POSE)))
        self.plant.begin(pose, self._random.integers(2**62, size=len(ids)).tolist(), ids)
        self._ticks[ids] = 0
        self._actions[:, ids] = 0.0
        self._mean_twist[ids] = 0.0
        self._last_feet[ids] = self._geom_pos[np.ix_(ids, self._feet)]
        self._draw_commands(ids)

    def _draw_commands(self, ids: Indices) -> None:
        """Often at full speed, or along one axis or none, as an operator's are. None is ramped."""
        if self._held is not None:
            self.command[ids] = self._held[ids]
            return
        low, high = np.transpose(list(go2.RANGES.values()))
        command = self._random.uniform(low, high, (len(ids), 3))
        ends = np.where(command > 0, high, low)
        command = np.where(self._random.random((len(ids), 3)) < FULL_STICK, ends, command)
        command *= self._random.random((len(ids), 3)) < [0.75, 0.55, 0.55]
        self.command[ids] = command * (self._random.random((len(ids), 1)) > STOPS)

    def _motion(self) -> rewards.Motion:
        plant = self.plant
        feet = self._geom_pos[:, self._feet]
        truth = plant.truth.copy()
        slope = plant.draw["ground_slope"][:, None]
        quat = truth[:, 3:7].T
        place = rotations.rotate(rotations.inverse(quat), (feet - truth[:, None, :3]).T)
        return rewards.Motion(
            velocity=truth[:, 7:10],
            spin=truth[:, 10:],
            gravity=np.column_stack(rotations.gravity_direction(quat)),
            height=plant.height()[:, None],
            joint_pos=plant.exact.joint_pos,
            joint_vel=plant.exact.joint_vel,
            torque=plant.exact.joint_torque - plant.motors.gain * plant.motors.correction,
            foot_place=np.transpose(place[:2]),
            foot_height=feet[..., 2] * np.cos(slope) - feet[..., 0] * np.sin(slope) - self._radius,
            foot_speed=np.linalg.norm(feet - self._last_feet, axis=2) * go2.RATE,
        )

    def _observe(self, motion: rewards.Motion) -> None:
        draw = self.plant.draw
        command = self.command
        ticks = self._ticks
        self.plant.read(self.state)
        self.observation = self._observer.observe(self.state, self._actions[-1], command, ticks)
        trotting = self._observer.trotting
        delay = draw["command_delay"] + draw["state_delay"]
        friction = np.nan_to_num(draw["ground_friction"], nan=0.8)
        # In the order of PRIVILEGED, each scaled to about 1.
        parts = [
            *(3 * motion.velocity, motion.spin, 8 * (motion.gravity - [0, 0, -1]), 2 * command),
            *(5 * (self._mean_twist - command), 2 * go2.clock(ticks, trotting)),
            *(4 * (motion.joint_pos - go2.POSE), motion.joint_vel / 5, *self._actions[1:] / 1.5),
            *(25 * motion.foot_height, motion.foot_speed),
            *(30 * (motion.height - trot.HEIGHT), trotting),
            *(100 * delay - 1.5, 3 * (friction - 0.8), 5 * (draw["bodies.mass_scale"][:, 0] - 1)),
            50 * np.nan_to_num(draw["ground_torsional_friction"]) - 1.5,
        ]
        self.privileged = np.column_stack(parts)
