"""A network in the simulated motors. These are linear, so that the torque is known by hand."""

import pickle

import numpy as np
import onnx
import pytest
import yaml
from support.robots import write_robot
from support.worlds import WHEEL, run

from simreal_deploy import MotorCommand
from simreal_deploy.common.errors import InputError
from simreal_deploy.recording.provenance import keep_world
from simreal_deploy.sim.net_file import ACTUATOR, CHANNELS, NetFile, NetInputLayout
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.methods.actuator.onnx_graph import to_onnx
from simreal_deploy.sysid.methods.actuator.perceptron import Perceptron


def linear_net(shares, offset=0.0, joint="axle", spacing=0.01, kp=20.0, kd=1.0):
    """It gives these shares of the PD law's torque now, and ever earlier."""
    linear = np.zeros((1, CHANNELS * len(shares), 1), np.float32)
    linear[0, : len(shares), 0] = shares
    layout = NetInputLayout(joints=[joint], spacing=spacing, depth=len(shares), kp=[kp], kd=[kd])
    layers = [(0 * linear, np.full((1, 1, 1), offset, np.float32))]
    return to_onnx(Perceptron(linear, layers), layout)


def world_of(data):
    return World(actuator_net=NetFile.holding("net.onnx", data))


def saved(folder, data):
    (folder / "net.onnx").write_bytes(data)
    (folder / "w.yaml").write_text(yaml.safe_dump(world_of(data).content()))
    return folder / "w.yaml"


@pytest.fixture
def wheel(tmp_path):
    return write_robot(tmp_path / "wheel", WHEEL)


@pytest.mark.parametrize("rate", [500, 250, 125, 50])
def test_the_history_keeps_its_spacing_at_any_servo_rate(tmp_path, rate):
    robot = write_robot(tmp_path, WHEEL, servo_rate=rate)
    plant = Plant(robot, world=world_of(linear_net([0, 1])))
    run(plant, 0.04, torque=1.0)
    torque = run(plant, 0.08, torque=3.0).joint_torque[:, 0]
    assert ((3.0 - torque) / 2.0).sum() * plant.period == pytest.approx(0.01, abs=1e-6)


def test_a_network_that_is_the_pd_law_changes_nothing_even_at_stiff_gains(wheel):
    plain, netted = (
        run(Plant(wheel, world=world), 0.2, target_pos=0.002, kp=4000.0, kd=400.0).joint_pos
        for world in (World(), world_of(linear_net([1, 0])))
    )
    np.testing.assert_allclose(netted, plain, atol=1e-7)
    assert plain[-1, 0] > 0.001


def test_a_motor_is_limp_at_once_when_its_gains_go(wheel):
    plant = Plant(wheel, world=world_of(linear_net([0, 1], offset=0.5)))
    assert run(plant, 0.02, target_pos=0.2, kp=20.0, kd=1.0).joint_torque.min() > 3
    assert not run(plant, 0.02, target_pos=0.2).joint_torque.any()


def test_an_offset_does_not_drive_a_joint_that_is_only_damped(wheel):
    plant = Plant(wheel, world=world_of(linear_net([1, 0], offset=0.5)))
    assert not run(plant, 0.1, kd=1.0).joint_pos.any()


@pytest.mark.parametrize("sign", [-1, 1])
def test_the_models_torque_limit_holds(wheel, sign):
    plant = Plant(wheel, world=world_of(linear_net([3, 0])))
    assert run(plant, 0.01, torque=sign * 2.0).joint_torque == pytest.approx(sign * 6.0)
    assert run(plant, 0.01, torque=sign * 9.0).joint_torque == pytest.approx(sign * 10.0)


def test_each_simulation_has_its_own_history_which_a_new_start_clears(wheel):
    plant = Plant(wheel, 2, world=world_of(linear_net([0, 1])))
    command = MotorCommand.zeros(2, 1)
    command.torque = np.array([[1.0], [2.0]])
    plant.tick(command)
    plant.begin(np.zeros(1), [0], np.array([1]))
    command.torque = 5.0
    plant.tick(command)
    assert plant.exact.joint_torque[:, 0] == pytest.approx([1.0, 5.0])


def test_a_lag_that_would_shake_a_light_joint_is_smoothed_and_told_of(tmp_path, wheel, monkeypatch):
    light = write_robot(tmp_path, WHEEL.replace("0.08 0.08 0.1", "0.008 0.008 0.008"))
    world = world_of(linear_net([0, 0, 1]))

    def swing(plant):
        return np.abs(run(plant, 1.0, target_pos=0.1, kp=20.0, kd=1.0).joint_pos[-100:] - 0.1).max()

    assert not any("shake" in text for text in Plant(wheel, world=world).assumptions)
    plant = Plant(light, world=world)
    assert "axle: the actuator network would shake" in plant.assumptions[0]
    assert swing(plant) < 1e-3
    monkeypatch.setattr("simreal_deploy.sim.actuator_net.SMOOTHING", (0.0,))
    assert swing(Plant(light, world=world)) > 0.05


def test_other_joints_keep_the_pd_law(arm):
    plant = Plant(arm, world=world_of(linear_net([0.5], joint="elbow")))
    assert run(plant, 0.002, torque=2.0).joint_torque[0] == pytest.approx([2.0, 1.0])
    assert "shoulder: not in the actuator network" in plant.assumptions[0]


def test_a_world_takes_its_network_to_another_process_and_into_a_recording(tmp_path, wheel):
    path = saved(tmp_path, linear_net([0.5]))
    sent = pickle.dumps(World.load(path))
    keep_world(path, tmp_path / "bag")
    (tmp_path / "net.onnx").unlink()
    for world in (pickle.loads(sent), World.load(tmp_path / "bag/sim/world.yaml")):
        assert run(Plant(wheel, world=world), 0.002, torque=2.0).joint_torque == pytest.approx(1.0)


def test_a_missing_or_changed_file_is_refused(tmp_path):
    path = saved(tmp_path, linear_net([1]))
    (tmp_path / "net.onnx").write_bytes(linear_net([2]))
    with pytest.raises(InputError, match=r"w.yaml: actuator_net.sha256: .*net.onnx has changed"):
        World.load(path)
    (tmp_path / "net.onnx").unlink()
    with pytest.raises(InputError, match=r"w.yaml: actuator_net.file: .*net.onnx is missing"):
        World.load(path)


def relabelled(text):
    model = onnx.load_model_from_string(linear_net([1]))
    onnx.helper.set_model_props(model, {ACTUATOR.key: text} if text else {})
    return model.SerializeToString()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "cannot load it"),
        (linear_net([1])[:100], "cannot load it"),
        (relabelled(""), "is not in its metadata"),
        (relabelled('{"joints": ["a"], "spacing": 0}'), "spacing: should be greater"),
        (relabelled('{"joints":["a"],"spacing":0.01,"depth":2,"kp":[1],"kd":[1]}'), "does not map"),
        (linear_net([np.nan]), "no finite values"),
    ],
    ids=["empty", "cut", "unlabelled", "spacing", "depth", "nan"],
)
def test_a_misshapen_file_is_refused(tmp_path, data, message):
    with pytest.raises(InputError, match=f"net.onnx: .*{message}"):
        World.load(saved(tmp_path, data))


def test_a_network_of_another_robot_is_refused(tmp_path, arm):
    with pytest.raises(InputError, match=r"w.yaml: actuator_net: unknown joint 'axle'"):
        Plant(arm, world=World.load(saved(tmp_path, linear_net([1]))))
