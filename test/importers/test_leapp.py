import numpy as np
import onnx
import pytest
import safetensors.numpy
from numpy.testing import assert_allclose
from onnx.helper import make_node
from support import needs
from support.bundles import write_graph

from simreal_deploy import InputError, Robot, RobotState
from simreal_deploy.importers.importer import import_policy

JOINTS = ["tail", "left", "right"]
POSE = np.array([[0.3, 0.1, 0.2]])


def port(name, size=3, kind=None, names=None, connection=None):
    names = [names] if names else None
    stated = {"kind": kind, "element_names": names, "isaaclab_connection": connection}
    return {"name": name, "shape": [1, size], **stated}


Q = port("q", 3, "state/joint/position", JOINTS, "state:robot:joint_pos")
TARGET = port("target", 3, "target/joint/position", JOINTS, "write:robot:set_joint_position_target")
GAINS = [port(kind, 3, kind, JOINTS) for kind in ("kp", "kd")]
GAIN_NODES = [make_node("Identity", [f"own_{kind}"], [kind]) for kind in ("kp", "kd")]
CONSTANTS = {"pose": POSE, "own_kp": np.array([[30, 10, 20.0]]), "own_kd": np.ones((1, 3))}
OFFSET = make_node("Add", ["q", "pose"], ["target"])


@pytest.fixture
def write(run):
    """Each model is given as its nodes, its inputs and its outputs."""

    def write(outputs=None, **more):
        models = {}
        for name in [name for name, value in more.items() if isinstance(value, tuple)]:
            nodes, *sides = more.pop(name)
            sizes = ({each["name"]: each["shape"] for each in side} for side in sides)
            write_graph(run.path(f"task/{name}.onnx"), nodes, *sizes, CONSTANTS)
            parameters = {"model_path": f"{name}.onnx", "backend": "onnx"} | more.pop("file", {})
            models[name] = {"inputs": sides[0], "outputs": sides[1], "parameters": parameters}
        pipeline = {
            "configs": {"frequency": 100.0},
            "data_flow": {},
            "outputs": outputs or {"net": ["target", "kp", "kd"]},
        }
        run.yaml("task/task.yaml", {"models": models, "pipeline": pipeline | more})
        return run

    return write


def single(*inputs, nodes=(OFFSET,)):
    return [*nodes, *GAIN_NODES], [Q, *inputs], [TARGET, *GAINS]


def test_the_graph_gives_targets_gains_and_the_default_pose(write, run):
    policy = write(net=single()).bring()
    run.step(joint_pos=[1, 2, 3])
    assert_allclose([run.motors.target_pos, run.motors.kp], [[1.1, 2.2, 3.3], [10, 20, 30]], 1e-6)
    assert (policy.period, policy.stand_command.target_pos.tolist()) == (0.01, [0.1, 0.2, 0.3])


@pytest.mark.parametrize("with_env", [True, False])
def test_a_cameras_buffer_is_an_image(write, run, with_env):
    image = port("eye", kind="state/camera/image", connection="state:eye:output.depth")
    lens = {"focal_length": 1.0, "horizontal_aperture": 2.0}
    eye = {
        "prim_path": "/Robot/trunk/eye",
        "spawn": lens,
        "width": 2,
        "height": 1,
        "data_types": [],
    }
    reader = {"params": {"sensor_cfg": {"name": "eye"}, "invalid_value": 7.0}}
    if with_env:
        run.yaml("params/env.yaml", {"scene": {"eye": eye}, "observations": {"g": {"d": reader}}})
    policy = write(net=single(image | {"shape": [1, 1, 2, 1]})).bring()
    run.step(inputs={"depth": np.array([[1.5, np.inf]])})
    assert policy.network.inputs["eye"].tolist() == [1.5, 7 * with_env]
    assert bool(policy.contract.guessed) != with_env
    assert (policy.images["depth"].camera.mount is not None) == with_env


def test_a_colour_buffer_stays_in_bytes(write, run):
    image = port("eye", kind="state/camera/image", connection="state:eye:output.rgb")
    write(net=single(image | {"shape": [1, 1, 2, 3], "dtype": "uint8"}))
    model = onnx.load(run.path("task/net.onnx"))
    model.graph.input[1].type.tensor_type.elem_type = onnx.TensorProto.UINT8
    onnx.save(model, run.path("task/net.onnx"))
    policy = run.bring()
    run.step(inputs={"rgb": np.uint8([[[1, 2, 3], [253, 254, 255]]])})
    assert policy.network.inputs["eye"].tolist() == [1, 2, 3, 253, 254, 255]


def test_inputs_go_by_their_connections_and_element_names(write, run):
    quat = port("quat", 4, None, ["qx", "qy", "qz", "qw"], "state:robot:root_quat_w")
    speed = port("v", 3, "state/vector3d", None, "state:robot:root_com_lin_vel_b")
    twist = port("go", 3, None, ["ang_vel_z", "lin_vel_x", "lin_vel_y"], "command:walk")
    ranges = {"lin_vel_x": (0.0, 2.0), "lin_vel_y": (0.0, 0.0), "ang_vel_z": (-1.0, 1.0)}
    run.yaml("params/env.yaml", {"commands": {"walk": {"ranges": ranges}}})
    policy = write(net=single(quat, speed, twist)).bring()
    seen = run.step([1, 2, 3], base_quat=[0.8, 0.6, 0, 0], base_lin_vel=[4, 5, 6])
    assert_allclose(seen[3:], [0.6, 0, 0, 0.8, 4, 5, 6, 3, 1, 2], 1e-6)
    assert policy.contract.command.ranges["vx"] == (0, 2)


def test_a_scan_is_given_as_hit_points_below_its_sensor(write, run):
    hits = port("hits", 6, "state/sensor/ray_hit_position") | {"shape": [1, 2, 3]}
    write(net=single(port("at", 3, "state/sensor/position"), hits)).bring(scan=(0.1, 0, 0.1))
    seen = run.step(inputs={"height_scan": np.array([0.5, 0.75])})
    assert_allclose(seen[3:], [0, 0, 0, 0, 0, -0.5, 0, 0, -0.75])


def test_chained_models_feed_back_from_their_initial_values(write, run):
    """sum = q - pose + last + own; target = sum + pose; speed = last = sum; own stays."""
    sums = [
        make_node("Sub", ["q", "pose"], ["relative"]),
        make_node("Sum", ["relative", "last", "own"], ["sum"]),
        make_node("Identity", ["own"], ["kept"]),
    ]
    ends = [make_node("Add", ["x", "pose"], ["target"]), make_node("Identity", ["x"], ["speed"])]
    speed = port("speed", 3, "target/joint/velocity", JOINTS)
    starts = {"pre/last": np.full((1, 3), 10, np.float32), "pre/own": np.ones((1, 3), np.float32)}
    safetensors.numpy.save_file(starts, run.path("task/start.safetensors"))
    write(
        pre=(sums, [Q, port("last"), port("own")], [port("sum"), port("kept")]),
        net=([*ends, *GAIN_NODES], [port("x")], [TARGET, speed, *GAINS]),
        outputs={"net": ["target", "speed", "kp", "kd"]},
        data_flow={"pre/sum": ["net/x"]},
        feedback_flow={"net/speed": ["pre/last"], "pre/kept": ["pre/own"]},
        initial_values="start.safetensors",
    ).bring()
    for total in (11, 12):
        run.step(joint_pos=[0.1, 0.2, 0.3])
        assert_allclose(run.motors.data[:2], [np.add(total, [0.1, 0.2, 0.3]), [total] * 3], 1e-6)


def test_an_input_about_an_object_needs_a_term(write, run):
    write(net=single(port("cube", 4, "state/body/rotation", None, "state:cube:root_quat_w")))
    with pytest.raises(InputError, match=r"models\.net\.inputs\.cube: .*--term 'cube=TERM'"):
        run.bring()
    run.bring(term={"cube": {"term": "constant", "size": 4, "offset": 2}})
    assert_allclose(run.step()[3:], 2)


VARYING = ([OFFSET, make_node("Abs", ["q"], ["kp"]), GAIN_NODES[1]], [Q], [TARGET, *GAINS])


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"net": VARYING}, "outputs.kp: changes with the state"),
        ({"file": {"sha256sum": "ab"}}, "sha256sum: does not match net.onnx"),
        ({"file": {"model_path": "gone.onnx"}}, "gone.onnx is not with the export"),
        ({"file": {"backend": "pt2"}}, "backend: is pt2"),
        ({"configs": None}, "frequency: .*--rate"),
        ({"outputs": {"net": ["kp"]}}, "has no output of the kinds"),
        ({"data_flow": {"net/kp": ["net/p"]}}, "data_flow: unknown port 'p'"),
        ({"initial_values": "net.onnx"}, "no safetensors file"),
    ],
)
def test_refusals(write, changes, words):
    with pytest.raises(InputError, match=words):
        write(**{"net": single()} | changes).bring()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_a_torchscript_model_is_converted_with_its_integer_state(write, run):
    needs.module("torch")
    import torch

    class Counter(torch.nn.Module):
        def forward(self, q, count):
            return q + count, count + 1

    count = {"name": "count", "shape": [1], "dtype": "int64"}
    torch.jit.trace(Counter(), (torch.zeros(1, 3), torch.tensor([0]))).save(run.path("net.pt"))
    parameters = {"model_path": "net.pt", "backend": "jit"}
    model = {"inputs": [Q, count], "outputs": [TARGET, count], "parameters": parameters}
    flows = {"data_flow": {}, "feedback_flow": {"net/count": ["net/count"]}}
    pipeline = flows | {"outputs": {"net": ["target"]}}
    run.yaml("task.yaml", {"models": {"net": model}, "pipeline": pipeline})
    run.bring(rate=50, gains={".*": (5, 1)})
    run.step()
    run.step(joint_pos=[1, 2, 3])
    assert_allclose(run.motors.target_pos, [2, 3, 4])


def test_a_public_export_gives_its_reference_targets(tmp_path):
    case = needs.shared() / "policies/unitree_rl_lab_g1"
    robot = Robot.load(case / "robot/robot.yaml")
    policy = import_policy(
        needs.shared() / "exports/leapp_g1/upstream", robot, tmp_path / "b"
    ).policy
    trace = dict(np.load(case / "trace.npz"))
    columns = [trace["joint_names"].tolist().index(name) for name in robot.joint_names]
    state = RobotState.zeros(robot)
    for tick in range(12):
        state.joint_pos, state.joint_vel = (
            trace[key][tick, columns] for key in ("joint_pos", "joint_vel")
        )
        state.base_quat, state.base_ang_vel = (
            trace[key][tick] for key in ("base_quat", "base_ang_vel")
        )
        motors = policy.step(state, trace["command"][tick])
        assert_allclose(motors.target_pos, trace["target_pos"][tick, columns], atol=1e-5)
    assert_allclose(motors.kp, np.atleast_2d(trace["kp"])[0, columns])
    assert policy.stand_command.target_pos[robot.index("left_knee_joint")] == 0.3
