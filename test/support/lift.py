"""A six-joint arm with two jaws on one tendon, and a lift task for it in Isaac Lab's form."""

import onnx
import onnx.parser

ARM_JOINTS = [f"joint{number}" for number in range(1, 7)]
HOME = [0.0, 0.2, 1.5, 0.0, 1.4415926535897931, 0.0]  # the hand points down
_JAW = """<body name="{0}" pos="0 0 0.06" euler="0 0 {2}">
  <joint name="{1}" type="slide" axis="0 1 0" range="0 0.04" damping="5"/>
  <geom type="box" size="0.01 0.005 0.025" pos="0 0.005 0.025" mass="0.03" contype="1"/></body>"""
MODEL = f"""
<mujoco>
  <compiler angle="radian"/>
  <option timestep="0.004"/>
  <default>
    <joint axis="0 1 0" range="-2.8 2.8" armature="0.3"/>
    <geom type="capsule" size="0.03" contype="0" conaffinity="0" mass="0.4"/>
    <motor ctrlrange="-40 40"/>
  </default>
  <worldbody>
    <body name="link0" pos="0.1 0.2 0.7" euler="0 0 0.5">
      <body pos="0 0 0.2"><joint name="joint1" axis="0 0 1"/><geom size="0.03 0.03"/>
      <body><joint name="joint2"/><geom fromto="0 0 0 0 0 0.3"/>
      <body pos="0 0 0.3"><joint name="joint3"/><geom fromto="0 0 0 0 0 0.3"/>
      <body pos="0 0 0.3"><joint name="joint4" axis="0 0 1"/><geom size="0.02 0.02"/>
      <body><joint name="joint5"/><geom size="0.02 0.02"/>
      <body name="hand" pos="0 0 0.05"><joint name="joint6" axis="0 0 1"/><geom size="0.02 0.02"/>
        <site name="grasp" pos="0 0 0.1"/>
        {_JAW.format("left", "finger_joint1", 0)}
        {_JAW.format("right", "finger_joint2", 3.141592653589793)}
      </body></body></body></body></body></body>
    </body>
  </worldbody>
  <tendon><fixed name="jaws">
    <joint joint="finger_joint1" coef="0.5"/><joint joint="finger_joint2" coef="0.5"/>
  </fixed></tendon>
  <equality><joint joint1="finger_joint1" joint2="finger_joint2" solref="0.008 1"/></equality>
  <actuator>
    {"".join(f'<motor joint="{name}"/>' for name in ARM_JOINTS)}
    <motor name="grip" tendon="jaws" ctrlrange="-100 100"/>
  </actuator>
  <keyframe><key name="home" qpos="{" ".join(map(str, HOME))} 0.04 0.04"/></keyframe>
</mujoco>
"""

_MDP = "isaaclab.envs.mdp"
_TASK = "isaaclab_tasks.manager_based.manipulation"
GRIPPER_ACTION = {
    "class_type": f"{_MDP}.actions.binary_joint_actions:BinaryJointPositionAction",
    "joint_names": ["arm_finger.*"],
    "open_command_expr": {"arm_finger_.*": 0.04},
    "close_command_expr": {"arm_finger_.*": 0.0},
}
IK_ACTION = {
    "class_type": f"{_MDP}.actions.task_space_actions:DifferentialInverseKinematicsAction",
    "joint_names": ["arm_joint.*"],
    "body_name": "arm_hand",
    "body_offset": {"pos": [0.0, 0.0, 0.1], "rot": [1.0, 0.0, 0.0, 0.0]},
    "scale": 0.5,
    "controller": {"command_type": "pose", "use_relative_mode": True, "ik_method": "dls"},
}


def lift_env():
    """As Isaac Lab 2 dumps a lift task, which here also observes the end effector."""
    gains = {"arm_joint.*": (400.0, 40.0), "arm_finger_joint.*": (1000.0, 50.0)}
    pose = {f"arm_{name}": at for name, at in zip(ARM_JOINTS, HOME, strict=True)}
    cube = {"func": "isaaclab.sim:spawn_from_usd", "usd_path": "Props/dex_cube_instanceable.usd"}
    hand = {"prim_path": "/World/envs/env_.*/Robot/arm_hand", "offset": {"pos": [0, 0, 0.1]}}
    reset = {"pose_range": {"x": [-0.05, 0.05], "y": [-0.1, 0.1]}, "asset_cfg": {"name": "object"}}
    goals = {"pos_x": [0.3, 0.4], "pos_y": [-0.1, 0.1], "pos_z": [0.15, 0.25]}
    functions = {
        "joint_pos": f"{_MDP}.observations:joint_pos_rel",
        "object": f"{_TASK}.lift.mdp.observations:object_position_in_robot_root_frame",
        "hand": f"{_TASK}.stack.mdp.observations:ee_frame_pos",
        "goal": f"{_MDP}.observations:generated_commands",
        "actions": f"{_MDP}.observations:last_action",
    }
    terms = {label: {"func": function, "params": {}} for label, function in functions.items()}
    terms["goal"]["params"]["command_name"] = "object_pose"
    return {
        "sim": {"dt": 0.01, "physics_material": {"static_friction": 0.5}},
        "decimation": 2,
        "scene": {
            "robot": {
                "spawn": {"rigid_props": {"disable_gravity": True}},
                "init_state": {"joint_pos": pose | {"arm_finger_joint.*": 0.04}},
                "actuators": {
                    pattern: {"joint_names_expr": [pattern], "stiffness": kp, "damping": kd}
                    for pattern, (kp, kd) in gains.items()
                },
            },
            "ee_frame": {"target_frames": [hand]},
            "object": {
                "class_type": "isaaclab.assets.rigid_object.rigid_object:RigidObject",
                "spawn": cube | {"scale": [0.7, 0.7, 0.7]},
                "init_state": {"pos": [0.35, 0, 0.04], "rot": [1, 0, 0, 0]},
            },
        },
        "observations": {"policy": terms},
        "actions": {"arm": dict(IK_ACTION), "gripper": dict(GRIPPER_ACTION)},
        "events": {"place": {"func": f"{_MDP}.events:reset_root_state_uniform", "params": reset}},
        "rewards": {"track": {"func": f"{_TASK}.lift.mdp.rewards:object_goal_distance"}},
        "commands": {
            "object_pose": {"class_type": f"{_MDP}.commands:UniformPoseCommand", "ranges": goals}
        },
    }


# It goes down over the cube, closes when it is there, and carries it once the jaws have closed.
_LIFTER = """
<ir_version: 8, opset_import: ["" : 13]>
lifter (float[1, 28] obs) => (float[1, 7] actions)
<int64[6] sizes = {7, 1, 3, 3, 3, 11}, float near = {0.012}, float shut = {-0.015},
 float one = {1}, float minus = {-1}, float most = {0.15}, float least = {-0.15},
 float[1, 3] level = {1, 1, 0}, float[1, 3] up = {0, 0, 2}, float[1, 3] still = {0, 0, 0},
 float gain = {3}>
{
    others, jaw, cube, hand, goal, rest = Split <axis = 1> (obs, sizes)
    to_cube = Sub(cube, hand)
    sideways = Mul(to_cube, level)
    aside = ReduceL2 <axes = [1]> (sideways)
    hover = Mul(aside, up)
    approach = Add(to_cube, hover)
    distance = ReduceL2 <axes = [1]> (to_cube)
    there = Less(distance, near)
    closed = Less(jaw, shut)
    grips = Or(there, closed)
    carry = Sub(goal, cube)
    way = Where(closed, carry, approach)
    fast = Mul(way, gain)
    step = Clip(fast, least, most)
    grip = Where(grips, minus, one)
    actions = Concat <axis = 1> (step, still, grip)
}
"""


def write_lifter(path):
    """A scripted network for `lift_env`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(onnx.parser.parse_model(_LIFTER), path)
    return path
