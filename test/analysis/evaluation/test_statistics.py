import numpy as np
import pytest
from scipy.stats import binomtest

from simreal_deploy.analysis.evaluation.gate import judge
from simreal_deploy.analysis.evaluation.ranking import rank
from simreal_deploy.analysis.evaluation.summary import Summary, wilson_interval
from simreal_deploy.rollout.episode import Episode


def episode(fell=False, **changes):
    values = dict.fromkeys(Episode.__dataclass_fields__)
    values |= {"fell": fell, "cause": "fall" if fell else None, "command": [], "mean_power": 0}
    values |= {"stretches": []}
    values |= {"peak_torque": [1, 1], "clamps": {"torque": 0, "position": 0.2, "speed": 0}}
    return Episode(**values | changes)


def ranked(fails):
    """Of 200 episodes, which fail by what they drew."""
    episodes = []
    for row in np.random.default_rng(0).uniform(-1, 1, (200, 6)):
        drawn = {"a": row[:1], "b": row[1:2], "joints": row[2:5]}
        episodes.append(episode(bool(fails(row)), parameters=drawn, command=[row[5]]))
    return rank(episodes, ["vx"])


@pytest.mark.parametrize("survived", [0, 1, 13, 20])
def test_the_interval_is_wilsons(survived):
    wanted = binomtest(survived, 20).proportion_ci(method="wilson")
    assert wilson_interval(survived, 20) == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("fails", "parameter", "condition"),
    [
        (lambda row: row[1] > 0.5, "b", "high"),
        (lambda row: row[0] < -0.5, "a", "low"),
        (lambda row: abs(row[0]) > 0.7, "a", "far from the middle"),
        (lambda row: row[2:5].min() < -0.8, "joints", "low (lowest)"),
        (lambda row: row[5] > 0, "command.vx", "high"),
    ],
)
def test_the_parameter_that_decides_comes_first_and_stands_alone(fails, parameter, condition):
    first, *others = ranked(fails)
    assert (first.parameter, first.condition) == (parameter, condition)
    assert first.effect > 0.85
    assert not others


def test_failures_by_chance_are_not_blamed_on_a_parameter():
    random = np.random.default_rng(1)
    assert ranked(lambda _: random.random() < 0.3) == []


@pytest.mark.parametrize("fell", [False, True])
def test_like_outcomes_give_no_ranking(fell):
    assert ranked(lambda _: fell) == []


def test_measures_are_of_the_survivors_but_temperature_is_of_all(arm):
    episodes = [episode(mean_power=watts, peak_temperature=30) for watts in (10, 30)]
    summary = Summary.of([*episodes, episode(True, mean_power=900, peak_temperature=90)], arm)
    assert (summary.survived, summary.causes) == (2, {"fall": 1})
    assert (summary.measures["mean_power"].mean, summary.measures["mean_power"].worst) == (20, 30)
    assert summary.measures["peak_temperature"].worst == 90


@pytest.mark.parametrize(
    ("name", "met", "missed"),
    [
        ("min_survival", 1, 1.01),
        ("max_velocity_error", 0.2, 0.19),
        ("max_turn_error", 0.4, 0.39),
        ("max_goal_error", 0.6, 0.59),
        ("max_tracking_error", 0.8, 0.79),
        ("min_torque_margin", 0.1, 0.11),
        ("max_clamps", 0.2, 0.19),
        ("max_power", 20, 19),
        ("max_temperature", 60, 59),
    ],
)
def test_each_threshold_judges_its_own_measure(arm, name, met, missed):
    sizes = {"velocity_error": 0.1, "turn_error": 0.2, "goal_error": 0.3, "torque_margin": 0.1}
    sizes |= {"mean_power": 10, "peak_temperature": 20, "tracking_error": 0.4}
    summary = Summary.of([episode(**{k: n * v for k, v in sizes.items()}) for n in (1, 3)], arm)
    assert [judge({name: limit}, summary)[0].passed for limit in (met, missed)] == [True, False]


def test_without_a_survivor_no_threshold_is_met(arm):
    (verdict,) = judge({"max_power": 100}, Summary.of([episode(True)], arm))
    assert (verdict.passed, verdict.value) == (False, None)
