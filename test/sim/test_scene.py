import pytest
from support.guards import motor_command
from support.robots import WALKER, write_robot
from support.urdfs import LIMIT, joint, leg, link, mesh, write_mesh

from simreal_deploy import RobotState
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.scene import build_scene

FLOOR = '<geom name="floor" type="plane" size="0 0 1"/>'


def settled(robot, **rows):
    plant = Plant(robot)
    plant.apply(motor_command(robot, kd=2, **rows))
    plant.step(500)
    state = RobotState.zeros(robot)
    plant.read(state)
    return plant, state


@pytest.mark.parametrize(
    "model",
    [
        WALKER.replace(FLOOR, ""),
        WALKER.replace(FLOOR, '<body pos="2 0 1"><freejoint/><geom type="sphere"/></body>'),
        WALKER.replace(FLOOR, FLOOR.replace("/>", ' contype="0" conaffinity="0"/>')),
        WALKER.replace(FLOOR, "").replace('mass="0.2"', 'mass="0.2" contype="2" conaffinity="0"'),
    ],
    ids=["nothing", "a-ball", "a-painted-floor", "no-self-collision"],
)
def test_a_robot_without_ground_gets_a_floor(tmp_path, model):
    plant, state = settled(write_robot(tmp_path, model), kp=20)
    assert state.base_pos[2] == pytest.approx(0.17, abs=0.005)
    assert "no ground" in plant.assumptions[0]


def test_a_scenes_own_ground_is_kept(tmp_path):
    model = WALKER.replace('name="floor"', 'name="floor" pos="0 0 -0.5"')
    plant, state = settled(write_robot(tmp_path, model), kp=20)
    assert state.base_pos[2] == pytest.approx(-0.33, abs=0.005)
    assert plant.assumptions == []


def test_a_scene_tuned_for_training_keeps_its_step_and_gets_more_iterations(tmp_path):
    option = '<option timestep="0.004" iterations="1"><flag sensor="disable"/></option>'
    robot = write_robot(tmp_path, WALKER.replace('<option timestep="0.002"/>', option))
    plant, state = settled(robot, kp=20)
    assert (plant.timestep, plant.model.opt.iterations) == (0.004, 10)
    assert state.base_pos[2] == pytest.approx(0.17, abs=0.005)


def test_a_scenes_own_sensors_do_not_shift_the_state(tmp_path):
    sensors = '<sensor><clock/><gyro site="imu"/><jointpos joint="tail"/></sensor></mujoco>'
    robot = write_robot(tmp_path, WALKER.replace("</mujoco>", sensors))
    _, state = settled(robot, kp=200, target_pos=[0.1, 0.1, -0.1])
    assert state.joint_pos == pytest.approx([0.1, 0.1, -0.1], abs=0.01)


def test_building_leaves_the_robots_own_model_alone(walker):
    assert [build_scene(walker)[0].nu for _ in range(2)] == [6, 6]
    assert len(walker.source.spec.actuators) == 3


def test_a_floating_urdf_stands_on_its_collision_shapes(tmp_path):
    write_mesh(tmp_path / "meshes/base.obj", size=0.01)
    text = leg(shape=mesh("package://leg/meshes/base.obj"))
    _, state = settled(write_robot(tmp_path, text, "leg.urdf", base="floating"), kp=50)
    assert state.base_pos[2] == pytest.approx(0.2 + 0.05, abs=0.005)


def test_a_urdfs_effort_limits_its_motor(tmp_path):
    plant = Plant(write_robot(tmp_path, leg(), "leg.urdf"))
    plant.apply(motor_command(plant.robot, torque=100))
    plant.step()
    state = RobotState.zeros(plant.robot)
    plant.read(state)
    assert state.joint_torque.tolist() == [5]


def test_urdf_links_that_overlap_at_rest_do_not_jam(tmp_path):
    text = leg(link("shin"), joint("knee", "thigh", "shin", drop=-0.18))
    plant, state = settled(write_robot(tmp_path, text, "leg.urdf"), kp=200)
    assert plant.assumptions[0] == "links that overlap at rest never collide: base and shin"
    assert state.joint_pos == pytest.approx([0, 0], abs=1e-6)


def test_a_mimic_joint_follows_its_leader(tmp_path):
    mimic = LIMIT + '<mimic joint="hip" multiplier="-2" offset="0.1"/>'
    text = leg(link("shin"), joint("knee", "thigh", "shin", inside=mimic))
    plant, _ = settled(write_robot(tmp_path, text, "leg.urdf"), kp=200, target_pos=0.3)
    assert plant.batch.bind("qpos")[0] == pytest.approx([0.3, -0.5], abs=0.01)
