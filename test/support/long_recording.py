"""Writes a long recording in the form that our nodes give it, without running them."""

import json
import struct

import numpy as np

from simreal_deploy.recording.bag_writer import FILE_BYTES, BagChannel, BagWriter, Message
from simreal_deploy.recording.provenance import keep_robot
from simreal_deploy.robot.state import state_layout
from support.ros_messages import cdr, diagnostics, imu, joint_state, labelled, odometry, text

START = 1_800_000_000 * 10**9  # ns; stamps begin here, and arrive LATENCY later
LATENCY = 300_000
SERVO_RATE = 500
DECIMATION = 10
KP = 40.0
KD = 1.0
TOKEN = 7
_SPAN = 250  # ticks between syncs
_MARK = 0x5EA1_0000_0000 + 0.5


def position(time, joints):
    """(T, joints) what the joints do, but for the noise; the target leads by 20 ms."""
    return 0.3 * np.sin(2 * np.pi * time[:, None] + np.arange(joints))


class _Form:
    """One topic's message, whose numbers are patched for many ticks at once."""

    def __init__(self, size, build):
        message = build(_MARK + np.arange(size))
        self.type = message.__msgtype__
        self.stamped = hasattr(message, "header")
        self.bytes = np.frombuffer(cdr(message), np.uint8)
        doubles = self.bytes[4:][: (len(self.bytes) - 4) // 8 * 8].view(float)
        self.places = np.flatnonzero(np.isin(doubles, _MARK + np.arange(size)))
        self.sources = (doubles[self.places] - _MARK).astype(int)

    def fill(self, values, stamps):
        rows = np.tile(self.bytes, (len(values), 1))
        doubles = np.ndarray(
            (len(rows), (rows.shape[1] - 4) // 8), float, rows, 4, (rows.shape[1], 8)
        )
        doubles[:, self.places] = values[:, self.sources]
        if self.stamped:
            rows[:, 4:12] = np.column_stack(divmod(stamps, 10**9)).astype("<i4").view(np.uint8)
        return struct.iter_unpack(f"{rows.shape[1]}s", rows)


def _forms(names, observation):
    count = len(names)
    state = {name: part.stop - part.start for name, part in state_layout(count).items()}

    def record(parts):
        parts = parts | {"token": 1, "stamp": 2, "episode": 1, "tick": 1}
        return _Form(sum(parts.values()), lambda values: labelled(parts, values))

    def joints(frame=""):
        return _Form(3 * count, lambda v: joint_state(names, *v.reshape(3, -1), frame=frame))

    return {
        "joint_states": joints(),
        "imu/data": _Form(10, lambda v: imu(v[:4], v[4:7], v[7:])),
        "odom": _Form(13, lambda v: odometry(v[:3], v[3:7], v[7:10], v[10:])),
        "joint_command/applied": joints(),
        "joint_command": joints(f"gains@{START}"),
        "policy/input": record(state | {"command": 3}),
        "policy/observation": record({"observation": observation}),
        "policy/action": record({"action": count}),
    }


def _values(ticks, joints, observation, random):
    """For each topic, the ticks that it is sent in and its numbers."""
    time = ticks / SERVO_RATE
    count = len(ticks)

    def noisy(values, width):
        return (values + random.normal(0, 1e-4, (count, width))).astype(np.float32).astype(float)

    pos = noisy(position(time, joints), joints)
    vel = noisy(2 * np.pi * position(time + 0.25, joints), joints)
    target = position((ticks - ticks % DECIMATION) / SERVO_RATE + 0.02, joints)
    torque = noisy(KP * (target - pos) - KD * vel, joints)
    quat = noisy([1, 0, 0, 0], 4)
    spin = noisy(0, 3)
    force = noisy([0, 0, 9.81], 3)
    speed = noisy([0.5, 0, 0], 3)
    place = np.outer(time, [0.5, 0, 0])
    zeros = np.zeros((count, joints))
    heat = np.tile(40 + time[:, None] / 360, joints)
    command = np.tile([0.5, 0, 0], (count, 1))
    stamp = divmod(START + ticks * (10**9 // SERVO_RATE), 10**9)
    tail = np.column_stack([np.full(count, TOKEN), *stamp, np.ones(count), ticks // DECIMATION])
    state = [pos, vel, torque, quat, spin, force, speed, place, heat, zeros]
    every = slice(None)
    policy = slice(None, None, DECIMATION)
    seen = pos.take(np.arange(observation), axis=1, mode="wrap")
    topics = {
        "joint_states": (every, [pos, vel, torque]),
        "imu/data": (every, [quat, spin, force]),
        "odom": (every, [place, quat, speed, spin]),
        "joint_command/applied": (every, [target, zeros, zeros]),
        "joint_command": (policy, [target, zeros, zeros]),
        "policy/input": (policy, [*state, command, tail]),
        "policy/observation": (policy, [seen, tail]),
        "policy/action": (policy, [target, tail]),
    }
    return {
        topic: (ticks[rows], np.hstack([part[rows] for part in parts]))
        for topic, (rows, parts) in topics.items()
    }


def write_long_recording(
    folder, seconds, joints=29, *, robot=None, observation=100, namespace="", file_bytes=FILE_BYTES
):
    """A policy that runs throughout, in 2,201 messages a second. A `robot` is kept in it."""
    names = robot.joint_names if robot else [f"limb_{index}_joint" for index in range(joints)]
    signals = [name for name in state_layout(0) if name != "joint_fault"]
    info = {"joint_names": names, "signals": signals, "period": 1 / SERVO_RATE, "reads": []}
    info |= {"simulated": False, "emulated": False, "base_frame": "base", "driver": "synthetic"}
    info |= {"lockstep": False, "torque_share": 1.0, "started": START}
    profile = {"token": TOKEN, "name": "wave", "period": DECIMATION / SERVO_RATE}
    profile["stand"] = dict.fromkeys(names, (0.0, KP, KD))
    gains = joint_state(names, [KP] * len(names), [KD] * len(names), stamp=START)
    latched = {
        "robot/info": text(json.dumps(info)),
        "policy/profile": text(json.dumps(profile)),
        "policy/active": text("wave"),
        "mode": text("run"),
        "joint_gains": gains,
        "joint_gains/applied": gains,
    }
    forms = _forms(names, observation)
    random = np.random.default_rng(0)
    channels = [BagChannel(f"{namespace}/{topic}", form.type) for topic, form in forms.items()]
    channels += [
        BagChannel(f"{namespace}/{key}", m.__msgtype__, True) for key, m in latched.items()
    ]
    channels.append(BagChannel("/diagnostics", "diagnostic_msgs/msg/DiagnosticArray"))
    writer = BagWriter(folder, channels, file_bytes)
    if robot:
        keep_robot(robot, folder)
    for place, message in enumerate(latched.values(), len(forms)):
        writer.write(Message(place, START, START, 1, cdr(message)))
    total = round(seconds * SERVO_RATE)
    for first in range(0, total, _SPAN):
        ticks = np.arange(first, min(first + _SPAN, total))
        for place, (topic, (sent, values)) in enumerate(
            _values(ticks, len(names), observation, random).items()
        ):
            stamps = START + sent * (10**9 // SERVO_RATE)
            for stamp, (data,) in zip(
                stamps.tolist(), forms[topic].fill(values, stamps), strict=True
            ):
                writer.write(Message(place, stamp + LATENCY, stamp + LATENCY // 2, 0, data))
        if first % SERVO_RATE == 0:
            stamp = START + first * (10**9 // SERVO_RATE)
            status = diagnostics(_reports(names, first), stamp)
            writer.write(Message(len(channels) - 1, stamp + LATENCY, stamp, 0, cdr(status)))
        writer.sync()
    writer.close({"dropped_messages": "0"})
    return folder


def _reports(names, tick):
    clamps = {f"{kind}_clamps": 0 for kind in ("torque", "position", "speed")}
    timing = {"rate_hz": SERVO_RATE, "ticks": tick, "missed_deadlines": 0, "worst_lateness_ms": 0.1}
    return {
        "robot_node: guard": {"mode": "run", "cause": "", **clamps},
        "robot_node: servo": timing | {"commands": tick // DECIMATION},
        "robot_node: motors": dict.fromkeys(names, f"{40 + tick / SERVO_RATE / 360:.1f}"),
    }
