"""Exports as their authors published them."""

import shutil

import pytest
import yaml
from numpy.testing import assert_allclose
from support import needs
from support.cases import Case

from simreal_deploy import Robot, RobotState
from simreal_deploy.analysis.evaluation.simulated_robot import SimulatedRobot
from simreal_deploy.importers.importer import import_policy
from simreal_deploy.importers.overrides import Overrides

BOOSTER_DEPLOY = """
format: 1
values:
  period: 0.02
  policy_joints: [
    Left_Shoulder_Pitch, Right_Shoulder_Pitch, Waist, Left_Shoulder_Roll, Right_Shoulder_Roll,
    Left_Hip_Pitch, Right_Hip_Pitch, Left_Elbow_Pitch, Right_Elbow_Pitch, Left_Hip_Roll,
    Right_Hip_Roll, Left_Elbow_Yaw, Right_Elbow_Yaw, Left_Hip_Yaw, Right_Hip_Yaw, Left_Knee_Pitch,
    Right_Knee_Pitch, Left_Ankle_Pitch, Right_Ankle_Pitch, Left_Ankle_Roll, Right_Ankle_Roll]
  kp: {".*": 200, Head: 4, Shoulder: 50, Elbow: 50, Ankle: 50}
  kd: {".*": 5, Head: 1, Shoulder: 1, Elbow: 1, Ankle: 2}
  default_pose: {Shoulder_Pitch: 0.2, Left_Shoulder_Roll: -1.3, Right_Shoulder_Roll: 1.3,
    Left_Elbow_Yaw: -0.5, Right_Elbow_Yaw: 0.5, Hip_Pitch: -0.2, Knee: 0.4, Ankle_Pitch: -0.2}
  action_scale: 0.25
terms: {a: base_ang_vel, b: projected_gravity, c: command, d: joint_pos_rel, e: joint_vel,
  f: last_action}
history: {layout: per_frame, fill: zeros}
"""
GAIT_OFFSET = """
format: 1
keys:
  period: step_dt
  motors: joint_ids_map
  kp: stiffness
  kd: damping
  default_pose: default_joint_pos
  action_scale: actions.JointPositionAction.scale
  gait_period: observations.gait_phase_offset.params.period
  offsets: observations.gait_phase_offset.params.offsets
values: {gains_by_motor: true}
terms:
  ang_vel: base_ang_vel
  gravity: projected_gravity
  cmd: command
  dof_pos: joint_pos_rel
  dof_vel: joint_vel
  action: last_action
  phase: {term: clock, period: $gait_period, phases: $offsets}
  air_time: {term: constant, size: 2, offset: 0.38}
history: {layout: per_frame}
ignore: [commands, actions, observations]
"""


def bring(shared, name, folder, description=None, source=None):
    """The policy, and its speed at a command of 0.5 m/s."""
    root = shared / "exports"
    case = yaml.safe_load((root / "cases.yaml").read_text())[name]
    if any((root / name).rglob("*.pt")):
        needs.module("torch")
    if description:
        (folder / "family.yaml").write_text(description)
    flags = Overrides(family=description and str(folder / "family.yaml"))
    robot = Robot.load(root / case["robot"])
    policy, _ = import_policy(source or root / case["source"], robot, folder / "bundle", flags)
    episode = SimulatedRobot(folder / "bundle", robot.path).run(4.0, [0.5, 0, 0])
    assert not episode.fell
    return policy, episode.mean_velocity[0]


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("holosoma_t1", None),
        ("playground_g1", "playground_biped"),
        ("playground_go1", "playground_quadruped"),
        ("playground_t1", "playground_t1"),
    ],
)
def test_a_description_reproduces_the_authors_trace(name, family, tmp_path):
    case = Case(name)
    policy, _ = import_policy(case.source, case.robot, tmp_path / "b", Overrides(family=family))
    assert not policy.contract.guessed
    assert case.worst_error(policy) < 1e-3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "title", "speed"),
    [
        ("agibot_x1", "Agibot X1", 0.41),
        ("asap_g1_loco", "ASAP", 0.38),
        ("berkeley_lite_biped", "Berkeley Humanoid Lite", 0.485),
        ("booster_gym_t1", "booster_gym", 0.466),
        ("limx_tron1_pf", "LimX point foot", 0.58),
    ],
)
def test_a_family_is_recognised_and_walks(shared, name, title, speed, tmp_path):
    policy, walked = bring(shared, name, tmp_path)
    assert (policy.contract.source, policy.contract.guessed) == (title, "")
    assert walked == pytest.approx(speed, abs=0.06)


@pytest.mark.slow
def test_a_description_gives_what_only_code_has(shared, tmp_path):
    policy, speed = bring(shared, "booster_deploy_t1", tmp_path, BOOSTER_DEPLOY)
    assert not policy.contract.guessed
    assert speed == pytest.approx(0.5, abs=0.15)


@pytest.mark.slow
def test_a_description_gives_a_forks_own_term(shared, tmp_path):
    policy, _ = bring(shared, "unitree_rl_lab_g1_gait_offset", tmp_path, GAIT_OFFSET)
    assert not policy.contract.guessed
    policy.step(RobotState.zeros(policy.robot), [0, 0, 0])
    assert_allclose(policy.observation[-6:], [0.685, -0.685, -0.729, 0.729, 0.38, 0.38], atol=1e-3)


@pytest.mark.slow
def test_a_trial_finds_the_layout_that_a_forks_keys_hide(shared, tmp_path):
    """Berkeley's network, which has the command first, behind unitree_rl_gym's keys."""
    upstream = shared / "exports/berkeley_lite_biped/upstream"
    own = yaml.safe_load((upstream / "configs/policy_biped_50hz.yaml").read_text())
    shutil.copy(upstream / own["policy_checkpoint_path"], tmp_path / "walk.onnx")
    config = {
        "policy_path": "walk.onnx",
        "kps": own["joint_kp"],
        "kds": own["joint_kd"],
        "default_angles": own["default_joint_positions"],
        "action_scale": 0.25,
    }
    (tmp_path / "fork.yaml").write_text(yaml.dump(config))
    policy, speed = bring(shared, "berkeley_lite_biped", tmp_path, source=tmp_path / "fork.yaml")
    terms = policy.contract.observations["obs"].terms
    assert [(term.term, term.scale) for term in terms[:2]] == [
        ("command", None),
        ("base_ang_vel", None),
    ]
    assert "walks in a short trial" in policy.contract.guessed
    assert speed == pytest.approx(0.485, abs=0.06)
