import numpy as np
import pytest
from support.bundles import write_bundle
from support.robots import ARM, write_robot

from simreal_deploy import Policy, Robot, SimulatedRobot
from simreal_deploy.analysis.twin.nominal import nominal_world
from simreal_deploy.common.errors import InputError
from simreal_deploy.common.schema import parse
from simreal_deploy.drivers.config import DriverConfig
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.robot.input_spec import Sensor
from simreal_deploy.sim.deterministic import centred, deterministic
from simreal_deploy.sim.objects import OBJECT, TABLE
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.sensors import Sensors
from simreal_deploy.sim.world import World

CUBE = {"size": 0.04, "pos": [0.2, 0.1, 0.05]}
ANYWHERE = CUBE | {"pos": [{"uniform": [0.2, 0.3]}, 0.1, 0.02], "rpy": [0, 0, {"uniform": [-1, 1]}]}
# The root is 1 m up, and turned a quarter to the left.
TURNED = ARM.replace('pos="0 0 1"', 'pos="0 0 1" euler="0 0 1.5707963267948966"')


def plant_with(robot, count=1, **objects):
    return Plant(robot, count, world=parse(World, {"objects": objects}))


def pose_of(plant, name="cube", index=0):
    sensors = Sensors(plant.robot, plant.model, {"pose": Sensor(object=name)})
    return sensors.of(plant.batch, index)["pose"]


def watcher(folder, robot, objects):
    return write_bundle(
        folder,
        robot,
        terms=[{"term": "input", "name": "seen", "size": 7}],
        weights=7,
        objects=objects,
        inputs={"seen": {"topic": "cube/pose", "simulate": {"object": "cube"}}},
    )


@pytest.mark.parametrize(
    ("shape", "size", "height"),
    [
        ("box", [0.02, 0.03, 0.04], 0.02),
        ("cylinder", [0.04, 0.04, 0.06], 0.03),
        ("sphere", 0.05, 0.025),
    ],
)
def test_an_object_rests_on_the_table_of_a_model_in_which_nothing_collides(shape, size, height):
    plant = plant_with(Robot.load("so101"), cube=CUBE | {"shape": shape, "size": size})
    plant.step(250)
    assert pose_of(plant) == pytest.approx([0.2, 0.1, height, 1, 0, 0, 0], abs=2e-4)
    assert plant.assumptions == ["no shape of the robot collides, so it passes through cube"]


def test_poses_are_in_the_frame_of_the_root_and_the_table_is_at_its_height(tmp_path):
    plant = plant_with(write_robot(tmp_path, TURNED), cube=CUBE)
    plant.step(250)
    assert plant.batch.qpos[0, 2:5] == pytest.approx([-0.1, 0.2, 1.02], abs=2e-4)
    assert pose_of(plant) == pytest.approx([0.2, 0.1, 0.02, 1, 0, 0, 0], abs=2e-4)
    assert "lie on a table at z = 1" in plant.assumptions[-1]


@pytest.mark.parametrize(("floor", "added"), [(0.0, True), (0.97, False)])
def test_a_floor_is_a_table_only_if_it_is_near(tmp_path, floor, added):
    ground = f'<geom type="plane" size="0 0 1" pos="0 0 {floor}" contype="1" conaffinity="1"/>'
    plant = plant_with(
        write_robot(tmp_path, ARM.replace("<worldbody>", "<worldbody>" + ground)), cube=CUBE
    )
    assert (TABLE in [plant.model.geom(at).name for at in range(plant.model.ngeom)]) == added


def test_a_fixed_object_is_the_table_of_what_is_over_it(arm):
    shelf = {"size": [0.4, 0.4, 0.1], "pos": [0.2, 0.1, -0.25], "fixed": True}
    plant = plant_with(arm, cube=CUBE, shelf=shelf)
    plant.step(400)
    assert pose_of(plant)[2] == pytest.approx(-0.18, abs=2e-4)
    plant = plant_with(arm, cube=CUBE, wall=shelf | {"pos": [1, 0, 0]})
    plant.step(400)
    assert pose_of(plant)[2] == pytest.approx(0.02, abs=2e-4)


def test_each_simulation_draws_by_its_own_seed(arm):
    plant = plant_with(arm, 8, cube=ANYWHERE | {"mass": {"uniform": [0.1, 0.5]}})
    poses = np.array([pose_of(plant, index=at) for at in range(8)])
    masses = [plant.batch.get_model(at).body(OBJECT + "cube").mass[0] for at in range(8)]
    for values, low, high in (
        (poses[:, 0], 0.2, 0.3),
        (2 * np.arcsin(poses[:, 6]), -1, 1),
        (masses, 0.1, 0.5),
    ):
        assert len(set(values)) == 8
        assert low <= min(values) < max(values) <= high
    plant.begin(plant.resting_pose(), [5], np.array([0]))
    assert (pose_of(plant) == poses[5]).all()


def test_an_object_slides_as_its_own_friction_says_whatever_the_ground_has(arm):
    cube = {"size": 0.04, "pos": [0, 0, 0.02], "friction": 0.2}
    plant = Plant(arm, world=parse(World, {"ground_friction": 2, "objects": {"cube": cube}}))
    plant.step(50)
    plant.batch.bind("qvel")[0, 2] = 0.5
    plant.step(250)
    assert pose_of(plant)[0] == pytest.approx(0.5**2 / (2 * 0.2 * 9.81), rel=0.05)


def test_a_free_body_of_the_scene_can_be_read(tmp_path):
    ball = '<body name="ball" pos="0.3 0 1.5"><freejoint/><geom type="sphere"/></body></worldbody>'
    plant = Plant(write_robot(tmp_path, ARM.replace("</worldbody>", ball)))
    assert pose_of(plant, "ball") == pytest.approx([0.3, 0, 0.5, 1, 0, 0, 0])
    with pytest.raises(InputError, match=r"cube.*ball.*`objects`"):
        pose_of(plant)


def test_a_policy_sees_the_objects_of_its_bundle_as_a_world_changes_them(tmp_path, arm):
    bundle = watcher(tmp_path / "watcher", arm, {"cube": CUBE})
    for world, height in ((None, 0.02), ({"objects": {"cube": {"size": 0.08}}}, 0.04)):
        robot = SimulatedRobot(bundle, arm.path, world=world)
        robot.run(0.1)
        assert robot.policy.observation[:3] == pytest.approx([0.2, 0.1, height], abs=3e-4)


def test_the_simulator_of_a_run_has_the_objects_of_its_bundles(tmp_path, arm):
    bundle = watcher(tmp_path / "watcher", arm, {"cube": CUBE})
    interface = RobotInterface(DriverConfig(str(arm.path), "mujoco", bundles=(str(bundle),)))
    assert pose_of(interface.simulator.plant)[:3] == pytest.approx(CUBE["pos"])


def test_a_derived_or_written_world_keeps_its_objects():
    world = parse(World, {"objects": {"cube": ANYWHERE}})
    assert centred(world).objects == parse(World, world.content()).objects == world.objects


@pytest.mark.parametrize(
    ("cube", "words"),
    [
        ({"size": 0.04}, "needs a `size` and a `pos`"),
        (CUBE | {"shape": "sphere", "size": [0.1, 0.1, 0.2]}, "diameter"),
        (CUBE | {"mass": {"normal": [0.1, 0.1]}}, "mass reaches -0.2"),
        (CUBE | {"size": 0}, "size"),
        (CUBE | {"color": [1, 0, 0]}, "colour"),
    ],
)
def test_an_impossible_object_is_refused(tmp_path, arm, cube, words):
    with pytest.raises(InputError, match=words):
        Policy.load(watcher(tmp_path / "watcher", arm, {"cube": cube}), arm)
    with pytest.raises(InputError, match=words):
        plant_with(arm, cube=cube)


def test_a_fit_and_a_twin_have_only_the_objects_whose_place_is_known():
    box = {"size": 0.1, "pos": [0.3, 0, 0]}
    objects = {
        "table": box | {"fixed": True},
        "cube": box,
        "shelf": box | {"fixed": True, "rpy": [0, 0, {"uniform": [0, 1]}]},
        "heavier": {"mass": 0.3},
    }
    world = World.model_validate({"objects": objects})
    known, notes = nominal_world(world)
    assert list(known.objects) == list(deterministic(world).objects) == ["table"]
    assert notes[-1].endswith("cube, shelf, heavier")
