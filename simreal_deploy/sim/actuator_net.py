"""Runs an actuator network in the simulated motors."""

import functools
import itertools
import math

import numpy as np

from simreal_deploy.common.arrays import Floats, Indices
from simreal_deploy.common.errors import listed, located
from simreal_deploy.robot.command import TORQUE, MotorCommand
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.sim.draw import Draw
from simreal_deploy.sim.net_file import CHANNELS, ActuatorNet, NetFile

SMOOTHING = (0.0, 0.005, 0.01, 0.02, 0.04, 0.08, 0.16, 0.32)  # s, tried in turn
MAX_PHASE = 0.75 * math.pi  # rad that the network may add to the loop; at pi it is unstable
GAIN_MARGINS = (1.0, 2.0)  # of the logs' gains
PROBE_SPEED = 0.3  # rad/s, and the torque that the gains make of it: a small oscillation


class NetMotors:
    """Gives the network's torque minus the PD law's, for the motors to add during a tick.

    MuJoCo then still takes the gains implicitly, and applies the torque limit to the sum.
    The history has a row a tick. With ticks of 4 ms, a sample 10 ms old is the mean of the rows
    two and three ticks back.
    """

    def __init__(self, file: NetFile, robot: Robot, draw: Draw, period: float) -> None:
        with located(draw.world.path, "actuator_net"):
            self._net = net = file.open()
            self._joints = np.array([robot.index(name) for name in net.layout.joints])
        self._robot = robot
        self._draw = draw
        self._period = period
        count = len(draw["command_delay"])
        joints = len(self._joints)
        depth = net.layout.depth
        back = np.round(net.layout.ages / period, 9)
        self._back = back.astype(np.intp)
        self._fraction = (back % 1.0)[:, None, None, None]
        self._rows = np.zeros((self._back[-1] + 2, CHANNELS, count, joints))
        self._newest = 0
        self._fresh = np.ones(count, bool)
        self._extra = np.zeros((count, joints))
        self._decay = np.zeros((count, joints))  # of the low-pass filter, in a tick
        self._at_rest = net.torque(np.zeros((joints, 1, CHANNELS * depth))).T
        self._jacobians = _jacobians(net)
        self._smoothing = functools.cache(self._least_smoothing)
        self._smoothed: dict[str, float] = {}

    @property
    def assumptions(self) -> list[str]:
        notes = []
        names = self._robot.joint_names
        if others := [name for at, name in enumerate(names) if at not in self._joints]:
            notes.append(f"{listed(others)}: not in the actuator network, so on the PD law")
        if self._smoothed:
            notes.append(
                f"{listed(self._smoothed)}: the actuator network would shake a joint this light, "
                f"so its departure from the PD law is smoothed over up to "
                f"{1e3 * max(self._smoothed.values()):g} ms; check the armature"
            )
        return notes

    def reset(self, ids: Indices) -> None:
        """After the world has been drawn. The next sample stands for all of the past."""
        self._fresh[ids] = True
        model = self._robot.source.model
        dofs = model.jnt_dofadr[self._robot.joint_ids[self._joints]]
        rotors = self._draw["joints.armature"][np.ix_(ids, self._joints)]
        added = np.nan_to_num(rotors - model.dof_armature[dofs])
        inertias = np.maximum(1.0 / model.dof_invweight0[dofs] + added, 1e-9)
        for joint, column in enumerate(inertias.T):
            levels, which = np.unique(2.0 ** (np.floor(4 * np.log2(column)) / 4), False, True)
            times = np.array([self._smoothing(joint, level) for level in levels])
            self._decay[ids, joint] = np.exp(-self._period / np.maximum(times, 1e-12))[which]

    def extra(self, command: MotorCommand, state: RobotState) -> Floats:
        """(count, the robot's joints) N m. A motor with no gains and no torque stays limp."""
        demand = command.total_torque(state)
        speed = state.joint_vel
        stiff = command.kp > 0
        driven = np.asarray(command.data[TORQUE:].any(axis=0))
        rows = self._rows
        joints = self._joints
        fresh = self._fresh
        self._newest = newest = (self._newest + 1) % len(rows)
        rows[newest] = np.array([demand, command.kd * (command.target_vel - speed), speed])[
            ..., joints
        ]
        if starting := fresh.any():
            rows[:, :, fresh] = rows[newest][:, fresh]
        history = rows[newest - self._back]
        history += self._fraction * (rows[newest - self._back - 1] - history)
        history = history.transpose(3, 2, 1, 0).reshape(len(joints), len(fresh), -1)
        wanted = self._net.torque(history).T - rows[newest, 0]
        # An offset in the logs' torque must not drive a joint that has no target.
        wanted -= self._at_rest * ~stiff[:, joints]
        if starting:
            self._extra[fresh] = wanted[fresh]
            fresh[:] = False
        smooth = wanted + self._decay * (self._extra - wanted)
        self._extra = np.where(driven[:, joints] & np.isfinite(smooth), smooth, 0.0)
        found = np.zeros(demand.shape)
        found[:, joints] = self._extra
        return found

    def _least_smoothing(self, joint: int, inertia: float) -> float:
        """s: the shortest time constant in SMOOTHING at which a joint of this inertia is stable.

        The robot was stable at its logs' gains, so an unstable loop is the network's fault: it may
        have learnt a lag that is only in the reports. The Nyquist criterion is applied to

            R(s) = 1 + H(s) N(s) / (inertia s^2 + kp + kd s)

        which is the characteristic function with the network over that without. N is the
        linearised network minus the PD law, and H the zero-order hold and the low-pass filter.
        While the phase of R stays below pi, R does not encircle the origin.
        """
        layout = self._net.layout
        period = self._period
        s = 1j * np.geomspace(0.1, math.pi / period, 400)
        one_tick_delay = np.exp(-s * period)
        by_demand, by_speed = self._jacobians[joint] @ np.exp(-np.outer(layout.ages, s))

        def phase(time: float, margin: float) -> float:
            decay = math.exp(-period / time) if time else 0.0
            hold_and_filter = (
                (1 - one_tick_delay) / (s * period) * (1 - decay) / (1 - decay * one_tick_delay)
            )
            pd_law = margin * (layout.kp[joint] + layout.kd[joint] * s)
            added = (by_demand - 1) * pd_law - margin * by_speed * s
            ratio = 1 + hold_and_filter * added / (inertia * s**2 + pd_law)
            return float(np.abs(np.unwrap(np.angle(ratio))).max())

        def unstable(time: float) -> bool:
            return any(phase(time, margin) > MAX_PHASE for margin in GAIN_MARGINS)

        # A joint without damping fails at any smoothing, and one without gains has no loop.
        time = next(itertools.filterfalse(unstable, SMOOTHING), 0.0) if layout.kp[joint] else 0.0
        if time:
            self._smoothed[layout.joints[joint]] = time
        return time


def _jacobians(net: ActuatorNet) -> Floats:
    """(joints, 2, depth) derivatives of the network's torque at rest, by central differences.

    They are with respect to each sample's commanded torque, and to its speed at the logs' kd.
    """
    layout = net.layout
    moves = np.array([[[1.0, 0.0, 0.0], [0.0, -kd, 1.0]] for kd in layout.kd])
    torques = np.array(layout.kd) + 0.05 * np.array(layout.kp) + 1e-3  # at 1 rad/s, near 3 Hz
    steps = PROBE_SPEED * np.c_[torques, np.ones_like(torques)][..., None]
    probes = np.kron(steps * moves, np.eye(layout.depth)).astype(float)
    changes = (net.torque(probes) - net.torque(-probes)).reshape(len(moves), 2, -1)
    return np.asarray(changes / (2 * steps))
