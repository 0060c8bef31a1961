import copy

import numpy as np
import pytest
import yaml
from onnx import helper
from support.bundles import write_graph, write_linear
from support.cases import hiking
from support.exports import ENV, term

from simreal_deploy import Policy, Robot, RobotState
from simreal_deploy.analysis.mistakes.diagnosis import diagnose
from simreal_deploy.common.errors import InputError
from simreal_deploy.importers.importer import import_policy
from simreal_deploy.importers.overrides import Overrides
from simreal_deploy.robot.rotations import from_euler
from simreal_deploy.traces.trace import Trace

FLAGS = {"rate": 50.0, "root": "torso_link", "flip": ["waist_.*"]}


@pytest.fixture(scope="module")
def robot():
    return Robot.load(hiking() / "robot/robot.yaml")


@pytest.fixture(scope="module")
def policy(robot, tmp_path_factory):
    bundle = tmp_path_factory.mktemp("hiking") / "bundle"
    return import_policy(hiking() / "upstream", robot, bundle, Overrides(**FLAGS)).policy


@pytest.mark.parametrize("shipped", [False, True])
def test_hiking_gives_the_frames_and_targets_of_its_trace(policy, shipped):
    robot = Robot.load("g1") if shipped else policy.robot
    policy = Policy.load(policy.bundle.folder, robot)
    trace = dict(np.load(hiking() / "trace.npz"))
    order = [list(trace["joint_names"]).index(name) for name in robot.joint_names]
    state = RobotState.zeros(robot)
    assert [joint.name for joint in policy.contract.joints] == list(trace["joint_names"])
    for tick, depth in enumerate(trace["input.depth"]):
        state.joint_pos = trace["joint_pos"][tick, order]
        state.joint_vel = trace["joint_vel"][tick, order]
        state.base_quat = trace["base_quat"][tick]
        state.base_ang_vel = trace["base_ang_vel"][tick]
        state.inputs["depth"] = depth
        motors = policy.step(state, trace["command"][tick])
        frame = policy.contract.images["depth"].process(depth)
        assert np.abs(frame - trace["frame"][tick]).max() < 1e-3
        assert np.abs(policy.observation - trace["observation"][tick]).max() < 1e-3
        assert np.abs(motors.target_pos - trace["target_pos"][tick, order]).max() < 1e-3


def test_one_message_names_all_the_flags_that_the_files_hint_at(robot, tmp_path):
    with pytest.raises(
        InputError, match=r"add --rate 50 --root torso_link --flip waist_yaw_joint,"
    ):
        import_policy(hiking() / "upstream", robot, tmp_path / "bundle")


def test_flags_that_go_against_instinctlabs_are_guesses(robot, policy, tmp_path):
    assert not policy.contract.guessed
    flags = Overrides(rate=60.0, root="waist_roll_link", flip=["waist_yaw_joint"])
    guessed = import_policy(
        hiking() / "upstream", robot, tmp_path / "b", flags
    ).policy.contract.guessed
    assert "it runs at 60 Hz, and not InstinctLab's 50" in guessed
    assert "root is waist_roll_link, and not" in guessed
    assert "; waist_roll_joint have the robot's signs" in guessed


def test_a_trace_takes_the_place_of_the_flags_and_refuses_wrong_ones(robot, policy, tmp_path):
    source, trace = hiking() / "upstream", tmp_path / "trace.npz"
    np.savez(trace, **{key: rows[:40] for key, rows in np.load(hiking() / "trace.npz").items()})
    found = import_policy(source, robot, tmp_path / "a", Overrides(trace=trace)).policy
    assert found.contract == policy.contract
    with pytest.raises(InputError, match=r"trace\.npz: observation: is up to"):
        import_policy(source, robot, tmp_path / "b", Overrides(trace=trace, root="torso_link"))


def test_check_agrees_with_the_trace(policy):
    (finding,) = diagnose(policy, Trace.read(hiking() / "trace.npz", policy.robot))
    assert finding.level == "ok"


def instinct(name, **params):
    return {"func": f"instinctlab.envs.mdp:{name}", "params": params}


def step(name, **keys):
    return {"func": f"instinctlab.utils.noise.noise_model:{name}", **keys}


@pytest.fixture
def tracker(run):
    """The layout of perceptive tracking, for the walker at 100 Hz."""
    env = copy.deepcopy(ENV)
    env["scene"]["robot"]["init_state"]["joint_pos"] = {"left": 0.5}
    env["scene"]["motion_reference"] = {
        "num_frames": 2,
        "frame_interval_s": 0.02,
        "data_start_from": "current_time",
        "motion_buffers": {"all": {"velocity_estimation_method": "frontbackward"}},
    }
    env["scene"]["camera"] = {
        "prim_path": "/World/envs/env_.*/Robot/trunk",
        "pattern_cfg": {"focal_length": 1, "horizontal_aperture": 2, "width": 4, "height": 3},
        "data_types": ["distance_to_image_plane"],
        "depth_clipping_behavior": "max",
        "noise_pipeline": {
            "stereo": step("depth_stero_noise"),
            "normalize": step("depth_normalization", depth_range=[0, 2]),
            "crop": step("crop_and_resize", crop_region=[1, 0, 0, 0], resize_shape=[1, 2]),
        },
    }
    kinds = ("JointPos", "JointVel", "Position", "Rotation")
    env["commands"] = {kind: {"class_type": f"instinctlab.mdp:{kind}RefCommand"} for kind in kinds}
    terms = {kind: term("generated_commands", {"command_name": kind}) for kind in kinds}
    terms["depth"] = instinct("visualizable_image", data_type="distance_to_image_plane_noised")
    terms["speed"] = term("joint_vel", history_length=2)
    env["observations"]["policy"] = {"concatenate_terms": False, **terms}
    run.env = env
    run.network(6 + 6 + 6 + 12 + 6 + 2, name="exported/actor.onnx")
    node = helper.make_node("Flatten", ["input"], ["output"])
    write_graph(run.path("exported/0-depth.onnx"), [node], {"input": [1, 1, 1, 2]}, {"output": 2})
    mean = np.zeros((1, 38))
    mean[0, 30:33] = 0.1, 0.2, 1.0  # the two pixels, and then the first speed
    std = np.full((1, 38), 0.49)
    np.savez(run.path("exported/policy_normalizer.npz"), mean=mean, std=std, eps=np.array([0.01]))
    frames = np.arange(6.0)
    rolls = np.array([0.1 * frames, 0 * frames, np.full(6, np.pi / 2)])
    np.savez(
        run.path("roll.npz"),
        framerate=100.0,
        joint_names=["tail", "left", "right"],
        joint_pos=np.column_stack([0 * frames, 0.01 * frames**2, 0.1 + 0 * frames]),
        base_pos_w=np.column_stack([0 * frames, 0.01 * frames, 1 + 0 * frames]),
        base_quat_w=np.column_stack(from_euler(rolls)),
    )
    return run


def bring(run, **flags):
    run.yaml("params/env.yaml", run.env)
    return run.bring(motion=run.path("roll.npz"), **flags)


@pytest.mark.parametrize("flip", [None, ["left"]])
def test_tracking_looks_ahead_and_normalises_the_pixels_before_the_encoder(tracker, flip):
    policy = bring(tracker, flip=flip)
    state = RobotState.zeros(policy.robot)
    state.joint_vel[0] = -3.0 if flip else 3.0
    state.inputs["depth"] = np.array([[9, 9, 9, 9], [1, 1, 0.4, np.inf], [1, 1, 0.4, 0.4]])
    for _ in range(2):
        policy.step(state, ())

    def axes(roll):
        return [1, 0, 0, 0, -np.sin(roll), np.cos(roll)]

    raw = [
        *(0.01 - 0.5, 0.1, 0, 0.09 - 0.5, 0.1, 0),  # at the frames 1 and 3
        *(2, 0, 0, 6, 0, 0),
        *(0, 0, 0, 0.02, 0, 0),  # it heads along the world's y
        *axes(0.1),
        *axes(0.3),
        *(3 - 1, 0, 0, 3, 0, 0),
    ]
    pixels = [(0.5 - 0.1) / 0.5, (0.4 - 0.2) / 0.5]
    assert policy.network_inputs["obs"] == pytest.approx([*np.divide(raw, 0.5), *pixels], abs=1e-5)
    assert "left out: stereo" in tracker.assumed
    pair = policy.sibling((2,))
    both = RobotState.zeros(policy.robot, (2,))
    both.data = state.data
    both.inputs["depth"] = np.array([state.inputs["depth"]] * 2)
    for _ in range(2):
        pair.step(both, np.zeros((2, 0)))
    assert (pair.observation == policy.observation).all()


def test_what_is_missing_or_cannot_be_known_is_refused(tracker):
    def refused(text):
        with pytest.raises(InputError, match=text):
            bring(tracker)

    np.savez(tracker.path("exported/policy_normalizer.npz"), mean=[0], std=[1], eps=[0])
    refused("has 1 values, but the terms have 38")
    tracker.path("exported/policy_normalizer.npz").unlink()
    write_linear(tracker.path("exported/1-motion.onnx"), np.eye(2))
    refused(r"has 2 encoders \(depth, motion\) for 1 images")
    tracker.path("params/agent.yaml").write_text(yaml.dump({"normalizers": {"policy": {"a": 1}}}))
    refused(r"policy_normalizer\.npz is not beside the actor")
    tracker.env["scene"]["camera"]["noise_pipeline"]["own"] = step("sharpen")
    refused(r"noise_pipeline\.own: unknown step 'sharpen'.*--term 'depth=\{steps")
    tracker.env["commands"]["Position"]["anchor_frame"] = "robot"
    refused("anchor_frame: is robot, and only reference")
