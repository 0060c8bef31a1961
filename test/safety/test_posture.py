import pytest
from support import robots
from support.guards import BENT, PERIOD, profile, standing

from simreal_deploy.robot.state import SIGNALS
from simreal_deploy.robot.traits import DriverTraits
from simreal_deploy.safety.guard import Guard
from simreal_deploy.safety.modes import Cause, Mode

CROUCHED = [-1.3, 2.6, -1.3, 2.6, 0]  # 0.18 m, of 0.57 standing


def test_a_lifted_robot_fades_to_the_safe_state(go2):
    bench = standing(go2)
    bench.wait(1)
    bench.load = 0.0
    assert 1.0 < bench.until(lambda guard: guard.fault) < 1.6
    assert bench.guard.fault.cause is Cause.LIFTED
    assert not bench.guard.lowering
    assert bench.wait(0.5).kp == pytest.approx(10, abs=0.5)


@pytest.mark.parametrize(("load", "seconds"), [(0.5, 4.0), (0.0, 0.9)])
def test_neither_weak_readings_nor_a_jump_is_a_lift(biped, load, seconds):
    bench = standing(biped, BENT)
    bench.wait(1)
    bench.load = load
    bench.wait(seconds)
    bench.load = 1.0
    bench.wait(2)
    assert bench.guard.mode is Mode.RUN


def test_a_biped_that_starts_in_its_gantry_has_not_been_lifted(biped):
    bench = standing(biped, BENT, "stand")
    bench.load = 0.1
    bench.wait(2)
    bench.guard.start()
    bench.wait(3)
    assert bench.guard.mode is Mode.RUN


def test_straight_legs_are_never_taken_for_hanging_ones(biped):
    bench = standing(biped, [0.0] * 5)
    bench.load = 0.0
    bench.wait(3)
    assert bench.guard.posture.mean_support > 0.9


@pytest.mark.parametrize(("guard", "hanging"), [({"watch_lifting": False}, False), ({}, True)])
def test_a_robot_may_be_meant_to_hang(tmp_path, guard, hanging):
    bench = standing(robots.write_robot(tmp_path, robots.BIPED, guard=guard), BENT, hanging=hanging)
    bench.wait(1)
    bench.load = 0.0
    bench.wait(3)
    assert bench.guard.mode is Mode.RUN


@pytest.mark.parametrize(
    ("traits", "lifted"),
    [
        (DriverTraits(PERIOD, signals=frozenset(SIGNALS) - {"joint_torque"}), True),
        (DriverTraits(PERIOD, position_only=True), False),
    ],
)
def test_the_command_stands_in_for_a_torque_reading_but_not_on_position_servos(
    biped, traits, lifted
):
    bench = standing(biped, BENT)
    bench.guard = Guard(biped, traits)
    bench.guard.start_standing(profile(biped, BENT))
    bench.answer.torque = bench.state.joint_torque
    bench.wait(1)
    bench.answer.torque = 0.0
    bench.load = float(lifted)
    bench.wait(3)
    assert (bench.guard.mode is Mode.FAULT) == lifted


@pytest.mark.parametrize(
    ("guard", "motion_height", "collapses"),
    [({}, 1.0, True), ({}, 0.7, False), ({"min_height": 0.3}, 1.0, False)],
)
def test_a_robot_that_stays_low_has_collapsed(tmp_path, guard, motion_height, collapses):
    robot = robots.write_robot(tmp_path, robots.BIPED, guard=guard)
    bench = standing(robot, BENT, motion_height=motion_height)
    bench.state.joint_pos = CROUCHED
    bench.wait(0.9)
    assert bench.guard.mode is Mode.RUN
    bench.wait(0.2)
    found = "collapse: the base is 0.18 m above its feet, and stands at 0.57 m"
    assert str(bench.guard.fault) == (found if collapses else "None")


def test_a_collapse_counts_in_a_stop_too(biped):
    bench = standing(biped, BENT)
    bench.guard.stop()
    bench.state.joint_pos = CROUCHED
    bench.wait(1.1)
    assert bench.guard.fault.cause is Cause.COLLAPSE


def test_with_no_least_height_the_feet_may_be_above_the_base(tmp_path):
    bench = standing(robots.write_robot(tmp_path, robots.BIPED, guard={"min_height": 0}), BENT)
    bench.state.base_quat = [0.92, 0, 0.39, 0]
    bench.state.joint_pos = [2.0, 0, 2.0, 0, 0]
    bench.wait(1.1)
    assert bench.guard.mode is Mode.RUN
