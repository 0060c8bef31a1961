"""Puts each point cloud where the robot was when it was measured, and keeps the map."""

import bisect
import collections
import math
from typing import NamedTuple

import numpy as np

from simreal_deploy.common.arrays import Floats
from simreal_deploy.common.errors import InputError, located
from simreal_deploy.estimation.elevation.elevation_map import ElevationMap, Patch
from simreal_deploy.estimation.elevation.robot_shape import RobotShape, Transform
from simreal_deploy.robot.input_spec import CloudSpec, HeightScan
from simreal_deploy.robot.kinematics import body_id
from simreal_deploy.robot.robot import Robot
from simreal_deploy.robot.state import RobotState

HISTORY = 2.0  # s of states
MAX_GAP = 0.1  # s between a measurement and the nearest state
JUMP = 0.5  # m between two states; the odometry has then started anew
SLACK = 1.0  # m of map beyond the scan: what has been seen ahead, and what passes between clouds
MAX_SIDE = 400  # cells
MAX_POINTS = 30_000  # of one cloud, in the window
MIN_POINTS = 10  # with fewer, the sensor is covered or looks elsewhere
# s after its stamp. A lidar's sweep takes 0.1 s, in which a foot swings by a whole step.
SWEEP = (-0.05, 0.0, 0.05, 0.1)
IDLE_MEMORY = 2.0  # s; while no policy runs the robot may be carried, which odometry misses


class _Sample(NamedTuple):
    time: float
    state: RobotState
    running: bool


class _Fix(NamedTuple):
    frame: str
    to_ours: Transform
    time: float


class Mapper:
    """Times are s on any one clock. What cannot be used raises an InputError that says why."""

    def __init__(self, robot: Robot, scan: HeightScan, spec: CloudSpec) -> None:
        self._spec = spec
        with located(field="cloud"):
            self._shape = RobotShape(robot, spec.frames, spec.margin)
        with located(field="simulate.height_scan.body"):
            self._body = robot.root_body if scan.body is None else body_id(robot, scan.body)
        reach = float(np.hypot(*scan.points()).max()) + SLACK
        if (side := math.ceil(2 * reach / spec.cell)) > MAX_SIDE:
            least = math.ceil(200 * reach / MAX_SIDE) / 100
            raise InputError(f"is too fine for so large a scan; use {least:g}", field="cloud.cell")
        self._map = ElevationMap(spec.cell, side)
        self._samples: collections.deque[_Sample] = collections.deque()
        self._fix: _Fix | None = None

    def add_state(self, time: float, state: RobotState, *, running: bool) -> None:
        """The state is kept, not copied."""
        samples = self._samples
        if not np.isfinite([*state.joint_pos, *state.base_pos, *state.base_quat]).all():
            return
        if samples and math.dist(state.base_pos, samples[-1].state.base_pos) > JUMP:
            samples.clear()
            self._map.forget_before(math.inf)
            self._fix = None
        if samples and time <= samples[-1].time:
            return
        samples.append(_Sample(time, state, running))
        while samples[0].time < time - HISTORY:
            samples.popleft()

    def add_odometry(self, time: float, frame: str, child: str, pose: Floats) -> None:
        """`pose` is x y z, w x y z of the robot's frame `child` in the fixed `frame`."""
        if not np.isfinite(pose).all() or abs(np.linalg.norm(pose[3:]) - 1) > 0.1:
            raise InputError("has a pose that is not finite, or no unit quaternion")
        self._shape.place(self._state_at(time))
        if (ours := self._shape.frame(child)) is None:
            raise InputError(f"is of {child[:64]!r}, {self._unknown}")
        theirs = Transform.of(pose[:3], pose[3:])
        self._fix = _Fix(frame.lstrip("/"), ours.after(theirs.inverse()), time)

    def add_cloud(self, time: float, frame: str, points: Floats) -> Patch:
        """`points` are (3, n) m in that frame. Gives the map with them."""
        shape = self._shape
        state = self._state_at(time)
        shape.place(state)
        body = shape.body(self._body).pos
        soles = shape.soles()
        self._map.centre_on(*body[:2])
        points = self._map.within(self._to_odometry(time, frame).apply(points))
        points = points[:, points[2] <= body[2] + self._spec.ceiling]
        if points.shape[1] > MAX_POINTS:  # at random, as every n-th would be stripes of an image
            points = points[:, np.random.default_rng(0).integers(points.shape[1], size=MAX_POINTS)]
        for shift in SWEEP:
            shape.place(state, self._nearest(time + shift).state.joint_pos)
            points = points[:, ~shape.contains(points)]
        if points.shape[1] < MIN_POINTS:
            raise InputError(
                f"has {points.shape[1]} points on the ground near the robot; check that the sensor "
                "is uncovered and looks down, and that its points are in m"
            )
        if not self._nearest(time).running:
            self._map.forget_before(time - IDLE_MEMORY)
            self._map.mark(soles, time)
        self._map.insert(points, time)
        return self._map.filled(soles[:, np.argsort(soles[2])[:1]])

    @property
    def _unknown(self) -> str:
        return "which is no body or site of the model; give its place under `cloud.frames`"

    def _to_odometry(self, time: float, frame: str) -> Transform:
        if (sensor := self._shape.frame(frame)) is not None:
            return sensor
        named = f"is in the frame {frame[:64]!r}"
        topic = self._spec.odometry
        if topic is None:
            remedy = "or for a map name the robot's odometry in that frame as `cloud.odometry`"
            raise InputError(f"{named}, {self._unknown}, {remedy}")
        fix = self._fix
        if fix is None or abs(time - fix.time) > HISTORY / 2:
            raise InputError(f"{named}, and no recent odometry has come on {topic}")
        if fix.frame != frame.lstrip("/"):
            raise InputError(f"{named}, but {topic} is in {fix.frame[:64]!r}; make them agree")
        return fix.to_ours

    def _nearest(self, time: float) -> _Sample:
        at = bisect.bisect(self._samples, time, key=lambda sample: sample.time)
        around = (self._samples[i] for i in (at - 1, at) if 0 <= i < len(self._samples))
        return min(around, key=lambda sample: abs(sample.time - time))

    def _state_at(self, time: float) -> RobotState:
        """The nearest, since states come at every servo tick."""
        if not self._samples:
            raise InputError("came before any state of the robot")
        sample = self._nearest(time)
        if abs(sample.time - time) > MAX_GAP:
            raise InputError(
                "has a stamp for which there is no state of the robot; check the clocks"
            )
        return sample.state
