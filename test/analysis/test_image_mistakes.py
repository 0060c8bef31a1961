import numpy as np
import pytest
from onnx import helper
from support.bundles import write_bundle, write_graph, write_linear

from simreal_deploy import Policy, RobotState
from simreal_deploy.analysis.mistakes.diagnosis import diagnose
from simreal_deploy.common.errors import InputError
from simreal_deploy.importers.importer import import_policy
from simreal_deploy.importers.overrides import Overrides
from simreal_deploy.traces.trace import Trace
from simreal_deploy.traces.writer import TraceWriter

INVALID = {"step": "invalid", "no_hit": 5, "holes": 0}
BLUR = {"step": "blur", "size": 3, "sigma": 1}
CLIP = {"step": "clip", "range": [0, 2]}
STEPS = [INVALID, BLUR, CLIP]


def seeing(folder, robot, steps=STEPS, ages=(4, 2, 0)):
    weights = np.random.default_rng(0).normal(size=(3 * 12, 2))
    nodes = [
        helper.make_node("Flatten", ["frames"], ["flat"]),
        helper.make_node("MatMul", ["flat", "weights"], ["actions"]),
    ]
    sizes = {"frames": [1, 3, 3, 4]}, {"actions": 2}
    write_graph(folder / "policy.onnx", nodes, *sizes, {"weights": weights})
    camera = {"kind": "depth", "width": 4, "height": 3, "fov": [1.5, 1.2]}
    images = {"depth": {"camera": camera, "steps": steps}}
    inputs = {"frames": {"image": "depth", "ages": list(ages)}}
    write_bundle(folder, robot, observations={}, images=images, image_inputs=inputs)
    return Policy.load(folder, robot)


def logged(policy, path, with_frames=False, change=np.asarray):
    writer = TraceWriter(policy.robot.joint_names, policy.period, 20, 1)
    state = RobotState.zeros(policy.robot)
    for depth in np.random.default_rng(1).uniform(0.2, 3, (15, 3, 4)):
        depth[0, :2] = np.nan, np.inf
        state.inputs["depth"] = depth
        motors = policy.step(state, ())
        writer.add(
            joint_pos=state.joint_pos,
            joint_vel=state.joint_vel,
            observation=[],
            action=policy.action,
            target_pos=motors.target_pos,
            images={"depth": change(depth)},
            frames={"depth": policy.images["depth"].spec.process(depth)} if with_frames else None,
        )
    writer.save(path)
    return Trace.read(path, policy.robot)


@pytest.mark.parametrize(
    ("training", "log", "text"),
    [
        ({}, {"with_frames": True}, "15 ticks agree"),
        ({"steps": [INVALID, CLIP]}, {}, "remove images.depth.steps[1]"),
        ({"steps": [INVALID, CLIP, BLUR]}, {}, "applies `clip` before `blur`"),
        ({"steps": [*STEPS, {"step": "flip", "up_down": True}]}, {}, "upside down"),
        ({"steps": ["ray_distance", *STEPS]}, {}, "insert {step: ray_distance} as"),
        ({"ages": (0, 2, 4)}, {}, "the frames run backwards"),
        ({"ages": (5, 3, 1)}, {}, "add 1 to its `ages`"),
        ({"ages": (6, 3, 0)}, {}, "3 ticks apart"),
        ({"ages": (7, 1, 0)}, {"with_frames": True}, "though the steps agree"),
        ({"steps": [INVALID, BLUR | {"sigma": 2}, CLIP]}, {}, "With frame.NAME in the trace"),
        ({"steps": [INVALID, BLUR | {"sigma": 2}, CLIP]}, {"with_frames": True}, "pixels wrong"),
        ({}, {"change": lambda depth: 1e3 * depth}, "is in mm"),
        ({}, {"change": np.transpose}, "has shape (4, 3); log the camera's whole frame"),
    ],
)
def test_a_planted_mistake_is_named(arm, tmp_path, training, log, text):
    trace = logged(seeing(tmp_path / "training", arm, **training), tmp_path / "trace.npz", **log)
    findings = diagnose(seeing(tmp_path / "bundle", arm), trace)
    assert text in findings[0].text
    assert len(findings) == 1


def test_an_image_is_not_inferred(arm, tmp_path):
    trace = logged(seeing(tmp_path / "training", arm), tmp_path / "trace.npz")
    network = write_linear(tmp_path / "run/policy.onnx", np.eye(2))
    with pytest.raises(InputError, match=r"input\.depth: is an image, whose camera and steps"):
        import_policy(network, arm, tmp_path / "bundle", Overrides(trace=trace.path))
