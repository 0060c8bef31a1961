"""What a trace cannot settle is named, with the remedy."""

import numpy as np
import pytest

from simreal_deploy.common.errors import InputError
from simreal_deploy.importers.inference import terms

# Columns 0-2, 3-5, 6-8, 9-11 and 12-14.
TERMS = ["projected_gravity", "command", "joint_pos_rel", "joint_vel", "last_action"]
SENSOR = {"term": "input", "name": "sensor", "size": 3}


def refusal(lab, policy, rows=None, **how):
    trace = lab.log(policy, rows, **how)
    with pytest.raises(InputError) as caught:
        lab.infer(policy, trace)
    assert caught.value.file == trace
    return f"{caught.value.field}: {caught.value.problem}"


@pytest.mark.parametrize(
    ("key", "column", "words"),
    [
        ("command", 1, "column 4 never changed, and neither did command[vy]; vary each command"),
        ("joint_pos", 2, "column 8 never changed, and neither did joint_pos[tail]; log a run"),
    ],
)
def test_a_signal_that_never_changed_is_ambiguous(lab, key, column, words):
    rows = lab.states(policy := lab.policy(TERMS))
    rows[key][:, column] = 0.2
    assert f"observation: is ambiguous: {words}" in refusal(lab, policy, rows)


def test_two_identical_signals_are_ambiguous(lab):
    rows = lab.states(policy := lab.policy(TERMS))
    rows["joint_vel"][:, 0] = rows["joint_vel"][:, 1]
    wanted = "columns 9-10 could show any of joint_vel[right], joint_vel[left]"
    assert wanted in refusal(lab, policy, rows)


def test_scaled_commands_that_move_in_step_are_ambiguous(lab):
    rows = lab.states(policy := lab.policy(["joint_pos", {"term": "command", "scale": 2}]))
    rows["command"][:, 1] = 0.3 * rows["command"][:, 0]
    assert "columns 3-4 could show any of command[vx], command[vy]" in refusal(lab, policy, rows)


def test_a_signal_that_was_not_logged_is_named(lab):
    message = refusal(lab, lab.policy(TERMS), edit=lambda arrays: arrays.pop("base_quat"))
    assert "explains columns 0-2; the trace has no base_quat" in message


def test_a_quaternion_in_another_order_explains_nothing(lab):
    def edit(arrays):
        arrays["base_quat"] = np.roll(arrays["base_quat"], -1, axis=1)

    assert "base_quat as w x y z" in refusal(lab, lab.policy(TERMS), edit=edit)


@pytest.mark.parametrize("noise", [0.001, 0.5])
def test_training_noise_is_called_noise(lab, noise):
    rows = lab.states(policy := lab.policy(["joint_pos_rel", SENSOR]))
    rows["input.sensor"] = rows["joint_vel"] + np.random.default_rng(0).uniform(
        -noise, noise, (300, 3)
    )
    message = refusal(lab, policy, rows, edit=lambda arrays: arrays.pop("input.sensor"))
    assert "is noisy, at least in columns 3-5 (3 is joint_vel[left] with noise of" in message


FILTERED = {"filter": {"weight": 0.3}, "groups": [{"type": "position"}]}


@pytest.mark.parametrize(
    "keys",
    [
        {"terms": TERMS},
        {"terms": [{"term": "last_action", "scale": 0.5}, "joint_vel"]},
        {"terms": [{"term": "joint_vel", "history": 2}]},
        {"terms": [{"term": "joint_vel", "history": 4}]},
        {"terms": ["joint_vel"], "state": {"h_in": "h_out"}},
        {"terms": TERMS, "action": FILTERED},
        {"terms": ["joint_pos_rel", "last_target"]},
    ],
)
def test_a_trace_from_mid_episode_is_called_so(lab, keys):
    assert "does not begin at a reset" in refusal(lab, lab.policy(**keys), first=20)


def test_a_second_episode_is_found(lab):
    policy = lab.policy(TERMS)
    other = np.load(lab.log(policy, lab.states(policy, seed=1)))

    def edit(arrays):
        for key in arrays.keys() - {"time", "joint_names", "kp", "kd"}:
            arrays[key][140:] = other[key][:160]

    assert "starts afresh at tick 140" in refusal(lab, policy, edit=edit)


def test_a_trace_of_another_network_is_refused(lab):
    trace = lab.log(lab.policy(TERMS, seed=1))
    with pytest.raises(InputError, match=r"action: is not what policy.onnx gives"):
        lab.infer(lab.policy(TERMS), trace)


@pytest.mark.parametrize(
    ("key", "change", "words"),
    [
        ("observation", lambda v: v[:, 1:], "has 14 columns, but policy.onnx takes obs (15)"),
        ("action", lambda v: v[:, 1:], "has 2 columns, but policy.onnx gives actions (3)"),
        ("target_pos", lambda v: np.roll(v, 1, axis=0), "tail follows no action"),
        ("target_pos", np.tanh, "tail follows no action"),
        ("target_pos", lambda v: v * [0, 1, 1], "action: no target follows column 2"),
        ("target_pos", lambda v: v[:, [0, 0, 2]], "tail and right both follow action 2"),
    ],
)
def test_arrays_that_do_not_fit_are_named(lab, key, change, words):
    def edit(arrays):
        arrays[key] = change(arrays[key])

    assert words in refusal(lab, lab.policy(TERMS), edit=edit)


def test_gains_must_be_logged_and_plausible(lab):
    policy = lab.policy(TERMS)
    assert "kd: is missing" in refusal(lab, policy, edit=lambda arrays: arrays.pop("kd"))
    ones = {"kp": np.ones(3), "kd": np.zeros(3)}
    assert "kp 1 and kd 0" in refusal(lab, policy, edit=lambda arrays: arrays.update(ones))


def test_a_short_trace_is_refused(lab):
    assert "time: has 30 ticks" in refusal(lab, lab.policy(TERMS), first=270)


def test_a_robot_that_never_moved_is_ambiguous(lab):
    rows = lab.states(policy := lab.policy(["joint_vel"]))
    rows["joint_vel"][:] = 1.0
    assert "action: is ambiguous: columns 0-2 never changed" in refusal(lab, policy, rows)


def test_a_clock_that_no_rule_describes_is_named(lab):
    rows = lab.states(policy := lab.policy([*TERMS, SENSOR]))
    pausing = np.cumsum(rows["command"].any(axis=1))[:, None] / 40
    rows["input.sensor"] = np.sin(2 * np.pi * (pausing + np.array([0, 0.25, 0.5])))
    message = refusal(lab, policy, rows, edit=lambda arrays: arrays.pop("input.sensor"))
    assert "explains columns 15-17" in message


def test_conventions_that_do_not_replay_are_never_written(lab, monkeypatch):
    monkeypatch.setattr(terms, "shortest_decimals", lambda values, _: [1.01] * len(values))
    assert "do not reproduce columns 0-14" in refusal(lab, lab.policy(TERMS))
