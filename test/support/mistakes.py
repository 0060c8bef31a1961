"""Mistakes to plant in a policy.yaml's content. Each gives words that must name it, or None."""

import numpy as np


def _observation(content):
    return next(iter(content["observations"].values()))


def _term(content, name):
    return next((term for term in _observation(content)["terms"] if term["term"] == name), None)


def _times(entry, factor):
    scale = entry.get("scale", 1.0)
    if isinstance(scale, dict):
        entry["scale"] = {".*": factor} | {key: factor * value for key, value in scale.items()}
    else:
        entry["scale"] = (factor * np.array(scale)).tolist()


def swap_two_joints(content):
    a = content["joints"][1]
    b = content["joints"][4]
    a["name"], b["name"] = b["name"], a["name"]
    return "these joints are swapped: " + " and ".join(sorted([a["name"], b["name"]]))


def sort_the_joints(content):
    right = [joint["name"] for joint in content["joints"]]
    content["joints"] = content["joints"][1:] + content["joints"][:1]
    return f"the joint order is wrong; training's is {', '.join(right)}"


def scale_a_term(content):
    _times(_term(content, "joint_vel"), 4)
    return "the scale of joint_vel is 4 times too large"


def flip_a_sign(content):
    _times(_term(content, "projected_gravity"), -1)
    return "the sign of projected_gravity is flipped"


def swap_two_terms(content):
    terms = _observation(content)["terms"]
    right = ", ".join(term["term"] for term in terms)
    a, b = (terms.index(_term(content, name)) for name in ("command", "joint_vel"))
    terms[a], terms[b] = terms[b], terms[a]
    return f"training's is {right}"


def swap_two_commands(content):
    _term(content, "command")["select"] = ["vy", "vx", "wz"]
    return "command: these columns are swapped: vx and vy"


def take_another_signal(content):
    _term(content, "base_ang_vel")["term"] = "base_lin_acc"
    return "training observes base_ang_vel where the bundle has base_lin_acc"


def move_the_default_pose(content):
    joint = content["joints"][2]
    right = joint.get("default", 0.0)
    joint["default"] = right + 0.1
    return f"training's has {joint['name']} {round(right, 3) + 0.0:g}"


def forget_the_default_pose(content):
    _term(content, "joint_pos_rel")["term"] = "joint_pos"
    return "use joint_pos_rel"


def delay_a_term(content):
    _term(content, "last_action")["lag"] = 1
    return "training observes last_action 1 tick newer"


def clip_a_term(content):
    _term(content, "joint_vel").update(clip=[-0.5, 0.5], clip_after_scale=False)
    return "the bundle clips joint_vel"


def normalise_twice(content):
    _observation(content).update(mean=0.1, std=0.5)
    return "the normaliser is applied twice"


def _history(key, usual, other, words):
    def plant(content):
        if history := _observation(content).get("history"):
            history[key] = other if history.get(key, usual) == usual else usual
            return words
        return None

    return plant


def _clock(change, words):
    def plant(content):
        return words if (clock := _term(content, "clock")) and change(clock) is None else None

    return plant


def _toggle_standstill(clock):
    if not clock.pop("standstill", None):
        clock["standstill"] = {"below": 0.1, "value": 0}


def scale_the_action(content):
    for group in content["action"]["groups"]:
        _times(group, 0.5)
    return "the scale of the action is 2 times too small"


def filter_the_action(content):
    if "filter" not in content["action"]:
        content["action"]["filter"] = {"weight": 0.7}
        return "remove or fix action.filter"
    del content["action"]["filter"]
    return "training filters the target, with weight 0.8"


def double_a_gain(content):
    content["joints"][3]["kp"] *= 2
    return f"kp differs; training's has {content['joints'][3]['name']}"


def double_the_rate(content):
    content["rate"] *= 2
    return "the rate is 100 Hz, but the trace's 50 Hz"


MISTAKES = {
    "two_joints": ("joint_order", swap_two_joints),
    "all_joints": ("joint_order", sort_the_joints),
    "scale": ("scale", scale_a_term),
    "sign": ("sign", flip_a_sign),
    "term_order": ("term_order", swap_two_terms),
    "column_order": ("column_order", swap_two_commands),
    "signal": ("signal", take_another_signal),
    "default_pose": ("default_pose", move_the_default_pose),
    "relative": ("relative", forget_the_default_pose),
    "lag": ("lag", delay_a_term),
    "clip": ("clip", clip_a_term),
    "normaliser_twice": ("normaliser_twice", normalise_twice),
    "history_order": (
        "history_order",
        _history("order", "oldest_first", "newest_first", "backwards"),
    ),
    "history_layout": ("history_layout", _history("layout", "per_term", "per_frame", "stacked")),
    "history_fill": ("history_fill", _history("fill", "first", "zeros", "filled")),
    "clock_period": (
        "clock_period",
        _clock(lambda c: c.update(period=c["period"] + 0.2), "period"),
    ),
    "clock_start": (
        "clock_start",
        _clock(lambda c: c.update(start=c.get("start", 0) + 1), "ahead"),
    ),
    "clock_standstill": ("clock_standstill", _clock(_toggle_standstill, "standstill")),
    "action_scale": ("action_scale", scale_the_action),
    "action_filter": ("action_filter", filter_the_action),
    "gains": ("gains", double_a_gain),
    "rate": ("rate", double_the_rate),
}
