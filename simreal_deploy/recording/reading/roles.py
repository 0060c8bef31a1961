"""Decides which of a bag's topics are the states, the commands and the sensors."""

import re

from simreal_deploy.common.errors import InputError, listed, unknown
from simreal_deploy.recording.reading import controller_state
from simreal_deploy.recording.reading.bag import Bag
from simreal_deploy.recording.reading.options import LogOptions
from simreal_deploy.recording.reading.source import TopicSource
from simreal_deploy.robot.frame_names import IMU_FRAME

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
TRAJECTORY = "trajectory_msgs/msg/JointTrajectory"
CONTROLLER_STATE = controller_state.TYPE
LOW_STATES = ("unitree_go/msg/LowState", "unitree_hg/msg/LowState")
LOW_COMMANDS = ("unitree_go/msg/LowCmd", "unitree_hg/msg/LowCmd")
TYPES = {
    STATES: (JOINT_STATE, *LOW_STATES, CONTROLLER_STATE),
    COMMANDS: (JOINT_STATE, ARRAY, *LOW_COMMANDS, CONTROLLER_STATE, TRAJECTORY),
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
_LAST_RESORTS = (CONTROLLER_STATE, TRAJECTORY)
"""Each counts only if no topic of another type fits the role, or of a type before it."""
_COMMANDING = re.compile(r"command|cmd|target|desired|setpoint|reference", re.IGNORECASE)
_SIMULATED = re.compile(r"(^|/)sim/")
Topics = dict[str, list[str]]
"""For each role that has any. Only the commands may have more than one."""


def is_ours(bag: TopicSource) -> bool:
    return bag.find(_OURS[COMMANDS]) is not None


def imu_odometry(bag: Bag) -> str | None:
    """Our topic with the IMU's own velocity and position: imu/odom, or odom in that frame."""
    if topic := bag.find("imu/odom"):
        return topic
    topic = bag.find("odom")
    first = next(bag.messages([topic]), None) if topic else None
    return topic if first and first[2].child_frame_id == IMU_FRAME else None


def choose_topics(bag: TopicSource, options: LogOptions, notes: list[str]) -> Topics:
    named = {role: _all_named(bag, role, names) for role, names in options.topics.items()}
    chosen: Topics = {}
    if is_ours(bag):
        ours = {role: bag.find(name) for role, name in _OURS.items()}
        ours[ODOM] = bag.find("imu/odom") or bag.find("odom")
        chosen = {role: [name] for role, name in ours.items() if name}
    chosen |= named
    for role in () if is_ours(bag) else TYPES:
        if role == IMU and any(bag.topics[name] in LOW_STATES for name in chosen.get(STATES, [])):
            continue  # it has the body's IMU, and any other is a lidar's or a camera's
        if role not in chosen and (found := _candidates(bag, role, chosen, options, notes)):
            chosen[role] = found
            notes.append(f"{role} is {','.join(found)}; --topic {role}=NAME sets another")
    if not chosen.get(STATES):
        topics = ", ".join(
            f"{name} ({kind.rpartition('/')[2]})" for name, kind in bag.topics.items()
        )
        raise InputError(
            f"has no joint states; name them with --topic {STATES}=NAME among {topics}"
        )
    if not is_ours(bag) and chosen.get(IMU):
        notes.append(f"the axes of {chosen[IMU][0]} are those of the robot's IMU")
    if not chosen.get(COMMANDS) and COMMANDS not in named:
        notes.append(f"no topic looks like joint commands; --topic {COMMANDS}=NAME names one")
    return {role: names for role, names in chosen.items() if names}


def _all_named(bag: TopicSource, role: str, text: str) -> list[str]:
    if role not in TYPES:
        raise InputError(unknown("role", role, TYPES), field="--topic")
    names = [name.strip() for name in text.split(",") if name.strip()]
    if len(names) > 1 and role != COMMANDS:
        raise InputError("takes one topic; keep one", field=f"--topic {role}")
    return list(dict.fromkeys(_named(bag, role, name) for name in names))


def _named(bag: TopicSource, role: str, name: str) -> str:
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


def _candidates(
    bag: TopicSource, role: str, chosen: Topics, options: LogOptions, notes: list[str]
) -> list[str]:
    """One topic or none, or else the state of each trajectory controller."""
    taken = [name for names in chosen.values() for name in names]
    within = f"{bag.namespace.rstrip('/')}/" if options.namespace else ""
    found = [
        name
        for name, kind in bag.topics.items()
        if kind in TYPES[role] and name.startswith(within)
        if name not in taken or kind == CONTROLLER_STATE
        if not _SIMULATED.search(name) and bag.count(name) != 0 and _name_fits(role, name, kind)
    ]
    found = [name for name in found if not any(_repeats(name, other) for other in found)]
    for kind in reversed(_LAST_RESORTS):
        if others := [name for name in found if bag.topics[name] != kind]:
            if role == COMMANDS and (passed := [name for name in found if name not in others]):
                notes.append(f"{listed(passed)}: not read, unless --topic {role}=A,B names it")
            found = others
    if role == COMMANDS and {bag.topics[name] for name in found} == {CONTROLLER_STATE}:
        return found
    if len(found) > 1:
        remedy = f"choose with --topic {role}=NAME"
        remedy += f", several with {role}=A,B" if role == COMMANDS else ""
        remedy += "" if role == STATES else f", or none with --topic {role}="
        raise InputError(f"{role} could be any of {', '.join(found)}; {remedy}")
    return found


def _repeats(name: str, other: str) -> bool:
    """Unitree repeats topics under lf/, Humble controller_state as state, we imu/odom as odom."""
    originals = (
        name.replace("/lf/", "/"),
        re.sub(r"/state$", "/controller_state", name),
        re.sub(r"/odom$", "/imu/odom", name),
    )
    return other != name and other in originals


def _name_fits(role: str, name: str, kind: str) -> bool:
    """Whether a topic's name suggests the role, where its type alone does not tell."""
    if role == CMD_VEL:
        return name.lower().endswith("/cmd_vel")
    if kind not in (JOINT_STATE, ARRAY):
        return True
    if "gains" in name:
        return role == GAINS
    return role == (COMMANDS if _COMMANDING.search(name) else STATES)
