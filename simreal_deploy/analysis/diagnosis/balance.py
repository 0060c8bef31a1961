"""The equations that a motion should satisfy, linear in all that may be wrong.

Motors and ground must supply the forces that the links' motion takes. The ground's forces are
not measured, so they are projected out. Feet that bear weight must be still, flat, and level.
"""

from dataclasses import replace

import mujoco
import numpy as np

from simreal_deploy.analysis.diagnosis import hypotheses as suspects
from simreal_deploy.analysis.diagnosis.body import Body
from simreal_deploy.analysis.diagnosis.footing import Feet, FootKinematics
from simreal_deploy.analysis.diagnosis.hypotheses import Hypothesis, suspect
from simreal_deploy.analysis.diagnosis.motion import SmoothedMotion
from simreal_deploy.common.arrays import Flags, Floats
from simreal_deploy.robot.rotations import GRAVITY

TOUCHING, PLANTED = 0.1, 0.5  # of a foot's even share of the weight
LIFTED = 0.08  # of the robot's height, above the lowest foot
HELD = 0.4  # of the weight; with less on its feet, the robot hangs or is carried
KNOTS = 0.5  # s for which the error of the IMU's integrated velocity is a straight line
END_STOP = 0.03  # rad from the end of a range, where the stop may push
FORCE_FLOOR = 0.02  # the least doubt in an equation of motion, as a share of its usual size
# The least doubt in a planted foot: its three speeds, its height, and its sole's two tilts.
FOOT_FLOORS = np.array([0.01, 0.01, 0.02, 0.004, 0.01, 0.01])
_NUDGE = 1e-4  # rad


class Balance:
    def __init__(self, body: Body, motion: SmoothedMotion, slope: float) -> None:
        self.body = body
        self.motion = motion
        self._slope = np.tan(slope)
        posture, frames = body.follow(motion)
        self.frames = frames
        count = len(motion.time)
        joints = len(body.dofs)
        self._needed = body.needed(posture)
        self.gaps = self._needed.copy()
        """(T, rows) N m and N that the motion takes, and that the motors do not supply."""
        self.gaps[:, :joints] += body.passive(motion) - motion.torque
        usual = np.sqrt(np.square(motion.torque).mean(axis=0))
        self.weight = body.mass * GRAVITY
        self.size = float(body.model.stat.extent)
        self.floors = FORCE_FLOOR * (usual + usual.mean() / 2 + 1e-9)
        self.feet = Feet(body, posture, frames) if body.robot.floating else None
        self.footing = self.feet.under(posture, frames) if self.feet else None
        self.wrenches = np.zeros((count, 0))
        self.loads: Floats = np.zeros((count, 0))
        """(T, feet) in even shares of the weight."""
        self.held = False
        low, high = body.robot.joint_range.T
        self.stopped: Flags = (motion.pos < low + END_STOP) | (motion.pos > high - END_STOP)
        """(T, joints) where an end stop may push, or a joint that is coupled to it."""
        equal = body.model.eq_type == mujoco.mjtEq.mjEQ_JOINT
        coupled = body.model.eq_obj1id[equal], body.model.eq_obj2id[equal]
        self.stopped |= np.isin(body.robot.joint_ids, coupled)
        if self.footing:
            self.size = float(np.abs(self.footing.places[..., 2].min(axis=1)).mean()) + 0.01
            base = self.weight * FORCE_FLOOR * np.repeat([1, self.size / 2], 3) / 2
            self.floors = np.concatenate([self.floors, base])
            self.find_loads(self.gaps, self.doubts(3 * self.floors))
            if self.loads.mean() < HELD:
                self.held = True
                self.find_loads(self.gaps, self.doubts(3 * self.floors))
        bodies = [foot.body for foot in self.feet.feet] if self.feet else []
        self.suspects: list[Hypothesis] = [
            *suspects.of_joints(body, motion),
            *suspects.of_bodies(body, posture, bodies, self.size),
        ]
        self.slips: Floats = self._geometry(self.footing, motion) if self.footing else self.wrenches
        """(T, 6 a foot) in the order of `FOOT_FLOORS`, and zero for a foot at rest."""
        self._add_sensors()

    def doubts(self, noise: Floats, friction: Floats | float = 0.0) -> Floats:
        """(T, rows) standard deviations: more where a joint sticks, or something else may push."""
        body = self.body
        motion = self.motion
        joints = len(self.body.dofs)
        doubts = np.tile(noise, (len(motion.time), 1))
        sticking = (body.model.dof_frictionloss[body.dofs] + friction) * (1 - motion.sliding**2)
        doubts[:, :joints] = np.hypot(doubts[:, :joints], sticking) * np.where(self.stopped, 1e3, 1)
        doubts[:, joints:] *= 1e3 if self.held else 1
        return doubts

    def find_loads(self, gaps: Floats, doubts: Floats, heights: Floats | None = None) -> None:
        """A straight leg bears weight without torque, so the feet's heights have a say too."""
        if not self.footing:
            return
        heights = self.footing.places[..., 2] if heights is None else heights
        self._lift = (heights - heights.min(axis=1, keepdims=True)) / (LIFTED * self.size)
        levers, spreads = self._levers(np.exp(-self._lift) + 0.05, doubts)
        self.wrenches = _solve(levers, (gaps / doubts)[..., None])[..., 0] * spreads
        self.loads = self.wrenches[:, 2::6] * heights.shape[1] / self.weight

    def unexplained(self, doubts: Floats) -> Floats:
        """(T, rows, rows) takes from equations, over their doubts, what the ground can supply."""
        whole = np.tile(np.eye(doubts.shape[1]), (len(doubts), 1, 1))
        if not self.footing or self.held:
            return whole
        touching = self.loads > np.where(self._lift > 1, PLANTED, TOUCHING)
        levers, _ = self._levers(np.where(touching, 10.0, 0.005), doubts)
        return np.asarray(whole - levers @ _solve(levers, whole))

    def planted(self) -> Flags:
        """(T, feet), from the instant before until the one after."""
        firm = np.pad(self.loads > PLANTED, ((1, 1), (0, 0))) & (not self.held)
        return np.asarray(firm[:-2] & firm[1:-1] & firm[2:])

    def _levers(self, weights: Floats, doubts: Floats) -> tuple[Floats, Floats]:
        """For wrenches in units of their spreads, where forces spread by so many weights."""
        assert self.feet is not None
        assert self.footing is not None
        both = np.dstack([weights, np.minimum(weights, 1) * (self.feet.sizes / 2 + 1e-5)])
        spreads = self.weight * np.repeat(both, 3, axis=-1).reshape(len(weights), -1)
        return self.footing.levers * spreads[:, None] / doubts[..., None], spreads

    def _geometry(self, footing: FootKinematics, motion: SmoothedMotion) -> Floats:
        assert motion.imu is not None
        normal = np.array([-self._slope, 0.0, 1.0])
        speeds = footing.speeds + motion.imu.gained[:, None]
        heights = footing.places @ normal
        rows = np.concatenate([speeds, heights[..., None], footing.soles @ normal], axis=-1)
        return rows.reshape(len(rows), -1)

    def _add_sensors(self) -> None:
        """A wrong reading changes every term, so its columns are differences."""
        motion = self.motion
        level = np.zeros(3)
        for joint, unit in enumerate(np.eye(len(self.body.dofs))):
            self._add(
                "encoder_offset", joint, suspects.OFFSET, [motion.corrected(_NUDGE * unit, level)]
            )
        if not (motion.imu and self.footing):
            return
        nudges = _NUDGE * np.eye(3)
        self._add("imu_misaligned", 0, suspects.MOUNTING, [motion.corrected(0, n) for n in nudges])
        biased = [
            replace(motion, imu=replace(motion.imu, felt=motion.imu.felt + n)) for n in nudges
        ]
        self._add("", 0, (suspects.ACCEL_BIAS,) * 2, biased)
        places = self.footing.places
        soles = self.footing.soles
        count, feet, _ = places.shape
        tilts = np.zeros((2, count, feet, 6))
        tilts[..., 3] = -np.moveaxis(places, -1, 0)[:2]
        tilts[..., 4:] = -np.moveaxis(soles, -1, 0)[:2]
        nothing = np.zeros_like(self.gaps)
        columns = list(tilts.reshape(2, count, -1))
        self.suspects.append(suspect("slope", 0, suspects.SLOPE, [nothing] * 2, columns))
        places_in_time = (motion.time - motion.time[0]) / KNOTS
        knots = np.arange(int(places_in_time[-1]) + 2)
        hats = np.maximum(1 - np.abs(places_in_time - knots[:, None]), 0)
        columns = [np.outer(hat, np.tile(axis, feet)) for hat in hats for axis in np.eye(6)[:3]]
        self.suspects.append(suspect("", 0, (100.0, 100.0), [nothing] * len(columns), columns))

    def _add(
        self, kind: str, place: int, spreads: tuple[float, float], nudged: list[SmoothedMotion]
    ) -> None:
        forces = []
        geometry = []
        for motion in nudged:
            posture, frames = self.body.follow(motion)
            change = self.body.needed(posture) - self._needed
            if self.feet and self.footing:
                footing = self.feet.under(posture, frames)
                change -= ((footing.levers - self.footing.levers) @ self.wrenches[..., None])[
                    ..., 0
                ]
                geometry.append((self._geometry(footing, motion) - self.slips) / _NUDGE)
            forces.append(change / _NUDGE)
        self.suspects.append(suspect(kind, place, spreads, forces, geometry))


def _solve(levers: Floats, right: Floats) -> Floats:
    back = levers.swapaxes(1, 2)
    return np.asarray(np.linalg.solve(back @ levers + np.eye(levers.shape[2]), back @ right))
