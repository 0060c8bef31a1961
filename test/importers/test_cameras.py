"""Each expected value follows the framework's own function, written out in NumPy."""

import copy

import numpy as np
import pytest
from onnx import helper
from support import robots
from support.bundles import write_graph
from support.exports import ENV, term

from simreal_deploy import RobotState
from simreal_deploy.common.errors import InputError
from simreal_deploy.robot.rotations import rotate

RGB = np.random.default_rng(0).integers(0, 256, (2, 2, 4, 3), np.uint8)
DEPTH = np.array([[[0.5, 1.0, 2.0, np.inf], [0.2, 3.5, 1.5, 4.2]], [[1.0] * 4] * 2], np.float32)
LENS = {"focal_length": 24.0, "horizontal_aperture": 48.0, "clipping_range": [0.1, 4.0]}
TILED = {
    "prim_path": "/World/envs/env_.*/Robot/tail_leg/eye",
    "offset": {"pos": [0.1, 0, 0], "rot": [0.5, -0.5, 0.5, -0.5], "convention": "ros"},
    "spawn": LENS,
    "width": 4,
    "height": 2,
    "data_types": ["rgb", "depth"],
}
RAYS = {
    "prim_path": "/World/envs/env_.*/Robot/trunk",
    "offset": {"convention": "world"},
    "pattern_cfg": {"focal_length": 24.0, "horizontal_aperture": 48.0, "width": 4, "height": 2},
    "mesh_prim_paths": ["/World/ground", {"prim_expr": "{ENV_REGEX_NS}/Robot/.*t_leg/visuals"}],
    "max_distance": 3.0,
    "data_types": ["distance_to_camera"],
}
RAY_LENGTHS = np.sqrt(1 + np.array([0.75, 0.25, 0.25, 0.75]) ** 2 + 0.25**2)


def cnn(run, shape, vector=3, outputs=3):
    """rsl_rl's export, whose second input is named after its group."""
    nodes = [
        helper.make_node("Flatten", ["camera"], ["flat"]),
        helper.make_node("Concat", ["obs", "flat"], ["both"], axis=1),
        helper.make_node("MatMul", ["both", "weights"], ["actions"]),
    ]
    weights = {"weights": np.zeros((vector + np.prod(shape), outputs))}
    inputs = {"obs": vector, "camera": [1, *shape]}
    write_graph(run.path("exported/policy.onnx"), nodes, inputs, {"actions": outputs}, weights)
    run.yaml("params/agent.yaml", {"obs_groups": {"actor": [*["policy"][:vector], "camera"]}})


def isaac(run, function, params, shape, camera=TILED, version=2, more=None, **flags):
    env = copy.deepcopy(ENV)
    env["sim"] |= {"physics": {}} if version == 3 else {}
    env["scene"]["eye"] = camera
    image = term(function, {"sensor_cfg": {"name": "eye"}, **params}) | (more or {})
    env["observations"]["camera"] = {"image": image}
    run.yaml("params/env.yaml", env)
    cnn(run, shape, flags.pop("vector", 3), len(run.robot.joint_names))
    return run.bring(**flags)


def seen(policy, frames):
    """The image's tensor, after these frames."""
    state = RobotState.zeros(policy.robot)
    for frame in frames:
        state.inputs = dict.fromkeys(policy.images, frame)
        policy.step(state, ())
    return policy.network.inputs["camera"].reshape(policy.network.graph.inputs["camera"].shape[1:])


def centred(rgb):
    return rgb / 255 - (rgb / 255).mean(axis=(0, 1))


def first(image):
    return np.atleast_3d(image).transpose(2, 0, 1)


def missed(depth, far, value):
    return np.where(depth > far, value, depth)


@pytest.mark.parametrize(
    ("function", "params", "camera", "frames", "wanted"),
    [
        ("image", {}, TILED, RGB[:1], centred(RGB[0])),
        ("image", {"normalize": False}, TILED, RGB[:1], RGB[0]),
        ("image", {"data_type": "depth"}, TILED, DEPTH[:1], missed(DEPTH[0], 4, 0)[..., None]),
        ("image_rgb", {"mean": 0.5, "channel_first": True}, TILED, RGB, first(RGB[1] / 255 - 0.5)),
        ("image_rgb", {"frame_stack": 2}, TILED, RGB, np.dstack([*map(centred, RGB)])),
        (
            "image_rgb",
            {"frame_stack": 2, "channel_first": True},
            TILED,
            RGB,
            np.vstack([first(centred(each)) for each in RGB]),
        ),
        (
            "image_depth",
            {"max_depth": 2.5, "invalid_value": 9.0, "frame_stack": 2, "channel_first": True},
            TILED,
            DEPTH,
            np.minimum(DEPTH, 2.5) / 2.5,
        ),
        (
            "image_depth",
            {"tanh_scale": 2.0, "channel_first": True},
            TILED | {"renderer_cfg": {"depth_clipping_behavior": "max"}},
            DEPTH[:1],
            np.tanh(np.minimum(DEPTH[:1], 4) / 2) - 0.5,
        ),
        (
            "image",
            {"data_type": "distance_to_camera"},
            RAYS | {"depth_clipping_behavior": "zero", "max_distance": 2.0},
            DEPTH[:1],
            missed(DEPTH[0] * RAY_LENGTHS, 2, 0)[..., None],
        ),
        (
            "image",
            {"data_type": "distance_to_camera", "convert_perspective_to_orthogonal": True},
            RAYS,
            DEPTH[:1],
            missed(DEPTH[0], 99, 0)[..., None],
        ),
    ],
)
def test_isaac_labs_functions(run, function, params, camera, frames, wanted):
    policy = isaac(run, function, params, wanted.shape, camera)
    assert seen(policy, frames) == pytest.approx(wanted, abs=1e-6)
    assert not policy.contract.guessed


def test_the_managers_clip_scale_and_history_apply_to_an_image_without_a_vector(run):
    more = {"clip": [0.3, 2.0], "scale": 0.5, "history_length": 2}
    params = {"data_type": "depth", "normalize": False}
    policy = isaac(run, "image", params, (2, 2, 4), more=more, vector=0)
    assert seen(policy, DEPTH) == pytest.approx(0.5 * DEPTH.clip(0.3, 2.0))


def test_an_image_in_the_vector(run):
    env = copy.deepcopy(ENV)
    env["scene"]["eye"] = TILED
    image = term("image", {"sensor_cfg": {"name": "eye"}}, history_length=1)
    env["observations"]["policy"] = {"image": image, "q": term("joint_pos")}
    run.yaml("params/env.yaml", env)
    run.network(24 + 3)
    state = RobotState.zeros(run.robot)
    state.inputs["rgb"] = RGB[0]
    run.bring().step(state, ())
    assert run.policy.observation == pytest.approx([*centred(RGB[0]).ravel(), 0, 0, 0], abs=1e-6)


@pytest.mark.parametrize(
    ("version", "convention", "rot", "forward", "up"),
    [
        (2, "ros", [1, 0, 0, 0], [0, 0, 1], [0, -1, 0]),
        (2, "ros", [0.5, -0.5, 0.5, -0.5], [1, 0, 0], [0, 0, 1]),
        (3, "ros", [-0.5, 0.5, -0.5, 0.5], [1, 0, 0], [0, 0, 1]),
        (2, "opengl", [1, 0, 0, 0], [0, 0, -1], [0, 1, 0]),
        (3, "world", [0, 0.5**0.5, 0, 0.5**0.5], [0, 0, -1], [1, 0, 0]),
    ],
)
def test_conventions_and_quaternion_orders(run, version, convention, rot, forward, up):
    offset = {"pos": [0.1, 0, 0], "rot": rot, "convention": convention}
    camera = TILED | {"offset": offset, "update_period": 0.05}
    found = isaac(run, "image", {}, (2, 4, 3), camera, version).images["rgb"].camera
    assert (found.mount.body, found.mount.pos, found.rate) == ("tail_leg", (0.1, 0, 0), 20)
    assert rotate(found.mount.quat, (1, 0, 0)) == pytest.approx(forward, abs=1e-6)
    assert rotate(found.mount.quat, (0, 0, 1)) == pytest.approx(up, abs=1e-6)
    assert found.intrinsics == pytest.approx((2, 2, 1.5, 0.5))
    assert (found.near, found.far) == (0.1, 4.0)


def test_rays_have_their_own_optics_and_pass_through_what_is_not_listed(run):
    optics = RAYS["pattern_cfg"] | {"vertical_aperture": 12.0, "horizontal_aperture_offset": 0.25}
    camera = RAYS | {"pattern_cfg": optics}
    found = isaac(run, "image_depth", {}, (2, 4, 1), camera).images["depth"].camera
    assert found.intrinsics == pytest.approx((2, 4, 0.25 * 2 + 1.5, 0.5))
    assert found.ignore == ["trunk", "tail_leg"]


def test_a_camera_in_the_room_keeps_its_place_against_an_arm(run, arm, monkeypatch):
    start = {"joint_pos": {}, "pos": [1, 0, 0], "rot": [0.5**0.5, 0, 0, 0.5**0.5]}
    monkeypatch.setitem(ENV["scene"]["robot"], "init_state", start)
    run.robot = arm
    offset = {"pos": [1, 2, 3], "convention": "world"}
    camera = TILED | {"prim_path": "/World/envs/env_.*/table_cam", "offset": offset}
    mount = isaac(run, "image", {}, (2, 4, 3), camera, vector=2).images["rgb"].camera.mount
    assert (mount.body, mount.pos) == (None, (2, 0, 3))
    assert rotate(mount.quat, (1, 0, 0)) == pytest.approx((0, -1, 0), abs=1e-6)


def test_an_authors_function_needs_its_steps(run):
    own = {"func": "tasks.mdp:my_depth"}
    with pytest.raises(InputError, match=r"my_depth is the author's own.*'image=\{steps"):
        isaac(run, "", {}, (2, 4), RAYS, more=own)


@pytest.mark.parametrize(
    ("clipping", "steps", "wanted"),
    [
        ("none", [{"step": "invalid", "no_hit": 7}], missed(DEPTH[0] * RAY_LENGTHS, 99, 7)),
        ("max", [{"step": "rescale", "range": [0, 3]}], (DEPTH[0] * RAY_LENGTHS / 3).clip(0, 1)),
        ("max", ["ray_distance"], (DEPTH[0] * RAY_LENGTHS).clip(0, 3)),
    ],
)
def test_an_authors_steps_follow_the_sensors_own(run, clipping, steps, wanted):
    camera = RAYS | {"depth_clipping_behavior": clipping}
    own = {"func": "tasks.mdp:image"}  # Isaac Lab's of this name reads colour
    policy = isaac(run, "", {}, (2, 4), camera, more=own, term={"image": {"steps": steps}})
    assert seen(policy, DEPTH[:1]) == pytest.approx(wanted)


def test_a_link_may_have_a_prefix_and_the_quaternion_another_order(run):
    camera = RAYS | {
        "prim_path": "/World/envs/env_.*/Robot/panda_tail_leg",
        "offset": {"rot": [0, 0, 0, 1], "convention": "world"},
        "mesh_prim_paths": ["{ENV_REGEX_NS}/Robot/panda_.*t_leg"],
    }
    found = isaac(run, "image_depth", {}, (2, 4, 1), camera, quaternion="xyzw").images["depth"]
    assert (found.camera.mount.body, found.camera.mount.quat) == ("tail_leg", (1, 0, 0, 0))
    assert found.camera.ignore == ["trunk", "tail_leg"]


@pytest.mark.parametrize(
    ("function", "params", "camera", "text"),
    [
        ("image_features", {}, TILED, "frozen network that is no part of the export"),
        ("image", {"data_type": "normals"}, TILED, "reads normals, which no camera measures"),
        ("image", {}, TILED | {"spawn": LENS | {"projection_type": "fisheye"}}, "no plain pinhole"),
        ("image_rgb", {"channel_first": True}, TILED, "add or remove the step `channels_first`"),
    ],
)
def test_refusals(run, function, params, camera, text):
    with pytest.raises(InputError, match=text):
        isaac(run, function, params, (2, 4, 3), camera)


def mjlab(run, function, params, shape, **camera):
    motors = {"actuators": [{"target_names_expr": [".*"], "stiffness": 5, "damping": 1}]}
    image = {"func": f"mjlab.tasks.mdp.{function}", "params": {"sensor_name": "eye", **params}}
    sensor = {"name": "eye", "width": 4, "height": 2, "data_types": ["rgb", "depth"], **camera}
    env = {
        "sim": {"mujoco": {"timestep": 0.005}},
        "decimation": 4,
        "scene": {
            "entities": {"robot": {"init_state": {"joint_pos": {}}, "articulation": motors}},
            "sensors": [sensor],
        },
        "observations": {
            "policy": {"terms": {"q": {"func": "mjlab.mdp.joint_pos_rel"}}},
            "camera": {"terms": {"image": image}, "concatenate_terms": True},
        },
        "actions": {"legs": {"actuator_names": [".*"], "use_default_offset": True}},
    }
    run.yaml("params/env.yaml", env)
    cnn(run, shape)
    return run.bring()


def test_mjlabs_depth_reads_its_minimum_for_no_hit(run):
    own = {"parent_body": "robot/trunk", "pos": [0, 0, 0.1], "fovy": 90.0}
    policy = mjlab(run, "camera_depth", {"cutoff_distance": 2.0}, (1, 2, 4), **own)
    wanted = missed(DEPTH[:1], 99, 0).clip(0.01, 2) / 2
    assert seen(policy, DEPTH[:1]) == pytest.approx(wanted)
    camera = policy.images["depth"].camera
    assert camera.intrinsics == pytest.approx((1, 1, 1.5, 0.5))
    assert rotate(camera.mount.quat, (1, 0, 0)) == pytest.approx((0, 0, -1))


def test_mjlab_takes_a_camera_from_the_model(run, tmp_path):
    with pytest.raises(InputError, match="has no such camera; copy that element"):
        mjlab(run, "camera_rgb", {}, (3, 2, 4), camera_name="robot/d405")
    element = (
        '<camera name="d405" pos="0.2 0 0" xyaxes="0 -1 0 0 0 1" resolution="640 480" '
        'sensorsize="0.004 0.003" focal="0.002 0.002"/><site name="imu"'
    )
    run.robot = robots.write_robot(
        tmp_path / "r", robots.WALKER.replace('<site name="imu"', element)
    )
    policy = mjlab(run, "camera_rgb", {}, (3, 2, 4), camera_name="robot/d405")
    assert seen(policy, RGB[:1]) == pytest.approx(first(RGB[0] / 255))
    camera = policy.images["rgb"].camera
    assert camera.intrinsics == pytest.approx((2, 2, 1.5, 0.5))
    assert (camera.mount.body, camera.mount.pos) == ("trunk", (0.2, 0, 0))
    assert np.abs(camera.mount.quat) == pytest.approx((1, 0, 0, 0), abs=1e-6)
