"""A policy's extra inputs, as they come in on topics."""

import functools
import importlib
import math
import time
from typing import Any, NamedTuple

import numpy as np
from rclpy.exceptions import InvalidTopicNameException
from rclpy.validate_topic_name import validate_topic_name

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, located, unknown
from simreal_deploy.policy.policy import Policy
from simreal_deploy.robot.frame_names import base_frame
from simreal_deploy.robot.input_spec import POSE_TYPE, InputSpec
from simreal_deploy.ros.messages.topics import Topic

# A bundle names the type, so it must not be able to have just any module imported.
PACKAGES = ("geometry_msgs", "nav_msgs", "sensor_msgs", "std_msgs")
IMAGES = ("Image", "CompressedImage")
UNIT_TOLERANCE = 0.01  # of a quaternion's length; one that is typed has few digits


def _numbers(value: Any) -> list[float]:
    if not hasattr(value, "get_fields_and_field_types"):
        return list(np.ravel(np.asarray(value, dtype=float)))
    fields = list(value.get_fields_and_field_types())
    order = "wxyz" if sorted(fields) == list("wxyz") else fields
    return [number for field in order for number in _numbers(getattr(value, field))]


class Reading(NamedTuple):
    values: Floats
    """Of the last message that fitted."""
    heard: float = -math.inf
    """When it came, on the monotonic clock."""
    flaw: str = ""
    """Of any later message."""


class TopicInput:
    def __init__(self, spec: InputSpec, size: int, base: str = "base_link") -> None:
        """`base` is the frame of the robot's root, which an object's pose has to be in."""
        self._spec = spec
        self._base = base
        self._size = size
        package, _, name = spec.type.replace("/msg/", "/").partition("/")
        if package not in PACKAGES:
            raise InputError(unknown("package", package, PACKAGES), field="type")
        kinds = vars(importlib.import_module(f"{package}.msg"))
        if not (name[:1].isupper() and name in kinds):
            known = (each for each in kinds if each[0].isupper())
            raise InputError(unknown("message", name, known), field="type")
        if name == "PointCloud2" and spec.field == "data":
            problem = (
                "gives the bytes of a point cloud; add training's grid, `simulate.height_scan`"
            )
            raise InputError(problem, field="field")
        if name in IMAGES and spec.field == "data":
            raise InputError(
                f"gives the bytes of a {name}, in whatever order its encoding has them; describe "
                "the camera under `images`, and name it in `image_inputs`, as in docs/cameras.md",
                field="field",
            )
        try:
            validate_topic_name(spec.topic)
        except InvalidTopicNameException:
            raise InputError(
                "is no ROS name; use letters, digits, _ and /", field="topic"
            ) from None
        self.topic = Topic(str(spec.topic), kinds[name], foreign=True)
        try:
            fixed = self._read(self.topic.kind()).size
        except (AttributeError, TypeError, ValueError):
            problem = f"{spec.type} has no numbers at {spec.field!r}; name a field that has"
            raise InputError(problem, field="field") from None
        if fixed > size:
            problem = f"has {fixed} numbers, but the policy reads {size}; name a part of it"
            raise InputError(problem, field="field")
        if spec.object and not hasattr(self.topic.kind(), "header"):
            problem = f"has no header to name the pose's frame; use {POSE_TYPE}"
            raise InputError(problem, field="type")
        self.reading = Reading(np.zeros(size))

    def _read(self, message: Any) -> Floats:
        return np.array(_numbers(functools.reduce(getattr, self._spec.field.split("."), message)))

    def take(self, message: Any) -> None:
        """A message that does not fit is never padded; it counts as none."""
        try:
            values = self._read(message)
        except (TypeError, ValueError):
            values = np.full(self._size, np.nan)
        if values.size != self._size:
            flaw = f"; the last had {values.size} values, not {self._size}"
            self.reading = self.reading._replace(flaw=flaw)
        elif not np.isfinite(values).all():
            self.reading = self.reading._replace(flaw="; the last was not finite")
        elif self._spec.object and (flaw := self._pose_flaw(message.header.frame_id, values)):
            self.reading = self.reading._replace(flaw=flaw)
        else:
            self.reading = Reading(values, time.monotonic())

    def _pose_flaw(self, frame: str, pose: Floats) -> str:
        """A tracker's own frame is the camera's, so one without a name is not the robot's."""
        if frame.lstrip("/") != self._base:
            return f"; the last was in frame {frame[:64]!r}, so transform it to {self._base}"
        if abs(np.linalg.norm(pose[3:]) - 1.0) > UNIT_TOLERANCE:
            return "; the last had an orientation that is no unit quaternion"
        return ""

    def lacking(self) -> str:
        """Empty while the input is fresh."""
        if time.monotonic() - self.reading.heard <= self._spec.max_age:
            return ""
        return f"a message on {self.topic.name} within {self._spec.max_age:g} s{self.reading.flaw}"


def topic_inputs(policy: Policy) -> dict[str, TopicInput]:
    """Each input that is read from a topic as it is."""
    found = {}
    for name, spec in policy.contract.inputs.items():
        if spec.topic is not None and spec.cloud is None:
            with located(policy.bundle.path, f"inputs.{name}"):
                found[name] = TopicInput(spec, policy.inputs[name], base_frame(policy.robot))
    return found
