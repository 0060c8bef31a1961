import shutil

import numpy as np
import pytest
from support import needs

from simreal_deploy import InputError, Policy, Robot, SimulatedRobot
from simreal_deploy.analysis.evaluation.axes import choose_axes
from simreal_deploy.analysis.evaluation.plan import EvaluationPlan
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources
from simreal_deploy.sim.cameras.renderer import FrameRenderer
from simreal_deploy.sim.world import World

LEFT = [0.2, 0.12, 0.015]
RIGHT = [0.28, -0.1, 0.015]
GONE = [0.55, 0.0, 0.015]  # behind the camera


@pytest.fixture(autouse=True)
def _opengl():
    needs.opengl()


def with_cube(pos, **keys):
    return {"format": 1, "objects": {"cube": {"pos": pos, **keys}}}


@pytest.fixture(scope="module")
def policy():
    return Policy.load("so101_see", Robot.load("so101"))


def frame_of(policy, pos):
    world = World.model_validate(with_cube(pos)).with_objects(policy.contract.objects)
    camera = policy.contract.images["rgb"].camera
    return FrameRenderer.alone(policy.robot, world, 0, "rgb", camera).render()


def targets(policy, *stages):
    """(ticks, joints) of an arm that follows them exactly, and sees each frame for its ticks."""
    policy.reset()
    state = policy.blank_state()
    rows = [policy.stand_command.target_pos.copy()]
    for frame, ticks in stages:
        state.inputs["rgb"] = frame
        for _ in range(ticks):
            state.joint_pos[:] = rows[-1]
            rows.append(policy.step(state).target_pos.copy())
    return np.array(rows)


def test_it_reaches_the_cube_in_random_appearances():
    evaluation = SimulatedRobot("so101_see", "so101", "visual").evaluate(6, 2.0, settled=True)
    assert np.mean([episode.goal_error for episode in evaluation.episodes]) < 0.015


def test_goal_error_is_from_the_tip_to_the_point_above_the_cube():
    robot = SimulatedRobot("so101_see", "so101", with_cube(GONE))
    error = robot.run(0.1).goal_error
    tip = robot.data.body("tip").xpos
    assert error == pytest.approx(np.linalg.norm(tip - [0.55, 0.0, 0.045]), abs=1e-3)


@pytest.mark.parametrize(("old", "new"), [("object: cube", "object: ball"), ("y: tip", "y: toe")])
def test_a_goal_that_names_nothing_is_refused(policy, tmp_path, old, new):
    path = shutil.copytree(policy.bundle.path.parent, tmp_path / "b") / "policy.yaml"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=rf"policy\.yaml: goal: .*{new.split()[1]}"):
        SimulatedRobot(path.parent, "so101")


def test_it_reads_only_the_image_and_the_joints(policy):
    assert (list(policy.images), list(policy.inputs)) == (["rgb"], [])
    assert policy.contract.command.kind == "none"


def test_it_stays_put_without_a_cube_within_reach(policy):
    shape = policy.contract.images["rgb"].camera.shape
    noise = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    flat = [np.full(shape, colour, np.uint8) for colour in (0, 255, (25, 180, 50))]
    frames = [frame_of(policy, GONE), frame_of(policy, [0.33, 0.0, 0.015]), noise, *flat]
    rows = targets(policy, *((frame, 10) for frame in frames))
    assert np.abs(rows - rows[0]).max() < 1e-5


def test_it_finishes_its_move_when_the_cube_is_hidden(policy):
    seen = frame_of(policy, LEFT)
    hidden = targets(policy, (seen, 10), (frame_of(policy, GONE), 140))
    assert hidden == pytest.approx(targets(policy, (seen, 150)), abs=1e-5)
    assert hidden[-1, 0] == pytest.approx(-np.arctan2(0.12, 0.2 - 0.0388), abs=0.02)


def test_it_follows_a_cube_that_jumps_at_a_bounded_speed(policy):
    rows = targets(policy, (frame_of(policy, LEFT), 100), (frame_of(policy, RIGHT), 150))
    assert rows[-1, 0] == pytest.approx(np.arctan2(0.1, 0.28 - 0.0388), abs=0.02)
    assert np.abs(np.diff(rows, axis=0)).max() / policy.period < 0.801  # rad/s


def test_an_envelope_varies_the_appearance_only_for_an_rgb_camera():
    def plan(bundle):
        return EvaluationPlan(PolicyUnderTest(Sources(bundle, "so101")), World())

    (dimmer, _, textures), _ = choose_axes(plan("so101_see"), ["light,textures"])
    assert textures.world(World(), 1.0).appearance.textures == 1
    dark = dimmer.world(World(), dimmer.end).content()
    assert SimulatedRobot("so101_see", "so101", dark).run(1.0).goal_error > 0.05
    with pytest.raises(InputError, match="does nothing to a policy without an RGB camera"):
        choose_axes(plan("so101_reach"), ["appearance.textures=1"])
