"""One image of the real camera and the robot's pose then, from a bag or a picture file."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from simreal_deploy.common.errors import InputError, listed, located
from simreal_deploy.common.stamps import NANOSECONDS, stamp_of
from simreal_deploy.common.text_file import readable
from simreal_deploy.common.yaml_file import read_yaml
from simreal_deploy.imaging.decode import decode
from simreal_deploy.imaging.lens import Lens, is_rectified
from simreal_deploy.imaging.messages import PackedImage
from simreal_deploy.recording.reading.bag import Bag
from simreal_deploy.recording.reading.bag_log import stream_bag
from simreal_deploy.recording.reading.options import LogOptions
from simreal_deploy.recording.reading.table import Log
from simreal_deploy.robot.camera import Pixels
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.robot_file import CameraSettings

MAX_FILE = 256 << 20  # bytes of a picture
SAME_CLOCK = 1.0  # s from a stamp to the arrival, within which the stamp is believed
MOST_APART = 0.2  # s between an image and the state that goes with it


class Look(NamedTuple):
    image: Pixels
    """Decoded, at the size that the camera sent."""
    lens: Lens
    upside_down: bool
    pose: Log
    """One row, which has been through `for_robot`. Its assumptions are those of the whole look."""


class CameraTopics(NamedTuple):
    image: str
    info: str
    settings: CameraSettings

    def look(self, image: Any, info: Any, pose: Log) -> Look:
        """From their messages."""
        settings = self.settings
        rectified = is_rectified(self.image) if settings.rectified is None else settings.rectified
        with located(field=self.image):
            pixels = decode(image, settings.depth_unit)
        with located(field=self.info):
            return Look(pixels, Lens.of(info, rectified=rectified), settings.upside_down, pose)


def pose_log(
    robot: Robot, joints: Mapping[str, float], quat: list[float] | None, notes: list[str]
) -> Log:
    """`quat` is the IMU's, w x y z."""
    columns = {"joint_pos": np.array([list(joints.values())], float)}
    if quat is not None:
        columns["base_quat"] = np.array([quat])
    log = Log(path=robot.path, time=np.zeros(1), joint_names=list(joints), columns=columns)
    return replace(log, assumptions=notes).for_robot(robot)


def look_in_bag(bag: Bag, robot: Robot, topics: CameraTopics, at: float) -> Look:
    """The first image from `at` s after the first state."""
    image_topic, info_topic = bag.find(topics.image), bag.find(topics.info)
    if image_topic not in bag.images:
        others = f"choose among {listed(bag.images)} with --topic" if bag.images else "record it"
        raise InputError(f"has no images on {topics.image}; {others}", file=bag.path)
    if (info := next(bag.messages([info_topic]), None)) is None:
        raise InputError(f"has no CameraInfo on {topics.info}; record it too", file=bag.path)
    options = LogOptions(robot=robot)
    origin = next(stream_bag(bag, options, None)).origin
    for _, logged, image in bag.messages([image_topic]):
        stamp = stamp_of(image)
        # In lockstep, stamps and arrivals drift apart; our own stamps are the robot's all the same.
        believed = abs(stamp - logged) < SAME_CLOCK * NANOSECONDS or "policy/images" in topics.image
        if (time := ((stamp if believed else logged) - origin) / NANOSECONDS) >= at:
            break
    else:
        raise InputError(f"has no image from {at:g} s on; give an earlier --at", file=bag.path)
    nearest = []
    for piece in stream_bag(bag, options, None):
        nearest.append(piece.rows(np.abs(piece.time - time).argmin(0, keepdims=True)))
        if piece.time[-1] >= time:
            break
    pose = min(nearest, key=lambda row: abs(row.time[0] - time))
    if abs(pose.time[0] - time) > MOST_APART:
        problem = f"has no state at {time:.2f} s, the time of the image; give another --at"
        raise InputError(problem, file=bag.path)
    notes = [f"the image is that of {time:.2f} s on {image_topic}", *pose.assumptions]
    with located(bag.path):
        return topics.look(image, info[2], replace(pose, assumptions=notes).for_robot(robot))


def read_picture(path: Path, depth_unit: float | None) -> Pixels:
    """A PNG or JPEG. Depth is a PNG of 16 bits, in mm unless it has another unit."""
    with readable(path), located(path):
        if path.stat().st_size > MAX_FILE:
            raise InputError(f"is over {MAX_FILE >> 20} MiB; give one picture, or a bag")
        return decode(PackedImage(0, path.suffix.lstrip("."), path.read_bytes()), depth_unit)


def ideal_lens(image: Pixels, across: float) -> Lens:
    """With square pixels and no distortion, for a view of so many rad."""
    height, width = image.shape[:2]
    focal = width / (2 * math.tan(across / 2))
    return Lens(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)


def read_lens(path: Path, *, rectified: bool) -> Lens:
    """From the YAML file that ROS's camera_calibration writes."""
    content = read_yaml(path)
    with located(path):
        try:
            info = SimpleNamespace(
                width=content["image_width"],
                height=content["image_height"],
                k=content["camera_matrix"]["data"],
                d=content["distortion_coefficients"]["data"],
                p=content["projection_matrix"]["data"],
                distortion_model=content.get("distortion_model", "plumb_bob"),
                binning_x=0,
                binning_y=0,
                roi=SimpleNamespace(width=0, height=0, x_offset=0, y_offset=0),
            )
            return Lens.of(info, rectified=rectified)
        except (KeyError, TypeError, ValueError):
            raise InputError(
                "needs image_width, image_height, camera_matrix, distortion_coefficients and "
                "projection_matrix; give the file that camera_calibration saves"
            ) from None
