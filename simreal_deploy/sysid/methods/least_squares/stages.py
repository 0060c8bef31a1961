"""The stages of model selection: the effects to try without `--fit`, the simplest first."""

from collections.abc import Sequence

import numpy as np

from simreal_deploy.recording.reading.log import Log
from simreal_deploy.robot.robot import Robot
from simreal_deploy.sysid.core.method import Problem
from simreal_deploy.sysid.core.parameters import Space, select

MASS_SCALES = "0.5:2"  # further from the model, a mass only compensates for something else

Stage = dict[str, list[str]]
"""The `--fit` words of each effect. They are tried together, as one effect can hide another."""


def space_of(problem: Problem, effects: Stage) -> Space:
    words = [word for words in effects.values() for word in words]
    return select(problem.robot, words, problem.base)


def default_stages(robot: Robot, logs: Sequence[Log]) -> list[Stage]:
    """The stages that apply to this robot, for the joints that the logs have."""
    logs = [log.for_robot(robot) for log in logs]
    names = [name for name in robot.joint_names if any(name in log.joint_names for log in logs)]

    def per_joint(*keys: str, among: Sequence[str] = names) -> list[str]:
        return [f"joints[{name}].{key}" for key in keys for name in among]

    # Where no log has gains, the model's stand for those of a servo's firmware, and may be far off.
    servos = [] if any("kp" in log.columns for log in logs) else names
    servos = servos if all("target_pos" in log.columns for log in logs) else []
    commanded = [name for name in names if name not in servos]
    limited = [name for name in names if np.isfinite(robot.model_max_torque[robot.index(name)])]
    model = robot.source.model
    carried = model.jnt_bodyid[robot.joint_ids[[robot.index(name) for name in names]]].tolist()
    own = (body for body in dict.fromkeys(carried) if model.body_rootid[body] == robot.root_body)
    links = [name for body in own if (name := model.body(body).name)]
    plain = [*per_joint("armature", "damping", "friction"), "command_delay"]
    stages = [
        {"joints and delay": [*per_joint("servo_kp", among=servos), *plain]},
        {
            # Until a servo saturates, its own kd cannot be told from damping.
            "gains": per_joint("kp_scale", "kd_scale", among=commanded)
            + per_joint("servo_kd", among=servos),
            "friction under load": per_joint("load_friction"),
            "encoder offsets": per_joint("encoder_offset"),
        },
        {"static friction": [*per_joint("static_friction"), "joints.stribeck_speed:shared"]},
        {"link masses": [f"bodies[{name}].mass_scale={MASS_SCALES}" for name in links]},
        {"motor limits": per_joint("strength", "no_load_speed", "stall_torque", among=limited)},
        {"backlash": per_joint("backlash")},
    ]
    stages = [{effect: words for effect, words in stage.items() if words} for stage in stages]
    return [stage for stage in stages if stage]
