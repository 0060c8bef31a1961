import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import needs
from support.robots import write_robot
from support.worlds import plant_in

from simreal_deploy import InputError, Robot
from simreal_deploy.common.opencv import opencv
from simreal_deploy.common.schema import parse
from simreal_deploy.robot.camera import Camera
from simreal_deploy.sim.cameras.appearance import Appearance
from simreal_deploy.sim.cameras.renderer import FrameRenderer
from simreal_deploy.sim.cameras.snapshot import snapshots
from simreal_deploy.sim.deterministic import deterministic
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.surfaces import Surfaces
from simreal_deploy.sim.world import World

# A blue arm, 0.4 m long, over a white floor. The only light shines straight down, at 0.4.
TABLE = """
<mujoco>
  <visual><headlight ambient="0 0 0" diffuse="0 0 0" specular="0 0 0"/></visual>
  <worldbody>
    <light directional="true" dir="0 0 -1" diffuse="0.4 0.4 0.4" specular="0 0 0"/>
    <geom type="plane" size="0.5 0.5 0.1" rgba="1 1 1 1"/>
    <body name="stand"><body name="arm" pos="0 0 0.1">
      <joint name="axle" axis="0 0 1"/>
      <geom type="box" pos="0.2 0 0" size="0.2 0.03 0.02" rgba="0 0 1 1"/>
      <body name="tip" pos="0.4 0 0"/>
    </body></body>
  </worldbody>
  <actuator><motor joint="axle" ctrlrange="-10 10"/></actuator>
</mujoco>
"""
ABOVE = {"body": "world", "pos": [0, 0, 1], "quat": [0.7071, 0, 0.7071, 0]}
CAMERA = {"kind": "rgb", "width": 48, "height": 32, "fov": [1.3, 1.1], "mount": ABOVE}
CUBE = {"cube": {"size": 0.15, "pos": [-0.2, 0.2, 0.075], "colour": [1, 0, 0]}}
FLOOR = 20, 32  # the row and column of a pixel of it
RANDOM = {"textures": 1, "distractors": 30, "light_tilt": {"uniform": [0, 1]}}


@pytest.fixture(autouse=True)
def _opengl():
    needs.opengl()


def renderer_of(plant, **keys):
    return FrameRenderer(plant, "eye", parse(Camera, CAMERA | keys))


def test_rgb_has_the_geometry_of_the_depth_rays(tmp_path):
    errors = {"fov_scale": 1.1, "rotation_error": [0.3, 0.05, -0.1], "position_error": 0.03}
    plant = plant_in(tmp_path, TABLE, camera=errors, objects=CUBE)
    keys = {"centre": [0.4, 0.58], "width": 96, "height": 80}
    rgb = renderer_of(plant, **keys).render()
    depth = renderer_of(plant, kind="depth", **keys).render()
    assert (rgb.shape, rgb.dtype) == ((80, 96, 3), np.uint8)
    assert 0.2 < np.isinf(depth).mean() < 0.8
    lit = rgb.any(axis=2)
    assert (lit & np.isinf(depth)).sum() <= 2
    assert (~lit & np.isfinite(depth)).sum() <= 80  # the cube's sides, which the light misses
    red = (rgb == (102, 0, 0)).all(axis=2)
    assert red.sum() > 80
    assert depth[red].max() < 0.88  # its top, and never the floor beside it


@pytest.mark.parametrize("keys", [{"ignore": ["arm"]}, {"near": 0.95}])
def test_it_sees_through_what_is_ignored_or_too_near(tmp_path, keys):
    plant = plant_in(tmp_path, TABLE)
    assert renderer_of(plant).render()[10, 24].tolist() == [0, 0, 102]
    assert renderer_of(plant, **keys).render()[10, 24].tolist() == [102] * 3


@pytest.mark.parametrize(
    ("keys", "floor"),
    [
        ({"light_scale": 2, "light_colour": [1, 0.5, 0.25]}, [0.8, 0.4, 0.2]),
        ({"light_tilt": np.pi / 3}, [0.2] * 3),
        ({"ambient_light": 0.3}, [0.7] * 3),
    ],
)
def test_the_floor_is_lit_by_lamberts_law(tmp_path, keys, floor):
    frame = renderer_of(plant_in(tmp_path, TABLE, appearance=keys)).render()
    assert_allclose(frame[FLOOR] / 255, floor, atol=0.01)


def test_a_look_follows_from_the_seed_in_a_batch_and_alone(tmp_path):
    plant = plant_in(tmp_path, TABLE, 2, appearance=RANDOM)
    renderer = renderer_of(plant)
    first, second, again = (renderer.render(index=index) for index in (0, 1, 0))
    assert_array_equal(first, again)
    assert (first != second).any(axis=2).mean() > 0.9
    alone = FrameRenderer.alone(plant.robot, plant.draw.world, 1, "eye", renderer.camera)
    assert_array_equal(alone.render(snapshots(plant.batch)[1]), second)
    plant.begin(plant.resting_pose(), [1, 0])
    assert_array_equal(renderer.render(), second)


def test_an_object_keeps_its_colour_which_no_distractor_has(tmp_path):
    plant = plant_in(tmp_path, TABLE, objects=CUBE, appearance={"textures": 1, "distractors": 200})
    plain = renderer_of(plant_in(tmp_path, TABLE, objects=CUBE)).render()
    cube = (plain == (102, 0, 0)).all(axis=2)
    assert_array_equal(renderer_of(plant).render()[cube], plain[cube])
    look = Appearance(Surfaces(plant.robot, plant.model), plant.draw, 0, ())
    colours = np.array([each.colour for each in look.distractors])
    assert len(colours) == 200
    assert (colours[:, 0] / np.linalg.norm(colours, axis=1)).max() <= 0.9


def test_distractors_are_drawn_but_depth_and_physics_have_none(tmp_path):
    plain = plant_in(tmp_path, TABLE)
    littered = plant_in(tmp_path, TABLE, appearance={"distractors": 30})
    changed = (renderer_of(plain).render() != renderer_of(littered).render()).any(axis=2)
    assert 0.01 < changed.mean() < 0.2
    assert littered.model.ngeom == plain.model.ngeom


def photographed(folder, text="appearance: {textures: 1}"):
    (folder / "w.yaml").write_text(f"format: 1\nphotographs: mine\n{text}")
    return Plant(write_robot(folder, TABLE), world=World.load(folder / "w.yaml"))


def test_photographs_cover_the_ground_the_robot_and_the_backdrop(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes.txt").write_text("no image")
    (tmp_path / "mine/._hidden.png").write_text("macOS leaves these")
    orange = np.full((500, 700, 3), (0, 100, 200), np.uint8)  # OpenCV's order is blue first
    opencv().imencode(".png", orange)[1].tofile(tmp_path / "mine/ORANGE.PNG")
    plant = photographed(tmp_path)
    frame = renderer_of(plant).render()
    assert_allclose([frame[FLOOR], frame[10, 24]], [[80, 40, 0]] * 2, atol=1)
    assert frame[0, 0].tolist() == [200, 100, 0]
    assert deterministic(plant.draw.world).photographs == str(tmp_path / "mine")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (None, "mine cannot be read"),
        ({}, "mine has no image"),
        ({"a.jpg": b""}, "a.jpg is no image"),
        ({"a.png": b"text"}, "a.png is no image"),
        ({f"{number}.png": b"" for number in range(501)}, "keep at most 500"),
    ],
)
def test_a_bad_folder_of_photographs_is_named(tmp_path, files, message):
    if files is not None:
        (tmp_path / "mine").mkdir()
        for name, data in files.items():
            (tmp_path / "mine" / name).write_bytes(data)
    with pytest.raises(InputError, match=rf"w\.yaml: photographs: .*{message}"):
        renderer_of(photographed(tmp_path))


def test_photographs_without_textures_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"photographs: has no effect without appearance\.tex"):
        photographed(tmp_path, "")


@pytest.mark.parametrize("kind", ["rgb", "depth"])
def test_the_world_visual_suits_a_walker_and_both_kinds_of_camera(kind):
    plant = Plant(Robot.load("go2"), 2, world=World.load("visual"))
    renderer = renderer_of(plant, kind=kind, mount={"pos": [0.4, 0, 0], "quat": [0.9, 0, 0.436, 0]})
    first, second = (np.nan_to_num(renderer.render(index=index)) for index in (0, 1))
    assert (first != second).mean() > 0.9


WITHOUT_OPENGL = """
from simreal_deploy import InputError, Robot
from simreal_deploy.robot.camera import Camera
from simreal_deploy.sim.cameras.renderer import FrameRenderer
from simreal_deploy.sim.world import World
robot = Robot.load("so101")
for kind in ("depth", "rgb"):
    camera = Camera(kind=kind, width=4, height=3, fov=(1, 1), mount={})
    try:
        print(FrameRenderer.alone(robot, World.load("visual"), 0, "eye", camera).render().shape)
    except InputError as error:
        print(error)
"""


@pytest.mark.slow
def test_without_opengl_depth_works_and_rgb_gives_one_message(tmp_path):
    driverless = os.environ | {"__EGL_VENDOR_LIBRARY_FILENAMES": str(tmp_path / "none.json")}
    driverless.pop("MUJOCO_GL", None)
    line = [sys.executable, "-c", WITHOUT_OPENGL]
    run = subprocess.run(line, env=driverless, capture_output=True, text=True)
    shape, message = (run.stdout + run.stderr).splitlines()
    assert shape == "(3, 4)"
    assert message.startswith("images.eye.camera: rendering needs OpenGL")
    assert "apt install libegl1" in message
