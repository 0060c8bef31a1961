import numpy as np
import pytest

from simreal_deploy import InputError, Policy
from simreal_deploy.analysis import sequence_rehearsal
from simreal_deploy.analysis.sequence_rehearsal import has_steps, rehearse_sequence
from simreal_deploy.policy.command_sequence import CommandSequence


@pytest.fixture
def policy(go2):
    return Policy.load("go2_walk", go2)


def test_a_file_within_the_operators_ramp_needs_no_rehearsal(policy):
    ramp = np.outer(np.arange(1, 20), [0.04, 0, 0])
    assert rehearse_sequence(policy, CommandSequence.of(policy, ramp), None, 1.0) == []
    steep = CommandSequence.of(policy, 1.2 * ramp)
    assert has_steps(steep, 1.0)
    assert not has_steps(steep, 0.5)


@pytest.mark.slow
def test_steps_that_fell_the_robot_are_refused(policy):
    swings = np.repeat(np.tile(policy.command_range, (15, 1)), 20, axis=0)
    with pytest.raises(
        InputError, match=r"fails in a rehearsal in .* after its row at .*hold each"
    ):
        rehearse_sequence(policy, CommandSequence.of(policy, swings), None, 1.0)


@pytest.mark.slow
def test_a_harmless_step_passes_however_long_it_is_held(policy, monkeypatch):
    monkeypatch.setattr(sequence_rehearsal, "SETTLED", 0.5)
    sequence = CommandSequence.of(policy, np.tile([0.4, 0, 0], (50_000, 1)))
    assert "passed 3 rehearsals" in rehearse_sequence(policy, sequence, None, 1.0)[0]


def test_too_many_steps_are_refused_at_once(policy):
    swings = np.repeat(np.tile([[0.2, 0, 0], [0, 0, 0]], (200, 1)), 50, axis=0)
    with pytest.raises(InputError, match="over 300 s to rehearse"):
        rehearse_sequence(policy, CommandSequence.of(policy, swings), None, 1.0)
