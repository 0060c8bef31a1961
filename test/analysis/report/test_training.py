import numpy as np
import onnx
import pytest
from onnx.helper import make_node
from support.bundles import write_bundle, write_graph

from simreal_deploy.analysis.report.normaliser import find_normaliser
from simreal_deploy.analysis.report.training import TrainingDistribution
from simreal_deploy.policy.policy import Policy
from simreal_deploy.robot.state import RobotState

CENTRE = make_node("Sub", ["obs", "mean"], ["centred"])
DIVIDE = [CENTRE, make_node("Div", ["centred", "scale"], ["actions"])]
MULTIPLY = [CENTRE, make_node("Mul", ["scale", "centred"], ["actions"])]
UNFOLDED = [
    CENTRE,
    make_node("Add", ["scale", "epsilon"], ["variance"]),
    make_node("Sqrt", ["variance"], ["std"]),
    make_node("Div", ["centred", "std"], ["actions"]),
]


def graph(folder, nodes, mean, scale):
    constants = {"mean": np.array(mean), "scale": np.array(scale), "epsilon": np.array(0.01)}
    path = write_graph(folder / "policy.onnx", nodes, {"obs": 2}, {"actions": 2}, constants)
    return onnx.load(path).graph


def seen(folder, robot, positions, **contract):
    policy = Policy.load(write_bundle(folder, robot, **contract), robot)
    training = TrainingDistribution(policy)
    state = RobotState.zeros(robot)
    for stamp, state.joint_pos[:] in enumerate(positions):
        policy.step(state)
        training.observe(np.array([stamp]), policy.observation[None].astype(float))
    return training


@pytest.mark.parametrize(
    ("nodes", "scale"), [(DIVIDE, [0.5, 2.0]), (MULTIPLY, [2.0, 0.5]), (UNFOLDED, [0.24, 3.99])]
)
def test_each_form_of_normaliser_is_found(tmp_path, nodes, scale):
    found = find_normaliser(graph(tmp_path, nodes, [1.0, -1.0], scale), "obs", 2)
    np.testing.assert_allclose(found, [[1, -1], [0.5, 2]], rtol=1e-6)


def test_a_normaliser_that_never_learned_tells_nothing(tmp_path):
    assert find_normaliser(graph(tmp_path, DIVIDE, [0.0, 0.0], [1.01, 1.01]), "obs", 2) is None


@pytest.mark.parametrize(
    ("pattern", "has_one"),
    [
        ("unitree_rl_mjlab_g1/**/*.onnx", True),
        ("mjlab_g1_spinkick/**/*.onnx", True),
        ("playground_go1/**/*.onnx", True),
        ("isaaclab_h1/*.onnx", False),
    ],
)
def test_public_exports(shared, pattern, has_one):
    found = onnx.load(next((shared / "policies").glob(pattern))).graph
    size = found.input[0].type.tensor_type.shape.dim[-1].dim_value
    assert (find_normaliser(found, "obs", size) is not None) == has_one


def test_a_far_value_is_named_by_the_graphs_normaliser(tmp_path, arm):
    training = seen(tmp_path / "bundle", arm, [[0, 1]])
    assert not training.knows_std
    graph(tmp_path / "other", DIVIDE, [0.0, 1.0], [1.0, 0.1])
    training = seen(tmp_path / "other", arm, [[0, 1], [0, 1.4], [0, 0.3], [0, 0.2]])
    assert training.columns == [(0, "shoulder"), (0, "elbow")]
    assert (training.far.count.tolist(), training.far.first[1]) == ([0, 2], 2)
    np.testing.assert_allclose(training.worst, [0, 8], atol=1e-5)


def test_a_history_counts_once_and_clips_are_seen_through_scale_and_normaliser(tmp_path, arm):
    term = {"term": "joint_pos", "history": 2, "clip": [-1, 1], "scale": 3}
    spec = {"terms": [term], "mean": [0.3] * 4, "std": [0.7] * 4}
    positions = [[0, 0], [0.99, -1.5], [0, 0], [0, 0]]
    training = seen(tmp_path / "bundle", arm, positions, weights=4, observations={"obs": spec})
    assert (training.clipped.count.tolist(), training.clipped.first[1]) == ([0, 1], 1)
    np.testing.assert_allclose(training.worst, [2.67 / 0.7, 3.3 / 0.7], rtol=1e-5)


def test_commands_outside_their_ranges_are_counted(tmp_path, arm):
    command = {"kind": "twist", "ranges": {"vx": [-1, 1]}}
    training = TrainingDistribution(
        Policy.load(write_bundle(tmp_path / "b", arm, command=command), arm)
    )
    training.command(np.arange(3), np.array([[1, 9, 9], [1.2, 0, 0], [0, 0, 0]]))
    assert (training.commands.count.tolist(), training.commands.first[0]) == ([1, 0, 0], 1)


def test_a_residuals_inputs_are_measured_by_its_own_normaliser(tmp_path, arm):
    graph(folder := tmp_path / "b", DIVIDE, [1.0, -1.0], [0.5, 2.0])
    (folder / "policy.onnx").rename(folder / "residual.onnx")
    residual = {"limit": 0.1, "observations": {"obs": {"terms": [{"term": "joint_pos"}]}}}
    training = seen(folder, arm, [[2.0, 0.0]], residual=residual)
    np.testing.assert_allclose(training.worst[-2:], [2.0, 0.5])
