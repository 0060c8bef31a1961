import math

import mujoco
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support.worlds import plant_in

from simreal_deploy import InputError, Robot
from simreal_deploy.common.schema import parse
from simreal_deploy.robot.camera import Camera
from simreal_deploy.sim.cameras.feed import CameraFeed
from simreal_deploy.sim.cameras.renderer import FrameRenderer
from simreal_deploy.sim.cameras.snapshot import snapshots
from simreal_deploy.sim.plant import Plant

# A head that slides along x, 1 m above a floor, and faces a wall at x = 2.
ROOM = """
<mujoco>
  <option timestep="0.002" gravity="0 0 0"/>
  <worldbody>
    <geom type="plane" size="0 0 1"/>
    <geom type="box" pos="2.5 0 0" size="0.5 50 50"/>
    {scenery}
    <body name="stand" pos="0 0 1">
      <body name="head">
        <joint name="rail" type="slide" axis="1 0 0"/>
        <inertial pos="0 0 0" mass="1" diaginertia="1 1 1"/>
        {head}
        <body name="visor">{visor}</body>
      </body>
    </body>
  </worldbody>
  <actuator><motor joint="rail" ctrlrange="-10 10"/></actuator>
</mujoco>
"""
PANE = '<geom type="box" pos="0.5 0 0" size="0.05 0.9 0.9" {}/>'
DOWN = [math.sqrt(0.5), 0, math.sqrt(0.5), 0]


def renderer_in(folder, scenery="", head="", visor="", count=1, world=None, **keys):
    model = ROOM.format(scenery=scenery, head=head, visor=visor)
    plant = plant_in(folder, model, count, camera=world or {})
    usual = {"kind": "depth", "width": 4, "height": 2, "mount": {"body": "head"}}
    camera = parse(Camera, usual | {"fov": [math.pi / 2, 2 * math.atan(0.5)]} | keys)
    return FrameRenderer(plant, "eye", camera)


def test_depth_is_along_the_axis(tmp_path):
    frame = renderer_in(tmp_path).render()
    assert (frame.dtype, frame.tolist()) == (np.float32, [[2] * 4] * 2)


def test_rays_go_through_pixel_centres_with_row_0_on_top_and_column_0_on_the_left(tmp_path):
    # The top left ray is (1, 0.75, 0.25).
    bead = '<geom type="box" pos="1.001 0.75 1.25" size="0.001 0.002 0.002"/>'
    assert_allclose(renderer_in(tmp_path, bead).render(), [[1, 2, 2, 2], [2, 2, 2, 2]])


def test_the_sky_and_what_is_beyond_far_are_no_hit(tmp_path):
    back = {"body": "world", "pos": [0, 0, 1], "quat": [0, 0, 0, 1]}
    assert_allclose(renderer_in(tmp_path, mount=back).render()[:, 0], [np.inf, 4])
    assert np.isposinf(renderer_in(tmp_path, mount=back, far=3.9).render()).all()


@pytest.mark.parametrize(("near", "depth"), [(0.44, 0.45), (0.56, 2.0)])
def test_what_is_nearer_than_near_is_seen_through(tmp_path, near, depth):
    assert_allclose(renderer_in(tmp_path, head=PANE.format(""), near=near).render(), depth, 1e-6)


@pytest.mark.parametrize(("ignored", "depth"), [("stand", 0.45), ("head", 2), ("visor", 2)])
def test_an_ignored_body_takes_what_is_welded_to_it(tmp_path, ignored, depth):
    renderer = renderer_in(tmp_path, head=PANE.format(""), visor=PANE.format(""), ignore=[ignored])
    assert_allclose(renderer.render(), depth, 1e-6)


def test_ignoring_a_fixed_base_leaves_the_floor(tmp_path):
    assert_allclose(renderer_in(tmp_path, mount={"quat": DOWN}, ignore=["stand"]).render(), 1, 1e-6)


def test_a_camera_looks_out_of_its_housing_also_where_an_error_puts_it_inside(tmp_path):
    skull = '<geom size="0.1" pos="-0.101 0 0"/>'
    world = {"position_error": [{"uniform": [-0.1, -0.01]}, 0, 0]}
    renderer = renderer_in(tmp_path, visor=skull, world=world)
    assert_allclose(renderer.render(), 2 - renderer.plant.draw["camera.position_error"][0, 0], 1e-6)


@pytest.mark.parametrize(
    ("parts", "depth"),
    [
        ({"head": PANE.format('group="3"')}, 0.45),
        ({"head": PANE.format('group="3"'), "visor": '<geom size="0.1" pos="-1 0 0"/>'}, 2),
        ({"head": PANE.format('contype="0" conaffinity="0"')}, 0.45),
        ({"head": PANE.format('contype="0" conaffinity="0" group="4"')}, 2),
        ({"head": PANE.format('rgba="1 1 1 0"')}, 2),
        ({"scenery": '<geom type="box" pos="1.5 0 0" size="0.5 9 9" group="3"/>'}, 1),
    ],
    ids=["collision only", "has visuals", "visual", "hidden marker", "transparent", "hidden wall"],
)
def test_which_shapes_are_seen(tmp_path, parts, depth):
    assert_allclose(renderer_in(tmp_path, **parts).render(), depth, 1e-6)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"mount": None}, r"images.eye.camera: cannot be simulated without a `mount`"),
        ({"mount": {"body": "haed"}}, r"images.eye.camera.mount.body: .*haed.*head"),
        ({"ignore": ["vizor"]}, r"images.eye.camera.ignore: .*vizor.*visor"),
    ],
)
def test_a_camera_that_cannot_be_placed_is_refused(tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        renderer_in(tmp_path, **keys)


def test_errors_of_pose_are_in_the_cameras_frame(tmp_path):
    """It looks down from 1 m. Forward is down, and a pitch further down turns its rays back."""
    world = {"position_error": [0.2, 0, 0], "rotation_error": [0, 0.1, 0]}
    frame = renderer_in(tmp_path, mount={"body": "head", "quat": DOWN}, world=world).render()
    ups = np.array([0.25, -0.25])
    assert_allclose(frame[:, 0], 0.8 / (math.cos(0.1) + ups * math.sin(0.1)), 1e-6)


def test_a_wider_view_meets_the_floor_sooner(tmp_path):
    assert_allclose(renderer_in(tmp_path, world={"fov_scale": 4}).render()[:, 0], [2, 1])


def test_noise_grows_with_the_square_of_depth_and_holes_are_nan(tmp_path):
    world = {"depth_noise": 0.01, "depth_holes": 0.2}
    renderer = renderer_in(tmp_path, world=world, width=80, height=40)
    frame = renderer.render(number=1)
    assert np.isnan(frame).mean() == pytest.approx(0.2, abs=0.02)
    assert (np.nanmean(frame), np.nanstd(frame)) == pytest.approx((2, 0.04), abs=0.002)
    assert_array_equal(renderer.render(number=1), frame)
    assert not np.array_equal(np.isnan(renderer.render(number=2)), np.isnan(frame))


def test_another_process_renders_the_same_from_the_seed_and_a_snapshot(tmp_path):
    world = {"rotation_error": {"uniform": [-0.2, 0.2]}, "depth_noise": 0.01}
    renderer = renderer_in(tmp_path, count=3, world=world)
    plant = renderer.plant
    plant.begin(np.array([[0.0], [0.3], [0.6]]), [(7, 0), (7, 1), (7, 2)])
    frames = [renderer.render(index=index, number=5) for index in range(3)]
    alone = FrameRenderer.alone(plant.robot, plant.draw.world, (7, 1), "eye", renderer.camera)
    assert_array_equal(alone.render(snapshots(plant.batch)[1], number=5), frames[1])
    assert not np.allclose(frames[0] - 0.3, frames[1], atol=0.01)


def film(tmp_path, asks, world=None, **keys):
    """By ms, the (number, ms of exposure by its pixels, age in ms) that a policy at 50 Hz gets."""
    renderer = renderer_in(tmp_path, world=world, **keys)
    feed = CameraFeed(renderer, 50)
    feed.start(0.0)
    got = {}
    for ms in range(-100, max(asks) + 1, 2):
        feed.expose(ms / 1000, np.array([[ms / 1000]]))  # the head moves at 1 m/s
        if ms >= 0 and ms % 20 == 0:
            number, age = feed.deliver(ms / 1000)
            got[ms] = number[0], round(1000 * (2 - feed.frames[0, 0, 0])), round(1000 * age[0])
    return [got[ms] for ms in asks]


def test_by_default_each_tick_has_a_frame_of_that_moment(tmp_path):
    assert film(tmp_path, [0, 20, 400]) == [(0, 0, 0), (1, 20, 0), (20, 400, 0)]


def test_a_slow_and_late_camera(tmp_path):
    got = film(tmp_path, [0, 120, 140], {"delay": 0.03}, rate=10)
    assert got == [(0, -100, 100), (1, 0, 120), (2, 100, 40)]


def test_a_frozen_camera_stamps_the_same_pixels_anew(tmp_path):
    got = film(tmp_path, [100, 120, 400], {"freeze_time": 0.1, "depth_noise": 1e-6})
    assert got == [(5, 100, 0), (6, 100, 0), (20, 100, 0)]


def test_the_hiking_policys_frames_are_reproduced(shared):
    case = shared / "vision/instinct_g1_hiking"
    trace = np.load(case / "trace.npz")
    robot = Robot.load(case / "robot/robot.yaml")
    mount = {
        "body": "torso_link",
        "pos": [0.0487988662, 0.01, 0.4378029938],
        "quat": [0.9135367613, 0.0043633093, 0.4067366431, 0.0],
    }
    fov = [2 * math.atan(1.9829684972 / 2), 2 * math.atan(1.1152440419 / 2)]
    keys = {"kind": "depth", "width": 64, "height": 36, "fov": fov, "near": 0.1, "mount": mount}
    renderer = FrameRenderer(Plant(robot), "depth", parse(Camera, keys))
    model = renderer.plant.model
    data = mujoco.MjData(model)
    joints = [model.joint(name).qposadr[0] for name in trace["joint_names"]]
    angles, torsos, places, frames = (
        trace[name] for name in ("joint_pos", "base_quat", "truth_pos", "input.depth")
    )
    differing = 0
    for tick in range(0, 400, 20):
        data.qpos[:7] = [*places[tick], 1, 0, 0, 0]
        data.qpos[joints] = angles[tick]
        mujoco.mj_kinematics(model, data)
        to_pelvis = data.body("torso_link").xquat * [1, -1, -1, -1]
        mujoco.mju_mulQuat(data.qpos[3:7], torsos[tick].astype(float), to_pelvis)
        snapshot = snapshots(renderer.plant.batch)[0]
        snapshot[: model.nq] = data.qpos
        seen = np.minimum(renderer.render(snapshot), 1e6)
        differing += np.sum(~np.isclose(seen, frames[tick].reshape(36, 64), rtol=1e-4, atol=0))
    # In MuJoCo 3.17, mj_multiRay misses a foot's capsule with two of these rays; mj_ray does not.
    assert differing <= (2 if mujoco.__version__.startswith("3.") else 0)
