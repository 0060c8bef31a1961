"""Keeps the simulation stable under the motors' gains, and notices where it is not."""

import numpy as np
from mujoco.batch import Batch

from simreal_deploy.common.arrays import Flags, Floats, Indices
from simreal_deploy.common.errors import listed
from simreal_deploy.robot.inertia import JointInertia
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sim.draw import Draw

PROBE_PERIOD = 0.1  # s between looks at the speeds of successive physics steps
PROBE_STEPS = 8
WILD_STEPS = 3  # in one probe; no mechanism that the time step resolves turns back so often
LEAST_SWINGS = (1.0, 0.2)  # rad/s and m/s by which the speed must change, for a reversal to count
SATURATED_SWING = 0.4  # of what the full torque does in a step; a rattling foot reaches 0.1
ABSURD = (1e4, 2e3)  # rad/s^2 and m/s^2; no motor with a rotor gives this for three steps
STRIKES = 3  # probes in a row; an impact rings for one at most
DETECTION_TIME = (STRIKES + 1) * PROBE_PERIOD


def bare_joints(robot: Robot, draw: Draw | None) -> list[int]:
    """Those to which neither the model, the robot file nor the world gives an armature."""
    model = robot.source.model
    stated = draw.covered("joints.armature") + draw.covered("joints.backlash") if draw else []
    armature = model.dof_armature[model.jnt_dofadr[robot.joint_ids]]
    return [
        at
        for at, settings in enumerate(robot.settings)
        if not armature[at] and settings.armature is None and at not in stated
    ]


def too_stiff(robot: Robot, kp: Floats, kd: Floats, draw: Draw | None = None) -> Flags:
    """(joints,) where these gains are unstable at the model's time step h, and nothing is added.

    With inertia I and damping b, MuJoCo's integrator is stable while kp h^2 < 4 I + 2 (b + kd) h.
    """
    model = robot.source.model
    step = model.opt.timestep
    damping = model.dof_damping[model.jnt_dofadr[robot.joint_ids]]
    damping = kd + damping * (not robot.file.damping_is_motor_kd)
    unstable = kp * step**2 >= 4 * JointInertia.of(robot).least + 2 * damping * step
    unstable[bare_joints(robot, None)] = False
    for key in ("joints.armature", "joints.damping"):
        unstable[draw.covered(key) if draw else []] = False  # the model's values do not count
    return np.asarray(unstable)


class Stabiliser:
    """Stands in for the rotors that a model of bare links leaves out, as most URDF files do.

    MuJoCo takes kp explicitly, and kd too while a motor is at its torque limit. With the time
    step h, the joint's least inertia I and its damping b, a bare joint gets

        more damping = max(kp h - kd - b, 0)
        armature     = max(kd h + kp h^2 - I, 0)

    Backward Euler, as in PhysX's joint drives, adds as much. Both are zero for usual gains on
    all but the lightest links.
    """

    def __init__(self, robot: Robot, batch: Batch, draw: Draw, joints: list[int]) -> None:
        model = batch.model
        names = [robot.joint_names[at] for at in joints]
        self._joints = np.array(joints)
        self._dofs = np.array([model.joint(name).dofadr[0] for name in names])
        self._step = float(model.opt.timestep)
        self._inertia = JointInertia.of(robot).least[joints]
        self._armature = batch.expand("dof_armature")
        self._damping = batch.expand("dof_damping")
        stated = draw.covered("joints.damping")
        self._open = np.array(
            [at not in stated and robot.settings[at].damping is None for at in joints]
        )
        self._open_dofs = self._dofs[self._open]
        self._own_damping = model.dof_damping[self._open_dofs]
        self.assumptions = [
            "joints without an armature get the least armature and damping that keep their gains "
            f"stable, unless `joints.armature` gives the real one: {listed(names)}"
        ]

    def apply(self, kp: Floats, kd: Floats) -> None:
        """The gains are (..., joints)."""
        spring = kp[..., self._joints] * self._step
        kd = kd[..., self._joints]
        self._armature[:, self._dofs] = np.maximum((kd + spring) * self._step - self._inertia, 0.0)
        lacking = (spring - kd)[..., self._open]
        self._damping[:, self._open_dofs] = np.maximum(lacking, self._own_damping)


class Chatter:
    """Notices an instability that a torque limit keeps from diverging.

    The joint then turns back every one or two physics steps, or is thrown about at an absurd
    acceleration. A foot that rattles on the ground turns back as often, but gently: an unstable
    motor swings until it meets its limit. With the time step h, and the joint's least inertia I
    and damping b, its speed then changes in one step by about

        max_torque h / (I + b h)

    A servo tick of several steps would alias that, so the plant takes single steps while
    `probing`, and reports each one.
    """

    def __init__(self, robot: Robot, count: int, timestep: float) -> None:
        self._names = robot.joint_names
        model = robot.source.model
        damping = model.dof_damping[model.jnt_dofadr[robot.joint_ids]]
        inertia = JointInertia.of(robot).least + damping * timestep
        saturated = np.nan_to_num(robot.max_torque, posinf=0.0) * timestep / inertia
        least = np.take(LEAST_SWINGS, robot.slides.astype(int))
        self._swing = np.maximum(SATURATED_SWING * saturated, least)
        self._absurd = timestep * np.take(ABSURD, robot.slides.astype(int))
        self._pause = max(round(PROBE_PERIOD / timestep) - PROBE_STEPS, 0)
        self._wait = self._pause
        self._speeds = np.zeros((PROBE_STEPS, count, len(self._names)))
        self._taken = 0
        self._strikes = np.zeros((count, len(self._names)), int)
        self.found: Flags = np.zeros(count, bool)
        """(count,) which simulations are unstable."""

    def reset(self, ids: Indices) -> None:
        self._strikes[ids] = 0
        self._speeds[:, ids] = 0.0
        self.found[ids] = False

    def probing(self, steps: int) -> bool:
        """Whether the next so many steps are to be taken singly. Otherwise they count as taken."""
        if self._wait < steps:
            return True
        self._wait -= steps
        return False

    def take(self, speeds: Floats) -> None:
        """(count, joints) after a single step."""
        if self._wait:
            self._wait -= 1
            return
        self._speeds[self._taken] = speeds
        self._taken += 1
        if self._taken < PROBE_STEPS:
            return
        self._taken = 0
        self._wait = self._pause
        with np.errstate(invalid="ignore", over="ignore"):
            changes = np.diff(self._speeds, axis=0)
            sizes = abs(changes)
            large = np.maximum(sizes[1:], sizes[:-1]) > self._swing
            wild = (large & (changes[1:] * changes[:-1] < 0)) | (sizes[1:] > self._absurd)
        self._strikes = (self._strikes + 1) * (wild.sum(axis=0) >= WILD_STEPS)
        self.found = (self._strikes >= STRIKES).any(axis=1)

    def joints(self, index: int) -> Flags:
        """(joints,) those of one simulation that were wild at the last probe."""
        return np.asarray(self._strikes[index] > 0)

    def describe(self, joints: Flags) -> str:
        names = listed(self._names[at] for at in np.flatnonzero(joints))
        return (
            f"the simulation is unstable: the speed of {names} jumps from step to step; raise "
            "joints.armature or damping in the robot file, shorten the model's time step, or "
            "lower the gains"
        )
