"""Manipulation tasks: Isaac Lab's lift, and mjlab's."""

import re

import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose
from support.bundles import write_linear
from support.exports import action, term
from support.lift import ARM_JOINTS, HOME, IK_ACTION, MODEL, lift_env, write_lifter
from support.robots import write_robot

from simreal_deploy import Policy, RobotState, SimulatedRobot
from simreal_deploy.analysis.rehearsal import Rehearsal
from simreal_deploy.common.errors import InputError
from simreal_deploy.importers.importer import import_policy
from simreal_deploy.robot.ik_spec import IkSpec

# One motor on the first jaw. The second follows it, along an axis that points the other way.
MIRRORED = (
    MODEL.replace('<motor name="grip" tendon="jaws"', '<motor joint="finger_joint1"')
    .replace('joint2="finger_joint2"', 'joint2="finger_joint1" polycoef="0 -1 0 0 0"')
    .replace('joint1="finger_joint1"', 'joint1="finger_joint2"')
    .replace(
        '"finger_joint2" type="slide" axis="0 1 0" range="0 0.04"',
        '"finger_joint2" type="slide" axis="0 -1 0" range="-0.04 0"',
    )
    .replace('0.04 0.04"/></keyframe>', '0.04 -0.04"/></keyframe>')
)
# As mjlab's models are: without actuators. Its tie names the driven jaw first.
UNMOTORED = re.sub(r"(?s)<actuator>.*</actuator>", "", MIRRORED).replace(
    'joint1="finger_joint2" joint2="finger_joint1"', 'joint1="finger_joint1" joint2="finger_joint2"'
)


@pytest.fixture(scope="module")
def robot(tmp_path_factory):
    return write_robot(tmp_path_factory.mktemp("arm"), MODEL)


def imported(folder, robot, env, sizes=None, metadata=None):
    """`sizes` are the network's; unset, it is the scripted lifter."""
    network = folder / "run/policy.onnx"
    write_linear(network, np.eye(*sizes), metadata=metadata) if sizes else write_lifter(network)
    (folder / "run/env.yaml").write_text(yaml.safe_dump(env, sort_keys=False))
    import_policy(folder / "run", robot, folder / "bundle")
    return Policy.load(folder / "bundle", robot)


def test_a_lift_task_imports_and_carries_its_cube_to_the_goal(tmp_path, robot):
    policy = imported(tmp_path, robot, lift_env())
    contract = policy.contract
    assert contract.action.cancel_gravity
    assert re.fullmatch("training's arm had no weight, .* would rise", contract.guessed)
    assert [(j.name, j.default, j.kp, j.kd) for j in contract.joints[6:]] == [
        ("grip", 0.04, 2000, 100)
    ]
    assert contract.objects["object"].model_dump(mode="json", exclude_defaults=True) == {
        "size": [0.042] * 3,
        "pos": [{"uniform": [0.3, 0.4]}, {"uniform": [-0.1, 0.1]}, 0.04],
        "mass": 0.0741,
        "friction": 0.5,
    }
    goal = [0.3, 0.1, 0.2, 1, 0, 0, 0]
    episode = SimulatedRobot(tmp_path / "bundle", robot.path).run(3.0, goal)
    assert not episode.fell
    assert episode.goal_error < 0.01
    findings = {each.kind: each for each in Rehearsal(policy, np.array(goal)).run(0.1)}
    assert findings["rehearsal"].level == "ok"
    assert findings["object"].level == "warning"


@pytest.mark.parametrize(
    ("changes", "controller", "release", "expected"),
    [
        ({}, {"ik_params": {"lambda_val": 0.1}}, 2, {"damping": 0.1, "unrotated_offset": True}),
        (
            {},
            {"use_relative_mode": False},
            2,
            {"relative": False, "normalise": False, "unrotated_offset": True},
        ),
        (
            {"offset": 0.0},
            {"use_relative_mode": False},
            3,
            {"relative": False, "quaternion": "xyzw"},
        ),
        (
            {"offset": 0.0},
            {"ik_method": "trans", "command_type": "position"},
            3,
            {"method": "transpose", "goal": "position"},
        ),
        (
            {"offset": 0.0},
            {"ik_method": "adaptive_dls", "orientation_weight": 0.5},
            3,
            {"damping": 0.05, "singular_damping": [0.2, 0.02], "orientation_weight": [0.5] * 3},
        ),
    ],
)
def test_isaac_labs_controller_becomes_a_solver(
    tmp_path, robot, changes, controller, release, expected
):
    env = lift_env()
    changes |= {
        "controller": IK_ACTION["controller"] | controller,
        "body_offset": {"pos": [0, 0, 0.1]},
    }
    env["actions"] = {"arm": IK_ACTION | changes}
    env["observations"] = {"policy": {"q": term("joint_pos")}}
    if release == 3:
        env["sim"]["physics"] = None
    spec = IkSpec(**{"body": "hand", "pos": [0, 0, 0.1], "relative": True} | expected)
    policy = imported(tmp_path, robot, env, (8, len(spec.columns)))
    assert policy.contract.action.groups[0].ik == spec


def test_a_moving_average_to_the_soft_limits_and_a_gripper_with_a_threshold(tmp_path, robot):
    env = lift_env()
    env["scene"]["robot"]["soft_joint_pos_limit_factor"] = 0.5
    env["observations"] = {"policy": {"q": term("joint_pos", scale=30.0)}}
    averaged = {"alpha": 0.25, "scale": 0.1, "rescale_to_limits": True}
    env["actions"]["arm"] = action("EMAJointPositionToLimitsAction", ["arm_joint.*"], **averaged)
    env["actions"]["gripper"]["class_type"] = "isaaclab.envs.mdp:AbsBinaryJointPositionAction"
    env["actions"]["gripper"] |= {"threshold": 0.9, "positive_threshold": False}
    policy = imported(tmp_path, robot, env, (8, 7))
    state = RobotState.zeros(robot)
    state.joint_pos = [0.1, -0.2, 2.0, 0, 0, 0, 0.02]
    joints = state.joint_pos[:6]
    expected = np.clip(0.25 * 1.4 * np.clip(3 * joints, -1, 1) + 0.75 * joints, -1.4, 1.4)
    assert_allclose(policy.step(state).target_pos, [*expected, 0.04], atol=1e-6)


def test_objects_are_placed_from_the_root_wherever_training_had_that(tmp_path, robot):
    env = lift_env()
    del env["observations"]["policy"]["hand"]
    scene = env["scene"]
    scene["robot"]["init_state"] |= {"pos": [0.35, -0.4, 0.8], "rot": [1, 0, 0, 1]}
    scene["object"]["init_state"]["pos"] = [0.35, 0, 1.05]
    scene["object"]["spawn"] = {
        "func": "isaaclab.sim:spawn_cylinder",
        "radius": 0.02,
        "height": 0.1,
        "mass_props": [{"mass": 0.3}],
        "physics_material": {"static_friction": 1.5},
        "visual_material": {"diffuse_color": [0, 1, 0]},
    }
    slab = {
        "func": "isaaclab.sim:spawn_cuboid",
        "size": [1, 0.5, 0.1],
        "collision_props": {"on": 1},
    }
    scene["shelf"] = {"spawn": slab, "init_state": {"pos": [0.35, 0, 0.95]}}
    objects = imported(tmp_path, robot, env, (25, 7)).contract.objects
    found = {
        name: each.model_dump(mode="json", exclude_defaults=True) for name, each in objects.items()
    }
    turned = {"rpy": [0, 0, -1.570796]}
    assert found == {
        "object": turned
        | {
            "shape": "cylinder",
            "size": [0.04, 0.04, 0.1],
            "mass": 0.3,
            "colour": [0, 1, 0],
            "pos": [{"uniform": [0.3, 0.5]}, {"uniform": [-0.05, 0.05]}, 0.25],
        },
        "shelf": turned
        | {"size": [1, 0.5, 0.1], "pos": [0.4, 0, 0.15], "friction": 0.5, "fixed": True},
    }


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"gripper": action(joints=["arm_finger.*"])}, "finger_joint1 an output of its own"),
        ({"arm": IK_ACTION | {"body_name": "arm_paw"}}, "actions.arm.body_name: unknown body"),
        ({"arm": IK_ACTION | {"controller": {"command_type": "pose"}}}, "ik_method: is missing"),
    ],
)
def test_what_does_not_fit_the_model_is_refused(tmp_path, robot, change, words):
    env = lift_env()
    env["actions"] |= change
    with pytest.raises(InputError, match=words):
        imported(tmp_path, robot, env)


@pytest.mark.parametrize(
    ("model", "ignored", "limp"),
    [(MIRRORED, [], []), (UNMOTORED, [], ["finger_joint2"]), (UNMOTORED, ["finger_joint2"], [])],
    ids=["one motor", "no motors", "ignored"],
)
def test_mjlabs_lift_with_a_jaw_that_mirrors_the_motor(tmp_path, model, ignored, limp):
    robot = write_robot(tmp_path / "arm", model, ignore_joints=ignored)
    site = {"asset_cfg": {"name": "robot", "site_names": ["grasp"]}}
    parameters = {
        "joint_pos_rel": {},
        "ee_to_object_distance": {"object_name": "cube", **site},
        "object_to_goal_distance": {"object_name": "cube", "command_name": "lift"},
        "target_position": {"command_name": "lift", **site},
    }
    pose = dict(zip(ARM_JOINTS, HOME, strict=True)) | {
        "finger_joint1": 0.03,
        "finger_joint2": -0.03,
    }
    motors = {"target_names_expr": ["joint.", "finger_joint1"], "stiffness": 100, "damping": 5}
    box = {"x": [0.2, 0.4], "y": [-0.1, 0.1], "z": [0.03, 0.06]}
    solver = {"frame_type": "site", "frame_name": "grasp", "orientation_weight": 0, "max_dq": 0.2}
    env = {
        "sim": {"mujoco": {"timestep": 0.005}},
        "decimation": 4,
        "scene": {
            "entities": {
                "robot": {
                    "init_state": {"pos": [0, 0, 0.01], "joint_pos": pose},
                    "articulation": {"actuators": [motors]},
                },
                "cube": {"spec_fn": "mjlab.tasks.manipulation.config.yam.env_cfgs.get_cube_spec"},
            }
        },
        "observations": {
            "actor": {
                "terms": {
                    name: {"func": f"mjlab.{name}", "params": each}
                    for name, each in parameters.items()
                }
            }
        },
        "actions": {
            "reach": {"actuator_names": ["joint."], "delta_pos_scale": 0.1, **solver},
            "grip": {"actuator_names": ["finger_joint1"], "use_default_offset": True},
        },
        "commands": {
            "lift": {"entity_name": "cube", "target_position_range": box, "object_pose_range": box}
        },
    }
    policy = imported(tmp_path, robot, env, (17, 4), {"joint_names": ",".join(pose)})
    contract = policy.contract
    assert (contract.command.object, contract.command.ranges["z"]) == ("cube", (0.02, 0.05))
    assert contract.objects["cube"].pos[2].uniform == (0.02, 0.05)
    reach = contract.action.groups[0]
    assert (reach.scale, reach.ik.max_step, reach.ik.damping, reach.ik.goal) == (
        0.1,
        0.2,
        0.05,
        "position",
    )
    state = RobotState.zeros(robot)
    assert [joint.name for joint in contract.all_joints if not joint.kp] == limp
    state.joint_pos[6] = 0.02
    state.joint_pos[7:] = -0.02
    state.inputs["cube_pose"] = np.array([0.3, 0.1, 0.0, 1, 0, 0, 0])
    policy.step(state, [0.2, 0.0, 0.25, 1, 0, 0, 0])
    expected = [-0.01, 0.01, 0.3, 0.1, -0.95, -0.1, -0.1, 0.25, 0.2, 0, -0.7]
    assert_allclose(policy.observation[6:], expected, atol=1e-6)
