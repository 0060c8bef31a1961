import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import robots
from support.exports import action, term

from simreal_deploy import InputError

# Breadth first and by name, this is a, c, b; its model has c, b, a.
TREE = """
<mujoco><compiler angle="radian"/><default><joint range="-1 3"/><geom size="0.1"/></default>
<worldbody><body name="base"><freejoint/><geom/>
  <body name="arm"><joint name="c_joint"/><geom/><body><joint name="b_joint"/><geom/></body></body>
  <body><joint name="a_joint"/><geom/></body>
</body></worldbody></mujoco>
"""
POSE = {"joint_pos": [30, 20, 10]}  # so a is at 10, b at 20 and c at 30
VELOCITY = {
    "class_type": "isaaclab.envs.mdp.commands.velocity_command:UniformVelocityCommand",
    "ranges": {"lin_vel_x": (0.0, 1.0), "lin_vel_y": (0.0, 0.0), "ang_vel_z": (-2.0, 2.0)},
}
GOAL = {"class_type": "isaaclab.envs.mdp:UniformPoseCommand", "ranges": {"pos_x": (0.3, 0.6)}}
NEWTON = {"dt": 0.01, "physics": {"class_type": "isaaclab_newton.physics:NewtonMJWarpManager"}}


def modifier(name, **params):
    return {"func": f"isaaclab.utils.modifiers.modifier:{name}", "params": params}


COMMAND = term("generated_commands", {"command_name": "go"})


@pytest.fixture
def write(run, tmp_path):
    run.robot = robots.write_robot(tmp_path / "tree", TREE)

    def write(size=3, policy=None, asset=None, scene=None, outputs=3, **changes):
        actuator = {"joint_names_expr": [".*"], "stiffness": {"a.*": 5, "[bc].*": 7}, "damping": 1}
        robot = {"init_state": {"joint_pos": {"a_joint": 0.5}}, "actuators": {"all": actuator}}
        env = {
            "sim": {"dt": 0.005},
            "decimation": 2,
            "scene": {"robot": robot | (asset or {}), **(scene or {})},
            "observations": {"policy": policy or {"q": term("joint_pos"), "off": None}},
            "actions": {"legs": action(scale=2.0), "gripper": None},
            "commands": {"go": VELOCITY},
        }
        run.yaml("params/env.yaml", env | changes)
        run.network(size, outputs)
        return run

    return write


def test_joints_are_breadth_first_and_tables_go_by_pattern(write, run):
    policy = write().bring()
    assert_allclose(run.step(**POSE), [10, 30, 20])
    assert_allclose([run.motors.target_pos, run.motors.kp], [[4, 6, 2.5], [7, 7, 5]])
    assert policy.period == 0.01
    assert "siblings by name (--joint-order)" in run.assumed


@pytest.mark.parametrize(
    ("changes", "flags", "seen", "assumed"),
    [
        ({}, {"joint_order": "b_joint,a_joint,c_joint"}, [20, 10, 30], False),
        ({}, {"joint_order": "model"}, [30, 20, 10], False),
        ({"sim": NEWTON}, {}, [30, 20, 10], True),
        ({"sim": NEWTON, "asset": {"joint_ordering": "physx"}}, {}, [10, 30, 20], True),
        ({"asset": {"joint_ordering": ("b_joint", "c_joint", "a_joint")}}, {}, [20, 30, 10], False),
    ],
)
def test_other_joint_orders(write, run, changes, flags, seen, assumed):
    write(**changes).bring(**flags)
    assert_allclose(run.step(**POSE), seen)
    assert ("--joint-order" in run.assumed) == assumed


def test_a_joint_that_training_lacked_does_not_count_as_a_level(write, run, tmp_path):
    run.robot = robots.write_robot(tmp_path / "z", TREE.replace("a_joint", "z_joint"))
    actuators = {"all": {"joint_names_expr": ["[bz].*"], "stiffness": 5, "damping": 1}}
    write(2, asset={"init_state": {"joint_pos": {}}, "actuators": actuators}, outputs=2)
    assert run.bring(gains={"c_joint": (9, 1)}).contract.action_names == ["b_joint", "z_joint"]


def test_training_may_lack_the_ending_joint(write, run):
    actuators = {"all": {"joint_names_expr": ["a", "b", "c"], "stiffness": 5, "damping": 1}}
    write(asset={"init_state": {"joint_pos": {"b": 0.5}}, "actuators": actuators}).bring()
    assert_allclose(run.policy.stand_command.target_pos, [0, 0.5, 0])
    assert "without the ending `_joint`" in run.assumed


@pytest.mark.parametrize(
    ("choice", "seen"),
    [
        ({"joint_names": ["b.*", "a.*"]}, [10, 20]),
        ({"joint_names": ["b.*", "a.*"], "preserve_order": True}, [20, 10]),
        ({"joint_names": None, "joint_ids": slice(1, None)}, [30, 20]),
        ({"joint_ids": [2, 0]}, [20, 10]),
    ],
)
def test_a_term_observes_some_joints(write, run, choice, seen):
    write(2, {"q": term("joint_pos", {"asset_cfg": choice})}).bring()
    assert_allclose(run.step(**POSE), seen)


def test_modifiers_come_before_the_clip_and_that_before_the_scale(write, run):
    steps = [
        modifier("scale", multiplier=-2.0),  # -20 -60 -40
        modifier("bias", value=30.0),  # 10 -30 -10
        modifier("clip", bounds=(-25.0, None)),
    ]
    write(3, {"q": term("joint_pos", modifiers=steps, clip=(-99, 5), scale=(1, 2, 3))}).bring()
    assert_allclose(run.step(**POSE), [5, -50, -30])


@pytest.mark.parametrize(
    ("group", "own", "seen"),
    [
        ({"history_length": 2}, {"history_length": 5}, [2, 3, 20, 30]),
        ({"history_length": 2, "history_order": "time"}, {}, [2, 20, 3, 30]),
        ({"history_length": 2, "flatten_history_dim": False}, {}, [2, 20, 3, 30]),
        ({"history_length": None}, {"history_length": 4}, [1, 1, 2, 3, 30]),
        ({}, {"delay_min_lag": 1, "delay_max_lag": 1}, [2, 30]),
    ],
)
def test_history_layouts(write, run, group, own, seen):
    one = {"asset_cfg": {"joint_names": "a_joint"}}
    write(len(seen), {**group, "q": term("joint_pos", one, **own), "dq": term("joint_vel", one)})
    run.bring()
    ticks = [run.step(joint_pos=[k] * 3, joint_vel=[10 * k] * 3) for k in (1, 2, 3)]
    assert_allclose(ticks[-1], seen)


def test_several_action_terms_share_the_outputs(write, run):
    actions = {
        "wheel": action("JointVelocityAction", ["b_joint"], scale=5.0, offset=1.0),
        "leg": action(joints=["c.*"], use_default_offset=False, offset=1.0, clip={"c.*": (0, 2.5)}),
        "push": action("JointEffortAction", ["a_joint"], scale={"a_joint": 4.0}),
    }
    write(1, {"last": term("last_action", {"action_name": "leg"})}, actions=actions).bring()
    assert [run.step()[0], run.step()[0]] == [0, 2]
    assert_allclose(run.motors.data[:3], [[2.5, 0, 0.5], [0, 6, 0], [0, 0, 12]])


def test_a_relative_action_adds_the_measured_position(write, run):
    relative = action("RelativeJointPositionAction", offset=9.0, use_zero_offset=True)
    write(actions={"arm": relative}).bring()
    run.step(**POSE)
    assert_allclose(run.motors.target_pos, [32, 23, 11])


def test_soft_limits_scale_actions_and_observations(write, run):
    actions = {"arm": action("JointPositionToLimitsAction", scale=0.4, rescale_to_limits=True)}
    soft = {"soft_joint_pos_limit_factor": 0.5}  # 0 to 2
    write(3, {"q": term("joint_pos_limit_normalized")}, soft, actions=actions).bring()
    assert_allclose(run.step(joint_pos=[0, 1, 2]), [1, -1, 0])
    assert_allclose(run.motors.target_pos, [1.8, 2, 1.4])


def test_an_undriven_joint_is_held_where_the_user_says_and_seen_as_in_training(write, run):
    actions = {"arm": action(joints=["[bc].*"])}
    write(3, {"q": term("joint_pos_rel")}, outputs=2, actions=actions).bring(hold={"a_joint": 1})
    assert_allclose(run.step(**POSE), [9.5, 30, 20])
    assert run.motors.target_pos[2] == 1


def test_the_agent_clips_actions_and_joins_groups(write, run):
    groups = {"body": {"last": term("last_action")}, "task": {"go": COMMAND}, "critic": None}
    write(6, observations=groups)
    agent = {"clip_actions": 2.0, "obs_groups": {"actor": ["task", "body"]}}
    run.yaml("params/agent.yaml", agent | {"empirical_normalization": True})
    policy = run.bring()
    run.step([7, 8, 9])
    assert_allclose(run.step([7, 8, 9]), [7, 8, 9, 1, 2, 2])
    assert_allclose(policy.command_range, [[0, 0, -2], [1, 0, 2]])
    assert "the network has no such step" in run.assumed


@pytest.mark.parametrize(("sim", "seen"), [({"dt": 0.01}, [4, 5, 6, 7]), (NEWTON, [5, 6, 7, 4])])
def test_a_goals_quaternion_has_w_last_from_3_0(write, run, sim, seen):
    write(7, {"goal": COMMAND}, sim=sim, commands={"go": GOAL}).bring()
    assert_allclose(run.step([1, 2, 3, 4, 5, 6, 7]), [1, 2, 3, *seen])


def test_a_curriculums_final_ranges_are_the_commands(write, run):
    levels = VELOCITY | {"class_type": "mine:Levels", "limit_ranges": {"lin_vel_x": (-3.0, 3.0)}}
    policy = write(3, {"go": COMMAND}, commands={"go": levels}).bring()
    assert policy.contract.command.ranges == {"vx": (-3, 3)}
    assert "Levels gives vx, vy and wz (--term)" in run.assumed


def test_a_height_scan_is_described_as_training_had_it(write, run):
    sensor = {
        "prim_path": "/World/envs/env_.*/Robot/arm",
        "offset": {"pos": (0.2, 0.0, 20.0)},
        "ray_alignment": "yaw",
        "pattern_cfg": {"size": [0.4, 0.2], "resolution": 0.2, "ordering": "yx"},
    }
    scan = term("height_scan", {"sensor_cfg": {"name": "eye"}, "offset": 0.3}, clip=(-1, 1))
    source = write(6, {"scan": scan}, scene={"eye": sensor}).bring().contract.inputs["height_scan"]
    grid = source.simulate.height_scan
    assert (source.topic, grid.shape, grid.order) == ("height_scan", (3, 2), "yx")
    assert (grid.offset, grid.centre, grid.body) == (0.3, (0.2, 0), "arm")
    assert_allclose(run.step(inputs={"height_scan": np.arange(6.0)}), [0, 1, 1, 1, 1, 1])


def test_a_flag_says_what_a_function_of_the_users_is(write, run):
    write(3, {"mine": {"func": "my_task.mdp:speeds", "scale": 0.5}})
    with pytest.raises(InputError, match=r"observations\.policy\.mine: .*--term 'mine=TERM'"):
        run.bring()
    run.bring(term={"mine": {"term": "joint_vel"}})
    assert_allclose(run.step(joint_vel=[2, 4, 6]), [3, 1, 2])


def test_gains_that_live_in_the_usd_file_have_to_be_given(write, run):
    write(asset={"actuators": {"all": {"joint_names_expr": [".*"], "stiffness": None}}})
    with pytest.raises(InputError, match=r"gains: the export has none for a_joint.*--gains"):
        run.bring()
    policy = run.bring(gains={".*": (9, 1), "b_joint": (4, 2)})
    assert_allclose(policy.stand_command.data[3:], [[9, 4, 9], [1, 2, 1]])


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"decimation": 0}, "decimation: "),
        ({"asset": {"init_state": {"joint_pos": {"knee": 1}}}}, "unknown joint 'knee'.*aliases"),
        ({"asset": {"joint_ordering": "robot_schema"}}, "robot_schema.*--joint-order"),
        (
            {"actions": {"grip": action("OperationalSpaceControllerAction")}},
            "actions.grip: .*--trace",
        ),
        ({"actions": {"legs": action(scale="big")}}, "actions.legs.scale: .*number"),
        ({"policy": {"q": term("joint_pos", scale=(1, 2))}}, "scale: has 2 values for 3"),
        ({"policy": {"q": term("joint_pos", modifiers=[modifier("Integrator")])}}, "modifiers: "),
        ({"policy": {"v": term("base_lin_vel", {"asset_cfg": {"name": "cube"}})}}, "'cube'"),
        ({"policy": {"go": COMMAND}, "commands": {"go": {"class_type": "a:Gait"}}}, "commands.go"),
        ({"size": 4}, "has 3 values.*takes 4.*--trace"),
    ],
)
def test_refusals_name_the_file_and_the_field(write, run, changes, words):
    with pytest.raises(InputError, match=rf"env\.yaml: .*{words}"):
        write(**changes).bring()
    assert not run.bundle.exists()


LISTED = ["c_joint", "b_joint", "a_joint"]
EARLY = {"class_type": "omni.isaac.lab.envs.mdp:JointPositionAction"}
TO_LIMITS = {"class_type": "isaaclab.envs.mdp:JointPositionToLimitsAction"}


@pytest.mark.parametrize(
    ("entry", "changes", "flags", "listed", "guessed"),
    [
        ({}, {}, {}, True, False),
        (EARLY, {}, {}, False, False),
        (EARLY | {"clip": None}, {}, {}, True, True),
        (EARLY | {"clip": None}, {}, {"action_order": "simulator"}, False, False),
        (TO_LIMITS, {}, {}, False, False),
        (TO_LIMITS, {"asset": {"joint_ordering": "physx"}}, {}, True, False),
    ],
)
def test_early_releases_ignore_the_order_of_a_full_list(
    write, run, entry, changes, flags, listed, guessed
):
    legs = action(joints=LISTED, preserve_order=True) | entry
    contract = write(actions={"legs": legs}, **changes).bring(**flags).contract
    assert contract.action_names == (LISTED if listed else ["a_joint", "c_joint", "b_joint"])
    assert bool(contract.guessed) == guessed


def test_a_joint_in_no_actuator_group_is_observed_and_held(write, run):
    actuators = {"all": {"joint_names_expr": ["[bc].*"], "stiffness": 5, "damping": 1}}
    write(asset={"actuators": actuators}).bring()
    assert_allclose(run.step(**POSE), [10, 30, 20])
    assert_allclose(run.motors.target_pos, [4, 6, 0.5])
    assert run.motors.kp[2] > 0
    assert "training also had a_joint" in run.assumed


def test_gains_that_the_export_lacks_are_the_models_as_a_guess(write, run, tmp_path):
    servos = "".join(f'<position joint="{name}" kp="12" kv="2"/>' for name in LISTED)
    model = TREE.replace("</mujoco>", f"<actuator>{servos}</actuator></mujoco>")
    run.robot = robots.write_robot(tmp_path / "servos", model)
    actuators = {"all": {"joint_names_expr": [".*"], "stiffness": None, "damping": 0.5}}
    policy = write(asset={"actuators": actuators}).bring()
    assert_allclose(policy.stand_command.data[3:], [[12] * 3, [0.5] * 3])
    assert "the model's kp/kd" in policy.contract.guessed


def test_an_authors_action_without_outputs_is_passed_over(write, run):
    stow = {"class_type": "mine:Stow", "joint_names": ["a_joint"]}
    write(outputs=2, actions={"stow": stow, "legs": action(joints=["[bc].*"])}).bring()
    run.step()
    assert_allclose(run.motors.target_pos, [1, 2, 0.5])
    assert "stow, a Stow, takes no outputs" in run.policy.contract.guessed


def test_an_authors_action_is_taken_for_its_parent_and_its_own_keys_are_named(write, run):
    late = action(scale=2.0, delay=3, debug_vis=True) | {"class_type": "mine:Late"}
    guessed = write(actions={"legs": late}).bring().contract.guessed
    run.step()
    assert_allclose(run.motors.target_pos, [4, 6, 2.5])
    assert "the author's Late, is a JointPositionAction" in guessed
    assert guessed.endswith("do not change the controller: actions.legs.delay")


def test_an_authors_function_goes_by_its_label_until_that_is_confirmed(write, run):
    write(3, {"joint_vel": {"func": "mine:noisy", "scale": 0.5}})
    assert not run.bring(confirm=True).contract.guessed
    assert "the author's noisy, is the usual joint_vel" in run.assumed
    assert_allclose(run.step(joint_vel=[2, 4, 6]), [3, 1, 2])


def test_robot_labs_wheels_hide_their_angles(write, run):
    wheels = {"wheel_asset_cfg": {"joint_names": ["c_joint"]}}
    write(3, {"q": {"func": "robot_lab:joint_pos_rel_without_wheel", "params": wheels}}).bring()
    assert_allclose(run.step(**POSE), [9.5, 0, 20])


def test_one_label_can_be_two_terms(write, run):
    write(7, {"state": {"func": "mine:state", "scale": [1, 1, 1, 1, 2, 2, 3]}})
    run.bring(term={"state": {"term": ["base_quat", {"term": "joint_pos", "offset": 1}]}})
    assert_allclose(run.step(**POSE), [1, 0, 0, 0, 22, 62, 63])


def test_the_networks_metadata_gives_the_joint_order(write, run):
    write(3, {"q": term("joint_pos", scale=2.0)})
    run.network(3, metadata={"joint_names": "b_joint,a_joint,c_joint", "observation_names": "q"})
    run.bring()
    assert_allclose(run.step(**POSE), [40, 20, 60])


@pytest.mark.parametrize(
    ("event", "target"),
    [
        ({"func": "mine:push_robot"}, 0),
        ({"func": "mine:hold_arms"}, 0.5),
        ({"func": "isaaclab.envs.mdp:reset", "params": {"reset_joint_targets": True}}, 0.5),
    ],
)
def test_an_undriven_joints_target_is_zero_unless_an_event_sets_it(write, run, event, target):
    changes = {"actions": {"arm": action(joints=["[bc].*"])}, "events": {"first": event}}
    write(3, {"q": term("joint_pos_rel")}, outputs=2, **changes).bring()
    assert_allclose(run.step(**POSE), [9.5, 30, 20])
    assert run.motors.target_pos[2] == target
