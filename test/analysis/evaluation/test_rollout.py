import numpy as np
import pytest
import yaml
from support import robots

from simreal_deploy import InputError
from simreal_deploy.analysis.evaluation.evaluate import evaluate
from simreal_deploy.analysis.evaluation.job import roll_out
from simreal_deploy.common.share import find_world

GRAVITY_TORQUE = 9.81 * (0.5 * 0.15 + 0.3 * 0.4)  # N m, at the level arm's shoulder
POSE = {"command": {"kind": "pose"}}
GOAL = "0.3,0,0,1,0,0,0"


def only(plan):
    (episode,) = evaluate(plan).episodes
    return episode


def test_an_arm_misses_its_goal_by_its_sag(plan, arm):
    episode = only(plan(arm, bundle=POSE, command=GOAL, end_effector="lower", duration=1))
    assert not episode.fell
    assert episode.goal_error == pytest.approx(0.3 * GRAVITY_TORQUE / 20, rel=0.02)
    assert episode.velocity_error is None
    assert episode.peak_temperature is None


def test_a_goal_is_in_the_frame_of_the_base(plan, tmp_path):
    turned = robots.ARM.replace('pos="0 0 1"', 'pos="2 0 1" euler="0 0 1"')
    arm = robots.write_robot(tmp_path / "turned", turned)
    assert only(plan(arm, bundle=POSE, command=GOAL, end_effector="lower")).goal_error < 0.04


def test_power_and_temperature_follow_from_the_torque(plan, arm):
    world = {"joints": {"shoulder": {"copper_loss": 10, "heat_capacity": 50, "temperature": 20}}}
    episode = only(plan(arm, world, duration=1))
    watts = 10 * GRAVITY_TORQUE**2
    assert episode.mean_power == pytest.approx(watts, rel=0.05)
    assert episode.peak_temperature == pytest.approx(
        25, abs=0.1
    )  # the elbow's, which started warmer
    assert episode.torque_margin == pytest.approx(1 - GRAVITY_TORQUE / 10, abs=0.02)


def test_the_guard_holds_the_torque_to_the_robot_files_limit(plan, tmp_path):
    arm = robots.write_robot(tmp_path, robots.ARM, joints={"elbow": {"max_torque": 0.1}})
    episode = only(plan(arm, duration=0.1))
    assert episode.peak_torque[1] == pytest.approx(0.098, abs=0.002)
    assert episode.clamps["torque"] > 0.5
    assert episode.clamps["speed"] == 0


@pytest.mark.slow
def test_a_robot_that_slides_downhill_has_the_speed_of_a_block(plan, walker):
    world = {"ground_slope": -0.1, "ground_friction": 0.001}
    twist = {"command": {"kind": "twist"}}
    episode = only(plan(walker, world, twist, command="0.2,0,0.3", duration=2))
    assert episode.mean_velocity == pytest.approx([9.81 * np.sin(0.1) * 1.5, 0, 0], abs=0.06)
    assert episode.velocity_error == pytest.approx(episode.mean_velocity[0] - 0.2, abs=1e-3)
    assert episode.turn_error == pytest.approx(0.3, abs=0.01)


@pytest.mark.parametrize(
    ("world", "bundle", "cause", "detail"),
    [
        ({"ground_slope": 0.9, "ground_friction": 5}, {}, "fall", "over 1"),
        ({"ground_slope": 0.3}, {"guard": {"max_tilt": 0.2}}, "fall", "over 0.2"),
        ({}, {"bias": [1.4, 1.4, -1.4]}, "collapse", "the base sank"),
        ({}, {"bias": [0, np.nan, 0]}, "bad_command", "for right"),
        ({"state_loss": 1}, {}, "stale_state", "no state"),
        ({"joints": {"tail": {"temperature": 95}}}, {}, "overheat", "tail is at 95 C"),
    ],
)
def test_a_fault_ends_an_episode_with_its_cause(plan, walker, world, bundle, cause, detail):
    episode = only(plan(walker, world, bundle, duration=2))
    assert (episode.fell, episode.cause) == (True, cause)
    assert detail in episode.detail
    assert episode.duration < 2


def test_a_simulation_that_blows_up_is_not_blamed_on_the_policy(plan, arm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # MuJoCo leaves a log
    world = {"joints": {".*": {"servo_kp": 1e9, "strength": 100, "armature": 0}}}
    world["bodies"] = {".*": {"mass_scale": 0.01}}
    assert only(plan(arm, world)).cause == "diverged"


def test_a_long_state_delay_is_not_taken_for_a_dead_link(plan, walker):
    assert not only(plan(walker, {"state_delay": 0.5}, duration=0.1)).fell


@pytest.mark.slow
def test_an_episode_depends_on_its_seed_and_number_alone(plan, walker):
    world = yaml.safe_load(find_world("harsh").read_text())
    world |= {"push_speed": {"uniform": [0, 5]}, "push_interval": 0.3}
    bundle = {"weights": 0.3 * np.eye(3), "command": {"kind": "twist"}}
    made = plan(walker, world, bundle, duration=0.7)
    together = roll_out(made.subject, made.job(range(7)))
    parts = (range(1), range(1, 3), range(3, 7))
    assert [e for part in parts for e in roll_out(made.subject, made.job(part))] == together
    assert {episode.fell for episode in together} == {True, False}
    made.seed = 1
    assert roll_out(made.subject, made.job(range(1))) != together[:1]


def test_background_chunks_repeat(plan, arm):
    action = {"chunk": {"length": 4, "background": True, "delay": 2}, "groups": [{}]}
    made = plan(arm, bundle={"weights": np.tile(np.eye(2), 4), "action": action}, episodes=3)
    first, *others = evaluate(made).episodes
    assert [other.peak_torque for other in others] == [first.peak_torque] * 2
    assert first.peak_torque[1] > 0.3  # more than gravity asks of the elbow


@pytest.mark.parametrize(("lowest", "cause"), [(1.0, "collapse"), (0.1, None)])
def test_a_base_may_sink_only_as_far_as_its_motion_does(plan, walker, tmp_path, lowest, cause):
    (tmp_path / "bundle").mkdir()
    rows = [f"0,0,{height},0,0,0,1,0,0,0\n" for height in np.linspace(1.0, lowest, 75)]
    (tmp_path / "bundle/m.csv").write_text("".join(rows))
    root = walker.source.model.body(walker.root_body).name
    motion = {"file": "m.csv", "fps": 50, "joints": walker.joint_names, "anchor": root}
    assert only(plan(walker, bundle={"bias": [1.4, 1.4, -1.4], "motion": motion})).cause == cause


def test_an_episode_ends_with_its_motion(plan, arm, tmp_path):
    (tmp_path / "bundle").mkdir()
    (tmp_path / "bundle/m.csv").write_text("0,0,1,0,0,0,1,-0.5,0\n" * 11)
    motion = {"file": "m.csv", "fps": 50, "joints": ["shoulder", "elbow"]}
    made = plan(arm, bundle={"terms": ["motion_joint_pos"], "weights": np.eye(2), "motion": motion})
    episode = only(made)
    assert episode.duration == pytest.approx(0.22)
    assert episode.peak_torque[0] > 9
    assert "end with the motion" in made.notes[-1]


def test_simulated_sensors_reach_the_policy(plan, walker):
    inputs = {"feet": {"simulate": {"contacts": ["left_leg", "right_leg", "tail_leg"]}}}
    made = plan(
        walker, bundle={"terms": [{"term": "input", "name": "feet", "size": 3}], "inputs": inputs}
    )
    evaluate(made)
    assert made.subject.policy_for(1).observation.tolist() == [1, 1, 1]


def test_an_input_that_is_not_simulated_is_refused(plan, walker):
    terms = [{"term": "input", "name": "feet", "size": 3}]
    inputs = {"feet": {"topic": "feet"}}
    with pytest.raises(InputError, match=r"policy\.yaml: inputs: .*feet.*`simulate`"):
        plan(walker, bundle={"terms": terms, "inputs": inputs})
