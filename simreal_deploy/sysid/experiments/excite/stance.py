"""The pose and the gains about which a robot is excited, and how far each joint may go."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import mujoco
import numpy as np

from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.common.errors import InputError, listed, located
from simreal_deploy.common.names import matching
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sysid.experiments.excite.settings import ExcitationSettings

AMPLITUDE = 0.3  # rad, where none is given
SLIDE_AMPLITUDE = 0.03  # m
END_MARGIN = 0.1  # of a range, and at most this many rad, is left free at either end
BANDWIDTH = math.tau * 4.0  # rad/s, for gains derived from inertia: about a walking policy's
DAMPING_RATIO = 0.5
SAG = 0.3  # of the usual amplitude: the most that gravity may pull against such gains
HEADROOM = 0.8  # the linear model has one joint at a time, and leaves out its neighbours' coupling


@dataclass(frozen=True)
class OperatingPoint:
    """The point about which each joint is linearised. Arrays are (joints,).

    Units are those of a hinge; for a sliding joint, read m for rad and N for N m.
    """

    robot: Robot
    moving: Flags
    centre: Floats
    """rad."""
    amplitude: Floats
    """rad: the most that a target departs from the centre; zero for a joint that is held."""
    kp: Floats
    kd: Floats
    inertia: Floats
    """kg m^2 about each joint, with the other joints locked: the mass matrix's diagonal."""
    weight: Floats
    """N m: the size of the static torque that holds the centre pose."""
    share: float
    """The fraction of the speed limits and of the spare torque that the motion may use."""
    assumptions: list[str]

    @classmethod
    def of(cls, robot: Robot, settings: ExcitationSettings) -> "OperatingPoint":
        moving = _by_joint(robot, dict.fromkeys(settings.joints, 1.0), "joints") == 1.0
        usual = np.where(robot.slides, SLIDE_AMPLITUDE, AMPLITUDE)
        asked = _by_joint(robot, settings.amplitude, "amplitude")
        wanted = np.where(np.isnan(asked), usual, asked) * moving
        centre, room = _centre(robot, settings, wanted)
        inertia, weight = _loads(robot, centre)
        if (heavy := weight >= robot.max_torque).any():
            problem = f"{named(robot, heavy)} cannot carry the weight here; give another --centre"
            raise InputError(problem, field="centre")
        kp, kd, notes = _gains(robot, settings, inertia, weight / (SAG * usual), usual)
        if (cut := moving & (asked > room)).any():
            notes.append(f"the amplitude of {named(robot, cut)} is cut to fit the range")
        if (free := moving & np.isinf(robot.max_speed)).any():
            notes.append(f"no speed limit on {named(robot, free)}; `joints.max_speed` sets one")
        amplitude = np.minimum(wanted, room)
        return cls(robot, moving, centre, amplitude, kp, kd, inertia, weight, settings.share, notes)

    @property
    def max_speed(self) -> Floats:
        return self.share * self.robot.max_speed

    @property
    def spare_torque(self) -> Floats:
        """N m that the motion may use, on top of `weight`."""
        return self.share * (self.robot.max_torque - self.weight)

    def max_amplitude(self, frequencies: Floats, rate: float) -> Floats:
        """rad: the largest sine that fits at these Hz, (..., joints), with `rate` targets a second.

        A joint of inertia J and damping b has the impedance Z(s) = J s^2 + b s, and follows its
        target through G(s) = kp / (Z + kd s + kp). With P = max(|G|, 1), an amplitude A needs

            A P                            <= amplitude
            A P |s|                        <= HEADROOM max_speed
            A (|Z G| + kp |s| / (2 rate))  <= HEADROOM spare_torque

        The result is the running minimum over frequency, so it does not rise beyond a resonance.
        """
        grid = np.geomspace(1e-3, 1e3, 600)
        s = 1j * math.tau * grid[:, None]
        model = self.robot.source.model
        damping = model.dof_damping[model.jnt_dofadr[self.robot.joint_ids]]
        if self.robot.file.damping_is_motor_kd:
            damping = np.zeros_like(damping)
        impedance = self.inertia * s**2 + damping * s
        closed_loop = self.kp / (impedance + self.kd * s + self.kp)
        peak_gain = np.maximum(np.abs(closed_loop), 1.0)  # of the joint or of its target
        by_speed = HEADROOM * self.max_speed / (np.abs(s) * peak_gain)
        ripple = self.kp * np.abs(s) / (2 * rate)  # each new target is a small step
        by_torque = HEADROOM * self.spare_torque / (np.abs(impedance * closed_loop) + ripple)
        fits = np.minimum.accumulate(
            np.minimum(self.amplitude / peak_gain, np.fmin(by_speed, by_torque))
        )
        columns = [np.interp(frequencies[..., j], grid, each) for j, each in enumerate(fits.T)]
        return np.stack(columns, axis=-1)

    def largest_step(self) -> Floats:
        """rad. A step of size A demands the torque kp A, and rings at speeds of A sqrt(kp / J)."""
        by_speed = self.max_speed / np.sqrt(self.kp / self.inertia)
        return np.minimum(
            self.amplitude, np.minimum(HEADROOM * self.spare_torque / self.kp, by_speed)
        )


def named(robot: Robot, where: Flags) -> str:
    return listed(robot.joint_names[index] for index in np.flatnonzero(where))


def _by_joint(robot: Robot, table: Mapping[str, float], field: str) -> Floats:
    """(joints,) with NaN for a joint that the table does not name."""
    values = np.full(len(robot.joint_names), np.nan)
    with located(field=field):
        for pattern, value in table.items():
            values[matching(pattern, robot.joint_names)] = value
    return values


def _centre(robot: Robot, settings: ExcitationSettings, amplitude: Floats) -> tuple[Floats, Floats]:
    """The centre pose, and each joint's room on its narrower side."""
    low, high = robot.joint_range.T
    margin = END_MARGIN * np.minimum(high - low, 1.0)
    low, high = low + margin, high - margin
    inset = np.minimum(amplitude, (high - low) / 2)
    given = _by_joint(robot, settings.centre, "centre")
    centre = np.where(
        np.isnan(given), np.clip(robot.resting_pose(), low + inset, high - inset), given
    )
    room = np.minimum(centre - low, high - centre)
    if (tight := (room < -1e-9) | ((room <= 0) & (amplitude > 0))).any():
        at = int(tight.argmax())
        problem = f"is {centre[at]:g} for {robot.joint_names[at]}, which leaves it no room"
        raise InputError(
            f"{problem}; give one between {low[at]:.3g} and {high[at]:.3g}", field="centre"
        )
    return centre, np.maximum(room, 0.0)


def _loads(robot: Robot, pose: Floats) -> tuple[Floats, Floats]:
    """Each joint's inertia and static torque in this pose."""
    model = robot.source.model
    data = mujoco.MjData(model)
    dofs = model.jnt_dofadr[robot.joint_ids]
    data.qpos[model.jnt_qposadr[robot.joint_ids]] = pose
    mujoco.mj_forward(model, data)
    inertia = np.zeros(len(dofs))
    column = np.zeros(model.nv)
    for joint, dof in enumerate(dofs):
        mujoco.mj_mulM(model, data, column, np.eye(model.nv)[dof])
        inertia[joint] = column[dof]
    return inertia, np.abs(data.qfrc_bias - data.qfrc_passive)[dofs]


def _gains(
    robot: Robot, settings: ExcitationSettings, inertia: Floats, least_kp: Floats, usual: Floats
) -> tuple[Floats, Floats, list[str]]:
    """kp, kd and notes. Gains come from the user, the model, the robot file, or the inertia J.

    In that last case kp = J BANDWIDTH^2, lowered so that the usual amplitude stays within the
    torque limit, but no lower than `least_kp`. Then kd = 2 DAMPING_RATIO sqrt(kp J).
    """
    kp, kd = _by_joint(robot, settings.kp, "kp"), _by_joint(robot, settings.kd, "kd")
    model = robot.source.model
    notes = []
    model_kp, model_kd = np.array([robot.source.gains(joint) for joint in robot.joint_ids]).T
    if robot.file.damping_is_motor_kd:
        model_kd = model_kd + model.dof_damping[model.jnt_dofadr[robot.joint_ids]]
    for source, own_kp, own_kd in (
        ("the model's position actuators'", model_kp, model_kd),
        ("the robot file's safe_kp and safe_kd", robot.safe_kp, robot.safe_kd),
    ):
        if (taken := np.isnan(kp) & (own_kp > 0)).any():
            kp, kd = np.where(taken, own_kp, kp), np.where(taken & np.isnan(kd), own_kd, kd)
            notes.append(
                f"the gains of {named(robot, taken)} are {source}; --kp and --kd set others"
            )
    derived = {"kp": np.isnan(kp), "kd": np.isnan(kd)}
    stiffness = np.maximum(np.minimum(inertia * BANDWIDTH**2, robot.max_torque / usual), least_kp)
    kp = np.where(np.isnan(kp), _rounded(stiffness), kp)
    kd = np.where(np.isnan(kd), _rounded(2 * DAMPING_RATIO * np.sqrt(kp * inertia)), kd)
    for name, where in derived.items():
        if where.any():
            notes.append(
                f"{name} of {named(robot, where)} is worked out from inertia; --{name} sets it"
            )
    return kp, kd, notes


def _rounded(values: Floats) -> Floats:
    return np.array([float(f"{value:.2g}") for value in values])
