import math

import pytest
from support import robots

from simreal_deploy import InputError
from simreal_deploy.analysis.evaluation.axes import choose_axes
from simreal_deploy.analysis.evaluation.evaluate import evaluate
from simreal_deploy.sim.draw import Draw

REACH = {"bundle": {"command": {"kind": "pose"}}, "command": "0.3,0,0,1,0,0,0"}
REACH |= {"end_effector": "lower", "duration": 1}


def envelope(plan, wish, thresholds=None):
    axes = choose_axes(plan, [wish])[0]
    told = []
    found = evaluate(
        plan, thresholds, axes, progress=lambda fraction, *_: told.append(fraction)
    ).envelope
    assert told[-1] == pytest.approx(1)
    return found


def test_the_softness_of_contacts_can_be_varied_on_a_fixed_base(plan, arm):
    (axis,), _ = choose_axes(plan(arm), ["ground_softness=0.02:0.1"])
    assert axis.world(plan(arm).world, 0.1).ground_softness == 0.1


@pytest.mark.slow
def test_the_strength_at_which_an_arm_sags_too_far(plan, arm):
    """It sags 2.87 cm over its strength, and may sag 2 cm more than at first: 0.587."""
    (limit,) = envelope(plan(arm, **REACH), "strength").limits
    assert limit.holds == pytest.approx(0.587, abs=0.02)
    assert 0 < limit.holds - limit.fails < 0.03
    assert limit.text == f"misses its goal below {limit.holds:.0%} of motor strength"


@pytest.mark.slow
def test_a_threshold_sets_what_failing_is(plan, arm):
    (limit,) = envelope(plan(arm, **REACH), "strength", {"max_goal_error": 0.036}).limits
    assert limit.holds == pytest.approx(0.8, abs=0.02)


@pytest.mark.slow
def test_the_slope_at_which_a_robot_slides(plan, walker):
    made = plan(walker, {"ground_friction": 0.2}, {"command": {"kind": "twist"}}, command="0,0,0")
    made.duration = 1.5
    (limit,) = envelope(made, "slope=-0.3", {"max_velocity_error": 0.1}).limits
    assert -limit.holds == pytest.approx(math.atan(0.2), abs=0.03)
    assert limit.text.startswith("loses its speed above 1")
    assert limit.text.endswith(" degrees downhill")


def test_a_short_episode_is_still_pushed(plan, walker):
    (limit,) = envelope(plan(walker, {"ground_friction": 2}, episodes=4), "pushes").limits
    assert limit.text == f"falls above pushes of {limit.holds:g} m/s"


def test_a_parameter_that_does_no_harm_is_tried_to_its_end(plan, arm):
    (limit,) = envelope(plan(arm, duration=0.1), "delay=0.04").limits
    assert (limit.holds, limit.fails) == (0.04, None)
    assert limit.text == "holds up to 40 ms of delay, the most tried"


def test_a_start_that_fails_is_not_said_to_hold(plan, arm):
    (limit,) = envelope(plan(arm, duration=0.6), "joints.temperature=90:200").limits
    assert limit.holds is None
    assert limit.text == "overheats even with joints.temperature = 90 C"


def test_a_policy_that_fails_anyway_has_no_envelope(plan, walker):
    found = envelope(plan(walker, {"state_loss": 1}), "delay")
    assert found.limits == []
    assert "with nothing widened survival is 0.0%" in found.text


def test_a_pinned_value_overrides_the_worlds_and_leaves_the_rest(plan, walker):
    world = {"joints": {"left": {"strength": 0.5, "friction": 0.1}}}
    world |= {"bodies": {"base": {"mass_scale": 2}, "trunk": {"added_mass": 9}}}
    made = plan(walker, world)
    strength, payload = choose_axes(made, ["strength", "payload"])[0]
    draw = Draw(payload.world(strength.world(made.world, 0.7), 1.5), walker, 1)
    draw.redraw([0], [0])
    assert draw["joints.strength"].tolist() == [[0.7] * 3]
    assert draw["bodies.added_mass"].tolist() == [[1.5, 0, 0, 0]]
    assert (draw["joints.friction"][0, 0], draw["bodies.mass_scale"][0, 0]) == (0.1, 2)


def test_what_the_scene_cannot_do_is_left_out_and_said(plan, tmp_path):
    model = robots.WALKER.replace('type="plane" size="0 0 1"', 'type="box" size="9 9 0.01"')
    made = plan(robots.write_robot(tmp_path / "boxed", model))
    axes, (note,) = choose_axes(made, [])
    assert "ground_slope" not in [axis.key for axis in axes]
    assert note.startswith("slope is left out")
    with pytest.raises(InputError, match=r"--vary: slope: .*one plane"):
        choose_axes(made, ["slope"])


@pytest.mark.parametrize(
    ("wish", "message"),
    [
        ("dealy", "did you mean 'delay'"),
        ("state_delay", "write state_delay=END .* in s"),
        ("joints.friction=2", "no value to start from"),
        ("command_loss=2", "cannot be 2; give a value from 0 to 1"),
        ("delay=nan", "cannot be nan"),
        ("delay=0", "give another value"),
        ("push_speed=1", "does nothing to a fixed base"),
    ],
)
def test_a_wrong_parameter_is_refused(plan, arm, wish, message):
    with pytest.raises(InputError, match=f"--vary: .*{message}"):
        choose_axes(plan(arm), [wish])


def seeing(kind="depth"):
    camera = {"kind": kind, "width": 1, "height": 1, "fov": [1, 1], "mount": {"pos": [0.3, 0, 0]}}
    images = {"eye": {"camera": camera, "steps": [{"step": "invalid", "no_hit": 1}]}}
    return {"terms": [{"term": "image", "image": "eye"}], "weights": 1, "images": images}


def test_a_blind_policy_has_no_axis_of_a_camera(plan, walker):
    made = plan(walker)
    assert not [axis for axis in choose_axes(made, ["all"])[0] if axis.key.startswith("camera")]
    assert "stairs.rise" not in [axis.key for axis in choose_axes(made, [])[0]]
    for wish in ("camera.delay=0.1", "camera_delay"):
        with pytest.raises(InputError, match=r"delay does nothing to a policy without a camera"):
            choose_axes(made, [wish])


def test_a_walker_that_sees_is_tried_on_obstacles_within_its_reach(plan, walker):
    made = plan(
        walker, {"boxes": {"height": 0.1, "distance": 2}}, seeing() | {"command": {"kind": "twist"}}
    )
    axes = {axis.key: axis for axis in choose_axes(made, [])[0]}
    assert {"camera.rotation_error", "camera.fov_scale", "camera.depth_holes"} <= set(axes)
    assert axes["stairs.rise"].world(made.world, 0.2).stairs.distance == 0.75
    assert axes["boxes.height"].world(made.world, 0.2).boxes.distance == 2


def test_a_cameras_delay_is_widened_until_its_frames_are_too_old(plan, arm):
    (limit,) = envelope(plan(arm, bundle=seeing(), duration=0.1), "camera_delay").limits
    assert 0.28 <= limit.holds < limit.fails <= 0.3  # max_age, less up to a frame's 20 ms
    assert limit.text.startswith("halts for its camera above")
