"""Configs that no description covers."""

import shutil

import pytest
from numpy.testing import assert_allclose
from support import needs

from simreal_deploy import InputError, Policy
from simreal_deploy.analysis.robot_fit import robot_fit
from simreal_deploy.common.share import find_bundle
from simreal_deploy.drivers.robot_interface import RobotInterface
from simreal_deploy.importers.draft import Draft
from simreal_deploy.importers.families.choice import Choice
from simreal_deploy.importers.families.config import Config
from simreal_deploy.importers.families.description import shipped_descriptions
from simreal_deploy.importers.families.forks import Guess, nearest_reading
from simreal_deploy.importers.families.marking import mark_as_guess
from simreal_deploy.importers.families.orders import JointOrders
from simreal_deploy.importers.families.settings import Settings
from simreal_deploy.importers.joint_order import isaac_lab_order

FORK = {
    "node": {
        "modelPath": "models/walk.onnx",
        "control": {"jointKp": [10, 20], "jointKd": [1, 2], "dt": 0.005, "decimation": 2},
        "default_dof_pos": [0.1, 0.2],
        "action_scale": 0.5,
        "obs_scales": {"ang_vel": 0.25, "dof_vel": 0.5},
        "noise": {"obs_scales": {"dof_pos": 9}},
        "observations": ["dof_vel", "commands", "ang_vel", "joint_pos_rel"],
        "action_filter": 0.8,
    }
}


@pytest.fixture
def fork(run, arm):
    run.robot = arm
    run.yaml("config/walk.yaml", FORK)
    run.network(10, 2, "models/walk.onnx")
    return run


def test_other_spellings_and_a_list_of_terms_are_followed_and_said(fork):
    policy = fork.bring()
    seen = fork.step([1, 1, 1], joint_vel=[2, 4], base_ang_vel=[4, 0, 0])
    assert_allclose(seen, [1, 2, 2, 2, 0.25, 1, 0, 0, -0.1, -0.2])
    assert_allclose([fork.motors.target_pos, fork.motors.kp], [[0.6, 1.2], [10, 20]])
    assert policy.period == 0.01
    assert "node.control.jointKp as kp" in fork.assumed
    assert "do not state joint_pos_scale 1, lin_vel_scale 2" in fork.assumed
    assert "may change the controller: node.action_filter (" in fork.assumed
    assert "no description covers" in policy.contract.guessed


def test_a_decimation_without_its_step_leaves_the_usual_rate(fork):
    fork.yaml("config/walk.yaml", FORK["node"] | {"control": {"kp": 9, "kd": 1, "decimation": 4}})
    assert fork.bring().period == 0.02
    assert "period 0.02" in fork.assumed


def test_a_pose_comes_from_a_file_that_policies_share(fork):
    own = {key: value for key, value in FORK["node"].items() if key != "default_dof_pos"}
    fork.yaml("config/walk.yaml", own)
    fork.yaml("robot.yaml", {"joints": ["elbow", "shoulder"], "stand_pos": [0.3, 0.4]})
    policy = fork.bring()
    assert [(each.name, each.default) for each in policy.contract.joints] == [
        ("elbow", 0.3),
        ("shoulder", 0.4),
    ]


def test_a_shared_files_section_for_the_policy_comes_before_other_controllers(fork):
    own = {key: value for key, value in FORK["node"].items() if key != "default_dof_pos"}
    fork.yaml("config/walk.yaml", own)
    poses = {"mpc_controller": [0.5, 0.6], "rl_controller": [0.3, 0.4]}
    fork.yaml("robot.yaml", {name: {"stand_pos": pose} for name, pose in poses.items()})
    assert [each.default for each in fork.bring().contract.joints] == [0.3, 0.4]


@pytest.fixture
def project(run, arm):
    """Its config is far from its networks."""
    run.robot = arm
    run.path(".git").touch()

    def bring(**keys):
        own = {key: value for key, value in FORK["node"].items() if key != "modelPath"}
        run.yaml("deploy/real/configs/arm.yaml", own | keys)
        return run.bring("deploy/real/configs/arm.yaml")

    return bring


@pytest.mark.parametrize(
    "keys",
    [
        {"policy_path": "{ROOT}/nets/*run/walk.onnx", "run": "second"},
        {"policy_path": "C:\\old\\second\\${task}.onnx"},
        {"files": {"flat": "walk.onnx"}, "run": "second"},
    ],
)
def test_a_network_elsewhere_in_the_project_is_found_as_a_guess(run, project, keys):
    for name in ("first", "second"):
        run.network(10, 2, f"nets/{name}/walk.onnx")
    assert project(**keys).contract.guessed
    assert "nets/second/walk.onnx is the network" in run.assumed


@pytest.mark.parametrize("keys", [{}, {"policy_path": "stale.pt"}])
def test_a_projects_only_network_is_taken_and_two_are_refused(run, project, keys):
    run.network(10, 2, "nets/walk.onnx")
    rival = run.network(10, 2, "nets/trot.onnx")
    with pytest.raises(InputError, match=r"arm.yaml.*--network \(nearby: .*trot.onnx, .*walk.onnx"):
        project(**keys)
    rival.unlink()
    project(**keys)
    assert "nets/walk.onnx is the network" in run.assumed


def test_no_network_is_taken_from_outside_the_repository(run, project):
    run.path("../README.md").touch()
    run.network(10, 2, "../other/walk.onnx")
    with pytest.raises(InputError, match=r"is not with the export; give it as --network$"):
        project(policy_path="walk.onnx")


@pytest.mark.parametrize(("error", "doubted"), [(0.1, False), (0.5, True)])
def test_a_slow_walk_puts_an_unusual_command_scale_in_doubt(error, doubted):
    config = Config.of(None, {"cmd_scale": [1, 1, 1], "lin_vel_scale": 2, "ang_vel_scale": 0.25})
    reading = nearest_reading(config, [shipped_descriptions()["legged_gym"]])
    draft = Draft(source="", origin=None, network=None, overrides=None)
    mark_as_guess(draft, Choice(Guess(0.0, (0, 0), reading, []), error))
    assert ("--term 'cmd={scale: [2, 2, 0.25]}'" in str(draft.assumptions)) == doubted


@pytest.fixture
def guessed(tmp_path):
    needs.module("cyclonedds")
    folder = shutil.copytree(find_bundle("go2_walk"), tmp_path / "guessed")
    with (folder / "policy.yaml").open("a") as file:
        file.write("guessed: by its size\n")
    return folder


@pytest.mark.parametrize("emulate", [False, True])
def test_hardware_and_its_emulator_refuse_a_guess_before_any_process_starts(guessed, emulate):
    needs.module("rclpy")
    from simreal_deploy.ros.stack import Stack

    assert Stack(policy=str(guessed), robot="go2").plan().processes
    with pytest.raises(InputError, match=r"policy\.yaml: guessed: .*--trace.*--confirm"):
        Stack(policy=str(guessed), robot="go2", driver="unitree", emulate=emulate).plan()


def test_check_fails_a_guess_for_hardware_only(guessed, go2):
    def levels(driver):
        findings = robot_fit(Policy.load(guessed, go2), RobotInterface.of(go2, driver))
        return {each.level for each in findings if "by its size" in each.text}

    assert levels("mujoco") == {"warning"}
    assert "failure" in levels("unitree")


def test_a_flag_confirms_a_guess(fork):
    assert not fork.bring(confirm=True).contract.guessed
    assert "you have checked this guess" in (fork.bundle / "policy.yaml").read_text()


def test_where_nothing_fits_a_draft_is_left_to_complete(fork):
    fork.network(7, 2, "models/walk.onnx")
    draft = fork.bundle.with_name("bundle.family.yaml")
    with pytest.raises(InputError, match=r"Missing: the terms of .* 7 inputs.*family\.yaml has"):
        fork.bring()
    assert not fork.bundle.exists()
    text = draft.read_text()
    assert "#   node.action_filter: 0.8" in text
    kept = "\n".join(line for line in text.splitlines() if not line.startswith("  cmd"))
    draft.write_text(kept.replace("ignore: [", "ignore: [node.action_filter, "))
    with pytest.raises(InputError, match="exists, and is kept"):
        fork.bring()
    policy = fork.bring(family=str(draft))
    assert_allclose(
        fork.step(joint_vel=[2, 4], base_ang_vel=[4, 0, 0]), [1, 2, 1, 0, 0, -0.1, -0.2]
    )
    assert (policy.period, policy.contract.guessed) == (0.01, "")


@pytest.mark.parametrize(
    ("document", "period"),
    [
        ({"dt": 0.02, "decimation": 4}, 0.02),
        ({"sim": {"dt": 0.005}, "control": {"decimation": 4}}, 0.02),
        ({"control_dt": 0.004, "policy_dt": 0.04}, 0.04),
        ({"loop_frequency": 1000, "decimation": 10}, 0.01),
        ({"control_freq": 50, "sim_dt": 0.002}, 0.02),
    ],
)
def test_the_policys_period_is_told_from_the_simulators(document, period, tmp_path):
    families = list(shipped_descriptions().values())
    found = nearest_reading(Config.of(tmp_path, document), families).guesses
    assert found["period"] * found["decimation"] == pytest.approx(period)


def test_each_list_is_read_in_the_order_that_makes_it_symmetric(go2):
    pose = [0.1, -0.1, 0.1, -0.1, 0.8, 0.8, 1, 1, -1.5, -1.5, -1.5, -1.5]
    settings = Settings(default_pose=pose, kp=[20, 30, 40] * 4, kd=1)
    (source, first), *_ = JointOrders(settings, go2, 12).guesses(None)
    assert (source, first["policy_joints"]) == ("Isaac Lab", isaac_lab_order(go2))
    assert (first["default_pose"]["RL_thigh_joint"], first["kp"]["RL_thigh_joint"]) == (1, 30)
