"""Publishes a twin, the corrections that keep it in step, and its estimate."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from simreal_deploy.analysis.twin.twin import Gap, Twin
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.rotations import inverse, rotate
from simreal_deploy.ros.messages import conversions, topics
from simreal_deploy.ros.messages.template import Template
from simreal_deploy.servo.payloads import split_stamp

WORLD_FRAME = "twin_world"  # turned as the IMU's world, but with an origin of its own


class TwinPublisher:
    def __init__(self, node: Any, robot: Robot) -> None:
        names = robot.joint_names
        base = robot.source.model.body(robot.root_body).name
        forms = {
            topics.TWIN_JOINTS: Template(
                lambda v: conversions.joint_state(names, *v.reshape(3, -1)), 3 * len(names)
            ),
            topics.TWIN_JOINT_GAP: Template(
                lambda v: conversions.joint_state(names, None, None, v), len(names)
            ),
        }
        if robot.floating:
            forms[topics.TWIN_POSE] = Template(
                lambda v: conversions.stamped_pose(WORLD_FRAME, v), 7
            )
            forms[topics.TWIN_BASE_GAP] = Template(
                lambda v: conversions.wrench(base or "base_link", v), 6
            )
        self._outlets = [(topic.publisher(node), form) for topic, form in forms.items()]
        self._estimates = topics.TWIN_ESTIMATE.publisher(node)

    def twin(self, twin: Twin, gap: Gap, stamp: int) -> None:
        state = twin.state
        contents = [
            np.concatenate([state.joint_pos, state.joint_vel, state.joint_torque]),
            gap.joint_torque,
        ]
        if (pose := twin.base_pose) is not None:
            force = rotate(inverse(pose[3:].tolist()), gap.base_force.tolist())
            contents += [pose, np.concatenate([force, gap.base_torque])]
        for (publisher, form), values in zip(self._outlets, contents, strict=True):
            publisher.publish(form.fill(values, stamp))

    def estimate(self, estimate: Mapping[str, float], stamp: int) -> None:
        parts = dict.fromkeys(estimate, 1) | {"stamp": 2}
        values = np.array([*estimate.values(), *split_stamp(stamp)], dtype=float)
        self._estimates.publish(conversions.labelled(parts, values))
