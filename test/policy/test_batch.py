"""Each robot of a batch gets, to the last bit, what it would get alone."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from onnx import helper
from support.bundles import write_bundle, write_graph, write_linear

from simreal_deploy import Policy, Robot, RobotState
from simreal_deploy.policy.graph import BLOCK
from simreal_deploy.policy.terms import TERMS

COUNT = BLOCK + 3
RANDOM = np.random.default_rng(0)
TALLY = """
from simreal_deploy import CustomTerm

class Tally(CustomTerm):
    name = "tally"
    size = 1
    seen = []

    def __call__(self, state, command, last_action):
        assert state.time < 100
        self.seen.append(state.joint_pos[0] + state.time + command[0] + last_action[1])
        return sum(self.seen)
"""
SETTINGS = {
    "base_euler": {"yaw": "start", "wrap": "positive"},
    "clock": {
        "period": 0.3,
        "standstill": {"below": 0.9, "phase": 0.25, "restart": True, "after": 0.02},
    },
    "constant": {"size": 2, "offset": [1, 2]},
    "custom": {"name": "tally"},
    "input": {"name": "feet", "size": 2},
    "joint_vel": {"scale": [0.1, 0.2, 0.3], "clip": [-1, 1], "history": 3, "lag": 1},
    "motion_anchor_axes": {"ahead": [0, 2]},
    "motion_anchor_path": {"ahead": [1]},
    "network_output": {"network": "encoder"},
    "pose": {"of": {"input": "cube"}, "origin": {"body": "left_leg"}, "axes": "origin"},
}


def assert_alike(policy, ticks=4):
    together = policy.sibling((COUNT,))
    alone = {at: policy.sibling() for at in (0, 5, COUNT - 1)}
    state = RobotState.zeros(policy.robot, (COUNT,))
    for _ in range(ticks):
        state.data = RANDOM.normal(size=state.data.shape)
        state.base_quat /= np.linalg.norm(state.base_quat, axis=1, keepdims=True)
        state.time = RANDOM.random(COUNT)
        state.inputs = {name: RANDOM.random((COUNT, size)) for name, size in policy.inputs.items()}
        commands = RANDOM.normal(0, 0.6, (COUNT, policy.command_range.shape[1]))
        motors = together.step(state, commands)
        for at, single in alone.items():
            own = state.member((at,))
            own.inputs = {name: rows[at] for name, rows in state.inputs.items()}
            assert_array_equal(motors.data[:, at], single.step(own, commands[at]).data)
            assert_array_equal(together.observation[at], single.observation)
    return together


def rows_a_run(policy):
    network = policy.network
    return network.graph.block([network.output, *network.spec.state.values()]).rows


def test_every_term_and_action_with_an_encoder_and_a_residual(tmp_path, walker):
    folder = tmp_path / "b"
    write_linear(folder / "encoder.onnx", RANDOM.normal(size=(6, 2)))
    write_linear(folder / "residual.onnx", RANDOM.normal(size=(6, 3)))
    (folder / "m.csv").write_text("0,0,1,0,0,0,1,0,0,0\n0.1,0,1,0,0,0.6,0.8,1,2,3\n")
    (tmp_path / "tally.py").write_text(TALLY)
    own = ["base_action", "last_residual"]
    plain = [name for name in TERMS if name not in (*own, "image")]
    terms = [{"term": name, **SETTINGS.get(name, {})} for name in plain]
    names = walker.joint_names
    root = walker.source.model.body(walker.root_body).name
    frames = {
        "terms": ["joint_pos"],
        "history": {"length": 2},
        "mean": 1,
        "std": 2,
        "clip": [-1, 0],
    }
    kinds = ("incremental", "relative", "residual")
    contract = {
        "command": {"kind": "twist", "ranges": {"vx": [0, 0.5]}, "clamp": True},
        "motion": {"file": "m.csv", "fps": 10, "joints": names, "anchor": root},
        "encoders": {
            "encoder": {"network": {"file": "encoder.onnx"}, "observations": {"obs": frames}}
        },
        "residual": {"observations": {"obs": {"terms": own}}, "limit": 0.2, "last_action": "base"},
        "action": {
            "clip": [-2, 2],
            "filter": {"weight": 0.7},
            "groups": [
                {"type": kind, "joints": [name], "rate_limit": 40, "clip": [-1, 1]}
                for kind, name in zip(kinds, names, strict=True)
            ],
        },
    }
    weights = RANDOM.normal(0, 0.1, (102, 3))  # a new term adds its columns here
    write_bundle(folder, walker, terms, weights, **contract)
    together = assert_alike(Policy.load(folder, walker, plugins=[tmp_path / "tally.py"]))

    state = RobotState.zeros(walker, (COUNT,))
    state.inputs = {"feet": np.zeros((COUNT, 2)), "cube": np.zeros((COUNT, 7))}
    state.time = np.where(np.arange(COUNT) == 3, 1000.0, 0.0)  # the user's term would fail
    together.alive[3] = False
    together.step(state, np.zeros((COUNT, 3)))


@pytest.mark.parametrize("bundle", ["go2_walk", "go2_walk_cool"])
def test_a_trained_network_runs_in_blocks(bundle):
    assert rows_a_run(assert_alike(Policy.load(bundle, Robot.load("go2")))) == BLOCK


@pytest.mark.parametrize("chunk", [{"ensemble": 0.1}, {"every": 2, "blend": 2}])
def test_chunks(tmp_path, arm, chunk):
    action = {"chunk": {"length": 4, **chunk}, "groups": [{}]}
    folder = write_bundle(tmp_path / "b", arm, weights=RANDOM.normal(size=(2, 8)), action=action)
    assert_alike(Policy.load(folder, arm), ticks=6)


@pytest.mark.parametrize(
    ("nodes", "shape", "rows"),
    [
        ([("Add", ["obs", "h_in"], {})], [2], BLOCK),
        ([("Add", ["obs", "h_in"], {})], [3, 1, 2], BLOCK),
        ([("Add", ["obs", "h_in"], {}), ("Reshape", ["0", "row"], {})], [1, 2], BLOCK),
        ([("Add", ["obs", "h_in"], {}), ("CumSum", ["0", "zero"], {})], [1, 2], 1),
    ],
    ids=["no batch axis", "layers first", "a traced reshape", "robots would mix"],
)
def test_recurrent_networks_of_any_layout(tmp_path, arm, nodes, shape, rows):
    made = [
        helper.make_node(op, ins, [str(at)], **more) for at, (op, ins, more) in enumerate(nodes)
    ]
    made.append(helper.make_node("Identity", [str(len(nodes) - 1)], ["h_out"]))
    layered = len(shape) == 3
    last = ("ReduceMax", {"axes": [0], "keepdims": 0}) if layered else ("Identity", {})
    made.append(helper.make_node(last[0], ["h_out"], ["actions"], **last[1]))
    constants = {"row": np.array([1, -1]), "zero": np.array(0)}
    sizes = {"obs": shape[-2:], "h_in": shape}, {"actions": shape[-2:], "h_out": shape}
    write_graph(tmp_path / "b/policy.onnx", made, *sizes, constants)
    initial = {"h_in": RANDOM.normal(size=int(np.prod(shape))).tolist()}
    network = {"state": {"h_in": "h_out"}, "initial": initial}
    policy = Policy.load(write_bundle(tmp_path / "b", arm, network=network), arm)
    assert rows_a_run(assert_alike(policy)) == rows
