import shutil
import subprocess
import sys

import numpy as np
import pytest
import yaml

from simreal_deploy import Policy, Robot, RobotState
from simreal_deploy.analysis.twin.twin import READ, Twin
from simreal_deploy.common.errors import InputError
from simreal_deploy.common.schema import parse
from simreal_deploy.common.share import find_estimator
from simreal_deploy.robot.command import MotorCommand
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources
from simreal_deploy.ros.config.twin_options import TwinOptions
from simreal_deploy.sim.plant import Plant
from simreal_deploy.sim.world import World
from simreal_deploy.sysid.core.parameters import select
from simreal_deploy.sysid.in_context.context import LENGTH, ContextWindow
from simreal_deploy.sysid.in_context.features import step_size
from simreal_deploy.sysid.in_context.ground_truth import GroundTruth
from simreal_deploy.sysid.in_context.online import Online
from simreal_deploy.sysid.in_context.outing import Outing

GO2 = Robot.load("go2")
MASS = "bodies[base].added_mass"
EDITED = "estimator.yaml: parameters: do not have the names, order and ranges"


@pytest.mark.slow
def test_the_estimate_follows_a_payload_without_hiding_it_from_the_alarm():
    world = parse(World, {"payload_time": 4.0, "bodies": {"base": {"added_mass": 3.0}}})
    outing = Outing(PolicyUnderTest(Sources("go2_walk", "go2")), world, 1000, [0], odometry=False)
    twin = Twin(GO2)
    online = Online.load("go2_walk", GO2)
    state = RobotState.zeros(GO2)
    masses = []
    warnings = set()
    while outing.rollout.time < 8.0:
        if outing.tick():
            state.data = outing.state.data[0]
            state.time = outing.state.time
            applied = MotorCommand(outing.rollout.applied.data[:, 0])
            gap = twin.update(state, applied)
            warnings.add(gap.warning)
            if online.observe(twin, state, applied, gap):
                masses.append(online.estimate[MASS])
    assert masses[5] == pytest.approx(0.0, abs=0.6)
    assert masses[-1] == pytest.approx(3.0, abs=0.6)
    assert twin.tracker.plant.batch.expand("body_mass")[0, 1] == pytest.approx(6.921 + masses[-1])
    assert abs(gap.base_force[2]) < 0.25 * abs(twin.untuned.smoothed[0, -4])
    assert any("heavier than before" in text for text in warnings)


@pytest.mark.parametrize(
    ("kp", "quat", "why"), [(60.0, [1, 0, 0, 0], "gains"), (30.0, [0, 1, 0, 0], "fallen")]
)
def test_it_keeps_its_estimate_where_it_was_not_trained(kp, quat, why):
    known = {"joints": {"FL_hip_joint": {"strength": 0.88}}, "bodies": {"base": {"added_mass": 1}}}
    twin = Twin(GO2, parse(World, known))
    online = Online.load("go2_walk", GO2)
    state = RobotState.zeros(GO2)
    applied = MotorCommand.zeros(12)
    state.joint_pos = applied.target_pos = GO2.resting_pose()
    state.base_quat = quat
    applied.kp = kp
    applied.torque = np.tile([0.0, 0.0, 5.0], 4)  # about what bears its weight
    for tick in range(60):
        state.time = tick / 100
        assert not online.observe(twin, state, applied, twin.update(state, applied))
    assert why in online.paused
    assert online.estimate[MASS] == 1.0
    assert twin.tracker.plant.draw["joints.strength"][0, 0] == 0.88
    assert online.assumptions[-1].endswith(f"the world's {MASS}")


def test_the_estimate_is_beyond_the_model_whatever_the_twins_world_scales():
    known = {"bodies": {".*": {"mass_scale": 1.2}}, "command_delay": 0.04}
    twin = Twin(GO2, parse(World, known))
    online = Online.load("go2_walk", GO2)
    online.attach(twin)
    assert online.estimate[MASS] == pytest.approx(0.2 * 6.921)
    masses = twin.tracker.plant.batch.expand("body_mass")[0, 1:3]
    assert masses == pytest.approx(1.2 * GO2.source.model.body_mass[1:3])
    assert online.assumptions[-1].endswith("though the twin was given 0.04")


def test_a_proposal_depends_on_the_last_steps_alone():
    count = len(Online.load("go2_walk", GO2).estimate)
    context = ContextWindow(find_estimator("go2_walk") / "estimator.onnx", 12, count)
    steps = np.random.default_rng(0).normal(0, 0.01, (LENGTH + 3, step_size(12)))
    guesses = np.full((2, count), 0.5)
    context.clear(2)
    for at, step in enumerate(steps):
        proposed = context.propose(guesses, np.array([step, step]), np.array([True, at >= 3]))
        assert (proposed[1] == 0.5).all() == (at < 3)
    assert proposed[0] == pytest.approx(proposed[1])


def test_a_truth_is_the_whole_mass_and_the_mean_strength():
    space = select(GO2, ["bodies.added_mass", "joints.strength:shared"])
    truths = GroundTruth(GO2, World.load("realistic"), space)
    seeds = [1, 2]
    plant = Plant(GO2, 2, world=truths.world)
    truths.apply(plant, seeds, np.array([[2.0, 0.8], [0.0, 1.0]]))
    assert plant.batch.expand("body_mass")[:, 1] == pytest.approx([8.921, 6.921])
    assert plant.draw["joints.strength"].mean(axis=1) == pytest.approx([0.8, 1.0])
    assert (plant.draw["joints.strength"].std(axis=1) > 0.02).all()
    assert np.isnan(truths.world_values(seeds)).tolist() == [[True, False]] * 2


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda file: file.update(format=2), "upgrade simreal_deploy"),
        (lambda file: file.update(step_version=9), "step_version: is 9"),
        (lambda file: file["joints"].reverse(), "joints: are RR_calf_joint"),
        (lambda file: file.update(sha256={}), "sha256: is not that of estimator.onnx"),
        (lambda file: file["parameters"].pop(MASS), EDITED),
        (lambda file: file["parameters"].update({MASS: file["parameters"].pop(MASS)}), EDITED),
        (lambda file: file["parameters"][MASS].update(range=[0, 10]), EDITED),
    ],
)
def test_a_file_that_does_not_fit_is_refused(tmp_path, edit, message):
    path = shutil.copytree(find_estimator("go2_walk"), tmp_path / "own") / "estimator.yaml"
    edit(content := yaml.safe_load(path.read_text()))
    path.write_text(yaml.safe_dump(content, sort_keys=False))
    with pytest.raises(InputError, match=message):
        Online.load(path, GO2)


def test_a_network_of_another_size_is_refused():
    with pytest.raises(InputError, match="is no estimator of 3 parameters"):
        ContextWindow(find_estimator("go2_walk") / "estimator.onnx", 12, 3)


def test_other_gains_and_missing_signals_are_told_before_the_run():
    policy = Policy.load("go2_walk", GO2)
    options = TwinOptions(True, "", "go2_walk", False, 0.0)
    assert not [text for text in options.check(GO2, [policy], READ) if "pauses" in text]
    stiff = [joint.model_copy(update={"kp": 60.0}) for joint in policy.contract.joints]
    policy = policy.variant(policy.contract.model_copy(update={"joints": stiff}))
    notes = "\n".join(options.check(GO2, [policy], READ[:-1]))
    assert "it was trained with policy go2_walk" in notes
    assert "the estimator pauses under go2_walk" in notes
    assert "trained with base_lin_vel, and may be far off" in notes


def test_an_unknown_name_lists_those_that_ship():
    with pytest.raises(InputError, match="one that ships: go2_walk"):
        Online.load("go3", GO2)


@pytest.mark.slow
def test_running_needs_no_torch():
    code = "import sys, simreal_deploy.sysid.in_context.online; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
