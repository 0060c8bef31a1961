"""A delta model in the simulated motors. These are linear, so that the torque is known by hand."""

import pickle
from pathlib import Path

import numpy as np
import onnx
import pytest
import yaml
from support.robots import write_robot
from support.worlds import WHEEL, run

from simreal_deploy import MotorCommand, RobotState
from simreal_deploy.common.errors import InputError
from simreal_deploy.common.schema import parse
from simreal_deploy.recording.provenance import keep_world
from simreal_deploy.sim.delta import MEMORY, PLAY, DeltaInputs
from simreal_deploy.sim.delta_file import DELTA, INPUTS, DeltaFile, DeltaLayout, DeltaNet
from simreal_deploy.sim.deterministic import deterministic
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.parameters import select
from simreal_deploy.sysid.export.mjcf import to_mjcf
from simreal_deploy.sysid.methods.actuator.onnx_graph import to_onnx
from simreal_deploy.sysid.methods.actuator.perceptron import Perceptron


def linear(offset=0.0, joint="axle", bound=5.0, reach=100.0, **slopes):
    weights = np.array([[[slopes.get(name, 0.0)] for name in INPUTS]], np.float32)
    layout = DeltaLayout(
        joints=[joint],
        neighbours=[(joint, joint)],
        period=0.002,
        bound=[bound],
        ranges=[[(-reach, reach)] * len(INPUTS)],
    )
    layers = [(0 * weights, np.full((1, 1, 1), offset, np.float32))]
    return to_onnx(Perceptron(weights, layers), layout, DELTA)


def world_of(data, **more):
    return parse(World, {"delta": DeltaFile.holding("d.onnx", data), **more})


def saved(folder, data):
    (folder / "d.onnx").write_bytes(data)
    (folder / "w.yaml").write_text(yaml.safe_dump(world_of(data).content()))
    return folder / "w.yaml"


def torque_on(wheel, world, **command):
    """From the speed that its 0.1 kg m^2 have after 0.1 s."""
    return run(Plant(wheel, world=world), 0.1, **command).joint_vel[-1, 0]


@pytest.fixture
def wheel(tmp_path):
    return write_robot(tmp_path / "wheel", WHEEL)


def test_it_moves_the_joint_and_the_motor_does_not_report_it(wheel):
    log = run(Plant(wheel, world=world_of(linear(1.0, torque=0.25))), 0.1, torque=2.0)
    assert log.joint_vel[-1, 0] == pytest.approx(3.5)
    assert log.joint_torque == pytest.approx(2.0)


@pytest.mark.parametrize("sign", [-1, 1])
def test_its_bound_and_the_models_torque_limit_hold(wheel, sign):
    world = world_of(linear(torque=50.0, bound=3.0))
    assert torque_on(wheel, world, torque=sign * 1.0) == pytest.approx(sign * 4.0)
    assert torque_on(wheel, world, torque=sign * 9.0) == pytest.approx(sign * 10.0)


@pytest.mark.parametrize("place", range(len(INPUTS)))
def test_it_fades_outside_the_range_of_any_input(place):
    net = DeltaNet(linear(1.0, reach=2.0), Path())
    inputs = np.zeros((len(INPUTS), 1, 7))
    inputs[place] = [-9.0, -3.0, 0.0, 2.0, 3.0, 4.0, np.nan]
    assert net.correction(inputs)[0][0] == pytest.approx([0.0, 0.5, 1.0, 1.0, 0.5, 0.0, 0.0])


@pytest.mark.parametrize("command", [{}, {"kd": 1.0}])
def test_a_motor_that_is_limp_or_only_damps_is_not_driven(wheel, command):
    assert torque_on(wheel, world_of(linear(1.0)), **command) == 0


def test_it_goes_through_a_weak_motor(wheel):
    world = world_of(linear(1.0), joints={"axle": {"strength": 0.5}})
    log = run(Plant(wheel, world=world), 0.1, torque=2.0)
    assert (log.joint_vel[-1, 0], log.joint_torque[-1, 0]) == pytest.approx((1.5, 2.0))


def test_a_slower_servo_gets_the_same_motion(tmp_path):
    """Held for a whole tick of 50 ms, this damper would make the wheel run away."""
    world = world_of(linear(speed=-6.0, position=-3.0, bound=50.0))
    ends = []
    for rate in (500, 20):
        robot = write_robot(tmp_path / str(rate), WHEEL, servo_rate=rate)
        ends.append(run(Plant(robot, world=world), 0.5, torque=1.0).joint_pos[-1, 0])
    assert ends[1] == pytest.approx(ends[0], rel=1e-6)
    assert ends[0] == pytest.approx((1 - np.exp(-0.25)) / 3, rel=0.05)


@pytest.mark.parametrize("period", [0.001, 0.005, 0.02])
def test_its_memory_is_the_same_at_any_period(wheel, period):
    inputs = DeltaInputs(wheel, ["axle"], [("axle", "axle")], 2)
    state = RobotState.zeros(wheel, (2,))
    command = MotorCommand.zeros(2, 1)
    for time in period * np.arange(round(MEMORY / period) + 1):
        command.torque = time / MEMORY
        state.joint_pos = np.full((2, 1), -PLAY / 4 * time / MEMORY)
        found = dict(zip(INPUTS, inputs.update(command, state, period)[:, 0], strict=True))
    assert found["torque's change"] == pytest.approx(1 - np.exp(-1))
    assert found["direction"] == pytest.approx(-0.5)
    inputs.reset(np.array([1]))
    assert (inputs.update(command, state, period)[5:, 0] != 0).any(axis=0).tolist() == [True, False]


def test_other_joints_are_not_corrected_and_that_is_told(arm):
    plant = Plant(arm, world=world_of(linear(1.0, joint="elbow")))
    run(plant, 0.002, torque=2.0)
    assert plant.exact.joint_torque[0] == pytest.approx([2.0, 3.0])
    assert "shoulder: not in the delta model" in plant.assumptions[0]


def test_it_stays_with_its_world_in_another_process_a_recording_and_a_fit(tmp_path, wheel):
    loaded = World.load(path := saved(tmp_path, linear(1.0)))
    keep_world(path, tmp_path / "bag")
    (tmp_path / "d.onnx").unlink()
    sent = pickle.loads(pickle.dumps(loaded))
    kept = World.load(tmp_path / "bag/sim/world.yaml")
    for world in (
        sent,
        kept,
        deterministic(loaded),
        select(wheel, ["joints.damping"], loaded).world([0]),
    ):
        assert torque_on(wheel, world, torque=2.0) == pytest.approx(3.0)


def test_an_export_names_it_and_says_how_to_carry_it(wheel):
    left_out, *_, note = to_mjcf(world_of(linear(1.0)), wheel, None).remarks
    assert left_out == "not expressed: delta"
    assert "add what d.onnx gives" in note


def test_an_export_refuses_one_of_another_robot(tmp_path, arm):
    with pytest.raises(InputError, match=r"w.yaml: delta: unknown joint 'axle'"):
        to_mjcf(World.load(saved(tmp_path, linear())), arm, None)


def relabelled(old, new):
    model = onnx.load_model_from_string(linear())
    entry = model.metadata_props[0]
    entry.key, entry.value = entry.key.replace(old, new), entry.value.replace(old, new)
    return model.SerializeToString()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (relabelled("simreal_delta", "simreal_actuator_net"), "not in its metadata.*method delta"),
        (relabelled("[5.0]", "[]"), "needs each joint once"),
        (relabelled("[5.0]", "[-5.0]"), "bound"),
        (relabelled("-100.0", "100.0"), "8 ranges"),
        (linear(np.nan), "no finite values"),
    ],
    ids=["another kind", "unbounded", "negative", "empty range", "nan"],
)
def test_a_misshapen_file_is_refused(tmp_path, data, message):
    with pytest.raises(InputError, match=f"d.onnx: .*{message}"):
        World.load(saved(tmp_path, data))


def test_a_changed_file_or_one_of_another_robot_is_refused(tmp_path, arm):
    path = saved(tmp_path, linear())
    with pytest.raises(InputError, match=r"w.yaml: delta: unknown joint 'axle'"):
        Plant(arm, world=World.load(path))
    (tmp_path / "d.onnx").write_bytes(linear(1.0))
    with pytest.raises(InputError, match=r"w.yaml: delta.sha256: .*d.onnx has changed"):
        World.load(path)
