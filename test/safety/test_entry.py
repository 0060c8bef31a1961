import pytest
from support.guards import BENT, Bench, pitched, profile, standing


def reading(signal, value):
    return lambda bench: setattr(bench.state, signal, value)


@pytest.mark.parametrize(
    ("spoil", "problem"),
    [
        (lambda bench: setattr(bench, "load", 0.0), "its feet carry 0%"),
        (lambda bench: setattr(bench, "load", 2.0), "its feet carry 200%"),
        (reading("base_quat", pitched(0.35)), "it is tilted 0.35 rad"),
        (reading("base_ang_vel", [0, 0, 1.2]), "its base turns at 1.2 rad/s"),
        (reading("joint_vel", [0, -4, 0, 0, 0]), "its legs move at 4.0 rad/s"),
        (reading("joint_pos", [-0.8, 1.6, -0.8, 1.6, 0]), "left_knee is 0.80 rad from the pose"),
        (reading("joint_vel", [0, 0, 0, 0, 9]), ""),
        (reading("joint_pos", [*BENT[:4], 2]), ""),
    ],
)
def test_a_switch_waits_for_a_calm_stance(biped, spoil, problem):
    bench = standing(biped, BENT, twist_range=None)
    spoil(bench)
    bench.wait(0.11)
    found = bench.guard.switch_problem(profile(biped, BENT, name="other"))
    assert found.startswith(problem)
    assert bool(found) == bool(problem)


def test_a_wheel_may_turn(biped):
    bench = standing(biped, BENT, twist_range=None)
    bench.state.joint_vel[1] = 9.0
    other = profile(biped, BENT, name="other")
    other.stand["left_knee"] = (0.0, 0.0, 1.0)
    assert not bench.guard.switch_problem(other)


def test_a_walker_is_first_brought_to_a_stand(biped):
    bench = standing(biped, BENT)
    other = profile(biped, BENT, name="other")
    bench.wait(1)
    assert bench.guard.switch_problem(other) == "it has not come to a stand"
    bench.guard.slowing = True
    assert bench.until(lambda guard: not guard.switch_problem(other)) == pytest.approx(
        2.25, abs=0.02
    )
    bench.guard.hand_over(other)
    assert (bench.guard.pace, bench.guard.slowing) == (1, False)


def test_an_arm_waits_for_nothing(arm):
    bench = Bench(arm).enter("run")
    bench.state.base_ang_vel = 5.0
    assert not bench.guard.switch_problem(profile(arm, name="other"))
