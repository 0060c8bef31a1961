import pytest
from numpy.testing import assert_allclose

from simreal_deploy import InputError

NAMES = ["tail", "left", "right"]


def term(name, size, overloads=None, **more):
    path = f"isaaclab.envs.mdp.observations.{name}"
    return {"name": name, "full_path": path, "shape": [size], "overloads": overloads or {}, **more}


@pytest.fixture
def write(run):
    def write(size, *terms, kp=(10, 20, 30)):
        action = {
            "full_path": "isaaclab.envs.mdp.actions.joint_actions.JointPositionAction",
            "joint_names": ["right", "tail"],
            "scale": [[0.10000000149011612, 0.5]] * 2,
            "offset": [1.0, 2.0],
            "clip": [[-9, 9], [-9, 2.5]],
        }
        robot = {
            "joint_names": NAMES,
            "default_joint_pos": [0.25, 0.5, 0.75],
            "default_joint_stiffness": list(kp),
            "default_joint_damping": [1, 2, 3],
        }
        content = {"observations": {"policy": list(terms)}, "actions": [action]}
        content |= {"articulations": {"robot": robot}, "scene": {"dt": 0.04}}
        run.yaml("io_descriptors/IO_descriptors.yaml", content)
        run.network(size, 2)
        return run

    return write


def test_each_term_names_its_own_joints(write, run):
    overloads = {"clip": [-2, 2], "scale": [1.0, 10.0], "history_length": 2}
    seen = term("joint_pos_rel", 2, overloads, joint_names=NAMES[:2], joint_pos_offsets=[0.25, 0])
    policy = write(4, seen).bring()
    assert_allclose(run.step(joint_pos=[1, 0, 5]), [2, 10, 2, 10])
    assert_allclose([run.motors.target_pos, run.motors.kp], [[0.5, 1.1, 2.5], [20, 30, 10]])
    assert (policy.period, policy.contract.action.groups[0].scale["right"]) == (0.04, 0.1)
    assert "no action drives left" in run.assumed


def test_a_scan_of_187_values_is_assumed_to_be_the_usual_one(write, run):
    scan = write(187, term("height_scan", 187)).bring().contract.inputs["height_scan"]
    assert (scan.simulate.height_scan.shape, scan.simulate.height_scan.offset) == ((17, 11), 0.5)
    assert all(f"({flag})" in run.assumed for flag in ("--scan", "--scan-offset", "--scan-body"))


def test_another_scan_needs_its_grid(write, run):
    with pytest.raises(InputError, match=r"policy\[0\]: has 6 values.*--scan"):
        write(6, term("height_scan", 6)).bring()
    policy = run.bring(scan=(0.2, 0.1, 0.1), scan_offset=0.0)
    assert policy.contract.inputs["height_scan"].simulate.height_scan.offset == 0


def test_a_pose_commands_order_is_an_assumption(write, run):
    write(7, term("generated_commands", 7)).bring(quaternion="xyzw", command_range={"x": (0, 1)})
    assert_allclose(run.step([1, 2, 3, 4, 5, 6, 7]), [1, 2, 3, 5, 6, 7, 4])
    assert_allclose(run.policy.command_range[:, 0], [0, 1])


def test_a_term_that_was_left_out_is_noticed(write):
    with pytest.raises(InputError, match=r"takes 5.*cannot describe themselves"):
        write(5, term("base_ang_vel", 3)).bring()


def test_a_driven_joint_without_stiffness_is_refused(write):
    with pytest.raises(InputError, match=r"gains: kp is 0 for right.*--gains"):
        write(3, term("base_ang_vel", 3), kp=(10, 0, 0)).bring()


def test_an_env_yaml_of_the_same_run_takes_only_the_joint_order(write, run):
    write(3, term("base_ang_vel", 3))
    actuators = {"all": {"joint_names_expr": [".*"], "stiffness": 5, "damping": 1}}
    action = {"class_type": "isaaclab.mdp:JointPositionAction", "joint_names": ["tail", "left"]}
    env = {
        "sim": {"dt": 0.005},
        "decimation": 2,
        "scene": {"robot": {"init_state": {"joint_pos": {}}, "actuators": actuators}},
        "observations": {"policy": {"q": {"func": "isaaclab.mdp:joint_pos"}}},
        "actions": {"legs": action},
    }
    run.yaml("params/env.yaml", env)
    assert run.bring().period == 0.01
    assert_allclose(run.step(joint_pos=[1, 2, 3]), [3, 1, 2])
    assert "--joint-order" not in run.assumed
