"""Parts of small exports for the walker: Isaac Lab's env.yaml, and Unitree's deploy.yaml."""


def term(name, params=None, **more):
    return {"func": f"isaaclab.envs.mdp.observations:{name}", "params": params or {}, **more}


def action(kind="JointPositionAction", joints=(".*",), **more):
    usual = {"use_default_offset": True} if kind == "JointPositionAction" else {}
    return {"class_type": f"isaaclab.envs.mdp:{kind}", "joint_names": list(joints), **usual, **more}


ENV = {
    "sim": {"dt": 0.005},
    "decimation": 2,
    "scene": {
        "robot": {
            "init_state": {"joint_pos": {}},
            "actuators": {"all": {"joint_names_expr": [".*"], "stiffness": 5, "damping": 1}},
        }
    },
    "observations": {"policy": {"q": term("joint_pos")}},
    "actions": {"legs": action()},
}


def deploy_term(size, scale=1.0, **more):
    return {"params": {}, "clip": None, "scale": [scale] * size, "history_length": 1, **more}


# The walker's motors are right, tail, left; so this is left, right, tail, and not its own inverse.
DEPLOY = {
    "joint_ids_map": [2, 0, 1],
    "step_dt": 0.01,
    "stiffness": [10, 20, 30],
    "damping": [1, 2, 3],
    "default_joint_pos": [0.1, 0.2, 0.3],
    "commands": {
        "base_velocity": {
            "ranges": {"lin_vel_x": [0, 1], "lin_vel_y": [-1, 1], "ang_vel_z": [-1, 1]}
        }
    },
    "actions": {"JointPositionAction": {"scale": [1, 2, 3], "offset": [0.1, 0.2, 0.3]}},
    "observations": {"velocity_commands": deploy_term(3), "joint_pos_rel": deploy_term(3, 2.0)},
}
