"""A height scan from point clouds, against the simulator's own on stairs."""

import struct
from types import SimpleNamespace

import mujoco
import numpy as np
import pytest

from simreal_deploy import InputError, Robot, RobotState
from simreal_deploy.common.schema import parse
from simreal_deploy.estimation.elevation.mapper import Mapper
from simreal_deploy.estimation.elevation.point_cloud import cloud_points
from simreal_deploy.estimation.elevation.robot_shape import Transform
from simreal_deploy.estimation.elevation.scan import ScanSampler
from simreal_deploy.robot.input_spec import CloudSpec, HeightScan, InputSpec, Sensor
from simreal_deploy.robot.rotations import from_euler
from simreal_deploy.sim.sensors import Sensors

SCAN = HeightScan()
RISE, TREAD, FIRST = 0.12, 0.3, 1.0  # m
LIDAR = {"pos": (0.35, 0.0, -0.02), "quat": from_euler(np.array([np.pi, 0.3, 0.0]))}
HEIGHT = 0.3  # m of the trunk over the soles, in the pose below
STANCE = np.tile([0.0, 0.86, -1.72], 4)


class Stairs:
    """A Go2 that is carried over them, with a lidar that sees all around below its chin."""

    def __init__(self):
        self.robot = Robot.load("go2")
        spec = mujoco.MjSpec.from_file(str(self.robot.source.path))
        for step in range(4):  # up, and 3.2 m from the start down again
            half = (1.5 - step * TREAD, 3, (step + 1) * RISE)
            box = spec.worldbody.add_geom(size=half, pos=(FIRST + 1.5, 0, 0), conaffinity=1)
            box.type = mujoco.mjtGeom.mjGEOM_BOX
        self.model = spec.compile()
        self.data = mujoco.MjData(self.model)
        self.sensors = Sensors(self.robot, self.model, {"scan": Sensor(height_scan=SCAN)})
        self.sampler = ScanSampler(self.robot, SCAN)
        self.random = np.random.default_rng(0)

    def mapper(self, **keys):
        return Mapper(self.robot, SCAN, CloudSpec(**{"frames": {"lidar": LIDAR}, **keys}))

    def pose(self, x, yaw=0.0, swing=0.0):
        ramp = np.interp(x, [FIRST - 0.45, FIRST + 0.8, FIRST + 2.2, FIRST + 3.45], [0, 1, 1, 0])
        pitch = -0.3 * np.sign(FIRST + 1.5 - x) * (0 < ramp < 1)
        quat = from_euler(np.array([0.0, pitch, yaw]))
        joints = STANCE + swing * np.array([0, 1, 0, 0, -1, 0, 0, -1, 0, 0, 1, 0])
        self.data.qpos = [x, 0.2 * x, HEIGHT + 4 * RISE * ramp, *quat, *joints]
        mujoco.mj_kinematics(self.model, self.data)
        state = RobotState.zeros(self.robot)
        state.joint_pos = joints
        state.base_pos = self.data.site("imu").xpos
        state.base_quat = quat
        return state

    def sensor(self):
        return Transform.of(self.data.qpos[:3], self.data.qpos[3:7]).after(Transform.of(**LIDAR))

    def cloud(self, count=2500, ahead=-1.0):
        """(3, points) in the lidar's frame, legs included. Rays go no further back than `ahead`."""
        rays = self.random.normal(size=(count, 3))
        rays[:, 2] = np.abs(rays[:, 2]) / 2 - 0.1
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
        rays = rays[rays[:, 0] > ahead]
        sensor = self.sensor()
        hit = np.zeros(1, np.int32)
        turned = rays @ sensor.matrix.T
        ranges = [
            mujoco.mj_ray(self.model, self.data, sensor.pos, r, None, 1, -1, hit) for r in turned
        ]
        ranges = np.array(ranges)
        return (rays * (ranges + self.random.normal(0, 0.005, len(rays)))[:, None])[ranges > 0].T

    def error(self, patch, state):
        return np.abs(self.sampler(patch, state) - self.sensors.read(self.data.qpos)["scan"])

    def cross(self, mapper, end, *, drift=0.0, ahead=-1.0):
        """Each value's error, at 0.7 m/s, half a period after each cloud of 10 Hz."""
        errors = []
        for tick, x in enumerate(np.arange(0, end, 0.035)):
            state = self.pose(x, yaw=0.2, swing=0.4 * np.sin(tick))
            state.base_pos[2] += drift * x
            mapper.add_state(tick / 20, state, running=tick > 0)
            if tick % 2 == 0:
                patch = mapper.add_cloud(tick / 20, "go2/lidar", self.cloud(ahead=ahead))
            else:
                errors.append(self.error(patch, state))
        return np.array(errors)


@pytest.fixture(scope="module")
def stairs():
    return Stairs()


def test_the_scan_is_the_simulators_up_and_down_stairs(stairs):
    errors = stairs.cross(stairs.mapper(), 4.5)
    assert np.median(errors) < 0.005
    assert (errors < 0.03).mean() > 0.93  # the rest are on an edge, or in its shadow
    assert errors.max() < RISE + 0.02


def test_ground_that_has_left_the_view_is_remembered_though_the_height_drifts(stairs):
    errors = stairs.cross(stairs.mapper(), 2.2, drift=0.1, ahead=0.3)[-1]
    ahead, left = SCAN.points()
    assert np.median(errors[(ahead < 0) & (np.abs(left) < 0.25)]) < 0.01


def test_the_robots_legs_are_no_ground(stairs):
    state = stairs.pose(-1.0)
    points = stairs.cloud()
    assert (stairs.sensor().apply(points)[2] > 0.1).sum() > 50
    mapper = stairs.mapper()
    mapper.add_state(0.0, state, running=False)
    mapper.add_state(0.05, stairs.pose(-1.0, swing=0.6), running=False)
    late_in_the_sweep = stairs.cloud()
    patch = mapper.add_cloud(0.0, "lidar", np.hstack([points, late_in_the_sweep]))
    assert stairs.error(patch, state).max() < 0.02


def test_unseen_ground_under_the_robot_is_level_with_its_feet(stairs):
    state = stairs.pose(FIRST + 1.5)  # on the landing; the floor below is all that it is shown
    floor = np.array([[x, y, 0.0] for x in (3.9, 4.0, 4.1, 4.2) for y in (0.4, 0.5, 0.6)]).T
    mapper = stairs.mapper()
    mapper.add_state(0.0, state, running=False)
    patch = mapper.add_cloud(0.0, "lidar", stairs.sensor().inverse().apply(floor))
    assert stairs.error(patch, state)[np.abs(SCAN.points()[0]) < 0.55].max() < 0.01


@pytest.mark.parametrize(("running", "remembered"), [(True, True), (False, False)])
def test_the_map_is_forgotten_while_the_robot_may_be_carried(stairs, running, remembered):
    state = stairs.pose(-1.0)
    mapper = stairs.mapper()
    for time, (x, z) in ((0.0, (-1.7, 0.2)), (3.0, (-0.3, 0.0))):
        mapper.add_state(time, state, running=running)
        line = np.array([[x, y, z] for y in np.linspace(-0.5, 0.5, 20)]).T
        patch = mapper.add_cloud(time, "lidar", stairs.sensor().inverse().apply(line))
    assert (patch.heights.max() > 0.1) == remembered


def test_a_map_in_another_odometrys_frame_is_placed_by_that_odometry(stairs):
    state = stairs.pose(0.6, yaw=0.4)
    theirs = Transform.of((5.0, -3.0, 1.0), from_euler(np.array([0.0, 0.0, 2.0])))
    x, y = np.mgrid[-1:2.5:0.03, -1.5:1.5:0.03].reshape(2, -1)
    ground = RISE * np.ceil((x - FIRST) / TREAD).clip(0, 4)
    points = theirs.apply(np.hstack([[x, y, ground], [x, y, 0 * x + 2.0]]))  # and a ceiling
    pose = [*theirs.apply(stairs.data.qpos[:3, None])[:, 0], *from_euler(np.array([0, -0.3, 2.4]))]
    mapper = stairs.mapper(odometry="lio/odom")
    mapper.add_state(0.0, state, running=True)
    with pytest.raises(InputError, match="no recent odometry has come on lio/odom"):
        mapper.add_cloud(0.0, "odom", points)
    mapper.add_odometry(0.0, "odom", "base_link", np.array(pose))
    assert (stairs.error(mapper.add_cloud(0.0, "odom", points), state) < 1e-3).mean() > 0.93
    with pytest.raises(InputError, match="frame 'map', but lio/odom is in 'odom'"):
        mapper.add_cloud(0.0, "map", points)


@pytest.mark.parametrize(
    ("time", "frame", "scale", "problem"),
    [
        (0.0, "odom", 1, "'odom', which is no body or site.*cloud.odometry"),
        (0.0, "", 1, "'', which is no body or site"),
        (0.0, "lidar", 1000, "0 points on the ground near the robot"),
        (-0.5, "lidar", 1, "no state of the robot"),
    ],
)
def test_a_cloud_that_cannot_be_placed_is_refused(stairs, time, frame, scale, problem):
    mapper = stairs.mapper()
    mapper.add_state(0.0, stairs.pose(0.0), running=False)
    with pytest.raises(InputError, match=problem):
        mapper.add_cloud(time, frame, scale * stairs.cloud(200))


def message(data, fields, **keys):
    fields = [SimpleNamespace(name=n, offset=at, datatype=kind) for n, at, kind in fields]
    return SimpleNamespace(data=data, fields=fields, **{"is_bigendian": False, **keys})


@pytest.mark.parametrize("order", "<>")
def test_any_layout_of_fields_and_rows_is_read(order):
    rows = [[(1, 2, 3), (np.nan, 0, 1)], [(0, 0, 0), (4, 5, 6)], [(np.inf, 1, 1), (0, 0, 7)]]
    packed = [b"".join(struct.pack(f"{order}Bdff", 9, z, x, y) for x, y, z in row) for row in rows]
    fields = [("ring", 0, 2), ("z", 1, 8), ("x", 9, 7), ("y", 13, 7)]
    sizes = {"height": 3, "width": 2, "point_step": 17, "row_step": 37}
    cloud = message(b"pad".join(packed), fields, **sizes, is_bigendian=order == ">")
    assert cloud_points(cloud).T.tolist() == [[1, 2, 3], [4, 5, 6], [0, 0, 7]]
    cloud.height = 4
    with pytest.raises(InputError, match="less data than its sizes"):
        cloud_points(cloud)
    cloud.fields[1].datatype = 3
    with pytest.raises(InputError, match="no floats"):
        cloud_points(cloud)


def test_a_cloud_needs_its_grid_and_may_be_older_than_other_inputs():
    entry = {"topic": "points", "type": "sensor_msgs/msg/PointCloud2"}
    with pytest.raises(InputError, match="a point cloud needs training's grid"):
        parse(InputSpec, entry | {"cloud": {}})
    assert parse(InputSpec, entry).cloud is None
    spec = parse(InputSpec, entry | {"simulate": {"height_scan": {}}})
    assert (spec.cloud, spec.max_age) == (CloudSpec(), 0.5)
