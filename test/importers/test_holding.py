import pytest
from numpy.testing import assert_allclose
from support import robots

from simreal_deploy import InputError
from simreal_deploy.importers.holding import gains_by_size

SERVOS = robots.WALKER.replace('<motor joint="tail"', '<position kp="33" kv="3" joint="tail"')
METADATA = {
    "joint_names": "left",
    "joint_stiffness": "10",
    "joint_damping": "1",
    "default_joint_pos": "0",
    "command_names": "twist",
    "observation_names": "command",
    "action_scale": "1",
}


def test_gains_by_size_carry_the_links(arm):
    # 0.8 kg at 0.244 m sags 0.1 rad at kp 19. The elbow's 0.3 kg needs less than its 5 N m give.
    assert_allclose(gains_by_size(arm)[:, 0], [19, 5])


def test_gains_by_size_stay_stable_on_a_light_link(tmp_path):
    light = robots.ARM.replace('armature="0.01"', "").replace('mass="0.3"', 'mass="0.003"')
    kp, kd = gains_by_size(robots.write_robot(tmp_path, light))[1]
    inertia = 0.003 * 0.2**2 / 3
    assert 0 < kp * 0.005**2 / inertia < 1
    assert 0 < kd * 0.005 / inertia < 1


def test_all_joints_that_the_policy_lacks_are_held_and_named(run, tmp_path):
    run.robot = robots.write_robot(tmp_path / "r", SERVOS)
    run.network(3, 1, metadata=METADATA)
    assert_allclose(run.bring().stand_command.kp, [10, 8, 33])
    assert "are held: right at 0, tail at 0 (--hold)" in run.assumed
    assert "from the model: tail 33/3 (--gains)" in run.assumed
    assert "from their links' weight and inertia: right 8/" in run.assumed


def test_the_robot_file_and_flags_come_before_the_model(run, tmp_path):
    run.robot = robots.write_robot(tmp_path / "r", SERVOS, joints={".*": {"safe_kp": 21}})
    run.network(3, 1, metadata=METADATA)
    policy = run.bring(gains={"right": (4, 2)})
    assert_allclose(policy.stand_command.data[3:], [[10, 4, 21], [1, 2, 3]])


def test_placeholder_gains_give_way_to_the_models(run, tmp_path):
    run.robot = robots.write_robot(tmp_path / "r", SERVOS)
    placeholders = {"joint_names": "tail", "joint_stiffness": "1", "joint_damping": "0"}
    run.network(3, 1, metadata=METADATA | placeholders)
    assert run.bring().stand_command.kp[2] == 33
    assert "training had the model's kp/kd: tail 33/3 (--gains)" in run.assumed


def test_a_default_pose_far_outside_the_range_is_refused(run):
    run.network(3, 1, metadata=METADATA | {"default_joint_pos": "45"})
    with pytest.raises(InputError, match=r"default pose: .*left is at 45, not -1.5 to 1.5"):
        run.bring()
    run.network(3, 1, metadata=METADATA | {"default_joint_pos": "1.6"})
    assert run.bring().stand_command.target_pos[0] == 1.6
