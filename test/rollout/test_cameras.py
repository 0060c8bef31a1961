"""A policy that sees, through `SimulatedRobot`, `evaluate` and `check`."""

import math
import shutil

import numpy as np
import onnx
import pytest
import yaml
from support.bundles import write_bundle
from support.robots import ARM, write_robot
from typer.testing import CliRunner

from simreal_deploy import InputError, SimulatedRobot, World
from simreal_deploy.cli.main import app
from simreal_deploy.common.share import share_folder
from simreal_deploy.policy.bundle import checksum

# The arm's base is 1 m up, and faces a wall 0.5 m behind it.
WALLED = ARM.replace("<worldbody>", '<worldbody><geom type="box" pos="-1 0 0" size="0.5 9 9"/>')
MOUNT = {"body": "base_link", "quat": [0, 0, 0, 1]}


@pytest.fixture
def robot(tmp_path):
    weightless = WALLED.replace('timestep="0.002"', 'timestep="0.002" gravity="0 0 0"')
    return write_robot(tmp_path / "arm", weightless, guard={"stand_time": 0.1})


def ranger(folder, robot, mount=MOUNT, **camera):
    """It turns its elbow by as many rad as the mean of its four pixels has m."""
    camera = {"kind": "depth", "width": 2, "height": 2, "fov": [0.2, 0.2], "mount": mount} | camera
    images = {"eye": {"camera": camera, "steps": [{"step": "invalid", "no_hit": 1}]}}
    weights = np.array([[0, 0.25]] * 4)
    return write_bundle(folder, robot, [{"term": "image", "image": "eye"}], weights, images=images)


def test_the_policy_acts_on_what_it_sees_in_its_world(tmp_path, robot):
    world = {"camera": {"position_error": [0.2, 0, 0]}}
    simulated = SimulatedRobot(ranger(tmp_path / "b", robot), robot.path, world)
    simulated.run(0.8)
    assert simulated.state.joint_pos == pytest.approx([0, 0.3], abs=0.005)
    simulated.model.geom_pos[0, 0] -= 0.4
    simulated.run(0.8)
    assert simulated.state.joint_pos == pytest.approx([0, 0.7], abs=0.005)


@pytest.mark.parametrize("settled", [True, False])
def test_each_episode_has_a_camera_of_its_own(tmp_path, robot, settled):
    world = {"camera": {"position_error": [{"uniform": [0.3, 0.45]}, 0, 0]}}
    simulated = SimulatedRobot(ranger(tmp_path / "b", robot), robot.path, world)
    episodes = simulated.evaluate(3, 0.5, settled=settled).episodes
    depths = [0.5 - each.parameters["camera.position_error.x"][0] for each in episodes]
    torques = np.array([each.peak_torque[1] for each in episodes])
    assert not any(each.fell for each in episodes)
    assert torques / depths == pytest.approx([torques[0] / depths[0]] * 3, rel=0.02)
    assert not math.isclose(depths[0], depths[1], rel_tol=0.05)


def test_a_policy_that_takes_over_has_its_own_camera(tmp_path, robot):
    first = ranger(tmp_path / "first", robot)
    second = ranger(tmp_path / "second", robot, MOUNT | {"pos": [-0.1, 0, 0]}, rate=10)
    simulated = SimulatedRobot(first, robot.path, also=[second])
    simulated.run(0.6)
    simulated.switch("second")
    simulated.run(1.2)
    assert simulated.state.joint_pos == pytest.approx([0, 0.4], abs=0.005)


def test_a_blind_policy_reports_no_draw_of_the_camera(tmp_path, robot):
    world = {"camera": {"delay": {"uniform": [0, 0.1]}}, "state_delay": {"uniform": [0, 0.002]}}
    simulated = SimulatedRobot(write_bundle(tmp_path / "b", robot), robot.path, world)
    assert list(simulated.run(0.02).parameters) == ["state_delay"]


@pytest.mark.parametrize("name", ["realistic", "harsh"])
def test_a_shipped_worlds_camera_changes_nothing_for_a_blind_policy(tmp_path, robot, name):
    bundle = write_bundle(tmp_path / "b", robot)
    without = World.load(name).content() | {"camera": {}}
    first, second = (SimulatedRobot(bundle, robot.path, each).run(0.1) for each in (name, without))
    assert first == second


def check(bundle, robot):
    arguments = ["check", str(bundle), "--robot", str(robot.path), "--duration", "0.3"]
    return " ".join(CliRunner().invoke(app, arguments).output.split())


def test_check_rehearses_with_the_camera(tmp_path, robot):
    assert "no fault in 0.3 s" in check(ranger(tmp_path / "b", robot), robot)


def test_without_a_mount_an_arm_is_checked_on_a_plain_image_and_not_evaluated(tmp_path, robot):
    bundle = ranger(tmp_path / "b", robot, None)
    output = check(bundle, robot)
    assert "eye has no `mount`, so the policy is shown a plain grey image" in output
    assert "rehearsal: no fault in" in output
    with pytest.raises(InputError, match=r"policy.yaml: images.eye.camera: .* without a `mount`"):
        SimulatedRobot(bundle, robot.path)


def test_a_walker_whose_camera_has_no_mount_cannot_be_rehearsed(tmp_path, walker):
    camera = {"kind": "rgb", "width": 1, "height": 1}
    terms = [{"term": "image", "image": "eye", "scale": 1e-3}]
    bundle = write_bundle(tmp_path / "b", walker, terms, 3, images={"eye": {"camera": camera}})
    output = check(bundle, walker)
    assert "add `mount` and `fov` to images.eye.camera, or give --duration 0" in output
    assert "timing" in output


@pytest.mark.parametrize("settled", [True, False])
@pytest.mark.parametrize(("gap", "word"), [({"depth_holes": 1}, "blank"), ({"delay": 0.4}, "late")])
def test_a_bad_camera_refuses_the_start(tmp_path, robot, settled, gap, word):
    simulated = SimulatedRobot(ranger(tmp_path / "b", robot), robot.path, {"camera": gap})
    (episode,) = simulated.evaluate(1, 0.5, settled=settled).episodes
    assert episode.cause == "refused"
    assert f"cannot see: image eye: it is {word}" in episode.detail


def test_a_frozen_camera_that_stands_still_is_no_fault(tmp_path, robot):
    world = {"camera": {"freeze_time": 0}}
    assert not SimulatedRobot(ranger(tmp_path / "b", robot), robot.path, world).run(0.6).fell


@pytest.fixture(scope="module")
def seeing_go2(tmp_path_factory):
    """go2_walk, with a camera whose pixels its network drops."""
    folder = tmp_path_factory.mktemp("go2") / "seeing"
    shutil.copytree(share_folder() / "models/policies/go2_walk", folder)
    (folder / "reference.npz").unlink()
    path = folder / "policy.yaml"
    content = yaml.safe_load(path.read_text())
    content["sha256"].pop("reference.npz", None)
    mount = {"pos": [0.35, 0, 0], "quat": [0.966, 0, 0.259, 0]}
    camera = {"kind": "depth", "width": 8, "height": 6, "fov": [1.5, 1.0], "mount": mount}
    content["images"] = {"eye": {"camera": camera, "steps": [{"step": "invalid", "no_hit": 1}]}}
    observation = content["observations"]["obs"]
    observation["terms"].append({"term": "image", "image": "eye"})
    for key in ("mean", "std"):
        observation[key] += [1.0] * 8 * 6
    model = onnx.load(folder / "policy.onnx")
    given = model.graph.input[0]
    size = given.type.tensor_type.shape.dim[-1].dim_value
    given.type.tensor_type.shape.dim[-1].dim_value += 8 * 6
    for node in model.graph.node:
        node.input[:] = ["body" if name == given.name else name for name in node.input]
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.arange(size), "places"))
    picker = onnx.helper.make_node("Gather", [given.name, "places"], ["body"], axis=1)
    model.graph.node.insert(0, picker)
    onnx.save(model, folder / "policy.onnx")
    content["sha256"]["policy.onnx"] = checksum(folder / "policy.onnx")
    path.write_text(yaml.safe_dump(content, sort_keys=False))
    return folder


@pytest.mark.parametrize("also", [[], ["go2_walk"]], ids=["as in a batch", "alone"])
def test_a_frozen_camera_brings_a_walker_to_a_stand(seeing_go2, also):
    world = {"camera": {"freeze_time": 1.0}, "stairs": {"rise": 0.1, "distance": 1.8}}
    simulated = SimulatedRobot(seeing_go2, "go2", world, also=also)
    assert not simulated.run(1.0, [0.5, 0, 0]).fell
    episode = simulated.run(5.0)
    assert (episode.cause, "frozen" in episode.detail) == ("camera", True)
    assert 1.0 < episode.duration < 3.0
    assert abs(simulated.data.qvel[0]) < 0.05
    assert simulated.position[2] > 0.25
