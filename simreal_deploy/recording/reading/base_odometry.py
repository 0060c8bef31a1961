"""Moves odometry of the base's frame to the IMU, whose frame a log's columns are in."""

from collections.abc import Callable

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, listed
from simreal_deploy.estimation.uncertainty import GYRO_STD, TILT_STD
from simreal_deploy.recording.folder import ROBOT_FOLDER
from simreal_deploy.recording.reading import roles
from simreal_deploy.recording.reading.block import Block
from simreal_deploy.recording.reading.source import TopicSource
from simreal_deploy.recording.reading.table import Columns
from simreal_deploy.robot.frame_names import IMU_FRAME, base_frame
from simreal_deploy.robot.imu_mount import ImuMount
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import inverse, multiply, rotate
from simreal_deploy.robot.state import RobotState

_WIDTHS = {"base_pos": 3, "base_quat": 4, "base_lin_vel": 3, "base_ang_vel": 3}


class OdometryFrame:
    def __init__(self, bag: TopicSource, robot: Robot | None, note: Callable[[str], None]) -> None:
        self._bag = bag
        self._robot = robot
        self._note = note
        self._accepted: bool | None = None
        self._of_base = False

    def accepts(self, block: Block) -> bool:
        """Whether this odometry can be had in the IMU's frame. The first block decides."""
        if self._accepted is None:
            self._accepted = self._decide(block)
        return self._accepted

    def _decide(self, block: Block) -> bool:
        topic = block.topic
        frame = block.texts.get("child_frame_id", [""])[0]
        ours = roles.is_ours(self._bag) or _has_our_variances(block)
        if frame == IMU_FRAME or (not frame and topic.endswith("/imu/odom")):
            return True
        recorded = self._recorded_robot() if ours else None
        self._robot = self._robot or recorded
        # A driver that reads this topic leaves it to its publisher, so it is not our odom.
        read = recorded.file.odom.topic if recorded else None
        ours = ours and not (read and self._bag.find(read) == topic)
        if ours and not frame:
            self._note(f"{topic} is left out, as it does not name its frame; export imu/odom")
            return False
        if self._robot and (ours or (frame == base_frame(self._robot) and not recorded)):
            self._of_base = True
            self._note(f"{topic} is of the base's frame, and is moved to the robot's IMU")
        elif ours:
            self._note(
                f"{topic} is left out, as it is of the base's frame and not the IMU's; "
                "give --robot, or record imu/odom"
            )
            return False
        else:
            named = f" ({frame})" if frame else ""
            remedy = "; if it is the base's, --robot moves it there" if frame else ""
            self._note(
                f"the frame of {topic}{named} is that of the robot's IMU"
                + ("" if self._robot else remedy)
            )
        return True

    def _recorded_robot(self) -> Robot | None:
        try:
            return Robot.load(self._bag.folder / ROBOT_FOLDER / "robot.yaml")
        except InputError:
            return None

    def of_imu(self, odom: Columns, states: Columns, joints: list[str]) -> Columns:
        """The inverse of `ImuMount.base`.

        With the IMU at p and R in the base's frame, and the base's twist (v0, w0) that would
        leave the IMU at rest while the joints move:

            w_imu = R^T (w - w0),    v_imu = R^T (v - v0 + (w - w0) x p).
        """
        if not self._of_base:
            return odom
        count = len(states["joint_pos"])
        position, quat, linear, angular = (
            odom.get(name, np.full((count, width), np.nan)) for name, width in _WIDTHS.items()
        )
        origin, back, v0, w0 = np.split(self._seen_from_imu(states, joints), [3, 7, 10], axis=1)
        turn = inverse(back.T)
        place = -np.column_stack(rotate(turn, origin.T))
        spin = angular - w0
        moved = {
            "base_pos": position + np.column_stack(rotate(quat.T, place.T)),
            "base_quat": np.column_stack(multiply(quat.T, turn)),
            "base_lin_vel": np.column_stack(
                rotate(back.T, (linear - v0 + np.cross(spin, place)).T)
            ),
            "base_ang_vel": np.column_stack(rotate(back.T, spin.T)),
        }
        return {name: moved[name] for name in odom}

    def _seen_from_imu(self, states: Columns, joints: list[str]) -> Floats:
        """(rows or 1, 13) the base's pose and twist, if the IMU rested at the origin."""
        robot = self._robot
        assert robot is not None
        mount = ImuMount.of(robot)
        state = RobotState(len(robot.joint_names))
        state.data[:] = 0.0
        state.base_quat[0] = 1.0
        between = [step.joint for step in mount.steps if step.joint is not None]
        if not between:
            return mount.base(state)[None]
        own = [robot.file.aliases.get(name, name) for name in joints]
        names = [robot.joint_names[at] for at in between]
        if "joint_vel" not in states or not set(names) <= set(own):
            problem = f"lacks the position or velocity of {listed(names)}, between the base's odom"
            raise InputError(f"{problem} and the IMU; leave that out with --topic odom=")
        places = [own.index(name) for name in names]
        rows = []
        for positions, velocities in zip(states["joint_pos"], states["joint_vel"], strict=True):
            state.joint_pos[between] = positions[places]
            state.joint_vel[between] = velocities[places]
            rows.append(mount.base(state))
        return np.array(rows)


def _has_our_variances(block: Block) -> bool:
    """Those of tilt and turning are constants, which tell our odom in a bag of a few topics."""
    if "pose.covariance" not in block or "twist.covariance" not in block:
        return False
    pose, twist = (block[f"{part}.covariance"][0, ::7].tolist() for part in ("pose", "twist"))
    return bool(pose[3:5] + twist[3:] == [TILT_STD**2] * 2 + [GYRO_STD**2] * 3)
