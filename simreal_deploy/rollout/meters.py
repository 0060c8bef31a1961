"""Measures a rollout. It keeps sums and peaks, so a long episode takes no more memory."""

import math

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.kinematics import body_id
from simreal_deploy.rollout.batch import BatchRollout
from simreal_deploy.rollout.episode import Episode
from simreal_deploy.rollout.switch import SwitchRollout
from simreal_deploy.safety.limits import KINDS

RUN_UP = 1.0  # s, and at most half of the run, that the mean velocity leaves out
_TWIST = [0, 1, 5]


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


class Meters:
    """Call `take` after each of the rollout's ticks."""

    def __init__(
        self, rollout: BatchRollout | SwitchRollout, ticks: int, end_effector: str | None
    ) -> None:
        self._rollout = rollout
        plant = rollout.plant
        count, joints = plant.exact.joint_pos.shape
        self._ticks = 0
        self._run_up = min(round(RUN_UP / plant.period), ticks // 2)
        self._line_use = np.zeros(rollout.plant.batch.nsim)
        self._velocity = np.zeros((count, 6))
        self._torque = np.zeros((count, joints))
        self._energy, self._power = np.zeros((2, count))
        self._degrees = plant.exact.joint_temperature.copy()
        self._clamps = rollout.guard.limits.clamps.copy()
        self._drawn = plant.draw.random_values()
        self._tip = None if end_effector is None else body_id(rollout.robot, end_effector)
        self._probe = None if end_effector is None else mujoco.MjData(plant.model)

    def take(self) -> None:
        plant = self._rollout.plant
        if self._ticks == self._run_up:
            self._velocity[...] = 0.0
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

    def episode(self, at: int, index: int, command: Floats) -> Episode:
        """Simulation `at`, up to now."""
        rollout = self._rollout
        ticks = self._ticks
        termination = rollout.terminations.get(at)
        kind = rollout.policy.contract.command.kind
        counted = ticks - self._run_up if ticks > self._run_up else ticks
        twist = np.nan_to_num(self._velocity[at, _TWIST] / counted)
        given = rollout.shaped(command) if kind == "twist" and command.size else command
        steered = kind == "twist" and rollout.robot.floating and isinstance(rollout, BatchRollout)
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
            duration=round(ticks * rollout.plant.period, 9),
            command=command.tolist(),
            mean_velocity=twist.tolist(),
            velocity_error=_finite(math.dist(twist[:2], given[:2])) if steered else None,
            turn_error=_finite(abs(twist[2] - given[2])) if steered else None,
            goal_error=self._miss(at, command) if kind == "pose" and command.size else None,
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

    def _miss(self, at: int, goal: Floats) -> float | None:
        plant = self._rollout.plant
        data = self._probe
        root = self._rollout.robot.root_body
        if data is None:
            return None
        data.qpos[:] = plant.batch.qpos[at]
        mujoco.mj_kinematics(plant.model, data)
        reach = (data.xpos[self._tip] - data.xpos[root]) @ data.xmat[root].reshape(3, 3)
        return _finite(math.dist(reach, goal[:3]))
