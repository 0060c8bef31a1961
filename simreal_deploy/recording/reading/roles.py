"""Decides which of a bag's topics are the states, the commands and the sensors."""

import re

from simreal_deploy.common.errors import InputError, unknown
from simreal_deploy.recording.reading.bag import Bag
from simreal_deploy.recording.reading.options import LogOptions

STATES = "joint_states"
COMMANDS = "joint_command"
GAINS = "joint_gains"
IMU = "imu"
ODOM = "odom"
CMD_VEL = "cmd_vel"
MODE = "mode"
POLICY = "policy"
INFO = "info"

JOINT_STATE = "sensor_msgs/msg/JointState"
ARRAY = "std_msgs/msg/Float64MultiArray"
LOW_STATES = ("unitree_go/msg/LowState", "unitree_hg/msg/LowState")
LOW_COMMANDS = ("unitree_go/msg/LowCmd", "unitree_hg/msg/LowCmd")
TYPES = {
    STATES: (JOINT_STATE, *LOW_STATES),
    COMMANDS: (JOINT_STATE, ARRAY, *LOW_COMMANDS),
    GAINS: (JOINT_STATE,),
    IMU: ("sensor_msgs/msg/Imu",),
    ODOM: ("nav_msgs/msg/Odometry",),
    CMD_VEL: ("geometry_msgs/msg/Twist", "geometry_msgs/msg/TwistStamped"),
}
"""The roles that a user can give a topic."""
_OURS = {
    STATES: "joint_states",
    COMMANDS: "joint_command/applied",
    GAINS: "joint_gains/applied",
    IMU: "imu/data",
    MODE: "mode",
    POLICY: "policy/input",
    INFO: "robot/info",
}
_COMMANDING = re.compile(r"command|cmd|target|desired|setpoint|reference", re.IGNORECASE)
_SIMULATED = re.compile(r"(^|/)sim/")


def is_ours(bag: Bag) -> bool:
    return bag.find(_OURS[COMMANDS]) is not None


def imu_odometry(bag: Bag) -> str | None:
    """Our topic with the IMU's own velocity and position. Without imu/odom, odom is that."""
    return bag.find("imu/odom") or bag.find("odom")


def choose_topics(bag: Bag, options: LogOptions, notes: list[str]) -> dict[str, str]:
    """The topic for each role that has one."""
    named = {role: _named(bag, role, name) for role, name in options.topics.items()}
    chosen = {role: bag.find(name) for role, name in _OURS.items()} if is_ours(bag) else {}
    if is_ours(bag):
        chosen[ODOM] = imu_odometry(bag)
    chosen |= named
    for role in () if is_ours(bag) else TYPES:
        if role == IMU and bag.topics.get(chosen.get(STATES) or "") in LOW_STATES:
            continue  # it has the body's IMU, and any other is a lidar's or a camera's
        if role not in chosen and (found := _only_candidate(bag, role, chosen, options)):
            chosen[role] = found
            notes.append(f"{role} is {found}; --topic {role}=NAME sets another")
    if not chosen.get(STATES):
        topics = ", ".join(
            f"{name} ({kind.rpartition('/')[2]})" for name, kind in bag.topics.items()
        )
        raise InputError(
            f"has no joint states; name them with --topic {STATES}=NAME among {topics}"
        )
    if not is_ours(bag) and (sensors := [name for r in (IMU, ODOM) if (name := chosen.get(r))]):
        notes.append(f"the axes of {' and '.join(sensors)} are those of the robot's IMU")
    if not chosen.get(COMMANDS) and COMMANDS not in named:
        notes.append(f"no topic looks like joint commands; --topic {COMMANDS}=NAME names one")
    return {role: name for role, name in chosen.items() if name}


def _named(bag: Bag, role: str, name: str) -> str | None:
    if role not in TYPES:
        raise InputError(unknown("role", role, TYPES), field="--topic")
    if not name:
        return None
    field = f"--topic {role}"
    if not (full := name if name in bag.topics else bag.find(name) or bag.find(f"/{name}")):
        fitting = [topic for topic, kind in bag.topics.items() if kind in TYPES[role]]
        raise InputError(unknown("topic", name, fitting), field=field)
    if bag.topics[full] not in TYPES[role]:
        problem = f"{full} is a {bag.topics[full]}; name a {' or '.join(TYPES[role])}"
        raise InputError(problem, field=field)
    if _SIMULATED.search(full):
        problem = f"{full} is what only a simulator knows; name a topic that a robot measures"
        raise InputError(problem, field=field)
    return full


def _only_candidate(
    bag: Bag, role: str, taken: dict[str, str | None], options: LogOptions
) -> str | None:
    within = f"{bag.namespace.rstrip('/')}/" if options.namespace else ""
    found = [
        name
        for name, kind in bag.topics.items()
        if kind in TYPES[role] and name.startswith(within) and name not in taken.values()
        if not _SIMULATED.search(name) and bag.count(name) != 0 and _name_fits(role, name, kind)
    ]
    # Unitree's robots repeat their state at a low rate under lf/.
    found = [
        name for name in found if name == (fast := name.replace("/lf/", "/")) or fast not in found
    ]
    if len(found) > 1:
        remedy = f"choose with --topic {role}=NAME"
        remedy += "" if role == STATES else f", or none with --topic {role}="
        raise InputError(f"{role} could be any of {', '.join(found)}; {remedy}")
    return found[0] if found else None


def _name_fits(role: str, name: str, kind: str) -> bool:
    """Whether a topic's name suggests the role, where its type alone does not tell."""
    if role == CMD_VEL:
        return name.endswith("/cmd_vel")
    if kind not in (JOINT_STATE, ARRAY):
        return True
    if "gains" in name:
        return role == GAINS
    return role == (COMMANDS if _COMMANDING.search(name) else STATES)
