"""What is written for each convention, and what is printed as assumed."""

import numpy as np
import pytest

TERMS = ["base_ang_vel", "command", "joint_pos_rel", "joint_vel", "last_action"]


def terms_of(document):
    return document["observations"]["obs"]["terms"]


def test_numbers_come_back_as_they_were_typed(lab):
    terms = [{"term": "joint_vel", "scale": 0.05}, {"term": "base_lin_acc", "offset": {"x": 1.3}}]
    joints = [{"name": n, "default": -0.312, "kp": 13.37, "kd": 0.2} for n in ("tail", "left")]
    held = [{"name": "right", "default": 0.7, "kp": 5.0, "kd": 0.1}]
    document, _ = lab.round_trip(lab.policy(terms, joints=joints, held_joints=held, rate=60))
    assert (document["rate"], document["joints"], document["held_joints"]) == (60, joints, held)
    assert terms_of(document) == terms
    assert document["action"] == {"groups": [{"type": "position", "scale": 0.25}]}


@pytest.mark.slow
@pytest.mark.parametrize(
    "history",
    [
        {"length": 40},
        {"length": 4, "order": "newest_first", "layout": "per_frame", "fill": "zeros"},
        {"ages": [8, 2, 0]},
    ],
)
def test_a_history_is_one_block(lab, history):
    terms = [{"term": name} for name in TERMS] + [{"term": "clock", "period": 0.8, "start": 1}]
    spec = {"history": history, "terms": terms}
    document, _ = lab.round_trip(lab.policy(observations={"obs": spec}))
    assert document["observations"] == {"obs": spec}


@pytest.mark.parametrize("history", [{}, {"length": 3}, {"length": 3, "fill": "zeros"}])
@pytest.mark.parametrize("clock", [{"waves": ["sin", "cos"]}, {"waves": ["phase"], "start": 1}])
def test_a_normaliser_outside_the_graph_is_a_mean_and_a_std(lab, history, clock):
    terms = [*TERMS, {"term": "clock", "period": 0.7317, **clock}, {"term": "constant", "size": 1}]
    size = (16 + len(clock["waves"])) * history.get("length", 1)
    random = np.random.default_rng(0)
    mean = random.normal(0, 0.2, size).tolist()
    std = random.uniform(0.7, 1.2, size).tolist()
    spec = {"terms": terms, "history": history, "mean": mean, "std": std, "clip": [-5, 5]}
    document, _ = lab.round_trip(lab.policy(observations={"obs": spec}))
    found = document["observations"]["obs"]
    assert found["terms"][:5] == [{"term": name} for name in TERMS]
    assert found["clip"] == [-5, 5]
    assert found["mean"][:15] == pytest.approx(mean[:15], abs=1e-5)
    assert found["std"][:15] == pytest.approx(std[:15], abs=1e-5)


@pytest.mark.parametrize(
    "options", [{}, {"yaw": "start"}, {"wrap": "positive"}, {"select": ["pitch", "roll"]}]
)
def test_euler_angles_keep_their_convention(lab, options):
    terms = [{"term": "base_euler", **options}, {"term": "projected_gravity"}]
    document, _ = lab.round_trip(lab.policy([*terms, "joint_vel"]))
    assert terms_of(document)[:2] == terms


@pytest.mark.parametrize(
    "options",
    [
        {"pace": {"gain": 0.4}},
        {"pace": {"gain": -0.2, "up_to": 0.9, "columns": ["vx", "vy"], "immediate": True}},
        {"standstill": {"below": 0.01, "value": 0.0, "pause": True}},
        {"phases": [0.38, 0.88], "first_phase": 0.0},
    ],
)
def test_a_clock_that_is_not_even_is_recovered(lab, options):
    clock = {"term": "clock", "period": 0.7, **options}
    document, _ = lab.round_trip(lab.policy([clock, "command", "joint_vel"]))
    assert terms_of(document)[0] == clock


def test_a_clip_after_the_scale_is_told_by_its_round_bound(lab):
    term = {"term": "joint_vel", "scale": 0.3, "clip": [-1, 1], "clip_after_scale": True}
    document, _ = lab.round_trip(lab.policy(["joint_pos_rel", term]))
    assert terms_of(document)[1] == term


@pytest.mark.parametrize("unclipped", [False, True])
def test_the_last_action_is_before_or_after_its_clip(lab, unclipped):
    term = {"term": "last_action", "history": 2} | ({"unclipped": True} if unclipped else {})
    action = {"clip": [-0.8, 0.8], "groups": [{"type": "position", "scale": 0.25}]}
    document, _ = lab.round_trip(lab.policy(["joint_vel", "command", term], action=action))
    assert (terms_of(document)[2], document["action"]) == (term, action)


def test_an_action_that_was_logged_after_its_clip_is_recovered(lab):
    action = {"clip": [-0.8, 0.8], "groups": [{"type": "position", "scale": 0.25}]}
    policy = lab.policy(TERMS, action=action)
    trace = lab.log(
        policy, edit=lambda arrays: arrays.update(action=arrays["action"].clip(-0.8, 0.8))
    )
    assert lab.round_trip(policy, trace)[0]["action"] == action


def test_targets_that_stop_at_a_joints_range_do_so_for_all(lab):
    group = {"type": "position", "scale": {"left": 2, "right": 0.1}, "clip": [-1.5, 1.5]}
    document, assumed = lab.round_trip(lab.policy(TERMS, action={"groups": [group]}))
    assert document["action"]["groups"][0]["clip"] == [-1.5, 1.5]
    assert "joint's range" in assumed
    assert "right" in assumed


def test_an_offset_may_differ_from_the_default_pose(lab):
    action = {"groups": [{"type": "position", "scale": 0.5, "offset": 0.2}]}
    document, _ = lab.round_trip(lab.policy([*TERMS, "last_target"], action=action))
    assert document["action"] == action
    assert [joint["default"] for joint in document["joints"]] == [-0.3, -0.2, -0.1]


def test_a_default_pose_that_nothing_shows_is_assumed_aloud(arm_lab):
    action = {"groups": [{"type": "relative", "scale": 0.1}]}
    _, assumed = arm_lab.round_trip(arm_lab.policy(["joint_pos"], action=action, command={}))
    assert "the default position of elbow, shoulder is that of the first tick" in assumed


def test_a_pose_command_is_told_by_its_quaternion(arm_lab):
    policy = arm_lab.policy(["joint_pos_rel", "command"], command={"kind": "pose"})
    rows = arm_lab.states(policy)
    rows["command"][:, 3:] = rows["base_quat"]
    trace = arm_lab.log(policy, rows | {"base_quat": np.tile([1, 0, 0, 0], (300, 1))})
    assert arm_lab.round_trip(policy, trace)[0]["command"] == {"kind": "pose"}


def test_recurrent_state_is_found_whatever_its_names(lab):
    state = {"h0": "next_h", "c0": "next_c"}
    document, _ = lab.round_trip(lab.policy(TERMS, state=state))
    assert document["network"]["state"] == state


def test_a_threshold_is_assumed_with_the_range_that_the_trace_allows(lab):
    clock = {"term": "clock", "period": 0.8, "standstill": {"below": 0.13, "value": 0}}
    policy = lab.policy([*TERMS, clock])
    rows = lab.states(policy)
    rows["command"][250:255] = [0.12, 0, 0]
    rows["command"][255:260] = [0, 0.16, 0]
    inferred, assumed = lab.infer(policy, lab.log(policy, rows))
    assert inferred.contract.observations["obs"].terms[-1].standstill.below == 0.13
    assert any("any threshold above 0.12, up to 0.16" in line for line in assumed)


@pytest.mark.parametrize("groups", [[["vx", "vy"], ["wz"]], [["vx", "vy"]]])
def test_a_standstill_may_weigh_some_commands_apart(lab, groups):
    rule = {"below": 0.1, "groups": groups, "phase": 0.5, "restart": True}
    policy = lab.policy([*TERMS, {"term": "clock", "period": 0.8, "standstill": rule}])
    rows = lab.states(policy)
    for at, command in enumerate([[0.09, 0, 0.09], [0.11, 0, 0], [0, 0, 0.3], [0.08, 0.08, 0]]):
        rows["command"][250 + 8 * at : 258 + 8 * at] = command
    assert terms_of(lab.round_trip(policy, lab.log(policy, rows))[0])[-1]["standstill"] == rule


def test_a_clock_that_never_stood_says_so(lab):
    policy = lab.policy([*TERMS, {"term": "clock", "period": 0.8}])
    rows = lab.states(policy)
    rows["command"][:, 0] = np.abs(rows["command"][:, 0]) + 0.25
    _, assumed = lab.round_trip(policy, lab.log(policy, rows))
    assert "the clock never stands; the trace allows a threshold up to 0.25" in assumed


@pytest.mark.parametrize("wave", ["sin", "phase"])
def test_a_phase_summed_in_single_precision_keeps_its_round_period(lab, wave):
    policy = lab.policy([*TERMS, {"term": "input", "name": "gait", "size": 1}])
    phase = np.float32(0)
    phases = []
    for _ in range(300):
        phases.append(phase := (phase + np.float32(0.02 / 0.8)) % np.float32(1))
    gait = np.array(phases)[:, None] if wave == "phase" else np.sin(2 * np.pi * np.c_[phases])
    rows = lab.states(policy) | {"input.gait": gait}
    trace = lab.log(policy, rows, edit=lambda arrays: arrays.pop("input.gait"))
    clock = lab.infer(policy, trace).policy.contract.observations["obs"].terms[-1]
    assert (clock.period, clock.start, clock.waves) == (pytest.approx(0.8, rel=1e-9), 1, [wave])


def test_commands_in_a_few_steps_suffice_despite_rounding(lab):
    rows = lab.states(policy := lab.policy(TERMS))
    steps = [[0.5, 0, 0], [0.4, 0.2, 0.5], [0, 1e-18, 0], [0.1, -1e-18, 0], [-0.3, -0.2, -0.1]]
    rows["command"] = np.repeat(steps, 60, axis=0)
    document, _ = lab.round_trip(policy, lab.log(policy, rows))
    assert terms_of(document)[1] == {"term": "command"}
