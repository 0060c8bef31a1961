"""Measures a rollout. It keeps sums and peaks, so a long episode takes no more memory."""

import collections
import math
from collections.abc import Iterable, Sequence

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.kinematics import body_id
from simreal_deploy.rollout.batch import BatchRollout
from simreal_deploy.rollout.episode import Episode, Stretch
from simreal_deploy.rollout.multi_policy import MultiPolicyRollout
from simreal_deploy.rollout.switch import SwitchRollout
from simreal_deploy.rollout.whole_run import WholeRun
from simreal_deploy.safety.limits import KINDS
from simreal_deploy.sim.objects import object_body

RUN_UP = 1.0  # s, and at most half of a stretch, that its mean velocity leaves out
_TWIST = [0, 1, 5]

MeteredRollout = BatchRollout | MultiPolicyRollout | WholeRun


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None


class Meters:
    """Call `take` after each of the rollout's ticks, and `next_stretch` as a command changes."""

    def __init__(
        self, rollout: MeteredRollout, ticks: int | Sequence[int], end_effector: str | None
    ) -> None:
        """`ticks` are those of the first stretch, for all simulations or for each."""
        self._rollout = rollout
        plant = rollout.plant
        count, joints = plant.exact.joint_pos.shape
        self._ticks = 0
        self._stretches: list[list[Stretch]] = [[] for _ in range(count)]
        self._began = [0] * count
        self._counted_from = [0] * count
        self._run_ups: dict[int, list[int]] = collections.defaultdict(list)
        """By tick, the simulations whose run-up ends at it."""
        self._velocity = np.zeros((count, 6))
        for at, length in enumerate(np.broadcast_to(ticks, count).tolist()):
            self._begin_stretch(at, length)
        self._line_use = np.zeros(count)
        self._torque = np.zeros((count, joints))
        self._energy, self._power, self._squared_misses = np.zeros((3, count))
        self._motion_ticks = 0
        self._degrees = plant.exact.joint_temperature.copy()
        self._clamps = rollout.guard.limits.clamps.copy()
        self._drawn = {
            label: values
            for label, values in plant.draw.random_values().items()
            if rollout.sees or not label.startswith(("camera.", "appearance."))
        }
        self._goal = goal = rollout.policy.contract.goal
        if goal:
            end_effector = end_effector or goal.body
            self._object = object_body(rollout.robot, plant.model, goal.object)
        self._tip = None if end_effector is None else body_id(rollout.robot, end_effector)
        if end_effector is None and (carried := rollout.policy.contract.command.object):
            self._tip = object_body(rollout.robot, plant.model, carried)
        self._probe = None if self._tip is None else mujoco.MjData(plant.model)

    def next_stretch(self, at: int, ended: Floats, ticks: int) -> None:
        """Simulation `at` has had the command `ended`, and gets another for so many ticks."""
        self._stretches[at].append(self._stretch(at, ended))
        self._begin_stretch(at, ticks)

    def _begin_stretch(self, at: int, ticks: int) -> None:
        self._began[at] = self._ticks
        self._count_velocity(at)
        run_up = min(round(RUN_UP / self._rollout.plant.period), ticks // 2)
        self._run_ups[self._ticks + run_up].append(at)

    def _count_velocity(self, at: int) -> None:
        self._velocity[at] = 0.0
        self._counted_from[at] = self._ticks

    def take(self) -> None:
        plant = self._rollout.plant
        for at in self._run_ups.pop(self._ticks, ()):
            self._count_velocity(at)
        self._ticks += 1
        self._velocity += plant.truth[:, 7:]
        # A weak motor at its limit has no margin, though it gives less than the limit.
        np.fmax(self._torque, np.abs(plant.motors.believed_torque()), out=self._torque)
        if (use := plant.motors.line_use()) is not None:
            np.fmax(self._line_use, use.max(axis=1), out=self._line_use)
        power = plant.motors.power()
        self._energy += power
        np.fmax(self._power, power, out=self._power)
        if plant.motors.heated:
            np.fmax(self._degrees, plant.exact.joint_temperature, out=self._degrees)
        if motion := self._rollout.policy.motion:
            self._motion_ticks += 1
            self._squared_misses += np.square(motion.miss(plant.exact.joint_pos)).mean(axis=1)

    def _stretch(self, at: int, command: Floats) -> Stretch:
        rollout = self._rollout
        kind = rollout.policy.contract.command.kind if command.size else None
        counted = max(self._ticks - self._counted_from[at], 1)
        twist = np.nan_to_num(self._velocity[at, _TWIST] / counted)
        given = rollout.shaped(command) if kind == "twist" else command
        switches = isinstance(rollout, SwitchRollout)
        steered = kind == "twist" and rollout.robot.floating and not switches
        return Stretch(
            start=round(self._began[at] * rollout.plant.period, 9),
            command=command.tolist(),
            mean_velocity=twist.tolist(),
            velocity_error=_finite(math.dist(twist[:2], given[:2])) if steered else None,
            turn_error=_finite(abs(twist[2] - given[2])) if steered else None,
            goal_error=self._miss(at, command) if kind == "pose" or self._goal else None,
        )

    def episode(self, at: int, index: int, command: Floats) -> Episode:
        """Simulation `at`, up to now. `command` is the one in force."""
        rollout = self._rollout
        ticks = max(self._ticks, 1)
        termination = rollout.terminations.get(at)
        stretches = [*self._stretches[at], self._stretch(at, command)]
        torque = np.nan_to_num(self._torque[at])
        limit = rollout.robot.max_torque
        used = max((torque / limit).max(), self._line_use[at])
        counts = (rollout.guard.limits.clamps - self._clamps).reshape(len(KINDS), -1, len(limit))
        clamps = counts[:, at].max(axis=1) / ticks
        return Episode(
            index=index,
            fell=termination is not None,
            cause=termination.cause if termination else None,
            detail=termination.detail if termination else None,
            fell_in="run" if termination else None,
            duration=round(self._ticks * rollout.plant.period, 9),
            command=command.tolist(),
            mean_velocity=stretches[-1].mean_velocity,
            velocity_error=_mean(each.velocity_error for each in stretches),
            turn_error=_mean(each.turn_error for each in stretches),
            goal_error=_mean(each.goal_error for each in stretches),
            tracking_error=self._tracking_error(at),
            stretches=stretches,
            peak_torque=torque.tolist(),
            torque_margin=float(1 - used) if used or np.isfinite(limit).any() else None,
            clamps=dict(zip(KINDS, clamps.tolist(), strict=True)),
            mean_power=float(np.nan_to_num(self._energy[at] / ticks)),
            peak_power=float(np.nan_to_num(self._power[at])),
            peak_temperature=(
                _finite(self._degrees[at].max()) if rollout.plant.motors.heated else None
            ),
            parameters={label: values[at].tolist() for label, values in self._drawn.items()},
        )

    def _tracking_error(self, at: int) -> float | None:
        """sqrt(mean over ticks and the motion's joints of (q - q_reference)^2)."""
        if not self._motion_ticks:
            return None
        return _finite(math.sqrt(self._squared_misses[at] / self._motion_ticks))

    def _miss(self, at: int, goal: Floats) -> float | None:
        plant = self._rollout.plant
        data = self._probe
        root = self._rollout.robot.root_body
        if data is None:
            return None
        data.qpos[:] = plant.batch.qpos[at]
        data.mocap_pos[:] = plant.batch.mocap_pos[at]
        mujoco.mj_kinematics(plant.model, data)
        if self._goal:
            wanted = data.xpos[self._object] + self._goal.offset
            return _finite(math.dist(data.xpos[self._tip], wanted))
        reach = (data.xpos[self._tip] - data.xpos[root]) @ data.xmat[root].reshape(3, 3)
        return _finite(math.dist(reach, goal[:3]))
