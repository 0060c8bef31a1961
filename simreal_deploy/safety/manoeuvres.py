"""The paths on which a robot stands up and lies down without its policy."""

from collections.abc import Iterator

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.robot.body_plan import BodyPlan, Stance
from simreal_deploy.robot.command import KP, MotorCommand
from simreal_deploy.robot.legs import Legs
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState
from simreal_deploy.safety.ramp import PEAK_SLOPE, Path

RAMP_SPEED_FRACTION = 0.5  # of a joint's speed limit
SAG = (
    0.125  # rad by which the most loaded joint gives under the robot; a Go2 so gets its maker's kp
)
DAMPING_TIME = 0.06  # s: kd / kp
LOW = 0.5  # of the way from lying to standing; below it, the feet are first tucked in
TUCK_TIME = 1.0  # s
CATCH_TIME = 0.5  # s in which the legs of a robot that has halted come to a stance on all feet
# A robot at speed tips over stiff, straight legs. It crouches at once, on softer ones with more
# damping. These gave less tilt and a slower fall than damping alone: see benchmarks/stops.py.
CROUCH = 0.5  # of the way from lying to standing
CROUCH_GAINS = np.array([[0.5], [2.0]])  # times kp and kd
BELLY_TIME = 0.4  # s in which folded legs lose their stiffness, and again for the body to settle
SINK_SPEED = 0.25  # m/s at most
LEAST_DROP = 0.25  # of the standing height; legs that fold less are lowered by giving way


def _settling(command: MotorCommand) -> list[tuple[MotorCommand, float]]:
    """The legs lose their stiffness, and the body comes to rest on their damping."""
    damped = command.copy()
    damped.kp = 0.0
    return [(damped, BELLY_TIME)] * 2


class Manoeuvres:
    """A statically stable robot moves between the policy's pose and a lying pose.

    The lying pose is the policy's, folded with the feet in place. On the way the legs have gains
    that carry the robot, which a policy's own often do not:

        kp = max(policy's kp, largest standing torque / SAG)        kd = DAMPING_TIME * kp

    Any other robot ramps straight to the policy's pose, with the policy's gains.
    """

    def __init__(
        self, robot: Robot, plan: BodyPlan, legs: Legs | None, first_run: float = 1.0
    ) -> None:
        self._max_speed = first_run * robot.max_speed
        self._robot = robot
        self._in_legs = plan.legs
        self._legs = legs if plan.stance is Stance.STABLE else None
        self._pose = self._folded = np.full(len(robot.joint_names), np.nan)  # nothing folds
        self._folding: Iterator[Floats] = iter(())

    def prepare(self, stand: MotorCommand) -> None:
        """Begin to work out the lying pose for a policy's `stand` command."""
        if self._legs and not np.array_equal(stand.target_pos, self._pose):
            self._pose = self._folded = stand.target_pos.copy()
            self._folding = self._legs.fold(self._pose, stand.kp > 0)

    def work(self) -> bool:
        """One step of that, if any is left. All at once would hold up the servo loop."""
        before = self._folded
        self._folded = next(self._folding, before)
        return self._folded is not before

    def lying_pose(self) -> Floats | None:
        """None for a robot that cannot lie down by folding its legs."""
        *_, self._folded = self._folded, *self._folding
        legs = self._legs
        if legs is None:
            return None
        folds = legs.height(self._folded) < (1 - LEAST_DROP) * legs.height(self._pose)
        return self._folded if folds else None

    def stand_up(
        self, now: float, first: MotorCommand, stand: MotorCommand, *, hanging: bool
    ) -> Path:
        """From `first`, which holds the measured pose, to the policy's `stand` command."""
        stand_time = self._robot.file.guard.stand_time
        lying = self.lying_pose()  # even if it hangs, so that no fault has to wait for it
        if hanging or lying is None:
            return Path.through(first, now, (stand, self._time(first, stand, stand_time)))
        start, tucked, upright = self._carrying(stand, first.target_pos, lying, stand.target_pos)
        if self._raised(first.target_pos) >= LOW:
            return Path.through(start, now, (upright, self._time(start, upright, stand_time)))
        tuck = (tucked, self._time(start, tucked, TUCK_TIME))
        return Path.through(start, now, tuck, (upright, self._time(tucked, upright, stand_time)))

    def lie_down(
        self, now: float, state: RobotState, torque: Floats, stand: MotorCommand, *, urgent: bool
    ) -> Path | None:
        """`torque` is that in force. None if the robot cannot fold its legs."""
        if (lying := self.lying_pose()) is None:
            return None
        assert self._legs is not None
        raised = min(self._raised(state.joint_pos), CROUCH if urgent else 1.0)
        level = lying + raised * (self._pose - lying)
        first, caught, down = self._carrying(stand, state.joint_pos, level, lying)
        drop = self._legs.height(level) - self._legs.height(lying)
        sinking = PEAK_SLOPE * drop / SINK_SPEED + CATCH_TIME * urgent
        descent = (down, self._time(caught, down, sinking))
        if urgent:
            caught.data[KP:] *= CROUCH_GAINS
            down.data[KP:] *= CROUCH_GAINS
            return Path.through(caught, now, descent, *_settling(down))
        first.target_pos += torque / np.where(first.kp > 0, first.kp, np.inf)  # so nothing jerks
        if raised < LOW:  # it has hardly risen, and a leg may be caught under something
            return Path.through(first, now, *_settling(first))
        catch = (caught, self._time(first, caught, CATCH_TIME))
        return Path.through(first, now, catch, descent, *_settling(down))

    def _raised(self, pose: Floats) -> float:
        """How high this pose holds the robot, from 0 for lying to 1 for standing."""
        assert self._legs is not None
        low, now, high = map(self._legs.height, (self._folded, pose, self._pose))
        return min(max((now - low) / (high - low), 0.0), 1.0)

    def _carrying(self, stand: MotorCommand, *poses: Floats) -> list[MotorCommand]:
        """A command for each pose, with the gains that carry the robot."""
        assert self._legs is not None
        robot = self._robot
        load = np.abs(self._legs.standing_torque(self._folded))[self._in_legs].max()
        stiff = self._in_legs & (stand.kp > 0)  # a wheel has no stiffness, and gets none
        kp = np.maximum(stand.kp, stiff * load / SAG)
        kp = np.where(np.isnan(robot.stand_kp), kp, robot.stand_kp)
        kd = np.maximum(stand.kd, stiff * DAMPING_TIME * kp)
        kd = np.where(np.isnan(robot.stand_kd), kd, robot.stand_kd)
        zero = np.zeros_like(kp)
        return [MotorCommand(np.array([pose, zero, zero, kp, kd])) for pose in poses]

    def _time(self, first: MotorCommand, last: MotorCommand, least: float) -> float:
        """s of a ramp, which is longer than `least` where a speed limit needs that."""
        travel = np.abs(last.target_pos - first.target_pos) * (last.kp > 0)
        speeds = RAMP_SPEED_FRACTION * self._max_speed
        return max(least, PEAK_SLOPE * float((travel / speeds).max()))
