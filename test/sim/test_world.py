import numpy as np
import pytest
from support import robots
from support.worlds import BRICK, plant_in

from simreal_deploy import InputError, MotorCommand, RobotState
from simreal_deploy.robot.state import state_layout
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.world import GROUPS, KEYS, World


@pytest.mark.parametrize(
    ("value", "mean", "deviation"),
    [
        ({"uniform": [1, 4]}, 2.5, 3 / 12**0.5),
        ({"normal": [3, 0.5]}, 3, 0.5),
        ({"log_uniform": [1, np.e]}, np.e - 1, 0.492),
        ({"choice": [1, 3]}, 2, 1),
    ],
)
def test_a_distribution_is_drawn_for_each_joint(tmp_path, value, mean, deviation):
    draw = plant_in(tmp_path, robots.ARM, 500, joints={".*": {"damping": value}}).draw
    values = draw["joints.damping"]
    assert (values.mean(), values.std()) == pytest.approx((mean, deviation), rel=0.06)
    assert abs(np.corrcoef(values.T)[0, 1]) < 0.15


def test_a_name_beats_a_pattern_and_the_rest_keep_the_models(tmp_path):
    joints = {"left": {"armature": 2}, "left|right": {"armature": 1}}
    plant = plant_in(tmp_path, robots.WALKER, joints=joints)
    assert plant.batch.expand("dof_armature")[0, 6:].tolist() == [2, 1, 0.01]


def history(plant, seeds, ids=None):
    plant.begin(np.zeros(3), seeds, ids)
    command = MotorCommand.zeros(3)
    state = RobotState.zeros(plant.robot, (plant.batch.nsim,))
    command.kp = 20
    command.kd = 1
    command.target_pos = 0.2
    for _ in range(800):
        plant.tick(command)
    plant.read(state)
    return state.data


@pytest.mark.parametrize("name", ["realistic", "harsh"])
def test_a_run_depends_on_its_seed_alone(walker, name):
    many, one = (Plant(walker, count, count, World.load(name)) for count in (3, 1))
    history(one, [99])
    runs = history(many, [4, 5, 6])
    assert np.array_equal(runs[1], history(one, [5])[0])
    assert not np.array_equal(runs[0], runs[1])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("command_delay: 15", "command_delay is 15; give a value from 0 to 1 s"),
        ("ground_friction: [0.4, 1.2]", r"ground_friction: .*\{uniform: \[low, high\]\}"),
        ("ground_friction: {uniform: [2, 1]}", "ground_friction: .*lower one first"),
        ("ground_friction: {gaussian: [2, 1]}", "unknown key 'gaussian'"),
        ("joints: {rotor: {frction: 1}}", "joints.rotor: .*did you mean 'friction'"),
        ("joints: {knee: {friction: 1}}", "joints: unknown joint 'knee'"),
        ("bodies: {base: {added_mass: -5}}", "bodies.added_mass: takes all the mass from brick"),
        ("imu: {drift: [0, 1]}", "imu.drift: expected one value for all axes, or three"),
        ("joints: {rotor: {stall_torque: 5}}", "no effect without joints.no_load_speed"),
        ("battery: {full_voltage: 12}", "battery: empty_voltage, 24, is above"),
        ("joints: {rotor: {no_load_speed: 5}}", "needs a stall_torque"),
    ],
)
def test_a_wrong_world_is_refused_by_file_and_field(tmp_path, text, words):
    (tmp_path / "world.yaml").write_text(f"format: 1\n{text}\n")
    with pytest.raises(InputError, match=rf"world\.yaml: .*{words}"):
        Plant(robots.write_robot(tmp_path, BRICK), world=World.load(tmp_path / "world.yaml"))


@pytest.mark.parametrize("key", KEYS)
def test_a_declaration_names_only_keys_signals_and_fields_that_exist(arm, key):
    quantity = KEYS[key]
    for needed in quantity.needs:
        assert needed in KEYS or needed.removesuffix(".") in GROUPS
    assert {quantity.noise_on, quantity.bias_on} <= {"", *state_layout(2)}
    assert not quantity.model_field or hasattr(arm.source.model, quantity.model_field)
    assert not quantity.fit or quantity.fit.low < quantity.fit.high
    assert quantity.random or not quantity.noise_on


@pytest.mark.filterwarnings("error")
def test_a_dump_of_distributions_reads_back():
    world = World.load("harsh")
    assert World.model_validate(world.model_dump()).content() == world.content()
