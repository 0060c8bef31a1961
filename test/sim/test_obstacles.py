import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation
from support.worlds import BRICK, plant_in, run

from simreal_deploy import InputError
from simreal_deploy.analysis.twin.nominal import nominal_world
from simreal_deploy.common.schema import parse
from simreal_deploy.robot.camera import Camera
from simreal_deploy.robot.input_spec import Sensor
from simreal_deploy.sim.cameras.renderer import FrameRenderer
from simreal_deploy.sim.sensors import Sensors
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.parameters import select

STAIRS = {"rise": 0.1, "run": 1.0, "steps": 3, "distance": 1.25, "landing": 2.0}
PAIRED = BRICK.replace('name="floor"', 'name="floor" contype="0" conaffinity="0"').replace(
    "</mujoco>", '<contact><pair geom1="sole" geom2="floor"/></contact></mujoco>'
)


def scan(plant, index=0, **grid):
    """The ground's z on a grid about the start."""
    sensor = parse(Sensor, {"height_scan": {"offset": 0.0} | grid})
    depths = Sensors(plant.robot, plant.model, {"scan": sensor}).of(plant.batch, index)["scan"]
    return plant.truth[index, 2] - depths


def put(plant, *position):
    base = np.tile([*position, 1, *[0] * 9], (plant.batch.nsim, 1)).astype(float)
    plant.begin(np.zeros(1), range(plant.batch.nsim), base=base)


@pytest.mark.parametrize("size", [[16, 0], [0, 16]])
def test_stairs_go_up_and_down_on_every_side(tmp_path, size):
    heights = scan(plant_in(tmp_path, BRICK, stairs=STAIRS), size=size, resolution=1.0)
    outwards = [0, 0, 0.1, 0.2, 0.3, 0.3, 0.2, 0.1, 0]
    assert_allclose(heights, outwards[:0:-1] + outwards, atol=1e-9)


def test_each_simulation_has_stairs_of_its_own_for_a_scan_and_a_camera(tmp_path):
    drawn = {"rise": {"uniform": [0.05, 0.2]}, "steps": {"choice": [1, 2]}, "landing": 3.0}
    plant = plant_in(tmp_path, BRICK, 6, stairs=STAIRS | drawn)
    above = {"body": "world", "pos": [3, 0, 2], "quat": [math.sqrt(0.5), 0, math.sqrt(0.5), 0]}
    camera = {"kind": "depth", "width": 1, "height": 1, "fov": [0.1, 0.1], "mount": above}
    renderer = FrameRenderer(plant, "eye", parse(Camera, camera))
    assert set(plant.draw["stairs.steps"]) == {1, 2}
    for index, top in enumerate(plant.draw["stairs.rise"] * plant.draw["stairs.steps"]):
        assert scan(plant, index, size=[6, 0], resolution=6.0) == pytest.approx([top, top])
        assert renderer.render(index=index).item() == pytest.approx(2 - top)


@pytest.mark.parametrize("model", [BRICK, PAIRED], ids=["by groups", "by pairs"])
@pytest.mark.parametrize("slope", [0.0, 0.1])
def test_stairs_bear_a_robot_whose_height_counts_from_them(tmp_path, model, slope):
    stairs = STAIRS | {"rise": {"uniform": [0.1, 0.15]}}
    plant = plant_in(tmp_path, model, 2, stairs=stairs, ground_slope=slope)
    put(plant, 4.0, 3.0, 0.6 + 4 * slope)
    for _ in range(5):
        plant.step(100)
    top = 3 * plant.draw["stairs.rise"] / math.cos(slope) + plant.truth[:, 0] * math.tan(slope)
    assert_allclose(plant.truth[:, 2], top + 0.05, atol=0.002)
    assert_allclose(plant.height(), 0.05, atol=0.002)


def test_a_gantry_sets_a_robot_down_on_top_of_high_stairs(tmp_path):
    plant = plant_in(tmp_path, BRICK, stairs=STAIRS | {"rise": 1.0})
    assert plant.standing_base(np.zeros(1), np.array([4.0, 0.0]))[2] == pytest.approx(3.05, 1e-3)


@pytest.mark.parametrize(
    ("shape", "height"),
    [
        ('pos="5 0 0.25" size="1 1 0.25"', 0.3),
        ('pos="5 0 0.25" size="0.05 0.05 0.25"', 0.8),
        ('pos="5 0 1.5" size="1 1 0.05"', 0.8),
    ],
    ids=["a platform", "a post between the legs", "a table above"],
)
def test_height_counts_from_the_models_own_terrain(tmp_path, shape, height):
    plant = plant_in(
        tmp_path, BRICK.replace("<worldbody>", f'<worldbody><geom type="box" {shape}/>')
    )
    put(plant, 5.0, 0.0, 0.8)
    assert plant.height() == pytest.approx([height])


def test_boxes_are_scattered_about_a_clear_start_and_differ_by_seed(tmp_path):
    boxes = {"height": 0.2, "size": 0.4, "count": 10, "distance": 0.8, "spread": 1.0}
    plant = plant_in(tmp_path, BRICK, 2, boxes=boxes)
    first, second = (scan(plant, at, size=[5, 5], resolution=0.1).round(9) for at in range(2))
    x, y = np.meshgrid(*[np.linspace(-2.5, 2.5, 51)] * 2)
    radii = np.hypot(x, y).ravel()[first > 0]
    assert set(first) == {0, 0.2}
    assert 0.8 <= radii.min() < radii.max() <= 0.8 + 1.0 + 0.4 * math.sqrt(2)
    assert 0.7 * 10 * 0.4**2 < (first > 0).sum() * 0.1**2 < 1.1 * 10 * 0.4**2
    assert (first != second).any()
    for place in np.flatnonzero(first)[::20]:  # a robot on any of them is level with it
        point = np.array([[[x.flat[place], y.flat[place]]]] * 2)
        assert plant._obstacles.tops(point)[0, 0] == 0.2


def test_obstacles_that_are_not_met_change_nothing(tmp_path):
    plain = run(plant_in(tmp_path, BRICK), 0.1, torque=0.1)
    among = run(plant_in(tmp_path, BRICK, stairs=STAIRS, boxes={"height": 0.2}), 0.1, torque=0.1)
    assert_allclose(among.data, plain.data, atol=1e-6)


def test_a_key_without_the_height_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"stairs.run: has no effect without stairs.rise"):
        plant_in(tmp_path, BRICK, stairs={"run": 0.3})


def test_a_frame_among_obstacles_is_that_of_single_rays(tmp_path):
    """No shape is culled that a ray would meet."""
    gap = {"rotation_error": {"uniform": [-3, 3]}, "fov_scale": {"uniform": [0.5, 2]}}
    plant = plant_in(tmp_path, BRICK, 8, stairs=STAIRS, boxes={"height": 0.5}, camera=gap)
    keys = {"kind": "depth", "width": 9, "height": 5, "fov": [1.4, 0.8], "centre": [0.2, 0.7]}
    camera = parse(Camera, keys | {"mount": {"body": "world", "pos": [0, 0, 0.7]}})
    renderer = FrameRenderer(plant, "eye", camera)
    for index in range(8):
        turn = Rotation.from_euler("xyz", plant.draw["camera.rotation_error"][index])
        scale = plant.draw["camera.fov_scale"][index]
        rays = turn.apply(camera.rays().reshape(-1, 3) * [1, scale, scale])
        (lengths,), _ = plant.batch.ray(np.array([0, 0, 0.7]), rays, ids=[index])
        expected = np.where(lengths < 0, np.inf, lengths)
        assert_allclose(renderer.render(index=index).ravel(), expected, rtol=1e-6)


@pytest.mark.parametrize("key", ["stairs.rise", "boxes.height", "camera.delay"])
def test_no_fit_and_no_twin_has_what_a_log_of_motion_cannot_show(walker, key):
    with pytest.raises(InputError, match=f"--fit: {key} cannot be fitted, as a"):
        select(walker, [f"{key}=0:0.1"])
    group, name = key.split(".")
    known, _ = nominal_world(parse(World, {group: {name: 0.1}}))
    assert not list(known.entries())
