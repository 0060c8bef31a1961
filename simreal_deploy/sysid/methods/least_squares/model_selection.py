"""The effects that a fit tries when it is not told what to fit, the plainest first."""

from collections.abc import Sequence

import numpy as np

from simreal_deploy.recording.reading.log import Log
from simreal_deploy.robot.robot import Robot

MASSES = "0.5:2"  # further from the model than this, a mass only makes up for something else

Rung = dict[str, list[str]]
"""The words of each effect. Those of a rung are tried together, as one can hide another."""


def ladder(robot: Robot, logs: Sequence[Log]) -> list[Rung]:
    """For the joints that the logs have. The first rung is always taken."""
    logs = [log.for_robot(robot) for log in logs]
    names = [name for name in robot.joint_names if any(name in log.joint_names for log in logs)]

    def each(*keys: str, among: Sequence[str] = names) -> list[str]:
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
    plain = [*each("armature", "damping", "friction"), "command_delay"]
    rungs = [
        {"joints and delay": [*each("servo_kp", among=servos), *plain]},
        {
            # Until a servo saturates, its own kd cannot be told from damping.
            "gains": each("kp_scale", "kd_scale", among=commanded) + each("servo_kd", among=servos),
            "friction under load": each("load_friction"),
            "encoder offsets": each("encoder_offset"),
        },
        {"static friction": [*each("static_friction"), "joints.stribeck_speed:shared"]},
        {"link masses": [f"bodies[{name}].mass_scale={MASSES}" for name in links]},
        {"motor limits": each("strength", "no_load_speed", "stall_torque", among=limited)},
        {"backlash": each("backlash")},
    ]
    rungs = [{effect: words for effect, words in rung.items() if words} for rung in rungs]
    return [rung for rung in rungs if rung]
