"""The episodes of an evaluation that is given no command."""

import numpy as np
import pytest
from support.bundles import write_bundle
from support.cases import Case

from simreal_deploy import World
from simreal_deploy.analysis.evaluation.commands import Commands
from simreal_deploy.analysis.evaluation.evaluate import evaluate
from simreal_deploy.analysis.evaluation.format import as_text
from simreal_deploy.analysis.evaluation.job import roll_out
from simreal_deploy.analysis.evaluation.plan import EvaluationPlan
from simreal_deploy.importers.importer import import_policy
from simreal_deploy.rollout.policy_under_test import PolicyUnderTest, Sources


@pytest.fixture(scope="module")
def walk():
    return PolicyUnderTest(Sources("go2_walk", "go2"))


@pytest.mark.parametrize("duration", [2, 5, 10, 30])
def test_each_schedule_has_a_stop_from_full_speed_at_a_moment_of_its_own(walk, duration):
    ends = walk.policy.command_range
    moments = set()
    for index in range(20):
        starts, commands = Commands(walk.policy).changing(0, index, duration)
        assert starts[0] == 0
        assert (np.diff([*starts, duration]) > 0.5).all()
        stop = np.flatnonzero(~commands.any(axis=1))[0]
        assert (commands[stop - 1] == ends).any()
        moments.add(starts[stop])
    assert len(moments) == 20


def test_a_go2_rises_follows_each_command_and_lies_down(walk):
    plan = EvaluationPlan(walk, World(), episodes=1, duration=5)
    heights = []
    (episode,) = roll_out(
        walk, plan.job(range(1)), watch=lambda rollout: heights.append(rollout.plant.height()[0])
    )
    assert max(heights[0], heights[-1]) < 0.13 < 0.3 < max(heights)
    assert (episode.fell, episode.duration) == (False, 5)
    fast, halted = episode.stretches
    assert fast.mean_velocity == pytest.approx(fast.command, abs=0.2)
    assert halted.mean_velocity == pytest.approx([0, 0, 0], abs=0.05)
    assert episode.velocity_error == (fast.velocity_error + halted.velocity_error) / 2


@pytest.mark.parametrize(
    ("arrives", "phase", "words"),
    [(0.1, "stand", "while standing up"), (4.8, "stop", "in the final stop")],
)
def test_a_failure_outside_the_policys_time_counts(walk, arrives, phase, words):
    load = {"added_mass": 60, "payload_offset": [0, 1.5, 0.5]}
    world = World.model_validate({"payload_time": arrives, "bodies": {"base": load}})
    result = evaluate(EvaluationPlan(walk, world, episodes=1, duration=0.5))
    assert (result.summary.survived, result.episodes[0].fell_in) == (0, phase)
    assert words in as_text(result)


@pytest.mark.parametrize("ramped", [True, False])
def test_the_ramp_can_be_left_out(walk, ramped):
    plan = EvaluationPlan(walk, World(), command="1,0,0", duration=0.01, ramped=ramped)
    roll_out(walk, plan.job(range(1)))
    seen = walk.policy_for(1).observation[-5] * 0.3
    assert seen == pytest.approx(0.04 if ramped else 1.0)


def test_without_a_command_the_policy_reads_the_estimate_of_its_velocity(tmp_path, go2):
    bundle = write_bundle(tmp_path, go2, ["base_lin_vel"], 3, command={"kind": "twist"})
    subject = PolicyUnderTest(Sources(bundle, "go2"))
    errors = []

    def compare(rollout):
        errors.append(np.abs(rollout.state.base_lin_vel - rollout.plant.exact.base_lin_vel).max())

    for command, estimated in (("0,0,0", False), ("", True)):
        errors.clear()
        plan = EvaluationPlan(subject, World(), command=command, duration=0.2, settled=True)
        roll_out(subject, plan.job(range(1)), watch=compare)
        assert (max(errors) > 1e-4) == estimated
        assert any("true base velocity" in note for note in plan.notes) != estimated


def test_a_motion_has_a_tracking_error_that_grows_with_weak_motors(tmp_path):
    kick = Case("mjlab_g1_spinkick")
    import_policy(kick.source, kick.robot, tmp_path / "kick")
    subject = PolicyUnderTest(Sources(tmp_path / "kick", kick.robot.path))
    errors = []
    for strength in (1.0, 0.5):
        world = World.model_validate({"joints": {".*": {"strength": strength}}})
        plan = EvaluationPlan(subject, world, episodes=1, duration=1.5, settled=True)
        errors.append(evaluate(plan).episodes[0].tracking_error)
    assert 0.02 < errors[0] < 0.2
    assert errors[1] > 1.1 * errors[0]
