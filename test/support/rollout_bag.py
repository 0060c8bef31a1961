"""Runs one simulated robot without ROS, and writes the bag that our nodes would have."""

import json

import numpy as np

from simreal_deploy.recording.bag_writer import FILE_BYTES, BagChannel, BagWriter, Message
from simreal_deploy.recording.provenance import BUNDLE_FOLDER, keep_bundle, keep_robot
from simreal_deploy.robot.state import state_layout
from support.long_recording import LATENCY, START, TOKEN, _Form, _forms
from support.ros_messages import cdr, diagnostics, joint_state, labelled, text

_TEXTS = ("robot/info", "policy/profile", "policy/active", "mode")
_ERROR = 2


def record_fleet(folder, subject, rollout, commands, duration, meddle=lambda rollout: None):
    """`commands` has a row for each equal share of the run. `meddle` is called before each tick."""
    period = rollout.plant.period
    policy = rollout.policy
    every = round(policy.period / period)
    ticks = round(duration / period)
    rows = []
    asked = []
    for tick in range(ticks):
        meddle(rollout)
        state = rollout.state.data[0].copy()
        command = commands[tick * len(commands) // ticks]
        rollout.tick(command[None], ramped=False)
        rows.append(np.concatenate([state, rollout.applied.data.ravel()]))
        if tick % every == 0:
            asked.append((tick, np.concatenate([state, command]), policy.observation))
        if not rollout.alive[0]:
            break
    _write(folder, subject, rollout, np.array(rows), asked)
    return folder


def _write(folder, subject, rollout, rows, asked):
    names = subject.robot.joint_names
    period = rollout.plant.period
    layout = state_layout(len(names))
    state = {name: rows[:, part] for name, part in layout.items()}
    targets, gains = np.split(rows[:, -5 * len(names) :], [3 * len(names)], axis=1)
    stamps = START + np.arange(len(rows)) * round(period * 1e9)
    ticks, inputs, seen = (np.array(each) for each in zip(*asked, strict=True))
    count = len(ticks)
    tail = [np.full(count, TOKEN), *divmod(stamps[ticks], 10**9), np.ones(count), np.arange(count)]
    tail = np.column_stack(tail)
    forms = _forms(names, seen.shape[1])
    parts = {name: part.stop - part.start for name, part in layout.items()}
    parts["command"] = inputs.shape[1] - sum(parts.values())
    parts |= {"token": 1, "stamp": 2, "episode": 1, "tick": 1}
    forms["policy/input"] = _Form(sum(parts.values()), lambda values: labelled(parts, values))
    forms["joint_gains/applied"] = _Form(
        2 * len(names), lambda values: joint_state(names, *values.reshape(2, -1))
    )
    changed = np.flatnonzero(np.diff(gains, axis=0, prepend=np.nan).any(axis=1))
    every = slice(None)
    streams = {
        "joint_gains/applied": (changed, [gains[changed]]),
        "joint_states": (every, [state[f"joint_{key}"] for key in ("pos", "vel", "torque")]),
        "joint_command/applied": (every, [targets]),
        "imu/data": (every, [state[f"base_{key}"] for key in ("quat", "ang_vel", "lin_acc")]),
        "policy/input": (ticks, [inputs, tail]),
        "policy/observation": (ticks, [seen, tail]),
    }
    signals = [
        name for name in layout if rollout.plant.motors.heated or name != "joint_temperature"
    ]
    info = {"joint_names": names, "signals": signals, "period": period, "lockstep": True}
    profile = subject.profile.model_copy(update={"token": TOKEN})
    texts = [json.dumps(info), profile.model_dump_json(), profile.name, "run"]
    channels = [BagChannel(f"/{topic}", "std_msgs/msg/String", True) for topic in _TEXTS]
    channels.append(BagChannel("/diagnostics", "diagnostic_msgs/msg/DiagnosticArray"))
    messages = [(START - 1, place, cdr(text(each))) for place, each in enumerate(texts)]
    # That the base sank is known only to a simulator, so such a bag just ends.
    if (ending := rollout.terminations.get(0)) and ending.cause not in ("collapse", "diverged"):
        end = int(stamps[-1])
        report = diagnostics({"robot_node: guard": {}}, end)
        report.status[0].level = _ERROR
        report.status[0].message = str(ending)
        messages += [(end - 1, 3, cdr(text("fault"))), (end, 4, cdr(report))]
    for topic, (sent, values) in streams.items():
        filled = forms[topic].fill(np.hstack(values), stamps[sent])
        pairs = zip(stamps[sent].tolist(), filled, strict=True)
        messages += [(stamp, len(channels), data) for stamp, (data,) in pairs]
        channels.append(BagChannel(f"/{topic}", forms[topic].type))
    writer = BagWriter(folder, channels, FILE_BYTES)
    keep_robot(subject.robot, folder)
    keep_bundle(subject.policy.bundle, folder / BUNDLE_FOLDER)
    for stamp, place, data in sorted(messages):
        writer.write(Message(place, stamp + LATENCY, stamp + LATENCY // 2, 0, data))
    writer.close({"dropped_messages": "0"})
